board_ranks = executable('board_ranks', 'gaps.c', 'requests.c', '../mpi/ranks.c',
  dependencies: [mpi_dep, rcoll_dep, rank_support_dep, libm],
)
test('boards', executable('boards_test', 'boards_test.cpp', dependencies: test_support_dep),
  depends: [board_ranks, rdmarun],
  suite: 'sanitize-in-ci',
  timeout: 900,
)
