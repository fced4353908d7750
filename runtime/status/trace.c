#include "runtime/status/trace.h"

#include "runtime/base/clock.h"
#include "runtime/base/inlining.h"

#include <unistd.h>

RCOLL_OUT_OF_LINE struct rcoll_event *rcoll_event_open(const struct rcoll_call_record *call,
                                                       enum rcoll_event_type type)
{
    static _Thread_local int thread;
    if (!thread)
        thread = gettid();
    if (call->kind == RCOLL_CALL_SETUP || rcoll_trace->count++ >= RCOLL_TRACE_EVENTS)
        return NULL;
    struct rcoll_event *event = &rcoll_trace->events[rcoll_trace->count - 1];
    *event = (struct rcoll_event){.call = *call,
                                  .thread = thread,
                                  .type = (uint16_t)type,
                                  .program = (uint16_t)rcoll_record->program.number};
    event->begin = rcoll_now(); /* after any page fault */
    return event;
}

RCOLL_OUT_OF_LINE void rcoll_event_close(struct rcoll_event *event)
{
    event->end = rcoll_now();
}
