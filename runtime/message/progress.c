#include "runtime/message/progress.h"

#include "runtime/base/clock.h"
#include "runtime/base/counters.h"
#include "runtime/base/error.h"
#include "runtime/transport/paths.h"

#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    POLLS_PER_CLOCK = 64,
    /* A wake-up can be missed in the instant of falling asleep (see segment.h), so the first sleep is short.
     */
    NAP_MS = 1,
    TICK_MS = 100,
};
#define SPIN_TIME (50 * RCOLL_MICROSECOND)
#define YIELD_TIME (2 * RCOLL_MILLISECOND)

struct rcoll_progress rcoll_progress_state = {
    .chores = {&rcoll_progress_state.chores, &rcoll_progress_state.chores}};

/* One waiting thread sleeps on the transports, unlocked, and the others queue behind it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t sleeper_woke = PTHREAD_COND_INITIALIZER;
static bool has_sleeper, sleeper_nudged;
static int nudges = -1;

static int64_t next_tick;

int rcoll_progress_open(bool threaded)
{
    if (threaded && (nudges = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0)
        return rcoll_fail(RCOLL_ERR_SYSTEM, "cannot create an eventfd: %m");
    rcoll_progress_state.threaded = threaded;
    next_tick = rcoll_now() + TICK_MS * RCOLL_MILLISECOND;
    return RCOLL_OK;
}

void rcoll_progress_close(void)
{
    if (nudges >= 0)
        close(nudges);
    nudges = -1;
}

/* What this thread has done may be what a sleeping one waits for. */
static void nudge_sleeper(void)
{
    if (has_sleeper && !sleeper_nudged)
        sleeper_nudged = eventfd_write(nudges, 1) == 0;
}

void rcoll_lock(void)
{
    if (rcoll_progress_state.threaded)
        pthread_mutex_lock(&lock);
}

void rcoll_unlock(void)
{
    if (!rcoll_progress_state.threaded)
        return;
    nudge_sleeper();
    pthread_mutex_unlock(&lock);
}

void rcoll_do_chores(void)
{
    while (!rcoll_list_empty(&rcoll_progress_state.chores)) {
        struct rcoll_chore *chore = RCOLL_OWNER(rcoll_progress_state.chores.next, struct rcoll_chore, link);
        rcoll_list_remove(&chore->link);
        chore->run(chore);
    }
}

static bool move_data(void)
{
    bool moved = !rcoll_list_empty(&rcoll_progress_state.chores);
    if (moved)
        rcoll_do_chores();
    RCOLL_EACH_TRANSPORT (transport)
        moved |= transport->poll();
    return moved;
}

static int64_t tick(void)
{
    int64_t now = rcoll_now();
    if (now < next_tick)
        return now;
    next_tick = now + TICK_MS * RCOLL_MILLISECOND;
    RCOLL_EACH_TRANSPORT (transport)
        if (transport->tick)
            transport->tick();
    return now;
}

/* The sleeper is left alone: this thread has done nothing. */
static void yield(void)
{
    if (rcoll_progress_state.threaded)
        pthread_mutex_unlock(&lock);
    sched_yield();
    rcoll_lock();
}

void rcoll_poll(void)
{
    enum { BURST = 16 };
    static unsigned polls;
    int moves = 0;
    while (moves < BURST && move_data())
        moves++;
    if (++polls % POLLS_PER_CLOCK == 0 || rcoll_job.crowded)
        tick();
    if (moves == 0 && rcoll_job.crowded)
        yield();
}

/* Returns whether it slept its time out. */
static bool sleep_on_transports(bool (*ready)(void *), void *subject, int milliseconds)
{
    struct pollfd alarms[RCOLL_MAX_TRANSPORTS + 1] = {{.fd = nudges, .events = POLLIN}};
    nfds_t count = 1;
    RCOLL_EACH_TRANSPORT (transport)
        if (transport->arm)
            alarms[count++] = (struct pollfd){.fd = transport->arm(), .events = POLLIN};

    has_sleeper = true;
    bool undisturbed = !move_data() && !ready(subject);
    if (undisturbed) {
        rcoll_counters.sleeps++;
        if (rcoll_progress_state.threaded)
            pthread_mutex_unlock(&lock);
        undisturbed = poll(alarms, count, milliseconds) == 0;
        rcoll_lock();
    }
    RCOLL_EACH_TRANSPORT (transport)
        if (transport->disarm)
            transport->disarm();

    eventfd_t ignored;
    if (sleeper_nudged)
        eventfd_read(nudges, &ignored);
    has_sleeper = sleeper_nudged = false;
    pthread_cond_broadcast(&sleeper_woke);
    return undisturbed;
}

void rcoll_wait_until(bool (*ready)(void *subject), void *subject)
{
    bool spinning = !rcoll_job.crowded;
    bool napped = false;
    int64_t idle_since = 0;
    nudge_sleeper();
    for (unsigned polls = 1; !ready(subject); polls++) {
        if (move_data()) {
            nudge_sleeper();
            spinning = !rcoll_job.crowded;
            napped = false;
            idle_since = 0;
            if (polls % POLLS_PER_CLOCK == 0)
                tick();
            continue;
        }
        if (spinning && polls % POLLS_PER_CLOCK != 0)
            continue;
        int64_t now = tick();
        idle_since = idle_since ? idle_since : now;
        /* Spinning with the lock would keep out the thread that this one may be waiting for. */
        spinning &= now - idle_since < SPIN_TIME && !rcoll_progress_state.threaded;
        if (spinning || ready(subject))
            continue;
        if (now - idle_since < YIELD_TIME)
            yield();
        else if (has_sleeper)
            pthread_cond_wait(&sleeper_woke, &lock);
        else
            napped = sleep_on_transports(ready, subject, napped ? TICK_MS : NAP_MS);
    }
}
