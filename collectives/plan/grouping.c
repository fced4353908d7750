#include "collectives/plan/grouping.h"

#include <string.h>

/* Renumbers groups that have any numbers below `limit`, so that they count from 0 in order. */
static struct rcoll_grouping renumber(const struct rcoll_rank_map *map, int *group_of, int limit)
{
    int count = 0;
    int *seen_as = memset(map->scratch, 0, (size_t)limit * sizeof(int)); /* the new number plus one, or 0 */
    for (int rank = 0; rank < map->size; rank++) {
        if (!seen_as[group_of[rank]])
            seen_as[group_of[rank]] = ++count;
        group_of[rank] = seen_as[group_of[rank]] - 1;
    }
    return (struct rcoll_grouping){count, group_of};
}

struct rcoll_grouping rcoll_group_by_locality(const struct rcoll_rank_map *map, enum rcoll_scope scope,
                                              int *group_of)
{
    for (int rank = 0; rank < map->size; rank++)
        group_of[rank] = map->locations[rank].in[scope];
    return renumber(map, group_of, map->id_limit);
}

/* Cuts a team into `count` subtrees, a power of two, and numbers them from `number`. */
static void number_subtrees(int *group_of, struct rcoll_team team, int count, int number)
{
    if (count == 1) {
        for (int i = 0; i < team.size; i++)
            group_of[rcoll_member(&team, i)] = number;
        return;
    }
    int split = rcoll_tree_split(team.size);
    number_subtrees(group_of, rcoll_subteam(&team, 0, split), count / 2, number);
    number_subtrees(group_of, rcoll_subteam(&team, split, team.size - split), count / 2, number + count / 2);
}

/* Returns how many subtrees of one depth these ranks must be cut into, for each to lie within one host, NUMA
 * node or cache. */
static int count_local_subtrees(const struct rcoll_location *locations, int size, enum rcoll_scope scope)
{
    int alike = 1;
    while (alike < size && locations[alike].in[scope] == locations[0].in[scope])
        alike++;
    if (alike == size)
        return 1;
    int split = rcoll_tree_split(size);
    int left = count_local_subtrees(locations, split, scope);
    int right = count_local_subtrees(locations + split, size - split, scope);
    return 2 * (left > right ? left : right);
}

struct rcoll_grouping rcoll_group_by_subtree(const struct rcoll_rank_map *map, enum rcoll_scope scope,
                                             int *group_of)
{
    int count = count_local_subtrees(map->locations, map->size, scope);
    if (count < map->size) {
        number_subtrees(group_of, (struct rcoll_team){.size = map->size}, count, 0);
        return (struct rcoll_grouping){count, group_of};
    }
    for (int rank = 0; rank < map->size; rank++)
        group_of[rank] = rank;
    return (struct rcoll_grouping){map->size, group_of};
}

struct rcoll_grouping rcoll_group_by_neighbours(const struct rcoll_rank_map *map,
                                                const struct rcoll_partition *groups, int *group_of)
{
    for (int group = 0; group < groups->count; group++) {
        struct rcoll_team team = rcoll_group_team(groups, group);
        int count = 1;
        while (4 * count * count <= team.size)
            count *= 2;
        number_subtrees(group_of, team, count, groups->starts[group]);
    }
    return renumber(map, group_of, map->size);
}

struct rcoll_group_sizes rcoll_measure_groups(const struct rcoll_rank_map *map,
                                              struct rcoll_grouping grouping)
{
    int *sizes = memset(map->scratch, 0, (size_t)grouping.count * sizeof(int));
    for (int rank = 0; rank < map->size; rank++)
        sizes[grouping.group_of[rank]]++;
    struct rcoll_group_sizes range = {map->size, 0};
    for (int group = 0; group < grouping.count; group++) {
        range.smallest = sizes[group] < range.smallest ? sizes[group] : range.smallest;
        range.largest = sizes[group] > range.largest ? sizes[group] : range.largest;
    }
    return range;
}
