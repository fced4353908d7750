/* rdmarun --check. The suite Rdma runs in three guests. */
#include "tests/rdma/guests.h"
#include "tests/support/job.h"
#include "tests/support/scratch.h"

extern "C" {
#include "launcher/check/check.h"
#include "rcoll_ext.h"
#include "runtime/base/settings.h"
}

#include <gmock/gmock.h>
#include <sys/utsname.h>

extern "C" void *need(void *allocation)
{
    if (allocation == nullptr)
        abort();
    return allocation;
}

namespace
{

using support::Outcome;
using support::succeeded;
using support::Words;
using testing::AllOf;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

/* ---- Judging made-up figures, which no noise can disturb ---- */

class Cluster
{
public:
    explicit Cluster(int count) : hosts_(count), links_(static_cast<size_t>(count) * count)
    {
        EXPECT_EQ(rcoll_settings_load(), RCOLL_OK);
        check_ = {count, count, hosts_.data(), links_.data(), {}, nullptr, 0, {0, 1}, 0, {}};
        for (int from = 0; from < count; from++) {
            hosts_[from].memlock_bytes = UNLIMITED;
            hosts_[from].port_count = 1;
            hosts_[from].ports[0] = {"mlx5_0", 1, "InfiniBand", "active", true, 100, 4096, 0, "", 1, {}, ""};
            for (int to = 0; to < count; to++)
                if (from != to)
                    between(from, to) = {PATH_RDMA, 1.0 + (from + to) % 2, 12000.0 - 500 * to, false, 0};
        }
    }

    host &at(int index) { return hosts_[index]; }
    struct link &between(int from, int to) { return *link_of(&check_, from, to); }

    /* Adds a sound transfer between hosts 0 and 1. */
    transfer &add(operation what, memory from, size_t bytes)
    {
        return check_.transfers[check_.transfer_count++] = {what,  from, bytes,        12000,
                                                            0.001, 0,    {0.05, 0.05}, 0};
    }

    std::vector<int> pair()
    {
        mark_slow_links(&check_);
        std::vector<int> ends(2);
        return choose_pair(&check_, ends.data()) ? ends : std::vector<int>{};
    }

    /* findings() sets these. */
    bool runs = false;
    std::string advice;

    /* Each is its kind and its hosts. */
    Words findings()
    {
        mark_slow_links(&check_);
        judge_hosts(&check_);
        judge_links(&check_);
        judge_transfers(&check_);
        runs = can_run(&check_);
        Words found;
        for (const finding *f = check_.findings; f < check_.findings + check_.finding_count; f++) {
            found.push_back(f->kind + (" " + std::to_string(f->hosts[0])) +
                            (f->hosts[1] < 0 ? "" : " " + std::to_string(f->hosts[1])));
            advice += f->problem + std::string("; ") + f->remedy + "\n";
            free(f->problem);
        }
        free(check_.findings);
        return found;
    }

private:
    std::vector<host> hosts_;
    std::vector<struct link> links_;
    check check_{};
};

TEST(Judging, OrdinaryDifferencesAreNoFault)
{
    EXPECT_THAT(Cluster(6).findings(), IsEmpty());
}

TEST(Judging, ALinkIsSlowByEitherFigureInEitherDirection)
{
    Cluster cluster(5);
    cluster.between(3, 1).megabytes_per_second = 3000;
    cluster.between(0, 4).latency_us = 9;
    EXPECT_THAT(cluster.findings(), ElementsAre("slow_link 0 4", "slow_link 1 3"));
}

TEST(Judging, AHostWhoseLinksAreAllSlowIsBlamedOnce)
{
    Cluster cluster(3);
    for (int other : {0, 2})
        cluster.between(1, other).megabytes_per_second = cluster.between(other, 1).megabytes_per_second = 900;
    EXPECT_THAT(cluster.findings(), ElementsAre("slow_host 1"));
}

TEST(Judging, AFaultThatSlowsEveryLinkShowsAgainstThePortsRate)
{
    for (double gigabits : {100, 25}) {
        Cluster cluster(2);
        cluster.at(0).ports[0].gigabits_per_second = cluster.at(1).ports[0].gigabits_per_second = gigabits;
        cluster.between(0, 1).megabytes_per_second = cluster.between(1, 0).megabytes_per_second = 2900;
        EXPECT_EQ(cluster.findings(), gigabits == 100 ? Words{"slow_network -1"} : Words{});
    }
}

TEST(Judging, TcpIsComparedOnlyWithTcp)
{
    Cluster cluster(4);
    cluster.between(0, 2) = cluster.between(2, 0) = {PATH_TCP, 30, 1000, false, 100};
    EXPECT_THAT(cluster.findings(), ElementsAre("no_route 0 2"));
}

TEST(Judging, EachFaultOfAHostIsNamed)
{
    Cluster cluster(8);
    cluster.at(1).ports[0].active = false;
    cluster.at(0).ports[0].address_count = cluster.at(2).ports[0].address_count = 0;
    strcpy(cluster.at(2).ports[0].fabric, "RoCE"); /* InfiniBand needs no address */
    cluster.at(3).ports[0].gigabits_per_second = 25;
    cluster.at(4).memlock_bytes = 64 << 10;
    cluster.at(5).port_count = cluster.at(6).port_count = 0;
    cluster.at(6).kernel_devices = 1;
    cluster.at(7).rdma_error[0] = 'x';
    EXPECT_THAT(cluster.findings(), ElementsAre("port_down 1", "no_address 2", "low_rate 3", "low_memlock 4",
                                                "no_device 5", "no_access 6", "no_rdma 7"));
}

TEST(Judging, TransfersAreMeasuredOnASoundRdmaLinkIfThereIsOne)
{
    Cluster cluster(5);
    EXPECT_THAT(cluster.pair(), ElementsAre(0, 1));
    cluster.between(0, 1).path = cluster.between(1, 0).path = PATH_TCP;
    cluster.between(2, 0).latency_us = 50;
    EXPECT_THAT(cluster.pair(), ElementsAre(0, 3));

    Cluster two(2);
    two.between(1, 0).latency_us = 50;
    EXPECT_THAT(two.pair(), ElementsAre(0, 1));
    two.between(0, 1).path = two.between(1, 0).path = PATH_TCP;
    EXPECT_THAT(two.pair(), IsEmpty());
}

TEST(Judging, CopyingShortOrFreshDataIsNoFault)
{
    Cluster cluster(2);
    cluster.add(OPERATION_SEND, MEMORY_REUSED, 64 << 10).share_copied = 1;
    cluster.add(OPERATION_SEND, MEMORY_REUSED, 4 << 20);
    cluster.add(OPERATION_SEND, MEMORY_FRESH, 4 << 20).share_copied = 1;
    cluster.add(OPERATION_ALLREDUCE, MEMORY_REUSED, 4 << 20);
    EXPECT_THAT(cluster.findings(), IsEmpty());
}

TEST(Judging, CopyingReusedMemoryIsOneWarningWhoseRemedyFollowsMemlock)
{
    for (bool low : {false, true}) {
        Cluster cluster(2);
        cluster.at(1).memlock_bytes = low ? 8 << 20 : UNLIMITED;
        cluster.add(OPERATION_SEND, MEMORY_REUSED, 1 << 20);
        cluster.add(OPERATION_SEND, MEMORY_REUSED, 4 << 20).share_copied = 0.5;
        cluster.add(OPERATION_SEND, MEMORY_REUSED, 16 << 20).share_copied = 1;
        EXPECT_EQ(cluster.findings(), (low ? Words{"low_memlock 1", "copies 0 1"} : Words{"copies 0 1"}));
        EXPECT_THAT(cluster.advice,
                    HasSubstr(low ? "50% of a message of 4096 KiB; memlock is low"
                                  : "50% of a message of 4096 KiB; run the check with --report"));
        EXPECT_TRUE(cluster.runs);
    }
}

TEST(Judging, NoOverlapIsOneWarningWhoseRemedyFollowsItsCause)
{
    for (bool asleep_too : {false, true}) {
        Cluster cluster(2);
        cluster.add(OPERATION_EXCHANGE, MEMORY_REUSED, 4 << 20).share_left[ABSENCE_COMPUTING] = 0.9;
        cluster.add(OPERATION_ALLREDUCE, MEMORY_REUSED, 4 << 20).share_left[ABSENCE_SLEEPING] =
            asleep_too ? 0.5 : 0.1;
        EXPECT_THAT(cluster.findings(), ElementsAre("no_overlap 0 1"));
        EXPECT_THAT(cluster.advice,
                    ContainsRegex(asleep_too ? "sleeps: 50% of an allreduce.*RCOLL_PROGRESS_THREAD"
                                             : "computes: 90% of an exchange.*one more CPU"));
        EXPECT_TRUE(cluster.runs);
    }
}

TEST(Judging, WrongDataIsAnError)
{
    for (memory from : {MEMORY_REMAPPED, MEMORY_RCOLL_ALLOC}) {
        Cluster cluster(2);
        cluster.add(OPERATION_SEND, from, 1 << 20).wrong_words = 1;
        EXPECT_THAT(cluster.findings(), ElementsAre("wrong_data 0 1"));
        EXPECT_THAT(cluster.advice,
                    HasSubstr(from == MEMORY_REMAPPED ? "RCOLL_RDMA_CACHE=0" : "--transport tcp"));
        EXPECT_FALSE(cluster.runs);
    }
}

/* ---- The command ---- */

Outcome check_with(Words options, support::Environment environment = {})
{
    options.insert(options.begin(), {support::built("launcher/rdmarun"), "--check"});
    support::Command command{options, std::move(environment)};
    command.private_network = !support::in_guest() && support::why_no_private_network().empty();
    command.time_limit = std::chrono::seconds(300);
    return support::run(command);
}

/* Evaluates a Python expression of the report, `r`. */
std::string ask(const Outcome &outcome, const std::string &expression)
{
    const Outcome answer = support::run(
        {{"python3", "-Sc", "import json, sys; r = json.load(sys.stdin); print(" + expression + ", end='')"},
         {},
         outcome.out});
    EXPECT_TRUE(succeeded(answer)) << outcome;
    return answer.out;
}

TEST(Check, ALoneHostWillUseSharedMemory)
{
    const Outcome outcome = check_with({});
    EXPECT_TRUE(succeeded(outcome));
    EXPECT_THAT(outcome.out, AllOf(ContainsRegex("memlock .*, open files"),
                                   HasSubstr("Shared memory will be used"), HasSubstr("A job can run.")));
}

TEST(Check, MeasuresEveryLinkOnceWhateverTheSlots)
{
    SKIP_WITHOUT_PRIVATE_NETWORK();
    const support::Scratch scratch;
    scratch.write("hop", "shift; exec sh -c \"$*\"");
    const Outcome outcome = check_with({"--json", "--hosts", "a:4,b,c:2", "--rsh", "sh " + scratch / "hop"},
                                       {{"RCOLL_PRETEND_HOSTS", "0,1,2"}});
    EXPECT_TRUE(succeeded(outcome));
    EXPECT_EQ(ask(outcome,
                  "r['can_run'], *(l['from'] + l['to'] for l in r['links'] if l['path'] == 'tcp' and "
                  "l['latency_us'] > 0 and l['megabytes_per_second'] > 0)"),
              "True ab ac ba bc ca cb");
    EXPECT_EQ(ask(outcome, "r['transfers']"), "[]");
}

TEST(Check, GivesVersions)
{
    utsname system{};
    ASSERT_EQ(uname(&system), 0);
    EXPECT_THAT(ask(check_with({"--json"}),
                    "r['rcoll'], *map(r['hosts'][0].get, ('kernel', 'machine', 'libibverbs'))"),
                testing::StartsWith(std::string(rcoll_version()) + " " + system.release + " " +
                                    system.machine + " 1."));
}

TEST(Check, WarnsOfATcpNetworkThatIsSlowThroughout)
{
    SKIP_WITHOUT_PRIVATE_NETWORK();
    const std::string networks = support::source("tests/tcp/two-networks");
    const std::string throttle = R"(for host in east west; do
        "$0" enter $host tc qdisc add dev slow root tbf rate 100mbit burst 32k latency 1s; done; exec "$@")";
    Words argv = {networks, "sh", "-ec", throttle, networks};
    if (support::run({{networks, "sh", "-ec", throttle, networks, "true"}}).status != 0)
        GTEST_SKIP() << "this needs mount namespaces, and the kernel's tbf queueing discipline";
    argv.insert(argv.end(), {support::built("launcher/rdmarun"), "--check", "--transport", "tcp", "--hosts",
                             "east-slow,west-slow", "--rsh", networks + " enter"});
    const Outcome outcome = support::run({argv});
    EXPECT_TRUE(succeeded(outcome));
    EXPECT_THAT(outcome.out,
                ContainsRegex("Warning: [12] of 2 TCP links are far below their rate.*1 Gb/s is 125 MB/s"));
}

TEST(Check, FailsIfAJobWouldAndStillDescribesTheHost)
{
    const Outcome outcome = check_with({"--json", "--transport", "rdma"}, {{"RCOLL_DEVICES", "no\"such"}});
    EXPECT_EQ(outcome.status, 1) << outcome;
    EXPECT_EQ(ask(outcome, "r['can_run'], len(r['hosts']), r['links'], r['findings'][-1]['severity']"),
              "False 1 [] error");
}

TEST(Check, JsonKeepsUtf8AndSurvivesOtherBytes)
{
    /* The error quotes this value, which has an e with an accent, a quote and a byte that is not UTF-8. */
    const Outcome outcome = check_with({"--json"}, {{"RCOLL_KERNELS", "caf\xc3\xa9\"\xff!"}});
    EXPECT_EQ(ask(outcome, R"('caf\u00e9"?!' in r['findings'][-1]['problem'])"), "True") << outcome;
}

TEST(Check, FailsIfAHostCannotBeReached)
{
    const Outcome outcome = check_with({"--hosts", "a,b", "--rsh", "false"});
    EXPECT_EQ(outcome.status, 1) << outcome;
    EXPECT_THAT(outcome.out, Not(HasSubstr("can run")));
}

TEST(Check, RefusesAProgramOrRanks)
{
    EXPECT_THAT(check_with({"true"}).err, HasSubstr("--check takes no program"));
    EXPECT_THAT(check_with({"-n", "3"}).err, HasSubstr("--check takes no number of ranks"));
    EXPECT_THAT(support::run({{support::built("launcher/rdmarun"), "--json", "true"}}).err,
                HasSubstr("--json goes only with --check"));
}

/* ---- Real devices ---- */

class Rdma : public testing::Test
{
protected:
    void SetUp() override
    {
        if (!support::in_guest())
            GTEST_SKIP() << "this changes the network's devices, so it runs only in a guest";
    }
};

TEST_F(Rdma, TheLinkSlowedWithNetemIsTheOneMarked)
{
    if (!support::full_run())
        GTEST_SKIP() << "only with TEST_FULL=1: other load can slow the sound links too";
    const guests::Change delay(
        "ssh node1 'tc qdisc add dev eth0 root handle 1: prio bands 4 &&"
        "tc qdisc add dev eth0 parent 1:4 netem delay 100ms &&"
        "tc filter add dev eth0 parent 1: protocol ip u32 match ip dst 10.77.0.3 flowid 1:4'",
        "ssh node1 tc qdisc del dev eth0 root");
    const Outcome outcome = check_with({"--hosts", "node0,node1,node2", "--start-timeout", "200"});
    EXPECT_TRUE(succeeded(outcome));
    EXPECT_THAT(outcome.out,
                AllOf(ContainsRegex("rxe0:1  RoCE, active, [0-9.]+ Gb/s, MTU 4096, [^\n]*10.77.0.3"),
                      HasSubstr("RDMA will be used between 3 pairs"),
                      ContainsRegex("\nnode1 +[0-9.]+ +- +[0-9.]+\\*\n"),
                      HasSubstr("Warning: node1 and node2: the link is slow"),
                      Not(HasSubstr("Warning: node0"))));
    std::cout << outcome.out;
}

/* The third host only waits. How long the longest transfers are depends on the link's speed. */
TEST_F(Rdma, TransfersOfOnePairAreCountedAndChecked)
{
    const Outcome outcome = check_with({"--json", "--hosts", "node0,node1,node2", "--start-timeout", "200"});
    EXPECT_TRUE(succeeded(outcome));
    const auto of_each = [&](const std::string &figure, const std::string &condition) {
        return ask(outcome, "*sorted({" + figure + " for t in r['transfers'] if " + condition + "})");
    };
    EXPECT_EQ(ask(outcome, "len({(t['from'], t['to']) for t in r['transfers']})"), "1");
    EXPECT_EQ(of_each("t['memory']", "t['bytes'] == 1 << 20"), "fresh rcoll_alloc remapped reused");
    EXPECT_EQ(of_each("t['operation']", "t['share_left_after_computing'] is not None"), "allreduce exchange");
    EXPECT_EQ(of_each("t['wrong_words']", "True"), "0");
    EXPECT_EQ(of_each("0 <= t['share_copied'] < 1.01", "True"), "True") << outcome;
    EXPECT_EQ(of_each("(t['share_copied'] < 0.01, t['registrations_per_call'])",
                      "t['memory'] in ('rcoll_alloc', 'reused') and t['bytes'] == 1 << 20"),
              "(True, 0.0)")
        << outcome;
    /* Memory that has just been mapped can only be copied or registered. */
    EXPECT_EQ(
        of_each("t['share_copied'] > 0.9 or t['registrations_per_call'] >= 1", "t['memory'] == 'fresh'"),
        "True")
        << outcome;
}

TEST_F(Rdma, TransfersWorkWith8MiBOfMemlock)
{
    SKIP_UNLESS_CI_RUN();
    /* Root is held to the limit only without this capability. */
    Words program = guests::split("prlimit --memlock=8388608 setpriv --bounding-set=-ipc_lock");
    support::Job job = guests::across_guests(2, "launcher/rdmarun-check");
    job.program.insert(job.program.begin(), program.begin(), program.end());
    const Outcome outcome = support::run_job(job);
    EXPECT_TRUE(succeeded(outcome));
    EXPECT_THAT(outcome.out,
                AllOf(HasSubstr("memlock 8192 KiB"), HasSubstr("RDMA from node0 to node1"),
                      ContainsRegex("\nsend +remapped +1024 [^\n]* right\n"),
                      ContainsRegex("\nallreduce +reused [^\n]* right\n"), Not(HasSubstr("WRONG"))));
}

TEST_F(Rdma, OldDataFromARemappedBufferIsAnError)
{
    SKIP_UNLESS_CI_RUN();
    const Outcome outcome = support::run_job(guests::across_guests(2, "tests/check/stale_check"));
    EXPECT_EQ(outcome.status, 1) << outcome;
    /* Each of three calls delivers 131072 old words. */
    EXPECT_THAT(outcome.out,
                AllOf(HasSubstr("send of 1024 KiB in remapped memory delivered 393216 wrong words"),
                      ContainsRegex("\nallreduce +reused [^\n]* right\n"), HasSubstr("A job cannot run.")));
}

TEST_F(Rdma, APortThatIsDownIsNamedWithItsRemedy)
{
    const guests::Change spare("ip link add spare type dummy; rdma link add spare0 type rxe netdev spare",
                               "rdma link del spare0; ip link del spare");
    const Outcome outcome = check_with({"--transport", "rdma"}, {{"RCOLL_DEVICES", "spare0"}});
    EXPECT_EQ(outcome.status, 1) << outcome;
    EXPECT_THAT(outcome.out, AllOf(HasSubstr("port spare0:1 is down\n  Remedy: check its cable"),
                                   HasSubstr("A job cannot run.")));
}

} // namespace
