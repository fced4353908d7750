#include "collectives/plan/placement.h"

#include "runtime/base/error.h"

#include <stdlib.h>
#include <string.h>

/* Smaller groups save less than their level costs, and in larger ones a rank reads too many others. */
enum { SMALLEST_WORTHWHILE = 4, LARGEST_FLAT = 16 };

/* A number for each rank's group, from 0 in the order of the groups' first ranks. */
struct division {
    int count;
    int *group_of;
};

/* What the functions below work from. */
struct survey {
    int size, rank;
    const struct rcoll_location *locations;
    int site_limit;
    int *spare; /* room for a number for each rank, or for each site */
};

void rcoll_partition_locate(const struct rcoll_partition *partition, int rank, int *group, int *index)
{
    int position = 0;
    while (partition->ranks[position] != rank)
        position++;
    for (*group = 0; partition->starts[*group + 1] <= position;)
        ++*group;
    *index = position - partition->starts[*group];
}

static int divide(struct rcoll_partition *partition, struct division division, int size, int me)
{
    int count = division.count;
    int *starts = calloc((size_t)count + 2 + (size_t)size, sizeof(int));
    if (!starts)
        return rcoll_out_of_memory();
    *partition = (struct rcoll_partition){
        .count = count, .smallest = size, .starts = starts, .ranks = starts + count + 2};

    /* A counting sort. Group g's start is kept in starts[g + 1], which filling moves on to its end. */
    for (int rank = 0; rank < size; rank++)
        starts[division.group_of[rank] + 2]++;
    for (int group = 0; group < count; group++) {
        if (starts[group + 2] < partition->smallest)
            partition->smallest = starts[group + 2];
        starts[group + 2] += starts[group + 1];
    }
    for (int rank = 0; rank < size; rank++)
        partition->ranks[starts[division.group_of[rank] + 1]++] = rank;
    rcoll_partition_locate(partition, me, &partition->mine, &partition->my_index);
    return RCOLL_OK;
}

/* ---- Ways to divide the ranks ---- */

/* Turns any numbers below `limit` into those of a division. */
static struct division renumber(const struct survey *survey, int *group_of, int limit)
{
    int count = 0;
    int *seen_as = memset(survey->spare, 0, (size_t)limit * sizeof(int)); /* from 1 */
    for (int rank = 0; rank < survey->size; rank++) {
        if (!seen_as[group_of[rank]])
            seen_as[group_of[rank]] = ++count;
        group_of[rank] = seen_as[group_of[rank]] - 1;
    }
    return (struct division){count, group_of};
}

static struct division by_site(const struct survey *survey, enum rcoll_scope scope, int *group_of)
{
    for (int rank = 0; rank < survey->size; rank++)
        group_of[rank] = survey->locations[rank].in[scope];
    return renumber(survey, group_of, survey->site_limit);
}

/* Gives a team's ranks the numbers of their `count` subtrees, from `number`. */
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

/* Into how many subtrees of one depth these ranks must be cut for each to lie within one site. */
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

static struct division by_local_subtree(const struct survey *survey, enum rcoll_scope scope, int *group_of)
{
    int count = count_local_subtrees(survey->locations, survey->size, scope);
    if (count < survey->size) {
        number_subtrees(group_of, (struct rcoll_team){.size = survey->size}, count, 0);
        return (struct division){count, group_of};
    }
    for (int rank = 0; rank < survey->size; rank++)
        group_of[rank] = rank;
    return (struct division){survey->size, group_of};
}

/* Cuts each group of n ranks into about sqrt(n) subtrees. */
static struct division by_neighbours(const struct survey *survey, const struct rcoll_partition *groups,
                                     int *group_of)
{
    for (int group = 0; group < groups->count; group++) {
        struct rcoll_team team = rcoll_group_team(groups, group);
        int count = 1;
        while (4 * count * count <= team.size)
            count *= 2;
        number_subtrees(group_of, team, count, groups->starts[group]);
    }
    return renumber(survey, group_of, survey->size);
}

/* ---- Nesting them ---- */

struct range {
    int smallest, largest;
};

static struct range measure_groups(const struct survey *survey, struct division division)
{
    int *sizes = memset(survey->spare, 0, (size_t)division.count * sizeof(int));
    for (int rank = 0; rank < survey->size; rank++)
        sizes[division.group_of[rank]]++;
    struct range range = {survey->size, 0};
    for (int group = 0; group < division.count; group++) {
        range.smallest = sizes[group] < range.smallest ? sizes[group] : range.smallest;
        range.largest = sizes[group] > range.largest ? sizes[group] : range.largest;
    }
    return range;
}

/* The divisions go from coarse to fine. */
static int stack(struct rcoll_hierarchy *hierarchy, const struct survey *survey,
                 const struct division *divisions, int count)
{
    int rc = divide(&hierarchy->levels[hierarchy->depth++], divisions[count - 1], survey->size, survey->rank);
    for (int i = count - 1; rc == RCOLL_OK && i > 0; i--) {
        const struct division *inner = &divisions[i], *outer = &divisions[i - 1];
        for (int rank = 0; rank < survey->size; rank++)
            survey->spare[inner->group_of[rank]] = outer->group_of[rank];
        rc = divide(&hierarchy->levels[hierarchy->depth++], (struct division){outer->count, survey->spare},
                    inner->count, inner->group_of[survey->rank]);
    }
    return rc;
}

/* Long data is cut into as many slices as the smallest group has ranks. The owners in a group that is much
 * larger would have more to reduce than if there were no groups. */
static int stack_for_long(struct rcoll_hierarchy *hierarchy, const struct survey *survey,
                          const struct division *divisions, int count)
{
    struct division even[RCOLL_MOST_LEVELS] = {divisions[0]};
    int kept = 1;
    for (int i = 1; i < count; i++) {
        struct range sizes = measure_groups(survey, divisions[i]);
        if (4 * sizes.largest <= 5 * sizes.smallest)
            even[kept++] = divisions[i];
    }
    return stack(hierarchy, survey, even, kept);
}

/* The division after the last has room for its numbers. */
static int stack_for_short(struct rcoll_hierarchy *hierarchy, const struct survey *survey,
                           struct division *divisions, int count)
{
    if (measure_groups(survey, divisions[count - 1]).largest <= LARGEST_FLAT)
        return stack(hierarchy, survey, divisions, count);
    struct rcoll_partition finest;
    int rc = divide(&finest, divisions[count - 1], survey->size, survey->rank);
    if (rc < 0)
        return rc;
    divisions[count] = by_neighbours(survey, &finest, divisions[count].group_of);
    free(finest.starts);
    return stack(hierarchy, survey, divisions, count + 1);
}

typedef struct division divider(const struct survey *survey, enum rcoll_scope scope, int *group_of);

/* `room` is for a division on each level. */
static int nest_by(divider *by, const struct survey *survey, int *room, struct rcoll_partition *outermost,
                   struct rcoll_hierarchies *hierarchies)
{
    struct division divisions[RCOLL_MOST_LEVELS];
    for (int i = 0; i < RCOLL_MOST_LEVELS; i++)
        divisions[i] = (struct division){.group_of = room + (ptrdiff_t)i * survey->size};
    divisions[0] = by(survey, RCOLL_SCOPE_HOST, room);
    int count = 1;
    int most_groups = survey->size / SMALLEST_WORTHWHILE;
    for (enum rcoll_scope scope = RCOLL_SCOPE_NUMA;
         scope < RCOLL_SCOPES && divisions[count - 1].count < most_groups; scope++) {
        divisions[count] = by(survey, scope, divisions[count].group_of);
        if (divisions[count].count > divisions[count - 1].count && divisions[count].count <= most_groups)
            count++;
    }
    int rc = divide(outermost, divisions[0], survey->size, survey->rank);
    if (rc == RCOLL_OK)
        rc = stack_for_long(&hierarchies->for_long, survey, divisions, count);
    return rc < 0 ? rc : stack_for_short(&hierarchies->for_short, survey, divisions, count);
}

int rcoll_placement_init(struct rcoll_placement *placement, int size, int rank,
                         const struct rcoll_location *locations, int site_limit)
{
    *placement = (struct rcoll_placement){.size = size, .rank = rank};
    size_t for_divisions = RCOLL_MOST_LEVELS * (size_t)size;
    int *room = calloc(for_divisions + rcoll_max((size_t)size, (size_t)site_limit), sizeof(int));
    if (!room)
        return rcoll_out_of_memory();
    struct survey survey = {size, rank, locations, site_limit, room + for_divisions};
    int rc = nest_by(by_site, &survey, room, &placement->hosts, &placement->in_hosts);
    if (rc == RCOLL_OK)
        rc = nest_by(by_local_subtree, &survey, room, &placement->subtrees, &placement->in_subtrees);
    free(room);
    if (rc < 0)
        rcoll_placement_destroy(placement);
    return rc;
}

static void destroy_nests(struct rcoll_hierarchies *hierarchies)
{
    for (int level = 0; level < RCOLL_MOST_LEVELS; level++) {
        free(hierarchies->for_short.levels[level].starts);
        free(hierarchies->for_long.levels[level].starts);
    }
}

void rcoll_placement_destroy(struct rcoll_placement *placement)
{
    free(placement->hosts.starts);
    free(placement->subtrees.starts);
    destroy_nests(&placement->in_hosts);
    destroy_nests(&placement->in_subtrees);
    *placement = (struct rcoll_placement){0};
}
