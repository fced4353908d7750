/* An algorithm is a builder: a function that appends one rank's steps for a task to a plan. The steps
 * for adding one are in docs/architecture.md.
 *
 * Each algorithm's file opens with its idea and its cost, in these terms: p ranks, n bytes, L = ceil(log2 p)
 * and f = (p - 1) / p. With a radix k of at most RCOLL_NETWORK_RADIX, K = ceil(log8 p). "Rounds" is the
 * length of the longest chain of messages, and "bytes" is the most that any rank sends. */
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
    rcoll_two_level_bcast, rcoll_two_level_allgather, rcoll_two_level_reduce_scatter, rcoll_sparse,
    rcoll_knomial, rcoll_multitree, rcoll_multitree_bcast, rcoll_multitree_reduce_scatter,
    rcoll_subtrees_reduce, rcoll_k_bruck_allgather, rcoll_k_bruck_alltoall, rcoll_two_level_alltoall,
    rcoll_two_level_rooted, rcoll_subtrees_reduce_scatter;

/* A reduce-scatter as an allreduce, of which each rank keeps its own block. */
void rcoll_reduce_all_blocks(struct rcoll_plan *plan, const struct rcoll_task *task,
                             rcoll_builder *allreduce);

/* A gather or a scatter among all the ranks of this host, as a part of a task among several hosts. */
rcoll_builder rcoll_blocks_in_host;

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

/* The index-th member of every group. */
struct rcoll_team rcoll_team_across(struct rcoll_plan *plan, const struct rcoll_partition *groups, int index);
/* A leader for each host: its first rank, or the root on the root's own host. This also gives the root's
 * index in that team, and the index of this host's leader in this host. */
struct rcoll_team rcoll_leaders(struct rcoll_plan *plan, int root, int *root_host, int *leader);
/* Where each rank comes when the ranks are listed host by host. Returns NULL if that is their own order. */
const int *rcoll_positions_by_host(struct rcoll_plan *plan);

/* The most runs into which a tree's level is cut. Each is about the number of messages that a rank can start
 * and finish while one is on its way. */
enum { RCOLL_NETWORK_RADIX = 12, RCOLL_HOST_RADIX = 6 };

/* The least radix that needs no more rounds for `size` members than the radix `most` does. */
int rcoll_radix(int size, int most);

/* Whether a host's part of a task among several hosts should use trees. A board is faster, and so is sending
 * long pieces directly. Hosts may differ in this, as it concerns no other host. */
static inline bool rcoll_wants_trees_in_host(const struct rcoll_plan *plan, size_t bytes)
{
    return !plan->parameters.has_board && plan->parameters.placement->hosts.count > 1 &&
           bytes <= 4 * (size_t)RCOLL_SHORT_BYTES;
}

/* The number of segments in which long data is pipelined. Among hosts they are short, so that the network is
 * soon busy, but each of the `owners` who share a segment must get enough to be worth its messages. */
static inline int rcoll_count_segments(const struct rcoll_plan *plan, size_t bytes, int owners)
{
    enum { ON_ONE_HOST = 1 << 20, AMONG_HOSTS = 256 << 10, FOR_EACH_OWNER = 32 << 10, MOST_SEGMENTS = 16 };
    size_t segment = ON_ONE_HOST;
    if (plan->parameters.placement->hosts.count > 1)
        segment = rcoll_max((size_t)owners * FOR_EACH_OWNER, AMONG_HOSTS);
    return (int)rcoll_min(bytes / segment + 1, MOST_SEGMENTS);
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
