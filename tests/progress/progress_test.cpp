/* The progress thread. The suites have "Threads" in their names, so ThreadSanitizer checks them too. */
#include "tests/failures/jobs.h"

namespace failures
{
namespace
{

/* All ranks are on one host, as they take turns by files. */
Outcome run(support::Job job)
{
    support::Scratch scratch;
    job.program[0] = support::built("tests/progress/" + job.program[0]);
    job.time_limit = std::chrono::seconds(240);
    support::Command command = support::command_for(job);
    command.directory = scratch.path();
    return support::run(command);
}

class ProgressThreads : public OnEachPath
{
protected:
    static Outcome run_two(const Words &program) { return run({2, program, GetParam()}); }
};

TEST_P(ProgressThreads, MoveEveryKindOfOperation)
{
    EXPECT_TRUE(succeeded(run_two({"away_ranks", "operations"})));
}

TEST_P(ProgressThreads, WorkBesideManyCallers)
{
    EXPECT_TRUE(succeeded(run_two({"away_ranks", "operations", "multiple"})));
}

TEST_P(ProgressThreads, EndAFailedCallAndKeepItsWholeMessage)
{
    Outcome outcome = run_two({"away_ranks", "failure"});
    EXPECT_TRUE(succeeded(outcome));
    for (const char *rank : {"0", "1"})
        EXPECT_THAT(outcome.out, ContainsRegex(rank + std::string(" MISMATCH: [^\n]*bcast[^\n]*bytes")));
}

TEST_P(ProgressThreads, ReduceInTheRoundingModeOfTheStartingCall)
{
    EXPECT_TRUE(succeeded(run_two({"away_ranks", "rounding"})));
}

TEST_P(ProgressThreads, LeaveOperatorsAndHooksToACaller)
{
    EXPECT_TRUE(succeeded(run_two({"away_ranks", "program_code"})));
}

TEST_P(ProgressThreads, ServeCleanUpCodeInFinalize)
{
    EXPECT_TRUE(succeeded(run_two({"away_ranks", "finalize"})));
}

TEST_P(ProgressThreads, HandTheLockBackAtAnyMoment)
{
    EXPECT_TRUE(succeeded(run_two({"thread_ranks", "handovers"})));
}

TEST_P(ProgressThreads, SleepUnlessTheyAreNeeded)
{
    EXPECT_TRUE(succeeded(run_two({"thread_ranks", "wakeups"})));
}

ON_EACH_PATH(ProgressThreads);

TEST(ThreadsOfARank, ShareAMutexWhereMembarrierIsRefused)
{
    EXPECT_TRUE(succeeded(run({2, {"thread_ranks", "handovers_without_membarrier"}})));
}

TEST(ThreadsOfARank, HoldTheLockForOneSliceOfALongCopy)
{
    EXPECT_TRUE(succeeded(run({2, {"thread_ranks", "slices"}})));
}

TEST(ThreadsOfARank, LeaveAForkedChildTheLock)
{
    EXPECT_TRUE(succeeded(run({2, {"thread_ranks", "forks"}})));
}

TEST(ThreadsOfARank, KeepToItsCpusAndLeaveItsSignals)
{
    Outcome outcome = run({2, {"thread_ranks", "presence"}});
    EXPECT_TRUE(succeeded(outcome));
    EXPECT_EQ(outcome.out, "thread\nthread\n");
}

TEST(ThreadsOfARank, SleepThroughSignalsFromTheirHost)
{
    EXPECT_TRUE(succeeded(run({2, {"thread_ranks", "signals"}})));
}

TEST(NoThread, IsLeftToWriteIntoBuffersDuringExit)
{
    Outcome outcome = run({2, {"thread_ranks", "presence_at_exit"}});
    EXPECT_TRUE(succeeded(outcome));
    EXPECT_EQ(outcome.out, "none\nnone\n");
}

TEST(NoThread, IsMadeIfTheSettingSaysSo)
{
    Outcome outcome = run({2, {"thread_ranks", "presence"}, "shm", {{"RCOLL_PROGRESS_THREAD", "0"}}});
    EXPECT_TRUE(succeeded(outcome));
    EXPECT_EQ(outcome.out, "none\nnone\n");
}

TEST(NoThread, IsReportedIfItCannotBeMade)
{
    Outcome outcome = run({2, {"thread_ranks", "presence_without_timer"}, "shm", {}, {"--report"}});
    EXPECT_TRUE(succeeded(outcome));
    EXPECT_EQ(outcome.out, "none\nnone\n");
    EXPECT_THAT(outcome.err, ContainsRegex("no progress thread.*Operation not permitted"));
}

TEST(Guests, ConnectOnDemandWhileEitherEndComputes)
{
    EXPECT_TRUE(succeeded(run({4, {"away_ranks", "first_messages"}, "rdma", {{"RCOLL_CONNECT", "demand"}}})));
}

} // namespace
} // namespace failures
