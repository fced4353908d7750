/* The scenarios of collective_ranks. Each one's options stand above its definition. */
#pragma once

#include "tests/collectives/test_case.h"

#define COLLECTIVE_SCENARIOS(X) \
    X(sweep)                    \
    X(operators)                \
    X(barrier_holds)            \
    X(slow_readers)             \
    X(crowding)                 \
    X(long_blocks)              \
    X(huge)                     \
    X(overlap)                  \
    X(outstanding)              \
    X(threads)                  \
    X(same_bits)                \
    X(split)                    \
    X(split_host)               \
    X(create)                   \
    X(join)                     \
    X(idup)                     \
    X(free_pending)             \
    X(many_comms)               \
    X(bad_arguments)            \
    X(refused_order)            \
    X(plan_reuse)               \
    X(alloc)                    \
    X(bcast_once)               \
    X(no_ports)                 \
    X(footprint)

#define DECLARE_SCENARIO(name) void scenario_##name(void);
COLLECTIVE_SCENARIOS(DECLARE_SCENARIO)

/* Whether an algorithm evaluates reductions in an order of its own. NULL stands for the table. */
bool algorithm_reorders(rcoll_collective collective, const char *algorithm);
/* Any collective, form, root, operator and length up to `max_bytes` a buffer, from the table. */
struct test_case_spec draw_spec(uint64_t *state, rcoll_comm *comm, size_t max_bytes);
