/* The receiving side: delivers messages, and answers each request to send (RTS) with a clear to send (CTS)
 * for each part of its data. wire.h describes the protocol. */
#include "runtime/base/counters.h"
#include "runtime/base/numbers.h"
#include "runtime/transport/rdma/private.h"

#include "rcoll.h"

/* What a sink's `state` holds for a rendezvous: the id of its RTS, and the bytes that CTSs have covered. */
enum { RTS_ID, CLEARED_BYTES };

/* A part that is written straight into a sink is kept short enough to show progress, and to be striped over
 * the rails. */
enum { MAX_DIRECT_PART = 1 << 20, MIN_DIRECT_PART = 32 << 10 };

enum { CTS_BATCH = 3 };

static struct rdma_target_buffer *target_at(struct rdma_peer *peer, unsigned index)
{
    return &peer->targets[(peer->first_target + index) % RDMA_WINDOW];
}

static struct rcoll_sink *first_of(const struct rcoll_list *list)
{
    return rcoll_list_empty(list) ? NULL : RCOLL_OWNER(list->next, struct rcoll_sink, link);
}

static void copy_to_sink(struct rcoll_sink *sink, size_t offset, const void *fragment, size_t bytes)
{
    if (!sink->consume && offset < sink->buffer.bytes)
        rcoll_counters.rdma_bytes_copied += rcoll_min(bytes, sink->buffer.bytes - offset);
    rcoll_sink_put(sink, offset, fragment, bytes);
}

/* ---- Sending CTSs ---- */

static struct rdma_endpoint *next_rail(const struct rdma_peer *peer)
{
    return peer->endpoints[peer->last_rail < peer->top_rail ? peer->last_rail + 1 : 0];
}

static size_t direct_part_bytes(const struct rdma_peer *peer, size_t whole)
{
    size_t rails = (size_t)peer->top_rail + 1;
    size_t parts = rcoll_round_up(rcoll_divide_up(whole, MAX_DIRECT_PART), rails);
    return rcoll_round_up(rcoll_divide_up(whole, parts), MIN_DIRECT_PART);
}

/* Half of the chunks are reserved for peers that hold fewer than two. */
static bool may_stage(const struct rdma_peer *peer, const struct rdma_queues *queues)
{
    size_t free_chunks = (size_t)__builtin_popcountll(queues->recv_chunks.free);
    return free_chunks > (peer->target_count < 2 ? 0 : queues->sizes.recv_chunks / 2);
}

/* Chooses the target buffer for the next part of a sink: the sink itself, a chunk, or the receive queue. The
 * receive queue is always available, so senders that are busy elsewhere cannot hold up others by occupying
 * every chunk. */
static bool choose_target(struct rdma_peer *peer, struct rcoll_sink *sink, struct rdma_cts *cts)
{
    struct rdma_endpoint *ep = next_rail(peer);
    struct rdma_queues *queues = &ep->port->queues;
    const struct ibv_mr *mr = rdma_region_mr(sink->buffer.region, ep->port);
    size_t offset = sink->state[CLEARED_BYTES];
    size_t most = queues->sizes.chunk_bytes;
    struct rdma_target_buffer target = {.sink = sink, .offset = offset, .ep = ep};

    if (mr && sink->buffer.region->writable && rcoll_sink_is_contiguous(sink)) {
        most = direct_part_bytes(peer, sink->buffer.bytes);
        cts->address = (uintptr_t)sink->buffer.base + offset;
        cts->key = mr->rkey;
    } else if (may_stage(peer, queues)) {
        target.chunk = rdma_pool_get(&queues->recv_chunks);
        cts->address = (uintptr_t)target.chunk;
        cts->key = queues->remote_mr->rkey;
    } else if (peer->target_count == 0) {
        target.ep = peer->endpoints[0];
        target.by_send = true;
    } else {
        return false;
    }
    target.bytes = rcoll_min(most, sink->buffer.bytes - offset);
    target.last = offset + target.bytes == sink->buffer.bytes;
    *target_at(peer, peer->target_count++) = target;
    sink->state[CLEARED_BYTES] += target.bytes;
    peer->last_rail = ep->rail;

    cts->bytes = (uint32_t)target.bytes;
    cts->rail = (uint8_t)target.ep->rail;
    cts->last = target.last;
    cts->by_send = target.by_send;
    return true;
}

/* Sends CTSs, but only once the window has room for several in one message. The rest of the window keeps the
 * wire busy meanwhile. */
bool rcoll_rdma_post_cts(struct rdma_peer *peer)
{
    struct rdma_cts cts_list[RDMA_WINDOW];
    if (rcoll_list_empty(&peer->needing_cts) || RDMA_WINDOW - peer->target_count < CTS_BATCH ||
        rcoll_rdma.phase == RDMA_CLOSING ||
        !rcoll_rdma_can_send(peer->endpoints[0], RDMA_CTS, sizeof cts_list))
        return false;

    size_t count = 0;
    struct rcoll_sink *empty = NULL;
    while (!empty && count < RDMA_WINDOW && peer->target_count < RDMA_WINDOW) {
        struct rcoll_sink *sink = first_of(&peer->needing_cts);
        if (!sink)
            break;
        cts_list[count] = (struct rdma_cts){.rts_id = (uint32_t)sink->state[RTS_ID], .last = true};
        if (sink->buffer.bytes == 0)
            empty = sink;
        else if (!choose_target(peer, sink, &cts_list[count]))
            break;
        if (cts_list[count++].last)
            rcoll_list_remove(&sink->link);
    }
    if (count == 0)
        return false;
    struct rdma_full_header head = {.header.kind = RDMA_CTS};
    struct rcoll_buffer data = {.base = cts_list, .bytes = count * sizeof *cts_list};
    rcoll_rdma_post_send(peer->endpoints[0], &head, &data, 0, data.bytes);
    if (empty)
        empty->done(empty, RCOLL_OK);
    return true;
}

void rcoll_rdma_clear_to_send(int rank, struct rcoll_rts rts, struct rcoll_sink *sink)
{
    struct rdma_peer *peer = rcoll_rdma.peers[rank];
    sink->state[RTS_ID] = rts.id;
    sink->state[CLEARED_BYTES] = 0;
    rcoll_list_append(&peer->needing_cts, &sink->link);
    rcoll_rdma_post_queued(peer);
}

/* ---- Delivering. These return NULL, or what the peer did wrong. ---- */

/* Nothing orders one rail with another, so a part that arrives early waits for those before it. */
static void deliver_arrived(struct rdma_peer *peer)
{
    while (peer->target_count > 0 && target_at(peer, 0)->arrived) {
        struct rdma_target_buffer target = *target_at(peer, 0);
        if (target.chunk) {
            copy_to_sink(target.sink, target.offset, target.chunk, target.bytes);
            rdma_pool_put(&target.ep->port->queues.recv_chunks, target.chunk);
        }
        peer->first_target = (peer->first_target + 1) % RDMA_WINDOW;
        peer->target_count--;
        if (target.last)
            target.sink->done(target.sink, RCOLL_OK);
    }
}

static const char *on_write_done(struct rdma_endpoint *ep)
{
    for (unsigned index = 0; index < ep->peer->target_count; index++) {
        struct rdma_target_buffer *target = target_at(ep->peer, index);
        if (target->ep == ep && !target->arrived && !target->by_send) {
            target->arrived = true;
            deliver_arrived(ep->peer);
            return NULL;
        }
    }
    return "a write that matches no CTS";
}

static bool is_next_fragment(size_t bytes, size_t left)
{
    return bytes == left || (bytes < left && bytes % RCOLL_FRAGMENT_UNIT == 0);
}

static const char *on_data(struct rdma_peer *peer, const struct rdma_message *message)
{
    struct rdma_target_buffer *target = target_at(peer, 0);
    if (peer->target_count == 0 || !target->by_send ||
        !is_next_fragment(message->bytes, target->bytes - target->received))
        return "data that matches no CTS";
    copy_to_sink(target->sink, target->offset + target->received, message->data, message->bytes);
    target->received += message->bytes;
    target->arrived = target->received == target->bytes;
    deliver_arrived(peer);
    return NULL;
}

static const char *on_eager_data(struct rdma_peer *peer, const struct rdma_message *message)
{
    struct rcoll_sink *sink = peer->eager_sink;
    if (!is_next_fragment(message->bytes, peer->eager_bytes - peer->eager_received))
        return "a fragment that does not fit its message";
    if (sink)
        copy_to_sink(sink, peer->eager_received, message->data, message->bytes);
    peer->eager_received += message->bytes;
    if (sink && peer->eager_received == peer->eager_bytes) {
        peer->eager_sink = NULL;
        sink->done(sink, RCOLL_OK);
    }
    return NULL;
}

static const char *on_envelope(struct rdma_peer *peer, const struct rdma_message *message)
{
    const struct rdma_full_header *head = &message->head;
    if (peer->eager_received != peer->eager_bytes)
        return "an envelope in the middle of a message";
    if (head->header.kind == RDMA_RTS) {
        rcoll_rdma.upcalls->rts_arrived(peer->rank, &head->envelope, head->rendezvous_bytes,
                                        (struct rcoll_rts){.id = head->header.value});
        return NULL;
    }
    peer->eager_received = 0;
    peer->eager_bytes = head->header.value;
    peer->eager_sink = rcoll_rdma.upcalls->arrived(peer->rank, &head->envelope, peer->eager_bytes);
    return on_eager_data(peer, message);
}

static const char *on_cts_list(struct rdma_peer *peer, const struct rdma_message *message)
{
    const char *fault = NULL;
    for (size_t at = 0; at < message->bytes && !fault; at += sizeof(struct rdma_cts))
        fault = rcoll_rdma_on_cts(peer, rdma_cts_at(message, at));
    return fault;
}

const char *rcoll_rdma_deliver(struct rdma_endpoint *ep, const struct rdma_message *message)
{
    if (message->head.header.kind == RDMA_WRITE_DONE && message->head.header.value != 0) {
        rcoll_rdma.upcalls->notified(ep->peer->rank, (uint16_t)message->head.header.value);
        return NULL;
    }
    if (message->head.header.kind == RDMA_WRITE_DONE)
        return on_write_done(ep);
    if (ep->rail != 0)
        return "a message on a rail that is for writes";
    switch (message->head.header.kind) {
    case RDMA_EAGER_MORE: return on_eager_data(ep->peer, message);
    case RDMA_DATA: return on_data(ep->peer, message);
    case RDMA_CTS: return on_cts_list(ep->peer, message);
    default: return on_envelope(ep->peer, message);
    }
}

/* ---- A lost peer ---- */

void rcoll_rdma_free_targets(struct rdma_peer *peer)
{
    for (unsigned index = 0; index < peer->target_count; index++) {
        const struct rdma_target_buffer *target = target_at(peer, index);
        if (target->chunk)
            rdma_pool_put(&target->ep->port->queues.recv_chunks, target->chunk);
    }
}

void rcoll_rdma_fail_sinks(struct rdma_peer *peer)
{
    if (peer->eager_sink)
        peer->eager_sink->done(peer->eager_sink, RCOLL_ERR_PEER);
    peer->eager_sink = NULL;
    for (unsigned index = 0; index < peer->target_count; index++) {
        const struct rdma_target_buffer *target = target_at(peer, index);
        if (target->last)
            target->sink->done(target->sink, RCOLL_ERR_PEER);
    }
    peer->target_count = 0;
    for (struct rcoll_sink *sink; (sink = first_of(&peer->needing_cts));) {
        rcoll_list_remove(&sink->link);
        sink->done(sink, RCOLL_ERR_PEER);
    }
}
