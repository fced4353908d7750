/* Short reduce, straight up the fixed tree. A subtree's result is held by the root if the root is in it,
 * and otherwise by its first rank. Reduce-scatter then scatters from rank 0.
 *
 * Cost: L rounds and n bytes; for reduce-scatter, 2L rounds and at most 2n bytes, n being all blocks. */
#include "collectives/algorithms/algorithms.h"

/* Takes part in the subtree of `count` members from `first`. Returns where its result is if this rank
 * holds it, which is `sum` unless the rank is alone there. */
static struct rcoll_span climb(struct rcoll_plan *plan, const struct rcoll_task *task, int first, int count,
                               struct rcoll_span sum)
{
    if (count == 1)
        return task->input.whole;
    int middle = first + rcoll_tree_split(count);
    int end = first + count;
    int root = task->root;
    int left = root >= first && root < middle ? root : first;
    int right = root >= middle && root < end ? root : middle;
    int holder = right == root ? right : left;
    int giver = right == root ? left : right;

    int me = task->team.me;
    struct rcoll_span partial = me < middle ? climb(plan, task, first, middle - first, sum)
                                            : climb(plan, task, middle, end - middle, sum);
    if (me == giver)
        rcoll_plan_send(plan, partial, rcoll_member(&task->team, holder));
    else if (me == holder)
        rcoll_plan_recv_reduce(plan, sum, partial, rcoll_member(&task->team, giver), giver < holder);
    return sum;
}

void rcoll_tree_reduce(struct rcoll_plan *plan, const struct rcoll_task *task)
{
    bool is_root = task->team.me == task->root;
    struct rcoll_span sum = is_root ? task->output.whole : rcoll_plan_scratch(plan, task->input.whole.bytes);
    struct rcoll_span result = climb(plan, task, 0, task->team.size, sum);
    if (is_root)
        rcoll_plan_copy(plan, sum, result);
}

void rcoll_tree_reduce_scatter(struct rcoll_plan *plan, const struct rcoll_task *task)
{
    struct rcoll_task part = *task;
    part.root = 0;
    part.output = task->input;
    part.output.whole = rcoll_plan_scratch(plan, task->team.me == 0 ? task->input.whole.bytes : 0);
    rcoll_tree_reduce(plan, &part);

    part.collective = RCOLL_SCATTER;
    part.input = part.output;
    part.output = task->output;
    if (task->input.list)
        rcoll_direct(plan, &part);
    else
        rcoll_binomial_scatter(plan, &part);
}
