# What a rank meets as it starts: other launchers, limits and containers.
executable('starter', 'starter.c', export_dynamic: true, dependencies: [rcoll_dep, rank_support_dep])

test('startup', executable('startup_test', 'launchers_test.cpp', 'limits_test.cpp', 'yama_test.cpp',
  dependencies: [test_support_dep, rcoll_internal_dep]), timeout: 300)
