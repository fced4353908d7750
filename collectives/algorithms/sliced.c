/* Long allreduce, reduce, broadcast and scans, for any p. The data is cut into p slices, one for each rank.
 * Each rank collects all operands of its slice, reduces them in the fixed order, and distributes the result.
 * For an allreduce, that is a direct reduce-scatter followed by a direct allgather.
 *
 * Cost: 2 rounds; at most 2 (p - 1) slices, about 2fn bytes. */
#include "collectives/algorithms/algorithms.h"

void rcoll_sliced(struct rcoll_plan *plan, const struct rcoll_task *task)
{
    const struct rcoll_team *team = &task->team;
    bool bcast = task->collective == RCOLL_BCAST;
    bool wants_result = task->collective != RCOLL_REDUCE || team->me == task->root;
    struct rcoll_blocks operands =
        rcoll_plan_slice(plan, bcast ? task->output.whole : task->input.whole, team->size);
    struct rcoll_blocks results = rcoll_plan_slice(plan, task->output.whole, team->size);
    struct rcoll_span mine = wants_result
                                 ? rcoll_block_at(&results, team->me)
                                 : rcoll_plan_scratch(plan, rcoll_block_at(&operands, team->me).bytes);
    rcoll_plan_exchange(plan, &(struct rcoll_exchange){
                                  .writers = bcast ? rcoll_root_team(task) : *team,
                                  .readers = *team,
                                  .source = operands,
                                  .target = rcoll_whole(mine),
                                  .personalized = true,
                                  .combine = !bcast,
                                  .on_board = task->on_board,
                                  .longest = operands.stride,
                              });

    struct rcoll_exchange distribute = {
        .writers = *team,
        .readers = task->collective == RCOLL_REDUCE ? rcoll_root_team(task) : *team,
        .source = rcoll_whole(mine),
        .target = results,
        .on_board = task->on_board && !bcast,
        .longest = operands.stride,
    };
    if (!bcast) {
        rcoll_plan_exchange(plan, &distribute);
        return;
    }
    /* Nothing is sent to the root: it has all the data, and its buffer may be read-only. */
    distribute.readers = rcoll_subteam(team, task->root + 1, team->size - task->root - 1);
    rcoll_plan_exchange(plan, &distribute);
    distribute.readers = rcoll_subteam(team, 0, task->root);
    rcoll_plan_exchange(plan, &distribute);
}

/* This combines the operands in the same order as rcoll_doubling_scan, so it gives the same bits. */
static void scan_locally(struct rcoll_plan *plan, const struct rcoll_blocks *values, int count)
{
    for (int gap = 1; gap < count; gap *= 2)
        for (int i = count - 1; i >= gap; i--)
            rcoll_plan_reduce(plan, rcoll_block_at(values, i), rcoll_block_at(values, i - gap),
                              rcoll_block_at(values, i));
}

void rcoll_sliced_scan(struct rcoll_plan *plan, const struct rcoll_task *task)
{
    const struct rcoll_team *team = &task->team;
    int shift = task->collective == RCOLL_EXSCAN;
    int count = team->size - shift;
    struct rcoll_blocks operands = rcoll_plan_slice(plan, task->input.whole, team->size);
    size_t bytes = rcoll_block_at(&operands, team->me).bytes;
    struct rcoll_blocks values = {.whole = rcoll_plan_scratch(plan, (size_t)count * bytes), .stride = bytes};

    struct rcoll_exchange exchange = {
        .writers = rcoll_subteam(team, 0, count),
        .readers = *team,
        .source = operands,
        .target = values,
        .personalized = true,
        .on_board = task->on_board,
        .longest = operands.stride,
    };
    rcoll_plan_exchange(plan, &exchange);
    scan_locally(plan, &values, count);
    exchange.writers = *team;
    exchange.readers = rcoll_subteam(team, shift, count);
    exchange.source = values;
    exchange.target = rcoll_plan_slice(plan, task->output.whole, team->size);
    rcoll_plan_exchange(plan, &exchange);
}
