/* Under any limit of the shell or a container, a job runs, or its message gives a value that works. */
#include "tests/startup/startup.h"

#include <cmath>

extern "C" {
#include "runtime/job/limits.h"
}

namespace
{

using testing::Not;

class Limits : public Startup
{
protected:
    /* The limit is on the ranks alone. The launcher has tests of its own. */
    Outcome under(const std::string &limit, const std::string &scenario,
                  const std::string &shell = "bash") const
    {
        return sh("rdmarun -n 4 " + shell + " -c 'ulimit " + limit + "; exec starter " + scenario + "'");
    }

    void expect_advice_that_works(const std::string &limit, const std::string &scenario = "plain",
                                  const std::string &shell = "bash") const
    {
        SCOPED_TRACE("ulimit " + limit);
        Outcome refused = under(limit, scenario, shell);
        EXPECT_EQ(refused.status, 3) << refused;
        size_t at = refused.err.find("'ulimit " + limit.substr(0, 3));
        ASSERT_NE(at, std::string::npos) << refused;
        at += strlen("'ulimit ");
        Outcome advised = under(refused.err.substr(at, refused.err.find('\'', at) - at), scenario, shell);
        EXPECT_TRUE(succeeded(advised));
        EXPECT_EQ(advised.out, "a job of 4\n");
    }
};

TEST_F(Limits, AJobRunsUnderModestOnes)
{
    for (const char *limit : {"-f 5000", "-v 100000", "-d 30000", "-s 128", "-n 48", "-l 0"})
        EXPECT_EQ(under(limit, "communicators").out, "a job of 4\n") << limit;
}

TEST_F(Limits, TheAdviceWorks)
{
    SKIP_UNDER_COVERAGE("a process cannot write its counts under 'ulimit -f'");
    for (const char *limit : {"-f 0", "-f 1000", "-v 14000", "-d 5000", "-n 6", "-n 26"})
        expect_advice_that_works(limit + std::string(" -s 8192"));
    expect_advice_that_works("-f 1000", "plain", "sh");
}

TEST_F(Limits, TheAdviceOnWindowsWorks)
{
    expect_advice_that_works("-f 5000", "windows 2");
    expect_advice_that_works("-v 40000", "windows 8");
}

TEST_F(Limits, TheAdviceOnThreadsWorks)
{
    if (Shell::read_quietly("/proc/sys/vm/overcommit_memory") == "1\n")
        GTEST_SKIP() << "this kernel grants a stack of any size";
    expect_advice_that_works("-s 100000000000");
}

/* The environment lies on the stack too, and the kernel takes up to 8 KiB more at random. */
TEST_F(Limits, ATinyStackIsNamedThoughThereIsNoneLeftToPrintWith)
{
    const std::string rank =
        "env -i PAD=$(printf %01500d 0) PMIX_NAMESPACE=job $(command -v prlimit) --stack=24576 " +
        support::built("tests/startup/starter") + " plain";
    EXPECT_EQ(sh("for i in {1..20}; do " + rank + " 2>&1 | grep -m 1 'ulimit -s 8192'; done | wc -l").out,
              "20\n");
}

TEST_F(Limits, TheAdviceOnProcessesWorks)
{
    /* The limit does not bind root. */
    const std::string user = geteuid() == 0 ? "setpriv --reuid 65534 --regid 65534 --clear-groups " : "";
    const std::string program = support::built("tests/startup/starter");
    if (sh(user + "test -x " + program).status != 0)
        GTEST_SKIP() << "an unprivileged user cannot reach the build folder";
    auto run = [&](const std::string &limit) {
        return sh("cd /; TMPDIR=/tmp " + user + support::built("launcher/rdmarun") +
                  " -n 2 bash -c 'ulimit -u " + limit + "; exec " + program + " plain'");
    };
    std::string refusal = run("1").err;
    size_t at = refusal.find("'ulimit -u ");
    ASSERT_NE(at, std::string::npos) << refusal;
    EXPECT_EQ(run(std::to_string(std::stol(refusal.substr(at + strlen("'ulimit -u "))))).out, "a job of 2\n");
}

/* Twelve rounds would need 28 MiB. */
TEST_F(Limits, FreedWindowsAreUsedAgainAndAreZero)
{
    EXPECT_EQ(under("-f 5000", "windows 1").out, "a job of 4\n");
}

using Report = Startup;

TEST_F(Report, ShowsCommunicatorsWithoutABoard)
{
    EXPECT_THAT(sh("RCOLL_BOARDS=2 rdmarun -n 2 --report starter communicators").err,
                HasSubstr("no board, and used messages: 2 (the host has 2 boards; raise RCOLL_BOARDS)"));
    EXPECT_THAT(sh("rdmarun -n 2 --report bash -c 'ulimit -f 2200; exec starter plain'").err,
                HasSubstr("used messages: 1 (the host has 0 boards; 'ulimit -f'"));
    EXPECT_THAT(sh("rdmarun -n 2 --report starter communicators").err, Not(HasSubstr("no board")));
}

TEST_F(Report, ShowsThatCrossMemoryCopiesAreRefused)
{
    if (sh("unshare --pid --fork true").status != 0)
        GTEST_SKIP() << "this user cannot make a pid namespace";
    EXPECT_THAT(sh("rdmarun -n 2 --report unshare --pid --fork starter plain").err,
                HasSubstr("cross-memory copies from rank 1 are refused: it is in another pid namespace"));
}

class Quota : public Startup
{
protected:
    double cpus(const std::string &membership) const
    {
        return rcoll_cgroup_cpus(scratch.write("membership", membership).c_str(), scratch.path().c_str());
    }
};

TEST_F(Quota, IsTheTightestOfNestedGroups)
{
    scratch.write("pod/cpu.max", "150000 100000\n");
    scratch.write("pod/box/cpu.max", "max 100000\n");
    scratch.write("pod/box/job/cpu.max", "400000 100000\n");
    EXPECT_EQ(cpus("0::/pod/box/job\n"), 1.5);
    EXPECT_TRUE(std::isinf(cpus("0::/other\n")));
}

TEST_F(Quota, IsReadFromVersion1)
{
    scratch.write("cpu/cpu.cfs_quota_us", "-1\n");
    scratch.write("cpu/box/cpu.cfs_quota_us", "25000\n");
    scratch.write("cpu/box/cpu.cfs_period_us", "50000\n");
    for (const char *controllers : {"cpu", "cpu,cpuacct", "cpuacct,cpu"})
        EXPECT_EQ(cpus(std::string("4:") + controllers + ":/box/job\n0::/\n"), 0.5) << controllers;
    EXPECT_TRUE(std::isinf(cpus("3:cpuset:/box\n4:cpu:/\n")));
}

TEST_F(Quota, MakesWaitingRanksSleep)
{
    if (sh("unshare --mount true").status != 0)
        GTEST_SKIP() << "this user cannot make a mount namespace";
    /* The job sees this folder in place of the control groups, in both versions' forms. */
    scratch.write("groups/cpu.max", "50000 100000\n");
    scratch.write("groups/cpu/cpu.cfs_quota_us", "50000\n");
    scratch.write("groups/cpu/cpu.cfs_period_us", "100000\n");
    EXPECT_EQ(
        output_of("unshare --mount sh -c 'mount --bind groups /sys/fs/cgroup && rdmarun -n 2 starter waits'"),
        "a job of 2\n");
}

} // namespace
