check_test = executable('check_test', 'check_test.cpp', check_judge_sources,
  dependencies: [unit_test_dep, rcoll_internal_dep],
)
test('check', check_test, args: '--gtest_filter=-Rdma*', depends: [rdmarun, rdmarun_check], suite: 'sanitize', timeout: 600)
test('check-guests', in_guests, args: ['--hosts', '3', '--', check_test, '--gtest_filter=Rdma*'],
  depends: [rdmarun, rdmarun_check], suite: 'rdma', timeout: guest_timeout)
