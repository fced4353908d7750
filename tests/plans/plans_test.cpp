#include "tests/plans/costs.h"
#include "tests/support/job.h"
#include "tests/support/scratch.h"

#include <gmock/gmock.h>
#include <optional>
#include <random>

namespace
{

using namespace plans;
using support::full_run;
using testing::HasSubstr;

/* ---- The library's algorithms ---- */

struct Algorithm {
    rcoll_collective collective;
    const char *name; /* null for the table's choice */
};

std::string name_of(const Algorithm &algorithm)
{
    return collective_name(algorithm.collective) + std::string("_") +
           (algorithm.name ? algorithm.name : "table");
}

std::ostream &operator<<(std::ostream &stream, const Algorithm &algorithm)
{
    return stream << name_of(algorithm);
}

std::vector<Algorithm> all_algorithms()
{
    std::vector<Algorithm> all;
    for (int number = RCOLL_BARRIER; number <= RCOLL_NEIGHBORS; number++) {
        all.push_back({rcoll_collective(number), nullptr});
        for (const char *name : algorithms_for(rcoll_collective(number)))
            all.push_back({rcoll_collective(number), name});
    }
    return all;
}

class Plans : public testing::TestWithParam<Algorithm>
{
protected:
    bool is(const char *name) const { return GetParam().name && std::string(GetParam().name) == name; }

    void SetUp() override
    {
        claim_ = GetParam().name ? claim_for(GetParam().collective, GetParam().name) : nullptr;
        ASSERT_TRUE(claim_ || !GetParam().name) << "costs.cpp must say what this algorithm costs";
    }

    Case draw(int size, Placement placement)
    {
        const int widths[] = {2, 3, 4, 6, 8, 16, 40, 64};
        const Machine machines[] = {{},     {1, 4}, {4, 1},    {4, 2}, {4, 1, 2},
                                    {6, 3}, {8, 4}, {8, 1, 3}, {18, 2}};
        const size_t counts[] = {0, 1, 7, size_t(size), size_t(size) * 5 + 3, 3000, 700001};
        Case c = {GetParam().collective, GetParam().name, size,
                  is("grouped") ? Placement::one_host : placement};
        c.width = widths[random_() % std::size(widths)];
        c.machine = machines[random_() % std::size(machines)];
        c.root = has_root(c.collective) ? int(random_() % size) : 0;
        c.element_bytes = reduces(c.collective) ? 4 * (1 + random_() % 3) : 1;
        c.count = c.collective == RCOLL_BARRIER ? 0 : counts[random_() % std::size(counts)];
        c.op = is("ring") ? Operator::exact : Operator(random_() % 3);
        c.in_place = random_() % 2;
        c.board = random_() % 2;
        c.crowding = Crowding(random_() % 3);
        return c;
    }

    /* Returns nothing if the algorithm does not apply to the case. */
    [[nodiscard]] std::optional<Cost> prove(const Case &c) const
    {
        Cost cost;
        try {
            Job job(c);
            if (!job.build())
                return {};
            cost = job.check();
        } catch (const Fault &fault) {
            ADD_FAILURE() << c << ": " << fault.what();
        }
        if (claim_) {
            Cost limit = claim_->limit(c);
            EXPECT_LE(cost.rounds, limit.rounds) << c;
            EXPECT_LE(cost.rounds_within_groups, limit.rounds_within_groups) << c;
            EXPECT_LE(cost.bytes, limit.bytes) << c;
            EXPECT_LE(cost.bytes_between_hosts, limit.bytes_between_hosts) << c;
        }
        return cost;
    }

    /* Whether all plans together have on the order of p * p steps or blocks. */
    bool quadratic() const
    {
        Case c = {GetParam().collective, GetParam().name, 128,
                  is("grouped") ? Placement::one_host : Placement::block};
        c.op = Operator::exact;
        c.count = c.collective == RCOLL_BARRIER ? 0 : 3000;
        Job job(c);
        return !job.build() || job.weight() > 64 * 128;
    }

    std::mt19937 random_{unsigned(GetParam().collective)};
    const Claim *claim_ = nullptr;
};

constexpr Placement placements[] = {Placement::block, Placement::round_robin, Placement::uneven,
                                    Placement::one_host, Placement::own_hosts};

/* A full run takes every size in every placement. Otherwise sizes above 16 get one placement each, and of
 * quadratic plans only every sixth size is taken. */
TEST_P(Plans, AreRightFrom1To130Ranks)
{
    int stride = !full_run() && quadratic() ? 6 : 1;
    int applied = 0;
    for (int size = 1; size <= 130 && !HasFailure(); size++) {
        int cases = size <= 16 ? 25 : (size + GetParam().collective) % stride == 0;
        for (int i = 0; i < (full_run() ? 5 * cases : cases); i++)
            applied += prove(draw(size, placements[(size + i) % std::size(placements)])).has_value();
    }
    EXPECT_GT(applied, 50);
}

/* The subtrees algorithm takes an input of at most 4 MiB, or 8 KiB if the hosts differ much in size. */
void fit_to_subtrees(Case &c)
{
    constexpr size_t most_elements = 1 << 20, most_if_uneven = 2 << 10;
    size_t blocks = c.collective == RCOLL_ALLREDUCE || c.collective == RCOLL_REDUCE ? 1 : c.size;
    c.element_bytes = 4;
    c.count = std::min(c.count, (c.placement == Placement::uneven ? most_if_uneven : most_elements) / blocks);
}

/* A full run takes block, round-robin and uneven placements, and any other run one of them. Quadratic plans
 * are sampled: they stop at 200 ranks unless the run is full, and then get one placement at 2,048. The
 * checker holds the plans of all ranks, and at 4,096 some of those take more than 20 GB. */
TEST_P(Plans, AreRightForThousandsOfRanks)
{
    SKIP_UNDER_COVERAGE("thousands of ranks take too long");
    bool heavy = quadratic();
    for (int size : heavy && !full_run() ? std::vector{200} : std::vector{1000, heavy ? 2048 : 4096})
        for (int i = 0; i < (full_run() && !(heavy && size > 1000) ? 3 : 1); i++) {
            /* Halving needs a power of two, and two levels an operator that suits the placement. */
            bool fitted = false;
            for (int attempt = 0; !fitted && attempt < 50; attempt++) {
                Case c = draw(is("halving") ? rcoll_floor_pow2(size) : size,
                              placements[(GetParam().collective + size + i) % 3]);
                c.count = c.collective == RCOLL_BARRIER ? 0 : 3000;
                if (is("subtrees"))
                    fit_to_subtrees(c);
                fitted = prove(c).has_value();
            }
            EXPECT_TRUE(fitted) << "no case of " << size << " ranks fits";
        }
}

/* The stated cost is also not far above the true one. */
TEST_P(Plans, ReachTheirStatedCost)
{
    Case c = {GetParam().collective, GetParam().name, 16,
              is("grouped") ? Placement::one_host : Placement::block};
    c.machine = {4, 2};
    c.op = is("subtrees") ? Operator::ordered : Operator::exact;
    c.width = is("subtrees") ? 3 : 4;
    c.count = c.collective == RCOLL_BARRIER ? 0 : 16 * 64;
    std::optional<Cost> cost = prove(c);
    ASSERT_TRUE(cost.has_value());
    /* Groups state no bytes and have a test of their own. Variable counts let a reduce-scatter end in one
     * round. */
    if (!claim_ || is("two_level") || is("grouped") || is("subtrees") ||
        c.collective == RCOLL_REDUCE_SCATTERV)
        return;
    Cost limit = claim_->limit(c);
    /* With a higher radix the bytes depend on the radix, and those of many trees on their number. */
    if (is("knomial") || is("multitree")) {
        EXPECT_GE(cost->rounds, 2);
        return;
    }
    EXPECT_GE(cost->rounds, limit.rounds - (c.collective == RCOLL_EXSCAN));
    EXPECT_GE(2 * cost->bytes, limit.bytes * 9 / 10);
}

INSTANTIATE_TEST_SUITE_P(, Plans, testing::ValuesIn(all_algorithms()),
                         [](const auto &each) { return name_of(each.param); });

TEST(Claims, AreThoseAtTheTopOfEachFile)
{
    for (const Claim &claim : claims) {
        std::string text = support::read_file(support::source("collectives/algorithms/") + claim.file + ".c");
        text = text.substr(0, text.find("*/"));
        for (size_t at; (at = text.find("\n *")) != std::string::npos;)
            text.erase(at, 3);
        EXPECT_THAT(text, HasSubstr(std::string("Cost: ") + claim.words));
    }
}

/* Long data costs about 2n bytes a rank, whatever the number of ranks. */
TEST(Table, HasNoPenaltyForSizesThatAreNoPowerOfTwo)
{
    for (int size : {3, 5, 6, 7, 12, 33, 100, 129}) {
        Case c = {RCOLL_ALLREDUCE, nullptr, size, Placement::own_hosts};
        c.element_bytes = 4;
        c.count = 4 << 20;
        Job job(c);
        ASSERT_TRUE(job.build());
        EXPECT_LE(job.check().bytes, 2 * c.block_bytes()) << c;
    }
}

TEST(Table, SendsABroadcastToEachHostOnce)
{
    for (Placement placement : {Placement::block, Placement::round_robin, Placement::uneven})
        for (size_t bytes = 1; bytes < 100 << 20; bytes *= 9)
            for (int size : {6, 12, 50}) {
                Case c = {RCOLL_BCAST, nullptr, size, placement, 3, size - 2, 1, bytes};
                c.board = size == 12;
                std::vector<int> hosts = hosts_of(c);
                Job job(c);
                ASSERT_TRUE(job.build());
                EXPECT_EQ(job.check().bytes_between_hosts,
                          *std::max_element(hosts.begin(), hosts.end()) * bytes)
                    << c;
            }
}

/* ---- Caches and NUMA nodes ---- */

/* A blocking call by 128 ranks of one host, unless `c` is changed. */
class Locality : public testing::Test
{
protected:
    static constexpr Machine two_sockets = {8, 8}, dealt = {8, 1, 2}, one_cache_a_socket = {64, 1},
                             unbound = {};
    static constexpr size_t n = 512 << 10;

    Cost cost(rcoll_collective collective, Machine machine, size_t bytes)
    {
        c.collective = collective;
        c.machine = machine;
        c.count = bytes / c.element_bytes;
        Job job(c);
        EXPECT_TRUE(job.build()) << c;
        return job.check();
    }

    Case c = {RCOLL_BARRIER, nullptr, 128, Placement::one_host, 128, 0, 4, 0, Operator::ordered, false, true};
};

TEST_F(Locality, AFloatSumLeavesEachNodeOnceAndEachCacheTwice)
{
    for (size_t bytes : {size_t(8), n}) {
        Cost grouped = cost(RCOLL_ALLREDUCE, two_sockets, bytes);
        EXPECT_EQ(grouped.bytes_between_nodes, 2 * bytes);
        EXPECT_EQ(grouped.bytes_between_caches, (2 + 2 * 2 * 7) * bytes);
        EXPECT_EQ(grouped.rounds, bytes == n ? 6 : 5);
        EXPECT_EQ(cost(RCOLL_ALLREDUCE, one_cache_a_socket, bytes).bytes_between_nodes, 2 * bytes);
    }
    c.algorithm = "sliced";
    Cost flat = cost(RCOLL_ALLREDUCE, two_sockets, n);
    EXPECT_EQ(flat.bytes_between_nodes, 128 * n);
    EXPECT_EQ(flat.bytes_between_caches, 240 * n);
}

/* On a crowded host each further round costs every rank a time slice, so the table does without groups. */
TEST_F(Locality, ACrowdedHostTakesItsOwnRowsOfTheTable)
{
    const std::tuple<rcoll_collective, size_t, const char *> rows[] = {
        {RCOLL_BARRIER, 0, "direct"}, {RCOLL_ALLREDUCE, n, "sliced"},         {RCOLL_REDUCE, 8, "direct"},
        {RCOLL_REDUCE, n, "sliced"},  {RCOLL_REDUCE_SCATTER, 4096, "direct"}, {RCOLL_ALLGATHER, 8, "direct"}};
    c.machine = two_sockets;
    for (const auto &[collective, bytes, when_crowded] : rows)
        for (Crowding crowding : {Crowding::none, Crowding::all}) {
            c.collective = collective;
            c.count = bytes / c.element_bytes;
            c.crowding = crowding;
            Job job(c);
            ASSERT_TRUE(job.build());
            EXPECT_EQ(job.algorithm(), crowding == Crowding::all ? when_crowded : "grouped") << c;
            EXPECT_NO_THROW(job.check()) << c;
        }
}

TEST_F(Locality, AnExactSumDoesSoHoweverTheRanksAreNumbered)
{
    c.op = Operator::exact;
    Cost grouped = cost(RCOLL_ALLREDUCE, dealt, n);
    EXPECT_EQ(grouped.bytes_between_nodes, 2 * n);
    EXPECT_EQ(grouped.bytes_between_caches, (2 + 2 * 2 * 7) * n);
}

TEST_F(Locality, AReduceCrossesOnlyOnItsWayToTheRoot)
{
    for (int root : {0, 77}) {
        c.root = root;
        EXPECT_EQ(cost(RCOLL_REDUCE, two_sockets, 8).bytes_between_nodes, 8U);
        EXPECT_EQ(cost(RCOLL_REDUCE, two_sockets, n).bytes_between_nodes, n + n / 2);
    }
}

TEST_F(Locality, AReduceScatterSendsEachBlockOnceFromEachCache)
{
    EXPECT_EQ(cost(RCOLL_REDUCE_SCATTER, two_sockets, 4096).bytes_between_nodes, size_t(8) * 128 * 4096);
}

TEST_F(Locality, NoRankReadsMoreThanAFewSlotsForShortData)
{
    for (Machine machine : {two_sockets, dealt, one_cache_a_socket, unbound})
        for (rcoll_collective collective : {RCOLL_BARRIER, RCOLL_ALLREDUCE, RCOLL_REDUCE, RCOLL_ALLGATHER})
            EXPECT_LE(cost(collective, machine, collective == RCOLL_BARRIER ? 0 : 8).slots_read, 15 + 7) << c;
}

TEST_F(Locality, HostsOfALargerJobAreGroupedLikewise)
{
    c.size = 256;
    c.placement = Placement::block;
    EXPECT_EQ(cost(RCOLL_BARRIER, two_sockets, 0).slots_read, 7 + 7 + 1);
    Cost grouped = cost(RCOLL_ALLREDUCE, two_sockets, n);
    EXPECT_EQ(grouped.bytes_between_hosts, 2 * n);
    EXPECT_EQ(grouped.bytes_between_nodes, (2 + 2 * 2) * n);
}

/* With no groups a rank reads 2n. In groups of 2 to 1, as subtrees often are, some would read half again. */
TEST_F(Locality, GroupsNeverGiveARankMuchMoreLongDataThanNoGroupsWould)
{
    for (int size : {17, 24, 30, 48, 56, 96})
        for (Machine machine : {two_sockets, Machine{6, 4}, Machine{size / 2, 1}, unbound})
            for (Operator op : {Operator::ordered, Operator::exact}) {
                c.size = size;
                c.op = op;
                EXPECT_LE(cost(RCOLL_ALLREDUCE, machine, n).bytes_read, 2 * n + n / 3) << c;
            }
}

TEST_F(Locality, ShortDataFollowsCachesOfAnySize)
{
    c.size = 17;
    c.op = Operator::exact;
    EXPECT_EQ(cost(RCOLL_ALLREDUCE, two_sockets, 8).bytes_between_caches, size_t(3) * 2 * 8);
}

TEST_F(Locality, OneFullHostAmongSparseOnesStillGetsSmallGroups)
{
    std::vector<rcoll_location> locations(64, rcoll_location{});
    for (int rank : {61, 62, 63})
        locations[rank] = {{rank, rank, rank}};
    rcoll_placement placement;
    ASSERT_EQ(rcoll_placement_init(&placement, 64, 0, locations.data(), 64), RCOLL_OK);
    EXPECT_LE(rcoll_group_team(&placement.in_hosts.for_short.levels[0], 0).size, 16);
    rcoll_placement_destroy(&placement);
}

TEST_F(Locality, LongDataIsNotGroupedWhereThatSavesNoCrossing)
{
    EXPECT_EQ(cost(RCOLL_ALLREDUCE, unbound, n).rounds, 2);
    EXPECT_EQ(cost(RCOLL_REDUCE_SCATTER, unbound, 4096).rounds, 1);
}

} // namespace
