/* Stores each call in the rank's status record and, under rdmarun --trace, in its trace. */
#pragma once

#include "runtime/status/record.h"

struct rcoll_event *rcoll_event_open(const struct rcoll_call_record *call, enum rcoll_event_type type);
void rcoll_event_close(struct rcoll_event *event);

/* For the call that has just been recorded. Returns what rcoll_event_end needs. */
static inline struct rcoll_event *rcoll_event_begin(enum rcoll_event_type type)
{
    return __builtin_expect(rcoll_trace != NULL, 0) ? rcoll_event_open(&rcoll_record->last, type) : NULL;
}

static inline struct rcoll_event *rcoll_call_begin(struct rcoll_call_record call, enum rcoll_event_type type)
{
    rcoll_record_call(call);
    return rcoll_event_begin(type);
}

static inline void rcoll_event_end(struct rcoll_event *event)
{
    if (__builtin_expect(event != NULL, 0))
        rcoll_event_close(event);
}
