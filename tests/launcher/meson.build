executable('client', 'client.c', dependencies: [pmix, threads, rank_support_dep])
executable('tcp-shell', 'tcp-shell.c', dependencies: rank_support_dep)
executable('checked', 'checked.c', dependencies: [rcoll_dep, rank_support_dep])

# libFuzzer needs clang, whichever compiler builds the rest.
clang = find_program('clang', required: false)
fuzz_flags = ['-fsanitize=fuzzer,address,undefined', '-fno-sanitize-recover=all', '-std=gnu17', '-O1', '-g',
              '-DMOST_HOSTS=32']
can_fuzz = clang.found() and run_command(clang, fuzz_flags, '-x', 'c', '/dev/null',
  '-Wl,--defsym=LLVMFuzzerTestOneInput=0', '-o', meson.current_build_dir() / 'fuzz_probe', check: false,
).returncode() == 0
foreach target : can_fuzz ? ['fuzz_hosts', 'fuzz_wire'] : []
  custom_target(target,
    input: [target + '.c', launcher_parser_sources],
    output: target,
    command: [clang, fuzz_flags, '-D_GNU_SOURCE', '-DRCOLL_VERSION="fuzz"', '-I' + meson.project_source_root(),
              '-I' + meson.project_source_root() / 'include', '@INPUT@', '-levent_core', '-o', '@OUTPUT@'],
    depends: rdmarun, # which changes whenever a header does
    build_by_default: true,
  )
endforeach
# This shows the same files to the project's compiler and linter.
static_library('fuzz_targets', 'fuzz_hosts.c', 'fuzz_wire.c', include_directories: internal_includes)

test('launcher', executable('launcher_test', 'command_test.cpp', 'running_test.cpp',
  'hosts_test.cpp', 'sites_test.cpp',
  dependencies: test_support_dep), timeout: 600)
test('launcher-guests', in_guests,
  args: ['--hosts', '2', '--cpus', '2', '--', executable('guests_test', 'guests_test.cpp', '../startup/yama_test.cpp',
    dependencies: test_support_dep)],
  suite: 'rdma', is_parallel: false, timeout: 700)
