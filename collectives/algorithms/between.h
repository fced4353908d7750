/* Collectives between two groups of one communicator: the ranks below a boundary, and the others. */
#pragma once

#include "collectives/algorithms/algorithms.h"

/* A call whose arguments have been checked, as one rank sees it. Lists of blocks are by remote rank, except
 * that of a reduce-scatter. What the rank does not use is 0 or NULL. */
struct rcoll_between {
    rcoll_collective collective;
    struct rcoll_team local, remote;
    int root; /* a rank of the communicator, or RCOLL_NO_ROOT */
    /* Of one block, or of all the data if it has no blocks. */
    size_t sent_bytes, received_bytes;
    const rcoll_block *input_blocks, *output_blocks;
};

static inline bool rcoll_is_root(const struct rcoll_between *call)
{
    return call->root == call->local.first + call->local.me;
}

/* The length of its list of input blocks, if it has one. */
static inline int rcoll_count_inputs(const struct rcoll_between *call)
{
    return call->collective == RCOLL_REDUCE_SCATTERV ? call->local.size : call->remote.size;
}

void rcoll_plan_between(struct rcoll_plan *plan, const struct rcoll_between *call);
