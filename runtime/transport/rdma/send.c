/* The sending side: eager messages, requests to send (RTS), puts, and the data that answers each clear to
 * send (CTS). wire.h describes the protocol. */
#include "runtime/base/counters.h"
#include "runtime/memory/cache.h"
#include "runtime/transport/awaiting.h"
#include "runtime/transport/rdma/private.h"

#include "rcoll.h"

/* What an outgoing's `state` holds for a rendezvous or an operation of a window. */
enum {
    REFERENCES, /* one until the receiver ends it, and one for each pending write or work request */
    IS_RMA,
};

static void finish(struct rcoll_outgoing *outgoing, int result)
{
    rcoll_list_remove(&outgoing->link);
    if (rcoll_rdma.phase == RDMA_CLOSING)
        return;
    if (outgoing->buffer.region)
        rcoll_cache_release(&outgoing->buffer);
    outgoing->done(outgoing, result);
}

void rcoll_rdma_hold_outgoing(struct rcoll_outgoing *outgoing)
{
    outgoing->state[REFERENCES]++;
}

void rcoll_rdma_release_outgoing(struct rcoll_outgoing *outgoing)
{
    if (rcoll_rdma.phase == RDMA_CLOSING)
        return;
    outgoing->state[REFERENCES]--;
    if (outgoing->state[REFERENCES] == 0)
        finish(outgoing, RCOLL_OK);
}

/* How much of what is left goes into one message. */
static size_t fragment_bytes(const struct rdma_endpoint *ep, enum rdma_kind kind, size_t left)
{
    size_t room = ep->message_bytes - rdma_head_bytes(kind);
    return left <= room ? left : room / RCOLL_FRAGMENT_UNIT * RCOLL_FRAGMENT_UNIT;
}

/* Returns how many bytes of `source` go in the RTS, which is 0 if the receiver cannot read the data. */
static size_t describe_source(const struct rdma_peer *peer, const struct rcoll_buffer *buffer,
                              struct rdma_source *source)
{
    int rail = 0;
    for (; rail <= peer->top_rail; rail++) {
        const struct ibv_mr *mr = rdma_region_mr(buffer->region, peer->endpoints[rail]->port);
        if (!mr)
            break;
        source->keys[rail] = mr->rkey;
    }
    source->address = (uintptr_t)buffer->base;
    return rail == 0 ? 0 : offsetof(struct rdma_source, keys) + (size_t)rail * sizeof *source->keys;
}

static bool post_rts(struct rdma_peer *peer, struct rcoll_outgoing *outgoing)
{
    struct rdma_source source;
    if (!rcoll_rdma_can_send(rdma_main_endpoint(peer), RDMA_RTS, sizeof source))
        return false;
    /* The buffer is registered only now, or it might take locked memory that its own connection needs. */
    if (outgoing->buffer.bytes >= RDMA_MIN_CACHED)
        rcoll_cache_hold(&outgoing->buffer, false);
    struct rcoll_buffer data = {.base = &source, .bytes = describe_source(peer, &outgoing->buffer, &source)};
    struct rdma_full_header head = {
        {.kind = RDMA_RTS, .value = peer->next_rts_id++}, outgoing->envelope, outgoing->buffer.bytes};
    outgoing->state[REFERENCES] = 1;
    rcoll_list_remove(&outgoing->link);
    rcoll_awaiting_add(outgoing, peer->rank, head.header.value);
    rcoll_rdma_post_send(rdma_main_endpoint(peer), &head, &data, 0, data.bytes);
    return true;
}

static bool post_eager(struct rdma_peer *peer, struct rcoll_outgoing *outgoing)
{
    struct rdma_endpoint *ep = rdma_main_endpoint(peer);
    size_t sent = peer->backlog_sent;
    enum rdma_kind kind = sent == 0 ? RDMA_EAGER : RDMA_EAGER_MORE;
    size_t bytes = fragment_bytes(ep, kind, outgoing->buffer.bytes - sent);
    if (!rcoll_rdma_can_send(ep, kind, bytes))
        return false;
    struct rdma_full_header head = {
        {.kind = kind, .value = (uint32_t)outgoing->buffer.bytes}, outgoing->envelope, 0};
    rcoll_rdma_post_send(ep, &head, &outgoing->buffer, sent, bytes);
    peer->backlog_sent += bytes;
    if (peer->backlog_sent == outgoing->buffer.bytes && !peer->failure) {
        peer->backlog_sent = 0;
        finish(outgoing, RCOLL_OK);
    }
    return true;
}

static bool post_rma(struct rdma_peer *peer, struct rcoll_outgoing *outgoing)
{
    struct rcoll_rma *rma = RCOLL_OWNER(outgoing, struct rcoll_rma, outgoing);
    if (!rcoll_rdma_post_rma(rdma_main_endpoint(peer), rma, &peer->backlog_sent))
        return false;
    if (peer->backlog_sent == outgoing->buffer.bytes && !peer->failure) {
        peer->backlog_sent = 0;
        rcoll_list_remove(&outgoing->link);
        rcoll_list_append(&peer->in_flight, &outgoing->link);
        rcoll_rdma_release_outgoing(outgoing);
    }
    return true;
}

static bool post_backlog(struct rdma_peer *peer)
{
    struct rcoll_outgoing *outgoing = RCOLL_FIRST(&peer->backlog, struct rcoll_outgoing, link);
    if (!outgoing)
        return false;
    if (outgoing->state[IS_RMA])
        return post_rma(peer, outgoing);
    if (outgoing->rendezvous)
        return post_rts(peer, outgoing);
    return post_eager(peer, outgoing);
}

/* No further CTS or FIN will come. */
static void end_rendezvous(struct rdma_peer *peer, struct rcoll_outgoing *outgoing)
{
    rcoll_awaiting_remove(outgoing);
    rcoll_list_append(&peer->in_flight, &outgoing->link);
    rcoll_rdma_release_outgoing(outgoing);
}

const char *rcoll_rdma_on_fin(struct rdma_peer *peer, uint32_t rts_id)
{
    struct rcoll_outgoing *outgoing = rcoll_awaiting_find(peer->rank, rts_id);
    if (!outgoing)
        return "a FIN that matches no RTS";
    end_rendezvous(peer, outgoing);
    return NULL;
}

/* Returns NULL, or what is wrong with the CTS. Its address and key are checked by the peer's device. */
const char *rcoll_rdma_on_cts(struct rdma_peer *peer, struct rdma_cts cts)
{
    struct rcoll_outgoing *outgoing = rcoll_awaiting_find(peer->rank, cts.rts_id);
    if (!outgoing)
        return "a CTS that matches no RTS";
    if (cts.offset > outgoing->buffer.bytes || cts.bytes > outgoing->buffer.bytes - cts.offset)
        return "a CTS for more than the message's length";
    if (!peer->endpoints[cts.rail])
        return "a CTS on a rail that is not connected";
    if (peer->pending_count == RDMA_WINDOW)
        return "too many CTSs";
    rcoll_rdma_learn_rails(peer, cts.rail);
    peer->pending_writes[(peer->first_pending + peer->pending_count++) % RDMA_WINDOW] =
        (struct rdma_pending_write){cts, outgoing, 0};
    rcoll_rdma_hold_outgoing(outgoing);
    if (cts.last)
        end_rendezvous(peer, outgoing);
    return NULL;
}

/* Posts one work request of the oldest pending write, and returns whether it could. */
static bool post_pending_write(struct rdma_peer *peer)
{
    if (peer->pending_count == 0 || rcoll_rdma.phase == RDMA_CLOSING)
        return false;
    struct rdma_pending_write *pending = &peer->pending_writes[peer->first_pending];
    struct rdma_endpoint *ep =
        pending->cts.by_send ? rdma_main_endpoint(peer) : peer->endpoints[pending->cts.rail];
    size_t left = pending->cts.bytes - pending->sent;
    bool answered = true;
    if (pending->cts.by_send) {
        size_t bytes = fragment_bytes(ep, RDMA_DATA, left);
        if (!rcoll_rdma_can_send(ep, RDMA_DATA, bytes))
            return false;
        struct rdma_full_header head = {.header.kind = RDMA_DATA};
        rcoll_rdma_post_send(ep, &head, &pending->outgoing->buffer, pending->cts.offset + pending->sent,
                             bytes);
        pending->sent += bytes;
        answered = bytes == left;
    } else if (left > 0) {
        if (!rcoll_rdma_post_write(ep, pending, &answered))
            return false;
    } else {
        /* All the data has been written, but with no immediate data to say so. */
        if (!rcoll_rdma_post_plain(ep, RDMA_WRITE_DONE, 0))
            return false;
    }
    if (answered && !peer->failure) {
        peer->first_pending = (peer->first_pending + 1) % RDMA_WINDOW;
        peer->pending_count--;
        rcoll_rdma_release_outgoing(pending->outgoing);
    }
    return true;
}

/* CREDIT is sent only when more than half of the credits are owed. The peer cannot spend those before it has
 * read the message, so a second is never in flight, and one reserved receive is enough.
 *
 * A CREDIT after the connection's first also shows that the peer uses credits faster than this rank's own
 * messages return them. Such a peer is given more receives. */
static void return_credits(struct rdma_endpoint *ep)
{
    if (ep->credits_owed * 2 < ep->sizes.receives || ep->credits_owed == 0 ||
        !rcoll_rdma_can_send(ep, RDMA_CREDIT, 0))
        return;
    if (ep->posted != 0 && rcoll_rdma.phase == RDMA_RUNNING && !rcoll_rdma.finalizing)
        rcoll_rdma_double_receives(ep);
    rcoll_counters.rdma_credit_messages +=
        rcoll_rdma_post_plain(ep, RDMA_CREDIT, (uint32_t)ep->peer->top_rail);
}

/* Posts everything that can be posted to a peer. A completion callback may add work and call this again; the
 * nested call leaves that work to the outermost one. */
void rcoll_rdma_post_queued(struct rdma_peer *peer)
{
    if (!peer->endpoints[0] || !peer->endpoints[0]->confirmed) {
        rcoll_rdma_connect_on_demand(peer);
        return;
    }
    peer->post_again = true;
    if (peer->posting)
        return;
    peer->posting = true;
    while (peer->post_again && !peer->failure) {
        peer->post_again = false;
        bool posted = rcoll_rdma_advance_sinks(peer);
        posted |= post_backlog(peer);
        posted |= post_pending_write(peer);
        /* This comes last, as it also posts what the others have just given to a lost rail. */
        posted |= peer->has_lost_rail && rcoll_rdma_advance_failover(peer);
        peer->post_again |= posted;
    }
    EACH_ENDPOINT (ep, peer)
        return_credits(ep);
    peer->posting = false;
}

/* Resumes the peers that were waiting for a buffer. Each that waits to send gets one try, and one that still
 * finds no buffer goes to the back of the queue. */
void rcoll_rdma_resume_buffer_waiters(void)
{
    EACH_PORT (port)
        rcoll_rdma_resume_chunk_waiters(port);
    const struct rcoll_list *last = rcoll_rdma.buffer_waiters.previous;
    for (bool more = true; more && !rcoll_list_empty(&rcoll_rdma.buffer_waiters);) {
        struct rcoll_list *first = rcoll_rdma.buffer_waiters.next;
        more = first != last;
        rcoll_list_remove(first);
        rcoll_rdma_post_queued(RCOLL_OWNER(first, struct rdma_peer, buffer_wait));
    }
}

void rcoll_rdma_send(int rank, struct rcoll_outgoing *outgoing)
{
    struct rdma_peer *peer = rdma_peer_of(rank);
    outgoing->state[IS_RMA] = false;
    rcoll_list_append(&peer->backlog, &outgoing->link);
    rcoll_rdma_post_queued(peer);
}

void rcoll_rdma_rma(int rank, struct rcoll_rma *rma)
{
    struct rdma_peer *peer = rdma_peer_of(rank);
    rma->outgoing.state[IS_RMA] = true;
    rma->outgoing.state[REFERENCES] = 1;
    if (rma->outgoing.buffer.bytes >= RDMA_MIN_CACHED)
        rcoll_cache_hold(&rma->outgoing.buffer, rma->kind == RCOLL_RMA_READ);
    rcoll_list_append(&peer->backlog, &rma->outgoing.link);
    rcoll_rdma_post_queued(peer);
}

static void fail_all(struct rcoll_list *list)
{
    for (struct rcoll_outgoing *outgoing; (outgoing = RCOLL_FIRST(list, struct rcoll_outgoing, link));)
        finish(outgoing, RCOLL_ERR_PEER);
}

void rcoll_rdma_fail_outgoings(struct rdma_peer *peer)
{
    peer->pending_count = 0;
    rcoll_awaiting_take_all(peer->rank, &peer->in_flight);
    fail_all(&peer->in_flight);
    fail_all(&peer->backlog);
}
