test('tools', executable('tools_test', 'tools_test.cpp', dependencies: test_support_dep), timeout: 120)
