/* The suites whose names start with Rdma run in two guests. */
#include "tests/collectives/routes.h"
#include "tests/rdma/guests.h"

extern "C" {
#include "runtime/base/settings.h"
#include "runtime/transport/awaiting.h"
#include "runtime/transport/paths.h"
}

#include <gmock/gmock.h>
#include <map>
#include <sys/resource.h>

namespace
{

using namespace routes;
using support::Outcome;
using support::succeeded;
using testing::HasSubstr;

const char *const program = "tests/peers/peer_ranks";

/* ---- Credits ---- */

class ShortSends : public OnRoute
{
protected:
    static Route within(const std::string &budget)
    {
        return GetParam().with("RCOLL_UNEXPECTED_BYTES", budget).with("RCOLL_TIMEOUT", "100");
    }
};

TEST_P(ShortSends, CompleteWithoutTheirReceivesWhenSharesAreSmall)
{
    EXPECT_TRUE(passes(within("32K"), 2, program, "facing,unreceived", {"budget=32K"}));
}

TEST_P(ShortSends, CompleteWhileAnotherRankFloods)
{
    EXPECT_TRUE(passes(within("8M"), 3, program, "flooded", {"budget=8M"}));
}

TEST_P(ShortSends, BeyondTheSendersCapCompleteOnceThereIsRoom)
{
    EXPECT_TRUE(passes(within("4M"), 2, program, "lagging", {"budget=4M"}));
}

TEST_P(ShortSends, MayFillAnEqualPartOfTheRoom)
{
    for (int ranks : {1, 2})
        EXPECT_TRUE(passes(within("8M"), ranks, program, "equal_part", {"budget=8M"}));
}

TEST_P(ShortSends, SucceedIfFinalizeDropsThemUnfetched)
{
    EXPECT_TRUE(passes(within("32K"), 2, program, "unfetched", {"budget=32K"}));
}

TEST_P(ShortSends, MatchAsEverWhenTheyAreFetched)
{
    EXPECT_TRUE(passes(within("40K"), 3, "tests/messages/message_ranks",
                       "truncation,order,storm,synchronous,wildcards,probe,matched_probe,cancel,persistent"));
}

INSTANTIATE_TEST_SUITE_P(Routes, ShortSends, testing::Values(shm, shm_without_cross_memory, tcp), route_name);

TEST(OwnRank, TakesShortSendsWithinASmallRoom)
{
    EXPECT_TRUE(passes(shm.with("RCOLL_UNEXPECTED_BYTES", "32K"), 1, program, "facing", {"budget=32K"}));
}

/* ---- Open rendezvous ---- */

TEST(Awaiting, FindsEachSendAmongFewOthers)
{
    constexpr int peers = 100;
    std::vector<rcoll_outgoing> sends(50000);
    for (size_t i = 0; i < sends.size(); i++)
        rcoll_awaiting_add(&sends[i], i % peers, i / peers);
    for (size_t i = 0; i < sends.size(); i++) {
        size_t chain = 0;
        for (const rcoll_list *link = sends[i].link.next; link != &sends[i].link; link = link->next)
            chain++;
        ASSERT_LE(chain, 16U);
        ASSERT_EQ(rcoll_awaiting_find(i % peers, i / peers), &sends[i]);
    }
    EXPECT_EQ(rcoll_awaiting_find(peers, 0), nullptr);

    rcoll_list lost;
    rcoll_list_init(&lost);
    rcoll_awaiting_remove(&sends[7]);
    rcoll_awaiting_take_all(7, &lost);
    size_t taken = 0;
    for (const rcoll_list *link = lost.next; link != &lost; link = link->next)
        taken++;
    EXPECT_EQ(taken, sends.size() / peers - 1);
    for (size_t i = 0; i < sends.size(); i++)
        ASSERT_EQ(rcoll_awaiting_find(i % peers, i / peers), i % peers == 7 ? nullptr : &sends[i]);
    rcoll_awaiting_close();
}

/* ---- Peers that are never used ---- */

std::map<std::string, long> costs_among(int ranks, const std::string &name, const std::string &transport)
{
    support::Job job{4,
                     {support::built("tests/peers/" + name), transport},
                     transport,
                     {{"PRETEND_RANKS", std::to_string(ranks)}}};
    job.time_limit = std::chrono::seconds(240);
    const Outcome outcome = run_job(job);
    EXPECT_TRUE(succeeded(outcome));
    std::cout << ranks << " ranks:\n" << outcome.out;
    std::map<std::string, long> costs;
    std::istringstream lines(outcome.out);
    for (std::string cost, value; std::getline(lines, cost, '=') && std::getline(lines, value);)
        costs[cost] = std::stol(value);
    return costs;
}

/* These are the figures of docs/memory.md. */
void expect_flat_costs(const std::string &transport)
{
    const auto small = costs_among(2000, "many_peers", transport);
    const auto large = costs_among(10000, "many_peers", transport);
    EXPECT_LE(large.at("heap") - small.at("heap"), 48 * 8000);
    EXPECT_GT(large.at("tables"), 0);
    EXPECT_LE(large.at("tables"), 3 * sysconf(_SC_PAGESIZE)); /* the real ranks' entries share their pages */
    EXPECT_EQ(large.at("gets"), small.at("gets"));
    EXPECT_EQ(large.at("locked"), small.at("locked"));
}

TEST(UnusedPeers, TakeUnder64BytesOfHeapInAllLayersTogether)
{
    EXPECT_LT(costs_among(10000, "all_layers", "auto").at("heap") -
                  costs_among(2000, "all_layers", "auto").at("heap"),
              64 * 8000);
}

class TcpOnDemand : public testing::Test
{
protected:
    void SetUp() override { SKIP_WITHOUT_PRIVATE_NETWORK(); }

    const Route on_demand = tcp.with("RCOLL_CONNECT", "demand");

    Outcome run_scenario(const std::string &name) const
    {
        return run_job(support::Job{4,
                                    {support::built(program), name},
                                    "tcp",
                                    on_demand.with("RCOLL_PROGRESS_THREAD", "0").environment});
    }

    /* Rank 1 alone gives stall notices, and asks the others for their status itself, as under Slurm. */
    Outcome run_with_queries(const std::string &name) const
    {
        const char *script = "RCOLL_STALL_AFTER=0; [ $PMIX_RANK = 1 ] && RCOLL_STALL_AFTER=1; "
                             "export RCOLL_STALL_AFTER; exec env -u RDMARUN_RECORD \"$@\"";
        return run_job(support::Job{
            4, {"sh", "-c", script, "sh", support::built(program), name}, "tcp", on_demand.environment});
    }

    Outcome run_steps(const Words &steps, const support::Environment &settings = {}) const
    {
        support::Job job{4, {support::built("tests/fabric/fabric_ranks")}, "tcp", settings};
        job.program.insert(job.program.end(), steps.begin(), steps.end());
        job.environment.insert(on_demand.environment.begin(), on_demand.environment.end());
        return run_job(job);
    }
};

TEST_F(TcpOnDemand, UnusedPeersCostNextToNothing)
{
    rlimit descriptors{};
    if (getrlimit(RLIMIT_NOFILE, &descriptors) != 0 || descriptors.rlim_max < 11000)
        GTEST_SKIP() << "TCP needs a descriptor for each of 10,000 ranks";
    expect_flat_costs("tcp");
}

/* ---- Connections on demand ---- */

TEST(Mesh, IsLimitedByTheQueuePairsOfAHost)
{
    rcoll_settings.mesh_limit = 2048;
    EXPECT_TRUE(rcoll_paths_mesh_fits(32, 64));
    EXPECT_FALSE(rcoll_paths_mesh_fits(32, 96));
    EXPECT_FALSE(rcoll_paths_mesh_fits(192, 192));
    EXPECT_TRUE(rcoll_paths_mesh_fits(1, 256));
    EXPECT_FALSE(rcoll_paths_mesh_fits(1, 257));
}

TEST_F(TcpOnDemand, BeginsAboveTheLimit)
{
    /* Each of two hosts has 3 x 3 connections in a mesh. */
    const Route hosts = cyclic_hosts.with("RCOLL_PRETEND_HOSTS", "0,0,0,1,1,1");
    EXPECT_TRUE(passes(hosts.with("RCOLL_MESH_LIMIT", "9"), 6, program, "listening", {"listeners=0"}));
    EXPECT_TRUE(
        passes(hosts.with("RCOLL_MESH_LIMIT", "8"), 6, program, "listening,crossing", {"listeners=1"}));
}

TEST_F(TcpOnDemand, CallsThatCrossEndInOneConnection)
{
    EXPECT_TRUE(passes(on_demand, 12, program, "crossing"));
    EXPECT_TRUE(succeeded(run_steps({"cross", "1000000"}, {{"RCOLL_PROGRESS_THREAD", "0"}})));
}

TEST_F(TcpOnDemand, ServesMoreCallersThanItHasHandshakes)
{
    SKIP_UNLESS_CI_RUN();
    EXPECT_TRUE(passes(on_demand.with("RCOLL_PROGRESS_THREAD", "0"), 48, program, "incast"));
}

TEST_F(TcpOnDemand, ARankWithNoDescriptorSaysSoOnceAndAcceptsLater)
{
    const Outcome outcome = run_scenario("cannot_accept");
    EXPECT_TRUE(succeeded(outcome));
    EXPECT_THAT(outcome.err, testing::ContainsRegex("rank 3 cannot accept .*ulimit -n"));
    EXPECT_EQ(outcome.err.find("cannot accept"), outcome.err.rfind("cannot accept")) << outcome;
}

TEST_F(TcpOnDemand, ACallerWithNoDescriptorNamesTheLimit)
{
    const Outcome outcome = run_scenario("cannot_call");
    EXPECT_THAT(outcome.err, testing::ContainsRegex("rank 1 can open no socket: .*ulimit -n"));
    EXPECT_THAT(outcome.err, testing::Not(HasSubstr("firewalls")));
}

TEST_F(TcpOnDemand, APairConnectsAfterAStatusQueryCouldNot)
{
    SKIP_UNLESS_CI_RUN();
    EXPECT_TRUE(succeeded(run_with_queries("cannot_query")));
}

TEST_F(TcpOnDemand, FinalizeDoesNotWaitForAStatusQuery)
{
    SKIP_UNLESS_CI_RUN();
    EXPECT_TRUE(succeeded(run_with_queries("query_unaccepted")));
}

TEST_F(TcpOnDemand, CarriesEveryKindOfMessage)
{
    EXPECT_TRUE(passes(on_demand, 5, "tests/messages/message_ranks", "storm,wildcards,synchronous,cancel"));
}

TEST_F(TcpOnDemand, WaitsForAPeerThatComputes)
{
    SKIP_UNLESS_CI_RUN();
    EXPECT_TRUE(succeeded(run_steps(
        {"compute", "7"},
        {{"RCOLL_CONNECT_TIMEOUT", "5"}, {"RCOLL_SILENCE_TIMEOUT", "2"}, {"RCOLL_PROGRESS_THREAD", "0"}})));
}

TEST_F(TcpOnDemand, ReportsAnUnconnectedRankThatFinalizesOrIsLost)
{
    EXPECT_THAT(run_steps({"await", "3"}).out,
                testing::ContainsRegex("rank 1 failed: rank 3 on .* finalized"));
    const Outcome outcome = run_steps({"vanish", "7"});
    EXPECT_EQ(outcome.status, 7) << outcome;
    EXPECT_THAT(outcome.out, HasSubstr("rank 1 failed: rank 3 on ")) << outcome;
}

/* ---- RDMA ---- */

const Route rdma = {"rdma", "rdma", {{"RCOLL_RDMA_RNR_RETRIES", "0"}}};

TEST(RdmaPeers, ShortSendsCompleteWithoutTheirReceives)
{
    EXPECT_TRUE(passes(rdma.with("RCOLL_UNEXPECTED_BYTES", "32K"), 2, program, "facing,unreceived",
                       {"budget=32K", "rounds=2"}));
}

TEST(RdmaPeers, UnusedOnesCostNextToNothing)
{
    expect_flat_costs("rdma");
}

/* Init tries only ranks 0 and 2 across the hosts, and the other pairs must not find out in mid-run. */
TEST(RdmaPeers, ThatWouldConnectOnDemandFallBackToTcpWithTheirHosts)
{
    for (const std::string more : {"", "; ip address add 10.88.0.1/24 dev eth1"}) {
        const guests::Change apart = guests::alter_rail_1("ip address flush dev eth1" + more);
        support::Job job = guests::across_guests(4, std::string(program) + " crossing paths=shm,tcp",
                                                 {{"RCOLL_DEVICES", "rxe1"}, {"RCOLL_CONNECT", "demand"}});
        job.transport = "auto";
        const Outcome outcome = run_job(job);
        EXPECT_TRUE(succeeded(outcome));
        EXPECT_THAT(outcome.err, HasSubstr("using TCP where RDMA is unavailable"));
    }
}

TEST(RdmaPeers, OneThatConnectsLaterGetsAWindowsKey)
{
    EXPECT_TRUE(passes(rdma.with("RCOLL_CONNECT", "demand"), 4, program, "late_key"));
}

} // namespace
