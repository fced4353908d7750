/* Where a rank runs: on which host, and within which NUMA node and last-level cache. */
#pragma once

#include <sched.h>
#include <stdint.h>

enum { RCOLL_UNCONFINED = -1 };

/* A node or cache is known by its first CPU, or is RCOLL_UNCONFINED if the rank may run outside it. */
struct rcoll_locality {
    int32_t pretend_host, node, cache;
};

/* `folder` is the kernel's description of the CPUs, /sys/devices/system/cpu. */
struct rcoll_locality rcoll_locality_find(const char *folder, const cpu_set_t *cpus);
/* Applies a rank's item of `list`, the text of RCOLL_PRETEND_HOSTS. */
int rcoll_locality_pretend(struct rcoll_locality *locality, const char *list, int rank);
