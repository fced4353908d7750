/* Builds a placement's partitions and hierarchies from the groupings of grouping.c. */
#include "collectives/plan/placement.h"

#include "collectives/plan/grouping.h"
#include "runtime/base/error.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

enum {
    SMALLEST_WORTHWHILE = 4, /* smaller groups save less than their level costs */
    LARGEST_FLAT = 16,       /* in a larger group, each rank reads from too many others */
};

static_assert(RCOLL_MOST_LEVELS == RCOLL_SCOPES + 1, "a level for each scope, and one for neighbours");

/* A partition's `starts` and `ranks`. Most of a placement's partitions are equal, and those share one. */
struct rcoll_partition_storage {
    struct rcoll_partition_storage *next;
    size_t length;
    int numbers[];
};

/* ---- Partitions ---- */

void rcoll_partition_locate(const struct rcoll_partition *partition, int rank, int *group, int *index)
{
    int position = 0;
    while (partition->ranks[position] != rank)
        position++;
    for (*group = 0; partition->starts[*group + 1] <= position;)
        ++*group;
    *index = position - partition->starts[*group];
}

/* Gives new storage to the placement, and returns its numbers, or those of an equal one that came before. */
static int *keep_or_share(struct rcoll_placement *placement, struct rcoll_partition_storage *storage)
{
    for (struct rcoll_partition_storage *other = placement->storage; other; other = other->next)
        if (other->length == storage->length &&
            memcmp(other->numbers, storage->numbers, storage->length * sizeof(int)) == 0) {
            free(storage);
            return other->numbers;
        }
    storage->next = placement->storage;
    placement->storage = storage;
    return storage->numbers;
}

/* Sorts `size` members into their groups. `me` is the member that is, or contains, this rank. */
static int make_partition(struct rcoll_placement *placement, struct rcoll_partition *partition,
                          struct rcoll_grouping grouping, int size, int me)
{
    int count = grouping.count;
    size_t length = (size_t)count + 2 + (size_t)size;
    struct rcoll_partition_storage *storage = calloc(1, sizeof *storage + length * sizeof(int));
    if (!storage)
        return rcoll_out_of_memory();
    storage->length = length;
    int *starts = storage->numbers;
    int *ranks = starts + count + 2;
    int smallest = size;

    /* This is a counting sort. Group g's start is first put in starts[g + 1]. Filling the group advances that
     * to its end, which is the start of group g + 1. */
    for (int rank = 0; rank < size; rank++)
        starts[grouping.group_of[rank] + 2]++;
    for (int group = 0; group < count; group++) {
        if (starts[group + 2] < smallest)
            smallest = starts[group + 2];
        starts[group + 2] += starts[group + 1];
    }
    for (int rank = 0; rank < size; rank++)
        ranks[starts[grouping.group_of[rank] + 1]++] = rank;

    starts = keep_or_share(placement, storage);
    *partition = (struct rcoll_partition){
        .count = count, .smallest = smallest, .starts = starts, .ranks = starts + count + 2};
    rcoll_partition_locate(partition, me, &partition->mine, &partition->my_index);
    return RCOLL_OK;
}

/* ---- Hierarchies ---- */

/* `groupings` go from the coarsest to the finest, and the hierarchy's levels the other way. */
static int make_hierarchy(struct rcoll_placement *placement, struct rcoll_hierarchy *hierarchy,
                          const struct rcoll_rank_map *map, const struct rcoll_grouping *groupings, int count)
{
    assert(count >= 1 && count <= RCOLL_MOST_LEVELS);
    hierarchy->depth = count;
    int rc =
        make_partition(placement, &hierarchy->levels[0], groupings[count - 1], map->size, placement->rank);
    for (int level = 1; rc == RCOLL_OK && level < count; level++) {
        const struct rcoll_grouping *inner = &groupings[count - level], *outer = inner - 1;
        struct rcoll_grouping of_groups = {outer->count, map->scratch};
        for (int rank = 0; rank < map->size; rank++)
            of_groups.group_of[inner->group_of[rank]] = outer->group_of[rank];
        rc = make_partition(placement, &hierarchy->levels[level], of_groups, inner->count,
                            inner->group_of[placement->rank]);
    }
    return rc;
}

/* Long data is cut into as many slices as the smallest group has ranks. In a much larger group, the owners of
 * the slices would have more to reduce than with no groups at all, so uneven levels are left out. */
static int make_for_long(struct rcoll_placement *placement, struct rcoll_hierarchy *hierarchy,
                         const struct rcoll_rank_map *map, const struct rcoll_grouping *groupings, int count)
{
    struct rcoll_grouping even[RCOLL_MOST_LEVELS] = {groupings[0]};
    int kept = 1;
    for (int i = 1; i < count; i++) {
        struct rcoll_group_sizes sizes = rcoll_measure_groups(map, groupings[i]);
        if (4 * sizes.largest <= 5 * sizes.smallest)
            even[kept++] = groupings[i];
    }
    return make_hierarchy(placement, hierarchy, map, even, kept);
}

/* Where the finest groups are still large, this adds a level of neighbours, in groupings[count]. */
static int make_for_short(struct rcoll_placement *placement, struct rcoll_hierarchy *hierarchy,
                          const struct rcoll_rank_map *map, struct rcoll_grouping *groupings, int count)
{
    if (rcoll_measure_groups(map, groupings[count - 1]).largest <= LARGEST_FLAT)
        return make_hierarchy(placement, hierarchy, map, groupings, count);
    struct rcoll_partition finest;
    int rc = make_partition(placement, &finest, groupings[count - 1], map->size, placement->rank);
    if (rc < 0)
        return rc;
    groupings[count] = rcoll_group_by_neighbours(map, &finest, groupings[count].group_of);
    return make_hierarchy(placement, hierarchy, map, groupings, count + 1);
}

typedef struct rcoll_grouping grouping_method(const struct rcoll_rank_map *map, enum rcoll_scope scope,
                                              int *group_of);

/* Groups the ranks by host, and then by each finer scope that is worth a level. `room` holds a number for
 * each rank on each level. */
static int make_hierarchies(struct rcoll_placement *placement, grouping_method *group_by,
                            const struct rcoll_rank_map *map, int *room, struct rcoll_partition *outermost,
                            struct rcoll_hierarchies *hierarchies)
{
    struct rcoll_grouping groupings[RCOLL_MOST_LEVELS];
    for (int i = 0; i < RCOLL_MOST_LEVELS; i++)
        groupings[i] = (struct rcoll_grouping){.group_of = room + (ptrdiff_t)i * map->size};
    groupings[0] = group_by(map, RCOLL_SCOPE_HOST, room);
    int count = 1;
    int most_groups = map->size / SMALLEST_WORTHWHILE;
    for (enum rcoll_scope scope = RCOLL_SCOPE_NUMA;
         scope < RCOLL_SCOPES && groupings[count - 1].count < most_groups; scope++) {
        groupings[count] = group_by(map, scope, groupings[count].group_of);
        if (groupings[count].count > groupings[count - 1].count && groupings[count].count <= most_groups)
            count++;
    }
    int rc = make_partition(placement, outermost, groupings[0], map->size, placement->rank);
    if (rc == RCOLL_OK)
        rc = make_for_long(placement, &hierarchies->for_long, map, groupings, count);
    if (rc == RCOLL_OK)
        rc = make_for_short(placement, &hierarchies->for_short, map, groupings, count);
    return rc;
}

int rcoll_placement_init(struct rcoll_placement *placement, int size, int rank,
                         const struct rcoll_location *locations, int id_limit)
{
    *placement = (struct rcoll_placement){.size = size, .rank = rank};
    size_t for_groupings = RCOLL_MOST_LEVELS * (size_t)size;
    int *room = calloc(for_groupings + rcoll_max((size_t)size, (size_t)id_limit), sizeof(int));
    if (!room)
        return rcoll_out_of_memory();
    struct rcoll_rank_map map = {size, locations, id_limit, room + for_groupings};
    int rc = make_hierarchies(placement, rcoll_group_by_locality, &map, room, &placement->hosts,
                              &placement->in_hosts);
    if (rc == RCOLL_OK)
        rc = make_hierarchies(placement, rcoll_group_by_subtree, &map, room, &placement->subtrees,
                              &placement->in_subtrees);
    free(room);
    if (rc < 0)
        rcoll_placement_destroy(placement);
    return rc;
}

void rcoll_placement_destroy(struct rcoll_placement *placement)
{
    while (placement->storage) {
        struct rcoll_partition_storage *storage = placement->storage;
        placement->storage = storage->next;
        free(storage);
    }
    *placement = (struct rcoll_placement){0};
}
