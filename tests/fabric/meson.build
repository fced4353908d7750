executable('fabric_ranks', 'fabric_ranks.c', dependencies: [rcoll_dep, rank_support_dep])

fabric_test = executable('fabric_test', 'fabric_test.cpp', dependencies: test_support_dep)
test('fabric', fabric_test, args: '--gtest_filter=WithoutRdma.*', suite: 'sanitize', timeout: 300)
test('fabric-guests', in_guests, args: ['--hosts', '3', '--', fabric_test, '--gtest_filter=-WithoutRdma.*'],
  suite: 'rdma', timeout: guest_timeout)
