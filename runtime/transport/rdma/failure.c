/* Notices that a peer is lost, and tells a process that ended from a path that broke. */
#include "runtime/base/clock.h"
#include "runtime/base/settings.h"
#include "runtime/transport/rdma/private.h"

#include <stdarg.h>
#include <stdio.h>

/* Work sent to a killed process can fail before its kernel's disconnection arrives. */
#define WAIT_FOR_DISCONNECTION (300 * RCOLL_MILLISECOND)

void rcoll_rdma_accuse(struct rdma_peer *peer, enum rdma_evidence evidence, const char *reason)
{
    if (evidence <= peer->evidence)
        return;
    if (!peer->evidence) {
        rcoll_list_append(&rcoll_rdma.failing, &peer->failing);
        peer->verdict_at = rcoll_running_time() + WAIT_FOR_DISCONNECTION;
    }
    if (evidence >= RDMA_HUNG_UP)
        peer->verdict_at = 0;
    peer->evidence = evidence;
    snprintf(peer->reason, sizeof peer->reason, "%s", reason);
}

void rcoll_rdma_suspect(struct rdma_link *link, enum rdma_evidence evidence, const char *format, ...)
{
    if (rdma_rail_in_doubt(link))
        return;
    char reason[sizeof link->peer->reason];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    rcoll_rdma_accuse(link->peer, evidence, reason);
}

void rcoll_rdma_path_failed(struct rdma_link *link, const char *symptom)
{
    const struct rdma_port *port = link->port;
    const char *host = rcoll_job.members[rcoll_job.rank].hostname;
    struct ibv_port_attr state;
    if (ibv_query_port(port->verbs, port->number, &state) != 0 || state.state != IBV_PORT_ACTIVE)
        rcoll_rdma_suspect(link, RDMA_PATH_FAILED,
                           "cannot be reached: port %s on %s is down; check its cable and 'rdma link'",
                           port->name, host);
    else
        rcoll_rdma_suspect(link, RDMA_PATH_FAILED,
                           "cannot be reached from %s on %s (%s): its host is down, or the path is broken",
                           port->name, host, symptom);
}

void rcoll_rdma_sever(int rank, const char *reason)
{
    rcoll_rdma_accuse(rcoll_rdma.peers[rank], RDMA_CUT_OFF, reason);
}

/* Ports of one device share its events. That a port goes down is none of them: it may come back. */
static void take_device_event(const struct rdma_port *port, const struct ibv_async_event *event)
{
    for (size_t i = 0; i < rcoll_rdma.peer_count; i++) {
        struct rdma_link *link = port->queues.seats[i].link;
        bool broken = false;
        if (!link)
            continue;
        switch (event->event_type) {
        case IBV_EVENT_COMM_EST: /* data has overtaken the handshake's last packet */
            if (event->element.qp == link->id->qp)
                rdma_notify(link->id, IBV_EVENT_COMM_EST);
            break;
        case IBV_EVENT_QP_FATAL:
        case IBV_EVENT_QP_REQ_ERR:
        case IBV_EVENT_QP_ACCESS_ERR: broken = event->element.qp == link->id->qp; break;
        case IBV_EVENT_CQ_ERR: broken = event->element.cq == port->queues.cq; break;
        case IBV_EVENT_SRQ_ERR: broken = event->element.srq == port->queues.srq; break;
        case IBV_EVENT_DEVICE_FATAL: broken = true; break;
        default: break;
        }
        if (broken)
            rcoll_rdma_path_failed(link, ibv_event_type_str(event->event_type));
    }
}

/* These cost system calls, so they are read only at a tick, after a sleep, and when something failed. */
bool rcoll_rdma_read_events(void)
{
    rcoll_rdma.woken = false;
    EACH_PORT (reader) {
        struct ibv_async_event event;
        while (reader->queues.cq && ibv_get_async_event(reader->verbs, &event) == 0) {
            EACH_PORT (port)
                if (port->verbs == reader->verbs && port->queues.cq)
                    take_device_event(port, &event);
            ibv_ack_async_event(&event);
        }
    }
    bool happened = rcoll_rdma_read_cm_events();
    rcoll_rdma_advance_dials();
    return happened;
}

/* Takes at least every completion that was waiting, however fast new ones come. */
static bool drain(void)
{
    bool any = false;
    EACH_PORT (port) {
        size_t rounds = rdma_completion_entries(rcoll_rdma.peer_count, &port->queues.sizes);
        for (; rounds > 0 && rcoll_rdma_poll_port(port); rounds--)
            any = true;
    }
    return any;
}

static void report_loss(struct rdma_peer *peer)
{
    rcoll_list_remove(&peer->failing);
    rcoll_list_remove(&peer->starving);
    rcoll_rdma_free_landings(peer);
    rcoll_rdma_end_dial(peer);
    EACH_LINK (link, peer)
        rcoll_rdma_link_destroy(link);
    if (rcoll_rdma.phase == RDMA_CLOSING)
        return;
    rcoll_rdma.upcalls->lost(peer->rank, peer->reason);
    rcoll_rdma_fail_outgoings(peer);
    rcoll_rdma_fail_sinks(peer);
}

bool rcoll_rdma_report_losses(void)
{
    rcoll_rdma_read_events();
    bool happened = drain();
    int64_t now = rcoll_running_time();
    RCOLL_EACH (peer, &rcoll_rdma.failing, struct rdma_peer, failing)
        if (now >= peer->verdict_at) {
            report_loss(peer);
            rcoll_rdma_feed_starved();
            happened = true;
        }
    return happened;
}

/* A link is probed after an eighth of the time allowed, and has three quarters in which to answer. */
static void check_silence(struct rdma_link *link, int64_t now)
{
    int64_t eighth = rcoll_settings.silence_timeout / 8;
    if (link->heard) {
        link->heard = link->probed = false;
        link->quiet_since = now;
    } else if (!link->probed && now - link->quiet_since > eighth) {
        rcoll_rdma_post_probe(link);
        link->probed = true;
        link->quiet_since = now;
    } else if (link->probed && now - link->quiet_since > 6 * eighth) {
        rcoll_rdma_path_failed(link, "no answer within RCOLL_SILENCE_TIMEOUT");
    }
}

/* Until it has been sent to, an iWARP acceptor must not send. On demand, the other end may have gone off to
 * compute with its queue pair half ready. */
static bool may_probe(const struct rdma_link *link)
{
    return link->confirmed ||
           (link->rail == 0 && link->port->fabric != RDMA_IWARP && !rcoll_paths_defer(link->peer->rank));
}

void rcoll_rdma_tick(void)
{
    /* Read first: were this process stopped after the drain, a later time would find silence. */
    int64_t now = rcoll_running_time();
    rcoll_rdma_report_losses();
    EACH_PEER (peer)
        EACH_LINK (link, peer)
            if (!peer->evidence && may_probe(link))
                check_silence(link, now);
}
