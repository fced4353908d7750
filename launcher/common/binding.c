/* Binding takes three steps. The ranks are mapped to objects: by default to the host as a whole, or else to
 * its packages, NUMA nodes or caches. Each object's CPUs are then divided among its ranks, evenly or in runs
 * of a fixed length. Last, each rank's set is changed to the level that it is to be bound to, if any. */
#include "launcher/common/binding.h"

#include "runtime/base/error.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const struct {
    hwloc_obj_type_t type;
    const char *plural;
} levels[] = {
    [LEVEL_UNSET] = {HWLOC_OBJ_MACHINE, "hosts"},      [LEVEL_THREAD] = {HWLOC_OBJ_PU, "hardware threads"},
    [LEVEL_CORE] = {HWLOC_OBJ_CORE, "cores"},          [LEVEL_L1] = {HWLOC_OBJ_L1CACHE, "L1 caches"},
    [LEVEL_L2] = {HWLOC_OBJ_L2CACHE, "L2 caches"},     [LEVEL_L3] = {HWLOC_OBJ_L3CACHE, "L3 caches"},
    [LEVEL_NUMA] = {HWLOC_OBJ_NUMANODE, "NUMA nodes"}, [LEVEL_PACKAGE] = {HWLOC_OBJ_PACKAGE, "sockets"},
    [LEVEL_HOST] = {HWLOC_OBJ_MACHINE, "hosts"},
};

hwloc_topology_t rcoll_topology_load(void)
{
    /* The plugins only find devices. They take milliseconds to load, and one looks for X displays. */
    setenv("HWLOC_PLUGINS_PATH", "/dev/null", 1);

    hwloc_topology_t topology;
    if (hwloc_topology_init(&topology) != 0)
        return NULL;
    /* "x86" visits every CPU in turn, to learn nothing that Linux does not tell. But in a chroot with no
     * /sys, "linux" only prints a complaint. */
    bool has_sysfs = access("/sys/devices/system/cpu", F_OK) == 0;
    hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST,
                                  has_sysfs ? "x86" : "linux");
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

/* The object of a level that holds a hardware thread. NUMA nodes hang beside the tree, so each is
 * represented by the object that it is attached to. A thread with no core above it counts as a core. */
static hwloc_obj_t holder(hwloc_obj_t thread, enum level level)
{
    hwloc_obj_t object = thread;
    for (; object->parent; object = object->parent)
        if (level == LEVEL_NUMA ? object->memory_arity > 0 : object->type == levels[level].type)
            return object;
    return level == LEVEL_CORE ? thread : object;
}

static hwloc_obj_t first_thread(hwloc_topology_t topology, hwloc_const_cpuset_t set)
{
    return hwloc_get_next_obj_inside_cpuset_by_type(topology, set, HWLOC_OBJ_PU, NULL);
}

struct objects {
    hwloc_obj_t *items;
    int count;
};

/* The objects of a level that hold a CPU, in the order of the tree. The caller frees the items. */
static struct objects list_objects(hwloc_topology_t topology, enum level level)
{
    int threads = hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_PU);
    struct objects list = {rcoll_zeroed((size_t)threads, sizeof(hwloc_obj_t)), 0};
    for (int i = 0; i < threads; i++) {
        hwloc_obj_t object = holder(hwloc_get_obj_by_type(topology, HWLOC_OBJ_PU, (unsigned)i), level);
        if (list.count == 0 || list.items[list.count - 1] != object)
            list.items[list.count++] = object;
    }
    return list;
}

int rcoll_topology_count(hwloc_topology_t topology, enum level level)
{
    struct objects list = list_objects(topology, level);
    free(list.items);
    return list.count;
}

int rcoll_topology_restrict(hwloc_topology_t topology, const struct binding *binding)
{
    if (!binding->cpu_list)
        return RCOLL_OK;
    enum level unit = rcoll_binding_unit(binding);
    struct objects cpus = list_objects(topology, unit);
    hwloc_bitmap_t indexes = rcoll_need(hwloc_bitmap_alloc());
    hwloc_cpuset_t kept = rcoll_need(hwloc_bitmap_alloc());
    hwloc_bitmap_list_sscanf(indexes, binding->cpu_list);
    for (int i = 0; i < cpus.count; i++)
        if (hwloc_bitmap_isset(indexes, (unsigned)i))
            hwloc_bitmap_or(kept, kept, cpus.items[i]->cpuset);

    int rc = RCOLL_OK;
    if (hwloc_bitmap_last(indexes) >= cpus.count || hwloc_topology_restrict(topology, kept, 0) != 0)
        rc = rcoll_fail(RCOLL_ERR_ARGUMENT, "--cpu-set is '%.80s', but the %s are numbered from 0 to %d",
                        binding->cpu_list, levels[unit].plural, cpus.count - 1);
    hwloc_bitmap_free(kept);
    hwloc_bitmap_free(indexes);
    free(cpus.items);
    return rc;
}

/* Counts the cores or the hardware threads in an object. Part of a core counts as one core. */
// NOLINTNEXTLINE(misc-no-recursion)
static int count_in(hwloc_obj_t object, enum level unit)
{
    if (unit == LEVEL_THREAD)
        return hwloc_bitmap_weight(object->cpuset);
    if (object->type == HWLOC_OBJ_CORE || object->type == HWLOC_OBJ_PU)
        return !hwloc_bitmap_iszero(object->cpuset);
    int count = 0;
    for (hwloc_obj_t child = object->first_child; child; child = child->next_sibling)
        count += count_in(child, unit);
    return count;
}

static int scale_up(int value, int part, int whole)
{
    return (int)(((int64_t)value * part + whole - 1) / whole);
}

/* Divides an object among ranks along the tree, so that no share straddles a cache or a NUMA node without
 * need. Every core gets a rank before any gets a second. hwloc_distrib does not promise that, because it
 * weighs by hardware threads, and cores can differ in how many of those they have or may use. */
// NOLINTNEXTLINE(misc-no-recursion)
static void share_evenly(hwloc_obj_t object, hwloc_cpuset_t *sets, int ranks)
{
    if (ranks == 1 || object->arity == 0) {
        for (int i = 0; i < ranks; i++)
            hwloc_bitmap_copy(sets[i], object->cpuset);
        return;
    }
    int cores = count_in(object, LEVEL_CORE);
    int threads = count_in(object, LEVEL_THREAD);
    assert(0 < cores && cores <= threads);
    int cores_so_far = 0;
    int threads_so_far = 0;
    int placed = 0;
    for (hwloc_obj_t child = object->first_child; child; child = child->next_sibling) {
        cores_so_far += count_in(child, LEVEL_CORE);
        threads_so_far += count_in(child, LEVEL_THREAD);
        int due;
        if (object->type == HWLOC_OBJ_CORE || ranks >= threads)
            due = scale_up(ranks, threads_so_far, threads);
        else if (ranks <= cores)
            due = scale_up(ranks, cores_so_far, cores);
        else
            due = cores_so_far + scale_up(ranks - cores, threads_so_far - cores_so_far, threads - cores);

        if (due > placed)
            share_evenly(child, sets + placed, due - placed);
        else if (placed > 0)
            hwloc_bitmap_or(sets[placed - 1], sets[placed - 1], child->cpuset);
        placed = due;
    }
}

/* Gives each rank the next run of CPUs in the object, and starts again if they run out. */
static void share_in_runs(hwloc_topology_t topology, const struct binding *binding, hwloc_obj_t object,
                          hwloc_cpuset_t *sets, int ranks)
{
    hwloc_obj_t thread = NULL;
    int run = count_in(object, rcoll_binding_unit(binding));
    run = binding->cpus_per_rank < run ? binding->cpus_per_rank : run;
    for (int i = 0; i < ranks * run; i++) {
        if (!thread || !hwloc_bitmap_isset(object->cpuset, thread->os_index))
            thread = first_thread(topology, object->cpuset);
        hwloc_const_cpuset_t cpu = holder(thread, rcoll_binding_unit(binding))->cpuset;
        hwloc_bitmap_or(sets[i / run], sets[i / run], cpu);
        while (thread && hwloc_bitmap_isset(cpu, thread->os_index))
            thread = thread->next_cousin;
    }
}

/* How many ranks fit in an object if no two may share a core, or a hardware thread. */
static int capacity_of(hwloc_obj_t object, const struct binding *binding, enum level unit)
{
    return count_in(object, unit) / (binding->cpus_per_rank ? binding->cpus_per_rank : 1);
}

/* Objects take one rank each, round and round, until they are full. With LEVEL_UNSET they never are.
 * Returns how many ranks are left. */
static int round_robin(const struct objects *objects, const struct binding *binding, enum level unit,
                       int *taken, int left)
{
    for (int before = 0; left > 0 && left != before;) {
        before = left;
        for (int i = 0; i < objects->count && left > 0; i++)
            if (unit == LEVEL_UNSET || taken[i] < capacity_of(objects->items[i], binding, unit)) {
                taken[i]++;
                left--;
            }
    }
    return left;
}

/* Decides how many ranks each object takes. */
static int distribute(const struct objects *objects, const struct binding *binding, int ranks, int *taken)
{
    enum level unit = rcoll_binding_unit(binding);
    int left = ranks;
    if (binding->ranks_per_object) {
        if (ranks > (int64_t)binding->ranks_per_object * objects->count)
            return rcoll_fail(RCOLL_ERR_ARGUMENT, "%d ranks do not fit on %d %s at %d for each", ranks,
                              objects->count, levels[binding->map_by].plural, binding->ranks_per_object);
        for (int i = 0; i < objects->count; i++) {
            taken[i] = left < binding->ranks_per_object ? left : binding->ranks_per_object;
            if (binding->cpus_per_rank && !binding->overload &&
                taken[i] > capacity_of(objects->items[i], binding, unit))
                break;
            left -= taken[i];
        }
    } else if (binding->cpus_per_rank) {
        left = round_robin(objects, binding, unit, taken, left);
        if (binding->overload)
            left = round_robin(objects, binding, LEVEL_UNSET, taken, left);
    } else if (objects->count == 1) {
        taken[0] = ranks;
        left = 0;
    } else {
        left = round_robin(objects, binding, LEVEL_CORE, taken, left);
        left = round_robin(objects, binding, LEVEL_THREAD, taken, left);
        left = round_robin(objects, binding, LEVEL_UNSET, taken, left);
    }
    if (left > 0)
        return rcoll_fail(RCOLL_ERR_ARGUMENT, "%d ranks are to have %d %s each, but only %d fit", ranks,
                          binding->cpus_per_rank, levels[unit].plural, ranks - left);
    return RCOLL_OK;
}

/* The sets lie object by object. This reorders them, so that successive ranks go round the objects. */
static void interleave(hwloc_cpuset_t *sets, int ranks, const int *taken, int objects)
{
    hwloc_cpuset_t *by_object = rcoll_zeroed((size_t)ranks, sizeof(hwloc_cpuset_t));
    memcpy(by_object, sets, (size_t)ranks * sizeof(hwloc_cpuset_t));
    for (int round = 0, rank = 0; rank < ranks; round++)
        for (int i = 0, first = 0; i < objects; first += taken[i++])
            if (round < taken[i])
                sets[rank++] = by_object[first + round];
    free(by_object);
}

static int divide(hwloc_topology_t topology, const struct binding *binding, hwloc_cpuset_t *sets, int ranks)
{
    struct objects objects = list_objects(topology, binding->map_by);
    int *taken = rcoll_zeroed((size_t)objects.count, sizeof *taken);
    int rc = distribute(&objects, binding, ranks, taken);
    for (int i = 0, first = 0; i < objects.count && first < ranks && rc == RCOLL_OK; first += taken[i++]) {
        if (binding->cpus_per_rank)
            share_in_runs(topology, binding, objects.items[i], sets + first, taken[i]);
        else
            share_evenly(objects.items[i], sets + first, taken[i]);
    }
    if (rc == RCOLL_OK && !binding->consecutive)
        interleave(sets, ranks, taken, objects.count);
    free(taken);
    free(objects.items);
    return rc;
}

/* An even share becomes the object that holds its first CPU. A run of CPUs is kept whole. */
static void bind_to_level(hwloc_topology_t topology, const struct binding *binding, hwloc_cpuset_t set)
{
    hwloc_obj_t thread = first_thread(topology, set);
    if (!binding->cpus_per_rank) {
        hwloc_bitmap_copy(set, holder(thread, binding->bind_to)->cpuset);
        return;
    }
    for (; thread; thread = thread->next_cousin)
        if (hwloc_bitmap_isset(set, thread->os_index))
            hwloc_bitmap_or(set, set, holder(thread, binding->bind_to)->cpuset);
}

int rcoll_binding_plan(hwloc_topology_t topology, const struct job *job, int host, hwloc_cpuset_t **sets)
{
    const struct binding *binding = &job->binding;
    int ranks = rcoll_job_ranks_on(job, host);
    *sets = NULL;
    if (!topology)
        return RCOLL_OK;
    int rc = rcoll_topology_restrict(topology, binding);
    if (rc < 0)
        return rc;

    int objects = binding->objects_per_host ? rcoll_topology_count(topology, binding->map_by) : 0;
    if (objects != binding->objects_per_host)
        return rcoll_fail(RCOLL_ERR_ARGUMENT,
                          "the ranks were counted for hosts with %d %s, but this one has %d; give their "
                          "number with --ppn",
                          binding->objects_per_host, levels[binding->map_by].plural, objects);

    /* The kernel spreads ranks that outnumber the CPUs better than a fixed choice can. */
    bool automatic = binding->bind_to == LEVEL_UNSET && !binding->cpus_per_rank;
    bool unbound = binding->bind_to == LEVEL_HOST ||
                   (automatic && ranks > hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_PU));
    if (unbound && !binding->cpu_list)
        return RCOLL_OK;

    hwloc_cpuset_t *planned = rcoll_zeroed((size_t)ranks, sizeof(hwloc_cpuset_t));
    for (int i = 0; i < ranks; i++)
        planned[i] = rcoll_need(unbound ? hwloc_bitmap_dup(hwloc_topology_get_topology_cpuset(topology))
                                        : hwloc_bitmap_alloc());
    if (!unbound && (rc = divide(topology, binding, planned, ranks)) < 0) {
        rcoll_binding_free(planned, ranks);
        return rc;
    }
    for (int i = 0; i < ranks && !unbound && binding->bind_to != LEVEL_UNSET; i++)
        bind_to_level(topology, binding, planned[i]);
    *sets = planned;
    return RCOLL_OK;
}

void rcoll_binding_free(hwloc_cpuset_t *sets, int ranks)
{
    for (int i = 0; sets && i < ranks; i++)
        hwloc_bitmap_free(sets[i]);
    free(sets);
}
