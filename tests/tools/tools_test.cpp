/* Every other test trusts these helpers and scripts to notice a failure. */
#include "tests/support/job.h"
#include "tests/support/scratch.h"

#include <csignal>
#include <filesystem>
#include <gmock/gmock.h>
#include <gtest/gtest-spi.h>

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

TEST(Process, FailsItsTestOnASanitizersReportWhateverTheStatus)
{
    setenv("TEST_BUILD", built("").c_str(), 1);
    EXPECT_NONFATAL_FAILURE(run({{"sh", "-c", "echo ==7==ERROR: AddressSanitizer: heap-use-after-free >&2"}}),
                            "a sanitizer found a fault");
    unsetenv("TEST_BUILD");
}

namespace
{

/* Gives tools/run-tests a build with one program. Its cases are Suite.One and Suite.Threads. */
class RunTests : public testing::Test
{
protected:
    /* `script` runs a case. In it, `say OK` prints the verdict. */
    Outcome run_tests(const std::string &script, const std::string &suite = "", const Words &options = {},
                      int seconds = 100) const
    {
        const std::string program = build_.write("program", R"sh(
            [ "$1" != --gtest_list_tests ] || exec printf 'Suite.\n  One  # GetParam() = 1\n  Threads\n'
            name=${1#*=}
            say() { echo "[ $1 ] ${name:-Suite.All} (1 ms)"; }
            echo "[ RUN      ] $name"
            [ -z "$TEST_SKIP_BECAUSE" ] || { echo "here: Skipped"; echo "$TEST_SKIP_BECAUSE"; say SKIPPED; exit; }
            )sh" + script);
        build_.write("meson-info/intro-tests.json", R"([{"name": "some", "env": {}, "cmd": ["sh", ")" +
                                                        program + R"("], "suite": ["rcoll:)" + suite +
                                                        R"("], "timeout": )" + std::to_string(seconds) +
                                                        "}]");
        build_.write("other/meson-info/intro-tests.json", "[]");
        Command command{{source("tools/run-tests"), "."}};
        command.argv.insert(command.argv.end(), options.begin(), options.end());
        command.directory = build_.path();
        return run(command);
    }

private:
    Scratch build_;
};

using testing::EndsWith;
using testing::HasSubstr;

TEST_F(RunTests, CountsEachCaseOnce)
{
    Outcome good = run_tests("if [ $name = Suite.One ]; then say OK; else say SKIPPED; fi");
    EXPECT_TRUE(succeeded(good));
    EXPECT_THAT(good.out, EndsWith("\n1 passed, 0 failed, 1 skipped\n"));

    Outcome bad = run_tests("say FAILED; echo \"[  FAILED  ] $name\"; exit 1");
    EXPECT_EQ(bad.status, 1);
    EXPECT_THAT(bad.out, HasSubstr("\nfailed: some: Suite.One\n"));
    EXPECT_THAT(bad.out, EndsWith("\n0 passed, 2 failed\n"));
}

TEST_F(RunTests, CrashesTimeoutsEmptyProgramsAndFailedChecksAreFailures)
{
    for (const Outcome &outcome :
         {run_tests("say OK; exit 1", "whole"), run_tests("exec sleep 100", "whole", {}, 0),
          run_tests("true", "whole"), run_tests("say OK", "", {"--check=false"}),
          run_tests("say OK", "", {"--failed=lint"}), run_tests("say OK", "", {"--only=nothing"})}) {
        EXPECT_EQ(outcome.status, 1);
        EXPECT_THAT(outcome.out, EndsWith(" passed, 1 failed\n"));
    }
}

TEST_F(RunTests, AFailedCaseHidesNoCrash)
{
    for (const char *script :
         {"say FAILED; kill -KILL $$", "say FAILED; echo '[ RUN      ] Suite.Next'; exit 1"})
        EXPECT_THAT(run_tests(script, "whole").out,
                    testing::ContainsRegex("ended with status -?[0-9]+\n0 passed, 2 failed\n"));
}

/* The program passes only in the sanitized build, so the counts show where it ran. */
TEST_F(RunTests, TheSuiteDecidesWhichBuildsAreTested)
{
    auto ending = [&](const std::string &suite, const Words &options) {
        return run_tests("case $TEST_BUILD in */other) say OK;; *) say FAILED; exit 1;; esac", suite, options)
            .out;
    };
    EXPECT_THAT(ending("sanitize", {"--asan=other"}), EndsWith("\n2 passed, 0 failed\n"));
    EXPECT_THAT(ending("sanitize", {"--asan=other", "--ci"}), EndsWith("\n2 passed, 2 failed\n"));
    EXPECT_THAT(ending("sanitize-in-ci", {"--asan=other"}), EndsWith("\n0 passed, 2 failed, 1 skipped\n"));
    EXPECT_THAT(ending("sanitize-in-ci", {"--asan=other", "--ci"}), EndsWith("\n2 passed, 2 failed\n"));
    EXPECT_THAT(ending("sanitize", {"--tsan=other"}), EndsWith("\n1 passed, 2 failed\n"));
    EXPECT_THAT(ending("ci", {}),
                EndsWith("skipped: 1: left to ./dev test --ci\n0 passed, 0 failed, 1 skipped\n"));
    EXPECT_THAT(ending("ci", {"--ci"}), EndsWith("\n0 passed, 2 failed\n"));
}

} // namespace

TEST(CheckLayers, KeepsPrivateHeadersAndVerbsInTheirFolders)
{
    Scratch tree;
    tree.write("runtime/message/private.h", "");
    tree.write("runtime/message/peer.h", "#include \"private.h\"\n#include <infiniband/verbs.h>\n");
    tree.write("collectives/any.c", "#include \"runtime/message/private.h\"\n");
    tree.write("api/mpi/any.c", "#include \"runtime/message/peer.h\"\n");
    Outcome outcome = run({{source("tools/check-layers"), tree.path()}});
    EXPECT_EQ(outcome.status, 1);
    EXPECT_EQ(outcome.out,
              "api/mpi/any.c: api/mpi/ uses the public headers alone, and not runtime/message/peer.h\n"
              "collectives/any.c: runtime/message/private.h is private to its folder\n"
              "runtime/message/peer.h: only runtime/transport/rdma/ may include infiniband/verbs.h\n");
}

TEST(CheckLayers, FindsACycleThroughFoldersThatItWasNeverToldOf)
{
    Scratch tree;
    tree.write("collectives/a/a.h", "#include \"../b/b.h\"\n");
    tree.write("collectives/b/b.h", "#include \"runtime/c/c.h\"\n");
    tree.write("runtime/c/c.h", "");
    EXPECT_EQ(run({{source("tools/check-layers"), "--print", tree.path()}}).out,
              "runtime/c/\ncollectives/b/\ncollectives/a/\n");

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
