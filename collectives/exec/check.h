/* Checks the arguments of a collective, as far as one rank can. */
#pragma once

#include "rcoll_ext.h"

/* The call's unused fields must have been cleared. `inputs` and `outputs` are the numbers of blocks that its
 * lists must have. */
int rcoll_check_call(const rcoll_call *call, const rcoll_comm *comm, int inputs, int outputs);
/* Checks that an operator applies to `bytes` of a type, and gives the size of its elements. */
int rcoll_check_op(const rcoll_op *op, rcoll_type type, size_t bytes, size_t *element_bytes);
/* The parts of rcoll_check_call that a call between two groups needs too. */
int rcoll_check_blocks(const char *what, const rcoll_block *blocks, int count);
int rcoll_check_reduction(const rcoll_call *call, int size);
