foreach program : ['absent', 'chaos', 'disagree', 'loose_ends']
  executable(program, program + '.c', dependencies: [rcoll_dep, rank_support_dep, threads])
endforeach
foreach program : ['located', 'progress']
  executable(program, program + '.c', dependencies: [mpi_dep, rcoll_dep, rank_support_dep])
endforeach
executable('interposer', 'interposer.c', export_dynamic: true,
  dependencies: [rcoll_dep, rank_support_dep, pmix.partial_dependency(compile_args: true, includes: true)])

executable('settings_page', 'settings_page.c', base_sources, include_directories: internal_includes)

if can_fuzz
  custom_target('fuzz_frames',
    input: ['fuzz_frames.c', base_sources, '../../runtime/transport/awaiting.c',
            '../../runtime/transport/stream.c', '../../runtime/transport/tcp/addresses.c',
            '../../runtime/transport/tcp/tcp.c', '../../runtime/datatype/cursor.c'],
    output: 'fuzz_frames',
    command: [clang, fuzz_flags, '@INPUT@', '-o', '@OUTPUT@'],
    depends: librcoll, # which changes whenever a header does
    build_by_default: true,
  )
endif
# This shows the same file to the project's compiler and linter.
static_library('fuzz_frames_source', 'fuzz_frames.c', include_directories: internal_includes)

failures_test = executable('failures_test', 'mismatch_test.cpp', 'waiting_test.cpp', 'job_test.cpp',
  'located_test.cpp', 'progress_test.cpp',
  dependencies: [mpi_header_dep, test_support_dep])
# These ranks exit early and take signals on purpose, so AddressSanitizer is to look for neither leaks nor signals.
failing_ranks = {'ASAN_OPTIONS': 'detect_leaks=0:handle_segv=0:use_sigaltstack=0'}
# The fuzzer has sanitizers of its own, and UBSan would stop the crash whose stack is wanted.
never_sanitized = 'Frames.*:Stack.OfACrash*'
test('failures', failures_test, args: '--gtest_filter=-Guests.*:' + never_sanitized, env: failing_ranks,
  suite: 'sanitize-in-ci', timeout: 1200)
test('failures-plain', failures_test, args: '--gtest_filter=' + never_sanitized, timeout: 300)
# Emulation is slow, so the guests run a sample. To run all: --gtest_filter=*/rdma.
in_two_guests = ['--hosts', '2', '--', failures_test]
test('failures-guests', in_guests, args: in_two_guests + ['--gtest_filter=*EveryPendingCall*/rdma'],
  env: failing_ranks, suite: ['rdma', 'sanitize-in-ci'], timeout: guest_timeout)
test('failures-guests-slow', in_guests,
  args: in_two_guests + ['--gtest_filter=Guests.*:*RanksOnlyWait/rdma:Chaos.*/rdma'],
  suite: ['rdma', 'ci'], timeout: guest_timeout)
