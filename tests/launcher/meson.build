executable('client', 'client.c', dependencies: [pmix, threads, rank_support_dep])
executable('tcp-shell', 'tcp-shell.c', dependencies: rank_support_dep)
executable('checked', 'checked.c', dependencies: [rcoll_dep, rank_support_dep])

foreach target : can_fuzz ? ['fuzz_hosts', 'fuzz_wire'] : []
  custom_target(target,
    input: [target + '.c', launcher_parser_sources],
    output: target,
    command: [clang, fuzz_flags, '-DMOST_HOSTS=32', '-DRCOLL_VERSION="fuzz"', '@INPUT@', '-levent_core',
              '-o', '@OUTPUT@'],
    depends: rdmarun, # which changes whenever a header does
    build_by_default: true,
  )
endforeach
# This shows the same files to the project's compiler and linter.
static_library('fuzz_targets', 'fuzz_hosts.c', 'fuzz_wire.c', include_directories: internal_includes)

test('launcher', executable('launcher_test', 'command_test.cpp', 'running_test.cpp',
  'hosts_test.cpp', 'sites_test.cpp',
  dependencies: test_support_dep), timeout: 600)
guests_test = executable('guests_test', 'guests_test.cpp', '../startup/yama_test.cpp', dependencies: test_support_dep)
# These test how the launcher uses ssh, so each session makes a connection of its own.
in_two_guests = ['--hosts', '2', '--cpus', '2', '--', guests_test]
slow = 'Ssh.PassesOnASignalAndLeavesNothing:Ssh.AKilledAgentIsNamedAndLeavesNothing'
test('launcher-guests', in_guests, args: in_two_guests + ['--gtest_filter=-' + slow],
  env: {'SSH_SOCKET': 'none'}, suite: 'rdma', timeout: guest_timeout)
test('launcher-guests-slow', in_guests, args: in_two_guests + ['--gtest_filter=' + slow],
  env: {'SSH_SOCKET': 'none'}, suite: ['rdma', 'ci'], timeout: guest_timeout)
