/* Finds or makes the run for a call. A communicator keeps its latest runs, so a repeated call is neither
 * checked nor planned again, and allocates nothing. */
#pragma once

#include "collectives/exec/run.h"

/* On success the run has the call's buffers and operator, and is the caller's until rcoll_run_release. */
int rcoll_run_prepare(const rcoll_call *call, int label, rcoll_form form, rcoll_comm *comm,
                      struct rcoll_run **run);
void rcoll_run_release(struct rcoll_run *run);

void rcoll_run_cache_clear(rcoll_comm *comm);
void rcoll_free_spare_scratch(void);

/* For a call with its unused fields cleared, whose lists must have `inputs` and `outputs` blocks. */
int rcoll_check_call(const rcoll_call *call, const rcoll_comm *comm, int inputs, int outputs);
int rcoll_check_op(const rcoll_op *op, rcoll_type type, size_t bytes, size_t *element_bytes);
