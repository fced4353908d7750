unit_test = executable('unit_test', 'unit_test.cpp', 'ports_test.cpp', cpp_args: '-Wno-missing-field-initializers',
  dependencies: [unit_test_dep, rcoll_internal_dep])
test('rdma-unit', unit_test, args: '--gtest_filter=-Fuzz.*:GidsInAGuest.*', suite: 'sanitize', timeout: 300)
test('rdma-fuzz', unit_test, args: '--gtest_filter=Fuzz.*', timeout: 300)
test('rdma-gids', in_guests, args: ['--', unit_test, '--gtest_filter=GidsInAGuest.*'], suite: 'rdma',
  timeout: guest_timeout)

executable('exercise', 'exercise.c', dependencies: [rcoll_dep, rank_support_dep])
executable('load', 'load.c', dependencies: [rcoll_dep, rank_support_dep])
executable('stranger', 'stranger.c', dependencies: [rcoll_internal_dep, rank_support_dep])

if can_fuzz
  custom_target('fuzz_wire_rdma',
    input: ['fuzz_wire.c', base_sources, '../../runtime/transport/rdma/wire.c'],
    output: 'fuzz_wire',
    command: [clang, fuzz_flags, '@INPUT@', '-o', '@OUTPUT@'],
    depends: librcoll, # which changes whenever a header does
    build_by_default: true,
  )
endif
# This shows the same file to the project's compiler and linter.
static_library('fuzz_wire_source', 'fuzz_wire.c', include_directories: internal_includes)

data_path = 'Transfers.EveryLength*:Transfers.ReadsTakeTurns*:Fallbacks.AllAtOnce*'
guest_test = executable('guest_test', 'transfer_test.cpp', 'network_test.cpp', 'connect_test.cpp',
  dependencies: test_support_dep)
two_guests = ['--hosts', '2', '--rails', '2', '--', guest_test]
test('rdma-data-path', in_guests, args: two_guests + ['--gtest_filter=' + data_path],
  suite: ['rdma', 'sanitize'], timeout: guest_timeout)
test('rdma', in_guests, args: two_guests + ['--gtest_filter=-' + data_path], suite: 'rdma', timeout: guest_timeout)

failover_test = executable('failover_test', 'failover_test.cpp', dependencies: test_support_dep)
test('rdma-failover', in_guests, args: ['--hosts', '2', '--rails', '3', '--', failover_test], suite: 'rdma',
  timeout: guest_timeout)
