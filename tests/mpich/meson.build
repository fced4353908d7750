# The cases of tests/mpi hold in either interface, so they run once more through the translation.
shared_cases = []
foreach name : ['aliases', 'collectives', 'communicators', 'datatypes', 'edges', 'large_counts', 'messages',
                'neighbors', 'ranks']
  shared_cases += '../mpi' / name + '.c'
endforeach
mpich_ranks = executable('mpich_ranks', 'translation.c', shared_cases,
  dependencies: [mpich_dep, rcoll_dep, rank_support_dep, threads],
  override_options: 'optimization=0',
)
test('mpich', executable('mpich_test', 'mpich_test.cpp', dependencies: test_support_dep),
  depends: [mpich_ranks, rdmarun],
  suite: 'sanitize-in-ci',
  timeout: 900,
)
