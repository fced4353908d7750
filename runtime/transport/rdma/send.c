/* The sending side: the backlog of envelopes, and the filling of grants. */
#include "runtime/base/counters.h"
#include "runtime/base/numbers.h"
#include "runtime/transport/rdma/private.h"

#include "rcoll.h"

/* An offered outgoing's state. Each hold is a reason why it is not done: the peer may want more, a
 * grant is unfilled, or a write still reads from it. A write of its own is like an offer that is wholly
 * granted from the start, which tells it apart in the backlog. */
enum { ID, GRANTED, HOLDS, ALL_GRANTED };

static struct rcoll_outgoing *first_of(const struct rcoll_list *list)
{
    return rcoll_list_empty(list) ? NULL : RCOLL_OWNER(list->next, struct rcoll_outgoing, link);
}

static void finish(struct rcoll_outgoing *outgoing, int result)
{
    rcoll_list_remove(&outgoing->link);
    if (rcoll_rdma.phase != RDMA_CLOSING)
        outgoing->done(outgoing, result);
}

void rcoll_rdma_hold_offer(struct rcoll_outgoing *outgoing)
{
    outgoing->state[HOLDS]++;
}

void rcoll_rdma_release_offer(struct rcoll_outgoing *outgoing)
{
    if (rcoll_rdma.phase != RDMA_CLOSING && --outgoing->state[HOLDS] == 0)
        finish(outgoing, RCOLL_OK);
}

/* How much of what is left goes into one message. */
static size_t fragment_bytes(const struct rdma_link *link, enum rdma_kind kind, size_t left)
{
    size_t room = link->message_bytes - rdma_head_bytes(kind);
    return left <= room ? left : room / RCOLL_FRAGMENT_UNIT * RCOLL_FRAGMENT_UNIT;
}

static bool post_offer(struct rdma_peer *peer, struct rcoll_outgoing *outgoing)
{
    if (!rcoll_rdma_can_send(peer->links[0], RDMA_OFFER, 0))
        return false;
    struct rdma_head head = {
        {.kind = RDMA_OFFER, .value = peer->next_offer++}, outgoing->envelope, outgoing->buffer.bytes};
    outgoing->state[ID] = head.header.value;
    outgoing->state[GRANTED] = 0;
    outgoing->state[HOLDS] = 1;
    rcoll_list_remove(&outgoing->link);
    rcoll_list_append(&peer->offers, &outgoing->link);
    rcoll_rdma_post_send(peer->links[0], &head, NULL, 0, 0);
    return true;
}

static bool post_eager(struct rdma_peer *peer, struct rcoll_outgoing *outgoing)
{
    struct rdma_link *link = peer->links[0];
    size_t sent = peer->backlog_sent;
    enum rdma_kind kind = sent == 0 ? RDMA_EAGER : RDMA_MORE;
    size_t bytes = fragment_bytes(link, kind, outgoing->buffer.bytes - sent);
    if (!rcoll_rdma_can_send(link, kind, bytes))
        return false;
    struct rdma_head head = {
        {.kind = kind, .value = (uint32_t)outgoing->buffer.bytes}, outgoing->envelope, 0};
    rcoll_rdma_post_send(link, &head, &outgoing->buffer, sent, bytes);
    peer->backlog_sent += bytes;
    if (peer->backlog_sent == outgoing->buffer.bytes && !peer->evidence) {
        peer->backlog_sent = 0;
        finish(outgoing, RCOLL_OK);
    }
    return true;
}

static bool post_put(struct rdma_peer *peer, struct rcoll_outgoing *outgoing)
{
    struct rcoll_write *write = RCOLL_OWNER(outgoing, struct rcoll_write, outgoing);
    if (!rcoll_rdma_post_put(peer->links[0], write, &peer->backlog_sent))
        return false;
    if (peer->backlog_sent == outgoing->buffer.bytes && !peer->evidence) {
        peer->backlog_sent = 0;
        rcoll_list_remove(&outgoing->link);
        rcoll_list_append(&peer->offers, &outgoing->link);
        rcoll_rdma_release_offer(outgoing);
    }
    return true;
}

static bool post_backlog(struct rdma_peer *peer)
{
    struct rcoll_outgoing *outgoing = first_of(&peer->backlog);
    if (outgoing && outgoing->state[ALL_GRANTED])
        return post_put(peer, outgoing);
    return outgoing && (outgoing->rendezvous ? post_offer(peer, outgoing) : post_eager(peer, outgoing));
}

static struct rcoll_outgoing *find_offer(struct rdma_peer *peer, uint32_t id)
{
    RCOLL_EACH (outgoing, &peer->offers, struct rcoll_outgoing, link)
        if (outgoing->state[ID] == id && !outgoing->state[ALL_GRANTED])
            return outgoing;
    return NULL;
}

/* Returns NULL, or what is wrong with the grant. The peer's device checks its address and key. */
const char *rcoll_rdma_take_grant(struct rdma_peer *peer, struct rdma_grant grant)
{
    struct rcoll_outgoing *outgoing = find_offer(peer, grant.offer);
    if (!outgoing)
        return "a grant for nothing that was offered";
    if (grant.bytes > outgoing->buffer.bytes - outgoing->state[GRANTED])
        return "a grant for more than was offered";
    if (!peer->links[grant.rail])
        return "a grant on a rail that is not connected";
    rcoll_rdma_learn_rails(peer, grant.rail);
    if (grant.bytes > 0) {
        if (peer->order_count == RDMA_WINDOW)
            return "too many grants";
        peer->orders[(peer->first_order + peer->order_count++) % RDMA_WINDOW] =
            (struct rdma_order){grant, outgoing, outgoing->state[GRANTED], 0};
        outgoing->state[GRANTED] += grant.bytes;
        rcoll_rdma_hold_offer(outgoing);
    }
    if (grant.last) {
        outgoing->state[ALL_GRANTED] = true;
        rcoll_rdma_release_offer(outgoing);
    }
    return NULL;
}

static bool post_plain(struct rdma_link *link, enum rdma_kind kind, const struct rcoll_buffer *data,
                       size_t offset, size_t bytes)
{
    if (!rcoll_rdma_can_send(link, kind, bytes))
        return false;
    struct rdma_head head = {.header = {kind, .value = kind == RDMA_CREDIT ? link->peer->top_rail : 0}};
    rcoll_rdma_post_send(link, &head, data, offset, bytes);
    return true;
}

/* Posts one work request of the oldest order. */
static bool post_order(struct rdma_peer *peer)
{
    if (peer->order_count == 0 || rcoll_rdma.phase == RDMA_CLOSING)
        return false;
    struct rdma_order *order = &peer->orders[peer->first_order];
    struct rdma_link *link = peer->links[order->grant.rail];
    size_t left = order->grant.bytes - order->sent;
    bool filled = true;
    if (order->grant.by_send) {
        size_t bytes = fragment_bytes(link, RDMA_PIECE, left);
        if (!post_plain(link, RDMA_PIECE, &order->outgoing->buffer, order->offset + order->sent, bytes))
            return false;
        order->sent += bytes;
        filled = bytes == left;
    } else if (left > 0 ? !rcoll_rdma_post_write(link, order, &filled)
                        : !post_plain(link, RDMA_WRITTEN, NULL, 0, 0)) {
        return false;
    }
    if (filled && !peer->evidence) {
        peer->first_order = (peer->first_order + 1) % RDMA_WINDOW;
        peer->order_count--;
        rcoll_rdma_release_offer(order->outgoing);
    }
    return true;
}

/* A message of credits alone returns more than half of them. The peer cannot spend those before it has
 * read it, so there is never a second on the way, and one receive in reserve is enough. */
static void return_credits(struct rdma_link *link)
{
    if (link->owed > (link->port->queues.sizes.receives - 1) / 2 && post_plain(link, RDMA_CREDIT, NULL, 0, 0))
        rcoll_counters.rdma_credit_messages++;
}

/* Posts all that can be posted. Callbacks may add work, which the outermost call then finds. */
void rcoll_rdma_pump(struct rdma_peer *peer)
{
    if (!peer->links[0] || !peer->links[0]->confirmed) {
        rcoll_rdma_dial_on_demand(peer);
        return;
    }
    peer->pump_again = true;
    if (peer->pumping)
        return;
    peer->pumping = true;
    while (peer->pump_again && !peer->evidence) {
        peer->pump_again = false;
        bool posted = rcoll_rdma_make_grants(peer);
        posted |= post_backlog(peer);
        posted |= post_order(peer);
        peer->pump_again |= posted;
    }
    EACH_LINK (link, peer)
        return_credits(link);
    peer->pumping = false;
}

/* Each peer gets one try, and one that finds no buffer goes to the back. */
void rcoll_rdma_feed_starved(void)
{
    const struct rcoll_list *last = rcoll_rdma.starved.previous;
    for (bool more = true; more && !rcoll_list_empty(&rcoll_rdma.starved);) {
        struct rcoll_list *first = rcoll_rdma.starved.next;
        more = first != last;
        rcoll_list_remove(first);
        rcoll_rdma_pump(RCOLL_OWNER(first, struct rdma_peer, starving));
    }
}

void rcoll_rdma_send(int rank, struct rcoll_outgoing *outgoing)
{
    struct rdma_peer *peer = rcoll_rdma.peers[rank];
    outgoing->state[ALL_GRANTED] = false;
    rcoll_list_append(&peer->backlog, &outgoing->link);
    rcoll_rdma_pump(peer);
}

void rcoll_rdma_write(int rank, struct rcoll_write *write)
{
    struct rdma_peer *peer = rcoll_rdma.peers[rank];
    write->outgoing.state[ALL_GRANTED] = true;
    write->outgoing.state[HOLDS] = 1;
    rcoll_list_append(&peer->backlog, &write->outgoing.link);
    rcoll_rdma_pump(peer);
}

void rcoll_rdma_fail_outgoings(struct rdma_peer *peer)
{
    peer->order_count = 0;
    for (struct rcoll_outgoing *outgoing; (outgoing = first_of(&peer->offers));)
        finish(outgoing, RCOLL_ERR_PEER);
    for (struct rcoll_outgoing *outgoing; (outgoing = first_of(&peer->backlog));)
        finish(outgoing, RCOLL_ERR_PEER);
}
