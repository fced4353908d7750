/* Counts of the work done since init. Unlike times, they can be compared between machines. */
#pragma once

#include <stdint.h>

#define RCOLL_COUNTERS(X)       \
    X(messages_sent)            \
    X(control_messages)         \
    X(bytes_sent)               \
    X(bytes_held_peak)          \
    X(plans_built)              \
    X(board_bytes)              \
    X(sleeps)                   \
    X(progress_thread_wakeups)  \
    X(progress_thread_moves)    \
    X(multicast_bytes_sent)     \
    X(multicast_bytes_received) \
    X(multicast_bytes_repaired) \
    X(rdma_connections)         \
    X(rdma_crossed_requests)    \
    X(rdma_work_requests)       \
    X(rdma_inline_sends)        \
    X(rdma_header_bytes)        \
    X(rdma_reads)               \
    X(rdma_writes)              \
    X(rdma_atomics)             \
    X(rdma_completions)         \
    X(rdma_bytes_copied)        \
    X(rdma_credit_messages)     \
    X(rdma_queue_bytes_peak)    \
    X(rdma_registrations)       \
    X(rdma_cache_hits)          \
    X(rdma_cache_misses)        \
    X(rdma_cache_refusals)      \
    X(rdma_cache_evictions)     \
    X(rdma_cache_invalidations)

struct rcoll_counters {
#define RCOLL_COUNTER_FIELD(name) uint64_t name;
    RCOLL_COUNTERS(RCOLL_COUNTER_FIELD)
#undef RCOLL_COUNTER_FIELD
};

extern struct rcoll_counters rcoll_counters;
