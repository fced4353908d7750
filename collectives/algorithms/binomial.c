/* Short broadcast, gather and scatter over a binomial tree. Counting positions from the root, clearing
 * the lowest set bit gives a position's parent, and its subtree is the positions that follow it.
 *
 * Cost: at most L rounds; L n bytes for a broadcast, and at most p - 1 blocks otherwise. */
#include "collectives/algorithms/algorithms.h"

struct vertex {
    int position;
    int width; /* of its subtree, if the team were large enough */
    int parent;
};

static struct vertex my_vertex(const struct rcoll_task *task)
{
    const struct rcoll_team *team = &task->team;
    int position = (team->me - task->root + team->size) % team->size;
    int width = position ? position & -position : 2 * rcoll_floor_pow2(team->size);
    return (struct vertex){position, width,
                           position ? rcoll_member_around(team, team->me - width) : RCOLL_NONE};
}

void rcoll_binomial_bcast(struct rcoll_plan *plan, const struct rcoll_task *task)
{
    struct vertex vertex = my_vertex(task);
    if (vertex.position)
        rcoll_plan_recv(plan, task->output.whole, vertex.parent);
    /* The widest subtree has the most hops ahead of it, so it goes first. */
    for (int gap = vertex.width / 2; gap > 0; gap /= 2)
        if (vertex.position + gap < task->team.size)
            rcoll_plan_send(plan, task->output.whole, rcoll_member_around(&task->team, task->team.me + gap));
}

/* Room for the blocks of this rank's subtree, in the order of their positions. */
static struct rcoll_span subtree_blocks(struct rcoll_plan *plan, const struct rcoll_task *task,
                                        struct vertex vertex)
{
    size_t count = rcoll_min((size_t)vertex.width, (size_t)(task->team.size - vertex.position));
    return rcoll_plan_scratch(plan, count * task->block_bytes);
}

static struct rcoll_span child_blocks(const struct rcoll_task *task, struct rcoll_span blocks, int gap)
{
    return rcoll_part(blocks, (size_t)gap * task->block_bytes, (size_t)gap * task->block_bytes);
}

void rcoll_binomial_gather(struct rcoll_plan *plan, const struct rcoll_task *task)
{
    struct vertex vertex = my_vertex(task);
    struct rcoll_span blocks = subtree_blocks(plan, task, vertex);
    rcoll_plan_copy(plan, rcoll_part(blocks, 0, task->block_bytes), task->input.whole);
    for (int gap = 1; gap < vertex.width && vertex.position + gap < task->team.size; gap *= 2)
        rcoll_plan_recv(plan, child_blocks(task, blocks, gap),
                        rcoll_member_around(&task->team, task->team.me + gap));
    if (vertex.position)
        rcoll_plan_send(plan, blocks, vertex.parent);
    else
        rcoll_plan_rotate(plan, task->output.whole, blocks, (size_t)task->root * task->block_bytes);
}

void rcoll_binomial_scatter(struct rcoll_plan *plan, const struct rcoll_task *task)
{
    struct vertex vertex = my_vertex(task);
    struct rcoll_span blocks = subtree_blocks(plan, task, vertex);
    if (vertex.position)
        rcoll_plan_recv(plan, blocks, vertex.parent);
    else
        rcoll_plan_rotate(plan, blocks, task->input.whole,
                          blocks.bytes - (size_t)task->root * task->block_bytes);
    for (int gap = vertex.width / 2; gap > 0; gap /= 2)
        if (vertex.position + gap < task->team.size)
            rcoll_plan_send(plan, child_blocks(task, blocks, gap),
                            rcoll_member_around(&task->team, task->team.me + gap));
    /* In place, the root's output is a block of its input. */
    if (task->output.whole.buffer != RCOLL_INPUT)
        rcoll_plan_copy(plan, task->output.whole, rcoll_part(blocks, 0, task->block_bytes));
}
