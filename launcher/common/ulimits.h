/* Resource limits. The launcher raises its own soft limits, gives ranks the limits that the user set, and
 * names the limit that stands in a job's way. */
#pragma once

#include <sys/resource.h>

/* Raises the soft limits that a launcher can outgrow. Fails if there is no room for that many open files. */
int rcoll_limits_raise(int descriptors);
/* For a child that is about to run another program. */
void rcoll_limits_restore(void);
/* Fails unless the limits on memory leave room for the PMIx server, which crashes if it runs out. */
int rcoll_limits_check_memory(void);

/* These give text to append to a message, or "" if no limit is to blame. They last until the next call. */

/* For a process or thread that could not be started, where the job needs `tasks` of them on this host. */
const char *rcoll_limits_blame_tasks(int tasks);
/* For a process that died of a signal. `usage` is what it had used, or NULL if that is not known. */
const char *rcoll_limits_blame_signal(int number, const struct rusage *usage);
