/* `two_level` for alltoall, gather and scatter. Short blocks are sorted within each host, so that they cross
 * the network in few, longer messages.
 *
 * In an alltoall, the ranks of the communicator are listed host by host, and dealt to the ranks of this host
 * in turn. Each rank collects its host's blocks for the ranks that it was dealt, and delivers them. So a host
 * sends at most p messages, and not p for each of its ranks. With equal hosts, that delivery is an alltoall
 * among one rank of each host.
 *
 * Cost: that of the collective within a host, and that of the collective among one rank of each. */
#include "collectives/algorithms/knomial.h"

/* Lists the blocks of a matrix column by column. They lie row by row. */
static struct rcoll_picks *transposition(struct rcoll_plan *plan, int rows, int columns, size_t block_bytes)
{
    struct rcoll_picks *picks = rcoll_plan_picks(plan, rows * columns, block_bytes);
    for (int i = 0; picks && i < rows * columns; i++)
        picks->from[i] = i % rows * columns + i / rows;
    return picks;
}

/* Copies block order[i] of `from` to block i of `to`, for each rank i. */
static void reorder(struct rcoll_plan *plan, struct rcoll_span to, struct rcoll_span from, const int *order)
{
    int size = plan->parameters.placement->size;
    struct rcoll_picks *picks = rcoll_plan_picks(plan, size, to.bytes / (size_t)size);
    for (int i = 0; picks && i < size; i++)
        picks->from[i] = order[i];
    rcoll_plan_pick(plan, to, from, picks);
}

static struct rcoll_task alltoall_among(struct rcoll_team team, struct rcoll_span input,
                                        struct rcoll_span output, size_t block_bytes)
{
    size_t bytes = (size_t)team.size * block_bytes;
    return (struct rcoll_task){.collective = RCOLL_ALLTOALL,
                               .team = team,
                               .input = {.whole = rcoll_part(input, 0, bytes), .stride = block_bytes},
                               .output = {.whole = rcoll_part(output, 0, bytes), .stride = block_bytes},
                               .block_bytes = block_bytes};
}

/* `outgoing` has this host's blocks for each rank that this one was dealt. */
static void deliver(struct rcoll_plan *plan, const struct rcoll_task *task, struct rcoll_span outgoing,
                    struct rcoll_span incoming)
{
    const struct rcoll_partition *hosts = &plan->parameters.placement->hosts;
    struct rcoll_team host = rcoll_group_team(hosts, hosts->mine);
    size_t bytes = (size_t)host.size * task->block_bytes;
    if (hosts->smallest * hosts->count == task->team.size) {
        struct rcoll_task across =
            alltoall_among(rcoll_team_across(plan, hosts, host.me), outgoing, incoming, bytes);
        rcoll_build_part(plan, &across);
        return;
    }
    int my_position = hosts->starts[hosts->mine] + host.me;
    int dealt = (task->team.size - host.me - 1) / host.size + 1;
    int own = my_position / host.size; /* hosts start at different places, to spread the first messages */
    for (int i = 0; i < dealt; i++) {
        int index = (own + i) % dealt;
        rcoll_plan_send(plan, rcoll_part(outgoing, (size_t)index * bytes, bytes),
                        hosts->ranks[index * host.size + host.me]);
    }
    for (int i = 0; i < hosts->count; i++) {
        struct rcoll_team theirs = rcoll_group_team(hosts, i);
        rcoll_plan_recv(plan,
                        rcoll_part(incoming, (size_t)hosts->starts[i] * task->block_bytes,
                                   (size_t)theirs.size * task->block_bytes),
                        rcoll_member(&theirs, my_position % theirs.size));
    }
}

void rcoll_two_level_alltoall(struct rcoll_plan *plan, const struct rcoll_task *task)
{
    const struct rcoll_partition *hosts = &plan->parameters.placement->hosts;
    struct rcoll_team host = rcoll_group_team(hosts, hosts->mine);
    int size = task->team.size;
    int dealt = (size - 1) / host.size + 1; /* the last round of the deal is filled up with any block */
    size_t bytes = (size_t)dealt * task->block_bytes;
    struct rcoll_span sorted = rcoll_plan_scratch(plan, (size_t)host.size * bytes);
    struct rcoll_span arrived = rcoll_plan_scratch(plan, sorted.bytes);

    struct rcoll_picks *deal = transposition(plan, dealt, host.size, task->block_bytes);
    for (int i = 0; deal && i < dealt * host.size; i++)
        deal->from[i] = hosts->ranks[deal->from[i] % size];
    rcoll_plan_pick(plan, sorted, task->input.whole, deal);
    struct rcoll_task within = alltoall_among(host, sorted, arrived, bytes);
    within.on_board = true;
    if (rcoll_wants_trees_in_host(plan, 4 * bytes) && host.size > RCOLL_NETWORK_RADIX)
        rcoll_k_bruck_alltoall(plan, &within);
    else
        rcoll_direct(plan, &within);
    rcoll_plan_pick(plan, sorted, arrived, transposition(plan, host.size, dealt, task->block_bytes));

    const int *positions = rcoll_positions_by_host(plan);
    deliver(plan, task, sorted, positions ? arrived : task->output.whole);
    if (positions)
        reorder(plan, task->output.whole, arrived, positions);
}

void rcoll_blocks_in_host(struct rcoll_plan *plan, const struct rcoll_task *task)
{
    bool gathers = task->collective == RCOLL_GATHER;
    const struct rcoll_blocks *own = gathers ? &task->input : &task->output;
    const struct rcoll_blocks *all = gathers ? &task->output : &task->input;
    struct rcoll_tree tree = {.team = task->team, .root = task->root, .radix = RCOLL_HOST_RADIX};
    if (rcoll_wants_trees_in_host(plan, 4 * task->block_bytes) && !all->list)
        rcoll_knomial_blocks(plan, &tree, gathers, own->whole, all->whole, task->block_bytes);
    else
        rcoll_direct(plan, task);
}

/* The blocks travel between the hosts' leaders, listed host by host. */
void rcoll_two_level_rooted(struct rcoll_plan *plan, const struct rcoll_task *task)
{
    const struct rcoll_partition *hosts = &plan->parameters.placement->hosts;
    bool gathers = task->collective == RCOLL_GATHER;
    struct rcoll_task within = *task;
    struct rcoll_tree tree = {.radix = RCOLL_NETWORK_RADIX, .hosts = hosts};
    tree.team = rcoll_leaders(plan, task->root, &tree.root, &within.root);
    bool leads = tree.team.me != RCOLL_OUTSIDE;
    const int *positions = task->team.me == task->root ? rcoll_positions_by_host(plan) : NULL;
    if (plan->error)
        return;
    struct rcoll_span all = gathers ? task->output.whole : task->input.whole;
    struct rcoll_span listed = positions ? rcoll_plan_scratch(plan, all.bytes) : all;

    within.team = rcoll_group_team(hosts, hosts->mine);
    within.on_board = true;
    size_t host_bytes = (size_t)within.team.size * task->block_bytes;
    struct rcoll_span of_host =
        task->team.me == task->root
            ? rcoll_part(listed, (size_t)hosts->starts[hosts->mine] * task->block_bytes, host_bytes)
            : rcoll_plan_scratch(plan, leads ? host_bytes : 0);
    *(gathers ? &within.output : &within.input) = (struct rcoll_blocks){of_host, task->block_bytes, NULL};

    if (gathers)
        rcoll_blocks_in_host(plan, &within);
    else if (positions)
        reorder(plan, listed, all, hosts->ranks);
    if (leads)
        rcoll_knomial_blocks(plan, &tree, gathers, of_host, listed, task->block_bytes);
    if (!gathers) {
        /* In place, the root's output is a block of its input, which must not be written. */
        if (within.output.whole.buffer == RCOLL_INPUT)
            within.output.whole = rcoll_block_at(&within.input, within.root);
        rcoll_blocks_in_host(plan, &within);
    } else if (positions) {
        reorder(plan, all, listed, positions);
    }
}
