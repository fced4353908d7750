/* One queue pair: its making, its receives and its completions. */
#include "runtime/base/counters.h"
#include "runtime/base/error.h"
#include "runtime/base/numbers.h"
#include "runtime/transport/rdma/private.h"

#include <endian.h>
#include <errno.h>
#include <stdlib.h>

enum { POLL_BATCH = 16, INLINE_STEP = 16 };

/* A failed completion has no opcode, so a work request's id says what it was: a receive's is the
 * index of its slot with this bit set, and a send's is the link's count of requests. */
#define RECEIVE_BIT (UINT64_C(1) << 32)

/* ---- Making and destroying ---- */

struct rdma_link *rcoll_rdma_link_create(struct rdma_peer *peer, int rail, struct rdma_port *port,
                                         struct rdma_cm_id *id)
{
    struct rdma_link *link = malloc(sizeof *link);
    if (!link)
        return NULL;
    *link = (struct rdma_link){.id = id, .port = port, .peer = peer, .rail = rail, .heard = true};
    id->context = link;
    peer->links[rail] = link;
    return link;
}

static struct rdma_link **bucket_of(const struct rdma_port *port, uint32_t queue_pair)
{
    /* Devices number queue pairs in strides, which a multiplicative hash spreads. */
    return &port->queues.buckets[(queue_pair * UINT32_C(2654435761) >> 16) & port->queues.bucket_mask];
}

static struct rdma_link *find_link(const struct rdma_port *port, uint32_t queue_pair)
{
    struct rdma_link *link = *bucket_of(port, queue_pair);
    while (link && link->id->qp->qp_num != queue_pair)
        link = link->next_in_bucket;
    return link;
}

static char *receive_slot(const struct rdma_queues *queues, size_t index)
{
    return queues->receive_slots + index * (queues->sizes.slot_bytes + RDMA_SLOT_GAP);
}

/* Returns an errno. With a shared queue, `link` may be NULL. */
static int post_receive(struct rdma_queues *queues, struct rdma_link *link, size_t index)
{
    struct ibv_sge slot = {(uintptr_t)receive_slot(queues, index), (uint32_t)queues->sizes.slot_bytes,
                           queues->local->lkey};
    struct ibv_recv_wr request = {.wr_id = RECEIVE_BIT | index, .sg_list = &slot, .num_sge = 1};
    struct ibv_recv_wr *refused;
    if (queues->srq)
        return ibv_post_srq_recv(queues->srq, &request, &refused);
    return link ? ibv_post_recv(link->id->qp, &request, &refused) : 0;
}

/* No query gives the most inline data that a device takes, so step down until it agrees. */
static int create_queue_pair(struct rdma_link *link)
{
    struct rdma_queues *queues = &link->port->queues;
    for (size_t wanted = queues->inline_bytes;; wanted = (wanted - 1) / INLINE_STEP * INLINE_STEP) {
        struct ibv_qp_init_attr shape = {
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
        if (rdma_create_qp(link->id, queues->pd, &shape) == 0) {
            queues->inline_bytes = wanted;
            return RCOLL_OK;
        }
        if (wanted == 0)
            return rcoll_fail(RCOLL_ERR_SYSTEM, "cannot create a queue pair on %s: %m%s", link->port->name,
                              rcoll_rdma_limit_advice(link->port->queues.cost));
    }
}

/* Gives a link its queue pair, with receives posted. */
int rcoll_rdma_link_equip(struct rdma_link *link)
{
    struct rdma_queues *queues = &link->port->queues;
    int rc = rcoll_rdma_port_open(link->port);
    if (rc != RCOLL_OK)
        return rc;
    if (queues->link_count == rcoll_rdma.peer_count)
        return rcoll_fail(RCOLL_ERR_SYSTEM, "%s has no room for another connection", link->port->name);
    link->loans = calloc(queues->sizes.send_depth, sizeof *link->loans);
    if (!link->loans)
        return rcoll_fail(RCOLL_ERR_MEMORY, "no memory for a connection");
    rc = create_queue_pair(link);
    if (rc != RCOLL_OK)
        return rc;

    struct rdma_link **bucket = bucket_of(link->port, link->id->qp->qp_num);
    link->next_in_bucket = *bucket;
    *bucket = link;
    queues->link_count++;
    for (link->seat = queues->seats; link->seat->link;)
        link->seat++;
    link->seat->link = link;

    size_t first = (size_t)(link->seat - queues->seats) * queues->sizes.receives;
    if (!queues->srq)
        link->seat->posted = 0;
    for (; link->seat->posted < queues->sizes.receives; link->seat->posted++) {
        errno = post_receive(queues, link, first + link->seat->posted);
        if (errno != 0)
            return rcoll_fail(RCOLL_ERR_SYSTEM, "cannot post a receive on %s: %m", link->port->name);
    }
    return RCOLL_OK;
}

/* Once the queue pair is gone, neither the device nor the peer can touch memory through it. */
void rcoll_rdma_link_destroy(struct rdma_link *link)
{
    if (link->seat) {
        struct rdma_link **place = bucket_of(link->port, link->id->qp->qp_num);
        while (*place != link)
            place = &(*place)->next_in_bucket;
        *place = link->next_in_bucket;
        link->seat->link = NULL;
        link->port->queues.link_count--;
        rdma_disconnect(link->id);
        rdma_destroy_qp(link->id);
    }
    for (; link->retired != link->posted; link->retired++) {
        const struct rdma_loan *loan = rdma_loan_of(link, link->retired);
        if (loan->pool)
            rdma_pool_give(loan->pool, loan->buffer);
    }
    rdma_destroy_id(link->id);
    link->peer->links[link->rail] = NULL;
    if (link->rail <= link->peer->top_rail)
        link->peer->top_rail = link->rail > 0 ? link->rail - 1 : 0;
    free(link->loans);
    free(link);
}

/* Nothing orders the rails, so an offer can come before the first word on each. It must still use them all.
 */
void rcoll_rdma_learn_rails(struct rdma_peer *peer, uint32_t top_rail)
{
    while ((uint32_t)peer->top_rail < rcoll_min(top_rail, RDMA_MAX_RAILS - 1) &&
           peer->links[peer->top_rail + 1])
        peer->top_rail++;
}

/* ---- Completions ---- */

static void retire(struct rdma_link *link, uint32_t through)
{
    while (link->retired != through) {
        struct rdma_loan loan = *rdma_loan_of(link, link->retired++);
        link->writes -= loan.fills_order;
        if (loan.pool)
            rdma_pool_give(loan.pool, loan.buffer);
        if (loan.outgoing)
            rcoll_rdma_release_offer(loan.outgoing);
    }
}

static const char *take_message(struct rdma_link *link, const struct ibv_wc *completion, const char *slot,
                                struct rdma_message *message)
{
    struct rdma_header *header = &message->head.header;
    const char *fault = NULL;
    if (completion->opcode == IBV_WC_RECV_RDMA_WITH_IMM)
        *header = (struct rdma_header){RDMA_WRITTEN, (uint16_t)be32toh(completion->imm_data),
                                       be32toh(completion->imm_data) >> RDMA_BELL_SHIFT};
    else
        fault = rcoll_rdma_decode(slot, completion->byte_len, message);
    if (fault)
        return fault;
    if (header->credits > link->credit_limit - link->credits)
        return "credits that were never spent";
    link->credits += header->credits;
    rcoll_counters.rdma_connections += !link->confirmed;
    link->confirmed = true;
    if (header->kind == RDMA_CREDIT)
        rcoll_rdma_learn_rails(link->peer, header->value);
    if (header->kind == RDMA_CREDIT || rcoll_rdma.phase == RDMA_CLOSING)
        return NULL;
    return rcoll_rdma_deliver(link, message);
}

static void receive(struct rdma_link *link, const struct ibv_wc *completion)
{
    struct rdma_queues *queues = &link->port->queues;
    size_t index = (uint32_t)completion->wr_id;
    struct rdma_message message = {0};
    if (link->peer->evidence != RDMA_CUT_OFF) {
        const char *fault = take_message(link, completion, receive_slot(queues, index), &message);
        if (fault)
            rcoll_rdma_suspect(link, RDMA_CUT_OFF, "broke the protocol on %s: it sent %s", link->port->name,
                               fault);
    }
    int error = post_receive(queues, link, index);
    if (error != 0)
        rcoll_rdma_path_failed(link, strerror(error));
    link->owed += message.head.header.kind != RDMA_CREDIT;
}

static void complete(struct rdma_port *port, const struct ibv_wc *completion)
{
    struct rdma_link *link = find_link(port, completion->qp_num);
    bool is_receive = completion->wr_id & RECEIVE_BIT;
    if (link && completion->status == IBV_WC_SUCCESS) {
        link->heard = true;
        if (is_receive)
            receive(link, completion);
        else
            retire(link, (uint32_t)completion->wr_id);
        rcoll_rdma_pump(link->peer);
        return;
    }
    if (is_receive)
        post_receive(&port->queues, NULL, (uint32_t)completion->wr_id);
    if (link && completion->status == IBV_WC_WR_FLUSH_ERR)
        rcoll_rdma_suspect(link, RDMA_FLUSHED, "cannot be reached: its queue pair on %s has failed",
                           port->name);
    else if (link)
        rcoll_rdma_path_failed(link, ibv_wc_status_str(completion->status));
}

bool rcoll_rdma_poll_port(struct rdma_port *port)
{
    struct ibv_wc completions[POLL_BATCH];
    int count = port->queues.cq ? ibv_poll_cq(port->queues.cq, POLL_BATCH, completions) : 0;
    for (int i = 0; i < count; i++) {
        rcoll_counters.rdma_completions++;
        complete(port, &completions[i]);
    }
    for (size_t i = 0; count < 0 && i < rcoll_rdma.peer_count; i++)
        if (port->queues.seats[i].link)
            rcoll_rdma_path_failed(port->queues.seats[i].link, "the completion queue has failed");
    if (count > 0)
        rcoll_rdma_feed_starved();
    return count > 0;
}
