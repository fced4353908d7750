#include "collectives/exec/view.h"

#include "runtime/base/error.h"
#include "runtime/comm/comm.h"
#include "runtime/datatype/layout.h"
#include "runtime/status/signature.h"

#include <stdlib.h>

enum { FIRST_PAGE = 4096, TILE_BYTES = 16 << 10 };

struct rcoll_view {
    int count;
    struct part {
        size_t start; /* in the packed bytes */
        char *base;
        const rcoll_layout *layout; /* NULL if the part is contiguous */
    } parts[];                      /* one for each block that has bytes; the packed blocks follow */
};

/* -1 if this rank lists no blocks for that side. */
static int count_blocks(const rcoll_call *call, enum rcoll_buffer_id side, const rcoll_comm *comm)
{
    const struct rcoll_traits *traits = &rcoll_traits[call->collective];
    if (!(side == RCOLL_INPUT ? traits->lists_input : traits->lists_output))
        return -1;
    if (call->collective != RCOLL_NEIGHBORS)
        return comm->context.size;
    if (!call->neighbors)
        return 0;
    int count = side == RCOLL_INPUT ? call->neighbors->destination_count : call->neighbors->source_count;
    return count > 0 ? count : 0;
}

static int add_part(struct rcoll_view *view, size_t start, uintptr_t address, const rcoll_layout *layout)
{
    if (layout && layout->root.bytes == 0)
        return rcoll_fail(RCOLL_ERR_ARGUMENT, "a block has bytes, but its layout has none");
    if (layout && rcoll_layout_is_contiguous(layout, 2)) {
        address += layout->root.offset;
        layout = NULL;
    }
    if (!layout && address < FIRST_PAGE)
        return rcoll_fail(RCOLL_ERR_ARGUMENT, "a block has bytes, but its address is NULL");
    if (layout)
        rcoll_layout_retain(layout);
    view->parts[view->count++] = (struct part){start, (char *)address, layout};
    return RCOLL_OK;
}

int rcoll_view_create(rcoll_call *call, enum rcoll_buffer_id side, const rcoll_layout *const *layouts,
                      const rcoll_comm *comm, struct rcoll_view **view)
{
    const void *data = side == RCOLL_INPUT ? call->input : call->output;
    const rcoll_block **blocks = side == RCOLL_INPUT ? &call->input_blocks : &call->output_blocks;
    *view = NULL;
    if (!rcoll_uses_buffer(call, side, comm))
        return RCOLL_OK;
    int count = count_blocks(call, side, comm);
    bool listed = count >= 0;
    /* A missing list is reported when the call is checked. */
    if (!layouts || data == RCOLL_IN_PLACE || (listed ? count == 0 || !*blocks : !layouts[0] || !call->bytes))
        return RCOLL_OK;
    if (rcoll_traits[call->collective].reduces)
        return rcoll_fail(RCOLL_ERR_ARGUMENT, "a reduction cannot have layouts");

    size_t room = listed ? (size_t)count : 1;
    struct rcoll_view *made = malloc(sizeof *made + room * (sizeof *made->parts + sizeof(rcoll_block)));
    if (!made)
        return rcoll_out_of_memory();
    made->count = 0;
    rcoll_block *packed = (rcoll_block *)(made->parts + room);
    int rc = listed ? RCOLL_OK : add_part(made, 0, (uintptr_t)data, layouts[0]);
    size_t start = 0;
    for (int i = 0; i < count && rc == RCOLL_OK; i++) {
        rcoll_block block = (*blocks)[i];
        packed[i] = (rcoll_block){(ptrdiff_t)start, block.bytes};
        if (block.bytes > 0)
            rc = add_part(made, start, (uintptr_t)data + (uintptr_t)block.offset, layouts[i]);
        start += block.bytes;
    }
    if (rc < 0) {
        rcoll_view_destroy(made);
        return rc;
    }
    if (listed)
        *blocks = packed;
    /* The call needs an address that is neither NULL nor the other buffer's. It is never dereferenced. */
    if (side == RCOLL_INPUT)
        call->input = made;
    else
        call->output = made;
    *view = made;
    return RCOLL_OK;
}

void rcoll_view_destroy(struct rcoll_view *view)
{
    for (int i = 0; view && i < view->count; i++)
        if (view->parts[i].layout)
            rcoll_layout_release(view->parts[i].layout);
    free(view);
}

struct rcoll_buffer rcoll_view_buffer(const struct rcoll_view *view, struct rcoll_span span)
{
    if (span.bytes == 0)
        return (struct rcoll_buffer){0};
    const struct part *part = view->parts;
    for (const struct part *high = part + view->count - 1; part < high;) {
        const struct part *middle = high - (high - part) / 2;
        if (middle->start <= (size_t)span.offset)
            part = middle;
        else
            high = middle - 1;
    }
    size_t skipped = (size_t)span.offset - part->start;
    assert(part + 1 == view->parts + view->count || (size_t)span.offset + span.bytes <= part[1].start);
    if (!part->layout)
        return (struct rcoll_buffer){.base = part->base + skipped, .bytes = span.bytes};
    return (struct rcoll_buffer){
        .base = part->base, .bytes = span.bytes, .layout = part->layout, .skipped = skipped};
}

void rcoll_buffer_copy(const struct rcoll_buffer *to, const struct rcoll_buffer *from)
{
    if (!to->layout) {
        rcoll_buffer_read(from, 0, to->base, to->bytes);
    } else if (!from->layout) {
        rcoll_buffer_write(to, 0, from->base, to->bytes);
    } else {
        char tile[TILE_BYTES];
        for (size_t offset = 0; offset < to->bytes; offset += sizeof tile) {
            size_t bytes = rcoll_min(to->bytes - offset, sizeof tile);
            rcoll_buffer_read(from, offset, tile, bytes);
            rcoll_buffer_write(to, offset, tile, bytes);
        }
    }
}
