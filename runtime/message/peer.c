#include "runtime/base/counters.h"
#include "runtime/base/sparse.h"
#include "runtime/job/deaths.h"
#include "runtime/message/active.h"
#include "runtime/message/private.h"
#include "runtime/transport/paths.h"
#include "runtime/transport/slices.h"

#include <stdlib.h>

struct rcoll_peers rcoll_peers;

static bool connects_on_demand(int peer)
{
    return rcoll_path_to(peer)->connects_on_demand && rcoll_paths_defer(peer);
}

RCOLL_OUT_OF_LINE void rcoll_peer_first_use(int peer)
{
    struct rcoll_peer *state = &rcoll_peers.table[peer];
    state->transport = rcoll_path_to(peer);
    state->connection = connects_on_demand(peer) ? RCOLL_UNUSED : RCOLL_CONNECTED;
    state->eager_limit = state->transport->eager_limit();
    state->credits = state->share = rcoll_first_share();
    rcoll_list_init(&state->capped);
    rcoll_list_init(&state->posted);
    rcoll_list_init(&state->unexpected);
}

/* ---- Queries. Those that are made for every rank in turn leave its entry untouched. ---- */

bool rcoll_peer_is_gone(int peer)
{
    return rcoll_peers.table[peer].state != RCOLL_PEER_RUNNING;
}

int rcoll_peers_gone(void)
{
    return rcoll_peers.gone;
}

bool rcoll_peer_is_unused(int peer)
{
    const struct rcoll_peer *state = &rcoll_peers.table[peer];
    return state->transport ? state->connection == RCOLL_UNUSED : connects_on_demand(peer);
}

bool rcoll_peer_is_connected(int peer)
{
    return !rcoll_peer_is_unused(peer) && rcoll_peers.table[peer].connection != RCOLL_DISCONNECTED;
}

const struct rcoll_transport *rcoll_peer_transport(int peer)
{
    return rcoll_path_to(peer);
}

size_t rcoll_peer_eager_limit(int peer)
{
    return rcoll_peer(peer)->eager_limit;
}

struct rcoll_traffic *rcoll_peer_traffic(int peer)
{
    return &rcoll_peers.table[peer].traffic;
}

int rcoll_peer_error(int peer)
{
    const struct rcoll_peer *state = rcoll_peer(peer);
    if (state->failure)
        return rcoll_fail(RCOLL_ERR_PEER, "%s", state->failure);
    if (state->state == RCOLL_PEER_FAILED) /* there was no memory for the details */
        return rcoll_fail(RCOLL_ERR_PEER, "rank %d on %s has failed", peer, rcoll_hostname(peer));
    return rcoll_fail(RCOLL_ERR_PEER, "rank %d on %s finalized while rank %d on %s still waits for it", peer,
                      rcoll_hostname(peer), rcoll_job.rank, rcoll_hostname(rcoll_job.rank));
}

/* ---- Sending ---- */

static bool may_be_eager(const struct rcoll_peer *to, size_t bytes)
{
    return bytes <= to->eager_limit && rcoll_credits_for(bytes) <= to->credits;
}

static void count_send(struct rcoll_peer *to, size_t bytes, bool eager)
{
    if (eager)
        to->credits -= rcoll_credits_for(bytes);
    to->traffic.bytes_sent += bytes;
    rcoll_counters.messages_sent++;
    rcoll_counters.bytes_sent += bytes;
}

static RCOLL_OUT_OF_LINE void send_message(int peer, struct rcoll_outgoing *outgoing, bool may_stay)
{
    struct rcoll_peer *to = rcoll_peer(peer);
    if (to->connection != RCOLL_CONNECTED && !rcoll_peer_connect(peer)) {
        outgoing->done(outgoing, RCOLL_ERR_PEER);
        return;
    }
    if (!outgoing->rendezvous && !may_be_eager(to, outgoing->buffer.bytes)) {
        outgoing->rendezvous = true;
        if (outgoing->buffer.bytes <= to->eager_limit && !rcoll_kind_is_collective(outgoing->envelope.kind))
            outgoing->envelope.serial |= RCOLL_LACKED_CREDITS;
    }
    count_send(to, outgoing->buffer.bytes, !outgoing->rendezvous);
    rcoll_buffer_find_region(&outgoing->buffer);
    if (may_stay && to->transport->send_soon)
        to->transport->send_soon(peer, outgoing);
    else
        to->transport->send(peer, outgoing);
}

void rcoll_peer_send(int peer, struct rcoll_outgoing *outgoing)
{
    send_message(peer, outgoing, false);
}

void rcoll_peer_send_soon(int peer, struct rcoll_outgoing *outgoing)
{
    send_message(peer, outgoing, rcoll_thread_is_running());
}

bool rcoll_peer_send_now(int peer, const struct rcoll_envelope *envelope, const void *data, size_t bytes)
{
    struct rcoll_peer *to = rcoll_peer(peer);
    if (to->connection != RCOLL_CONNECTED || !may_be_eager(to, bytes) || !to->transport->send_now ||
        !to->transport->send_now(peer, envelope, data, bytes))
        return false;
    count_send(to, bytes, true);
    return true;
}

/* ---- Peers that finalize or fail ---- */

static void on_finalizing(const struct rcoll_active_message *message)
{
    if (rcoll_peer_is_gone(message->peer))
        return;
    /* It may be leaving because of a death, which must then be the reason that this rank gives too. */
    rcoll_deaths_catch_up((int)message->header.ordinal);
    rcoll_peer(message->peer)->state = RCOLL_PEER_FINALIZING;
    rcoll_peers.gone++;
    rcoll_match_peer_gone(message->peer);
}

/* A connection also ends when its peer has finalized, and that is no failure. */
static void on_disconnected(int peer, const char *reason)
{
    struct rcoll_peer *state = rcoll_peer(peer);
    bool has_failed = rcoll_job.survives ? rcoll_peer_confirm_death(peer) : !rcoll_peer_is_gone(peer);
    /* Most ranks that end after a failure end because of it, so the message starts with the root cause. */
    const char *cause = rcoll_job.survives ? NULL : rcoll_root_cause();
    if (has_failed && !state->failure &&
        asprintf(&state->failure, "%s%srank %d on %s %s", cause ? cause : "", cause ? "; then " : "", peer,
                 rcoll_hostname(peer), reason) < 0)
        state->failure = NULL;
    if (state->connection == RCOLL_UNUSED && state->failure && !rcoll_job.survives)
        return; /* see demand.c */
    rcoll_peers.unused -= state->connection == RCOLL_UNUSED;
    state->connection = RCOLL_DISCONNECTED;
    if (has_failed)
        rcoll_peer_fail(peer);
}

void rcoll_peer_disconnect(int peer, const char *reason)
{
    const struct rcoll_transport *transport = rcoll_path_to(peer);
    if (!rcoll_peer_is_connected(peer) || !transport->sever)
        return;
    /* This comes first, or the peer might be quicker to have this rank killed. */
    if (rcoll_job.survives && !rcoll_peers.finalizing)
        rcoll_deaths_expel(&peer, 1);
    else if (rcoll_job.survives)
        rcoll_peer_fail(peer); /* so that nothing waits for news of its death */
    transport->sever(peer, reason);
}

/* ---- What the transports deliver ---- */

static RCOLL_HOT_PATH struct rcoll_sink *on_eager(int peer, const struct rcoll_envelope *envelope,
                                                  size_t bytes)
{
    if (rcoll_kind_is_active(envelope->kind))
        return rcoll_active_arrived(peer, envelope, bytes);
    return rcoll_match_eager(peer, envelope, bytes);
}

static void on_rts(int peer, const struct rcoll_envelope *envelope, size_t bytes, struct rcoll_rts rts)
{
    if (rcoll_kind_is_active(envelope->kind)) {
        rcoll_clear_to_send(peer, rts, rcoll_active_arrived(peer, envelope, bytes));
        return;
    }
    rcoll_credits_note_rts(peer, envelope, bytes);
    rcoll_match_rts(peer, envelope, bytes, rts);
}

/* The notification that came with an RDMA write is handled as an empty active message. */
static void on_notified(int peer, uint16_t notification)
{
    struct rcoll_envelope header = {.kind = RCOLL_KIND_NOTIFICATION, .signal = notification};
    struct rcoll_sink *sink = rcoll_active_arrived(peer, &header, 0);
    if (sink)
        sink->done(sink, RCOLL_OK);
}

static bool expects(int peer)
{
    return !rcoll_list_empty(&rcoll_peer(peer)->posted);
}

/* ---- Opening and closing ---- */

void rcoll_peers_forget(void)
{
    if (!rcoll_peers.table)
        return;
    rcoll_paths_close();
    rcoll_active_close();
    rcoll_queues_close();
    for (int peer = 0; peer < rcoll_job.size; peer++)
        free(rcoll_peers.table[peer].failure);
    rcoll_sparse_table_free(rcoll_peers.table, rcoll_job.size, sizeof *rcoll_peers.table);
    rcoll_peers = (struct rcoll_peers){0};
}

int rcoll_peers_open(void)
{
    static const struct rcoll_upcalls upcalls = {on_eager,    on_rts,  on_disconnected,
                                                 on_notified, expects, rcoll_peer_is_unused};
    rcoll_peers =
        (struct rcoll_peers){.table = rcoll_sparse_table(rcoll_job.size, sizeof *rcoll_peers.table)};
    if (!rcoll_peers.table)
        return rcoll_out_of_memory();
    rcoll_active_open();
    rcoll_match_open();
    rcoll_contexts_open();
    rcoll_cancel_open();
    rcoll_demand_open();
    rcoll_credits_open();
    rcoll_active_listen(RCOLL_KIND_FINALIZING, on_finalizing);
    int rc = rcoll_paths_connect(&upcalls);
    if (rc < 0)
        return rc;
    for (int peer = 0; rcoll_paths.on_demand && peer < rcoll_job.size; peer++)
        rcoll_peers.unused += connects_on_demand(peer);
    return RCOLL_OK;
}

static bool everyone_gone(void *unused)
{
    (void)unused;
    return rcoll_peers.gone + rcoll_peers.unused == rcoll_job.size - 1 && rcoll_active_idle() &&
           rcoll_overflow_idle() && rcoll_list_empty(&rcoll_progress_state.deferred) &&
           !rcoll_slices_pending();
}

static struct rcoll_wait describe_finalize(void *unused)
{
    (void)unused;
    return (struct rcoll_wait){.call.kind = RCOLL_CALL_FINALIZE, .peer = RCOLL_NOBODY};
}

/* A rank's word that it is finalizing arrives after all its envelopes, and the data of a rendezvous that it
 * has started can still be fetched after that. */
int rcoll_peers_close(void)
{
    /* A sender may end once it has heard from this rank, so copies out of its memory are finished first. */
    while (rcoll_slices_pending())
        rcoll_slices_run_one();
    rcoll_match_refuse_the_rest();
    rcoll_announce_finalize();
    rcoll_wait_until(everyone_gone, describe_finalize, NULL);
    if (rcoll_paths.on_demand) {
        rcoll_demand_linger(describe_finalize);
        rcoll_wait_until(everyone_gone, describe_finalize, NULL);
    }

    int rc = RCOLL_OK;
    for (int peer = 0; rc == RCOLL_OK && !rcoll_job.survives && peer < rcoll_job.size; peer++)
        if (rcoll_peer_has_failed(peer))
            rc = rcoll_root_cause() ? rcoll_fail(RCOLL_ERR_PEER, "%s", rcoll_root_cause())
                                    : rcoll_peer_error(peer);
    rcoll_peers_forget();
    return rc;
}
