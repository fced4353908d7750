# A few real ranks among thousands of pretend ones; see pretend.h and network.h.
pretend_dep = declare_dependency(
  sources: files('pretend.c'),
  dependencies: [rcoll_internal_dep, rank_support_dep],
  link_args: ['-Wl,--wrap=PMIx_Get,--wrap=PMIx_Get_nb,--wrap=PMIx_Put,--wrap=PMIx_Fence_nb'],
)
pretend_network_dep = declare_dependency(
  sources: files('network.c'),
  dependencies: pretend_dep,
  link_args: ['-Wl,--wrap=rcoll_transport_rdma'],
)

executable('among_many', 'among_many.c', dependencies: pretend_network_dep)
test('scale', executable('scale_test', 'start_test.cpp', dependencies: test_support_dep), suite: 'sanitize-in-ci',
  timeout: 300)
