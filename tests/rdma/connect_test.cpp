/* Which ports a pair ends up with, when they differ in rate or when addresses are slow to resolve. */
#include "tests/rdma/guests.h"

namespace guests
{
namespace
{

using testing::HasSubstr;
using testing::Not;

/* Of node0's ARP requests on rail 1, only each nth leaves. The kernel sends three to a round. */
Change pass_each_nth_arp_request(int n)
{
    return {"tc qdisc add dev eth1 clsact; tc filter add dev eth1 egress protocol arp u32 match u16 1 0xffff "
            "at 6 "
            "action drop random determ pass " +
                std::to_string(n) + "; ssh node1 ip neigh flush dev eth1; ip neigh flush dev eth1",
            "tc qdisc del dev eth1 clsact; ip neigh flush dev eth1"};
}

const Environment patient = {{"RCOLL_CONNECT_TIMEOUT", "200"}};

TEST(Resolving, ALostRoundOfArpRequestsCostsNoRail)
{
    SKIP_UNLESS_CI_RUN();
    const Change lossy = pass_each_nth_arp_request(4);
    Held job(across_guests(2, exercise("ring 8"), patient));
    EXPECT_EQ(connected_queue_pairs(), 2);
    EXPECT_TRUE(succeeded(job.finish()));
}

TEST(Resolving, IsRepeatedUntilTheDeadline)
{
    SKIP_UNLESS_CI_RUN();
    const Change lossy = pass_each_nth_arp_request(10);
    EXPECT_TRUE(succeeded(run_job(across_guests(2, exercise("ring 8"), with(only_rail_1, patient)))));
}

/* A veth interface reports 10 Gb/s, and the guests' cards a quarter of that. Its device's name sorts after
 * theirs, so that only its rate can put it first. */
TEST(Ports, SlowOnesAreLeftOutUnlessTheyAreNamed)
{
    SKIP_UNLESS_CI_RUN();
    const Change fast("ip link add fast up type veth peer name other; ip link set other up;"
                      "ip address add 10.99.0.1/24 dev fast;" +
                          add_device("tengig0", "fast"),
                      "rdma link del tengig0; ip link del fast");
    auto report = [](const Environment &environment) {
        Job job = in_one_guest(2, exercise("ring 8"), environment);
        job.launcher_options = {"--report"};
        const Outcome outcome = run_job(job);
        EXPECT_TRUE(succeeded(outcome));
        return outcome.err;
    };
    EXPECT_THAT(report({}), HasSubstr("to rank 1 by rdma tengig0:"));
    EXPECT_THAT(report({{"RCOLL_DEVICES", "rxe0,tengig0"}}), HasSubstr("to rank 1 by rdma rxe0:"));
}

TEST(Ports, TwoOnOneSubnetNeedArpIgnore)
{
    SKIP_UNLESS_CI_RUN();
    const Change shared(
        "ip address add 10.98.0.1/24 dev eth0; ip address add 10.98.0.2/24 dev eth1 label eth1:x",
        "ip address del 10.98.0.1/24 dev eth0; ip address del 10.98.0.2/24 dev eth1");
    const Change one_mended("echo 1 >/proc/sys/net/ipv4/conf/eth0/arp_ignore",
                            "echo 0 >/proc/sys/net/ipv4/conf/eth0/arp_ignore");
    const std::string report = shell(support::built("launcher/rdmarun") + " --check --start-timeout 200");
    EXPECT_THAT(report, HasSubstr("eth1 answers ARP requests for port rxe0:1"));
    EXPECT_THAT(report, Not(HasSubstr("for port rxe1:1")));
}

} // namespace
} // namespace guests
