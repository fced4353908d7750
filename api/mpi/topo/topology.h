/* Process topologies. One never changes, so a communicator's duplicates share it. */
#pragma once

#include "api/mpi/comm/management.h"

/* One rank's neighbours in one direction. */
struct neighbors {
    int count;
    int *ranks, *weights;
    /* Those that are not MPI_PROC_NULL, in the order in which blocks match, and where each is in `ranks`. */
    int live_count;
    int *live_ranks, *live_slots;
};

struct topology {
    struct object object; /* first, so that core/ and comm/ can count references without this header */
    int kind;             /* MPI_CART, MPI_GRAPH or MPI_DIST_GRAPH */
    struct neighbors sources, destinations;
    int dimensions, *sizes, *periodic; /* of a grid */
    int nodes, *index, *edges;         /* of a graph */
    bool weighted;                     /* a distributed graph */
    int storage[];
};

_Static_assert(offsetof(struct topology, object) == 0, "a topology is cast to its object");

/* Has room for the neighbours, and for `spare` integers at the start of `storage`. */
struct topology *rcoll_mpi_topology_new(int kind, int sources, int destinations, size_t spare);
/* Gives `newcomm` the topology, whose neighbours are filled in. If that is NULL, frees `newcomm`. */
bool rcoll_mpi_topology_attach(struct topology *topology, MPI_Comm *newcomm);
/* The communicator's topology, which must be of this kind. */
const struct topology *rcoll_mpi_topology_find(MPI_Comm comm, int kind);

/* Each must be below `limit`, or MPI_PROC_NULL for an edge that leads nowhere. */
bool rcoll_mpi_are_ranks(const int *ranks, int count, int limit, const char *name);
#define ARE_RANKS(ranks, count, limit) rcoll_mpi_are_ranks(ranks, count, limit, #ranks)

/* Copies as many values as there is room for. */
static inline bool set_output_array(int *out, int room, const int *values, int count, const char *name)
{
    if (room > 0 && count > 0 && !check_not_null(out, name))
        return false;
    for (int i = 0; i < room && i < count; i++)
        out[i] = values[i];
    return true;
}

#define SET_OUTPUT_ARRAY(out, room, values, count) \
    (NOT_NEGATIVE(MPI_ERR_ARG, room) && set_output_array(out, room, values, count, #out))
