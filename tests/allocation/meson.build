# The program holds both libraries, so that the linker can divert their allocations and nobody else's.
wrapped = []
foreach function : ['aligned_alloc', 'asprintf', 'calloc', 'malloc', 'mmap', 'mmap64', 'open_memstream',
                    'posix_memalign', 'realloc', 'reallocarray', 'strdup', 'strndup']
  wrapped += '-Wl,--wrap=' + function
endforeach
allocation_ranks = executable('allocation_ranks', 'allocation_ranks.c', 'failing.c',
  objects: libmpi_abi.extract_all_objects(recursive: false),
  link_with: large_count_calls,
  link_args: wrapped,
  dependencies: [mpi_header_dep, rcoll_internal_dep, rank_support_dep],
)
allocation_test = executable('allocation_test', 'allocation_test.cpp', dependencies: test_support_dep)
test('allocation', allocation_test, depends: [allocation_ranks, rdmarun], timeout: 900)
