/* Costs that must follow what a rank uses, and not the size of the job. */
#include "tests/plans/cases.h"
#include "tests/support/job.h"

extern "C" {
#include "collectives/plan/hazards.h"
#include "collectives/select/select.h"
#include "collectives/select/tuning.h"
#include "runtime/base/settings.h"
}

#include <gmock/gmock.h>
#include <random>
#include <set>

namespace
{

using namespace support;
using testing::HasSubstr;
using testing::Not;

TEST(Groups, AreStridedOrSearched)
{
    EXPECT_TRUE(succeeded(run({{built("tests/growth/rank_sets")}})));
}

TEST(Hazards, MatchATableOfBytes)
{
    constexpr int bytes = 2000, steps = 3000;
    std::mt19937 random(1);
    std::vector<std::set<int>> writers(bytes), readers(bytes);
    rcoll_hazards hazards = {};
    for (int step = 0; step < steps; step++) {
        int start = int(random() % (bytes - 20)), end = start + 1 + int(random() % 20);
        bool writes = random() % 2;
        std::set<int> found, expected;
        for (int at = start; at < end; at++) {
            expected.insert(writers[at].begin(), writers[at].end());
            if (writes) {
                expected.insert(readers[at].begin(), readers[at].end());
                readers[at].clear();
                writers[at] = {step};
            } else {
                readers[at].insert(step);
            }
        }
        /* Half of the positions are negative. */
        rcoll_hazards_visit(
            &hazards, start - bytes / 2, end - bytes / 2, writes,
            [](void *set, int earlier) { static_cast<std::set<int> *>(set)->insert(earlier); }, &found);
        ASSERT_EQ(found, expected) << "step " << step;
        ASSERT_TRUE(rcoll_hazards_record(&hazards, start - bytes / 2, end - bytes / 2, writes, step));
    }
    rcoll_hazards_clear(&hazards);
}

TEST(SparseAlltoallv, PassesThePlanCheckerWithNoEmptyMessage)
{
    for (bool in_place : {false, true}) {
        plans::Case c = {RCOLL_ALLTOALLV};
        c.size = 37;
        c.placement = plans::Placement::own_hosts;
        c.in_place = in_place;
        plans::Job job(c);
        ASSERT_TRUE(job.build());
        ASSERT_NO_THROW(job.check());
        for (int rank = 0; rank < c.size; rank++)
            for (int i = 0; i < job.plan(rank).step_count; i++)
                EXPECT_GT(job.plan(rank).steps[i].to.bytes + job.plan(rank).steps[i].left.bytes, 0U);
    }
}

TEST(SparseAlltoallv, HasAStepForEachBlockAmongTenThousandRanks)
{
    constexpr int size = 10000, me = 5000;
    uint64_t hash;
    ASSERT_EQ(rcoll_settings_load(), RCOLL_OK);
    ASSERT_EQ(rcoll_tuning_load(&hash), RCOLL_OK);
    std::vector<rcoll_location> locations;
    locations.reserve(size);
    for (int rank = 0; rank < size; rank++)
        locations.push_back({{rank / 192, rank / 192, rank / 192}});
    rcoll_placement placement;
    ASSERT_EQ(rcoll_placement_init(&placement, size, me, locations.data(), size), RCOLL_OK);
    std::vector<rcoll_block> blocks(size);
    for (int distance : {-400, -20, -1, 1, 20, 400})
        blocks[me + distance] = {8 * (me + distance), 8};

    rcoll_plan_parameters parameters = {&placement, 1, true};
    rcoll_call call = {sizeof call, RCOLL_ALLTOALLV};
    call.input_blocks = call.output_blocks = blocks.data();
    rcoll_plan plan;
    rcoll_plan_begin(&plan, parameters);
    rcoll_plan_call(&plan, &call, nullptr);
    EXPECT_EQ(rcoll_plan_seal(&plan), RCOLL_OK);
    EXPECT_EQ(plan.step_count, 12);
    EXPECT_EQ(plan.edge_count, 0);
    rcoll_plan_destroy(&plan);
    rcoll_placement_destroy(&placement);
    rcoll_tuning_unload();
}

/* Over TCP, as ranks of one host may exchange their blocks with no message. */
class SparseCall : public testing::TestWithParam<std::string>
{
protected:
    void SetUp() override { SKIP_WITHOUT_PRIVATE_NETWORK(); }

    static Outcome job(int sent, int expected, const std::string &afterwards)
    {
        return run_job({4,
                        {built("tests/growth/sparse_ranks"), GetParam(), std::to_string(sent),
                         std::to_string(expected), afterwards},
                        "tcp"});
    }

    static void expect_error(const Outcome &outcome, const std::string &pattern)
    {
        EXPECT_NE(outcome.status, 0);
        EXPECT_THAT(outcome.err, testing::ContainsRegex(pattern));
        EXPECT_THAT(outcome.err, Not(HasSubstr("check failed")));
    }

    /* Starts of a persistent call are not numbered, so a history cannot tell which of them are over. */
    static bool persistent() { return GetParam() == "alltoallv_init"; }
};

TEST_P(SparseCall, SendsOnlyItsBlocks)
{
    EXPECT_TRUE(succeeded(job(1, 1, "more")));
    EXPECT_TRUE(succeeded(job(0, 0, "more")));
}

TEST_P(SparseCall, ReportsAnUnexpectedBlockAtFinalize)
{
    expect_error(job(3, 0, "finalize"), "rank 0 sent 12 bytes but rank 1 expected none: call 2");
}

TEST_P(SparseCall, ReportsAnUnexpectedBlockWithinAFewCalls)
{
    Outcome outcome = job(3, 0, "more");
    expect_error(outcome, "rank 0 sent 12 bytes but rank 1 expected none: call 2");
    if (!persistent()) {
        EXPECT_THAT(outcome.out, Not(HasSubstr("reached finalize")));
    }
}

/* In these two, the words depend on whether the other rank finalizes within a second. */
TEST_P(SparseCall, ReportsALongUnexpectedBlock)
{
    std::string hint = persistent() ? "rank 0 .* waits for it to receive" : "its count for rank 0 may be 0";
    expect_error(job(1 << 18, 0, "finalize"), hint + "|sent 1048576 bytes but rank 1 expected none");
}

TEST_P(SparseCall, ReportsAMissingBlock)
{
    std::string hint = persistent() ? "finalized while rank 1" : "its count for rank 1 may be 0";
    expect_error(job(0, 3, "finalize"), hint + "|rank 0 sent nothing but rank 1 expected 12 bytes");
    if (!persistent())
        expect_error(job(0, 3, "more"), "rank 0 sent nothing but rank 1 expected 12 bytes");
}

INSTANTIATE_TEST_SUITE_P(Mpi, SparseCall, testing::Values("alltoallv", "ialltoallw", "alltoallv_init"),
                         [](const auto &info) { return info.param; });

} // namespace
