/* An endpoint's queue pair, and the buffers that it keeps posted for receiving. */
#include "runtime/base/error.h"
#include "runtime/base/numbers.h"
#include "runtime/memory/cache.h"
#include "runtime/transport/rdma/private.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>

enum { INLINE_STEP = 16 };
static_assert(RDMA_MIN_RECEIVES << (RDMA_SLOT_GROUPS - 1) == RDMA_MAX_RECEIVES, "each doubling adds a group");

struct rdma_endpoint *rcoll_rdma_endpoint_create(struct rdma_peer *peer, int rail, struct rdma_port *port,
                                                 struct rdma_cm_id *id)
{
    struct rdma_endpoint *ep = malloc(sizeof *ep);
    if (!ep)
        return NULL;
    *ep = (struct rdma_endpoint){.id = id, .port = port, .peer = peer, .rail = rail, .heard = true};
    ep->serial = rcoll_rdma.last_serial += RDMA_SERIAL_UNIT;
    rcoll_list_init(&ep->failover.link);
    id->context = ep;
    peer->endpoints[rail] = ep;
    return ep;
}

/* ---- Receives ---- */

int rcoll_rdma_post_receive(struct rdma_endpoint *ep, size_t slot)
{
    struct ibv_recv_wr request = {
        .wr_id = ep->serial | RDMA_RECEIVE_BIT | slot, .sg_list = &ep->slots[slot], .num_sge = 1};
    struct ibv_recv_wr *bad_request;
    return ibv_post_recv(ep->id->qp, &request, &bad_request);
}

/* Posts `count` more slots, in memory of their own. Returns false with errno set. */
static bool add_slots(struct rdma_endpoint *ep, size_t count)
{
    /* At this offset the data after any header is aligned for every type. */
    enum { OFFSET = 8 };
    size_t stride = ep->sizes.slot_bytes;
    assert(ep->slot_mr_count < RDMA_SLOT_GROUPS);
    struct ibv_mr *mr =
        rcoll_rdma_map(ep->port, count * stride, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_RELAXED_ORDERING);
    if (!mr)
        return false;
    rcoll_rdma.account.grown_bytes += ep->slot_mr_count > 0 ? mr->length : 0;
    ep->slot_mrs[ep->slot_mr_count++] = mr;
    for (size_t i = 0; i < count; i++) {
        size_t slot = ep->sizes.receives++;
        ep->slots[slot] = (struct ibv_sge){(uintptr_t)mr->addr + i * stride + OFFSET,
                                           (uint32_t)rdma_longest_message(stride), mr->lkey};
        errno = rcoll_rdma_post_receive(ep, slot);
        if (errno != 0)
            return false;
    }
    return true;
}

void rcoll_rdma_double_receives(struct rdma_endpoint *ep)
{
    size_t before = ep->sizes.receives;
    if (before == ep->sizes.most_receives || !rcoll_rdma_may_add_receives(before * ep->sizes.slot_bytes))
        return;
    if (add_slots(ep, before))
        ep->credits_owed += (unsigned)before;
    else if (ep->sizes.receives > before)
        rcoll_rdma_path_failed(ep, strerror(errno));
    else /* The kernel has refused the memory, and is not asked again at every message. */
        rcoll_rdma.account.budget = rcoll_rdma.account.queue_bytes;
}

/* ---- The queue pair ---- */

/* No query gives the most inline data that a device takes. Most refuse too much, so step down until the
 * device agrees. Some accept any value, and then grant less. */
static bool create_queue_pair(struct rdma_endpoint *ep)
{
    struct rdma_endpoint_sizes *sizes = &ep->sizes;
    for (size_t wanted = sizes->inline_bytes;; wanted = (wanted - 1) / INLINE_STEP * INLINE_STEP) {
        struct ibv_qp_init_attr attributes = {
            .send_cq = ep->completions->cq,
            .recv_cq = ep->completions->cq,
            .qp_type = IBV_QPT_RC,
            .cap = {.max_send_wr = (uint32_t)sizes->send_depth,
                    .max_recv_wr = (uint32_t)sizes->most_receives,
                    .max_send_sge = 1,
                    .max_recv_sge = 1,
                    .max_inline_data = (uint32_t)wanted},
        };
        if (rdma_create_qp(ep->id, ep->port->queues.pd, &attributes) == 0) {
            sizes->inline_bytes = rcoll_min(wanted, attributes.cap.max_inline_data);
            return true;
        }
        if (wanted == 0)
            return false;
    }
}

/* Returns false with errno set. */
static bool create_queues(struct rdma_endpoint *ep)
{
    if (!ep->completions)
        ep->completions = rcoll_rdma_claim_completions(ep->port, rdma_completion_entries(&ep->sizes));
    return ep->completions && create_queue_pair(ep);
}

/* Gives an endpoint its queue pair, with receives posted. */
int rcoll_rdma_endpoint_create_qp(struct rdma_endpoint *ep)
{
    int rc = rcoll_rdma_port_open(ep->port);
    if (rc != RCOLL_OK)
        return rc;
    struct rdma_endpoint_limits limits = rcoll_rdma_endpoint_share(ep);
    ep->sizes = rcoll_rdma_fit_endpoint(&limits);
    size_t cost = rcoll_rdma_endpoint_cost(&ep->sizes);
    ep->send_descs = calloc(ep->sizes.send_depth, sizeof *ep->send_descs);
    bool needs_log = rcoll_rdma_may_fail_over(ep->port);
    if (needs_log)
        ep->log = malloc(ep->sizes.send_depth * rdma_log_stride(ep));
    if (!ep->send_descs || (needs_log && !ep->log))
        return rcoll_fail(RCOLL_ERR_MEMORY, "no memory for a connection");
    bool created = create_queues(ep);
    if (!created && rcoll_cache_drop_idle())
        created = create_queues(ep);
    if (!created)
        return rcoll_fail(RCOLL_ERR_SYSTEM, "cannot create a queue pair on %s: %m%s", ep->port->name,
                          rcoll_rdma_limit_advice(cost));

    rcoll_rdma_port_add(ep);
    rcoll_rdma.account.queue_bytes += rcoll_rdma_queue_cost(&ep->sizes);

    size_t receives = ep->sizes.receives;
    ep->sizes.receives = 0;
    /* If the kernel refuses that many, it may yet allow the fewest. */
    if (!add_slots(ep, receives) && (ep->sizes.receives > 0 || !add_slots(ep, RDMA_MIN_RECEIVES)))
        return rcoll_fail(RCOLL_ERR_SYSTEM, "cannot post receives on %s: %m%s", ep->port->name,
                          rcoll_rdma_limit_advice(cost));
    return RCOLL_OK;
}

/* Once the queue pair is gone, neither the device nor the peer can touch memory through it. */
void rcoll_rdma_endpoint_destroy_qp(struct rdma_endpoint *ep)
{
    rcoll_rdma_port_remove(ep);
    rcoll_rdma.account.queue_bytes -= rcoll_rdma_queue_cost(&ep->sizes);
    rdma_destroy_qp(ep->id);
}

void rcoll_rdma_endpoint_destroy(struct rdma_endpoint *ep)
{
    if (ep->id->qp) {
        rdma_disconnect(ep->id);
        rcoll_rdma_endpoint_destroy_qp(ep);
    }
    rcoll_list_remove(&ep->failover.link);
    if (ep->completions)
        ep->completions->unclaimed += rdma_completion_entries(&ep->sizes);
    for (size_t i = 0; i < ep->slot_mr_count; i++) {
        rcoll_rdma.account.grown_bytes -= i > 0 ? ep->slot_mrs[i]->length : 0;
        rcoll_rdma_unmap(ep->slot_mrs[i]);
    }
    while (ep->retired != ep->posted)
        rdma_retire_oldest(ep);
    rdma_destroy_id(ep->id);
    ep->peer->endpoints[ep->rail] = NULL;
    if (ep->rail <= ep->peer->top_rail)
        ep->peer->top_rail = ep->rail > 0 ? ep->rail - 1 : 0;
    free(ep->log);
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
