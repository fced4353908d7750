executable('cache_ranks', 'cache_ranks.c', 'changes.c', 'limits.c', 'mix.c', 'reuse.c',
  dependencies: [rcoll_dep, rank_support_dep, dependency('threads')])

watch_test = executable('watch_test', 'watch_test.cpp', dependencies: [unit_test_dep, rcoll_internal_dep])
test('registration-watch', watch_test, suite: 'sanitize', timeout: 300)

cache_test = executable('cache_test', 'cache_test.cpp', dependencies: test_support_dep)
test('registration', in_guests, args: ['--hosts', '2', '--cpus', '2', '--', cache_test],
  suite: ['rdma', 'sanitize-in-ci'], timeout: guest_timeout)
