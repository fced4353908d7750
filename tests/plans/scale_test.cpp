/* What the table's plans cost among 10,000 ranks, 192 to a host. */
#include "tests/plans/cases.h"
#include "tests/plans/default_table.h"

#include <climits>
#include <gtest/gtest.h>
#include <set>

namespace
{

using namespace plans;

constexpr size_t MiB = 1 << 20;

struct Burden {
    size_t queue_pairs = 0;                        /* on the host's card */
    size_t steps = 0, plan_bytes = 0, scratch = 0; /* the most of any of its ranks */
};

/* 52 full hosts, without and with one of 16 ranks; 53 nearly equal hosts; or 625 equal ones. */
const Case layouts[] = {{RCOLL_BARRIER, nullptr, 52 * 192, Placement::block, 192},
                        {RCOLL_BARRIER, nullptr, 10000, Placement::block, 192},
                        {RCOLL_BARRIER, nullptr, 10000, Placement::round_robin, 53},
                        {RCOLL_BARRIER, nullptr, 10000, Placement::block, 16}};

class TenThousandRanks : public WithDefaultTable
{
protected:
    /* Builds the plans of one host's ranks, or of its first few. Reductions are sums of doubles. */
    static Burden burden(const Case &layout, int host_rank, rcoll_collective collective, size_t bytes,
                         int most_ranks = INT_MAX)
    {
        int ranks = layout.size;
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
            burden.scratch = std::max(burden.scratch, plan.extent[RCOLL_SCRATCH].bytes);
            burden.plan_bytes =
                std::max(burden.plan_bytes, plan.memory_bytes + plan.step_count * sizeof(rcoll_step) +
                                                plan.edge_count * sizeof(rcoll_edge));
            rcoll_plan_destroy(&plan);
            rcoll_placement_destroy(&placement);
        }
        return burden;
    }

    /* Looks at the first two ranks of the first host and of the last rank's. Scratch is in MiB. */
    static void expect_at_most(const Case &layout, rcoll_collective collective, size_t bytes, size_t steps,
                               size_t scratch)
    {
        for (int host_rank : {0, layout.size - 1}) {
            SCOPED_TRACE(testing::Message() << layout << ": " << collective_name(collective) << " of "
                                            << bytes << ", on the host of rank " << host_rank);
            Burden found = burden(layout, host_rank, collective, bytes, 2);
            EXPECT_LE(found.steps, steps);
            EXPECT_LE(found.plan_bytes, std::max(MiB, 150 * steps));
            EXPECT_LE(found.scratch, scratch * MiB);
        }
    }
};

TEST_F(TenThousandRanks, AnAlltoallOfShortBlocksNeedsFewQueuePairs)
{
    for (const Case &layout : layouts)
        for (auto [host_rank, bytes] : {std::pair(0, 2 << 10), {layout.size - 1, 8}}) {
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
    for (const Case &layout : layouts) {
        /* Under round-robin placement, a root reduces the operands of half the ranks for each slice. */
        bool dealt = layout.placement == Placement::round_robin;
        expect_at_most(layout, RCOLL_BARRIER, 8, 200, 0);
        for (size_t bytes : {size_t(8), size_t(2 << 10), MiB, 16 * MiB})
            expect_at_most(layout, RCOLL_BCAST, bytes, 2500, 0);
        for (rcoll_collective collective : {RCOLL_ALLREDUCE, RCOLL_REDUCE}) {
            expect_at_most(layout, collective, 8, 200, 1);
            for (size_t bytes : {size_t(2 << 10), MiB, 4 * MiB})
                expect_at_most(layout, collective, bytes, 7000, dealt ? 128 : 8);
        }
        for (size_t bytes : {8, 2 << 10}) {
            for (rcoll_collective collective : {RCOLL_GATHER, RCOLL_SCATTER, RCOLL_ALLGATHER})
                expect_at_most(layout, collective, bytes, 2500, dealt ? 24 : 4);
            expect_at_most(layout, RCOLL_ALLTOALL, bytes, 2500, 41);
            expect_at_most(layout, RCOLL_REDUCE_SCATTER, bytes, dealt ? 35000 : 7000, dealt ? 24 : 8);
        }
    }
}

/* The input is 78 MiB with these blocks. Under round-robin placement, nothing can be reduced within a host,
 * so a rank receives about as much as it sends before it can reduce. */
TEST_F(TenThousandRanks, LongDataNeedsLittleScratch)
{
    for (const Case &layout : layouts) {
        bool dealt = layout.placement == Placement::round_robin;
        expect_at_most(layout, RCOLL_ALLTOALL, 8 << 10, 20000, 0);
        expect_at_most(layout, RCOLL_REDUCE_SCATTER, 8 << 10, dealt ? 30000 : 7000, dealt ? 80 : 20);
        expect_at_most(layout, RCOLL_ALLREDUCE, 256 * MiB, dealt ? 50000 : 7000, dealt ? 260 : 32);
        expect_at_most(layout, RCOLL_REDUCE, 256 * MiB, 7000, dealt ? 600 : 96);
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
