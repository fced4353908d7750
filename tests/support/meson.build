test_support = static_library('test_support', 'job.cpp', 'main.cpp', 'process.cpp', 'scratch.cpp',
  include_directories: internal_includes,
  dependencies: gtest,
  cpp_args: [
    '-DBUILD_ROOT="@0@"'.format(meson.project_build_root()),
    '-DSOURCE_ROOT="@0@"'.format(meson.project_source_root()),
  ],
)
test_support_dep = declare_dependency(
  link_with: test_support,
  include_directories: internal_includes,
  dependencies: gtest,
  # Optimising Google Test's macros takes longer than running them.
  compile_args: ['-O0', '-g1'],
)

# For rank programs, which are written in C.
rank_support_dep = declare_dependency(include_directories: internal_includes, dependencies: libm)

model_dep = declare_dependency(
  link_with: static_library('model', 'model.c', include_directories: internal_includes),
  include_directories: internal_includes,
  dependencies: libm,
)
