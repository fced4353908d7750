/* Making layouts, and packing and unpacking with them. None of this needs the job, or the library's lock. */
#include "api/native/api.h"

#include "runtime/base/numbers.h"
#include "runtime/datatype/buffer.h"
#include "runtime/datatype/layout.h"

int rcoll_layout_create(const rcoll_layout_part *parts, size_t part_count, ptrdiff_t extent,
                        rcoll_layout **layout)
{
    int rc = rcoll_check_given((void *)layout, "layout");
    if (rc == RCOLL_OK && part_count > 0)
        rc = rcoll_check_given(parts, "parts");
    if (rc < 0)
        return rc;
    return rcoll_layout_new(parts, part_count, extent, layout);
}

int rcoll_layout_free(rcoll_layout **layout)
{
    int rc = rcoll_check_given((void *)layout, "layout");
    if (rc == RCOLL_OK && *layout) {
        rcoll_layout_release(*layout);
        *layout = NULL;
    }
    return rc;
}

size_t rcoll_layout_bytes(const rcoll_layout *layout)
{
    return layout ? layout->root.bytes : 1;
}

int rcoll_check_elements(const void *data, size_t count, const rcoll_layout *layout,
                         struct rcoll_buffer *buffer)
{
    size_t each = rcoll_layout_bytes(layout);
    *buffer = (struct rcoll_buffer){.base = (void *)data, .layout = layout};
    if (each > 0 &&
        (__builtin_mul_overflow(count, each, &buffer->bytes) || buffer->bytes > RCOLL_MOST_BYTES)) {
        rcoll_fail(RCOLL_ERR_ARGUMENT, "the count is %zu, but at most %zu elements of %zu bytes are allowed",
                   count, RCOLL_MOST_BYTES / each, each);
        return RCOLL_ERR_ARGUMENT;
    }
    if (layout && rcoll_layout_is_contiguous(layout, count)) {
        buffer->base = (void *)((uintptr_t)data + layout->root.offset);
        buffer->layout = NULL;
    }
    if (buffer->layout || buffer->bytes == 0)
        return RCOLL_OK;
    return rcoll_check_given(buffer->base, "data");
}

/* Describes as many elements as a range of packed bytes reaches into. */
static int check_range(const void *data, const rcoll_layout *layout, size_t offset, const void *packed,
                       size_t bytes, struct rcoll_buffer *buffer)
{
    size_t each = rcoll_layout_bytes(layout);
    size_t most = each ? RCOLL_MOST_BYTES / each * each : 0;
    if (offset > most || bytes > most - offset)
        return rcoll_fail(RCOLL_ERR_ARGUMENT,
                          "%zu bytes at offset %zu are asked for, but the layout's packed bytes end at %zu",
                          bytes, offset, most);
    int rc = bytes > 0 ? rcoll_check_given(packed, "packed") : RCOLL_OK;
    if (rc < 0)
        return rc;
    return rcoll_check_elements(data, bytes > 0 ? rcoll_divide_up(offset + bytes, each) : 0, layout, buffer);
}

int rcoll_pack(const void *data, const rcoll_layout *layout, size_t offset, void *packed, size_t bytes)
{
    struct rcoll_buffer buffer = {0};
    int rc = check_range(data, layout, offset, packed, bytes, &buffer);
    if (rc == RCOLL_OK && buffer.bytes > 0)
        rcoll_buffer_read(&buffer, offset, packed, bytes);
    return rc;
}

int rcoll_unpack(void *data, const rcoll_layout *layout, size_t offset, const void *packed, size_t bytes)
{
    struct rcoll_buffer buffer = {0};
    int rc = check_range(data, layout, offset, packed, bytes, &buffer);
    if (rc == RCOLL_OK && buffer.bytes > 0)
        rcoll_buffer_write(&buffer, offset, packed, bytes);
    return rc;
}
