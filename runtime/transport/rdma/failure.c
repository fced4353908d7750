/* Detects that a peer is lost, and distinguishes a process that ended from a path that broke.
 *
 * A rail whose path fails while another is left goes to failover.c. Otherwise the first sign of failure stops
 * all posting to the peer, and puts it on rcoll_rdma.failing. The loss is reported from a poll, after
 * everything that did arrive has been delivered. The queue pairs are destroyed before any request fails, so
 * the peer cannot write into a buffer that has been given back. */
#include "runtime/base/clock.h"
#include "runtime/base/settings.h"
#include "runtime/memory/cache.h"
#include "runtime/transport/rdma/private.h"

#include <stdarg.h>
#include <stdio.h>

/* Work sent to a killed process can fail before the disconnection from its kernel arrives. Waiting for that
 * gives the more accurate reason. */
#define WAIT_FOR_DISCONNECTION (300 * RCOLL_MILLISECOND)

void rcoll_rdma_fail_peer(struct rdma_peer *peer, enum rdma_failure failure, const char *reason)
{
    if (failure <= peer->failure)
        return;
    if (!peer->failure) {
        rcoll_list_append(&rcoll_rdma.failing, &peer->failing);
        peer->report_at = rcoll_running_time() + WAIT_FOR_DISCONNECTION;
    }
    if (failure >= RDMA_DISCONNECTED)
        peer->report_at = 0;
    peer->failure = failure;
    snprintf(peer->reason, sizeof peer->reason, "%s", reason);
}

void rcoll_rdma_fail_endpoint(struct rdma_endpoint *ep, enum rdma_failure failure, const char *format, ...)
{
    if (rdma_rail_is_unconfirmed(ep) || failure <= ep->peer->failure)
        return;
    /* A peer closes a rail only when it ends, or gives up on this rank. */
    bool is_final = failure == RDMA_ABORTED || ep->disconnected || ep->faulty;
    if (!is_final && rcoll_rdma_lose_rail(ep))
        return;
    ep->peer->failed_rail = ep->rail;
    char reason[sizeof ep->peer->reason];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    rcoll_rdma_fail_peer(ep->peer, failure, reason);
}

void rcoll_rdma_path_failed(struct rdma_endpoint *ep, const char *symptom)
{
    const struct rdma_port *port = ep->port;
    const char *host = rcoll_hostname(rcoll_job.rank);
    if (ep->disconnected || (ep->lost && !ep->faulty))
        return;
    if (rcoll_rdma_port_is_down(port))
        rcoll_rdma_fail_endpoint(ep, RDMA_PATH_FAILED,
                                 "cannot be reached: port %s on %s is down; check its cable and 'rdma link'",
                                 port->name, host);
    else
        rcoll_rdma_fail_endpoint(
            ep, RDMA_PATH_FAILED,
            "cannot be reached from %s on %s (%s): its host is down, or the path is broken", port->name, host,
            symptom);
}

/* When a process ends, its host closes every rail. A peer that has given up on a broken rail closes them all
 * too, but only the sound ones can tell this end so. The broken rail is then the first cause. */
void rcoll_rdma_on_disconnected(struct rdma_endpoint *ep)
{
    struct rdma_peer *peer = ep->peer;
    const struct rdma_endpoint *silent = NULL;
    if (rdma_rail_is_unconfirmed(ep) || ep->lost)
        return;
    ep->disconnected = true;
    EACH_ENDPOINT (other, peer)
        if (!other->disconnected && !other->lost && !rdma_rail_is_unconfirmed(other))
            silent = other;
    /* The disconnection explains an earlier error on the same rail, so let it replace that reason. */
    if (peer->failure && peer->failure <= RDMA_PATH_FAILED && peer->failed_rail == ep->rail)
        peer->failure = RDMA_FLUSHED;
    if (silent)
        rcoll_rdma_fail_endpoint(
            ep, RDMA_RAIL_CLOSED,
            "cannot be reached from %s on %s (it has closed its other rail, to %s): the path is "
            "broken, or it has ended",
            silent->port->name, rcoll_hostname(rcoll_job.rank), ep->port->name);
    else
        rcoll_rdma_fail_endpoint(ep, RDMA_DISCONNECTED,
                                 "has ended: its host closed the RDMA connection to %s", ep->port->name);
}

void rcoll_rdma_disconnect(int rank, const char *reason)
{
    rcoll_rdma_fail_peer(rdma_peer_of(rank), RDMA_ABORTED, reason);
}

/* The ports of one device share its events. A port going down is not treated as a failure, as it may come
 * back. */
static void on_async_event(struct rdma_port *port, const struct ibv_async_event *event)
{
    EACH_ENDPOINT_OF_PORT (ep, port) {
        bool broken = false;
        switch (event->event_type) {
        case IBV_EVENT_COMM_EST: /* data has overtaken the handshake's last packet */
            if (event->element.qp == ep->id->qp)
                rdma_notify(ep->id, IBV_EVENT_COMM_EST);
            break;
        case IBV_EVENT_QP_FATAL:
        case IBV_EVENT_QP_REQ_ERR:
        case IBV_EVENT_QP_ACCESS_ERR: broken = event->element.qp == ep->id->qp; break;
        case IBV_EVENT_CQ_ERR: broken = event->element.cq == ep->completions->cq; break;
        /* The device may have acknowledged writes that never reached memory, and no count would show that. */
        case IBV_EVENT_DEVICE_FATAL: broken = ep->faulty = true; break;
        default: break;
        }
        if (broken)
            rcoll_rdma_path_failed(ep, ibv_event_type_str(event->event_type));
    }
}

/* These cost system calls, so they are read only at a tick, after a sleep, and when something failed. */
bool rcoll_rdma_read_events(void)
{
    rcoll_rdma.woken = false;
    EACH_PORT (reader) {
        struct ibv_async_event event;
        while (reader->queues.pd && ibv_get_async_event(reader->verbs, &event) == 0) {
            EACH_PORT (port)
                if (port->verbs == reader->verbs)
                    on_async_event(port, &event);
            ibv_ack_async_event(&event);
        }
    }
    bool happened = rcoll_rdma_read_cm_events();
    rcoll_rdma_advance_connectors();
    return happened;
}

/* Takes at least every completion that was waiting, however fast new ones come. */
static bool drain(void)
{
    bool any = false;
    EACH_PORT (port) {
        size_t rounds = 0;
        EACH_CQ (queue, port)
            rounds = rcoll_max(rounds, rcoll_divide_up((size_t)queue->cq->cqe, RDMA_POLL_BATCH));
        for (; rounds > 0; rounds--) {
            if (!rcoll_rdma_poll_port(port))
                break;
            any = true;
        }
    }
    return any;
}

static void report_loss(struct rdma_peer *peer)
{
    rcoll_list_remove(&peer->failing);
    rcoll_list_remove(&peer->buffer_wait);
    rcoll_rdma_free_targets(peer);
    rcoll_rdma_stop_connecting(peer);
    EACH_ENDPOINT (ep, peer)
        rcoll_rdma_endpoint_destroy(ep);
    if (rcoll_rdma.phase == RDMA_CLOSING)
        return;
    rcoll_rdma.upcalls->lost(peer->rank, peer->reason);
    rcoll_rdma_fail_outgoings(peer);
    rcoll_rdma_fail_sinks(peer);
}

bool rcoll_rdma_report_losses(void)
{
    rcoll_rdma_read_events();
    int64_t now = rcoll_running_time();
    bool happened = drain();
    happened |= rcoll_rdma_stop_lost_rails(now);
    RCOLL_EACH (peer, &rcoll_rdma.failing, struct rdma_peer, failing)
        if (now >= peer->report_at) {
            report_loss(peer);
            rcoll_rdma_resume_buffer_waiters();
            happened = true;
        }
    return happened;
}

/* An endpoint is probed after an eighth of RCOLL_SILENCE_TIMEOUT, and the probe has three quarters of it to
 * complete. */
static void check_silence(struct rdma_endpoint *ep, int64_t now)
{
    int64_t eighth = rcoll_settings.silence_timeout / 8;
    if (ep->heard) {
        ep->heard = ep->probed = false;
        ep->quiet_since = now;
    } else if (!ep->probed && now - ep->quiet_since > eighth) {
        rcoll_rdma_post_probe(ep);
        ep->probed = true;
        ep->quiet_since = now;
    } else if (ep->probed && now - ep->quiet_since > 6 * eighth) {
        rcoll_rdma_path_failed(ep, "no answer within RCOLL_SILENCE_TIMEOUT");
    }
}

/* An iWARP acceptor must not send before it has received. When connecting on demand, the other rank may have
 * gone back to computing with its queue pair not yet ready. */
static bool may_probe(const struct rdma_endpoint *ep)
{
    return ep->confirmed ||
           (ep->rail == 0 && ep->port->fabric != RDMA_IWARP && !rcoll_paths_defer(ep->peer->rank));
}

void rcoll_rdma_check_paths(void)
{
    /* Read the time first. If this process stopped after polling, a later time would look like silence. */
    int64_t now = rcoll_running_time();
    rcoll_rdma_report_losses();
    EACH_PORT (port)
        EACH_ENDPOINT_OF_PORT (ep, port)
            if (!ep->peer->failure && may_probe(ep))
                check_silence(ep, now);
}

void rcoll_rdma_tick(void)
{
    rcoll_rdma_check_paths();
    EACH_PORT (port)
        if (port->has_notice_claim && rcoll_running_time() >= port->silent_until)
            rcoll_rdma_release_notice(port);
    rcoll_cache_sweep();
}
