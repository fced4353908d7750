/* How large a port's pools and a connection's queues are, given the memory that they may lock. Pure
 * arithmetic. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* What all the connections of a port share. */
struct rdma_port_sizes {
    size_t slot_bytes; /* a buffer for one message */
    size_t send_slots;
    size_t chunk_bytes; /* a buffer for staging long data */
    size_t recv_chunks, send_chunks;
};

/* What each connection has for itself. */
struct rdma_endpoint_sizes {
    size_t slot_bytes;
    size_t receives;      /* the slots that it has posted. This doubles as the peer proves to need more. */
    size_t most_receives; /* the depth of its receive queue */
    size_t send_depth;    /* a power of two */
    size_t inline_bytes;
};

/* What a new connection may have. */
struct rdma_endpoint_limits {
    size_t bytes;
    size_t queue_entries; /* the device's */
    size_t inline_bytes;
    bool carries_messages; /* an extra rail does so only after a failure, and gets the shortest slots */
    bool few_peers;        /* so few that each can have all its receives from the start */
};

/* These give the largest sizes within the limits, or else the smallest that the protocol can work with. */
struct rdma_port_sizes rcoll_rdma_fit_port(size_t bytes);
struct rdma_endpoint_sizes rcoll_rdma_fit_endpoint(const struct rdma_endpoint_limits *limits);

/* The memory that they lock. Queues are counted as mlx5 charges them. */
size_t rcoll_rdma_port_cost(const struct rdma_port_sizes *sizes);
size_t rcoll_rdma_queue_cost(const struct rdma_endpoint_sizes *sizes);
size_t rcoll_rdma_endpoint_cost(const struct rdma_endpoint_sizes *sizes);
size_t rcoll_rdma_least_endpoint_cost(void);

/* How many ports, from 1 to `wanted`, fit in `bytes` when each has this many connections, and everything is
 * at its smallest. */
int rcoll_rdma_ports_within(size_t bytes, size_t connections, int wanted);

/* A failure flushes unsignalled work too, so a completion queue needs an entry for every entry of every
 * queue that feeds it. */
static inline size_t rdma_completion_entries(const struct rdma_endpoint_sizes *sizes)
{
    return sizes->send_depth + sizes->most_receives;
}
