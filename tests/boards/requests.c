/* Non-blocking and persistent collectives on boards. */
#include "tests/mpi/ranks.h"
#include "tests/support/reports.h"

#include <fenv.h>

/* In ints: inside a slot's first line, in one slot, and through the ring more than once. */
static const int lengths[] = {1, 300, 3000, 90000};

enum kind { ALLREDUCE, BCAST, ALLTOALL, REDUCE, KINDS };
enum form { BLOCKING, NONBLOCKING, PERSISTENT };

struct operation {
    enum kind kind;
    int count, root, seed;
    int *input, *output;
    MPI_Comm comm;
    MPI_Request request;
};

static int value(const struct operation *op, int owner, int index)
{
    return op->seed * 31 + owner * 1009 + index;
}

static void fill(struct operation *op)
{
    op->seed++;
    for (int i = 0; i < op->count * ranks; i++) {
        op->input[i] = value(op, rank, i);
        op->output[i] = op->kind == BCAST && rank == op->root ? op->input[i] : -1;
    }
}

static struct operation drawn(MPI_Comm comm, int longest)
{
    struct operation op = {.kind = draw(0, KINDS - 1), .comm = comm, .request = MPI_REQUEST_NULL};
    op.count = lengths[draw(0, longest)];
    op.root = draw(0, ranks - 1);
    op.seed = draw(0, 1000);
    op.input = malloc(2 * (size_t)op.count * ranks * sizeof(int));
    op.output = op.input + (size_t)op.count * ranks;
    fill(&op);
    return op;
}

#define IN_FORM(blocking, nonblocking, persistent, ...)                       \
    (form == BLOCKING      ? blocking(__VA_ARGS__, op->comm)                  \
     : form == NONBLOCKING ? nonblocking(__VA_ARGS__, op->comm, &op->request) \
                           : persistent(__VA_ARGS__, op->comm, MPI_INFO_NULL, &op->request))

static void issue(struct operation *op, enum form form)
{
    int *in = op->input, *out = op->output, n = op->count;
    if (op->kind == ALLREDUCE)
        IN_FORM(MPI_Allreduce, MPI_Iallreduce, MPI_Allreduce_init, in, out, n, MPI_INT, MPI_SUM);
    else if (op->kind == BCAST)
        IN_FORM(MPI_Bcast, MPI_Ibcast, MPI_Bcast_init, out, n, MPI_INT, op->root);
    else if (op->kind == ALLTOALL)
        IN_FORM(MPI_Alltoall, MPI_Ialltoall, MPI_Alltoall_init, in, n, MPI_INT, out, n, MPI_INT);
    else
        IN_FORM(MPI_Reduce, MPI_Ireduce, MPI_Reduce_init, in, out, n, MPI_INT, MPI_SUM, op->root);
}

static void wait_and_check(struct operation *op)
{
    MPI_Wait(&op->request, MPI_STATUS_IGNORE);
    int n = op->count;
    if (op->kind == REDUCE && rank != op->root)
        return;
    for (int i = 0; i < (op->kind == ALLTOALL ? n * ranks : n); i++) {
        int expected = op->kind == BCAST      ? value(op, op->root, i)
                       : op->kind == ALLTOALL ? value(op, i / n, rank * n + i % n)
                                              : ranks * value(op, 0, i) + 1009 * ranks * (ranks - 1) / 2;
        CHECK_EQ(op->output[i], expected);
    }
}

static void release(struct operation *op)
{
    if (op->request != MPI_REQUEST_NULL)
        MPI_Request_free(&op->request);
    free(op->input);
}

/* The index-th of `count` in an order that differs between ranks. `count` is a power of two. */
static int shuffled(int index, int count)
{
    return (index * (2 * rank + 1) + 5 * rank) % count;
}

static bool uses_board(MPI_Comm comm, enum form form)
{
    struct operation op = drawn(comm, 0);
    op.kind = ALLREDUCE;
    uint64_t before = counter("board_bytes");
    issue(&op, form);
    if (form == PERSISTENT)
        MPI_Start(&op.request);
    wait_and_check(&op);
    release(&op);
    return counter("board_bytes") > before;
}

CASE(requests_use_a_board)
{
    for (int i = 0; i < 50; i++) { /* more than there are boards, so each must have been given back */
        MPI_Comm fresh;
        MPI_Comm_dup(WORLD, &fresh);
        CHECK(uses_board(fresh, i % 2 ? PERSISTENT : NONBLOCKING));
        MPI_Comm_free(&fresh);
    }
}

/* Each rank waits for its left neighbour's first calls to return before it makes its own. */
CASE(the_first_request_waits_for_nobody)
{
    MPI_Comm fresh;
    MPI_Comm_dup(WORLD, &fresh);
    struct operation ops[] = {drawn(fresh, 3), drawn(fresh, 3)};
    if (rank != 1)
        MPI_Recv(NULL, 0, MPI_INT, left, 0, WORLD, MPI_STATUS_IGNORE);
    issue(&ops[0], PERSISTENT);
    issue(&ops[1], NONBLOCKING);
    MPI_Start(&ops[0].request);
    if (right != 1)
        MPI_Send(NULL, 0, MPI_INT, right, 0, WORLD);
    for (int i = 0; i < 2; i++) {
        wait_and_check(&ops[i]);
        release(&ops[i]);
    }
    MPI_Comm_free(&fresh);
}

/* Odd ranks serve the two communicators in the other order, and every rank waits in an order of its own. */
CASE(requests_and_blocking_calls_mix)
{
    enum { COUNT = 32 };
    MPI_Comm comms[2] = {WORLD};
    MPI_Comm_dup(WORLD, &comms[1]);
    for (int round = 0; round < 8; round++) {
        struct operation ops[2 * COUNT], blocking = drawn(comms[round % 2], 3);
        for (int i = 0; i < 2 * COUNT; i++)
            ops[i] = drawn(comms[i / COUNT], round % 4);
        for (int i = 0; i < 2 * COUNT; i++)
            issue(&ops[(i + rank % 2 * COUNT) % (2 * COUNT)], NONBLOCKING);
        if (round % 3 != 0) {
            issue(&blocking, BLOCKING);
            wait_and_check(&blocking);
        }
        for (int i = 0; i < 2 * COUNT; i++)
            wait_and_check(&ops[shuffled(i, 2 * COUNT)]);
        for (int i = 0; i < 2 * COUNT; i++)
            release(&ops[i]);
        release(&blocking);
    }
    MPI_Comm_free(&comms[1]);
}

/* There are more of them than boards, and they must leave some to communicators. */
CASE(persistent_requests_start_in_any_order)
{
    enum { COUNT = 64 };
    struct operation ops[COUNT];
    for (int i = 0; i < COUNT; i++) {
        ops[i] = drawn(WORLD, i % 4);
        issue(&ops[i], PERSISTENT);
    }
    MPI_Comm fresh;
    MPI_Comm_dup(WORLD, &fresh);
    for (int round = 0; round < 10; round++) {
        for (int i = 0; i < COUNT; i++) {
            fill(&ops[shuffled(i, COUNT)]);
            MPI_Start(&ops[shuffled(i, COUNT)].request);
            if (i == COUNT / 2)
                MPI_Barrier(WORLD);
        }
        for (int i = 0; i < COUNT; i++)
            wait_and_check(&ops[i]);
    }
    CHECK(uses_board(fresh, BLOCKING));
    MPI_Comm_free(&fresh);
    for (int i = 0; i < COUNT; i++)
        release(&ops[i]);
}

/* With RCOLL_BOARDS=2. Rank 0 is refused a board, and one is free by the time that the others ask. */
CASE(a_refusal_holds_for_late_ranks)
{
    MPI_Comm holder, refused, next;
    MPI_Comm_dup(WORLD, &holder);
    MPI_Comm_dup(WORLD, &refused);
    MPI_Comm_dup(WORLD, &next);
    CHECK(uses_board(holder, BLOCKING));
    struct operation op = drawn(refused, 1);
    if (rank == 0)
        issue(&op, NONBLOCKING);
    MPI_Comm_free(&holder);
    MPI_Barrier(WORLD);
    if (rank != 0)
        issue(&op, NONBLOCKING);
    wait_and_check(&op);
    release(&op);
    CHECK(!uses_board(refused, BLOCKING));
    CHECK(uses_board(next, BLOCKING));
    MPI_Comm_free(&refused);
    MPI_Comm_free(&next);
}

/* Rank 0's sum is computed during its wait, in another rounding mode than that of its start. */
CASE(a_request_keeps_its_rounding_mode)
{
    double operand = rank == 0 ? 1 : 0x1p-80, sum;
    MPI_Request request;
    if (rank != 0)
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    fesetround(FE_UPWARD);
    MPI_Iallreduce(&operand, &sum, 1, MPI_DOUBLE, MPI_SUM, WORLD, &request);
    fesetround(FE_TONEAREST);
    for (int other = 1; rank == 0 && other < ranks; other++)
        MPI_Send(NULL, 0, MPI_INT, other, 0, WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(sum > 1);
    CHECK_EQ(fegetround(), FE_TONEAREST);
}

/* Rank 0 makes no call until its result is there. */
CASE(the_thread_serves_a_board)
{
    for (enum form form = NONBLOCKING; form <= PERSISTENT; form++) {
        struct operation op = drawn(WORLD, 0);
        op.kind = ALLREDUCE;
        op.count = lengths[3];
        op.input = realloc(op.input, 2 * (size_t)op.count * ranks * sizeof(int));
        op.output = op.input + (size_t)op.count * ranks;
        fill(&op);
        issue(&op, form);
        if (form == PERSISTENT)
            MPI_Start(&op.request);
        while (rank == 0 && __atomic_load_n(&op.output[0], __ATOMIC_RELAXED) == -1)
            usleep(1000);
        wait_and_check(&op);
        release(&op);
    }
}

CASE(a_mismatch_ends_every_queued_request)
{
    enum { COUNT = 20 };
    int input[2] = {0}, outputs[COUNT][2];
    MPI_Request requests[COUNT];
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    /* Nothing can be noticed until the last rank begins, so the others' requests are all queued. */
    if (rank == ranks - 1)
        MPI_Barrier(WORLD);
    int issued = 0;
    while (issued < COUNT && MPI_Iallreduce(input, outputs[issued], rank == ranks - 1 ? 2 : 1, MPI_INT,
                                            MPI_SUM, comm, &requests[issued]) == MPI_SUCCESS)
        issued++;
    if (rank != ranks - 1)
        MPI_Barrier(WORLD);
    CHECK(issued == COUNT || (rank == ranks - 1 && issued > 0));
    for (int i = 0; i < issued; i++) {
        char message[MPI_MAX_ERROR_STRING];
        int length, code = MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        MPI_Error_string(code, message, &length);
        CHECK_THAT(strstr(message, "2 x int32") && strstr(message, "call 1 "), "request %d gave \"%s\"", i,
                   message);
    }
    MPI_Comm_free(&comm);
    CHECK(uses_board(WORLD, NONBLOCKING));
}

/* Rank 1 finalizes without it. */
CASE(a_request_notices_a_rank_that_has_gone)
{
    MPI_Request request;
    if (rank == 1)
        return;
    MPI_Ibarrier(WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

CASE(changing_counts_build_no_plan)
{
    enum { MOST = 500 };
    int *input = malloc(2 * (size_t)ranks * MOST * sizeof(int)), *output = input + (size_t)ranks * MOST;
    int sent[ranks], received[ranks], offsets[ranks];
    uint64_t before = counter("plans_built");
    for (int turn = 0; turn < 60; turn++) {
        bool sparse = turn % 3 == 0; /* a second pattern of empty blocks */
        for (int peer = 0; peer < ranks; peer++) {
            sent[peer] = sparse && peer != right ? 0 : 1 + (turn * 37 + rank + 3 * peer) % (MOST / 2);
            received[peer] = sparse && peer != left ? 0 : 1 + (turn * 37 + peer + 3 * rank) % (MOST / 2);
            offsets[peer] = (peer + turn) % ranks * MOST + turn;
        }
        for (int i = 0; i < ranks * MOST; i++) {
            input[i] = rank * 100000 + i;
            output[i] = -1;
        }
        MPI_Alltoallv(input, sent, offsets, MPI_INT, output, received, offsets, MPI_INT, WORLD);
        for (int peer = 0; peer < ranks; peer++)
            for (int i = 0; i <= received[peer]; i++)
                CHECK_EQ(output[offsets[peer] + i],
                         i == received[peer] ? -1 : peer * 100000 + offsets[rank] + i);
    }
    CHECK_EQ(counter("plans_built") - before, 2);
    free(input);
}
