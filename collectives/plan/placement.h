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

/* All ranks, or all groups of a finer partition, in groups. */
struct rcoll_partition {
    int count;
    int smallest; /* size of a group */
    int mine;
    int my_index;
    int *starts; /* into `ranks`, count + 1 of them */
    int *ranks;  /* ascending within each group, and the groups by their first */
};

/* Groups within groups. The first level divides the ranks. Each later one divides the groups of the level
 * before, which then stand in its `ranks`. */
enum { RCOLL_MOST_LEVELS = 4 };
struct rcoll_hierarchy {
    int depth;
    struct rcoll_partition levels[RCOLL_MOST_LEVELS];
};

/* Both end in the same groups. */
struct rcoll_hierarchies {
    struct rcoll_hierarchy
        for_short; /* before them, as far as each is worth a round: neighbours, caches, nodes */
    struct rcoll_hierarchy for_long; /* only caches and nodes, and only if their groups are about equal */
};

struct rcoll_placement {
    int size, rank;
    struct rcoll_partition hosts;
    /* Subtrees of the fixed tree, all of one depth: the largest that each lie on one host, or single ranks if
     * there are none. */
    struct rcoll_partition subtrees;
    /* These end in the two partitions above. In the second, every group is a subtree. */
    struct rcoll_hierarchies in_hosts, in_subtrees;
};

enum rcoll_scope { RCOLL_SCOPE_HOST, RCOLL_SCOPE_NUMA, RCOLL_SCOPE_CACHE, RCOLL_SCOPES };

/* For each scope, a rank's site is a number below a limit, equal for the ranks that share that part of the
 * machine. Ranks that share one scope share those before it. */
struct rcoll_location {
    int in[RCOLL_SCOPES];
};

int rcoll_placement_init(struct rcoll_placement *placement, int size, int rank,
                         const struct rcoll_location *locations, int site_limit);
void rcoll_placement_destroy(struct rcoll_placement *placement);

/* The fixed tree over `count` operands, which gives a reduction the same bits however it is computed:
 * this many go to the left, and each side is again the fixed tree of its size. With q the largest power
 * of two in `count`, it pairs the first 2 (count - q) operands and is perfect above them. */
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

/* Stands for a team that this rank has no dealings with. */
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
