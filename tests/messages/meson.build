message_ranks = executable('message_ranks', 'backlog.c', 'cross_copies.c', 'layouts.c', 'matching.c', 'message_ranks.c',
  'requests.c', 'test_message.c', 'transfer.c',
  dependencies: [rcoll_dep, scenario_dep, threads],
)
internal_ranks = executable('internal_ranks', 'internal_ranks.c', dependencies: [rcoll_internal_dep, scenario_dep])
messages_test = executable('messages_test', 'messages_test.cpp', dependencies: [test_support_dep, rcoll_internal_dep])
test('messages', messages_test, depends: [internal_ranks, message_ranks, rdmarun], suite: 'sanitize-in-ci', timeout: 900)
