#include "runtime/message/lock.h"

#include "runtime/base/inlining.h"

#include <dlfcn.h>
#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The lock outlives finalize, for rcoll_free. */
struct rcoll_lock_state rcoll_lock_state;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

/* ThreadSanitizer does not know what membarrier orders. It sees this library's copies even if only the
 * program was built with it. */
static bool sanitizes_threads(void)
{
    return dlsym(RTLD_DEFAULT, "__tsan_init") != NULL;
}

static bool membarrier(int command)
{
    return syscall(SYS_membarrier, command, 0, 0) == 0;
}

static void set_detour(bool detour)
{
    /* Release: a caller that sees no detour also sees all that the progress thread did. */
    atomic_store_explicit(&rcoll_lock_state.detour, detour, memory_order_release);
}

void rcoll_lock_open(bool many_callers, bool progress_thread)
{
    bool unbiased = (many_callers || progress_thread) &&
                    (sanitizes_threads() || !membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED));
    rcoll_lock_state.many_callers = many_callers;
    rcoll_lock_state.opener = pthread_self();
    rcoll_lock_state.unbiased = unbiased;
    set_detour(unbiased);
}

void rcoll_lock_forked(void)
{
    pthread_mutex_init(&mutex, NULL);
    set_detour(rcoll_lock_state.unbiased);
}

static void set_caller(enum rcoll_caller caller)
{
    /* Relaxed: the mutex, or the membarrier of a thread that holds it, orders what this guards. */
    atomic_store_explicit(&rcoll_lock_state.caller, caller, memory_order_relaxed);
}

/* The caller holds the mutex. A wait of the other thread pauses when it sees a contender, and its next
 * attempt at the lock takes the detour. */
static void end_bias(void)
{
    /* Relaxed: see rcoll_lock_is_wanted. */
    atomic_fetch_add_explicit(&rcoll_lock_state.contenders, 1, memory_order_relaxed);
    set_detour(true);
    /* A seccomp filter may have come since init. No CPU holds a store back for longer than a time slice. */
    if (!membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED))
        usleep(20000);
    /* Acquire: pairs with rcoll_lock_step_outside. */
    while (atomic_load_explicit(&rcoll_lock_state.caller, memory_order_acquire) == RCOLL_CALLER_INSIDE)
        usleep(10);
    atomic_fetch_sub_explicit(&rcoll_lock_state.contenders, 1, memory_order_relaxed);
    rcoll_lock_state.unbiased = true;
}

RCOLL_OUT_OF_LINE void rcoll_lock_detour(bool stepped_inside)
{
    if (stepped_inside)
        rcoll_lock_step_outside();
    if (pthread_mutex_trylock(&mutex) != 0) {
        /* Relaxed: see rcoll_lock_is_wanted. */
        atomic_fetch_add_explicit(&rcoll_lock_state.contenders, 1, memory_order_relaxed);
        pthread_mutex_lock(&mutex);
        atomic_fetch_sub_explicit(&rcoll_lock_state.contenders, 1, memory_order_relaxed);
    }
    if (!stepped_inside && !rcoll_lock_state.unbiased)
        end_bias();
    set_caller(RCOLL_CALLER_INSIDE);
    /* Others will see this caller inside, so a biased lock needs the mutex no longer. */
    if (!rcoll_lock_state.unbiased)
        pthread_mutex_unlock(&mutex);
}

void rcoll_lock_release(void)
{
    bool holds_mutex = rcoll_lock_state.unbiased; /* which may change as soon as this thread is outside */
    rcoll_lock_step_outside();
    if (holds_mutex)
        pthread_mutex_unlock(&mutex);
}

void rcoll_lock_await(pthread_cond_t *condition)
{
    pthread_cond_wait(condition, &mutex);
}

bool rcoll_lock_mark_away(void)
{
    uint8_t seen = RCOLL_CALLER_OUTSIDE;
    /* Acquire: pairs with rcoll_lock_step_outside. While the mark lasts, that was the caller's latest
     * release. */
    return atomic_compare_exchange_strong_explicit(&rcoll_lock_state.caller, &seen, RCOLL_CALLER_AWAY,
                                                   memory_order_acquire, memory_order_acquire) ||
           seen == RCOLL_CALLER_AWAY;
}

bool rcoll_lock_take_over(void)
{
    if (!rcoll_caller_is_away() || pthread_mutex_trylock(&mutex) != 0)
        return false;
    if (rcoll_lock_state.unbiased)
        return true;
    set_detour(true);
    if (membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED) && rcoll_caller_is_away())
        return true;
    rcoll_lock_hand_back();
    return false;
}

void rcoll_lock_hand_back(void)
{
    set_detour(rcoll_lock_state.unbiased);
    pthread_mutex_unlock(&mutex);
}
