test('selection',
  executable('selection_test', 'selection_test.cpp', dependencies: [unit_test_dep, rcoll_internal_dep],
    cpp_args: '-Wno-missing-field-initializers'),
  depends: [rdmarun, rdmabench], suite: 'sanitize', timeout: 300)
