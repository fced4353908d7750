/* A hash table that keeps entries with equal hashes in the order in which they were added. Adding never
 * fails: if there is no memory for more buckets, the chains only get longer. */
#pragma once

#include "runtime/base/list.h"

#include <stdint.h>

struct rcoll_index_entry {
    struct rcoll_list link; /* an empty list while the entry is in no index */
    uint64_t hash;
    void *item;
};

struct rcoll_index {
    struct rcoll_list *buckets;
    size_t bucket_count; /* a power of two */
    size_t count;
    struct rcoll_list first_buckets[32];
};

void rcoll_index_init(struct rcoll_index *index);
void rcoll_index_destroy(struct rcoll_index *index);
void rcoll_index_add(struct rcoll_index *index, struct rcoll_index_entry *entry, uint64_t hash, void *item);

static inline bool rcoll_index_holds(const struct rcoll_index_entry *entry)
{
    return !rcoll_list_empty(&entry->link);
}

static inline void rcoll_index_remove(struct rcoll_index *index, struct rcoll_index_entry *entry)
{
    if (!rcoll_index_holds(entry))
        return;
    rcoll_list_remove(&entry->link);
    index->count--;
}

/* The entries with this hash, among others. */
static inline struct rcoll_list *rcoll_index_bucket(const struct rcoll_index *index, uint64_t hash)
{
    return &index->buckets[hash & (index->bucket_count - 1)];
}
