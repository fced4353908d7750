/* Does the work requests of a lost rail with messages on another, the carrier. Their keys and buffers are
 * good only on the lost rail's ports, so the two CPUs do what the devices would have done. The rest of the
 * transport sees each request complete as usual.
 *
 * A request goes in pieces, and each waits for its answer. That is slow, but it happens only once. */
#include "runtime/transport/rdma/private.h"

#include <endian.h>

/* With its queue pair gone, an endpoint's receive buffers are free for these uses. */
enum { MESSAGE_SLOT, ANSWER_SLOT };

static char *slot_at(const struct rdma_endpoint *ep, size_t slot)
{
    return (char *)(uintptr_t)ep->slots[slot].addr;
}

/* ---- At the end that posted the request ---- */

void rcoll_rdma_log_request(struct rdma_endpoint *ep, const struct ibv_send_wr *posted)
{
    struct rdma_log_entry *entry = rdma_log_at(ep, ep->posted);
    struct ibv_sge part = posted->num_sge > 0 ? *posted->sg_list : (struct ibv_sge){0};
    enum rdma_verb verb = RDMA_DO_SEND;
    switch (posted->opcode) {
    case IBV_WR_RDMA_WRITE: verb = RDMA_DO_WRITE; break;
    case IBV_WR_RDMA_WRITE_WITH_IMM: verb = RDMA_DO_WRITE_AND_NOTIFY; break;
    case IBV_WR_RDMA_READ: verb = RDMA_DO_READ; break;
    default: assert(posted->opcode == IBV_WR_SEND);
    }
    entry->request = (struct rdma_request){
        .address = posted->wr.rdma.remote_addr,
        .key = posted->wr.rdma.rkey,
        .bytes = part.length,
        .notification = (uint16_t)(be32toh(posted->imm_data) >> RDMA_NOTIFICATION_SHIFT),
        .verb = (uint8_t)verb,
    };
    entry->local = (char *)(uintptr_t)part.addr;
    /* An inline message is written here in the first place, but an inline put is in the program's memory. */
    if ((posted->send_flags & IBV_SEND_INLINE) && verb != RDMA_DO_SEND && part.length > 0)
        entry->local = memcpy(entry->inline_data, entry->local, part.length);
    entry->ordinal = ep->sent;
    ep->sent += verb == RDMA_DO_SEND || verb == RDMA_DO_WRITE_AND_NOTIFY;
}

/* If the key's rail is not lost here, the peer has changed its main rail before this rank has. Nothing needs
 * to be done then, as the peer's RAIL_LOST is on the way. */
void rcoll_rdma_renew_key(struct rdma_peer *peer, struct rcoll_key *key)
{
    struct rdma_endpoint *ep = key->rail < RDMA_MAX_RAILS ? peer->endpoints[key->rail] : NULL;
    if (!ep)
        rcoll_rdma_fail_peer(peer, RDMA_ABORTED,
                             "broke the protocol: it sent a key for a rail that is not connected");
    if (!ep || !ep->lost || ep->retired != ep->posted)
        return;
    *rdma_send_desc_at(ep, ep->posted) = (struct rdma_send_desc){0};
    *rdma_log_at(ep, ep->posted++) = (struct rdma_log_entry){
        .request = {.address = (uint64_t)peer->main_rail,
                    .key = key->value,
                    .bytes = sizeof *key,
                    .verb = RDMA_DO_RENEW_KEY},
        .local = (char *)key,
    };
}

/* A device carries out requests in order, so a message that came proves the writes before it. Those must not
 * be done again, as the peer may have reused their memory. It does not prove that an earlier read's data came
 * back, so a read is done again unless nobody is left to want it. */
static bool is_needless(const struct rdma_endpoint *ep, const struct rdma_log_entry *entry)
{
    if (rdma_fetches(&entry->request))
        return rcoll_rdma.phase == RDMA_CLOSING && entry->request.verb == RDMA_DO_READ;
    return !rdma_has_reached(entry->ordinal, ep->failover.peer_received);
}

/* Answers the peer's piece, or sends the next of this end's. Returns whether it could do either. */
bool rcoll_rdma_relay_next(struct rdma_endpoint *ep, struct rdma_endpoint *carrier)
{
    struct rdma_failover *state = &ep->failover;
    if (state->owes_answer) {
        state->owes_answer = !rcoll_rdma_post_data(carrier, RDMA_RELAYED, (uint32_t)ep->rail,
                                                   slot_at(ep, ANSWER_SLOT), state->answer_bytes);
        return !state->owes_answer;
    }
    if (state->asking || ep->retired == ep->posted)
        return false;
    const struct rdma_log_entry *entry = rdma_log_at(ep, ep->retired);
    if (is_needless(ep, entry)) {
        rcoll_rdma_retire(ep, ep->retired + 1);
        return true;
    }
    struct {
        struct rdma_request request;
        char data[RDMA_RELAY_PIECE];
    } piece;
    piece.request = entry->request;
    size_t bytes = rdma_fetches(&piece.request) ? 0 : rdma_piece_bytes(&piece.request);
    if (bytes > 0)
        memcpy(piece.data, entry->local + piece.request.offset, bytes);
    state->asking =
        rcoll_rdma_post_data(carrier, RDMA_RELAY, (uint32_t)ep->rail, &piece, sizeof piece.request + bytes);
    return state->asking;
}

const char *rcoll_rdma_on_relayed(struct rdma_endpoint *ep, const struct rdma_message *message)
{
    if (!ep->failover.asking)
        return "an answer that matches no relayed request";
    struct rdma_log_entry *entry = rdma_log_at(ep, ep->retired);
    struct rdma_request *request = &entry->request;
    size_t bytes = rdma_piece_bytes(request);
    if (message->bytes != (rdma_fetches(request) ? bytes : 0))
        return "an answer of the wrong length to a relayed request";
    if (message->bytes > 0 && rcoll_rdma.phase != RDMA_CLOSING)
        memcpy(entry->local + request->offset, message->data, bytes);
    ep->failover.asking = false;
    request->offset += (uint32_t)bytes;
    if (request->offset == request->bytes)
        rcoll_rdma_retire(ep, ep->retired + 1);
    return NULL;
}

/* ---- At the other end. Those that return text return NULL, or what the peer did wrong. ---- */

/* Makes the checks that the device would have. Besides regions, a peer may read the flush page and write to
 * the chunks that receive. */
static bool may_access(const struct rdma_port *port, const struct rdma_request *request)
{
    struct rcoll_region *region = rcoll_rdma_find_region(port, request->key);
    const struct ibv_mr *mr = rdma_fetches(request) ? port->queues.flush_mr : port->queues.recv_mr;
    if (region && (region->writable || rdma_fetches(request)))
        mr = rdma_region_mr(region, port);
    uint64_t start = request->address - (uintptr_t)mr->addr;
    return mr->rkey == request->key && start <= mr->length && request->bytes <= mr->length - start;
}

static const char *do_send(struct rdma_endpoint *ep, const struct rdma_request *request, const char *data)
{
    char *whole = slot_at(ep, MESSAGE_SLOT);
    if (request->bytes > ep->slots[MESSAGE_SLOT].length)
        return "a relayed message that is too long";
    memcpy(whole + request->offset, data, rdma_piece_bytes(request));
    if (request->offset + rdma_piece_bytes(request) < request->bytes)
        return NULL;
    struct rdma_message message = {0};
    const char *fault = rcoll_rdma_decode(&ep->contexts_received, whole, request->bytes, &message);
    return fault ? fault : rcoll_rdma_deliver(ep, &message);
}

static const char *do_access(struct rdma_endpoint *ep, const struct rdma_request *request, const char *data)
{
    size_t bytes = rdma_piece_bytes(request);
    char *place = (char *)(uintptr_t)(request->address + request->offset);
    if (bytes > 0 && !may_access(ep->port, request))
        return "a relayed access outside registered memory";
    if (bytes > 0 && request->verb == RDMA_DO_READ)
        memcpy(slot_at(ep, ANSWER_SLOT), place, bytes);
    else if (bytes > 0)
        memcpy(place, data, bytes);
    if (request->verb != RDMA_DO_WRITE_AND_NOTIFY || request->offset + bytes < request->bytes)
        return NULL;
    return rcoll_rdma_deliver(
        ep, &(struct rdma_message){.head.header = {.kind = RDMA_WRITE_DONE, .value = request->notification}});
}

static const char *do_renew_key(struct rdma_endpoint *ep, const struct rdma_request *request)
{
    struct rcoll_region *region = rcoll_rdma_find_region(ep->port, request->key);
    struct rdma_endpoint *next =
        request->address < RDMA_MAX_RAILS ? ep->peer->endpoints[request->address] : NULL;
    struct rcoll_key key;
    if (!region || !next || !next->confirmed || request->bytes != sizeof key)
        return "a request to renew a key that it was not given";
    if (rcoll_rdma_expose(next, region, &key))
        memcpy(slot_at(ep, ANSWER_SLOT), &key, sizeof key);
    else
        rcoll_rdma_fail_endpoint(ep, RDMA_ABORTED,
                                 "has lost its rail to %s, and there is no room to register a window with %s "
                                 "on %s; raise 'ulimit -l'",
                                 ep->port->name, next->port->name, rcoll_hostname(rcoll_job.rank));
    return NULL;
}

const char *rcoll_rdma_on_relay(struct rdma_endpoint *ep, const struct rdma_message *message)
{
    struct rdma_request request;
    memcpy(&request, message->data, sizeof request);
    const char *data = message->data + sizeof request;
    if (ep->failover.owes_answer)
        return "a relayed request before the answer to the last";
    /* Memory may have been freed by the time that the transport closes. Writes to it are then dropped, and
     * the peer learns from the disconnection that a read will get no answer. */
    const char *fault = NULL;
    if (request.verb == RDMA_DO_SEND)
        fault = do_send(ep, &request, data);
    else if (request.verb == RDMA_DO_RENEW_KEY && rdma_may_deliver(ep))
        fault = do_renew_key(ep, &request);
    else if (rdma_may_deliver(ep))
        fault = do_access(ep, &request, data);
    ep->failover.owes_answer = rdma_may_deliver(ep) || !rdma_fetches(&request);
    ep->failover.answer_bytes = rdma_fetches(&request) ? (uint32_t)rdma_piece_bytes(&request) : 0;
    return fault;
}
