/* What the table's plans cost among 10,000 ranks, 192 to a host. */
#include "tests/plans/cases.h"

extern "C" {
#include "collectives/select/tuning.h"
#include "runtime/base/settings.h"
}

#include <gtest/gtest.h>
#include <set>

namespace
{

using namespace plans;

constexpr int ranks = 10000;

struct Burden {
    size_t queue_pairs = 0;           /* on the host's card */
    size_t steps = 0, plan_bytes = 0; /* the most of any of its ranks */
};

/* 52 full hosts and one of 16 ranks; 53 nearly equal hosts; or 625 equal ones. */
const Case layouts[] = {{RCOLL_BARRIER, nullptr, ranks, Placement::block, 192},
                        {RCOLL_BARRIER, nullptr, ranks, Placement::round_robin, 53},
                        {RCOLL_BARRIER, nullptr, ranks, Placement::block, 16}};

class TenThousandRanks : public testing::Test
{
protected:
    void SetUp() override
    {
        uint64_t hash;
        rcoll_tuning_unload();
        ASSERT_EQ(rcoll_settings_load(), RCOLL_OK);
        ASSERT_EQ(rcoll_tuning_load(&hash), RCOLL_OK);
    }

    /* Builds the plans of one host's ranks, or of its first few. Reductions are sums of doubles. */
    static Burden burden(const Case &layout, int host_rank, rcoll_collective collective, size_t bytes,
                         int most_ranks = ranks)
    {
        std::vector<rcoll_location> locations = locations_of(layout);
        auto is_local = [&](int rank) {
            return locations[rank].in[RCOLL_SCOPE_HOST] == locations[host_rank].in[RCOLL_SCOPE_HOST];
        };
        Burden burden;
        for (int rank = 0; rank < ranks; rank++) {
            if (!is_local(rank) || most_ranks-- <= 0)
                continue;
            rcoll_placement placement;
            EXPECT_EQ(rcoll_placement_init(&placement, ranks, rank, locations.data(), ranks), RCOLL_OK);
            rcoll_plan plan;
            rcoll_plan_begin(&plan,
                             {&placement, reduces(collective) ? 8U : 1U, !reduces(collective), false, true});
            rcoll_call call = {sizeof call, collective};
            call.bytes = bytes;
            rcoll_plan_call(&plan, &call, nullptr);
            EXPECT_EQ(rcoll_plan_seal(&plan), RCOLL_OK);
            std::set<int> peers;
            for (const rcoll_step *step = plan.steps; step < plan.steps + plan.step_count; step++)
                if (step->kind <= RCOLL_STEP_RECV_REDUCE && !is_local(step->peer))
                    peers.insert(step->peer);
            burden.queue_pairs += peers.size();
            burden.steps = std::max(burden.steps, size_t(plan.step_count));
            burden.plan_bytes =
                std::max(burden.plan_bytes, plan.memory_bytes + plan.step_count * sizeof(rcoll_step) +
                                                plan.edge_count * sizeof(rcoll_edge));
            rcoll_plan_destroy(&plan);
            rcoll_placement_destroy(&placement);
        }
        return burden;
    }
};

TEST_F(TenThousandRanks, AnAlltoallOfShortBlocksNeedsFewQueuePairs)
{
    for (const Case &layout : layouts)
        for (auto [host_rank, bytes] : {std::pair(0, 8 << 10), {ranks - 1, 8}}) {
            size_t queue_pairs = burden(layout, host_rank, RCOLL_ALLTOALL, bytes).queue_pairs;
            EXPECT_LT(queue_pairs, 50000U) << layout << ", blocks of " << bytes;
            EXPECT_GT(queue_pairs, 0U);
        }
}

TEST_F(TenThousandRanks, AShortGatherOrScatterReachesTheRootThroughFewPeers)
{
    for (const Case &layout : layouts)
        for (rcoll_collective collective : {RCOLL_GATHER, RCOLL_SCATTER})
            EXPECT_LE(burden(layout, 0, collective, 2048, 8).queue_pairs, 3U * 11) << layout;
}

/* A plan that grew with the square of the ranks, or had a step for each block, would be far larger. */
TEST_F(TenThousandRanks, PlansStaySmall)
{
    for (const Case &layout : layouts)
        for (rcoll_collective collective :
             {RCOLL_BARRIER, RCOLL_BCAST, RCOLL_ALLREDUCE, RCOLL_REDUCE, RCOLL_GATHER, RCOLL_SCATTER,
              RCOLL_ALLGATHER, RCOLL_ALLTOALL, RCOLL_REDUCE_SCATTER})
            for (size_t bytes : {8, 2 << 10, 1 << 20, 16 << 20}) {
                bool has_blocks =
                    collective != RCOLL_BCAST && collective != RCOLL_ALLREDUCE && collective != RCOLL_REDUCE;
                if (has_blocks && bytes > 2 << 10)
                    continue;
                Burden found = burden(layout, 0, collective, bytes, 2);
                SCOPED_TRACE(testing::Message()
                             << layout << ": " << collective_name(collective) << " of " << bytes);
                /* Under round-robin placement, a root reduces the operands of half the ranks for each slice.
                 */
                bool dealt_sum = reduces(collective) && layout.placement == Placement::round_robin;
                EXPECT_LE(found.steps, dealt_sum ? 35000U : reduces(collective) ? 7000U : 2500U);
                EXPECT_LE(found.plan_bytes, dealt_sum ? 5U << 20 : 1U << 20);
            }
}

TEST(UnequalHosts, DoNotPileALongSumOnAFewRanks)
{
    Case c = {RCOLL_ALLREDUCE, nullptr, 3 * 28 + 2, Placement::block, 28, 0, 8, 1 << 17};
    c.board = true;
    Job job(c);
    ASSERT_TRUE(job.build());
    for (int rank = 0; rank < c.size; rank++)
        EXPECT_LE(job.plan(rank).extent[RCOLL_SCRATCH].bytes, 4 * c.block_bytes()) << rank;
}

/* No two ranks of a host are neighbours in the fixed order, so each operand must leave its host unreduced.
 * The result need not come back once for each rank. */
TEST(RoundRobin, AFloatSumKeepsTheHostLevel)
{
    for (int hosts : {3, 4, 6})
        for (size_t count : {1024, 100000}) {
            Case c = {RCOLL_ALLREDUCE, nullptr, hosts * 10, Placement::round_robin, hosts, 0, 8, count};
            Job job(c);
            ASSERT_TRUE(job.build());
            EXPECT_EQ(job.algorithm(), "subtrees");
            EXPECT_EQ(job.check().bytes_between_hosts, (hosts - 1) * (10 + 1) * c.block_bytes()) << c;
        }
}

} // namespace
