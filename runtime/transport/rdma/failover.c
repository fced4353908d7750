/* Moves a peer's traffic off a rail that has failed. wire.h draws the messages. Each end takes these steps:
 *
 *  1. At the first sign of failure, or at the peer's RAIL_LOST, it puts the queue pair in the error state.
 *  2. When all that did arrive has been delivered, it destroys the queue pair. Nothing that is still in the
 *     network can then reach memory. It sends RAIL_LOST, with the number of messages that came.
 *  3. When it has the peer's number too, relay.c does the work requests that may not have taken effect.
 *  4. When none is left, and this was the main rail, the lowest rail that is left takes its place.
 *
 * The endpoint stays until finalize, because CTSs and keys may still name it. If the rail that carries these
 * messages fails too, they are relayed like any others.
 *
 * A peer that has died looks the same at first. It never sends RAIL_LOST, so no notice is printed, and it
 * fails with its last rail. */
#include "runtime/base/clock.h"
#include "runtime/base/counters.h"
#include "runtime/base/error.h"
#include "runtime/base/settings.h"
#include "runtime/transport/rdma/private.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/un.h>
#include <unistd.h>

/* How long to wait for a flushed receive before destroying the queue pair. None comes if all were used. */
#define WAIT_FOR_FLUSH (300 * RCOLL_MILLISECOND)
#define NOTICE_INTERVAL (30 * RCOLL_SECOND)
#define MOVED "its traffic has moved to the other rails"

/* Whether a connection on this port may get a second rail that can take over from it. On iWARP a send
 * completes before it has arrived, so its data may be gone by the time that it is needed. */
bool rcoll_rdma_may_fail_over(const struct rdma_port *port)
{
    bool has_equal = false;
    EACH_PORT (other)
        has_equal |= other != port && other->tier == port->tier && other->fabric == port->fabric;
    return has_equal && port->fabric != RDMA_IWARP && rcoll_rdma_affordable_rails() > 1;
}

/* The lowest working rail other than this one, or NULL. */
static struct rdma_endpoint *carrier_for(const struct rdma_endpoint *ep)
{
    EACH_ENDPOINT (other, ep->peer)
        if (other != ep && other->confirmed && !other->lost)
            return other;
    return NULL;
}

bool rcoll_rdma_lose_rail(struct rdma_endpoint *ep)
{
    if (ep->lost)
        return true;
    if (!ep->log || ep->peer->failure || !carrier_for(ep))
        return false;
    if (ibv_modify_qp(ep->id->qp, &(struct ibv_qp_attr){.qp_state = IBV_QPS_ERR}, IBV_QP_STATE) != 0)
        return false;
    /* An acceptor may still lack the rail's first message, which will now be relayed. */
    ep->lost = ep->confirmed = true;
    ep->peer->has_lost_rail = true;
    rcoll_rdma.rail_lost_at = rcoll_running_time();
    ep->failover.destroy_at = rcoll_rdma.rail_lost_at + WAIT_FOR_FLUSH;
    ep->failover.port_is_down = rcoll_rdma_port_is_down(ep->port);
    rcoll_list_append(&rcoll_rdma.stopping, &ep->failover.link);
    return true;
}

bool rcoll_rdma_stop_lost_rails(int64_t now)
{
    bool any = false;
    RCOLL_EACH (ep, &rcoll_rdma.stopping, struct rdma_endpoint, failover.link)
        if (ep->flushed || now >= ep->failover.destroy_at) {
            rcoll_list_remove(&ep->failover.link);
            rcoll_rdma_endpoint_destroy_qp(ep);
            rcoll_rdma_post_queued(ep->peer);
            any = true;
        }
    if (any)
        rcoll_rdma_resume_buffer_waiters();
    return any;
}

static bool advance(struct rdma_endpoint *ep)
{
    struct rdma_endpoint *carrier = carrier_for(ep);
    if (!ep->failover.told) {
        struct rdma_loss loss = {.received = ep->received, .port_is_down = ep->failover.port_is_down};
        memcpy(loss.port, ep->port->name, strnlen(ep->port->name, sizeof loss.port));
        ep->failover.told =
            rcoll_rdma_post_data(carrier, RDMA_RAIL_LOST, (uint32_t)ep->rail, &loss, sizeof loss);
        return ep->failover.told;
    }
    if (!ep->failover.heard)
        return false;
    if (ep->rail != ep->peer->main_rail || ep->retired != ep->posted)
        return rcoll_rdma_relay_next(ep, carrier);
    ep->peer->main_rail = carrier->rail;
    return true;
}

bool rcoll_rdma_advance_failover(struct rdma_peer *peer)
{
    bool advanced = false;
    EACH_ENDPOINT (ep, peer)
        if (ep->lost && !ep->id->qp && !peer->failure)
            advanced |= advance(ep);
    return advanced;
}

/* ---- The notice ---- */

/* One broken port makes many ranks of a host lose rails, and one notice is enough. The first rank to bind a
 * socket to the port's name prints it, and keeps the name until the others have had time to see the fault. */
static bool claim_notice(struct rdma_port *port)
{
    int64_t now = rcoll_running_time();
    if (now < port->silent_until)
        return false;
    rcoll_rdma_release_notice(port);
    port->silent_until = now + rcoll_settings.silence_timeout + NOTICE_INTERVAL;
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "rcoll-%" PRIx64 "-%s",
             rcoll_public_name(UINT64_MAX), port->name);
    port->notice_claim = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    port->has_notice_claim = port->notice_claim >= 0;
    return bind(port->notice_claim, (struct sockaddr *)&name, sizeof name) == 0 || errno != EADDRINUSE;
}

void rcoll_rdma_release_notice(struct rdma_port *port)
{
    if (port->has_notice_claim)
        close(port->notice_claim);
    port->has_notice_claim = false;
}

/* An end whose port is down says so. If neither's is, the host whose name sorts first names both ports. */
static void print_notice(const struct rdma_endpoint *ep, const struct rdma_loss *theirs)
{
    const char *here = rcoll_hostname(rcoll_job.rank);
    const char *there = rcoll_hostname(ep->peer->rank);
    bool speaks = ep->failover.port_is_down || (!theirs->port_is_down && strcmp(here, there) <= 0);
    if (!speaks || !claim_notice(ep->port))
        return;
    if (ep->failover.port_is_down)
        rcoll_notice("port %s on %s is down, and " MOVED "; check its cable and 'rdma link'", ep->port->name,
                     here);
    else
        rcoll_notice("the path from port %s on %s to port %.*s on %s is broken, and " MOVED, ep->port->name,
                     here, (int)sizeof theirs->port, theirs->port, there);
}

/* ---- Messages. These return NULL, or what the peer did wrong. ---- */

static const char *on_rail_lost(struct rdma_endpoint *ep, const struct rdma_message *message)
{
    struct rdma_loss loss;
    memcpy(&loss, message->data, sizeof loss);
    if (ep->failover.heard)
        return "a second report of a lost rail";
    rcoll_rdma_learn_rails(ep->peer, (uint32_t)ep->rail);
    if (!rcoll_rdma_lose_rail(ep)) {
        /* This end has given up every other rail, the one that brought the message among them. */
        rcoll_rdma_path_failed(ep, "the peer has lost that rail too");
        return NULL;
    }
    /* What the device has reported as done is no longer in the log. */
    uint32_t oldest = ep->retired == ep->posted ? ep->sent : rdma_log_at(ep, ep->retired)->ordinal;
    if (!rdma_has_reached(loss.received, oldest) || !rdma_has_reached(ep->sent, loss.received))
        return "a count for a lost rail that disagrees with what its device acknowledged";
    ep->failover.heard = true;
    ep->failover.peer_received = loss.received;
    /* Both ends now ignore this. Without it, the kernels would refuse a queue pair with the same number. */
    rdma_disconnect(ep->id);
    rcoll_counters.rdma_rails_lost++;
    print_notice(ep, &loss);
    return NULL;
}

const char *rcoll_rdma_on_failover(struct rdma_peer *peer, const struct rdma_message *message)
{
    const struct rdma_header *header = &message->head.header;
    struct rdma_endpoint *ep = header->value < RDMA_MAX_RAILS ? peer->endpoints[header->value] : NULL;
    if (!ep || rcoll_rdma_is_connecting(ep))
        return "news of a rail that is not connected";
    if (header->kind == RDMA_RAIL_LOST)
        return on_rail_lost(ep, message);
    if (!ep->failover.told)
        return "relayed work for a rail that is not lost";
    return header->kind == RDMA_RELAY ? rcoll_rdma_on_relay(ep, message) : rcoll_rdma_on_relayed(ep, message);
}
