/* An endpoint's queue pair: its creation, its receives and its completions. */
#include "runtime/base/counters.h"
#include "runtime/base/error.h"
#include "runtime/base/numbers.h"
#include "runtime/transport/rdma/private.h"

#include <assert.h>
#include <endian.h>
#include <errno.h>
#include <stdlib.h>

enum { POLL_BATCH = 16, INLINE_STEP = 16 };

/* A failed completion has no opcode, so the work request's id must say what it was. A receive's id is the
 * index of its slot with this bit set. A send's is the endpoint's count of posted requests. */
#define RECEIVE_BIT (UINT64_C(1) << 32)

/* ---- Creating and destroying ---- */

struct rdma_endpoint *rcoll_rdma_endpoint_create(struct rdma_peer *peer, int rail, struct rdma_port *port,
                                                 struct rdma_cm_id *id)
{
    struct rdma_endpoint *ep = malloc(sizeof *ep);
    if (!ep)
        return NULL;
    *ep = (struct rdma_endpoint){.id = id, .port = port, .peer = peer, .rail = rail, .heard = true};
    id->context = ep;
    peer->endpoints[rail] = ep;
    return ep;
}

static struct rdma_endpoint **bucket_of(const struct rdma_port *port, uint32_t queue_pair)
{
    /* Devices number queue pairs in strides, which a multiplicative hash spreads. */
    return &port->queues.buckets[(queue_pair * UINT32_C(2654435761) >> 16) & port->queues.bucket_mask];
}

static struct rdma_endpoint *find_endpoint(const struct rdma_port *port, uint32_t queue_pair)
{
    struct rdma_endpoint *ep = *bucket_of(port, queue_pair);
    while (ep && ep->id->qp->qp_num != queue_pair)
        ep = ep->next_in_bucket;
    return ep;
}

static char *receive_slot(const struct rdma_queues *queues, size_t index)
{
    return queues->receive_slots + index * (queues->sizes.slot_bytes + RDMA_SLOT_GAP);
}

/* Returns an errno. With a shared receive queue, `ep` may be NULL. */
static int post_receive(struct rdma_queues *queues, struct rdma_endpoint *ep, size_t index)
{
    struct ibv_sge slot = {(uintptr_t)receive_slot(queues, index), (uint32_t)queues->sizes.slot_bytes,
                           queues->local_mr->lkey};
    struct ibv_recv_wr request = {.wr_id = RECEIVE_BIT | index, .sg_list = &slot, .num_sge = 1};
    struct ibv_recv_wr *bad_request;
    if (queues->srq)
        return ibv_post_srq_recv(queues->srq, &request, &bad_request);
    if (!ep)
        return 0;
    return ibv_post_recv(ep->id->qp, &request, &bad_request);
}

/* No query gives the most inline data that a device takes, so step down until it agrees. */
static int create_queue_pair(struct rdma_endpoint *ep)
{
    struct rdma_queues *queues = &ep->port->queues;
    for (size_t wanted = queues->inline_bytes;; wanted = (wanted - 1) / INLINE_STEP * INLINE_STEP) {
        struct ibv_qp_init_attr attributes = {
            .send_cq = queues->cq,
            .recv_cq = queues->cq,
            .srq = queues->srq,
            .qp_type = IBV_QPT_RC,
            .cap = {.max_send_wr = (uint32_t)queues->sizes.send_depth,
                    .max_recv_wr = queues->srq ? 0 : (uint32_t)queues->sizes.receives,
                    .max_send_sge = 1,
                    .max_recv_sge = queues->srq ? 0 : 1,
                    .max_inline_data = (uint32_t)wanted},
        };
        if (rdma_create_qp(ep->id, queues->pd, &attributes) == 0) {
            queues->inline_bytes = wanted;
            return RCOLL_OK;
        }
        if (wanted == 0)
            return rcoll_fail(RCOLL_ERR_SYSTEM, "cannot create a queue pair on %s: %m%s", ep->port->name,
                              rcoll_rdma_limit_advice(ep->port->queues.cost));
    }
}

/* Gives an endpoint its queue pair, with receives posted. */
int rcoll_rdma_endpoint_create_qp(struct rdma_endpoint *ep)
{
    struct rdma_queues *queues = &ep->port->queues;
    int rc = rcoll_rdma_port_open(ep->port);
    if (rc != RCOLL_OK)
        return rc;
    if (queues->endpoint_count == rcoll_rdma.peer_count)
        return rcoll_fail(RCOLL_ERR_SYSTEM, "%s has no room for another connection", ep->port->name);
    ep->send_descs = calloc(queues->sizes.send_depth, sizeof *ep->send_descs);
    if (!ep->send_descs)
        return rcoll_fail(RCOLL_ERR_MEMORY, "no memory for a connection");
    rc = create_queue_pair(ep);
    if (rc != RCOLL_OK)
        return rc;

    struct rdma_endpoint **bucket = bucket_of(ep->port, ep->id->qp->qp_num);
    ep->next_in_bucket = *bucket;
    *bucket = ep;
    queues->endpoint_count++;
    /* There is a set of receives for each peer, so the check above leaves one free. */
    ep->recv_set = queues->recv_sets;
    while (ep->recv_set->ep)
        ep->recv_set++;
    assert(ep->recv_set < queues->recv_sets + rcoll_rdma.peer_count);
    ep->recv_set->ep = ep;

    size_t first = (size_t)(ep->recv_set - queues->recv_sets) * queues->sizes.receives;
    if (!queues->srq)
        ep->recv_set->posted = 0;
    for (; ep->recv_set->posted < queues->sizes.receives; ep->recv_set->posted++) {
        errno = post_receive(queues, ep, first + ep->recv_set->posted);
        if (errno != 0)
            return rcoll_fail(RCOLL_ERR_SYSTEM, "cannot post a receive on %s: %m", ep->port->name);
    }
    return RCOLL_OK;
}

/* Once the queue pair is gone, neither the device nor the peer can touch memory through it. */
void rcoll_rdma_endpoint_destroy(struct rdma_endpoint *ep)
{
    if (ep->recv_set) {
        struct rdma_endpoint **place = bucket_of(ep->port, ep->id->qp->qp_num);
        while (*place != ep)
            place = &(*place)->next_in_bucket;
        *place = ep->next_in_bucket;
        ep->recv_set->ep = NULL;
        ep->port->queues.endpoint_count--;
        rdma_disconnect(ep->id);
        rdma_destroy_qp(ep->id);
    }
    for (; ep->retired != ep->posted; ep->retired++) {
        const struct rdma_send_desc *desc = rdma_send_desc_at(ep, ep->retired);
        if (desc->pool)
            rdma_pool_put(desc->pool, desc->buffer);
    }
    rdma_destroy_id(ep->id);
    ep->peer->endpoints[ep->rail] = NULL;
    if (ep->rail <= ep->peer->top_rail)
        ep->peer->top_rail = ep->rail > 0 ? ep->rail - 1 : 0;
    free(ep->send_descs);
    free(ep);
}

/* Records that the peer has kept its rails up to `top_rail`. Nothing orders the rails, so an RTS can arrive
 * before the first message on each of them, and its data should still use them all. */
void rcoll_rdma_learn_rails(struct rdma_peer *peer, uint32_t top_rail)
{
    while ((uint32_t)peer->top_rail < rcoll_min(top_rail, RDMA_MAX_RAILS - 1) &&
           peer->endpoints[peer->top_rail + 1])
        peer->top_rail++;
}

/* ---- Completions ---- */

/* Releases the send descriptors up to a completed work request, with the unsignalled ones before it. */
static void retire(struct rdma_endpoint *ep, uint32_t through)
{
    while (ep->retired != through) {
        struct rdma_send_desc desc = *rdma_send_desc_at(ep, ep->retired++);
        ep->rendezvous_writes -= desc.answers_cts;
        if (desc.pool)
            rdma_pool_put(desc.pool, desc.buffer);
        if (desc.outgoing)
            rcoll_rdma_release_outgoing(desc.outgoing);
    }
}

static const char *handle_message(struct rdma_endpoint *ep, const struct ibv_wc *completion, const char *slot,
                                  struct rdma_message *message)
{
    struct rdma_header *header = &message->head.header;
    const char *fault = NULL;
    if (completion->opcode == IBV_WC_RECV_RDMA_WITH_IMM)
        *header = (struct rdma_header){RDMA_WRITE_DONE, (uint16_t)be32toh(completion->imm_data),
                                       be32toh(completion->imm_data) >> RDMA_NOTIFICATION_SHIFT};
    else
        fault = rcoll_rdma_decode(slot, completion->byte_len, message);
    if (fault)
        return fault;
    if (header->credits > ep->credit_limit - ep->credits)
        return "credits that were never spent";
    ep->credits += header->credits;
    rcoll_counters.rdma_connections += !ep->confirmed;
    ep->confirmed = true;
    if (header->kind == RDMA_CREDIT)
        rcoll_rdma_learn_rails(ep->peer, header->value);
    if (header->kind == RDMA_CREDIT || rcoll_rdma.phase == RDMA_CLOSING)
        return NULL;
    return rcoll_rdma_deliver(ep, message);
}

static void receive(struct rdma_endpoint *ep, const struct ibv_wc *completion)
{
    struct rdma_queues *queues = &ep->port->queues;
    size_t index = (uint32_t)completion->wr_id;
    struct rdma_message message = {0};
    if (ep->peer->failure != RDMA_ABORTED) {
        const char *fault = handle_message(ep, completion, receive_slot(queues, index), &message);
        if (fault)
            rcoll_rdma_fail_endpoint(ep, RDMA_ABORTED, "broke the protocol on %s: it sent %s", ep->port->name,
                                     fault);
    }
    int error = post_receive(queues, ep, index);
    if (error != 0)
        rcoll_rdma_path_failed(ep, strerror(error));
    ep->credits_owed += message.head.header.kind != RDMA_CREDIT;
}

static void complete(struct rdma_port *port, const struct ibv_wc *completion)
{
    struct rdma_endpoint *ep = find_endpoint(port, completion->qp_num);
    bool is_receive = completion->wr_id & RECEIVE_BIT;
    if (ep && completion->status == IBV_WC_SUCCESS) {
        ep->heard = true;
        if (is_receive)
            receive(ep, completion);
        else
            retire(ep, (uint32_t)completion->wr_id);
        rcoll_rdma_post_queued(ep->peer);
        return;
    }
    if (is_receive)
        post_receive(&port->queues, NULL, (uint32_t)completion->wr_id);
    if (ep && completion->status == IBV_WC_WR_FLUSH_ERR)
        rcoll_rdma_fail_endpoint(ep, RDMA_FLUSHED, "cannot be reached: its queue pair on %s has failed",
                                 port->name);
    else if (ep)
        rcoll_rdma_path_failed(ep, ibv_wc_status_str(completion->status));
}

bool rcoll_rdma_poll_port(struct rdma_port *port)
{
    struct ibv_wc completions[POLL_BATCH];
    if (!port->queues.cq)
        return false;
    int count = ibv_poll_cq(port->queues.cq, POLL_BATCH, completions);
    for (int i = 0; i < count; i++) {
        rcoll_counters.rdma_completions++;
        complete(port, &completions[i]);
    }
    for (size_t i = 0; count < 0 && i < rcoll_rdma.peer_count; i++)
        if (port->queues.recv_sets[i].ep)
            rcoll_rdma_path_failed(port->queues.recv_sets[i].ep, "the completion queue has failed");
    if (count > 0)
        rcoll_rdma_resume_buffer_waiters();
    return count > 0;
}
