#include "tests/collectives/routes.h"

extern "C" {
#include "runtime/job/limits.h"
}

namespace
{

using namespace routes;

const char *const program = "tests/messages/message_ranks";
const char *const everything =
    "lengths,truncation,layouts,order,storm,synchronous,wildcards,probe,matched_probe,cancel,"
    "persistent,requests,hooks,bad_arguments";

class Messages : public OnRoute
{
};

TEST_P(Messages, ArriveAndMatch)
{
    for (int ranks : full_run() ? std::vector{2, 3, 4, 5, 6, 7, 8, 9} : std::vector{2, 5})
        EXPECT_TRUE(passes(GetParam(), ranks, program, everything, {full_run() ? "max=4M" : "max=1M"}));
}

TEST_P(Messages, ArriveAndMatchWithNoRoomToHoldThem)
{
    EXPECT_TRUE(passes(GetParam().with("RCOLL_UNEXPECTED_BYTES", "0"), 3, program,
                       std::string(everything) + ",budget", {"max=64K", "budget=0"}));
}

TEST_P(Messages, AreHeldWithinTheBudgetWhileOthersMove)
{
    EXPECT_TRUE(
        passes(GetParam().with("RCOLL_UNEXPECTED_BYTES", "1M"), 4, program, "budget,storm", {"budget=1M"}));
}

TEST_P(Messages, MatchInOrderHoweverManyAreWaiting)
{
    EXPECT_TRUE(passes(GetParam(), 2, program, "backlog"));
}

TEST_P(Messages, ComeFromManyThreads)
{
    EXPECT_TRUE(passes(GetParam(), 3, program, "threads,hooks,requests", {"threads=1"}));
}

TEST_P(Messages, ReachTheirHandlersWhenLongerThanTheEagerLimit)
{
    EXPECT_TRUE(passes(GetParam(), 3, "tests/messages/internal_ranks", "active_messages"));
}

TEST_P(Messages, LeaveTheEntriesOfUnusedPeersUnwritten)
{
    EXPECT_TRUE(
        passes(GetParam().with("RCOLL_BOARDS", "0"), 4, "tests/messages/internal_ranks", "unused_peers"));
}

INSTANTIATE_TEST_SUITE_P(Shm, Messages, testing::Values(shm, shm_without_cross_memory), route_name);
INSTANTIATE_TEST_SUITE_P(Network, Messages, testing::Values(tcp, block_hosts), route_name);

TEST(ShmMessages, ReachTheirOwnRank)
{
    EXPECT_TRUE(passes(shm, 1, program, everything));
    EXPECT_TRUE(passes(shm, 1, program, "threads", {"threads=1"}));
}

TEST(ShmMessages, MoveFromAndIntoAllocatedMemory)
{
    EXPECT_TRUE(passes(shm, 2, program, "lengths,truncation,layouts", {"memory=rcoll"}));
}

TEST(ShmMessages, AreCopiedAcrossUnlessBothRanksBlock)
{
    cpu_set_t cpus;
    ASSERT_EQ(sched_getaffinity(0, sizeof cpus, &cpus), 0);
    if (CPU_COUNT(&cpus) < 2 || rcoll_cpu_quota() < 2)
        GTEST_SKIP() << "two ranks need a CPU each";
    EXPECT_TRUE(passes(shm, 2, program, "cross_copies"));
}

TEST(Budget, Is64MiBByDefault)
{
    EXPECT_TRUE(passes(shm, 2, program, "budget", {"budget=64M"}));
}

} // namespace
