#include "runtime/message/index.h"

#include "runtime/base/numbers.h"

#include <stdlib.h>

enum { GROWTH = 4 };

static void use_buckets(struct rcoll_index *index, struct rcoll_list *buckets, size_t count)
{
    index->buckets = buckets;
    index->bucket_count = count;
    for (size_t i = 0; i < count; i++)
        rcoll_list_init(&buckets[i]);
}

void rcoll_index_init(struct rcoll_index *index)
{
    index->count = 0;
    use_buckets(index, index->first_buckets, RCOLL_LENGTH(index->first_buckets));
}

void rcoll_index_destroy(struct rcoll_index *index)
{
    if (index->buckets != index->first_buckets)
        free(index->buckets);
    rcoll_index_init(index);
}

static void grow(struct rcoll_index *index)
{
    struct rcoll_list *old = index->buckets;
    size_t old_count = index->bucket_count;
    struct rcoll_list *buckets = malloc(GROWTH * old_count * sizeof *buckets);
    if (!buckets)
        return;
    use_buckets(index, buckets, GROWTH * old_count);
    for (size_t i = 0; i < old_count; i++)
        RCOLL_EACH (entry, &old[i], struct rcoll_index_entry, link)
            rcoll_list_append(rcoll_index_bucket(index, entry->hash), &entry->link);
    if (old != index->first_buckets)
        free(old);
}

void rcoll_index_add(struct rcoll_index *index, struct rcoll_index_entry *entry, uint64_t hash, void *item)
{
    if (++index->count > index->bucket_count)
        grow(index);
    entry->hash = hash;
    entry->item = item;
    rcoll_list_append(rcoll_index_bucket(index, hash), &entry->link);
}
