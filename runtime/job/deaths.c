#include "runtime/job/deaths.h"

#include "runtime/base/clock.h"
#include "runtime/base/error.h"
#include "runtime/base/settings.h"
#include "runtime/job/stall.h"

#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct rcoll_deaths rcoll_deaths;

static void on_death(int rank)
{
    /* The launcher sees only the process that it started, which may be a script that has left this one. */
    if (rank == rcoll_job.rank)
        _exit(1);
    if (rcoll_is_dead(rank))
        return;
    rcoll_deaths.ranks[rcoll_deaths_count()] = rank;
    /* Release, twice: they pair with rcoll_deaths_count and rcoll_is_dead. Only this thread writes. */
    atomic_fetch_add_explicit(&rcoll_deaths.count, 1, memory_order_release);
    atomic_store_explicit(&rcoll_deaths.is_dead[rank], true, memory_order_release);
    eventfd_write(rcoll_deaths.wakeup, 1);
    sem_post(&rcoll_deaths.announced);
}

int rcoll_deaths_open(const struct rcoll_bootstrap *bootstrap)
{
    if (!bootstrap->watch)
        return rcoll_fail(RCOLL_ERR_SETTING, "RCOLL_FAULT_TOLERANCE needs a launcher that announces deaths; "
                                             "start the job with 'rdmarun --with-ft ulfm'");
    rcoll_deaths.bootstrap = bootstrap;
    sem_init(&rcoll_deaths.announced, 0, 0);
    rcoll_deaths.wakeup = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (rcoll_deaths.wakeup < 0)
        return rcoll_fail(RCOLL_ERR_SYSTEM, "cannot create an eventfd: %m");
    rcoll_deaths.ranks = calloc((size_t)rcoll_job.size, sizeof *rcoll_deaths.ranks);
    rcoll_deaths.is_dead = calloc((size_t)rcoll_job.size, sizeof *rcoll_deaths.is_dead);
    return rcoll_deaths.ranks && rcoll_deaths.is_dead ? bootstrap->watch(on_death) : rcoll_out_of_memory();
}

void rcoll_deaths_close(void)
{
    if (!rcoll_deaths.bootstrap)
        return;
    close(rcoll_deaths.wakeup);
    free(rcoll_deaths.ranks);
    free(rcoll_deaths.is_dead);
    rcoll_deaths = (struct rcoll_deaths){0};
}

bool rcoll_deaths_await(int rank, int64_t time)
{
    int64_t deadline = rcoll_running_time() + time;
    while (rcoll_job.survives && !rcoll_is_dead(rank) && rcoll_running_time() < deadline)
        rcoll_await_briefly(&rcoll_deaths.announced);
    return rcoll_is_dead(rank);
}

void rcoll_deaths_catch_up(int count)
{
    int64_t deadline = rcoll_running_time() + rcoll_settings.silence_timeout;
    while (rcoll_job.survives && rcoll_deaths_count() < count && rcoll_running_time() < deadline)
        rcoll_await_briefly(&rcoll_deaths.announced);
}

void rcoll_deaths_expel(const int *ranks, int count)
{
    for (int i = 0; i < count; i++)
        if (!rcoll_is_dead(ranks[i]))
            rcoll_deaths.bootstrap->kill(ranks[i]);
    /* If the other host is silent, rdmarun gives up on it after half this time. */
    for (int i = 0; i < count; i++)
        if (!rcoll_deaths_await(ranks[i], 2 * rcoll_settings.silence_timeout)) {
            rcoll_fail(0, "it has lost rank %d on %s, and the launcher does not confirm that rank's death",
                       ranks[i], rcoll_hostname(ranks[i]));
            rcoll_deaths_end_self(1, rcoll_error_message());
        }
}

void rcoll_deaths_end_self(int status, const char *reason)
{
    fprintf(stderr, "rcoll: rank %d on %s ends: %s\n", rcoll_job.rank, rcoll_hostname(rcoll_job.rank),
            reason);
    fflush(NULL);
    _exit(status & 0xff ? status : 1);
}
