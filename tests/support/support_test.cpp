/* Every other test trusts these helpers to notice a failure. */
#include "tests/support/job.h"

#include <csignal>
#include <gmock/gmock.h>

using namespace support;

TEST(Process, CarriesStreamsEnvironmentAndStatus)
{
    Outcome outcome = run({{"sh", "-c", "cat; echo $WORD >&2; exit 3"}, {{"WORD", "err"}}, "out"});
    EXPECT_EQ(outcome.out, "out");
    EXPECT_EQ(outcome.err, "err\n");
    EXPECT_EQ(outcome.status, 3);
    EXPECT_FALSE(succeeded(outcome));
}

TEST(Process, IsStoppedAtItsTimeLimit)
{
    Command command{{"sleep", "1000"}};
    command.time_limit = std::chrono::milliseconds(50);
    Outcome outcome = run(command);
    EXPECT_TRUE(outcome.timed_out);
    EXPECT_FALSE(succeeded(outcome));
}

TEST(Process, CanBeWatchedAndSignalled)
{
    Process process({{"sh", "-c", "echo ready; exec sleep 1000"}});
    ASSERT_TRUE(process.await_output("ready"));
    kill(process.pid(), SIGKILL);
    EXPECT_FALSE(process.await_output("never"));
    EXPECT_EQ(process.finish().status, 128 + SIGKILL);
}

TEST(Process, PrivateNetworkHasOnlyLoopbackUp)
{
    SKIP_WITHOUT_PRIVATE_NETWORK();
    Command command{{"ip", "-brief", "link", "show", "up"}};
    command.private_network = true;
    EXPECT_THAT(run(command).out, testing::MatchesRegex("lo [^\n]*\n"));
}
