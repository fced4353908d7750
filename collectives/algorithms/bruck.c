/* Short allgather and alltoall for any p (Bruck and others, 1997). A rank numbers the blocks by their
 * distance from itself. With the radix k, the round with gap g moves data g, 2g and up to (k - 1) g ranks
 * along. `bruck` has the radix 2, and `k_bruck` a higher one.
 *
 * Cost: L rounds, or at most K with a higher radix; p - 1 blocks for an allgather, and for an alltoall at
 * most p / 2 a round, or p - 1 with a higher radix. */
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

static void allgather(struct rcoll_plan *plan, const struct rcoll_task *task, int radix)
{
    const struct rcoll_team *team = &task->team;
    struct rcoll_span gathered = rcoll_plan_scratch(plan, run_bytes(task, 0, team->size));
    rcoll_plan_copy(plan, rcoll_part(gathered, 0, task->input.whole.bytes), task->input.whole);
    for (int gap = 1; gap < team->size; gap *= radix)
        for (int distance = gap; distance < gap * radix && distance < team->size; distance += gap) {
            int count = gap < team->size - distance ? gap : team->size - distance;
            rcoll_plan_send(plan, rcoll_part(gathered, 0, run_bytes(task, 0, count)),
                            rcoll_member_around(team, team->me - distance));
            rcoll_plan_recv(
                plan, rcoll_part(gathered, run_bytes(task, 0, distance), run_bytes(task, distance, count)),
                rcoll_member_around(team, team->me + distance));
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

/* Each round sorts the blocks by one digit of their numbers, and sends those with the digit d to the rank d
 * gaps along. The blocks that arrive take the places of those that left. */
static void alltoall(struct rcoll_plan *plan, const struct rcoll_task *task, int radix)
{
    const struct rcoll_team *team = &task->team;
    size_t bytes = task->block_bytes;
    struct rcoll_span blocks = task->input.whole;
    struct rcoll_span sorted = rcoll_plan_scratch(plan, blocks.bytes);
    struct rcoll_span arrived = rcoll_plan_scratch(plan, blocks.bytes);
    int *places = rcoll_plan_allocate(plan, (size_t)team->size, sizeof *places); /* in `blocks`, by number */
    if (!places)
        return;
    for (int number = 0; number < team->size; number++)
        places[number] = (team->me + number) % team->size;

    for (int gap = 1; gap < team->size; gap *= radix) {
        struct rcoll_picks *picks = rcoll_plan_picks(plan, team->size, bytes);
        rcoll_plan_pick(plan, sorted, blocks, picks);
        int count = 0;
        for (int distance = 0; picks && distance < gap * radix && distance < team->size; distance += gap) {
            size_t offset = (size_t)count * bytes;
            for (int first = distance; first < team->size; first += gap * radix)
                for (int number = first; number < first + gap && number < team->size; number++) {
                    picks->from[count] = places[number];
                    places[number] = count++;
                }
            struct rcoll_span outgoing = rcoll_part(sorted, offset, (size_t)count * bytes - offset);
            struct rcoll_span incoming = rcoll_part(arrived, offset, outgoing.bytes);
            if (distance == 0) {
                rcoll_plan_copy(plan, incoming, outgoing);
                continue;
            }
            rcoll_plan_send(plan, outgoing, rcoll_member_around(team, team->me + distance));
            rcoll_plan_recv(plan, incoming, rcoll_member_around(team, team->me - distance));
        }
        blocks = arrived;
    }
    struct rcoll_picks *picks = rcoll_plan_picks(plan, team->size, bytes);
    for (int sender = 0; picks && sender < team->size; sender++)
        picks->from[sender] = places[(team->me - sender + team->size) % team->size];
    rcoll_plan_pick(plan, task->output.whole, blocks, picks);
}

void rcoll_bruck_allgather(struct rcoll_plan *plan, const struct rcoll_task *task)
{
    allgather(plan, task, 2);
}

void rcoll_bruck_alltoall(struct rcoll_plan *plan, const struct rcoll_task *task)
{
    alltoall(plan, task, 2);
}

void rcoll_k_bruck_allgather(struct rcoll_plan *plan, const struct rcoll_task *task)
{
    allgather(plan, task, rcoll_radix(task->team.size, RCOLL_NETWORK_RADIX));
}

void rcoll_k_bruck_alltoall(struct rcoll_plan *plan, const struct rcoll_task *task)
{
    alltoall(plan, task, rcoll_radix(task->team.size, RCOLL_NETWORK_RADIX));
}
