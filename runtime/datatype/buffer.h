/* The memory that a message is sent from or received into: contiguous bytes, or elements with a layout.
 *
 * Either way a transport sees a run of packed bytes, and reads or writes any range of those. So data is
 * packed and unpacked by the copy that a transport makes anyway, into a chunk, a staging buffer or a socket.
 */
#pragma once

#include "rcoll_ext.h"
#include "runtime/base/copy.h"

struct rcoll_buffer {
    void *base;
    size_t bytes;                /* when packed; with a layout this may end inside an element */
    const rcoll_layout *layout;  /* NULL if the bytes are contiguous */
    struct rcoll_region *region; /* a registration that covers them, or NULL; always NULL with a layout */
    size_t skipped;              /* only with a layout: packed bytes at `base` that come before the buffer */
};

/* These two are for buffers with a layout, and are in cursor.c. */
void rcoll_buffer_pack(const struct rcoll_buffer *buffer, size_t offset, void *packed, size_t bytes);
void rcoll_buffer_unpack(const struct rcoll_buffer *buffer, size_t offset, const void *packed, size_t bytes);

/* `count` blocks of `bytes` each, `stride` apart. As in a layout, sums of these wrap. */
struct rcoll_strided_run {
    uintptr_t offset, stride;
    size_t count, bytes;
};

/* Says where a range of the packed bytes lies, with offsets that include the buffer's base. *count is the
 * room for runs, and becomes their number. Returns how many bytes they cover, which is less if the room ran
 * out. */
size_t rcoll_buffer_runs(const struct rcoll_buffer *buffer, size_t offset, size_t bytes,
                         struct rcoll_strided_run *runs, size_t *count);

/* Copies a range of the packed bytes out of the buffer. */
static inline void rcoll_buffer_read(const struct rcoll_buffer *buffer, size_t offset, void *to, size_t bytes)
{
    if (bytes == 0)
        return;
    if (buffer->layout)
        rcoll_buffer_pack(buffer, offset, to, bytes);
    else
        rcoll_copy(to, (const char *)buffer->base + offset, bytes);
}

/* Copies a range of the packed bytes into the buffer. */
static inline void rcoll_buffer_write(const struct rcoll_buffer *buffer, size_t offset, const void *from,
                                      size_t bytes)
{
    if (bytes == 0)
        return;
    if (buffer->layout)
        rcoll_buffer_unpack(buffer, offset, from, bytes);
    else
        rcoll_copy((char *)buffer->base + offset, from, bytes);
}
