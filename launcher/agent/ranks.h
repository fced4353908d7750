/* Starts, signals and reaps this host's ranks. */
#pragma once

#include <hwloc.h>

/* `cpus` has a set for each rank, or is NULL. */
int rcoll_ranks_start(const hwloc_cpuset_t *cpus);
/* Signals each rank's process group, as a terminal would. */
void rcoll_ranks_signal(int number);
/* Signals only those processes of the ranks that catch or block the signal, so that it kills none. */
void rcoll_ranks_signal_expectant(int number);
/* As rcoll_ranks_signal, and notes that what becomes of the ranks from now on is our doing. */
void rcoll_ranks_stop(int number);
void rcoll_ranks_reap(void);
