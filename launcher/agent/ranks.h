/* Starts, signals and reaps this host's ranks. */
#pragma once

#include <hwloc.h>

/* `cpus` has a set for each rank, or is NULL. */
int rcoll_ranks_start(const hwloc_cpuset_t *cpus);
/* Signals each rank's process group, as a terminal would. */
void rcoll_ranks_signal(int number);
/* The same, and notes that what becomes of the ranks from now on is our doing. */
void rcoll_ranks_stop(int number);
void rcoll_ranks_reap(void);
