check_test = executable('check_test', 'check_test.cpp', check_judge_sources,
  dependencies: [test_support_dep, rcoll_internal_dep],
)
test('check', check_test, args: '--gtest_filter=-Rdma*', depends: [rdmarun, rdmarun_check], suite: 'sanitize', timeout: 600)
test('check-rdma', in_guests,
  args: ['--hosts', '3', '--memory', '768', '--timeout', '900', '--', check_test, '--gtest_filter=Rdma*'],
  depends: [rdmarun, rdmarun_check],
  suite: 'rdma',
  is_parallel: false,
  timeout: 1000,
)
