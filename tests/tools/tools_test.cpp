/* Every other test trusts these helpers and scripts to notice a failure. */
#include "tests/support/job.h"
#include "tests/support/scratch.h"

#include <csignal>
#include <filesystem>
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

namespace
{

Outcome count_tests(const std::string &failed_checks, const std::string &result, const std::string &output,
                    int status = 1)
{
    Scratch scratch;
    std::string record = R"({"name": "some", "result": ")" + result + R"(", "returncode": )" +
                         std::to_string(result == "OK" ? 0 : status) + R"(, "stdout": ")" + output + "\"}\n";
    return run({{source("tools/count-tests"), failed_checks, scratch.write("testlog.json", record)}});
}

std::string verdict(const std::string &word)
{
    return "[ " + word + " ] Suite.Case (1 ms)\\n";
}

} // namespace

TEST(CountTests, CountsEachCaseOnce)
{
    Outcome good = count_tests("0", "OK", verdict("OK") + verdict("OK") + verdict("SKIPPED"));
    EXPECT_TRUE(succeeded(good));
    EXPECT_EQ(good.out, "2 passed, 0 failed, 1 skipped\n");

    Outcome bad = count_tests("0", "FAIL", verdict("FAILED") + "[  FAILED  ] Suite.Case\\n");
    EXPECT_EQ(bad.status, 1);
    EXPECT_THAT(bad.out, testing::EndsWith("\n0 passed, 1 failed\n"));
}

TEST(CountTests, CrashesEmptyProgramsAndFailedChecksAreFailures)
{
    for (const Outcome &outcome : {count_tests("0", "FAIL", verdict("OK")), count_tests("0", "TIMEOUT", ""),
                                   count_tests("0", "OK", ""), count_tests("1", "OK", verdict("OK"))}) {
        EXPECT_EQ(outcome.status, 1);
        EXPECT_THAT(outcome.out, testing::EndsWith(" passed, 1 failed\n"));
    }
}

TEST(CountTests, AFailedCaseHidesNoCrashOrTimeout)
{
    for (const Outcome &outcome :
         {count_tests("0", "TIMEOUT", verdict("FAILED")),
          count_tests("0", "FAIL", verdict("FAILED"), -SIGSEGV),
          count_tests("0", "FAIL",
                      "[ RUN      ] Suite.Case\\n" + verdict("FAILED") + "[ RUN      ] Suite.Next\\n")})
        EXPECT_THAT(outcome.out, testing::ContainsRegex("ended with [A-Z]+\n0 passed, 2 failed\n"));
}

TEST(CheckLayers, KeepsPrivateHeadersAndVerbsInTheirFolders)
{
    Scratch tree;
    tree.write("runtime/message/private.h", "");
    tree.write("runtime/message/peer.h", "#include \"private.h\"\n#include <infiniband/verbs.h>\n");
    tree.write("collectives/any.c", "#include \"runtime/message/private.h\"\n");
    tree.write("api/mpi/any.c", "#include \"runtime/message/peer.h\"\n");
    Outcome outcome = run({{source("tools/check-layers"), tree.path()}});
    EXPECT_EQ(outcome.status, 1);
    EXPECT_EQ(outcome.out, "api/mpi/any.c: api/mpi/ uses the public headers alone, and not runtime/message/peer.h\n"
                           "collectives/any.c: runtime/message/private.h is private to its folder\n"
                           "runtime/message/peer.h: only runtime/transport/rdma/ may include infiniband/verbs.h\n");
}

TEST(CheckLayers, FindsACycleThroughFoldersThatItWasNeverToldOf)
{
    Scratch tree;
    tree.write("collectives/a/a.h", "#include \"../b/b.h\"\n");
    tree.write("collectives/b/b.h", "#include \"runtime/c/c.h\"\n");
    tree.write("runtime/c/c.h", "");
    EXPECT_EQ(run({{source("tools/check-layers"), "--print", tree.path()}}).out, "runtime/c/\ncollectives/b/\ncollectives/a/\n");

    tree.write("runtime/c/c.c", "#include \"collectives/a/a.h\"\n");
    Outcome outcome = run({{source("tools/check-layers"), tree.path()}});
    EXPECT_EQ(outcome.status, 1);
    EXPECT_EQ(outcome.out, "a cycle of folders:\n"
                           "  collectives/a/a.h includes collectives/b/b.h\n"
                           "  collectives/b/b.h includes runtime/c/c.h\n"
                           "  runtime/c/c.c includes collectives/a/a.h\n");
}

TEST(InGuests, WithNoGuestCasesAreSkippedExceptInCi)
{
    Scratch tools;
    std::filesystem::permissions(tools.write("uname", "#!/bin/sh\necho riscv64\n"),
                                 std::filesystem::perms::all);
    Command command{{source("tests/support/in-guests"), "--", built("tests/tools/tools_test"),
                     "--gtest_filter=CheckLayers.*"},
                    {{"PATH", tools.path() + ":" + std::getenv("PATH")}, {"CI", ""}}};
    Outcome outcome = run(command);
    EXPECT_TRUE(succeeded(outcome));
    EXPECT_THAT(outcome.out, testing::ContainsRegex("not riscv64.*SKIPPED . CheckLayers"));

    command.environment["CI"] = "true";
    EXPECT_EQ(run(command).status, 1);
}
