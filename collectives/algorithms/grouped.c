/* Short allreduce and barrier for a board with many ranks. About sqrt(p) neighbours, which share a cache
 * when ranks are bound in order, combine their operands; then everyone combines one result from each
 * group. A rank reads about 2 sqrt(p) slots and not p.
 *
 * Cost: 2 rounds; as messages, a group's first rank sends (p - 1) n bytes. */
#include "collectives/algorithms/algorithms.h"

void rcoll_grouped(struct rcoll_plan *plan, const struct rcoll_task *task)
{
    const struct rcoll_partition *clusters = &plan->scene.layout->clusters;
    struct rcoll_team cluster = rcoll_group_team(clusters, clusters->mine);
    struct rcoll_exchange exchange = {
        .writers = cluster,
        .readers = rcoll_subteam(&cluster, 0, 1),
        .source = task->input,
        .target = rcoll_whole(rcoll_plan_scratch(plan, task->block_bytes)),
        .combine = task->collective == RCOLL_ALLREDUCE,
        .on_board = task->on_board,
        .longest = task->block_bytes,
    };
    rcoll_plan_exchange(plan, &exchange);
    if (task->collective == RCOLL_BARRIER)
        rcoll_plan_fence(plan);

    exchange.writers = rcoll_team_across(plan, clusters, 0);
    exchange.readers = task->team;
    exchange.source = exchange.target;
    exchange.target = task->output;
    rcoll_plan_exchange(plan, &exchange);
}
