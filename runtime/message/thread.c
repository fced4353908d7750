/* The thread usually shares one core with the program, so each time that it wakes, the program pays. It must
 * not wake for every call, and it leaves the work to a caller that is about to wait for it anyway.
 *
 *     doze ---- a call leaves a long operation open, or 100 ms pass ----+
 *       ^                                                               v
 *       +---- no call has done so lately ---- nap <---- no ---- is the caller away?
 *                                              ^                        | yes
 *                                              +-- the caller is back --+-- stand in for it
 *
 * A nap is short, and no caller interrupts it. A doze is long, and a caller ends it by setting a timer, which
 * costs no context switch inside the call. While the thread stands in, it never spins: it polls until nothing
 * moves, and then sleeps on the transports' descriptors. */
#include "runtime/message/thread.h"

#include "runtime/base/counters.h"
#include "runtime/base/numbers.h"
#include "runtime/base/threads.h"
#include "runtime/message/private.h"
#include "runtime/transport/paths.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

/* A caller that has made no call for this long counts as away. */
#define ABSENCE (100 * RCOLL_MICROSECOND)
#define SHORTEST_NAP (500 * RCOLL_MICROSECOND)
#define LONGEST_NAP (8 * RCOLL_MILLISECOND)
#define DOZE (100 * RCOLL_MILLISECOND)
/* Standing in for less than this is not worth its wake-ups, so the next try comes after the longest nap. */
#define WORTHWHILE (2 * RCOLL_MILLISECOND)
#define REST (5 * RCOLL_SECOND)
#define IDLE_SLEEP RCOLL_SECOND
#define LONGEST_TICK_INTERVAL (10 * RCOLL_SECOND)

enum {
    NAP_GROWTH = 4,
    /* A tick may visit every peer. Ticks are spaced this many times their cost apart, within limits. */
    TICK_SPACING = 4000,
};

enum news { NO_NEWS, ALERTED, DOZING };

static struct {
    bool running;
    pthread_t id;
    int timer; /* a timerfd that ends any sleep of the thread */
    /* These three guard no data, so all accesses are relaxed. The timer orders `stopping` before a wake-up.
     */
    _Atomic int news;
    atomic_bool stopping, resting;
    int64_t tick_interval;
    char failure[128];
} thread;

/* ---- Sleeping ---- */

static bool is_stopping(void)
{
    return atomic_load_explicit(&thread.stopping, memory_order_relaxed);
}

static struct timespec timespec_of(int64_t time)
{
    return (struct timespec){.tv_sec = time / RCOLL_SECOND, .tv_nsec = time % RCOLL_SECOND};
}

static void wake_after(int64_t delay)
{
    timerfd_settime(thread.timer, 0, &(struct itimerspec){.it_value = timespec_of(delay)}, NULL);
}

/* The first descriptor is filled in here. Returns whether the sleep was cut short. */
static bool sleep_on(struct pollfd *descriptors, nfds_t count, int64_t time)
{
    if (is_stopping())
        return true;
    descriptors[0] = (struct pollfd){.fd = thread.timer, .events = POLLIN};
    struct timespec limit = timespec_of(time);
    int ready = ppoll(descriptors, count, &limit, NULL);
    if (descriptors[0].revents)
        eventfd_read(thread.timer, &(eventfd_t){0}); /* a timerfd is read in the same way */
    rcoll_counters.progress_thread_wakeups++;
    return ready != 0;
}

static void nap(int64_t time)
{
    sleep_on(&(struct pollfd){0}, 1, time);
}

static bool change_news(int from, int to)
{
    return atomic_compare_exchange_strong_explicit(&thread.news, &from, to, memory_order_relaxed,
                                                   memory_order_relaxed);
}

/* A sleep that an alert ends, or prevents. */
static bool doze_on(struct pollfd *descriptors, nfds_t count, int64_t time)
{
    if (!change_news(NO_NEWS, DOZING))
        return true;
    bool disturbed = sleep_on(descriptors, count, time);
    change_news(DOZING, NO_NEWS);
    return disturbed;
}

/* Returns whether there has been an alert since the last time. */
static bool take_alert(void)
{
    return change_news(ALERTED, NO_NEWS);
}

void rcoll_thread_alert(void)
{
    if (atomic_load_explicit(&thread.news, memory_order_relaxed) != ALERTED &&
        atomic_exchange_explicit(&thread.news, ALERTED, memory_order_relaxed) == DOZING)
        wake_after(SHORTEST_NAP);
}

static bool is_resting(void)
{
    return atomic_load_explicit(&thread.resting, memory_order_relaxed);
}

void rcoll_thread_rest(bool rests)
{
    if (rests == is_resting())
        return;
    atomic_store_explicit(&thread.resting, rests, memory_order_relaxed);
    /* Unless an alert is about to end it anyway, the rest becomes an ordinary doze. */
    if (!rests && thread.running && atomic_load_explicit(&thread.news, memory_order_relaxed) != ALERTED)
        wake_after(DOZE);
}

/* ---- Standing in for the caller ---- */

static void tick_if_due(void)
{
    int64_t now = rcoll_now();
    if (now - rcoll_last_tick() < thread.tick_interval)
        return;
    int64_t before = rcoll_cpu_time(CLOCK_THREAD_CPUTIME_ID);
    rcoll_tick();
    int64_t interval = TICK_SPACING * (rcoll_cpu_time(CLOCK_THREAD_CPUTIME_ID) - before);
    thread.tick_interval = (int64_t)rcoll_min(rcoll_max((size_t)interval, IDLE_SLEEP), LONGEST_TICK_INTERVAL);
}

static bool move_once(void)
{
    bool moved = rcoll_poll_transports();
    moved |= rcoll_run_slice();
    rcoll_counters.progress_thread_moves += moved;
    return moved;
}

/* Works until there is nothing to do, and arms the transports; or until a caller wants the lock. Returns
 * whether anything moved. */
static bool work(struct pollfd *descriptors, nfds_t *count)
{
    bool moved = false;
    while (rcoll_caller_is_away() && !is_stopping()) {
        rcoll_disarm_transports();
        tick_if_due();
        if (!move_once()) {
            *count = rcoll_arm_transports(descriptors);
            if (!move_once())
                break;
        }
        moved = true;
    }
    return moved;
}

static bool take_over(void)
{
    if (is_stopping() || !rcoll_lock_take_over())
        return false;
    if (rcoll_progress_state.calls_under_way == 0)
        return true;
    rcoll_lock_hand_back();
    return false;
}

static void stand_in(void)
{
    bool disturbed = true;
    while (take_over()) {
        struct pollfd descriptors[1 + RCOLL_MOST_DESCRIPTORS];
        nfds_t count = 0;
        take_alert();
        rcoll_progress_state.on_progress_thread = true;
        bool moved = work(descriptors + 1, &count);
        rcoll_progress_state.on_progress_thread = false;
        /* A connection that is being made has deadlines, which no descriptor announces. */
        int64_t time = rcoll_progress_state.running ? RCOLL_TICK_TIME : IDLE_SLEEP;
        rcoll_lock_hand_back();
        if (!rcoll_caller_is_away())
            return;
        disturbed = doze_on(descriptors, 1 + count, disturbed || moved ? RCOLL_FIRST_SLEEP : time);
    }
}

/* Returns for how long the caller was away. */
static int64_t stand_in_if_away(void)
{
    if (!rcoll_lock_mark_away())
        return 0;
    nap(ABSENCE);
    int64_t since = rcoll_now();
    stand_in();
    return rcoll_now() - since;
}

static void *run(void *unused)
{
    (void)unused;
    for (int64_t pause = DOZE; !is_stopping();) {
        bool dozed = pause == DOZE;
        if (dozed)
            doze_on(&(struct pollfd){0}, 1, is_resting() ? REST : DOZE);
        else
            nap(pause);
        bool alerted = take_alert();
        bool has_work = rcoll_long_operations() > 0;
        /* With no long operation open, only peers can need this rank, and they are served after a doze. */
        bool needed = has_work || (dozed && !alerted);
        if (needed && stand_in_if_away() >= WORTHWHILE)
            pause = DOZE;
        else if (has_work && dozed && alerted)
            pause = SHORTEST_NAP;
        else if (has_work && pause < LONGEST_NAP)
            pause *= NAP_GROWTH;
        else
            pause = alerted ? LONGEST_NAP : DOZE;
    }
    return NULL;
}

/* ---- Starting and stopping ---- */

static void forget_thread(void)
{
    thread.running = false;
    atomic_store_explicit(&thread.news, NO_NEWS, memory_order_relaxed);
    close(thread.timer);
}

static void ask_to_stop(void)
{
    atomic_store_explicit(&thread.stopping, true, memory_order_relaxed);
    wake_after(1);
}

static void forked(void)
{
    if (!thread.running)
        return;
    forget_thread();
    rcoll_lock_forked();
}

/* A program that exits without finalizing may have requests open, with buffers in the frame of main or in
 * objects that are about to be destroyed. The wait is bounded, as exit may have been called from a signal
 * handler that interrupted something which the thread needs. */
static void stop_at_exit(void)
{
    if (!thread.running)
        return;
    ask_to_stop();
    struct timespec limit = {.tv_sec = time(NULL) + 2};
    thread.running = pthread_timedjoin_np(thread.id, NULL, &limit) != 0;
}

void rcoll_thread_start(void)
{
    atomic_store_explicit(&thread.stopping, false, memory_order_relaxed);
    thread.failure[0] = '\0';
    thread.tick_interval = IDLE_SLEEP;
    thread.timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    int error = thread.timer < 0 ? errno : pthread_atfork(NULL, NULL, forked);
    if (!error)
        error = rcoll_create_thread(&thread.id, false, run, NULL);
    if (error) {
        snprintf(thread.failure, sizeof thread.failure, "cannot create %s: %s",
                 thread.timer < 0 ? "its timer" : "it", strerror(error));
        if (thread.timer >= 0)
            close(thread.timer);
        return;
    }
    thread.running = true;
    atexit(stop_at_exit);
    pthread_setname_np(thread.id, "rcoll-progress");
}

/* The thread never waits for the lock, so it ends although the caller holds that. */
void rcoll_thread_stop(void)
{
    if (!thread.running)
        return;
    ask_to_stop();
    pthread_join(thread.id, NULL);
    forget_thread();
    rcoll_disarm_transports();
}

bool rcoll_thread_is_running(void)
{
    return thread.running;
}

const char *rcoll_thread_failure(void)
{
    return thread.failure[0] ? thread.failure : NULL;
}
