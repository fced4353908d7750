/* Calls that need not wait still make progress, fail as a wait would, and hold bounded memory. */
#include "tests/failures/jobs.h"

#include <csignal>

namespace failures
{
namespace
{

class Progress : public OnEachPath
{
};

TEST_P(Progress, EveryKindOfCallMovesOtherMessages)
{
    support::Scratch scratch;
    support::Command command = job(2, {"progress", "fairness"}, GetParam());
    command.environment["RCOLL_PROGRESS_THREAD"] = "0"; /* which would do the calls' work */
    command.directory = scratch.path();
    EXPECT_TRUE(succeeded(support::run(command)));
}

TEST_P(Progress, BurstsOfSendsMoveOtherMessages)
{
    support::Scratch scratch;
    support::Command command = job(2, {"progress", "bursts"}, GetParam());
    command.directory = scratch.path();
    EXPECT_TRUE(succeeded(support::run(command)));
}

ON_EACH_PATH(Progress);

TEST(Timeouts, StartAgainWithEachRequestOfAList)
{
    support::Command command = job(2, {"progress", "trickle"}, "shm");
    command.environment["RCOLL_TIMEOUT"] = "3";
    EXPECT_TRUE(succeeded(support::run(command)));
}

TEST(Overlap, ALongMessageWithGapsArrivesWhileItsSenderComputes)
{
    support::Scratch scratch;
    support::Command command = job(2, {"progress", "overlap_with_gaps"}, "shm");
    command.directory = scratch.path();
    EXPECT_TRUE(succeeded(support::run(command)));
}

TEST(Types, ShareTheBlocksOfFieldsThatAlternate)
{
    EXPECT_TRUE(succeeded(support::run(job(1, {"progress", "alternating_fields"}, "shm"))));
}

TEST(Tests, FailWhereAWaitWouldButLeaveTimeToCancel)
{
    support::Scratch scratch;
    std::string finalized = "rank 1 on [^ ]+ finalized while rank 0 on [^ ]+ still waits for it";
    Process cancelling(job(3, {"progress", "test_then_cancel", scratch / "go"}, "shm"));
    Process signals(job(2, {"progress", "test_signal_for_ever"}, "shm"));
    Process patient(job(2, {"progress", "test_seldom_then_cancel", scratch / "go"}, "shm"));
    std::list<Process> jobs;
    for (const char *microseconds_between : {"100", "5000"})
        jobs.emplace_back(job(2, {"progress", "test_for_ever", microseconds_between}, "shm"));
    for (Process &running : jobs) {
        Outcome outcome = running.finish();
        EXPECT_FALSE(outcome.timed_out);
        EXPECT_THAT(outcome.err, ContainsRegex("MPI_Test: " + finalized));
    }
    EXPECT_THAT(signals.finish().out, ContainsRegex("0 PEER: " + finalized));
    sleep(1); /* so that the two which must not fail have lasted longer than those that did */
    scratch.write("go", "");
    EXPECT_TRUE(succeeded(cancelling.finish()));
    EXPECT_TRUE(succeeded(patient.finish()));
}

TEST(Caches, HaveOneBoundForTheProcess)
{
    EXPECT_TRUE(succeeded(support::run(job(4, {"progress", "caches"}, "shm"))));
}

TEST(Timeouts, DoNotCountTimeSpentStopped)
{
    support::Scratch scratch;
    Process running(job(2, {"absent", "allreduce", "late", scratch / "go"}, "shm", {"--timeout", "3"}));
    ASSERT_TRUE(running.await_output("absent "));
    /* Each stop is shorter than the timeout, and together they are longer. */
    for (int stops = 0; stops < 3; stops++) {
        kill(running.pid(), SIGTSTP);
        usleep(1700000);
        kill(running.pid(), SIGCONT);
        usleep(150000);
    }
    scratch.write("go", "");
    EXPECT_TRUE(succeeded(running.finish()));
}

} // namespace
} // namespace failures
