/* What all topologies share. Ranks are never reordered. */
#include "api/mpi/topo/topology.h"

static int *carve(struct neighbors *side, int count, int *room)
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
        carve(&topology->destinations, destinations,
              carve(&topology->sources, sources, topology->storage + spare));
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
    /* In a grid, what is sent upwards arrives from below, even if one rank is both neighbours. */
    list_live(&topology->destinations, topology->kind == MPI_CART);
    list_live(&topology->sources, false);
    comm->topology = topology;
    return true;
}

const struct topology *rcoll_mpi_topology_find(MPI_Comm comm, int kind)
{
    static const char *const nouns[] = {"Cartesian", "graph", "distributed graph"};
    const struct comm *on = FIND_COMM(comm);
    if (on && on->topology && on->topology->kind == kind)
        return on->topology;
    if (on)
        rcoll_mpi_record(MPI_ERR_TOPOLOGY, "comm has no %s topology", nouns[kind - MPI_CART]);
    return NULL;
}

ENTRY(MPI_Topo_test, MPI_Comm comm, int *status)
{
    const struct comm *on = FIND_COMM(comm);
    return OUTCOME(comm, on && ANSWER(status, on->topology ? on->topology->kind : MPI_UNDEFINED));
}

bool rcoll_mpi_are_ranks(const int *ranks, int count, int limit, const char *name)
{
    if (count > 0 && !is_given(ranks, name))
        return false;
    for (int i = 0; i < count; i++)
        if (ranks[i] != MPI_PROC_NULL && (ranks[i] < 0 || ranks[i] >= limit))
            return FAIL(MPI_ERR_RANK, "%s[%d] is %d, but must be from 0 to %d, or MPI_PROC_NULL", name, i,
                        ranks[i], limit - 1);
    return true;
}
