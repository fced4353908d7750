#include "runtime/job/stall.h"

#include "runtime/base/clock.h"
#include "runtime/base/error.h"
#include "runtime/base/settings.h"
#include "runtime/base/threads.h"
#include "runtime/job/job.h"
#include "runtime/status/record.h"

#include <unistd.h>

int rcoll_init_wait_check(struct rcoll_init_wait *wait)
{
    const struct rcoll_settings *limits = &rcoll_settings;
    char absent[RCOLL_MESSAGE_BYTES];
    int64_t now = rcoll_running_time();
    if (!wait->since)
        wait->since = now;
    int64_t waited = now - wait->since;

    bool stalled = limits->stall_after && waited >= limits->stall_after + wait->delay;
    if (stalled && !wait->noticed && !rcoll_launcher_watches) {
        wait->noticed = true;
        if (wait->name_absent(wait->subject, absent, sizeof absent))
            rcoll_notice("stall: rank %d has waited %.1f s in init; %s", rcoll_job.rank,
                         (double)waited / RCOLL_SECOND, absent);
    }
    if (!limits->timeout || waited < limits->timeout + wait->delay)
        return RCOLL_OK;
    wait->timed_out = true;
    wait->name_absent(wait->subject, absent, sizeof absent);
    return rcoll_fail(RCOLL_ERR_TIMEOUT, "rank %d timed out after %g s%s in init; %s", rcoll_job.rank,
                      (double)limits->timeout / RCOLL_SECOND, rcoll_timeout_origin, absent);
}

bool rcoll_await_briefly(sem_t *semaphore)
{
    int64_t until = rcoll_now() + RCOLL_SECOND / 10;
    return sem_clockwait(semaphore, CLOCK_MONOTONIC,
                         &(struct timespec){until / RCOLL_SECOND, until % RCOLL_SECOND}) == 0;
}

static bool name_server(void *unused, char *text, size_t capacity)
{
    (void)unused;
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    snprintf(text, capacity,
             "the launcher's PMIx server on %s does not answer; look there for a rank that is stopped", host);
    return true;
}

static void *run_timer(void *over)
{
    struct rcoll_init_wait wait = {.name_absent = name_server};
    while (!rcoll_await_briefly(over))
        if (rcoll_init_wait_check(&wait) < 0) {
            /* The blocked call cannot be made to return an error. */
            dprintf(STDERR_FILENO, "rcoll: %s\n", rcoll_error_message());
            _exit(1);
        }
    return NULL;
}

void rcoll_init_timer_start(struct rcoll_init_timer *timer)
{
    timer->running = false;
    if (rcoll_launcher_watches)
        return;
    sem_init(&timer->over, 0, 0);
    timer->running = rcoll_create_thread(&timer->thread, true, run_timer, &timer->over) == 0;
}

void rcoll_init_timer_stop(struct rcoll_init_timer *timer)
{
    if (!timer->running)
        return;
    sem_post(&timer->over);
    pthread_join(timer->thread, NULL);
}
