/* Every piece goes straight from the rank that has it to the rank that needs it, and reductions are
 * evaluated where the operands meet. It serves every collective but the scans and neighbour exchange, and
 * suits a board, a few ranks, or blocks so long that only bytes count.
 *
 * Cost: 1 round; p - 1 pieces, each a block, or all n bytes where the collective has no blocks. */
#include "collectives/algorithms/algorithms.h"

void rcoll_direct(struct rcoll_plan *plan, const struct rcoll_task *task)
{
    struct rcoll_exchange exchange = {
        .writers = task->team,
        .readers = task->team,
        .source = task->input,
        .target = task->output,
        .on_board = task->on_board && !task->counts_are_local,
        .longest = task->block_bytes,
    };
    switch (task->collective) {
    case RCOLL_BCAST:
        exchange.writers = rcoll_root_team(task);
        exchange.source = task->output;
        break;
    case RCOLL_SCATTER:
        exchange.writers = rcoll_root_team(task);
        exchange.personalized = true;
        break;
    case RCOLL_GATHER: exchange.readers = rcoll_root_team(task); break;
    case RCOLL_ALLTOALL:
        exchange.personalized = true;
        exchange.sparse = task->counts_are_local;
        break;
    case RCOLL_REDUCE:
        exchange.readers = rcoll_root_team(task);
        exchange.combine = true;
        break;
    case RCOLL_ALLREDUCE: exchange.combine = true; break;
    case RCOLL_REDUCE_SCATTER: exchange.personalized = exchange.combine = true; break;
    default: break;
    }
    rcoll_plan_exchange(plan, &exchange);
}
