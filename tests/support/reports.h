/* For rank programs that look at what the library reports: its error message and its counters. */
#pragma once

#include "rcoll_ext.h"
#include "tests/support/check.h"

#include <string.h>

static inline void check_message(const char *file, int line, const char *words)
{
    const char *message = rcoll_error_message();
    if (!strstr(message, words) || strchr(message, '\n'))
        check_failed(file, line, "the message is '%s', which is not one line with '%s'", message, words);
}

/* As CHECK_FAILS, for an error whose message must be one line that has `words` in it. */
#define CHECK_REFUSED(call, code, words) (CHECK_FAILS(call, code), check_message(__FILE__, __LINE__, words))
#define CHECK_BAD(call, words) CHECK_REFUSED(call, RCOLL_ERR_ARGUMENT, words)

/* Reading a counter neither moves data nor counts as a call. */
static inline uint64_t counter(const char *name)
{
    uint64_t value;
    const char *found;
    for (size_t i = 0; (found = rcoll_counter(i, &value)); i++)
        if (strcmp(found, name) == 0)
            return value;
    check_failed(__FILE__, __LINE__, "there is no counter called %s", name);
}
