/* Gives every pair of ranks the best transport that connects it. */
#pragma once

#include "runtime/transport/transport.h"

enum { RCOLL_MAX_TRANSPORTS = 3 };

struct rcoll_paths {
    uint8_t *to; /* by peer, an index into rcoll_transports */
    const struct rcoll_transport *open[RCOLL_MAX_TRANSPORTS];
    int open_count;
    bool shared_memory; /* the ranks of a host use it, and not a network; equal on all ranks */
    bool on_demand;     /* connections between hosts are made on first use; equal on all ranks */
};

extern struct rcoll_paths rcoll_paths;
extern const struct rcoll_transport *const rcoll_transports[];

/* NULL while init has not yet found the peer a transport. */
static inline const struct rcoll_transport *rcoll_path_to(int peer)
{
    return rcoll_transports[rcoll_paths.to[peer]];
}

#define RCOLL_EACH_TRANSPORT(transport)                                             \
    for (const struct rcoll_transport *const *at_ = rcoll_paths.open, *(transport); \
         at_ < rcoll_paths.open + rcoll_paths.open_count && ((transport) = *at_, true); at_++)

/* On demand, init connects only a binomial tree, so that news can reach every rank. */
static inline int rcoll_paths_parent(int rank)
{
    return rank & (rank - 1);
}

/* Whether the connection to a peer is left until the pair's first message. */
static inline bool rcoll_paths_defer(int peer)
{
    return rcoll_paths.on_demand && rcoll_paths_parent(peer) != rcoll_job.rank &&
           rcoll_paths_parent(rcoll_job.rank) != peer;
}

/* Whether every rank of a host may connect to all its remote peers at init. */
bool rcoll_paths_mesh_fits(int local_ranks, int remote_peers);

/* Collective over the job. After a failure, rcoll_paths_close still has to be called. */
int rcoll_paths_connect(const struct rcoll_upcalls *upcalls);
void rcoll_paths_close(void);
