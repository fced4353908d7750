# The checker is a library of its own because, unlike Google Test's macros, it is worth optimising.
plan_checker_args = ['-Wno-missing-field-initializers']
plan_checker = static_library('plan_checker', 'cases.cpp', 'checker.cpp', 'costs.cpp', 'memory.cpp', 'spans.cpp',
  include_directories: internal_includes,
  cpp_args: plan_checker_args + ['-g1'],
  override_options: ['optimization=2'],
)
test('plans', executable('plans_test', 'plans_test.cpp', 'scale_test.cpp', 'between_test.cpp', 'checker_test.cpp',
  link_with: plan_checker,
  cpp_args: plan_checker_args,
  dependencies: [test_support_dep, rcoll_internal_dep],
), env: {'MALLOC_PERTURB_': '0'}, timeout: 600) # Scribbling on freed memory would take most of the time.
