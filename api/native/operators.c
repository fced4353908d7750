/* User-defined operators, and reductions within a rank. */
#include "api/native/api.h"

#include "collectives/exec/check.h"
#include "collectives/exec/run.h"

#include <stdlib.h>

int rcoll_op_create(rcoll_op_fn *function, size_t element_bytes, void *context, rcoll_op **op)
{
    if (!function || !op)
        return rcoll_check_given(NULL, op ? "function" : "op");
    if (element_bytes == 0 || element_bytes > RCOLL_MOST_BYTES)
        return rcoll_fail(RCOLL_ERR_ARGUMENT, "an element has %zu bytes, but must have 1 to %zu",
                          element_bytes, RCOLL_MOST_BYTES);
    rcoll_op *made = malloc(sizeof *made);
    if (!made)
        return rcoll_out_of_memory();
    *made = (rcoll_op){function, element_bytes, context};
    *op = made;
    return RCOLL_OK;
}

void rcoll_op_free(rcoll_op *op)
{
    if (rcoll_op_code_of(op) == RCOLL_OP_USER)
        free(op);
}

int rcoll_reduce_local(const void *left, void *right, size_t count, rcoll_type type, const rcoll_op *op)
{
    size_t bytes = 0;
    size_t element_bytes;
    int rc = rcoll_running ? rcoll_count_bytes(count, type, &bytes) : rcoll_not_running();
    if (rc == RCOLL_OK)
        rc = rcoll_check_op(op, type, bytes, &element_bytes);
    if (rc != RCOLL_OK || count == 0)
        return rc;
    if (!left || !right)
        return rcoll_check_given(NULL, left ? "right" : "left");
    if (rcoll_op_code_of(op) == RCOLL_OP_USER)
        op->function(left, right, bytes / element_bytes, op->context);
    else
        rcoll_kernel_find(type, rcoll_op_code_of(op))(right, left, right, count);
    return RCOLL_OK;
}
