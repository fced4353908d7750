/* Moves data, and waits. Data moves inside the program's calls, and on the progress thread (thread.c) while
 * there is none. One lock (lock.h) guards the whole library. */
#pragma once

#include "runtime/base/clock.h"
#include "runtime/base/list.h"
#include "runtime/message/context.h"
#include "runtime/message/lock.h"
#include "runtime/message/thread.h"

#include <stdint.h>

/* Work that must not run inside a transport or under the lock, such as a user's callback. Only a caller
 * runs it, never the progress thread. */
struct rcoll_deferred {
    struct rcoll_list link;
    void (*run)(struct rcoll_deferred *deferred);
};

/* What a wait is for. It is worked out only for a trace, or once the wait has lasted a while. */
struct rcoll_wait {
    struct rcoll_call_record call;
    struct rcoll_context *context; /* whose revocation would end it; NULL in finalize */
    int peer;                      /* one that it needs next, or RCOLL_NOBODY */
};
typedef struct rcoll_wait rcoll_describer(void *subject);

/* For a call that waits for the one peer that it names. */
static inline struct rcoll_wait rcoll_wait_on(struct rcoll_context *context, enum rcoll_call_kind kind,
                                              uint64_t detail, int32_t number, int peer)
{
    return (struct rcoll_wait){rcoll_call_on(context, kind, detail, number, peer), context, peer};
}

/* The times of one wait. The watchdog keeps `asked_at` and `failed_at`. */
struct rcoll_wait_timer {
    int64_t since, looked_at, asked_at, failed_at;
    int64_t interval; /* between the last two looks */
    bool polling;     /* the program tests in a loop of its own */
    bool querying;    /* the watchdog is gathering records, which must not count as the program computing */
};

extern struct rcoll_progress {
    bool on_progress_thread; /* that thread holds the lock */
    int calls_under_way;     /* calls that the progress thread must not disturb, though they drop the lock */
    _Atomic unsigned long_operations; /* see rcoll_count_long_operations */
    int calls_until_poll;             /* see rcoll_progress_and_leave */
    int64_t polled_at;                /* likewise, on the coarse clock */
    size_t running;                   /* requests that have started and not ended */
    struct rcoll_list deferred;
    /* Called about ten times a second for each wait that lasts. */
    void (*look)(struct rcoll_wait_timer *timer, const struct rcoll_wait *wait, int64_t now);
    /* Unless NULL, it is called with true when a wait begins to spin, and with false when the spin is to end.
     * While it answers the latter with true, the wait polls and asks again. See rma/attention.c. */
    bool (*attend)(bool attends);
} rcoll_progress_state;

int rcoll_progress_open(bool many_callers);
void rcoll_progress_close(void);

static inline unsigned rcoll_long_operations(void)
{
    /* Relaxed: without the lock, the progress thread takes it only as a hint of when to look. */
    return atomic_load_explicit(&rcoll_progress_state.long_operations, memory_order_relaxed);
}

/* Counts the open operations that the progress thread should take up soon after their call has returned. */
static inline void rcoll_count_long_operations(int change)
{
    /* Relaxed, and no locked addition: only the holder of the lock writes it. */
    atomic_store_explicit(&rcoll_progress_state.long_operations, rcoll_long_operations() + (unsigned)change,
                          memory_order_relaxed);
}

/* Releases the lock, and wakes another caller that may be waiting for what this one has done. */
void rcoll_unlock(void);
/* Runs the deferred callbacks with the lock held. Each releases the lock around any user code. */
void rcoll_run_deferred(void);

static inline void rcoll_defer(struct rcoll_deferred *deferred)
{
    rcoll_list_append(&rcoll_progress_state.deferred, &deferred->link);
}

/* Every public call that touches shared state lies between these two. */
static inline void rcoll_enter(void)
{
    rcoll_lock();
}

int rcoll_leave_slowly(int result);

static inline int rcoll_leave(int result)
{
    if (!rcoll_list_empty(&rcoll_progress_state.deferred) || rcoll_long_operations() ||
        rcoll_lock_state.unbiased)
        return rcoll_leave_slowly(result);
    rcoll_lock_step_outside();
    return result;
}

/* Moves what is ready to move, and checks on peers if that is due. It does at most one slice of long work, so
 * that a call which starts an operation does not also finish it. */
void rcoll_catch_up(void);
/* The same for a call that tests, with more slices. If nothing moved on a crowded host, it lets another rank
 * run. */
void rcoll_poll(void);

/* Cheap to read, and advances every few milliseconds. */
static inline int64_t rcoll_coarse_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return now.tv_sec * RCOLL_SECOND + now.tv_nsec;
}

/* Short requests can be left to the progress thread, which takes them up within a tenth of a second. */
static inline bool rcoll_needs_timely_polls(void)
{
    return rcoll_long_operations() || !rcoll_thread_is_running();
}

/* Ends a call that starts, tests or waits. Such a call need not have polled, as when its message was short or
 * had arrived already, and a program that made only those would starve everything else. So the transports are
 * polled after many such calls in a row, and in some states also every few milliseconds. Polling more often
 * would take messages in just before their receives are posted, at the cost of a second copy. */
static inline int rcoll_progress_and_leave(int result)
{
    struct rcoll_progress *state = &rcoll_progress_state;
    /* After an error, another that came up while polling would replace the caller's message. */
    if (result >= 0 && (--state->calls_until_poll < 0 ||
                        (rcoll_needs_timely_polls() && rcoll_coarse_now() != state->polled_at)))
        rcoll_catch_up();
    return rcoll_leave(result);
}

/* Updates the times of a wait, and returns whether the watchdog should look at it. */
bool rcoll_wait_timer_update(struct rcoll_wait_timer *timer, int64_t now);
void rcoll_wait_timer_stop(struct rcoll_wait_timer *timer);

/* Spins, then yields, then sleeps. `ready` must be cheap, as it is asked between polls. */
void rcoll_wait_until(bool (*ready)(void *subject), rcoll_describer *describe, void *subject);
