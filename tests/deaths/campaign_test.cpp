/* Runs the jobs of campaign.c until enough ranks have been killed. TEST_KILLS sets that number for each path,
 * and TEST_SEED the seed of the first job. */
#include "tests/collectives/routes.h"
#include "tests/failures/jobs.h"

#include <set>

namespace
{

using namespace routes;
using failures::lines_with;

long setting(const char *name, long otherwise)
{
    const char *text = std::getenv(name);
    return text != nullptr && *text != '\0' ? std::stol(text) : otherwise;
}

Route on_demand(Route route)
{
    route.name += "_on_demand";
    return route.with("RCOLL_CONNECT", "demand");
}

std::vector<Route> paths()
{
    const Route rdma = {"rdma", "rdma"};
    if (support::in_guest())
        return {{"rdma_and_shm", "auto"}, on_demand(rdma)};
    return {shm_crowded, shm_uncrowded, tcp, on_demand(tcp), on_demand(uneven_hosts)};
}

long kills_wanted()
{
    if (support::in_guest())
        return setting("TEST_KILLS", full_run() ? 50 : 3);
    return setting("TEST_KILLS", full_run() ? 2000 : 20);
}

class Campaign : public OnRoute
{
protected:
    static support::Outcome run(long seed, int ranks, int victims, const std::string &of_what,
                                const Words &options)
    {
        support::Job job = {ranks,
                            {support::built("tests/deaths/campaign"), std::to_string(seed),
                             std::to_string(victims), support::in_guest() ? "30" : "1", of_what},
                            GetParam().transport,
                            GetParam().environment,
                            options};
        job.launcher_options.insert(job.launcher_options.end(), {"--with-ft", "ulfm", "--quiet"});
        job.environment["RCOLL_PROGRESS_THREAD"] = seed % 5 == 0 ? "0" : "1";
        job.environment["RCOLL_CROSS_MEMORY"] = seed % 7 == 0 ? "0" : "1";
        job.time_limit = std::chrono::seconds(support::in_guest() ? 240 : 120);
        return run_job(job);
    }

    static void expect_one_history(const support::Outcome &outcome, int survivors)
    {
        ASSERT_TRUE(succeeded(outcome));
        ASSERT_EQ(lines_with(outcome.out, "survived ").size(), survivors) << outcome;
        ASSERT_THAT(lines_with(outcome.err, "check failed"), testing::IsEmpty()) << outcome;
        std::set<std::string> histories;
        for (const std::string &line : lines_with(outcome.out, " "))
            histories.insert(line.substr(line.find(' ')));
        ASSERT_EQ(histories.size(), 1) << outcome;
    }
};

TEST_P(Campaign, HasNoHangAndNoWrongResult)
{
    const Words guests = {"-H", "node0,node1", "--map", "cyclic", "--start-timeout", "150"};
    long kills = 0;
    long jobs = 0;
    for (long seed = setting("TEST_SEED", 1); kills < kills_wanted(); seed++, jobs++) {
        SCOPED_TRACE("to run this job again, set TEST_SEED=" + std::to_string(seed));
        int ranks = support::in_guest() ? 6 : 6 + (int)(seed % 4) * 3;
        int victims = ranks - 1 - (int)(seed % 3);
        support::Outcome outcome = run(seed, ranks, victims, "ranks", support::in_guest() ? guests : Words{});
        ASSERT_NO_FATAL_FAILURE(expect_one_history(outcome, ranks - victims));
        /* A victim that crashes ends too, but not by that signal. */
        size_t killed = lines_with(outcome.err, "was killed by signal 9").size();
        ASSERT_EQ(lines_with(outcome.out, " ").size() + killed, ranks) << outcome;
        ASSERT_EQ(lines_with(outcome.err, "rdmarun: ").size(), killed) << outcome;
        kills += (long)killed;
    }
    std::cout << kills << " kills in " << jobs << " jobs\n";
}

using CampaignOfHosts = Campaign;

TEST_P(CampaignOfHosts, HasNoHangAndNoWrongResult)
{
    long kills = 0;
    long jobs = 0;
    for (long seed = setting("TEST_SEED", 1); kills * 10 < kills_wanted(); seed++, jobs++) {
        SCOPED_TRACE("to run this job again, set TEST_SEED=" + std::to_string(seed));
        support::Outcome outcome = run(seed, 12, 3, "hosts", {"-launcher", "fork", "-H", "a:3,b:3,c:3,d:3"});
        ASSERT_NO_FATAL_FAILURE(expect_one_history(outcome, 3));
        kills += (long)lines_with(outcome.err, "died with the host").size();
    }
    std::cout << kills << " hosts lost in " << jobs << " jobs\n";
}

INSTANTIATE_TEST_SUITE_P(, CampaignOfHosts,
                         testing::Values(Route{"mesh", "auto"}, on_demand({"tree", "auto"})), route_name);
INSTANTIATE_TEST_SUITE_P(, Campaign, testing::ValuesIn(paths()), route_name);

} // namespace
