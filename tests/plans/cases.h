/* A collective call on an imagined job: what each rank starts with, and what it must end with. */
#pragma once

#include "tests/plans/checker.h"

#include <ostream>

namespace plans
{

enum class Placement { one_host, own_hosts, block, round_robin, uneven };
/* Which hosts have more ranks than CPUs. */
enum class Crowding { none, all, odd_hosts };
enum class Operator { ordered, exact, user_defined };

/* What every host is like. With no ranks under a cache, the ranks are not bound. */
struct Machine {
    int ranks_per_cache = 0;
    int caches_per_node = 1;
    int dealt_over = 1; /* ranks go to this many nodes in turn, and not in order */
};

struct Case {
    rcoll_collective collective = RCOLL_BARRIER;
    const char *algorithm = nullptr; /* the table's choice if null */
    int size = 1;
    Placement placement = Placement::one_host;
    int width = 4; /* ranks a host in block placement, and hosts in round-robin */
    int root = 0;
    size_t element_bytes = 1;
    size_t count = 1; /* elements in a block; variable counts lie between 0 and this */
    Operator op = Operator::ordered;
    bool in_place = false;
    bool board = false;
    Machine machine = {};
    Crowding crowding = Crowding::none;

    size_t block_bytes() const { return count * element_bytes; }
};

std::ostream &operator<<(std::ostream &stream, const Case &c);

const char *collective_name(rcoll_collective collective);
std::vector<const char *> algorithms_for(rcoll_collective collective);
bool reduces(rcoll_collective collective);
bool has_root(rcoll_collective collective);
std::vector<int> hosts_of(const Case &c);
std::vector<rcoll_location> locations_of(const Case &c);

/* Owns every rank's placement and plan. */
class Job
{
public:
    /* The plans are begun, and empty. */
    explicit Job(const Case &c);
    Job(const Job &) = delete;
    Job &operator=(const Job &) = delete;
    ~Job();

    rcoll_plan &plan(int rank) { return parts_[rank].plan; }
    /* Has the library fill the plans. False if the algorithm does not fit, and it takes another. */
    bool build();
    /* What build() chose. */
    std::string algorithm() const { return parts_[0].plan.algorithm; }
    /* The steps and blocks of all ranks. */
    size_t weight() const;
    Cost check();

private:
    struct Part {
        rcoll_placement placement;
        rcoll_plan plan;
        std::vector<rcoll_block> input_blocks, output_blocks;
        std::vector<int> destinations, sources;
        size_t bytes = 0;
        bool in_place = false;
    };

    size_t length(int from, int to) const;
    void describe_movement(int rank);
    void describe_reduction(int rank);

    Case case_;
    std::vector<Part> parts_;
    std::vector<Rank> ranks_;
    std::vector<Symbol> results_; /* of a reduction, by rank */
};

} // namespace plans
