#include "runtime/request/test_loop.h"

#include "runtime/status/trace.h"

/* With more work than this between its tests, a program is computing and not waiting. */
#define WORK_PER_TEST (250 * RCOLL_MICROSECOND)

/* A correct program may test for a message that never comes, and then cancel the receive. So a hopeless test
 * fails only in a loop that has done next to nothing else for this long. */
#define HOPELESS_AFTER (10 * RCOLL_SECOND)
#define WORK_PER_HOPELESS_TEST (WORK_PER_TEST / 4)

static struct {
    uint64_t calls; /* the rank's count of other calls, which has not changed during the loop */
    struct rcoll_wait_timer timer;
    int64_t read_at;      /* when the precise clock was last read, on the coarse one */
    int64_t tests, cpu;   /* tests since the last look, and the CPU time at that look */
    int64_t hopeless_for; /* how long every test has been hopeless */
} loop;

static int64_t cpu_time(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * RCOLL_SECOND + used.tv_nsec;
}

/* A loop is one event, which starts at its second test and grows with each one after that. */
static void trace_test(rcoll_describer *describe, void *subject)
{
    static _Thread_local struct {
        uint64_t calls;
        int64_t cpu;
        struct rcoll_event *event;
        bool opened; /* `event` is NULL all the same if the trace is full */
    } last;
    int64_t cpu = cpu_time();
    if (last.calls != rcoll_record->calls || cpu - last.cpu > WORK_PER_TEST) {
        last.event = NULL;
        last.opened = false;
    } else if (!last.opened) {
        struct rcoll_call_record call = describe(subject).call;
        last.event = rcoll_event_open(&call, RCOLL_EVENT_WAIT);
        last.opened = true;
    }
    rcoll_event_end(last.event);
    last.calls = rcoll_record->calls;
    last.cpu = cpu;
}

/* Reading the precise clock would cost as much as the rest of a test. */
static bool is_time_to_look(void)
{
    int64_t coarse = rcoll_coarse_now();
    if (coarse == loop.read_at)
        return false;
    loop.read_at = coarse;
    return rcoll_wait_timer_update(&loop.timer, rcoll_now());
}

bool rcoll_tested_in_vain(rcoll_describer *describe, void *subject, bool hopeless)
{
    if (rcoll_trace)
        trace_test(describe, subject);
    if (loop.calls != rcoll_record->calls) {
        rcoll_wait_timer_stop(&loop.timer);
        loop.calls = rcoll_record->calls;
        loop.tests = loop.hopeless_for = 0;
    }
    loop.tests++;
    if (!hopeless)
        loop.hopeless_for = 0;
    int64_t waited_before = loop.timer.looked_at - loop.timer.since;
    if (!is_time_to_look())
        return false;

    struct rcoll_wait_timer *timer = &loop.timer;
    int64_t cpu = cpu_time();
    int64_t work = (cpu - loop.cpu) / loop.tests;
    bool sleeps = work <= WORK_PER_TEST && cpu - loop.cpu < timer->interval / 10;
    loop.cpu = cpu;
    loop.tests = 0;
    if (hopeless && (sleeps || work <= WORK_PER_HOPELESS_TEST))
        loop.hopeless_for += timer->looked_at - timer->since - waited_before;
    else
        loop.hopeless_for = 0;
    if (work > WORK_PER_TEST) {
        rcoll_wait_timer_stop(timer);
        timer->since = timer->looked_at;
    }
    timer->polling = true;
    struct rcoll_wait wait = describe(subject);
    rcoll_progress_state.look(timer, &wait, timer->looked_at);
    return loop.hopeless_for >= HOPELESS_AFTER;
}
