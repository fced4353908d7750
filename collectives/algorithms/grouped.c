/* Allreduce, reduce and barrier that follow the machine's hierarchy: first among the ranks under a cache,
 * then among the caches of a NUMA node, then among the NUMA nodes of a host, and last among hosts. So a rank
 * reads from only a few others, and data leaves a cache or a NUMA node only after it has been reduced.
 *
 * On each level the data is cut into slices, one for each of a team's first members; short data is one slice.
 * The owner of a slice reduces it, takes it to the next level, and distributes the result on the way back.
 * Long data goes in segments, so that the messages of one segment overlap the work on the next.
 *
 * Cost: at most 2 rounds for each level within a host, and those of the collective among the hosts.
 * Among several hosts with no board, each of those rounds may be a tree. */
#include "collectives/algorithms/knomial.h"

/* The data that a rank brings to a level. A rank that owns none still appends the level's exchanges, as all
 * ranks of a board must keep in step. */
struct share {
    const struct rcoll_hierarchy *hierarchy;
    struct rcoll_span input, output;
    size_t longest; /* of all ranks' shares */
    bool owned;
    bool has_output;
    int root; /* on level 0 the root's rank; on later levels, its group on the level below */
};

/* The exchanges that bring a segment's result back down the levels, from the top. */
struct descent {
    int count;
    struct rcoll_exchange exchanges[RCOLL_MOST_LEVELS];
};

/* From each of these groups of the level below, the rank that owns the same slice as this one. */
static struct rcoll_team find_counterparts(struct rcoll_plan *plan, const struct rcoll_hierarchy *hierarchy,
                                           int level, struct rcoll_team groups)
{
    int *ranks = rcoll_plan_allocate(plan, (size_t)groups.size, sizeof *ranks);
    for (int i = 0; ranks && i < groups.size; i++) {
        ranks[i] = rcoll_member(&groups, i);
        for (int below = level - 1; below >= 0; below--) {
            struct rcoll_team members = rcoll_group_team(&hierarchy->levels[below], ranks[i]);
            ranks[i] = rcoll_member(&members, hierarchy->levels[below].my_index);
        }
    }
    return (struct rcoll_team){.ranks = ranks, .size = groups.size, .me = groups.me};
}

static struct rcoll_task task_for(rcoll_collective collective, struct rcoll_team team, struct share share)
{
    return (struct rcoll_task){.collective = collective,
                               .team = team,
                               .input = rcoll_whole(share.input),
                               .output = rcoll_whole(share.output),
                               .root = share.root,
                               .block_bytes = share.longest};
}

static void cross_hosts(struct rcoll_plan *plan, rcoll_collective collective, struct share share)
{
    const struct rcoll_hierarchy *hierarchy = share.hierarchy;
    const struct rcoll_partition *hosts = &hierarchy->levels[hierarchy->depth - 1];
    struct rcoll_team all = {.size = hosts->count, .me = hosts->mine};
    share.longest = share.input.bytes;
    struct rcoll_task task =
        task_for(collective, find_counterparts(plan, hierarchy, hierarchy->depth, all), share);
    rcoll_build_part(plan, &task);
}

static void reduce_level(struct rcoll_plan *plan, rcoll_collective collective, int level, struct share share,
                         struct descent *descent)
{
    const struct rcoll_hierarchy *hierarchy = share.hierarchy;
    const struct rcoll_partition *groups = &hierarchy->levels[level];
    bool rooted = collective == RCOLL_REDUCE;
    bool barrier = collective == RCOLL_BARRIER;
    bool top_level = groups->count == 1;
    struct rcoll_team team = rcoll_group_team(groups, groups->mine);
    team = share.owned ? find_counterparts(plan, hierarchy, level, team) : rcoll_team_without_me(team.size);
    int root_group = 0;
    int root_index = 0;
    if (rooted)
        rcoll_partition_locate(groups, share.root, &root_group, &root_index);

    int owner_count = (int)rcoll_min(rcoll_divide_up(rcoll_max(share.longest, 1), RCOLL_SHORT_BYTES),
                                     (size_t)groups->smallest);
    if (top_level && owner_count == 1) {
        struct rcoll_task task = task_for(collective, team, share);
        task.root = root_index;
        task.on_board = true;
        rcoll_direct(plan, &task);
        return;
    }

    struct rcoll_team owners = rcoll_subteam(&team, 0, owner_count);
    size_t stride = rcoll_plan_slice(plan, (struct rcoll_span){.bytes = share.longest}, owner_count).stride;
    struct rcoll_blocks operands = {.whole = share.input, .stride = stride};
    struct rcoll_blocks results = {.whole = share.output, .stride = stride};
    struct share slice = {.hierarchy = hierarchy,
                          .longest = stride,
                          .owned = owners.me != RCOLL_OUTSIDE,
                          .has_output = true,
                          .root = root_group};
    if (slice.owned) {
        struct rcoll_span result = rcoll_block_at(&results, owners.me);
        slice.input = top_level && share.has_output
                          ? result
                          : rcoll_plan_scratch(plan, rcoll_block_at(&operands, owners.me).bytes);
        slice.output = share.has_output ? result : slice.input;
    }
    rcoll_exchange_with_owners(plan,
                               &(struct rcoll_exchange){.writers = team,
                                                        .readers = owners,
                                                        .source = operands,
                                                        .target = rcoll_whole(slice.input),
                                                        .personalized = true,
                                                        .combine = !barrier,
                                                        .on_board = true,
                                                        .longest = stride},
                               barrier);
    if (barrier)
        rcoll_plan_fence(plan);
    if (level + 1 < hierarchy->depth)
        reduce_level(plan, collective, level + 1, slice, descent);
    else if (!top_level && slice.owned)
        cross_hosts(plan, collective, slice);

    /* Only the root's group needs the result of a reduce. It travels in messages, which leaves the board free
     * for the next segment. */
    if (!rooted || groups->mine == root_group)
        descent->exchanges[descent->count++] = (struct rcoll_exchange){
            .writers = owners,
            .readers = rooted ? rcoll_subteam(&team, root_index, 1) : team,
            .source = rcoll_whole(slice.output),
            .target = results,
            .on_board = !rooted,
            .longest = stride,
        };
}

static void descend(struct rcoll_plan *plan, struct descent *descent, bool barrier)
{
    for (int i = 0; i < descent->count; i++) {
        if (barrier)
            rcoll_plan_fence(plan);
        rcoll_exchange_with_owners(plan, &descent->exchanges[i], barrier);
    }
    descent->count = 0;
}

void rcoll_grouped(struct rcoll_plan *plan, const struct rcoll_task *task)
{
    const struct rcoll_partition *hosts = &plan->parameters.placement->hosts;
    int count = rcoll_count_segments(plan, task->input.whole.bytes, hosts->smallest);
    struct rcoll_blocks inputs = rcoll_plan_slice(plan, task->input.whole, count);
    struct rcoll_blocks outputs = rcoll_plan_slice(plan, task->output.whole, count);
    /* Steps on a board run in order. So while a segment crosses the network, the next one must come first. */
    int lag = hosts->count > 1;
    struct descent descents[2] = {0};
    for (int i = 0; i < count + lag; i++) {
        struct rcoll_span input = rcoll_block_at(&inputs, i);
        if (i < count)
            reduce_level(
                plan, task->collective, 0,
                (struct share){.hierarchy = rcoll_hierarchy_for(&plan->parameters, task->input.whole.bytes),
                               .input = input,
                               .output = rcoll_block_at(&outputs, i),
                               .longest = input.bytes,
                               .owned = true,
                               .has_output = task->collective != RCOLL_REDUCE || task->team.me == task->root,
                               .root = task->root},
                &descents[i % 2]);
        descend(plan, &descents[(i + lag) % 2], task->collective == RCOLL_BARRIER);
    }
}
