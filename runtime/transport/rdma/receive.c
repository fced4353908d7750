/* Delivers each message that arrives, and the data of eager ones. wire.h describes the protocol. Functions
 * that return text return NULL, or what the peer did wrong. */
#include "runtime/base/counters.h"
#include "runtime/base/numbers.h"
#include "runtime/transport/rdma/private.h"

#include "rcoll.h"

void rcoll_rdma_copy_to_sink(struct rcoll_sink *sink, size_t offset, const void *fragment, size_t bytes)
{
    if (!sink->consume && offset < sink->buffer.bytes)
        rcoll_counters.rdma_bytes_copied += rcoll_min(bytes, sink->buffer.bytes - offset);
    rcoll_sink_put(sink, offset, fragment, bytes);
}

static const char *on_eager_data(struct rdma_peer *peer, const struct rdma_message *message)
{
    struct rcoll_sink *sink = peer->eager_sink;
    if (!rdma_is_next_fragment(message->bytes, peer->eager_bytes - peer->eager_received))
        return "a fragment that does not fit its message";
    if (sink)
        rcoll_rdma_copy_to_sink(sink, peer->eager_received, message->data, message->bytes);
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
                                        rcoll_rdma_rts_in(message));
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
    if (rdma_is_for_lost_rail(message->head.header.kind))
        return rcoll_rdma_on_failover(ep->peer, message);
    if (message->head.header.kind == RDMA_CREDIT)
        rcoll_rdma_learn_rails(ep->peer, message->head.header.value);
    if (message->head.header.kind == RDMA_CREDIT || !rdma_may_deliver(ep))
        return NULL;
    if (message->head.header.kind == RDMA_WRITE_DONE && message->head.header.value != 0) {
        rcoll_rdma.upcalls->notified(ep->peer->rank, (uint16_t)message->head.header.value);
        return NULL;
    }
    if (message->head.header.kind == RDMA_WRITE_DONE)
        return rcoll_rdma_on_write_done(ep);
    if (ep->rail != 0 && !ep->peer->endpoints[0]->lost)
        return "a message on a rail that is for long data";
    switch (message->head.header.kind) {
    case RDMA_EAGER_MORE: return on_eager_data(ep->peer, message);
    case RDMA_DATA: return rcoll_rdma_on_data(ep->peer, message);
    case RDMA_FIN: return rcoll_rdma_on_fin(ep->peer, message->head.header.value);
    case RDMA_CTS: return on_cts_list(ep->peer, message);
    default: return on_envelope(ep->peer, message);
    }
}
