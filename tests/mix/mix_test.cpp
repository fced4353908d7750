/* Runs the random mix of mix.h on every path, with and without threads. TEST_SEED=N picks another mix. */
#include "tests/support/job.h"

#include <cstdlib>

namespace
{

struct Path {
    std::string name;
    int ranks;
    std::string transport;
    support::Environment environment;
    std::string peers_of_rank_0; /* the path to each, which shows that the job ran as it was meant to */
};

std::ostream &operator<<(std::ostream &stream, const Path &path)
{
    return stream << path.name;
}

std::vector<Path> paths()
{
    /* Between guests, all that is not named here keeps its default. */
    if (support::in_guest())
        return {{"rdma", 4, "auto", {}, "shm rdma rdma"},
                {"rdma_on_demand", 4, "rdma", {{"RCOLL_CONNECT", "demand"}}, "rdma rdma rdma"}};
    return {
        {"shm_crowded", 5, "shm", {{"RCOLL_PRETEND_CROWDED", "yes"}}, "shm shm shm shm"},
        {"shm_uncrowded", 4, "shm", {{"RCOLL_PRETEND_CROWDED", "no"}}, "shm shm shm"},
        {"shm_few_credits",
         3,
         "shm",
         {{"RCOLL_UNEXPECTED_BYTES", "32K"}, {"RCOLL_CROSS_MEMORY", "0"}},
         "shm shm"},
        {"tcp", 3, "tcp", {}, "tcp tcp"},
        {"no_progress_thread",
         4,
         "auto",
         {{"RCOLL_PROGRESS_THREAD", "0"}, {"RCOLL_PRETEND_HOSTS", "0,0,1,1"}},
         "shm tcp tcp"},
        {"pretend_hosts",
         5,
         "auto",
         {{"RCOLL_PRETEND_HOSTS", "0,0,1,1,1"}, {"RCOLL_PRETEND_CROWDED", "no"}},
         "shm tcp tcp tcp"},
    };
}

class Mix : public testing::TestWithParam<Path>
{
protected:
    void SetUp() override
    {
        if (GetParam().transport != "shm" && !support::in_guest())
            SKIP_WITHOUT_PRIVATE_NETWORK();
    }

    static void expect_to_pass(int threads)
    {
        const Path &path = GetParam();
        const char *chosen = std::getenv("TEST_SEED");
        std::string seed = chosen != nullptr && *chosen != '\0' ? chosen : "1";
        int rounds = (support::in_guest() ? 6 : 24) * (support::full_run() ? 25 : 1) / threads;
        support::Job job = {
            path.ranks,
            {support::built("tests/mix/mix_ranks"), seed, std::to_string(rounds), std::to_string(threads)},
            path.transport,
            path.environment};
        if (support::in_guest())
            job.launcher_options = {"--hosts", "node0:2,node1:2", "--start-timeout", "150"};
        job.time_limit = std::chrono::seconds(support::full_run() ? 1800 : 240);

        SCOPED_TRACE("to run this mix again, set TEST_SEED=" + seed);
        support::Outcome outcome = run_job(job);
        EXPECT_TRUE(succeeded(outcome));
        EXPECT_EQ(outcome.out, path.peers_of_rank_0 + " passed\n");
    }
};

TEST_P(Mix, WithOneThread)
{
    expect_to_pass(1);
}

TEST_P(Mix, WithThreads)
{
    expect_to_pass(3);
}

INSTANTIATE_TEST_SUITE_P(, Mix, testing::ValuesIn(paths()), testing::PrintToStringParamName());

} // namespace
