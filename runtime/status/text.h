/* Calls and communicators in words. The launcher uses these too, so they need no job. */
#pragma once

#include "runtime/status/record.h"

/* Any other context is its maker's rank plus one, above that rank's count of them. */
enum { RCOLL_WORLD_CONTEXT, RCOLL_SELF_CONTEXT, RCOLL_CONTEXT_COUNTER_BITS = 40 };

/* Returned by value, so that several can be the arguments of one printf. */
struct rcoll_text {
    char text[192];
};

/* The name, unless that is NULL or empty. Otherwise something like "world" or "communicator 0.3". */
struct rcoll_text rcoll_context_text(uint64_t context, const struct rcoll_name *name);
/* Such as "iallreduce". */
struct rcoll_text rcoll_call_name(const struct rcoll_call_record *call);
/* Such as "allreduce(37 x int32, sum), call 5 on world". */
struct rcoll_text rcoll_call_text(const struct rcoll_call_record *call);
/* Whether its number tells it from the communicator's other calls; the runs of a persistent one share it. */
bool rcoll_call_is_numbered(const struct rcoll_call_record *call);
