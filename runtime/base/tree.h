/* Finds structs by the value of a pointer that they hold, through the C library's search tree.
 *
 * A tree is a `void *` that starts as NULL. Its entries are the addresses of those pointer members, and
 * RCOLL_OWNER leads from an entry to its struct. The structs stay their owner's. */
#pragma once

#include "runtime/base/list.h"

#include <search.h>
#include <stdint.h>
#include <string.h>

static inline int rcoll_tree_compare(const void *first, const void *second)
{
    uintptr_t a, b;
    memcpy(&a, first, sizeof a);
    memcpy(&b, second, sizeof b);
    return (a > b) - (a < b);
}

/* Adds `member` unless an entry holds the same pointer. Returns where the tree keeps whichever it is, so that
 * the caller may put `member` in the other's place. NULL if memory ran out. */
static inline const void **rcoll_tree_add(void **tree, const void *member)
{
    return (const void **)tsearch(member, tree, rcoll_tree_compare);
}

/* The entry that holds the same pointer as `member`, or NULL. */
static inline const void *rcoll_tree_find(void *const *tree, const void *member)
{
    const void **place = (const void **)tfind(member, tree, rcoll_tree_compare);
    return place ? *place : NULL;
}

static inline void rcoll_tree_remove(void **tree, const void *member)
{
    tdelete(member, tree, rcoll_tree_compare);
}

static inline void rcoll_tree_keep_entry(void *entry)
{
    (void)entry;
}

static inline void rcoll_tree_free(void *tree)
{
    tdestroy(tree, rcoll_tree_keep_entry);
}
