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
