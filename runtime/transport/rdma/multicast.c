/* Hardware multicast. A group is an unreliable datagram (UD) queue pair with completion queues and memory of
 * its own, joined through the connection manager. The progress loop does not poll it; only the broadcast that
 * uses it does (collectives/exec/run_multicast.c). */
#include "runtime/transport/multicast.h"

#include "runtime/base/clock.h"
#include "runtime/base/error.h"
#include "runtime/transport/rdma/private.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    MAX_GROUPS = 4, /* each locks up to 1 MiB */
    SENDS = RCOLL_MULTICAST_BURST,
    RECEIVES = 3 * RCOLL_MULTICAST_BURST,
    GRH_BYTES = sizeof(struct ibv_grh), /* precedes each datagram that is received */
    JOIN_MILLISECONDS = 5000,
    RESOLVE_MILLISECONDS = 2000,
};
#define SEND_TIMEOUT (5 * RCOLL_SECOND)

/* 239.192.0.0/14 is for use within an organization. RoCE has no IPv6 groups. */
#define FIRST_GROUP UINT32_C(0xefc00000)
#define GROUP_COUNT (UINT32_C(1) << 18)

struct ticket {
    struct rdma_address creator;
    struct in_addr group;
};
_Static_assert(sizeof(struct ticket) <= sizeof(struct rcoll_multicast_ticket), "a ticket must fit");

struct rcoll_multicast {
    struct sockaddr_in address;
    struct rdma_event_channel *events;
    struct rdma_cm_id *id;
    struct ibv_pd *pd;
    struct ibv_cq *send_cq, *recv_cq;
    struct ibv_mr *mr;
    char *slots; /* for receives, then for sends */
    size_t mtu;

    bool joined;
    struct ibv_ah *ah;
    uint32_t queue_pair, queue_key;

    uint64_t posted, retired;
    bool send_failed;
    bool holding; /* `held` is a datagram that has been peeked at and not popped */
    struct ibv_wc held;
};

/* ---- Choosing an address ---- */

static bool can_multicast(const struct rdma_address *address)
{
    return IN6_IS_ADDR_V4MAPPED(&address->ip) && address->fabric != RDMA_IWARP;
}

static int check_rank(void)
{
    if (rcoll_rdma.phase != RDMA_RUNNING)
        return rcoll_fail(RCOLL_ERR_SYSTEM, "it uses no RDMA");
    if (rcoll_rdma.multicast_groups == MAX_GROUPS)
        return rcoll_fail(RCOLL_ERR_SYSTEM, "%d of its communicators have groups already", MAX_GROUPS);
    return RCOLL_OK;
}

int rcoll_multicast_found(uint64_t name, struct rcoll_multicast_ticket *ticket)
{
    int rc = check_rank();
    if (rc != RCOLL_OK)
        return rc;
    /* Prefer a port that already carries a connection, as it is known to reach the peers. */
    const struct rdma_address *best = NULL;
    for (size_t i = 0; i < rcoll_rdma.address_count; i++) {
        const struct rdma_address *address = &rcoll_rdma.addresses[i];
        if (can_multicast(address) && (!best || (rcoll_rdma.ports[address->port].queues.endpoint_count > 0 &&
                                                 rcoll_rdma.ports[best->port].queues.endpoint_count == 0)))
            best = address;
    }
    if (!best)
        return rcoll_fail(RCOLL_ERR_SYSTEM, "it has no InfiniBand or RoCE port with an IPv4 address");
    struct ticket made = {*best, {htonl(FIRST_GROUP + (uint32_t)(name % GROUP_COUNT))}};
    memcpy(ticket, &made, sizeof made);
    return RCOLL_OK;
}

/* Multicast seldom crosses a router, so a port on the creator's subnet is preferred to a nearer one. */
static const struct rdma_address *address_towards(const struct rdma_address *creator)
{
    struct rdma_address_pair routes[RDMA_MAX_ADDRESSES];
    size_t count = rcoll_rdma_routes(rcoll_rdma.addresses, rcoll_rdma.address_count, creator, 1, routes);
    for (size_t i = 0; i < count; i++)
        if (routes[i].kind == RDMA_SAME_SUBNET)
            return routes[i].from;
    return count > 0 ? routes[0].from : NULL;
}

/* ---- Joining. These return false with errno set. ---- */

static bool await_event(struct rcoll_multicast *group, enum rdma_cm_event_type wanted)
{
    struct pollfd channel = {.fd = group->events->fd, .events = POLLIN};
    int ready = (int)TEMP_FAILURE_RETRY(poll(&channel, 1, JOIN_MILLISECONDS));
    struct rdma_cm_event *event;
    errno = ETIMEDOUT;
    if (ready <= 0 || rdma_get_cm_event(group->events, &event) != 0)
        return false;
    int error = event->event == wanted ? 0 : event->status < 0 ? -event->status : EPROTO;
    if (event->event == RDMA_CM_EVENT_MULTICAST_JOIN) {
        group->queue_pair = event->param.ud.qp_num;
        group->queue_key = event->param.ud.qkey;
        group->ah = ibv_create_ah(group->pd, &event->param.ud.ah_attr);
        error = group->ah ? error : errno;
    }
    rdma_ack_cm_event(event);
    errno = error;
    return error == 0;
}

static bool resolve(struct rcoll_multicast *group, const struct rdma_address *address)
{
    union rdma_socket_address from = rcoll_rdma_socket_address(address, 0, 0);
    group->events = rdma_create_event_channel();
    if (!group->events)
        return false;
    if (rdma_create_id(group->events, &group->id, NULL, RDMA_PS_UDP) != 0)
        return false;
    if (rdma_resolve_addr(group->id, &from.any, (struct sockaddr *)&group->address, RESOLVE_MILLISECONDS) !=
        0)
        return false;
    return await_event(group, RDMA_CM_EVENT_ADDR_RESOLVED);
}

static size_t slot_bytes(const struct rcoll_multicast *group)
{
    return group->mtu + RDMA_SLOT_OVERHEAD;
}

static size_t memory_bytes(const struct rcoll_multicast *group)
{
    return (RECEIVES + SENDS) * slot_bytes(group);
}

static char *slot_at(const struct rcoll_multicast *group, size_t index)
{
    return group->slots + index * slot_bytes(group);
}

static bool post_receive(struct rcoll_multicast *group, size_t index)
{
    struct ibv_sge slot = {(uintptr_t)slot_at(group, index), (uint32_t)slot_bytes(group), group->mr->lkey};
    struct ibv_recv_wr request = {.wr_id = index, .sg_list = &slot, .num_sge = 1};
    struct ibv_recv_wr *bad_request;
    errno = ibv_post_recv(group->id->qp, &request, &bad_request);
    return errno == 0;
}

static bool create_queues(struct rcoll_multicast *group)
{
    struct ibv_context *verbs = group->id->verbs;
    struct ibv_port_attr port;
    errno = ibv_query_port(verbs, group->id->port_num, &port);
    if (errno != 0)
        return false;
    group->mtu = (size_t)128 << port.active_mtu;
    void *slots = mmap(NULL, memory_bytes(group), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (slots == MAP_FAILED)
        return false;
    group->slots = slots;
    group->pd = ibv_alloc_pd(verbs);
    if (!group->pd)
        return false;
    group->send_cq = ibv_create_cq(verbs, SENDS, NULL, NULL, 0);
    if (!group->send_cq)
        return false;
    group->recv_cq = ibv_create_cq(verbs, RECEIVES, NULL, NULL, 0);
    if (!group->recv_cq)
        return false;
    group->mr = ibv_reg_mr(group->pd, slots, memory_bytes(group), IBV_ACCESS_LOCAL_WRITE);
    if (!group->mr)
        return false;
    struct ibv_qp_init_attr attributes = {
        .send_cq = group->send_cq,
        .recv_cq = group->recv_cq,
        .qp_type = IBV_QPT_UD,
        .sq_sig_all = true,
        .cap = {.max_send_wr = SENDS, .max_recv_wr = RECEIVES, .max_send_sge = 1, .max_recv_sge = 1},
    };
    bool ready = rdma_create_qp(group->id, group->pd, &attributes) == 0;
    for (size_t i = 0; ready && i < RECEIVES; i++)
        ready = post_receive(group, i);
    return ready;
}

static int join(struct rcoll_multicast *group, const struct rdma_address *address)
{
    const char *port = rcoll_rdma.ports[address->port].name;
    if (!resolve(group, address))
        return rcoll_fail(RCOLL_ERR_SYSTEM, "%s has no route to the group: %m", port);
    if (!create_queues(group))
        return rcoll_fail(RCOLL_ERR_SYSTEM, "cannot set up a datagram queue pair on %s: %m%s", port,
                          rcoll_rdma_limit_advice(memory_bytes(group)));
    int rc = rcoll_rdma_set_service_level(group->id);
    if (rc != RCOLL_OK)
        return rc;
    group->joined = rdma_join_multicast(group->id, (struct sockaddr *)&group->address, NULL) == 0;
    if (!group->joined || !await_event(group, RDMA_CM_EVENT_MULTICAST_JOIN))
        return rcoll_fail(RCOLL_ERR_SYSTEM, "%s cannot join the group: %m", port);
    return RCOLL_OK;
}

int rcoll_multicast_join(const struct rcoll_multicast_ticket *ticket, struct rcoll_multicast **joined)
{
    struct ticket given;
    memcpy(&given, ticket, sizeof given);
    int rc = check_rank();
    if (rc != RCOLL_OK)
        return rc;
    const struct rdma_address *address = address_towards(&given.creator);
    if (!address)
        return rcoll_fail(RCOLL_ERR_SYSTEM, "it has no port with an IPv4 address on the root's fabric");
    struct rcoll_multicast *group = calloc(1, sizeof *group);
    if (!group)
        return rcoll_out_of_memory();
    rcoll_rdma.multicast_groups++;
    group->address = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr = given.group};
    rc = join(group, address);
    if (rc == RCOLL_OK)
        *joined = group;
    else
        rcoll_multicast_leave(group);
    return rc;
}

void rcoll_multicast_leave(struct rcoll_multicast *group)
{
    if (group->joined)
        rdma_leave_multicast(group->id, (struct sockaddr *)&group->address);
    if (group->id && group->id->qp)
        rdma_destroy_qp(group->id);
    if (group->ah)
        ibv_destroy_ah(group->ah);
    if (group->mr)
        ibv_dereg_mr(group->mr);
    if (group->recv_cq)
        ibv_destroy_cq(group->recv_cq);
    if (group->send_cq)
        ibv_destroy_cq(group->send_cq);
    if (group->pd)
        ibv_dealloc_pd(group->pd);
    if (group->slots)
        munmap(group->slots, memory_bytes(group));
    if (group->id)
        rdma_destroy_id(group->id);
    if (group->events)
        rdma_destroy_event_channel(group->events);
    free(group);
    rcoll_rdma.multicast_groups--;
}

size_t rcoll_multicast_mtu(const struct rcoll_multicast *group)
{
    return group->mtu;
}

/* ---- Datagrams ---- */

static void stop_sending(struct rcoll_multicast *group, const char *reason)
{
    group->send_failed = true;
    if (!rcoll_rdma.multicast_failure_noticed)
        rcoll_notice("%s has stopped sending to a multicast group (%s); broadcasts go on along a tree",
                     ibv_get_device_name(group->id->verbs->device), reason);
    rcoll_rdma.multicast_failure_noticed = true;
}

/* A datagram completes once it has left, so this waits for the local device alone. */
static void retire_until(struct rcoll_multicast *group, uint64_t most_in_flight)
{
    int64_t deadline = 0;
    while (!group->send_failed && group->posted - group->retired > most_in_flight) {
        struct ibv_wc completion;
        bool late = deadline && rcoll_running_time() > deadline;
        int count = ibv_poll_cq(group->send_cq, 1, &completion);
        if (count > 0 && completion.status != IBV_WC_SUCCESS)
            stop_sending(group, ibv_wc_status_str(completion.status));
        else if (count < 0 || (count == 0 && late))
            stop_sending(group, "a datagram did not complete");
        group->retired += count > 0;
        if (count == 0) {
            deadline = deadline ? deadline : rcoll_running_time() + SEND_TIMEOUT;
            sched_yield();
        }
    }
}

void rcoll_multicast_send(struct rcoll_multicast *group, const void *head, size_t head_bytes,
                          const void *data, size_t bytes)
{
    retire_until(group, SENDS - 1);
    if (group->send_failed)
        return;
    char *slot = slot_at(group, RECEIVES + group->posted++ % SENDS);
    memcpy(slot, head, head_bytes);
    memcpy(slot + head_bytes, data, bytes);
    struct ibv_sge part = {(uintptr_t)slot, (uint32_t)(head_bytes + bytes), group->mr->lkey};
    struct ibv_send_wr request = {.sg_list = &part,
                                  .num_sge = 1,
                                  .opcode = IBV_WR_SEND,
                                  .wr.ud = {group->ah, group->queue_pair, group->queue_key}};
    struct ibv_send_wr *bad_request;
    int error = ibv_post_send(group->id->qp, &request, &bad_request);
    if (error != 0)
        stop_sending(group, strerror(error));
}

void rcoll_multicast_flush(struct rcoll_multicast *group)
{
    retire_until(group, 0);
}

const char *rcoll_multicast_peek(struct rcoll_multicast *group, size_t *bytes)
{
    /* A receive that failed is not posted again, as the queue pair may have failed with it. */
    while (!group->holding && ibv_poll_cq(group->recv_cq, 1, &group->held) > 0)
        group->holding = group->held.status == IBV_WC_SUCCESS && group->held.byte_len >= GRH_BYTES;
    if (!group->holding)
        return NULL;
    *bytes = group->held.byte_len - GRH_BYTES;
    return slot_at(group, group->held.wr_id) + GRH_BYTES;
}

void rcoll_multicast_pop(struct rcoll_multicast *group)
{
    group->holding = false;
    post_receive(group, group->held.wr_id);
}
