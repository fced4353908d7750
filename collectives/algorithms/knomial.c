/* Short data over a tree of radix k. Starting a message costs far less than its latency, so a rank does well
 * to start several in each round. The team is cut into k runs of nearly equal size, each run into k again,
 * and so on. One rank of each run, its head, exchanges the run's data with the head of the enclosing run.
 *
 * An allreduce or a barrier has no heads. In each round, every rank exchanges with one rank of each other
 * run, as in recursive doubling. The runs of a reduction are subtrees of the fixed tree where they can be;
 * any other run sends several partial sums.
 *
 * Cost: at most K rounds, in each of which a rank sends at most 2 (k - 1) messages. */
#include "collectives/algorithms/knomial.h"

#include "collectives/algorithms/partial_sums.h"

#include <assert.h>
#include <limits.h>
#include <stdlib.h>

int rcoll_radix(int size, int most)
{
    /* If the size is a power of two, so is the radix. The runs are then subtrees of the fixed tree. */
    bool even = size == rcoll_floor_pow2(size);
    most = even ? rcoll_floor_pow2(most) : most;
    int rounds = 1;
    for (int64_t reach = most; reach < size; reach *= most)
        rounds++;
    for (int radix = 2;; radix += even ? radix : 1) {
        int64_t reach = 1;
        for (int i = 0; i < rounds; i++)
            reach *= radix;
        if (reach >= size)
            return radix;
    }
}

/* Some consecutive members. */
struct run {
    int first, size;
    int head; /* a member, or RCOLL_EVERYONE */
};

/* A run, cut into shorter ones. */
struct level {
    int count, mine;
    struct run runs[RCOLL_NETWORK_RADIX];
};

static bool contains(struct run run, int member)
{
    return member >= run.first && member < run.first + run.size;
}

/* Where the index-th of `count` subtrees of one depth starts among `size` operands. */
static int subtree_start(int size, int count, int index)
{
    if (index == 0 || index == count)
        return index ? size : 0;
    int split = rcoll_tree_split(size);
    int half = count / 2;
    return index < half ? subtree_start(split, half, index)
                        : split + subtree_start(size - split, half, index - half);
}

/* Runs that are subtrees of the fixed tree have one partial sum each. Other runs are more equal in size. */
static struct level cut(const struct rcoll_tree *tree, struct run whole, bool into_subtrees)
{
    into_subtrees &= whole.size > tree->radix;
    struct level level = {
        .count = rcoll_radix(into_subtrees ? 2 * rcoll_floor_pow2(whole.size - 1) : whole.size, tree->radix)};
    for (int i = 0, first = whole.first; i < level.count; first += level.runs[i++].size) {
        int end = into_subtrees ? subtree_start(whole.size, level.count, i + 1)
                                : whole.size * (i + 1) / level.count;
        level.runs[i] = (struct run){first, whole.first + end - first, whole.head};
        assert(level.runs[i].size > 0);
        if (contains(level.runs[i], tree->team.me))
            level.mine = i;
        if (whole.head != RCOLL_EVERYONE && !contains(level.runs[i], whole.head))
            level.runs[i].head = first + tree->number % level.runs[i].size;
    }
    return level;
}

/* The other runs in turn, for i from 1, starting with the next so that all do not send to the same one. */
static struct run other_run(const struct level *level, int i)
{
    return level->runs[(level->mine + i) % level->count];
}

static struct run whole_team(const struct rcoll_tree *tree)
{
    return (struct run){0, tree->team.size, tree->root};
}

/* The number of blocks or operands that the members before this one bring. */
static int brought_before(const struct rcoll_tree *tree, int member)
{
    return tree->hosts ? tree->hosts->starts[member] : member;
}

/* ---- Reducing ---- */

/* Receives the other runs' partial sums, and merges them with those of this rank's run. */
static struct rcoll_span collect(struct rcoll_plan *plan, const struct rcoll_tree *tree,
                                 const struct level *level, struct rcoll_span own, struct rcoll_span result)
{
    int bounds[RCOLL_NETWORK_RADIX + 1] = {brought_before(tree, level->runs[0].first)};
    struct rcoll_span by_run[RCOLL_NETWORK_RADIX] = {0};
    for (int i = 0; i < level->count; i++)
        bounds[i + 1] = brought_before(tree, level->runs[i].first + level->runs[i].size);
    struct rcoll_parts parts = {brought_before(tree, tree->team.size), tree->positions, level->count, bounds};
    struct rcoll_partial_sums sums = {rcoll_find_subtrees(plan, &parts, INT_MAX), by_run, level->mine,
                                      result.bytes};
    for (int i = 0; i < sums.subtrees.count; i++)
        by_run[sums.subtrees.items[i].part].bytes += result.bytes;

    by_run[level->mine] = own;
    int my_index = tree->team.me - level->runs[level->mine].first;
    for (int back = 1; back < level->count; back++) {
        int i = (level->mine + level->count - back) % level->count;
        struct run run = level->runs[i];
        int sender = run.head == RCOLL_EVERYONE ? run.first + my_index % run.size : run.head;
        by_run[i] = rcoll_plan_scratch(plan, by_run[i].bytes);
        rcoll_plan_recv(plan, by_run[i], rcoll_member(&tree->team, sender));
    }
    bool is_last = bounds[level->count] - bounds[0] == parts.operand_count;
    struct rcoll_span merged = rcoll_merge_sums(plan, &parts, &sums, is_last ? &result : NULL);
    free(sums.subtrees.items);
    return merged;
}

/* Returns the run's partial sums, if this rank is its head or it has none. */
static struct rcoll_span reduce_run(struct rcoll_plan *plan, const struct rcoll_tree *tree, struct run whole,
                                    struct rcoll_span own, struct rcoll_span result)
{
    if (whole.size == 1)
        return own;
    const struct rcoll_team *team = &tree->team;
    struct level level = cut(tree, whole, !tree->hosts && !tree->fenced);
    struct run mine = level.runs[level.mine];
    struct rcoll_span sums = reduce_run(plan, tree, mine, own, result);
    if (tree->fenced && mine.size > 1)
        rcoll_plan_fence(plan);
    if (whole.head == RCOLL_EVERYONE) {
        for (int i = 1; i < level.count; i++) {
            struct run theirs = other_run(&level, i);
            for (int index = team->me - mine.first; index < theirs.size; index += mine.size)
                rcoll_plan_send(plan, sums, rcoll_member(team, theirs.first + index));
        }
    } else if (team->me != whole.head) {
        if (team->me == mine.head)
            rcoll_plan_send(plan, sums, rcoll_member(team, whole.head));
        return sums;
    }
    return collect(plan, tree, &level, sums, result);
}

void rcoll_knomial_reduce(struct rcoll_plan *plan, const struct rcoll_tree *tree, struct rcoll_span own,
                          struct rcoll_span result)
{
    if (tree->team.size == 1)
        rcoll_plan_copy(plan, result, own);
    reduce_run(plan, tree, whole_team(tree), own, result);
}

/* ---- Moving data ---- */

void rcoll_knomial_bcast(struct rcoll_plan *plan, const struct rcoll_tree *tree, struct rcoll_span data)
{
    const struct rcoll_team *team = &tree->team;
    for (struct run whole = whole_team(tree); whole.size > 1;) {
        struct level level = cut(tree, whole, false);
        for (int i = 1; team->me == whole.head && i < level.count; i++)
            rcoll_plan_send(plan, data, rcoll_member(team, other_run(&level, i).head));
        if (team->me != whole.head && team->me == level.runs[level.mine].head) {
            rcoll_plan_recv(plan, data, rcoll_member(team, whole.head));
            if (tree->fenced)
                rcoll_plan_fence(plan);
        }
        whole = level.runs[level.mine];
    }
}

struct transfer {
    const struct rcoll_tree *tree;
    bool gathers;
    struct rcoll_span own;
    size_t block_bytes;
};

static size_t bytes_between(const struct transfer *transfer, int first, int end)
{
    return (size_t)(brought_before(transfer->tree, end) - brought_before(transfer->tree, first)) *
           transfer->block_bytes;
}

/* `blocks` is where the run's head has the run's blocks. */
static void move_run(struct rcoll_plan *plan, const struct transfer *transfer, struct run whole,
                     struct rcoll_span blocks)
{
    const struct rcoll_team *team = &transfer->tree->team;
    bool gathers = transfer->gathers;
    if (whole.size == 1) {
        rcoll_plan_copy(plan, gathers ? blocks : transfer->own, gathers ? transfer->own : blocks);
        return;
    }
    struct level level = cut(transfer->tree, whole, false);
    struct run mine = level.runs[level.mine];
    bool is_child = team->me == mine.head && team->me != whole.head;
    size_t bytes = bytes_between(transfer, mine.first, mine.first + mine.size);
    struct rcoll_span my_blocks = rcoll_part(blocks, bytes_between(transfer, whole.first, mine.first), bytes);
    if (is_child)
        my_blocks = mine.size == 1 ? transfer->own : rcoll_plan_scratch(plan, bytes);

    if (gathers)
        move_run(plan, transfer, mine, my_blocks);
    if (is_child)
        (gathers ? rcoll_plan_send : rcoll_plan_recv)(plan, my_blocks, rcoll_member(team, whole.head));
    for (int i = 1; team->me == whole.head && i < level.count; i++) {
        struct run run = other_run(&level, i);
        struct rcoll_span theirs = rcoll_part(blocks, bytes_between(transfer, whole.first, run.first),
                                              bytes_between(transfer, run.first, run.first + run.size));
        (gathers ? rcoll_plan_recv : rcoll_plan_send)(plan, theirs, rcoll_member(team, run.head));
    }
    if (!gathers)
        move_run(plan, transfer, mine, my_blocks);
}

void rcoll_knomial_blocks(struct rcoll_plan *plan, const struct rcoll_tree *tree, bool gathers,
                          struct rcoll_span own, struct rcoll_span all, size_t block_bytes)
{
    move_run(plan, &(struct transfer){tree, gathers, own, block_bytes}, whole_team(tree), all);
}

/* ---- Whole tasks ---- */

void rcoll_knomial(struct rcoll_plan *plan, const struct rcoll_task *task)
{
    struct rcoll_span input = task->input.whole;
    struct rcoll_span output = task->output.whole;
    struct rcoll_tree tree = {.team = task->team,
                              .root = task->root,
                              .radix = RCOLL_NETWORK_RADIX,
                              .fenced = task->collective == RCOLL_BARRIER};
    if (task->collective == RCOLL_BARRIER || task->collective == RCOLL_ALLREDUCE)
        tree.root = RCOLL_EVERYONE;
    switch (task->collective) {
    case RCOLL_BCAST: rcoll_knomial_bcast(plan, &tree, output); break;
    case RCOLL_GATHER: rcoll_knomial_blocks(plan, &tree, true, input, output, task->block_bytes); break;
    case RCOLL_SCATTER: rcoll_knomial_blocks(plan, &tree, false, output, input, task->block_bytes); break;
    default:
        output.bytes = input.bytes;
        rcoll_knomial_reduce(plan, &tree, input, output);
        break;
    }
}

void rcoll_exchange_with_owners(struct rcoll_plan *plan, const struct rcoll_exchange *exchange, bool barrier)
{
    bool inwards = exchange->personalized;
    const struct rcoll_team *owners = inwards ? &exchange->readers : &exchange->writers;
    struct rcoll_tree tree = {.team = inwards ? exchange->writers : exchange->readers,
                              .radix = RCOLL_HOST_RADIX,
                              .fenced = barrier};
    if (!rcoll_wants_trees_in_host(plan, exchange->longest) || tree.team.me == RCOLL_OUTSIDE ||
        tree.team.size <= 3 * owners->size) {
        rcoll_plan_exchange(plan, exchange);
        return;
    }
    for (int i = 0; i < owners->size; i++) {
        tree.root = owners->first - tree.team.first + i;
        tree.number = i;
        if (inwards) {
            struct rcoll_span operand = rcoll_block_at(&exchange->source, i);
            rcoll_knomial_reduce(plan, &tree, operand, i == owners->me ? exchange->target.whole : operand);
            continue;
        }
        struct rcoll_span piece = rcoll_block_at(&exchange->target, i);
        if (i == owners->me)
            rcoll_plan_copy(plan, piece, exchange->source.whole);
        rcoll_knomial_bcast(plan, &tree, piece);
    }
}
