/* Multicast, connections on demand, and the benchmarks of the connection manager. All but the first suite
 * run on node0 of three guests. */
#include "tests/rdma/guests.h"

namespace guests
{
namespace
{

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

Job job_of(int ranks, const std::string &program, Environment environment)
{
    Job job{ranks, split(program), support::in_guest() ? "rdma" : "shm", std::move(environment)};
    job.program[0] = support::built(job.program[0]);
    job.time_limit = std::chrono::seconds(support::full_run() ? 900 : 300);
    return job;
}

Job on(const std::string &hosts, Job job)
{
    job.launcher_options = {"--hosts", hosts};
    return job;
}

Job multicast(const std::string &steps)
{
    return job_of(3, "tests/fabric/fabric_ranks " + steps, {{"RCOLL_ALGORITHM", "bcast:multicast"}});
}

Job bench(const std::string &arguments, int ranks = 2)
{
    return job_of(ranks, "benchmarks/rdmabench " + arguments, {});
}

Outcome passed(const Job &job)
{
    Outcome outcome = run_job(job);
    EXPECT_TRUE(succeeded(outcome));
    return outcome;
}

/* The number after each `label`. */
std::vector<double> figures(const std::string &text, const std::string &label)
{
    std::vector<double> found;
    for (size_t at = 0; (at = text.find(label, at)) != std::string::npos;)
        found.push_back(std::strtod(text.c_str() + (at += label.size()), nullptr));
    return found;
}

long total(const Outcome &outcome, const std::string &counter)
{
    double sum = 0;
    for (double figure : figures(outcome.out, counter + " "))
        sum += figure;
    return static_cast<long>(sum);
}

/* Drops one in `odds` of the packets that match, on their way into each of the hosts. */
Change lose(const std::string &hosts, const std::string &match, int odds)
{
    std::string each = "for host in " + hosts + "; do ssh $host '";
    std::string action = odds == 1 ? "drop" : "pass random netrand drop " + std::to_string(odds);
    return {each + "tc qdisc add dev eth0 ingress && tc filter add dev eth0 ingress protocol ip u32 " +
                match + " action " + action + "'; done",
            each + "tc qdisc del dev eth0 ingress'; done"};
}

const std::string all_hosts = "node0,node1,node2";
const std::string to_groups = "match ip dst 239.192.0.0/14";

TEST(WithoutRdma, MulticastFallsBackWithOneNotice)
{
    Outcome outcome = passed(multicast("bcast 100000 edges 4072 copies 2"));
    EXPECT_THAT(outcome.err, testing::MatchesRegex("rcoll: bcast:multicast falls back to a binomial tree: "
                                                   "rank 0 on [^ ]*: it uses no RDMA\n"));
    EXPECT_EQ(total(outcome, "multicast_bytes_sent"), 0);
}

TEST(WithoutRdma, TheBenchmarksSayWhatTheyNeed)
{
    for (const auto &[job, words] : {std::pair{bench("connect"), "connect needs the path rdma, not shm"},
                                     {bench("datagram", 3), "datagram needs exactly 2 ranks, not 3"},
                                     {bench("connect -i 70000"), "at most 65536 connections"}}) {
        Outcome outcome = run_job(job);
        EXPECT_EQ(outcome.status, 2);
        EXPECT_THAT(outcome.err, HasSubstr(words));
    }
}

/* ---- Multicast ---- */

long bytes_sent_by_this_host()
{
    return std::stol(support::read_file("/sys/class/net/eth0/statistics/tx_bytes"));
}

TEST(Multicast, TheRootSendsAboutOneCopy)
{
    SKIP_ON_IWARP("it sends datagrams");
    long before = bytes_sent_by_this_host();
    Outcome outcome = passed(on(all_hosts, multicast("bcast " + std::to_string(2 * mib))));
    double copies = static_cast<double>(bytes_sent_by_this_host() - before) / (2 * mib);
    std::cout << "the root's card sent " << copies << " copies\n";
    EXPECT_EQ(outcome.err, "");
    EXPECT_GT(copies, 1);
    EXPECT_LT(copies, 1.25); /* a tree sends two */
}

void check_exact_with_loss(const std::string &match)
{
    const Change loss = lose("node0 node1 node2", match, 10);
    /* With four ranks, one gets its repairs from a rank that is not the root. */
    Job job = on("node0:1,node1:1,node2:2", multicast("bcast 400000 edges 4072"));
    job.ranks = 4;
    job.environment["RCOLL_RDMA_ACK_TIMEOUT"] = "15";
    Outcome outcome = passed(job);
    long sent = total(outcome, "multicast_bytes_sent");
    long repaired = total(outcome, "multicast_bytes_repaired");
    std::cout << "repaired " << repaired << " of " << 3 * sent << " bytes\n";
    EXPECT_GT(sent, 400000);
    EXPECT_EQ(total(outcome, "multicast_bytes_received") + repaired, 3 * sent);
    EXPECT_GT(repaired, 3 * sent / 25);
    EXPECT_LT(repaired, sent);
}

TEST(Multicast, IsExactWhenEachHostLosesATenthOfTheDatagrams)
{
    SKIP_ON_IWARP("it sends datagrams");
    check_exact_with_loss(to_groups);
}

TEST(Multicast, IsExactWhenEachHostLosesATenthOfAllPackets)
{
    SKIP_ON_IWARP("it sends datagrams");
    SKIP_UNLESS_CI_RUN();
    check_exact_with_loss("match ip protocol 17 0xff");
}

TEST(Multicast, FallsBackWhenTheProbeDoesNotReachARank)
{
    SKIP_ON_IWARP("it sends datagrams");
    SKIP_UNLESS_CI_RUN();
    const Change loss = lose("node1", to_groups, 1);
    Job job = on("node0,node1", multicast("bcast 100000 bcast 10"));
    job.ranks = 2;
    Outcome outcome = passed(job);
    EXPECT_THAT(outcome.err, HasSubstr("falls back to a binomial tree: rank 1 on node1: no probe arrived"));
    EXPECT_EQ(total(outcome, "multicast_bytes_sent"), 0);
}

TEST(Multicast, GroupsAreBoundedAndGivenBackAndMismatchesAreCaught)
{
    SKIP_ON_IWARP("it sends datagrams");
    Outcome outcome = passed(multicast("bcast 1 copies 4 ibcast 5000 disagree 9000"));
    EXPECT_THAT(outcome.err, AllOf(HasSubstr("4 of its communicators have groups already"),
                                   HasSubstr("for calls that do not block")));
    /* The world has one of the four groups, so three duplicates multicast 10,000 bytes in each of two rounds.
     * Making a duplicate sends a few bytes more, which the division drops. */
    EXPECT_EQ((total(outcome, "multicast_bytes_sent") - 9000) / 1000, 2 * 3 * 10);
    EXPECT_THAT(outcome.out, HasSubstr("8999"));
}

/* ---- Connections on demand ---- */

Job on_demand(int ranks, const std::string &steps, Environment environment = {})
{
    environment.insert({"RCOLL_CONNECT", "demand"});
    return job_of(ranks, "tests/fabric/fabric_ranks " + steps, std::move(environment));
}

TEST(Demand, ABarrierOfSixteenAndItsFinalizeMakeFewerConnectionsThanAMesh)
{
    SKIP_UNLESS_CI_RUN();
    const support::Scratch folder;
    support::Process job(support::command_for(
        on_demand(16, "barrier 2 hold 0",
                  {{"HOLD_FOLDER", folder / ""}, {"RCOLL_ALGORITHM", "barrier:dissemination"}})));
    ASSERT_TRUE(job.await_output("holding")) << job.err();
    int held = connected_queue_pairs();
    folder.write("go", "");
    Outcome outcome = job.finish();
    ASSERT_TRUE(succeeded(outcome));
    std::cout << held << " queue pairs, and " << total(outcome, "rdma_connections")
              << " by the end, of 240\n";
    /* A dissemination barrier joins each rank to 7 others, and those include the tree and the ring. */
    EXPECT_THAT(held, AllOf(testing::Ge(30), testing::Le(16 * 7)));
    EXPECT_EQ(total(outcome, "rdma_connections"), held);
}

TEST(Demand, RequestsThatCrossEndInOneConnection)
{
    Outcome outcome = passed(on("node0:3,node1:3", on_demand(6, "cross 100000", no_rnr_retries)));
    EXPECT_EQ(total(outcome, "rdma_connections"), 6 * 5);
    EXPECT_GT(total(outcome, "rdma_crossed_requests"), 0);
}

TEST(Demand, TheLimitDecidesUnlessTheSettingDoes)
{
    SKIP_UNLESS_CI_RUN();
    /* Five ranks that send nothing need the 4 edges of the tree and 2 more for the ring, of 10. */
    auto connections = [](const std::string &when, const std::string &limit) {
        Job job = on_demand(5, "", {{"RCOLL_CONNECT", when}, {"RCOLL_MESH_LIMIT", limit}});
        return total(passed(job), "rdma_connections") / 2;
    };
    EXPECT_EQ(connections("auto", "19"), 6);
    EXPECT_EQ(connections("auto", "20"), 10);
    EXPECT_EQ(connections("mesh", "19"), 10);
}

TEST(Demand, APeerThatComputesIsWaitedFor)
{
    SKIP_UNLESS_CI_RUN();
    /* A progress thread would answer at once. */
    passed(on_demand(
        4, "compute 10",
        {{"RCOLL_CONNECT_TIMEOUT", "1"}, {"RCOLL_SILENCE_TIMEOUT", "2"}, {"RCOLL_PROGRESS_THREAD", "0"}}));
}

TEST(Demand, AWaitForAnUnconnectedRankThatFinalizesFails)
{
    EXPECT_THAT(passed(on_demand(4, "await 3")).out, HasSubstr("rank 1 failed: rank 3 on node0 finalized"));
}

TEST(Demand, AWaitForAnyRankFailsOnceAllHaveFinalized)
{
    SKIP_UNLESS_CI_RUN();
    EXPECT_THAT(passed(on_demand(4, "await -1")).out, HasSubstr("rank 1 failed: "));
}

TEST(Demand, TheLossOfAnUnconnectedRankIsReported)
{
    SKIP_UNLESS_CI_RUN();
    Outcome outcome = run_job(on_demand(4, "vanish 7"));
    EXPECT_EQ(outcome.status, 7) << outcome;
    EXPECT_THAT(outcome.out, HasSubstr("rank 1 failed: rank 3 on node0 ")) << outcome;
}

TEST(Demand, ServesOverlappingCollectivesOnSplitCommunicators)
{
    SKIP_UNLESS_CI_RUN();
    passed(job_of(4, "tests/collectives/collective_ranks split,overlap events=20 max=32K",
                  {{"RCOLL_CONNECT", "demand"}}));
}

/* ---- Benchmarks ---- */

TEST(Benchmarks, ConnectTimesEveryStep)
{
    Outcome outcome = passed(on("node0,node1", bench("connect -i 20 --json")));
    for (const std::string step : {"create id", "bind", "resolve address", "resolve route",
                                   "create queue pair", "connect", "disconnect", "destroy", "all"})
        EXPECT_THAT(figures(outcome.out, '"' + step + "\", \"total_ms\":"), ElementsAre(testing::Gt(0)));
}

TEST(Benchmarks, DatagramMeasuresTheLossThatThereIs)
{
    SKIP_ON_IWARP("it sends datagrams");
    SKIP_UNLESS_CI_RUN();
    /* Of the two sizes, only the longer has this bit in its packet's length. */
    const Change loss = lose("node1", "match ip protocol 17 0xff match u16 0x1000 0x1000 at 2", 4);
    Outcome outcome = passed(on("node0,node1", bench("datagram -m 2K:1M -i 80 -x 2 -W 16 -c --json")));
    EXPECT_THAT(figures(outcome.out, "\"bytes\":"), ElementsAre(2048, 4096));
    EXPECT_THAT(figures(outcome.out, "\"loss_percent\":"),
                ElementsAre(testing::Lt(2), AllOf(testing::Gt(2), testing::Lt(60))));
    EXPECT_THAT(figures(outcome.out, "\"avg_us\":"), Each(testing::Gt(0)));
    EXPECT_THAT(outcome.out, AllOf(HasSubstr("\"valid\": true"), Not(HasSubstr("false"))));
}

} // namespace
} // namespace guests
