/* MPI's windows on every path, and when ranks stall or die. mpi_test.cpp runs their cases in shared memory.
 * The suites whose names start with Rdma run in two guests. */
#include "tests/rdma/guests.h"
#include "tests/support/job.h"

#include <csignal>
#include <gmock/gmock.h>

namespace
{

using support::Environment;
using support::Job;
using support::Outcome;
using support::succeeded;
using testing::HasSubstr;

Job job_of(int ranks, const std::string &transport, const std::string &name, Environment environment = {})
{
    Job job{ranks,
            {support::built("tests/mpi/mpi_ranks"), name},
            transport,
            std::move(environment),
            {"--grace", "60"}};
    job.time_limit = std::chrono::seconds(400);
    if (support::in_guest())
        job.launcher_options.insert(job.launcher_options.end(), {"--hosts", "node0,node1"});
    return job;
}

void expect_everything(int ranks, const std::string &transport, Environment environment = {})
{
    EXPECT_TRUE(
        succeeded(run_job(job_of(ranks, transport, "special_window_everything", std::move(environment)))));
}

TEST(MpiWindows, WorkInAJobOfOneRank)
{
    expect_everything(1, "shm");
}

TEST(MpiWindows, WorkWithoutCrossMemoryCopies)
{
    expect_everything(2, "shm", {{"RCOLL_CROSS_MEMORY", "0"}});
}

/* Only then do ranks spin, and take messages in place of cross-memory copies. */
TEST(MpiWindows, WorkOnAHostThatIsNotCrowded)
{
    expect_everything(3, "shm", {{"RCOLL_PRETEND_CROWDED", "no"}});
}

TEST(MpiWindows, NeedNothingOfANeighbour)
{
    EXPECT_TRUE(succeeded(
        run_job(job_of(2, "shm", "special_window_passive_neighbour", {{"RCOLL_PROGRESS_THREAD", "0"}}))));
}

TEST(MpiWindows, WorkOverTcp)
{
    SKIP_WITHOUT_PRIVATE_NETWORK();
    expect_everything(3, "tcp");
}

TEST(MpiWindows, WorkOnMixedPaths)
{
    SKIP_WITHOUT_PRIVATE_NETWORK();
    expect_everything(4, "auto", {{"RCOLL_PRETEND_HOSTS", "0,0,1,1"}, {"RCOLL_CONNECT", "demand"}});
}

TEST(MpiWindows, ServeThreadsOverTcp)
{
    SKIP_WITHOUT_PRIVATE_NETWORK();
    EXPECT_TRUE(succeeded(run_job(job_of(2, "tcp", "window_shared_by_threads"))));
}

TEST(MpiWindows, ARankThatPollsServesOthersWithNoProgressThread)
{
    SKIP_WITHOUT_PRIVATE_NETWORK();
    EXPECT_TRUE(succeeded(run_job(job_of(2, "tcp", "window_accumulates", {{"RCOLL_PROGRESS_THREAD", "0"}}))));
}

TEST(MpiWindows, EpochsSendNothingToRanksThatAreNotAccessed)
{
    SKIP_WITHOUT_PRIVATE_NETWORK();
    EXPECT_TRUE(succeeded(run_job(job_of(8, "tcp", "special_window_epochs_leave_other_ranks_alone"))));
}

TEST(MpiWindows, TheOwnerOfALockTakesTurnsWithItsQueue)
{
    SKIP_WITHOUT_PRIVATE_NETWORK();
    EXPECT_TRUE(succeeded(run_job(job_of(4, "tcp", "special_window_owner_takes_turns_with_its_queue"))));
}

TEST(MpiWindows, AFlushDoesNotWaitForLaterAccessesOfOtherThreads)
{
    SKIP_WITHOUT_PRIVATE_NETWORK();
    EXPECT_TRUE(succeeded(run_job(job_of(3, "tcp", "special_window_flush_leaves_later_accesses_of_threads",
                                         {{"RCOLL_PROGRESS_THREAD", "0"}}))));
}

TEST(MpiWindows, ATargetHoldsLittleWhileItsAccumulateLockIsTaken)
{
    SKIP_WITHOUT_PRIVATE_NETWORK();
    EXPECT_TRUE(succeeded(
        run_job(job_of(3, "auto", "special_window_backlog_is_bounded", {{"RCOLL_PRETEND_HOSTS", "0,0,1"}}))));
}

TEST(MpiWindows, AStallNoticeNamesTheHolderOfALock)
{
    SKIP_WITHOUT_PRIVATE_NETWORK();
    for (const char *transport : {"shm", "tcp"}) {
        Job job = job_of(3, transport, "special_window_lock_is_never_released");
        job.launcher_options = {"--stall-after", "2"};
        job.time_limit = std::chrono::seconds(120);
        support::Process running(support::command_for(job));
        EXPECT_TRUE(running.await_output("waits in win_lock(exclusive, rank 0, held by rank 1) on ledger"))
            << running.err();
        kill(running.pid(), SIGTERM);
        running.finish();
    }
}

TEST(MpiWindows, ALockThatIsHeldAtFinalizeEndsTheWait)
{
    SKIP_WITHOUT_PRIVATE_NETWORK();
    for (const char *transport : {"shm", "tcp"}) {
        const Outcome outcome = run_job(job_of(3, transport, "special_window_lock_holder_finalizes"));
        EXPECT_THAT(outcome.out, HasSubstr("the wait for the lock has ended")) << outcome;
    }
}

TEST(MpiWindows, ALockHoldersDeathEndsTheWait)
{
    SKIP_WITHOUT_PRIVATE_NETWORK();
    for (const char *transport : {"shm", "tcp"}) {
        const Outcome outcome = run_job(job_of(3, transport, "special_window_lock_holder_dies"));
        EXPECT_THAT(outcome.out, HasSubstr("the wait for the lock has ended")) << outcome;
    }
}

TEST(RdmaMpiWindows, Work)
{
    expect_everything(2, "rdma");
}

TEST(RdmaMpiWindows, UseWritesReadsAndAtomics)
{
    SKIP_ON_IWARP("iWARP has no atomics");
    EXPECT_TRUE(succeeded(run_job(job_of(2, "rdma", "special_window_uses_the_card"))));
}

TEST(RdmaMpiWindows, StayAtomicBesideSharedMemory)
{
    SKIP_UNLESS_CI_RUN();
    EXPECT_TRUE(succeeded(run_job(job_of(4, "auto", "window_accumulates"))));
}

TEST(RdmaMpiWindows, WorkOnDemandBesideSharedMemory)
{
    SKIP_UNLESS_FULL_RUN();
    expect_everything(4, "auto", {{"RCOLL_CONNECT", "demand"}});
}

} // namespace
