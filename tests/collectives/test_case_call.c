/* Turns a test case into the arguments of the function that it tests. */
#include "tests/collectives/test_case.h"

#include <stdlib.h>

/* One side's arguments, in the terms of both rcoll.h and rcoll_submit. */
struct arguments {
    char *data;
    size_t count; /* of the first block */
    size_t *counts, *displacements;
    rcoll_block *blocks;
    int *peers;
};

static struct arguments arguments_for(const struct test_case *test, const struct side *side)
{
    size_t element_bytes = test->spec.reduction.element_bytes;
    size_t scale = element_bytes / rcoll_type_bytes(test->spec.reduction.type);
    struct arguments made = {.data = side->buffer.data};
    if (side->block_count == 0)
        return made;
    made.count = side->blocks->count * scale;
    made.counts = allocate(side->block_count, sizeof(size_t));
    made.displacements = side->end_to_end ? NULL : allocate(side->block_count, sizeof(size_t));
    made.blocks = allocate(side->block_count, sizeof(rcoll_block));
    made.peers = allocate(side->block_count, sizeof(int));
    for (int i = 0; i < side->block_count; i++) {
        const struct block *block = &side->blocks[i];
        made.counts[i] = block->count * scale;
        if (made.displacements)
            made.displacements[i] = block->displacement * scale;
        made.blocks[i] =
            (rcoll_block){(ptrdiff_t)(block->displacement * element_bytes), block->count * element_bytes};
        made.peers[i] = block->peer;
    }
    return made;
}

/* The library promises to have copied these. */
static void spoil(void *array, size_t bytes)
{
    if (array)
        explicit_bzero(array, bytes);
    free(array);
}

static void spoil_arguments(struct arguments *arguments, size_t count)
{
    spoil(arguments->counts, count * sizeof(size_t));
    spoil(arguments->displacements, count * sizeof(size_t));
    spoil(arguments->blocks, count * sizeof(rcoll_block));
    spoil(arguments->peers, count * sizeof(int));
}

/* Points into the middle of the buffer, so that some byte displacements are negative. */
static void shift_origin(struct arguments *arguments, const struct side *side)
{
    if (side->end_to_end || side->buffer.bytes == 0)
        return;
    ptrdiff_t shift = (ptrdiff_t)side->buffer.bytes / 2;
    arguments->data += shift;
    for (int i = 0; i < side->block_count; i++)
        arguments->blocks[i].offset -= shift;
}

static int submit(struct test_case *test, struct arguments *in, struct arguments *out)
{
    const struct test_case_spec *spec = &test->spec;
    shift_origin(in, &test->input);
    shift_origin(out, &test->output);
    rcoll_neighbors neighbors = {in->peers, out->peers, test->input.block_count, test->output.block_count};
    rcoll_call call = {.struct_bytes = sizeof call,
                       .collective = spec->collective,
                       .root = spec->root,
                       .input = in->data,
                       .output = out->data,
                       .bytes = spec->count * spec->reduction.element_bytes};
    if (collective_reduces(spec->collective)) {
        call.op = spec->reduction.op;
        call.type = spec->reduction.type;
    }
    switch (spec->collective) {
    case RCOLL_REDUCE_SCATTERV:
    case RCOLL_SCATTERV:
        call.input_blocks = in->blocks;
        call.bytes = out->blocks->bytes;
        break;
    case RCOLL_GATHERV:
    case RCOLL_ALLGATHERV:
        call.output_blocks = out->blocks;
        call.bytes = in->blocks->bytes;
        break;
    case RCOLL_ALLTOALLV:
    case RCOLL_NEIGHBORS:
        call.input_blocks = test->in_place ? NULL : in->blocks;
        call.output_blocks = out->blocks;
        call.neighbors = spec->collective == RCOLL_NEIGHBORS ? &neighbors : NULL;
        break;
    default: break;
    }
    return rcoll_submit(&call, spec->comm, spec->form, &test->request);
}

#define IN_FORM(name, ...)                                                               \
    (test->spec.form == RCOLL_BLOCKING      ? rcoll_##name(__VA_ARGS__)                  \
     : test->spec.form == RCOLL_NONBLOCKING ? rcoll_i##name(__VA_ARGS__, &test->request) \
                                            : rcoll_##name##_init(__VA_ARGS__, &test->request))

static int call_by_name(struct test_case *test, struct arguments *in, struct arguments *out)
{
    rcoll_comm *comm = test->spec.comm;
    rcoll_type type = test->spec.reduction.type;
    const rcoll_op *op = test->spec.reduction.op;
    int root = test->spec.root;
    size_t count = test->spec.count * test->spec.reduction.element_bytes / rcoll_type_bytes(type);
    switch (test->spec.collective) {
    case RCOLL_BARRIER: return IN_FORM(barrier, comm);
    case RCOLL_BCAST: return IN_FORM(bcast, out->data, count, type, root, comm);
    case RCOLL_ALLREDUCE: return IN_FORM(allreduce, in->data, out->data, count, type, op, comm);
    case RCOLL_REDUCE: return IN_FORM(reduce, in->data, out->data, count, type, op, root, comm);
    case RCOLL_REDUCE_SCATTER: return IN_FORM(reduce_scatter, in->data, out->data, count, type, op, comm);
    case RCOLL_REDUCE_SCATTERV:
        return IN_FORM(reduce_scatterv, in->data, out->data, in->counts, type, op, comm);
    case RCOLL_SCAN: return IN_FORM(scan, in->data, out->data, count, type, op, comm);
    case RCOLL_EXSCAN: return IN_FORM(exscan, in->data, out->data, count, type, op, comm);
    case RCOLL_GATHER: return IN_FORM(gather, in->data, out->data, count, type, root, comm);
    case RCOLL_SCATTER: return IN_FORM(scatter, in->data, out->data, count, type, root, comm);
    case RCOLL_ALLGATHER: return IN_FORM(allgather, in->data, out->data, count, type, comm);
    case RCOLL_ALLTOALL: return IN_FORM(alltoall, in->data, out->data, count, type, comm);
    case RCOLL_GATHERV:
        return IN_FORM(gatherv, in->data, in->count, out->data, out->counts, out->displacements, type, root,
                       comm);
    case RCOLL_SCATTERV:
        return IN_FORM(scatterv, in->data, in->counts, in->displacements, out->data, out->count, type, root,
                       comm);
    case RCOLL_ALLGATHERV:
        return IN_FORM(allgatherv, in->data, in->count, out->data, out->counts, out->displacements, type,
                       comm);
    case RCOLL_ALLTOALLV:
        return IN_FORM(alltoallv, in->data, test->in_place ? NULL : in->counts,
                       test->in_place ? NULL : in->displacements, out->data, out->counts, out->displacements,
                       type, comm);
    default: return submit(test, in, out);
    }
}

int test_case_call(struct test_case *test)
{
    struct arguments in = arguments_for(test, &test->input);
    struct arguments out = arguments_for(test, &test->output);
    bool scatters = test->spec.collective == RCOLL_SCATTER || test->spec.collective == RCOLL_SCATTERV;
    if (test->in_place)
        (scatters ? &out : &in)->data = RCOLL_IN_PLACE;
    int rc = mix(test->spec.seed, test->rank) % 5 ? call_by_name(test, &in, &out) : submit(test, &in, &out);
    spoil_arguments(&in, test->input.block_count);
    spoil_arguments(&out, test->output.block_count);
    return rc;
}
