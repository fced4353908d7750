/* Collectives whose send and receive data share memory. */
#include "tests/mpi/ranks.h"

enum { MOST_RANKS = 8, LONG_BLOCK = 40000 /* past every eager limit */ };

static int data[2 * MOST_RANKS * LONG_BLOCK], counts[MOST_RANKS], places[MOST_RANKS], block;

static int *at(int slot)
{
    return data + (ptrdiff_t)slot * block;
}

/* Slot s of rank r holds 100 r + s. */
static void refill(int length)
{
    CHECK(ranks <= MOST_RANKS);
    block = length;
    for (int i = 0; i < 2 * ranks * block; i++)
        data[i] = 100 * rank + i / block;
    for (int r = 0; r < ranks; r++) {
        counts[r] = block;
        places[r] = r * block;
    }
}

/* The slots from `first` on must hold `value`, `value + step` and so on. They are then filled again. */
static void check_slots(int first, int slots, int value, int step)
{
    for (int i = 0; i < slots * block; i++)
        CHECK_EQ(at(first)[i], value + i / block * step);
    refill(block);
}

static int sum_below(int end)
{
    return 100 * end * (end - 1) / 2;
}

static void reduce_in_one_buffer(void)
{
    MPI_Allreduce(data, data, block, MPI_INT, MPI_SUM, WORLD);
    check_slots(0, 1, sum_below(ranks), 0);
    MPI_Reduce(data, data, block, MPI_INT, MPI_SUM, ranks - 1, WORLD);
    check_slots(0, 1, rank == ranks - 1 ? sum_below(ranks) : 100 * rank, 0);
    MPI_Scan(data, data, block, MPI_INT, MPI_SUM, WORLD);
    check_slots(0, 1, sum_below(rank + 1), 0);
    MPI_Exscan(data, data, block, MPI_INT, MPI_SUM, WORLD);
    check_slots(0, 1, sum_below(rank), 0);
    MPI_Reduce_scatter_block(data, data, block, MPI_INT, MPI_SUM, WORLD);
    check_slots(0, 1, sum_below(ranks) + ranks * rank, 0);
    MPI_Reduce_scatter(data, data, counts, MPI_INT, MPI_SUM, WORLD);
    check_slots(0, 1, sum_below(ranks) + ranks * rank, 0);
}

static void exchange_in_one_buffer(void)
{
    int root = ranks - 1, elsewhere[MOST_RANKS];
    MPI_Gather(at(rank), block, MPI_INT, data, block, MPI_INT, root, WORLD);
    check_slots(0, rank == root ? ranks : 0, 0, 101);
    MPI_Allgatherv(at(rank), block, MPI_INT, data, counts, places, MPI_INT, WORLD);
    check_slots(0, ranks, 0, 101);
    MPI_Scatter(data, block, MPI_INT, at(rank), block, MPI_INT, root, WORLD);
    check_slots(rank, 1, 100 * root + rank, 0);
    MPI_Scatterv(data, counts, places, MPI_INT, at(rank), block, MPI_INT, root, WORLD);
    check_slots(rank, 1, 100 * root + rank, 0);
    MPI_Alltoall(data, block, MPI_INT, data, block, MPI_INT, WORLD);
    check_slots(0, ranks, rank, 100);

    /* Only the even ranks are in place. */
    int first = rank % 2 ? ranks : 0;
    MPI_Allgather(at(rank), block, MPI_INT, at(first), block, MPI_INT, WORLD);
    check_slots(first, ranks, 0, 101);
    for (int r = 0; r < ranks; r++)
        elsewhere[r] = (first + r) * block;
    MPI_Alltoallv(data, counts, places, MPI_INT, data, counts, elsewhere, MPI_INT, WORLD);
    check_slots(first, ranks, rank, 100);
}

CASE(an_alias_that_means_in_place_works)
{
    for (int round = 0; round < 2; round++) {
        refill(round ? LONG_BLOCK : 1);
        reduce_in_one_buffer();
        exchange_in_one_buffer();
    }
}

#define CHECK_REFUSED(call) CHECK_ERROR(call, MPI_ERR_BUFFER, "sendbuf and recvbuf overlap")

CASE(any_other_overlap_is_refused)
{
    int shifted[MOST_RANKS];
    MPI_Request request;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    refill(2);
    for (int r = 0; r < ranks; r++)
        shifted[r] = places[r] + 1;
    CHECK_REFUSED(MPI_Allreduce(data, data + 1, 2, MPI_INT, MPI_SUM, WORLD));
    CHECK_REFUSED(MPI_Ireduce(data + 1, data, 2, MPI_INT, MPI_SUM, rank, WORLD, &request));
    CHECK_REFUSED(MPI_Reduce_scatter_block(data, at(ranks) - 1, 2, MPI_INT, MPI_SUM, WORLD));
    CHECK_REFUSED(MPI_Reduce_scatter(data, at(ranks) - 1, counts, MPI_INT, MPI_SUM, WORLD));
    CHECK_REFUSED(MPI_Allgather(at(ranks) - 1, 2, MPI_INT, data, 2, MPI_INT, WORLD));
    CHECK_REFUSED(MPI_Gatherv(data, 2, MPI_INT, data, counts, shifted, MPI_INT, rank, WORLD));
    CHECK_REFUSED(MPI_Scatter(data, 2, MPI_INT, at(ranks) - 1, 2, MPI_INT, rank, WORLD));
    CHECK_REFUSED(MPI_Scatterv(data, counts, shifted, MPI_INT, data, 2, MPI_INT, rank, WORLD));
    CHECK_REFUSED(MPI_Alltoall(data, 2, MPI_INT, at(ranks) - 1, 2, MPI_INT, WORLD));
    CHECK_REFUSED(MPI_Alltoallv(data, counts, places, MPI_INT, data, counts, shifted, MPI_INT, WORLD));
    if (rank != 0)
        CHECK_REFUSED(MPI_Gather(data, 2, MPI_INT, data, 2, MPI_INT, rank, WORLD));
    check_slots(0, 2 * ranks, 100 * rank, 1);

    /* No data, a buffer that this rank does not use, and buffers that only touch. */
    CHECK_EQ(MPI_Allgather(NULL, 0, MPI_INT, NULL, 0, MPI_INT, WORLD), MPI_SUCCESS);
    CHECK_EQ(MPI_Reduce(data, rank ? data + 1 : at(1), 2, MPI_INT, MPI_SUM, 0, WORLD), MPI_SUCCESS);
    check_slots(1, 1, rank ? 100 * rank + 1 : sum_below(ranks), 0);
}

CASE(overlap_between_the_blocks_of_different_ranks_is_refused)
{
    int zeros[MOST_RANKS] = {0}, bytes[MOST_RANKS];
    MPI_Datatype types[MOST_RANKS];
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    refill(2);
    for (int r = 0; r < ranks; r++) {
        bytes[r] = places[r] * (int)sizeof(int);
        types[r] = MPI_INT;
    }
    CHECK_REFUSED(
        MPI_Alltoallv(data, counts, places, MPI_INT, at(ranks) - 1, counts, places, MPI_INT, WORLD));
    CHECK_REFUSED(MPI_Alltoallw(at(ranks) - 1, counts, bytes, types, data, counts, bytes, types, WORLD));
    if (ranks > 1) {
        CHECK_ERROR(MPI_Alltoallv(data, counts, places, MPI_INT, at(ranks), counts, zeros, MPI_INT, WORLD),
                    MPI_ERR_BUFFER, "two blocks of recvbuf overlap");
        CHECK_ERROR(MPI_Alltoallw(MPI_IN_PLACE, NULL, NULL, NULL, data, counts, zeros, types, WORLD),
                    MPI_ERR_BUFFER, "two blocks of recvbuf overlap");
        CHECK_ERROR(MPI_Alltoallv(MPI_IN_PLACE, NULL, NULL, MPI_INT, data, counts, zeros, MPI_INT, WORLD),
                    MPI_ERR_BUFFER, "two blocks of recvbuf overlap");
    }
    check_slots(0, 2 * ranks, 100 * rank, 1);

    /* Every rank sends its own slot to all, and so that slot is never changed. */
    int own[MOST_RANKS];
    for (int r = 0; r < ranks; r++)
        own[r] = places[rank];
    CHECK_EQ(MPI_Alltoallv(data, counts, own, MPI_INT, data, counts, places, MPI_INT, WORLD), MPI_SUCCESS);
    check_slots(0, ranks, 0, 101);
}

CASE(the_receive_blocks_of_alltoallw_may_share_memory)
{
    static char sent[100000], received[sizeof sent * (MOST_RANKS + 1) / 2 + 1];
    int lengths[MOST_RANKS], zeros[MOST_RANKS] = {0}, halves[MOST_RANKS];
    MPI_Datatype types[MOST_RANKS];
    memset(sent, 1 + rank, sizeof sent);
    for (int half = 1; half <= (int)sizeof sent / 2; half *= 200) {
        for (int r = 0; r < ranks; r++) {
            lengths[r] = 2 * half;
            halves[r] = r * half;
            types[r] = MPI_CHAR;
        }
        MPI_Request request;
        memset(received, 0, sizeof received);
        MPI_Ialltoallw(sent, lengths, zeros, types, received, lengths, halves, types, WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        /* Half number h is the first of rank h's block, and the second of the block before. */
        int end = (ranks + 1) * half;
        for (int i = 0; i < end; i++)
            CHECK(received[i] && received[i] <= ranks &&
                  (received[i] == i / half || received[i] == i / half + 1));
        CHECK_EQ(received[end], 0);
    }

    /* The sent byte lies in a long block, after a short one that starts later has ended. */
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    int ones[MOST_RANKS];
    for (int r = 0; r < ranks; r++) {
        ones[r] = 1;
        lengths[r] = r ? 1 : 9;
        halves[r] = r > 0;
    }
    CHECK_REFUSED(MPI_Alltoallw(received + 5, ones, zeros, types, received, lengths, halves, types, WORLD));
}

/* Compares every pair of blocks. The first `sent` are read, and the rest are written. */
static bool any_clash(const int *starts, const int *lengths, int sent, int all)
{
    for (int i = sent; i < all; i++)
        for (int j = 0; j < i; j++)
            if (lengths[i] && lengths[j] && starts[i] < starts[j] + lengths[j] &&
                starts[j] < starts[i] + lengths[i])
                return true;
    return false;
}

CASE(neighbor_blocks_are_refused_exactly_if_they_overlap)
{
    enum { EDGES = 6, ROUNDS = 500 };
    int sources[EDGES], destinations[EDGES], refusals = 0;
    for (int i = 0; i < EDGES; i++) {
        sources[i] = left;
        destinations[i] = right;
    }
    MPI_Comm ring;
    MPI_Dist_graph_create_adjacent(WORLD, EDGES, sources, MPI_UNWEIGHTED, EDGES, destinations, MPI_UNWEIGHTED,
                                   MPI_INFO_NULL, false, &ring);
    MPI_Comm_set_errhandler(ring, MPI_ERRORS_RETURN);
    CHECK_REFUSED(MPI_Neighbor_alltoall(data, 1, MPI_INT, data, 1, MPI_INT, ring));
    CHECK_REFUSED(MPI_Neighbor_allgather(data + EDGES - 1, 1, MPI_INT, data, 1, MPI_INT, ring));

    for (int round = 0; round < ROUNDS; round++) {
        /* The scale decides how many bits of the addresses differ. */
        int starts[2 * EDGES], lengths[2 * EDGES], scale = 1 << draw(0, 10);
        for (int i = 0; i < 2 * EDGES; i++) {
            starts[i] = scale * draw(0, 150);
            lengths[i] = i < EDGES ? scale * draw(0, 3) : lengths[i - EDGES];
        }
        bool clash = any_clash(starts, lengths, EDGES, 2 * EDGES);
        CHECK_EQ(MPI_Neighbor_alltoallv(data, lengths, starts, MPI_INT, data, lengths + EDGES, starts + EDGES,
                                        MPI_INT, ring),
                 clash ? MPI_ERR_BUFFER : MPI_SUCCESS);
        refusals += clash;
    }
    CHECK(refusals > ROUNDS / 10 && refusals < ROUNDS - ROUNDS / 10);
    MPI_Comm_free(&ring);
}

CASE(local_operands_are_the_same_or_apart)
{
    int values[4] = {1, 2, 3, 4};
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_Reduce_local(values, values + 1, 2, MPI_INT, MPI_SUM), MPI_ERR_BUFFER, "overlap");
    CHECK_ERROR(MPI_Reduce_local(values + 1, values, 2, MPI_INT, MPI_SUM), MPI_ERR_BUFFER, "overlap");
    CHECK_EQ(MPI_Reduce_local(values, values, 2, MPI_INT, MPI_SUM), MPI_SUCCESS);
    CHECK_EQ(MPI_Reduce_local(values, values + 2, 2, MPI_INT, MPI_SUM), MPI_SUCCESS);
    CHECK(memcmp(values, (int[]){2, 4, 5, 8}, sizeof values) == 0);
}

CASE(types_may_tell_apart_data_that_starts_from_bottom)
{
    MPI_Datatype types[2];
    refill(1);
    for (int i = 0; i < 2; i++) {
        MPI_Aint address;
        MPI_Get_address(at(i), &address);
        MPI_Type_create_hindexed_block(1, 1, &address, MPI_INT, &types[i]);
    }
    MPI_Allgather(MPI_BOTTOM, 1, committed(types[0]), MPI_BOTTOM, 1, committed(types[1]), WORLD);
    check_slots(1, ranks, 0, 100);
    MPI_Type_free(&types[0]);
    MPI_Type_free(&types[1]);
}
