/* The connection manager's events, the hello that both ends exchange, and the accepting end. */
#include "runtime/base/counters.h"
#include "runtime/base/error.h"
#include "runtime/base/numbers.h"
#include "runtime/base/settings.h"
#include "runtime/transport/rdma/private.h"

#include <poll.h>
#include <stdio.h>

/* Whether `from` is the rank that connects to `to`. The connection manager does not merge simultaneous
 * connects, so exactly one rank of each pair initiates, and each initiates to half of its peers. On demand
 * either rank may connect, and this says whose request wins when two cross. */
bool rcoll_rdma_initiates(int from, int to)
{
    return (from < to) == ((from ^ to) % 2 == 1);
}

int rcoll_rdma_set_service_level(struct rdma_cm_id *id)
{
    uint8_t tos = (uint8_t)rcoll_settings.tos;
    if (tos != 0 && rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &tos, sizeof tos) != 0)
        return rcoll_fail(RCOLL_ERR_SYSTEM, "cannot apply RCOLL_TOS=%d: %m", tos);
    return RCOLL_OK;
}

/* Returns n, where the device waits 4096 ns x 2^n for an acknowledgement. Unless the user has set it, it is
 * the largest for which the retries end within RCOLL_SILENCE_TIMEOUT, but one lost packet never costs more
 * than 4.3 s. */
static uint8_t ack_timeout(void)
{
    if (rcoll_settings.rdma_ack_timeout != 0)
        return (uint8_t)rcoll_settings.rdma_ack_timeout;
    int64_t each = rcoll_settings.silence_timeout / 4 * 3 / (rcoll_settings.rdma_retries + 1);
    enum { MOST = 20 };
    uint8_t exponent = 1;
    while (exponent < MOST && INT64_C(4096) << (exponent + 1) <= each)
        exponent++;
    return exponent;
}

static bool has_immediate(const struct rdma_port *port)
{
    return rcoll_settings.rdma_immediate && port->fabric != RDMA_IWARP;
}

/* Creates an endpoint's queue pair, and fills in the arguments for rdma_connect or rdma_accept. */
int rcoll_rdma_prepare_hello(struct rdma_endpoint *ep, enum rcoll_proof_purpose purpose,
                             struct rdma_hello *hello, struct rdma_conn_param *params)
{
    int rc = rcoll_rdma_endpoint_create_qp(ep);
    if (rc != RCOLL_OK)
        return rc;
    /* Old kernels and iWARP lack this option, and then the probe's own deadline serves. */
    uint8_t exponent = ack_timeout();
    rdma_set_option(ep->id, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &exponent, sizeof exponent);

    *hello = (struct rdma_hello){
        .magic = RDMA_MAGIC,
        .protocol = RCOLL_PROTOCOL,
        .from = rcoll_job.rank,
        .to = ep->peer->rank,
        .attempt = ep->attempt,
        .slot_bytes = (uint32_t)ep->sizes.slot_bytes,
        .receives = (uint16_t)ep->sizes.receives,
        .rail = (uint8_t)ep->rail,
        .immediate = has_immediate(ep->port),
        .flush_key = ep->port->queues.flush_mr->rkey,
        .flush_address = (uintptr_t)ep->port->queues.flush_mr->addr,
    };
    hello->proof =
        rcoll_prove(purpose, rdma_get_local_addr(ep->id), rdma_get_peer_addr(ep->id), hello, sizeof *hello);
    *params = (struct rdma_conn_param){
        .private_data = hello,
        .private_data_len = sizeof *hello,
        /* These ask for as many reads at once as both devices allow. */
        .responder_resources = RDMA_MAX_RESP_RES,
        .initiator_depth = RDMA_MAX_INIT_DEPTH,
        .retry_count = (uint8_t)rcoll_settings.rdma_retries,
        .rnr_retry_count = (uint8_t)rcoll_settings.rdma_rnr_retries,
    };
    return RCOLL_OK;
}

/* Takes the hello from a request or an acceptance, if a rank of this job sent it over this connection. */
int rcoll_rdma_read_hello(const struct rdma_cm_event *event, enum rcoll_proof_purpose purpose,
                          struct rdma_hello *hello)
{
    int rc =
        rcoll_rdma_decode_hello(event->param.conn.private_data, event->param.conn.private_data_len, hello);
    if (rc != RCOLL_OK)
        return rc;
    struct rcoll_proof given = hello->proof;
    hello->proof = (struct rcoll_proof){0};
    struct rcoll_proof expected = rcoll_prove(purpose, rdma_get_peer_addr(event->id),
                                              rdma_get_local_addr(event->id), hello, sizeof *hello);
    if (!rcoll_proofs_match(given, expected))
        return rcoll_fail(RCOLL_ERR_PEER, "the handshake is from another job");
    return rcoll_rdma_check_hello(hello, &rcoll_job);
}

void rcoll_rdma_apply_hello(struct rdma_endpoint *ep, const struct rdma_hello *theirs)
{
    ep->immediate = theirs->immediate && has_immediate(ep->port);
    ep->message_bytes =
        rdma_longest_message(rcoll_min(theirs->slot_bytes, ep->port->queues.sizes.slot_bytes));
    ep->flush_key = theirs->flush_key;
    ep->flush_address = theirs->flush_address;
}

/* Fails if a peer's request must be rejected. If this rank is connecting to that peer too, both ends keep the
 * same one of the two requests. */
static int resolve_crossing(struct rdma_peer *peer, int rail)
{
    bool connected = peer->endpoints[0] && peer->endpoints[0]->confirmed;
    if (peer->failure || rcoll_rdma.phase == RDMA_CLOSING)
        return rcoll_fail(RCOLL_ERR_PEER, "it has finished with rank %d", peer->rank);
    if ((peer->endpoints[rail] && peer->endpoints[rail]->confirmed) || (peer->connector && connected))
        return rcoll_fail(RCOLL_ERR_PEER, "the ranks are connected already");
    rcoll_counters.rdma_crossed_requests += peer->connector != NULL;
    if (peer->connector && rcoll_rdma_initiates(rcoll_job.rank, peer->rank))
        return rcoll_fail(RCOLL_ERR_PEER, RDMA_CROSSED);
    rcoll_rdma_stop_connecting(peer);
    return RCOLL_OK;
}

/* On failure, *ep is set if an endpoint has taken ownership of the event's id. */
static int accept_request(const struct rdma_cm_event *event, struct rdma_endpoint **ep)
{
    struct rdma_hello theirs;
    int rc = rcoll_rdma_read_hello(event, RCOLL_RDMA_REQUEST, &theirs);
    if (rc != RCOLL_OK)
        return rc;
    struct rdma_port *port = rcoll_rdma_port_of(event->id);
    const struct rcoll_transport *path = rcoll_path_to(theirs.from);
    if (!port || (rcoll_rdma.phase == RDMA_CONNECTING ? path != NULL : path != &rcoll_transport_rdma) ||
        !(rcoll_rdma_initiates(theirs.from, rcoll_job.rank) || rcoll_paths_defer(theirs.from)))
        return rcoll_fail(RCOLL_ERR_PEER, "no connection from rank %d is expected here", theirs.from);
    if (theirs.rail >= rcoll_rdma_affordable_rails())
        return rcoll_fail(RCOLL_ERR_PEER, "RCOLL_RAILS and memlock allow %d here",
                          rcoll_rdma_affordable_rails());
    struct rdma_peer *peer = rdma_peer_of(theirs.from);
    rc = resolve_crossing(peer, theirs.rail);
    if (rc != RCOLL_OK)
        return rc;

    struct rdma_endpoint *earlier = peer->endpoints[theirs.rail];
    if (earlier && earlier->attempt >= theirs.attempt)
        return rcoll_fail(RCOLL_ERR_PEER, "a later attempt has connected");
    if (earlier)
        rcoll_rdma_endpoint_destroy(earlier);
    *ep = rcoll_rdma_endpoint_create(peer, theirs.rail, port, event->id);
    if (!*ep)
        return rcoll_fail(RCOLL_ERR_MEMORY, "no memory for a connection");
    (*ep)->attempt = theirs.attempt;

    struct rdma_hello mine;
    struct rdma_conn_param params;
    rc = rcoll_rdma_prepare_hello(*ep, RCOLL_RDMA_ACCEPT, &mine, &params);
    if (rc != RCOLL_OK)
        return rc;
    /* This end has no credits until the other sends some, because on iWARP the connector must send first. */
    rcoll_rdma_apply_hello(*ep, &theirs);
    if (rdma_accept(event->id, &params) != 0)
        return rcoll_fail(RCOLL_ERR_SYSTEM, "cannot accept on %s: %m", port->name);
    return RCOLL_OK;
}

static void answer_request(struct rdma_cm_event *event)
{
    struct rdma_endpoint *ep = NULL;
    rcoll_rdma_unpad_request(rdma_get_local_addr(event->id)->sa_family, &event->param.conn);
    if (accept_request(event, &ep) == RCOLL_OK)
        return;
    struct rdma_rejection rejection = {.magic = RDMA_MAGIC};
    snprintf(rejection.reason, sizeof rejection.reason, "%s", rcoll_error_message());
    rdma_reject(event->id, &rejection, sizeof rejection);
    if (ep)
        rcoll_rdma_endpoint_destroy(ep);
    else
        rdma_destroy_id(event->id);
}

/* An iWARP driver closes the connections of a port that goes down, which looks as if the peers had. */
static bool is_closed_by_own_port(const struct rdma_endpoint *ep)
{
    return ep->port->fabric == RDMA_IWARP && rcoll_rdma_port_is_down(ep->port);
}

static void on_endpoint_event(struct rdma_endpoint *ep, enum rdma_cm_event_type type)
{
    if (type == RDMA_CM_EVENT_ESTABLISHED || type == RDMA_CM_EVENT_TIMEWAIT_EXIT ||
        type == RDMA_CM_EVENT_ADDR_CHANGE)
        return;
    struct rdma_peer *peer = ep->peer;
    ep->faulty |= type == RDMA_CM_EVENT_DEVICE_REMOVAL && !ep->failover.told;
    bool unused = ep->rail == 0 ? !ep->confirmed : rdma_rail_is_unconfirmed(ep);
    bool half_connected = rcoll_paths_defer(peer->rank) && unused && type != RDMA_CM_EVENT_DISCONNECTED;
    if (rcoll_rdma.phase == RDMA_CONNECTING || half_connected) { /* the other end has given up this attempt */
        rcoll_rdma_endpoint_destroy(ep);
        rcoll_rdma_connect_on_demand(peer);
    } else if (type == RDMA_CM_EVENT_DISCONNECTED && !is_closed_by_own_port(ep))
        rcoll_rdma_on_disconnected(ep);
    else if (type == RDMA_CM_EVENT_DEVICE_REMOVAL)
        rcoll_rdma_fail_endpoint(ep, RDMA_DISCONNECTED, "cannot be reached: device %s was removed from %s",
                                 ep->port->name, rcoll_hostname(rcoll_job.rank));
    else
        rcoll_rdma_path_failed(ep, rdma_event_str(type));
}

bool rcoll_rdma_read_cm_events(void)
{
    /* The bound keeps a flood of connection requests from holding the caller here. */
    int count = 0;
    for (struct rdma_cm_event *original; count < 256 && rdma_get_cm_event(rcoll_rdma.events, &original) == 0;
         count++) {
        /* Destroying an id waits for its events to be acknowledged, so work from a copy. */
        struct rdma_cm_event event = *original;
        char private_data[UINT8_MAX];
        if (event.param.conn.private_data)
            event.param.conn.private_data =
                memcpy(private_data, event.param.conn.private_data, event.param.conn.private_data_len);
        rdma_ack_cm_event(original);

        struct rdma_endpoint *ep = event.id->context; /* NULL for a listener */
        if (event.event == RDMA_CM_EVENT_CONNECT_REQUEST)
            answer_request(&event);
        else if (ep && rcoll_rdma_is_connecting(ep))
            rcoll_rdma_connector_event(ep, &event);
        else if (ep)
            on_endpoint_event(ep, event.event);
    }
    return count > 0;
}

void rcoll_rdma_await_cm_events(int milliseconds)
{
    struct pollfd channel = {.fd = rcoll_rdma.events->fd, .events = POLLIN};
    if (poll(&channel, 1, milliseconds) > 0)
        rcoll_rdma_read_cm_events();
}
