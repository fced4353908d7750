/* Moves data, and waits. Data moves only here, inside the caller's calls.
 *
 * With several calling threads one lock guards the whole library; with one there is none. */
#pragma once

#include "runtime/base/list.h"

#include <stdint.h>

/* Work that must not run inside a transport or under the lock, such as a user's callback. */
struct rcoll_chore {
    struct rcoll_link link;
    void (*run)(struct rcoll_chore *chore);
};

extern struct rcoll_progress {
    bool threaded;
    struct rcoll_link chores;
} rcoll_progress_state;

int rcoll_progress_open(bool threaded);
void rcoll_progress_close(void);

void rcoll_lock(void);
void rcoll_unlock(void);
/* Runs the chores. Each is entered and left with the lock held, and drops it round any user code. */
void rcoll_do_chores(void);

static inline void rcoll_defer(struct rcoll_chore *chore)
{
    rcoll_list_append(&rcoll_progress_state.chores, &chore->link);
}

/* Every public call that touches shared state lies between these two. */
static inline void rcoll_enter(void)
{
    if (rcoll_progress_state.threaded)
        rcoll_lock();
}

static inline int rcoll_leave(int result)
{
    if (!rcoll_list_empty(&rcoll_progress_state.chores))
        rcoll_do_chores();
    if (rcoll_progress_state.threaded)
        rcoll_unlock();
    return result;
}

/* One look at every transport, for calls that must not wait. */
void rcoll_poll(void);

/* Spins, then yields, then sleeps. `ready` must be cheap, as it is asked between polls. */
void rcoll_wait_until(bool (*ready)(void *subject), void *subject);
