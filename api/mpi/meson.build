mpi_arguments = ['-fno-plt']

# Each call that has a `_c` form is written once, and compiled for both widths of count.
counted_sources = files(
  'counted/constructors.c', 'counted/exchanges.c', 'counted/measures.c', 'counted/messages.c',
  'counted/packing.c', 'counted/reductions.c', 'counted/unsupported.c',
)
large_count_calls = static_library('mpi_large_counts', counted_sources,
  c_args: mpi_arguments + ['-DLARGE_COUNTS_BUILD=1'],
  include_directories: internal_includes,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)

libmpi_abi = shared_library('mpi_abi', counted_sources,
  'attributes.c', 'buffered.c', 'cartesian.c', 'collective.c', 'comm.c', 'comm_create.c', 'completion.c',
  'datatype.c', 'dims.c', 'distributed_graph.c', 'environment.c', 'error_codes.c', 'errors.c',
  'external32.c', 'fortran.c', 'graph.c', 'group.c', 'info.c', 'memory.c', 'names.c', 'object.c', 'op.c',
  'overlap.c', 'pack.c', 'predefined.c', 'request.c', 'stage.c', 'status.c', 'topology.c', 'transfer.c',
  c_args: mpi_arguments + ['-DLARGE_COUNTS_BUILD=0'],
  link_whole: large_count_calls,
  include_directories: internal_includes,
  dependencies: [rcoll_dep, threads],
  gnu_symbol_visibility: 'hidden',
  soversion: '1',
  install: true,
  install_rpath: '$ORIGIN',
)

# In a folder of their own, so that they shadow no other MPI's.
install_headers('../../include/mpi.h', subdir: 'rcoll/mpi')
install_subdir('../../include/rcoll_mpi', install_dir: get_option('includedir') / 'rcoll/mpi')

mpi_dep = declare_dependency(link_with: libmpi_abi, include_directories: public_includes)
