away_ranks = executable('away_ranks', 'away_ranks.c', dependencies: [mpi_dep, rcoll_dep, rank_support_dep, threads])
thread_ranks = executable('thread_ranks', 'thread_ranks.c', export_dynamic: true,
  dependencies: [mpi_dep, rcoll_dep, rank_support_dep, threads])
progress_test = executable('progress_test', 'progress_test.cpp', dependencies: test_support_dep)
test('progress', progress_test, args: '--gtest_filter=-Guests.*', depends: [away_ranks, thread_ranks, rdmarun],
  suite: 'sanitize', timeout: 900)

usual = '*.MoveEveryKindOfOperation/rdma:Guests.*'
test('progress-guests', in_guests, args: ['--hosts', '2', '--', progress_test, '--gtest_filter=' + usual],
  suite: ['rdma', 'sanitize-in-ci'], timeout: guest_timeout)
test('progress-guests-slow', in_guests, args: ['--hosts', '2', '--', progress_test, '--gtest_filter=*/rdma-' + usual],
  suite: ['rdma', 'ci'], timeout: guest_timeout)
