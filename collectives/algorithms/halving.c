/* Allreduce by recursive halving and doubling (Rabenseifner). Partners at distances 1, 2, 4... each keep half
 * of their data and reduce it, then retrace their steps to gather the halves. Among many ranks it needs far
 * fewer messages than `sliced`.
 *
 * Tuning tables call it `halving` for a p that is a power of two, and `folding` for any p. To fold, one rank
 * of a pair reduces both operands first, and then stands in for the pair.
 *
 * Cost: 2L rounds; 2fn bytes. If p is not a power of two, the pairs at the foot of the fixed tree fold into
 * one rank each, and that rank sends n more. */
#include "collectives/algorithms/algorithms.h"

/* The rank that stands at a position once the first `surplus` pairs have folded. */
static int holder(const struct rcoll_team *team, int surplus, int position)
{
    return rcoll_member(team, position + (position < surplus ? position : surplus));
}

static void halve(struct rcoll_plan *plan, const struct rcoll_team *team, int position, int distance,
                  struct rcoll_span operand, struct rcoll_span result)
{
    int positions = rcoll_floor_pow2(team->size);
    if (distance == positions) {
        rcoll_plan_copy(plan, result, operand);
        return;
    }
    int partner = holder(team, team->size - positions, position ^ distance);
    int upper = (position & distance) != 0;
    struct rcoll_blocks operands = rcoll_plan_slice(plan, operand, 2);
    struct rcoll_blocks results = rcoll_plan_slice(plan, result, 2);
    struct rcoll_span kept = rcoll_block_at(&results, upper);

    rcoll_plan_send(plan, rcoll_block_at(&operands, !upper), partner);
    rcoll_plan_recv_reduce(plan, kept, rcoll_block_at(&operands, upper), partner, upper);
    halve(plan, team, position, 2 * distance, kept, kept);
    rcoll_plan_send(plan, kept, partner);
    rcoll_plan_recv(plan, rcoll_block_at(&results, !upper), partner);
}

void rcoll_halving(struct rcoll_plan *plan, const struct rcoll_task *task)
{
    const struct rcoll_team *team = &task->team;
    struct rcoll_span input = task->input.whole;
    struct rcoll_span output = task->output.whole;
    int surplus = team->size - rcoll_floor_pow2(team->size);
    if (team->me >= 2 * surplus) {
        halve(plan, team, team->me - surplus, 1, input, output);
        return;
    }
    int twin = rcoll_member(team, team->me ^ 1);
    if (team->me % 2) {
        rcoll_plan_send(plan, input, twin);
        rcoll_plan_recv(plan, output, twin);
        return;
    }
    rcoll_plan_recv_reduce(plan, output, input, twin, false);
    halve(plan, team, team->me / 2, 1, output, output);
    rcoll_plan_send(plan, output, twin);
}
