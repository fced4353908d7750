/* An error's message is written once, where the error is first seen. Each thread keeps its latest message,
 * for the caller to show. */
#pragma once

#include "rcoll.h"

#include <stdio.h>

enum { RCOLL_MESSAGE_BYTES = 512 };

/* Records the message and returns `code`. "%m" gives errno's meaning, and an argument may be
 * rcoll_error_message(), to add context to an error from below. */
__attribute__((cold, format(printf, 2, 3))) int rcoll_fail(int code, const char *format, ...);

/* Prints one line on standard error, unless RCOLL_QUIET is set. */
__attribute__((cold, format(printf, 1, 2))) void rcoll_notice(const char *format, ...);

/* Words to add to a failed allocation's message if the shell limits memory, and otherwise "". */
const char *rcoll_memory_advice(void);

static inline int rcoll_out_of_memory(void)
{
    rcoll_fail(RCOLL_ERR_MEMORY, "out of memory%s", rcoll_memory_advice());
    return RCOLL_ERR_MEMORY;
}
