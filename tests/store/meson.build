store_ranks = executable('store_ranks', 'store_ranks.c', dependencies: [rcoll_dep, rank_support_dep])
store_test = executable('store_test', 'store_test.cpp', dependencies: test_support_dep)
test('store', store_test, args: '--gtest_filter=-Guests.*', depends: store_ranks, suite: 'sanitize', timeout: 300)
test('store-guests', in_guests, args: ['--hosts', '2', '--rails', '2', '--', store_test, '--gtest_filter=Guests.*'],
  suite: 'rdma', timeout: guest_timeout)
