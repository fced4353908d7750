/* What the connections of a port share: its completion queues, and its pools of registered buffers. */
#include "runtime/base/error.h"
#include "runtime/base/numbers.h"
#include "runtime/memory/cache.h"
#include "runtime/transport/rdma/private.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>

enum { RELAY_SLOTS = 3 }; /* they fit in the smallest page, behind the byte that peers read */

static struct rdma_pool make_pool(const struct ibv_mr *mr, size_t offset, size_t count, size_t stride)
{
    assert(count >= 1 && count <= 64);
    return (struct rdma_pool){(char *)mr->addr + offset, stride, UINT64_MAX >> (64 - count), mr->lkey};
}

/* Returns false with errno set. */
static bool create_pools(struct rdma_port *port)
{
    struct rdma_queues *queues = &port->queues;
    const struct rdma_port_sizes *sizes = &queues->sizes;
    size_t chunks_bytes = sizes->send_chunks * sizes->chunk_bytes;
    queues->recv_mr = rcoll_rdma_map(port, sizes->recv_chunks * sizes->chunk_bytes, RDMA_WRITABLE);
    if (!queues->recv_mr)
        return false;
    /* A window's gets are read into the send buffers. */
    unsigned access = port->fabric == RDMA_IWARP ? RDMA_WRITABLE : RDMA_WRITABLE & ~IBV_ACCESS_REMOTE_WRITE;
    queues->send_mr = rcoll_rdma_map(port, chunks_bytes + sizes->send_slots * sizes->slot_bytes, access);
    if (!queues->send_mr)
        return false;
    queues->flush_mr =
        rcoll_rdma_map(port, 1, (RDMA_READABLE | RDMA_WRITABLE) & ~(unsigned)IBV_ACCESS_RELAXED_ORDERING);
    if (!queues->flush_mr)
        return false;
    queues->recv_chunks = make_pool(queues->recv_mr, 0, sizes->recv_chunks, sizes->chunk_bytes);
    queues->send_chunks = make_pool(queues->send_mr, 0, sizes->send_chunks, sizes->chunk_bytes);
    queues->send_slots = make_pool(queues->send_mr, chunks_bytes, sizes->send_slots, sizes->slot_bytes);
    queues->relay_slots = make_pool(queues->flush_mr, RDMA_MIN_SLOT, RELAY_SLOTS, RDMA_MIN_SLOT);
    return true;
}

/* Returns false with errno set. */
static bool create_queues(struct rdma_port *port)
{
    struct rdma_queues *queues = &port->queues;
    struct ibv_device_attr device;
    errno = ibv_query_device(port->verbs, &device);
    if (errno != 0)
        return false;
    queues->most_queue_entries = (size_t)device.max_qp_wr;
    queues->most_completion_entries = (size_t)device.max_cqe;
    queues->has_atomics = device.atomic_cap != IBV_ATOMIC_NONE && port->fabric != RDMA_IWARP;
    queues->bucket_mask = 2 * (size_t)rcoll_floor_pow2((int)rcoll_rdma_peers_foreseen()) - 1;
    queues->buckets = calloc(queues->bucket_mask + 1, sizeof(struct rdma_endpoint *));
    if (queues->buckets)
        queues->pd = ibv_alloc_pd(port->verbs);
    if (queues->pd)
        queues->channel = ibv_create_comp_channel(port->verbs);
    return queues->channel != NULL;
}

int rcoll_rdma_port_open(struct rdma_port *port)
{
    struct rdma_queues *queues = &port->queues;
    if (queues->pd)
        return RCOLL_OK;
    /* Only the kernel knows how much of memlock is left, so on a refusal ask for less. */
    for (size_t bytes = rcoll_rdma_port_share();;) {
        rcoll_list_init(&queues->endpoints);
        rcoll_list_init(&queues->chunk_waiters);
        queues->sizes = rcoll_rdma_fit_port(bytes);
        size_t cost = rcoll_rdma_port_cost(&queues->sizes);
        if (create_queues(port) && create_pools(port))
            break;
        int rc = rcoll_fail(RCOLL_ERR_SYSTEM, "cannot set up %zu KiB on %s: %m%s", cost / RCOLL_KIB,
                            port->name, rcoll_rdma_limit_advice(cost));
        rcoll_rdma_port_close(port);
        if (cost > bytes)
            return rc;
        bytes = cost - 1;
    }
    if (rcoll_rdma.phase == RDMA_CONNECTING)
        return RCOLL_OK;
    /* What the cache holds is not registered with this port. */
    rcoll_cache_drop_idle();
    return rcoll_rdma_watch_port(port);
}

/* Not every device can resize a completion queue, so a port adds queues as its connections grow in number.
 * Each is twice as long as the one before, which keeps them few for a poll to visit. */
struct rdma_cq *rcoll_rdma_claim_completions(struct rdma_port *port, size_t entries)
{
    struct rdma_queues *queues = &port->queues;
    size_t length = entries * rcoll_rdma_peers_foreseen();
    EACH_CQ (queue, port) {
        if (queue->unclaimed >= entries) {
            queue->unclaimed -= entries;
            return queue;
        }
        length = 2 * (size_t)queue->cq->cqe;
    }
    length = rcoll_max(entries, rcoll_min(length, queues->most_completion_entries));
    if (queues->cq_count == RDMA_MAX_CQS) {
        errno = ENOSPC;
        return NULL;
    }
    int vector = port->verbs->num_comp_vectors > 0 ? rcoll_job.rank % port->verbs->num_comp_vectors : 0;
    struct rdma_cq *queue = &queues->cqs[queues->cq_count];
    struct ibv_cq *cq = ibv_create_cq(port->verbs, (int)length, queue, queues->channel, vector);
    if (!cq)
        return NULL;
    /* Another thread may be asleep on the port already, and must hear of this queue's completions too. */
    bool armed = ibv_req_notify_cq(cq, 0) == 0;
    *queue = (struct rdma_cq){.cq = cq, .unclaimed = (size_t)cq->cqe - entries, .armed = armed};
    queues->cq_count++;
    return queue;
}

static void add_to_bucket(struct rdma_endpoint *ep)
{
    struct rdma_endpoint **bucket = rdma_bucket_of(ep->port, ep->id->qp->qp_num);
    ep->next_in_bucket = *bucket;
    *bucket = ep;
}

/* With no memory for more buckets, the chains only get longer. */
static void double_buckets(struct rdma_port *port)
{
    struct rdma_queues *queues = &port->queues;
    size_t count = 2 * (queues->bucket_mask + 1);
    struct rdma_endpoint **buckets = calloc(count, sizeof(struct rdma_endpoint *));
    if (!buckets)
        return;
    free((void *)queues->buckets);
    queues->buckets = buckets;
    queues->bucket_mask = count - 1;
    EACH_ENDPOINT_OF_PORT (ep, port)
        add_to_bucket(ep);
}

void rcoll_rdma_port_add(struct rdma_endpoint *ep)
{
    struct rdma_queues *queues = &ep->port->queues;
    if (queues->endpoint_count++ > queues->bucket_mask)
        double_buckets(ep->port);
    add_to_bucket(ep);
    rcoll_list_append(&queues->endpoints, &ep->of_port);
}

void rcoll_rdma_port_remove(struct rdma_endpoint *ep)
{
    struct rdma_endpoint **place = rdma_bucket_of(ep->port, ep->id->qp->qp_num);
    while (*place != ep)
        place = &(*place)->next_in_bucket;
    *place = ep->next_in_bucket;
    rcoll_list_remove(&ep->of_port);
    ep->port->queues.endpoint_count--;
}

bool rcoll_rdma_port_is_down(const struct rdma_port *port)
{
    struct ibv_port_attr state;
    return ibv_query_port(port->verbs, port->number, &state) != 0 || state.state != IBV_PORT_ACTIVE;
}

void rcoll_rdma_port_arm(struct rdma_port *port)
{
    struct ibv_cq *cq;
    void *context;
    for (size_t events = 0; events < port->queues.cq_count; events++) {
        if (ibv_get_cq_event(port->queues.channel, &cq, &context) != 0)
            break;
        ibv_ack_cq_events(cq, 1);
        ((struct rdma_cq *)context)->armed = false;
    }
    EACH_CQ (queue, port)
        if (!queue->armed)
            queue->armed = ibv_req_notify_cq(queue->cq, 0) == 0;
}

void rcoll_rdma_port_close(struct rdma_port *port)
{
    struct rdma_queues *queues = &port->queues;
    rcoll_rdma_deregister_regions(port);
    EACH_CQ (queue, port)
        ibv_destroy_cq(queue->cq);
    if (queues->channel)
        ibv_destroy_comp_channel(queues->channel);
    rcoll_rdma_unmap(queues->flush_mr);
    rcoll_rdma_unmap(queues->send_mr);
    rcoll_rdma_unmap(queues->recv_mr);
    if (queues->pd)
        ibv_dealloc_pd(queues->pd);
    free((void *)queues->buckets);
    *queues = (struct rdma_queues){0};
}
