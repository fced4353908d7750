test('rdma_unit', executable('unit_test', 'unit_test.cpp', dependencies: [test_support_dep, rcoll_internal_dep]),
  suite: 'sanitize',
  timeout: 300,
)

executable('exercise', 'exercise.c', dependencies: [rcoll_dep, rank_support_dep])
executable('stranger', 'stranger.c', dependencies: [rcoll_internal_dep, rank_support_dep])
# The unit test links this with libFuzzer. Here it is only kept compiling.
static_library('fuzz_wire', 'fuzz_wire.c', include_directories: internal_includes)

guest_test = executable('guest_test', 'transfer_test.cpp', 'network_test.cpp', dependencies: test_support_dep)
test('rdma', in_guests,
  args: ['--hosts', '2', '--rails', '2', '--memory', '1024', '--timeout', '3000', '--', guest_test],
  suite: 'rdma',
  is_parallel: false,
  timeout: 3100,
)
