#include "tests/plans/cases.h"

extern "C" {
#include "collectives/select/select.h"
#include "collectives/select/tuning.h"
#include "runtime/base/error.h"
#include "runtime/base/settings.h"
#include "runtime/status/signature.h"
}

#include <algorithm>
#include <map>

namespace plans
{
namespace
{

constexpr int everyone = -1;
const Symbol untouched = operand(everyone, 1);

bool among(rcoll_collective collective, std::initializer_list<rcoll_collective> list)
{
    return std::find(list.begin(), list.end(), collective) != list.end();
}

bool counts_vary(rcoll_collective collective)
{
    return among(collective, {RCOLL_REDUCE_SCATTERV, RCOLL_GATHERV, RCOLL_SCATTERV, RCOLL_ALLGATHERV,
                              RCOLL_ALLTOALLV, RCOLL_NEIGHBORS});
}

/* A block of data that is only moved. */
struct Piece {
    int from, to, edge = 0;

    Symbol symbol() const { return operand(from, 2 * to + edge); }
};

struct Pieces {
    std::vector<Piece> input, output;
};

Pieces list_pieces(const Case &c, int me)
{
    Pieces pieces;
    bool gathers = among(c.collective, {RCOLL_GATHER, RCOLL_GATHERV, RCOLL_ALLGATHER, RCOLL_ALLGATHERV});
    bool scatters = among(c.collective, {RCOLL_SCATTER, RCOLL_SCATTERV});
    bool exchanges = among(c.collective, {RCOLL_ALLTOALL, RCOLL_ALLTOALLV});
    if (gathers)
        pieces.input = {{me, everyone}};
    if (scatters || c.collective == RCOLL_BCAST)
        pieces.output = {{c.root, scatters ? me : everyone}};
    for (int peer = 0; (me == c.root || !has_root(c.collective)) && peer < c.size; peer++) {
        if (scatters || exchanges)
            pieces.input.push_back({me, peer});
        if (gathers || exchanges)
            pieces.output.push_back({peer, exchanges ? me : everyone});
    }
    /* Both ways round a ring, which among one or two ranks gives loops and double edges. */
    int next = (me + 1) % c.size, previous = (me + c.size - 1) % c.size;
    if (c.collective == RCOLL_NEIGHBORS)
        pieces = {{{me, next, 0}, {me, previous, 1}}, {{previous, me, 0}, {next, me, 1}}};
    return pieces;
}

/* The results of a scan: for d = 1, 2, 4..., v[i] = v[i - d] op v[i]. */
std::vector<Symbol> prefixes(int size, bool exact)
{
    std::vector<Symbol> values(size);
    for (int rank = 0; rank < size; rank++)
        values[rank] = operand(rank);
    for (int distance = 1; distance < size; distance *= 2)
        for (int rank = size - 1; rank >= distance; rank--)
            values[rank] = join(values[rank - distance], values[rank], exact);
    return values;
}

Memory filled(size_t bytes, Symbol symbol)
{
    Memory memory(bytes);
    memory.write(0, {{bytes, symbol, 0}});
    return memory;
}

} // namespace

const char *collective_name(rcoll_collective collective)
{
    return rcoll_traits[collective].name;
}

std::vector<const char *> algorithms_for(rcoll_collective collective)
{
    std::vector<const char *> names;
    while (const auto *algorithm = rcoll_algorithm_at(collective, names.size()))
        names.push_back(algorithm->name);
    return names;
}

bool reduces(rcoll_collective collective)
{
    return among(collective, {RCOLL_ALLREDUCE, RCOLL_REDUCE, RCOLL_REDUCE_SCATTER, RCOLL_REDUCE_SCATTERV,
                              RCOLL_SCAN, RCOLL_EXSCAN});
}

bool has_root(rcoll_collective collective)
{
    return among(collective,
                 {RCOLL_BCAST, RCOLL_REDUCE, RCOLL_GATHER, RCOLL_GATHERV, RCOLL_SCATTER, RCOLL_SCATTERV});
}

std::ostream &operator<<(std::ostream &stream, const Case &c)
{
    const char *const placements[] = {"one host", "own hosts", "block", "round-robin", "uneven"};
    const char *const operators[] = {"ordered", "exact", "user-defined"};
    const char *const crowding[] = {"", ", crowded", ", odd hosts crowded"};
    return stream << collective_name(c.collective) << ":" << (c.algorithm ? c.algorithm : "table") << ", "
                  << c.size << " ranks, " << placements[int(c.placement)] << " of width " << c.width
                  << ", root " << c.root << ", " << c.count << " x " << c.element_bytes << " bytes, "
                  << operators[int(c.op)] << (c.in_place ? ", in place" : "")
                  << (c.board ? ", with boards" : "") << crowding[int(c.crowding)] << ", caches of "
                  << c.machine.ranks_per_cache << " in nodes of " << c.machine.caches_per_node
                  << ", dealt over " << c.machine.dealt_over;
}

std::vector<int> hosts_of(const Case &c)
{
    std::vector<int> hosts(c.size);
    int host = 0, room = 0;
    for (int rank = 0; rank < c.size; rank++) {
        if (room-- == 0)
            room = int(operand(++host, c.width) % (2 * c.width));
        const int choices[] = {0, rank, rank / c.width, rank % c.width, host - 1};
        hosts[rank] = choices[int(c.placement)];
    }
    return hosts;
}

std::vector<rcoll_location> locations_of(const Case &c)
{
    const Machine &machine = c.machine;
    std::vector<rcoll_location> locations;
    std::vector<int> ranks_placed(c.size);
    std::map<std::array<int, 3>, int> nodes, caches; /* their first ranks */
    for (int host : hosts_of(c)) {
        int rank = int(locations.size());
        int local_rank = ranks_placed[host]++;
        int cache = machine.ranks_per_cache ? local_rank / machine.dealt_over / machine.ranks_per_cache : 0;
        int node = machine.dealt_over > 1 ? local_rank % machine.dealt_over : cache / machine.caches_per_node;
        locations.push_back({{host, nodes.insert({{host, node}, rank}).first->second,
                              caches.insert({{host, node, cache}, rank}).first->second}});
    }
    return locations;
}

Job::Job(const Case &c) : case_(c), parts_(c.size), ranks_(c.size)
{
    bool exact = c.op == Operator::exact;
    results_ = among(c.collective, {RCOLL_SCAN, RCOLL_EXSCAN}) ? prefixes(c.size, exact)
                                                               : std::vector(c.size, tree(c.size, exact));
    if (c.collective == RCOLL_EXSCAN)
        results_.insert(results_.begin(), garbage);
    std::vector<int> hosts = hosts_of(c);
    std::vector<rcoll_location> locations = locations_of(c);
    std::vector<int> ranks_on(c.size);
    for (int host : hosts)
        ranks_on[host]++;
    for (int rank = 0; rank < c.size; rank++) {
        Part &part = parts_[rank];
        if (rcoll_placement_init(&part.placement, c.size, rank, locations.data(), c.size) != RCOLL_OK)
            throw std::bad_alloc();
        rcoll_plan_parameters parameters = {};
        parameters.placement = &part.placement;
        parameters.element_bytes = reduces(c.collective) ? c.element_bytes : 1;
        parameters.exact = exact || !reduces(c.collective);
        parameters.user_op = c.op == Operator::user_defined && reduces(c.collective);
        parameters.has_board = c.board && ranks_on[hosts[rank]] > 1;
        parameters.crowded =
            c.crowding == Crowding::all || (c.crowding == Crowding::odd_hosts && hosts[rank] % 2 == 1);
        rcoll_plan_begin(&part.plan, parameters);
        ranks_[rank].plan = &part.plan;
        ranks_[rank].location = locations[rank];
        ranks_[rank].group = rcoll_groups_for(&parameters, c.block_bytes())->mine;
        part.in_place = c.in_place && (rank == c.root || !has_root(c.collective)) &&
                        !among(c.collective, {RCOLL_BARRIER, RCOLL_BCAST, RCOLL_NEIGHBORS});
        reduces(c.collective) ? describe_reduction(rank) : describe_movement(rank);
    }
}

Job::~Job()
{
    for (Part &part : parts_) {
        rcoll_plan_destroy(&part.plan);
        rcoll_placement_destroy(&part.placement);
    }
}

size_t Job::length(int from, int to) const
{
    if (!counts_vary(case_.collective))
        return case_.block_bytes();
    /* In place, a block is replaced by one of its own length. */
    if (case_.in_place && from > to)
        std::swap(from, to);
    const size_t counts[] = {0, case_.count / 2, case_.count, case_.count};
    return counts[operand(from + case_.size, to) % 4] * case_.element_bytes;
}

void Job::describe_movement(int rank)
{
    Part &part = parts_[rank];
    Rank &subject = ranks_[rank];
    Pieces pieces = list_pieces(case_, rank);
    /* Variable blocks lie backwards, with gaps. */
    auto place = [&](const std::vector<Piece> &list, std::vector<rcoll_block> &blocks) {
        bool scattered = counts_vary(case_.collective) && list.size() > 1;
        size_t end = 0;
        blocks.resize(list.size());
        for (size_t n = 0; n < list.size(); n++) {
            size_t i = scattered ? list.size() - 1 - n : n;
            blocks[i] = {ptrdiff_t(end + (scattered ? n % 3 : 0)), length(list[i].from, list[i].to)};
            end = blocks[i].offset + blocks[i].bytes;
        }
        return filled(end, untouched);
    };
    auto put = [](Memory &memory, const rcoll_block &block, const Piece &piece) {
        memory.write(block.offset, {{block.bytes, piece.symbol(), 0}});
    };
    Memory input = place(pieces.input, part.input_blocks);
    Memory output = place(pieces.output, part.output_blocks);
    bool scatters = among(case_.collective, {RCOLL_SCATTER, RCOLL_SCATTERV});
    const std::vector<rcoll_block> &single =
        scatters || pieces.input.empty() ? part.output_blocks : part.input_blocks;
    part.bytes = single.empty() ? 0 : single[0].bytes;

    subject.expected = output;
    for (size_t i = 0; i < pieces.output.size(); i++) {
        put(subject.expected, part.output_blocks[i], pieces.output[i]);
        part.sources.push_back(pieces.output[i].from);
    }
    for (size_t i = 0; i < pieces.input.size(); i++) {
        if (part.in_place && !scatters)
            put(output, part.output_blocks[pieces.input.size() > 1 ? i : rank], pieces.input[i]);
        else
            put(input, part.input_blocks[i], pieces.input[i]);
        part.destinations.push_back(pieces.input[i].to);
    }
    if (case_.collective == RCOLL_BCAST && rank == case_.root)
        output = subject.expected;
    if (part.in_place && scatters)
        output = subject.expected = Memory();
    subject.memory = {part.in_place && !scatters ? Memory() : input, output};
}

void Job::describe_reduction(int rank)
{
    Part &part = parts_[rank];
    Rank &subject = ranks_[rank];
    bool scatters = among(case_.collective, {RCOLL_REDUCE_SCATTER, RCOLL_REDUCE_SCATTERV});
    size_t total = 0;
    for (int peer = 0; peer < (scatters ? case_.size : 1); peer++) {
        part.input_blocks.push_back({ptrdiff_t(total), length(everyone, peer)});
        total += part.input_blocks.back().bytes;
    }
    rcoll_block share = part.input_blocks[scatters ? rank : 0];
    part.bytes = share.bytes;
    if (case_.collective == RCOLL_REDUCE && rank != case_.root)
        share.bytes = 0;

    Memory operands = filled(total, operand(rank));
    if (part.in_place)
        subject.memory = {Memory(), operands};
    else
        subject.memory = {operands, filled(share.bytes, untouched)};
    subject.expected = Memory(subject.memory[RCOLL_OUTPUT].bytes());
    subject.expected.write(0, {{share.bytes, results_[rank], share.offset}});
    if (results_[rank] == garbage)
        subject.expected = subject.memory[RCOLL_OUTPUT];
}

bool Job::build()
{
    static const bool loaded = [] {
        uint64_t hash;
        return rcoll_settings_load() == RCOLL_OK && rcoll_tuning_load(&hash) == RCOLL_OK;
    }();
    const struct rcoll_algorithm *wanted = nullptr;
    if (!loaded || (case_.algorithm && rcoll_algorithm_find(case_.collective, case_.algorithm, &wanted) < 0))
        throw Fault(rcoll_error_message());
    bool scatters = among(case_.collective, {RCOLL_SCATTER, RCOLL_SCATTERV});
    for (Part &part : parts_) {
        rcoll_neighbors neighbors = {part.destinations.data(), part.sources.data(),
                                     int(part.destinations.size()), int(part.sources.size())};
        rcoll_call call = {sizeof call, case_.collective, case_.root};
        call.input = part.in_place && !scatters ? RCOLL_IN_PLACE : nullptr;
        call.output = part.in_place && scatters ? RCOLL_IN_PLACE : nullptr;
        call.bytes = part.bytes;
        call.input_blocks = part.input_blocks.data();
        call.output_blocks = part.output_blocks.data();
        call.neighbors = &neighbors;
        rcoll_plan_call(&part.plan, &call, wanted);
        if (part.plan.error != RCOLL_OK)
            throw Fault(rcoll_error_message());
        if (std::string(part.plan.algorithm) != parts_[0].plan.algorithm)
            throw Fault("the ranks choose different algorithms");
        if (wanted && std::string(part.plan.algorithm) != wanted->name)
            return false;
    }
    return true;
}

size_t Job::weight() const
{
    size_t total = 0;
    for (const Part &part : parts_)
        total += part.plan.step_count + part.input_blocks.size() + part.output_blocks.size();
    return total;
}

Cost Job::check()
{
    for (Part &part : parts_)
        if (rcoll_plan_seal(&part.plan) != RCOLL_OK)
            throw Fault(rcoll_error_message());
    return plans::check(ranks_, case_.collective == RCOLL_BARRIER);
}

} // namespace plans
