#include "runtime/message/demand.h"

int rcoll_unconnected_peers;

static bool leaving;

static void tell(int peer, enum rcoll_kind kind)
{
    rcoll_control_send(peer, &(struct rcoll_envelope){.kind = kind}, NULL, 0);
}

bool rcoll_peer_meet(int peer)
{
    struct rcoll_peer *met = &rcoll_peers[peer];
    if (!met->unconnected)
        return met->connected;
    met->unconnected = false;
    met->connected = true;
    rcoll_unconnected_peers--;
    tell(peer, RCOLL_KIND_GREETING);
    rcoll_contexts_brief(peer);
    if (leaving)
        tell(peer, RCOLL_KIND_GOODBYE);
    return true;
}

void rcoll_demand_attend(const struct rcoll_context *context, int peer)
{
    if (peer >= 0)
        rcoll_peer_meet(peer);
    if (peer >= 0 || !context || rcoll_unconnected_peers == 0)
        return;
    /* One member that is still there gives the wait hope. The more have gone, the more are tried. */
    int tries = 1;
    for (int rank = 0; rank < context->size; rank++) {
        const struct rcoll_peer *member = &rcoll_peers[context->members[rank]];
        if (member->state != RCOLL_PEER_PRESENT)
            tries++;
        else if (!member->unconnected && context->members[rank] != rcoll_job.rank)
            return;
    }
    for (int step = 0; step < context->size && tries > 0; step++) {
        int member = context->members[(rcoll_job.rank + step) % context->size];
        if (rcoll_peers[member].unconnected)
            tries -= rcoll_peer_meet(member);
    }
}

void rcoll_say_goodbye(void)
{
    leaving = true;
    for (int step = 1; step < rcoll_job.size; step++) {
        int peer = (rcoll_job.rank + step) % rcoll_job.size;
        if (!rcoll_peers[peer].unconnected)
            tell(peer, RCOLL_KIND_GOODBYE);
    }
}

static bool has_parted(void *subject)
{
    const struct rcoll_peer *peer = subject;
    return peer->parted || !peer->connected;
}

static bool is_child(int peer)
{
    return peer > 0 && rcoll_paths_parent(peer) == rcoll_job.rank;
}

/* A barrier over the tree of first connections. */
void rcoll_demand_linger(rcoll_describer *describe)
{
    for (int peer = 0; peer < rcoll_job.size; peer++)
        if (is_child(peer))
            rcoll_wait_until(has_parted, describe, &rcoll_peers[peer]);
    if (rcoll_job.rank > 0) {
        int parent = rcoll_paths_parent(rcoll_job.rank);
        tell(parent, RCOLL_KIND_PARTING);
        rcoll_wait_until(has_parted, describe, &rcoll_peers[parent]);
    }
    for (int peer = 0; peer < rcoll_job.size; peer++)
        if (is_child(peer))
            tell(peer, RCOLL_KIND_PARTING);
}

static void hear(int peer, const struct rcoll_envelope *envelope, const void *data, size_t bytes)
{
    (void)data;
    (void)bytes;
    rcoll_peer_meet(peer);
    rcoll_peers[peer].parted |= envelope->kind == RCOLL_KIND_PARTING;
}

void rcoll_demand_open(void)
{
    for (int rank = 0; rank < rcoll_job.size; rank++) {
        struct rcoll_peer *peer = &rcoll_peers[rank];
        peer->unconnected = peer->path == &rcoll_transport_rdma && rcoll_paths_defer(rank);
        peer->connected = !peer->unconnected;
        rcoll_unconnected_peers += peer->unconnected;
    }
    rcoll_control_listen(RCOLL_KIND_GREETING, hear);
    rcoll_control_listen(RCOLL_KIND_PARTING, hear);
}
