/* Collectives between two groups. Each is made of ordinary collectives within a group, for which the table
 * selects the algorithms, and of one round of messages from group to group. A reduction runs within the
 * group that has the operands, so it has the bits of any other among that many ranks.
 *
 * Cost: that of those collectives, and 1 round. Where a rank's counts are known only to it and its peer, or
 * its blocks are long, it has a message for each of them, as within one group. */
#include "collectives/algorithms/between.h"

enum {
    FEW_RANKS = 8,           /* to whom it is quicker to send directly than through a tree */
    MOST_PADDED_BYTES = 512, /* that a rank carries for each block that it really has */
};

static struct rcoll_span span_of(enum rcoll_buffer_id buffer, size_t bytes)
{
    return (struct rcoll_span){buffer, 0, bytes};
}

static struct rcoll_blocks blocks_of(enum rcoll_buffer_id buffer, const rcoll_block *list, size_t each,
                                     int count)
{
    return (struct rcoll_blocks){span_of(buffer, each * (size_t)count), each, list};
}

static void build_in(struct rcoll_plan *plan, rcoll_collective collective, struct rcoll_team team,
                     struct rcoll_blocks input, struct rcoll_blocks output, size_t block_bytes)
{
    rcoll_build_part(plan, &(struct rcoll_task){.collective = collective,
                                                .team = team,
                                                .input = input,
                                                .output = output,
                                                .block_bytes = block_bytes});
}

/* From the team's first member. */
static void broadcast(struct rcoll_plan *plan, struct rcoll_team team, struct rcoll_span data)
{
    if (team.size > 1 && team.me != RCOLL_OUTSIDE)
        build_in(plan, RCOLL_BCAST, team, rcoll_whole(data), rcoll_whole(data), data.bytes);
}

static void bcast(struct rcoll_plan *plan, const struct rcoll_between *call)
{
    const struct rcoll_team *receivers = rcoll_is_root(call) ? &call->remote : &call->local;
    int *ranks = rcoll_plan_allocate(plan, (size_t)receivers->size + 1, sizeof *ranks);
    for (int i = 0; ranks && i <= receivers->size; i++)
        ranks[i] = i == 0 ? call->root : receivers->first + i - 1;
    broadcast(plan, (struct rcoll_team){.ranks = ranks, .size = receivers->size + 1, .me = receivers->me + 1},
              span_of(RCOLL_OUTPUT, rcoll_is_root(call) ? call->sent_bytes : call->received_bytes));
}

/* ---- Reductions ---- */

/* The group's first rank gets the result, and passes it on. */
static void reduce_for(struct rcoll_plan *plan, const struct rcoll_team *group, size_t bytes, int receiver)
{
    struct rcoll_span result = span_of(RCOLL_INPUT, bytes);
    if (group->size > 1) {
        result = group->me == 0 ? rcoll_plan_scratch(plan, bytes) : span_of(RCOLL_OUTPUT, bytes);
        build_in(plan, RCOLL_REDUCE, *group, rcoll_whole(span_of(RCOLL_INPUT, bytes)), rcoll_whole(result),
                 bytes);
    }
    if (group->me == 0)
        rcoll_plan_send(plan, result, receiver);
}

static void allreduce(struct rcoll_plan *plan, const struct rcoll_between *call)
{
    struct rcoll_span result = span_of(RCOLL_OUTPUT, call->received_bytes);
    reduce_for(plan, &call->local, call->sent_bytes, call->remote.first);
    if (call->local.me == 0)
        rcoll_plan_recv(plan, result, call->remote.first);
    broadcast(plan, call->local, result);
}

/* Where a block starts when all lie end to end. `index` may be their number. */
static size_t start_of(const struct rcoll_blocks *blocks, int index)
{
    if (!blocks->list || index == 0)
        return (size_t)index * blocks->stride;
    return (size_t)blocks->list[index - 1].offset + blocks->list[index - 1].bytes;
}

/* `source` sends all blocks to the group's first rank, which hands half of them on, and so on. */
static void scatter_from(struct rcoll_plan *plan, int source, const struct rcoll_team *group,
                         const struct rcoll_blocks *blocks)
{
    int me = group->me, width = me ? me & -me : 2 * rcoll_floor_pow2(group->size);
    int end = width < group->size - me ? me + width : group->size;
    size_t start = start_of(blocks, me);
    struct rcoll_span own = span_of(RCOLL_OUTPUT, start_of(blocks, me + 1) - start);
    struct rcoll_span held = end == me + 1 ? own : rcoll_plan_scratch(plan, start_of(blocks, end) - start);
    rcoll_plan_recv(plan, held, me ? rcoll_member(group, me - width) : source);
    for (int gap = width / 2; gap > 0; gap /= 2) {
        if (me + gap >= end)
            continue;
        size_t from = start_of(blocks, me + gap);
        rcoll_plan_send(plan, rcoll_part(held, from - start, start_of(blocks, end) - from),
                        rcoll_member(group, me + gap));
        end = me + gap;
    }
    rcoll_plan_copy(plan, own, rcoll_part(held, 0, own.bytes));
}

static void reduce_scatter(struct rcoll_plan *plan, const struct rcoll_between *call)
{
    struct rcoll_blocks blocks = {.stride = call->received_bytes, .list = call->input_blocks};
    reduce_for(plan, &call->local, call->sent_bytes, call->remote.first);
    scatter_from(plan, call->remote.first, &call->local, &blocks);
}

/* ---- Blocks ---- */

static bool has_lists(const struct rcoll_between *call)
{
    return call->collective == RCOLL_GATHERV || call->collective == RCOLL_SCATTERV ||
           call->collective == RCOLL_ALLGATHERV || call->collective == RCOLL_ALLTOALLV;
}

static bool suits_tree(const struct rcoll_between *call, size_t block_bytes, int ranks)
{
    return !has_lists(call) && block_bytes <= RCOLL_SHORT_BYTES && ranks > FEW_RANKS;
}

/* Sends this rank's block to a rank of the other group, which calls collect for the same senders. */
static void contribute(struct rcoll_plan *plan, const struct rcoll_between *call, struct rcoll_team senders,
                       int collector)
{
    size_t each = call->sent_bytes;
    struct rcoll_span data = span_of(RCOLL_INPUT, each);
    if (suits_tree(call, each, senders.size)) {
        struct rcoll_blocks all = blocks_of(RCOLL_OUTPUT, NULL, each, senders.size);
        if (senders.me == 0)
            all.whole = rcoll_plan_scratch(plan, all.whole.bytes);
        build_in(plan, RCOLL_GATHER, senders, rcoll_whole(data), all, each);
        if (senders.me != 0)
            return;
        data = all.whole;
    }
    rcoll_plan_send(plan, data, collector);
}

static void collect(struct rcoll_plan *plan, const struct rcoll_between *call,
                    const struct rcoll_blocks *blocks, int first, int end)
{
    size_t each = call->received_bytes;
    if (suits_tree(call, each, end - first)) {
        rcoll_plan_recv(plan, rcoll_part(blocks->whole, (size_t)first * each, (size_t)(end - first) * each),
                        call->remote.first + first);
        return;
    }
    for (int i = first; i < end; i++)
        rcoll_plan_recv(plan, rcoll_block_at(blocks, i), call->remote.first + i);
}

static struct rcoll_blocks input_blocks(const struct rcoll_between *call)
{
    return blocks_of(RCOLL_INPUT, call->input_blocks, call->sent_bytes, call->remote.size);
}

static struct rcoll_blocks output_blocks(const struct rcoll_between *call)
{
    return blocks_of(RCOLL_OUTPUT, call->output_blocks, call->received_bytes, call->remote.size);
}

static void scatter(struct rcoll_plan *plan, const struct rcoll_between *call)
{
    struct rcoll_blocks blocks = input_blocks(call);
    if (!rcoll_is_root(call) && suits_tree(call, call->received_bytes, call->local.size))
        scatter_from(plan, call->root, &call->local, &(struct rcoll_blocks){.stride = call->received_bytes});
    else if (!rcoll_is_root(call))
        rcoll_plan_recv(plan, span_of(RCOLL_OUTPUT, call->received_bytes), call->root);
    else if (suits_tree(call, call->sent_bytes, call->remote.size))
        rcoll_plan_send(plan, blocks.whole, call->remote.first);
    else
        for (int i = 0; i < call->remote.size; i++)
            rcoll_plan_send(plan, rcoll_block_at(&blocks, i), call->remote.first + i);
}

/* Where run `index` starts, if `count` ranks are cut into `runs` of about one length. */
static int run_start(int index, int count, int runs)
{
    return (int)(((int64_t)index * count + runs - 1) / runs);
}

/* Only the receivers know all counts. So each of the first few collects the blocks of a run of senders. They
 * share those in an allgather, and the last of them broadcasts to any ranks that are left. */
static void allgather(struct rcoll_plan *plan, const struct rcoll_between *call)
{
    const struct rcoll_team *local = &call->local, *remote = &call->remote;
    int runs = local->size < remote->size ? local->size : remote->size;
    int my_run = (int)((int64_t)local->me * runs / local->size);
    int first = run_start(my_run, local->size, runs);
    contribute(plan, call, rcoll_subteam(local, first, run_start(my_run + 1, local->size, runs) - first),
               remote->first + my_run);

    struct rcoll_blocks output = output_blocks(call);
    if (local->size == 1) {
        collect(plan, call, &output, 0, remote->size);
        return;
    }
    /* Listed blocks may have gaps between them, or be in any order, so they travel in a packed copy. */
    struct rcoll_blocks packed =
        output.list ? rcoll_plan_scratch_for(plan, output.list, remote->size) : output;
    rcoll_block *list = rcoll_plan_allocate(plan, (size_t)runs, sizeof *list);
    if (!list)
        return;
    size_t longest = 0;
    for (int i = 0; i < runs; i++) {
        size_t start = start_of(&packed, run_start(i, remote->size, runs));
        list[i] =
            (rcoll_block){(ptrdiff_t)start, start_of(&packed, run_start(i + 1, remote->size, runs)) - start};
        longest = rcoll_max(longest, list[i].bytes);
    }
    if (local->me < runs)
        collect(plan, call, &packed, run_start(local->me, remote->size, runs),
                run_start(local->me + 1, remote->size, runs));
    bool are_equal = !packed.list && remote->size % runs == 0;
    struct rcoll_blocks shares = {packed.whole, longest, are_equal ? NULL : list};
    if (local->me < runs && runs > 1)
        build_in(plan, RCOLL_ALLGATHER, rcoll_subteam(local, 0, runs),
                 rcoll_whole(rcoll_block_at(&shares, local->me)), shares, longest);
    broadcast(plan, rcoll_subteam(local, runs - 1, local->size - runs + 1), packed.whole);
    for (int i = 0; output.list && i < remote->size; i++)
        rcoll_plan_copy(plan, rcoll_block_at(&output, i), rcoll_block_at(&packed, i));
}

/* Short blocks take few rounds in an alltoall among all ranks, where a rank's own group gets padding. */
static void padded_alltoall(struct rcoll_plan *plan, const struct rcoll_between *call)
{
    const struct rcoll_team *remote = &call->remote;
    struct rcoll_team all = {.size = call->local.size + remote->size,
                             .me = call->local.first + call->local.me};
    size_t each = call->sent_bytes;
    struct rcoll_blocks sent = {rcoll_plan_scratch(plan, each * (size_t)all.size), each, NULL};
    struct rcoll_blocks received = {rcoll_plan_scratch(plan, sent.whole.bytes), each, NULL};
    struct rcoll_picks *picks = rcoll_plan_picks(plan, all.size, each);
    for (int i = 0; picks && i < remote->size; i++)
        picks->from[remote->first + i] = i;
    rcoll_plan_pick(plan, sent.whole, input_blocks(call).whole, picks);
    build_in(plan, RCOLL_ALLTOALL, all, sent, received, each);
    struct rcoll_span output = output_blocks(call).whole;
    rcoll_plan_copy(plan, output, rcoll_part(received.whole, (size_t)remote->first * each, output.bytes));
}

/* Each rank of the larger group has only a block for each of the smaller, but would carry one for all. */
static bool suits_padding(const struct rcoll_between *call)
{
    size_t local = (size_t)call->local.size, remote = (size_t)call->remote.size;
    size_t fewer = rcoll_min(local, remote);
    return call->sent_bytes == call->received_bytes && fewer > FEW_RANKS &&
           call->sent_bytes * (local + remote) <= MOST_PADDED_BYTES * fewer;
}

static void alltoall(struct rcoll_plan *plan, const struct rcoll_between *call)
{
    const struct rcoll_team *remote = &call->remote;
    bool sparse = has_lists(call);
    if (!sparse && suits_padding(call)) {
        padded_alltoall(plan, call);
        return;
    }
    /* Ranks start with different peers, so that the first messages do not all go to one. */
    struct rcoll_blocks input = input_blocks(call), output = output_blocks(call);
    for (int i = 0; i < remote->size; i++) {
        int peer = (call->local.me + i) % remote->size;
        if (!sparse || output.list[peer].bytes)
            rcoll_plan_recv(plan, rcoll_block_at(&output, peer), remote->first + peer);
        if (!sparse || input.list[peer].bytes)
            rcoll_plan_send(plan, rcoll_block_at(&input, peer), remote->first + peer);
    }
}

void rcoll_plan_between(struct rcoll_plan *plan, const struct rcoll_between *call)
{
    struct rcoll_blocks output = output_blocks(call);
    if (call->root == RCOLL_NO_ROOT)
        return;
    switch (call->collective) {
    case RCOLL_BCAST: bcast(plan, call); break;
    case RCOLL_REDUCE:
        if (rcoll_is_root(call))
            rcoll_plan_recv(plan, span_of(RCOLL_OUTPUT, call->received_bytes), call->remote.first);
        else
            reduce_for(plan, &call->local, call->sent_bytes, call->root);
        break;
    case RCOLL_ALLREDUCE: allreduce(plan, call); break;
    case RCOLL_REDUCE_SCATTER:
    case RCOLL_REDUCE_SCATTERV: reduce_scatter(plan, call); break;
    case RCOLL_GATHER:
    case RCOLL_GATHERV:
        if (rcoll_is_root(call))
            collect(plan, call, &output, 0, call->remote.size);
        else
            contribute(plan, call, call->local, call->root);
        break;
    case RCOLL_SCATTER:
    case RCOLL_SCATTERV: scatter(plan, call); break;
    case RCOLL_ALLGATHER:
    case RCOLL_ALLGATHERV: allgather(plan, call); break;
    default: alltoall(plan, call); break;
    }
}
