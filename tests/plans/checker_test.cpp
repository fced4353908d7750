/* The checker itself: each test breaks a sound plan in one way. */
#include "tests/plans/cases.h"

#include <gmock/gmock.h>
#include <optional>

namespace
{

using namespace plans;
using testing::HasSubstr;

class Checker : public testing::Test
{
protected:
    static constexpr size_t bytes = 16;
    static constexpr rcoll_span input = {RCOLL_INPUT, 0, bytes}, output = {RCOLL_OUTPUT, 0, bytes},
                                nothing = {};

    void start(rcoll_collective collective, int size, Operator op = Operator::ordered)
    {
        Case c = {collective, nullptr, size};
        c.element_bytes = 4;
        c.count = collective == RCOLL_BARRIER ? 0 : bytes / 4;
        c.op = op;
        job_.emplace(c);
    }

    rcoll_plan *plan(int rank) { return &job_->plan(rank); }

    /* An allreduce of two ranks. The steps are a send, a receive and a reduction. */
    void start_sound(Operator op = Operator::ordered)
    {
        start(RCOLL_ALLREDUCE, 2, op);
        for (int rank : {0, 1}) {
            rcoll_span theirs = rcoll_plan_scratch(plan(rank), bytes);
            rcoll_plan_send(plan(rank), input, 1 - rank);
            rcoll_plan_recv(plan(rank), theirs, 1 - rank);
            rcoll_plan_reduce(plan(rank), output, rank ? theirs : input, rank ? input : theirs);
        }
    }

    void start_on_board()
    {
        start(RCOLL_ALLREDUCE, 3);
        for (int rank : {0, 1, 2}) {
            rcoll_team team = {nullptr, 0, 3, rank};
            rcoll_exchange exchange = {team, team, rcoll_whole(input), rcoll_whole(output), false, true,
                                       true, bytes};
            rcoll_plan_board(plan(rank), &exchange);
        }
    }

    /* Removes a step's only edge. */
    void cut_edge(int rank, int from)
    {
        rcoll_step &step = plan(rank)->steps[from];
        plan(rank)->steps[plan(rank)->edges[step.first_edge].step].waits--;
        step.first_edge = RCOLL_NONE;
    }

    std::string check_result()
    {
        try {
            cost_ = job_->check();
            return "sound";
        } catch (const Fault &fault) {
            return fault.what();
        }
    }

    std::optional<Job> job_;
    Cost cost_;
};

TEST_F(Checker, AcceptsSoundPlansAndCountsTheirCost)
{
    start_sound();
    EXPECT_EQ(check_result(), "sound");
    EXPECT_EQ(cost_.rounds, 1);
    EXPECT_EQ(cost_.bytes, bytes);

    start_sound();
    rcoll_plan_send(plan(0), output, 1);
    rcoll_plan_recv(plan(1), output, 0);
    EXPECT_EQ(check_result(), "sound");
    EXPECT_EQ(cost_.rounds, 2);
    EXPECT_EQ(cost_.bytes, 2 * bytes);

    start_on_board();
    EXPECT_EQ(check_result(), "sound");
    EXPECT_EQ(cost_.rounds, 1);
}

TEST_F(Checker, RejectsMessagesThatDoNotPair)
{
    start_sound();
    rcoll_plan_send(plan(0), input, 1);
    EXPECT_THAT(check_result(), HasSubstr("send with no receive"));

    start_sound();
    rcoll_plan_recv(plan(0), nothing, 1);
    EXPECT_THAT(check_result(), HasSubstr("receive with no send"));

    start_sound();
    rcoll_plan_recv(plan(0), nothing, 1);
    plan(0)->steps[3].ordinal = 0;
    EXPECT_THAT(check_result(), HasSubstr("shares its send"));

    start_sound();
    plan(0)->steps[0].left.bytes--;
    EXPECT_THAT(check_result(), HasSubstr("another length"));

    start_sound();
    plan(0)->steps[0].peer = 2;
    EXPECT_THAT(check_result(), HasSubstr("names no rank"));
}

TEST_F(Checker, RejectsAPlanThatNeedsItsSendsBuffered)
{
    start(RCOLL_BARRIER, 2);
    for (int rank : {0, 1}) {
        rcoll_plan_send(plan(rank), nothing, 1 - rank);
        rcoll_plan_fence(plan(rank));
        rcoll_plan_recv(plan(rank), nothing, 1 - rank);
    }
    EXPECT_THAT(check_result(), HasSubstr("deadlock"));
}

TEST_F(Checker, RejectsRacesOfEachKind)
{
    start_sound();
    cut_edge(0, 1);
    EXPECT_THAT(check_result(), HasSubstr("step 2 races with step 1")) << "a read after a write";

    start_sound();
    rcoll_plan_copy(plan(0), rcoll_part(output, bytes - 1, 1), rcoll_part(input, 0, 1));
    cut_edge(0, 2);
    EXPECT_THAT(check_result(), HasSubstr("step 3 races with step 2")) << "a write after a write";

    start(RCOLL_BCAST, 2);
    rcoll_plan_send(plan(0), output, 1);
    rcoll_plan_recv(plan(0), output, 1);
    cut_edge(0, 0);
    EXPECT_THAT(check_result(), HasSubstr("step 1 races with step 0")) << "a write after a read";
}

TEST_F(Checker, RejectsEdgesThatAreMiscountedOrLeadBack)
{
    start_sound();
    plan(0)->steps[2].waits = 0;
    EXPECT_THAT(check_result(), HasSubstr("miscounts"));

    start_sound();
    plan(0)->edges[0].step = 0;
    EXPECT_THAT(check_result(), HasSubstr("leads back"));
}

TEST_F(Checker, RejectsSpansThatNoStepMayHave)
{
    start_sound();
    rcoll_plan_copy(plan(0), input, output);
    EXPECT_THAT(check_result(), HasSubstr("writes the input"));

    start_sound();
    plan(0)->steps[2].to.offset = 4;
    EXPECT_THAT(check_result(), HasSubstr("leaves its buffer"));

    start_sound();
    plan(0)->extent[RCOLL_OUTPUT].bytes--;
    EXPECT_THAT(check_result(), HasSubstr("extent"));

    start_sound();
    rcoll_plan_copy(plan(0), rcoll_part(output, 0, 8), rcoll_part(output, 4, 8));
    EXPECT_THAT(check_result(), HasSubstr("partly overlap"));

    start_sound();
    rcoll_plan_copy(plan(0), output, rcoll_part(input, 0, 8));
    EXPECT_THAT(check_result(), HasSubstr("unequal length"));

    start_sound();
    rcoll_plan_reduce(plan(0), rcoll_part(output, 0, 3), rcoll_part(input, 0, 3), rcoll_part(output, 0, 3));
    EXPECT_THAT(check_result(), HasSubstr("cuts an element"));

    start_sound();
    plan(0)->parameters.user_op = true;
    EXPECT_THAT(check_result(), HasSubstr("user's operator"));
}

TEST_F(Checker, RejectsPicksThatNoStepMayHave)
{
    const std::tuple<rcoll_span, size_t, int, const char *> cases[] = {
        {input, 8, 2, "beyond its source"}, {input, 12, 0, "cuts a block"}, {output, 8, 0, "its own target"}};
    for (const auto &[from, block_bytes, second, fault] : cases) {
        start_sound();
        rcoll_picks *picks = rcoll_plan_picks(plan(0), 2, block_bytes);
        picks->from[1] = second;
        rcoll_plan_pick(plan(0), output, from, picks);
        EXPECT_THAT(check_result(), HasSubstr(fault));
    }
}

TEST_F(Checker, RejectsWrongOperands)
{
    start_sound(Operator::exact);
    plan(0)->steps[2].right = input;
    EXPECT_THAT(check_result(), HasSubstr("rank 0: the result is wrong at byte 0")) << "one operand twice";

    start_sound();
    rcoll_plan_copy(plan(1), rcoll_part(output, 8, 4), rcoll_part(output, 0, 4));
    EXPECT_THAT(check_result(), HasSubstr("rank 1: the result is wrong at byte 8"))
        << "the right sum in the wrong place";

    start(RCOLL_BCAST, 2);
    EXPECT_THAT(check_result(), HasSubstr("rank 1: the result is wrong")) << "no data at all";
}

TEST_F(Checker, RejectsAnotherOrderUnlessTheOperatorIsExact)
{
    for (Operator op : {Operator::ordered, Operator::exact}) {
        const char *expected = op == Operator::exact ? "sound" : "the result is wrong";
        start_sound(op);
        std::swap(plan(1)->steps[2].left, plan(1)->steps[2].right);
        EXPECT_THAT(check_result(), HasSubstr(expected)) << "commuted";

        start(RCOLL_REDUCE, 3, op);
        rcoll_span partial = rcoll_plan_scratch(plan(1), bytes);
        rcoll_plan_send(plan(2), input, 1);
        rcoll_plan_recv_reduce(plan(1), partial, input, 2, false);
        rcoll_plan_send(plan(1), partial, 0);
        rcoll_plan_recv_reduce(plan(0), output, input, 1, false);
        EXPECT_THAT(check_result(), HasSubstr(expected)) << "associated as 0 (1 2)";
    }
}

TEST_F(Checker, RejectsABarrierThatLetsARankOutEarly)
{
    for (bool fenced : {true, false}) {
        start(RCOLL_BARRIER, 4);
        for (int rank = 0; rank < 4; rank++)
            for (int gap : {1, 2}) {
                if (fenced)
                    rcoll_plan_fence(plan(rank));
                rcoll_plan_send(plan(rank), nothing, rank ^ gap);
                rcoll_plan_recv(plan(rank), nothing, rank ^ gap);
            }
        EXPECT_THAT(check_result(), HasSubstr(fenced ? "sound" : "leave the barrier"));
    }
}

TEST_F(Checker, RejectsBoardStepsThatDisagree)
{
    start_on_board();
    rcoll_exchange again = plan(1)->exchanges[0];
    rcoll_plan_board(plan(1), &again);
    EXPECT_THAT(check_result(), HasSubstr("another number of board steps"));

    start_on_board();
    plan(1)->exchanges[0].longest++;
    EXPECT_THAT(check_result(), HasSubstr("another number of rounds"));

    start_on_board();
    plan(1)->exchanges[0].writers.me = RCOLL_OUTSIDE;
    EXPECT_THAT(check_result(), HasSubstr("about the teams"));

    start_on_board();
    plan(1)->exchanges[0].source.whole.bytes -= 4;
    EXPECT_THAT(check_result(), HasSubstr("another length than its writer"));

    start_on_board();
    for (int rank : {0, 1, 2})
        plan(rank)->exchanges[0].longest--;
    EXPECT_THAT(check_result(), HasSubstr("beyond the longest"));

    start_on_board();
    plan(0)->exchanges[0].writers.size = 4;
    EXPECT_THAT(check_result(), HasSubstr("does not share"));
}

} // namespace
