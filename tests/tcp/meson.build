# How the TCP transport connects, and when it holds sends back.
stopper = executable('stopper', 'stopper.c', export_dynamic: true, dependencies: [rcoll_dep, rank_support_dep])
test('tcp', executable('tcp_test', 'tcp_test.cpp', 'bursts_test.cpp', dependencies: test_support_dep),
  depends: [rdmarun, stopper],
  timeout: 600,
)
