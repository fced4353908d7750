/* The parts of the RDMA transport that need no device. */
#include "tests/support/job.h"
#include "tests/support/scratch.h"

#include <arpa/inet.h>
#include <array>
#include <gmock/gmock.h>
#include <hwloc.h>
#include <random>
#include <rdma/rdma_cma.h>
#include <unistd.h>

#include "rcoll.h"
extern "C" {
#include "runtime/base/settings.h"
#include "runtime/transport/awaiting.h"
#include "runtime/transport/rdma/devices.h"
#include "runtime/transport/rdma/private.h"
}

namespace
{

using testing::HasSubstr;
using testing::StartsWith;

/* ---- Choosing devices ---- */

class Devices : public testing::Test
{
protected:
    void TearDown() override
    {
        unload();
        for (hwloc_cpuset_t set : sets_)
            hwloc_bitmap_free(set);
    }

    void unload()
    {
        if (topology_ != nullptr)
            hwloc_topology_destroy(topology_);
        topology_ = nullptr;
        ports_.clear();
    }

    void synthetic(const char *description)
    {
        hwloc_topology_init(&topology_);
        ASSERT_EQ(hwloc_topology_set_synthetic(topology_, description), 0);
        ASSERT_EQ(hwloc_topology_load(topology_), 0);
    }

    /* Takes the ports from the file too. */
    bool load(const std::string &path)
    {
        unload();
        hwloc_topology_init(&topology_);
        hwloc_topology_set_io_types_filter(topology_, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
        if (hwloc_topology_set_xml(topology_, path.c_str()) != 0 || hwloc_topology_load(topology_) != 0)
            return false;
        for (hwloc_obj_t device = nullptr; (device = hwloc_get_next_osdev(topology_, device)) != nullptr;)
            if (device->attr->osdev.type == HWLOC_OBJ_OSDEV_OPENFABRICS)
                ports_.push_back({device->name, 1, true, nullptr});
        return true;
    }

    hwloc_cpuset_t cpus(const std::string &list)
    {
        sets_.push_back(hwloc_bitmap_alloc());
        hwloc_bitmap_list_sscanf(sets_.back(), list.c_str());
        return sets_.back();
    }

    /* Such as "a b | c", with a bar between tiers; or the error. */
    std::string choose(const std::string &list, int rank = 0, const char *wanted = "")
    {
        std::vector<rcoll_device_choice> choices(ports_.size());
        int count = rcoll_devices_choose(topology_, cpus(list), rank, wanted, ports_.data(),
                                         static_cast<int>(ports_.size()), choices.data());
        std::string text = count < 0 ? rcoll_error_message() : "";
        for (int i = 0; i < count; i++) {
            const rcoll_device_port &port = ports_[choices[i].port];
            text += i == 0 ? "" : choices[i].tier == choices[i - 1].tier ? " " : " | ";
            text += port.device + (port.number > 1 ? ":" + std::to_string(port.number) : "");
        }
        return text;
    }

    hwloc_topology_t topology_ = nullptr;
    std::vector<rcoll_device_port> ports_;
    std::vector<hwloc_cpuset_t> sets_;
};

TEST_F(Devices, NearestComesFirst)
{
    synthetic("pack:2 numa:2 core:2 pu:2");
    ports_ = {{"a", 1, true, cpus("0-3")}, {"b", 1, true, cpus("4-7")}, {"c", 1, true, cpus("12-15")}};
    EXPECT_EQ(choose("0-1"), "a | b | c");
    EXPECT_EQ(choose("6"), "b | a | c");
    EXPECT_EQ(choose("8-9"), "c | a b");
    EXPECT_EQ(choose("0-7"), "a b | c");
    ports_[0].usable = false;
    EXPECT_EQ(choose("0-1"), "b | c");
    ports_[1].cpus = nullptr;
    EXPECT_EQ(choose("12"), "c | b");
}

TEST_F(Devices, RanksSpreadOverEquallyNearPorts)
{
    synthetic("pack:2 core:4 pu:2");
    ports_ = {{"a", 1, true, cpus("0-7")}, {"b", 1, true, cpus("0-7")}, {"c", 1, true, cpus("8-15")}};
    for (int core = 0; core < 4; core++) /* one thread of each core, and ranks that are all even */
        EXPECT_EQ(choose(std::to_string(2 * core), 2 * core), core % 2 ? "b a | c" : "a b | c");
    EXPECT_EQ(choose("0-3"), "a b | c");
    EXPECT_EQ(choose("4-7"), "b a | c");
    EXPECT_EQ(choose("0-15", 1), "b c a");
    EXPECT_EQ(choose("0-15", 5), "c a b");
    EXPECT_EQ(choose("900"), "a b c");
}

TEST_F(Devices, TheSettingOverrides)
{
    synthetic("pack:2 core:2 pu:1");
    ports_ = {{"mlx5_1", 1, true, cpus("0-1")},
              {"mlx5_10", 1, true, cpus("2-3")},
              {"mlx5_10", 2, true, cpus("2-3")}};
    EXPECT_EQ(choose("0", 0, "mlx5_10"), "mlx5_10 mlx5_10:2");
    EXPECT_EQ(choose("2", 0, "mlx5_1"), "mlx5_1");
    EXPECT_EQ(choose("0", 0, "mlx5_10:2,mlx5_1:1"), "mlx5_1 mlx5_10:2");
    EXPECT_EQ(choose("0", 0, "mlx5_1,mlx5"),
              "RCOLL_DEVICES names 'mlx5', but this host's RDMA ports are mlx5_1:1, mlx5_10:1, mlx5_10:2");
    for (const char *bad : {"mlx5_1:2", "mlx5_1,", "mlx5_1:", ","})
        EXPECT_THAT(choose("0", 0, bad), StartsWith("RCOLL_DEVICES names"));
}

TEST_F(Devices, AFileSaysWhereDevicesAre)
{
    ASSERT_TRUE(load(support::source("tests/rdma/two_sockets.xml")));
    EXPECT_EQ(choose("0"), "rxe1 | rxe0");
    EXPECT_EQ(choose("1"), "rxe0 | rxe1");
}

/* The next three have the shapes of real machines. */

TEST_F(Devices, SocketsMayNumberTheirCpusInTurn)
{
    synthetic("pack:2 core:3 pu:2(indexes=0,6,2,8,4,10,1,7,3,9,5,11)");
    ports_ = {{"even", 1, true, cpus("0,2,4,6,8,10")}, {"odd", 1, true, cpus("1,3,5,7,9,11")}};
    EXPECT_EQ(choose("10"), "even | odd");
    EXPECT_EQ(choose("1"), "odd | even");
}

TEST_F(Devices, FourWaySmtCoresAlternateBetweenTheirSocketsPorts)
{
    synthetic("pack:2 numa:1 l3:11 core:2 pu:4");
    ports_ = {{"a", 1, true, cpus("0-87")},
              {"b", 1, true, cpus("0-87")},
              {"c", 1, true, cpus("88-175")},
              {"d", 1, true, cpus("88-175")}};
    EXPECT_EQ(choose("8-11"), "a b | c d");
    EXPECT_EQ(choose("12-15"), "b a | d c");
    EXPECT_EQ(choose("96-99"), "c d | a b");
    ports_[2].usable = false;
    EXPECT_EQ(choose("96-99"), "d | a b");
}

TEST_F(Devices, SixteenRanksOfASocketTakeItsSixteenCards)
{
    synthetic("pack:2 numa:1 l3:6 core:8 pu:1");
    std::array<std::string, 32> names;
    for (size_t card = 0; card < names.size(); card++) {
        names[card] = std::to_string(card);
        ports_.push_back({names[card].c_str(), 1, true, cpus(card < 16 ? "0-47" : "48-95")});
    }
    std::set<int> firsts;
    for (int cpu = 48; cpu < 96; cpu += 3)
        firsts.insert(std::stoi(choose(std::to_string(cpu) + "-" + std::to_string(cpu + 2))));
    EXPECT_THAT(firsts, testing::AllOf(testing::SizeIs(16), testing::Each(testing::Ge(16))));
}

/* ---- Routes ---- */

rdma_address listen_address(const std::string &address, int bits, int port, int tier = 0,
                            int fabric = RDMA_ROCE)
{
    rdma_address made{};
    bool v4 = address.find(':') == std::string::npos;
    EXPECT_EQ(inet_pton(AF_INET6, ((v4 ? "::ffff:" : "") + address).c_str(), &made.ip), 1);
    made.prefix_bits = v4 ? 96 + bits : bits;
    made.port = port;
    made.tier = tier;
    made.fabric = fabric;
    return made;
}

support::Words routes(const std::vector<rdma_address> &mine, const std::vector<rdma_address> &theirs)
{
    std::vector<rdma_address_pair> found(mine.size() * theirs.size());
    found.resize(rcoll_rdma_routes(mine.data(), mine.size(), theirs.data(), theirs.size(), found.data()));
    support::Words pairs;
    char text[INET6_ADDRSTRLEN];
    for (const rdma_address_pair &route : found) {
        pairs.emplace_back(rcoll_ip_text(&route.from->ip, text));
        pairs.back().append(" ").append(rcoll_ip_text(&route.to->ip, text));
    }
    return pairs;
}

TEST(Routes, GoBySubnetThenNearness)
{
    EXPECT_THAT(routes({listen_address("10.0.0.1", 23, 0), listen_address("10.0.2.1", 23, 1)},
                       {listen_address("10.0.3.2", 23, 0), listen_address("10.0.1.2", 23, 1, 1)}),
                testing::ElementsAre("10.0.2.1 10.0.3.2", "10.0.0.1 10.0.1.2", "10.0.0.1 10.0.3.2",
                                     "10.0.2.1 10.0.1.2"));
}

TEST(Routes, JoinOnlyLikeWithLike)
{
    EXPECT_THAT(routes({listen_address("fe80::1", 64, 0), listen_address("10.0.0.1", 8, 0),
                        listen_address("fd00::1", 64, 1, 1)},
                       {listen_address("fe80::2", 64, 0), listen_address("fd00::2", 64, 0),
                        listen_address("10.0.0.2", 8, 1, 0, RDMA_INFINIBAND)}),
                testing::ElementsAre("fd00::1 fd00::2", "fe80::1 fe80::2"));
}

TEST(Routes, OneRankOfEachPairConnectsAndTheLoadIsEven)
{
    for (int rank = 0; rank < 33; rank++) {
        int initiated = 0;
        for (int peer = 0; peer < 33; peer++) {
            EXPECT_TRUE(peer == rank || rcoll_rdma_initiates(rank, peer) != rcoll_rdma_initiates(peer, rank));
            initiated += peer != rank && rcoll_rdma_initiates(rank, peer);
        }
        EXPECT_EQ(initiated, 16);
    }
}

/* ---- The memory budget ---- */

constexpr size_t common_budget = size_t{6} << 20; /* of an 8 MiB memlock limit */
constexpr size_t default_budget = size_t{32} << 20;
constexpr size_t full_slot = 8192 + RDMA_SLOT_OVERHEAD;

/* The sizes that a rank with one port gives to its first connections, and what they lock with the port. */
struct Connections {
    Connections(size_t budget, size_t peers, bool on_demand, size_t count, bool growing = false)
    {
        rcoll_settings.rails = 1;
        rcoll_settings.rdma_inline = 304;
        rcoll_paths.on_demand = on_demand;
        rcoll_rdma = {};
        rcoll_rdma.peer_count = peers;
        rcoll_rdma.port_count = 1;
        rcoll_rdma.account.budget = budget;
        rdma_endpoint ep{};
        ep.port = rcoll_rdma.ports;
        ep.port->queues.most_queue_entries = 32768;
        port = rcoll_rdma_fit_port(rcoll_rdma_port_share());
        rcoll_rdma.account.queue_bytes = rcoll_rdma_port_cost(&port);
        for (; sizes.size() < count; ep.port->queues.endpoint_count++) {
            const rdma_endpoint_limits limits = rcoll_rdma_endpoint_share(&ep);
            sizes.push_back(rcoll_rdma_fit_endpoint(&limits));
            rcoll_rdma.account.queue_bytes += rcoll_rdma_endpoint_cost(&sizes.back());
            const size_t more =
                (sizes.back().most_receives - sizes.back().receives) * sizes.back().slot_bytes;
            if (growing && rcoll_rdma_may_add_receives(more)) {
                rcoll_rdma.account.queue_bytes += more;
                rcoll_rdma.account.grown_bytes += more;
            }
        }
        locked = rcoll_rdma.account.queue_bytes;
    }

    rdma_port_sizes port;
    std::vector<rdma_endpoint_sizes> sizes;
    size_t locked;
};

TEST(Budget, FitsEveryMeshUpTo256PeersInTheCommonLimit)
{
    for (size_t peers = 1; peers <= 256; peers++) {
        const Connections mesh(common_budget, peers, false, peers);
        size_t least = (mesh.port.recv_chunks + mesh.port.send_chunks) * mesh.port.chunk_bytes;
        for (const rdma_endpoint_sizes &sizes : mesh.sizes)
            least += sizes.receives * sizes.slot_bytes + sizes.send_depth * 256;
        EXPECT_LE(mesh.locked, common_budget) << peers;
        EXPECT_GT(mesh.locked, least) << peers;
        EXPECT_GE(mesh.port.chunk_bytes, 64U << 10) << peers;
    }
}

TEST(Budget, GivesEveryMeshFullSlotsByDefault)
{
    for (size_t peers = 1; peers <= 256; peers++)
        for (const rdma_endpoint_sizes &sizes : Connections(default_budget, peers, false, peers).sizes) {
            ASSERT_EQ(sizes.slot_bytes, full_slot) << peers;
            ASSERT_EQ(sizes.receives, peers <= 8 ? RDMA_MAX_RECEIVES : RDMA_MIN_RECEIVES) << peers;
        }
}

TEST(Budget, FollowsThePeersThatTalkAndNotTheSizeOfTheJob)
{
    for (size_t budget : {common_budget, default_budget}) {
        const Connections halo(budget, 10000, true, 26);
        EXPECT_EQ(halo.locked, Connections(budget, 300, true, 26).locked);
        EXPECT_LT(halo.locked, size_t{6} << 20);
        EXPECT_GE(halo.sizes.back().slot_bytes, 4096U);
    }
    EXPECT_EQ(Connections(default_budget, 10000, true, 200).sizes.back().slot_bytes, full_slot);
    EXPECT_LE(Connections(default_budget, 10000, true, 1000).locked, default_budget);
}

TEST(Budget, OfLaterConnectionsIsSafeFromBusyPeersAndFromRegions)
{
    const Connections busy(default_budget, 10000, true, 200, true);
    EXPECT_EQ(busy.sizes.back().slot_bytes, full_slot);
    EXPECT_GT(busy.locked, Connections(default_budget, 10000, true, 200).locked + default_budget / 5);

    const Connections past_the_budget(common_budget, 10000, true, 300, true);
    rcoll_rdma.account.limit = size_t{16} << 20;
    EXPECT_LE(past_the_budget.locked + 32 * rcoll_rdma_least_endpoint_cost() + rcoll_rdma_room_for_regions(),
              rcoll_rdma.account.limit);
}

TEST(Budget, KeepsToTheDevicesLimits)
{
    const rdma_endpoint_limits limits{size_t{1} << 30, 16, 96, true, true};
    const rdma_endpoint_sizes sizes = rcoll_rdma_fit_endpoint(&limits);
    EXPECT_LE(sizes.send_depth, 16U);
    EXPECT_LE(sizes.most_receives, 16U);
    EXPECT_LE(sizes.inline_bytes, 96U);
}

TEST(Budget, HasFewerRailsRatherThanStarveTheFirst)
{
    /* The smallest port with 256 connections takes 2.6 MiB. */
    EXPECT_EQ(rcoll_rdma_ports_within(common_budget, 256, 4), 2);
    EXPECT_EQ(rcoll_rdma_ports_within(common_budget, 15, 4), 4);
    EXPECT_EQ(rcoll_rdma_ports_within(common_budget, 15, 3), 3);
    EXPECT_EQ(rcoll_rdma_ports_within(0, 256, 4), 1);
}

TEST(Budget, NeverGoesBelowWhatTheProtocolNeeds)
{
    const rdma_endpoint_sizes sizes = Connections(0, 3, false, 1).sizes.front();
    EXPECT_EQ(sizes.slot_bytes, size_t{RDMA_MIN_SLOT});
    EXPECT_EQ(sizes.receives, size_t{RDMA_MIN_RECEIVES});
}

/* ---- What a peer sends ---- */

template <typename T> std::string bytes_of(const T &value)
{
    return {reinterpret_cast<const char *>(&value), sizeof value};
}

std::string message(rdma_kind kind, uint32_t value, const std::string &data = "")
{
    rdma_full_header head{{static_cast<uint8_t>(kind), 0, 0, value}, {}, 0};
    return bytes_of(head).substr(0, rdma_head_bytes(kind)) + data;
}

std::string cts(uint32_t rts_id, uint32_t bytes, uint8_t rail = 0, uint64_t address = 0, uint64_t offset = 0)
{
    return message(RDMA_CTS, 0, bytes_of(rdma_cts{offset, address, 0, rts_id, bytes, rail, 0, 0, 0}));
}

/* Both directions' tables, as the two ends of a connection keep them. */
class Headers : public testing::Test
{
protected:
    /* Returns the length on the wire, having checked that the message comes out as it went in. */
    size_t carry(const rcoll_envelope &envelope, size_t bytes, size_t whole)
    {
        const rdma_full_header head{{RDMA_EAGER, 3, 0, static_cast<uint32_t>(whole)}, envelope, 0};
        std::string wire(sizeof head + bytes, 'd');
        wire.resize(rcoll_rdma_encode(&sent_, &head, bytes, wire.data()) + bytes);
        rdma_message decoded;
        EXPECT_EQ(rcoll_rdma_decode(&received_, wire.data(), wire.size(), &decoded), nullptr);
        EXPECT_EQ(bytes_of(decoded.head.envelope), bytes_of(envelope));
        EXPECT_EQ(decoded.head.header.kind, RDMA_EAGER);
        EXPECT_EQ(decoded.head.header.credits, 3);
        EXPECT_EQ(decoded.head.header.value, whole);
        EXPECT_EQ(std::string(decoded.data, decoded.bytes), std::string(bytes, 'd'));
        return wire.size();
    }

    rdma_contexts sent_{}, received_{};
};

TEST_F(Headers, LeaveEightBytesOf32OnEachOfEightCommunicators)
{
    rcoll_envelope envelope{0, {UINT64_MAX}, {INT32_MAX}, INT32_MAX, 255, 255, 0xffffff};
    for (size_t expected : {48, 32, 32})
        for (envelope.context = UINT64_MAX - 8; envelope.context < UINT64_MAX; envelope.context++)
            EXPECT_EQ(carry(envelope, 8, 8), expected);
}

TEST_F(Headers, CarryEveryEnvelopeUnchanged)
{
    std::mt19937_64 random(1); // NOLINT(cert-msc32-c,cert-msc51-cpp): the test is to be repeatable
    std::set<size_t> head_lengths;
    for (int i = 0; i < 20000; i++) {
        std::array<uint64_t, 4> bits = {random() % 12 << 40, random(), random(), random()};
        rcoll_envelope envelope;
        memcpy(&envelope, bits.data(), sizeof envelope);
        envelope.ordinal %= 300;
        const size_t bytes = random() % 64;
        head_lengths.insert(carry(envelope, bytes, bytes + (random() % 8 == 0 ? 1 : 0)) - bytes);
    }
    EXPECT_THAT(head_lengths, testing::ElementsAre(24, 40));
}

/* A peer with one rail, which has been sent an RTS for 1000 bytes. */
class Peer : public testing::Test
{
protected:
    void SetUp() override
    {
        static const rcoll_upcalls drop_all = {
            [](int, const rcoll_envelope *, size_t) -> rcoll_sink * { return nullptr; }, nullptr, nullptr,
            [](int, uint16_t) {}};
        rcoll_rdma.upcalls = &drop_all;
        ep_.peer = &peer_;
        peer_.endpoints[0] = &ep_;
        outgoing_.buffer.bytes = data_.size();
        outgoing_.buffer.base = data_.data();
        rcoll_awaiting_add(&outgoing_, peer_.rank, 0);
    }

    ~Peer() override { rcoll_awaiting_close(); }

    std::string sends(const std::string &bytes)
    {
        rdma_message decoded;
        const char *fault = rcoll_rdma_decode(&ep_.contexts_received, bytes.data(), bytes.size(), &decoded);
        if (fault == nullptr)
            fault = rcoll_rdma_deliver(&ep_, &decoded);
        return fault != nullptr ? fault : "accepted";
    }

    std::string data_ = std::string(1000, 'x');
    rdma_peer peer_{};
    rdma_endpoint ep_{};
    rcoll_outgoing outgoing_{};
};

TEST_F(Peer, MayNotSendMalformedMessages)
{
    EXPECT_EQ(sends("short"), "a message with no header");
    EXPECT_EQ(sends(std::string(8, '\0')), "a message of an unknown kind");
    EXPECT_EQ(sends(message(RDMA_RTS, 0).substr(0, 47)), "a message with half an envelope");
    EXPECT_EQ(sends(message(RDMA_EAGER, 1, "ab")), "an eager message of the wrong length");
    EXPECT_EQ(sends(message(RDMA_EAGER, RDMA_MAX_EAGER + 1)), "an eager message of the wrong length");
    EXPECT_EQ(sends(message(RDMA_CREDIT, 0, "a")), "data where none belongs");
    EXPECT_EQ(sends(message(RDMA_SHORT, 0, std::string(15, 'a'))), "a message with half an envelope");
    for (size_t bytes : {4, 8, 13, 28})
        EXPECT_EQ(sends(message(RDMA_RTS, 0, std::string(bytes, 'a'))), "an RTS of the wrong length");
    EXPECT_EQ(sends(cts(0, 0)), "a CTS for an impossible range");
    EXPECT_EQ(sends(cts(0, 1) + "a"), "a CTS message of the wrong length");
    EXPECT_EQ(sends(cts(0, 1, RDMA_MAX_RAILS)), "a CTS on an impossible rail");
    EXPECT_EQ(sends(cts(0, 2, 0, UINT64_MAX - 1)), "a CTS for an impossible range");
}

TEST_F(Peer, MayNotSendDataThatHasNoPlace)
{
    EXPECT_EQ(sends(message(RDMA_EAGER_MORE, 0, "a")), "a fragment that does not fit its message");
    EXPECT_EQ(sends(message(RDMA_DATA, 0, "a")), "data that matches no CTS");
    EXPECT_EQ(sends(message(RDMA_WRITE_DONE, 0)), "a write that matches no CTS");
    EXPECT_EQ(sends(message(RDMA_EAGER, 40, std::string(32, 'a'))), "accepted");
    EXPECT_EQ(sends(message(RDMA_EAGER, 0)), "an envelope in the middle of a message");
    EXPECT_EQ(sends(message(RDMA_EAGER_MORE, 0, "123456789")), "a fragment that does not fit its message");
    EXPECT_EQ(sends(message(RDMA_EAGER_MORE, 0, "1234")), "a fragment that does not fit its message");
    EXPECT_EQ(sends(message(RDMA_EAGER_MORE, 0, "12345678")), "accepted");
}

TEST_F(Peer, MayNotClearMoreThanTheRtsAnnounced)
{
    EXPECT_EQ(sends(cts(1, 10)), "a CTS that matches no RTS");
    EXPECT_EQ(sends(cts(0, 10, 1)), "a CTS on a rail that is not connected");
    EXPECT_EQ(sends(cts(0, 900)), "accepted");
    EXPECT_EQ(sends(cts(0, 101, 0, 0, 900)), "a CTS for more than the message's length");
    EXPECT_EQ(sends(cts(0, 2, 0, 0, UINT64_MAX)), "a CTS for more than the message's length");
    EXPECT_EQ(sends(message(RDMA_FIN, 1)), "a FIN that matches no RTS");
    for (int i = 1; i < RDMA_WINDOW; i++)
        EXPECT_EQ(sends(cts(0, 1)), "accepted");
    EXPECT_EQ(sends(cts(0, 1)), "too many CTSs");
}

/* The same peer, whose rail 0 is lost. Its port has 100 bytes that peers may write. */
class LostRail : public Peer
{
protected:
    void SetUp() override
    {
        Peer::SetUp();
        rcoll_list_init(&rcoll_rdma.regions);
        staging_.addr = memory_.data() + 10;
        staging_.length = 100;
        staging_.rkey = 7;
        port_.queues.recv_mr = &staging_;
        port_.queues.flush_mr = &flush_page_;
        ep_.port = &port_;
        ep_.slots[0] = {reinterpret_cast<uintptr_t>(data_.data()), static_cast<uint32_t>(data_.size()), 0};
        ep_.lost = ep_.failover.told = true;
    }

    std::string relays(rdma_verb verb, ptrdiff_t at, uint32_t key, uint32_t bytes, const std::string &data)
    {
        const uint64_t address = reinterpret_cast<uintptr_t>(staging_.addr) + at;
        ep_.failover.owes_answer = false;
        return sends(
            message(RDMA_RELAY, 0,
                    bytes_of(rdma_request{address, key, bytes, 0, 0, static_cast<uint8_t>(verb), 0}) + data));
    }

    std::string memory_ = std::string(120, '.');
    ibv_mr staging_{}, flush_page_{};
    rdma_port port_{};
};

TEST_F(LostRail, GivesNoMoreAccessThanItsDeviceWould)
{
    const std::string refused = "a relayed access outside registered memory";
    EXPECT_EQ(relays(RDMA_DO_WRITE, 98, 7, 2, "ab"), "accepted");
    EXPECT_EQ(relays(RDMA_DO_WRITE, 99, 7, 2, "cd"), refused);
    EXPECT_EQ(relays(RDMA_DO_WRITE, -1, 7, 2, "cd"), refused);
    EXPECT_EQ(relays(RDMA_DO_WRITE, 0, 8, 2, "cd"), refused);
    EXPECT_EQ(relays(RDMA_DO_READ, 0, 7, 2, ""), refused);
    EXPECT_EQ(memory_, std::string(108, '.') + "ab" + std::string(10, '.'));
}

TEST_F(LostRail, TakesNoMalformedOrUnexpectedMessage)
{
    EXPECT_EQ(relays(RDMA_DO_WRITE, 0, 7, 2, "abc"), "a malformed relayed request");
    EXPECT_EQ(relays(RDMA_DO_READ, 0, 7, 2, "ab"), "a malformed relayed request");
    EXPECT_EQ(relays(RDMA_DO_SEND, 0, 0, 1001, std::string(RDMA_RELAY_PIECE, 'a')),
              "a relayed message that is too long");
    EXPECT_EQ(relays(RDMA_DO_SEND, 0, 0, 8, message(RDMA_FIN, 1)), "a FIN that matches no RTS");
    EXPECT_EQ(relays(RDMA_DO_RENEW_KEY, 0, 9, 8, ""), "a request to renew a key that it was not given");
    EXPECT_EQ(sends(message(RDMA_RELAY, 0, "a")), "half a relayed request");
    EXPECT_EQ(sends(message(RDMA_RELAYED, 0)), "an answer that matches no relayed request");
    EXPECT_EQ(sends(message(RDMA_RELAYED, 1)), "news of a rail that is not connected");
    EXPECT_EQ(sends(message(RDMA_RELAYED, RDMA_MAX_RAILS)), "news of a rail that is not connected");
    EXPECT_EQ(sends(message(RDMA_RAIL_LOST, 0)), "a report of a lost rail of the wrong length");
}

/* Going on would lose a message, or take one that was never sent for delivered. */
TEST_F(LostRail, FailsThePeerIfItsCountCannotBeRight)
{
    ep_.sent = 5;
    for (uint32_t received : {4, 6})
        EXPECT_THAT(sends(message(RDMA_RAIL_LOST, 0, bytes_of(rdma_loss{received, 0, {}}))),
                    HasSubstr("disagrees with what its device acknowledged"));
}

TEST(Hello, MustSuitTheRankAndVersion)
{
    struct rcoll_job job = {};
    job.size = 4;
    auto answer = [&](void (*change)(rdma_hello &), size_t bytes = 196) -> std::string {
        rdma_hello hello{RDMA_MAGIC, RCOLL_PROTOCOL, {}, 3, 0, 1, 4096, 8, 0, 1, 0, 0};
        change(hello);
        std::string padded = bytes_of(hello) + std::string(200, '\0');
        if (rcoll_rdma_decode_hello(padded.data(), bytes, &hello) < 0 ||
            rcoll_rdma_check_hello(&hello, &job) < 0)
            return rcoll_error_message();
        return "";
    };
    EXPECT_EQ(answer([](rdma_hello &) {}), "");
    EXPECT_EQ(answer([](rdma_hello &) {}, sizeof(rdma_hello)), "");
    EXPECT_THAT(answer([](rdma_hello &) {}, sizeof(rdma_hello) - 1), HasSubstr("malformed"));
    EXPECT_THAT(answer([](rdma_hello &h) { h.magic = __builtin_bswap32(h.magic); }),
                HasSubstr("not rcoll's"));
    EXPECT_THAT(answer([](rdma_hello &h) { h.protocol++; }), HasSubstr("install one version"));
    EXPECT_THAT(answer([](rdma_hello &h) { h.to = 2; }), HasSubstr("leads to rank 0, not rank 2"));
    EXPECT_THAT(answer([](rdma_hello &h) { h.from = 4; }), HasSubstr("malformed"));
    EXPECT_THAT(answer([](rdma_hello &h) { h.rail = RDMA_MAX_RAILS; }), HasSubstr("malformed"));
    EXPECT_THAT(answer([](rdma_hello &h) { h.slot_bytes = 40; }), HasSubstr("malformed"));
    EXPECT_THAT(answer([](rdma_hello &h) { h.receives = RDMA_MAX_RECEIVES + 1; }), HasSubstr("malformed"));
}

TEST(Hello, AProofServesOneJobPurposeMessageAndPairOfAddresses)
{
    auto proof = [](rcoll_proof_purpose purpose, uint32_t from, uint32_t to, int message) {
        const sockaddr_in sender = {AF_INET, 0, {from}, {}};
        const sockaddr_in receiver = {AF_INET, 0, {to}, {}};
        return rcoll_prove(purpose, reinterpret_cast<const sockaddr *>(&sender),
                           reinterpret_cast<const sockaddr *>(&receiver), &message, sizeof message);
    };
    const rcoll_proof heard = proof(RCOLL_RDMA_REQUEST, 1, 2, 7);
    EXPECT_TRUE(rcoll_proofs_match(heard, proof(RCOLL_RDMA_REQUEST, 1, 2, 7)));
    for (const rcoll_proof &other : {proof(RCOLL_RDMA_ACCEPT, 1, 2, 7), proof(RCOLL_TCP_CALL, 1, 2, 7),
                                     proof(RCOLL_RDMA_REQUEST, 3, 2, 7), proof(RCOLL_RDMA_REQUEST, 1, 3, 7),
                                     proof(RCOLL_RDMA_REQUEST, 2, 1, 7), proof(RCOLL_RDMA_REQUEST, 1, 2, 8)})
        EXPECT_FALSE(rcoll_proofs_match(heard, other));
    rcoll_job.secret[1]++;
    EXPECT_FALSE(rcoll_proofs_match(heard, proof(RCOLL_RDMA_REQUEST, 1, 2, 7)));
}

TEST(Fuzz, TheDecodersSurviveRandomInput)
{
    const support::Scratch scratch;
    const std::string fuzzer = support::built("tests/rdma/fuzz_wire");
    if (access(fuzzer.c_str(), X_OK) != 0)
        GTEST_SKIP() << "this needs clang with libFuzzer";
    const std::string runs = support::full_run() ? "-runs=5000000" : "-runs=200000";
    support::Outcome outcome =
        support::run({{fuzzer, "-seed=1", "-max_len=300", "-len_control=0", runs}, {}, "", scratch.path()});
    EXPECT_TRUE(support::succeeded(outcome));
    EXPECT_THAT(outcome.err, HasSubstr("DONE"));
}

} // namespace
