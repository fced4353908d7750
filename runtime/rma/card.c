/* Atomics by the network card.
 *
 * A card's atomics are atomic only among themselves: not with those of a CPU, nor of another card. So a part
 * belongs either to one card or to the CPUs, and the card's claim is that it holds the accumulate lock.
 *
 *     origin                       target
 *       -- CARD_QUERY --------------->   takes the lock for the card, if it is free
 *       <- CARD_ANSWER: yes or no -----
 *       == fetch-and-add, or compare-and-swap, any number of times ==>
 *       <- CARD_RECALL ----------------   some accumulate needs a CPU, and waits in the backlog
 *       -- CARD_RETURNED ------------>   once its atomics are complete; the last origin's frees the lock
 *
 * After a recall the part stays with the CPUs, so a program that mixes operations pays for one change. */
#include "runtime/datatype/kernel.h"
#include "runtime/rma/private.h"

/* ---- At the origin ---- */

static bool suits_card(const struct rcoll_operation *operation)
{
    struct rcoll_effect effect = operation->effect;
    bool adds = effect.action == RCOLL_ACCUMULATE && effect.op == RCOLL_OP_SUM;
    return (adds || effect.action == RCOLL_FETCH || effect.action == RCOLL_COMPARE_AND_SWAP) &&
           (effect.type == RCOLL_INT64 || effect.type == RCOLL_UINT64) && !operation->remote.layout &&
           operation->remote.bytes == sizeof(uint64_t) &&
           (operation->target->address + (uintptr_t)operation->remote.base) % sizeof(uint64_t) == 0;
}

static bool is_answered(void *subject)
{
    const struct rcoll_target *target = ((struct rcoll_operation *)subject)->target;
    struct rcoll_context *context = rcoll_window_context(target->window);
    if (!rcoll_peer_is_connected(target->peer))
        rcoll_context_peer_gone(context, target->peer);
    return target->card != RCOLL_CARD_ASKED || context->revoked;
}

static void ask(struct rcoll_operation *operation)
{
    struct rcoll_target *target = operation->target;
    /* A rank with no progress thread would keep a recall waiting for as long as it computes. An accumulate
     * that went as a message must not be overtaken. */
    if (target->card == RCOLL_CARD_UNTRIED && target->key.key.card && rcoll_thread_is_running() &&
        rcoll_peer_transport(target->peer)->has_atomics(target->peer) && !rma_has_messages(target)) {
        target->card = RCOLL_CARD_ASKED;
        rcoll_rma_tell(target, RMA_CARD_QUERY, target->key.key.card);
    }
    if (target->card == RCOLL_CARD_ASKED)
        rcoll_wait_until(is_answered, rcoll_operation_describe, operation);
}

static void return_if_done(struct rcoll_target *target)
{
    if (target->card != RCOLL_CARD_RECALLED || target->card_atomics > 0)
        return;
    target->card = RCOLL_CARD_OVER;
    rcoll_rma_tell(target, RMA_CARD_RETURNED, 0);
}

void rcoll_card_atomic_done(struct rcoll_target *target)
{
    target->card_atomics--;
    return_if_done(target);
}

static void give_back(struct rcoll_target *target)
{
    if (target->card == RCOLL_CARD_GRANTED)
        target->card = RCOLL_CARD_RECALLED;
    return_if_done(target);
}

bool rcoll_card_try(struct rcoll_operation *operation)
{
    struct rcoll_target *target = operation->target;
    bool suits = suits_card(operation);
    if (suits || target->card == RCOLL_CARD_ASKED)
        ask(operation);
    /* No later atomic may overtake the message that this operation becomes. */
    if (!suits)
        give_back(target);
    if (target->card != RCOLL_CARD_GRANTED)
        return false;

    /* Counted first, as a recall may come while this waits for room. */
    target->card_atomics++;
    struct rma_fragment *fragment = rcoll_fragment_new(operation, 0);
    if (!fragment) {
        rcoll_card_atomic_done(target);
        return true;
    }
    bool swaps = operation->effect.action == RCOLL_COMPARE_AND_SWAP;
    fragment->rma.operand = fragment->rma.compared = 0;
    if (operation->effect.action != RCOLL_FETCH)
        rcoll_buffer_read(&operation->origin, 0, &fragment->rma.operand, sizeof(uint64_t));
    if (swaps)
        memcpy(&fragment->rma.compared, operation->compared, sizeof(uint64_t));
    if (operation->effect.fetches)
        rcoll_fragment_refer(fragment, &operation->result, 0, sizeof(uint64_t));
    else
        rcoll_fragment_message(fragment, sizeof(uint64_t));
    rcoll_fragment_post(fragment, swaps ? RCOLL_RMA_COMPARE_SWAP : RCOLL_RMA_FETCH_ADD,
                        (uintptr_t)operation->remote.base);
    return true;
}

/* ---- At the target ---- */

void rcoll_card_recall(rcoll_window *window)
{
    if (window->card_recalled)
        return;
    window->card_recalled = true;
    RCOLL_EACH (origin, &window->used, struct rcoll_target, used)
        if (origin->has_card)
            rcoll_rma_tell(origin, RMA_CARD_RECALL, 0);
}

static void answer(struct rcoll_target *origin, int card)
{
    rcoll_window *window = origin->window;
    if (card && !window->card && !window->card_recalled && rcoll_list_empty(&window->backlog) &&
        rma_try_accumulate_lock(window->mine, RCOLL_HELD_BY_CARD)) {
        window->card = card;
        rcoll_lock_wake_waiters(window->mine);
    }
    bool granted = card && window->card == card && !window->card_recalled && !origin->has_card;
    origin->has_card |= granted;
    window->card_users += granted;
    rcoll_rma_tell(origin, RMA_CARD_ANSWER, granted);
}

static void take_back(struct rcoll_target *origin)
{
    rcoll_window *window = origin->window;
    if (!origin->has_card)
        return;
    origin->has_card = false;
    if (--window->card_users > 0)
        return;
    window->card_recalled = true;
    rma_release_accumulate_lock(window->mine);
    rcoll_target_resume_backlog(window);
}

void rcoll_card_on_message(struct rcoll_target *sender, const struct rcoll_envelope *header)
{
    if (header->tag == RMA_CARD_QUERY)
        answer(sender, (uint8_t)header->offset);
    else if (header->tag == RMA_CARD_ANSWER && sender->card == RCOLL_CARD_ASKED)
        sender->card = header->offset ? RCOLL_CARD_GRANTED : RCOLL_CARD_OVER;
    else if (header->tag == RMA_CARD_RECALL)
        give_back(sender);
    else if (header->tag == RMA_CARD_RETURNED)
        take_back(sender);
}
