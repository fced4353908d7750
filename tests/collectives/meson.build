scenario_dep = declare_dependency(
  link_with: static_library('scenario', 'scenario.c', dependencies: rank_support_dep),
  dependencies: rank_support_dep,
)
collective_ranks = executable('collective_ranks',
  'arguments.c', 'collective_ranks.c', 'comms.c', 'crowding.c', 'overlap.c', 'reduction.c', 'resources.c', 'same_bits.c',
  'sweep.c', 'test_case.c', 'test_case_call.c',
  dependencies: [rcoll_dep, scenario_dep, model_dep, threads],
)
lifetime = executable('lifetime', 'lifetime.c', dependencies: [rcoll_dep, rank_support_dep])

collectives_test = executable('collectives_test', 'collectives_test.cpp', 'radix_test.cpp',
  dependencies: [test_support_dep, rcoll_internal_dep],
)
collectives_programs = [collective_ranks, lifetime, rdmarun]
largest = 'Scale.OneTransferPasses4GiB:Scale.SixtyFourRanksShareTwoCores'
test('collectives', collectives_test, args: '--gtest_filter=-' + largest,
  depends: collectives_programs, suite: 'sanitize-in-ci', timeout: 900)
test('collectives-largest', collectives_test, args: '--gtest_filter=' + largest,
  depends: collectives_programs, suite: 'ci', timeout: 900)
