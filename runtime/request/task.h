/* A task is a request whose work an outer layer does, in steps. Between two steps it waits for other
 * requests, and a stall notice then shows the one that is running. */
#pragma once

#include "runtime/request/request.h"

/* Makes a running task. NULL if memory ran out. */
rcoll_request *rcoll_task_new(rcoll_comm *self, const char *name);
/* Whether it is a running task that has no next step so far. */
bool rcoll_task_is_open(const rcoll_request *request);
void rcoll_task_schedule(rcoll_request *request, rcoll_request *const *awaited, size_t count,
                         void (*step)(void *context), void *context);
