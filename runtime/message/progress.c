#include "runtime/message/progress.h"

#include "runtime/base/counters.h"
#include "runtime/base/error.h"
#include "runtime/job/deaths.h"
#include "runtime/message/private.h"
#include "runtime/transport/paths.h"
#include "runtime/transport/slices.h"

#include <sched.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { POLLS_PER_CLOCK = 64, CALLS_PER_POLL = 128, BURST = 32 };
#define SPIN_TIME (50 * RCOLL_MICROSECOND)
/* A crowded rank's peers may be several time slices from running. */
#define FULL_YIELD_TIME ((rcoll_job.crowded ? 10 : 2) * RCOLL_MILLISECOND)
/* Under a CPU quota, a yield returns at once from an idle CPU and uses up time that working ranks need. */
#define YIELD_TIME (rcoll_job.quota_limited ? SPIN_TIME : FULL_YIELD_TIME)
/* The ranks of a crowded host wake on the CPUs that its working ranks need, so they do it less often. */
#define LONG_SLEEP (rcoll_job.crowded ? RCOLL_LONGEST_SLEEP * 9 / 10 : RCOLL_TICK_TIME)
/* What wakes a rank in a long wait is mostly a query from another that waits. So it goes straight back to
 * sleep, until this many moves show that the job is running again. */
enum { MOVES_TO_RESUME = 8 };

struct rcoll_progress rcoll_progress_state = {
    .deferred = {&rcoll_progress_state.deferred, &rcoll_progress_state.deferred}};

static pthread_cond_t sleeper_woke = PTHREAD_COND_INITIALIZER;

/* One waiting thread sleeps on the transports, without the lock. The others wait for it to wake. */
static struct waiting {
    bool has_sleeper, sleeper_woken;
    int wakeup; /* an eventfd with which another thread wakes the sleeper */
    bool armed;
    int64_t ticked_at;
    bool (*attending)(bool attends); /* the hook, if it has been told of a spin */
} waiting = {.wakeup = -1};

int rcoll_progress_open(bool many_callers)
{
    if (many_callers) {
        waiting.wakeup = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
        if (waiting.wakeup < 0)
            return rcoll_fail(RCOLL_ERR_SYSTEM, "cannot create an eventfd: %m");
    }
    waiting.ticked_at = rcoll_now();
    return RCOLL_OK;
}

void rcoll_progress_close(void)
{
    if (waiting.wakeup >= 0)
        close(waiting.wakeup);
    waiting = (struct waiting){.wakeup = -1};
    rcoll_progress_state.running = 0;
    rcoll_count_long_operations(-(int)rcoll_long_operations());
}

/* What this thread has done may be what a sleeping one waits for. */
static void wake_sleeper(void)
{
    if (waiting.has_sleeper && !waiting.sleeper_woken)
        waiting.sleeper_woken = eventfd_write(waiting.wakeup, 1) == 0;
}

RCOLL_OUT_OF_LINE void rcoll_unlock(void)
{
    if (rcoll_lock_state.many_callers)
        wake_sleeper();
    rcoll_lock_release();
}

RCOLL_OUT_OF_LINE void rcoll_run_deferred(void)
{
    while (!rcoll_list_empty(&rcoll_progress_state.deferred)) {
        struct rcoll_deferred *deferred =
            RCOLL_OWNER(rcoll_progress_state.deferred.next, struct rcoll_deferred, link);
        rcoll_list_remove(&deferred->link);
        deferred->run(deferred);
    }
}

/* The callbacks may meet errors of their own, which must not replace the message of the call that failed. */
static RCOLL_OUT_OF_LINE void run_deferred_after(int error)
{
    char message[RCOLL_MESSAGE_BYTES];
    snprintf(message, sizeof message, "%s", rcoll_error_message());
    rcoll_run_deferred();
    rcoll_fail(error, "%s", message);
}

RCOLL_OUT_OF_LINE int rcoll_leave_slowly(int result)
{
    if (result < 0)
        run_deferred_after(result);
    else
        rcoll_run_deferred();
    if (rcoll_long_operations())
        rcoll_thread_alert();
    rcoll_unlock();
    return result;
}

bool rcoll_poll_transports(void)
{
    bool moved = false;
    RCOLL_EACH_TRANSPORT (transport)
        moved |= transport->poll();
    if (__builtin_expect(rcoll_peers.deaths_taken_in == rcoll_deaths_count(), 1))
        return moved;
    rcoll_take_in_death();
    return true;
}

bool rcoll_run_slice(void)
{
    bool pending = rcoll_slices_pending();
    if (pending)
        rcoll_slices_run_one();
    return pending;
}

static inline bool move_messages(void)
{
    rcoll_progress_state.calls_until_poll = CALLS_PER_POLL;
    bool moved = !rcoll_list_empty(&rcoll_progress_state.deferred);
    if (moved)
        rcoll_run_deferred();
    return rcoll_poll_transports() || moved;
}

static bool move_data(void)
{
    bool moved = move_messages();
    return rcoll_run_slice() || moved;
}

int64_t rcoll_tick(void)
{
    int64_t now = rcoll_now();
    if (now - waiting.ticked_at < RCOLL_TICK_TIME)
        return now;
    waiting.ticked_at = now;
    RCOLL_EACH_TRANSPORT (transport)
        if (transport->tick)
            transport->tick();
    rcoll_contexts_tick(now);
    return now;
}

int64_t rcoll_last_tick(void)
{
    return waiting.ticked_at;
}

nfds_t rcoll_arm_transports(struct pollfd *descriptors)
{
    nfds_t count = 0;
    waiting.armed = true;
    RCOLL_EACH_TRANSPORT (transport)
        if (transport->arm)
            descriptors[count++] = (struct pollfd){
                .fd = transport->arm(rcoll_progress_state.on_progress_thread), .events = POLLIN};
    if (rcoll_job.survives)
        descriptors[count++] = (struct pollfd){.fd = rcoll_deaths.wakeup, .events = POLLIN};
    return count;
}

void rcoll_disarm_transports(void)
{
    if (!waiting.armed)
        return;
    waiting.armed = false;
    if (rcoll_job.survives)
        eventfd_read(rcoll_deaths.wakeup, &(eventfd_t){0});
    RCOLL_EACH_TRANSPORT (transport)
        if (transport->disarm)
            transport->disarm();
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
    if (interval < RCOLL_TICK_TIME)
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

static RCOLL_OUT_OF_LINE void report_long_wait(struct rcoll_wait_timer *timer, rcoll_describer *describe,
                                               void *subject)
{
    struct rcoll_wait wait = describe(subject);
    rcoll_progress_state.look(timer, &wait, timer->looked_at);
}

/* These two surround a pause in a call. The progress thread has no business there, so only other callers get
 * the lock. The sleeper is not woken, as this thread has done nothing that it could be waiting for. */
static void let_others_in(void)
{
    if (rcoll_lock_state.many_callers)
        rcoll_lock_release();
}

static void resume(void)
{
    if (rcoll_lock_state.many_callers)
        rcoll_lock();
}

static void yield(void)
{
    let_others_in();
    sched_yield();
    resume();
}

static void tick_now_and_then(void)
{
    int64_t now = rcoll_coarse_now();
    if (now != rcoll_progress_state.polled_at) {
        rcoll_progress_state.polled_at = now;
        rcoll_tick();
    }
}

RCOLL_OUT_OF_LINE void rcoll_catch_up(void)
{
    /* Two ranks that have just started a long transfer could feed each other for a whole burst. */
    int most = rcoll_long_operations() && rcoll_thread_is_running() ? 1 : CALLS_PER_POLL;
    int moves = 0;
    while (moves < most && move_messages())
        moves++;
    rcoll_run_slice();
    tick_now_and_then();
}

void rcoll_poll(void)
{
    int moves = 0;
    while (moves < BURST && move_data())
        moves++;
    tick_now_and_then();
    if (moves == 0 && rcoll_job.crowded)
        yield();
}

/* Returns whether the sleep lasted the whole time. */
static bool sleep_on_transports(bool (*ready)(void *), void *subject, int64_t time)
{
    /* The progress thread may still be asleep on the descriptors, and will no longer be woken by them. */
    if (waiting.armed)
        rcoll_thread_alert();
    rcoll_disarm_transports();
    struct pollfd descriptors[1 + RCOLL_MOST_DESCRIPTORS] = {{.fd = waiting.wakeup, .events = POLLIN}};
    nfds_t count = 1 + rcoll_arm_transports(descriptors + 1);

    waiting.has_sleeper = true;
    bool undisturbed = !move_data() && !ready(subject);
    if (undisturbed) {
        rcoll_counters.sleeps++;
        let_others_in();
        undisturbed = poll(descriptors, count, (int)(time / RCOLL_MILLISECOND)) == 0;
        resume();
    }
    rcoll_disarm_transports();

    if (waiting.sleeper_woken)
        eventfd_read(waiting.wakeup, &(eventfd_t){0});
    waiting.has_sleeper = waiting.sleeper_woken = false;
    pthread_cond_broadcast(&sleeper_woke);
    return undisturbed;
}

static void begin_attending(void)
{
    if (waiting.attending || !rcoll_progress_state.attend)
        return;
    waiting.attending = rcoll_progress_state.attend;
    waiting.attending(true);
}

/* Returns whether it polled. */
static bool end_attending(void)
{
    bool polled = false;
    for (; waiting.attending && waiting.attending(false); polled = true)
        rcoll_poll_transports();
    waiting.attending = NULL;
    return polled;
}

RCOLL_OUT_OF_LINE void rcoll_wait_until(bool (*ready)(void *subject), rcoll_describer *describe,
                                        void *subject)
{
    struct rcoll_wait_timer timer = {0};
    bool spinning = !rcoll_job.crowded;
    bool slept_once = false;
    int moves_to_resume = 0;
    int64_t idle_since = 0;
    wake_sleeper();
    rcoll_progress_state.calls_under_way++;
    for (unsigned polls = 1; !ready(subject) || (waiting.attending && end_attending() && !ready(subject));
         polls++) {
        if (move_data()) {
            wake_sleeper();
            spinning = !rcoll_job.crowded;
            slept_once = false;
            moves_to_resume -= moves_to_resume > 0;
            idle_since = 0;
            if (polls % POLLS_PER_CLOCK == 0 && rcoll_wait_timer_update(&timer, rcoll_tick()) &&
                !ready(subject))
                report_long_wait(&timer, describe, subject);
            continue;
        }
        if (spinning && polls % POLLS_PER_CLOCK != 0)
            continue;
        int64_t now = rcoll_tick();
        if (rcoll_wait_timer_update(&timer, now) && !ready(subject))
            report_long_wait(&timer, describe, subject);
        idle_since = idle_since ? idle_since : now;
        /* Spinning with the lock would keep out another thread, which this one may be waiting for. */
        spinning &= now - idle_since < SPIN_TIME && rcoll_progress_state.calls_under_way == 1 &&
                    !rcoll_lock_is_wanted();
        if (spinning)
            begin_attending();
        if (spinning || ready(subject))
            continue;
        if (now - idle_since < YIELD_TIME && moves_to_resume == 0) {
            yield();
        } else if (waiting.attending) {
            end_attending();
        } else if (waiting.has_sleeper) {
            rcoll_lock_await(&sleeper_woke);
        } else if (!slept_once) {
            slept_once = sleep_on_transports(ready, subject, RCOLL_FIRST_SLEEP);
        } else {
            slept_once = sleep_on_transports(ready, subject, LONG_SLEEP);
            if (slept_once) {
                moves_to_resume = MOVES_TO_RESUME;
                rcoll_thread_rest(true);
            }
        }
    }
    if (timer.since)
        rcoll_thread_rest(false);
    rcoll_progress_state.calls_under_way--;
    rcoll_wait_timer_stop(&timer);
}
