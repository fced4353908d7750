/* The origin's side of a window: puts and flushes. */
#include "runtime/rma/window.h"

#include "runtime/base/numbers.h"
#include "runtime/memory/memory.h"
#include "runtime/message/demand.h"
#include "runtime/transport/shm/segment.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    MOST_PARCELS = 1024, /* of one window; a put that needs more waits */
    /* Up to here a blocking put is better copied than waited for, even from registered memory. */
    MOST_BYTES_COPIED = 8 << 10,
};

/* What a transport carries for a put: one write, or one message. */
struct parcel {
    struct rcoll_write write;
    struct rcoll_target *target;
    size_t *awaited; /* a count of the waiting call's parcels, or NULL */
};

/* A put or a flush in progress. */
struct errand {
    rcoll_window *window;
    struct rcoll_target *target;
    struct rcoll_call_record call;
    bool blocking;
    size_t parcels;
};

static struct rcoll_context *context_of(const rcoll_window *window)
{
    return &window->comm->context;
}

/* ---- Parcels ---- */

/* All windows share these, and at most MOST_PARCELS are kept. */
static struct rcoll_list spare_parcels = {&spare_parcels, &spare_parcels};
static int spare_count;

static void delivered(struct rcoll_outgoing *outgoing, int result)
{
    struct parcel *parcel = RCOLL_OWNER(outgoing, struct parcel, write.outgoing);
    struct rcoll_target *target = parcel->target;
    target->parcels--;
    target->window->parcels--;
    if (parcel->awaited)
        --*parcel->awaited;
    if (spare_count < MOST_PARCELS) {
        rcoll_list_prepend(&spare_parcels, &outgoing->link);
        spare_count++;
    } else {
        free(parcel);
    }
    if (result < 0)
        rcoll_context_peer_gone(context_of(target->window), target->peer);
}

void rcoll_free_spare_parcels(void)
{
    RCOLL_EACH (parcel, &spare_parcels, struct parcel, write.outgoing.link)
        free(parcel);
    rcoll_list_init(&spare_parcels);
    spare_count = 0;
}

static struct rcoll_wait describe(void *subject)
{
    const struct errand *errand = subject;
    return (struct rcoll_wait){errand->call, context_of(errand->window), errand->target->peer};
}

static struct rcoll_wait describe_crowding(void *subject)
{
    const rcoll_window *window = ((struct errand *)subject)->window;
    struct rcoll_wait wait = describe(subject);
    for (int rank = 0; rank < wait.context->size; rank++)
        if (window->targets[rank].parcels > 0)
            wait.peer = window->targets[rank].peer;
    return wait;
}

static bool has_room(void *subject)
{
    const rcoll_window *window = ((struct errand *)subject)->window;
    return window->parcels < MOST_PARCELS || context_of(window)->revoked;
}

/* NULL if the window has failed. */
static struct parcel *new_parcel(struct errand *errand, const void *data, size_t bytes)
{
    rcoll_window *window = errand->window;
    struct rcoll_context *context = context_of(window);
    if (!has_room(errand))
        rcoll_wait_until(has_room, describe_crowding, errand);
    if (!rcoll_peer_meet(errand->target->peer))
        rcoll_context_peer_gone(context, errand->target->peer);
    if (context->revoked)
        return NULL;

    struct parcel *parcel;
    if (spare_count > 0) {
        parcel = RCOLL_OWNER(spare_parcels.next, struct parcel, write.outgoing.link);
        rcoll_list_remove(&parcel->write.outgoing.link);
        spare_count--;
    } else if (!(parcel = malloc(sizeof *parcel))) {
        rcoll_context_revoke(context, rcoll_out_of_memory());
        return NULL;
    }
    *parcel = (struct parcel){.write.outgoing = {.data = data, .bytes = bytes, .done = delivered},
                              .target = errand->target,
                              .awaited = errand->blocking ? &errand->parcels : NULL};
    errand->parcels++;
    errand->target->parcels++;
    window->parcels++;
    return parcel;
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
        rcoll_segment_wake(rcoll_segment.seat_of[target->peer]);
}

/* The target always has a place for these, so they need none of its credits and no rendezvous. */
static void post(struct errand *errand, const char *data, size_t bytes, size_t offset, int signal)
{
    struct rcoll_target *target = errand->target;
    const struct rcoll_peer *to = &rcoll_peers[target->peer];
    size_t sent = 0;
    do {
        size_t part = rcoll_min(bytes - sent, to->eager_limit);
        struct parcel *parcel = new_parcel(errand, part ? data + sent : NULL, part);
        if (!parcel)
            return;
        parcel->write.outgoing.envelope =
            (struct rcoll_envelope){.context = context_of(errand->window)->id,
                                    .signature = offset + sent,
                                    .tag = sent + part == bytes ? signal : RCOLL_NO_SIGNAL,
                                    .rank = errand->window->comm->rank,
                                    .kind = RCOLL_KIND_PUT};
        target->posted = true;
        to->path->send(target->peer, &parcel->write.outgoing);
        sent += part;
    } while (sent < bytes);
}

static void write_across(struct errand *errand, const void *data, size_t bytes, size_t offset, int signal)
{
    struct rcoll_target *target = errand->target;
    const struct rcoll_window_descriptor *card = &target->card;
    bool rings = signal != RCOLL_NO_SIGNAL && card->first_bell;
    struct parcel *parcel = bytes > 0 || rings ? new_parcel(errand, data, bytes) : NULL;
    if (parcel) {
        struct rcoll_write *write = &parcel->write;
        if (!errand->blocking || bytes > MOST_BYTES_COPIED)
            write->outgoing.region = rcoll_region_find(data, bytes);
        write->address = card->address + offset;
        write->key = card->key;
        write->notification = rings ? (uint16_t)(card->first_bell + (uint32_t)signal) : 0;
        target->written = true;
        target->rung |= rings;
        rcoll_peers[target->peer].path->write(target->peer, write);
    }
    if (signal != RCOLL_NO_SIGNAL && !rings)
        post(errand, NULL, 0, 0, signal);
}

/* ---- Puts ---- */

static bool is_delivered(void *subject)
{
    return ((struct errand *)subject)->parcels == 0;
}

static int check_put(const void *data, size_t bytes, int to, size_t offset, const rcoll_window *window)
{
    int rc = rcoll_check_handle(window, "window");
    if (rc < 0 || (rc = rcoll_check_rank(window->comm, "target", to)) < 0 ||
        (bytes > 0 && (rc = rcoll_check_given(data, "data")) < 0))
        return rc;
    uint64_t room = window->targets[to].card.bytes;
    if (offset > room || bytes > room - offset)
        return rcoll_fail(RCOLL_ERR_ARGUMENT,
                          "a put of %zu bytes at offset %zu does not fit the %" PRIu64
                          " bytes of rank %d's window",
                          bytes, offset, room, to);
    return RCOLL_OK;
}

static int put(const void *data, size_t bytes, int to, size_t offset, const int *signal, bool blocking,
               rcoll_window *window)
{
    int rc = check_put(data, bytes, to, offset, window);
    if (rc < 0 || (signal && (rc = rcoll_check_signal(&window->targets[to], *signal)) < 0))
        return rc;
    rcoll_enter();
    if (context_of(window)->revoked || (bytes == 0 && !signal))
        return rcoll_leave(rcoll_window_outcome(window));
    struct rcoll_target *target = &window->targets[to];
    struct errand errand = {window, target,
                            rcoll_call_on(context_of(window), RCOLL_CALL_PUT, bytes, 0, target->peer),
                            blocking, 0};
    struct rcoll_event *event = rcoll_call_begin(errand.call, RCOLL_EVENT_CALL);
    rcoll_peers[target->peer].bytes_sent += bytes;
    rcoll_counters.bytes_sent += bytes;

    int number = signal ? *signal : RCOLL_NO_SIGNAL;
    if (target->memory)
        copy(target, data, bytes, offset, number);
    else if (target->card.address)
        write_across(&errand, data, bytes, offset, number);
    else
        post(&errand, data, bytes, offset, number);
    if (blocking && !is_delivered(&errand))
        rcoll_wait_until(is_delivered, describe, &errand);
    rcoll_event_end(event);
    return rcoll_progress_and_leave(rcoll_window_outcome(window));
}

int rcoll_put(const void *data, size_t bytes, int to, size_t offset, rcoll_window *window)
{
    return put(data, bytes, to, offset, NULL, true, window);
}

int rcoll_put_async(const void *data, size_t bytes, int to, size_t offset, rcoll_window *window)
{
    return put(data, bytes, to, offset, NULL, false, window);
}

int rcoll_put_signal(const void *data, size_t bytes, int to, size_t offset, int signal, rcoll_window *window)
{
    return put(data, bytes, to, offset, &signal, true, window);
}

int rcoll_put_signal_async(const void *data, size_t bytes, int to, size_t offset, int signal,
                           rcoll_window *window)
{
    return put(data, bytes, to, offset, &signal, false, window);
}

/* ---- Flushes ---- */

/* Writes are flushed by an empty one, which the target's device acknowledges, and messages by a question. */
static void begin_flush(struct errand *errand)
{
    struct rcoll_target *target = errand->target;
    struct parcel *parcel = target->written ? new_parcel(errand, NULL, 0) : NULL;
    if (parcel) {
        target->written = false;
        parcel->write.until_landed = true;
        rcoll_peers[target->peer].path->write(target->peer, &parcel->write);
    }
    if (target->posted && (parcel = new_parcel(errand, NULL, 0))) {
        target->posted = false;
        target->asked++;
        parcel->write.outgoing.envelope = (struct rcoll_envelope){.context = errand->call.context,
                                                                  .tag = RCOLL_FLUSH_ASK,
                                                                  .rank = errand->window->comm->rank,
                                                                  .kind = RCOLL_KIND_FLUSH};
        rcoll_peers[target->peer].path->send(target->peer, &parcel->write.outgoing);
    }
}

static bool is_idle(void *subject)
{
    return ((struct errand *)subject)->target->parcels == 0;
}

/* Even after a failure, the program's data is its own again only when the transport has let go of it. */
static bool is_flushed(void *subject)
{
    const struct errand *errand = subject;
    const struct rcoll_target *target = errand->target;
    bool answered = target->heard == target->asked;
    if (!answered && !rcoll_peers[target->peer].connected)
        rcoll_context_peer_gone(context_of(errand->window), target->peer);
    return is_idle(subject) && (answered || context_of(errand->window)->revoked);
}

static struct errand flush_errand(rcoll_window *window, int rank)
{
    struct rcoll_target *target = &window->targets[rank];
    return (struct errand){window, target,
                           rcoll_call_on(context_of(window), RCOLL_CALL_FLUSH, 0, 0, target->peer), false, 0};
}

static void await_each(rcoll_window *window, int first, int end, bool (*ready)(void *errand))
{
    for (int rank = first; rank < end; rank++) {
        struct errand errand = flush_errand(window, rank);
        if (!ready(&errand))
            rcoll_wait_until(ready, describe, &errand);
    }
}

int rcoll_window_flush_ranks(rcoll_window *window, int first, int end)
{
    for (int rank = first; rank < end; rank++) {
        struct errand errand = flush_errand(window, rank);
        begin_flush(&errand);
    }
    /* Sequentially consistent: copies must be out before whatever the program does next. */
    atomic_thread_fence(memory_order_seq_cst);
    await_each(window, first, end, is_flushed);
    return rcoll_window_outcome(window);
}

void rcoll_window_drain(rcoll_window *window)
{
    await_each(window, 0, context_of(window)->size, is_idle);
}

static int flush(rcoll_window *window, int first, int end, int peer)
{
    rcoll_enter();
    struct rcoll_call_record call = rcoll_call_on(context_of(window), RCOLL_CALL_FLUSH, 0, 0, peer);
    struct rcoll_event *event = rcoll_call_begin(call, RCOLL_EVENT_CALL);
    /* Copies never wait, so without this a program could stream to a dead neighbour for ever. */
    if (window->parcels == 0)
        rcoll_poll();
    int rc = rcoll_window_flush_ranks(window, first, end);
    rcoll_event_end(event);
    return rcoll_leave(rc);
}

int rcoll_flush(int to, rcoll_window *window)
{
    int rc = rcoll_check_handle(window, "window");
    if (rc < 0 || (rc = rcoll_check_rank(window->comm, "target", to)) < 0)
        return rc;
    return flush(window, to, to + 1, window->targets[to].peer);
}

int rcoll_flush_all(rcoll_window *window)
{
    int rc = rcoll_check_handle(window, "window");
    return rc < 0 ? rc : flush(window, 0, context_of(window)->size, RCOLL_NOBODY);
}
