/* Other hosts as a remote shell shows them, and the parsers under a fuzzer. */
#include "tests/launcher/shell.h"

namespace
{

/* Its "ssh" runs the command here, as a login would: in another folder, with a bare environment. */
class Remote : public Shell
{
protected:
    void SetUp() override { install_ssh(""); }

    void install_ssh(const std::string &before_login) const
    {
        install("ssh", "while [[ $1 == -* ]]; do [[ $1 != -o ]] || shift; shift; done; host=$1; shift\n" +
                           before_login + "\ncd /; exec env -i \"TEST_MARK=$TEST_MARK\" sh -c \"$*\"");
    }
};

TEST_F(Remote, RanksFenceAndLookUpAcrossHostsWithWholeNames)
{
    EXPECT_THAT(lines(output_of("rdmarun -H n.one,n.two,fd00::1 -n 5 --map cyclic "
                                "client init describe exchange lookup 0:pair=1 1:pair=0 exchange finalize")),
                UnorderedElementsAre("rank 0 of 5, program 0, local 0 of 2 on n.one",
                                     "rank 1 of 5, program 0, local 0 of 2 on n.two",
                                     "rank 2 of 5, program 0, local 0 of 1 on fd00::1",
                                     "rank 3 of 5, program 0, local 1 of 2 on n.one",
                                     "rank 4 of 5, program 0, local 1 of 2 on n.two"));
}

TEST_F(Remote, AScriptMayRunProgramsInTurn)
{
    SKIP_WITHOUT_PRIVATE_NETWORK();
    EXPECT_EQ(
        output_of("rdmarun -H a:2,b:2 sh -c 'client init fence 3:sleep=500 finalize; checked; checked'"),
        "4 ranks agree\n4 ranks agree\n");
}

TEST_F(Remote, ARankThatLeavesAFenceIsNamed)
{
    expect_failure("rdmarun -H a,b client init 1:finalize 1:exit=0 fence", 1,
                   "rank 1 on b exited while others .*");
    expect_failure("rdmarun -H a,b client 1:exit=0 init fence", 1,
                   "rank 1 on b exited without initializing.*");
}

TEST_F(Remote, HostsStartInParallel)
{
    install_ssh("touch $host; until [[ -e a && -e b && -e c ]]; do sleep 0.02; done");
    EXPECT_TRUE(succeeded(sh("rdmarun -H a,b,c true")));
}

TEST_F(Remote, AnotherShellAndAnOddPathWork)
{
    install("hop", R"(echo "$1 $2" >>log; shift 2; exec sh -c "$*")");
    EXPECT_EQ(output_of(R"(mkdir "it's \$a b"; cd it*; cp $(command -v rdmarun) .
                           ./rdmarun --rsh 'hop "-p 22"' -H me@a true && cat log)"),
              "-p 22 me@a\n");
}

TEST_F(Remote, ABannerIsHarmless)
{
    install_ssh("echo Welcome; echo Notice >&2; head -c 100000 /dev/urandom; printf 'no newline'");
    EXPECT_EQ(output_of("rdmarun -H a,b echo ran 2>&1"), "ran\nran\n");
}

TEST_F(Remote, ARefusalIsQuotedAndNoRankStarts)
{
    install_ssh(
        R"([[ $host == a ]] || { printf 'ssh: connect to host: Connection refused\r\n' >&2; exit 255; })");
    expect_failure("rdmarun -H a,b,c touch ran", 1,
                   "[bc]: cannot start an agent: ssh: .* Connection refused");
    EXPECT_FALSE(std::filesystem::exists(scratch / "ran"));
    expect_nothing_left();
}

TEST_F(Remote, AHostThatHangsMeetsTheDeadline)
{
    install_ssh("echo 'Checking your token' >&2; sleep 100");
    expect_failure("rdmarun -H localhost,b --start-timeout 1.5 true", 1,
                   "b: no agent answered within 1.5 seconds .*: Checking your token");
    expect_nothing_left();
}

TEST_F(Remote, AShellThatStillConnectsDiesWithTheLauncher)
{
    install_ssh("touch connecting; exec sleep 100");
    Process job(command("exec rdmarun -H a true"));
    ASSERT_TRUE(soon([&] { return std::filesystem::exists(scratch / "connecting"); }));
    kill(job.pid(), SIGKILL);
    expect_nothing_left();
}

TEST_F(Remote, AnotherVersionIsRefused)
{
    install_ssh("echo 'rdmarun agent 0.0.1 (protocol 0)'; sleep 100");
    expect_failure("rdmarun -H a true", 1, "a has rdmarun 0.0.1 .protocol 0., but this is .*");
    expect_nothing_left();
}

TEST_F(Remote, AGarbledStreamIsReported)
{
    install_ssh("\"$@\" </dev/null | head -n 2; \"$@\" < <(sleep 100) & sleep 0.5; echo 'Your session "
                "expires soon'; wait");
    expect_failure("rdmarun -H a sleep 100", 1, "a: the agent's messages are garbled.*");
    expect_nothing_left();
}

class Fuzzing : public Shell, public testing::WithParamInterface<const char *>
{
};

TEST_P(Fuzzing, FindsNoFault)
{
    std::string target = support::built(std::string("tests/launcher/fuzz_") + GetParam());
    if (!std::filesystem::exists(target))
        GTEST_SKIP() << "clang with libFuzzer was not found when the build was configured";
    scratch.write("corpus/file", "# nodes\r\nme@a slots=2 max_slots=4\n[fe80::1%eth0]:2\nb:1 user=me\n");
    scratch.write("corpus/slurm", "n[01-03,7],r[1-2]x\n2(x4),1(x2)");
    scratch.write("corpus/greeting", "Welcome\nrdmarun agent 1\n");
    /* A real job's description, as the front end sends it. */
    install("record", R"(shift; tee corpus/stream | "$@")");
    EXPECT_TRUE(succeeded(
        sh("env -i PATH=$PWD/bin:/usr/bin:/bin $(command -v rdmarun) --rsh record -H a true : true")));

    Outcome outcome =
        sh(target + " -seed=1 -max_total_time=" + (support::full_run() ? "40" : "3") + " corpus");
    EXPECT_TRUE(succeeded(outcome));
    EXPECT_THAT(outcome.err, ContainsRegex("Done [0-9]+ runs"));
}

INSTANTIATE_TEST_SUITE_P(Parsers, Fuzzing, testing::Values("hosts", "wire"));

} // namespace
