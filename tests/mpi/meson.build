mpi_ranks = executable('mpi_ranks',
  'aliases.c', 'bindings.c', 'collectives.c', 'communicators.c', 'datatypes.c', 'details.c', 'edges.c', 'errors.c',
  'file_faults.c', 'file_representations.c', 'file_support.c', 'file_views.c', 'files.c',
  'generalised.c', 'intercommunicators.c', 'partitioned.c',
  'growth.c', 'large_counts.c', 'many.c', 'messages.c', 'neighbors.c', 'queries.c', 'ranks.c', 'threads.c',
  'sessions.c', 'tools.c',
  'window_atomics.c', 'window_locks.c', 'window_memory.c', 'window_support.c', 'windows.c',
  dependencies: [mpi_dep, rcoll_dep, rank_support_dep, threads, dependency('dl')],
)
test('mpi', executable('mpi_test', 'mpi_test.cpp', dependencies: [mpi_header_dep, test_support_dep]),
  depends: [mpi_ranks, rdmarun],
  suite: 'sanitize-in-ci',
  timeout: 900,
)
test('mpi-between', executable('between_test', 'between_test.cpp', dependencies: test_support_dep),
  depends: [mpi_ranks, rdmarun],
  suite: 'sanitize-in-ci',
  timeout: 900,
)
test('mpi-between-guests', in_guests,
  args: ['--hosts', '2', '--', executable('between_guest_test', 'between_guest_test.cpp', dependencies: test_support_dep)],
  depends: [mpi_ranks, rdmarun],
  suite: 'rdma',
  timeout: guest_timeout,
)

files_test = executable('files_test', 'files_test.cpp', dependencies: test_support_dep)
test('files', files_test, args: '--gtest_filter=Files.*', depends: [mpi_ranks, rdmarun], suite: 'sanitize-in-ci',
  timeout: 300)
test('files-rdma', in_guests, args: ['--hosts', '2', '--', files_test, '--gtest_filter=FilesInGuests.*'],
  depends: [mpi_ranks, rdmarun], suite: 'rdma', timeout: guest_timeout)

mpi_windows_test = executable('windows_test', 'windows_test.cpp', dependencies: test_support_dep)
test('mpi-windows', mpi_windows_test, args: '--gtest_filter=-Rdma*', depends: [mpi_ranks, rdmarun],
  suite: 'sanitize', timeout: 900)
test('mpi-windows-guests', in_guests, args: ['--hosts', '2', '--', mpi_windows_test, '--gtest_filter=Rdma*'],
  depends: [mpi_ranks, rdmarun], suite: 'rdma', timeout: guest_timeout)
