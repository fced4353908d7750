#include "tests/plans/costs.h"

extern "C" {
#include "collectives/algorithms/algorithms.h"
}

#include <algorithm>
#include <climits>
#include <set>

namespace plans
{
namespace
{

/* The symbols of the comments. */
struct Terms {
    int p, L = 0, K;
    size_t n, slice;
    bool power_of_two;

    explicit Terms(const Case &c) : p(c.size), n(c.block_bytes()), power_of_two((p & (p - 1)) == 0)
    {
        while (1 << L < p)
            L++;
        K = (L + 2) / 3;
        slice = (c.count + p - 1) / p * c.element_bytes;
    }
};

Cost at_most(int rounds, size_t bytes)
{
    return {rounds, rounds, bytes, SIZE_MAX};
}

Cost binomial(const Case &c)
{
    Terms t(c);
    return at_most(t.L, (c.collective == RCOLL_BCAST ? t.L : t.p - 1) * t.n);
}

Cost bruck(const Case &c)
{
    Terms t(c);
    if (c.algorithm == std::string("k_bruck"))
        return at_most(t.K, (c.collective == RCOLL_ALLTOALL ? t.K : 1) * (t.p - 1) * t.n);
    return at_most(t.L, (c.collective == RCOLL_ALLTOALL ? t.L * t.p / 2 : t.p - 1) * t.n);
}

/* Both parts are other algorithms' work. Within a host, a tree of radix 4 or more has the most rounds. */
Cost by_host(const Case &c)
{
    std::vector<int> hosts = hosts_of(c);
    Case host = c;
    host.size = 0;
    for (int number : std::set<int>(hosts.begin(), hosts.end()))
        host.size = std::max(host.size, int(std::count(hosts.begin(), hosts.end(), number)));
    int rounds = c.board ? 1 : (Terms(host).L + 1) / 2;
    /* With unequal hosts, an alltoall delivers within the host too. */
    return {INT_MAX, rounds + (c.collective == RCOLL_ALLTOALL), SIZE_MAX, SIZE_MAX};
}

Cost chain(const Case &c)
{
    return at_most(c.size - 1, c.block_bytes());
}

Cost direct(const Case &c)
{
    return at_most(
        1, (c.collective == RCOLL_REDUCE || c.collective == RCOLL_GATHER || c.collective == RCOLL_GATHERV
                ? 1
                : c.size - 1) *
               c.block_bytes());
}

Cost dissemination(const Case &c)
{
    return at_most(Terms(c).L, 0);
}

Cost doubling(const Case &c)
{
    Terms t(c);
    int rounds = t.L + (c.collective == RCOLL_EXSCAN);
    return at_most(rounds, rounds * t.n * (c.collective == RCOLL_ALLREDUCE && !t.power_of_two ? 2 : 1));
}

struct Groups {
    size_t count; /* as two levels have them */
    int depth;    /* for short data, which has the most levels */
};

Groups groups_of(const Case &c)
{
    rcoll_placement placement;
    if (rcoll_placement_init(&placement, c.size, 0, locations_of(c).data(), c.size) != RCOLL_OK)
        throw std::bad_alloc();
    rcoll_plan_parameters parameters = {&placement};
    parameters.exact = c.op == Operator::exact || !reduces(c.collective);
    Groups groups = {size_t(rcoll_groups_for(&parameters, c.block_bytes())->count),
                     rcoll_hierarchy_for(&parameters, 0)->depth};
    rcoll_placement_destroy(&placement);
    return groups;
}

/* What passes between hosts is another algorithm's work, and is counted under that one. */
Cost grouped(const Case &c)
{
    std::vector<int> hosts = hosts_of(c);
    bool one_host = std::set<int>(hosts.begin(), hosts.end()).size() == 1;
    int rounds = 2 * groups_of(c).depth * (one_host ? 1 : by_host(c).rounds_within_groups);
    return {one_host ? rounds : INT_MAX, rounds, SIZE_MAX, SIZE_MAX};
}

Cost halving(const Case &c)
{
    Terms t(c);
    /* Halves are whole elements, which may add one in each round. */
    size_t rounding = c.count % t.p == 0 && t.power_of_two ? 0 : 2 * t.L * c.element_bytes;
    return at_most(2 * t.L, 2 * t.n * (t.p - 1) / t.p + rounding + (t.power_of_two ? 0 : t.n));
}

Cost knomial(const Case &c)
{
    Terms t(c);
    bool has_blocks = c.collective == RCOLL_GATHER || c.collective == RCOLL_SCATTER;
    size_t messages = c.collective == RCOLL_REDUCE ? 1 : (c.collective == RCOLL_BCAST ? 1 : 2) * 11 * t.K;
    return at_most(t.K, (has_blocks ? t.p - 1 : messages) * t.n);
}

Cost multitree(const Case &c)
{
    Terms t(c);
    if (c.algorithm == std::string("subtrees"))
        return at_most(INT_MAX, SIZE_MAX);
    return at_most(c.collective == RCOLL_ALLREDUCE ? 2 * t.K : std::max(t.K + 1, (t.L + 1) / 2), SIZE_MAX);
}

Cost ring(const Case &c)
{
    Terms t(c);
    return c.collective == RCOLL_ALLREDUCE ? at_most(2 * (t.p - 1), 2 * (t.p - 1) * t.slice)
                                           : at_most(t.p - 1, (t.p - 1) * t.n);
}

Cost sliced(const Case &c)
{
    return at_most(2, 2 * (c.size - 1) * Terms(c).slice);
}

Cost sparse(const Case &c)
{
    return at_most(1, 2 * c.block_bytes());
}

Cost tree_shaped(const Case &c)
{
    Terms t(c);
    return c.collective == RCOLL_REDUCE ? at_most(t.L, t.n) : at_most(2 * t.L, 2 * t.p * t.n);
}

Cost two_level(const Case &c)
{
    /* Each group sends each block once, and one of them is on the block's own host. */
    if (c.collective == RCOLL_REDUCE_SCATTER && c.block_bytes() > 256)
        return {2, 2, SIZE_MAX, (groups_of(c).count - 1) * c.size * c.block_bytes()};
    if (reduces(c.collective))
        return grouped(c);
    std::vector<int> hosts = hosts_of(c);
    size_t others = std::set<int>(hosts.begin(), hosts.end()).size() - 1;
    return {INT_MAX, others ? 2 * by_host(c).rounds_within_groups : 2, SIZE_MAX,
            c.collective == RCOLL_BCAST ? others * c.block_bytes() : SIZE_MAX};
}

} // namespace

const std::vector<Claim> claims = {
    {"binomial", "at most L rounds; L n bytes for a broadcast, and at most p - 1 blocks otherwise.",
     binomial},
    {"bruck",
     "L rounds, or at most K with a higher radix; p - 1 blocks for an allgather, and for an alltoall at most "
     "p / 2 a round, or p - 1 with a higher radix.",
     bruck},
    {"by_host", "that of the collective within a host, and that of the collective among one rank of each.",
     by_host},
    {"chain", "p - 1 rounds for the first segment, the others following it; n bytes.", chain},
    {"direct", "1 round; p - 1 pieces, each a block, or all n bytes where the collective has no blocks.",
     direct},
    {"dissemination", "L rounds.", dissemination},
    {"doubling",
     "L rounds (an exclusive scan, one more); n bytes a round, and for an allreduce whose p is not a power "
     "of "
     "two at most 2n.",
     doubling},
    {"grouped", "at most 2 rounds for each level within a host, and those of the collective among the hosts.",
     grouped},
    {"halving",
     "2L rounds; 2fn bytes. If p is not a power of two, the pairs at the foot of the fixed tree fold into "
     "one "
     "rank each, and that rank sends n more.",
     halving},
    {"knomial", "at most K rounds, in each of which a rank sends at most 2 (k - 1) messages.", knomial},
    {"multitree", "at most K + 1 rounds, or 2K for an allreduce; L / 2 with one tree.", multitree},
    {"multicast", "with no group, at most L rounds and L n bytes.", binomial},
    {"ring", "p - 1 rounds and p - 1 blocks; for an allreduce twice that, a block being n / p.", ring},
    {"sliced", "2 rounds; at most 2 (p - 1) slices, about 2fn bytes.", sliced},
    {"sparse", "1 round; a block for each destination.", sparse},
    {"tree", "L rounds and n bytes; for reduce-scatter, 2L rounds and at most 2n bytes, n being all blocks.",
     tree_shaped},
    {"two_level", "a round within the group before and after that of the collective among one rank of each",
     two_level},
};

const Claim *claim_for(rcoll_collective collective, const std::string &algorithm)
{
    std::string file = collective == RCOLL_NEIGHBORS ? "sparse"
                       : algorithm == "folding"      ? "halving"
                       : algorithm == "k_bruck"      ? "bruck"
                       : algorithm == "subtrees"     ? "multitree"
                                                     : algorithm;
    if (file == "two_level" &&
        (collective == RCOLL_ALLTOALL || collective == RCOLL_GATHER || collective == RCOLL_SCATTER))
        file = "by_host";
    if (file == "grouped" || file == "two_level")
        file = collective == RCOLL_BARRIER || collective == RCOLL_ALLREDUCE || collective == RCOLL_REDUCE
                   ? "grouped"
                   : "two_level";
    for (const Claim &claim : claims)
        if (file == claim.file)
            return &claim;
    return nullptr;
}

} // namespace plans
