/* Stalls, timeouts, and ranks that leave or die while others wait. */
#include "tests/failures/jobs.h"

#include <csignal>
#include <filesystem>

namespace failures
{
namespace
{

struct Scenario {
    int ranks;
    std::string wait, how;
    Words patterns; /* PID stands for the absent rank's */
};

class Waiting : public OnEachPath
{
protected:
    /* Both guests see the folder that the test started in. */
    const std::string release = std::filesystem::current_path() / ("released." + std::to_string(getpid()));

    void TearDown() override { std::filesystem::remove(release); }
    void let_the_late_rank_go() const { ASSERT_TRUE(succeeded(support::run({{"touch", release}}))); }

    std::list<Process> start(const std::vector<Scenario> &scenarios, const Words &options,
                             const Words &wrapper = {}) const
    {
        std::list<Process> jobs;
        for (const Scenario &scenario : scenarios)
            jobs.emplace_back(job(scenario.ranks, {"absent", scenario.wait, scenario.how, release},
                                  GetParam(), options, wrapper));
        return jobs;
    }

    static void expect_patterns(const Scenario &scenario, const std::string &text, const std::string &pid)
    {
        for (std::string pattern : scenario.patterns) {
            if (size_t at = pattern.find("PID"); at != std::string::npos)
                pattern.replace(at, 3, "\\(pid " + pid + "\\)");
            EXPECT_THAT(text, ContainsRegex(pattern)) << scenario.wait << ' ' << scenario.how;
        }
    }

    /* On a loaded machine start-up may stall too, so it is the notice about the scenario that counts. */
    void expect_notices(const std::vector<Scenario> &scenarios, const Words &wrapper) const
    {
        std::list<Process> jobs = start(scenarios, {"--stall-after", patience(2)}, wrapper);
        auto running = jobs.begin();
        for (const Scenario &scenario : scenarios)
            EXPECT_TRUE(running++->await_output(scenario.patterns[0]))
                << scenario.wait << ' ' << scenario.how;
        sleep(2); /* time for a second notice, which must not come */
        let_the_late_rank_go();
        running = jobs.begin();
        for (const Scenario &scenario : scenarios) {
            std::string err = running->err();
            size_t blame = err.rfind("stall: ", err.find(scenario.patterns[0]));
            std::string notice = blame == std::string::npos ? err : err.substr(blame);
            if (scenario.how != "late")
                kill(running->pid(), SIGTERM);
            Outcome outcome = running++->finish();
            expect_patterns(
                {0, scenario.wait, scenario.how, {scenario.patterns.begin() + 1, scenario.patterns.end()}},
                notice, absent_pid(outcome.out));
            EXPECT_EQ(lines_with(notice, "stall: ").size(), 1) << notice;
            EXPECT_LE(lines_with(notice, "has not arrived").size(), 1) << notice;
            EXPECT_EQ(outcome.status, scenario.how == "late" ? 0 : 128 + SIGTERM) << outcome;
        }
    }

    /* Long enough for start-up, which an emulated machine takes slowly. */
    static std::string patience(int seconds)
    {
        return std::to_string(support::in_guest() ? 8 + seconds : seconds);
    }

    /* Over RDMA, work to a dead process may fail long before a slow host reports the death. */
    static std::string ended()
    {
        return GetParam() == "rdma" ? "(has ended|cannot be reached)" : "ended without finalizing";
    }

    /* A scenario's first pattern is plain text, which its notice must contain. The others are regular
     * expressions. */
    static std::vector<Scenario> stalls()
    {
        std::string after_barrier = " PID has not arrived: it last called barrier\\(\\), call 1 on world\n";
        std::vector<Scenario> scenarios = {
            {3,
             "allreduce",
             "late",
             {"ranks 0-1 wait in allreduce(8 x int32, sum), call 2 on world",
              "rank [01] has waited [0-9.]+ s in allreduce", "rank 2 on [^ ]+" + after_barrier}},
            {3,
             "chain",
             "stops",
             {"waits in recv(from rank 1, tag 7) on world", "waits in recv\\(from rank 2",
              "rank 2 on [^ ]+ PID has not arrived: it is stopped, and last called barrier"}},
        };
        if (support::in_guest())
            return scenarios;
        scenarios.insert(
            scenarios.end(),
            {
                {2,
                 "any_source",
                 "late",
                 {"waits in probe(from any rank, any tag)", "rank 1 on [^ ]+" + after_barrier}},
                {2,
                 "send",
                 "late",
                 {"waits in send(4194304 bytes to rank 1, tag 7)", "rank 1 on [^ ]+" + after_barrier}},
                {2,
                 "tests",
                 "late",
                 {"waits in ibarrier(), call 2 on world", "rank 1 on [^ ]+" + after_barrier}},
                {2,
                 "signal_tests",
                 "late",
                 {"waits in signal_wait(signal 0, at least 1)",
                  "rank 1 on [^ ]+ PID has not arrived: it last called barrier"}},
                {3,
                 "part",
                 "late",
                 {"waits in igather(4 bytes, root 1), call 1 on communicator 0.1",
                  "rank 2 on [^ ]+ PID has not arrived: it last called comm_dup"}},
                {3, "finalize", "late", {"ranks 0-1 wait in finalize", "rank 2 on [^ ]+" + after_barrier}},
                {3,
                 "init",
                 "late",
                 {"not called init", "rank [02] has waited [0-9.]+ s in init",
                  "rank 1 on .*has not called init"}},
                {2,
                 "deadlock",
                 "",
                 {"which suggests a deadlock", "rank 0 on .* waits in recv\\(from rank 1",
                  "rank 1 on .* waits in recv\\(from rank 0"}},
            });
        return scenarios;
    }

    /* Every rank that waits gets the error and exits with 3, but the launcher may stop it first. */
    void expect_errors(const std::vector<Scenario> &scenarios, const Words &options, int status,
                       const std::string &launcher_message) const
    {
        std::list<Process> jobs = start(scenarios, options);
        auto running = jobs.begin();
        for (const Scenario &scenario : scenarios) {
            Outcome outcome = running++->finish();
            EXPECT_EQ(outcome.status, status) << outcome;
            EXPECT_THAT(lines_with(outcome.err, ""), testing::ElementsAre(ContainsRegex(launcher_message)));
            expect_patterns(scenario, outcome.out, absent_pid(outcome.out));
        }
    }
};

TEST_P(Waiting, OneNoticeBlamesTheAbsentRank)
{
    expect_notices(stalls(), {});
}

TEST_P(Waiting, RanksGiveTheNoticeUnderOtherLaunchers)
{
    expect_notices(stalls(), without_rdmaruns_help());
}

TEST_P(Waiting, TimeoutFailsTheCallAndNamesTheCulprit)
{
    std::string timed_out = "TIMEOUT: rank [0-9] timed out after [0-9]+ s \\(RCOLL_TIMEOUT\\) in ";
    std::string stopped = "; rank 2 on [^ ]+ PID has not arrived: it is stopped, and last called barrier";
    std::vector<Scenario> scenarios = {{3, "long_allreduce", "stops", {timed_out + "allreduce.*" + stopped}}};
    if (!support::in_guest())
        scenarios.insert(
            scenarios.end(),
            {
                {3, "chain", "stops", {timed_out + "recv.*" + stopped}},
                {2, "tests", "late", {timed_out + "ibarrier.*; rank 1 on .* last called barrier"}},
                {2, "signal_tests", "late", {timed_out + "signal_wait.*; rank 1 on .* last called barrier"}},
                {3, "finalize", "stops", {timed_out + "finalize" + stopped}},
                {2, "init", "late", {timed_out + "init; rank 1 on [^ ]+ has not called init"}},
            });
    expect_errors(scenarios, {"--timeout", patience(4)}, 3, "exited with status 3");
}

TEST_P(Waiting, ASendThatTimedOutIsNeverRead)
{
    std::list<Process> jobs = start({{2, "send", "late", {}}}, {"--timeout", patience(3)});
    ASSERT_TRUE(jobs.front().await_output("0 TIMEOUT: ")) << jobs.front().out();
    let_the_late_rank_go();
    Outcome outcome = jobs.front().finish();
    EXPECT_EQ(outcome.status, 3) << outcome;
    EXPECT_THAT(outcome.out, ContainsRegex("\n1 (TIMEOUT|PEER): "));
}

TEST_P(Waiting, ARankThatFinalizesEndsTheWait)
{
    std::string both = "PEER: rank [12] on [^ ]+ finalized while rank [01] on [^ ]+ still waits for it";
    expect_errors({{3, "allreduce", "finalizes", {both}},
                   {2, "chain", "finalizes", {both}},
                   {2, "any_source", "finalizes", {both}},
                   {2, "send", "finalizes", {both + " to receive"}},
                   {2, "tests", "finalizes", {both}}},
                  {}, 3, "exited with status 3");
}

TEST_P(Waiting, TheLauncherAndTheSurvivorsNameTheFirstCause)
{
    Words grace = {"--grace", "20"};
    Words both = {"0 PEER: rank 2 on [^ ]+ " + ended(), "1 PEER: rank 2 on [^ ]+ " + ended()};
    expect_errors({{3, "allreduce", "exits", both}, {3, "finalize", "exits", both}}, grace, 1,
                  "rank 2 on [^ ]+ exited without finalizing");
    expect_errors({{3, "long_allreduce", "fails", both}}, grace, 9, "rank 2 on [^ ]+ exited with status 9");
    /* In init only the launcher knows of the death, so the others have nothing to show. */
    expect_errors({{3, "init", "dies", {}}}, {}, 137, "rank 1 on [^ ]+ was killed by signal 9");
}

TEST_P(Waiting, EveryPendingCallGetsTheFirstCause)
{
    Outcome outcome = support::run(job(4, {"absent", "requests", "dies"}, GetParam(), {"--grace", "60"}));
    EXPECT_EQ(outcome.status, 137) << outcome;
    EXPECT_THAT(lines_with(outcome.err, ""),
                testing::ElementsAre(ContainsRegex("rank 3 on .* killed by signal 9")));
    Words errors = lines_with(outcome.out, ": ");
    EXPECT_EQ(errors.size(), 3 * 5) << outcome;
    EXPECT_THAT(errors, testing::Each(ContainsRegex("^[0-2] PEER: rank 3 on [^ ]+ " + ended())));
}

ON_EACH_PATH(Waiting);

TEST(Slow, WorkBetweenTestsIsNoWaitAndAWaitTakesUnderTwoPercentOfACpu)
{
    Process resting(job(2, {"absent", "rest"}, "shm"));
    Outcome outcome = support::run(job(1, {"absent", "computing"}, "shm",
                                       {"--stall-after", "1", "--timeout", "1"}, without_rdmaruns_help()));
    EXPECT_TRUE(succeeded(outcome));
    EXPECT_EQ(outcome.err, "");
    EXPECT_TRUE(succeeded(resting.finish()));
}

} // namespace
} // namespace failures
