/* Long allgather and allreduce round a ring, in which a rank talks to its two neighbours only. Each slice
 * of the allreduce starts at a different rank, so it does not keep the fixed order.
 *
 * Cost: p - 1 rounds and p - 1 blocks; for an allreduce twice that, a block being n / p. */
#include "collectives/algorithms/algorithms.h"

static struct rcoll_span block_around(const struct rcoll_blocks *blocks, const struct rcoll_team *team,
                                      int back)
{
    return rcoll_block_at(blocks, (team->me - back + team->size) % team->size);
}

static void circulate(struct rcoll_plan *plan, const struct rcoll_team *team,
                      const struct rcoll_blocks *blocks, struct rcoll_span own)
{
    for (int back = 0; back < team->size - 1; back++) {
        rcoll_plan_send(plan, back ? block_around(blocks, team, back) : own,
                        rcoll_member_around(team, team->me + 1));
        rcoll_plan_recv(plan, block_around(blocks, team, back + 1), rcoll_member_around(team, team->me - 1));
    }
    rcoll_plan_copy(plan, block_around(blocks, team, 0), own);
}

void rcoll_ring_allgather(struct rcoll_plan *plan, const struct rcoll_task *task)
{
    circulate(plan, &task->team, &task->output, task->input.whole);
}

void rcoll_ring_allreduce(struct rcoll_plan *plan, const struct rcoll_task *task)
{
    const struct rcoll_team *team = &task->team;
    struct rcoll_blocks operands = rcoll_plan_slice(plan, task->input.whole, team->size);
    struct rcoll_blocks sums = rcoll_plan_slice(plan, task->output.whole, team->size);
    struct rcoll_span sum = block_around(&operands, team, 1);
    for (int back = 2; back <= team->size; back++) {
        rcoll_plan_send(plan, sum, rcoll_member_around(team, team->me + 1));
        sum = block_around(&sums, team, back);
        rcoll_plan_recv_reduce(plan, sum, block_around(&operands, team, back),
                               rcoll_member_around(team, team->me - 1), true);
    }
    circulate(plan, team, &sums, sum);
}
