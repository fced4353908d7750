death_programs = [
  executable('campaign', 'campaign.c', dependencies: [mpi_dep, rank_support_dep]),
  executable('death_ranks', 'death_ranks.c', dependencies: [mpi_dep, rcoll_dep, pmix, rank_support_dep]),
  rdmarun,
]
test('deaths', executable('deaths_test', 'deaths_test.cpp', dependencies: test_support_dep),
  depends: death_programs, suite: 'sanitize-in-ci', timeout: 600)
campaign_test = executable('campaign_test', 'campaign_test.cpp', dependencies: test_support_dep)
test('kills', campaign_test, depends: death_programs, suite: 'sanitize-in-ci', timeout: 7200)
test('kills-guests', in_guests, args: ['--hosts', '2', '--', campaign_test, '--gtest_filter=Campaign.*'],
  depends: death_programs, suite: ['rdma', 'ci'], timeout: guest_timeout)
