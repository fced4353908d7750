/* Broadcast, allgather and reduce-scatter for several ranks on each of several hosts. They work within groups
 * that share memory, and send as little as possible over the network. A long broadcast goes in segments, so
 * that the levels overlap. On one host, a group is the ranks under a cache, or a few neighbours.
 *
 * Cost: a round within the group before and after that of the collective among one rank of each. A
 * reduce-scatter takes 2 rounds, and each group sends each block once. With short blocks, it is an allreduce
 * of all the blocks instead. */
#include "collectives/algorithms/algorithms.h"

enum { SHORT_BLOCK = 256 };

const struct rcoll_partition *rcoll_groups_for(const struct rcoll_plan_parameters *parameters, size_t bytes)
{
    const struct rcoll_placement *placement = parameters->placement;
    if (placement->hosts.count == 1)
        return &rcoll_hierarchy_for(parameters, bytes)->levels[0];
    return parameters->exact ? &placement->hosts : &placement->subtrees;
}

/* The index-th member of every group. */
static struct rcoll_team team_across(struct rcoll_plan *plan, const struct rcoll_partition *groups, int index)
{
    int *ranks = rcoll_plan_allocate(plan, (size_t)groups->count, sizeof *ranks);
    for (int group = 0; ranks && group < groups->count; group++)
        ranks[group] = groups->ranks[groups->starts[group] + index];
    return (struct rcoll_team){.ranks = ranks,
                               .size = groups->count,
                               .me = groups->my_index == index ? groups->mine : RCOLL_OUTSIDE};
}

static void bcast_in_group(struct rcoll_plan *plan, const struct rcoll_team *group, int leader,
                           struct rcoll_span data)
{
    rcoll_direct(plan, &(struct rcoll_task){.collective = RCOLL_BCAST,
                                            .team = *group,
                                            .output = rcoll_whole(data),
                                            .root = leader,
                                            .block_bytes = data.bytes,
                                            .on_board = true});
}

void rcoll_two_level_bcast(struct rcoll_plan *plan, const struct rcoll_task *task)
{
    const struct rcoll_partition *hosts = &plan->parameters.placement->hosts;
    struct rcoll_team host = rcoll_group_team(hosts, hosts->mine);
    struct rcoll_task across = {.collective = RCOLL_BCAST, .team = team_across(plan, hosts, 0)};
    if (plan->error)
        return;

    /* The root is the leader of its own host. */
    int root_index;
    rcoll_partition_locate(hosts, task->root, &across.root, &root_index);
    ((int *)across.team.ranks)[across.root] = task->root;
    int leader = hosts->mine == across.root ? root_index : 0;
    across.team.me = hosts->mine;

    int count = rcoll_count_segments(task->block_bytes);
    struct rcoll_blocks segments = rcoll_plan_slice(plan, task->output.whole, count);
    for (int i = 0; i < count; i++) {
        across.output.whole = rcoll_block_at(&segments, i);
        across.block_bytes = across.output.whole.bytes;
        if (host.me == leader)
            rcoll_build_part(plan, &across);
        bcast_in_group(plan, &host, leader, across.output.whole);
    }
}

/* The blocks travel packed, group after group. */
void rcoll_two_level_allgather(struct rcoll_plan *plan, const struct rcoll_task *task)
{
    const struct rcoll_partition *groups = rcoll_groups_for(&plan->parameters, task->block_bytes);
    rcoll_block *by_rank = rcoll_plan_allocate(plan, (size_t)task->team.size, sizeof *by_rank);
    rcoll_block *by_group = rcoll_plan_allocate(plan, (size_t)groups->count, sizeof *by_group);
    if (!by_rank || !by_group)
        return;
    size_t total = 0;
    size_t longest_group = 0;
    bool packed_already = !task->output.list;
    for (int g = 0; g < groups->count; g++) {
        by_group[g].offset = (ptrdiff_t)total;
        for (int i = groups->starts[g]; i < groups->starts[g + 1]; i++) {
            by_rank[i] =
                (rcoll_block){(ptrdiff_t)total, rcoll_block_at(&task->output, groups->ranks[i]).bytes};
            total += by_rank[i].bytes;
            packed_already &= groups->ranks[i] == i;
        }
        by_group[g].bytes = total - (size_t)by_group[g].offset;
        longest_group = rcoll_max(longest_group, by_group[g].bytes);
    }
    struct rcoll_span packed = packed_already ? task->output.whole : rcoll_plan_scratch(plan, total);
    struct rcoll_team group = rcoll_group_team(groups, groups->mine);

    rcoll_direct(plan, &(struct rcoll_task){
                           .collective = RCOLL_GATHER,
                           .team = group,
                           .input = task->input,
                           .output = {.whole = packed, .list = by_rank + groups->starts[groups->mine]},
                           .block_bytes = task->block_bytes,
                           .on_board = true});
    struct rcoll_task across = {.collective = RCOLL_ALLGATHER,
                                .team = team_across(plan, groups, 0),
                                .output = {.whole = packed, .list = by_group},
                                .block_bytes = longest_group,
                                .on_board = task->on_board};
    across.input.whole = rcoll_block_at(&across.output, groups->mine);
    /* Every rank of a board must append each of its exchanges, whether or not it is a leader. */
    if (across.on_board)
        rcoll_direct(plan, &across);
    else if (group.me == 0)
        rcoll_build_part(plan, &across);
    bcast_in_group(plan, &group, 0, packed);
    for (int i = 0; !packed_already && i < task->team.size; i++)
        rcoll_plan_copy(plan, rcoll_block_at(&task->output, groups->ranks[i]),
                        rcoll_part(packed, (size_t)by_rank[i].offset, by_rank[i].bytes));
}

/* The ranks whose blocks an owner reduces. */
static struct rcoll_team destinations_of(const struct rcoll_team *all, int owner, int owner_count)
{
    int first = (int)((int64_t)all->size * owner / owner_count);
    int end = (int)((int64_t)all->size * (owner + 1) / owner_count);
    return rcoll_subteam(all, first, end - first);
}

/* The first ranks of each group are owners. Each reduces a run of whole blocks over its group, and sends
 * those partial sums straight to the ranks that the blocks belong to. */
static void scatter_sums(struct rcoll_plan *plan, const struct rcoll_task *task)
{
    const struct rcoll_partition *groups = rcoll_groups_for(&plan->parameters, task->block_bytes);
    struct rcoll_team group = rcoll_group_team(groups, groups->mine);
    struct rcoll_team owners = rcoll_subteam(&group, 0, groups->smallest);
    rcoll_block *runs = rcoll_plan_allocate(plan, (size_t)owners.size, sizeof *runs);
    rcoll_block *in_run = rcoll_plan_allocate(plan, (size_t)task->team.size, sizeof *in_run);
    if (!runs || !in_run)
        return;
    size_t longest = 0;
    for (int i = 0; i < owners.size; i++) {
        struct rcoll_team destinations = destinations_of(&task->team, i, owners.size);
        runs[i].offset = i ? runs[i - 1].offset + (ptrdiff_t)runs[i - 1].bytes : 0;
        for (int rank = destinations.first; rank < destinations.first + destinations.size; rank++) {
            in_run[rank] = (rcoll_block){(ptrdiff_t)runs[i].bytes, rcoll_block_at(&task->input, rank).bytes};
            runs[i].bytes += in_run[rank].bytes;
        }
        longest = rcoll_max(longest, runs[i].bytes);
    }
    struct rcoll_span sums = rcoll_plan_scratch(plan, owners.me == RCOLL_OUTSIDE ? 0 : runs[owners.me].bytes);
    rcoll_plan_exchange(plan, &(struct rcoll_exchange){
                                  .writers = group,
                                  .readers = owners,
                                  .source = {.whole = task->input.whole, .list = runs},
                                  .target = rcoll_whole(sums),
                                  .personalized = true,
                                  .combine = true,
                                  .on_board = true,
                                  .longest = longest,
                              });
    for (int i = 0; i < owners.size; i++) {
        struct rcoll_team destinations = destinations_of(&task->team, i, owners.size);
        if (i == owners.me || destinations.me != RCOLL_OUTSIDE)
            rcoll_plan_exchange(plan, &(struct rcoll_exchange){
                                          .writers = team_across(plan, groups, i),
                                          .readers = destinations,
                                          .source = {.whole = sums, .list = in_run + destinations.first},
                                          .target = task->output,
                                          .personalized = true,
                                          .combine = true,
                                      });
    }
}

void rcoll_two_level_reduce_scatter(struct rcoll_plan *plan, const struct rcoll_task *task)
{
    if (task->block_bytes > SHORT_BLOCK) {
        scatter_sums(plan, task);
        return;
    }
    /* A message from every group would cost more than the bytes that it saves. */
    struct rcoll_task all = *task;
    all.collective = RCOLL_ALLREDUCE;
    all.output = task->input;
    all.output.whole = rcoll_plan_scratch(plan, task->input.whole.bytes);
    rcoll_grouped(plan, &all);
    rcoll_plan_copy(plan, task->output.whole, rcoll_block_at(&all.output, task->team.me));
}
