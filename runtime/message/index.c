#include "runtime/message/index.h"

#include "runtime/base/inlining.h"
#include "runtime/base/numbers.h"

#include <stdlib.h>

enum { GROWTH = 4 };

static RCOLL_OUT_OF_LINE void grow(struct rcoll_index *index)
{
    size_t old_count = index->bucket_count;
    struct rcoll_list *buckets = malloc(GROWTH * old_count * sizeof *buckets);
    if (!buckets)
        return;
    /* Each old bucket has GROWTH new ones to itself: those whose numbers end in the same bits. */
    for (size_t i = 0; i < old_count; i++)
        for (size_t part = 0; part < GROWTH; part++) {
            size_t number = i + part * old_count;
            rcoll_list_init(&buckets[number]);
            RCOLL_EACH (entry, &index->buckets[i], struct rcoll_index_entry, link)
                if ((entry->hash & (GROWTH * old_count - 1)) == number) {
                    rcoll_list_remove(&entry->link);
                    rcoll_list_append(&buckets[number], &entry->link);
                }
        }
    if (index->buckets != index->first_buckets)
        free(index->buckets);
    index->buckets = buckets;
    index->bucket_count = GROWTH * old_count;
}

void rcoll_index_init(struct rcoll_index *index)
{
    index->count = 0;
    index->buckets = index->first_buckets;
    index->bucket_count = RCOLL_LENGTH(index->first_buckets);
    for (size_t i = 0; i < index->bucket_count; i++)
        rcoll_list_init(&index->buckets[i]);
}

void rcoll_index_destroy(struct rcoll_index *index)
{
    if (index->buckets != index->first_buckets)
        free(index->buckets);
    rcoll_index_init(index);
}

void rcoll_index_add(struct rcoll_index *index, struct rcoll_index_entry *entry, uint64_t hash, void *item)
{
    if (++index->count > index->bucket_count / 2)
        grow(index);
    entry->hash = hash;
    entry->item = item;
    rcoll_list_append(rcoll_index_bucket(index, hash), &entry->link);
}
