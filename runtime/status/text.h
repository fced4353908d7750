/* Calls and communicators in words. The launcher uses these too, so they need no job. */
#pragma once

#include "runtime/status/record.h"

/* The id of any other context has two parts: the rank that allocated it, plus one, in the high bits, and that
 * rank's counter in the low bits. */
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
/* Whether the call's number is unique on its communicator. All starts of a persistent collective share one.
 */
bool rcoll_call_is_numbered(const struct rcoll_call_record *call);
