/* A layout says where the bytes of one element lie in memory, and in which order they are packed.
 *
 * It is a tree of loops with blocks of bytes at the leaves. The tree is stored in one array and linked by
 * index, so it holds no pointer and means the same in any process. Column 0 of two 100 x 100 matrices of
 * doubles that lie 1 MiB apart is:
 *
 *     root: one iteration for each element, `extent` apart
 *       loop: 2 iterations, 1 MiB apart
 *         block of 8 bytes: 100 iterations, 800 bytes apart
 *
 * A layout never changes once it is made, so any thread may use it with no lock. */
#pragma once

#include "rcoll_ext.h"

/* Offsets and strides may be negative. They are unsigned, so that sums of them wrap and cannot overflow. */
struct rcoll_layout_node {
    uintptr_t offset; /* of its first iteration, from the start of its parent's iteration */
    uintptr_t stride; /* from one iteration to the next */
    size_t count;     /* of iterations; never 0 */
    size_t bytes;     /* that one iteration packs; 0 only in the root of an empty layout */
    size_t start;     /* how many bytes its earlier siblings pack */
    uint32_t first_child;
    uint32_t children; /* 0 for a block */
};

/* A loop with one iteration is kept only in a layout that is nested at most RCOLL_SHALLOW_NESTING deep, and
 * each nesting adds at most two levels. Every other loop at least doubles the number of bytes, which has 63
 * bits. So no tree is deeper than this, however deeply the program nests its layouts. */
enum { RCOLL_SHALLOW_NESTING = 8, RCOLL_LAYOUT_DEPTH = 2 * RCOLL_SHALLOW_NESTING + 64 };

struct rcoll_layout {
    _Atomic size_t references;
    size_t nesting; /* 1 if it was made of bytes alone */
    size_t node_count;
    struct rcoll_layout_node root;    /* its count is 1, and its stride is the extent */
    struct rcoll_layout_node nodes[]; /* the root's children come last */
};

/* ---- layout.c ---- */

/* The new layout has one reference. */
int rcoll_layout_new(const rcoll_layout_part *parts, size_t count, ptrdiff_t extent, rcoll_layout **layout);
void rcoll_layout_retain(const rcoll_layout *layout);
void rcoll_layout_release(const rcoll_layout *layout);

/* Whether `count` elements are one run of bytes, which then begins at root.offset. */
static inline bool rcoll_layout_is_contiguous(const rcoll_layout *layout, size_t count)
{
    const struct rcoll_layout_node *root = &layout->root;
    if (count == 0 || root->bytes == 0)
        return true;
    return root->children == 0 && (count == 1 || root->stride == root->bytes);
}
