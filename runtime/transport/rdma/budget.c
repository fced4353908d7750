#include "runtime/transport/rdma/budget.h"

#include "runtime/base/numbers.h"
#include "runtime/transport/rdma/wire.h"

enum { PAGE = 4096, MIN_DEPTH = 8, MIN_CHUNK = 16 << 10, MIN_RECV_CHUNKS = 2 };
/* mlx5's entries. A send has room for the largest operation's fields before its inline data. */
enum { SEND_FIELDS = 196, SEND_UNIT = 64, RECEIVE_ENTRY = 32, COMPLETION_ENTRY = 64 };

static const struct rdma_sizes ideal = {
    .slot_bytes = 32 << 10,
    .receives = 32,
    .send_slots = 32,
    .send_depth = 64,
    .chunk_bytes = 128 << 10,
    .recv_chunks = 16,
    .send_chunks = 8,
};

static size_t ring_cost(size_t entries, size_t entry_bytes)
{
    size_t bytes = PAGE;
    while (bytes < entries * entry_bytes)
        bytes *= 2;
    return bytes;
}

static size_t slots_cost(const struct rdma_limits *limits, const struct rdma_sizes *sizes)
{
    size_t receives = limits->peers * sizes->receives;
    size_t queues = sizes->shared_queue ? ring_cost(receives + 1, RECEIVE_ENTRY)
                                        : limits->peers * ring_cost(sizes->receives, RECEIVE_ENTRY);
    return queues +
           rcoll_round_up((receives + sizes->send_slots) * (sizes->slot_bytes + RDMA_SLOT_GAP), PAGE);
}

static size_t queues_cost(const struct rdma_limits *limits, const struct rdma_sizes *sizes)
{
    size_t send_entry = rcoll_round_up(SEND_FIELDS + limits->inline_bytes, SEND_UNIT);
    size_t doorbells = rcoll_round_up((limits->peers + 2) * SEND_UNIT, PAGE);
    return limits->peers * ring_cost(sizes->send_depth, send_entry) + doorbells +
           ring_cost(rdma_completion_entries(limits->peers, sizes) + 1, COMPLETION_ENTRY);
}

static size_t chunks_cost(const struct rdma_sizes *sizes)
{
    return (sizes->recv_chunks + sizes->send_chunks) * sizes->chunk_bytes;
}

size_t rcoll_rdma_cost(const struct rdma_limits *limits, const struct rdma_sizes *sizes)
{
    return slots_cost(limits, sizes) + queues_cost(limits, sizes) + chunks_cost(sizes);
}

static bool halve(size_t *value, size_t floor)
{
    if (*value <= floor)
        return false;
    *value /= 2;
    return true;
}

/* One way to save memory: halving a size, as long as it is above a floor. */
struct saving {
    size_t *size;
    size_t floor;
};

/* Makes the first saving that is still possible. */
static bool halve_first(const struct saving *savings, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (halve(savings[i].size, savings[i].floor))
            return true;
    return false;
}

static bool shrink_slots(struct rdma_sizes *sizes)
{
    const struct saving savings[] = {
        {&sizes->slot_bytes, 8 * RCOLL_KIB},
        {&sizes->receives, 8},
        {&sizes->slot_bytes, RDMA_MIN_SLOT},
        {&sizes->receives, RDMA_MIN_RECEIVES},
    };
    return halve_first(savings, RCOLL_LENGTH(savings));
}

static bool shrink_chunks(struct rdma_sizes *sizes)
{
    const struct saving savings[] = {
        {&sizes->chunk_bytes, 64 * RCOLL_KIB},
        {&sizes->recv_chunks, 8},
        {&sizes->send_chunks, 4},
        {&sizes->chunk_bytes, MIN_CHUNK},
        {&sizes->recv_chunks, MIN_RECV_CHUNKS},
        {&sizes->send_chunks, 2},
    };
    return halve_first(savings, RCOLL_LENGTH(savings));
}

/* Shrinks whichever costs most of the slots, the queues and the chunks, among those that can still shrink. */
static bool shrink(const struct rdma_limits *limits, struct rdma_sizes *sizes)
{
    struct rdma_sizes less[] = {*sizes, *sizes, *sizes};
    size_t costs[] = {
        shrink_slots(&less[0]) ? slots_cost(limits, sizes) : 0,
        halve(&less[1].send_depth, MIN_DEPTH) ? queues_cost(limits, sizes) : 0,
        shrink_chunks(&less[2]) ? chunks_cost(sizes) : 0,
    };
    size_t most = 0;
    for (size_t i = 1; i < RCOLL_LENGTH(costs); i++)
        if (costs[i] > costs[most])
            most = i;
    *sizes = less[most];
    return costs[most] > 0;
}

bool rcoll_rdma_fit(const struct rdma_limits *limits, struct rdma_sizes *sizes)
{
    *sizes = ideal;
    sizes->shared_queue = limits->peers * RDMA_MIN_RECEIVES <= limits->shared_queue_entries;
    size_t most_receives =
        sizes->shared_queue ? limits->shared_queue_entries / limits->peers : limits->queue_entries;

    bool fits = true;
    while (fits && sizes->receives > most_receives)
        fits = halve(&sizes->receives, RDMA_MIN_RECEIVES);
    while (fits && sizes->send_depth > limits->queue_entries)
        fits = halve(&sizes->send_depth, MIN_DEPTH);
    while (fits && rdma_completion_entries(limits->peers, sizes) > limits->completion_entries)
        if (!halve(&sizes->send_depth, rcoll_max(sizes->receives, MIN_DEPTH)))
            fits = halve(&sizes->receives, RDMA_MIN_RECEIVES);
    while (rcoll_rdma_cost(limits, sizes) > limits->bytes)
        if (!shrink(limits, sizes))
            return false;
    return fits;
}

int rcoll_rdma_ports_within(size_t bytes, size_t peers, size_t inline_bytes, int wanted)
{
    struct rdma_limits nothing = {0, rcoll_max(peers, 1), inline_bytes, SIZE_MAX, SIZE_MAX, SIZE_MAX};
    struct rdma_sizes smallest;
    rcoll_rdma_fit(&nothing, &smallest);
    size_t affordable = rcoll_max(bytes / rcoll_rdma_cost(&nothing, &smallest), 1);
    return (int)rcoll_min(affordable, (size_t)wanted);
}
