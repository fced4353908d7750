/* The peers that have failed. In a job that survives deaths, these are the ranks whose deaths the launcher
 * has announced (see job/deaths.h), whether this rank was ever connected to them or not. */
#include "runtime/base/settings.h"
#include "runtime/job/deaths.h"
#include "runtime/message/private.h"
#include "runtime/transport/paths.h"

/* How long to wait before having a lost peer killed. If its process has ended, the launcher notices that by
 * itself, and can then name the true cause. */
#define PATIENCE (100 * RCOLL_MILLISECOND)

bool rcoll_peer_has_failed(int peer)
{
    return rcoll_peers.table[peer].state == RCOLL_PEER_FAILED;
}

void rcoll_peer_fail(int peer)
{
    rcoll_peers.gone += !rcoll_peer_is_gone(peer);
    rcoll_peer(peer)->state = RCOLL_PEER_FAILED;
    if (!rcoll_job.survives || rcoll_is_dead(peer))
        rcoll_contexts_peer_failed(peer);
}

/* No peer closes its connections before this rank is in finalize. From then on a peer may have left in good
 * order without having told this rank, so none is killed. */
bool rcoll_peer_confirm_death(int peer)
{
    if (rcoll_peers.finalizing) {
        if (!rcoll_peer_is_gone(peer) && rcoll_peer_is_connected(peer))
            rcoll_deaths_await(peer, RCOLL_TIME_TO_ANNOUNCE);
        return !rcoll_peer_is_gone(peer);
    }
    /* A rank that keeps losing living peers probably has the fault itself, so it lets them act first. */
    if (!rcoll_deaths_await(peer, rcoll_peers.has_expelled ? rcoll_settings.silence_timeout : PATIENCE)) {
        rcoll_peers.has_expelled = true;
        rcoll_deaths_expel(&peer, 1);
    }
    return true;
}

RCOLL_OUT_OF_LINE void rcoll_take_in_death(void)
{
    int peer = rcoll_deaths.ranks[rcoll_peers.deaths_taken_in++];
    rcoll_await_news_of_death(peer); /* it is counted just before it is flagged, and `sever` needs the flag */
    if (rcoll_peer(peer)->connection != RCOLL_DISCONNECTED)
        rcoll_path_to(peer)->sever(peer, "has died");
    rcoll_contexts_note_deaths();
}
