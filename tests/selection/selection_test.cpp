/* Tuning tables: reading them, what they select, and writing them with rdmabench tune. */
#include "tests/support/job.h"
#include "tests/support/scratch.h"

#include <gmock/gmock.h>

extern "C" {
#include "collectives/select/tuning.h"
#include "runtime/base/settings.h"
}

namespace
{

using testing::HasSubstr;

class Selection : public testing::Test
{
protected:
    void TearDown() override { rcoll_tuning_unload(); }

    int load(const std::string &text, const char *overrides = "")
    {
        rcoll_tuning_unload();
        path = scratch.write("table", text);
        rcoll_settings.tuning = path.c_str();
        rcoll_settings.algorithm = overrides;
        return rcoll_tuning_load(&hash);
    }

    static std::string selected(rcoll_collective collective, int ranks, size_t bytes, bool one_host,
                                bool crowded = false)
    {
        std::vector<rcoll_location> locations(static_cast<size_t>(ranks));
        for (int rank = 0; !one_host && rank < ranks; rank++)
            locations[static_cast<size_t>(rank)] = {{rank, rank, rank}};
        rcoll_placement placement;
        EXPECT_EQ(rcoll_placement_init(&placement, ranks, 0, locations.data(), ranks), RCOLL_OK);
        rcoll_plan_parameters parameters{};
        parameters.placement = &placement;
        parameters.has_board = one_host;
        parameters.crowded = crowded;
        rcoll_task task{};
        task.collective = collective;
        task.team.size = ranks;
        task.block_bytes = bytes;
        task.on_board = one_host;
        std::string name = rcoll_select(&parameters, &task)->name;
        rcoll_placement_destroy(&placement);
        return name;
    }

    static std::string version_1()
    {
        return support::read_file(support::source("tests/selection/version-1.tuning"));
    }

    support::Scratch scratch;
    std::string path;
    uint64_t hash = 0;
};

TEST_F(Selection, VersionOneRulesApplyWithinTheirLimitsAndTheBuiltInTableBeyond)
{
    ASSERT_EQ(load(version_1()), RCOLL_OK) << rcoll_error_message();
    EXPECT_EQ(selected(RCOLL_ALLREDUCE, 3, 1024, true), "sliced");
    EXPECT_EQ(selected(RCOLL_ALLREDUCE, 4, 8, true), "sliced");
    EXPECT_EQ(selected(RCOLL_ALLREDUCE, 3, 1025, true), "direct");
    EXPECT_EQ(selected(RCOLL_ALLREDUCE, 2, 8, true), "direct");
    EXPECT_EQ(selected(RCOLL_ALLREDUCE, 5, 8, true), "direct");
    EXPECT_EQ(selected(RCOLL_ALLREDUCE, 8, 8, false), "folding");
    EXPECT_EQ(selected(RCOLL_ALLREDUCE, 9, 8, false), "knomial");
    EXPECT_EQ(selected(RCOLL_BCAST, 100, 4096, false), "chain");
    EXPECT_EQ(selected(RCOLL_BCAST, 100, 4097, false), "knomial");
}

TEST_F(Selection, ARuleThatWouldChangeTheBitsOfASumIsPassedOver)
{
    ASSERT_EQ(load("rcoll-tuning 1\nallreduce * * * ring\n"), RCOLL_OK);
    EXPECT_EQ(selected(RCOLL_ALLREDUCE, 9, 8, false), "knomial");
}

TEST_F(Selection, ACrowdedBoardTakesItsOwnRulesAndThoseForAnyBoard)
{
    ASSERT_EQ(load("rcoll-tuning 1\nbcast crowded * 8 chain\nbcast board * 16 binomial\n"), RCOLL_OK);
    EXPECT_EQ(selected(RCOLL_BCAST, 4, 8, true, true), "chain");
    EXPECT_EQ(selected(RCOLL_BCAST, 4, 16, true, true), "binomial");
    EXPECT_EQ(selected(RCOLL_BCAST, 4, 8, true, false), "binomial");
    EXPECT_EQ(selected(RCOLL_BCAST, 2, 8, false, true), "direct") << "hosts may differ in their crowding";
    EXPECT_EQ(selected(RCOLL_ALLREDUCE, 64, 8, true, true), "direct");
    EXPECT_EQ(selected(RCOLL_ALLREDUCE, 64, 8, true, false), "grouped");
}

TEST_F(Selection, AStarLeavesEitherEndOfARangeOpen)
{
    ASSERT_EQ(load("rcoll-tuning 1\nbcast * *-8 * chain\nscan * *-* * sliced\n"), RCOLL_OK)
        << rcoll_error_message();
    EXPECT_EQ(selected(RCOLL_BCAST, 8, 8, false), "chain");
    EXPECT_EQ(selected(RCOLL_BCAST, 9, 8, false), "knomial");
    EXPECT_EQ(selected(RCOLL_SCAN, 3, 8, false), "sliced");
}

TEST_F(Selection, AFormThatIsAlwaysDirectTakesNothingElseAndLeavesThePlainOneAlone)
{
    for (const char *choice : {"alltoallv:bruck", "gatherv:binomial", "scatterv:binomial"}) {
        EXPECT_EQ(load("rcoll-tuning 1\n", choice), RCOLL_ERR_SETTING) << choice;
        EXPECT_THAT(rcoll_error_message(), testing::EndsWith("v, which has direct"));
    }
    ASSERT_EQ(load("rcoll-tuning 1\nalltoallv * * * direct\n", "alltoallv:direct"), RCOLL_OK);
    EXPECT_EQ(rcoll_selection_override(RCOLL_ALLTOALL), nullptr);
    EXPECT_EQ(selected(RCOLL_ALLTOALL, 13, 8, false), "k_bruck");
}

TEST_F(Selection, TheWayThatAnEditorSavedItDoesNotMatter)
{
    ASSERT_EQ(load("rcoll-tuning 1\nbcast * 2-4 4096 chain\n"), RCOLL_OK);
    const uint64_t plain = hash;
    for (const char *text : {"\xef\xbb\xbfrcoll-tuning 1\r\nbcast * 2-4 4096 chain\r\n",
                             "rcoll-tuning 1\n\xef\xbb\xbf"
                             "bcast\xc2\xa0* 2-4 4096 chain\n",
                             "rcoll-tuning 1\rbcast * 2-4 4096 chain\r",
                             "\n# title\n rcoll-tuning\t1\n\n\tbcast\t*  2-4 4KiB chain # why"}) {
        ASSERT_EQ(load(text), RCOLL_OK) << rcoll_error_message();
        EXPECT_EQ(hash, plain) << text;
    }
    ASSERT_EQ(load("rcoll-tuning 1\nbcast * 3-4 4096 chain\n"), RCOLL_OK);
    EXPECT_NE(hash, plain);
}

TEST_F(Selection, AMalformedTableGetsFileLineAndReason)
{
    const std::string heading = "rcoll-tuning 1\r\n\r\n";
    const std::pair<std::string, std::string> cases[] = {
        {"", ":1: a table must start with 'rcoll-tuning 1'"},
        {"bcast * * * chain\n", ":1: a table must start with"},
        {"rcoll-tuning 2\n", ":1: the format is version 2"},
        {heading + "bcast * * chain\n", ":3: a rule has five words"},
        {heading + "bcast * * * chain extra\n", ":3: a rule has five words"},
        {heading + "cast * * * chain\n", ":3: 'cast' is no collective"},
        {heading + "bcast * * * chian\n",
         ":3: 'chian' is no algorithm for bcast, which has direct, binomial"},
        {heading + "alltoallv * * * bruck\n", ":3: 'bruck' is no algorithm for alltoallv, which has direct"},
        {heading + "bcast rack * * chain\n", ":3: the place is 'rack'"},
        {heading + "bcast * -1 * chain\n", ":3: the limit on ranks is '-1'"},
        {heading + "bcast * 4-2 * chain\n", ":3: the ranks are 4-2"},
        {heading + "bcast * * 4,096 chain\n", ":3: the limit on bytes is '4,096'"},
        {heading + "bcast * * 4.000 chain\n", ":3: the limit on bytes is '4.000'"},
        {std::string("r\0c\0", 4), " is not plain text"},
    };
    for (const auto &[text, reason] : cases) {
        EXPECT_EQ(load(text), RCOLL_ERR_SETTING) << text;
        EXPECT_THAT(rcoll_error_message(), HasSubstr(path + reason));
    }
}

TEST_F(Selection, WhatTuneWritesIsLoadedAndGivesRightResults)
{
    const std::string bench = support::built("benchmarks/rdmabench");
    const support::Outcome tuned = support::run_job({3, {bench, "tune", "-m", "16K:64K", "-i", "1"}});
    ASSERT_TRUE(support::succeeded(tuned));
    EXPECT_THAT(tuned.out, testing::ContainsRegex("\nallreduce +board +2-3 +131072 +[a-z]+\n"));
    const support::Outcome without_boards =
        support::run_job({3, {bench, "tune", "-m", "16K:64K", "-i", "1"}, "shm", {{"RCOLL_BOARDS", "0"}}});
    EXPECT_THAT(without_boards.out, testing::ContainsRegex("\nalltoall +host +2-3 +131072 +[a-z]+\n"));
    ASSERT_EQ(load(tuned.out), RCOLL_OK) << rcoll_error_message();
    EXPECT_TRUE(
        support::succeeded(support::run_job({3,
                                             {bench, "allreduce", "-c", "-m", "256K", "-i", "2", "-x", "0"},
                                             "shm",
                                             {{"RCOLL_TUNING", path}}})));
}

TEST_F(Selection, RanksWithDifferentTablesRefuseToStart)
{
    scratch.write("0", version_1());
    scratch.write("1", version_1() + "scan * * * sliced\n");
    const support::Outcome outcome =
        support::run_job({2,
                          {"sh", "-c", "RCOLL_TUNING=$0/$RDMARUN_RANK exec $1 barrier", scratch.path(),
                           support::built("benchmarks/rdmabench")}});
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err, HasSubstr("RCOLL_TUNING"));
    EXPECT_THAT(outcome.err, HasSubstr("set it alike on all ranks"));
}

} // namespace
