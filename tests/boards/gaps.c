/* Collectives on data with gaps. Each rank and each side has a type of its own, all with the same signature.
 */
#include "tests/mpi/ranks.h"
#include "tests/support/reports.h"

#include <sys/resource.h>

enum collective {
    BCAST,
    GATHER,
    SCATTER,
    ALLGATHER,
    ALLTOALL,
    GATHERV,
    SCATTERV,
    ALLGATHERV,
    ALLTOALLV,
    ALLTOALLW,
    NEIGHBOR,
    COLLECTIVES
};
enum form { BLOCKING, NONBLOCKING, PERSISTENT, FORMS };
enum shape { DENSE, SPACED, ROWS, BACKWARDS, SHAPES };
enum { ROW = 3, GAP = -1, MOST_RANKS = 16 };

/* A block is `n` ints, a multiple of ROW, somewhere in a region of 2 n. */
struct side {
    int *memory;
    enum shape shapes[MOST_RANKS];
    MPI_Datatype types[MOST_RANKS];
    int counts[MOST_RANKS], displacements[MOST_RANKS], byte_displacements[MOST_RANKS];
    int regions[MOST_RANKS];
};

static size_t place_of(const struct side *side, int n, int block, int i)
{
    enum shape shape = side->shapes[block];
    size_t start = (size_t)side->regions[block] * n * (shape == DENSE ? 1 : 2);
    switch (shape) {
    case DENSE: return start + i;
    case SPACED: return start + 2 * (size_t)i;
    case ROWS: return start + (size_t)i / ROW * 2 * ROW + i % ROW;
    default: return start + 2 * (size_t)(n - 1 - i);
    }
}

static MPI_Datatype type_of(enum shape shape, int n)
{
    MPI_Datatype inner, shifted, type;
    if (shape == DENSE) {
        MPI_Type_dup(MPI_INT, &type);
        return type;
    }
    if (shape == SPACED)
        return spaced_int();
    if (shape == ROWS)
        MPI_Type_vector(n / ROW, ROW, 2 * ROW, MPI_INT, &inner);
    else
        MPI_Type_vector(n, 1, -2, MPI_INT, &inner);
    MPI_Aint offset = shape == ROWS ? 0 : 2 * (n - 1) * (MPI_Aint)sizeof(int);
    MPI_Type_create_hindexed_block(1, 1, &offset, inner, &shifted);
    MPI_Type_create_resized(shifted, 0, 2 * (MPI_Aint)sizeof(int) * n, &type);
    MPI_Type_free(&inner);
    MPI_Type_free(&shifted);
    return committed(type);
}

static struct side make_side(enum collective collective, int n, int choice)
{
    struct side side = {.memory = malloc(2 * (size_t)n * ranks * sizeof(int))};
    bool listed = collective >= GATHERV && collective != NEIGHBOR;
    for (size_t i = 0; i < 2 * (size_t)n * ranks; i++)
        side.memory[i] = GAP;
    for (int block = 0; block < ranks; block++) {
        enum shape shape = side.shapes[block] = (choice + (collective == ALLTOALLW ? block : 0)) % SHAPES;
        side.types[block] = type_of(shape, n);
        side.counts[block] = shape <= SPACED ? n : 1;
        side.regions[block] = listed ? (ranks - block) % ranks : block;
        side.displacements[block] = side.regions[block] * side.counts[block];
        side.byte_displacements[block] = side.regions[block] * 2 * n * (int)sizeof(int);
        if (collective == ALLTOALLW && shape == DENSE)
            side.regions[block] *= 2;
    }
    return side;
}

static void free_types(struct side *side)
{
    for (int block = 0; block < ranks; block++)
        MPI_Type_free(&side->types[block]);
}

#define IN_FORM(name, nonblocking, ...)                              \
    (form == BLOCKING      ? MPI_##name(__VA_ARGS__, comm)           \
     : form == NONBLOCKING ? nonblocking(__VA_ARGS__, comm, request) \
                           : MPI_##name##_init(__VA_ARGS__, comm, MPI_INFO_NULL, request))
#define ONE(side, buffer) buffer, (side)->counts[0], (side)->types[0]
#define LIST(side, buffer) buffer, (side)->counts, (side)->displacements, (side)->types[0]
#define TYPED(side, buffer) buffer, (side)->counts, (side)->byte_displacements, (side)->types

static int issue(enum collective collective, enum form form, const struct side *in, const struct side *out,
                 bool in_place, int root, MPI_Comm comm, MPI_Request *request)
{
    void *from = in_place ? MPI_IN_PLACE : in->memory, *to = out->memory;
    switch (collective) {
    case BCAST:
        return IN_FORM(Bcast, MPI_Ibcast, ONE(rank == root ? in : out, rank == root ? from : to), root);
    case GATHER: return IN_FORM(Gather, MPI_Igather, ONE(in, from), ONE(out, to), root);
    case SCATTER: return IN_FORM(Scatter, MPI_Iscatter, ONE(in, from), ONE(out, to), root);
    case ALLGATHER: return IN_FORM(Allgather, MPI_Iallgather, ONE(in, from), ONE(out, to));
    case ALLTOALL: return IN_FORM(Alltoall, MPI_Ialltoall, ONE(in, from), ONE(out, to));
    case GATHERV: return IN_FORM(Gatherv, MPI_Igatherv, ONE(in, from), LIST(out, to), root);
    case SCATTERV: return IN_FORM(Scatterv, MPI_Iscatterv, LIST(in, from), ONE(out, to), root);
    case ALLGATHERV: return IN_FORM(Allgatherv, MPI_Iallgatherv, ONE(in, from), LIST(out, to));
    case ALLTOALLV: return IN_FORM(Alltoallv, MPI_Ialltoallv, LIST(in, from), LIST(out, to));
    case ALLTOALLW: return IN_FORM(Alltoallw, MPI_Ialltoallw, TYPED(in, from), TYPED(out, to));
    default: return IN_FORM(Neighbor_alltoall, MPI_Ineighbor_alltoall, ONE(in, from), ONE(out, to));
    }
}

static int value(int owner, int block, int i)
{
    return (owner * MOST_RANKS + block) * 3000017 + i;
}

static bool is_all_to_all(enum collective collective)
{
    return collective == ALLTOALL || collective >= ALLTOALLV;
}

static bool is_allgather(enum collective collective)
{
    return collective == ALLGATHER || collective == ALLGATHERV;
}

/* Checks what was received, and that nothing else was written. */
static void check_output(enum collective collective, struct side *out, int n, int root)
{
    bool scatters = collective == SCATTER || collective == SCATTERV;
    bool gathers = collective == GATHER || collective == GATHERV;
    int blocks = collective == BCAST ? rank != root : scatters ? 1 : gathers && rank != root ? 0 : ranks;
    for (int block = 0; block < blocks; block++)
        for (int i = 0; i < n; i++) {
            int *got = &out->memory[place_of(out, n, block, i)];
            CHECK_THAT(*got == value(collective == BCAST || scatters ? root : block,
                                     scatters || is_all_to_all(collective) ? rank : 0, i),
                       "collective %d of %d ints: int %d of block %d is %d", collective, n, i, block, *got);
            *got = GAP;
        }
    for (size_t i = 0; i < 2 * (size_t)n * ranks; i++)
        CHECK_EQ(out->memory[i], GAP);
}

static long peak_kib(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

/* Every rank is a neighbour of every rank, in order. */
static MPI_Comm complete_graph(void)
{
    int all[MOST_RANKS];
    MPI_Comm comm;
    CHECK(ranks <= MOST_RANKS);
    for (int i = 0; i < ranks; i++)
        all[i] = i;
    MPI_Dist_graph_create_adjacent(WORLD, ranks, all, MPI_UNWEIGHTED, ranks, all, MPI_UNWEIGHTED,
                                   MPI_INFO_NULL, 0, &comm);
    return comm;
}

/* Returns by how much the peak of resident memory rose during the collective, in KiB. */
static long run(MPI_Comm comm, enum collective collective, enum form form, int n, int in_choice,
                int out_choice, bool in_place)
{
    struct side in = make_side(collective, n, in_choice), out = make_side(collective, n, out_choice);
    int root = draw(0, ranks - 1);
    for (int block = 0; block < ranks; block++)
        for (int i = 0; i < n; i++) {
            in.memory[place_of(&in, n, block, i)] = value(rank, block, i);
            if (in_place && (is_all_to_all(collective) || block == rank))
                out.memory[place_of(&out, n, block, i)] =
                    value(rank, is_all_to_all(collective) ? block : 0, i);
        }
    MPI_Request request = MPI_REQUEST_NULL;
    long before = peak_kib();
    issue(collective, form, &in, &out, in_place, root, comm, &request);
    free_types(&in); /* a request must keep what it needs of them */
    free_types(&out);
    for (int start = 0; start < (form == PERSISTENT && !in_place ? 2 : 1); start++) {
        if (form == PERSISTENT)
            MPI_Start(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        check_output(collective, &out, n, root);
    }
    long growth = peak_kib() - before;
    if (form == PERSISTENT)
        MPI_Request_free(&request);
    free(in.memory);
    free(out.memory);
    return growth;
}

CASE(gaps_on_either_side)
{
    static const int lengths[] = {ROW, 333, 6003, 70002};
    MPI_Comm comm = complete_graph();
    for (enum collective collective = 0; collective < COLLECTIVES; collective++)
        for (int variant = 0; variant < (int)LENGTH(lengths) * FORMS; variant++) {
            int choice = draw(0, SHAPES * SHAPES - 1);
            bool may_be_in_place =
                is_allgather(collective) || (is_all_to_all(collective) && collective != NEIGHBOR);
            run(comm, collective, variant % FORMS, lengths[variant / FORMS], choice + rank,
                choice / SHAPES + 2 * rank, may_be_in_place && draw(0, 2) == 0);
        }
    MPI_Comm_free(&comm);
}

/* A block is 6 MiB when packed. Freed buffers go back to the system, so each call starts at the earlier peak.
 */
CASE(gaps_need_no_copy)
{
    enum { BLOCK_KIB = 6 << 10 };
    MPI_Comm comm = complete_graph();
    for (enum collective collective = 0; collective < COLLECTIVES; collective++) {
        long growth = run(comm, collective, collective % FORMS, BLOCK_KIB * 256, SPACED + rank, ROWS, false);
        CHECK_THAT(growth < BLOCK_KIB / 2, "collective %d took %ld KiB", collective, growth);
    }
    MPI_Comm_free(&comm);
}

/* The even ints of an array go to the odd ones of the neighbour's. The same ints twice are refused. */
CASE(gaps_may_interleave)
{
    enum { N = 5000 };
    static int array[2 * N];
    MPI_Comm ring;
    MPI_Dist_graph_create_adjacent(WORLD, 1, &left, MPI_UNWEIGHTED, 1, &right, MPI_UNWEIGHTED, MPI_INFO_NULL,
                                   0, &ring);
    MPI_Comm_set_errhandler(ring, MPI_ERRORS_RETURN);
    MPI_Datatype type = spaced_int();
    for (int i = 0; i < 2 * N; i++)
        array[i] = value(rank, 0, i);
    CHECK_ERROR(MPI_Neighbor_alltoall(array, N, type, array, N, type, ring), MPI_ERR_BUFFER, "overlap");
    CHECK_EQ(MPI_Neighbor_alltoall(array, N, type, array + 1, N, type, ring), MPI_SUCCESS);
    for (int i = 0; i < 2 * N; i++)
        CHECK_EQ(array[i], i % 2 ? value(left, 0, i - 1) : value(rank, 0, i));
    MPI_Type_free(&type);
    MPI_Comm_free(&ring);
}

CASE(gaps_are_checked_natively)
{
    int data[4] = {0};
    rcoll_layout *spaced, *empty;
    CHECK_OK(rcoll_layout_create(&(rcoll_layout_part){.count = 1, .length = 4}, 1, 8, &spaced));
    CHECK_OK(rcoll_layout_create(NULL, 0, 8, &empty));
    const rcoll_layout *layouts[] = {spaced, empty};
    rcoll_call call = {sizeof call, RCOLL_ALLREDUCE,     .input = RCOLL_IN_PLACE, .output = data,
                       .bytes = 8,  .type = RCOLL_INT32, .op = RCOLL_SUM};
    CHECK_FAILS(rcoll_submit_layout(&call, NULL, layouts, RCOLL_WORLD, RCOLL_BLOCKING, NULL),
                RCOLL_ERR_ARGUMENT);
    call.collective = RCOLL_BCAST;
    CHECK_FAILS(rcoll_submit_layout(&call, NULL, layouts + 1, RCOLL_WORLD, RCOLL_BLOCKING, NULL),
                RCOLL_ERR_ARGUMENT);
    call.collective = RCOLL_ALLTOALLV;
    CHECK_FAILS(rcoll_submit_layout(&call, NULL, layouts, RCOLL_WORLD, RCOLL_BLOCKING, NULL),
                RCOLL_ERR_ARGUMENT);
    /* Only the root has an output, so only there is its layout looked at. */
    int *gathered = rank == 0 ? calloc(2 * (size_t)ranks, sizeof(int)) : NULL;
    call = (rcoll_call){sizeof call, RCOLL_GATHER, .input = &rank, .output = gathered, .bytes = sizeof rank};
    CHECK_OK(rcoll_submit_layout(&call, NULL, layouts + (rank != 0), RCOLL_WORLD, RCOLL_BLOCKING, NULL));
    for (int i = 0; gathered && i < ranks; i++)
        CHECK_EQ(gathered[2 * i], i);
    free(gathered);
    CHECK_OK(rcoll_layout_free(&spaced));
    CHECK_OK(rcoll_layout_free(&empty));
}
