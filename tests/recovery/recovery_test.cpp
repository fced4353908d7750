#include "tests/support/job.h"
#include "tests/support/scratch.h"

#include <gmock/gmock.h>
#include <set>
#include <sstream>

using namespace support;
using testing::HasSubstr;
using testing::Not;

namespace
{

const Words tolerant = {"--with-ft", "ulfm"};

Words program(const std::string &scenario)
{
    return {built("tests/recovery/recovery_ranks"), scenario};
}

Words lines_starting(const std::string &start, const std::string &text)
{
    Words found;
    std::istringstream lines(text);
    for (std::string line; std::getline(lines, line);)
        if (line.rfind(start, 0) == 0)
            found.push_back(line);
    return found;
}

Outcome expect_survivors(const Job &job, int survivors)
{
    Outcome outcome = run_job(job);
    EXPECT_TRUE(succeeded(outcome));
    EXPECT_THAT(outcome.err, Not(HasSubstr("check failed")));
    EXPECT_EQ(lines_starting("survived", outcome.out).size(), survivors) << outcome;
    return outcome;
}

struct Case {
    std::string name;
    int ranks, survivors;
};

std::ostream &operator<<(std::ostream &stream, const Case &shown)
{
    return stream << shown.name;
}

class Scenario : public testing::TestWithParam<Case>
{
protected:
    static void run_with(const std::string &transport, const Environment &environment)
    {
        const Case &scenario = GetParam();
        expect_survivors({scenario.ranks, program(scenario.name), transport, environment, tolerant},
                         scenario.survivors);
    }
};

TEST_P(Scenario, OverSharedMemory)
{
    run_with("shm", {{"RCOLL_PRETEND_CROWDED", "yes"}});
    if (ci_run())
        run_with("shm", {{"RCOLL_PRETEND_CROWDED", "no"}});
}

TEST_P(Scenario, OverTcp)
{
    SKIP_WITHOUT_PRIVATE_NETWORK();
    run_with("tcp", {{"RCOLL_CONNECT", "demand"}});
    if (ci_run())
        run_with("tcp", {{"RCOLL_CONNECT", "mesh"}});
}

INSTANTIATE_TEST_SUITE_P(Recovery, Scenario,
                         testing::Values(Case{"messages", 3, 2}, Case{"wildcards", 3, 2},
                                         Case{"threads", 3, 2}, Case{"collectives", 5, 4},
                                         Case{"creations", 5, 4}, Case{"revoking", 4, 4},
                                         Case{"revoker_dies", 7, 6}, Case{"helpers", 3, 2},
                                         Case{"agreeing", 5, 4}, Case{"shrinking", 6, 2},
                                         Case{"between_groups", 5, 4}, Case{"repeating", 4, 3},
                                         Case{"repeating_in_vain", 2, 2}, Case{"aborting", 4, 2}),
                         [](const auto &info) { return info.param.name; });

TEST(Recovery, ARankThatHasLeftStillAnswersForAnAgreement)
{
    Outcome outcome = expect_survivors(
        {5, program("agreeing_and_leaving"), "shm", {{"RCOLL_PROGRESS_THREAD", "no"}}, tolerant}, 4);
    Words decisions = lines_starting("decided", outcome.out);
    EXPECT_EQ(decisions.size(), 4);
    EXPECT_EQ(std::set(decisions.begin(), decisions.end()).size(), 1) << outcome;
}

TEST(Recovery, CallsWorkWithAndWithoutFaultTolerance)
{
    for (int ranks : {1, 3}) {
        EXPECT_THAT(expect_survivors({ranks, program("without_deaths")}, ranks).out,
                    HasSubstr("MPIX_FT is 0"));
        EXPECT_THAT(expect_survivors({ranks, program("without_deaths"), "shm", {}, tolerant}, ranks).out,
                    HasSubstr("MPIX_FT is 1"));
    }
    expect_survivors({3, program("revoking")}, 3);
}

TEST(Recovery, TheLauncherSetsTheInitialErrorHandler)
{
    expect_survivors(
        {2, program("initial_handler"), "shm", {}, {"--initial-errhandler", "mpi_errors_return"}}, 2);
    EXPECT_NE(run_job({1, program("initial_handler")}).status, 0);
}

TEST(Recovery, ReportsAndTracesWaitForNoDeadRank)
{
    Scratch folder;
    for (const char *scenario : {"messages", "threads"})
        expect_survivors(
            {3, program(scenario), "shm", {}, {"--with-ft", "ulfm", "--report", "--trace", folder / "trace"}},
            2);
}

TEST(Recovery, TheExampleSolverGetsTheSameAnswerAfterLosingRanks)
{
    const std::string solver = built("examples/survivor"), answer = "after 4000 steps, the largest error is ";
    Words alone = lines_starting(answer, run_job({1, {solver}}).out);
    ASSERT_EQ(alone.size(), 1);
    EXPECT_LT(std::stod(alone[0].substr(answer.size())), 1e-6);
    Outcome outcome = run_job({5, {solver, "3", "0", "2"}, "shm", {}, tolerant});
    EXPECT_TRUE(succeeded(outcome));
    EXPECT_THAT(outcome.out, HasSubstr("4 ranks go back to step 200\n"));
    EXPECT_THAT(outcome.out, HasSubstr("2 ranks go back to step 800\n"));
    EXPECT_EQ(lines_starting(answer, outcome.out), alone);
}

TEST(Recovery, AgreeingWithARankThatHasFinalizedFails)
{
    Outcome outcome = run_job({3, program("agreeing_with_nobody")});
    EXPECT_EQ(lines_starting("rank 1 on ", outcome.out).size(), 2) << outcome;
    EXPECT_THAT(outcome.out, HasSubstr("finalized while rank 0"));
}

} // namespace
