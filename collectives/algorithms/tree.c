/* Short reduce, straight up the fixed tree. A subtree's result is held by the root if the root is in it,
 * and otherwise by its first rank. Reduce-scatter then scatters from rank 0.
 *
 * Cost: L rounds and n bytes; for reduce-scatter, 2L rounds and at most 2n bytes, n being all blocks. */
#include "collectives/algorithms/algorithms.h"

/* Appends this rank's steps for the subtree of `count` members from `first`. If this rank holds the subtree's
 * result, the span returned is where: `sum`, or its input if it is the only member. */
static struct rcoll_span reduce_subtree(struct rcoll_plan *plan, const struct rcoll_task *task, int first,
                                        int count, struct rcoll_span sum)
{
    if (count == 1)
        return task->input.whole;
    int middle = first + rcoll_tree_split(count);
    int end = first + count;
    int root = task->root;
    int left = root >= first && root < middle ? root : first;
    int right = root >= middle && root < end ? root : middle;
    int holder = right == root ? right : left;
    int sender = right == root ? left : right;

    int me = task->team.me;
    struct rcoll_span partial = me < middle ? reduce_subtree(plan, task, first, middle - first, sum)
                                            : reduce_subtree(plan, task, middle, end - middle, sum);
    if (me == sender)
        rcoll_plan_send(plan, partial, rcoll_member(&task->team, holder));
    else if (me == holder)
        rcoll_plan_recv_reduce(plan, sum, partial, rcoll_member(&task->team, sender), sender < holder);
    return sum;
}

void rcoll_tree_reduce(struct rcoll_plan *plan, const struct rcoll_task *task)
{
    bool is_root = task->team.me == task->root;
    struct rcoll_span sum = is_root ? task->output.whole : rcoll_plan_scratch(plan, task->input.whole.bytes);
    struct rcoll_span result = reduce_subtree(plan, task, 0, task->team.size, sum);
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
