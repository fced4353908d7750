/* Which RDMA ports a rank should use: a pure function of a topology and the rank's CPUs. */
#pragma once

#include <hwloc.h>
#include <stdbool.h>

struct rcoll_device_port {
    const char *device;
    int number; /* from 1 */
    bool usable;
    /* The CPUs beside it, for a device that the topology does not list. NULL if unknown. */
    hwloc_const_cpuset_t cpus;
};

struct rcoll_device_choice {
    int port; /* an index into the ports given */
    int tier; /* 0 for the nearest ports, 1 for the next nearest, and so on */
};

/* Lists the usable ports, best first, and returns how many there are or a negative code.
 *
 * Ranks are spread round robin over equally near ports, by the position of their CPUs. Ranks that are not
 * bound go by `rank`, their number on the host. Unless `wanted` (the text of RCOLL_DEVICES) is empty, only
 * its ports count, all as nearest. With a NULL topology, every port is equally near. */
int rcoll_devices_choose(hwloc_topology_t topology, hwloc_const_cpuset_t cpus, int rank, const char *wanted,
                         const struct rcoll_device_port *ports, int count,
                         struct rcoll_device_choice *choices);

/* Whether the text of RCOLL_DEVICES admits a port. */
bool rcoll_devices_admit(const char *wanted, const struct rcoll_device_port *port);
