#include "runtime/base/rlimits.h"

#include "runtime/base/error.h"
#include "runtime/base/numbers.h"
#include "runtime/base/proc.h"

#include <stdint.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

/* A check sees only one step of start-up, so its advice leaves this much for the steps that follow. */
#define HEADROOM_KIB (RCOLL_KIB * RCOLL_KIB)

struct memory_limit {
    int resource;
    const char *name;
    char option; /* of ulimit */
    int field;   /* of /proc/self/statm, from 0 */
};

static const struct memory_limit address_space = {RLIMIT_AS, "address space", 'v', 0};
static const struct memory_limit data_size = {RLIMIT_DATA, "data size", 'd', 5};

static size_t limit_on(int resource)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY ? limit.rlim_cur : SIZE_MAX;
}

static size_t bytes_used(const struct memory_limit *limit)
{
    char line[128];
    char *at = rcoll_read_line("/proc/self/statm", line, sizeof line) ? line : NULL;
    size_t pages = 0;
    for (int field = 0; at && field <= limit->field; field++)
        pages = strtoul(at, &at, 10);
    return pages * (size_t)sysconf(_SC_PAGESIZE);
}

static size_t bytes_left(const struct memory_limit *limit)
{
    size_t most = limit_on(limit->resource);
    return most == SIZE_MAX ? most : most - rcoll_min(most, bytes_used(limit));
}

static int check_limit(const struct memory_limit *limit, size_t bytes, const char *purpose)
{
    if (bytes <= bytes_left(limit))
        return RCOLL_OK;
    return rcoll_fail(RCOLL_ERR_MEMORY,
                      "a rank needs %zu KiB for %s, but the limit on %s is %zu KiB in all; raise it with "
                      "'ulimit -%c %zu'",
                      bytes / RCOLL_KIB, purpose, limit->name, limit_on(limit->resource) / RCOLL_KIB,
                      limit->option, bytes_used(limit) / RCOLL_KIB + bytes / RCOLL_KIB + HEADROOM_KIB);
}

size_t rcoll_address_space_left(void)
{
    return bytes_left(&address_space);
}

size_t rcoll_file_size_limit(void)
{
    return limit_on(RLIMIT_FSIZE);
}

int rcoll_check_address_limit(size_t bytes, const char *purpose)
{
    return check_limit(&address_space, bytes, purpose);
}

int rcoll_check_private_limit(size_t bytes, const char *purpose)
{
    int rc = check_limit(&address_space, bytes, purpose);
    return rc < 0 ? rc : check_limit(&data_size, bytes, purpose);
}

int rcoll_check_file_limit(size_t bytes, size_t ample, const char *purpose)
{
    /* POSIX shells count this limit in blocks of 512 bytes, and bash in KiB. The advice suits both. */
    enum { BLOCK_BYTES = 512 };
    if (bytes <= rcoll_file_size_limit())
        return RCOLL_OK;
    return rcoll_fail(RCOLL_ERR_MEMORY,
                      "a rank needs %zu KiB for %s, but the limit on file size is %zu KiB; raise it with "
                      "'ulimit -f %zu'",
                      rcoll_divide_up(bytes, RCOLL_KIB), purpose, rcoll_file_size_limit() / RCOLL_KIB,
                      rcoll_divide_up(ample, BLOCK_BYTES));
}
