sparse_ranks = executable('sparse_ranks', 'sparse_ranks.c', dependencies: [mpi_dep, rcoll_dep, rank_support_dep])
# The sets of ranks are inline C, so a C program tests them.
rank_sets = executable('rank_sets', 'rank_sets.c', dependencies: [rcoll_dep, rank_support_dep])
test('growth', executable('growth_test', 'growth_test.cpp',
  link_with: plan_checker,
  cpp_args: plan_checker_args,
  dependencies: [test_support_dep, rcoll_internal_dep],
), depends: [sparse_ranks, rank_sets, rdmarun], timeout: 600)
