/* The lengths in functions.txt that depend on a communicator, for the layers that convert arrays of handles.
 * Each is 0 if the communicator does not suit the call, which the call itself then reports.
 *
 * Include mpi.h first, and define MPI_CALL(name) as the way to reach that MPI function. */
#pragma once

#include <stdbool.h>

static inline int length_of_peers(MPI_Comm comm)
{
    int inter, size = 0;
    if (comm && comm != MPI_COMM_NULL && MPI_CALL(MPI_Comm_test_inter)(comm, &inter) == MPI_SUCCESS)
        (inter ? MPI_CALL(MPI_Comm_remote_size) : MPI_CALL(MPI_Comm_size))(comm, &size);
    return size;
}

static inline int count_neighbors(MPI_Comm comm, bool incoming)
{
    int topology = MPI_UNDEFINED, in = 0, out = 0, other;
    if (comm && comm != MPI_COMM_NULL)
        MPI_CALL(MPI_Topo_test)(comm, &topology);
    switch (topology) {
    case MPI_CART: MPI_CALL(MPI_Cartdim_get)(comm, &in); return 2 * in;
    case MPI_GRAPH:
        MPI_CALL(MPI_Comm_rank)(comm, &other);
        MPI_CALL(MPI_Graph_neighbors_count)(comm, other, &in);
        return in;
    case MPI_DIST_GRAPH: MPI_CALL(MPI_Dist_graph_neighbors_count)(comm, &in, &out, &other); break;
    default: break;
    }
    return incoming ? in : out;
}

static inline int length_of_indegree(MPI_Comm comm)
{
    return count_neighbors(comm, true);
}

static inline int length_of_outdegree(MPI_Comm comm)
{
    return count_neighbors(comm, false);
}
