/* Divides the CPUs that this process may use among a host's ranks. */
#pragma once

#include "launcher/common/job.h"

#include <hwloc.h>

/* Returns NULL if the system shows no topology. Call it before any other use of hwloc. */
hwloc_topology_t rcoll_topology_load(void);
/* Drops the CPUs that are not in the binding's list, if it has one. */
int rcoll_topology_restrict(hwloc_topology_t topology, const struct binding *binding);
/* Counts the objects of a level that hold a CPU. A level that the host lacks counts as the whole host. */
int rcoll_topology_count(hwloc_topology_t topology, enum level level);

/* Restricts the topology, and gives a set of CPUs for each rank of the host, or NULL if the ranks are to
 * stay unbound. Fails if the host lacks what the job's binding asks for. */
int rcoll_binding_plan(hwloc_topology_t topology, const struct job *job, int host, hwloc_cpuset_t **sets);
void rcoll_binding_free(hwloc_cpuset_t *sets, int ranks);

/* What the binding counts as one CPU. */
static inline enum level rcoll_binding_unit(const struct binding *binding)
{
    return binding->threads_as_cpus ? LEVEL_THREAD : LEVEL_CORE;
}
