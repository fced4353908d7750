mix_ranks = executable('mix_ranks', 'collectives.c', 'messages.c', 'mix_ranks.c', '../collectives/scenario.c',
  dependencies: [mpi_dep, rcoll_dep, rank_support_dep, threads],
)
mix_test = executable('mix_test', 'mix_test.cpp', dependencies: test_support_dep)
test('mix', mix_test, depends: [mix_ranks, rdmarun], suite: 'sanitize', timeout: 900)

usual = 'Mix.WithOneThread/rdma'
test('mix-guests', in_guests, args: ['--hosts', '2', '--', mix_test, '--gtest_filter=' + usual],
  suite: ['rdma', 'sanitize-in-ci'], timeout: guest_timeout)
test('mix-guests-slow', in_guests, args: ['--hosts', '2', '--', mix_test, '--gtest_filter=-' + usual],
  suite: ['rdma', 'ci'], timeout: guest_timeout)
