#include "collectives/algorithms/partial_sums.h"

#include "runtime/base/array.h"
#include "runtime/base/error.h"

#include <limits.h>

/* Returns -1 for a position before the first part, and the number of parts for one after the last. */
static int part_of(const struct rcoll_parts *parts, int operand)
{
    int position = parts->positions ? parts->positions[operand] : operand;
    int low = -1;
    for (int high = parts->count + 1; high - low > 1;) {
        int middle = (low + high) / 2;
        if (parts->bounds[middle] <= position)
            low = middle;
        else
            high = middle;
    }
    return low;
}

struct search {
    const struct rcoll_parts *parts;
    int largest;
    struct rcoll_subtrees found;
    bool failed;
};

/* Lists the subtrees among these operands. Returns their part if they are one subtree, or else RCOLL_NONE. */
static int search_below(struct search *search, int first, int size)
{
    const struct rcoll_parts *parts = search->parts;
    struct rcoll_subtrees *found = &search->found;
    int part = RCOLL_NONE;
    /* Where positions ascend, the two ends tell about all between them, which keeps the search short. */
    if (size == 1 || !parts->positions) {
        int low = part_of(parts, first);
        int high = part_of(parts, first + size - 1);
        if (high < 0 || low == parts->count)
            return RCOLL_NONE;
        if (low == high && size <= search->largest)
            part = low;
    }
    if (part == RCOLL_NONE) {
        int split = rcoll_tree_split(size);
        part = search_below(search, first, split);
        if (search_below(search, first + split, size - split) != part || part == RCOLL_NONE ||
            size > search->largest)
            return RCOLL_NONE;
        found->count -= 2;
    }
    if (!RCOLL_GROW(found->items, found->count)) {
        search->failed = true;
        return RCOLL_NONE;
    }
    found->items[found->count++] = (struct rcoll_subtree){first, size, part};
    return part;
}

struct rcoll_subtrees rcoll_find_subtrees(struct rcoll_plan *plan, const struct rcoll_parts *parts,
                                          int largest)
{
    struct search search = {.parts = parts, .largest = largest};
    search_below(&search, 0, parts->operand_count);
    if (search.failed)
        plan->error = rcoll_out_of_memory();
    return search.found;
}

struct merge {
    struct rcoll_plan *plan;
    const struct rcoll_partial_sums *sums;
    const struct rcoll_subtree *next;
    bool is_own; /* the latest result of `evaluate` must not be overwritten */
};

/* Reduces the subtree of `size` operands that starts with the next sum, and returns where the result is. */
static struct rcoll_span evaluate(struct merge *merge, int size, const struct rcoll_span *into)
{
    const struct rcoll_partial_sums *sums = merge->sums;
    if (merge->next->size == size) {
        int part = merge->next++->part;
        struct rcoll_span sum = rcoll_part(sums->by_part[part], 0, sums->bytes);
        sums->by_part[part] = rcoll_part(sums->by_part[part], sums->bytes, SIZE_MAX);
        merge->is_own = part == sums->own_part;
        if (into)
            rcoll_plan_copy(merge->plan, *into, sum);
        return sum;
    }
    /* The two sides cannot both be this rank's own, as they would then have been reduced before. */
    int split = rcoll_tree_split(size);
    struct rcoll_span left = evaluate(merge, split, NULL);
    struct rcoll_span right = evaluate(merge, size - split, NULL);
    struct rcoll_span result = merge->is_own ? left : right;
    rcoll_plan_reduce(merge->plan, into ? *into : result, left, right);
    merge->is_own = false;
    return result;
}

struct rcoll_span rcoll_merge_sums(struct rcoll_plan *plan, const struct rcoll_parts *parts,
                                   const struct rcoll_partial_sums *sums, const struct rcoll_span *into)
{
    int ends[] = {parts->bounds[0], parts->bounds[parts->count]};
    struct rcoll_parts all = {parts->operand_count, parts->positions, 1, ends};
    struct rcoll_subtrees merged = rcoll_find_subtrees(plan, &all, INT_MAX);
    struct rcoll_span packed = into ? *into : rcoll_plan_scratch(plan, (size_t)merged.count * sums->bytes);
    struct merge merge = {.plan = plan, .sums = sums, .next = sums->subtrees.items};
    for (int i = 0; i < merged.count && !plan->error; i++) {
        struct rcoll_span sum = rcoll_part(packed, (size_t)i * sums->bytes, sums->bytes);
        evaluate(&merge, merged.items[i].size, &sum);
    }
    free(merged.items);
    return packed;
}
