# What a rank keeps for each peer: credits, open rendezvous, and connections that are made on demand.
peer_ranks = executable('peer_ranks', 'peer_ranks.c', '../messages/test_message.c',
  dependencies: [rcoll_dep, scenario_dep])
peers_test = executable('peers_test', 'peers_test.cpp', dependencies: [test_support_dep, rcoll_internal_dep])
test('peers', peers_test, args: '--gtest_filter=-Rdma*', depends: [peer_ranks, message_ranks, rdmarun],
  suite: 'sanitize', timeout: 600)
test('peers-guests', in_guests, args: ['--hosts', '2', '--', peers_test, '--gtest_filter=Rdma*'],
  depends: [peer_ranks, rdmarun], suite: 'rdma', timeout: guest_timeout)
