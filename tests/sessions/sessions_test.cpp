#include "tests/support/job.h"
#include "tests/support/scratch.h"

#include <gmock/gmock.h>
#include <mpi.h>

using namespace support;
using testing::ContainsRegex;
using testing::HasSubstr;

namespace
{

std::string program()
{
    return built("tests/sessions/session_ranks");
}

void expect_clean_end(const Outcome &outcome)
{
    EXPECT_TRUE(succeeded(outcome));
    EXPECT_EQ(outcome.err, "");
}

class Scenario : public testing::TestWithParam<std::string>
{
};

TEST_P(Scenario, OverSharedMemory)
{
    for (const char *crowded : {"no", "yes"})
        expect_clean_end(run_job({3, {program(), GetParam()}, "shm", {{"RCOLL_PRETEND_CROWDED", crowded}}}));
}

TEST_P(Scenario, OverTcp)
{
    SKIP_WITHOUT_PRIVATE_NETWORK();
    for (const char *connect : {"mesh", "demand"})
        expect_clean_end(run_job({3, {program(), GetParam()}, "tcp", {{"RCOLL_CONNECT", connect}}}));
}

INSTANTIATE_TEST_SUITE_P(Sessions, Scenario,
                         testing::Values("in_turn", "round_the_world", "after_finalize", "one_leaves_early",
                                         "freed_send", "threads", "in_an_exit_handler"),
                         [](const auto &info) { return info.param; });

TEST(Sessions, NeedNoLauncher)
{
    for (const char *scenario : {"in_turn", "after_finalize"})
        expect_clean_end(run({{program(), scenario}}));
}

/* Without its record, a rank has what any PMIx launcher gives. */
TEST(Sessions, StartAgainUnderWrappersAndOtherLaunchers)
{
    for (const std::string start : {"", "unset RDMARUN_RECORD; ", "unset RDMARUN_RECORD; exec "})
        expect_clean_end(run_job({3, {"sh", "-c", start + "\"$0\" after_finalize || exit", program()}}));
}

TEST(Sessions, StartAgainUnderSlurm)
{
    if (run({{"sh", "-c", "command -v slurmctld slurmd && unshare --net --pid --mount-proc --fork true"}})
            .status)
        GTEST_SKIP() << "Slurm's daemons are not installed, or this user cannot give them namespaces";
    Scratch scratch;
    EXPECT_TRUE(succeeded(run({{source("tests/launcher/in-slurm"), scratch.path(), "srun", "--mpi=pmix", "-K",
                                "-N", "2", "--ntasks-per-node", "2", program(), "after_finalize"}})));
}

/* A leak checker in the child would miss the threads that the child lacks. */
Outcome run_with_children(const char *scenario)
{
    return run_job({2, {program(), scenario}, "shm", {{"LSAN_OPTIONS", "detect_leaks=0"}}});
}

TEST(Sessions, OutliveAChildThatExits)
{
    expect_clean_end(run_with_children("child_exits"));
}

TEST(Sessions, OutliveAChildThatFinalizes)
{
    expect_clean_end(run_with_children("child_finalizes"));
}

TEST(Sessions, AChildIsRefusedOneAndFailsAlone)
{
    Outcome outcome = run_with_children("child_opens_one");
    EXPECT_TRUE(succeeded(outcome));
    EXPECT_THAT(outcome.err, HasSubstr("MPI_Session_init: this process was forked from rank 1"));
}

TEST(Sessions, OneThatIsLeftOpenIsReported)
{
    Outcome outcome = run_job({3, {program(), "rank_1_forgets"}});
    EXPECT_NE(outcome.status, 0);
    EXPECT_THAT(outcome.err, ContainsRegex("rank 1 on [^ ]+ exited without finalizing"));
}

TEST(Sessions, GiveNoWorldCommunicator)
{
    Outcome outcome = run_job({1, {program(), "world_without_init"}});
    EXPECT_NE(outcome.status, 0);
    EXPECT_THAT(outcome.err,
                HasSubstr("MPI_Barrier: called before MPI_Init; a session gives no MPI_COMM_WORLD"));
}

TEST(Sessions, AFailureThatNoCallSawFailsTheJob)
{
    Outcome outcome = run_job({2, {program(), "unseen_mismatch"}});
    EXPECT_EQ(outcome.status, MPI_ERR_NOT_SAME) << outcome;
    EXPECT_THAT(outcome.err, HasSubstr("bcast"));
}

TEST(Sessions, ARankThatExitsWithoutOneIsNamed)
{
    Outcome outcome = run_job({1, {program(), "one_session", ":", "-n", "1", "true"}});
    EXPECT_NE(outcome.status, 0);
    EXPECT_THAT(outcome.err,
                ContainsRegex("rank 1 on [^ ]+ exited without initializing, but rank 0 needs it"));
}

TEST(Sessions, ARankThatRunsOnWithoutOneIsNamed)
{
    Outcome outcome = run_job(
        {1, {program(), "one_session", ":", "-n", "1", "sleep", "100"}, "shm", {{"RCOLL_TIMEOUT", "0.3"}}});
    EXPECT_NE(outcome.status, 0);
    EXPECT_THAT(outcome.err, ContainsRegex("rank 1 [^\n]*has not called init"));
}

TEST(Tools, WorkBeforeInitAndAfterFinalize)
{
    expect_clean_end(run_job({2, {program(), "tools_outlast_the_world"}}));
}

TEST(Guests, OpenSessionsAfterFinalize)
{
    EXPECT_TRUE(succeeded(run_job({2, {program(), "after_finalize"}, "rdma"})));
}

/* ---- Splitting by hardware ---- */

std::string split(int ranks, Words arguments, const std::string &hosts = "0")
{
    arguments.insert(arguments.begin(), built("tests/sessions/hardware_ranks"));
    Outcome outcome = run_job({ranks, arguments, "auto", {{"RCOLL_PRETEND_HOSTS", hosts}}});
    EXPECT_TRUE(succeeded(outcome));
    return outcome.out;
}

/* Each package has 16 CPUs, each NUMA node 8, each L3 cache 4, and each core 2. */
const char *const two_packages = "pack:2 numa:2 l3:2 core:2 pu:2";

TEST(Hardware, AGuidedSplitGroupsTheRanksWithinEachPart)
{
    EXPECT_EQ(split(6, {two_packages, "0,1,2-3,4-7,8-15,12-19", "mpi_shared_memory", "hwloc://Package",
                        "hwloc://NUMANode", "hwloc://L3Cache", "hwloc://Core", "hwloc://PU", "socket",
                        "hwthread", "hwloc://L2Cache", "pigeon"}),
              "mpi_shared_memory 000000\n"
              "hwloc://Package 00000-\n"
              "hwloc://NUMANode 00004-\n"
              "hwloc://L3Cache 0003--\n"
              "hwloc://Core 002---\n"
              "hwloc://PU 01----\n"
              "socket 00000-\n"
              "hwthread 01----\n"
              "hwloc://L2Cache ------\n"
              "pigeon ------\n");
}

TEST(Hardware, UnguidedSplitsGoDownOneLevelAtATime)
{
    EXPECT_EQ(split(6, {two_packages, "0,1,2,4,8,16", "unguided"}), "hwloc://Package 000005\n"
                                                                    "hwloc://NUMANode 00004-\n"
                                                                    "hwloc://L3Cache 0003--\n"
                                                                    "hwloc://Core 002---\n"
                                                                    "hwloc://PU 01----\n");
    /* Here a NUMA node holds two packages. */
    EXPECT_EQ(split(3, {"numa:2 pack:2 pu:2", "0,2,4", "unguided"}), "hwloc://NUMANode 002\n"
                                                                     "hwloc://Package 01-\n");
    EXPECT_EQ(split(2, {two_packages, "0-31,0-31", "unguided"}), "");
}

TEST(Hardware, PartsOfDifferentHostsAreDifferent)
{
    SKIP_WITHOUT_PRIVATE_NETWORK();
    EXPECT_EQ(split(4, {two_packages, "0,0,1,16", "hwloc://Package", "unguided"}, "0,1"),
              "hwloc://Package 0103\n"
              "hwloc://Machine 0101\n"
              "hwloc://PU 0123\n");
}

TEST(Hardware, TheResourceInfoSaysWhatARankIsWithin)
{
    EXPECT_EQ(split(1, {two_packages, "8-15", "info"}), "hwloc://Machine=true\n"
                                                        "hwloc://Package=true\n"
                                                        "hwloc://NUMANode=true\n"
                                                        "hwloc://L3Cache=false\n"
                                                        "hwloc://Core=false\n"
                                                        "hwloc://PU=false\n");
}

} // namespace
