check_test = executable('check_test', 'check_test.cpp', check_judge_sources,
  dependencies: [unit_test_dep, rcoll_internal_dep],
)
test('check', check_test, args: '--gtest_filter=-Rdma*', depends: [rdmarun, rdmarun_check], suite: 'sanitize', timeout: 600)
stale_check = executable('stale_check', check_sources, 'stale_sender.c', dependencies: [rcoll_internal_dep, jansson],
  link_args: ['-Wl,--wrap=munmap', '-Wl,--wrap=rcoll_isend'],
)
test('check-guests', in_guests, args: ['--hosts', '3', '--', check_test, '--gtest_filter=Rdma*'],
  depends: [rdmarun, rdmarun_check, stale_check], suite: 'rdma', timeout: guest_timeout)
