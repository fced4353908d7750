/* Requests on boards, and collectives on data with gaps. The cases are in requests.c and gaps.c. */
#include "tests/collectives/routes.h"

#include <gmock/gmock.h>

using namespace routes;
using support::Outcome;

namespace
{

Outcome run_case(const Route &route, int ranks, const std::string &name)
{
    return support::run_job(
        {ranks, {support::built("tests/boards/board_ranks"), name}, route.transport, route.environment});
}

void expect_on_one_host(const std::string &name, const std::string &variable = "RCOLL_BOARDS",
                        const std::string &value = "32")
{
    EXPECT_TRUE(succeeded(run_case(shm_uncrowded.with(variable, value), 2, name))) << name;
    EXPECT_TRUE(succeeded(run_case(shm_crowded.with(variable, value), 5, name))) << name;
}

TEST(BoardRequests, GetABoardAndGiveItBack)
{
    expect_on_one_host("requests_use_a_board");
}

TEST(BoardRequests, WaitForNobodyWhenTheyAreIssued)
{
    expect_on_one_host("the_first_request_waits_for_nobody");
}

TEST(BoardRequests, MixWithBlockingCalls)
{
    expect_on_one_host("requests_and_blocking_calls_mix");
    EXPECT_TRUE(succeeded(
        run_case(shm_uncrowded.with("RCOLL_PROGRESS_THREAD", "0"), 3, "requests_and_blocking_calls_mix")));
}

TEST(BoardRequests, StartInAnyOrderIfPersistent)
{
    expect_on_one_host("persistent_requests_start_in_any_order");
}

TEST(BoardRequests, MixWithMessagesBetweenHosts)
{
    SKIP_WITHOUT_PRIVATE_NETWORK();
    for (const char *name : {"requests_and_blocking_calls_mix", "persistent_requests_start_in_any_order"})
        EXPECT_TRUE(succeeded(run_case(block_hosts, 4, name))) << name;
}

TEST(BoardRequests, AgreeThatNoBoardWasFree)
{
    expect_on_one_host("a_refusal_holds_for_late_ranks", "RCOLL_BOARDS", "2");
}

TEST(BoardRequests, KeepTheirRoundingMode)
{
    expect_on_one_host("a_request_keeps_its_rounding_mode");
}

TEST(BoardRequests, GoOnWhileARankComputes)
{
    expect_on_one_host("the_thread_serves_a_board");
}

TEST(BoardRequests, AllEndWithAMismatch)
{
    expect_on_one_host("a_mismatch_ends_every_queued_request");
}

TEST(BoardRequests, NameARankThatHasFinalized)
{
    Outcome outcome = run_case(shm, 2, "a_request_notices_a_rank_that_has_gone");
    EXPECT_NE(outcome.status, 0) << outcome;
    EXPECT_THAT(outcome.err, testing::ContainsRegex("rank 1 .*finalize")) << outcome;
}

TEST(Alltoallv, KeepsItsPlanWhenCountsChange)
{
    expect_on_one_host("changing_counts_build_no_plan");
}

TEST(Gaps, GiveTheRightResultOnOneHost)
{
    expect_on_one_host("gaps_on_either_side");
    EXPECT_TRUE(succeeded(run_case(shm, 1, "gaps_on_either_side")));
}

/* These cut the data inside elements, or move several blocks at once. */
TEST(Gaps, GiveTheRightResultWithOtherAlgorithms)
{
    for (const char *algorithms :
         {"bcast:sliced,allgather:bruck,alltoall:bruck,gather:binomial,scatter:binomial",
          "bcast:chain,allgather:ring"})
        EXPECT_TRUE(succeeded(
            run_case(shm_without_boards.with("RCOLL_ALGORITHM", algorithms), 5, "gaps_on_either_side")))
            << algorithms;
}

TEST(Gaps, GiveTheRightResultBetweenHosts)
{
    SKIP_WITHOUT_PRIVATE_NETWORK();
    EXPECT_TRUE(succeeded(run_case(block_hosts, 5, "gaps_on_either_side")));
}

TEST(Gaps, AreNotCopiedWhole)
{
    EXPECT_TRUE(succeeded(run_case(shm_uncrowded, 2, "gaps_need_no_copy")));
    EXPECT_TRUE(succeeded(run_case(shm_without_boards, 2, "gaps_need_no_copy")));
}

TEST(Gaps, MayInterleaveButAreChecked)
{
    EXPECT_TRUE(succeeded(run_case(shm, 3, "gaps_may_interleave")));
    EXPECT_TRUE(succeeded(run_case(shm, 2, "gaps_are_checked_natively")));
}

} // namespace
