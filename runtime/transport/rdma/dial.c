/* The connecting end. A dial makes all links to one peer, driven by events and deadlines: it tries the
 * routes in order until rail 0 connects, and then those that would add a rail.
 *
 * After init the peer may compute for hours before it answers, so a dial on demand waits for as long as
 * the connection manager does: the peer's kernel keeps a request alive, and a dead host lets it lapse. */
#include "runtime/base/clock.h"
#include "runtime/base/counters.h"
#include "runtime/base/error.h"
#include "runtime/base/settings.h"
#include "runtime/transport/rdma/private.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_DIALS = 32, MIN_PASSES = 2, CHECK_MILLISECONDS = 10 };

/* Both double with each pass over the routes. */
#define STEP_TIMEOUT (2 * RCOLL_SECOND)
#define PAUSE (20 * RCOLL_MILLISECOND)
/* A request to a dead host lapses in under two minutes, and one that a live host has not read in twenty. */
#define KEPT_ALIVE (300 * RCOLL_SECOND)

#define CHECK_NETWORK "check addresses and routes with 'rping', or choose ports with RCOLL_DEVICES"

struct rdma_dial {
    struct rdma_peer *peer;
    struct rdma_link *link;   /* the attempt under way, if any */
    struct rcoll_list listed; /* in rcoll_rdma.dials, if it is on demand */
    int64_t deadline, attempt_began;
    int64_t wake_at; /* when that attempt is given up, or the pause before the next is over */
    unsigned pass;
    bool worth_repeating; /* an attempt of this pass failed in a way that load explains */
    bool finished;
    int rails;
    const struct rdma_pairing *chosen[RDMA_MAX_RAILS];
    char reason[RCOLL_MESSAGE_BYTES]; /* why the best route failed */
    size_t next_route, route_count;
    struct rdma_pairing routes[];
};

static int64_t step_timeout(const struct rdma_dial *dial)
{
    return STEP_TIMEOUT << (dial->pass < 4 ? dial->pass : 4);
}

static int step_milliseconds(const struct rdma_dial *dial)
{
    return (int)(step_timeout(dial) / RCOLL_MILLISECOND);
}

/* The kernel times the resolving steps. This is for the answer, and allows for one resent request. */
static void await_step(struct rdma_dial *dial)
{
    dial->wake_at = rcoll_running_time() + 4 * step_timeout(dial);
}

/* The thread's error message says why. */
static void give_up_attempt(struct rdma_dial *dial)
{
    const struct rdma_pairing *route = &dial->routes[dial->next_route - 1];
    char from[INET6_ADDRSTRLEN];
    char to[INET6_ADDRSTRLEN];
    if (route == dial->routes)
        snprintf(dial->reason, sizeof dial->reason, "from %s (%s) to %s: %s",
                 rcoll_rdma.ports[route->from->port].name, rcoll_rdma_endpoint_text(route->from, from),
                 rcoll_rdma_endpoint_text(route->to, to), rcoll_error_message());
    if (dial->link)
        rcoll_rdma_link_destroy(dial->link);
    dial->link = NULL;
    dial->wake_at = 0;
}

static int start_attempt(struct rdma_dial *dial, const struct rdma_pairing *route)
{
    struct rdma_cm_id *id;
    if (rdma_create_id(rcoll_rdma.events, &id, NULL, RDMA_PS_TCP) != 0)
        return rcoll_fail(RCOLL_ERR_SYSTEM, "cannot create a connection: %m");
    dial->link = rcoll_rdma_link_create(dial->peer, dial->rails, &rcoll_rdma.ports[route->from->port], id);
    if (!dial->link) {
        rdma_destroy_id(id);
        return rcoll_fail(RCOLL_ERR_MEMORY, "no memory for a connection");
    }
    dial->link->attempt = ++dial->peer->attempts;
    dial->attempt_began = rcoll_running_time();
    await_step(dial);

    uint32_t scope = rcoll_rdma.listeners[route->from - rcoll_rdma.endpoints].scope;
    union rcoll_socket_address from = rcoll_rdma_endpoint_address(route->from, 0, scope);
    union rcoll_socket_address to = rcoll_rdma_endpoint_address(route->to, route->to->service, scope);
    if (rdma_resolve_addr(id, &from.any, &to.any, step_milliseconds(dial)) != 0)
        return rcoll_fail(RCOLL_ERR_SYSTEM, "no route (%m); " CHECK_NETWORK);
    return rcoll_rdma_set_service_level(id);
}

/* A further rail joins two unused ports that are as near as rail 0's, in as direct a way. */
static bool adds_rail(const struct rdma_dial *dial, const struct rdma_pairing *route)
{
    const struct rdma_pairing *first = dial->chosen[0];
    for (int rail = 0; rail < dial->rails; rail++)
        if (route->from->port == dial->chosen[rail]->from->port ||
            route->to->port == dial->chosen[rail]->to->port)
            return false;
    return route->from->tier == first->from->tier && route->to->tier == first->to->tier &&
           route->way <= first->way;
}

static void advance(struct rdma_dial *dial)
{
    int64_t now = rcoll_running_time();
    bool in_init = rcoll_rdma.phase == RDMA_CONNECTING;
    if (dial->link && in_init && (now >= dial->wake_at || now >= dial->deadline)) {
        rcoll_fail(RCOLL_ERR_PEER, "no answer within RCOLL_CONNECT_TIMEOUT; " CHECK_NETWORK);
        dial->worth_repeating = true;
        give_up_attempt(dial);
    }
    while (!dial->link && !dial->finished && now >= dial->wake_at) {
        bool tried_all = dial->next_route == dial->route_count;
        bool last_pass = dial->rails > 0 || (dial->pass + 1 >= MIN_PASSES && !dial->worth_repeating);
        bool late = now >= dial->deadline && (in_init || tried_all);
        if (late || dial->rails >= rcoll_rdma_affordable_rails() || (tried_all && last_pass)) {
            dial->finished = true;
        } else if (tried_all) {
            dial->wake_at = now + PAUSE * (step_timeout(dial) / STEP_TIMEOUT);
            dial->next_route = 0;
            dial->worth_repeating = false;
            dial->pass++;
        } else {
            const struct rdma_pairing *route = &dial->routes[dial->next_route++];
            if ((dial->rails == 0 || adds_rail(dial, route)) && start_attempt(dial, route) != RCOLL_OK)
                give_up_attempt(dial);
        }
    }
}

static int request_connection(struct rdma_link *link)
{
    struct rdma_hello hello;
    struct rdma_conn_param terms;
    if (rcoll_rdma_port_of(link->id) != link->port)
        return rcoll_fail(RCOLL_ERR_SYSTEM, "the route leaves by another port; " CHECK_NETWORK);
    int rc = rcoll_rdma_introduce(link, RCOLL_RDMA_REQUEST, &hello, &terms);
    if (rc == RCOLL_OK && rdma_connect(link->id, &terms) != 0)
        return rcoll_fail(RCOLL_ERR_SYSTEM, "cannot connect: %m");
    return rc;
}

static int take_acceptance(struct rdma_dial *dial, const struct rdma_cm_event *event)
{
    struct rdma_link *link = dial->link;
    struct rdma_hello theirs;
    int rc = rcoll_rdma_read_hello(event, RCOLL_RDMA_ACCEPT, &theirs);
    if (rc != RCOLL_OK)
        return rc;
    if (theirs.from != dial->peer->rank)
        return rcoll_fail(RCOLL_ERR_PEER, "the address leads to rank %d", theirs.from);
    rcoll_rdma_agree(link, &theirs);
    link->confirmed = true;
    dial->peer->top_rail = link->rail;
    rcoll_counters.rdma_connections++;
    link->credits = link->credit_limit;
    link->owed = (unsigned)link->port->queues.sizes.receives - 1;
    dial->chosen[dial->rails++] = &dial->routes[dial->next_route - 1];
    dial->link = NULL;
    dial->wake_at = 0;
    if (rcoll_rdma.phase == RDMA_RUNNING)
        rcoll_rdma_pump(dial->peer);
    return RCOLL_OK;
}

/* The peer is there, and only busy. */
static void start_afresh(struct rdma_dial *dial)
{
    dial->worth_repeating = true;
    dial->deadline = rcoll_running_time() + rcoll_settings.connect_timeout;
}

static int take_refusal(struct rdma_dial *dial, const char *words)
{
    if (strcmp(words, RDMA_CROSSED) == 0)
        start_afresh(dial);
    return rcoll_fail(RCOLL_ERR_PEER, "it refused: %s", words);
}

static int take_step(struct rdma_dial *dial, const struct rdma_cm_event *event)
{
    const struct rdma_conn_param *answer = &event->param.conn;
    struct rdma_refusal refusal;
    errno = event->status < 0 ? -event->status : EPROTO;
    switch (event->event) {
    case RDMA_CM_EVENT_ADDR_RESOLVED:
        if (rdma_resolve_route(event->id, step_milliseconds(dial)) != 0)
            return rcoll_fail(RCOLL_ERR_SYSTEM, "no route (%m); " CHECK_NETWORK);
        return RCOLL_OK;
    case RDMA_CM_EVENT_ROUTE_RESOLVED: return request_connection(dial->link);
    case RDMA_CM_EVENT_ESTABLISHED: return take_acceptance(dial, event);
    case RDMA_CM_EVENT_ADDR_CHANGE: return RCOLL_OK;
    case RDMA_CM_EVENT_ADDR_ERROR: return rcoll_fail(RCOLL_ERR_SYSTEM, "no route (%m); " CHECK_NETWORK);
    case RDMA_CM_EVENT_ROUTE_ERROR:
        dial->worth_repeating = true;
        return rcoll_fail(RCOLL_ERR_SYSTEM, "no path record (%m); check the subnet manager");
    case RDMA_CM_EVENT_REJECTED:
        if (rcoll_rdma_decode_refusal(answer->private_data, answer->private_data_len, &refusal))
            return take_refusal(dial, refusal.words);
        return rcoll_fail(RCOLL_ERR_PEER,
                          "its host refused (status %d): there is no route back, another host has the "
                          "address, or the rank has ended; " CHECK_NETWORK,
                          event->status);
    default:
        dial->worth_repeating = true;
        if (rcoll_running_time() - dial->attempt_began > KEPT_ALIVE)
            start_afresh(dial);
        return rcoll_fail(RCOLL_ERR_PEER, "%s (%m); " CHECK_NETWORK, rdma_event_str(event->event));
    }
}

bool rcoll_rdma_is_dialling(const struct rdma_link *link)
{
    return link->peer->dial && link->peer->dial->link == link;
}

void rcoll_rdma_dial_event(struct rdma_link *link, const struct rdma_cm_event *event)
{
    struct rdma_dial *dial = link->peer->dial;
    if (take_step(dial, event) != RCOLL_OK)
        give_up_attempt(dial);
    else if (dial->link)
        await_step(dial);
    advance(dial);
}

static struct rdma_dial *create_dial(struct rdma_peer *peer)
{
    const struct rcoll_blob *card = &peer->card;
    size_t count = card->bytes / sizeof(struct rdma_endpoint);
    struct rdma_dial *dial =
        calloc(1, sizeof *dial + count * rcoll_rdma.endpoint_count * sizeof *dial->routes);
    if (!dial)
        return NULL;
    dial->peer = peer;
    dial->deadline = rcoll_running_time() + rcoll_settings.connect_timeout;
    dial->route_count =
        rcoll_rdma_routes(rcoll_rdma.endpoints, rcoll_rdma.endpoint_count, card->data, count, dial->routes);
    dial->finished = dial->route_count == 0;
    snprintf(dial->reason, sizeof dial->reason,
             "by any port: the hosts share no kind of fabric and address (IPv4 or IPv6); give them one");
    rcoll_list_init(&dial->listed);
    peer->dial = dial;
    return dial;
}

void rcoll_rdma_end_dial(struct rdma_peer *peer)
{
    if (!peer->dial)
        return;
    if (peer->dial->link)
        rcoll_rdma_link_destroy(peer->dial->link);
    rcoll_list_remove(&peer->dial->listed);
    free(peer->dial);
    peer->dial = NULL;
}

/* ---- On demand ---- */

/* Does nothing unless there is something to send, and no other attempt. */
void rcoll_rdma_dial_on_demand(struct rdma_peer *peer)
{
    if (peer->links[0] || peer->dial || peer->evidence || rcoll_list_empty(&peer->backlog))
        return;
    if (create_dial(peer))
        rcoll_list_append(&rcoll_rdma.dials, &peer->dial->listed);
    else
        rcoll_rdma_accuse(peer, RDMA_HUNG_UP, "cannot be reached for lack of memory");
}

/* Only so many resolve at once. Those that await an answer do not count, as it may be long in coming. */
void rcoll_rdma_advance_dials(void)
{
    int resolving = 0;
    RCOLL_EACH (dial, &rcoll_rdma.dials, struct rdma_dial, listed) {
        if (resolving < MAX_DIALS)
            advance(dial);
        resolving += dial->link && !dial->link->id->qp;
        if (dial->finished && dial->rails == 0) {
            rcoll_fail(RCOLL_ERR_PEER, "cannot be reached %s", dial->reason);
            rcoll_rdma_accuse(dial->peer, RDMA_HUNG_UP, rcoll_error_message());
        }
        if (dial->finished)
            rcoll_rdma_end_dial(dial->peer);
    }
}

/* ---- At init ---- */

/* Keeps the first failure. */
static void note_failure(int rank, const char *reason, char *failure)
{
    if (!failure[0]) {
        rcoll_fail(RCOLL_ERR_PEER, "cannot reach rank %d on %s %s", rank, rcoll_job.members[rank].hostname,
                   reason);
        snprintf(failure, RCOLL_MESSAGE_BYTES, "%s", rcoll_error_message());
    }
}

int rcoll_rdma_dial_all(bool *reach)
{
    struct rdma_dial *dials[MAX_DIALS];
    char failure[RCOLL_MESSAGE_BYTES] = "";
    int active = 0;
    /* Each rank starts with its successor, so that no listener gets everyone's first request. */
    for (int step = 1; step < rcoll_job.size || active > 0;) {
        for (; step < rcoll_job.size && active < MAX_DIALS; step++) {
            int rank = (rcoll_job.rank + step) % rcoll_job.size;
            if (!reach[rank] || !rcoll_rdma_dials(rcoll_job.rank, rank) || rcoll_paths_defer(rank))
                continue;
            dials[active] = create_dial(rcoll_rdma.peers[rank]);
            reach[rank] = dials[active] != NULL;
            if (reach[rank])
                advance(dials[active++]);
            else
                note_failure(rank, "for lack of memory", failure);
        }
        rcoll_rdma_await_cm_events(active > 0 ? CHECK_MILLISECONDS : 0);
        for (int i = active - 1; i >= 0; i--) {
            struct rdma_dial *dial = dials[i];
            advance(dial);
            if (!dial->finished)
                continue;
            if (dial->rails == 0) {
                reach[dial->peer->rank] = false;
                note_failure(dial->peer->rank, dial->reason, failure);
            }
            rcoll_rdma_end_dial(dial->peer);
            dials[i] = dials[--active];
        }
    }
    return failure[0] ? rcoll_fail(RCOLL_ERR_PEER, "%s", failure) : RCOLL_OK;
}
