/* Short allreduce and scans, by recursive doubling.
 *
 * Allreduce climbs the fixed tree: at each node, every rank on one side gets the other side's result.
 * The left side has at most twice the ranks of the right, so no rank sits a round out for a p that is
 * not a power of two; one on the right just sends twice.
 *
 * Cost: L rounds (an exclusive scan, one more); n bytes a round, and for an allreduce whose p is not a power
 * of two at most 2n. */
#include "collectives/algorithms/algorithms.h"

/* Reduces over a team, and returns where this rank has the result. Rounds alternate between `result` and
 * `spare`, so that no round overwrites the data that it is sending. */
static struct rcoll_span reduce_subtree(struct rcoll_plan *plan, const struct rcoll_team *team,
                                        struct rcoll_span input, struct rcoll_span result,
                                        struct rcoll_span spare)
{
    if (team->size == 1)
        return input;
    int split = rcoll_tree_split(team->size);
    struct rcoll_team left = rcoll_subteam(team, 0, split);
    struct rcoll_team right = rcoll_subteam(team, split, team->size - split);
    bool on_right = team->me >= split;
    const struct rcoll_team *ours = on_right ? &right : &left;
    const struct rcoll_team *theirs = on_right ? &left : &right;

    struct rcoll_span partial = reduce_subtree(plan, ours, input, spare, result);
    for (int i = ours->me; i < theirs->size; i += ours->size)
        rcoll_plan_send(plan, partial, rcoll_member(theirs, i));
    rcoll_plan_recv_reduce(plan, result, partial, rcoll_member(theirs, ours->me % theirs->size), on_right);
    return result;
}

void rcoll_doubling(struct rcoll_plan *plan, const struct rcoll_task *task)
{
    struct rcoll_span output = task->output.whole;
    struct rcoll_span spare = rcoll_plan_scratch(plan, task->team.size > 2 ? output.bytes : 0);
    rcoll_plan_copy(plan, output, reduce_subtree(plan, &task->team, task->input.whole, output, spare));
}

/* In the round with gap g, each rank prepends the partial result of the rank g places before it. An exclusive
 * scan first moves every operand up by one rank. */
void rcoll_doubling_scan(struct rcoll_plan *plan, const struct rcoll_task *task)
{
    struct rcoll_team team = task->team;
    struct rcoll_span value = task->input.whole;
    struct rcoll_span spare[2] = {rcoll_plan_scratch(plan, value.bytes),
                                  rcoll_plan_scratch(plan, value.bytes)};
    int next = 0;
    if (task->collective == RCOLL_EXSCAN) {
        if (team.me + 1 < team.size)
            rcoll_plan_send(plan, value, rcoll_member(&team, team.me + 1));
        if (team.me == 0)
            return;
        value = spare[next++];
        rcoll_plan_recv(plan, value, rcoll_member(&team, team.me - 1));
        team = rcoll_subteam(&team, 1, team.size - 1);
    }
    for (int gap = 1; gap < team.size; gap *= 2) {
        if (team.me + gap < team.size)
            rcoll_plan_send(plan, value, rcoll_member(&team, team.me + gap));
        if (team.me < gap)
            continue;
        struct rcoll_span sum = team.me < 2 * gap ? task->output.whole : spare[next++ % 2];
        rcoll_plan_recv_reduce(plan, sum, value, rcoll_member(&team, team.me - gap), true);
        value = sum;
    }
    rcoll_plan_copy(plan, task->output.whole, value);
}
