/* Neighbour exchange: a message for each edge, even an edge from a rank to itself.
 *
 * Cost: 1 round; a block for each destination. */
#include "collectives/algorithms/algorithms.h"

void rcoll_sparse(struct rcoll_plan *plan, const struct rcoll_task *task)
{
    const rcoll_neighbors *neighbors = task->neighbors;
    for (int i = 0; i < neighbors->source_count; i++)
        rcoll_plan_recv(plan, rcoll_block_at(&task->output, i), neighbors->sources[i]);
    for (int i = 0; i < neighbors->destination_count; i++)
        rcoll_plan_send(plan, rcoll_block_at(&task->input, i), neighbors->destinations[i]);
}
