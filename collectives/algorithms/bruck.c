/* Short allgather and alltoall for any p (Bruck and others, 1997). A rank numbers the blocks by their
 * distance from itself, and the round with gap g moves data g ranks along.
 *
 * Cost: L rounds; p - 1 blocks for an allgather, and at most L p / 2 for an alltoall. */
#include "collectives/algorithms/algorithms.h"

/* The length of `count` output blocks, from the one `first` ranks after this one. */
static size_t run_bytes(const struct rcoll_task *task, int first, int count)
{
    if (!task->output.list)
        return (size_t)count * task->block_bytes;
    size_t bytes = 0;
    for (int i = first; i < first + count; i++)
        bytes += task->output.list[(task->team.me + i) % task->team.size].bytes;
    return bytes;
}

void rcoll_bruck_allgather(struct rcoll_plan *plan, const struct rcoll_task *task)
{
    const struct rcoll_team *team = &task->team;
    struct rcoll_span gathered = rcoll_plan_scratch(plan, run_bytes(task, 0, team->size));
    rcoll_plan_copy(plan, rcoll_part(gathered, 0, task->input.whole.bytes), task->input.whole);
    for (int gap = 1; gap < team->size; gap *= 2) {
        int count = gap < team->size - gap ? gap : team->size - gap;
        rcoll_plan_send(plan, rcoll_part(gathered, 0, run_bytes(task, 0, count)),
                        rcoll_member_around(team, team->me - gap));
        rcoll_plan_recv(plan, rcoll_part(gathered, run_bytes(task, 0, gap), run_bytes(task, gap, count)),
                        rcoll_member_around(team, team->me + gap));
    }
    if (!task->output.list) {
        rcoll_plan_rotate(plan, task->output.whole, gathered, (size_t)team->me * task->block_bytes);
        return;
    }
    size_t offset = 0;
    for (int i = 0; i < team->size; i++) {
        struct rcoll_span block = rcoll_block_at(&task->output, (team->me + i) % team->size);
        rcoll_plan_copy(plan, block, rcoll_part(gathered, offset, block.bytes));
        offset += block.bytes;
    }
}

/* Packs or unpacks the blocks whose number has the gap's bit set. They come in runs of `run` bytes. */
static void repack(struct rcoll_plan *plan, struct rcoll_span blocks, size_t run, struct rcoll_span message,
                   bool packing)
{
    for (size_t offset = 0; offset < message.bytes; offset += run) {
        struct rcoll_span packed = rcoll_part(message, offset, run);
        struct rcoll_span spread = rcoll_part(blocks, 2 * offset + run, run);
        rcoll_plan_copy(plan, packing ? packed : spread, packing ? spread : packed);
    }
}

void rcoll_bruck_alltoall(struct rcoll_plan *plan, const struct rcoll_task *task)
{
    const struct rcoll_team *team = &task->team;
    size_t bytes = task->block_bytes;
    struct rcoll_span blocks = rcoll_plan_scratch(plan, (size_t)team->size * bytes);
    struct rcoll_span outgoing = rcoll_plan_scratch(plan, blocks.bytes / 2);
    struct rcoll_span incoming = rcoll_plan_scratch(plan, blocks.bytes / 2);
    rcoll_plan_rotate(plan, blocks, task->input.whole, (size_t)(team->size - team->me) * bytes);

    for (int gap = 1; gap < team->size; gap *= 2) {
        int beyond_runs = team->size % (2 * gap) - gap;
        size_t moved = (size_t)(team->size / (2 * gap) * gap + (beyond_runs > 0 ? beyond_runs : 0)) * bytes;
        repack(plan, blocks, (size_t)gap * bytes, rcoll_part(outgoing, 0, moved), true);
        rcoll_plan_send(plan, rcoll_part(outgoing, 0, moved), rcoll_member_around(team, team->me + gap));
        rcoll_plan_recv(plan, rcoll_part(incoming, 0, moved), rcoll_member_around(team, team->me - gap));
        repack(plan, blocks, (size_t)gap * bytes, rcoll_part(incoming, 0, moved), false);
    }
    for (int i = 0; i < team->size; i++)
        rcoll_plan_copy(plan, rcoll_block_at(&task->output, (team->me - i + team->size) % team->size),
                        rcoll_part(blocks, (size_t)i * bytes, bytes));
}
