/* The plans of collectives between two groups. */
#include "tests/plans/cases.h"
#include "tests/plans/default_table.h"

extern "C" {
#include "collectives/algorithms/between.h"
#include "runtime/status/signature.h"
}

#include <gtest/gtest.h>
#include <numeric>

namespace
{

using namespace plans;

constexpr rcoll_collective collectives[] = {
    RCOLL_BCAST,      RCOLL_REDUCE,   RCOLL_ALLREDUCE, RCOLL_REDUCE_SCATTER, RCOLL_REDUCE_SCATTERV,
    RCOLL_GATHER,     RCOLL_GATHERV,  RCOLL_SCATTER,   RCOLL_SCATTERV,       RCOLL_ALLGATHER,
    RCOLL_ALLGATHERV, RCOLL_ALLTOALL, RCOLL_ALLTOALLV};

/* The root is the last rank of the second group. */
struct Call {
    rcoll_collective collective;
    int sizes[2];
    size_t bytes;
    Placement placement = Placement::block;
    Operator op = Operator::ordered;

    int size() const { return sizes[0] + sizes[1]; }
    const struct rcoll_traits &traits() const { return rcoll_traits[collective]; }
};

/* One rank's arguments, and what its buffers must hold. */
class Part
{
public:
    Part(const Call &call, int rank) : call_(call)
    {
        rcoll_team all = {nullptr, 0, call.size(), rank};
        rcoll_team groups[] = {rcoll_subteam(&all, 0, call.sizes[0]),
                               rcoll_subteam(&all, call.sizes[0], call.sizes[1])};
        bool second = rank >= call.sizes[0], rooted = call.traits().rooted;
        between = {call.collective, groups[second], groups[!second], rooted ? call.size() - 1 : 0};
        if (rooted && second && rank != between.root) {
            between.root = RCOLL_NO_ROOT;
            return;
        }
        bool from_root = call.traits().family == RCOLL_BCAST || call.traits().family == RCOLL_SCATTER;
        bool sends = !rooted || second == from_root, receives = !rooted || !sends;
        if (call.traits().reduces)
            describe_reduction(sends, receives);
        else
            describe_movement(rank, sends, receives);
    }

    rcoll_between between;
    Rank subject;

private:
    /* Of what one rank sends another. Some listed blocks are empty. */
    size_t length(int from, int to) const
    {
        if (!call_.traits().lists_input && !call_.traits().lists_output)
            return call_.bytes;
        return call_.bytes * size_t((from + (is_personal() ? to : 0)) % 3);
    }

    bool is_personal() const
    {
        return call_.traits().family == RCOLL_SCATTER || call_.traits().family == RCOLL_ALLTOALL;
    }

    /* The ranks of the other group that this one deals with. */
    std::vector<int> peers() const
    {
        if (call_.traits().rooted && !rcoll_is_root(&between))
            return {between.root};
        std::vector<int> peers(between.remote.size);
        std::iota(peers.begin(), peers.end(), between.remote.first);
        return peers;
    }

    static Memory memory_for(const std::vector<rcoll_block> &blocks, const std::vector<Symbol> &symbols)
    {
        Memory memory(blocks.back().offset + blocks.back().bytes);
        for (size_t i = 0; i < blocks.size(); i++)
            memory.write(blocks[i].offset, {{blocks[i].bytes, symbols[i], 0}});
        return memory;
    }

    static void append(std::vector<rcoll_block> &blocks, size_t bytes)
    {
        blocks.push_back({blocks.empty() ? 0 : blocks.back().offset + ptrdiff_t(blocks.back().bytes), bytes});
    }

    void describe_movement(int rank, bool sends, bool receives)
    {
        std::vector<Symbol> given, expected;
        for (int peer : peers()) {
            if (sends && (is_personal() || inputs_.empty())) {
                append(inputs_, length(rank, peer));
                given.push_back(operand(rank, is_personal() ? peer : 0));
            }
            if (receives) {
                append(outputs_, length(peer, rank));
                expected.push_back(operand(peer, is_personal() ? rank : 0));
            }
        }
        bool has_lists = !call_.traits().rooted || rcoll_is_root(&between);
        if (sends) {
            subject.memory[call_.collective == RCOLL_BCAST ? RCOLL_OUTPUT : RCOLL_INPUT] =
                memory_for(inputs_, given);
            if (has_lists && call_.traits().lists_input)
                between.input_blocks = inputs_.data();
            else
                between.sent_bytes = inputs_[0].bytes;
        }
        subject.expected = receives ? memory_for(outputs_, expected) : subject.memory[RCOLL_OUTPUT];
        if (receives) {
            subject.memory[RCOLL_OUTPUT] = Memory(subject.expected.bytes());
            if (has_lists && call_.traits().lists_output)
                between.output_blocks = outputs_.data();
            else
                between.received_bytes = outputs_[0].bytes;
        }
    }

    void describe_reduction(bool sends, bool receives)
    {
        bool scatters = call_.traits().family == RCOLL_REDUCE_SCATTER, listed = call_.traits().lists_input;
        size_t each = call_.bytes * size_t(scatters ? between.remote.size : 1);
        int count = scatters ? between.local.size : 1;
        /* In a list, each odd rank takes the block of the rank before it too. */
        for (int i = 0; i < count; i++)
            append(inputs_, !listed ? each : i % 2 ? 2 * each : i == count - 1 ? each : 0);
        rcoll_block share = inputs_[scatters ? between.local.me : 0];
        between.input_blocks = listed ? inputs_.data() : nullptr;
        if (sends) {
            between.sent_bytes = each * size_t(count);
            subject.memory[RCOLL_INPUT] = memory_for({{0, between.sent_bytes}}, {operand(between.local.me)});
        }
        if (receives) {
            between.received_bytes = share.bytes;
            subject.expected = subject.memory[RCOLL_OUTPUT] = Memory(share.bytes);
            subject.expected.write(
                0, {{share.bytes, tree(between.remote.size, call_.op == Operator::exact), share.offset}});
        }
    }

    Call call_;
    std::vector<rcoll_block> inputs_, outputs_;
};

class Between : public WithDefaultTable
{
protected:
    static void build(rcoll_plan &plan, const Part &part)
    {
        plan.parameters.build_part = rcoll_build_selected;
        rcoll_plan_between(&plan, &part.between);
        EXPECT_EQ(rcoll_plan_seal(&plan), RCOLL_OK);
    }

    static Cost prove(const Call &call)
    {
        Case c = {call.traits().reduces ? RCOLL_ALLREDUCE : RCOLL_BARRIER, nullptr, call.size(),
                  call.placement};
        c.element_bytes = 8;
        c.op = call.op;
        Job job(c);
        std::vector<Rank> ranks;
        for (int rank = 0; rank < call.size(); rank++) {
            Part part(call, rank);
            build(job.plan(rank), part);
            ranks.push_back(part.subject);
            ranks.back().plan = &job.plan(rank);
        }
        try {
            return check(ranks, false);
        } catch (const Fault &fault) {
            ADD_FAILURE() << collective_name(call.collective) << " of " << call.bytes << " bytes between "
                          << call.sizes[0] << " and " << call.sizes[1] << " ranks: " << fault.what();
            return {};
        }
    }
};

TEST_F(Between, EveryPlanIsRight)
{
    const int shapes[][2] = {{1, 1}, {1, 6}, {6, 1}, {3, 5}, {9, 9}, {10, 13}, {2, 23}, {23, 2}, {70, 3}};
    int turn = 0;
    for (rcoll_collective collective : collectives)
        for (const auto &sizes : shapes)
            for (size_t bytes : {0, 8, 4096, 2 << 20})
                for (Placement placement : {Placement::one_host, Placement::block})
                    prove({collective, {sizes[0], sizes[1]}, bytes, placement, Operator(turn++ % 3)});
}

/* Destroys the plan. */
int count_messages(rcoll_plan &plan)
{
    int messages = 0;
    for (int i = 0; i < plan.step_count; i++)
        messages += plan.steps[i].kind <= RCOLL_STEP_RECV_REDUCE;
    rcoll_plan_destroy(&plan);
    return messages;
}

/* The calls that are left out have a message for each block, as docs/mpi.md says. */
TEST_F(Between, ShortCallsTakeFewMessagesAmongTenThousandRanks)
{
    const int ranks = 10000;
    std::vector<rcoll_location> locations =
        locations_of({RCOLL_BARRIER, nullptr, ranks, Placement::block, 192});
    for (int rank : {0, 1, 5000, ranks - 1}) {
        rcoll_placement placement;
        ASSERT_EQ(rcoll_placement_init(&placement, ranks, rank, locations.data(), ranks), RCOLL_OK);
        rcoll_plan ordinary;
        rcoll_call alltoall = {sizeof alltoall, RCOLL_ALLTOALL, 0, nullptr, nullptr, 8};
        rcoll_plan_begin(&ordinary, {&placement, 8});
        rcoll_plan_call(&ordinary, &alltoall, nullptr);
        int in_ordinary_alltoall = count_messages(ordinary);
        for (rcoll_collective collective : collectives)
            for (int boundary : {1, 5000, ranks - 1}) {
                bool is_lopsided = boundary != 5000;
                if (rcoll_traits[collective].counts_are_local ||
                    (is_lopsided && (collective == RCOLL_ALLGATHERV || collective == RCOLL_ALLTOALL)))
                    continue;
                rcoll_plan plan;
                rcoll_plan_begin(&plan, {&placement, 8});
                build(plan, Part({collective, {boundary, ranks - boundary}, 8}, rank));
                /* This reduce-scatter has 200 MB, which is cut into slices that each have a tree. */
                bool is_long = rcoll_traits[collective].family == RCOLL_REDUCE_SCATTER && !is_lopsided;
                int most = is_long ? 200 : 100;
                EXPECT_LE(count_messages(plan), collective == RCOLL_ALLTOALL ? in_ordinary_alltoall : most)
                    << collective_name(collective) << " at rank " << rank << ", with the boundary at "
                    << boundary;
            }
        rcoll_placement_destroy(&placement);
    }
}

TEST_F(Between, ALargeGroupCarriesNoPaddingForASmallOne)
{
    const int ranks = 10000, few = 9, rank = 5000;
    std::vector<rcoll_location> locations =
        locations_of({RCOLL_BARRIER, nullptr, ranks, Placement::block, 192});
    rcoll_placement placement;
    ASSERT_EQ(rcoll_placement_init(&placement, ranks, rank, locations.data(), ranks), RCOLL_OK);
    rcoll_plan plan;
    rcoll_plan_begin(&plan, {&placement, 8});
    build(plan, Part({RCOLL_ALLTOALL, {few, ranks - few}, 256}, rank));
    EXPECT_EQ(plan.extent[RCOLL_SCRATCH].bytes, 0U);
    EXPECT_EQ(count_messages(plan), 2 * few);
    rcoll_placement_destroy(&placement);
}

} // namespace
