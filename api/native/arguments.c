/* The checks of arguments that are too rare or too long to be inline. */
#include "api/native/api.h"

#include <math.h>

int rcoll_check_struct(const void *given, size_t bytes, const char *name)
{
    if (!given)
        return rcoll_fail(RCOLL_ERR_ARGUMENT, "the %s is NULL", name);
    if (*(const size_t *)given != bytes)
        return rcoll_fail(RCOLL_ERR_ARGUMENT, "struct_bytes is %zu, but must be sizeof(%s)",
                          *(const size_t *)given, name);
    return RCOLL_OK;
}

int rcoll_check_timeout(double seconds)
{
    return seconds >= 0 ? RCOLL_OK
                        : rcoll_fail(RCOLL_ERR_ARGUMENT, "the timeout is %g, but must be 0 or more", seconds);
}

int64_t rcoll_timeout_of(double seconds)
{
    const double longest = 1e9; /* thirty years, which leaves room to add to it */
    return (int64_t)ceil(fmin(seconds, longest) * RCOLL_SECOND);
}

int rcoll_bad_count(size_t count, rcoll_type type)
{
    if (rcoll_type_bytes(type) == 0)
        return rcoll_fail(RCOLL_ERR_ARGUMENT, "the type is %d, which is no rcoll_type", (int)type);
    return rcoll_fail(RCOLL_ERR_ARGUMENT, "the count is %zu, but at most %zu of %s are allowed", count,
                      RCOLL_MOST_BYTES / rcoll_type_bytes(type), rcoll_type_name(type));
}
