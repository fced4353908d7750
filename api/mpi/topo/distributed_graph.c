/* Graphs of which each rank knows only its own edges. */
#include "api/mpi/core/info.h"
#include "api/mpi/topo/topology.h"

#include <stdlib.h>

static bool are_weights(const int *weights, int count, const char *name)
{
    if (weights == MPI_UNWEIGHTED || count == 0)
        return true;
    if (is_predefined(weights))
        return FAIL(MPI_ERR_ARG, "%s is %s, but there are %d edges", name,
                    weights ? "MPI_WEIGHTS_EMPTY" : "NULL", count);
    for (int i = 0; i < count; i++)
        if (weights[i] < 0)
            return FAIL(MPI_ERR_ARG, "%s[%d] is %d, but must not be negative", name, i, weights[i]);
    return true;
}

#define ARE_WEIGHTS(weights, count) are_weights(weights, count, #weights)

static void fill(struct neighbors *side, const int *ranks, const int *weights)
{
    for (int i = 0; i < side->count; i++) {
        side->ranks[i] = ranks[i];
        side->weights[i] = weights == MPI_UNWEIGHTED ? 1 : weights[i];
    }
}

static bool create_distributed(struct comm *comm, struct topology *graph, MPI_Info info, MPI_Comm *newcomm)
{
    if (!graph)
        return false;
    if (!rcoll_mpi_comm_of_first(comm, comm->size, newcomm)) {
        rcoll_mpi_object_delete(&graph->object);
        return false;
    }
    rcoll_mpi_comm_apply_hints((struct comm *)*newcomm, info);
    return rcoll_mpi_topology_attach(graph, newcomm);
}

ENTRY(MPI_Dist_graph_create_adjacent, MPI_Comm comm_old, int indegree, const int sources[],
      const int *sourceweights, int outdegree, const int destinations[], const int *destweights,
      MPI_Info info, int reorder, MPI_Comm *comm_dist_graph)
{
    (void)reorder;
    struct comm *communicator = FIND_INTRACOMM(comm_old);
    if (!communicator || !NOT_NEGATIVE(MPI_ERR_ARG, indegree) ||
        !ARE_RANKS(sources, indegree, communicator->size) || !ARE_WEIGHTS(sourceweights, indegree) ||
        !NOT_NEGATIVE(MPI_ERR_ARG, outdegree) || !ARE_RANKS(destinations, outdegree, communicator->size) ||
        !ARE_WEIGHTS(destweights, outdegree) || !rcoll_mpi_info_check(info) || !NOT_NULL(comm_dist_graph))
        return RAISE(comm_old);
    struct topology *graph = rcoll_mpi_topology_new(MPI_DIST_GRAPH, indegree, outdegree, 0);
    if (graph) {
        graph->weighted = sourceweights != MPI_UNWEIGHTED && destweights != MPI_UNWEIGHTED;
        fill(&graph->sources, sources, sourceweights);
        fill(&graph->destinations, destinations, destweights);
    }
    return CHECKED(comm_old, create_distributed(communicator, graph, info, comm_dist_graph));
}

/* Tells `rank` about one of its edges. */
struct edge_end {
    int rank, order, outgoing, neighbor, weight;
};

static int by_rank(const void *left, const void *right)
{
    const struct edge_end *a = left, *b = right;
    return a->rank != b->rank ? a->rank - b->rank : a->order - b->order;
}

static struct topology *graph_from(const struct edge_end *ends, size_t count, bool weighted)
{
    int outgoing = 0;
    for (size_t i = 0; i < count; i++)
        outgoing += ends[i].outgoing;
    struct topology *graph = rcoll_mpi_topology_new(MPI_DIST_GRAPH, (int)count - outgoing, outgoing, 0);
    if (!graph)
        return NULL;
    graph->weighted = weighted;
    int filled[2] = {0};
    for (const struct edge_end *edge_end = ends; edge_end < ends + count; edge_end++) {
        struct neighbors *side = edge_end->outgoing ? &graph->destinations : &graph->sources;
        int at = filled[edge_end->outgoing]++;
        side->ranks[at] = edge_end->neighbor;
        side->weights[at] = edge_end->weight;
    }
    return graph;
}

/* Delivers every rank's edges, and builds this rank's part of the graph from those that it gets. */
static struct topology *exchange(const struct comm *comm, struct edge_end *mine, size_t count, bool weighted)
{
    size_t *sent = rcoll_mpi_allocate(2 * (size_t)comm->size, sizeof *sent), total = 0;
    if (!sent)
        return NULL;
    size_t *received = sent + comm->size;
    qsort(mine, count, sizeof *mine, by_rank);
    for (size_t i = 0; i < count; i++)
        sent[mine[i].rank] += sizeof *mine;

    struct edge_end *theirs = NULL;
    struct topology *graph = NULL;
    if (native_ok(rcoll_alltoall(sent, received, sizeof *sent, RCOLL_BYTE, comm->native))) {
        for (int i = 0; i < comm->size; i++)
            total += received[i] / sizeof *theirs;
        theirs = rcoll_mpi_allocate(total, sizeof *theirs);
    }
    if (theirs &&
        native_ok(rcoll_alltoallv(mine, sent, NULL, theirs, received, NULL, RCOLL_BYTE, comm->native)))
        graph = graph_from(theirs, total, weighted);
    free(theirs);
    free(sent);
    return graph;
}

ENTRY(MPI_Dist_graph_create, MPI_Comm comm_old, int n, const int sources[], const int degrees[],
      const int destinations[], const int *weights, MPI_Info info, int reorder, MPI_Comm *comm_dist_graph)
{
    (void)reorder;
    struct comm *communicator = FIND_INTRACOMM(comm_old);
    if (!communicator || !NOT_NEGATIVE(MPI_ERR_ARG, n) || !ARE_RANKS(sources, n, communicator->size) ||
        !ARRAY_NOT_NULL(degrees, n))
        return RAISE(comm_old);
    int edges = 0;
    for (int i = 0; i < n; edges += degrees[i++])
        if (!IN_RANGE(MPI_ERR_ARG, degrees[i], 0, INT32_MAX / 2 - edges))
            return RAISE(comm_old);
    if (!ARE_RANKS(destinations, edges, communicator->size) || !ARE_WEIGHTS(weights, edges) ||
        !rcoll_mpi_info_check(info) || !NOT_NULL(comm_dist_graph))
        return RAISE(comm_old);
    struct edge_end *ends = rcoll_mpi_allocate(2 * (size_t)edges, sizeof *ends);
    if (!ends)
        return RAISE(comm_old);

    size_t count = 0;
    for (int i = 0, edge = 0; i < n; i++) {
        for (int end = edge + degrees[i]; edge < end; edge++) {
            int weight = weights == MPI_UNWEIGHTED ? 1 : weights[edge];
            if (sources[i] != MPI_PROC_NULL)
                ends[count++] = (struct edge_end){sources[i], edge, true, destinations[edge], weight};
            if (destinations[edge] != MPI_PROC_NULL)
                ends[count++] = (struct edge_end){destinations[edge], edge, false, sources[i], weight};
        }
    }
    struct topology *graph = exchange(communicator, ends, count, weights != MPI_UNWEIGHTED);
    free(ends);
    return CHECKED(comm_old, create_distributed(communicator, graph, info, comm_dist_graph));
}

ENTRY(MPI_Dist_graph_neighbors_count, MPI_Comm comm, int *indegree, int *outdegree, int *weighted)
{
    const struct topology *graph = rcoll_mpi_topology_find(comm, MPI_DIST_GRAPH);
    if (!graph || !SET_OUTPUT(indegree, graph->sources.count) ||
        !SET_OUTPUT(outdegree, graph->destinations.count))
        return RAISE(comm);
    return CHECKED(comm, SET_OUTPUT(weighted, graph->weighted));
}

ENTRY(MPI_Dist_graph_neighbors, MPI_Comm comm, int maxindegree, int sources[], int *sourceweights,
      int maxoutdegree, int destinations[], int *destweights)
{
    const struct topology *graph = rcoll_mpi_topology_find(comm, MPI_DIST_GRAPH);
    if (!graph)
        return RAISE(comm);
    const struct neighbors *in = &graph->sources, *out = &graph->destinations;
    int in_weights = graph->weighted && !is_predefined(sourceweights) ? in->count : 0;
    int out_weights = graph->weighted && !is_predefined(destweights) ? out->count : 0;
    if (!SET_OUTPUT_ARRAY(sources, maxindegree, in->ranks, in->count) ||
        !SET_OUTPUT_ARRAY(sourceweights, maxindegree, in->weights, in_weights) ||
        !SET_OUTPUT_ARRAY(destinations, maxoutdegree, out->ranks, out->count))
        return RAISE(comm);
    return CHECKED(comm, SET_OUTPUT_ARRAY(destweights, maxoutdegree, out->weights, out_weights));
}
