#include "runtime/transport/shm/departures.h"

#include "runtime/base/clock.h"
#include "runtime/transport/shm/segment.h"

#define ROUND_TIME (100 * RCOLL_MILLISECOND)

/* Every access to the first two is relaxed. They guard no data, and a rank that misses a change sees it at
 * its next look. */
struct departures {
    _Atomic uint64_t turns_taken; /* counted from the clock's zero */
    atomic_bool any;
    atomic_bool ended[]; /* by local rank */
};

static size_t offset;

static struct departures *shared(void)
{
    return (struct departures *)(rcoll_segment.base + offset);
}

void rcoll_departures_reserve(void)
{
    offset = rcoll_segment_reserve(sizeof(struct departures) + (size_t)rcoll_segment.local_size);
}

void rcoll_departures_announce(void)
{
    atomic_store_explicit(&shared()->any, true, memory_order_relaxed);
}

bool rcoll_departures_has_ended(int local_rank)
{
    /* Acquire: the caller goes on to read the last that the rank wrote. */
    return atomic_load_explicit(&shared()->ended[local_rank], memory_order_acquire);
}

void rcoll_departures_ask(int local_rank)
{
    if (local_rank == rcoll_segment.local_rank || rcoll_departures_has_ended(local_rank) ||
        rcoll_segment_pid(local_rank) >= 0)
        return;
    /* Release: pairs with rcoll_departures_has_ended. */
    atomic_store_explicit(&shared()->ended[local_rank], true, memory_order_release);
    rcoll_departures_announce();
}

bool rcoll_departures_look(void)
{
    size_t ranks = (size_t)rcoll_segment.local_size;
    uint64_t due = (uint64_t)rcoll_now() / (ROUND_TIME / ranks);
    uint64_t taken = atomic_exchange_explicit(&shared()->turns_taken, due, memory_order_relaxed);
    /* If another rank's clock is ahead, the difference wraps round, and this rank asks about all. */
    for (size_t i = rcoll_min(due - taken, ranks); i > 0; i--)
        rcoll_departures_ask((int)((due - i) % ranks));
    return atomic_load_explicit(&shared()->any, memory_order_relaxed);
}
