/* What all topologies share. Ranks are never reordered. */
#include "api/mpi/topo/topology.h"

static int *assign_storage(struct neighbors *side, int count, int *room)
{
    size_t step = (size_t)count;
    *side = (struct neighbors){count, room, room + step, 0, room + 2 * step, room + 3 * step};
    return room + 4 * step;
}

struct topology *rcoll_mpi_topology_new(int kind, int sources, int destinations, size_t spare)
{
    size_t integers = spare + 4 * ((size_t)sources + (size_t)destinations);
    struct topology *topology =
        rcoll_mpi_object_new(KIND_TOPOLOGY, sizeof *topology + integers * sizeof(int));
    if (topology) {
        topology->kind = kind;
        assign_storage(&topology->destinations, destinations,
                       assign_storage(&topology->sources, sources, topology->storage + spare));
    }
    return topology;
}

static void list_live(struct neighbors *side, bool swap_pairs)
{
    for (int i = 0; i < side->count; i++) {
        int slot = swap_pairs ? i ^ 1 : i;
        if (side->ranks[slot] != MPI_PROC_NULL) {
            side->live_ranks[side->live_count] = side->ranks[slot];
            side->live_slots[side->live_count++] = slot;
        }
    }
}

bool rcoll_mpi_topology_attach(struct topology *topology, MPI_Comm *newcomm)
{
    struct comm *comm = (struct comm *)*newcomm;
    if (!topology) {
        release_comm(comm);
        *newcomm = MPI_COMM_NULL;
        return false;
    }
    /* In a grid, a block sent in the positive direction must arrive as coming from the negative one, even if
     * one rank is both neighbours. Blocks match in list order, so each pair of destinations is swapped. */
    list_live(&topology->destinations, topology->kind == MPI_CART);
    list_live(&topology->sources, false);
    comm->topology = topology;
    return true;
}

const struct topology *rcoll_mpi_topology_find(MPI_Comm comm, int kind)
{
    _Static_assert(MPI_GRAPH == MPI_CART + 1 && MPI_DIST_GRAPH == MPI_CART + 2, "the kinds index `nouns`");
    static const char *const nouns[] = {"Cartesian", "graph", "distributed graph"};
    const struct comm *communicator = FIND_COMM(comm);
    if (communicator && communicator->topology && communicator->topology->kind == kind)
        return communicator->topology;
    if (communicator)
        rcoll_mpi_set_error(MPI_ERR_TOPOLOGY, "comm has no %s topology", nouns[kind - MPI_CART]);
    return NULL;
}

ENTRY(MPI_Topo_test, MPI_Comm comm, int *status)
{
    const struct comm *communicator = FIND_COMM(comm);
    if (!communicator)
        return RAISE(comm);
    return CHECKED(comm,
                   SET_OUTPUT(status, communicator->topology ? communicator->topology->kind : MPI_UNDEFINED));
}

bool rcoll_mpi_are_ranks(const int *ranks, int count, int limit, const char *name)
{
    if (count > 0 && !check_not_null(ranks, name))
        return false;
    for (int i = 0; i < count; i++)
        if (ranks[i] != MPI_PROC_NULL && (ranks[i] < 0 || ranks[i] >= limit))
            return FAIL(MPI_ERR_RANK, "%s[%d] is %d, but must be from 0 to %d, or MPI_PROC_NULL", name, i,
                        ranks[i], limit - 1);
    return true;
}
