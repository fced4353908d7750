/* An ordered set of ranks that can be searched. Most sets in a large job are a range, a row or a column, and
 * those take no memory and no search. No cost here depends on the size of the job. */
#pragma once

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

struct rcoll_ranks {
    int size;
    int first, stride;
    /* NULL if the ranks are evenly spaced. Otherwise they are here, followed by their indices in the order of
     * the ranks' values. */
    int *list;
};

enum { RCOLL_NOT_AMONG = -1 };

static inline int rcoll_ranks_compare_indices(const void *first, const void *second, void *list)
{
    return ((const int *)list)[*(const int *)first] - ((const int *)list)[*(const int *)second];
}

/* No rank may be negative. False if memory ran out. */
static inline bool rcoll_ranks_init(struct rcoll_ranks *set, const int *ranks, int size)
{
    *set = (struct rcoll_ranks){size, size > 0 ? ranks[0] : 0, size > 1 ? ranks[1] - ranks[0] : 1, NULL};
    bool even = set->stride != 0;
    for (int i = 2; even && i < size; i++)
        even = ranks[i] - ranks[i - 1] == set->stride;
    if (even)
        return true;
    set->list = malloc(2 * (size_t)size * sizeof(int));
    if (!set->list)
        return false;
    memcpy(set->list, ranks, (size_t)size * sizeof(int));
    for (int i = 0; i < size; i++)
        set->list[size + i] = i;
    qsort_r(set->list + size, (size_t)size, sizeof(int), rcoll_ranks_compare_indices, set->list);
    return true;
}

static inline void rcoll_ranks_destroy(struct rcoll_ranks *set)
{
    free(set->list);
}

static inline int rcoll_ranks_at(const struct rcoll_ranks *set, int index)
{
    return set->list ? set->list[index] : set->first + index * set->stride;
}

/* A rank's index, or RCOLL_NOT_AMONG. */
static inline int rcoll_ranks_find(const struct rcoll_ranks *set, int rank)
{
    if (!set->list) {
        int index = (rank - set->first) / set->stride;
        bool among = index >= 0 && index < set->size && rcoll_ranks_at(set, index) == rank;
        return among ? index : RCOLL_NOT_AMONG;
    }
    for (int low = 0, high = set->size; low < high;) {
        int middle = low + (high - low) / 2, index = set->list[set->size + middle];
        if (set->list[index] == rank)
            return index;
        if (set->list[index] < rank)
            low = middle + 1;
        else
            high = middle;
    }
    return RCOLL_NOT_AMONG;
}

/* A rank that was given twice, or RCOLL_NOT_AMONG. */
static inline int rcoll_ranks_repeated(const struct rcoll_ranks *set)
{
    for (int i = 1; set->list && i < set->size; i++) {
        const int *index = &set->list[set->size + i];
        if (set->list[index[0]] == set->list[index[-1]])
            return set->list[*index];
    }
    return RCOLL_NOT_AMONG;
}
