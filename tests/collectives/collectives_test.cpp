#include "tests/collectives/routes.h"
#include "tests/support/scratch.h"

#include <fstream>
#include <gmock/gmock.h>
#include <set>

extern "C" {
#include "runtime/job/locality.h"
}

namespace
{

using namespace routes;
using support::built;
using support::Outcome;
using support::succeeded;
using testing::HasSubstr;

const char *const program = "tests/collectives/collective_ranks";

size_t occurrences(const std::string &text, const std::string &words)
{
    size_t count = 0;
    for (size_t at = 0; (at = text.find(words, at)) != std::string::npos; at++)
        count++;
    return count;
}

/* ---- On every route ---- */

class Collectives : public OnRoute
{
protected:
    /* Routes draw different samples. */
    static std::string seed(int number = 0)
    {
        unsigned sum = 0;
        for (unsigned char character : GetParam().name)
            sum = sum * 31 + character;
        return "seed=" + std::to_string(sum + number);
    }

    /* All of 1 to 9 for a full run, and otherwise a sample. */
    static std::vector<int> sizes()
    {
        if (full_run())
            return {1, 2, 3, 4, 5, 6, 7, 8, 9};
        const std::map<std::string, std::vector<int>> samples = {{shm_crowded.name, {3, 4, 6, 7, 9}},
                                                                 {shm_uncrowded.name, {1, 2, 3, 5, 8}},
                                                                 {shm_without_boards.name, {2, 6}},
                                                                 {shm_without_cross_memory.name, {2, 3}},
                                                                 {tcp.name, {2, 5}},
                                                                 {block_hosts.name, {4, 9}},
                                                                 {cyclic_hosts.name, {3, 8}},
                                                                 {uneven_hosts.name, {7}}};
        return samples.at(GetParam().name);
    }
};

TEST_P(Collectives, MatchTheModelOnShortData)
{
    for (int ranks : sizes())
        EXPECT_TRUE(
            passes(GetParam(), ranks, program, "sweep,barrier_holds",
                   {"max=16K", "every=" + std::to_string(full_run() ? 1 : 8 + ranks * ranks), seed()}));
}

TEST_P(Collectives, MatchTheModelOnLongData)
{
    for (int ranks : sizes())
        EXPECT_TRUE(passes(GetParam(), ranks, program, "sweep",
                           {"min=32K", "max=1M",
                            "every=" + std::to_string(full_run() ? ranks * ranks : 60 + 12 * ranks * ranks),
                            seed()}));
}

TEST_P(Collectives, OverlapOnRandomCommunicators)
{
    for (int ranks : sizes())
        EXPECT_TRUE(passes(GetParam(), ranks, program, "overlap,outstanding",
                           {full_run() ? "events=3000" : "events=400",
                            full_run() ? "requests=2000" : "requests=200", seed(ranks)}));
}

TEST_P(Collectives, RunOnEveryKindOfCommunicator)
{
    std::string scenarios = "split,create,join,idup,free_pending,plan_reuse,alloc,bad_arguments";
    for (int ranks : sizes())
        EXPECT_TRUE(passes(GetParam(), ranks, program,
                           scenarios + (GetParam().name == tcp.name ? "" : ",split_host")));
}

TEST_P(Collectives, ComeFromManyThreads)
{
    EXPECT_TRUE(passes(GetParam(), 4, program, "threads",
                       {"threads=1", full_run() ? "events=2000" : "events=200", seed()}));
}

INSTANTIATE_TEST_SUITE_P(Shm, Collectives,
                         testing::Values(shm_crowded, shm_uncrowded, shm_without_boards,
                                         shm_without_cross_memory),
                         route_name);
INSTANTIATE_TEST_SUITE_P(Network, Collectives, testing::Values(tcp, block_hosts, cyclic_hosts, uneven_hosts),
                         route_name);

/* ---- On shared memory ---- */

TEST(ShmCollectives, TakeEveryRootAndFormOfEveryAlgorithm)
{
    EXPECT_TRUE(passes(shm, 5, program, "sweep", {"min=8", "max=8"}));
}

TEST(ShmCollectives, TakeTheUncrowdedPaths)
{
    for (int ranks : {3, 4, 7})
        EXPECT_TRUE(passes(shm_uncrowded, ranks, program, "crowding,long_blocks,slow_readers",
                           {"crowded=0", "max=300K"}));
}

TEST(ShmCollectives, TakeTheCrowdedPaths)
{
    for (int ranks : {2, 5})
        EXPECT_TRUE(passes(shm_crowded, ranks, program, "crowding,long_blocks", {"crowded=1", "max=64K"}));
}

TEST(ShmCollectives, ApplyEveryOperatorToEveryType)
{
    EXPECT_TRUE(passes(shm, 3, program, "operators"));
}

TEST(ShmCollectives, MoveAllocatedMemory)
{
    EXPECT_TRUE(passes(shm, 3, program, "overlap", {"memory=rcoll", "max=1M"}));
}

TEST(ShmCollectives, RefuseAnAlgorithmThatWouldChangeBits)
{
    EXPECT_TRUE(passes(shm.with("RCOLL_ALGORITHM", "allreduce:ring"), 3, program, "refused_order"));
}

TEST(ShmCommunicators, TenThousandLiveAtOnce)
{
    EXPECT_TRUE(passes(shm, 3, program, "many_comms"));
}

TEST(ShmJob, NeedsNoLauncher)
{
    Outcome outcome = support::run({{built("tests/collectives/lifetime")}});
    EXPECT_TRUE(succeeded(outcome));
    EXPECT_EQ(outcome.out + outcome.err, "rank 0 of 1 counted 1\n");
    EXPECT_TRUE(succeeded(support::run({{built(program), "overlap,split,bad_arguments"}})));
}

TEST(ShmJob, IsSilentAndOpensNoPort)
{
    Outcome outcome = support::run_job({3, {built(program), "no_ports", "paths=shm"}, "auto"});
    EXPECT_TRUE(succeeded(outcome));
    EXPECT_EQ(outcome.out + outcome.err, "passed no_ports\n");
}

TEST(ShmSettings, BadOnesAreNamedWithWhatIsAllowed)
{
    const std::vector<Words> cases = {
        {"RCOLL_TRANSPORT", "pigeon", "tcp"},
        {"RCOLL_UNEXPECTED_BYTES", "lots", "1024G"},
        {"RCOLL_BOARDS", "-1", "1024"},
        {"RCOLL_TIMEOUT", "soon", "seconds"},
        {"RCOLL_CROSS_MEMORY", "maybe", "0 or 1"},
        {"RCOLL_KERNELS", "abacus", "portable"},
        {"RCOLL_PRETEND_HOSTS", "a,b", "0,0,1"},
        {"RCOLL_PRETEND_HOSTS", "0,0.1.2.3", "HOST[.NODE[.CACHE]]"},
        {"RCOLL_ALGORITHM", "allreduce:pigeon", "doubling"},
        {"RCOLL_ALGORITHM", "pigeon:ring", "allreduce"},
        {"RCOLL_ALGORITHM", "pigeon", ":"},
    };
    for (const Words &bad : cases) {
        Outcome outcome = support::run({{built("tests/collectives/lifetime")}, {{bad[0], bad[1]}}});
        std::string value = bad[1].find("pigeon") == std::string::npos ? bad[1] : "pigeon";
        EXPECT_EQ(outcome.status, 3) << bad[0] << outcome;
        EXPECT_THAT(outcome.out, testing::AllOf(testing::StartsWith("init returned -3: "), HasSubstr(bad[0]),
                                                HasSubstr(value), HasSubstr(bad[2])));
        EXPECT_EQ(occurrences(outcome.out + outcome.err, "\n"), 1U) << outcome;
    }
}

TEST(ShmSettings, AMisspeltOneGetsOneNotice)
{
    Outcome outcome =
        support::run_job({3, {built("tests/collectives/lifetime")}, "shm", {{"RCOLL_STAL_AFTER", "5"}}});
    EXPECT_TRUE(succeeded(outcome));
    EXPECT_EQ(outcome.err, "rcoll: RCOLL_STAL_AFTER is not a setting; the nearest is RCOLL_STALL_AFTER\n");
}

TEST(ShmSettings, ThoseThatDifferBetweenRanksAreRefused)
{
    std::string lifetime = built("tests/collectives/lifetime");
    Outcome outcome = support::run_job({1, {lifetime, ":", "-n", "1", "-x", "RCOLL_BOARDS=7", lifetime}});
    EXPECT_EQ(outcome.status, 3) << outcome;
    EXPECT_THAT(outcome.out,
                testing::ContainsRegex("init returned -3: rank 1 on [^ ]+ has RCOLL_BOARDS=7, "
                                       "but rank 0 on [^ ]+ does not; set it alike on all ranks"));
}

/* ---- At scale ---- */

size_t available_gib()
{
    std::ifstream info("/proc/meminfo");
    size_t kib = 0;
    for (std::string word; info >> word && word != "MemAvailable:";)
        continue;
    info >> kib;
    size_t limit = SIZE_MAX;
    if (size_t bytes; std::ifstream("/sys/fs/cgroup/memory.max") >> bytes)
        limit = bytes;
    return std::min(kib >> 20, limit >> 30);
}

TEST(Scale, OneTransferPasses4GiB)
{
    if (available_gib() < 10)
        GTEST_SKIP() << "two ranks with 4 GiB each need 10 GiB of free memory";
    EXPECT_TRUE(passes(shm, 2, program, "huge", {full_run() ? "calls=bcast,allreduce,send" : "calls=bcast"}));
    if (full_run()) {
        EXPECT_TRUE(passes(shm_without_cross_memory, 2, program, "huge", {"calls=send"}));
    }
}

TEST(Scale, BuffersOfManyMiB)
{
    for (int ranks : {2, 3})
        EXPECT_TRUE(passes(shm, ranks, program, "sweep",
                           {"min=2M", "max=16M", "algorithms=table", full_run() ? "every=4" : "every=150"}));
}

TEST(Scale, SixtyFourRanksShareTwoCores)
{
    cpu_set_t allowed;
    ASSERT_EQ(sched_getaffinity(0, sizeof allowed, &allowed), 0);
    Words cpus;
    for (int cpu = 0; cpu < CPU_SETSIZE && cpus.size() < 2; cpu++)
        if (CPU_ISSET(cpu, &allowed))
            cpus.push_back(std::to_string(cpu));
    support::Command command = command_for(job_for(
        shm, 64, program, "footprint,crowding,sweep",
        {"crowded=1", "collectives=allreduce,alltoall", "max=4K", full_run() ? "every=2" : "every=60"}));
    command.argv.insert(command.argv.begin(), {"taskset", "-c", cpus.front() + "," + cpus.back()});
    Outcome outcome = run(command);
    EXPECT_TRUE(succeeded(outcome));
    EXPECT_THAT(outcome.out, HasSubstr("passed sweep"));
}

/* The bitmaps of ranks that have mail and of ranks that sleep need a second word from 65 ranks on. */
TEST(Scale, OverSixtyFourRanksTakeTheUncrowdedPaths)
{
    EXPECT_TRUE(passes(shm_uncrowded, 67, program, "crowding,long_blocks,sweep",
                       {"crowded=0", "algorithms=table", "max=8K", full_run() ? "every=40" : "every=1000"}));
}

/* ---- Caches and NUMA nodes ---- */

/* 80 CPUs in two nodes of two caches. A core's second thread is 40 after its first. */
TEST(Locality, IsThePartOfTheMachineThatHoldsAllOfARanksCpus)
{
    support::Scratch machine;
    for (const std::string cpu : {"cpu10", "cpu50"}) {
        machine.write(cpu + "/cache/index2/shared_cpu_map", "0000,00040000,00000400\n");
        machine.write(cpu + "/cache/index3/shared_cpu_map", "0000,0ffc0000,000ffc00\n");
        machine.write(cpu + "/node0/cpumap", "0000,0fffff00,000fffff\n");
    }
    machine.write("cpu79/cache/index3/shared_cpu_map", "ffc0,000000ff,c0000000\n");
    machine.write("cpu79/node1/cpumap", "ffff,f00000ff,fff00000\n");
    auto node_and_cache = [&](std::initializer_list<int> list) {
        cpu_set_t cpus = {};
        for (int cpu : list)
            CPU_SET(cpu, &cpus);
        rcoll_locality found = rcoll_locality_find(machine.path().c_str(), &cpus);
        return std::pair<int, int>(found.node, found.cache);
    };
    using testing::Pair;
    EXPECT_THAT(node_and_cache({10, 19, 50}), Pair(0, 10));
    EXPECT_THAT(node_and_cache({50}), Pair(0, 10));
    EXPECT_THAT(node_and_cache({79}), Pair(20, 30));
    EXPECT_THAT(node_and_cache({10, 40}), Pair(0, RCOLL_UNCONFINED));
    EXPECT_THAT(node_and_cache({10, 20}), Pair(RCOLL_UNCONFINED, RCOLL_UNCONFINED));
    EXPECT_THAT(node_and_cache({3}), Pair(RCOLL_UNCONFINED, RCOLL_UNCONFINED)) << "the kernel does not say";
}

TEST(Locality, TheReportNamesEachGroupByItsFirstRank)
{
    /* Ranks 0 and 3 share a cache that spans two nodes. */
    Outcome outcome = support::run_job({5,
                                        {built("tests/collectives/lifetime")},
                                        "shm",
                                        {{"RCOLL_PRETEND_HOSTS", "0.5.1,0.7.2,0.5.3,0.7.1"}},
                                        {"--report"}});
    EXPECT_TRUE(succeeded(outcome));
    for (const char *line :
         {"rank 0 on [^\n]*NUMA group 0, cache group 0", "rank 1 on [^\n]*NUMA group 1, cache group 1",
          "rank 2 on [^\n]*NUMA group 0, cache group 2", "rank 3 on [^\n]*NUMA group 1, cache group 3",
          "rank 4 on [^\n]*NUMA group 0, cache group 0"})
        EXPECT_THAT(outcome.err, testing::ContainsRegex(line));
}

testing::AssertionResult groups_pass(const Route &route)
{
    return passes(route, 16, program, "sweep,slow_readers",
                  {"collectives=barrier,allreduce,reduce,reduce_scatter,allgather,allgatherv",
                   "algorithms=grouped,two_level", "max=64K", full_run() ? "every=3" : "every=100"});
}

TEST(Locality, GroupsOnOneHostMatchTheModel)
{
    Route uncrowded = filled_caches.with("RCOLL_PRETEND_CROWDED", "no");
    EXPECT_TRUE(groups_pass(uncrowded));
    EXPECT_TRUE(groups_pass(dealt_caches.with("RCOLL_PRETEND_CROWDED", "yes")));
    EXPECT_TRUE(passes(uncrowded, 16, program, "same_bits", {"max=64K"}));
}

TEST(Locality, GroupsOnTwoHostsMatchTheModel)
{
    SKIP_WITHOUT_PRIVATE_NETWORK();
    EXPECT_TRUE(groups_pass(hosts_of_caches));
}

/* ---- The same bits ---- */

TEST(SameBits, OnEveryRoutePlacementAndKernelForm)
{
    SKIP_WITHOUT_PRIVATE_NETWORK();
    Words kernels;
    for (const char *form : {"portable", "avx2", "avx512"})
        if (support::run({{built("tests/collectives/lifetime")}, {{"RCOLL_KERNELS", form}}}).status == 0)
            kernels.emplace_back(form);
    ASSERT_FALSE(kernels.empty());
    RecordProperty("kernels", testing::PrintToString(kernels));

    for (int ranks : full_run() ? std::vector{3, 4, 5, 6, 7, 8, 9} : std::vector{4, 7}) {
        std::set<std::string> outputs;
        size_t next_kernel = ranks;
        for (const Route &route :
             {shm_crowded, shm_uncrowded, shm_without_boards, tcp, block_hosts, cyclic_hosts, uneven_hosts})
            for (size_t i = 0; i < (full_run() ? kernels.size() : 1); i++) {
                Route chosen = route.with("RCOLL_KERNELS", kernels[next_kernel++ % kernels.size()]);
                Outcome outcome = run_job(
                    job_for(chosen, ranks, program, "same_bits", {full_run() ? "max=1M" : "max=256K"}));
                EXPECT_TRUE(succeeded(outcome)) << ranks << " ranks on " << route;
                outputs.insert(outcome.out);
            }
        EXPECT_THAT(outputs, testing::ElementsAre(testing::StartsWith("bits ")));
    }
}

/* ---- Between hosts ---- */

TEST(Hosts, ABroadcastCrossesTheNetworkOnceEach)
{
    SKIP_WITHOUT_PRIVATE_NETWORK();
    EXPECT_TRUE(passes(block_hosts, 8, program, "bcast_once", {"hosts=4"}));
    EXPECT_TRUE(passes(cyclic_hosts, 6, program, "bcast_once", {"hosts=2"}));
    EXPECT_TRUE(passes(uneven_hosts, 7, program, "bcast_once", {"hosts=3"}));
}

TEST(Hosts, ShareNoMemory)
{
    Outcome outcome =
        support::run_job({2, {built("tests/collectives/lifetime")}, "shm", cyclic_hosts.environment});
    EXPECT_EQ(outcome.status, 3) << outcome;
    EXPECT_THAT(outcome.out, HasSubstr("share no memory"));
}

TEST(Hosts, TheReportShowsEachRankAndPath)
{
    SKIP_WITHOUT_PRIVATE_NETWORK();
    support::Job job = job_for(block_hosts, 4, program, "alloc");
    job.launcher_options = {"--report"};
    Outcome outcome = run_job(job);
    EXPECT_TRUE(succeeded(outcome));
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    std::string report = outcome.out + outcome.err;
    for (const char *words : {"rank 0", "rank 1", "rank 2", "rank 3", "shm", "tcp", "CPUs", "bytes"})
        EXPECT_THAT(report, HasSubstr(words));
    EXPECT_GE(occurrences(report, host), 4U) << report;
}

/* Two hosts that are network namespaces, by IP version. */
class Namespaces : public testing::TestWithParam<const char *>
{
protected:
    void SetUp() override
    {
        Outcome outcome = support::run({{script_, GetParam(), "true"}});
        if (outcome.status != 0)
            GTEST_SKIP() << "cannot make two hosts from network namespaces: " << outcome.err;
    }

    support::Command across(const Route &route, const std::string &scenarios, const Words &options) const
    {
        support::Job job = job_for(route, 4, program, scenarios, options);
        job.launcher_options = {"--hosts", "east,west", "--rsh", "'" + script_ + "' enter"};
        support::Command command = command_for(job);
        command.argv.insert(command.argv.begin(), {script_, GetParam()});
        return command;
    }

private:
    std::string script_ = support::source("tests/collectives/two-hosts");
};

TEST_P(Namespaces, TcpFindsTheAddressThatWorks)
{
    EXPECT_TRUE(succeeded(run(across(tcp, "overlap,same_bits", {"events=200", "max=256K"}))));
    Outcome outcome = run(across(tcp, "sweep", {"collectives=bcast", "algorithms=multicast", "max=1K"}));
    EXPECT_TRUE(succeeded(outcome));
    /* The sweep asks for multicast in every form. There is no other notice. */
    EXPECT_EQ(outcome.err,
              "rcoll: bcast:multicast falls back to a binomial tree: rank 0 on east: it uses no RDMA\n"
              "rcoll: bcast:multicast falls back to a binomial tree for calls that do not block\n");
}

TEST_P(Namespaces, AutoFallsBackToTcpWithOneNotice)
{
    Route automatic = {"auto", "auto"};
    support::Process quiet(across(automatic.with("RCOLL_QUIET", "1"), "split_host", {}));
    Outcome outcome = run(across(automatic, "split_host,bcast_once", {"hosts=2"}));
    EXPECT_TRUE(succeeded(outcome));
    EXPECT_EQ(occurrences(outcome.err, "\n"), 1U) << outcome;
    EXPECT_THAT(outcome.err, testing::ContainsRegex("TCP.*RDMA.*: [a-z]"));
    outcome = quiet.finish();
    EXPECT_TRUE(succeeded(outcome));
    EXPECT_EQ(outcome.err, "");
}

INSTANTIATE_TEST_SUITE_P(Ip, Namespaces, testing::Values("4", "6"));

} // namespace
