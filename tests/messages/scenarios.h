/* The scenarios of message_ranks. Each one's options stand above its definition. */
#pragma once

#include "tests/collectives/scenario.h"

#define MESSAGE_SCENARIOS(X) \
    X(lengths)               \
    X(truncation)            \
    X(layouts)               \
    X(order)                 \
    X(storm)                 \
    X(synchronous)           \
    X(cross_copies)          \
    X(budget)                \
    X(wildcards)             \
    X(backlog)               \
    X(probe)                 \
    X(matched_probe)         \
    X(cancel)                \
    X(persistent)            \
    X(requests)              \
    X(hooks)                 \
    X(threads)               \
    X(bad_arguments)

#define DECLARE_SCENARIO(name) void scenario_##name(void);
MESSAGE_SCENARIOS(DECLARE_SCENARIO)

/* Most scenarios pass data round a ring, which with one rank leads back to itself. */
static inline int next_rank(void)
{
    return (world_rank + 1) % world_size;
}

static inline int previous_rank(void)
{
    return (world_rank + world_size - 1) % world_size;
}

/* One for each protocol: in a cell, in a chunk, in many, and by rendezvous. */
static const size_t typical_lengths[] = {0, 8, 5000, 100 * KIB, 600 * KIB};

/* A message whose data follows from its sender, tag and length, between guard bytes. */
struct test_message {
    struct buffer buffer;
    rcoll_request *request;
    int from, tag;
    size_t bytes; /* as sent */
};

struct test_message message_to_send(size_t bytes, int tag);
struct test_message message_to_receive(size_t bytes, size_t capacity, int from, int tag);
struct test_message message_isend(size_t bytes, int to, int tag);
/* `source` and `tag` may be wildcards. */
void message_irecv(struct test_message *message, int source, int tag);
/* Checks the status, unless it is NULL, and the data. */
void message_check(struct test_message *message, const rcoll_status *status);
/* Both wait, check and free. */
void message_finish_send(struct test_message *message);
void message_finish_receive(struct test_message *message);

void check_status(const rcoll_status *status, int source, int tag, size_t bytes);
/* Moves data for a while, and fails if the request completes. */
void check_pending(rcoll_request *request);
void barrier(void);
