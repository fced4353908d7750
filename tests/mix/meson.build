mix_ranks = executable('mix_ranks', 'collectives.c', 'messages.c', 'mix_ranks.c', '../collectives/scenario.c',
  dependencies: [mpi_dep, rcoll_dep, rank_support_dep, threads],
)
mix_test = executable('mix_test', 'mix_test.cpp', dependencies: test_support_dep)
test('mix', mix_test, depends: [mix_ranks, rdmarun], suite: 'sanitize', timeout: 900)
test('mix-guests', in_guests, args: ['--hosts', '2', '--', mix_test], suite: 'rdma', timeout: guest_timeout)
