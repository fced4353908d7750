#include "launcher/binding.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

hwloc_topology_t rcoll_topology_load(void)
{
    /* The plugins only find devices. They take milliseconds to load, and one looks for X displays. */
    setenv("HWLOC_PLUGINS_PATH", "/dev/null", 1);

    hwloc_topology_t topology;
    if (hwloc_topology_init(&topology) != 0)
        return NULL;
#if HWLOC_API_VERSION >= 0x20100
    /* "x86" visits every CPU in turn, to learn nothing that Linux does not tell. But in a chroot with no
     * /sys, "linux" only prints a complaint. */
    bool has_sysfs = access("/sys/devices/system/cpu", F_OK) == 0;
    hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST,
                                  has_sysfs ? "x86" : "linux");
#endif
    if (hwloc_topology_load(topology) != 0) {
        hwloc_topology_destroy(topology);
        return NULL;
    }
    hwloc_cpuset_t allowed = rcoll_need(hwloc_bitmap_alloc());
    if (hwloc_get_cpubind(topology, allowed, HWLOC_CPUBIND_THREAD) == 0)
        hwloc_topology_restrict(topology, allowed, 0);
    hwloc_bitmap_free(allowed);
    return topology;
}

static int core_depth(hwloc_topology_t topology)
{
    return hwloc_get_type_or_below_depth(topology, HWLOC_OBJ_CORE);
}

int rcoll_topology_cores(hwloc_topology_t topology)
{
    return (int)hwloc_get_nbobjs_by_depth(topology, core_depth(topology));
}

/* Replaces a set by the object at this depth that holds its first CPU. */
static void take_first(hwloc_topology_t topology, int depth, hwloc_cpuset_t set)
{
    hwloc_bitmap_singlify(set);
    hwloc_obj_t object = hwloc_get_next_obj_covering_cpuset_by_depth(topology, set, depth, NULL);
    if (object)
        hwloc_bitmap_copy(set, object->cpuset);
}

hwloc_cpuset_t *rcoll_binding_divide(hwloc_topology_t topology, const struct job *job, int host)
{
    enum binding binding = job->binding;
    int ranks = rcoll_job_ranks_on(job, host);
    if (!topology || binding == BIND_NONE)
        return NULL;
    if (binding == BIND_AUTO && ranks > hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_PU))
        return NULL;

    /* Hardware threads are parted only when there are too few cores. */
    int cores = rcoll_topology_cores(topology);
    int deepest = ranks <= cores ? core_depth(topology) : INT_MAX;
    hwloc_obj_t root = hwloc_get_root_obj(topology);
    hwloc_cpuset_t *sets = rcoll_zeroed((size_t)ranks, sizeof(hwloc_cpuset_t));
    hwloc_distrib(topology, &root, 1, sets, (unsigned)ranks, deepest, 0);

    for (int i = 0; i < ranks && binding != BIND_AUTO; i++)
        take_first(topology, binding == BIND_CORE ? core_depth(topology) : HWLOC_TYPE_DEPTH_NUMANODE,
                   sets[i]);
    return sets;
}

void rcoll_binding_free(hwloc_cpuset_t *sets, int ranks)
{
    for (int i = 0; sets && i < ranks; i++)
        hwloc_bitmap_free(sets[i]);
    free(sets);
}
