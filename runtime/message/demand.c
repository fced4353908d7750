/* Connections on demand, as messages see them.
 *
 * In a large job init connects only a binomial tree, and any other pair connects at its first message. That
 * message is a HELLO, so both ends know that they are connected. What a rank has to tell everyone (that it is
 * finalizing, or that a context is revoked) it tells the peers that are connected, and any other as it
 * connects.
 *
 * Status queries and their replies need no HELLO, and leave a peer unused. If the connection for one cannot
 * be made, the next message tries again. If it is made and then lost, the peer counts as failed once it is
 * used.
 *
 * Finalize ends with a barrier over the tree: SUBTREE_DONE goes up, and then down again. In a job that
 * survives deaths, the tree closes over the dead. */
#include "runtime/job/deaths.h"
#include "runtime/message/active.h"
#include "runtime/message/private.h"
#include "runtime/transport/paths.h"

static void tell(int peer, enum rcoll_kind kind)
{
    rcoll_active_send(peer, &(struct rcoll_envelope){.kind = kind}, NULL, 0);
}

static void tell_of_finalize(int peer)
{
    struct rcoll_envelope header = {.kind = RCOLL_KIND_FINALIZING, .ordinal = (uint32_t)rcoll_deaths_count()};
    rcoll_active_send(peer, &header, NULL, 0);
}

static void fail_lost_peers(struct rcoll_deferred *deferred)
{
    (void)deferred;
    for (int peer = 0; peer < rcoll_job.size; peer++)
        if (rcoll_peers.table[peer].failure && !rcoll_peer_is_unused(peer) && !rcoll_peer_is_gone(peer))
            rcoll_peer_fail(peer);
}

static struct rcoll_deferred failing = {.run = fail_lost_peers};

bool rcoll_peer_connect(int peer)
{
    struct rcoll_peer *state = rcoll_peer(peer);
    if (state->connection != RCOLL_UNUSED)
        return state->connection == RCOLL_CONNECTED;
    rcoll_peers.unused--;
    if (state->failure) {
        state->connection = RCOLL_DISCONNECTED;
        /* The caller is in the middle of a request, which is no place to fail it. */
        if (rcoll_list_empty(&failing.link))
            rcoll_defer(&failing);
        return false;
    }
    state->connection = RCOLL_CONNECTED;
    tell(peer, RCOLL_KIND_HELLO);
    rcoll_contexts_brief(peer);
    if (rcoll_peers.finalizing)
        tell_of_finalize(peer);
    return true;
}

void rcoll_context_watch_peer(const struct rcoll_context *context, int peer)
{
    if (peer >= 0)
        rcoll_peer_connect(peer);
    if (peer >= 0 || !context || rcoll_peers.unused == 0)
        return;
    /* While one connected member is still running, the wait may yet end. The more members have gone, the
     * more new ones are tried at once, so that learning that all have gone takes few rounds. */
    int tries = 1;
    for (int rank = 0; rank < context->size; rank++) {
        int member = context->members[rank];
        if (rcoll_peer_is_gone(member))
            tries++;
        else if (!rcoll_peer_is_unused(member) && member != rcoll_job.rank)
            return;
    }
    for (int step = 0; step < context->size && tries > 0; step++) {
        int member = context->members[(rcoll_job.rank + step) % context->size];
        if (rcoll_peer_is_unused(member))
            tries -= rcoll_peer_connect(member);
    }
}

void rcoll_announce_finalize(void)
{
    rcoll_peers.finalizing = true;
    RCOLL_EACH_TRANSPORT (transport)
        if (transport->begin_finalize)
            transport->begin_finalize();
    for (int step = 1; step < rcoll_job.size; step++) {
        int peer = (rcoll_job.rank + step) % rcoll_job.size;
        if (!rcoll_peer_is_unused(peer))
            tell_of_finalize(peer);
    }
}

static bool is_done_or_gone(void *subject)
{
    const struct rcoll_peer *peer = subject;
    return peer->subtree_done || peer->connection != RCOLL_CONNECTED;
}

/* The nearest living ancestor. Failing that, the lowest living rank, which itself has RCOLL_NOBODY. */
static int parent_of(int rank)
{
    int parent = rcoll_paths_parent(rank);
    while (parent > 0 && rcoll_is_dead(parent))
        parent = rcoll_paths_parent(parent);
    while (parent < rank && rcoll_is_dead(parent))
        parent++;
    return parent < rank ? parent : RCOLL_NOBODY;
}

/* Returns false if the peer has died without sending it. One that is gone but not dead has passed the
 * barrier, without knowing that this rank was its new child. */
static bool await_subtree_done(int peer, rcoll_describer *describe)
{
    rcoll_peer_connect(peer);
    rcoll_wait_until(is_done_or_gone, describe, rcoll_peer(peer));
    return rcoll_peer(peer)->subtree_done ||
           !rcoll_deaths_await(peer, rcoll_peer_has_failed(peer) ? 0 : RCOLL_TIME_TO_ANNOUNCE);
}

void rcoll_demand_linger(rcoll_describer *describe)
{
    int me = rcoll_job.rank;
    int parent;
    do {
        parent = parent_of(me);
        /* The orphans of a child that dies meanwhile have higher ranks, so they are not missed. */
        for (int peer = me + 1; peer < rcoll_job.size; peer++)
            if (parent_of(peer) == me)
                await_subtree_done(peer, describe);
        if (parent >= 0)
            tell(parent, RCOLL_KIND_SUBTREE_DONE);
    } while (parent >= 0 && !await_subtree_done(parent, describe));
    for (int peer = me + 1; peer < rcoll_job.size; peer++)
        if (rcoll_peers.table[peer].subtree_done)
            tell(peer, RCOLL_KIND_SUBTREE_DONE);
}

static void on_hello(const struct rcoll_active_message *message)
{
    rcoll_peer_connect(message->peer);
}

static void on_subtree_done(const struct rcoll_active_message *message)
{
    rcoll_peer(message->peer)->subtree_done = true;
}

void rcoll_demand_open(void)
{
    rcoll_list_init(&failing.link);
    rcoll_active_listen(RCOLL_KIND_HELLO, on_hello);
    rcoll_active_listen(RCOLL_KIND_SUBTREE_DONE, on_subtree_done);
}
