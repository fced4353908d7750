/* An exchange as messages: every piece goes straight to its reader, all at once. */
#include "collectives/plan/plan.h"

static struct rcoll_span own_piece(const struct rcoll_exchange *exchange)
{
    return rcoll_block_at(&exchange->source, exchange->readers.me);
}

/* Reduces the pieces of `count` writers from `first`, in the order of the fixed tree. The result goes to
 * `into` if that is given. Otherwise this returns where it is: in scratch, or in this rank's own piece if
 * that is the only operand. */
static struct rcoll_span combine(struct rcoll_plan *plan, const struct rcoll_exchange *exchange, int first,
                                 int count, const struct rcoll_span *into)
{
    const struct rcoll_team *writers = &exchange->writers;
    size_t bytes = exchange->target.whole.bytes;
    int me = writers->me - first;
    if (count == 1 && me == 0) {
        if (into)
            rcoll_plan_copy(plan, *into, own_piece(exchange));
        return own_piece(exchange);
    }
    if (count == 1 || (count == 2 && (me == 0 || me == 1))) {
        struct rcoll_span result = into ? *into : rcoll_plan_scratch(plan, bytes);
        if (count == 1)
            rcoll_plan_recv(plan, result, rcoll_member(writers, first));
        else
            rcoll_plan_recv_reduce(plan, result, own_piece(exchange), rcoll_member(writers, first + !me), me);
        return result;
    }
    int split = rcoll_tree_split(count);
    struct rcoll_span left = combine(plan, exchange, first, split, NULL);
    struct rcoll_span right = combine(plan, exchange, first + split, count - split, NULL);
    bool right_is_own = count - split == 1 && me == split;
    struct rcoll_span result = into ? *into : right_is_own ? left : right;
    rcoll_plan_reduce(plan, result, left, right);
    return result;
}

static bool needs_message(const struct rcoll_exchange *exchange, const struct rcoll_blocks *blocks, int peer)
{
    return !exchange->sparse || rcoll_block_at(blocks, peer).bytes > 0;
}

void rcoll_plan_exchange(struct rcoll_plan *plan, const struct rcoll_exchange *exchange)
{
    const struct rcoll_team *writers = &exchange->writers;
    const struct rcoll_team *readers = &exchange->readers;
    if (exchange->on_board && plan->parameters.has_board) {
        rcoll_plan_board(plan, exchange);
        return;
    }
    /* Each rank sends to its neighbour first, so that the first messages do not all go to one rank. */
    for (int i = 1; writers->me != RCOLL_OUTSIDE && i <= readers->size; i++) {
        int reader = (readers->me + i) % readers->size;
        if (reader != readers->me && needs_message(exchange, &exchange->source, reader))
            rcoll_plan_send(plan, rcoll_block_at(&exchange->source, reader), rcoll_member(readers, reader));
    }
    if (readers->me == RCOLL_OUTSIDE)
        return;
    if (exchange->combine) {
        combine(plan, exchange, 0, writers->size, &exchange->target.whole);
        return;
    }
    for (int i = 1; i <= writers->size; i++) {
        int writer = (writers->me + 2 * writers->size - i) % writers->size;
        if (writer != writers->me && needs_message(exchange, &exchange->target, writer))
            rcoll_plan_recv(plan, rcoll_block_at(&exchange->target, writer), rcoll_member(writers, writer));
    }
    if (writers->me != RCOLL_OUTSIDE)
        rcoll_plan_copy(plan, rcoll_block_at(&exchange->target, writers->me), own_piece(exchange));
}

/* ---- New counts for an alltoallv ---- */

bool rcoll_plan_fits_blocks(const struct rcoll_plan *plan, const rcoll_block *input,
                            const rcoll_block *output)
{
    if (plan->edge_count > 0 || plan->exchange_count > 0 || plan->extent[RCOLL_SCRATCH].bytes > 0)
        return false;
    int me = plan->parameters.placement->rank;
    for (int i = 0; i < plan->step_count; i++) {
        const struct rcoll_step *step = &plan->steps[i];
        int peer = step->kind == RCOLL_STEP_COPY ? me : step->peer;
        if ((step->kind == RCOLL_STEP_SEND ? input : output)[peer].bytes == 0)
            return false;
    }
    /* With no edges, nothing would order the steps that write overlapping blocks. */
    int steps = 0;
    ptrdiff_t end = PTRDIFF_MIN;
    for (int peer = 0; peer < plan->parameters.placement->size; peer++) {
        steps += (peer != me && input[peer].bytes > 0) + (output[peer].bytes > 0);
        if (output[peer].bytes == 0)
            continue;
        if (output[peer].offset < end ||
            __builtin_add_overflow(output[peer].offset, output[peer].bytes, &end))
            return false;
    }
    return steps == plan->step_count;
}

static struct rcoll_span use_block(struct rcoll_plan *plan, enum rcoll_buffer_id buffer, rcoll_block block)
{
    struct rcoll_span span = {buffer, block.offset, block.bytes};
    rcoll_plan_extend(plan, span);
    return span;
}

void rcoll_plan_replace_blocks(struct rcoll_plan *plan, const rcoll_block *input, const rcoll_block *output)
{
    plan->extent[RCOLL_INPUT] = plan->extent[RCOLL_OUTPUT] = (struct rcoll_span){0};
    for (int i = 0; i < plan->step_count; i++) {
        struct rcoll_step *step = &plan->steps[i];
        int peer = step->kind == RCOLL_STEP_COPY ? plan->parameters.placement->rank : step->peer;
        if (step->kind != RCOLL_STEP_RECV)
            step->left = use_block(plan, RCOLL_INPUT, input[peer]);
        if (step->kind != RCOLL_STEP_SEND)
            step->to = use_block(plan, RCOLL_OUTPUT, output[peer]);
    }
}
