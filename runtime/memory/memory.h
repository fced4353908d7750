/* Memory that is registered with the network once, not for each transfer. */
#pragma once

#include "runtime/base/list.h"
#include "runtime/datatype/buffer.h"
#include "runtime/memory/watch.h"

/* Memory that a transport has registered. It is the first member of the transport's own record, and rcoll_pin
 * fills it in. */
struct rcoll_region {
    bool writable;
    size_t bytes;

    /* The rest is the cache's, and is zero in other regions. */
    bool indexed;
    size_t holds;
    struct rcoll_list use; /* among the idle regions, or the held ones */
    struct rcoll_watched watched;
};

/* The transport that registers memory gives these functions once it is connected. */
struct rcoll_registrar {
    /* Returns NULL with errno set: to ENOMEM if the region would exceed the limit on locked memory. */
    struct rcoll_region *(*pin)(void *base, size_t bytes, bool writable);
    void (*unpin)(struct rcoll_region *region);
    size_t room;    /* the most bytes that regions may lock in all; SIZE_MAX if there is no limit */
    bool cacheable; /* false if a region must be deregistered before its memory is unmapped */
};
void rcoll_memory_set_registrar(struct rcoll_registrar functions);
/* For when that transport closes. The program's allocations outlive the job, but their registrations do not.
 */
void rcoll_memory_drop_registrations(void);

/* NULL if no transport in use registers memory, or if it declined. The cache gives up idle regions first, if
 * that can help. Nothing watches this memory, so it must stay in place until rcoll_unpin. */
struct rcoll_region *rcoll_pin(const void *base, size_t bytes, bool writable);
void rcoll_unpin(struct rcoll_region *region);
/* Whether so many bytes may fit under the limit on locked memory, once the cache's idle regions have gone. */
bool rcoll_may_pin(size_t bytes);

int rcoll_memory_allocate(size_t bytes, void **memory);
/* Returns false for memory that is not from rcoll_memory_allocate. */
bool rcoll_memory_free(void *memory);

extern size_t rcoll_pinned_allocations;
/* The registration of the allocation that holds this data, if any. */
struct rcoll_region *rcoll_region_search(const void *data, size_t bytes);

/* Fills in the region of a buffer that has none, if it is contiguous and lies in a registered allocation. */
static inline void rcoll_buffer_find_region(struct rcoll_buffer *buffer)
{
    if (rcoll_pinned_allocations && !buffer->region && !buffer->layout && buffer->bytes)
        buffer->region = rcoll_region_search(buffer->base, buffer->bytes);
}
