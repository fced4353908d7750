/* An algorithm is a builder: a function that appends one rank's steps for a task to a plan. The steps
 * for adding one are in docs/architecture.md.
 *
 * Each algorithm's file opens with its idea and its cost, in these terms: p ranks, n bytes, L = ceil(log2 p)
 * and f = (p - 1) / p. "Rounds" is the length of the longest chain of messages, and "bytes" is the most that
 * any rank sends. */
#pragma once

#include "collectives/plan/plan.h"

/* A collective among a team. A collective with variable counts appears as the plain one, with lists of
 * blocks. */
struct rcoll_task {
    rcoll_collective collective;
    struct rcoll_team team;
    struct rcoll_blocks input, output; /* a broadcast's data is its output */
    int root;                          /* an index in the team */
    size_t block_bytes;                /* of the longest block, or of all the data if it has no blocks */
    bool counts_are_local;             /* block_bytes is unknown, so only `direct` can run */
    bool on_board;                     /* every rank of the board builds this task, so it may use the board */
    const rcoll_neighbors *neighbors;
};

typedef void rcoll_builder(struct rcoll_plan *plan, const struct rcoll_task *task);

rcoll_builder rcoll_direct, rcoll_grouped, rcoll_sliced, rcoll_sliced_scan, rcoll_doubling,
    rcoll_doubling_scan, rcoll_halving, rcoll_dissemination, rcoll_binomial_bcast, rcoll_binomial_gather,
    rcoll_binomial_scatter, rcoll_tree_reduce, rcoll_tree_reduce_scatter, rcoll_bruck_allgather,
    rcoll_bruck_alltoall, rcoll_ring_allgather, rcoll_ring_allreduce, rcoll_chain, rcoll_multicast_bcast,
    rcoll_two_level_bcast, rcoll_two_level_allgather, rcoll_two_level_reduce_scatter, rcoll_sparse;

/* Builds a task that is part of a larger one, with the algorithm that the table selects for it. */
static inline void rcoll_build_part(struct rcoll_plan *plan, const struct rcoll_task *task)
{
    if (!plan->error)
        plan->parameters.build_part(plan, task);
}

/* Data up to this long is not worth cutting into slices. */
enum { RCOLL_SHORT_BYTES = 2 << 10 };

/* Where the order of operands matters, groups must be subtrees of the fixed tree. */
static inline const struct rcoll_hierarchy *
rcoll_hierarchy_for(const struct rcoll_plan_parameters *parameters, size_t bytes)
{
    const struct rcoll_hierarchies *hierarchies =
        parameters->exact ? &parameters->placement->in_hosts : &parameters->placement->in_subtrees;
    return bytes <= RCOLL_SHORT_BYTES ? &hierarchies->for_short : &hierarchies->for_long;
}

/* The groups for an algorithm with two levels: that hierarchy's outermost, or on one host its innermost. */
const struct rcoll_partition *rcoll_groups_for(const struct rcoll_plan_parameters *parameters, size_t bytes);

/* The number of segments in which long data is pipelined. */
static inline int rcoll_count_segments(size_t bytes)
{
    enum { SEGMENT_BYTES = 1 << 20, MOST_SEGMENTS = 16 };
    return (int)rcoll_min(bytes / SEGMENT_BYTES + 1, MOST_SEGMENTS);
}

static inline struct rcoll_team rcoll_root_team(const struct rcoll_task *task)
{
    return rcoll_subteam(&task->team, task->root, 1);
}

/* Copies a span so that each byte lands `shift` bytes later, wrapping round. */
static inline void rcoll_plan_rotate(struct rcoll_plan *plan, struct rcoll_span to, struct rcoll_span from,
                                     size_t shift)
{
    size_t rest = from.bytes - shift;
    rcoll_plan_copy(plan, rcoll_part(to, shift, rest), rcoll_part(from, 0, rest));
    rcoll_plan_copy(plan, rcoll_part(to, 0, shift), rcoll_part(from, rest, shift));
}
