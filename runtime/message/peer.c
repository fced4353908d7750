#include "runtime/message/peer.h"

#include "runtime/base/settings.h"
#include "runtime/memory/memory.h"
#include "runtime/message/cancel.h"
#include "runtime/message/demand.h"
#include "runtime/message/match.h"
#include "runtime/message/progress.h"

#include <stdlib.h>

struct rcoll_peer *rcoll_peers;
int rcoll_absent_peers;

static size_t share; /* of the budget for unexpected data, for each sender */

int rcoll_peer_error(int peer)
{
    if (rcoll_peers[peer].fate)
        return rcoll_fail(RCOLL_ERR_PEER, "%s", rcoll_peers[peer].fate);
    return rcoll_fail(RCOLL_ERR_PEER, "rank %d on %s finalized while rank %d on %s still waits for it", peer,
                      rcoll_hostname(peer), rcoll_job.rank, rcoll_hostname(rcoll_job.rank));
}

void rcoll_peer_send(int peer, struct rcoll_outgoing *outgoing)
{
    struct rcoll_peer *to = &rcoll_peers[peer];
    if (!to->connected && !rcoll_peer_meet(peer)) {
        outgoing->done(outgoing, RCOLL_ERR_PEER);
        return;
    }
    size_t cost = outgoing->bytes + RCOLL_HELD_OVERHEAD;
    outgoing->rendezvous |= outgoing->bytes > to->eager_limit || cost > to->credits;
    if (!outgoing->rendezvous)
        to->credits -= cost;
    if (!outgoing->region)
        outgoing->region = rcoll_region_find(outgoing->data, outgoing->bytes);
    to->bytes_sent += outgoing->bytes;
    rcoll_counters.messages_sent++;
    rcoll_counters.bytes_sent += outgoing->bytes;
    to->path->send(peer, outgoing);
}

void rcoll_peer_return_credits(int peer, size_t bytes)
{
    struct rcoll_peer *from = &rcoll_peers[peer];
    from->credits_owed += bytes + RCOLL_HELD_OVERHEAD;
    if (from->credits_owed <= share / 4)
        return;
    struct rcoll_envelope envelope = {.kind = RCOLL_KIND_CREDIT, .signature = from->credits_owed};
    from->credits_owed = 0;
    rcoll_control_send(peer, &envelope, NULL, 0);
}

static void hear_credit(int peer, const struct rcoll_envelope *envelope, const void *data, size_t bytes)
{
    (void)data;
    (void)bytes;
    rcoll_peers[peer].credits += envelope->signature;
}

static void hear_goodbye(int peer, const struct rcoll_envelope *envelope, const void *data, size_t bytes)
{
    (void)envelope;
    (void)data;
    (void)bytes;
    if (rcoll_peers[peer].state != RCOLL_PEER_PRESENT)
        return;
    rcoll_peers[peer].state = RCOLL_PEER_LEFT;
    rcoll_absent_peers++;
    rcoll_match_peer_left(peer);
}

static void lost(int peer, const char *reason)
{
    struct rcoll_peer *gone = &rcoll_peers[peer];
    rcoll_unconnected_peers -= gone->unconnected;
    gone->connected = gone->unconnected = false;
    if (gone->state != RCOLL_PEER_PRESENT)
        return;
    gone->state = RCOLL_PEER_LOST;
    rcoll_absent_peers++;
    /* Most ranks that end after a failure end because of it. */
    const char *cause = rcoll_first_cause();
    if (asprintf(&gone->fate, "%s%srank %d on %s %s", cause ? cause : "", cause ? "; then " : "", peer,
                 rcoll_hostname(peer), reason) < 0)
        gone->fate = NULL;
    rcoll_contexts_lose(peer);
}

static void forget_peers(void)
{
    rcoll_paths_close();
    for (int peer = 0; rcoll_peers && peer < rcoll_job.size; peer++)
        free(rcoll_peers[peer].fate);
    free(rcoll_peers);
    rcoll_peers = NULL;
}

int rcoll_peers_open(void)
{
    static const struct rcoll_upcalls upcalls = {rcoll_match_arrived, rcoll_match_rts, lost,
                                                 rcoll_control_notified};
    rcoll_peers = calloc((size_t)rcoll_job.size, sizeof *rcoll_peers);
    int rc = rcoll_peers ? rcoll_paths_connect(&upcalls) : rcoll_out_of_memory();
    if (rc < 0) {
        forget_peers();
        return rc;
    }
    share = rcoll_settings.unexpected_bytes / (size_t)rcoll_job.size;
    for (int rank = 0; rank < rcoll_job.size; rank++) {
        struct rcoll_peer *peer = &rcoll_peers[rank];
        peer->path = rcoll_paths.to[rank];
        peer->eager_limit = peer->path->eager_limit();
        peer->credits = share;
        rcoll_list_init(&peer->posted);
        rcoll_list_init(&peer->unexpected);
    }
    rcoll_control_listen(RCOLL_KIND_CREDIT, hear_credit);
    rcoll_control_listen(RCOLL_KIND_GOODBYE, hear_goodbye);
    rcoll_contexts_listen();
    rcoll_retractions_listen();
    rcoll_demand_open();
    return RCOLL_OK;
}

static bool everyone_gone(void *unused)
{
    (void)unused;
    return rcoll_absent_peers + rcoll_unconnected_peers == rcoll_job.size - 1 &&
           rcoll_controls_pending() == 0 && rcoll_match_settled() &&
           rcoll_list_empty(&rcoll_progress_state.deferred);
}

static struct rcoll_wait describe_leaving(void *unused)
{
    (void)unused;
    return (struct rcoll_wait){.call.kind = RCOLL_CALL_FINALIZE, .peer = RCOLL_NOBODY};
}

/* A goodbye follows all of its sender's envelopes, and offered data can still be fetched after it. */
int rcoll_peers_close(void)
{
    rcoll_match_refuse_the_rest();
    rcoll_say_goodbye();
    rcoll_wait_until(everyone_gone, describe_leaving, NULL);
    if (rcoll_paths.on_demand) {
        rcoll_demand_linger(describe_leaving);
        rcoll_wait_until(everyone_gone, describe_leaving, NULL);
    }

    int rc = RCOLL_OK;
    for (int peer = 0; rc == RCOLL_OK && peer < rcoll_job.size; peer++)
        if (rcoll_peers[peer].state == RCOLL_PEER_LOST)
            rc = rcoll_first_cause() ? rcoll_fail(RCOLL_ERR_PEER, "%s", rcoll_first_cause())
                                     : rcoll_peer_error(peer);
    rcoll_regions_unpin();
    forget_peers();
    return rc;
}
