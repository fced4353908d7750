/* Memory that is registered with the network once, not for each transfer. */
#pragma once

#include "runtime/datatype/buffer.h"

/* A transport's own record of memory that it has registered. */
struct rcoll_region;

/* The transport that registers memory gives these functions once it is connected. */
struct rcoll_registrar {
    struct rcoll_region *(*pin)(void *base, size_t bytes, bool writable);
    void (*unpin)(struct rcoll_region *region);
};
void rcoll_memory_set_registrar(struct rcoll_registrar functions);
/* For when that transport closes. The program's allocations outlive the job, but their registrations do not.
 */
void rcoll_memory_drop_registrations(void);

/* NULL if no transport in use registers memory, or if it declined. */
struct rcoll_region *rcoll_pin(const void *base, size_t bytes, bool writable);
void rcoll_unpin(struct rcoll_region *region);

int rcoll_memory_allocate(size_t bytes, void **memory);
/* Returns false for memory that is not from rcoll_memory_allocate. */
bool rcoll_memory_free(void *memory);

extern size_t rcoll_pinned_allocations;
struct rcoll_region *rcoll_region_search(const void *data, size_t bytes);

/* The registration of the allocation that holds this data, if any. */
static inline struct rcoll_region *rcoll_region_find(const void *data, size_t bytes)
{
    return rcoll_pinned_allocations && bytes ? rcoll_region_search(data, bytes) : NULL;
}

/* Fills in the region of a buffer that has none, if it is contiguous and lies in a registered allocation. */
static inline void rcoll_buffer_find_region(struct rcoll_buffer *buffer)
{
    if (rcoll_pinned_allocations && !buffer->region && !buffer->layout)
        buffer->region = rcoll_region_find(buffer->base, buffer->bytes);
}
