/* Which RDMA ports a rank should use: a pure function of the ports, a topology and the rank's CPUs. */
#pragma once

#include <hwloc.h>
#include <stdbool.h>

struct rcoll_device_port {
    const char *device;
    int number; /* from 1 */
    bool usable;
    /* The CPUs beside it, for a device that the topology does not list. NULL if unknown. */
    hwloc_const_cpuset_t cpus;
    double gigabits_per_second; /* 0 if unknown */
};

struct rcoll_device_choice {
    int port; /* an index into the ports given */
    int tier; /* 0 for the best ports, 1 for the next best, and so on */
};

/* Lists the usable ports, best first, and returns how many there are or a negative code.
 *
 * Ports under half the best rate are left out. Of the others the nearest are best, and of those the fastest.
 * Ranks are spread round robin over equally good ports, by the position of their CPUs. Ranks that are not
 * bound go by `rank`, their number on the host. Unless `wanted` (the text of RCOLL_DEVICES) is empty, only
 * its ports count, all as best. With a NULL topology, every port is equally near. */
int rcoll_devices_choose(hwloc_topology_t topology, hwloc_const_cpuset_t cpus, int rank, const char *wanted,
                         const struct rcoll_device_port *ports, int count,
                         struct rcoll_device_choice *choices);

/* Whether the text of RCOLL_DEVICES admits a port. */
bool rcoll_devices_admit(const char *wanted, const struct rcoll_device_port *port);
