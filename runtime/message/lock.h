/* The one lock that guards the library, and what the progress thread can see of the program's calls.
 *
 * While one thread at a time calls, the lock is biased to the caller, who takes and releases it with plain
 * stores. The progress thread pays for both sides:
 *
 *     caller                              progress thread
 *     caller = INSIDE                     take the mutex; detour = true
 *     (compiler barrier)                  membarrier
 *     if detour: wait for the mutex       if caller != AWAY: give up
 *
 * membarrier runs a full barrier on every CPU that is running this process. So of two that try at once, at
 * least one sees the other's store.
 *
 * Many programs ask for several callers and then use one. So the lock starts biased to the thread that
 * opened it. The first call from another thread ends the bias for good, by the steps of the progress thread,
 * and callers take the mutex itself from then on. They do so from the start if the kernel refuses membarrier.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum rcoll_caller {
    RCOLL_CALLER_OUTSIDE,
    RCOLL_CALLER_INSIDE,
    RCOLL_CALLER_AWAY, /* the progress thread saw it outside, and it has made no call since */
};

extern struct rcoll_lock_state {
    _Atomic uint8_t caller; /* an rcoll_caller; once the bias has ended, only a hint */
    atomic_bool detour;     /* a caller must go by the mutex */
    bool unbiased;          /* callers hold the mutex while they are inside */
    bool many_callers;      /* the program's threads may call at the same time */
    pthread_t opener;       /* with many callers, the one that the lock is or was biased to */
    atomic_int contenders;  /* callers that wait for the mutex */
} rcoll_lock_state;

/* Is quickest while the process has one thread, as the kernel otherwise waits for all CPUs. */
void rcoll_lock_open(bool many_callers, bool progress_thread);
/* For the child of a fork, which has no progress thread to release the lock. */
void rcoll_lock_forked(void);

/* ---- For callers ---- */

/* A thread that has not stepped inside first is not the opener, and ends the bias. */
__attribute__((cold)) void rcoll_lock_detour(bool stepped_inside);
/* Wakes nobody; rcoll_unlock in progress.h does. */
void rcoll_lock_release(void);
/* Needs an unbiased lock. */
void rcoll_lock_await(pthread_cond_t *condition);

static inline void rcoll_lock(void)
{
    if (__builtin_expect(
            rcoll_lock_state.many_callers && !pthread_equal(pthread_self(), rcoll_lock_state.opener), 0)) {
        rcoll_lock_detour(false);
        return;
    }
    /* Relaxed: the progress thread's membarrier orders this store before the load below. */
    atomic_store_explicit(&rcoll_lock_state.caller, RCOLL_CALLER_INSIDE, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);
    /* Acquire: pairs with rcoll_lock_hand_back. */
    if (__builtin_expect(atomic_load_explicit(&rcoll_lock_state.detour, memory_order_acquire), 0))
        rcoll_lock_detour(true);
}

static inline bool rcoll_lock_is_wanted(void)
{
    /* Relaxed: this only says when to stop spinning, and a late answer does no harm. */
    return atomic_load_explicit(&rcoll_lock_state.contenders, memory_order_relaxed) > 0;
}

/* All that releasing a biased lock takes. */
static inline void rcoll_lock_step_outside(void)
{
    /* Release: pairs with rcoll_lock_mark_away. */
    atomic_store_explicit(&rcoll_lock_state.caller, RCOLL_CALLER_OUTSIDE, memory_order_release);
}

/* ---- For the progress thread ---- */

/* Returns false if a caller is inside. */
bool rcoll_lock_mark_away(void);
/* Takes the lock if there has been no call since the mark. It never waits. */
bool rcoll_lock_take_over(void);
void rcoll_lock_hand_back(void);

static inline bool rcoll_caller_is_away(void)
{
    /* Relaxed: this only says when to hand the lock back, and a late answer does no harm. */
    return atomic_load_explicit(&rcoll_lock_state.caller, memory_order_relaxed) == RCOLL_CALLER_AWAY &&
           !rcoll_lock_is_wanted();
}
