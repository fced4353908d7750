/* The origin's side of a window: puts and flushes. */
#include "runtime/rma/window.h"

#include "runtime/base/counters.h"
#include "runtime/base/numbers.h"
#include "runtime/memory/memory.h"
#include "runtime/message/active.h"
#include "runtime/transport/shm/segment.h"

#include <stdlib.h>

enum {
    MOST_FRAGMENTS = 1024, /* of one window; a put that needs more waits */
    /* Up to here a blocking put is better copied than waited for, even from registered memory. */
    MOST_BYTES_COPIED = 8 << 10,
};

/* What a transport carries for a put: one write, or one message. */
struct fragment {
    struct rcoll_write write;
    struct rcoll_target *target;
    size_t *awaited; /* a count of the waiting call's fragments, or NULL */
};

/* A put or a flush in progress. */
struct operation {
    rcoll_window *window;
    struct rcoll_target *target;
    struct rcoll_call_record call;
    bool blocking;
    size_t fragments;
};

static struct rcoll_context *context_of(const rcoll_window *window)
{
    return &window->comm->context;
}

/* ---- Fragments ---- */

/* All windows share these, and at most MOST_FRAGMENTS are kept. */
static struct {
    struct rcoll_list fragments;
    int count;
} spares;

static void delivered(struct rcoll_outgoing *outgoing, int result)
{
    struct fragment *fragment = RCOLL_OWNER(outgoing, struct fragment, write.outgoing);
    struct rcoll_target *target = fragment->target;
    rcoll_count_long_operations(-1);
    target->fragments--;
    target->window->fragments--;
    if (fragment->awaited)
        --*fragment->awaited;
    if (spares.count < MOST_FRAGMENTS) {
        rcoll_list_prepend(&spares.fragments, &outgoing->link);
        spares.count++;
    } else {
        free(fragment);
    }
    if (result < 0)
        rcoll_context_peer_gone(context_of(target->window), target->peer);
}

void rcoll_puts_open(void)
{
    rcoll_list_init(&spares.fragments);
    spares.count = 0;
}

void rcoll_puts_close(void)
{
    RCOLL_EACH (fragment, &spares.fragments, struct fragment, write.outgoing.link)
        free(fragment);
    rcoll_puts_open();
}

static struct rcoll_wait describe(void *subject)
{
    const struct operation *operation = subject;
    return (struct rcoll_wait){operation->call, context_of(operation->window), operation->target->peer};
}

static struct rcoll_wait describe_lack_of_room(void *subject)
{
    const rcoll_window *window = ((struct operation *)subject)->window;
    struct rcoll_wait wait = describe(subject);
    for (int rank = 0; rank < wait.context->size; rank++)
        if (window->targets[rank].fragments > 0)
            wait.peer = window->targets[rank].peer;
    return wait;
}

static bool has_room(void *subject)
{
    const rcoll_window *window = ((struct operation *)subject)->window;
    return window->fragments < MOST_FRAGMENTS || context_of(window)->revoked;
}

/* NULL if the window has failed. */
static struct fragment *new_fragment(struct operation *operation, const void *data, size_t bytes)
{
    rcoll_window *window = operation->window;
    struct rcoll_context *context = context_of(window);
    if (!has_room(operation))
        rcoll_wait_until(has_room, describe_lack_of_room, operation);
    if (!rcoll_peer_connect(operation->target->peer))
        rcoll_context_peer_gone(context, operation->target->peer);
    if (context->revoked)
        return NULL;

    struct fragment *fragment;
    if (spares.count > 0) {
        fragment = RCOLL_OWNER(spares.fragments.next, struct fragment, write.outgoing.link);
        rcoll_list_remove(&fragment->write.outgoing.link);
        spares.count--;
    } else if (!(fragment = malloc(sizeof *fragment))) {
        rcoll_context_revoke(context, rcoll_out_of_memory());
        return NULL;
    }
    *fragment = (struct fragment){
        .write.outgoing = {.buffer = {.base = (void *)data, .bytes = bytes}, .done = delivered},
        .target = operation->target,
        .awaited = operation->blocking ? &operation->fragments : NULL};
    operation->fragments++;
    operation->target->fragments++;
    window->fragments++;
    rcoll_count_long_operations(1);
    return fragment;
}

/* ---- The three routes ---- */

static void copy(const struct rcoll_target *target, const void *data, size_t bytes, size_t offset, int signal)
{
    if (bytes > 0)
        memmove(target->memory + offset, data, bytes);
    if (signal == RCOLL_NO_SIGNAL)
        return;
    rcoll_signal_add(&target->signals[signal]);
    if (target != target->window->mine)
        rcoll_segment_wake(rcoll_segment.sleeping_callers, rcoll_segment.local_rank_of[target->peer]);
}

/* A long put goes as eager fragments and not as one rendezvous, so that puts land in order. */
static void send_as_messages(struct operation *operation, const char *data, size_t bytes, size_t offset,
                             int signal)
{
    struct rcoll_target *target = operation->target;
    size_t eager_limit = rcoll_peer_eager_limit(target->peer);
    size_t sent = 0;
    do {
        size_t part = rcoll_min(bytes - sent, eager_limit);
        struct fragment *fragment = new_fragment(operation, part ? data + sent : NULL, part);
        if (!fragment)
            return;
        fragment->write.outgoing.envelope =
            (struct rcoll_envelope){.context = context_of(operation->window)->id,
                                    .offset = offset + sent,
                                    .signal = sent + part == bytes ? signal : RCOLL_NO_SIGNAL,
                                    .rank = operation->window->comm->rank,
                                    .kind = RCOLL_KIND_PUT};
        target->posted = true;
        rcoll_active_start(target->peer, &fragment->write.outgoing);
        sent += part;
    } while (sent < bytes);
}

static void write_directly(struct operation *operation, const void *data, size_t bytes, size_t offset,
                           int signal)
{
    struct rcoll_target *target = operation->target;
    const struct rcoll_window_descriptor *descriptor = &target->descriptor;
    bool notifies = signal != RCOLL_NO_SIGNAL && descriptor->first_notification;
    struct fragment *fragment = bytes > 0 || notifies ? new_fragment(operation, data, bytes) : NULL;
    if (fragment) {
        struct rcoll_write *write = &fragment->write;
        if (!operation->blocking || bytes > MOST_BYTES_COPIED)
            rcoll_buffer_find_region(&write->outgoing.buffer);
        write->address = descriptor->address + offset;
        write->key = descriptor->key;
        write->notification = notifies ? (uint16_t)(descriptor->first_notification + (uint32_t)signal) : 0;
        target->written = true;
        target->notified |= notifies;
        rcoll_peer_transport(target->peer)->write(target->peer, write);
    }
    if (signal != RCOLL_NO_SIGNAL && !notifies)
        send_as_messages(operation, NULL, 0, 0, signal);
}

/* ---- Puts ---- */

static bool is_delivered(void *subject)
{
    return ((struct operation *)subject)->fragments == 0;
}

int rcoll_window_put(rcoll_window *window, const void *data, size_t bytes, int to, size_t offset, int signal,
                     bool blocking)
{
    if (context_of(window)->revoked || (bytes == 0 && signal == RCOLL_NO_SIGNAL))
        return rcoll_comm_outcome(window->comm);
    struct rcoll_target *target = &window->targets[to];
    struct operation operation = {window, target,
                                  rcoll_call_on(context_of(window), RCOLL_CALL_PUT, bytes, 0, target->peer),
                                  blocking, 0};
    struct rcoll_event *event = rcoll_call_begin(operation.call, RCOLL_EVENT_CALL);
    rcoll_peer_traffic(target->peer)->bytes_sent += bytes;
    rcoll_counters.bytes_sent += bytes;

    if (target->memory)
        copy(target, data, bytes, offset, signal);
    else if (target->descriptor.address)
        write_directly(&operation, data, bytes, offset, signal);
    else
        send_as_messages(&operation, data, bytes, offset, signal);
    if (blocking && !is_delivered(&operation))
        rcoll_wait_until(is_delivered, describe, &operation);
    rcoll_event_end(event);
    return rcoll_comm_outcome(window->comm);
}

/* ---- Flushes ---- */

/* Writes are flushed by the target's device, and messages by a request and its reply. */
static void begin_flush(struct operation *operation)
{
    struct rcoll_target *target = operation->target;
    struct fragment *fragment = target->written ? new_fragment(operation, NULL, 0) : NULL;
    if (fragment) {
        target->written = false;
        fragment->write.until_landed = true;
        rcoll_peer_transport(target->peer)->write(target->peer, &fragment->write);
    }
    if (target->posted && (fragment = new_fragment(operation, NULL, 0))) {
        target->posted = false;
        target->flushes_sent++;
        fragment->write.outgoing.envelope = (struct rcoll_envelope){.context = operation->call.context,
                                                                    .rank = operation->window->comm->rank,
                                                                    .kind = RCOLL_KIND_FLUSH};
        rcoll_active_start(target->peer, &fragment->write.outgoing);
    }
}

static bool is_idle(void *subject)
{
    return ((struct operation *)subject)->target->fragments == 0;
}

/* Even after a failure, the program's data is its own again only when the transport has let go of it. */
static bool is_flushed(void *subject)
{
    const struct operation *operation = subject;
    const struct rcoll_target *target = operation->target;
    bool answered = target->flushes_answered == target->flushes_sent;
    if (!answered && !rcoll_peer_is_connected(target->peer))
        rcoll_context_peer_gone(context_of(operation->window), target->peer);
    return is_idle(subject) && (answered || context_of(operation->window)->revoked);
}

static struct operation flush_operation(rcoll_window *window, int rank)
{
    struct rcoll_target *target = &window->targets[rank];
    return (struct operation){
        window, target, rcoll_call_on(context_of(window), RCOLL_CALL_FLUSH, 0, 0, target->peer), false, 0};
}

static void await_each(rcoll_window *window, int first, int end, bool (*ready)(void *operation))
{
    for (int rank = first; rank < end; rank++) {
        struct operation operation = flush_operation(window, rank);
        if (!ready(&operation))
            rcoll_wait_until(ready, describe, &operation);
    }
}

int rcoll_window_flush(rcoll_window *window, int first, int end)
{
    for (int rank = first; rank < end; rank++) {
        struct operation operation = flush_operation(window, rank);
        begin_flush(&operation);
    }
    /* Sequentially consistent: copies must be out before whatever the program does next. */
    atomic_thread_fence(memory_order_seq_cst);
    await_each(window, first, end, is_flushed);
    return rcoll_comm_outcome(window->comm);
}

void rcoll_window_drain(rcoll_window *window)
{
    await_each(window, 0, context_of(window)->size, is_idle);
}
