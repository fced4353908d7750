/* Starts, signals and reaps this host's ranks. */
#pragma once

#include <hwloc.h>
#include <stdbool.h>

/* `cpus` has a set for each rank, or is NULL. */
int rcoll_ranks_start(const hwloc_cpuset_t *cpus);
/* Signals each rank's process group, as a terminal would, including children that have outlived the rank. */
void rcoll_ranks_signal(int number);
/* Tells the ranks to stop, and notes that they are not to blame for how they end. Only SIGKILL reaches every
 * process at once. Other signals spare filters (see filters.h) and the processes of a failed rank. */
void rcoll_ranks_stop(int number);
/* Returns false for a rank of another host. */
bool rcoll_ranks_kill(int number);
void rcoll_ranks_reap(void);
