/* The receiving side of a rendezvous. It cuts the data into parts, and gives each a target buffer. A part is
 * fetched by an RDMA read if the sender has offered its memory, and is otherwise asked for with a clear to
 * send (CTS). wire.h describes the protocol. */
#include "runtime/base/numbers.h"
#include "runtime/memory/cache.h"
#include "runtime/transport/rdma/private.h"

#include "rcoll.h"

/* A part that goes straight into a sink is kept short enough to show progress, and to be striped over the
 * rails. */
enum { MAX_DIRECT_PART = 1 << 20, MIN_DIRECT_PART = 32 << 10 };

enum { CTS_BATCH = 3 };

static struct rcoll_rts rts_of(const struct rcoll_sink *sink)
{
    struct rcoll_rts rts;
    static_assert(sizeof rts <= sizeof sink->state, "a sink keeps its RTS in its state");
    memcpy(&rts, sink->state, sizeof rts);
    return rts;
}

static struct rdma_target_buffer *target_at(struct rdma_peer *peer, unsigned index)
{
    return &peer->targets[(peer->first_target + index) % RDMA_WINDOW];
}

static void finish(struct rcoll_sink *sink, int result)
{
    rcoll_list_remove(&sink->link);
    rcoll_cache_release(&sink->buffer);
    sink->done(sink, result);
}

/* ---- Choosing target buffers ---- */

/* How many rails the parts of a message may take. */
static int rails_for(const struct rdma_peer *peer, const struct rcoll_sink *sink)
{
    int offered = rdma_key_count(rts_of(sink));
    return offered > 0 && offered <= peer->top_rail ? offered : peer->top_rail + 1;
}

/* The main rail is the lowest that is left, so it starts each round. */
static struct rdma_endpoint *next_rail(const struct rdma_peer *peer, const struct rcoll_sink *sink)
{
    for (int rail = peer->last_rail + 1; rail < rails_for(peer, sink); rail++)
        if (!peer->endpoints[rail]->lost)
            return peer->endpoints[rail];
    return rdma_main_endpoint(peer);
}

static size_t direct_part_bytes(size_t whole, int rails)
{
    size_t parts = rcoll_round_up(rcoll_divide_up(whole, MAX_DIRECT_PART), (size_t)rails);
    return rcoll_round_up(rcoll_divide_up(whole, parts), MIN_DIRECT_PART);
}

/* Half of the chunks are reserved for peers that hold fewer than two. */
static bool may_stage(const struct rdma_peer *peer, const struct rdma_queues *queues)
{
    size_t free_chunks = (size_t)__builtin_popcountll(queues->recv_chunks.free);
    return free_chunks > (peer->target_count < 2 ? 0 : queues->sizes.recv_chunks / 2);
}

/* Adds the target buffer for the next part of a sink: the sink itself, or a chunk. If there is neither, it
 * returns NULL, or with `or_by_send` takes the receive queue. That is always available, so senders that are
 * busy elsewhere cannot hold up others by occupying every chunk. */
static struct rdma_target_buffer *add_target(struct rdma_peer *peer, struct rcoll_sink *sink, bool or_by_send)
{
    struct rdma_endpoint *ep = next_rail(peer, sink);
    struct rdma_queues *queues = &ep->port->queues;
    size_t whole = sink->buffer.bytes;
    size_t most = rdma_staged_bytes(ep->port, whole);
    struct rdma_target_buffer target = {.sink = sink, .offset = peer->assigned_bytes, .ep = ep};

    target.mr = rdma_region_mr(sink->buffer.region, ep->port);
    if (target.mr && sink->buffer.region->writable && rcoll_sink_is_contiguous(sink)) {
        most = rcoll_min(direct_part_bytes(whole, rails_for(peer, sink)), ep->port->longest_write);
        target.address = (char *)sink->buffer.base + target.offset;
    } else if (may_stage(peer, queues)) {
        target.mr = queues->recv_mr;
        target.address = rdma_pool_get(&queues->recv_chunks);
        target.staged = true;
    } else if (or_by_send) {
        target.ep = peer->endpoints[0];
        target.by_send = true;
    } else {
        return NULL;
    }
    target.bytes = rcoll_min(most, whole - target.offset);
    target.last = target.offset + target.bytes == whole;
    peer->assigned_bytes = target.last ? 0 : target.offset + target.bytes;
    peer->last_rail = ep->rail;
    if (target.last)
        rcoll_list_remove(&sink->link);
    struct rdma_target_buffer *place = target_at(peer, peer->target_count++);
    *place = target;
    return place;
}

/* ---- Asking for the data. These return whether they could post anything. ---- */

/* Sends CTSs, but only once the window has room for several in one message. The rest of the window keeps the
 * wire busy meanwhile. */
static bool post_cts(struct rdma_peer *peer)
{
    struct rdma_cts cts_list[RDMA_WINDOW];
    if (RDMA_WINDOW - peer->target_count < CTS_BATCH ||
        !rcoll_rdma_can_send(rdma_main_endpoint(peer), RDMA_CTS, sizeof cts_list))
        return false;

    size_t count = 0;
    while (count < RDMA_WINDOW && peer->target_count < RDMA_WINDOW) {
        struct rcoll_sink *sink = RCOLL_FIRST(&peer->needing_targets, struct rcoll_sink, link);
        if (!sink || (count > 0 && rdma_key_count(rts_of(sink)) > 0))
            break;
        const struct rdma_target_buffer *target = add_target(peer, sink, peer->target_count == 0);
        if (!target)
            break;
        cts_list[count++] = (struct rdma_cts){
            .offset = target->offset,
            .address = (uintptr_t)target->address,
            .key = target->by_send ? 0 : target->mr->rkey,
            .rts_id = (uint32_t)rts_of(sink).id,
            .bytes = (uint32_t)target->bytes,
            .rail = (uint8_t)target->ep->rail,
            .last = target->last,
            .by_send = target->by_send,
        };
    }
    if (count == 0)
        return false;
    struct rdma_full_header head = {.header.kind = RDMA_CTS};
    struct rcoll_buffer data = {.base = cts_list, .bytes = count * sizeof *cts_list};
    rcoll_rdma_post_send(rdma_main_endpoint(peer), &head, &data, 0, data.bytes);
    return true;
}

static bool post_read(struct rdma_peer *peer, struct rcoll_sink *sink)
{
    struct rdma_endpoint *ep = next_rail(peer, sink);
    if (peer->target_count == RDMA_WINDOW || !rcoll_rdma_can_read(ep))
        return false;
    /* The sender has offered keys only for rails that are lost. A CTS must not overtake a read. */
    if (ep->rail >= rdma_key_count(rts_of(sink)))
        return peer->target_count == 0 && post_cts(peer);
    struct rdma_target_buffer *target = add_target(peer, sink, false);
    if (target) {
        struct rcoll_rts rts = rts_of(sink);
        target->by_read = true;
        rcoll_rdma_post_read(target, rts.address + target->offset, rts.keys[ep->rail]);
        return true;
    }
    if (peer->target_count > 0)
        return false;
    /* A staged read frees its chunk whatever its sender is doing. So wait for a chunk if such a read is under
     * way, and otherwise ask for the data in messages. */
    if (ep->port->queues.staged_reads == 0)
        return post_cts(peer);
    if (rcoll_list_empty(&peer->chunk_wait))
        rcoll_list_append(&ep->port->queues.chunk_waiters, &peer->chunk_wait);
    return false;
}

/* A peer joins the queue again only if there is no chunk and one is sure to come, which ends the loop. */
void rcoll_rdma_resume_chunk_waiters(struct rdma_port *port)
{
    struct rdma_queues *queues = &port->queues;
    while (queues->pd && !rcoll_list_empty(&queues->chunk_waiters) &&
           (queues->recv_chunks.free || queues->staged_reads == 0)) {
        struct rdma_peer *peer = RCOLL_OWNER(queues->chunk_waiters.next, struct rdma_peer, chunk_wait);
        rcoll_list_remove(&peer->chunk_wait);
        rcoll_rdma_post_queued(peer);
    }
}

/* The receive is done only once its FIN is on the way, as its caller may then compute for a long time. */
static bool post_fin(struct rdma_peer *peer)
{
    struct rcoll_sink *sink = RCOLL_FIRST(&peer->needing_fin, struct rcoll_sink, link);
    if (!sink || !rcoll_rdma_post_plain(rdma_main_endpoint(peer), RDMA_FIN, (uint32_t)rts_of(sink).id))
        return false;
    finish(sink, RCOLL_OK);
    return true;
}

bool rcoll_rdma_advance_sinks(struct rdma_peer *peer)
{
    if (rcoll_rdma.phase == RDMA_CLOSING)
        return false;
    if (post_fin(peer))
        return true;
    struct rcoll_sink *sink = RCOLL_FIRST(&peer->needing_targets, struct rcoll_sink, link);
    if (!sink)
        return false;
    return rdma_key_count(rts_of(sink)) > 0 ? post_read(peer, sink) : post_cts(peer);
}

void rcoll_rdma_clear_to_send(int rank, struct rcoll_rts rts, struct rcoll_sink *sink)
{
    struct rdma_peer *peer = rdma_peer_of(rank);
    memcpy(sink->state, &rts, sizeof rts);
    if (sink->buffer.bytes >= RDMA_MIN_CACHED && rcoll_sink_is_contiguous(sink))
        rcoll_cache_hold(&sink->buffer, true);
    rcoll_list_append(sink->buffer.bytes > 0 ? &peer->needing_targets : &peer->needing_fin, &sink->link);
    rcoll_rdma_post_queued(peer);
}

/* ---- Parts that arrive. Those that return text return NULL, or what the peer did wrong. ---- */

/* Nothing orders one rail with another, so a part that arrives early waits for those before it. */
void rcoll_rdma_target_filled(struct rdma_peer *peer, struct rdma_target_buffer *filled)
{
    filled->arrived = true;
    while (peer->target_count > 0 && target_at(peer, 0)->arrived) {
        struct rdma_target_buffer target = *target_at(peer, 0);
        if (target.staged) {
            rcoll_rdma_copy_to_sink(target.sink, target.offset, target.address, target.bytes);
            rdma_pool_put(&target.ep->port->queues.recv_chunks, target.address);
        }
        peer->first_target = (peer->first_target + 1) % RDMA_WINDOW;
        peer->target_count--;
        if (target.last && target.by_read)
            rcoll_list_append(&peer->needing_fin, &target.sink->link);
        else if (target.last)
            finish(target.sink, RCOLL_OK);
    }
}

const char *rcoll_rdma_on_write_done(struct rdma_endpoint *ep)
{
    for (unsigned index = 0; index < ep->peer->target_count; index++) {
        struct rdma_target_buffer *target = target_at(ep->peer, index);
        if (target->ep == ep && !target->arrived && !target->by_send && !target->by_read) {
            rcoll_rdma_target_filled(ep->peer, target);
            return NULL;
        }
    }
    return "a write that matches no CTS";
}

const char *rcoll_rdma_on_data(struct rdma_peer *peer, const struct rdma_message *message)
{
    struct rdma_target_buffer *target = target_at(peer, 0);
    if (peer->target_count == 0 || !target->by_send ||
        !rdma_is_next_fragment(message->bytes, target->bytes - target->received))
        return "data that matches no CTS";
    rcoll_rdma_copy_to_sink(target->sink, target->offset + target->received, message->data, message->bytes);
    target->received += message->bytes;
    if (target->received == target->bytes)
        rcoll_rdma_target_filled(peer, target);
    return NULL;
}

/* ---- A lost peer ---- */

void rcoll_rdma_free_targets(struct rdma_peer *peer)
{
    rcoll_list_remove(&peer->chunk_wait);
    for (unsigned index = 0; index < peer->target_count; index++) {
        const struct rdma_target_buffer *target = target_at(peer, index);
        if (target->staged)
            rdma_pool_put(&target->ep->port->queues.recv_chunks, target->address);
    }
}

void rcoll_rdma_fail_sinks(struct rdma_peer *peer)
{
    if (peer->eager_sink)
        peer->eager_sink->done(peer->eager_sink, RCOLL_ERR_PEER);
    peer->eager_sink = NULL;
    for (unsigned index = 0; index < peer->target_count; index++)
        if (target_at(peer, index)->last)
            finish(target_at(peer, index)->sink, RCOLL_ERR_PEER);
    peer->target_count = 0;
    for (struct rcoll_sink *sink; (sink = RCOLL_FIRST(&peer->needing_targets, struct rcoll_sink, link));)
        finish(sink, RCOLL_ERR_PEER);
    for (struct rcoll_sink *sink; (sink = RCOLL_FIRST(&peer->needing_fin, struct rcoll_sink, link));)
        finish(sink, RCOLL_ERR_PEER);
}
