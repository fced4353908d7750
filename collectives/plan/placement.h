/* How a communicator's ranks lie over hosts, NUMA nodes and caches, and the teams that algorithms form from
 * them. */
#pragma once

#include "runtime/base/numbers.h"

#include <stdbool.h>

enum { RCOLL_OUTSIDE = -1 };

/* Some ranks of a communicator: listed, or consecutive from `first`. */
struct rcoll_team {
    const int *ranks;
    int first;
    int size;
    int me; /* this rank's index, or RCOLL_OUTSIDE */
};

/* A split of the ranks into groups. On a hierarchy's later levels, the members are groups and not ranks. */
struct rcoll_partition {
    int count;
    int smallest; /* the size of the smallest group */
    int mine;     /* this rank's group */
    int my_index; /* this rank's index in that group */
    int *starts;  /* where each group starts in `ranks`; count + 1 entries */
    int *ranks;   /* ascending within a group; the groups are ordered by their first members */
};

/* Groups within groups. Level 0 partitions the ranks. Each later level partitions the groups of the level
 * before it, so its `ranks` are the numbers of those groups. */
enum { RCOLL_MOST_LEVELS = 4 };
struct rcoll_hierarchy {
    int depth;
    struct rcoll_partition levels[RCOLL_MOST_LEVELS];
};

/* A hierarchy for short data and one for long data. Their outermost groups are the same. */
struct rcoll_hierarchies {
    /* The inner levels are neighbouring ranks, caches and NUMA nodes, wherever each is worth a round. */
    struct rcoll_hierarchy for_short;
    /* The inner levels are caches and NUMA nodes, and only where their groups are about equal in size. */
    struct rcoll_hierarchy for_long;
};

struct rcoll_placement {
    int size, rank;
    struct rcoll_partition hosts;
    /* Subtrees of the fixed tree, all of one depth: the largest that each lie on one host, or single ranks if
     * there are none. */
    struct rcoll_partition subtrees;
    /* The outermost groups of these are `hosts` and `subtrees`. In the second, the groups on every level are
     * subtrees, so a reduction that follows them keeps the fixed order. */
    struct rcoll_hierarchies in_hosts, in_subtrees;
    struct rcoll_partition_storage *storage; /* owns the arrays of all these partitions */
};

enum rcoll_scope { RCOLL_SCOPE_HOST, RCOLL_SCOPE_NUMA, RCOLL_SCOPE_CACHE, RCOLL_SCOPES };

/* Where a rank runs: an id for each scope, which is equal for the ranks on the same host, on the same NUMA
 * node, or under the same last-level cache. Ranks that share a scope also share the wider ones. */
struct rcoll_location {
    int in[RCOLL_SCOPES];
};

/* `locations` is indexed by rank, and all its ids are less than `id_limit`. */
int rcoll_placement_init(struct rcoll_placement *placement, int size, int rank,
                         const struct rcoll_location *locations, int id_limit);
void rcoll_placement_destroy(struct rcoll_placement *placement);

/* The "fixed tree" is the order in which a reduction combines its operands. It depends only on their number,
 * so every algorithm gives the same bits. This returns how many of `count` operands go to the left; each side
 * is again the fixed tree of its size. With q the largest power of two not above `count`, the tree pairs the
 * first 2 (count - q) operands, and is a perfect binary tree above those pairs. */
static inline int rcoll_tree_split(int count)
{
    int half = rcoll_floor_pow2(count) / 2;
    int surplus = count - 2 * half;
    return half + (surplus < half ? surplus : half);
}

static inline int rcoll_member(const struct rcoll_team *team, int index)
{
    return team->ranks ? team->ranks[index] : team->first + index;
}

/* The member at an index that may have run past either end, by less than the team's size. */
static inline int rcoll_member_around(const struct rcoll_team *team, int index)
{
    return rcoll_member(team, (index + team->size) % team->size);
}

/* A team that this rank neither belongs to nor talks to, so that only its size matters. */
static inline struct rcoll_team rcoll_team_without_me(int size)
{
    return (struct rcoll_team){.size = size, .me = RCOLL_OUTSIDE};
}

static inline struct rcoll_team rcoll_subteam(const struct rcoll_team *team, int first, int size)
{
    bool inside = team->me >= first && team->me < first + size;
    return (struct rcoll_team){team->ranks ? team->ranks + first : NULL, team->first + first, size,
                               inside ? team->me - first : RCOLL_OUTSIDE};
}

static inline struct rcoll_team rcoll_group_team(const struct rcoll_partition *partition, int group)
{
    return (struct rcoll_team){.ranks = partition->ranks + partition->starts[group],
                               .size = partition->starts[group + 1] - partition->starts[group],
                               .me = group == partition->mine ? partition->my_index : RCOLL_OUTSIDE};
}

/* Finds a rank's group and its index there. */
void rcoll_partition_locate(const struct rcoll_partition *partition, int rank, int *group, int *index);
