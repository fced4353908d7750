/* The suites whose names start with Rdma run in two guests. */
#include "tests/collectives/routes.h"

extern "C" {
#include "runtime/transport/awaiting.h"
}

namespace
{

using namespace routes;

const char *const program = "tests/peers/peer_ranks";

/* ---- Credits ---- */

class ShortSends : public OnRoute
{
protected:
    static Route within(const std::string &budget)
    {
        return GetParam().with("RCOLL_UNEXPECTED_BYTES", budget).with("RCOLL_TIMEOUT", "100");
    }
};

TEST_P(ShortSends, CompleteWithoutTheirReceivesWhenSharesAreSmall)
{
    EXPECT_TRUE(passes(within("32K"), 2, program, "facing,unreceived", {"budget=32K"}));
}

TEST_P(ShortSends, CompleteWhileAnotherRankFloods)
{
    EXPECT_TRUE(passes(within("8M"), 3, program, "flooded", {"budget=8M"}));
}

TEST_P(ShortSends, MatchAsEverWhenTheyAreFetched)
{
    EXPECT_TRUE(passes(within("40K"), 3, "tests/messages/message_ranks",
                       "truncation,order,storm,synchronous,wildcards,probe,matched_probe,cancel,persistent"));
}

INSTANTIATE_TEST_SUITE_P(Routes, ShortSends, testing::Values(shm, shm_without_cross_memory, tcp), route_name);

TEST(OwnRank, TakesShortSendsBeyondItsShare)
{
    EXPECT_TRUE(passes(shm.with("RCOLL_UNEXPECTED_BYTES", "32K"), 1, program, "facing", {"budget=32K"}));
}

/* ---- Open rendezvous ---- */

TEST(Awaiting, FindsEachSendAmongFewOthers)
{
    constexpr int peers = 100;
    std::vector<rcoll_outgoing> sends(50000);
    for (size_t i = 0; i < sends.size(); i++)
        rcoll_awaiting_add(&sends[i], i % peers, i / peers);
    for (size_t i = 0; i < sends.size(); i++) {
        size_t chain = 0;
        for (const rcoll_list *link = sends[i].link.next; link != &sends[i].link; link = link->next)
            chain++;
        ASSERT_LE(chain, 16U);
        ASSERT_EQ(rcoll_awaiting_find(i % peers, i / peers), &sends[i]);
    }
    EXPECT_EQ(rcoll_awaiting_find(peers, 0), nullptr);

    rcoll_list lost;
    rcoll_list_init(&lost);
    rcoll_awaiting_remove(&sends[7]);
    rcoll_awaiting_take_all(7, &lost);
    size_t taken = 0;
    for (const rcoll_list *link = lost.next; link != &lost; link = link->next)
        taken++;
    EXPECT_EQ(taken, sends.size() / peers - 1);
    for (size_t i = 0; i < sends.size(); i++)
        ASSERT_EQ(rcoll_awaiting_find(i % peers, i / peers), i % peers == 7 ? nullptr : &sends[i]);
    rcoll_awaiting_close();
}

/* ---- RDMA ---- */

const Route rdma = {"rdma", "rdma", {{"RCOLL_RDMA_RNR_RETRIES", "0"}}};

TEST(RdmaPeers, ShortSendsCompleteWithoutTheirReceives)
{
    EXPECT_TRUE(passes(rdma.with("RCOLL_UNEXPECTED_BYTES", "32K"), 2, program, "facing,unreceived",
                       {"budget=32K", "rounds=2"}));
}

TEST(RdmaPeers, OneThatConnectsLaterGetsAWindowsKey)
{
    EXPECT_TRUE(passes(rdma.with("RCOLL_CONNECT", "demand"), 8, program, "late_key"));
}

} // namespace
