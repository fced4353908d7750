#include "runtime/base/error.h"

#include "runtime/base/settings.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

static _Thread_local char latest[RCOLL_MESSAGE_BYTES];

const char *rcoll_error_message(void)
{
    return latest;
}

int rcoll_fail(int code, const char *format, ...)
{
    char text[sizeof latest]; /* an argument may be `latest` itself */
    int cause = errno;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    memcpy(latest, text, strlen(text) + 1);
    errno = cause;
    return code;
}

static bool is_limited(int resource)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
}

const char *rcoll_memory_advice(void)
{
    if (is_limited(RLIMIT_AS) && is_limited(RLIMIT_DATA))
        return "; lift the limits on memory with 'ulimit -v unlimited' and 'ulimit -d unlimited'";
    if (is_limited(RLIMIT_AS))
        return "; lift the limit on address space with 'ulimit -v unlimited'";
    return is_limited(RLIMIT_DATA) ? "; lift the limit on data size with 'ulimit -d unlimited'" : "";
}

void rcoll_notice(const char *format, ...)
{
    if (rcoll_settings.quiet)
        return;
    char text[4 * RCOLL_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "rcoll: %s\n", text);
}
