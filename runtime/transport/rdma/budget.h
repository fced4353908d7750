/* How large a port's queues and pools are, given the memory that it may lock. Pure arithmetic. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Slots are spaced this much wider than their length, so that their starts fall in different cache sets. */
enum { RDMA_SLOT_GAP = 64 };

struct rdma_limits {
    size_t bytes;
    size_t peers;
    size_t inline_bytes;
    size_t queue_entries, shared_queue_entries, completion_entries; /* the device's */
};

struct rdma_sizes {
    size_t slot_bytes;  /* a buffer for one message */
    size_t receives;    /* slots posted for each connection */
    size_t send_slots;  /* for all connections */
    size_t send_depth;  /* of each connection; a power of two */
    size_t chunk_bytes; /* a buffer for staging long data */
    size_t recv_chunks, send_chunks;
    bool shared_queue;
};

/* Gives the largest sizes within the limits. If none fit, it gives the smallest and returns false. */
bool rcoll_rdma_fit(const struct rdma_limits *limits, struct rdma_sizes *sizes);
/* The memory that they lock, with queues counted as mlx5 charges them. */
size_t rcoll_rdma_cost(const struct rdma_limits *limits, const struct rdma_sizes *sizes);

/* How many ports, from 1 to `wanted`, fit in `bytes` together when each is at its smallest. */
int rcoll_rdma_ports_within(size_t bytes, size_t peers, size_t inline_bytes, int wanted);

/* A failure flushes unsignalled work too, so the completion queue needs an entry for every entry of every
 * queue. */
static inline size_t rdma_completion_entries(size_t peers, const struct rdma_sizes *sizes)
{
    return peers * (sizes->send_depth + sizes->receives);
}
