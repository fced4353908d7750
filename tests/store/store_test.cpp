/* Jobs that start from a key-value store, with no launcher. */
#include "tests/rdma/guests.h"
#include "tests/support/job.h"
#include "tests/support/scratch.h"

#include <filesystem>
#include <gmock/gmock.h>

namespace
{

using namespace support;
using testing::HasSubstr;

std::string program()
{
    return built("tests/store/store_ranks");
}

class Store : public testing::Test
{
protected:
    void SetUp() override { SKIP_WITHOUT_PRIVATE_NETWORK(); }

    static Outcome play(const std::string &scenario, int ranks, const Environment &environment = {})
    {
        Scratch folder;
        Command command{{program(), folder.path(), scenario, std::to_string(ranks)}, environment};
        command.private_network = true;
        Outcome outcome = run(command);
        EXPECT_TRUE(succeeded(outcome));
        return outcome;
    }
};

TEST_F(Store, RanksShareMemoryUnderALauncherWithoutPmix)
{
    EXPECT_EQ(play("paths", 3, {{"WORLD_SIZE", "3"}, {"RANK", "0"}}).out, "self;shm;shm;");
}

TEST_F(Store, OtherHostsAreReachedOverTcpAtOnceOrOnDemand)
{
    for (const char *when : {"mesh", "demand"})
        EXPECT_EQ(play("paths", 4, {{"RCOLL_PRETEND_HOSTS", "0,0,1,2"}, {"RCOLL_CONNECT", when}}).out,
                  "self;shm;tcp;tcp;");
}

TEST_F(Store, AProcessStartsAgainWithAnotherRankAndSize)
{
    play("again", 3);
    play("again", 3, {{"RCOLL_TRANSPORT", "tcp"}});
}

TEST_F(Store, AnAbsentRankIsNamedAndTheNextTrySucceeds)
{
    play("retry_without_first", 3);
    play("retry_without_last", 3);
}

TEST_F(Store, AnAbsentRankIsNamedFromTheSecondLevelOfTheTree)
{
    SKIP_UNLESS_CI_RUN();
    play("retry_without_last", 36);
}

TEST_F(Store, AFailureOfTheStoreIsReported)
{
    play("failing_store", 2);
}

TEST_F(Store, AFailedInitLeavesNothingOpen)
{
    play("retry_after_late_failure", 3);
}

TEST_F(Store, ADeadRankIsNamedAndTheOthersStartAgain)
{
    play("death", 3);
}

TEST_F(Store, StallNoticesAndTheReportNeedNoLauncher)
{
    Outcome outcome = play("late", 2, {{"RCOLL_STALL_AFTER", "0.3"}, {"RCOLL_REPORT", "1"}});
    EXPECT_THAT(outcome.err, HasSubstr("in init; rank 1 of 2 has not called init"));
    EXPECT_THAT(outcome.err, testing::ContainsRegex("stall: [^\n]*barrier"));
    EXPECT_THAT(outcome.err, HasSubstr("shm"));
}

TEST_F(Store, ACommunicatorHasATimeoutOfItsOwn)
{
    play("comm_timeout", 2);
}

TEST_F(Store, BadArgumentsAreRefused)
{
    play("arguments", 1);
}

/* The current folder is the one that both guests see. */
TEST(Guests, RanksFromAStoreUseTheChosenRdmaDevice)
{
    guests::require_guests();
    for (const std::string when : {"mesh", "demand"}) {
        std::filesystem::path folder = std::filesystem::absolute("store-" + when);
        std::filesystem::create_directory(folder);
        Words here = {"env", "RCOLL_DEVICES=rxe1", "RCOLL_CONNECT=" + when, program(), folder, "paths", "3"};
        Words there = here;
        here.insert(here.end(), {"0", "2"});
        there.insert(there.end(), {"2", "3"});
        there.insert(there.begin(), {"ssh", "node1"});
        Process remote({there});
        Outcome outcome = run({here});
        EXPECT_TRUE(succeeded(outcome));
        EXPECT_TRUE(succeeded(remote.finish()));
        EXPECT_EQ(outcome.out, "self;shm;rdma from 10.77.1.1;");
        std::filesystem::remove_all(folder);
    }
}

} // namespace
