kernel_test = executable('kernel_test', 'kernel_test.cpp', reduce_sources, base_sources,
  link_with: reduce_forms,
  dependencies: [unit_test_dep, model_dep],
)
test('kernels', kernel_test, suite: 'sanitize', timeout: 1800)
test('layouts', executable('layout_test', 'layout_test.cpp', dependencies: [unit_test_dep, rcoll_dep]),
  suite: 'sanitize')
