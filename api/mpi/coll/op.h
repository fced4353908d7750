/* Reduction operators. */
#pragma once

#include "api/mpi/datatype/data.h"

struct op {
    struct object object;
    unsigned families; /* to which `builtin` applies */
    const rcoll_op *builtin;
    const char *name;
    bool commutes;
    MPIX_User_function_x *function;
    MPIX_Destructor_function *destructor;
    void *state;
};

enum { PREDEFINED_OP_SLOTS = 32 };

#pragma GCC visibility push(hidden)
extern struct op rcoll_mpi_predefined_ops[PREDEFINED_OP_SLOTS];
#pragma GCC visibility pop

void rcoll_mpi_ops_start(void);
/* For all but a built-in operator on its own types: makes a native operator on packed elements of
 * `type`, for the caller to free. What it needs lives in `staging`. */
rcoll_op *rcoll_mpi_op_bind(struct op *op, struct datatype *type, struct staging_buffer **staging);

/* A slot that no operator has is all zero. */
static inline struct op *predefined_op(MPI_Op op)
{
    uintptr_t slot = (uintptr_t)op - (uintptr_t)MPI_OP_NULL;
    return slot < PREDEFINED_OP_SLOTS ? &rcoll_mpi_predefined_ops[slot] : NULL;
}

static inline struct op *find_op(MPI_Op op)
{
    struct op *found = predefined_op(op);
    return found && found->name ? found : find_object(KIND_OP, op, "op");
}
