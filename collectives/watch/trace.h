/* Notes each call in the rank's record and, under rdmarun --trace, on its timeline. */
#pragma once

#include "runtime/job/status.h"

struct rcoll_event *rcoll_event_open(const struct rcoll_act *act, enum rcoll_manner manner);
void rcoll_event_close(struct rcoll_event *event);

/* Returns what rcoll_act_end needs. */
static inline struct rcoll_event *rcoll_act_begin(struct rcoll_act act, enum rcoll_manner manner)
{
    rcoll_record_act(act);
    return __builtin_expect(rcoll_trace != NULL, 0) ? rcoll_event_open(&rcoll_record->last, manner) : NULL;
}

static inline void rcoll_act_end(struct rcoll_event *event)
{
    if (__builtin_expect(event != NULL, 0))
        rcoll_event_close(event);
}
