/* Very long broadcast among few ranks. Segments flow down a chain from the root, each rank passing one on
 * while it receives the next, so every link carries the data once.
 *
 * Cost: p - 1 rounds for the first segment, the others following it; n bytes. */
#include "collectives/algorithms/algorithms.h"

enum { SEGMENT_BYTES = 256 << 10, MOST_SEGMENTS = 64 };

void rcoll_chain(struct rcoll_plan *plan, const struct rcoll_task *task)
{
    const struct rcoll_team *team = &task->team;
    int count = (int)rcoll_min(task->block_bytes / SEGMENT_BYTES + 1, MOST_SEGMENTS);
    struct rcoll_blocks segments = rcoll_plan_slice(plan, task->output.whole, count);
    for (int i = 0; i < count; i++) {
        if (team->me != task->root)
            rcoll_plan_recv(plan, rcoll_block_at(&segments, i), rcoll_member_around(team, team->me - 1));
        if ((team->me + 1) % team->size != task->root)
            rcoll_plan_send(plan, rcoll_block_at(&segments, i), rcoll_member_around(team, team->me + 1));
    }
}
