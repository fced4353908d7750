session_ranks = executable('session_ranks', 'session_ranks.c',
  dependencies: [mpi_dep, rcoll_dep, rank_support_dep, threads])
hardware_ranks = executable('hardware_ranks', 'hardware_ranks.c', export_dynamic: true,
  dependencies: [mpi_dep, rank_support_dep])
sessions_test = executable('sessions_test', 'sessions_test.cpp', dependencies: [mpi_header_dep, test_support_dep])
test('sessions', sessions_test, args: '--gtest_filter=-Guests.*', depends: [session_ranks, hardware_ranks, rdmarun],
  suite: 'sanitize', timeout: 900)
test('sessions-guests', in_guests, args: ['--hosts', '2', '--', sessions_test, '--gtest_filter=Guests.*'],
  suite: ['rdma', 'sanitize-in-ci'], timeout: guest_timeout)
