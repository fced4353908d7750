/* The collectives of the mix. Their elements are 32-bit words, and their reductions are sums. */
#include "tests/mix/mix.h"

enum { LONGEST_BLOCK = 128 << 10 };

enum kind {
    BARRIER,
    ALLREDUCE,
    REDUCE,
    REDUCE_SCATTER,
    SCAN,
    BCAST, /* from here on, data is only moved */
    GATHER,
    SCATTER,
    ALLGATHER,
    ALLTOALL,
    ALLTOALLV,
    KINDS
};

static const char *const kind_names[KINDS] = {"barrier",   "allreduce", "reduce",   "reduce_scatter",
                                              "scan",      "bcast",     "gather",   "scatter",
                                              "allgather", "alltoall",  "alltoallv"};
static const char *const form_names[] = {"blocking", "non-blocking", "persistent"};

struct call {
    enum kind kind;
    rcoll_form form;
    MPI_Comm comm;
    int rank, size, root;
    int count;  /* of a block */
    int stride; /* 2 if the output's type has a gap after each word, and otherwise 1 */
    MPI_Op op;
    uint32_t key;
};

/* NOLINTNEXTLINE(readability-non-const-parameter): MPI_User_function decides the types. */
void user_sum(void *left, void *right, int *count, MPI_Datatype *type)
{
    CHECK(*type == MPI_UINT32_T);
    for (int i = 0; i < *count; i++)
        ((uint32_t *)right)[i] += ((const uint32_t *)left)[i];
}

/* ---- What the buffers hold ---- */

static uint32_t input_word(const struct call *call, int rank, int index)
{
    return (call->key + (uint32_t)index) * (2654435761U + 2 * (uint32_t)rank);
}

static uint32_t sum_of_first(const struct call *call, int ranks, int index)
{
    uint32_t sum = 0;
    for (int rank = 0; rank < ranks; rank++)
        sum += input_word(call, rank, index);
    return sum;
}

/* An alltoallv sends all, half or none of each block. */
static int varied_count(const struct call *call, int from, int to)
{
    return call->count * ((from + 2 * to + call->root) % 3) / 2;
}

static int input_blocks(const struct call *call)
{
    bool personal = call->kind == REDUCE_SCATTER || call->kind == SCATTER || call->kind >= ALLTOALL;
    return personal ? call->size : 1;
}

static int output_blocks(const struct call *call)
{
    if (call->kind == BARRIER || ((call->kind == REDUCE || call->kind == GATHER) && call->rank != call->root))
        return 0;
    return call->kind == GATHER || call->kind >= ALLGATHER ? call->size : 1;
}

static uint32_t output_word(const struct call *call, int block, int index)
{
    int in_own_block = call->rank * call->count + index;
    switch (call->kind) {
    case ALLREDUCE:
    case REDUCE: return sum_of_first(call, call->size, index);
    case REDUCE_SCATTER: return sum_of_first(call, call->size, in_own_block);
    case SCAN: return sum_of_first(call, call->rank + 1, index);
    case BCAST: return input_word(call, call->root, index);
    case SCATTER: return input_word(call, call->root, in_own_block);
    case GATHER:
    case ALLGATHER: return input_word(call, block, index);
    default: return input_word(call, block, in_own_block);
    }
}

static void prepare(const struct round *round, const struct call *call, struct operation *operation)
{
    struct buffer *input = &operation->input;
    struct buffer *output = &operation->output;
    if (round->run == 0) {
        *input = buffer_make(sizeof(uint32_t) * input_blocks(call) * call->count, 0);
        *output = buffer_make(sizeof(uint32_t) * output_blocks(call) * call->count * call->stride, 0);
    }
    buffer_reset(input);
    for (int i = 0; i < input_blocks(call) * call->count; i++)
        ((uint32_t *)input->data)[i] = input_word(call, call->rank, i);
    buffer_remember(input);

    buffer_reset(output);
    buffer_remember(output);
    for (int block = 0; block < output_blocks(call); block++) {
        int count = call->kind == ALLTOALLV ? varied_count(call, block, call->rank) : call->count;
        for (int i = 0; i < count; i++)
            ((uint32_t *)output->expected)[((size_t)block * call->count + i) * call->stride] =
                output_word(call, block, i);
    }
    if (call->kind == BCAST && call->rank == call->root && output->data)
        memcpy(output->data, output->expected, output->bytes);
}

/* ---- Calls ---- */

#define IN_FORM(blocking, nonblocking, ...)                                \
    (call->form == RCOLL_BLOCKING      ? blocking(__VA_ARGS__)             \
     : call->form == RCOLL_NONBLOCKING ? nonblocking(__VA_ARGS__, request) \
                                       : blocking##_init(__VA_ARGS__, MPI_INFO_NULL, request))

static int submit_alltoallv(const struct call *call, struct collective *collective, MPI_Datatype output_type)
{
    struct operation *operation = &collective->operation;
    MPI_Request *request = &operation->request;
    int *send_counts = collective->counts;
    int *receive_counts = send_counts + call->size;
    int *displacements = receive_counts + call->size;
    for (int peer = 0; peer < call->size; peer++) {
        send_counts[peer] = varied_count(call, call->rank, peer);
        receive_counts[peer] = varied_count(call, peer, call->rank);
        displacements[peer] = peer * call->count;
    }
    return IN_FORM(MPI_Alltoallv, MPI_Ialltoallv, operation->input.data, send_counts, displacements,
                   MPI_UINT32_T, operation->output.data, receive_counts, displacements, output_type,
                   call->comm);
}

static int submit(const struct call *call, struct collective *collective, MPI_Datatype output_type)
{
    MPI_Request *request = &collective->operation.request;
    const char *in = collective->operation.input.data;
    char *out = collective->operation.output.data;
    MPI_Datatype word = MPI_UINT32_T;
    MPI_Comm comm = call->comm;
    int count = call->count;
    switch (call->kind) {
    case BARRIER: return IN_FORM(MPI_Barrier, MPI_Ibarrier, comm);
    case ALLREDUCE: return IN_FORM(MPI_Allreduce, MPI_Iallreduce, in, out, count, word, call->op, comm);
    case REDUCE: return IN_FORM(MPI_Reduce, MPI_Ireduce, in, out, count, word, call->op, call->root, comm);
    case REDUCE_SCATTER:
        return IN_FORM(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, in, out, count, word, call->op,
                       comm);
    case SCAN: return IN_FORM(MPI_Scan, MPI_Iscan, in, out, count, word, call->op, comm);
    case BCAST: return IN_FORM(MPI_Bcast, MPI_Ibcast, out, count, output_type, call->root, comm);
    case GATHER:
        return IN_FORM(MPI_Gather, MPI_Igather, in, count, word, out, count, output_type, call->root, comm);
    case SCATTER:
        return IN_FORM(MPI_Scatter, MPI_Iscatter, in, count, word, out, count, output_type, call->root, comm);
    case ALLGATHER:
        return IN_FORM(MPI_Allgather, MPI_Iallgather, in, count, word, out, count, output_type, comm);
    case ALLTOALL:
        return IN_FORM(MPI_Alltoall, MPI_Ialltoall, in, count, word, out, count, output_type, comm);
    default: return submit_alltoallv(call, collective, output_type);
    }
}

static struct call draw_call(struct round *round)
{
    struct call call = {.key = (uint32_t)mix(round->key, MESSAGES + round->collectives_started)};
    call.kind = draw(round, KINDS);
    call.form = draw(round, LENGTH(form_names));
    call.comm = round->comms[draw(round, COMMS)];
    MPI_Comm_rank(call.comm, &call.rank);
    MPI_Comm_size(call.comm, &call.size);
    call.root = draw(round, world_size) % call.size;
    call.count = (int)(draw_length(round, LONGEST_BLOCK) + 3) / 4;
    call.op = draw(round, 4) ? MPI_SUM : round->user_sum;
    /* Only one rank's type has gaps, as ranks may describe the same data differently. */
    int rank_with_gaps = draw(round, 2 * world_size);
    call.stride = call.kind >= BCAST && world_rank == rank_with_gaps ? 2 : 1;
    return call;
}

void start_next_collective(struct round *round)
{
    struct call call = draw_call(round);
    struct collective *collective = &round->collectives[round->collectives_started++];
    struct operation *operation = &collective->operation;
    snprintf(operation->label, sizeof operation->label,
             "round %d, run %d, %s %s of %d words, rank %d of %d, root %d", round->number, round->run,
             form_names[call.form], kind_names[call.kind], call.count, call.rank, call.size, call.root);
    operation->persistent = call.form == RCOLL_PERSISTENT;
    operation->active = true;
    prepare(round, &call, operation);

    if (!operation->persistent || round->run == 0) {
        MPI_Datatype output_type = MPI_UINT32_T;
        if (call.stride == 2) {
            MPI_Type_create_resized(MPI_UINT32_T, 0, 2 * sizeof(uint32_t), &output_type);
            MPI_Type_commit(&output_type);
        }
        CHECK_EQ(submit(&call, collective, output_type), MPI_SUCCESS);
        if (call.stride == 2)
            MPI_Type_free(&output_type);
    }
    if (operation->persistent)
        MPI_Start(&operation->request);
    if (call.form == RCOLL_BLOCKING)
        operation_check(operation, MPI_STATUS_IGNORE);
}
