/* The typed collectives of rcoll.h: each only describes its call in bytes. */
#include "api/native/api.h"

#include <stdlib.h>

/* One buffer's blocks, in elements. */
struct counts {
    const size_t *counts, *displacements;
};

static int convert(struct counts given, rcoll_type type, int size, rcoll_block *blocks)
{
    size_t offset = 0;
    for (int i = 0; i < size; offset += blocks[i++].bytes) {
        if (rcoll_count_bytes(given.counts[i], type, &blocks[i].bytes) < 0)
            return RCOLL_ERR_ARGUMENT;
        if (given.displacements && rcoll_count_bytes(given.displacements[i], type, &offset) < 0)
            return rcoll_fail(RCOLL_ERR_ARGUMENT, "displacement %d is %zu, but may be at most %zu", i,
                              given.displacements[i], RCOLL_MOST_BYTES / rcoll_type_bytes(type));
        blocks[i].offset = (ptrdiff_t)offset;
    }
    return RCOLL_OK;
}

struct typed_call {
    rcoll_call call;
    size_t count;
    struct counts inputs, outputs;
};

static int failed(int rc, const rcoll_call *call)
{
    return rcoll_fail(rc, "%s: %s", rcoll_traits[call->collective].name, rcoll_error_message());
}

/* For a call with arrays of counts, which rcoll_submit copies. */
static int submit_listed(struct typed_call *typed, rcoll_comm *comm, rcoll_form form, rcoll_request **request)
{
    enum { FEW_RANKS = 64 };
    rcoll_call *call = &typed->call;
    int rc = rcoll_check_comm(comm);
    if (rc < 0)
        return failed(rc, call);
    if (rcoll_traits[call->collective].rooted && call->root != comm->rank)
        return rcoll_submit(call, comm, form, request);

    int size = comm->context.size;
    rcoll_block few[2 * FEW_RANKS];
    rcoll_block *blocks = size <= FEW_RANKS ? few : malloc(2 * (size_t)size * sizeof *blocks);
    if (!blocks)
        return failed(rcoll_out_of_memory(), call);
    rcoll_call listed = *call;
    if (typed->inputs.counts) {
        rc = convert(typed->inputs, call->type, size, blocks);
        listed.input_blocks = blocks;
    }
    if (rc == RCOLL_OK && typed->outputs.counts) {
        rc = convert(typed->outputs, call->type, size, blocks + size);
        listed.output_blocks = blocks + size;
    }
    rc = rc < 0 ? failed(rc, call) : rcoll_submit(&listed, comm, form, request);
    if (blocks != few)
        free(blocks);
    return rc;
}

static inline int submit(struct typed_call typed, rcoll_comm *comm, rcoll_form form, rcoll_request **request)
{
    rcoll_call *call = &typed.call;
    call->struct_bytes = sizeof *call;
    int rc = rcoll_count_bytes(typed.count, call->type, &call->bytes);
    if (rc < 0)
        return failed(rc, call);
    if (typed.inputs.counts || typed.outputs.counts)
        return submit_listed(&typed, comm, form, request);
    return rcoll_submit(call, comm, form, request);
}

#define UNWRAP(...) __VA_ARGS__
/* Defines the blocking, the non-blocking and the persistent form of one collective. */
#define THREE_FORMS(blocking, nonblocking, persistent, parameters, ...)                    \
    int blocking(UNWRAP parameters)                                                        \
    {                                                                                      \
        return submit((struct typed_call){__VA_ARGS__}, comm, RCOLL_BLOCKING, NULL);       \
    }                                                                                      \
    int nonblocking(UNWRAP parameters, rcoll_request **request)                            \
    {                                                                                      \
        return submit((struct typed_call){__VA_ARGS__}, comm, RCOLL_NONBLOCKING, request); \
    }                                                                                      \
    int persistent(UNWRAP parameters, rcoll_request **request)                             \
    {                                                                                      \
        return submit((struct typed_call){__VA_ARGS__}, comm, RCOLL_PERSISTENT, request);  \
    }

#define BUFFERS const void *input, void *output
#define CALL(kind, ...) \
    .call = {.collective = (kind), .input = input, .output = output, .type = type, __VA_ARGS__}

/* clang-format off */
THREE_FORMS(rcoll_barrier, rcoll_ibarrier, rcoll_barrier_init,
            (rcoll_comm *comm), .call.collective = RCOLL_BARRIER)
THREE_FORMS(rcoll_bcast, rcoll_ibcast, rcoll_bcast_init,
            (void *data, size_t count, rcoll_type type, int root, rcoll_comm *comm),
            .call = {.collective = RCOLL_BCAST, .output = data, .type = type, .root = root}, .count = count)

THREE_FORMS(rcoll_allreduce, rcoll_iallreduce, rcoll_allreduce_init,
            (BUFFERS, size_t count, rcoll_type type, const rcoll_op *op, rcoll_comm *comm),
            CALL(RCOLL_ALLREDUCE, .op = op), .count = count)
THREE_FORMS(rcoll_reduce, rcoll_ireduce, rcoll_reduce_init,
            (BUFFERS, size_t count, rcoll_type type, const rcoll_op *op, int root, rcoll_comm *comm),
            CALL(RCOLL_REDUCE, .op = op, .root = root), .count = count)
THREE_FORMS(rcoll_reduce_scatter, rcoll_ireduce_scatter, rcoll_reduce_scatter_init,
            (BUFFERS, size_t block_count, rcoll_type type, const rcoll_op *op, rcoll_comm *comm),
            CALL(RCOLL_REDUCE_SCATTER, .op = op), .count = block_count)
THREE_FORMS(rcoll_reduce_scatterv, rcoll_ireduce_scatterv, rcoll_reduce_scatterv_init,
            (BUFFERS, const size_t *counts, rcoll_type type, const rcoll_op *op, rcoll_comm *comm),
            CALL(RCOLL_REDUCE_SCATTERV, .op = op), .inputs.counts = counts)
THREE_FORMS(rcoll_scan, rcoll_iscan, rcoll_scan_init,
            (BUFFERS, size_t count, rcoll_type type, const rcoll_op *op, rcoll_comm *comm),
            CALL(RCOLL_SCAN, .op = op), .count = count)
THREE_FORMS(rcoll_exscan, rcoll_iexscan, rcoll_exscan_init,
            (BUFFERS, size_t count, rcoll_type type, const rcoll_op *op, rcoll_comm *comm),
            CALL(RCOLL_EXSCAN, .op = op), .count = count)

THREE_FORMS(rcoll_gather, rcoll_igather, rcoll_gather_init,
            (BUFFERS, size_t block_count, rcoll_type type, int root, rcoll_comm *comm),
            CALL(RCOLL_GATHER, .root = root), .count = block_count)
THREE_FORMS(rcoll_scatter, rcoll_iscatter, rcoll_scatter_init,
            (BUFFERS, size_t block_count, rcoll_type type, int root, rcoll_comm *comm),
            CALL(RCOLL_SCATTER, .root = root), .count = block_count)
THREE_FORMS(rcoll_allgather, rcoll_iallgather, rcoll_allgather_init,
            (BUFFERS, size_t block_count, rcoll_type type, rcoll_comm *comm),
            CALL(RCOLL_ALLGATHER), .count = block_count)
THREE_FORMS(rcoll_alltoall, rcoll_ialltoall, rcoll_alltoall_init,
            (BUFFERS, size_t block_count, rcoll_type type, rcoll_comm *comm),
            CALL(RCOLL_ALLTOALL), .count = block_count)

THREE_FORMS(rcoll_gatherv, rcoll_igatherv, rcoll_gatherv_init,
            (const void *input, size_t count, void *output, const size_t *counts,
                      const size_t *displacements, rcoll_type type, int root, rcoll_comm *comm),
            CALL(RCOLL_GATHERV, .root = root), .count = count, .outputs = {counts, displacements})
THREE_FORMS(rcoll_scatterv, rcoll_iscatterv, rcoll_scatterv_init,
            (const void *input, const size_t *counts, const size_t *displacements, void *output,
                       size_t count, rcoll_type type, int root, rcoll_comm *comm),
            CALL(RCOLL_SCATTERV, .root = root), .count = count, .inputs = {counts, displacements})
THREE_FORMS(rcoll_allgatherv, rcoll_iallgatherv, rcoll_allgatherv_init,
            (const void *input, size_t count, void *output, const size_t *counts,
                         const size_t *displacements, rcoll_type type, rcoll_comm *comm),
            CALL(RCOLL_ALLGATHERV), .count = count, .outputs = {counts, displacements})
THREE_FORMS(rcoll_alltoallv, rcoll_ialltoallv, rcoll_alltoallv_init,
            (const void *input, const size_t *input_counts, const size_t *input_displacements,
                        void *output, const size_t *output_counts, const size_t *output_displacements,
                        rcoll_type type, rcoll_comm *comm),
            CALL(RCOLL_ALLTOALLV), .inputs = {input_counts, input_displacements},
            .outputs = {output_counts, output_displacements})
/* clang-format on */
