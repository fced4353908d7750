/* The RDMA transport's table of operations: opening, closing, polling and sleeping. */
#include "runtime/base/clock.h"
#include "runtime/base/error.h"
#include "runtime/base/numbers.h"
#include "runtime/base/settings.h"
#include "runtime/base/sparse.h"
#include "runtime/job/limits.h"
#include "runtime/transport/paths.h"
#include "runtime/transport/rdma/private.h"

#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

struct rdma_state rcoll_rdma;

/* ---- Progress ---- */

/* Events are normally read after a sleep. When ranks connect on demand, a connection request may come at any
 * time, so a rank that spins or tests must also read them now and then. */
static bool may_have_events(void)
{
    enum { POLLS_PER_EVENT_CHECK = 256 };
    if (rcoll_rdma.woken)
        return true;
    if (!rcoll_paths.on_demand)
        return false;
    if (!rcoll_list_empty(&rcoll_rdma.connectors))
        return true;
    rcoll_rdma.idle_polls++;
    return rcoll_rdma.idle_polls % POLLS_PER_EVENT_CHECK == 0;
}

static bool poll_rdma(void)
{
    bool happened = false;
    EACH_PORT (port)
        happened |= rcoll_rdma_poll_port(port);
    if (!happened && may_have_events())
        happened = rcoll_rdma_read_events();
    if (!rcoll_list_empty(&rcoll_rdma.failing) || !rcoll_list_empty(&rcoll_rdma.stopping))
        happened |= rcoll_rdma_report_losses();
    return happened;
}

static int arm(bool for_messages_only)
{
    (void)for_messages_only;
    EACH_PORT (port)
        rcoll_rdma_port_arm(port);
    return rcoll_rdma.epoll;
}

static void disarm(void)
{
    rcoll_rdma.woken = true;
}

/* ---- Closing ---- */

static void begin_finalize(void)
{
    rcoll_rdma.finalizing = true;
}

/* Credits and probes are not waited for. The peer may have closed its end, and would never acknowledge them.
 * Nor is a peer that is not connected by now, as only status queries can be queued for it. */
static bool is_flushed(struct rdma_peer *peer)
{
    bool flushed = rcoll_list_empty(&peer->backlog) || !peer->endpoints[0];
    EACH_ENDPOINT (ep, peer) {
        if (!rdma_has_reached(ep->signalled, ep->needed))
            rcoll_rdma_post_probe(ep);
        flushed &= rdma_has_reached(ep->retired, ep->needed);
    }
    return flushed || peer->failure;
}

/* Waits until all sends have completed, because disconnecting discards whatever the peer's device has not
 * acknowledged. The time allowed starts again with each rail that is lost. */
static void flush(void)
{
    int64_t began = rcoll_running_time();
    for (;;) {
        struct pollfd events = {.fd = arm(true), .events = POLLIN};
        bool happened = poll_rdma();
        bool flushed = true;
        EACH_PEER (peer)
            flushed &= is_flushed(peer);
        int64_t since = began > rcoll_rdma.rail_lost_at ? began : rcoll_rdma.rail_lost_at;
        if (flushed || rcoll_running_time() - since >= rcoll_settings.silence_timeout)
            return;
        if (!happened && poll(&events, 1, 100) == 0)
            rcoll_rdma_check_paths();
        disarm();
    }
}

static void remove_peer(struct rdma_peer *peer)
{
    rcoll_rdma_stop_connecting(peer);
    EACH_ENDPOINT (ep, peer)
        rcoll_rdma_endpoint_destroy(ep);
    rcoll_list_remove(&peer->buffer_wait);
    rcoll_list_remove(&peer->chunk_wait);
    rcoll_list_remove(&peer->failing);
    rcoll_list_remove(&peer->link);
}

static void close_rdma(void)
{
    bool was_running = rcoll_rdma.phase == RDMA_RUNNING;
    rcoll_rdma.phase = RDMA_CLOSING;
    if (was_running)
        flush();
    rcoll_rdma_stop_listening();
    EACH_PEER (peer)
        remove_peer(peer);
    EACH_PORT (port) {
        rcoll_rdma_port_close(port);
        rcoll_rdma_release_notice(port);
    }
    /* These belong to windows and requests that the program has not freed. Their rcoll_unpin now does
     * nothing. */
    rcoll_rdma_free_regions();
    rcoll_sparse_table_free(rcoll_rdma.peers, rcoll_job.size, sizeof *rcoll_rdma.peers);
    if (rcoll_rdma.devices)
        rdma_free_devices(rcoll_rdma.devices);
    if (rcoll_rdma.events)
        rdma_destroy_event_channel(rcoll_rdma.events);
    if (rcoll_rdma.epoll >= 0)
        close(rcoll_rdma.epoll);
    rcoll_rdma = (struct rdma_state){.epoll = -1};
}

/* ---- Opening and connecting ---- */

static int watch(int descriptor)
{
    struct epoll_event readable = {.events = EPOLLIN};
    if (fcntl(descriptor, F_SETFL, fcntl(descriptor, F_GETFL) | O_NONBLOCK) != 0 ||
        (epoll_ctl(rcoll_rdma.epoll, EPOLL_CTL_ADD, descriptor, &readable) != 0 && errno != EEXIST))
        return rcoll_fail(RCOLL_ERR_SYSTEM, "cannot watch for RDMA events: %m");
    return RCOLL_OK;
}

int rcoll_rdma_watch_port(const struct rdma_port *port)
{
    int rc = watch(port->verbs->async_fd);
    return rc < 0 ? rc : watch(port->queues.channel->fd);
}

static int compare_names(const void *left, const void *right)
{
    const struct ibv_context *const *a = left, *const *b = right;
    return strverscmp((*a)->device->name, (*b)->device->name);
}

static int open_devices(void)
{
    int count = 0;
    struct ibv_device **list = ibv_get_device_list(&count);
    if (list)
        ibv_free_device_list(list);
    if (!list || count == 0)
        return rcoll_fail(RCOLL_ERR_SYSTEM, "no RDMA device was found: see 'ibv_devinfo' and 'rdma link'");
    /* A device has two descriptors, and each of up to two ports has one. Two more wait for events. */
    int rc = rcoll_reserve_descriptors(4 * count + 2);
    if (rc < 0)
        return rc;
    /* This is needed only on kernels that let a fork take registered pages away from the parent. */
    errno = ibv_is_fork_initialized() == IBV_FORK_DISABLED ? ibv_fork_init() : 0;
    if (errno != 0)
        return rcoll_fail(RCOLL_ERR_SYSTEM,
                          "cannot protect registered memory from fork: %m; if another library "
                          "has registered memory already, set RDMAV_FORK_SAFE=1");

    rcoll_rdma.events = rdma_create_event_channel();
    if (!rcoll_rdma.events)
        return rcoll_fail(RCOLL_ERR_SYSTEM, "cannot open /dev/infiniband/rdma_cm: %m; check its permissions, "
                                            "and that the module rdma_ucm is loaded");
    rcoll_rdma.devices = rdma_get_devices(&count);
    if (!rcoll_rdma.devices)
        return rcoll_fail(RCOLL_ERR_SYSTEM, "cannot open an RDMA device: %m; check /dev/infiniband");
    /* The list is in the order in which the devices appeared, which can differ between hosts and boots. */
    qsort(rcoll_rdma.devices, (size_t)count, sizeof(struct ibv_context *), compare_names);
    rcoll_rdma.epoll = epoll_create1(EPOLL_CLOEXEC);
    return watch(rcoll_rdma.events->fd);
}

static int open_rdma(const struct rcoll_upcalls *upcalls, struct rcoll_blob *address_list)
{
    rcoll_rdma = (struct rdma_state){.upcalls = upcalls, .phase = RDMA_CONNECTING, .epoll = -1};
    rcoll_list_init(&rcoll_rdma.buffer_waiters);
    rcoll_list_init(&rcoll_rdma.used_peers);
    rcoll_list_init(&rcoll_rdma.failing);
    rcoll_list_init(&rcoll_rdma.stopping);
    rcoll_list_init(&rcoll_rdma.connectors);
    rcoll_list_init(&rcoll_rdma.regions);
    rcoll_rdma_open_account();
    rcoll_rdma.peers = rcoll_sparse_table(rcoll_job.size, sizeof *rcoll_rdma.peers);
    int rc = rcoll_rdma.peers ? open_devices() : rcoll_out_of_memory();
    if (rc == RCOLL_OK)
        rc = rcoll_rdma_discover_ports();
    if (rc == RCOLL_OK)
        rc = rcoll_blob_copy((struct rcoll_blob){rcoll_rdma.addresses,
                                                 rcoll_rdma.address_count * sizeof *rcoll_rdma.addresses},
                             address_list);
    if (rc != RCOLL_OK)
        close_rdma();
    return rc;
}

void rcoll_rdma_first_use(int rank)
{
    struct rdma_peer *peer = &rcoll_rdma.peers[rank];
    peer->rank = rank;
    peer->last_rail = RDMA_MAX_RAILS;
    rcoll_list_init(&peer->buffer_wait);
    rcoll_list_init(&peer->chunk_wait);
    rcoll_list_init(&peer->backlog);
    rcoll_list_init(&peer->in_flight);
    rcoll_list_init(&peer->needing_targets);
    rcoll_list_init(&peer->needing_fin);
    rcoll_list_init(&peer->failing);
    rcoll_list_append(&rcoll_rdma.used_peers, &peer->link);
}

static int connect_rdma(int addresses, bool *reach)
{
    rcoll_rdma.address_exchange = addresses;
    for (int rank = 0; rank < rcoll_job.size; rank++)
        rcoll_rdma.peer_count += reach[rank];
    return rcoll_rdma_connect_all(reach);
}

static void serve(void)
{
    rcoll_rdma_await_cm_events(1);
}

/* Once the listeners are closed, the kernel rejects unwanted connections, even while the rank computes. */
static int settle(const bool *reach)
{
    if (!rcoll_paths.on_demand)
        rcoll_rdma_stop_listening();
    EACH_PEER (peer)
        if (!reach[peer->rank])
            remove_peer(peer);
    for (int rank = 0; rank < rcoll_job.size; rank++)
        if (reach[rank] && !rcoll_paths_defer(rank) && !rcoll_rdma.peers[rank].endpoints[0])
            return rcoll_fail(RCOLL_ERR_PEER, "rank %d on %s closed its RDMA connection during init", rank,
                              rcoll_hostname(rank));
    EACH_PORT (port) {
        /* Memory is registered only with open ports, so the best port is opened before its first endpoint. */
        bool awaits_endpoints =
            rcoll_paths.on_demand && rcoll_rdma.peer_count > 0 && port == rcoll_rdma.ports;
        if (port->queues.endpoint_count == 0 && !awaits_endpoints)
            rcoll_rdma_port_close(port);
        else if (rcoll_rdma_port_open(port) != RCOLL_OK || rcoll_rdma_watch_port(port) != RCOLL_OK)
            return RCOLL_ERR_SYSTEM;
    }
    rcoll_rdma_reserve_for_queues();
    rcoll_rdma.phase = RDMA_RUNNING;
    EACH_PEER (peer) {
        /* A mesh gets no further rails, so a single one needs no log. */
        if (!rcoll_paths.on_demand && peer->endpoints[0] && !peer->endpoints[1]) {
            free(peer->endpoints[0]->log);
            peer->endpoints[0]->log = NULL;
        }
        rcoll_rdma_post_queued(peer);
    }
    return RCOLL_OK;
}

/* It is the same for every peer and every size of job, since programs come to rely on it. A message that
 * needs more slots than its sender has credits goes on as they return. */
static size_t eager_limit(void)
{
    return RDMA_MAX_EAGER;
}

static const char *device(int rank)
{
    static char names[64];
    size_t used = 0;
    names[0] = '\0';
    EACH_ENDPOINT (ep, &rcoll_rdma.peers[rank])
        if (used < sizeof names)
            used +=
                (size_t)snprintf(names + used, sizeof names - used, "%s%s", used ? "+" : "", ep->port->name);
    return names;
}

static bool address(int rank, char *text, size_t capacity)
{
    const struct rdma_endpoint *ep = rdma_main_endpoint(&rcoll_rdma.peers[rank]);
    return ep && getnameinfo(rdma_get_local_addr(ep->id), sizeof(struct sockaddr_storage), text,
                             (socklen_t)rcoll_min(capacity, NI_MAXHOST), NULL, 0, NI_NUMERICHOST) == 0;
}

static bool expose(int rank, struct rcoll_region *region, struct rcoll_key *key)
{
    const struct rdma_endpoint *ep = rdma_main_endpoint(&rcoll_rdma.peers[rank]);
    /* An endpoint that is still connecting may yet be replaced by one on another port, with other keys. */
    bool settled = ep && (ep->confirmed || !rcoll_paths.on_demand);
    return settled && rcoll_rdma_expose(ep, region, key);
}

static bool has_atomics(int rank)
{
    const struct rdma_endpoint *ep = rdma_main_endpoint(&rcoll_rdma.peers[rank]);
    return ep && rdma_has_atomics(ep);
}

const struct rcoll_transport rcoll_transport_rdma = {
    .name = "rdma",
    .connects_on_demand = true,
    .open = open_rdma,
    .connect = connect_rdma,
    .serve = serve,
    .settle = settle,
    .begin_finalize = begin_finalize,
    .close = close_rdma,
    .eager_limit = eager_limit,
    .send = rcoll_rdma_send,
    .clear_to_send = rcoll_rdma_clear_to_send,
    .poll = poll_rdma,
    .tick = rcoll_rdma_tick,
    .sever = rcoll_rdma_disconnect,
    .arm = arm,
    .disarm = disarm,
    .registrar = rcoll_rdma_registrar,
    .expose = expose,
    .rma = rcoll_rdma_rma,
    .has_atomics = has_atomics,
    .device = device,
    .address = address,
};
