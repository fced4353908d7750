/* The target's side of a window: what arrives, and waiting for signals. */
#include "runtime/rma/window.h"

#include "runtime/message/active.h"
#include "runtime/request/test_loop.h"

/* ---- Arrivals ---- */

/* The sender's part of the window that a header names, or NULL. */
static struct rcoll_target *sender_of(int peer, const struct rcoll_envelope *header)
{
    RCOLL_EACH (window, &rcoll_windows, rcoll_window, link) {
        const struct rcoll_context *context = &window->comm->context;
        if (context->id == header->context && header->rank >= 0 && header->rank < context->size &&
            context->members[header->rank] == peer)
            return &window->targets[header->rank];
    }
    return NULL;
}

static void landed(struct rcoll_sink *sink, int result)
{
    const struct rcoll_target *sender = RCOLL_OWNER(sink, struct rcoll_target, sink);
    if (result == RCOLL_OK && sender->arriving_signal != RCOLL_NO_SIGNAL)
        rcoll_signal_add(&sender->window->mine->signals[sender->arriving_signal]);
}

/* A key is good for one port, so there is none for a rank until it has connected. Its signals stay in order
 * when it changes to writes, as those share a queue with its messages. The data of its puts may not. */
static void offer_key(struct rcoll_target *sender)
{
    const rcoll_window *window = sender->window;
    struct rcoll_window_descriptor descriptor = rcoll_window_describe_for(window, sender->peer);
    struct rcoll_envelope header = {
        .kind = RCOLL_KIND_WINDOW_KEY, .context = window->comm->context.id, .rank = window->comm->rank};
    sender->key_offered = true;
    if (descriptor.address)
        rcoll_active_send(sender->peer, &header, &descriptor, sizeof descriptor);
}

static void on_key(const struct rcoll_active_message *message)
{
    struct rcoll_target *target = sender_of(message->peer, &message->header);
    const struct rcoll_window_descriptor *theirs = message->data;
    if (!target || message->bytes != sizeof *theirs || !rcoll_peer_transport(message->peer)->write)
        return;
    target->descriptor.address = theirs->address;
    target->descriptor.key = theirs->key;
    target->descriptor.first_notification = theirs->first_notification;
}

static struct rcoll_sink *place_put(int peer, const struct rcoll_envelope *header, size_t bytes)
{
    struct rcoll_target *sender = sender_of(peer, header);
    if (!sender)
        return NULL;
    const struct rcoll_target *mine = sender->window->mine;
    uint64_t offset = header->offset;
    if (offset > mine->descriptor.bytes || bytes > mine->descriptor.bytes - offset ||
        header->signal < RCOLL_NO_SIGNAL || header->signal >= (int64_t)mine->descriptor.signals) {
        rcoll_fail(RCOLL_ERR_PEER, "rank %d on %s sent a put that lies outside the window", peer,
                   rcoll_hostname(peer));
        rcoll_context_revoke(&sender->window->comm->context, RCOLL_ERR_PEER);
        return NULL;
    }
    if (!sender->key_offered)
        offer_key(sender);
    rcoll_peer_traffic(peer)->bytes_received += bytes;
    sender->sink =
        (struct rcoll_sink){.buffer = {.base = mine->memory + offset, .bytes = bytes}, .done = landed};
    sender->arriving_signal = header->signal;
    return &sender->sink;
}

/* It comes after the puts that it covers, and they have landed by now. */
static void on_flush(const struct rcoll_active_message *flush)
{
    const struct rcoll_target *sender = sender_of(flush->peer, &flush->header);
    if (!sender)
        return;
    struct rcoll_envelope reply = {
        .kind = RCOLL_KIND_FLUSH_REPLY, .context = flush->header.context, .rank = sender->window->comm->rank};
    rcoll_active_send(flush->peer, &reply, NULL, 0);
}

static void on_flush_reply(const struct rcoll_active_message *reply)
{
    struct rcoll_target *sender = sender_of(reply->peer, &reply->header);
    if (sender)
        sender->flushes_answered++;
}

/* A notification has no data, and says only which signal of which window it is for. */
static struct rcoll_sink *on_notification(int peer, const struct rcoll_envelope *header, size_t bytes)
{
    (void)peer;
    (void)bytes;
    RCOLL_EACH (window, &rcoll_windows, rcoll_window, link) {
        uint32_t signal = (uint32_t)header->signal - window->first_notification;
        if (window->first_notification && signal < window->mine->descriptor.signals)
            rcoll_signal_add(&window->mine->signals[signal]);
    }
    return NULL;
}

void rcoll_targets_open(void)
{
    rcoll_active_handle(RCOLL_KIND_PUT, place_put);
    rcoll_active_handle(RCOLL_KIND_NOTIFICATION, on_notification);
    rcoll_active_listen(RCOLL_KIND_FLUSH, on_flush);
    rcoll_active_listen(RCOLL_KIND_FLUSH_REPLY, on_flush_reply);
    rcoll_active_listen(RCOLL_KIND_WINDOW_KEY, on_key);
}

/* ---- Signals ---- */

struct awaited_signal {
    rcoll_window *window;
    int signal;
    uint64_t wanted, count;
};

static bool is_reached(struct awaited_signal *awaited)
{
    /* Acquire: pairs with rcoll_signal_add. */
    awaited->count =
        atomic_load_explicit(&awaited->window->mine->signals[awaited->signal].count, memory_order_acquire);
    return awaited->count >= awaited->wanted;
}

static bool is_over(void *subject)
{
    struct awaited_signal *awaited = subject;
    rcoll_comm *comm = awaited->window->comm;
    if (is_reached(awaited))
        return true;
    if (!comm->context.revoked && rcoll_context_senders_gone(&comm->context, RCOLL_ANY_SOURCE))
        rcoll_context_peer_gone(&comm->context, RCOLL_ANY_SOURCE);
    return comm->context.revoked;
}

static struct rcoll_wait describe(void *subject)
{
    const struct awaited_signal *awaited = subject;
    rcoll_comm *comm = awaited->window->comm;
    int peer = comm->context.size == 2 ? comm->context.members[1 - comm->rank] : RCOLL_NOBODY;
    return (struct rcoll_wait){
        rcoll_call_on(&comm->context, RCOLL_CALL_SIGNAL, awaited->wanted, awaited->signal, peer),
        &comm->context, peer};
}

int rcoll_window_await_signal(rcoll_window *window, int signal, uint64_t at_least, uint64_t *count)
{
    struct awaited_signal awaited = {window, signal, at_least, 0};
    struct rcoll_event *event = rcoll_call_begin(describe(&awaited).call, RCOLL_EVENT_CALL);
    if (!is_over(&awaited))
        rcoll_wait_until(is_over, describe, &awaited);
    rcoll_event_end(event);
    *count = awaited.count;
    return awaited.count >= at_least ? RCOLL_OK : rcoll_comm_outcome(window->comm);
}

int rcoll_window_test_signal(rcoll_window *window, int signal, uint64_t at_least, uint64_t *count)
{
    struct awaited_signal awaited = {window, signal, at_least, 0};
    struct rcoll_context *context = &window->comm->context;
    rcoll_poll();
    bool reached = is_reached(&awaited);
    *count = awaited.count;
    if (reached) {
        rcoll_end_test_loop();
        return RCOLL_OK;
    }
    if (rcoll_tested_in_vain(describe, &awaited, rcoll_context_senders_gone(context, RCOLL_ANY_SOURCE)))
        rcoll_context_peer_gone(context, RCOLL_ANY_SOURCE);
    return rcoll_comm_outcome(window->comm);
}
