/* The bootstrap of a process that no launcher started, and that is therefore a job of one rank. */
#include "runtime/job/bootstrap.h"

#include "runtime/base/array.h"
#include "runtime/base/error.h"

#include <string.h>

static struct store {
    struct entry {
        char *key;
        struct rcoll_blob value;
    } * entries;
    int count;
} store;

static int singleton_open(struct rcoll_bootstrap_info *info)
{
    (void)info;
    return RCOLL_OK;
}

static int singleton_put(const char *key, struct rcoll_blob value)
{
    if (!RCOLL_GROW(store.entries, store.count))
        return rcoll_out_of_memory();
    struct entry *entry = &store.entries[store.count];
    entry->key = strdup(key);
    if (!entry->key)
        return rcoll_out_of_memory();
    store.count++;
    return rcoll_blob_copy(value, &entry->value);
}

static int singleton_fence(void (*serve)(void))
{
    (void)serve;
    return RCOLL_OK;
}

static int singleton_get(int rank, const char *key, struct rcoll_blob *value)
{
    (void)rank;
    *value = (struct rcoll_blob){0};
    for (int i = 0; i < store.count; i++)
        if (strcmp(store.entries[i].key, key) == 0)
            return rcoll_blob_copy(store.entries[i].value, value);
    return RCOLL_OK;
}

static void singleton_close(void)
{
    for (int i = 0; i < store.count; i++) {
        free(store.entries[i].key);
        free(store.entries[i].value.data);
    }
    free(store.entries);
    store = (struct store){0};
}

const struct rcoll_bootstrap rcoll_bootstrap_singleton = {
    .open = singleton_open,
    .put = singleton_put,
    .fence = singleton_fence,
    .get = singleton_get,
    .fetch = singleton_get,
    .close = singleton_close,
};
