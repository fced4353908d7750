/* Collectives on intercommunicators, and disconnecting. */
#include "tests/mpi/ranks.h"

enum { MOST_RANKS = 32, UNTOUCHED = -7 };
enum form { BLOCKING, NONBLOCKING, PERSISTENT, FORMS };

static MPI_Comm inter, side;
static int group, me, locals, remotes; /* the group is 0 or 1 */
static int form;
static MPI_Request request;
static MPI_Datatype types[2]; /* by group, so that the two describe the same data differently */

/* The world's first `boundary` ranks are group 0. Each group is in the reverse order of the world. */
static void connect_at(int boundary)
{
    group = rank >= boundary;
    MPI_Comm_split(WORLD, group, -rank, &side);
    MPI_Intercomm_create(side, 0, WORLD, group ? boundary - 1 : ranks - 1, 0, &inter);
    MPI_Comm_rank(inter, &me);
    MPI_Comm_size(inter, &locals);
    MPI_Comm_remote_size(inter, &remotes);
    CHECK(ranks <= MOST_RANKS);
}

static void disconnect(void)
{
    MPI_Comm_disconnect(&inter);
    MPI_Comm_disconnect(&side);
    CHECK(inter == MPI_COMM_NULL && side == MPI_COMM_NULL);
}

static void complete(void)
{
    for (int i = 0; form == PERSISTENT && i < 2; i++) {
        MPI_Start(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    if (form == PERSISTENT)
        MPI_Request_free(&request);
    if (form == NONBLOCKING)
        MPI_Wait(&request, MPI_STATUS_IGNORE);
}

#define IN_FORM(blocking, nonblocking, persistent, ...)              \
    do {                                                             \
        if (form == BLOCKING)                                        \
            blocking(__VA_ARGS__, inter);                            \
        else if (form == NONBLOCKING)                                \
            nonblocking(__VA_ARGS__, inter, &request);               \
        else                                                         \
            persistent(__VA_ARGS__, inter, MPI_INFO_NULL, &request); \
        complete();                                                  \
    } while (0)

/* Group 0 uses the forms that count in int, and group 1 the large ones. */
#define CALL(name, iname, ...)                                                          \
    do {                                                                                \
        if (group)                                                                      \
            IN_FORM(MPI_##name##_c, MPI_##iname##_c, MPI_##name##_init_c, __VA_ARGS__); \
        else                                                                            \
            IN_FORM(MPI_##name, MPI_##iname, MPI_##name##_init, __VA_ARGS__);           \
    } while (0)

/* ---- Buffers ---- */

/* Blocks of ints, in this group's type. Listed blocks lie in reverse order, with a gap after each. */
struct buffer {
    int *ints, length, spacing, blocks;
    union {
        int counts[MOST_RANKS];
        MPI_Count large_counts[MOST_RANKS];
    };
    union {
        int displacements[MOST_RANKS];
        MPI_Aint large_displacements[MOST_RANKS];
    };
    int lengths[MOST_RANKS], starts[MOST_RANKS];
};

#define TYPE types[group]
#define COUNTS(buffer) (const void *)(buffer).counts
#define LISTED(buffer) (buffer).ints, COUNTS(buffer), (const void *)(buffer).displacements

static int value(int from_group, int from, int to, int index)
{
    return ((index * MOST_RANKS + from) * MOST_RANKS + to) * 2 + from_group;
}

/* What one rank gives another, if each pair has a count of its own. Some are 0. */
static int varying(int count, int from, int to)
{
    return count * ((from + 2 * to + 1) % 3);
}

/* `unit` is what a displacement counts in: 1 for elements, or else bytes. */
static void lay_out(struct buffer *buffer, int blocks, bool listed, int unit)
{
    buffer->blocks = blocks;
    buffer->spacing = TYPE == MPI_INT ? 1 : 2;
    int end = 0;
    for (int i = 0; i < blocks; i++) {
        int block = listed ? blocks - 1 - i : i;
        int displacement = unit == 1 ? end : end * buffer->spacing * unit;
        buffer->starts[block] = end;
        if (group) {
            buffer->large_counts[block] = buffer->lengths[block];
            buffer->large_displacements[block] = displacement;
        } else {
            buffer->counts[block] = buffer->lengths[block];
            buffer->displacements[block] = displacement;
        }
        end += buffer->lengths[block] + listed;
    }
    buffer->length = end * buffer->spacing + 1;
    buffer->ints = malloc((size_t)buffer->length * sizeof(int));
    CHECK(buffer->ints);
    for (int i = 0; i < buffer->length; i++)
        buffer->ints[i] = UNTOUCHED;
}

static struct buffer equal_blocks(int blocks, int count)
{
    struct buffer buffer = {0};
    for (int i = 0; i < blocks; i++)
        buffer.lengths[i] = count;
    lay_out(&buffer, blocks, false, 1);
    return buffer;
}

/* A block for each remote rank. `own` stands for this rank in `varying`. */
static struct buffer listed_blocks(int count, bool sent, int own, int unit)
{
    struct buffer buffer = {0};
    for (int i = 0; i < remotes; i++)
        buffer.lengths[i] = sent ? varying(count, own, i) : varying(count, i, own);
    lay_out(&buffer, remotes, true, unit);
    return buffer;
}

static int *at(const struct buffer *buffer, int block, int index)
{
    return &buffer->ints[(size_t)(buffer->starts[block] + index) * (size_t)buffer->spacing];
}

/* Block i is for remote rank i. */
static struct buffer filled(struct buffer buffer)
{
    for (int block = 0; block < buffer.blocks; block++)
        for (int i = 0; i < buffer.lengths[block]; i++)
            *at(&buffer, block, i) = value(group, me, block, i);
    return buffer;
}

static void check_rest_and_free(struct buffer *buffer)
{
    for (int i = 0; i < buffer->length; i++)
        CHECK_EQ(buffer->ints[i], UNTOUCHED);
    free(buffer->ints);
}

/* Block i must be block `to` of remote rank `first` + i. */
static void check_blocks(struct buffer *buffer, int first, int to)
{
    for (int block = 0; block < buffer->blocks; block++)
        for (int i = 0; i < buffer->lengths[block]; i++) {
            CHECK_EQ(*at(buffer, block, i), value(!group, first + block, to, i));
            *at(buffer, block, i) = UNTOUCHED;
        }
    check_rest_and_free(buffer);
}

/* It must hold the remote group's sums, from element `first` on. */
static void check_sums(struct buffer *buffer, int first)
{
    for (int i = 0; i < buffer->lengths[0]; i++) {
        int sum = 0;
        for (int from = 0; from < remotes; from++)
            sum += value(!group, from, 0, first + i);
        CHECK_EQ(*at(buffer, 0, i), sum);
        *at(buffer, 0, i) = UNTOUCHED;
    }
    check_rest_and_free(buffer);
}

/* ---- The collectives ---- */

/* Arguments that the standard ignores are invalid here. */
#define NO_DATA NULL, -1, MPI_DATATYPE_NULL
#define NO_LISTS NULL, NULL, NULL, MPI_DATATYPE_NULL

static void as_root(int count)
{
    struct buffer out = filled(equal_blocks(1, count));
    CALL(Bcast, Ibcast, out.ints, count, TYPE, MPI_ROOT);
    free(out.ints);

    struct buffer in = equal_blocks(1, count);
    CALL(Reduce, Ireduce, NULL, in.ints, count, TYPE, MPI_SUM, MPI_ROOT);
    check_sums(&in, 0);
    in = equal_blocks(remotes, count);
    CALL(Gather, Igather, NO_DATA, in.ints, count, TYPE, MPI_ROOT);
    check_blocks(&in, 0, 0);
    in = listed_blocks(count, false, 0, 1);
    CALL(Gatherv, Igatherv, NO_DATA, LISTED(in), TYPE, MPI_ROOT);
    check_blocks(&in, 0, 0);

    out = filled(equal_blocks(remotes, count));
    CALL(Scatter, Iscatter, out.ints, count, TYPE, NO_DATA, MPI_ROOT);
    free(out.ints);
    out = filled(listed_blocks(count, true, 0, 1));
    CALL(Scatterv, Iscatterv, LISTED(out), TYPE, NO_DATA, MPI_ROOT);
    free(out.ints);
}

static void beside_root(void)
{
    CALL(Bcast, Ibcast, NO_DATA, MPI_PROC_NULL);
    CALL(Reduce, Ireduce, NULL, NO_DATA, MPI_OP_NULL, MPI_PROC_NULL);
    CALL(Gather, Igather, NO_DATA, NO_DATA, MPI_PROC_NULL);
    CALL(Gatherv, Igatherv, NO_DATA, NO_LISTS, MPI_PROC_NULL);
    CALL(Scatter, Iscatter, NO_DATA, NO_DATA, MPI_PROC_NULL);
    CALL(Scatterv, Iscatterv, NO_LISTS, NO_DATA, MPI_PROC_NULL);
}

static void opposite_root(int count, int root)
{
    struct buffer in = equal_blocks(1, count);
    CALL(Bcast, Ibcast, in.ints, count, TYPE, root);
    check_blocks(&in, root, 0);

    struct buffer out = filled(equal_blocks(1, 2 * count));
    CALL(Reduce, Ireduce, out.ints, NULL, count, TYPE, MPI_SUM, root);
    CALL(Gather, Igather, out.ints, count, TYPE, NO_DATA, root);
    CALL(Gatherv, Igatherv, out.ints, varying(count, me, 0), TYPE, NO_LISTS, root);
    free(out.ints);

    in = equal_blocks(1, count);
    CALL(Scatter, Iscatter, NO_DATA, in.ints, count, TYPE, root);
    check_blocks(&in, root, me);
    in = equal_blocks(1, varying(count, 0, me));
    CALL(Scatterv, Iscatterv, NO_LISTS, in.ints, in.lengths[0], TYPE, root);
    check_blocks(&in, root, me);
}

static void rooted(int count)
{
    for (int root_group = 0; root_group < 2; root_group++) {
        int root = draw(0, (group == root_group ? locals : remotes) - 1);
        if (group != root_group)
            opposite_root(count, root);
        else if (me == root)
            as_root(count);
        else
            beside_root();
    }
}

/* The blocks of group 1 are `extra` longer than those of group 0. */
static void exchanges(int count, int extra)
{
    int sent = count + group * extra, received = count + !group * extra;
    struct buffer out = filled(equal_blocks(1, 2 * sent)), in = equal_blocks(remotes, received);
    CALL(Allgather, Iallgather, out.ints, sent, TYPE, in.ints, received, TYPE);
    check_blocks(&in, 0, 0);
    in = listed_blocks(received, false, 0, 1);
    CALL(Allgatherv, Iallgatherv, out.ints, varying(sent, me, 0), TYPE, LISTED(in), TYPE);
    check_blocks(&in, 0, 0);
    free(out.ints);

    out = filled(equal_blocks(remotes, sent));
    in = equal_blocks(remotes, received);
    CALL(Alltoall, Ialltoall, out.ints, sent, TYPE, in.ints, received, TYPE);
    check_blocks(&in, 0, me);
    free(out.ints);

    out = filled(listed_blocks(sent, true, me, 1));
    in = listed_blocks(received, false, me, 1);
    CALL(Alltoallv, Ialltoallv, LISTED(out), TYPE, LISTED(in), TYPE);
    check_blocks(&in, 0, me);
    free(out.ints);

    MPI_Datatype each[MOST_RANKS];
    for (int i = 0; i < remotes; i++)
        each[i] = TYPE;
    out = filled(listed_blocks(sent, true, me, sizeof(int)));
    in = listed_blocks(received, false, me, sizeof(int));
    CALL(Alltoallw, Ialltoallw, LISTED(out), each, LISTED(in), each);
    check_blocks(&in, 0, me);
    free(out.ints);
}

static void reductions(int count)
{
    struct buffer out = filled(equal_blocks(1, count)), in = equal_blocks(1, count);
    CALL(Allreduce, Iallreduce, out.ints, in.ints, count, TYPE, MPI_SUM);
    check_sums(&in, 0);
    free(out.ints);

    /* Both groups must have the same total. */
    int block = (count + 7) / 8 * remotes;
    out = filled(equal_blocks(1, block * locals));
    in = equal_blocks(1, block);
    CALL(Reduce_scatter_block, Ireduce_scatter_block, out.ints, in.ints, block, TYPE, MPI_SUM);
    check_sums(&in, me * block);

    /* Each odd rank takes the block of the rank before it too. */
    struct buffer shares = {0};
    for (int i = 0; i < locals; i++)
        shares.lengths[i % 2 || i == locals - 1 ? i : i + 1] += block;
    lay_out(&shares, locals, false, 1);
    in = equal_blocks(1, shares.lengths[me]);
    CALL(Reduce_scatter, Ireduce_scatter, out.ints, in.ints, COUNTS(shares), TYPE, MPI_SUM);
    check_sums(&in, shares.starts[me]);
    free(shares.ints);
    free(out.ints);
}

static void barrier(void)
{
    if (form == BLOCKING)
        MPI_Barrier(inter);
    else if (form == NONBLOCKING)
        MPI_Ibarrier(inter, &request);
    else
        MPI_Barrier_init(inter, MPI_INFO_NULL, &request);
    complete();
}

static void every_collective(int count)
{
    MPI_Datatype spaced = spaced_int();
    int has_gaps = draw(0, 3);
    for (int i = 0; i < 2; i++)
        types[i] = has_gaps >> i & 1 ? spaced : MPI_INT;
    rooted(count);
    exchanges(count, draw(0, 1));
    reductions(count);
    barrier();
    MPI_Type_free(&spaced);
}

CASE(intercommunicator_collectives)
{
    static const int counts[] = {0, 1, 1, 5, 700, 20000};
    for (int boundary = 1; boundary < ranks; boundary++) {
        connect_at(boundary);
        for (size_t i = 0; i < LENGTH(counts) * FORMS; i++) {
            form = (int)(i % FORMS);
            every_collective(counts[i / FORMS]);
        }
        disconnect();
    }
}

/* Trees and padded exchanges need more than eight ranks in a group. */
CASE(special_intercommunicator_collectives_among_many)
{
    const int boundaries[] = {2, ranks / 2};
    for (size_t i = 0; i < LENGTH(boundaries); i++) {
        connect_at(boundaries[i]);
        for (form = 0; form < FORMS; form++)
            every_collective(3);
        disconnect();
    }
}

CASE(special_intercommunicator_collectives_briefly)
{
    connect_at(1);
    for (form = 0; form < FORMS; form++)
        every_collective(form == NONBLOCKING ? 9000 : 3);
    disconnect();
}

/* ---- Other promises ---- */

/* It is neither commutative nor associative, so it shows both the order and the brackets. */
static void mix(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void)type;
    const double *from = in;
    double *to = inout;
    for (int i = 0; i < *count; i++)
        to[i] = from[i] * 0.7 + to[i] * 1.1;
}

CASE(five_ranks_intercommunicator_reductions_have_the_bits_of_the_sending_group)
{
    enum { COUNT = 12000 };
    static double operands[COUNT], own[COUNT], expected[COUNT], result[COUNT];
    for (int i = 0; i < COUNT; i++)
        operands[i] = 1.0 / (3 + i + 7 * rank) * (rank % 2 ? 1e6 : -1);
    MPI_Op ops[] = {MPI_SUM, MPI_OP_NULL};
    MPI_Op_create(mix, 0, &ops[1]);
    for (int boundary = 1; boundary < ranks; boundary++) {
        connect_at(boundary);
        for (int i = 0; i < 4; i++) {
            int count = i < 2 ? 12 : COUNT, block = count / locals;
            MPI_Op op = ops[i % 2];
            MPI_Allreduce(operands, own, count, MPI_DOUBLE, op, side);
            MPI_Sendrecv(own, count, MPI_DOUBLE, me ? MPI_PROC_NULL : 0, 0, expected, count, MPI_DOUBLE,
                         me ? MPI_PROC_NULL : 0, 0, inter, MPI_STATUS_IGNORE);
            MPI_Bcast(expected, count, MPI_DOUBLE, 0, side);
            MPI_Allreduce(operands, result, count, MPI_DOUBLE, op, inter);
            for (int k = 0; k < count; k++)
                CHECK(result[k] == expected[k]);
            MPI_Reduce_scatter_block(operands, result, block, MPI_DOUBLE, op, inter);
            for (int k = 0; k < block; k++)
                CHECK(result[k] == expected[me * block + k]);
        }
        disconnect();
    }
    MPI_Op_free(&ops[1]);
}

CASE(intercommunicator_barrier_waits_for_the_other_group)
{
    if (ranks == 1)
        return;
    connect_at(1);
    int flag = 0;
    if (group == 1) {
        MPI_Ibarrier(inter, &request);
        for (int i = 0; i < 100 && !flag; i++)
            MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
    }
    MPI_Barrier(WORLD);
    CHECK(!flag);
    if (group == 0)
        MPI_Ibarrier(inter, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    disconnect();
}

CASE(intercommunicator_collectives_refuse_bad_arguments)
{
    if (ranks == 1)
        return;
    connect_at(1);
    MPI_Comm_set_errhandler(inter, MPI_ERRORS_RETURN);
    int in[MOST_RANKS] = {0}, out[MOST_RANKS], ones[MOST_RANKS], places[MOST_RANKS];
    for (int i = 0; i < remotes; i++) {
        ones[i] = 1;
        places[i] = i;
    }
    CHECK_ERROR(MPI_Scan(in, out, 1, MPI_INT, MPI_SUM, inter), MPI_ERR_COMM, "not be an intercommunicator");
    CHECK_ERROR(MPI_Exscan(in, out, 1, MPI_INT, MPI_SUM, inter), MPI_ERR_COMM, "not be an intercommunicator");
    CHECK_ERROR(MPI_Bcast(in, 1, MPI_INT, remotes, inter), MPI_ERR_ROOT, "MPI_ROOT or MPI_PROC_NULL");
    CHECK_ERROR(MPI_Allreduce(MPI_IN_PLACE, out, 1, MPI_INT, MPI_SUM, inter), MPI_ERR_BUFFER, "MPI_IN_PLACE");
    CHECK_ERROR(MPI_Allgather(MPI_IN_PLACE, 1, MPI_INT, out, 1, MPI_INT, inter), MPI_ERR_BUFFER,
                "MPI_IN_PLACE");
    CHECK_ERROR(MPI_Alltoallv(MPI_IN_PLACE, ones, places, MPI_INT, out, ones, places, MPI_INT, inter),
                MPI_ERR_BUFFER, "MPI_IN_PLACE");
    CHECK_ERROR(MPI_Allreduce(in, in, 1, MPI_INT, MPI_SUM, inter), MPI_ERR_BUFFER, "overlap");
    CHECK_ERROR(MPI_Alltoall(in, 1, MPI_INT, in, 1, MPI_INT, inter), MPI_ERR_BUFFER, "overlap");
    CHECK_ERROR(MPI_Allgatherv(in, 1, MPI_INT, in, ones, places, MPI_INT, inter), MPI_ERR_BUFFER, "overlap");
    CHECK_ERROR(MPI_Alltoallv(in, ones, places, MPI_INT, in, ones, places, MPI_INT, inter), MPI_ERR_BUFFER,
                "overlap");
    disconnect();

    MPI_Comm world = WORLD;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_Comm_disconnect(&world), MPI_ERR_COMM, "cannot be freed");
}

CASE(disconnect_waits_for_freed_requests)
{
    enum { COUNT = 300000 };
    static int out[COUNT], in[COUNT];
    for (int i = 0; i < COUNT; i++)
        out[i] = i + rank;
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Barrier(comm);
    MPI_Irecv(in, COUNT, MPI_INT, left, 0, comm, &request);
    MPI_Request_free(&request);
    MPI_Isend(out, COUNT, MPI_INT, right, 0, comm, &request);
    MPI_Request_free(&request);
    MPI_Comm_disconnect(&comm);
    memset(out, 0, sizeof out);
    for (int i = COUNT - 1; i >= 0; i--)
        CHECK_EQ(in[i], i + left);
}

/* No rank calls the library until the result is there. Looking at it so early is only for this test. */
CASE(special_intercommunicator_collective_goes_on_unattended)
{
    enum { COUNT = 100000 };
    static int operands[COUNT], result[COUNT];
    connect_at(1);
    for (int i = 0; i < COUNT; i++)
        operands[i] = 1;
    MPI_Iallreduce(operands, result, COUNT, MPI_INT, MPI_SUM, inter, &request);
    for (int i = 0; i < COUNT; i++)
        while (((volatile int *)result)[i] != remotes)
            usleep(1000);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    disconnect();
}

/* Three ranks: rank 0 against the others. */
CASE(special_intercommunicator_mistake)
{
    const char *mistake = getenv("MISTAKE");
    CHECK(mistake);
    int in[8] = {0}, out[8];
    connect_at(1);
    int second_root = group == 0 ? 0 : me == 0 ? MPI_ROOT : MPI_PROC_NULL;
    if (strcmp(mistake, "count") == 0)
        MPI_Bcast(in, 1 + group, MPI_INT, second_root, inter);
    else if (strcmp(mistake, "operator") == 0)
        MPI_Allreduce(in, out, 1, MPI_INT, group ? MPI_MAX : MPI_SUM, inter);
    else if (strcmp(mistake, "blocks") == 0)
        MPI_Allgather(in, 1, MPI_INT, out, 1 + group, MPI_INT, inter);
    else if (strcmp(mistake, "no_root") == 0)
        MPI_Bcast(in, 1, MPI_INT, group ? MPI_PROC_NULL : 0, inter);
    else if (strcmp(mistake, "no_roots") == 0)
        MPI_Bcast(in, 1, MPI_INT, 0, inter);
    else if (strcmp(mistake, "wrong_root") == 0)
        MPI_Bcast(in, 1, MPI_INT, group ? second_root : 1, inter);
    else if (second_root == MPI_PROC_NULL)
        MPI_Gather(NULL, 0, MPI_INT, NULL, 0, MPI_INT, second_root, inter);
    else
        MPI_Bcast(in, 1, MPI_INT, second_root, inter);
    disconnect();
}
