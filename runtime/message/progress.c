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
    CALLS_PER_POLL = 16,
    /* A wake-up can be missed in the instant of falling asleep (see segment.h), so the first sleep is short.
     */
    FIRST_SLEEP_MS = 1,
    TICK_MS = 100,
};
#define SPIN_TIME (50 * RCOLL_MICROSECOND)
/* A crowded rank's peers may be several time slices from running. */
#define FULL_YIELD_TIME ((rcoll_job.crowded ? 10 : 2) * RCOLL_MILLISECOND)
/* Under a CPU quota, a yield returns at once from an idle CPU and uses up time that working ranks need. */
#define YIELD_TIME (rcoll_job.quota_limited ? SPIN_TIME : FULL_YIELD_TIME)

struct rcoll_progress rcoll_progress_state = {
    .deferred = {&rcoll_progress_state.deferred, &rcoll_progress_state.deferred}};

/* These two outlive finalize, for rcoll_free. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t sleeper_woke = PTHREAD_COND_INITIALIZER;

/* One waiting thread sleeps on the transports, without the lock. The others wait for it to wake. */
static struct waiting {
    bool has_sleeper, sleeper_woken;
    int wakeup; /* an eventfd with which another thread wakes the sleeper */
    int64_t next_tick;
} waiting = {.wakeup = -1};

int rcoll_progress_open(bool threaded)
{
    if (threaded) {
        waiting.wakeup = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
        if (waiting.wakeup < 0)
            return rcoll_fail(RCOLL_ERR_SYSTEM, "cannot create an eventfd: %m");
    }
    rcoll_progress_state.threaded = threaded;
    waiting.next_tick = rcoll_now() + TICK_MS * RCOLL_MILLISECOND;
    return RCOLL_OK;
}

void rcoll_progress_close(void)
{
    if (waiting.wakeup >= 0)
        close(waiting.wakeup);
    waiting = (struct waiting){.wakeup = -1};
    /* `threaded` stays as it is, because several threads may call rcoll_free after finalize. */
    rcoll_progress_state.running = 0;
}

/* What this thread has done may be what a sleeping one waits for. */
static void wake_sleeper(void)
{
    if (waiting.has_sleeper && !waiting.sleeper_woken)
        waiting.sleeper_woken = eventfd_write(waiting.wakeup, 1) == 0;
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
    wake_sleeper();
    pthread_mutex_unlock(&lock);
}

void rcoll_run_deferred(void)
{
    while (!rcoll_list_empty(&rcoll_progress_state.deferred)) {
        struct rcoll_deferred *deferred =
            RCOLL_OWNER(rcoll_progress_state.deferred.next, struct rcoll_deferred, link);
        rcoll_list_remove(&deferred->link);
        deferred->run(deferred);
    }
}

static bool move_data(void)
{
    rcoll_progress_state.calls_until_poll = CALLS_PER_POLL;
    bool moved = !rcoll_list_empty(&rcoll_progress_state.deferred);
    if (moved)
        rcoll_run_deferred();
    RCOLL_EACH_TRANSPORT (transport)
        moved |= transport->poll();
    return moved;
}

static int64_t tick(void)
{
    int64_t now = rcoll_now();
    if (now < waiting.next_tick)
        return now;
    waiting.next_tick = now + TICK_MS * RCOLL_MILLISECOND;
    RCOLL_EACH_TRANSPORT (transport)
        if (transport->tick)
            transport->tick();
    return now;
}

void rcoll_wait_timer_stop(struct rcoll_wait_timer *timer)
{
    if (timer->since && rcoll_record->wait.since == timer->since)
        rcoll_record->wait.since = 0;
    timer->since = 0;
}

bool rcoll_wait_timer_update(struct rcoll_wait_timer *timer, int64_t now)
{
    if (!timer->since) {
        *timer = (struct rcoll_wait_timer){.since = now, .looked_at = now, .asked_at = now};
        return false;
    }
    int64_t interval = now - timer->looked_at;
    if (interval < TICK_MS * RCOLL_MILLISECOND)
        return false;
    /* An interval far longer than the one before means that the process was stopped, and that is no waiting.
     * A program that sleeps between its tests has long intervals too, but they are all alike. */
    int64_t longest = 2 * timer->interval > RCOLL_LONGEST_SLEEP ? 2 * timer->interval : RCOLL_LONGEST_SLEEP;
    if (interval > longest) {
        int64_t since = timer->since;
        rcoll_wait_timer_stop(timer);
        timer->since = since + interval - longest;
        timer->failed_at += timer->failed_at ? interval - longest : 0;
    }
    timer->interval = interval;
    timer->looked_at = now;
    return true;
}

static __attribute__((noinline)) void report_long_wait(struct rcoll_wait_timer *timer,
                                                       rcoll_describer *describe, void *subject)
{
    struct rcoll_wait wait = describe(subject);
    rcoll_progress_state.look(timer, &wait, timer->looked_at);
}

/* Does not wake the sleeper, as this thread has done nothing that it could be waiting for. */
static void yield(void)
{
    if (rcoll_progress_state.threaded)
        pthread_mutex_unlock(&lock);
    sched_yield();
    rcoll_lock();
}

bool rcoll_catch_up(void)
{
    enum { BURST = 32 };
    int moves = 0;
    while (moves < BURST && move_data())
        moves++;
    int64_t now = rcoll_coarse_now();
    if (now != rcoll_progress_state.polled_at) {
        rcoll_progress_state.polled_at = now;
        tick();
    }
    return moves > 0;
}

void rcoll_poll(void)
{
    if (!rcoll_catch_up() && rcoll_job.crowded)
        yield();
}

/* Returns whether the sleep lasted the whole time. */
static bool sleep_on_transports(bool (*ready)(void *), void *subject, int milliseconds)
{
    struct pollfd descriptors[RCOLL_MAX_TRANSPORTS + 1] = {{.fd = waiting.wakeup, .events = POLLIN}};
    nfds_t count = 1;
    RCOLL_EACH_TRANSPORT (transport)
        if (transport->arm)
            descriptors[count++] = (struct pollfd){.fd = transport->arm(), .events = POLLIN};

    waiting.has_sleeper = true;
    bool undisturbed = !move_data();
    if (undisturbed)
        undisturbed = !ready(subject);
    if (undisturbed) {
        rcoll_counters.sleeps++;
        if (rcoll_progress_state.threaded)
            pthread_mutex_unlock(&lock);
        undisturbed = poll(descriptors, count, milliseconds) == 0;
        rcoll_lock();
    }
    RCOLL_EACH_TRANSPORT (transport)
        if (transport->disarm)
            transport->disarm();

    eventfd_t ignored;
    if (waiting.sleeper_woken)
        eventfd_read(waiting.wakeup, &ignored);
    waiting.has_sleeper = waiting.sleeper_woken = false;
    pthread_cond_broadcast(&sleeper_woke);
    return undisturbed;
}

void rcoll_wait_until(bool (*ready)(void *subject), rcoll_describer *describe, void *subject)
{
    struct rcoll_wait_timer timer = {0};
    bool spinning = !rcoll_job.crowded;
    bool slept_once = false;
    int64_t idle_since = 0;
    wake_sleeper();
    for (unsigned polls = 1; !ready(subject); polls++) {
        if (move_data()) {
            wake_sleeper();
            spinning = !rcoll_job.crowded;
            slept_once = false;
            idle_since = 0;
            if (polls % POLLS_PER_CLOCK == 0 && rcoll_wait_timer_update(&timer, tick()) && !ready(subject))
                report_long_wait(&timer, describe, subject);
            continue;
        }
        if (spinning && polls % POLLS_PER_CLOCK != 0)
            continue;
        int64_t now = tick();
        if (rcoll_wait_timer_update(&timer, now) && !ready(subject))
            report_long_wait(&timer, describe, subject);
        idle_since = idle_since ? idle_since : now;
        /* Spinning with the lock would keep out the thread that this one may be waiting for. */
        spinning &= now - idle_since < SPIN_TIME && !rcoll_progress_state.threaded;
        if (spinning || ready(subject))
            continue;
        if (now - idle_since < YIELD_TIME)
            yield();
        else if (waiting.has_sleeper)
            pthread_cond_wait(&sleeper_woke, &lock);
        else
            slept_once = sleep_on_transports(ready, subject, slept_once ? TICK_MS : FIRST_SLEEP_MS);
    }
    rcoll_wait_timer_stop(&timer);
}
