/* MPI_Comm_split_type and MPI_Get_hw_resource_info. A rank is *within* a package, cache or other part of its
 * host if all the CPUs that its threads may run on belong to that part. */
#include "api/mpi/comm/group.h"
#include "api/mpi/comm/management.h"
#include "api/mpi/core/info.h"

#include <hwloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define PROVIDER "hwloc://"
#define RESOURCE_KEY "mpi_hw_resource_type"

/* Roughly from the largest part to the smallest. The true order differs between processors. */
static const struct {
    hwloc_obj_type_t type;
    const char *name;
} levels[] = {
    {HWLOC_OBJ_MACHINE, PROVIDER "Machine"},
    {HWLOC_OBJ_PACKAGE, PROVIDER "Package"},
    {HWLOC_OBJ_NUMANODE, PROVIDER "NUMANode"},
    {HWLOC_OBJ_DIE, PROVIDER "Die"},
    {HWLOC_OBJ_L3CACHE, PROVIDER "L3Cache"},
    {HWLOC_OBJ_CORE, PROVIDER "Core"},
    {HWLOC_OBJ_L2CACHE, PROVIDER "L2Cache"},
    {HWLOC_OBJ_L1CACHE, PROVIDER "L1Cache"},
    {HWLOC_OBJ_PU, PROVIDER "PU"},
};

enum { HOST_LEVEL = 0, LEVELS = LENGTH(levels), NONE = -1 };

/* For each level, the index of the part that a rank is within, or NONE. */
struct place {
    int part[LEVELS];
};

/* ---- Where this rank is ---- */

/* It is read from thousands of files on a large host, so only when a program needs it, and only once. */
static hwloc_topology_t topology;

static void load_topology(void)
{
    hwloc_topology_t made;
    if (hwloc_topology_init(&made) != 0)
        return;
    /* Ranks in different cgroups must number the parts alike. */
    hwloc_topology_set_flags(made, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
    /* "x86" would move the calling thread to every CPU in turn. */
    hwloc_topology_set_components(made, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
    if (hwloc_topology_load(made) == 0)
        topology = made;
    else
        hwloc_topology_destroy(made);
}

/* NUMA nodes may overlap, as when memory on an expansion card is local to all CPUs. The smallest counts. */
static int part_holding(hwloc_obj_type_t type, hwloc_const_cpuset_t cpus)
{
    hwloc_obj_t best = NULL;
    for (hwloc_obj_t part = NULL; (part = hwloc_get_next_obj_by_type(topology, type, part));)
        if (hwloc_bitmap_isincluded(cpus, part->cpuset) &&
            (!best || hwloc_bitmap_weight(part->cpuset) < hwloc_bitmap_weight(best->cpuset)))
            best = part;
    return best ? (int)best->logical_index : NONE;
}

static struct place nowhere(void)
{
    struct place place;
    for (int level = 0; level < LEVELS; level++)
        place.part[level] = NONE;
    return place;
}

/* If hwloc fails, the rank is within its host alone. */
static struct place find_place(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_topology);
    struct place place = nowhere();
    hwloc_cpuset_t cpus = topology ? hwloc_bitmap_alloc() : NULL;
    if (cpus && hwloc_get_cpubind(topology, cpus, HWLOC_CPUBIND_PROCESS) == 0 && !hwloc_bitmap_iszero(cpus))
        for (int level = 0; level < LEVELS; level++)
            place.part[level] = part_holding(levels[level].type, cpus);
    hwloc_bitmap_free(cpus);
    place.part[HOST_LEVEL] = 0;
    return place;
}

ENTRY(MPI_Get_hw_resource_info, MPI_Info *hw_info)
{
    if (!NOT_NULL(hw_info))
        return RAISE(NO_COMM);
    struct place place = find_place();
    const char *pairs[2 * LEVELS + 1] = {0};
    for (int level = 0, count = 0; level < LEVELS; level++) {
        if (level != HOST_LEVEL && !(topology && hwloc_get_nbobjs_by_type(topology, levels[level].type) > 0))
            continue;
        pairs[count++] = levels[level].name;
        pairs[count++] = place.part[level] == NONE ? "false" : "true";
    }
    return CHECKED(NO_COMM, rcoll_mpi_info_from(pairs, hw_info));
}

/* ---- Splitting ---- */

/* Besides our own names, this takes hwloc's other words, such as "socket", and MPICH's "hwthread". */
static int level_named(const char *name)
{
    if (strcmp(name, "mpi_shared_memory") == 0)
        return HOST_LEVEL;
    if (strncmp(name, PROVIDER, strlen(PROVIDER)) == 0)
        name += strlen(PROVIDER);
    hwloc_obj_type_t type = HWLOC_OBJ_PU;
    if (strcasecmp(name, "hwthread") != 0 && hwloc_type_sscanf(name, &type, NULL, 0) != 0)
        return NONE;
    for (int level = 0; level < LEVELS; level++)
        if (levels[level].type == type)
            return level;
    return NONE;
}

static int level_asked_for(int split_type, MPI_Info info)
{
    char name[MPI_MAX_INFO_VAL + 1];
    if (split_type == MPI_COMM_TYPE_SHARED)
        return HOST_LEVEL;
    bool guided = split_type == MPI_COMM_TYPE_HW_GUIDED || split_type == MPI_COMM_TYPE_RESOURCE_GUIDED;
    return guided && rcoll_mpi_info_hint(info, RESOURCE_KEY, name) ? level_named(name) : NONE;
}

/* The first of the places that is in the same part as number `index`. */
static int first_within(const struct place *places, int index, int level)
{
    int first = 0;
    while (places[first].part[level] != places[index].part[level])
        first++;
    return first;
}

/* Of the levels that divide the ranks of one host, the one that leaves the fewest ranks out, and then the one
 * with the fewest parts. */
static int choose_level(const struct place *places, int count)
{
    int best = NONE, most_placed = 0, fewest_parts = 0;
    for (int level = 0; level < LEVELS; level++) {
        int placed = 0, parts = 0;
        for (int i = 0; i < count; i++) {
            placed += places[i].part[level] != NONE;
            parts += places[i].part[level] != NONE && first_within(places, i, level) == i;
        }
        bool divides = parts > 1 || placed < count;
        if (divides && (placed > most_placed || (placed == most_placed && parts < fewest_parts))) {
            best = level;
            most_placed = placed;
            fewest_parts = parts;
        }
    }
    return best;
}

/* Collective over the ranks of `host`. An unguided split sets *level. The colour is the world rank of the
 * part's first rank, so it differs between hosts. */
static bool color_by_hardware(rcoll_comm *host, bool unguided, int *level, int *color)
{
    int count = rcoll_size(host), me = rcoll_rank(host);
    struct place *places = rcoll_mpi_allocate((size_t)count, sizeof *places);
    if (!places)
        return false;
    places[me] = unguided || *level > HOST_LEVEL ? find_place() : nowhere();
    if (*level == HOST_LEVEL)
        places[me].part[HOST_LEVEL] = 0;
    bool gathered = native_ok(rcoll_allgather(RCOLL_IN_PLACE, places, sizeof *places, RCOLL_BYTE, host));
    if (gathered && unguided)
        *level = choose_level(places, count);
    if (gathered && *level != NONE && places[me].part[*level] != NONE)
        *color = rcoll_world_rank(host, first_within(places, me, *level));
    free(places);
    return gathered;
}

static int color_by_process_set(const struct comm *comm, MPI_Info info)
{
    char name[MPI_MAX_INFO_VAL + 1];
    struct process_set set;
    if (comm->session && rcoll_mpi_info_hint(info, "mpi_pset_name", name) &&
        rcoll_mpi_process_set_find(name, &set))
        return set.first;
    return MPI_UNDEFINED;
}

/* Every rank takes the same steps whatever it asks for, since some may pass MPI_UNDEFINED. */
static bool split_by_type(struct comm *comm, int split_type, int key, MPI_Info info, MPI_Comm *newcomm)
{
    rcoll_comm *host;
    if (!native_ok(rcoll_comm_split_host(comm->native, 0, &host)))
        return false;
    rcoll_comm_set_helper(host, comm->native);
    bool unguided = split_type == MPI_COMM_TYPE_HW_UNGUIDED;
    bool one_host = rcoll_size(host) == rcoll_size(comm->native);
    int level = unguided && !one_host ? HOST_LEVEL : level_asked_for(split_type, info);
    int color =
        split_type == MPI_COMM_TYPE_RESOURCE_GUIDED ? color_by_process_set(comm, info) : MPI_UNDEFINED;
    bool colored = color_by_hardware(host, unguided && one_host, &level, &color);
    rcoll_comm_free(host);
    if (!colored || !rcoll_mpi_comm_split(comm, color, key, newcomm))
        return false;
    if (*newcomm == MPI_COMM_NULL)
        return true;
    rcoll_mpi_comm_apply_hints((struct comm *)*newcomm, info);
    return !unguided || rcoll_mpi_info_answer(info, RESOURCE_KEY, levels[level].name);
}

ENTRY(MPI_Comm_split_type, MPI_Comm comm, int split_type, int key, MPI_Info info, MPI_Comm *newcomm)
{
    struct comm *communicator = FIND_COMM(comm);
    if (!communicator ||
        !(split_type == MPI_UNDEFINED ||
          IN_RANGE(MPI_ERR_ARG, split_type, MPI_COMM_TYPE_SHARED, MPI_COMM_TYPE_RESOURCE_GUIDED)) ||
        !rcoll_mpi_info_check(info) || !NOT_NULL(newcomm))
        return RAISE(comm);
    return CHECKED(comm, split_by_type(communicator, split_type, key, info, newcomm));
}
