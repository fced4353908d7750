/* Reducing some of the operands without changing the bits of the result.
 *
 * Only a whole subtree of the fixed tree may be reduced. So whoever has collected some operands keeps a
 * partial sum for each largest subtree among them, packed one after another. Any run of consecutive operands
 * needs at most 2 log2 p of those. This lets an algorithm collect operands along a tree of any shape. */
#pragma once

#include "collectives/plan/plan.h"

/* The operands of a reduction, divided into parts. Part i has those whose position is from bounds[i] up to
 * bounds[i + 1]. An operand whose position is outside the bounds is in no part. */
struct rcoll_parts {
    int operand_count;
    const int *positions; /* by operand; NULL if each operand's position is its number */
    int count;
    const int *bounds;
};

struct rcoll_subtree {
    int first, size; /* its operands */
    int part;
};

/* In the order of their operands. The caller frees `items`. */
struct rcoll_subtrees {
    struct rcoll_subtree *items;
    int count;
};

/* The largest subtrees that each lie within one part, and have at most `largest` operands. */
struct rcoll_subtrees rcoll_find_subtrees(struct rcoll_plan *plan, const struct rcoll_parts *parts,
                                          int largest);

/* What a rank has collected from several parts. */
struct rcoll_partial_sums {
    struct rcoll_subtrees subtrees;
    struct rcoll_span *by_part; /* the sums of each part's subtrees, packed */
    int own_part;               /* the one part whose sums must not be overwritten, or RCOLL_NONE */
    size_t bytes;               /* of one sum */
};

/* Reduces as much as the fixed order allows, and returns the packed sums of all the parts together. They go
 * to `into` if that is given, and otherwise to scratch. This uses up the spans in `by_part`. */
struct rcoll_span rcoll_merge_sums(struct rcoll_plan *plan, const struct rcoll_parts *parts,
                                   const struct rcoll_partial_sums *sums, const struct rcoll_span *into);
