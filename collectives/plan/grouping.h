/* Ways to put a communicator's ranks into groups. placement.c nests the results into hierarchies. */
#pragma once

#include "collectives/plan/placement.h"

/* Each rank's group. Groups are numbered from 0, in the order of their lowest ranks. */
struct rcoll_grouping {
    int count;
    int *group_of; /* by rank */
};

/* The ranks to be grouped. */
struct rcoll_rank_map {
    int size;
    const struct rcoll_location *locations; /* by rank */
    int id_limit;                           /* every id in `locations` is less than this */
    int *scratch;                           /* has room for `size` numbers, and for `id_limit` */
};

/* These three fill the caller's array `group_of`, and return a grouping that refers to it. */

/* A group for each host, NUMA node or cache. */
struct rcoll_grouping rcoll_group_by_locality(const struct rcoll_rank_map *map, enum rcoll_scope scope,
                                              int *group_of);
/* Groups are subtrees of the fixed tree, all at one depth: the largest that each lie within one host, NUMA
 * node or cache. If there are no such subtrees, each rank is alone in its group. */
struct rcoll_grouping rcoll_group_by_subtree(const struct rcoll_rank_map *map, enum rcoll_scope scope,
                                             int *group_of);
/* Cuts each group of n ranks into about sqrt(n) subtrees. */
struct rcoll_grouping rcoll_group_by_neighbours(const struct rcoll_rank_map *map,
                                                const struct rcoll_partition *groups, int *group_of);

struct rcoll_group_sizes {
    int smallest, largest;
};
struct rcoll_group_sizes rcoll_measure_groups(const struct rcoll_rank_map *map,
                                              struct rcoll_grouping grouping);
