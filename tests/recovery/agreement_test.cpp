/* The agreement's state machine, with all ranks in one process. */
#include "tests/support/job.h"

extern "C" {
#include "runtime/recovery/agreement.h"
}

#include <gtest/gtest.h>
#include <map>
#include <random>
#include <unordered_set>

namespace
{

/* A vote, as its words: the flags, the context, and the sets. */
using Vote = std::vector<uint64_t>;

struct Message {
    rcoll_agreement_message kind;
    Vote vote;
};

struct Rank {
    rcoll_agreement machine{};
    Vote vote;
    std::vector<rcoll_agreement_word> words;
    bool begun = false, dead = false;
    size_t deaths_heard = 0;
    int round = 0;
};

struct Event {
    enum { BEGIN, DELIVER, HEAR, DIE } kind;
    int rank, other;
};

/* Messages between two ranks stay in order. Those of a dead rank may arrive before or after the news of its
 * death, which covers their loss too. Each rank hears of deaths in any order. */
class World
{
public:
    explicit World(int size) : ranks_(size)
    {
        for (int i = 0; i < size; i++) {
            Rank &rank = ranks_[i];
            rank.machine.rank = i;
            rank.machine.size = size;
            rank.machine.send = [](rcoll_agreement *from, int to, rcoll_agreement_message kind) {
                current->send(from->rank, to, kind);
            };
            rank.vote.resize(rcoll_vote_bytes(size) / sizeof(uint64_t));
            rank.vote[0] = ~rcoll_agreement_bit(i);
            rank.vote[1] = size - i;
            rank.words.resize(rcoll_agreement_words(size));
        }
    }

    int size() const { return int(ranks_.size()); }
    size_t deaths() const { return dead_.size(); }

    /* All but deaths. */
    std::vector<Event> events() const
    {
        std::vector<Event> found;
        for (int i = 0; i < size(); i++) {
            const Rank &rank = ranks_[i];
            if (!rank.dead && !rank.begun)
                found.push_back({Event::BEGIN, i, 0});
            if (rank.dead || rank.machine.forgotten || rank.deaths_heard == deaths())
                continue;
            for (int dead : dead_)
                if (!(rank.words[dead / 64].dead & rcoll_agreement_bit(dead)))
                    found.push_back({Event::HEAR, i, dead});
        }
        for (const auto &[pair, queue] : channels_)
            if (ranks_[pair.first].begun)
                found.push_back({Event::DELIVER, pair.first, pair.second});
        return found;
    }

    void apply(Event event)
    {
        Rank &rank = ranks_[event.rank];
        current = this;
        rank.machine.vote = reinterpret_cast<rcoll_vote *>(rank.vote.data());
        rank.machine.words = rank.words.data();
        switch (event.kind) {
        case Event::BEGIN: rank.begun = true; break;
        case Event::DELIVER: deliver(rank, event.other); break;
        case Event::DIE: kill(event.rank); return;
        case Event::HEAR:
            if (rank.dead || rank.machine.forgotten)
                return;
            rank.deaths_heard++;
            rcoll_agreement_note_death(&rank.machine, event.other);
        }
        if (rank.begun && !rank.machine.forgotten)
            rcoll_agreement_advance(&rank.machine);
        if (rank.machine.decided && !rank.round)
            rank.round = now_ + 1;
    }

    bool is_alive(int rank) const { return !ranks_[rank].dead; }

    /* No two living ranks ever hold different decisions. */
    void check_always() const
    {
        const Vote *first = nullptr;
        for (const Rank &rank : ranks_)
            if (!rank.dead && rank.machine.decided) {
                first = first ? first : &rank.vote;
                ASSERT_EQ(rank.vote, *first);
            }
    }

    /* For when nothing more can happen. */
    void check_end() const
    {
        check_always();
        const Rank *survivor = nullptr;
        for (const Rank &rank : ranks_)
            if (!rank.dead) {
                ASSERT_TRUE(rank.machine.decided && rank.machine.forgotten) << "rank " << rank.machine.rank;
                survivor = &rank;
            }
        if (!survivor)
            return;
        const auto *decision = reinterpret_cast<const rcoll_vote *>(survivor->vote.data());
        for (int i = 0; i < size(); i++) {
            if (rcoll_vote_has_dead(decision, i))
                ASSERT_TRUE(ranks_[i].dead) << i;
            else
                ASSERT_TRUE(ranks_[i].begun && !(decision->flags & rcoll_agreement_bit(i)) &&
                            decision->context <= uint64_t(size() - i))
                    << "the vote of rank " << i << " is missing";
        }
    }

    /* Tells apart the states of a world of fewer than eight ranks. */
    std::string key() const
    {
        std::string text;
        auto add_vote = [&](const Vote &vote) { text += {char(vote[0]), char(vote[1]), char(vote[2])}; };
        for (const Rank &rank : ranks_) {
            const rcoll_agreement &machine = rank.machine;
            text += rank.dead ? char(rank.begun) : char(2 + rank.begun + machine.decided + machine.forgotten);
            if (!rank.dead)
                add_vote(rank.vote);
            if (!rank.dead)
                text += char(rank.words[0].dead);
            if (!rank.dead && !machine.forgotten)
                text += {char(machine.parent), char(machine.reported), char(rank.words[0].voted),
                         char(rank.words[0].decided)};
        }
        for (const auto &[pair, queue] : channels_)
            for (const Message &message : queue) {
                text += {char(pair.first), char(pair.second), char(message.kind)};
                add_vote(message.vote);
            }
        return text;
    }

    /* Lets all happen that can, but not what follows from that. Returns false if there was nothing. */
    bool run_round()
    {
        std::vector<Event> due = events();
        for (Event event : due)
            apply(event);
        now_++;
        return !due.empty();
    }

    int rounds_to_decide() const
    {
        int most = 0;
        for (const Rank &rank : ranks_)
            most = std::max(most, rank.dead ? 0 : rank.round);
        return most;
    }

    size_t messages = 0;

private:
    void send(int from, int to, rcoll_agreement_message kind)
    {
        messages++;
        if (!ranks_[to].dead)
            channels_[{to, from}].push_back({kind, ranks_[from].vote});
    }

    void deliver(Rank &rank, int from)
    {
        auto channel = channels_.find({rank.machine.rank, from});
        Message message = std::move(channel->second.front());
        channel->second.erase(channel->second.begin());
        if (channel->second.empty())
            channels_.erase(channel);
        if (!rank.machine.forgotten) {
            rcoll_agreement_receive(&rank.machine, from, message.kind,
                                    reinterpret_cast<const rcoll_vote *>(message.vote.data()));
            return;
        }
        /* The library would keep it for ever, for an agreement that it takes to be still to come. */
        EXPECT_TRUE(message.kind != RCOLL_AGREEMENT_VOTE || ranks_[from].dead);
        if (rcoll_agreement_late_answer(message.kind) != RCOLL_AGREEMENT_NOTHING)
            send(rank.machine.rank, from, rcoll_agreement_late_answer(message.kind));
    }

    void kill(int victim)
    {
        ranks_[victim].dead = true;
        dead_.push_back(victim);
        channels_.erase(channels_.lower_bound({victim, 0}), channels_.lower_bound({victim + 1, 0}));
    }

    static inline World *current;
    std::vector<Rank> ranks_;
    std::vector<int> dead_;
    std::map<std::pair<int, int>, std::vector<Message>> channels_; /* by receiver and sender */
    int now_ = 0;
};

void explore(const World &world, size_t most_deaths, std::unordered_set<std::string> &seen)
{
    if (testing::Test::HasFailure() || !seen.insert(world.key()).second)
        return;
    std::vector<Event> events = world.events();
    if (events.empty())
        world.check_end();
    else
        world.check_always();
    for (int rank = 0; world.deaths() < most_deaths && rank < world.size(); rank++)
        if (world.is_alive(rank))
            events.push_back({Event::DIE, rank, 0});
    for (Event event : events) {
        World next = world;
        next.apply(event);
        explore(next, most_deaths, seen);
    }
}

void explore_all(int ranks, size_t most_deaths)
{
    std::unordered_set<std::string> seen;
    explore(World(ranks), most_deaths, seen);
    std::cout << ranks << " ranks, up to " << most_deaths << " deaths: " << seen.size() << " states\n";
}

TEST(Agreement, HoldsInEveryInterleavingOfFewRanks)
{
    for (int ranks = 1; ranks <= 4; ranks++)
        explore_all(ranks, ranks - 1);
    explore_all(5, support::full_run() ? 4 : 1);
    if (support::full_run())
        explore_all(6, 2);
}

/* Low ranks die more often, as they are the roots and the parents. */
TEST(Agreement, HoldsInRandomInterleavings)
{
    for (unsigned seed = 0; seed < (support::full_run() ? 100000 : 600) && !HasFailure(); seed++) {
        SCOPED_TRACE(seed);
        std::mt19937 random(seed);
        World world(int(5 + random() % (seed % 20 ? 16 : 140)));
        size_t most_deaths = 1 + random() % std::min(world.size() - 1, 10);
        size_t steps_per_death = 1 + random() % (2 * size_t(world.size()));
        for (std::vector<Event> events; !(events = world.events()).empty() && !HasFailure();) {
            int victim = int(random() % (1 + random() % world.size()));
            if (world.deaths() < most_deaths && random() % steps_per_death == 0 && world.is_alive(victim))
                world.apply({Event::DIE, victim, 0});
            else
                world.apply(events[random() % events.size()]);
            world.check_always();
        }
        world.check_end();
    }
}

/* A round is one hop of every message, and the first is for beginning. */
TEST(Agreement, TakesLogarithmicTimeAndFourMessagesForEachRank)
{
    for (int depth : {6, 12}) {
        int ranks = 1 << depth;
        World world(ranks);
        while (world.run_round()) {
        }
        world.check_end();
        EXPECT_EQ(world.rounds_to_decide(), 1 + 2 * depth);
        EXPECT_EQ(world.messages, 4 * size_t(ranks - 1));
    }
}

TEST(Agreement, StaysLogarithmicWhenTheFirstHostDiesAtAnyTime)
{
    const int depth = 11, ranks = 1 << depth, host = 48;
    for (int time = 0; time < 4 * depth; time += 4) {
        SCOPED_TRACE(time);
        World world(ranks);
        for (int round = 0; round < time; round++)
            world.run_round();
        for (int rank = 0; rank < host; rank++)
            world.apply({Event::DIE, rank, 0});
        while (world.run_round()) {
        }
        world.check_end();
        EXPECT_LE(world.rounds_to_decide(), time + 2 + 2 * depth);
        EXPECT_LE(world.messages, 4 * size_t(ranks) + 2 * size_t(host) * depth);
    }
}

} // namespace
