/* The connection manager's events, what both ends of a handshake do, and the end that accepts. */
#include "runtime/base/clock.h"
#include "runtime/base/counters.h"
#include "runtime/base/error.h"
#include "runtime/base/numbers.h"
#include "runtime/base/settings.h"
#include "runtime/transport/rdma/private.h"

#include <poll.h>
#include <stdio.h>

/* Simultaneous connects are not merged, so one rank of each pair dials. Each dials half of its peers.
 * On demand either may, and this is the one whose request stands when two cross. */
bool rcoll_rdma_dials(int from, int to)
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

/* The device waits 4096 ns x 2^n. Unless set, it is the longest whose retries end within the silence. */
static uint8_t ack_timeout(void)
{
    if (rcoll_settings.rdma_ack_timeout != 0)
        return (uint8_t)rcoll_settings.rdma_ack_timeout;
    int64_t each = rcoll_settings.silence_timeout / 4 * 3 / (rcoll_settings.rdma_retries + 1);
    uint8_t exponent = 1;
    while (INT64_C(4096) << (exponent + 1) <= each)
        exponent++;
    return exponent;
}

static bool has_immediate(const struct rdma_port *port)
{
    return rcoll_settings.rdma_immediate && port->fabric != RDMA_IWARP;
}

/* Readies a link for connect or accept. */
int rcoll_rdma_introduce(struct rdma_link *link, enum rcoll_purpose purpose, struct rdma_hello *hello,
                         struct rdma_conn_param *terms)
{
    int rc = rcoll_rdma_link_equip(link);
    if (rc != RCOLL_OK)
        return rc;
    /* Old kernels and iWARP lack this option, and then the probe's own deadline serves. */
    uint8_t exponent = ack_timeout();
    rdma_set_option(link->id, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &exponent, sizeof exponent);

    *hello = (struct rdma_hello){
        .magic = RDMA_MAGIC,
        .protocol = RCOLL_PROTOCOL,
        .from = rcoll_job.rank,
        .to = link->peer->rank,
        .attempt = link->attempt,
        .slot_bytes = (uint32_t)link->port->queues.sizes.slot_bytes,
        .receives = (uint16_t)link->port->queues.sizes.receives,
        .rail = (uint8_t)link->rail,
        .immediate = has_immediate(link->port),
    };
    hello->proof = rcoll_prove(purpose, rdma_get_local_addr(link->id), rdma_get_peer_addr(link->id), hello,
                               sizeof *hello);
    *terms = (struct rdma_conn_param){
        .private_data = hello,
        .private_data_len = sizeof *hello,
        .retry_count = (uint8_t)rcoll_settings.rdma_retries,
        .rnr_retry_count = (uint8_t)rcoll_settings.rdma_rnr_retries,
    };
    return RCOLL_OK;
}

/* Takes the hello from a request or an acceptance, if a rank of this job sent it over this connection. */
int rcoll_rdma_read_hello(const struct rdma_cm_event *event, enum rcoll_purpose purpose,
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

void rcoll_rdma_agree(struct rdma_link *link, const struct rdma_hello *theirs)
{
    link->immediate = theirs->immediate && has_immediate(link->port);
    link->message_bytes = rcoll_min(theirs->slot_bytes, link->port->queues.sizes.slot_bytes);
    link->credit_limit = theirs->receives - 1U;
}

/* Of two requests that cross, both ends keep the same one. */
static int make_way(struct rdma_peer *peer, int rail)
{
    bool connected = peer->links[0] && peer->links[0]->confirmed;
    if (peer->evidence || rcoll_rdma.phase == RDMA_CLOSING)
        return rcoll_fail(RCOLL_ERR_PEER, "it has finished with rank %d", peer->rank);
    if ((peer->links[rail] && peer->links[rail]->confirmed) || (peer->dial && connected))
        return rcoll_fail(RCOLL_ERR_PEER, "the ranks are connected already");
    rcoll_counters.rdma_crossed_requests += peer->dial != NULL;
    if (peer->dial && rcoll_rdma_dials(rcoll_job.rank, peer->rank))
        return rcoll_fail(RCOLL_ERR_PEER, RDMA_CROSSED);
    rcoll_rdma_end_dial(peer);
    return RCOLL_OK;
}

/* On failure, *link is set if it has taken over the id. */
static int accept_request(const struct rdma_cm_event *event, struct rdma_link **link)
{
    struct rdma_hello theirs;
    int rc = rcoll_rdma_read_hello(event, RCOLL_RDMA_REQUEST, &theirs);
    if (rc != RCOLL_OK)
        return rc;
    struct rdma_peer *peer = rcoll_rdma.peers ? rcoll_rdma.peers[theirs.from] : NULL;
    struct rdma_port *port = rcoll_rdma_port_of(event->id);
    if (!peer || !port || !(rcoll_rdma_dials(theirs.from, rcoll_job.rank) || rcoll_paths_defer(theirs.from)))
        return rcoll_fail(RCOLL_ERR_PEER, "no connection from rank %d is expected here", theirs.from);
    if (theirs.rail >= rcoll_rdma_affordable_rails())
        return rcoll_fail(RCOLL_ERR_PEER, "RCOLL_RAILS and memlock allow %d here",
                          rcoll_rdma_affordable_rails());
    if ((rc = make_way(peer, theirs.rail)) != RCOLL_OK)
        return rc;

    struct rdma_link *earlier = peer->links[theirs.rail];
    if (earlier && earlier->attempt >= theirs.attempt)
        return rcoll_fail(RCOLL_ERR_PEER, "a later attempt has connected");
    if (earlier)
        rcoll_rdma_link_destroy(earlier);
    *link = rcoll_rdma_link_create(peer, theirs.rail, port, event->id);
    if (!*link)
        return rcoll_fail(RCOLL_ERR_MEMORY, "no memory for a connection");
    (*link)->attempt = theirs.attempt;

    struct rdma_hello mine;
    struct rdma_conn_param terms;
    rc = rcoll_rdma_introduce(*link, RCOLL_RDMA_ACCEPT, &mine, &terms);
    if (rc != RCOLL_OK)
        return rc;
    /* This end has no credits until the other sends some, as on iWARP the connector must speak first. */
    rcoll_rdma_agree(*link, &theirs);
    if (rdma_accept(event->id, &terms) != 0)
        return rcoll_fail(RCOLL_ERR_SYSTEM, "cannot accept on %s: %m", port->name);
    return RCOLL_OK;
}

static void answer_request(const struct rdma_cm_event *event)
{
    struct rdma_link *link = NULL;
    if (accept_request(event, &link) == RCOLL_OK)
        return;
    struct rdma_refusal refusal = {.magic = RDMA_MAGIC};
    snprintf(refusal.words, sizeof refusal.words, "%s", rcoll_error_message());
    rdma_reject(event->id, &refusal, sizeof refusal);
    if (link)
        rcoll_rdma_link_destroy(link);
    else
        rdma_destroy_id(event->id);
}

static void take_link_event(struct rdma_link *link, enum rdma_cm_event_type type)
{
    if (type == RDMA_CM_EVENT_ESTABLISHED || type == RDMA_CM_EVENT_TIMEWAIT_EXIT ||
        type == RDMA_CM_EVENT_ADDR_CHANGE)
        return;
    struct rdma_peer *peer = link->peer;
    bool unused = link->rail == 0 ? !link->confirmed : rdma_rail_in_doubt(link);
    bool half_made = rcoll_paths_defer(peer->rank) && unused && type != RDMA_CM_EVENT_DISCONNECTED;
    if (rcoll_rdma.phase == RDMA_CONNECTING || half_made) { /* the other end has given up this attempt */
        rcoll_rdma_link_destroy(link);
        rcoll_rdma_dial_on_demand(peer);
    } else if (type == RDMA_CM_EVENT_DISCONNECTED)
        rcoll_rdma_suspect(link, RDMA_HUNG_UP, "has ended: its host closed the RDMA connection to %s",
                           link->port->name);
    else if (type == RDMA_CM_EVENT_DEVICE_REMOVAL)
        rcoll_rdma_suspect(link, RDMA_HUNG_UP, "cannot be reached: device %s was removed from %s",
                           link->port->name, rcoll_job.members[rcoll_job.rank].hostname);
    else
        rcoll_rdma_path_failed(link, rdma_event_str(type));
}

bool rcoll_rdma_read_cm_events(void)
{
    /* The bound keeps a flood of strangers from holding the caller here. */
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

        struct rdma_link *link = event.id->context; /* NULL for a listener */
        if (event.event == RDMA_CM_EVENT_CONNECT_REQUEST)
            answer_request(&event);
        else if (link && rcoll_rdma_is_dialling(link))
            rcoll_rdma_dial_event(link, &event);
        else if (link)
            take_link_event(link, event.event);
    }
    return count > 0;
}

void rcoll_rdma_await_cm_events(int milliseconds)
{
    struct pollfd channel = {.fd = rcoll_rdma.events->fd, .events = POLLIN};
    if (poll(&channel, 1, milliseconds) > 0)
        rcoll_rdma_read_cm_events();
}
