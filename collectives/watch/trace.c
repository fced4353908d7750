#include "collectives/watch/trace.h"

#include "runtime/base/clock.h"

#include <unistd.h>

struct rcoll_event *rcoll_event_open(const struct rcoll_act *act, enum rcoll_manner manner)
{
    static _Thread_local int thread;
    if (!thread)
        thread = gettid();
    if (act->kind == RCOLL_ACT_SETUP || rcoll_trace->count++ >= RCOLL_TRACE_EVENTS)
        return NULL;
    struct rcoll_event *event = &rcoll_trace->events[rcoll_trace->count - 1];
    *event = (struct rcoll_event){.act = *act,
                                  .thread = thread,
                                  .manner = (uint16_t)manner,
                                  .program = (uint16_t)rcoll_record->turn.number};
    event->begin = rcoll_now(); /* after any page fault */
    return event;
}

void rcoll_event_close(struct rcoll_event *event)
{
    event->end = rcoll_now();
}
