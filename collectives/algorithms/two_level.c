/* Broadcast, allgather and reduce-scatter for several ranks on each of several hosts. They work within groups
 * that share memory, and send as little as possible over the network. A long broadcast goes in segments, so
 * that the levels overlap. On one host, a group is the ranks under a cache, or a few neighbours.
 *
 * Cost: a round within the group before and after that of the collective among one rank of each. A
 * reduce-scatter takes 2 rounds, and each group sends each block once. With short blocks, it is an allreduce
 * of all the blocks instead. Among several hosts with no board, a round within a group may be a tree. */
#include "collectives/algorithms/knomial.h"

enum { SHORT_BLOCK = 256, SHORTEST_PIPELINED = 32 << 10 };

const struct rcoll_partition *rcoll_groups_for(const struct rcoll_plan_parameters *parameters, size_t bytes)
{
    const struct rcoll_placement *placement = parameters->placement;
    if (placement->hosts.count == 1)
        return &rcoll_hierarchy_for(parameters, bytes)->levels[0];
    return parameters->exact ? &placement->hosts : &placement->subtrees;
}

struct rcoll_team rcoll_team_across(struct rcoll_plan *plan, const struct rcoll_partition *groups, int index)
{
    int *ranks = rcoll_plan_allocate(plan, (size_t)groups->count, sizeof *ranks);
    for (int group = 0; ranks && group < groups->count; group++)
        ranks[group] = groups->ranks[groups->starts[group] + index];
    return (struct rcoll_team){.ranks = ranks,
                               .size = groups->count,
                               .me = groups->my_index == index ? groups->mine : RCOLL_OUTSIDE};
}

struct rcoll_team rcoll_leaders(struct rcoll_plan *plan, int root, int *root_host, int *leader)
{
    const struct rcoll_partition *hosts = &plan->parameters.placement->hosts;
    struct rcoll_team leaders = rcoll_team_across(plan, hosts, 0);
    rcoll_partition_locate(hosts, root, root_host, leader);
    if (leaders.ranks)
        ((int *)leaders.ranks)[*root_host] = root;
    if (hosts->mine != *root_host)
        *leader = 0;
    leaders.me = hosts->my_index == *leader ? hosts->mine : RCOLL_OUTSIDE;
    return leaders;
}

const int *rcoll_positions_by_host(struct rcoll_plan *plan)
{
    const struct rcoll_placement *placement = plan->parameters.placement;
    int in_order = 0;
    while (in_order < placement->size && placement->hosts.ranks[in_order] == in_order)
        in_order++;
    if (in_order == placement->size)
        return NULL;
    int *positions = rcoll_plan_allocate(plan, (size_t)placement->size, sizeof *positions);
    for (int i = 0; positions && i < placement->size; i++)
        positions[placement->hosts.ranks[i]] = i;
    return positions;
}

static void bcast_in_group(struct rcoll_plan *plan, const struct rcoll_team *group, int leader,
                           struct rcoll_span data)
{
    rcoll_exchange_with_owners(plan,
                               &(struct rcoll_exchange){.writers = rcoll_subteam(group, leader, 1),
                                                        .readers = *group,
                                                        .source = rcoll_whole(data),
                                                        .target = rcoll_whole(data),
                                                        .on_board = true,
                                                        .longest = data.bytes},
                               false);
}

void rcoll_two_level_bcast(struct rcoll_plan *plan, const struct rcoll_task *task)
{
    const struct rcoll_partition *hosts = &plan->parameters.placement->hosts;
    struct rcoll_team host = rcoll_group_team(hosts, hosts->mine);
    struct rcoll_task across = {.collective = RCOLL_BCAST};
    int leader;
    across.team = rcoll_leaders(plan, task->root, &across.root, &leader);

    int count = rcoll_count_segments(plan, task->block_bytes, 1);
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

    struct rcoll_task within = {.collective = RCOLL_GATHER,
                                .team = group,
                                .input = task->input,
                                .output = {.whole = packed, .list = by_rank + groups->starts[groups->mine]},
                                .block_bytes = task->block_bytes,
                                .on_board = true};
    if (!task->output.list)
        within.output = (struct rcoll_blocks){
            rcoll_part(packed, (size_t)by_group[groups->mine].offset, by_group[groups->mine].bytes),
            task->block_bytes, NULL};
    rcoll_blocks_in_host(plan, &within);
    struct rcoll_task across = {.collective = RCOLL_ALLGATHER,
                                .team = rcoll_team_across(plan, groups, 0),
                                .output = {.whole = packed, .list = by_group},
                                .block_bytes = longest_group,
                                .on_board = task->on_board};
    across.input.whole = rcoll_block_at(&across.output, groups->mine);
    /* Every rank of a board must append each of its exchanges, whether or not it is a leader. */
    if (across.on_board)
        rcoll_direct(plan, &across);
    else if (group.me == 0)
        rcoll_build_part(plan, &across);
    /* Long blocks are passed on in the order in which a ring brings them, while it brings the next. */
    bool pipelined = !task->on_board && total / (size_t)groups->count >= SHORTEST_PIPELINED;
    for (int back = 0; pipelined && back < groups->count; back++)
        bcast_in_group(plan, &group, 0,
                       rcoll_block_at(&across.output, (groups->mine + groups->count - back) % groups->count));
    if (!pipelined)
        bcast_in_group(plan, &group, 0, packed);

    if (packed_already)
        return;
    struct rcoll_picks *picks =
        task->output.list ? NULL : rcoll_plan_picks(plan, task->team.size, task->block_bytes);
    for (int i = 0; i < task->team.size; i++)
        if (picks)
            picks->from[groups->ranks[i]] = i;
        else
            rcoll_plan_copy(plan, rcoll_block_at(&task->output, groups->ranks[i]),
                            rcoll_part(packed, (size_t)by_rank[i].offset, by_rank[i].bytes));
    if (picks)
        rcoll_plan_pick(plan, task->output.whole, packed, picks);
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
                                          .writers = rcoll_team_across(plan, groups, i),
                                          .readers = destinations,
                                          .source = {.whole = sums, .list = in_run + destinations.first},
                                          .target = task->output,
                                          .personalized = true,
                                          .combine = true,
                                      });
    }
}

void rcoll_reduce_all_blocks(struct rcoll_plan *plan, const struct rcoll_task *task, rcoll_builder *allreduce)
{
    struct rcoll_blocks sums = task->input;
    sums.whole = rcoll_plan_scratch(plan, task->input.whole.bytes);
    struct rcoll_task all = *task;
    all.collective = RCOLL_ALLREDUCE;
    all.input = rcoll_whole(task->input.whole);
    all.output = rcoll_whole(sums.whole);
    all.block_bytes = sums.whole.bytes;
    allreduce(plan, &all);
    rcoll_plan_copy(plan, task->output.whole, rcoll_block_at(&sums, task->team.me));
}

void rcoll_two_level_reduce_scatter(struct rcoll_plan *plan, const struct rcoll_task *task)
{
    /* For short blocks, a message from each of many groups would cost more than the bytes that it saves. */
    int hosts = plan->parameters.placement->hosts.count;
    int groups = rcoll_groups_for(&plan->parameters, task->block_bytes)->count;
    if (task->block_bytes > SHORT_BLOCK ||
        (hosts > 1 && groups <= RCOLL_NETWORK_RADIX && task->input.whole.bytes > RCOLL_SHORT_BYTES))
        scatter_sums(plan, task);
    else
        rcoll_reduce_all_blocks(plan, task, rcoll_grouped);
}
