#include "collectives/watch/test_loop.h"

#include "collectives/watch/trace.h"

/* With more work than this between its tests, a program is computing and not waiting. */
#define WORK_PER_TEST (250 * RCOLL_MICROSECOND)

/* A correct program may test for a message that never comes, and then cancel the receive. So a hopeless test
 * fails only in a loop that has done next to nothing else for this long. */
#define HOPELESS_AFTER (10 * RCOLL_SECOND)
#define WORK_PER_HOPELESS_TEST (WORK_PER_TEST / 4)

static struct {
    uint64_t acts; /* the rank's count of other calls, which has not changed during the loop */
    struct rcoll_vigil vigil;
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
        uint64_t acts;
        int64_t cpu;
        struct rcoll_event *event;
        bool opened; /* `event` is NULL all the same if the trace is full */
    } last;
    int64_t cpu = cpu_time();
    if (last.acts != rcoll_record->acts || cpu - last.cpu > WORK_PER_TEST) {
        last.event = NULL;
        last.opened = false;
    } else if (!last.opened) {
        struct rcoll_act act = describe(subject).act;
        last.event = rcoll_event_open(&act, RCOLL_AWAITED);
        last.opened = true;
    }
    rcoll_act_end(last.event);
    last.acts = rcoll_record->acts;
    last.cpu = cpu;
}

/* Reading the precise clock would cost as much as the rest of a test. */
static bool is_time_to_look(void)
{
    int64_t coarse = rcoll_coarse_now();
    if (coarse == loop.read_at)
        return false;
    loop.read_at = coarse;
    return rcoll_vigil_keep(&loop.vigil, rcoll_now());
}

bool rcoll_tested_in_vain(rcoll_describer *describe, void *subject, bool hopeless)
{
    if (rcoll_trace)
        trace_test(describe, subject);
    if (loop.acts != rcoll_record->acts) {
        rcoll_vigil_end(&loop.vigil);
        loop.acts = rcoll_record->acts;
        loop.tests = loop.hopeless_for = 0;
    }
    loop.tests++;
    if (!hopeless)
        loop.hopeless_for = 0;
    int64_t waited_before = loop.vigil.looked_at - loop.vigil.since;
    if (!is_time_to_look())
        return false;

    struct rcoll_vigil *vigil = &loop.vigil;
    int64_t cpu = cpu_time();
    int64_t work = (cpu - loop.cpu) / loop.tests;
    bool sleeps = work <= WORK_PER_TEST && cpu - loop.cpu < vigil->interval / 10;
    loop.cpu = cpu;
    loop.tests = 0;
    if (hopeless && (sleeps || work <= WORK_PER_HOPELESS_TEST))
        loop.hopeless_for += vigil->looked_at - vigil->since - waited_before;
    else
        loop.hopeless_for = 0;
    if (work > WORK_PER_TEST) {
        rcoll_vigil_end(vigil);
        vigil->since = vigil->looked_at;
    }
    vigil->polling = true;
    struct rcoll_wait wait = describe(subject);
    rcoll_progress_state.look(vigil, &wait, vigil->looked_at);
    return loop.hopeless_for >= HOPELESS_AFTER;
}
