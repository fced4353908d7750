# Most test programs only start jobs and read their output. Those are built once, with no sanitizer, and
# TEST_BUILD points them at a sanitized build's launcher and ranks. A program that calls the product's code itself
# uses unit_test_dep, and is built with AddressSanitizer too. A disabler drops each target that depends on it.
unit_test_dep = disabler()
if sanitizer != 'thread'
  unit_test_dep = declare_dependency(
    link_with: static_library('test_support', 'job.cpp', 'main.cpp', 'process.cpp', 'scratch.cpp',
      include_directories: internal_includes,
      dependencies: gtest,
      cpp_args: [
        '-DBUILD_ROOT="@0@"'.format(meson.project_build_root()),
        '-DSOURCE_ROOT="@0@"'.format(meson.project_source_root()),
        '-DCOUNTS_LINES=@0@'.format(get_option('b_coverage')),
      ],
    ),
    include_directories: internal_includes,
    dependencies: gtest,
    # Optimising Google Test's macros takes longer than running them.
    compile_args: ['-O0', '-g1'],
  )
endif
test_support_dep = sanitizer == 'none' ? unit_test_dep : disabler()

# libFuzzer needs clang, whichever compiler builds the rest. The fuzzers bring their own sanitizers.
clang = find_program('clang', required: false)
fuzz_flags = ['-fsanitize=fuzzer,address,undefined', '-fno-sanitize-recover=all', '-std=gnu17', '-O1', '-g',
              '-D_GNU_SOURCE', '-I' + meson.project_source_root(), '-I' + meson.project_source_root() / 'include']
can_fuzz = sanitizer == 'none' and clang.found() and run_command(clang, fuzz_flags, '-x', 'c', '/dev/null',
  '-Wl,--defsym=LLVMFuzzerTestOneInput=0', '-o', meson.current_build_dir() / 'fuzz_probe', check: false,
).returncode() == 0

# For rank programs, which are written in C.
rank_support_dep = declare_dependency(include_directories: internal_includes, dependencies: libm,
  link_whole: sanitizer == 'thread' ? static_library('tsan_support', 'tsan.c') : [],
)

model_dep = declare_dependency(
  link_with: static_library('model', 'model.c', include_directories: internal_includes),
  include_directories: internal_includes,
  dependencies: libm,
)
