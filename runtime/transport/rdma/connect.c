/* The connecting end. A connector is the state machine that connects all rails to one peer, driven by the
 * connection manager's events and by deadlines. It tries the routes in order until rail 0 connects, and then
 * tries those that would add a rail. Each attempt has three steps:
 *
 *     rdma_resolve_addr    ->  ADDR_RESOLVED
 *     rdma_resolve_route   ->  ROUTE_RESOLVED
 *     rdma_connect         ->  ESTABLISHED, with the peer's hello; or REJECTED, with its reason
 *
 * A failure that load can explain, such as a timeout, is transient. The passes over the routes go on until
 * the deadline for as long as some route fails in that way.
 *
 * After init the peer may compute for hours before it answers. So a connector started on demand waits for as
 * long as the connection manager does: the peer's kernel keeps a request alive, and a request to a dead host
 * expires. That takes minutes, so in its first pass it passes over a silent route if a later one is as good.
 */
#include "runtime/base/clock.h"
#include "runtime/base/counters.h"
#include "runtime/base/error.h"
#include "runtime/base/settings.h"
#include "runtime/transport/rdma/private.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_CONNECTORS = 32, MIN_PASSES = 2, CHECK_MILLISECONDS = 10 };

/* Both double with each pass over the routes. */
#define STEP_TIMEOUT (2 * RCOLL_SECOND)
#define PAUSE (20 * RCOLL_MILLISECOND)
/* The kernel's round of ARP requests lasts three seconds, and only a later attempt starts a new one. */
#define SECOND_TRY_PAUSE (1500 * RCOLL_MILLISECOND)
/* The kernel resends an unanswered request after 6 s, or after 18 s with NVIDIA's drivers. */
#define SLOWEST_RESEND (20 * RCOLL_SECOND)
/* It gives up after 16 tries, so a request to a dead host expires in about five minutes at most. One that a
 * live host has not read lasts over a quarter of an hour. */
#define KEPT_ALIVE (600 * RCOLL_SECOND)

#define CHECK_NETWORK "check addresses and routes with 'rping', or choose ports with RCOLL_DEVICES"

struct rdma_connector {
    struct rdma_peer *peer;
    struct rdma_endpoint *ep; /* the attempt under way, if any */
    struct rcoll_list link;   /* in rcoll_rdma.connectors, if it was started on demand */
    int64_t deadline, attempt_began;
    int64_t wake_at; /* when that attempt is given up, or the pause before the next is over */
    unsigned pass;
    bool transient;       /* the current attempt has failed in a way that load explains */
    bool worth_repeating; /* some attempt of this pass has */
    bool second_try;      /* the current route is having its second try */
    bool passed_over;     /* on demand, a route has been given up although the peer may only be computing */
    bool finished;
    bool explained; /* an attempt has filled in `reason` */
    int rails;
    const struct rdma_address_pair *chosen[RDMA_MAX_RAILS];
    char reason[RCOLL_MESSAGE_BYTES]; /* why the best route failed */
    void *addresses;                  /* the peer's, into which the routes point */
    size_t next_route, route_count;
    struct rdma_address_pair routes[];
};

static int64_t step_timeout(const struct rdma_connector *connector)
{
    return STEP_TIMEOUT << (connector->pass < 4 ? connector->pass : 4);
}

static int step_milliseconds(const struct rdma_connector *connector)
{
    return (int)(step_timeout(connector) / RCOLL_MILLISECOND);
}

/* The kernel times the two resolving steps. This deadline is for the peer's answer. */
static void await_step(struct rdma_connector *connector)
{
    connector->wake_at = rcoll_running_time() + 4 * step_timeout(connector);
}

/* Call this with the errno of a step that has failed. */
static void classify_errno(struct rdma_connector *connector)
{
    connector->transient = errno == ETIMEDOUT || errno == ENOBUFS || errno == EAGAIN;
}

static int no_route(struct rdma_connector *connector)
{
    classify_errno(connector);
    return rcoll_fail(RCOLL_ERR_SYSTEM, "no route (%m); " CHECK_NETWORK);
}

/* A pair keeps its routes for the whole job, so one lost packet must not cost it a good one. A route within a
 * subnet is expected to work, and is tried again first, if that leaves most of the time to the others. */
static bool deserves_second_try(const struct rdma_connector *connector)
{
    return !connector->second_try && connector->routes[connector->next_route - 1].kind == RDMA_SAME_SUBNET &&
           connector->deadline - rcoll_running_time() > rcoll_settings.connect_timeout / 2;
}

/* Ends the current attempt. The thread's error message says why it failed. An attempt that the connector's
 * deadline has cut short says less than an earlier one that ran its course. */
static void give_up_attempt(struct rdma_connector *connector, bool cut_short)
{
    const struct rdma_address_pair *route = &connector->routes[connector->next_route - 1];
    char from[INET6_ADDRSTRLEN];
    char to[INET6_ADDRSTRLEN];
    if (route == connector->routes && !(cut_short && connector->explained)) {
        connector->explained = true;
        snprintf(connector->reason, sizeof connector->reason, "from %s (%s) to %s: %s",
                 rcoll_rdma.ports[route->from->port].name, rcoll_ip_text(&route->from->ip, from),
                 rcoll_ip_text(&route->to->ip, to), rcoll_error_message());
    }
    if (connector->ep)
        rcoll_rdma_endpoint_destroy(connector->ep);
    connector->ep = NULL;
    connector->wake_at = 0;
    connector->worth_repeating |= connector->transient;
    connector->second_try = connector->transient && deserves_second_try(connector);
    connector->transient = false;
    if (connector->second_try) {
        connector->next_route--;
        connector->wake_at = rcoll_running_time() + SECOND_TRY_PAUSE;
    }
}

static int start_attempt(struct rdma_connector *connector, const struct rdma_address_pair *route)
{
    struct rdma_cm_id *id;
    if (rdma_create_id(rcoll_rdma.events, &id, NULL, rdma_port_space_of(route->from)) != 0)
        return rcoll_fail(RCOLL_ERR_SYSTEM, "cannot create a connection: %m");
    connector->ep = rcoll_rdma_endpoint_create(connector->peer, connector->rails,
                                               &rcoll_rdma.ports[route->from->port], id);
    if (!connector->ep) {
        rdma_destroy_id(id);
        return rcoll_fail(RCOLL_ERR_MEMORY, "no memory for a connection");
    }
    connector->ep->attempt = ++connector->peer->attempts;
    connector->attempt_began = rcoll_running_time();
    await_step(connector);

    uint32_t scope = rcoll_rdma.listeners[route->from - rcoll_rdma.addresses].scope;
    union rdma_socket_address from = rcoll_rdma_socket_address(route->from, 0, scope);
    union rdma_socket_address to = rcoll_rdma_socket_address(route->to, route->to->service, scope);
    if (rdma_resolve_addr(id, &from.any, &to.any, step_milliseconds(connector)) != 0)
        return no_route(connector);
    return rcoll_rdma_set_service_level(id);
}

/* An endpoint gets its queue pair when the request is sent. */
static bool is_resolving(const struct rdma_connector *connector)
{
    return connector->ep && !connector->ep->id->qp;
}

static void time_out(struct rdma_connector *connector, int64_t now)
{
    /* Once a request is out, its second try is the kernel's resend. A slow peer can then still answer the
     * first. */
    if (!is_resolving(connector) && deserves_second_try(connector)) {
        connector->second_try = true;
        connector->wake_at = connector->attempt_began + SLOWEST_RESEND;
        return;
    }
    errno = ETIMEDOUT;
    if (is_resolving(connector))
        no_route(connector);
    else
        rcoll_fail(RCOLL_ERR_PEER, "no answer within RCOLL_CONNECT_TIMEOUT; " CHECK_NETWORK);
    connector->transient = true;
    connector->passed_over = rcoll_rdma.phase != RDMA_CONNECTING;
    give_up_attempt(connector, now < connector->wake_at);
}

/* Whether a route that has yet to be tried could stand in for the current one. */
static bool has_equal_route(const struct rdma_connector *connector)
{
    const struct rdma_address_pair *current = &connector->routes[connector->next_route - 1];
    for (size_t later = connector->next_route; later < connector->route_count; later++)
        if (rcoll_rdma_adds_rail(&current, 1, &connector->routes[later]))
            return true;
    return false;
}

static bool is_overdue(const struct rdma_connector *connector, int64_t now)
{
    if (rcoll_rdma.phase == RDMA_CONNECTING)
        return now >= connector->wake_at || now >= connector->deadline;
    return now >= connector->wake_at && connector->rails == 0 && connector->pass == 0 &&
           has_equal_route(connector);
}

static void advance(struct rdma_connector *connector)
{
    int64_t now = rcoll_running_time();
    bool in_init = rcoll_rdma.phase == RDMA_CONNECTING;
    if (connector->ep && is_overdue(connector, now))
        time_out(connector, now);
    while (!connector->ep && !connector->finished && now >= connector->wake_at) {
        bool tried_all = connector->next_route == connector->route_count;
        bool last_pass =
            connector->rails > 0 || (connector->pass + 1 >= MIN_PASSES && !connector->worth_repeating);
        bool owes_pass = connector->passed_over && connector->pass == 0;
        bool late = now >= connector->deadline && (in_init || (tried_all && !owes_pass));
        if (late || connector->rails >= rcoll_rdma_affordable_rails() || (tried_all && last_pass)) {
            connector->finished = true;
        } else if (tried_all) {
            connector->wake_at = now + PAUSE * (step_timeout(connector) / STEP_TIMEOUT);
            connector->next_route = 0;
            connector->worth_repeating = false;
            connector->pass++;
        } else {
            const struct rdma_address_pair *route = &connector->routes[connector->next_route++];
            if (connector->rails > 0 && !rcoll_rdma_adds_rail(connector->chosen, connector->rails, route))
                continue;
            if (start_attempt(connector, route) != RCOLL_OK)
                give_up_attempt(connector, false);
        }
    }
}

static int request_connection(struct rdma_connector *connector)
{
    struct rdma_endpoint *ep = connector->ep;
    struct rdma_hello hello;
    struct rdma_conn_param params;
    if (rcoll_rdma_port_of(ep->id) != ep->port)
        return rcoll_fail(RCOLL_ERR_SYSTEM, "the route leaves by another port; " CHECK_NETWORK);
    int rc = rcoll_rdma_prepare_hello(ep, RCOLL_RDMA_REQUEST, &hello, &params);
    if (rc != RCOLL_OK)
        return rc;
    char padded[RDMA_REQUEST_BYTES];
    rcoll_rdma_pad_request(rdma_get_local_addr(ep->id)->sa_family, &params, padded);
    if (rdma_connect(ep->id, &params) == 0)
        return RCOLL_OK;
    /* On iWARP this is where TCP finds that it has no route. */
    classify_errno(connector);
    return rcoll_fail(RCOLL_ERR_SYSTEM, "cannot connect: %m; " CHECK_NETWORK);
}

static int on_established(struct rdma_connector *connector, const struct rdma_cm_event *event)
{
    struct rdma_endpoint *ep = connector->ep;
    struct rdma_hello theirs;
    int rc = rcoll_rdma_read_hello(event, RCOLL_RDMA_ACCEPT, &theirs);
    if (rc != RCOLL_OK)
        return rc;
    if (theirs.from != connector->peer->rank)
        return rcoll_fail(RCOLL_ERR_PEER, "the address leads to rank %d", theirs.from);
    rcoll_rdma_apply_hello(ep, &theirs);
    ep->confirmed = true;
    connector->peer->top_rail = ep->rail;
    rcoll_counters.rdma_connections++;
    ep->credits = theirs.receives - 1U;
    /* The acceptor has no credits yet, so this end owes it all of them. */
    ep->credits_owed = (unsigned)ep->sizes.receives - 1;
    connector->chosen[connector->rails++] = &connector->routes[connector->next_route - 1];
    connector->ep = NULL;
    connector->wake_at = 0;
    connector->second_try = false;
    /* A route that was passed over can still become a further rail. */
    if (connector->passed_over && connector->rails == 1)
        connector->next_route = 0;
    if (rcoll_rdma.phase == RDMA_RUNNING)
        rcoll_rdma_post_queued(connector->peer);
    return RCOLL_OK;
}

/* For a peer that is alive, and only busy. */
static void restart_deadline(struct rdma_connector *connector)
{
    connector->worth_repeating = true;
    connector->deadline = rcoll_running_time() + rcoll_settings.connect_timeout;
}

static int on_rejected(struct rdma_connector *connector, const char *reason)
{
    if (strcmp(reason, RDMA_CROSSED) == 0)
        restart_deadline(connector);
    return rcoll_fail(RCOLL_ERR_PEER, "it refused: %s", reason);
}

static int on_event(struct rdma_connector *connector, const struct rdma_cm_event *event)
{
    const struct rdma_conn_param *answer = &event->param.conn;
    struct rdma_rejection rejection;
    errno = event->status < 0 ? -event->status : EPROTO;
    switch (event->event) {
    case RDMA_CM_EVENT_ADDR_RESOLVED:
        if (rdma_resolve_route(event->id, step_milliseconds(connector)) != 0)
            return no_route(connector);
        return RCOLL_OK;
    case RDMA_CM_EVENT_ROUTE_RESOLVED: return request_connection(connector);
    case RDMA_CM_EVENT_ESTABLISHED: return on_established(connector, event);
    case RDMA_CM_EVENT_ADDR_CHANGE: return RCOLL_OK;
    case RDMA_CM_EVENT_ADDR_ERROR: return no_route(connector);
    case RDMA_CM_EVENT_ROUTE_ERROR:
        classify_errno(connector);
        connector->worth_repeating = true; /* "busy" from the subnet manager has no errno of its own */
        return rcoll_fail(RCOLL_ERR_SYSTEM, "no path record (%m); check the subnet manager");
    case RDMA_CM_EVENT_REJECTED:
        if (rcoll_rdma_decode_rejection(answer->private_data, answer->private_data_len, &rejection))
            return on_rejected(connector, rejection.reason);
        return rcoll_fail(RCOLL_ERR_PEER,
                          "its host refused (status %d): there is no route back, another host has the "
                          "address, or the rank has ended; " CHECK_NETWORK,
                          event->status);
    default:
        connector->transient = true;
        if (rcoll_running_time() - connector->attempt_began > KEPT_ALIVE)
            restart_deadline(connector);
        return rcoll_fail(RCOLL_ERR_PEER, "%s (%m); " CHECK_NETWORK, rdma_event_str(event->event));
    }
}

bool rcoll_rdma_is_connecting(const struct rdma_endpoint *ep)
{
    return ep->peer->connector && ep->peer->connector->ep == ep;
}

void rcoll_rdma_connector_event(struct rdma_endpoint *ep, const struct rdma_cm_event *event)
{
    struct rdma_connector *connector = ep->peer->connector;
    if (on_event(connector, event) != RCOLL_OK)
        give_up_attempt(connector, false);
    else if (connector->ep)
        await_step(connector);
    advance(connector);
}

/* `addresses` becomes the connector's, or is freed. NULL if memory ran out. */
static struct rdma_connector *create_connector(struct rdma_peer *peer, struct rcoll_blob addresses)
{
    size_t count = addresses.bytes / sizeof(struct rdma_address);
    struct rdma_connector *connector =
        calloc(1, sizeof *connector + count * rcoll_rdma.address_count * sizeof *connector->routes);
    if (!connector) {
        free(addresses.data);
        return NULL;
    }
    connector->peer = peer;
    connector->addresses = addresses.data;
    connector->deadline = rcoll_running_time() + rcoll_settings.connect_timeout;
    connector->route_count = rcoll_rdma_routes(rcoll_rdma.addresses, rcoll_rdma.address_count, addresses.data,
                                               count, connector->routes);
    connector->finished = connector->route_count == 0;
    snprintf(connector->reason, sizeof connector->reason,
             "by any port: the hosts share no kind of fabric and address (IPv4 or IPv6); give them one");
    rcoll_list_init(&connector->link);
    peer->connector = connector;
    return connector;
}

void rcoll_rdma_stop_connecting(struct rdma_peer *peer)
{
    if (!peer->connector)
        return;
    if (peer->connector->ep)
        rcoll_rdma_endpoint_destroy(peer->connector->ep);
    rcoll_list_remove(&peer->connector->link);
    free(peer->connector->addresses);
    free(peer->connector);
    peer->connector = NULL;
}

/* ---- On demand ---- */

static void fail_to_connect(struct rdma_peer *peer, const char *reason)
{
    if (rcoll_rdma.upcalls->is_unused(peer->rank))
        rcoll_rdma_fail_outgoings(peer);
    else
        rcoll_rdma_fail_peer(peer, RDMA_DISCONNECTED, reason);
}

/* Does nothing unless there is something to send, and no other attempt. */
void rcoll_rdma_connect_on_demand(struct rdma_peer *peer)
{
    if (peer->endpoints[0] || peer->connector || peer->failure || rcoll_list_empty(&peer->backlog))
        return;
    struct rcoll_blob addresses;
    if (rcoll_job_fetch(rcoll_rdma.address_exchange, peer->rank, &addresses) != RCOLL_OK) {
        char reason[RCOLL_MESSAGE_BYTES];
        snprintf(reason, sizeof reason, "cannot be reached, as %.400s", rcoll_error_message());
        fail_to_connect(peer, reason);
    } else if (create_connector(peer, addresses)) {
        rcoll_list_append(&rcoll_rdma.connectors, &peer->connector->link);
    } else {
        fail_to_connect(peer, "cannot be reached for lack of memory");
    }
}

/* Limits how many connectors resolve addresses at once. Those that wait for an answer do not count, as the
 * answer may take a long time. */
void rcoll_rdma_advance_connectors(void)
{
    int resolving = 0;
    RCOLL_EACH (connector, &rcoll_rdma.connectors, struct rdma_connector, link) {
        if (resolving < MAX_CONNECTORS)
            advance(connector);
        resolving += is_resolving(connector);
        if (connector->finished && connector->rails == 0) {
            rcoll_fail(RCOLL_ERR_PEER, "cannot be reached %s", connector->reason);
            fail_to_connect(connector->peer, rcoll_error_message());
        }
        if (connector->finished)
            rcoll_rdma_stop_connecting(connector->peer);
    }
}

/* ---- At init ---- */

/* Keeps the first failure. */
static void note_failure(int rank, const char *reason, char *failure)
{
    if (!failure[0]) {
        rcoll_fail(RCOLL_ERR_PEER, "cannot reach rank %d on %s %s", rank, rcoll_hostname(rank), reason);
        snprintf(failure, RCOLL_MESSAGE_BYTES, "%s", rcoll_error_message());
    }
}

/* A peer with no address has no RDMA, and says why itself. */
static struct rdma_connector *start_connector(int rank, char *failure)
{
    struct rcoll_blob addresses = {0};
    if (rcoll_job_fetch(rcoll_rdma.address_exchange, rank, &addresses) != RCOLL_OK) {
        char reason[RCOLL_MESSAGE_BYTES];
        snprintf(reason, sizeof reason, "as %.400s", rcoll_error_message());
        note_failure(rank, reason, failure);
    }
    if (!addresses.data)
        return NULL;
    struct rdma_connector *connector = create_connector(rdma_peer_of(rank), addresses);
    if (connector)
        advance(connector);
    else
        note_failure(rank, "for lack of memory", failure);
    return connector;
}

int rcoll_rdma_connect_all(bool *reach)
{
    struct rdma_connector *connectors[MAX_CONNECTORS];
    char failure[RCOLL_MESSAGE_BYTES] = "";
    int active = 0;
    /* Each rank starts with its successor, so that no listener gets everyone's first request. */
    for (int step = 1; step < rcoll_job.size || active > 0;) {
        for (; step < rcoll_job.size && active < MAX_CONNECTORS; step++) {
            int rank = (rcoll_job.rank + step) % rcoll_job.size;
            if (!reach[rank] || !rcoll_rdma_initiates(rcoll_job.rank, rank) || rcoll_paths_defer(rank))
                continue;
            connectors[active] = start_connector(rank, failure);
            reach[rank] = connectors[active] != NULL;
            active += reach[rank];
        }
        rcoll_rdma_await_cm_events(active > 0 ? CHECK_MILLISECONDS : 0);
        for (int i = active - 1; i >= 0; i--) {
            struct rdma_connector *connector = connectors[i];
            advance(connector);
            if (!connector->finished)
                continue;
            if (connector->rails == 0) {
                reach[connector->peer->rank] = false;
                note_failure(connector->peer->rank, connector->reason, failure);
            }
            rcoll_rdma_stop_connecting(connector->peer);
            connectors[i] = connectors[--active];
        }
    }
    return failure[0] ? rcoll_fail(RCOLL_ERR_PEER, "%s", failure) : RCOLL_OK;
}
