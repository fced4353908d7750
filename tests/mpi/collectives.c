/* Collectives in every form and both widths of count. Even ranks keep their integers side by side and odd
 * ranks leave gaps, or the other way round, so that ranks always describe the same data with different types.
 */
#include "tests/mpi/ranks.h"

enum { COUNT = 3, MOST_RANKS = 8, ROOM = 2 * (COUNT + 1) * MOST_RANKS, UNSET = -1 };
enum form { BLOCKING, NONBLOCKING, PERSISTENT, FORMS };

static enum form form;
static bool in_place, large; /* the second chooses the `_c` functions */
static int step, input[ROOM], output[ROOM], expected[ROOM];
static MPI_Datatype type;

/* A persistent call is made before its data is there, so that packing too early shows. */
static void run_request(MPI_Request request, const int *saved_input, const int *saved_output)
{
    for (int run = 0; run < 2; run++) {
        memcpy(input, saved_input, sizeof input);
        memcpy(output, saved_output, sizeof output);
        MPI_Start(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Request_free(&request);
}

#define CALL_FORM(Blocking, Nonblocking, Persistent, ...)     \
    do {                                                      \
        MPI_Request request;                                  \
        if (form == BLOCKING) {                               \
            Blocking(__VA_ARGS__);                            \
        } else if (form == NONBLOCKING) {                     \
            Nonblocking(__VA_ARGS__, &request);               \
            MPI_Wait(&request, MPI_STATUS_IGNORE);            \
        } else {                                              \
            int saved_input[ROOM], saved_output[ROOM];        \
            memcpy(saved_input, input, sizeof input);         \
            memcpy(saved_output, output, sizeof output);      \
            memset(input, 0, sizeof input);                   \
            memset(output, 0, sizeof output);                 \
            Persistent(__VA_ARGS__, MPI_INFO_NULL, &request); \
            run_request(request, saved_input, saved_output);  \
        }                                                     \
    } while (0)

#define CALL(Blocking, Nonblocking, ...)                                              \
    do {                                                                              \
        if (large)                                                                    \
            CALL_FORM(Blocking##_c, Nonblocking##_c, Blocking##_init_c, __VA_ARGS__); \
        else                                                                          \
            CALL_FORM(Blocking, Nonblocking, Blocking##_init, __VA_ARGS__);           \
    } while (0)

static int value(int from, int to, int i)
{
    return 1000 * from + 10 * to + i;
}

static void put(int *buffer, int at, int count, int from, int to)
{
    for (int i = 0; i < count; i++)
        buffer[(at + i) * step] = value(from, to, i);
}

static void in_every_way(void (*test)(void))
{
    CHECK(ranks <= MOST_RANKS);
    MPI_Datatype spaced = spaced_int();
    for (int way = 0; way < 8 * FORMS; way++) {
        form = way / 8;
        large = way / 4 % 2;
        in_place = way / 2 % 2;
        step = 1 + (way + rank) % 2;
        type = step == 1 ? MPI_INT : spaced;
        for (int i = 0; i < ROOM; i++)
            input[i] = output[i] = expected[i] = UNSET;
        test();
        for (int i = 0; i < ROOM; i++)
            CHECK_THAT(output[i] == expected[i], "way %d: output[%d] is %d, not %d", way, i, output[i],
                       expected[i]);
    }
    MPI_Type_free(&spaced);
}

#define EVERY_WAY(name)            \
    static void name##_once(void); \
    CASE(name)                     \
    {                              \
        in_every_way(name##_once); \
    }                              \
    static void name##_once(void)

/* Blocks of 0 to COUNT elements, in reverse order and with gaps between them. */
static int counts[MOST_RANKS], places[MOST_RANKS], byte_places[MOST_RANKS];
static MPI_Count large_counts[MOST_RANKS];
static MPI_Aint large_places[MOST_RANKS], large_byte_places[MOST_RANKS];
static MPI_Datatype types[MOST_RANKS];

#define COUNTS (large ? (void *)large_counts : counts)
#define PLACES (large ? (void *)large_places : places)
#define BYTE_PLACES (large ? (void *)large_byte_places : byte_places)

static void lay_out(bool varying, int shift)
{
    for (int r = 0; r < ranks; r++) {
        counts[r] = varying ? (r + shift) % (COUNT + 1) : COUNT;
        places[r] = varying ? (ranks - 1 - r) * (COUNT + 1) : r * COUNT;
        byte_places[r] = places[r] * step * (int)sizeof(int);
        large_counts[r] = counts[r];
        large_places[r] = places[r];
        large_byte_places[r] = byte_places[r];
        types[r] = counts[r] ? type : MPI_DATATYPE_NULL;
    }
}

/* Returns the send buffer. */
static const void *prepare_gather(bool varying, bool receiving)
{
    lay_out(varying, 0);
    for (int r = 0; receiving && r < ranks; r++)
        put(expected, places[r], counts[r], r, 0);
    bool here = in_place && receiving;
    put(here ? output : input, here ? places[rank] : 0, counts[rank], rank, 0);
    return here ? MPI_IN_PLACE : input;
}

/* Returns the receive buffer. */
static void *prepare_scatter(bool varying, int root)
{
    lay_out(varying, 0);
    for (int r = 0; rank == root && r < ranks; r++)
        put(input, places[r], counts[r], root, r);
    if (in_place && rank == root)
        return MPI_IN_PLACE;
    put(expected, 0, counts[rank], root, rank);
    return output;
}

static const void *prepare_alltoall(bool varying)
{
    lay_out(varying, rank);
    for (int r = 0; r < ranks; r++) {
        put(in_place ? output : input, places[r], counts[r], rank, r);
        put(expected, places[r], counts[r], r, rank);
    }
    return in_place ? MPI_IN_PLACE : input;
}

EVERY_WAY(bcast)
{
    put(expected, 0, COUNT, ranks - 1, 0);
    put(output, 0, COUNT, rank, 0);
    CALL_FORM(MPI_Barrier, MPI_Ibarrier, MPI_Barrier_init, WORLD);
    CALL(MPI_Bcast, MPI_Ibcast, output, COUNT, type, ranks - 1, WORLD);
}

EVERY_WAY(gather)
{
    const void *sent = prepare_gather(false, rank == ranks / 2);
    CALL(MPI_Gather, MPI_Igather, sent, COUNT, type, output, COUNT, type, ranks / 2, WORLD);
}

EVERY_WAY(gatherv)
{
    bool root = rank == ranks / 2;
    const void *sent = prepare_gather(true, root);
    CALL(MPI_Gatherv, MPI_Igatherv, sent, counts[rank], type, root ? output : NULL, root ? COUNTS : NULL,
         root ? PLACES : NULL, root ? type : MPI_DATATYPE_NULL, ranks / 2, WORLD);
}

EVERY_WAY(allgather)
{
    const void *sent = prepare_gather(false, true);
    CALL(MPI_Allgather, MPI_Iallgather, sent, COUNT, type, output, COUNT, type, WORLD);
}

EVERY_WAY(allgatherv)
{
    const void *sent = prepare_gather(true, true);
    CALL(MPI_Allgatherv, MPI_Iallgatherv, sent, counts[rank], type, output, COUNTS, PLACES, type, WORLD);
}

EVERY_WAY(scatter)
{
    void *received = prepare_scatter(false, ranks / 2);
    CALL(MPI_Scatter, MPI_Iscatter, input, COUNT, type, received, COUNT, type, ranks / 2, WORLD);
}

EVERY_WAY(scatterv)
{
    void *received = prepare_scatter(true, ranks / 2);
    CALL(MPI_Scatterv, MPI_Iscatterv, input, COUNTS, PLACES, type, received, counts[rank], type, ranks / 2,
         WORLD);
}

EVERY_WAY(alltoall)
{
    const void *sent = prepare_alltoall(false);
    CALL(MPI_Alltoall, MPI_Ialltoall, sent, COUNT, type, output, COUNT, type, WORLD);
}

EVERY_WAY(alltoallv)
{
    const void *sent = prepare_alltoall(true);
    CALL(MPI_Alltoallv, MPI_Ialltoallv, sent, COUNTS, PLACES, type, output, COUNTS, PLACES, type, WORLD);
}

EVERY_WAY(alltoallw)
{
    const void *sent = prepare_alltoall(true);
    CALL(MPI_Alltoallw, MPI_Ialltoallw, sent, COUNTS, BYTE_PLACES, types, output, COUNTS, BYTE_PLACES, types,
         WORLD);
}

/* A ring, whose two neighbours are one rank if it is short, by an open line of length 1. */
EVERY_WAY(neighbor_alltoall)
{
    MPI_Comm grid;
    MPI_Cart_create(WORLD, 2, (int[]){1, ranks}, (int[]){false, true}, false, &grid);
    for (int slot = 0; slot < 4; slot++)
        put(input, slot * COUNT, COUNT, rank, slot);
    put(expected, 2 * COUNT, COUNT, left, 3);
    put(expected, 3 * COUNT, COUNT, right, 2);
    CALL(MPI_Neighbor_alltoall, MPI_Ineighbor_alltoall, input, COUNT, type, output, COUNT, type, grid);
    MPI_Comm_free(&grid);
}

/* Rank 0 declares a star, in which everybody sends to it. */
EVERY_WAY(neighbor_allgatherv)
{
    int sources[MOST_RANKS], degrees[MOST_RANKS], zeros[MOST_RANKS] = {0};
    for (int r = 0; r < ranks; r++) {
        sources[r] = r;
        degrees[r] = 1;
    }
    MPI_Comm star;
    MPI_Dist_graph_create(WORLD, rank == 0 ? ranks : 0, sources, degrees, zeros, MPI_UNWEIGHTED,
                          MPI_INFO_NULL, false, &star);
    in_place = false;
    prepare_gather(true, rank == 0);
    CALL(MPI_Neighbor_allgatherv, MPI_Ineighbor_allgatherv, input, counts[rank], type, output,
         rank ? NULL : COUNTS, rank ? NULL : PLACES, type, star);
    MPI_Comm_free(&star);
}

static void expect_and_clear_output(void)
{
    CHECK(memcmp(output, expected, sizeof output) == 0);
    for (int i = 0; i < ROOM; i++)
        output[i] = expected[i] = UNSET;
}

/* Where every rank is a neighbour of every rank, the results are those of the ordinary collectives. */
EVERY_WAY(neighbors_in_a_complete_graph)
{
    int everyone[MOST_RANKS];
    for (int r = 0; r < ranks; r++)
        everyone[r] = r;
    MPI_Comm graph;
    MPI_Dist_graph_create_adjacent(WORLD, ranks, everyone, MPI_UNWEIGHTED, ranks, everyone, MPI_UNWEIGHTED,
                                   MPI_INFO_NULL, false, &graph);
    in_place = false;
    prepare_gather(false, true);
    CALL(MPI_Neighbor_allgather, MPI_Ineighbor_allgather, input, COUNT, type, output, COUNT, type, graph);
    expect_and_clear_output();
    prepare_alltoall(true);
    CALL(MPI_Neighbor_alltoallv, MPI_Ineighbor_alltoallv, input, COUNTS, PLACES, type, output, COUNTS, PLACES,
         type, graph);
    expect_and_clear_output();
    prepare_alltoall(true);
    CALL(MPI_Neighbor_alltoallw, MPI_Ineighbor_alltoallw, input, COUNTS, large_byte_places, types, output,
         COUNTS, large_byte_places, types, graph);
    MPI_Comm_free(&graph);
}

/* ---- Reductions ---- */

/* Writes the numbers one after the other, so it does not commute. */
static void concatenate(void *in, void *inout, int *length, MPI_Datatype *datatype)
{
    CHECK(*datatype == type);
    for (int i = 0; i < *length; i++) {
        int *number = (int *)inout + i * step, scale = 1;
        while (scale <= *number)
            scale *= 10;
        *number += ((int *)in)[i * step] * scale;
    }
}

static int digit(int owner, int i)
{
    return 1 + (owner + i) % 9;
}

static void reduce_in_two_ways(void (*test)(MPI_Op op, const void *sent), int sent, int first, int count,
                               int last_rank)
{
    MPI_Op ops[] = {MPI_SUM, MPI_OP_NULL};
    MPI_Op_create(concatenate, false, &ops[1]);
    for (int which = 0; which < 2; which++) {
        for (int i = 0; i < sent; i++)
            (in_place ? output : input)[i * step] = digit(rank, i);
        memcpy(expected, output, sizeof output);
        for (int i = 0; i < count && last_rank >= 0; i++) {
            expected[i * step] = 0;
            for (int r = 0; r <= last_rank; r++)
                expected[i * step] = expected[i * step] * (which ? 10 : 1) + digit(r, first + i);
        }
        test(ops[which], in_place ? MPI_IN_PLACE : input);
        for (int i = count; in_place && i < sent; i++)
            expected[i * step] = output[i * step]; /* the rest of the operands is undefined */
        CHECK(memcmp(output, expected, sizeof output) == 0);
    }
    MPI_Op_free(&ops[1]);
}

#define REDUCTION(name, sent_count, first, count, last_rank)                  \
    static void name##_with(MPI_Op op, const void *sent);                     \
    EVERY_WAY(name)                                                           \
    {                                                                         \
        lay_out(true, 0);                                                     \
        reduce_in_two_ways(name##_with, sent_count, first, count, last_rank); \
    }                                                                         \
    static void name##_with(MPI_Op op, const void *sent)

static int counts_before(int end)
{
    int total = 0;
    for (int r = 0; r < end; r++)
        total += counts[r];
    return total;
}

REDUCTION(allreduce, COUNT, 0, COUNT, ranks - 1)
{
    CALL(MPI_Allreduce, MPI_Iallreduce, sent, output, COUNT, type, op, WORLD);
}

REDUCTION(reduce, COUNT, 0, COUNT, rank == ranks - 1 ? ranks - 1 : -1)
{
    bool root = rank == ranks - 1;
    CALL(MPI_Reduce, MPI_Ireduce, in_place && !root ? output : sent, root ? output : NULL, COUNT, type, op,
         ranks - 1, WORLD);
}

REDUCTION(scan, COUNT, 0, COUNT, rank)
{
    CALL(MPI_Scan, MPI_Iscan, sent, output, COUNT, type, op, WORLD);
}

REDUCTION(exscan, COUNT, 0, COUNT, rank - 1)
{
    CALL(MPI_Exscan, MPI_Iexscan, sent, rank || in_place ? output : NULL, COUNT, type, op, WORLD);
}

REDUCTION(reduce_scatter_block, (COUNT * ranks), (COUNT * rank), COUNT, ranks - 1)
{
    CALL(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, sent, output, COUNT, type, op, WORLD);
}

REDUCTION(reduce_scatter, counts_before(ranks), counts_before(rank), counts[rank], ranks - 1)
{
    CALL(MPI_Reduce_scatter, MPI_Ireduce_scatter, sent, output, COUNTS, type, op, WORLD);
}

#define CHECK_MINIMUM(c_type, datatype)                                \
    do {                                                               \
        c_type mine = (c_type)(rank - 1), least, truth = (c_type)-1;   \
        for (int r = 1; r < ranks; r++) {                              \
            truth = (c_type)(r - 1) < truth ? (c_type)(r - 1) : truth; \
        }                                                              \
        MPI_Allreduce(&mine, &least, 1, datatype, MPI_MIN, WORLD);     \
        CHECK(least == truth);                                         \
    } while (0)

#define CHECK_LOCATION(value_type, location_type, datatype)                                             \
    do {                                                                                                \
        struct {                                                                                        \
            value_type value;                                                                           \
            location_type location;                                                                     \
        } pairs[2] = {{0, (location_type)rank}, {(value_type)rank, (location_type)rank}};               \
        MPI_Allreduce(MPI_IN_PLACE, pairs, 2, datatype, MPI_MAXLOC, WORLD);                             \
        CHECK(pairs[0].location == 0 && pairs[1].value == ranks - 1 && pairs[1].location == ranks - 1); \
    } while (0)

CASE(predefined_types_have_their_arithmetic)
{
    CHECK_MINIMUM(signed char, MPI_SIGNED_CHAR);
    CHECK_MINIMUM(unsigned char, MPI_UNSIGNED_CHAR);
    CHECK_MINIMUM(short, MPI_SHORT);
    CHECK_MINIMUM(unsigned, MPI_UNSIGNED);
    CHECK_MINIMUM(long, MPI_LONG);
    CHECK_MINIMUM(uint64_t, MPI_UINT64_T);
    CHECK_MINIMUM(float, MPI_REAL);
    CHECK_MINIMUM(long double, MPI_LONG_DOUBLE);
    CHECK_LOCATION(short, int, MPI_SHORT_INT);
    CHECK_LOCATION(long, int, MPI_LONG_INT);
    CHECK_LOCATION(double, int, MPI_DOUBLE_INT);
    CHECK_LOCATION(long double, int, MPI_LONG_DOUBLE_INT);
    CHECK_LOCATION(float, float, MPI_2REAL);
    CHECK_LOCATION(double, double, MPI_2DOUBLE_PRECISION);
}

enum { WIDE = 3000 };

static void add_wide(void *in, void *inout, MPI_Count *length, MPI_Datatype *datatype)
{
    (void)datatype;
    for (MPI_Count element = 0; element < *length; element++)
        for (int i = 0; i < WIDE; i += 2)
            ((int *)inout)[element * (WIDE - 1) + i] += ((int *)in)[element * (WIDE - 1) + i];
}

CASE(an_operator_on_wide_elements_outlives_its_handle)
{
    static int data[2 * WIDE];
    MPI_Op op;
    MPI_Request request;
    MPI_Type_vector(WIDE / 2, 1, 2, MPI_INT, &type);
    MPI_Op_create_c(add_wide, true, &op);
    for (int i = 0; i < (int)LENGTH(data); i++)
        data[i] = i;
    MPI_Iallreduce(MPI_IN_PLACE, data, 2, committed(type), op, WORLD, &request);
    MPI_Op_free(&op);
    MPI_Type_free(&type);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int i = 0; i < 2 * (WIDE - 1); i++)
        CHECK_EQ(data[i], i % (WIDE - 1) % 2 ? i : i * ranks);
}
