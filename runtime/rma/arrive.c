/* The target's side of a window: what arrives, and waiting for signals. */
#include "runtime/rma/window.h"

#include <inttypes.h>

/* ---- Arrivals ---- */

/* The sender's part of the window that an envelope names, or NULL. */
static struct rcoll_target *sender_of(int peer, const struct rcoll_envelope *envelope)
{
    RCOLL_EACH (window, &rcoll_windows, rcoll_window, link) {
        const struct rcoll_context *context = &window->comm->context;
        if (context->id == envelope->context && envelope->rank >= 0 && envelope->rank < context->size &&
            context->members[envelope->rank] == peer)
            return &window->targets[envelope->rank];
    }
    return NULL;
}

static void landed(struct rcoll_sink *sink, int result)
{
    const struct rcoll_target *sender = RCOLL_OWNER(sink, struct rcoll_target, sink);
    if (result == RCOLL_OK && sender->arriving_signal != RCOLL_NO_SIGNAL)
        rcoll_signal_add(&sender->window->mine->signals[sender->arriving_signal]);
}

static struct rcoll_sink *place_put(int peer, const struct rcoll_envelope *envelope, size_t bytes)
{
    struct rcoll_target *sender = sender_of(peer, envelope);
    if (!sender)
        return NULL;
    const struct rcoll_target *mine = sender->window->mine;
    uint64_t offset = envelope->signature;
    if (offset > mine->card.bytes || bytes > mine->card.bytes - offset || envelope->tag < RCOLL_NO_SIGNAL ||
        envelope->tag >= (int64_t)mine->card.signals) {
        rcoll_fail(RCOLL_ERR_PEER, "rank %d on %s sent a put that lies outside the window", peer,
                   rcoll_hostname(peer));
        rcoll_context_revoke(&sender->window->comm->context, RCOLL_ERR_PEER);
        return NULL;
    }
    rcoll_peers[peer].bytes_received += bytes;
    sender->sink = (struct rcoll_sink){.buffer = mine->memory + offset, .bytes = bytes, .done = landed};
    sender->arriving_signal = envelope->tag;
    return &sender->sink;
}

static void hear_flush(int peer, const struct rcoll_envelope *envelope, const void *data, size_t bytes)
{
    (void)data;
    (void)bytes;
    struct rcoll_target *sender = sender_of(peer, envelope);
    if (sender && envelope->tag == RCOLL_FLUSH_ANSWER) {
        sender->heard++;
    } else if (sender) {
        struct rcoll_envelope answer = *envelope;
        answer.tag = RCOLL_FLUSH_ANSWER;
        answer.rank = sender->window->comm->rank;
        rcoll_control_send(peer, &answer, NULL, 0);
    }
}

static void hear_bell(int peer, const struct rcoll_envelope *envelope, const void *data, size_t bytes)
{
    (void)peer;
    (void)data;
    (void)bytes;
    RCOLL_EACH (window, &rcoll_windows, rcoll_window, link) {
        uint32_t signal = (uint32_t)envelope->tag - window->first_bell;
        if (window->first_bell && signal < window->mine->card.signals)
            rcoll_signal_add(&window->mine->signals[signal]);
    }
}

void rcoll_windows_listen(void)
{
    rcoll_control_place_puts(place_put);
    rcoll_control_listen(RCOLL_KIND_FLUSH, hear_flush);
    rcoll_control_listen(RCOLL_KIND_NOTIFICATION, hear_bell);
}

/* ---- Signals ---- */

int rcoll_check_signal(const struct rcoll_target *target, int signal)
{
    if (signal >= 0 && (uint64_t)signal < target->card.signals)
        return RCOLL_OK;
    return rcoll_fail(RCOLL_ERR_ARGUMENT,
                      "the signal is %d, but rank %td's window has %" PRIu64 ", numbered from 0", signal,
                      target - target->window->targets, target->card.signals);
}

struct watch {
    rcoll_window *window;
    int signal;
    uint64_t wanted, count;
};

static bool is_reached(struct watch *watch)
{
    /* Acquire: pairs with rcoll_signal_add. */
    watch->count =
        atomic_load_explicit(&watch->window->mine->signals[watch->signal].count, memory_order_acquire);
    return watch->count >= watch->wanted;
}

static bool is_over(void *subject)
{
    struct watch *watch = subject;
    rcoll_comm *comm = watch->window->comm;
    if (is_reached(watch))
        return true;
    if (!comm->context.revoked && rcoll_senders_gone(comm, RCOLL_ANY_SOURCE))
        rcoll_give_up_on(comm, RCOLL_ANY_SOURCE);
    return comm->context.revoked;
}

static struct rcoll_wait describe(void *subject)
{
    const struct watch *watch = subject;
    rcoll_comm *comm = watch->window->comm;
    int peer = comm->context.size == 2 ? comm->context.members[1 - comm->rank] : RCOLL_NOBODY;
    return (struct rcoll_wait){
        rcoll_call_on(&comm->context, RCOLL_CALL_SIGNAL, watch->wanted, watch->signal, peer), &comm->context,
        peer};
}

static int check_watch(const struct watch *watch)
{
    int rc = rcoll_check_handle(watch->window, "window");
    return rc < 0 ? rc : rcoll_check_signal(watch->window->mine, watch->signal);
}

int rcoll_signal_wait(int signal, uint64_t at_least, rcoll_window *window, uint64_t *count)
{
    struct watch watch = {window, signal, at_least, 0};
    int rc = check_watch(&watch);
    if (rc < 0)
        return rc;
    rcoll_enter();
    struct rcoll_event *event = rcoll_call_begin(describe(&watch).call, RCOLL_EVENT_CALL);
    if (!is_over(&watch))
        rcoll_wait_until(is_over, describe, &watch);
    rcoll_event_end(event);
    if (count)
        *count = watch.count;
    return rcoll_progress_and_leave(watch.count >= at_least ? RCOLL_OK : rcoll_window_outcome(window));
}

int rcoll_signal_test(int signal, uint64_t at_least, rcoll_window *window, bool *reached, uint64_t *count)
{
    struct watch watch = {window, signal, at_least, 0};
    int rc = check_watch(&watch);
    if (rc < 0 || (rc = rcoll_check_given(reached, "reached")) < 0)
        return rc;
    rcoll_enter();
    rcoll_poll();
    *reached = is_reached(&watch);
    if (*reached)
        rcoll_end_test_loop();
    else if (rcoll_tested_in_vain(describe, &watch, rcoll_senders_gone(window->comm, RCOLL_ANY_SOURCE)))
        rcoll_give_up_on(window->comm, RCOLL_ANY_SOURCE);
    if (count)
        *count = watch.count;
    return rcoll_leave(*reached ? RCOLL_OK : rcoll_window_outcome(window));
}
