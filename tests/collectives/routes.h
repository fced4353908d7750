/* The ways in which a job's ranks can be joined, and running scenarios over them. */
#pragma once

#include "tests/support/job.h"

#include <sstream>

namespace routes
{

using support::full_run;
using support::Words;

struct Route {
    std::string name;
    std::string transport;
    support::Environment environment = {};

    Route with(const std::string &variable, const std::string &value) const
    {
        Route changed = *this;
        changed.environment[variable] = value;
        return changed;
    }
};

inline const Route shm = {"shm", "shm"};
/* Otherwise the machine decides which of these two states a job is tested in. */
inline const Route shm_crowded = {"crowded", "shm", {{"RCOLL_PRETEND_CROWDED", "yes"}}};
inline const Route shm_uncrowded = {"uncrowded", "shm", {{"RCOLL_PRETEND_CROWDED", "no"}}};
inline const Route shm_without_boards = {"no_boards", "shm", {{"RCOLL_BOARDS", "0"}}};
inline const Route shm_without_cross_memory = {"no_cross_memory", "shm", {{"RCOLL_CROSS_MEMORY", "0"}}};
inline const Route tcp = {"tcp", "tcp"};
inline const Route block_hosts = {
    "block_hosts", "auto", {{"RCOLL_PRETEND_HOSTS", "0,0,1,1,2,2,3,3,4"}, {"RCOLL_PRETEND_CROWDED", "yes"}}};
inline const Route cyclic_hosts = {"cyclic_hosts", "auto", {{"RCOLL_PRETEND_HOSTS", "0,1"}}};
inline const Route uneven_hosts = {
    "uneven_hosts", "auto", {{"RCOLL_PRETEND_HOSTS", "0,0,0,1,2,2,1"}, {"RCOLL_PRETEND_CROWDED", "no"}}};
/* For 16 ranks: two NUMA nodes of two caches, filled in order or in turn. Then two hosts of two caches. */
inline const Route filled_caches =
    shm.with("RCOLL_PRETEND_HOSTS", "0.0.0,0.0.0,0.0.0,0.0.0,0.0.1,0.0.1,0.0.1,0.0.1,"
                                    "0.1.2,0.1.2,0.1.2,0.1.2,0.1.3,0.1.3,0.1.3,0.1.3");
inline const Route dealt_caches = shm.with("RCOLL_PRETEND_HOSTS", "0.0.0,0.1.2,0.0.1,0.1.3");
inline const Route hosts_of_caches =
    block_hosts.with("RCOLL_PRETEND_HOSTS", "0.0.0,0.0.0,0.0.0,0.0.0,0.0.1,0.0.1,0.0.1,0.0.1,"
                                            "1.0.0,1.0.0,1.0.0,1.0.0,1.0.1,1.0.1,1.0.1,1.0.1");

inline std::ostream &operator<<(std::ostream &stream, const Route &route)
{
    return stream << route.name;
}

inline std::string route_name(const testing::TestParamInfo<Route> &info)
{
    return info.param.name;
}

class OnRoute : public testing::TestWithParam<Route>
{
protected:
    void SetUp() override
    {
        if (GetParam().transport != "shm") {
            SKIP_WITHOUT_PRIVATE_NETWORK();
        }
    }
};

inline support::Job job_for(const Route &route, int ranks, const std::string &program,
                            const std::string &scenarios, const Words &options = {})
{
    support::Job job = {ranks, {support::built(program), scenarios}, route.transport, route.environment};
    job.program.insert(job.program.end(), options.begin(), options.end());
    /* With four ranks, each list of pretend hosts has both neighbours and strangers. */
    if (route.transport != "auto" || ranks >= 4)
        job.program.push_back("paths=" + (route.transport == "auto" ? "shm,tcp" : route.transport));
    job.time_limit = std::chrono::seconds(full_run() ? 3600 : 240);
    return job;
}

inline testing::AssertionResult passes(const Route &route, int ranks, const std::string &program,
                                       const std::string &scenarios, const Words &options = {})
{
    support::Outcome outcome = run_job(job_for(route, ranks, program, scenarios, options));
    bool passed = succeeded(outcome);
    std::istringstream names(scenarios);
    for (std::string name; std::getline(names, name, ',');)
        passed = passed && outcome.out.find("passed " + name + "\n") != std::string::npos;
    if (passed)
        return testing::AssertionSuccess();
    return testing::AssertionFailure()
           << ranks << " ranks, " << testing::PrintToString(route.environment) << ", " << scenarios << " "
           << testing::PrintToString(options) << ": " << outcome;
}

} // namespace routes
