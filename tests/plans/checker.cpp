#include "tests/plans/checker.h"

#include <algorithm>
#include <bitset>
#include <map>
#include <memory>

namespace plans
{
namespace
{

constexpr size_t most_ranks = 4096;
using Ranks = std::bitset<most_ranks>;

/* A summary of all that must happen before a step. */
struct Past {
    int rounds = 0, rounds_within_groups = 0;
    std::shared_ptr<const Ranks> heard; /* from which other ranks; only in a barrier */

    void include(const Past &other)
    {
        rounds = std::max(rounds, other.rounds);
        rounds_within_groups = std::max(rounds_within_groups, other.rounds_within_groups);
        if (other.heard)
            heard = heard ? std::make_shared<Ranks>(*heard | *other.heard) : other.heard;
    }
};

struct State {
    Past past;
    int waits = 0;
    int partner = RCOLL_NONE; /* the step at the peer */
};

/* Values of State::waits for a step that has begun. */
constexpr int finished = -1, awaiting_partner = -2;

struct Place {
    int rank, step;
};

[[noreturn]] void fail(int rank, const std::string &what)
{
    throw Fault("rank " + std::to_string(rank) + ": " + what);
}

[[noreturn]] void fail(Place place, const std::string &what)
{
    fail(place.rank, "step " + std::to_string(place.step) + " " + what);
}

bool receives(const rcoll_step &step)
{
    return step.kind == RCOLL_STEP_RECV || step.kind == RCOLL_STEP_RECV_REDUCE;
}

class Simulation
{
public:
    Simulation(std::vector<Rank> &ranks, bool barrier)
        : ranks_(ranks), barrier_(barrier), states_(ranks.size()), board_steps_(ranks.size()),
          pasts_(ranks.size()), sent_(ranks.size()), bytes_read_(ranks.size()), slots_read_(ranks.size())
    {
        for (int rank = 0; rank < size(); rank++) {
            hosts_[ranks[rank].host()].members.push_back(rank);
            states_[rank].resize(plan(rank).step_count);
            for (int step = 0; step < plan(rank).step_count; step++) {
                states_[rank][step].waits = plan(rank).steps[step].waits;
                if (plan(rank).steps[step].kind == RCOLL_STEP_BOARD)
                    board_steps_[rank].push_back(step);
            }
        }
    }

    Cost run()
    {
        pair_messages();
        for (const auto &[number, host] : hosts_)
            for (int rank : host.members)
                if (board_steps_[rank].size() != board_steps_[host.members[0]].size())
                    fail(rank, "it has another number of board steps than its host's first rank");
        for (int rank = 0; rank < size(); rank++)
            for (int step = 0; step < plan(rank).step_count; step++)
                if (plan(rank).steps[step].waits == 0)
                    ready_.push_back({rank, step});
        while (!ready_.empty()) {
            Place place = ready_.back();
            ready_.pop_back();
            begin(place);
        }
        for (int rank = 0; rank < size(); rank++)
            for (int step = 0; step < plan(rank).step_count; step++)
                if (states_[rank][step].waits != finished)
                    fail(Place{rank, step}, "never finishes: deadlock");
        for (int rank = 0; rank < size(); rank++)
            check_result(rank);
        return cost_;
    }

private:
    struct Host {
        std::vector<int> members;
        size_t board_step = 0;
        std::map<size_t, size_t> arrived; /* by board step */
    };

    int size() const { return int(ranks_.size()); }
    const rcoll_plan &plan(int rank) const { return *ranks_[rank].plan; }
    const rcoll_step &step_at(Place place) const { return plan(place.rank).steps[place.step]; }
    State &state_at(Place place) { return states_[place.rank][place.step]; }

    Data read(int rank, const rcoll_span &span) const
    {
        return ranks_[rank].memory[span.buffer].read(span.offset, span.bytes);
    }

    void write(int rank, const rcoll_span &span, const Data &data)
    {
        ranks_[rank].memory[span.buffer].write(span.offset, data);
    }

    Data pick(int rank, const rcoll_step &step) const
    {
        Data data;
        size_t bytes = step.picks->block_bytes;
        for (size_t i = 0; i < step.to.bytes / bytes; i++)
            for (const Run &run : read(rank, rcoll_part(step.left, step.picks->from[i] * bytes, bytes)))
                data.push_back(run);
        return data;
    }

    void pair_messages()
    {
        /* By receiver: the sender, the ordinal and the step. */
        using Ends = std::vector<std::tuple<int, uint32_t, int>>;
        std::vector<Ends> sends(size());
        for (int rank = 0; rank < size(); rank++)
            for (int i = 0; i < plan(rank).step_count; i++) {
                const rcoll_step &step = plan(rank).steps[i];
                if ((step.kind == RCOLL_STEP_SEND || receives(step)) &&
                    (step.peer < 0 || step.peer >= size()))
                    fail(Place{rank, i}, "names no rank");
                if (step.kind == RCOLL_STEP_SEND)
                    sends[step.peer].emplace_back(rank, step.ordinal, i);
            }
        for (int rank = 0; rank < size(); rank++) {
            std::sort(sends[rank].begin(), sends[rank].end());
            for (int i = 0; i < plan(rank).step_count; i++)
                if (receives(plan(rank).steps[i]))
                    pair({rank, i}, sends[rank]);
            for (auto [sender, ordinal, step] : sends[rank])
                if (states_[sender][step].partner == RCOLL_NONE)
                    fail(Place{sender, step}, "is a send with no receive");
        }
    }

    template <typename Ends> void pair(Place receiver, const Ends &sends)
    {
        const rcoll_step &step = step_at(receiver);
        auto found = std::lower_bound(sends.begin(), sends.end(), std::tuple(step.peer, step.ordinal, 0));
        if (found == sends.end() || std::get<0>(*found) != step.peer || std::get<1>(*found) != step.ordinal)
            fail(receiver, "is a receive with no send");
        Place sender = {step.peer, std::get<2>(*found)};
        if (state_at(sender).partner != RCOLL_NONE)
            fail(receiver, "shares its send with another receive");
        if (step_at(sender).left.bytes != step.to.bytes)
            fail(receiver, "has another length than its send");
        state_at(sender).partner = receiver.step;
        state_at(receiver).partner = sender.step;
    }

    void begin(Place place)
    {
        const rcoll_step &step = step_at(place);
        if (step.kind == RCOLL_STEP_SEND || receives(step)) {
            Place other = {step.peer, state_at(place).partner};
            state_at(place).waits = awaiting_partner;
            if (state_at(other).waits == awaiting_partner)
                receives(step) ? transfer(other, place) : transfer(place, other);
        } else if (step.kind == RCOLL_STEP_BOARD) {
            Host &host = hosts_[ranks_[place.rank].host()];
            host.arrived[step.ordinal]++;
            while (host.arrived[host.board_step] == host.members.size())
                run_board_step(host);
        } else {
            Data data = step.kind == RCOLL_STEP_PICK ? pick(place.rank, step) : read(place.rank, step.left);
            if (step.kind == RCOLL_STEP_REDUCE)
                data = reduce(data, read(place.rank, step.right), plan(place.rank).parameters.exact);
            write(place.rank, step.to, data);
            finish(place);
        }
    }

    void finish(Place place)
    {
        const rcoll_plan &own = plan(place.rank);
        State &state = state_at(place);
        for (int edge = step_at(place).first_edge; edge != RCOLL_NONE; edge = own.edges[edge].next) {
            Place next = {place.rank, own.edges[edge].step};
            state_at(next).past.include(state.past);
            if (--state_at(next).waits == 0)
                ready_.push_back(next);
        }
        if (step_at(place).first_edge == RCOLL_NONE)
            pasts_[place.rank].include(state.past);
        state = {{}, finished};
    }

    /* Only the sender's past reaches the receiver, since a real send may end before its receive starts. */
    Past after_hop(Place from, int to)
    {
        Past past = state_at(from).past;
        past.rounds++;
        past.rounds_within_groups += ranks_[from.rank].group == ranks_[to].group;
        if (barrier_)
            past.heard = std::make_shared<Ranks>((past.heard ? Ranks(*past.heard) : Ranks()).set(from.rank));
        return past;
    }

    void count_crossings(int from, int to, size_t bytes)
    {
        auto crossing = [&](rcoll_scope scope) {
            return ranks_[from].location.in[scope] == ranks_[to].location.in[scope] ? 0 : bytes;
        };
        cost_.bytes_between_hosts += crossing(RCOLL_SCOPE_HOST);
        cost_.bytes_between_nodes += crossing(RCOLL_SCOPE_NUMA);
        cost_.bytes_between_caches += crossing(RCOLL_SCOPE_CACHE);
    }

    void transfer(Place sender, Place receiver)
    {
        const rcoll_step &step = step_at(receiver);
        Data data = read(sender.rank, step_at(sender).left);
        if (step.kind == RCOLL_STEP_RECV_REDUCE) {
            Data own = read(receiver.rank, step.left);
            bool exact = plan(receiver.rank).parameters.exact;
            data = step.peer_first ? reduce(data, own, exact) : reduce(own, data, exact);
        }
        write(receiver.rank, step.to, data);
        cost_.bytes = std::max(cost_.bytes, sent_[sender.rank] += step.to.bytes);
        count_crossings(sender.rank, receiver.rank, step.to.bytes);
        state_at(receiver).past.include(after_hop(sender, receiver.rank));
        finish(sender);
        finish(receiver);
    }

    /* Returns the piece that a reader takes from its `index`-th writer. */
    rcoll_span piece(Place reader, const rcoll_exchange &ours, int index, size_t board_step) const
    {
        int writer = rcoll_member(&ours.writers, index);
        if (writer < 0 || writer >= size() || ranks_[writer].host() != ranks_[reader.rank].host())
            fail(reader, "reads a board that its writer does not share");
        const rcoll_exchange &theirs = plan(writer).exchanges[board_step];
        if (theirs.writers.me != index || ours.readers.me >= theirs.readers.size ||
            rcoll_member(&theirs.readers, ours.readers.me) != reader.rank)
            fail(reader, "disagrees with its writer about the teams");
        rcoll_span source = rcoll_block_at(&theirs.source, ours.personalized ? ours.readers.me : 0);
        if (source.bytes != (ours.combine ? ours.target.whole : rcoll_block_at(&ours.target, index)).bytes)
            fail(reader, "has another length than its writer");
        if (source.bytes > ours.longest)
            fail(reader, "has a piece beyond the longest");
        return source;
    }

    /* A board cuts such an exchange into longer rounds. */
    static bool involves_all(const rcoll_exchange &exchange, const Host &host)
    {
        return size_t(std::min(exchange.writers.size, exchange.readers.size)) == host.members.size();
    }

    void run_board_step(Host &host)
    {
        size_t board_step = host.board_step++;
        const rcoll_exchange &first = plan(host.members[0]).exchanges[board_step];
        std::vector<std::vector<Data>> pieces(host.members.size());
        std::vector<Past> pasts(host.members.size());
        for (size_t i = 0; i < host.members.size(); i++) {
            Place place = {host.members[i], board_steps_[host.members[i]][board_step]};
            const rcoll_exchange &ours = plan(place.rank).exchanges[board_step];
            if (ours.longest != first.longest || ours.personalized != first.personalized ||
                involves_all(ours, host) != involves_all(first, host) ||
                (ours.personalized && ours.readers.size != first.readers.size))
                fail(place, "would take another number of rounds than its host's first rank");
            for (int w = 0; ours.readers.me != RCOLL_OUTSIDE && w < ours.writers.size; w++) {
                rcoll_span source = piece(place, ours, w, board_step);
                int writer = rcoll_member(&ours.writers, w);
                pieces[i].push_back(read(writer, source));
                if (writer == place.rank)
                    continue;
                pasts[i].include(after_hop({writer, board_steps_[writer][board_step]}, place.rank));
                count_crossings(writer, place.rank, source.bytes);
                cost_.slots_read = std::max(cost_.slots_read, ++slots_read_[place.rank]);
                cost_.bytes_read = std::max(cost_.bytes_read, bytes_read_[place.rank] += source.bytes);
            }
        }
        for (size_t i = 0; i < host.members.size(); i++) {
            Place place = {host.members[i], board_steps_[host.members[i]][board_step]};
            const rcoll_exchange &ours = plan(place.rank).exchanges[board_step];
            if (ours.combine && !pieces[i].empty())
                write(place.rank, ours.target.whole,
                      reduce_in_order(pieces[i], plan(place.rank).parameters.exact));
            for (size_t w = 0; !ours.combine && w < pieces[i].size(); w++)
                write(place.rank, rcoll_block_at(&ours.target, int(w)), pieces[i][w]);
            state_at(place).past.include(pasts[i]);
            finish(place);
        }
    }

    void check_result(int rank)
    {
        const Past &past = pasts_[rank];
        ptrdiff_t wrong = ranks_[rank].memory[RCOLL_OUTPUT].first_difference(ranks_[rank].expected);
        if (wrong >= 0)
            fail(rank, "the result is wrong at byte " + std::to_string(wrong));
        if (barrier_ && (past.heard ? Ranks(*past.heard) : Ranks()).set(rank).count() != ranks_.size())
            fail(rank, "it may leave the barrier before all have entered");
        cost_.rounds = std::max(cost_.rounds, past.rounds);
        cost_.rounds_within_groups = std::max(cost_.rounds_within_groups, past.rounds_within_groups);
    }

    std::vector<Rank> &ranks_;
    bool barrier_;
    std::vector<std::vector<State>> states_;
    std::vector<std::vector<int>> board_steps_;
    std::vector<Past> pasts_; /* of each rank's finished steps */
    std::vector<size_t> sent_, bytes_read_;
    std::vector<int> slots_read_;
    std::map<int, Host> hosts_;
    std::vector<Place> ready_;
    Cost cost_;
};

} // namespace

Cost check(std::vector<Rank> &ranks, bool barrier)
{
    for (size_t rank = 0; rank < ranks.size(); rank++) {
        const rcoll_plan &plan = *ranks[rank].plan;
        ranks[rank].memory[RCOLL_SCRATCH] = Memory(plan.extent[RCOLL_SCRATCH].bytes);
        try {
            check_spans(plan, ranks[rank].memory);
        } catch (const Fault &fault) {
            fail(int(rank), fault.what());
        }
    }
    return Simulation(ranks, barrier).run();
}

} // namespace plans
