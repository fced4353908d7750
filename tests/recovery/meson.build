recovery_ranks = executable('recovery_ranks', 'recovery_ranks.c', 'messages.c', 'collectives.c', 'agreeing.c',
  dependencies: [mpi_dep, rcoll_dep, rank_support_dep, threads])
test('recovery', executable('recovery_test', 'recovery_test.cpp', dependencies: test_support_dep),
  depends: [recovery_ranks, survivor, rdmarun], suite: 'sanitize', timeout: 900)
test('agreement', executable('agreement_test', 'agreement_test.cpp', '../../runtime/recovery/agreement.c',
  cpp_args: '-O2', dependencies: test_support_dep), timeout: 900)
