/* Jobs that go on when ranks die at chosen points. The scenarios are in death_ranks.c. */
#include "tests/startup/startup.h"

namespace
{

using testing::Not;

class Deaths : public Shell
{
protected:
    Deaths()
    {
        install("ranks", "exec " + support::built("tests/deaths/death_ranks") + " \"$@\"");
        install(
            "ssh",
            "while [[ $1 == -* ]]; do [[ $1 != -o ]] || shift; shift; done; shift; exec sh -c \"exec $*\"");
    }

    void SetUp() override { SKIP_WITHOUT_PRIVATE_NETWORK(); }

    /* Returns what the launcher has said. */
    std::string expect_survivors(int count, const std::string &script) const
    {
        Outcome outcome = sh(script);
        EXPECT_TRUE(succeeded(outcome)) << script;
        EXPECT_EQ(outcome.out, repeated("survived\n", count)) << script << outcome;
        return outcome.err;
    }

    const std::string run = " rdmarun --with-ft ulfm ";
    const support::Words on_each_path = {run, run + "--transport tcp ",
                                         "RCOLL_CONNECT=demand" + run + "--transport tcp "};
};

TEST_F(Deaths, AreNamedAndTheJobSucceeds)
{
    EXPECT_THAT(
        expect_survivors(3, run + "-n 4 ranks one_is_killed 0"),
        MatchesRegex("rdmarun: rank 0 on [^ ]* was killed by signal 9 .Killed.; 3 of 4 ranks survive\n"));
    EXPECT_THAT(expect_survivors(1, run + "-n 2 ranks one_exits 3"),
                MatchesRegex("rdmarun: rank 1 on [^ ]* exited with status 3; 1 of 2 ranks survives\n"));
    EXPECT_THAT(expect_survivors(2, run + "-n 3 ranks one_exits 0"),
                HasSubstr("exited without finalizing; 2 of 3"));
}

TEST_F(Deaths, EndTheJobUnlessItIsToSurviveThem)
{
    for (const std::string start : {"rdmarun", "RCOLL_FAULT_TOLERANCE=ulfm rdmarun --with-ft no"}) {
        Outcome outcome = sh(start + " -n 3 ranks die_while_others_finalize 2");
        EXPECT_EQ(outcome.status, 128 + SIGKILL) << outcome;
        EXPECT_THAT(outcome.err, Not(HasSubstr("survive")));
    }
    expect_failure("rdmarun --with-ft restart true", 2, ".*--with-ft.*ulfm.*");
}

TEST_F(Deaths, AreSurvivedUnderOtherLaunchersSpellings)
{
    std::filesystem::create_symlink(support::built("launcher/rdmarun"), scratch / "bin/mpirun");
    for (const std::string start : {"mpirun --with-ft=mpi", "mpirun --enable-recovery",
                                    "mpirun --mca mpi_ft_enable true", "mpirun -disable-auto-cleanup",
                                    "OMPI_MCA_mpi_ft_enable=1 mpirun", "RCOLL_FAULT_TOLERANCE=ulfm rdmarun"})
        expect_survivors(1, start + " -n 2 ranks one_is_killed 1");
}

TEST_F(Deaths, DoNotHideAJobsFailure)
{
    Outcome outcome = sh(run + "-n 2 ranks all_are_killed");
    EXPECT_EQ(outcome.status, 128 + SIGKILL);
    EXPECT_THAT(outcome.err, testing::EndsWith("rdmarun: no rank has survived\n"));
    EXPECT_EQ(sh(run + "-n 3 ranks one_fails_after_finalize").status, 7);
    EXPECT_EQ(sh(run + "-n 3 ranks one_aborts 5").status, 5);
    expect_failure(run + "-n 1 ranks one_is_killed : -n 1 sh -c 'kill -9 $$'", 128 + SIGKILL,
                   "rank 1 .*; a job survives only the deaths of ranks that have finished init");
}

TEST_F(Deaths, ReachRanksThatNeverTalkedToTheDead)
{
    expect_survivors(7, "RCOLL_CONNECT=demand" + run + "-H a:4,b:4 --transport tcp ranks one_is_killed 7");
}

TEST_F(Deaths, AreFoundBehindAScriptThatRunsOn)
{
    EXPECT_THAT(expect_survivors(2, run + "-n 3 sh -c 'ranks one_is_killed 1 || sleep 600'"),
                ContainsRegex("rank 1 on .* was given up by rank [02] on .*; 2 of 3 ranks survive"));
    expect_nothing_left();
}

TEST_F(Deaths, IncludeARankThatOutlastsTheTimeout)
{
    EXPECT_THAT(expect_survivors(1, run + "--timeout 1 -n 2 ranks survivors_time_out"),
                ContainsRegex("rank 1 on .* was given up by rank 0"));
}

TEST_F(Deaths, OfAWholeHostAreSurvived)
{
    const std::string job = run + "-H a:2,b:1,c:2 ranks a_host_goes ";
    EXPECT_THAT(expect_survivors(3, job + std::to_string(SIGKILL)),
                ContainsRegex("c: lost the agent.*; 2 ranks died with the host; 3 of 5 ranks survive"));
    EXPECT_THAT(expect_survivors(3, job + std::to_string(SIGTERM)),
                ContainsRegex("c: the agent got signal 15.*3 of 5 ranks survive"));
    expect_nothing_left();
}

TEST_F(Deaths, OfAHostThatFallsSilentAreSurvived)
{
    install("noted", "echo $PPID >agent$RDMARUN_RANK; exec ranks a_host_goes " + std::to_string(SIGSTOP));
    EXPECT_THAT(expect_survivors(2, "trap 'kill -CONT $(<agent3)' EXIT; RCOLL_SILENCE_TIMEOUT=4" + run +
                                        "-H a:2,b:2 noted"),
                ContainsRegex("b: .*RCOLL_SILENCE_TIMEOUT.*; 2 ranks died with the host"));
    expect_nothing_left();
}

TEST_F(Deaths, AreNotBlamedForAStall)
{
    std::string said = expect_survivors(2, run + "--stall-after 1 -n 3 ranks one_is_late 0");
    EXPECT_THAT(said, ContainsRegex("rank 2 on [^\n]* has not arrived"));
    EXPECT_THAT(said, Not(ContainsRegex("rank 0 on [^\n]* has not arrived")));
}

/* Of eight ranks: the root of finalize's tree, a leaf, an inner rank, and the root with all its children. */
TEST_F(Deaths, NeverHoldUpFinalize)
{
    for (const std::string &start : on_each_path)
        for (const char *when : {"die_before_finalize ", "die_while_others_finalize ", "die_in_finalize "})
            for (unsigned dead : {0x01, 0x08, 0x10, 0x17})
                if (support::ci_run() || dead == 0x17)
                    expect_survivors(8 - __builtin_popcount(dead),
                                     start + "-n 8 ranks " + when + std::to_string(dead));
}

TEST_F(Deaths, NeverHoldUpAFence)
{
    expect_survivors(2, run + "-n 3 ranks survivors_fence 0");
    expect_survivors(3, run + "-H a:2,b:2 ranks survivors_fence 3");
    expect_survivors(2, run + "-H a:1,b:1,c:1 ranks survivors_fence 1");
    /* A script's next program needs every rank for its init. */
    Outcome outcome = sh(run + "-n 3 sh -c 'ranks one_is_killed 1 && ranks one_is_killed 1'");
    EXPECT_EQ(outcome.status, 1) << outcome;
    EXPECT_THAT(outcome.err, ContainsRegex("rank 1 on .* exited without initializing again"));
}

TEST_F(Deaths, EndEveryWaitOnAWindow)
{
    for (const std::string &start : on_each_path)
        for (const char *allocated : {"0", "1"})
            expect_survivors(5, start + "-n 6 ranks a_lock_holder_dies " + allocated);
}

TEST_F(Deaths, LeaveAFreedWindowsMemoryAlone)
{
    expect_survivors(2, run + "-n 3 ranks given_memory_is_left_alone");
}

TEST_F(Deaths, NeedNotHappenForAJobToWorkAsUsual)
{
    expect_survivors(2, "ulimit -f 65536;" + run + "-n 2 ranks windows_reuse_the_heap");
    /* The grace period outlasts the time for which a host may be silent. */
    Outcome outcome = sh("RCOLL_SILENCE_TIMEOUT=3" + run + "--time-limit 2 --grace 30 -H a,b " +
                         R"(sh -c 'trap "sleep 4; echo saved; exit" TERM; sleep 60 & wait')");
    EXPECT_EQ(outcome.out, "saved\nsaved\n") << outcome;
}

TEST_F(Deaths, StrandNoBoard)
{
    expect_survivors(3, "RCOLL_BOARDS=3" + run + "-n 8 ranks boards_come_free");
}

TEST_F(Deaths, StrandNoWindow)
{
    expect_survivors(2, run + "-n 5 ranks windows_come_free");
}

TEST_F(Deaths, StrandNoChunk)
{
    expect_survivors(2, "RCOLL_PRETEND_CROWDED=no RCOLL_PROGRESS_THREAD=0" + run +
                            "-n 6 ranks chunks_come_free");
}

} // namespace
