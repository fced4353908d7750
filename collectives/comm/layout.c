#include "collectives/comm/layout.h"

#include "runtime/base/error.h"

#include <stdlib.h>

void rcoll_partition_locate(const struct rcoll_partition *partition, int rank, int *group, int *index)
{
    int position = 0;
    while (partition->ranks[position] != rank)
        position++;
    for (*group = 0; partition->starts[*group + 1] <= position;)
        ++*group;
    *index = position - partition->starts[*group];
}

/* `group_of` numbers the groups from 0, in the order of their first ranks. */
static int divide(struct rcoll_partition *partition, const struct rcoll_layout *layout, const int *group_of,
                  int count)
{
    int *starts = calloc((size_t)count + 2 + (size_t)layout->size, sizeof(int));
    if (!starts)
        return rcoll_out_of_memory();
    *partition = (struct rcoll_partition){
        .count = count, .smallest = layout->size, .starts = starts, .ranks = starts + count + 2};

    /* A counting sort. Group g's start is kept in starts[g + 1], which filling moves on to its end. */
    for (int rank = 0; rank < layout->size; rank++)
        starts[group_of[rank] + 2]++;
    for (int group = 0; group < count; group++) {
        if (starts[group + 2] < partition->smallest)
            partition->smallest = starts[group + 2];
        starts[group + 2] += starts[group + 1];
    }
    for (int rank = 0; rank < layout->size; rank++)
        partition->ranks[starts[group_of[rank] + 1]++] = rank;
    rcoll_partition_locate(partition, layout->rank, &partition->mine, &partition->my_index);
    return RCOLL_OK;
}

/* Gives the ranks under a node the numbers of its `subtrees` descendants, from `number`. */
static void number_subtrees(int *group_of, int size, int subtrees, int number)
{
    if (subtrees == 1) {
        for (int i = 0; i < size; i++)
            group_of[i] = number;
        return;
    }
    int split = rcoll_tree_split(size);
    number_subtrees(group_of, split, subtrees / 2, number);
    number_subtrees(group_of + split, size - split, subtrees / 2, number + subtrees / 2);
}

static bool groups_share_hosts(const int *group_of, const int *host_of, int size)
{
    for (int rank = 1; rank < size; rank++)
        if (group_of[rank] == group_of[rank - 1] && host_of[rank] != host_of[rank - 1])
            return false;
    return true;
}

static int number_local_subtrees(int *group_of, const int *host_of, int size)
{
    for (int count = 1; count <= size; count *= 2) {
        number_subtrees(group_of, size, count, 0);
        if (groups_share_hosts(group_of, host_of, size))
            return count;
    }
    for (int rank = 0; rank < size; rank++)
        group_of[rank] = rank;
    return size;
}

int rcoll_layout_init(struct rcoll_layout *layout, int size, int rank, const int *host_of, int host_limit)
{
    *layout = (struct rcoll_layout){.size = size, .rank = rank};
    int *group_of = calloc((size_t)size + (size_t)host_limit, sizeof(int));
    if (!group_of)
        return rcoll_out_of_memory();

    int *seen_as = group_of + size; /* from 1 */
    int hosts = 0;
    for (int r = 0; r < size; r++) {
        if (!seen_as[host_of[r]])
            seen_as[host_of[r]] = ++hosts;
        group_of[r] = seen_as[host_of[r]] - 1;
    }
    int rc = divide(&layout->hosts, layout, group_of, hosts);
    if (rc == RCOLL_OK)
        rc = divide(&layout->subtrees, layout, group_of, number_local_subtrees(group_of, host_of, size));

    int clusters = 1;
    while (4 * clusters * clusters <= size)
        clusters *= 2;
    number_subtrees(group_of, size, clusters, 0);
    if (rc == RCOLL_OK)
        rc = divide(&layout->clusters, layout, group_of, clusters);
    free(group_of);
    if (rc < 0)
        rcoll_layout_destroy(layout);
    return rc;
}

void rcoll_layout_destroy(struct rcoll_layout *layout)
{
    free(layout->hosts.starts);
    free(layout->subtrees.starts);
    free(layout->clusters.starts);
    *layout = (struct rcoll_layout){0};
}
