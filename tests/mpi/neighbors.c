/* Graphs in which some neighbours are MPI_PROC_NULL, or in which they are many. */
#include "tests/mpi/ranks.h"

enum { UNTOUCHED = -7 };

/* Rank r sends 10 r + i to its destination i. `expected` says what each of the two sources then delivers. */
static void check_exchanges(MPI_Comm graph, const int sources[2], const int expected[2])
{
    int sent[2] = {10 * rank, 10 * rank + 1}, ones[2] = {1, 1}, places[2] = {0, 1};
    MPI_Aint addresses[2] = {0, sizeof(int)};
    MPI_Datatype types[2] = {MPI_INT, MPI_INT};
    for (int call = 0; call < 5; call++) {
        int got[2] = {UNTOUCHED, UNTOUCHED};
        MPI_Request request = MPI_REQUEST_NULL;
        switch (call) {
        case 0: MPI_Neighbor_allgather(&rank, 1, MPI_INT, got, 1, MPI_INT, graph); break;
        case 1:
            MPI_Ineighbor_allgatherv(&rank, 1, MPI_INT, got, ones, places, MPI_INT, graph, &request);
            break;
        case 2: MPI_Neighbor_alltoall(sent, 1, MPI_INT, got, 1, MPI_INT, graph); break;
        case 3: MPI_Neighbor_alltoallv(sent, ones, places, MPI_INT, got, ones, places, MPI_INT, graph); break;
        default: MPI_Neighbor_alltoallw(sent, ones, addresses, types, got, ones, addresses, types, graph);
        }
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        for (int i = 0; i < 2; i++) {
            int delivered = call < 2 ? sources[i] : expected[i];
            CHECK_EQ(got[i], sources[i] == MPI_PROC_NULL ? UNTOUCHED : delivered);
        }
    }
}

static int in_chain(int position)
{
    return position >= 0 && position < ranks ? position : MPI_PROC_NULL;
}

CASE(neighbors_at_the_ends_of_a_chain_are_null)
{
    int beside[2] = {in_chain(rank - 1), in_chain(rank + 1)}, weights[2] = {3, 4};
    int expected[2] = {10 * (rank - 1) + 1, 10 * (rank + 1)};
    int sources[2], destinations[2], source_weights[2], destination_weights[2];
    MPI_Comm chain;
    MPI_Dist_graph_create_adjacent(WORLD, 2, beside, weights, 2, beside, weights, MPI_INFO_NULL, false,
                                   &chain);
    MPI_Dist_graph_neighbors(chain, 2, sources, source_weights, 2, destinations, destination_weights);
    CHECK(memcmp(sources, beside, sizeof beside) == 0 && memcmp(destinations, beside, sizeof beside) == 0);
    CHECK(memcmp(source_weights, weights, sizeof weights) == 0);
    check_exchanges(chain, beside, expected);
    MPI_Comm_free(&chain);

    int *index = calloc(3 * (size_t)ranks, sizeof *index), *edges = index + ranks;
    CHECK(index);
    for (int r = 0; r < ranks; r++) {
        index[r] = 2 * r + 2;
        edges[2 * r] = in_chain(r - 1);
        edges[2 * r + 1] = in_chain(r + 1);
    }
    MPI_Graph_create(WORLD, ranks, index, edges, false, &chain);
    MPI_Graph_neighbors(chain, rank, 2, sources);
    CHECK(memcmp(sources, beside, sizeof beside) == 0);
    check_exchanges(chain, beside, expected);
    MPI_Comm_free(&chain);
    free(index);
}

CASE(neighbors_that_one_rank_declares_may_be_null)
{
    /* Each rank declares an edge to nowhere, one to its right, and one from nowhere to itself. */
    int sources[2], destinations[2], in, out, weighted;
    MPI_Comm ring;
    MPI_Dist_graph_create(WORLD, 2, (int[]){rank, MPI_PROC_NULL}, (int[]){2, 1},
                          (int[]){MPI_PROC_NULL, right, rank}, MPI_UNWEIGHTED, MPI_INFO_NULL, false, &ring);
    MPI_Dist_graph_neighbors_count(ring, &in, &out, &weighted);
    CHECK(in == 2 && out == 2 && !weighted);
    MPI_Dist_graph_neighbors(ring, 2, sources, MPI_UNWEIGHTED, 2, destinations, MPI_UNWEIGHTED);
    CHECK(destinations[0] == MPI_PROC_NULL && destinations[1] == right);
    int live = sources[0] == MPI_PROC_NULL;
    CHECK(sources[live] == left && sources[!live] == MPI_PROC_NULL);
    check_exchanges(ring, sources, (int[]){10 * left + 1, 10 * left + 1});
    MPI_Comm_free(&ring);
}

/* So many blocks are described on the heap. */
CASE(neighbors_may_outnumber_the_ranks)
{
    enum { EDGES = 100 };
    int sources[EDGES], destinations[EDGES], sent[EDGES], got[2][EDGES];
    for (int i = 0; i < EDGES; i++) {
        sources[i] = left;
        destinations[i] = right;
        sent[i] = EDGES * rank + i;
    }
    MPI_Comm ring;
    MPI_Request request;
    MPI_Dist_graph_create_adjacent(WORLD, EDGES, sources, MPI_UNWEIGHTED, EDGES, destinations, MPI_UNWEIGHTED,
                                   MPI_INFO_NULL, false, &ring);
    MPI_Neighbor_alltoall_init(sent, 1, MPI_INT, got[0], 1, MPI_INT, ring, MPI_INFO_NULL, &request);
    MPI_Neighbor_alltoall(sent, 1, MPI_INT, got[1], 1, MPI_INT, ring);
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int i = 0; i < EDGES; i++)
        CHECK(got[0][i] == EDGES * left + i && got[1][i] == EDGES * left + i);
    MPI_Request_free(&request);
    MPI_Comm_free(&ring);
}
