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

/* Nanoseconds of CPU time, on a thread's or a process's clock. Reading it is a system call. */
static inline int64_t rcoll_cpu_time(clockid_t clock)
{
    struct timespec used;
    clock_gettime(clock, &used);
    return used.tv_sec * RCOLL_SECOND + used.tv_nsec;
}

/* The clock for deadlines: nanoseconds that stand still while the process is stopped, as by Ctrl-Z or a
 * debugger. With no signal handler, a stop shows only as a gap between two readings, so any gap counts as
 * RCOLL_LONGEST_SLEEP at most. A loop that waits for a deadline must therefore not sleep for longer than that
 * at a time. The caller holds the library's lock. The result is never 0. */
int64_t rcoll_running_time(void);
#define RCOLL_LONGEST_SLEEP (250 * RCOLL_MILLISECOND)
