streams_programs = [
  rdmarun,
  rdmabench,
  executable('windows', 'windows.c', dependencies: [rcoll_dep, rank_support_dep, threads]),
  shared_module('dropper', 'dropper.c', include_directories: public_includes),
]
streams_test = executable('streams_test', 'streams_test.cpp', dependencies: test_support_dep)
test('streams', streams_test, args: '--gtest_filter=-Rdma*', depends: streams_programs, suite: 'sanitize', timeout: 600)

in_two_guests = ['--hosts', '2', '--', streams_test]
slow = 'RdmaWindows.ReachRanksThatAreNotConnectedYet'
test('streams-guests', in_guests, args: in_two_guests + ['--gtest_filter=Rdma*-' + slow],
  depends: streams_programs, suite: ['rdma', 'sanitize-in-ci'], timeout: guest_timeout)
test('streams-guests-slow', in_guests, args: in_two_guests + ['--gtest_filter=' + slow],
  depends: streams_programs, suite: ['rdma', 'ci'], timeout: guest_timeout)
