/* Moves data, and waits. Data moves only here, inside the caller's calls.
 *
 * With several calling threads one lock guards the whole library; with one there is none. */
#pragma once

#include "runtime/base/list.h"
#include "runtime/job/status.h"

#include <stdint.h>

/* Work that must not run inside a transport or under the lock, such as a user's callback. */
struct rcoll_chore {
    struct rcoll_link link;
    void (*run)(struct rcoll_chore *chore);
};

/* What a wait is for. Nobody asks until it has lasted a while. */
struct rcoll_wait {
    struct rcoll_act act;
    struct rcoll_channel *channel; /* whose failure would end it; NULL in finalize */
    int peer;                      /* one that it needs next, or RCOLL_NOBODY */
};
typedef struct rcoll_wait rcoll_describer(void *subject);

/* The times of one wait. */
struct rcoll_vigil {
    int64_t since, looked_at, asked_at, failed_at;
    bool polling; /* the program tests in a loop of its own */
};

extern struct rcoll_progress {
    bool threaded;
    struct rcoll_link chores;
    /* Called about ten times a second for each wait that lasts. */
    void (*look)(struct rcoll_vigil *vigil, const struct rcoll_wait *wait, int64_t now);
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

/* Moves what is ready to move, and returns whether anything was. */
bool rcoll_catch_up(void);
/* One look at every transport, for calls that must not wait. */
void rcoll_poll(void);
/* The program has tested in vain. If it goes on doing that and nothing else, it counts as waiting. */
void rcoll_polled_in_vain(rcoll_describer *describe, void *subject);

/* Spins, then yields, then sleeps. `ready` must be cheap, as it is asked between polls. */
void rcoll_wait_until(bool (*ready)(void *subject), rcoll_describer *describe, void *subject);
