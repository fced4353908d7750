/* Makes each allocation of a short program fail in turn. The job must end with the right result or with an
 * error that says what could not be had. It must never hang, crash or give a wrong result. */
#include "tests/support/job.h"

#include <deque>
#include <gmock/gmock.h>

namespace
{

using support::Outcome;
using testing::HasSubstr;
using testing::Not;

constexpr size_t jobs_at_once = 4;

/* A transport, and a part of the program. */
class Allocations : public testing::TestWithParam<std::tuple<std::string, std::string>>
{
protected:
    void SetUp() override
    {
        if (transport() != "shm")
            SKIP_WITHOUT_PRIVATE_NETWORK();
    }

    static std::string transport() { return std::get<0>(GetParam()); }
    static std::string part() { return std::get<1>(GetParam()); }

    support::Command failing(int rank, int number) const
    {
        support::Job job = {2,
                            {support::built("tests/allocation/allocation_ranks"), part(),
                             std::to_string(rank), std::to_string(number)},
                            transport(),
                            environment};
        job.time_limit = std::chrono::seconds(60);
        return command_for(job);
    }

    static void expect_result_or_clear_error(int number, const Outcome &outcome)
    {
        SCOPED_TRACE("allocation " + std::to_string(number) + ": " + testing::PrintToString(outcome));
        EXPECT_FALSE(outcome.timed_out);
        EXPECT_LT(outcome.status, 128);
        EXPECT_THAT(outcome.err, Not(HasSubstr("check failed")));
        if (outcome.status != 0) {
            EXPECT_THAT(outcome.err, testing::ContainsRegex("(out of|no) memory|[Cc]annot (allocate|grow)"));
        }
    }

    /* Returns how many of the jobs had an allocation fail. The count can vary with the timing of messages. */
    int fail_in_turn(int rank, int count, int step) const
    {
        std::deque<support::Process> jobs;
        int failures = 0;
        int next = 1;
        for (int number = 1; number <= count; number += step) {
            for (; next <= count && jobs.size() < jobs_at_once; next += step)
                jobs.emplace_back(failing(rank, next));
            Outcome outcome = jobs.front().finish();
            jobs.pop_front();
            expect_result_or_clear_error(number, outcome);
            failures += outcome.out.find(" fails; ") != std::string::npos;
        }
        return failures;
    }

    support::Environment environment;
};

TEST_P(Allocations, FailInTurn)
{
    int failures = 0;
    for (int rank : {0, 1}) {
        SCOPED_TRACE("rank " + std::to_string(rank));
        Outcome clean = support::run(failing(rank, 0));
        ASSERT_TRUE(succeeded(clean));
        int count = std::stoi(clean.out);
        /* TCP and the topologies mostly repeat what the other jobs do, so a short run takes a sample. */
        bool sampled = !support::full_run() && (transport() != "shm" || part() == "topologies");
        failures += fail_in_turn(rank, count, sampled ? 13 : 1);
    }
    EXPECT_GT(failures, 0);
}

INSTANTIATE_TEST_SUITE_P(
    , Allocations,
    testing::Combine(testing::Values("shm", "tcp"),
                     testing::Values("init", "messages", "cancel", "collectives", "communicators",
                                     "topologies", "windows", "finalize")),
    [](const auto &row) { return std::get<0>(row.param) + "_" + std::get<1>(row.param); });

class LateReport : public Allocations
{
};

/* The other rank may have finished init, and must not end the job before this one has given the cause. */
TEST_P(LateReport, OfAFailedInitIsNotLost)
{
    environment = {{"RCOLL_INITIAL_ERRHANDLER", "mpi_errors_return"}};
    Outcome clean = support::run(failing(1, 0));
    ASSERT_TRUE(succeeded(clean));
    EXPECT_GT(fail_in_turn(1, std::stoi(clean.out), 1), 0);
}

INSTANTIATE_TEST_SUITE_P(, LateReport,
                         testing::Combine(testing::Values("shm", "tcp"), testing::Values("init")),
                         [](const auto &row) { return std::get<0>(row.param); });

} // namespace
