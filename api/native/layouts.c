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

static int check_limit(const rcoll_layout *layout, size_t offset, size_t bytes)
{
    size_t each = rcoll_layout_bytes(layout);
    size_t most = each ? RCOLL_MOST_BYTES / each * each : 0;
    if (offset > most || bytes > most - offset)
        return rcoll_fail(RCOLL_ERR_ARGUMENT,
                          "%zu bytes at offset %zu are asked for, but the layout's packed bytes end at %zu",
                          bytes, offset, most);
    return RCOLL_OK;
}

/* Describes as many elements as a range of packed bytes reaches into. */
static int check_range(const void *data, const rcoll_layout *layout, size_t offset, const void *packed,
                       size_t bytes, struct rcoll_buffer *buffer)
{
    int rc = check_limit(layout, offset, bytes);
    if (rc == RCOLL_OK && bytes > 0)
        rc = rcoll_check_given(packed, "packed");
    if (rc < 0)
        return rc;
    size_t each = rcoll_layout_bytes(layout);
    return rcoll_check_elements(data, bytes > 0 && each > 0 ? rcoll_divide_up(offset + bytes, each) : 0,
                                layout, buffer);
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

static void list_runs(const rcoll_layout *layout, size_t offset, size_t *bytes, rcoll_layout_part *parts,
                      size_t *count)
{
    const struct rcoll_buffer buffer = {.bytes = offset + *bytes, .layout = layout};
    size_t done = 0, listed = 0;
    while (done < *bytes && listed < *count) {
        struct rcoll_strided_run runs[64];
        size_t found = rcoll_min(RCOLL_LENGTH(runs), *count - listed);
        done += rcoll_buffer_runs(&buffer, offset + done, *bytes - done, runs, &found);
        for (const struct rcoll_strided_run *run = runs; run < runs + found; run++)
            parts[listed++] = (rcoll_layout_part){(ptrdiff_t)run->offset, run->count, (ptrdiff_t)run->stride,
                                                  run->bytes, NULL};
    }
    *bytes = done;
    *count = listed;
}

int rcoll_layout_list(const rcoll_layout *layout, size_t offset, size_t *bytes, rcoll_layout_part *parts,
                      size_t *count)
{
    int rc = rcoll_check_given(bytes, "bytes");
    if (rc == RCOLL_OK)
        rc = rcoll_check_given(parts, "parts");
    if (rc == RCOLL_OK)
        rc = rcoll_check_given(count, "count");
    if (rc == RCOLL_OK)
        rc = check_limit(layout, offset, *bytes);
    if (rc < 0)
        return rc;
    if (*bytes == 0 || *count == 0) {
        *bytes = *count = 0;
    } else if (layout && !rcoll_layout_is_contiguous(layout, 2)) {
        list_runs(layout, offset, bytes, parts, count);
    } else {
        uintptr_t first = layout ? layout->root.offset : 0;
        *parts = (rcoll_layout_part){.offset = (ptrdiff_t)(first + offset), .count = 1, .length = *bytes};
        *count = 1;
    }
    return RCOLL_OK;
}
