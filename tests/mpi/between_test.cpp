/* What the ordinary cases of intercommunicators, partitions and generalised requests leave out: other
 * transports, many ranks, mistakes and stalls. */
#include "tests/support/job.h"

#include <gmock/gmock.h>

using namespace support;
using testing::AllOf;
using testing::HasSubstr;

namespace
{

Job job_for(const std::string &name, int ranks, const std::string &transport = "shm")
{
    return {ranks, {built("tests/mpi/mpi_ranks"), name}, transport};
}

TEST(Intercommunicators, CollectivesRunOverTcp)
{
    SKIP_WITHOUT_PRIVATE_NETWORK();
    EXPECT_TRUE(succeeded(run_job(job_for("intercommunicator_collectives", 3, "tcp"))));
    EXPECT_TRUE(succeeded(run_job(job_for("disconnect_waits_for_freed_requests", 3, "tcp"))));
    EXPECT_TRUE(succeeded(run_job(
        job_for("five_ranks_intercommunicator_reductions_have_the_bits_of_the_sending_group", 5, "tcp"))));
}

TEST(Intercommunicators, CollectivesRunAmongManyRanks)
{
    SKIP_UNLESS_CI_RUN();
    SKIP_WITHOUT_PRIVATE_NETWORK();
    for (const char *transport : {"shm", "tcp"})
        EXPECT_TRUE(
            succeeded(run_job(job_for("special_intercommunicator_collectives_among_many", 19, transport))))
            << transport;
}

TEST(Intercommunicators, CollectivesGoOnWhileTheProgramComputes)
{
    EXPECT_TRUE(succeeded(run_job(job_for("special_intercommunicator_collective_goes_on_unattended", 3))));
}

std::string complaint_about(const std::string &mistake)
{
    Job job = job_for("special_intercommunicator_mistake", 3);
    job.environment = {{"MISTAKE", mistake}};
    Outcome outcome = run_job(job);
    EXPECT_NE(outcome.status, 0) << mistake;
    return outcome.err;
}

TEST(Intercommunicators, MismatchesAreNamed)
{
    EXPECT_THAT(complaint_about("count"), AllOf(HasSubstr("bcast(8 bytes, root 0 of the second group)"),
                                                HasSubstr("bcast(4 bytes, root 0 of the second group)")));
    EXPECT_THAT(complaint_about("operator"),
                AllOf(HasSubstr("allreduce(1 x int32, sum)"), HasSubstr("allreduce(1 x int32, max)")));
    EXPECT_THAT(complaint_about("blocks"),
                HasSubstr("allgather(8 bytes from the first group, 4 from the second)"));
}

TEST(Intercommunicators, MistakesWithRootsDoNotHang)
{
    SKIP_UNLESS_CI_RUN();
    EXPECT_THAT(complaint_about("no_root"), HasSubstr("rank 2 sent nothing but rank 0 expected 4 bytes"));
    EXPECT_THAT(complaint_about("no_roots"), AllOf(HasSubstr("first group"), HasSubstr("second group")));
    EXPECT_THAT(complaint_about("wrong_root"), HasSubstr("of the second group"));
    /* The call is named only if a peer's history comes in time, which a loaded machine may prevent. */
    EXPECT_THAT(complaint_about("collective"),
                testing::AnyOf(HasSubstr("gather(another root of the second group)"),
                               HasSubstr("in some collective before barrier")));
}

TEST(Partitions, RunOverTcp)
{
    SKIP_WITHOUT_PRIVATE_NETWORK();
    for (const char *name :
         {"partitions_may_differ_between_the_sides", "partitions_travel_as_soon_as_they_are_ready",
          "partitioned_messages_match_in_the_order_of_their_init_calls", "partitioned_messages_at_the_edges",
          "partitions_are_made_ready_by_threads", "special_partitions_go_on_unattended"})
        EXPECT_TRUE(succeeded(run_job(job_for(name, 2, "tcp")))) << name;
}

TEST(Partitions, GoOnWhileTheProgramComputes)
{
    EXPECT_TRUE(succeeded(run_job(job_for("special_partitions_go_on_unattended", 2))));
}

TEST(Partitions, AReceiveFailsIfItsSenderFinalizes)
{
    EXPECT_THAT(run_job(job_for("special_partitioned_sender_finalizes", 2)).err,
                HasSubstr("finalized while rank 1"));
}

Command stalling(const std::string &name, int ranks)
{
    Job job = job_for(name, ranks);
    job.environment = {{"RCOLL_STALL_AFTER", "0.2"}};
    return command_for(job);
}

TEST(Partitions, AStallNamesThePartitionThatIsNotReady)
{
    Process job(stalling("special_partition_is_never_ready", 1));
    EXPECT_TRUE(job.await_output("psend(to rank 0, tag 0, partition 1 is not ready) on world")) << job.err();
}

Outcome run_with_timeout(const std::string &name)
{
    Job job = job_for(name, 1);
    job.environment = {{"RCOLL_TIMEOUT", "0.2"}};
    return run_job(job);
}

TEST(Partitions, AWaitForOneThatIsNotReadyTimesOut)
{
    EXPECT_TRUE(succeeded(run_with_timeout("special_unready_partitions_time_out")));
}

TEST(GeneralisedRequests, DoNotKeepAMessageFromTimingOut)
{
    EXPECT_THAT(run_with_timeout("special_message_beside_a_generalised_request_never_comes").err,
                HasSubstr("(RCOLL_TIMEOUT) in recv(from rank 0, tag 0)"));
}

TEST(Tasks, TimeOutWhileTheyWaitTheirTurn)
{
    EXPECT_TRUE(succeeded(run_with_timeout("special_task_waits_its_turn_behind_a_late_message")));
}

TEST(GeneralisedRequests, AStallSaysWhatIsWaitedFor)
{
    Process job(stalling("special_generalised_request_is_never_completed", 1));
    EXPECT_TRUE(job.await_output("in a generalised request (MPI_Grequest_complete)")) << job.err();
}

TEST(GeneralisedRequests, AreCompletedByThreadsOverTcp)
{
    SKIP_WITHOUT_PRIVATE_NETWORK();
    for (const char *name :
         {"generalised_requests_are_completed_by_other_threads", "steps_of_many_tasks_run_one_at_a_time"})
        EXPECT_TRUE(succeeded(run_job(job_for(name, 2, "tcp")))) << name;
}

} // namespace
