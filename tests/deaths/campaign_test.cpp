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

using Campaign = OnRoute;

TEST_P(Campaign, HasNoHangAndNoWrongResult)
{
    long kills = 0;
    long jobs = 0;
    for (long seed = setting("TEST_SEED", 1); kills < kills_wanted(); seed++, jobs++) {
        int ranks = support::in_guest() ? 6 : 6 + (int)(seed % 4) * 3;
        int victims = ranks - 1 - (int)(seed % 3);
        support::Job job = {
            ranks,
            {support::built("tests/deaths/campaign"), std::to_string(seed), std::to_string(victims)},
            GetParam().transport,
            GetParam().environment,
            {"--with-ft", "ulfm", "--quiet"}};
        job.environment["RCOLL_PROGRESS_THREAD"] = seed % 5 == 0 ? "0" : "1";
        job.environment["RCOLL_CROSS_MEMORY"] = seed % 7 == 0 ? "0" : "1";
        if (support::in_guest()) {
            job.program.push_back("30");
            job.launcher_options.insert(job.launcher_options.end(),
                                        {"-H", "node0,node1", "--map", "cyclic", "--start-timeout", "150"});
            job.time_limit = std::chrono::seconds(240);
        }
        SCOPED_TRACE("to run this job again, set TEST_SEED=" + std::to_string(seed));
        support::Outcome outcome = run_job(job);
        ASSERT_TRUE(succeeded(outcome));

        /* A rank that fails a check ends too, but is not killed. */
        size_t killed = lines_with(outcome.err, "was killed by signal 9").size();
        Words finishers = lines_with(outcome.out, " ");
        ASSERT_EQ(lines_with(outcome.out, "survived ").size(), ranks - victims) << outcome;
        ASSERT_EQ(finishers.size() + killed, ranks) << outcome;
        ASSERT_EQ(lines_with(outcome.err, "rdmarun: ").size(), killed) << outcome;
        std::set<std::string> histories;
        for (const std::string &line : finishers)
            histories.insert(line.substr(line.find(' ')));
        ASSERT_EQ(histories.size(), 1) << outcome;
        kills += (long)killed;
    }
    std::cout << kills << " kills in " << jobs << " jobs\n";
}

INSTANTIATE_TEST_SUITE_P(, Campaign, testing::ValuesIn(paths()), route_name);

} // namespace
