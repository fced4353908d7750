/* Who has died, in a job that survives the deaths of its ranks.
 *
 * Only the launcher decides that. It announces each death to all ranks, once the process has ended. A rank
 * that loses a connection does not act on that until the launcher agrees, and has the peer killed if it is
 * still alive. So no rank ever takes a living one for dead, which agreement among the survivors relies on.
 * The ranks of a silent host may still run, but each survivor cuts them off, and they can decide nothing. */
#pragma once

#include "runtime/job/bootstrap.h"

#include <semaphore.h>
#include <stdatomic.h>

/* The bootstrap's thread writes it. All is zero unless the job survives deaths. */
extern struct rcoll_deaths {
    _Atomic int count;
    int *ranks;           /* in the order of their announcement */
    atomic_bool *is_dead; /* by rank */
    int wakeup;           /* an eventfd that is written after each announcement */
    sem_t announced;      /* likewise */
    const struct rcoll_bootstrap *bootstrap;
} rcoll_deaths;

int rcoll_deaths_open(const struct rcoll_bootstrap *bootstrap);
/* Call this after the bootstrap has closed. */
void rcoll_deaths_close(void);

static inline int rcoll_deaths_count(void)
{
    /* Acquire: so many of `ranks` have been written. */
    return atomic_load_explicit(&rcoll_deaths.count, memory_order_acquire);
}

/* This is up to date even while nobody polls. */
static inline bool rcoll_is_dead(int rank)
{
    /* Acquire: it is then in `ranks` too. */
    return rcoll_deaths.is_dead && atomic_load_explicit(&rcoll_deaths.is_dead[rank], memory_order_acquire);
}

/* Returns whether the rank's death is announced within that time. */
bool rcoll_deaths_await(int rank, int64_t time);
/* Waits for the announcements that another rank has had already. */
void rcoll_deaths_catch_up(int count);
/* Has the launcher kill those ranks, and returns when it has announced their deaths. If the launcher does not
 * answer, the others count this rank as dead, so it ends. */
void rcoll_deaths_expel(const int *ranks, int count);
/* Ends this rank alone. */
__attribute__((noreturn)) void rcoll_deaths_end_self(int status, const char *reason);
