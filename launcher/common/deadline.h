/* Timers that do not count the time for which the job is stopped, whether by Ctrl-Z, a debugger or a batch
 * system. Every limit that can end a job or give up on something uses one. */
#pragma once

#include <event2/event.h>
#include <stdbool.h>
#include <stdint.h>

struct deadline;

struct deadline *rcoll_deadline_new(struct event_base *loop, void (*on_expiry)(void *context), void *context);
/* Replaces any earlier setting. */
void rcoll_deadline_set(struct deadline *deadline, int64_t milliseconds);
void rcoll_deadline_cancel(struct deadline *deadline);
bool rcoll_deadline_pending(const struct deadline *deadline);

/* The deadlines' clock, in nanoseconds. It is only exact while some deadline is pending. */
int64_t rcoll_deadline_clock(void);
/* Holds the clock, for an agent that runs on while its ranks are suspended. */
void rcoll_deadline_pause(bool paused);
