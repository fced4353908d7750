# Stands between rdmabench and the library, to spoil a result.
spoiler = shared_module('spoiler', 'spoiler.c', include_directories: public_includes)

test('rdmabench', executable('rdmabench_test', 'rdmabench_test.cpp', dependencies: test_support_dep),
  depends: [rdmabench, rdmarun, spoiler],
  suite: 'sanitize-in-ci',
  timeout: 600,
)
