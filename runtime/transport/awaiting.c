#include "runtime/transport/awaiting.h"

#include "runtime/base/numbers.h"

#include <stdlib.h>

enum { PEER = 2, ID = 3 };

static struct rcoll_list first_bucket = {&first_bucket, &first_bucket};

static struct table {
    struct rcoll_list *buckets;
    size_t bucket_count; /* a power of two */
    size_t count;
} table = {&first_bucket, 1, 0};

static size_t bucket_number(uint64_t peer, uint64_t id, size_t bucket_count)
{
    return rcoll_mix(peer << 32, id) & (bucket_count - 1);
}

static struct rcoll_list *bucket_of(int peer, uint64_t id)
{
    return &table.buckets[bucket_number((uint64_t)peer, id, table.bucket_count)];
}

/* A new bucket gets its sends from the old one whose number ends in the same bits. */
static void grow(void)
{
    size_t bucket_count = 4 * table.bucket_count;
    struct rcoll_list *buckets = malloc(bucket_count * sizeof *buckets);
    if (!buckets)
        return;
    for (size_t i = 0; i < bucket_count; i++) {
        rcoll_list_init(&buckets[i]);
        RCOLL_EACH (outgoing, &table.buckets[i & (table.bucket_count - 1)], struct rcoll_outgoing, link)
            if (bucket_number(outgoing->state[PEER], outgoing->state[ID], bucket_count) == i) {
                rcoll_list_remove(&outgoing->link);
                rcoll_list_append(&buckets[i], &outgoing->link);
            }
    }
    if (table.buckets != &first_bucket)
        free(table.buckets);
    table = (struct table){buckets, bucket_count, table.count};
}

void rcoll_awaiting_add(struct rcoll_outgoing *outgoing, int peer, uint64_t id)
{
    outgoing->state[PEER] = (uint64_t)peer;
    outgoing->state[ID] = id;
    rcoll_list_append(bucket_of(peer, id), &outgoing->link);
    if (++table.count > 2 * table.bucket_count)
        grow();
}

struct rcoll_outgoing *rcoll_awaiting_find(int peer, uint64_t id)
{
    RCOLL_EACH (outgoing, bucket_of(peer, id), struct rcoll_outgoing, link)
        if (outgoing->state[ID] == id && outgoing->state[PEER] == (uint64_t)peer)
            return outgoing;
    return NULL;
}

void rcoll_awaiting_remove(struct rcoll_outgoing *outgoing)
{
    rcoll_list_remove(&outgoing->link);
    table.count--;
}

void rcoll_awaiting_take_all(int peer, struct rcoll_list *taken)
{
    for (size_t i = 0; table.count > 0 && i < table.bucket_count; i++)
        RCOLL_EACH (outgoing, &table.buckets[i], struct rcoll_outgoing, link)
            if (outgoing->state[PEER] == (uint64_t)peer) {
                rcoll_awaiting_remove(outgoing);
                rcoll_list_append(taken, &outgoing->link);
            }
}

void rcoll_awaiting_close(void)
{
    if (table.buckets != &first_bucket)
        free(table.buckets);
    rcoll_list_init(&first_bucket);
    table = (struct table){&first_bucket, 1, 0};
}
