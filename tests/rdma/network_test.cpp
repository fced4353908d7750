/* Awkward networks over Soft-RoCE: addresses, limits, strangers, and peers that are lost. */
#include "tests/rdma/guests.h"

#include <unistd.h>

namespace guests
{
namespace
{

using testing::AllOf;
using testing::HasSubstr;

std::string error_of(const Outcome &outcome)
{
    EXPECT_FALSE(outcome.timed_out) << outcome;
    EXPECT_EQ(outcome.status, 1) << outcome;
    return outcome.err;
}

/* Two ranks that have only the rail that tests break. */
Job pair(const Environment &environment = {})
{
    return across_guests(2, exercise("allreduce 100000"), with(only_rail_1, environment));
}

/* ---- Addresses and service level ---- */

TEST(Addresses, IPv6AndIPv4ServeOneJob)
{
    SKIP_UNLESS_CI_RUN();
    /* Rail 1 has IPv6 alone at this end and both at the other; rail 0 stays on IPv4. */
    const Change there("ssh node1 ip address add fd77::2/64 dev eth1 nodad",
                       "ssh node1 ip address del fd77::2/64 dev eth1");
    const Change here =
        alter_rail_1("ip -4 address flush dev eth1; ip address add fd77::1/64 dev eth1 nodad");
    Held job(across_guests(2, exercise("allreduce 1000000")));
    EXPECT_THAT(shell("rdma resource show cm_id"), AllOf(HasSubstr("fd77::2"), HasSubstr("10.77.0.2")));
    EXPECT_TRUE(succeeded(job.finish()));
}

TEST(Addresses, LinkLocalServesWhenNothingElseDoes)
{
    SKIP_UNLESS_CI_RUN();
    const Change bare =
        alter_rail_1("ip -4 address flush dev eth1; ip address add fe80::77/64 dev eth1 nodad");
    EXPECT_TRUE(succeeded(run_job(pair())));
}

TEST(Addresses, ABridgeWithTheSameAddressOnEachHostMisleadsNobody)
{
    SKIP_UNLESS_CI_RUN();
    const Change bridges(
        on_both("ip link add docker0 up type dummy; ip address add 172.17.0.1/16 dev docker0;" +
                add_device("bridge0", "docker0")),
        on_both("rdma link del bridge0; ip link del docker0"));
    /* The two ranks of a host prefer different ports, so some start with the bridge. */
    EXPECT_TRUE(succeeded(run_job(across_guests(4, exercise("expect_path rdma allreduce 600000"),
                                                {{"RCOLL_DEVICES", "bridge0,rxe1"}}))));
}

TEST(Addresses, TheTypeOfServiceMarksBothDirections)
{
    SKIP_ON_IWARP("Soft-iWARP ignores the type of service");
    SKIP_UNLESS_CI_RUN();
    const std::string filter = " protocol ip u32 match ip tos 104 0xfc action pass;";
    const Change counting("tc qdisc add dev eth1 clsact; tc filter add dev eth1 egress" + filter +
                              "tc filter add dev eth1 ingress" + filter,
                          "tc qdisc del dev eth1 clsact");
    EXPECT_TRUE(succeeded(run_job(pair({{"RCOLL_TOS", "104"}}))));
    for (const std::string direction : {"egress", "ingress"})
        EXPECT_GT(std::stol(shell("tc -s filter show dev eth1 " + direction + " | awk '/Sent/ {print $2}'")),
                  100000);
}

/* ---- Limits ---- */

TEST(Limits, TooLittleMemlockIsExplainedByEitherEnd)
{
    SKIP_UNLESS_CI_RUN();
    auto limited = [](const std::string &rank) {
        return error_of(run_job(wrapped("[ $RDMARUN_RANK != " + rank +
                                            " ] || set -- prlimit --memlock=65536 "
                                            "setpriv --bounding-set=-ipc_lock \"$@\"; exec \"$@\"",
                                        pair())));
    };
    const auto remedy =
        HasSubstr("on rxe1: Cannot allocate memory; memlock is 64 KiB: raise it with 'ulimit -l 8256' "
                  "or in limits.conf");
    EXPECT_THAT(limited("0"), AllOf(HasSubstr("rank 0 on node0"), remedy));
    EXPECT_THAT(limited("1"),
                AllOf(HasSubstr("rank 1 on node1 from rxe1 (10.77.1.1) to 10.77.1.2: it refused: "), remedy));
}

TEST(Limits, APortThatIsDownIsNamed)
{
    const Change down = alter_rail_1("ip link set eth1 down");
    EXPECT_THAT(error_of(run_job(pair())), HasSubstr("on node0: RDMA port rxe1 is down: check its cable"));
}

TEST(Limits, APortWithNoAddressIsNamedAndAutoFallsBackToTcp)
{
    SKIP_UNLESS_CI_RUN();
    const Change bare = alter_rail_1("ip address flush dev eth1");
    Job job = across_guests(2, exercise("expect_path tcp allreduce 1000"), only_rail_1);
    job.transport = "auto";
    Outcome outcome = run_job(job);
    EXPECT_TRUE(succeeded(outcome));
    EXPECT_THAT(outcome.err,
                HasSubstr("on node0: RDMA port rxe1 has no IP address: give its network interface"));
}

TEST(Limits, NoRouteNamesBothAddresses)
{
    SKIP_ON_IWARP("iWARP fails by TCP's rules");
    SKIP_UNLESS_CI_RUN();
    const Change apart = alter_rail_1("ip address flush dev eth1; ip address add 10.88.0.1/24 dev eth1");
    EXPECT_THAT(error_of(run_job(pair())),
                AllOf(HasSubstr("rank 1 on node1 from rxe1 (10.88.0.1) to 10.77.1.2: its host refused"),
                      HasSubstr("no route back"), HasSubstr("check addresses and routes")));
    /* Nothing may arrive: node1 soon checks its entry for 10.88.0.1, and that ARP request would teach this
     * host node1's address. */
    const Change deaf("tc qdisc add dev eth1 ingress;"
                      "tc filter add dev eth1 ingress protocol all u32 match u32 0 0 action drop",
                      "tc qdisc del dev eth1 ingress");
    shell("ip neigh flush dev eth1");
    EXPECT_THAT(error_of(run_job(pair({{"RCOLL_CONNECT_TIMEOUT", "10"}}))),
                AllOf(HasSubstr("rank 1 on node1 from rxe1 (10.88.0.1) to 10.77.1.2: no route ("),
                      HasSubstr("check addresses and routes")));
}

TEST(Limits, AnUnknownDeviceGetsTheRealOnes)
{
    SKIP_UNLESS_CI_RUN();
    EXPECT_THAT(error_of(run_job(in_one_guest(2, exercise(""), {{"RCOLL_DEVICES", "mlx5_0"}}))),
                AllOf(HasSubstr("RCOLL_DEVICES names 'mlx5_0'"), HasSubstr("rxe0:1"), HasSubstr("rxe1:1")));
}

/* ---- Strangers ---- */

TEST(Strangers, AreTurnedAwayDuringInitAndAfter)
{
    SKIP_ON_IWARP("on Soft-iWARP, a rank that calls a silent peer is held in the kernel");
    SKIP_UNLESS_CI_RUN();
    const support::Scratch scratch;
    /* With its peer's address known but silent, rank 0 stays in init. */
    const Change known(
        "ip neigh replace 10.77.1.2 dev eth1 lladdr $(ssh node1 cat /sys/class/net/eth1/address)",
        "ip neigh del 10.77.1.2 dev eth1");
    std::unique_ptr<Change> silent(new Change(silence_rail_1()));
    support::Process job(
        support::command_for(across_guests(2, exercise("hold " + scratch / "go" + " allreduce 1000"),
                                           with(only_rail_1, {{"RCOLL_CONNECT_TIMEOUT", "200"}}))));
    const std::string port =
        shell("until rdma resource show cm_id | grep LISTEN | grep -o '10.77.1.1:[0-9]*'; "
              "do sleep 0.3; done | cut -d: -f2 | tr -d '\\n'");
    const std::string intrude = support::built("tests/rdma/stranger") + " 10.77.1.1 " + port;
    EXPECT_THAT(shell(intrude), AllOf(HasSubstr("empty: the handshake is not rcoll's\n"),
                                      HasSubstr("junk: the handshake is not rcoll's\n"),
                                      HasSubstr("version: rcoll protocol 9999 cannot talk to protocol"),
                                      HasSubstr("install one version on every host\n"),
                                      HasSubstr("job: the handshake is from another job\n")));
    silent.reset();
    ASSERT_TRUE(job.await_output("holding")) << job.finish();
    EXPECT_EQ(shell(intrude),
              "empty: nobody listens\njunk: nobody listens\nversion: nobody listens\njob: nobody listens\n");
    scratch.write("go", "");
    EXPECT_TRUE(succeeded(job.finish()));
}

/* ---- Lost peers ---- */

TEST(Loss, AKilledPeerHasEnded)
{
    /* Progress threads would finish the transfers before the kill. */
    const Environment settings = with(only_rail_1, {{"RCOLL_PROGRESS_THREAD", "0"}});
    Outcome outcome = run_job(wrapped("[ $RDMARUN_RANK = 0 ] && exec \"$@\"; \"$@\"; exec sleep 200",
                                      across_guests(2, exercise("killed_peer 20000000"), settings)));
    EXPECT_EQ(outcome.status, 3) << outcome;
    EXPECT_THAT(outcome.out,
                HasSubstr("rank 1 on node1 has ended: its host closed the RDMA connection to rxe1"));
}

/* Rank 1 would send only after the job's time limit. */
std::string error_of_receiver(Change (*fault)(), const Environment &settings)
{
    const Environment environment = with(settings, with(only_rail_1, {{"RCOLL_SILENCE_TIMEOUT", "4"}}));
    support::Process job(support::command_for(across_guests(2, exercise("late_send 1000"), environment)));
    EXPECT_TRUE(job.await_output("receiving"));
    const Change broken = fault();
    return error_of(job.finish());
}

TEST(Loss, ASilentHostIsNoticedByARankThatOnlyReceives)
{
    SKIP_ON_IWARP("iWARP has no count of retries");
    EXPECT_THAT(error_of_receiver(silence_rail_1, {}),
                HasSubstr("rank 1 on node1 cannot be reached from rxe1 on node0 (transport retry counter "
                          "exceeded): its host is down, or the path is broken"));
}

TEST(Loss, SilenceIsNoticedEvenIfTheDeviceRetriesForEver)
{
    SKIP_UNLESS_CI_RUN();
    EXPECT_THAT(error_of_receiver(silence_rail_1, {{"RCOLL_RDMA_RETRIES", "7"}}),
                HasSubstr("from rxe1 on node0 (no answer within RCOLL_SILENCE_TIMEOUT)"));
}

TEST(Loss, APortThatGoesDownIsBlamed)
{
    SKIP_UNLESS_CI_RUN();
    EXPECT_THAT(error_of_receiver([] { return alter_rail_1("ip link set eth1 down"); }, {}),
                HasSubstr("rank 1 on node1 cannot be reached: port rxe1 on node0 is down"));
}

TEST(Loss, ATimeoutEndsATransferThatIsUnderWay)
{
    SKIP_UNLESS_CI_RUN();
    const Change slow("tc qdisc add dev eth1 root netem rate 1mbit", "tc qdisc del dev eth1 root");
    EXPECT_THAT(error_of(run_job(across_guests(2, exercise("registered_ring 30000000"),
                                               with(only_rail_1, {{"RCOLL_TIMEOUT", "5"}})))),
                HasSubstr("RCOLL_TIMEOUT"));
}

TEST(Loss, ARankThatIsStoppedInInitIsNotLost)
{
    SKIP_UNLESS_CI_RUN();
    EXPECT_TRUE(succeeded(
        run_job(across_guests(2, "tests/tcp/stopper in_answer 9", {{"RCOLL_CONNECT_TIMEOUT", "8"}}))));
}

TEST(Loss, ARankThatOnlyComputesIsNotLost)
{
    SKIP_UNLESS_CI_RUN();
    EXPECT_TRUE(
        succeeded(run_job(across_guests(2, exercise("late_send 7"), {{"RCOLL_SILENCE_TIMEOUT", "5"}}))));
}

} // namespace
} // namespace guests
