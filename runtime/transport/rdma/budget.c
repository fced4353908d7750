#include "runtime/transport/rdma/budget.h"

#include "runtime/base/numbers.h"
#include "runtime/transport/rdma/wire.h"

#include <unistd.h>

/* A full slot holds 8 KiB of data and its header. Copying that takes about as long as a fast link needs for
 * its first byte, so the fragments of a longer message are copied while earlier ones are on the wire. With
 * all its receives, a connection has the 256 KiB in flight that fill a link of 200 Gb/s. */
enum { FULL_SLOT = (8 << 10) + RDMA_SLOT_OVERHEAD };

/* Enough for an eager message of 8 bytes, or for the news of a lost rail. */
enum { SHORT_INLINE = 48 };

/* mlx5's entries. A send has room for the largest operation's fields before its inline data. */
enum { SEND_FIELDS = 196, SEND_UNIT = 64, RECEIVE_ENTRY = 16, COMPLETION_ENTRY = 64 };

/* Both tables go from the ideal to the least. */
static const struct rdma_port_sizes port_sizes[] = {
    {.slot_bytes = FULL_SLOT,
     .send_slots = 64,
     .chunk_bytes = 128 << 10,
     .recv_chunks = 16,
     .send_chunks = 8},
    {.slot_bytes = FULL_SLOT, .send_slots = 32, .chunk_bytes = 64 << 10, .recv_chunks = 16, .send_chunks = 8},
    {.slot_bytes = FULL_SLOT, .send_slots = 16, .chunk_bytes = 64 << 10, .recv_chunks = 8, .send_chunks = 4},
    {.slot_bytes = FULL_SLOT, .send_slots = 8, .chunk_bytes = 32 << 10, .recv_chunks = 4, .send_chunks = 4},
    {.slot_bytes = RDMA_MIN_SLOT,
     .send_slots = 32,
     .chunk_bytes = 16 << 10,
     .recv_chunks = 2,
     .send_chunks = 2},
};

static const struct rdma_endpoint_sizes endpoint_sizes[] = {
    {.slot_bytes = FULL_SLOT, .most_receives = RDMA_MAX_RECEIVES, .send_depth = 64, .inline_bytes = SIZE_MAX},
    {.slot_bytes = FULL_SLOT, .most_receives = RDMA_MAX_RECEIVES, .send_depth = 16, .inline_bytes = SIZE_MAX},
    {.slot_bytes = 4 << 10,
     .most_receives = RDMA_MAX_RECEIVES,
     .send_depth = 16,
     .inline_bytes = SHORT_INLINE},
    {.slot_bytes = 2 << 10, .most_receives = 16, .send_depth = 8, .inline_bytes = SHORT_INLINE},
    {.slot_bytes = RDMA_MIN_SLOT, .most_receives = 8, .send_depth = 8, .inline_bytes = SHORT_INLINE},
};

static size_t whole_pages(size_t bytes)
{
    return rcoll_round_up(bytes, (size_t)sysconf(_SC_PAGESIZE));
}

size_t rcoll_rdma_port_cost(const struct rdma_port_sizes *sizes)
{
    size_t flush_page = whole_pages(1);
    return whole_pages(sizes->recv_chunks * sizes->chunk_bytes) +
           whole_pages(sizes->send_chunks * sizes->chunk_bytes + sizes->send_slots * sizes->slot_bytes) +
           flush_page;
}

size_t rcoll_rdma_queue_cost(const struct rdma_endpoint_sizes *sizes)
{
    size_t send_entry = rcoll_round_up(SEND_FIELDS + sizes->inline_bytes, SEND_UNIT);
    size_t send_queue = 2 * (size_t)rcoll_floor_pow2((int)(sizes->send_depth * send_entry - 1));
    /* A completion queue is rounded up to a power of two, so up to half of it is unused. */
    return whole_pages(send_queue + sizes->most_receives * RECEIVE_ENTRY) +
           2 * rdma_completion_entries(sizes) * COMPLETION_ENTRY;
}

size_t rcoll_rdma_endpoint_cost(const struct rdma_endpoint_sizes *sizes)
{
    return rcoll_rdma_queue_cost(sizes) + whole_pages(sizes->receives * sizes->slot_bytes);
}

struct rdma_port_sizes rcoll_rdma_fit_port(size_t bytes)
{
    size_t row = 0;
    while (row + 1 < RCOLL_LENGTH(port_sizes) && rcoll_rdma_port_cost(&port_sizes[row]) > bytes)
        row++;
    return port_sizes[row];
}

struct rdma_endpoint_sizes rcoll_rdma_fit_endpoint(const struct rdma_endpoint_limits *limits)
{
    struct rdma_endpoint_sizes sizes;
    for (size_t row = 0; row < RCOLL_LENGTH(endpoint_sizes); row++) {
        sizes = endpoint_sizes[row];
        sizes.inline_bytes = rcoll_min(sizes.inline_bytes, limits->inline_bytes);
        if (!limits->carries_messages) {
            sizes.slot_bytes = RDMA_MIN_SLOT;
            sizes.inline_bytes = rcoll_min(sizes.inline_bytes, SHORT_INLINE);
        }
        sizes.receives = sizes.most_receives;
        if (!limits->few_peers || rcoll_rdma_endpoint_cost(&sizes) > limits->bytes)
            sizes.receives = RDMA_MIN_RECEIVES;
        if (rcoll_rdma_endpoint_cost(&sizes) <= limits->bytes &&
            rcoll_max(sizes.send_depth, sizes.most_receives) <= limits->queue_entries)
            break;
    }
    return sizes;
}

size_t rcoll_rdma_least_endpoint_cost(void)
{
    struct rdma_endpoint_sizes least = rcoll_rdma_fit_endpoint(&(struct rdma_endpoint_limits){0});
    return rcoll_rdma_endpoint_cost(&least);
}

int rcoll_rdma_ports_within(size_t bytes, size_t connections, int wanted)
{
    struct rdma_port_sizes port = rcoll_rdma_fit_port(0);
    size_t each = rcoll_rdma_port_cost(&port) + connections * rcoll_rdma_least_endpoint_cost();
    return (int)rcoll_min(rcoll_max(bytes / each, 1), (size_t)wanted);
}
