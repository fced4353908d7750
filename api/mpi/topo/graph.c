/* Graphs that every rank knows in full. */
#include "api/mpi/topo/topology.h"

static int first_edge(const int *index, int node)
{
    return node ? index[node - 1] : 0;
}

static bool is_graph(const struct comm *comm, int nnodes, const int *index, const int *edges)
{
    if (!IN_RANGE(MPI_ERR_ARG, nnodes, 0, comm->size) || !ARRAY_NOT_NULL(index, nnodes))
        return false;
    for (int i = 0; i < nnodes; i++)
        if (index[i] < first_edge(index, i))
            return FAIL(MPI_ERR_ARG, "index[%d] is %d, but must be at least %d", i, index[i],
                        first_edge(index, i));
    return ARE_RANKS(edges, first_edge(index, nnodes), nnodes);
}

static struct topology *new_graph(int rank, int nodes, const int *index, const int *edges)
{
    int total = first_edge(index, nodes), first = first_edge(index, rank), degree = index[rank] - first;
    struct topology *graph = rcoll_mpi_topology_new(MPI_GRAPH, degree, degree, (size_t)nodes + (size_t)total);
    if (!graph)
        return NULL;
    graph->nodes = nodes;
    graph->index = graph->storage;
    graph->edges = graph->storage + nodes;
    for (int i = 0; i < nodes; i++)
        graph->index[i] = index[i];
    for (int i = 0; i < total; i++)
        graph->edges[i] = edges[i];
    graph->sources.ranks = graph->destinations.ranks = graph->edges + first;
    return graph;
}

ENTRY(MPI_Graph_create, MPI_Comm comm_old, int nnodes, const int index[], const int edges[], int reorder,
      MPI_Comm *comm_graph)
{
    (void)reorder;
    struct comm *communicator = FIND_INTRACOMM(comm_old);
    if (!communicator || !is_graph(communicator, nnodes, index, edges) || !NOT_NULL(comm_graph))
        return RAISE(comm_old);
    if (!rcoll_mpi_comm_of_first(communicator, nnodes, comm_graph))
        return RAISE(comm_old);
    if (communicator->rank >= nnodes)
        return MPI_SUCCESS;
    return CHECKED(
        comm_old, rcoll_mpi_topology_attach(new_graph(communicator->rank, nnodes, index, edges), comm_graph));
}

ENTRY(MPI_Graph_map, MPI_Comm comm, int nnodes, const int index[], const int edges[], int *newrank)
{
    const struct comm *communicator = FIND_INTRACOMM(comm);
    if (!communicator || !is_graph(communicator, nnodes, index, edges))
        return RAISE(comm);
    return CHECKED(comm,
                   SET_OUTPUT(newrank, communicator->rank < nnodes ? communicator->rank : MPI_UNDEFINED));
}

ENTRY(MPI_Graphdims_get, MPI_Comm comm, int *nnodes, int *nedges)
{
    const struct topology *graph = rcoll_mpi_topology_find(comm, MPI_GRAPH);
    if (!graph || !SET_OUTPUT(nnodes, graph->nodes))
        return RAISE(comm);
    return CHECKED(comm, SET_OUTPUT(nedges, first_edge(graph->index, graph->nodes)));
}

ENTRY(MPI_Graph_get, MPI_Comm comm, int maxindex, int maxedges, int index[], int edges[])
{
    const struct topology *graph = rcoll_mpi_topology_find(comm, MPI_GRAPH);
    if (!graph || !SET_OUTPUT_ARRAY(index, maxindex, graph->index, graph->nodes))
        return RAISE(comm);
    return CHECKED(comm,
                   SET_OUTPUT_ARRAY(edges, maxedges, graph->edges, first_edge(graph->index, graph->nodes)));
}

ENTRY(MPI_Graph_neighbors_count, MPI_Comm comm, int rank, int *nneighbors)
{
    const struct topology *graph = rcoll_mpi_topology_find(comm, MPI_GRAPH);
    if (!graph || !IS_INDEX(MPI_ERR_RANK, rank, graph->nodes))
        return RAISE(comm);
    return CHECKED(comm, SET_OUTPUT(nneighbors, graph->index[rank] - first_edge(graph->index, rank)));
}

ENTRY(MPI_Graph_neighbors, MPI_Comm comm, int rank, int maxneighbors, int neighbors[])
{
    const struct topology *graph = rcoll_mpi_topology_find(comm, MPI_GRAPH);
    if (!graph || !IS_INDEX(MPI_ERR_RANK, rank, graph->nodes))
        return RAISE(comm);
    int first = first_edge(graph->index, rank);
    return CHECKED(
        comm, SET_OUTPUT_ARRAY(neighbors, maxneighbors, graph->edges + first, graph->index[rank] - first));
}
