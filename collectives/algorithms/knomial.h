/* Trees of higher radix, as parts for other algorithms. knomial.c has the idea. */
#pragma once

#include "collectives/algorithms/algorithms.h"

/* As a root: every member gets the result of a reduction. */
enum { RCOLL_EVERYONE = -1 };

struct rcoll_tree {
    struct rcoll_team team;
    int root;    /* an index in the team, or RCOLL_EVERYONE */
    int radix;   /* the most that any level may have */
    int number;  /* trees over one team differ in this, so that different ranks are their heads */
    bool fenced; /* for a barrier, in which no data orders the messages */
    /* If the members stand for hosts, these are the hosts. Each member then brings all its host's blocks, or
     * its host's partial sums. `positions` is rcoll_positions_by_host. */
    const struct rcoll_partition *hosts;
    const int *positions;
};

/* `own` is this rank's operand, or its packed partial sums. Only the root writes `result`, but its length
 * must be right on all ranks. */
void rcoll_knomial_reduce(struct rcoll_plan *plan, const struct rcoll_tree *tree, struct rcoll_span own,
                          struct rcoll_span result);
void rcoll_knomial_bcast(struct rcoll_plan *plan, const struct rcoll_tree *tree, struct rcoll_span data);
/* A gather or a scatter, of blocks of one length. Only the root uses `all`. */
void rcoll_knomial_blocks(struct rcoll_plan *plan, const struct rcoll_tree *tree, bool gathers,
                          struct rcoll_span own, struct rcoll_span all, size_t block_bytes);

/* An exchange within a host between a team and some of its members, the owners. If it is personalized, the
 * team's pieces are reduced at the owners, who are its first members. Otherwise the owners' pieces go to the
 * whole team. Where there is no board and the owners are few, each owner is the root of a tree. */
void rcoll_exchange_with_owners(struct rcoll_plan *plan, const struct rcoll_exchange *exchange, bool barrier);
