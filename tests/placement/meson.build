# rdmarun's command line, and where it puts ranks.
test('placement', executable('placement_test',
  'binding_test.cpp', 'dialects_test.cpp', 'hosts_test.cpp', 'options_test.cpp', 'rare_options_test.cpp',
  dependencies: test_support_dep), depends: rdmarun, timeout: 300)
