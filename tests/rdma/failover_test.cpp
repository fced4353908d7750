/* Jobs that lose rails, on two guests with three. ssh uses rxe0, so only rxe1 and rxe2 are ever taken down.
 */
#include "runtime/message/kinds.h"
#include "tests/rdma/guests.h"

#include <filesystem>
#include <random>
#include <thread>

namespace guests
{
namespace
{

using testing::HasSubstr;
using testing::Not;

/* ---- Faults. `card` is the number in ethN and rxeN. ---- */

using Fault = Change (*)(const std::string &host, int card);

std::string on_host(const std::string &host, int card, const std::string &script)
{
    return "ssh " + host + " 'n=" + std::to_string(card) + "; set -e; " + script + "'";
}

/* Packets are dropped as they come in, because Linux 6.1 can lock up when Soft-RoCE fails to send a read's
 * data. */
std::string dropping(const std::string &match = "")
{
    return "tc qdisc add dev eth$n ingress; tc filter add dev eth$n ingress protocol ip u32 match ip dport "
           "4791 0xffff " +
           match + " action drop";
}

const std::string stop_dropping = "tc qdisc del dev eth$n ingress";

/* In the other direction data still arrives, but its acknowledgements are lost. */
Change drop(const std::string &host, int card)
{
    return {on_host(host, card, dropping()), on_host(host, card, stop_dropping)};
}

/* After its link has been down, a Soft-RoCE device answers nothing. So the undoing replaces the device. */
Change port_down(const std::string &host, int card)
{
    return {on_host(host, card, dropping() + "; ip link set eth$n down"),
            on_host(host, card,
                    stop_dropping + "; rdma link del rxe$n; ip link set eth$n up;" +
                        add_device("rxe$n", "eth$n"))};
}

/* The packets arrive after the rail has been given up. */
Change delay(const std::string &host, int card)
{
    return {on_host(host, card, "tc qdisc add dev eth$n root netem delay 12s limit 100000"),
            on_host(host, card, "tc qdisc del dev eth$n root")};
}

/* ---- Jobs ---- */

const Environment impatient = {{"RCOLL_SILENCE_TIMEOUT", "8"}};
/* A host's first rank starts with rxe1 as its rail 0, and its second with rxe2. */
const Environment two_rails = with(with(impatient, no_rnr_retries), {{"RCOLL_DEVICES", "rxe1,rxe2"}});
const Environment on_demand = with(two_rails, {{"RCOLL_CONNECT", "demand"}});
const Environment staged = {{"RCOLL_RDMA_CACHE", "0"}};
const Environment weak_device = {
    {"RCOLL_RDMA_MEMORY", "1M"}, {"RCOLL_RDMA_INLINE", "0"}, {"RCOLL_RDMA_IMMEDIATE", "0"}};

unsigned test_seed()
{
    const char *text = getenv("TEST_SEED");
    return text != nullptr ? std::stoul(text) : 1;
}

int occurrences(const std::string &text, const std::string &words)
{
    int count = 0;
    for (size_t at = 0; (at = text.find(words, at)) != std::string::npos; at++)
        count++;
    return count;
}

const std::string moved = "its traffic has moved to the other rails";

/* A job under a checked random load, which has run for a random time. */
class Load
{
public:
    Load(int ranks, const Environment &environment, unsigned seed = test_seed())
        : process_(support::command_for(across_guests(
              ranks, "tests/rdma/load " + std::to_string(seed) + " " + scratch_ / "stop", environment)))
    {
        EXPECT_TRUE(process_.await_output("running"));
        std::this_thread::sleep_for(std::chrono::milliseconds(std::mt19937(seed)() % 1000));
    }

    bool await(const std::string &text) const { return process_.await_output(text); }

    Outcome finish()
    {
        scratch_.write("stop", "");
        return process_.finish();
    }

private:
    support::Scratch scratch_;
    support::Process process_;
};

class Failover : public testing::Test
{
protected:
    void SetUp() override { SKIP_ON_IWARP("iWARP does not fail over"); }

    /* Returns the notice. */
    static std::string survive(Fault fault, const std::string &host, int card, const Environment &environment,
                               int ranks = 2, unsigned seed = test_seed())
    {
        SCOPED_TRACE("seed " + std::to_string(seed));
        Load load(ranks, environment, seed);
        const Change broken = fault(host, card);
        EXPECT_TRUE(load.await(moved));
        if (fault == delay)
            std::this_thread::sleep_for(std::chrono::seconds(12));
        const Outcome outcome = load.finish();
        EXPECT_TRUE(succeeded(outcome));
        EXPECT_EQ(occurrences(outcome.err, moved), 1) << outcome;
        /* Each rank loses a rail to each of the other host's. A port that is down also fails within its host.
         */
        auto losing = [&](int rails) {
            return occurrences(outcome.out, "rdma_rails_lost " + std::to_string(rails) + "\n");
        };
        EXPECT_EQ(losing(ranks / 2) + (fault == port_down && ranks > 2 ? losing(ranks - 1) : 0), ranks)
            << outcome;
        return outcome.err;
    }
};

TEST_F(Failover, FromTheFirstRailWhenItsPortGoesDown)
{
    EXPECT_THAT(survive(port_down, "node1", 1, two_rails),
                HasSubstr("rcoll: port rxe1 on node1 is down, and "));
}

/* The kernel lists a device that has been replaced after the others. */
TEST_F(Failover, RailsKeepTheirOrderWhenADeviceIsReplaced)
{
    port_down("node0", 1); /* which is undone at once */
    Job job = across_guests(2, exercise("ring 8"), two_rails);
    job.environment["RCOLL_REPORT"] = "1";
    const Outcome outcome = run_job(job);
    EXPECT_TRUE(succeeded(outcome));
    EXPECT_EQ(occurrences(outcome.err, "by rdma rxe1+rxe2:"), 2) << outcome;
}

TEST_F(Failover, FromTheSecondRailWhenItsPortGoesDown)
{
    SKIP_UNLESS_FULL_RUN();
    EXPECT_THAT(survive(port_down, "node0", 2, two_rails),
                HasSubstr("rcoll: port rxe2 on node0 is down, and "));
}

TEST_F(Failover, OfManyRanksGivesOneNotice)
{
    SKIP_UNLESS_CI_RUN();
    EXPECT_THAT(survive(drop, "node1", 2, with(two_rails, staged), 4),
                HasSubstr("rcoll: the path from port rxe2 on node0 to port rxe2 on node1 is broken, and "));
}

TEST_F(Failover, WithTheDefaultSettings)
{
    SKIP_UNLESS_FULL_RUN();
    EXPECT_THAT(survive(drop, "node0", 0, {}), HasSubstr("from port rxe0 on node0 to port rxe0 on node1"));
}

TEST_F(Failover, WithTheSmallestQueuesAndNoImmediateData)
{
    SKIP_UNLESS_CI_RUN();
    survive(drop, "node1", 1, with(with(two_rails, staged), weak_device));
}

TEST_F(Failover, IsSafeFromPacketsThatComeLate)
{
    SKIP_UNLESS_FULL_RUN();
    survive(delay, "node0", 1, with(two_rails, staged));
}

TEST_F(Failover, AtRandom)
{
    SKIP_UNLESS_FULL_RUN();
    for (unsigned seed = test_seed(); seed < test_seed() + 20 && !HasFailure(); seed++) {
        std::mt19937 random(seed);
        const Fault fault = random() % 3 == 0 ? port_down : drop;
        const std::string host = "node" + std::to_string(random() % 2);
        const int card = random() % 3 == 0 ? 2 : 1;
        Environment environment = two_rails;
        for (const Environment &choice : {staged, weak_device, {{"RCOLL_PROGRESS_THREAD", "0"}}})
            if (random() % 3 == 0)
                environment = with(environment, choice);
        survive(fault, host, card, environment, random() % 4 == 0 ? 4 : 2, seed);
    }
}

/* The news of rail 0 goes by rail 1, which has failed too. */
TEST_F(Failover, FromTwoRailsAtOnce)
{
    SKIP_UNLESS_CI_RUN();
    Load load(2, with(impatient, no_rnr_retries));
    const Change first = drop("node1", 0);
    const Change second = drop("node0", 1);
    EXPECT_TRUE(load.await("port rxe0 on node0") && load.await("port rxe1 on node0"));
    const Outcome outcome = load.finish();
    EXPECT_TRUE(succeeded(outcome));
    EXPECT_EQ(occurrences(outcome.out, "rdma_rails_lost 2\n"), 2) << outcome;
}

TEST_F(Failover, EndsWithTheLastRail)
{
    SKIP_UNLESS_FULL_RUN();
    Load load(2, two_rails);
    const Change first = drop("node1", 1);
    EXPECT_TRUE(load.await(moved));
    const Change second = drop("node1", 2);
    EXPECT_TRUE(load.await("cannot be reached from rxe2"));
    const Outcome outcome = load.finish();
    EXPECT_EQ(outcome.status, 1) << outcome;
    EXPECT_EQ(occurrences(outcome.err, moved), 1) << outcome;
}

TEST_F(Failover, IsNotReportedForAPeerThatHasDied)
{
    SKIP_UNLESS_CI_RUN();
    const Outcome outcome = run_job(
        wrapped("[ $RDMARUN_RANK = 0 ] && exec \"$@\"; \"$@\"; exec sleep 200",
                across_guests(2, exercise("killed_peer 20000000"), {{"RCOLL_PROGRESS_THREAD", "0"}})));
    EXPECT_EQ(outcome.status, 3) << outcome;
    EXPECT_THAT(outcome.out, HasSubstr("rank 1 on node1 has ended: its host closed the RDMA connection"));
    EXPECT_THAT(outcome.err, Not(HasSubstr(moved)));
}

/* Only rank 0's last message is dropped, so it is closing its transport by the time that the rail fails. The
 * filter looks past the IP, UDP and InfiniBand headers, for a send of a struct rdma_short_header. */
TEST_F(Failover, InFinalize)
{
    SKIP_UNLESS_CI_RUN();
    const std::string match = "match u8 4 0xff at 28 match u8 2 0xff at 40 match u8 " +
                              std::to_string(RCOLL_KIND_FINALIZING) + " 0xff at 60";
    const Change last(on_host("node1", 1, dropping(match)), on_host("node1", 1, stop_dropping));
    const Outcome outcome = run_job(across_guests(2, exercise("ring 8"), two_rails));
    EXPECT_TRUE(succeeded(outcome));
    EXPECT_EQ(occurrences(outcome.err, moved), 1) << outcome;
}

TEST_F(Failover, OfConnectionsMadeOnDemand)
{
    SKIP_UNLESS_FULL_RUN();
    Load load(4, on_demand);
    const Change down = port_down("node1", 1);
    EXPECT_TRUE(load.await(moved));
    EXPECT_TRUE(succeeded(load.finish()));
}

/* A file in the current folder, which all guests see. */
class Signal
{
public:
    Signal() = default;
    Signal(const Signal &) = delete;
    Signal &operator=(const Signal &) = delete;
    ~Signal() { shell("rm -f " + path); }
    void give() const { shell("touch " + path); }

    const std::string path = std::filesystem::absolute("failover-go");
};

TEST_F(Failover, LetsAPairConnectWhileARailIsDown)
{
    SKIP_UNLESS_FULL_RUN();
    for (const Fault fault : {port_down, drop}) {
        const Signal go;
        support::Process job(support::command_for(
            across_guests(4, exercise("stay_away " + go.path + " greet_all 100000"), on_demand)));
        ASSERT_TRUE(job.await_output("away")) << job.finish();
        std::this_thread::sleep_for(
            std::chrono::seconds(2)); /* for the tree's second rails to be confirmed */
        const Change broken = fault("node1", 1);
        go.give();
        const Outcome outcome = job.finish();
        EXPECT_TRUE(succeeded(outcome));
        EXPECT_THAT(outcome.out, testing::ContainsRegex("new connections: [1-9]"));
    }
}

/* The tree does not join ranks 1 and 2. Rank 2 answers only after rank 1 has passed over its first route. */
TEST_F(Failover, CostsAPeerThatComputesNoRail)
{
    SKIP_UNLESS_FULL_RUN();
    const Signal go;
    Job job = wrapped("program=$1; shift; [ $RDMARUN_RANK != 2 ] || set -- stay_away " + go.path +
                          " \"$@\"; exec $program \"$@\"",
                      across_guests(3, exercise("ring 8 ring 8 ring 3000000"),
                                    with(on_demand, {{"RCOLL_PROGRESS_THREAD", "0"}})));
    job.launcher_options = {"--hosts", "node0:2,node1:1"};
    std::thread later([&go] {
        std::this_thread::sleep_for(std::chrono::seconds(40));
        go.give();
    });
    Held held(job);
    later.join();
    EXPECT_EQ(shell("ssh node1 " + list_connections() + " | cut -d' ' -f2 | sort"),
              "rxe1/1\nrxe1/1\nrxe2/1\nrxe2/1\n");
    EXPECT_TRUE(succeeded(held.finish()));
}

TEST_F(Failover, KeepsBroadcastsByMulticastRight)
{
    SKIP_UNLESS_FULL_RUN();
    Load load(2, with(two_rails, {{"RCOLL_ALGORITHM", "bcast:multicast"}}));
    const Change down = port_down("node0", 1);
    EXPECT_TRUE(load.await(moved));
    const Outcome outcome = load.finish();
    EXPECT_TRUE(succeeded(outcome));
    EXPECT_THAT(outcome.err, Not(HasSubstr("falls back")));
}

} // namespace
} // namespace guests
