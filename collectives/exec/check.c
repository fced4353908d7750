#include "collectives/exec/check.h"

#include "collectives/exec/run.h"

int rcoll_check_op(const rcoll_op *op, rcoll_type type, size_t bytes, size_t *element_bytes)
{
    enum rcoll_op_code code = rcoll_op_code_of(op);
    if (rcoll_type_bytes(type) == 0)
        return rcoll_fail(RCOLL_ERR_ARGUMENT, "the type is %d, which is no rcoll_type", (int)type);
    if (code == RCOLL_OP_NONE)
        return rcoll_fail(RCOLL_ERR_ARGUMENT, "the operator is NULL");
    if (code != RCOLL_OP_USER && !rcoll_kernel_find(type, code))
        return rcoll_fail(RCOLL_ERR_ARGUMENT, "the operator %s does not apply to %s", rcoll_op_name(code),
                          rcoll_type_name(type));
    *element_bytes = code == RCOLL_OP_USER ? op->element_bytes : rcoll_type_bytes(type);
    if (bytes % *element_bytes != 0)
        return rcoll_fail(RCOLL_ERR_ARGUMENT, "%zu bytes are not a whole number of %zu-byte elements", bytes,
                          *element_bytes);
    return RCOLL_OK;
}

static int check_ranks(const char *what, const int *ranks, int count, int size)
{
    if (count < 0)
        return rcoll_fail(RCOLL_ERR_ARGUMENT, "the number of %ss is %d, but must be 0 or more", what, count);
    if (count > 0 && !ranks)
        return rcoll_fail(RCOLL_ERR_ARGUMENT, "the list of %d %ss is missing", count, what);
    for (int i = 0; i < count; i++)
        if (ranks[i] < 0 || ranks[i] >= size)
            return rcoll_fail(RCOLL_ERR_ARGUMENT, "the %s is %d, but must be 0 to %d", what, ranks[i],
                              size - 1);
    return RCOLL_OK;
}

int rcoll_check_blocks(const char *what, const rcoll_block *blocks, int count)
{
    if (count > 0 && !blocks)
        return rcoll_fail(RCOLL_ERR_ARGUMENT, "the counts of the %s are NULL", what);
    size_t total = 0;
    for (int i = 0; i < count; i++) {
        if (blocks[i].bytes > RCOLL_MOST_BYTES - total)
            return rcoll_fail(RCOLL_ERR_ARGUMENT, "block %d of the %s, of %zu bytes, makes it too long", i,
                              what, blocks[i].bytes);
        total += blocks[i].bytes;
    }
    return RCOLL_OK;
}

static int check_in_place(const rcoll_call *call, int rank)
{
    rcoll_collective family = rcoll_traits[call->collective].family;
    bool allowed = !rcoll_traits[call->collective].rooted || rank == call->root;
    if (call->output == RCOLL_IN_PLACE && !(allowed && family == RCOLL_SCATTER))
        return rcoll_fail(RCOLL_ERR_ARGUMENT,
                          "the output may be RCOLL_IN_PLACE only at the root of a scatter");
    if (call->input == RCOLL_IN_PLACE && (!allowed || family == RCOLL_SCATTER || family == RCOLL_NEIGHBORS))
        return rcoll_fail(RCOLL_ERR_ARGUMENT, "the input may not be RCOLL_IN_PLACE at rank %d", rank);
    return RCOLL_OK;
}

int rcoll_check_reduction(const rcoll_call *call, int size)
{
    size_t element_bytes;
    if (!call->input_blocks)
        return rcoll_check_op(call->op, call->type, call->bytes, &element_bytes);
    size_t end = 0;
    for (int i = 0; i < size; end += call->input_blocks[i++].bytes) {
        if (call->input_blocks[i].offset != (ptrdiff_t)end)
            return rcoll_fail(RCOLL_ERR_ARGUMENT, "block %d does not start where the one before it ends", i);
        if (rcoll_check_op(call->op, call->type, call->input_blocks[i].bytes, &element_bytes) < 0)
            return RCOLL_ERR_ARGUMENT;
    }
    return RCOLL_OK;
}

/* The block that a rank gives itself is copied and not sent, so no receiver would notice a wrong length. */
static int check_own_block(const rcoll_call *call, int rank)
{
    if ((!call->input_blocks && !call->output_blocks) || call->neighbors || call->op ||
        call->input == RCOLL_IN_PLACE || call->output == RCOLL_IN_PLACE)
        return RCOLL_OK;
    size_t given = call->input_blocks ? call->input_blocks[rank].bytes : call->bytes;
    size_t expected = call->output_blocks ? call->output_blocks[rank].bytes : call->bytes;
    if (given == expected)
        return RCOLL_OK;
    return rcoll_fail(RCOLL_ERR_ARGUMENT, "rank %d gives itself %zu bytes but expects %zu", rank, given,
                      expected);
}

int rcoll_check_call(const rcoll_call *call, const rcoll_comm *comm, int inputs, int outputs)
{
    const struct rcoll_traits *traits = &rcoll_traits[call->collective];
    const rcoll_neighbors *neighbors = call->neighbors;
    int size = comm->context.size;
    if (call->bytes > RCOLL_MOST_BYTES / (size_t)size)
        return rcoll_fail(RCOLL_ERR_ARGUMENT, "%zu bytes for each of %d ranks are too many", call->bytes,
                          size);
    if (call->collective == RCOLL_NEIGHBORS && !neighbors)
        return rcoll_fail(RCOLL_ERR_ARGUMENT, "the neighbours are NULL");
    int rc = check_ranks("root", &call->root, 1, size);
    if (rc == RCOLL_OK)
        rc = check_in_place(call, comm->rank);
    if (rc == RCOLL_OK && neighbors)
        rc = check_ranks("source", neighbors->sources, neighbors->source_count, size);
    if (rc == RCOLL_OK && neighbors)
        rc = check_ranks("destination", neighbors->destinations, neighbors->destination_count, size);
    if (rc == RCOLL_OK)
        rc = rcoll_check_blocks("input", call->input_blocks, inputs);
    if (rc == RCOLL_OK)
        rc = rcoll_check_blocks("output", call->output_blocks, outputs);
    if (rc == RCOLL_OK && traits->reduces)
        rc = rcoll_check_reduction(call, size);
    if (rc == RCOLL_OK)
        rc = check_own_block(call, comm->rank);
    return rc;
}
