# What a rank keeps for each peer: credits, open rendezvous, and connections that are made on demand.
peer_ranks = executable('peer_ranks', 'peer_ranks.c', '../messages/test_message.c',
  dependencies: [rcoll_dep, scenario_dep])
many_peers = executable('many_peers', 'many_peers.c', dependencies: pretend_dep,
  link_args: '-Wl,--wrap=rcoll_transport_rdma,--wrap=rcoll_transport_tcp,--wrap=madvise')
all_layers = executable('all_layers', 'all_layers.c', dependencies: pretend_network_dep)
peers_test = executable('peers_test', 'peers_test.cpp', dependencies: [test_support_dep, rcoll_internal_dep])
test('peers', peers_test, args: '--gtest_filter=-Rdma*',
  depends: [peer_ranks, many_peers, all_layers, message_ranks, rdmarun],
  suite: 'sanitize', timeout: 600)
test('peers-guests', in_guests, args: ['--hosts', '2', '--rails', '2', '--', peers_test, '--gtest_filter=Rdma*'],
  depends: [peer_ranks, many_peers, rdmarun], suite: ['rdma', 'ci'], timeout: guest_timeout)
