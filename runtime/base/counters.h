/* Counts of the work that this process has done. Unlike times, they can be compared between machines. */
#pragma once

#include <stdint.h>

#define RCOLL_COUNTERS(X)                                                                    \
    X(messages_sent, "Messages that were sent for the program's sends and collectives.")     \
    X(control_messages, "Messages that the runtime sent for its own purposes.")              \
    X(bytes_sent, "Bytes of data that were sent in messages or to windows.")                 \
    X(bytes_held_peak, "The most bytes held at once for messages that had no receive yet.")  \
    X(plans_built, "Plans that were built for collectives, not taken from the cache.")       \
    X(board_bytes, "Bytes that collectives wrote to boards in shared memory.")               \
    X(sleeps, "Times that a waiting call went to sleep.")                                    \
    X(progress_thread_wakeups, "Times that the progress thread woke.")                       \
    X(progress_thread_moves, "Polls of the progress thread that moved something.")           \
    X(multicast_bytes_sent, "Bytes that broadcasts sent by multicast.")                      \
    X(multicast_bytes_received, "Bytes that broadcasts received by multicast.")              \
    X(multicast_bytes_repaired, "Bytes that multicast missed, and that came in messages.")   \
    X(rdma_connections, "RDMA connections that were made.")                                  \
    X(rdma_crossed_requests, "Requests to connect that crossed one from this rank.")         \
    X(rdma_rails_lost, "RDMA connections that failed, and whose traffic moved to another.")  \
    X(rdma_work_requests, "Work requests that were posted to send queues.")                  \
    X(rdma_inline_sends, "RDMA sends whose data was inline in the work request.")            \
    X(rdma_header_bytes, "Bytes of headers in RDMA sends.")                                  \
    X(rdma_reads, "RDMA reads that were posted.")                                            \
    X(rdma_writes, "RDMA writes that were posted.")                                          \
    X(rdma_atomics, "RDMA atomic operations that were posted.")                              \
    X(rdma_completions, "Completions that were taken from completion queues.")               \
    X(rdma_bytes_copied, "Bytes that were copied through the RDMA transport's own buffers.") \
    X(rdma_credit_messages, "RDMA sends that carried nothing but credits.")                  \
    X(rdma_queue_bytes_peak, "The most bytes that the device's queues took up at once.")     \
    X(rdma_registrations, "Memory regions that were registered.")                            \
    X(rdma_cache_hits, "Buffers that the registration cache had already.")                   \
    X(rdma_cache_misses, "Buffers that the registration cache had to register.")             \
    X(rdma_cache_refusals, "Buffers that the registration cache could not serve.")           \
    X(rdma_cache_evictions, "Cached registrations that were dropped to make room.")          \
    X(rdma_cache_invalidations, "Cached registrations whose memory was unmapped or changed.")

struct rcoll_counters {
#define RCOLL_COUNTER_FIELD(name, help) uint64_t name;
    RCOLL_COUNTERS(RCOLL_COUNTER_FIELD)
#undef RCOLL_COUNTER_FIELD
};

extern struct rcoll_counters rcoll_counters;
