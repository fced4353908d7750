#pragma once

#include <stdint.h>
#include <time.h>

#define RCOLL_MICROSECOND INT64_C(1000)
#define RCOLL_MILLISECOND INT64_C(1000000)
#define RCOLL_SECOND INT64_C(1000000000)

/* Monotonic nanoseconds. */
static inline int64_t rcoll_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * RCOLL_SECOND + now.tv_nsec;
}
