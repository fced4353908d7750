/* Divides the CPUs that this process may use among a host's ranks. */
#pragma once

#include "launcher/job.h"

#include <hwloc.h>

/* Returns NULL if the system shows no topology. Call it before any other use of hwloc. */
hwloc_topology_t rcoll_topology_load(void);
int rcoll_topology_cores(hwloc_topology_t topology);

/* Returns a set of CPUs for each rank of the host, or NULL if they are to stay unbound. */
hwloc_cpuset_t *rcoll_binding_divide(hwloc_topology_t topology, const struct job *job, int host);
void rcoll_binding_free(hwloc_cpuset_t *sets, int ranks);
