/* Broadcast to many ranks over RDMA. The root sends each fragment once, to a multicast group, and a binomial
 * tree repairs what was lost (exec/run_multicast.c). The plan's steps are a binomial broadcast, which runs
 * instead if the communicator has no multicast group.
 *
 * Cost: with no group, at most L rounds and L n bytes. With one, 2L rounds of short messages for every 64
 * fragments, and n bytes. */
#include "collectives/algorithms/algorithms.h"

void rcoll_multicast_bcast(struct rcoll_plan *plan, const struct rcoll_task *task)
{
    rcoll_binomial_bcast(plan, task);
    plan->multicast = task->block_bytes > 0;
}
