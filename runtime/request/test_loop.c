#include "runtime/request/test_loop.h"

#include "runtime/status/trace.h"

#include <string.h>

/* With more work than this between its tests, a program is computing and not waiting. */
#define WORK_PER_TEST (250 * RCOLL_MICROSECOND)

/* A correct program may test for a message that never comes, and then cancel the receive. So a hopeless test
 * fails only in a loop that has gone on for this long and this often, while no thread of the process did much
 * else. A loop that tests seldom, as one with a timeout of its own does, thus gets far longer. */
#define HOPELESS_AFTER (10 * RCOLL_SECOND)
#define HOPELESS_TESTS 1000
#define WORK_PER_HOPELESS_TEST (WORK_PER_TEST / 4)

static struct {
    uint64_t calls; /* the rank's count of other calls, which has not changed during the loop */
    struct rcoll_wait_timer timer;
    int64_t read_at;                       /* when the precise clock was last read, on the coarse one */
    int64_t tests;                         /* since the last look */
    int64_t thread_cpu, process_cpu;       /* at that look */
    int64_t hopeless_tests, hopeless_time; /* for which every test has been hopeless */
} loop;

void rcoll_test_loop_reset(void)
{
    memset(&loop, 0, sizeof loop);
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
    int64_t cpu = rcoll_cpu_time(CLOCK_THREAD_CPUTIME_ID);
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

/* Whether the process did next to nothing but test, or sleep, since the last look. */
static bool process_was_idle(void)
{
    int64_t used = rcoll_cpu_time(CLOCK_PROCESS_CPUTIME_ID) - loop.process_cpu;
    loop.process_cpu += used;
    return used <= loop.tests * WORK_PER_HOPELESS_TEST || used < loop.timer.interval / 10;
}

static bool thread_was_computing(void)
{
    int64_t used = rcoll_cpu_time(CLOCK_THREAD_CPUTIME_ID) - loop.thread_cpu;
    loop.thread_cpu += used;
    return used > loop.tests * WORK_PER_TEST;
}

bool rcoll_tested_in_vain(rcoll_describer *describe, void *subject, bool hopeless)
{
    struct rcoll_wait_timer *timer = &loop.timer;
    if (rcoll_trace)
        trace_test(describe, subject);
    if (loop.calls != rcoll_record->calls) {
        rcoll_wait_timer_stop(timer);
        loop.calls = rcoll_record->calls;
        loop.tests = loop.hopeless_tests = 0;
    }
    loop.tests++;
    loop.hopeless_tests = hopeless ? loop.hopeless_tests + 1 : 0;
    if (loop.hopeless_tests <= 1)
        loop.hopeless_time = 0;
    int64_t waited_before = timer->looked_at - timer->since;
    if (!is_time_to_look())
        return false;

    loop.hopeless_time += timer->looked_at - timer->since - waited_before;
    if (!process_was_idle())
        loop.hopeless_tests = 0;
    if (thread_was_computing() && !timer->querying) {
        rcoll_wait_timer_stop(timer);
        timer->since = timer->looked_at;
        loop.hopeless_tests = 0;
    }
    loop.tests = 0;
    timer->polling = true;
    struct rcoll_wait wait = describe(subject);
    rcoll_progress_state.look(timer, &wait, timer->looked_at);
    return loop.hopeless_tests >= HOPELESS_TESTS && loop.hopeless_time >= HOPELESS_AFTER;
}
