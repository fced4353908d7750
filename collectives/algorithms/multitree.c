/* Broadcast and reductions of medium and long data among many ranks. The data is cut into slices, and
 * each slice has a tree of radix k with a root of its own. A rank that is a head in one tree is a leaf in
 * most others, so all links carry about the same load. Unlike `sliced`, it needs no message between every
 * pair.
 *
 * `subtrees` does the same among hosts, for a reduction whose fixed order cuts across them. The first ranks
 * of each host own a share of the data each. An owner collects its share from the host, reduces what the
 * order allows, and takes those partial sums to the other hosts. Under round-robin placement nothing can be
 * reduced within a host, but the messages are still few, and the result reaches each host only once.
 *
 * Cost: at most K + 1 rounds, or 2K for an allreduce; L / 2 with one tree. `subtrees` adds those within the
 * hosts. */
#include "collectives/algorithms/knomial.h"
#include "collectives/algorithms/partial_sums.h"

#include "runtime/base/error.h"

#include <stdlib.h>

enum {
    /* A few slices balance the lowest level, which carries most of the data. More pay only if long. */
    FEW_SLICES = 8,
    MOST_SLICES = 32,
    SHORTEST_REDUCED = 1 << 10, /* a shorter slice would cost more in messages than it saves */
    SHORTEST_MOVED = 4 << 10,
    LONG_SLICE = 16 << 10,
    LONGEST_IN_TWO_STEPS = 8 << 10, /* see struct host */
    MOST_SHORT_SUMS = 1024,         /* see rcoll_subtrees_reduce */
    LONGEST_IN_ONE_TREE = 16 << 10,
    ONE_TREE_RADIX = 4, /* lower than for short data, since each operand takes longer to reduce */
};

static int count_slices(size_t bytes, size_t shortest, int roots)
{
    size_t count =
        rcoll_max(rcoll_min(bytes / shortest, FEW_SLICES), rcoll_min(bytes / LONG_SLICE, MOST_SLICES));
    return (int)rcoll_max(rcoll_min(count, (size_t)roots), 1);
}

/* The root has all the data, and its buffer may be read-only, so the trees leave it out. */
void rcoll_multitree_bcast(struct rcoll_plan *plan, const struct rcoll_task *task)
{
    const struct rcoll_team *team = &task->team;
    int others = team->size - 1;
    int *ranks = rcoll_plan_allocate(plan, (size_t)others, sizeof *ranks);
    if (!ranks || others == 0)
        return;
    for (int i = 0; i < others; i++)
        ranks[i] = rcoll_member(team, i + (i >= task->root));
    struct rcoll_tree tree = {.team = {ranks, 0, others, team->me - (team->me > task->root)},
                              .radix = RCOLL_NETWORK_RADIX};
    int count = count_slices(task->block_bytes, SHORTEST_MOVED, others);
    struct rcoll_blocks slices = rcoll_plan_slice(plan, task->output.whole, count);
    for (int i = 0; i < count; i++) {
        struct rcoll_span slice = rcoll_block_at(&slices, i);
        tree.root = i * others / count;
        tree.number = i;
        if (team->me == task->root) {
            rcoll_plan_send(plan, slice, ranks[tree.root]);
            continue;
        }
        if (tree.team.me == tree.root)
            rcoll_plan_recv(plan, slice, rcoll_member(team, task->root));
        rcoll_knomial_bcast(plan, &tree, slice);
    }
}

/* Reduces a slice at the tree's root. From there it goes to the whole tree, or to the task's root. */
static void reduce_slice(struct rcoll_plan *plan, const struct rcoll_task *task,
                         const struct rcoll_tree *tree, struct rcoll_span own, struct rcoll_span result)
{
    bool passes_on =
        task->collective == RCOLL_REDUCE && tree->team.me == tree->root && task->team.me != task->root;
    if (passes_on)
        result = rcoll_plan_scratch(plan, result.bytes);
    rcoll_knomial_reduce(plan, tree, own, result);
    if (passes_on)
        rcoll_plan_send(plan, result, rcoll_member(&task->team, task->root));
    if (task->collective == RCOLL_ALLREDUCE && tree->root != RCOLL_EVERYONE)
        rcoll_knomial_bcast(plan, tree, result);
}

/* At the root of a reduce, receives the slice that reduce_slice passes on at the rank `sender`. */
static void receive_slice(struct rcoll_plan *plan, const struct rcoll_task *task, struct rcoll_span result,
                          int sender)
{
    if (task->collective == RCOLL_REDUCE && task->team.me == task->root &&
        sender != plan->parameters.placement->rank)
        rcoll_plan_recv(plan, result, sender);
}

/* The output, which on a rank that has none serves only to give lengths. */
static struct rcoll_span output_of(const struct rcoll_task *task)
{
    return (struct rcoll_span){task->output.whole.buffer, task->output.whole.offset, task->input.whole.bytes};
}

void rcoll_multitree(struct rcoll_plan *plan, const struct rcoll_task *task)
{
    const struct rcoll_team *team = &task->team;
    const struct rcoll_partition *hosts = &plan->parameters.placement->hosts;
    struct rcoll_tree tree = {.team = *team, .radix = RCOLL_NETWORK_RADIX};
    /* Within `two_level`, each rank of a host may bring a task like this one to the same link. */
    if (task->block_bytes <= RCOLL_SHORT_BYTES ||
        task->block_bytes * (size_t)hosts->smallest <= LONGEST_IN_ONE_TREE) {
        tree.radix = ONE_TREE_RADIX;
        tree.root = task->collective == RCOLL_ALLREDUCE ? RCOLL_EVERYONE : task->root;
        reduce_slice(plan, task, &tree, task->input.whole, output_of(task));
        return;
    }
    int count = count_slices(task->block_bytes, SHORTEST_REDUCED, team->size);
    struct rcoll_blocks operands = rcoll_plan_slice(plan, task->input.whole, count);
    struct rcoll_blocks results = rcoll_plan_slice(plan, output_of(task), count);
    /* Within `two_level`, the tasks of a host's ranks start their roots at different hosts. */
    int host, shift;
    rcoll_partition_locate(hosts, rcoll_member(team, 0), &host, &shift);
    for (int i = 0; i < count; i++) {
        tree.root = (task->root + shift + i * team->size / count) % team->size;
        tree.number = shift * count + i;
        reduce_slice(plan, task, &tree, rcoll_block_at(&operands, i), rcoll_block_at(&results, i));
        receive_slice(plan, task, rcoll_block_at(&results, i), rcoll_member(team, tree.root));
    }
}

/* A slice is the blocks of some consecutive members. The first of them is its root, and scatters it. */
void rcoll_multitree_reduce_scatter(struct rcoll_plan *plan, const struct rcoll_task *task)
{
    const struct rcoll_team *team = &task->team;
    struct rcoll_tree tree = {.team = *team, .radix = RCOLL_NETWORK_RADIX};
    if (task->input.whole.bytes <= RCOLL_SHORT_BYTES) {
        rcoll_reduce_all_blocks(plan, task, rcoll_knomial);
        return;
    }
    int count = 1;
    while (count * count < team->size)
        count *= 2;
    for (int i = 0; i < count; i++) {
        tree.root = i * team->size / count;
        tree.number = i;
        int end = (i + 1) * team->size / count;
        struct rcoll_span operand = rcoll_block_at(&task->input, tree.root);
        struct rcoll_span last = rcoll_block_at(&task->input, end - 1);
        operand.bytes = (size_t)(last.offset - operand.offset) + last.bytes;
        struct rcoll_span sums = team->me == tree.root ? rcoll_plan_scratch(plan, operand.bytes) : operand;
        rcoll_knomial_reduce(plan, &tree, operand, sums);
        for (int member = tree.root; team->me == tree.root && member < end; member++) {
            struct rcoll_span block = rcoll_block_at(&task->input, member);
            block = rcoll_part(sums, (size_t)(block.offset - operand.offset), block.bytes);
            if (member == team->me)
                rcoll_plan_copy(plan, task->output.whole, block);
            else
                rcoll_plan_send(plan, block, rcoll_member(team, member));
        }
        if (team->me > tree.root && team->me < end)
            rcoll_plan_recv(plan, task->output.whole, rcoll_member(team, tree.root));
    }
}

/* ---- Among hosts ---- */

/* How a host's operands reach its owners. For short data, they are first reduced in small subtrees, so that
 * no rank has to read from all the others. Each such subtree is a part, and its first rank writes for it. */
struct host {
    struct rcoll_team all, owners, writers, my_subtree;
    struct rcoll_parts parts;
    struct rcoll_subtrees subtrees;
};

static void divide_host(struct rcoll_plan *plan, struct host *host, const int *positions, size_t bytes)
{
    const struct rcoll_placement *placement = plan->parameters.placement;
    const int *ends = placement->hosts.starts + placement->hosts.mine;
    int largest = 1;
    while (bytes <= LONGEST_IN_TWO_STEPS && 4 * largest * largest <= host->all.size)
        largest *= 2;
    host->subtrees =
        rcoll_find_subtrees(plan, &(struct rcoll_parts){placement->size, positions, 1, ends}, largest);
    int count = host->subtrees.count;
    int *ranks = rcoll_plan_allocate(plan, (size_t)count, sizeof *ranks);
    int *bounds = rcoll_plan_allocate(plan, (size_t)count + 1, sizeof *bounds);
    if (!ranks || !bounds)
        return;
    host->writers = (struct rcoll_team){.ranks = ranks, .size = count, .me = RCOLL_OUTSIDE};
    host->parts = (struct rcoll_parts){placement->size, positions, count, bounds};
    bounds[0] = ends[0];
    for (int i = 0; i < count; i++) {
        struct rcoll_subtree *subtree = &host->subtrees.items[i];
        struct rcoll_team team = rcoll_subteam(&host->all, bounds[i] - ends[0], subtree->size);
        subtree->part = i;
        ranks[i] = subtree->first;
        bounds[i + 1] = bounds[i] + subtree->size;
        if (team.me != RCOLL_OUTSIDE)
            host->my_subtree = team;
        if (team.me == 0)
            host->writers.me = i;
    }
}

/* Returns an owner's share of each subtree's sum. */
static struct rcoll_blocks collect_shares(struct rcoll_plan *plan, const struct host *host,
                                          struct rcoll_span input)
{
    if (host->writers.size < host->all.size) {
        struct rcoll_span sum = rcoll_plan_scratch(plan, input.bytes);
        rcoll_direct(plan, &(struct rcoll_task){.collective = RCOLL_REDUCE,
                                                .team = host->my_subtree,
                                                .input = rcoll_whole(input),
                                                .output = rcoll_whole(sum),
                                                .block_bytes = input.bytes,
                                                .on_board = true});
        input = sum;
    }
    struct rcoll_blocks shares = rcoll_plan_slice(plan, input, host->owners.size);
    size_t bytes = host->owners.me == RCOLL_OUTSIDE ? 0 : rcoll_block_at(&shares, host->owners.me).bytes;
    struct rcoll_blocks collected = {.whole = rcoll_plan_scratch(plan, (size_t)host->writers.size * bytes),
                                     .stride = bytes};
    rcoll_plan_exchange(plan, &(struct rcoll_exchange){.writers = host->writers,
                                                       .readers = host->owners,
                                                       .source = shares,
                                                       .target = collected,
                                                       .personalized = true,
                                                       .on_board = true,
                                                       .longest = shares.stride});
    return collected;
}

/* Returns the host's partial sums for a slice of this owner's share. */
static struct rcoll_span sum_host(struct rcoll_plan *plan, const struct host *host,
                                  const struct rcoll_blocks *collected, size_t offset, size_t bytes)
{
    struct rcoll_span *by_part = calloc((size_t)host->parts.count, sizeof *by_part);
    if (!by_part) {
        plan->error = rcoll_out_of_memory();
        return collected->whole;
    }
    for (int i = 0; i < host->parts.count; i++)
        by_part[i] = rcoll_part(rcoll_block_at(collected, i), offset, bytes);
    struct rcoll_span sums = rcoll_merge_sums(
        plan, &host->parts, &(struct rcoll_partial_sums){host->subtrees, by_part, RCOLL_NONE, bytes}, NULL);
    free(by_part);
    return sums;
}

/* Leaves the result of an allreduce with the owners, and that of a reduce with the root. */
static void reduce_segment(struct rcoll_plan *plan, const struct rcoll_task *task, const struct host *host,
                           struct rcoll_tree tree, struct rcoll_span input, struct rcoll_span output)
{
    const struct rcoll_partition *hosts = tree.hosts;
    int owner_count = host->owners.size;
    int first_root = tree.root;
    struct rcoll_blocks collected = collect_shares(plan, host, input);
    struct rcoll_blocks shares = rcoll_plan_slice(plan, output, owner_count);
    /* One root on each host balances the links. With many partial sums, more spread the heads' memory. */
    int count = count_slices(shares.stride, SHORTEST_REDUCED, (hosts->count - 1) / owner_count + 1);
    if (tree.positions && shares.stride >= (size_t)count * LONG_SLICE)
        count = count_slices(shares.stride, LONG_SLICE, hosts->count);
    for (int owner = 0; owner < owner_count; owner++) {
        struct rcoll_blocks slices = rcoll_plan_slice(plan, rcoll_block_at(&shares, owner), count);
        for (int i = 0; i < count; i++) {
            struct rcoll_span slice = rcoll_block_at(&slices, i);
            tree.number = owner * count + i;
            int root = (first_root + tree.number * hosts->count / (owner_count * count)) % hosts->count;
            tree.root = first_root == RCOLL_EVERYONE ? RCOLL_EVERYONE : root;
            if (owner == host->owners.me)
                reduce_slice(plan, task, &tree,
                             sum_host(plan, host, &collected, (size_t)i * slices.stride, slice.bytes), slice);
            if (tree.root != RCOLL_EVERYONE)
                receive_slice(plan, task, slice, hosts->ranks[hosts->starts[root] + owner]);
        }
    }
}

static void share_result(struct rcoll_plan *plan, const struct host *host, struct rcoll_span output)
{
    struct rcoll_blocks shares = rcoll_plan_slice(plan, output, host->owners.size);
    struct rcoll_exchange exchange = {.writers = host->owners,
                                      .readers = host->all,
                                      .target = shares,
                                      .on_board = true,
                                      .longest = shares.stride};
    if (host->owners.me != RCOLL_OUTSIDE)
        exchange.source.whole = rcoll_block_at(&shares, host->owners.me);
    rcoll_exchange_with_owners(plan, &exchange, false);
}

void rcoll_subtrees_reduce(struct rcoll_plan *plan, const struct rcoll_task *task)
{
    const struct rcoll_partition *hosts = &plan->parameters.placement->hosts;
    size_t bytes = task->input.whole.bytes;
    struct rcoll_tree tree = {
        .radix = RCOLL_NETWORK_RADIX, .hosts = hosts, .positions = rcoll_positions_by_host(plan)};
    /* Where ranks are dealt over the hosts, an owner carries an operand for each rank of its host, and a root
     * reduces those of most ranks one by one. For thousands of short operands, a flat tree is then faster. */
    if (tree.positions && plan->parameters.placement->subtrees.count > MOST_SHORT_SUMS &&
        bytes < SHORTEST_REDUCED) {
        rcoll_knomial(plan, task);
        return;
    }
    size_t load = bytes * (tree.positions ? (size_t)hosts->smallest : 1);
    size_t owner_count = rcoll_min(rcoll_min(load / SHORTEST_REDUCED, (size_t)hosts->smallest),
                                   bytes / plan->parameters.element_bytes);
    struct host host = {.all = rcoll_group_team(hosts, hosts->mine)};
    host.owners = rcoll_subteam(&host.all, 0, (int)rcoll_max(owner_count, 1));
    if (host.owners.me != RCOLL_OUTSIDE)
        tree.team = rcoll_team_across(plan, hosts, host.owners.me);
    int root_index;
    rcoll_partition_locate(hosts, task->root, &tree.root, &root_index);
    if (task->collective == RCOLL_ALLREDUCE && load <= 2 * (size_t)RCOLL_SHORT_BYTES)
        tree.root = RCOLL_EVERYONE;
    divide_host(plan, &host, tree.positions, bytes);

    int count = tree.positions ? 1 : rcoll_count_segments(plan, bytes, host.owners.size);
    struct rcoll_blocks inputs = rcoll_plan_slice(plan, task->input.whole, count);
    struct rcoll_blocks outputs = rcoll_plan_slice(plan, output_of(task), count);
    /* A segment's result is shared only after the next segment has left, as steps on a board run in order. */
    for (int i = 0; i <= count && !plan->error; i++) {
        if (i < count)
            reduce_segment(plan, task, &host, tree, rcoll_block_at(&inputs, i), rcoll_block_at(&outputs, i));
        if (i > 0 && task->collective == RCOLL_ALLREDUCE)
            share_result(plan, &host, rcoll_block_at(&outputs, i - 1));
    }
    free(host.subtrees.items);
}

void rcoll_subtrees_reduce_scatter(struct rcoll_plan *plan, const struct rcoll_task *task)
{
    rcoll_reduce_all_blocks(plan, task, rcoll_subtrees_reduce);
}
