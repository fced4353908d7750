/* The receiving side: delivering messages, and granting room for offered data. */
#include "runtime/base/counters.h"
#include "runtime/base/numbers.h"
#include "runtime/transport/rdma/private.h"

#include "rcoll.h"

/* A fetching sink's state. */
enum { OFFER, GRANTED };

/* A grant straight into a sink is short enough to show progress, and to be shared among rails. */
enum { MAX_DIRECT_GRANT = 1 << 20, MIN_DIRECT_GRANT = 32 << 10 };

enum { GRANT_BATCH = 3 };

static struct rdma_landing *landing_at(struct rdma_peer *peer, unsigned place)
{
    return &peer->landings[(peer->first_landing + place) % RDMA_WINDOW];
}

static struct rcoll_sink *first_of(const struct rcoll_list *list)
{
    return rcoll_list_empty(list) ? NULL : RCOLL_OWNER(list->next, struct rcoll_sink, link);
}

static void put(struct rcoll_sink *sink, size_t offset, const void *fragment, size_t bytes)
{
    if (!sink->consume && offset < sink->buffer.bytes)
        rcoll_counters.rdma_bytes_copied += rcoll_min(bytes, sink->buffer.bytes - offset);
    rcoll_sink_put(sink, offset, fragment, bytes);
}

/* ---- Granting ---- */

static struct rdma_link *next_rail(const struct rdma_peer *peer)
{
    return peer->links[peer->last_rail < peer->top_rail ? peer->last_rail + 1 : 0];
}

static size_t direct_grant_bytes(const struct rdma_peer *peer, size_t whole)
{
    size_t rails = (size_t)peer->top_rail + 1;
    size_t parts = rcoll_round_up(rcoll_divide_up(whole, MAX_DIRECT_GRANT), rails);
    return rcoll_round_up(rcoll_divide_up(whole, parts), MIN_DIRECT_GRANT);
}

/* Half of the chunks are kept for peers that hold few. */
static bool may_stage(const struct rdma_peer *peer, const struct rdma_queues *queues)
{
    size_t free_chunks = (size_t)__builtin_popcountll(queues->landing_chunks.free);
    return free_chunks > (peer->landing_count < 2 ? 0 : queues->sizes.landing_chunks / 2);
}

/* Finds room for the next part of a sink: the sink itself, a chunk, or the receive queue. The last is
 * always there, so senders that are busy elsewhere cannot hold up others by sitting on every chunk. */
static bool find_room(struct rdma_peer *peer, struct rcoll_sink *sink, struct rdma_grant *grant)
{
    struct rdma_link *link = next_rail(peer);
    struct rdma_queues *queues = &link->port->queues;
    const struct ibv_mr *key = rdma_region_key(sink->buffer.region, link->port);
    size_t offset = sink->state[GRANTED];
    size_t most = queues->sizes.chunk_bytes;
    struct rdma_landing landing = {.sink = sink, .offset = offset, .link = link};

    if (key && sink->buffer.region->writable && rcoll_sink_is_contiguous(sink)) {
        most = direct_grant_bytes(peer, sink->buffer.bytes);
        grant->address = (uintptr_t)sink->buffer.base + offset;
        grant->key = key->rkey;
    } else if (may_stage(peer, queues)) {
        landing.chunk = rdma_pool_take(&queues->landing_chunks);
        grant->address = (uintptr_t)landing.chunk;
        grant->key = queues->landing->rkey;
    } else if (peer->landing_count == 0) {
        landing.link = peer->links[0];
        landing.by_send = true;
    } else {
        return false;
    }
    landing.bytes = rcoll_min(most, sink->buffer.bytes - offset);
    landing.last = offset + landing.bytes == sink->buffer.bytes;
    *landing_at(peer, peer->landing_count++) = landing;
    sink->state[GRANTED] += landing.bytes;
    peer->last_rail = link->rail;

    grant->bytes = (uint32_t)landing.bytes;
    grant->rail = (uint8_t)landing.link->rail;
    grant->last = landing.last;
    grant->by_send = landing.by_send;
    return true;
}

/* Waits until one message can carry several grants. The rest of the window keeps the wire busy. */
bool rcoll_rdma_make_grants(struct rdma_peer *peer)
{
    struct rdma_grant grants[RDMA_WINDOW];
    if (rcoll_list_empty(&peer->fetches) || RDMA_WINDOW - peer->landing_count < GRANT_BATCH ||
        rcoll_rdma.phase == RDMA_CLOSING || !rcoll_rdma_can_send(peer->links[0], RDMA_GRANTS, sizeof grants))
        return false;

    size_t count = 0;
    struct rcoll_sink *empty = NULL;
    while (!empty && count < RDMA_WINDOW && peer->landing_count < RDMA_WINDOW) {
        struct rcoll_sink *sink = first_of(&peer->fetches);
        if (!sink)
            break;
        grants[count] = (struct rdma_grant){.offer = (uint32_t)sink->state[OFFER], .last = true};
        if (sink->buffer.bytes == 0)
            empty = sink;
        else if (!find_room(peer, sink, &grants[count]))
            break;
        if (grants[count++].last)
            rcoll_list_remove(&sink->link);
    }
    if (count == 0)
        return false;
    struct rdma_head head = {.header.kind = RDMA_GRANTS};
    struct rcoll_buffer data = {.base = grants, .bytes = count * sizeof *grants};
    rcoll_rdma_post_send(peer->links[0], &head, &data, 0, data.bytes);
    if (empty)
        empty->done(empty, RCOLL_OK);
    return true;
}

void rcoll_rdma_fetch(int rank, struct rcoll_rts offer, struct rcoll_sink *sink)
{
    struct rdma_peer *peer = rcoll_rdma.peers[rank];
    sink->state[OFFER] = offer.id;
    sink->state[GRANTED] = 0;
    rcoll_list_append(&peer->fetches, &sink->link);
    rcoll_rdma_pump(peer);
}

/* ---- Delivering. These return NULL, or what the peer did wrong. ---- */

/* Nothing orders one rail with another, so a part that lands early waits for those before it. */
static void hand_over_landed(struct rdma_peer *peer)
{
    while (peer->landing_count > 0 && landing_at(peer, 0)->landed) {
        struct rdma_landing landing = *landing_at(peer, 0);
        if (landing.chunk) {
            put(landing.sink, landing.offset, landing.chunk, landing.bytes);
            rdma_pool_give(&landing.link->port->queues.landing_chunks, landing.chunk);
        }
        peer->first_landing = (peer->first_landing + 1) % RDMA_WINDOW;
        peer->landing_count--;
        if (landing.last)
            landing.sink->done(landing.sink, RCOLL_OK);
    }
}

static const char *take_written(struct rdma_link *link)
{
    for (unsigned place = 0; place < link->peer->landing_count; place++) {
        struct rdma_landing *landing = landing_at(link->peer, place);
        if (landing->link == link && !landing->landed && !landing->by_send) {
            landing->landed = true;
            hand_over_landed(link->peer);
            return NULL;
        }
    }
    return "a write that was not granted";
}

static bool is_next_fragment(size_t bytes, size_t left)
{
    return bytes == left || (bytes < left && bytes % RCOLL_FRAGMENT_UNIT == 0);
}

static const char *take_piece(struct rdma_peer *peer, const struct rdma_message *message)
{
    struct rdma_landing *landing = landing_at(peer, 0);
    if (peer->landing_count == 0 || !landing->by_send ||
        !is_next_fragment(message->bytes, landing->bytes - landing->received))
        return "a piece that was not granted";
    put(landing->sink, landing->offset + landing->received, message->data, message->bytes);
    landing->received += message->bytes;
    landing->landed = landing->received == landing->bytes;
    hand_over_landed(peer);
    return NULL;
}

static const char *take_eager_data(struct rdma_peer *peer, const struct rdma_message *message)
{
    struct rcoll_sink *sink = peer->eager_sink;
    if (!is_next_fragment(message->bytes, peer->eager_bytes - peer->eager_received))
        return "a fragment that does not fit its message";
    if (sink)
        put(sink, peer->eager_received, message->data, message->bytes);
    peer->eager_received += message->bytes;
    if (sink && peer->eager_received == peer->eager_bytes) {
        peer->eager_sink = NULL;
        sink->done(sink, RCOLL_OK);
    }
    return NULL;
}

static const char *take_envelope(struct rdma_peer *peer, const struct rdma_message *message)
{
    const struct rdma_head *head = &message->head;
    if (peer->eager_received != peer->eager_bytes)
        return "an envelope in the middle of a message";
    if (head->header.kind == RDMA_OFFER) {
        rcoll_rdma.upcalls->rts_arrived(peer->rank, &head->envelope, head->offered_bytes,
                                        (struct rcoll_rts){.id = head->header.value});
        return NULL;
    }
    peer->eager_received = 0;
    peer->eager_bytes = head->header.value;
    peer->eager_sink = rcoll_rdma.upcalls->arrived(peer->rank, &head->envelope, peer->eager_bytes);
    return take_eager_data(peer, message);
}

static const char *take_grants(struct rdma_peer *peer, const struct rdma_message *message)
{
    const char *fault = NULL;
    for (size_t at = 0; at < message->bytes && !fault; at += sizeof(struct rdma_grant))
        fault = rcoll_rdma_take_grant(peer, rdma_grant_at(message, at));
    return fault;
}

const char *rcoll_rdma_deliver(struct rdma_link *link, const struct rdma_message *message)
{
    if (message->head.header.kind == RDMA_WRITTEN && message->head.header.value != 0) {
        rcoll_rdma.upcalls->notified(link->peer->rank, (uint16_t)message->head.header.value);
        return NULL;
    }
    if (message->head.header.kind == RDMA_WRITTEN)
        return take_written(link);
    if (link->rail != 0)
        return "a message on a rail that is for writes";
    switch (message->head.header.kind) {
    case RDMA_MORE: return take_eager_data(link->peer, message);
    case RDMA_PIECE: return take_piece(link->peer, message);
    case RDMA_GRANTS: return take_grants(link->peer, message);
    default: return take_envelope(link->peer, message);
    }
}

/* ---- A lost peer ---- */

void rcoll_rdma_free_landings(struct rdma_peer *peer)
{
    for (unsigned place = 0; place < peer->landing_count; place++) {
        const struct rdma_landing *landing = landing_at(peer, place);
        if (landing->chunk)
            rdma_pool_give(&landing->link->port->queues.landing_chunks, landing->chunk);
    }
}

void rcoll_rdma_fail_sinks(struct rdma_peer *peer)
{
    if (peer->eager_sink)
        peer->eager_sink->done(peer->eager_sink, RCOLL_ERR_PEER);
    peer->eager_sink = NULL;
    for (unsigned place = 0; place < peer->landing_count; place++) {
        const struct rdma_landing *landing = landing_at(peer, place);
        if (landing->last)
            landing->sink->done(landing->sink, RCOLL_ERR_PEER);
    }
    peer->landing_count = 0;
    for (struct rcoll_sink *sink; (sink = first_of(&peer->fetches));) {
        rcoll_list_remove(&sink->link);
        sink->done(sink, RCOLL_ERR_PEER);
    }
}
