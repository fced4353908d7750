/* Ports of different rates and fabrics, and InfiniBand's own addresses. */
#include <arpa/inet.h>
#include <gmock/gmock.h>
#include <hwloc.h>
#include <rdma/rdma_cma.h>

#include "rcoll.h"
extern "C" {
#include "runtime/transport/proof.h"
#include "runtime/transport/rdma/devices.h"
#include "runtime/transport/rdma/private.h"
}

namespace
{

using testing::ElementsAre;
using testing::IsEmpty;

/* ---- Rates ---- */

/* The rank runs on the first of two sockets. Ports whose names begin with "far" are on the second. */
std::string choose(const std::vector<std::pair<const char *, double>> &rates, const char *wanted = "")
{
    hwloc_topology_t topology;
    hwloc_topology_init(&topology);
    hwloc_topology_set_synthetic(topology, "pack:2 core:2 pu:1");
    hwloc_topology_load(topology);
    auto socket = [&](int index) {
        return hwloc_get_obj_by_type(topology, HWLOC_OBJ_PACKAGE, index)->cpuset;
    };
    std::vector<rcoll_device_port> ports;
    ports.reserve(rates.size());
    for (const auto &[name, rate] : rates)
        ports.push_back({name, 1, strcmp(name, "down") != 0, socket(strncmp(name, "far", 3) == 0), rate});
    std::vector<rcoll_device_choice> choices(ports.size());
    int count = rcoll_devices_choose(topology, socket(0), 0, wanted, ports.data(),
                                     static_cast<int>(ports.size()), choices.data());
    hwloc_topology_destroy(topology);
    std::string text;
    for (int i = 0; i < count; i++) {
        if (i > 0)
            text += choices[i].tier == choices[i - 1].tier ? " " : " | ";
        text += ports[choices[i].port].device;
    }
    return text;
}

TEST(Rates, APortUnderHalfTheBestIsLeftOutHoweverNear)
{
    EXPECT_EQ(choose({{"near", 25}, {"far", 400}}), "far");
    EXPECT_EQ(choose({{"near", 199}, {"far", 400}}), "far");
    EXPECT_EQ(choose({{"near", 200}, {"far", 400}}), "near | far");
}

TEST(Rates, TheFasterOfEquallyNearPortsComesFirst)
{
    EXPECT_EQ(choose({{"a", 100}, {"b", 200}, {"c", 200}, {"far", 200}}), "b c | a | far");
}

TEST(Rates, OnlyKnownRatesOfUsablePortsCount)
{
    EXPECT_EQ(choose({{"down", 400}, {"a", 25}}), "a");
    EXPECT_EQ(choose({{"unknown", 0}, {"a", 400}}), "a | unknown");
}

TEST(Rates, TheSettingOverridesThem)
{
    EXPECT_EQ(choose({{"slow", 25}, {"far", 400}}, "slow"), "slow");
    EXPECT_EQ(choose({{"slow", 25}, {"far", 400}}, "slow,far"), "slow far");
}

/* ---- Rails ---- */

rdma_address address_of(const char *text, int port, int gigabits = 200, int fabric = RDMA_INFINIBAND)
{
    rdma_address made{};
    EXPECT_EQ(inet_pton(AF_INET6, text, &made.ip), 1);
    made.prefix_bits = 64;
    made.port = port;
    made.gigabits = gigabits;
    made.fabric = fabric;
    return made;
}

std::vector<rdma_address_pair> routes_between(const std::vector<rdma_address> &mine,
                                              const std::vector<rdma_address> &theirs)
{
    std::vector<rdma_address_pair> found(mine.size() * theirs.size());
    found.resize(rcoll_rdma_routes(mine.data(), mine.size(), theirs.data(), theirs.size(), found.data()));
    return found;
}

/* The local addresses of the rails, if every route that is tried connects. */
std::vector<std::string> rails(const std::vector<rdma_address> &mine, const std::vector<rdma_address> &theirs)
{
    const std::vector<rdma_address_pair> routes = routes_between(mine, theirs);
    std::vector<const rdma_address_pair *> chosen;
    std::vector<std::string> names;
    char text[INET6_ADDRSTRLEN];
    for (const rdma_address_pair &route : routes)
        if (chosen.empty() || rcoll_rdma_adds_rail(chosen.data(), static_cast<int>(chosen.size()), &route)) {
            chosen.push_back(&route);
            names.emplace_back(rcoll_ip_text(&route.from->ip, text));
        }
    return names;
}

TEST(RailChoice, RailsMatchInRateAndFabric)
{
    const std::vector<rdma_address> host = {address_of("fd00::1", 0), address_of("fd01::1", 1, 100),
                                            address_of("fd02::1", 2, 200, RDMA_ROCE),
                                            address_of("fd03::1", 3)};
    EXPECT_THAT(rails(host, host), ElementsAre("fd00::1", "fd03::1"));
}

TEST(RailChoice, ARailIsAsFastAsItsSlowerEnd)
{
    const std::vector<rdma_address> mine = {address_of("fd00::1", 0), address_of("fd01::1", 1, 100)};
    EXPECT_THAT(rails(mine, {address_of("fd00::2", 0, 100), address_of("fd01::2", 1)}),
                ElementsAre("fd00::1", "fd01::1"));
    EXPECT_THAT(rails(mine, {address_of("fd00::2", 0), address_of("fd01::2", 1)}), ElementsAre("fd00::1"));
}

/* ---- GIDs ---- */

rdma_address gid(const char *text, int port = 0)
{
    rdma_address made = address_of(text, port);
    made.is_gid = true;
    return made;
}

TEST(Gids, ServePortsThatHaveNoIpAddress)
{
    const std::vector<rdma_address> one_with_ip = {address_of("fd00::1", 0), gid("fe80::a"),
                                                   gid("fe80::b", 1)};
    EXPECT_THAT(rails(one_with_ip, one_with_ip), ElementsAre("fd00::1", "fe80::b"));
    EXPECT_THAT(rails(one_with_ip, {gid("fe80::c")}), ElementsAre("fe80::a"));
}

TEST(Gids, AreNeverPairedWithIpAddresses)
{
    EXPECT_THAT(rails({gid("fe80::a")}, {address_of("fe80::2", 0), address_of("fd00::2", 0)}), IsEmpty());
}

TEST(Gids, AreCoveredByTheProof)
{
    auto prove = [](const char *from, const char *to, uint16_t service, uint32_t partition) {
        const rdma_address ends[] = {gid(from), gid(to)};
        const rdma_socket_address sender = rcoll_rdma_socket_address(&ends[0], service, partition);
        const rdma_socket_address receiver = rcoll_rdma_socket_address(&ends[1], service, partition);
        return rcoll_prove(RCOLL_RDMA_REQUEST, &sender.any, &receiver.any, "hello", 5);
    };
    const rcoll_proof proof = prove("fe80::a", "fe80::b", 1, 0xffff);
    EXPECT_FALSE(rcoll_proofs_match(proof, prove("fe80::c", "fe80::b", 1, 0xffff)));
    EXPECT_FALSE(rcoll_proofs_match(proof, prove("fe80::a", "fe80::c", 1, 0xffff)));
    /* The acceptor is not told the caller's service, and may see the partition's key without its top bit. */
    EXPECT_TRUE(rcoll_proofs_match(proof, prove("fe80::a", "fe80::b", 0, 0x7fff)));
}

TEST(Gids, ARequestLeavesItsFirstBytesToTheKernel)
{
    const std::string hello(56, 'h');
    for (sa_family_t family : {AF_IB, AF_INET, AF_INET6}) {
        char room[RDMA_REQUEST_BYTES];
        memset(room, 'x', sizeof room);
        rdma_conn_param params{};
        params.private_data = hello.data();
        params.private_data_len = hello.size();
        auto data = [&] {
            return std::string(static_cast<const char *>(params.private_data), params.private_data_len);
        };
        rcoll_rdma_pad_request(family, &params, room);
        EXPECT_EQ(data(), std::string(family == AF_IB ? 36 : 0, '\0') + hello);
        rcoll_rdma_unpad_request(family, &params);
        EXPECT_EQ(data(), hello);
    }
}

/* These two run in a guest, because librdmacm does not start without a device. */

TEST(GidsInAGuest, GiveTheSocketAddressThatLibrdmacmWould)
{
    const rdma_address address = gid("fe80::2:c903:12:3456");
    rdma_addrinfo hints{};
    hints.ai_flags = RAI_NUMERICHOST | RAI_FAMILY | RAI_NOROUTE;
    hints.ai_family = AF_IB;
    hints.ai_port_space = rdma_port_space_of(&address);
    for (int service : {0, 0x1234}) {
        rdma_addrinfo *found;
        ASSERT_EQ(rdma_getaddrinfo("fe80::2:c903:12:3456", std::to_string(service).c_str(), &hints, &found),
                  0);
        const rdma_socket_address ours = rcoll_rdma_socket_address(&address, htons(service), 0xffff);
        EXPECT_EQ(found->ai_dst_len, sizeof ours.ib);
        EXPECT_EQ(memcmp(found->ai_dst_addr, &ours.ib, sizeof ours.ib), 0) << service;
        rdma_freeaddrinfo(found);
    }
}

/* Only InfiniBand can bind to a port's GID, but any kernel binds to the wildcard. */
TEST(GidsInAGuest, ACallerNamesTheServiceThatTheKernelGaveTheListener)
{
    const rdma_address any = gid("::");
    rdma_cm_id *id;
    ASSERT_EQ(rdma_create_id(nullptr, &id, nullptr, rdma_port_space_of(&any)), 0);
    rdma_socket_address here = rcoll_rdma_socket_address(&any, 0, 0xffff);
    EXPECT_EQ(rdma_bind_addr(id, &here.any), 0);
    EXPECT_NE(rdma_get_src_port(id), 0);
    const rdma_socket_address called = rcoll_rdma_socket_address(&any, rdma_get_src_port(id), 0xffff);
    EXPECT_EQ(memcmp(rdma_get_local_addr(id), &called.ib, sizeof called.ib), 0);
    rdma_destroy_id(id);
}

/* ---- Devices that cannot serve ---- */

TEST(Fabrics, EfaIsNotTakenForInfiniBand)
{
    ibv_device device{};
    ibv_port_attr port{};
    port.link_layer = IBV_LINK_LAYER_UNSPECIFIED;
    device.transport_type = IBV_TRANSPORT_IB;
    EXPECT_EQ(rcoll_rdma_fabric_of(&device, &port), RDMA_INFINIBAND);
    device.transport_type = IBV_TRANSPORT_UNSPECIFIED;
    EXPECT_EQ(rcoll_rdma_fabric_of(&device, &port), RDMA_DATAGRAMS_ONLY);
}

} // namespace
