/* The stall notice and RCOLL_TIMEOUT for waits in init, before ranks can exchange messages. */
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* One wait. `since`, `noticed` and `timed_out` must start at zero. */
struct rcoll_init_wait {
    /* Says who is absent. Returns whether this rank is the one to give the notice. */
    bool (*name_absent)(void *subject, char *text, size_t capacity);
    void *subject;
    int64_t delay; /* postpones the notice and the timeout, so that a better informed rank reports first */
    int64_t since;
    bool noticed, timed_out;
};

/* Gives the notice when it is due, and fails once the wait has timed out. Time spent stopped does not count,
 * so the caller must come back within RCOLL_LONGEST_SLEEP. */
int rcoll_init_wait_check(struct rcoll_init_wait *wait);

/* Some PMIx calls block with no limit, for example while another rank is stopped in its handshake with the
 * server. rdmarun watches for that. Under other launchers a thread does, and ends the rank on a timeout. */
struct rcoll_init_timer {
    pthread_t thread;
    sem_t over;
    bool running;
};

void rcoll_init_timer_start(struct rcoll_init_timer *timer);
void rcoll_init_timer_stop(struct rcoll_init_timer *timer);

/* Waits for a tenth of a second at most, and returns whether it took the semaphore. */
bool rcoll_await_briefly(sem_t *semaphore);
