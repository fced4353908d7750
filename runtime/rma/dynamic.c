/* The memory that is attached to a dynamic window. Only its owner knows of it, so attaching and detaching
 * send nothing, and the owner checks every access. */
#include "runtime/base/array.h"
#include "runtime/rma/window.h"

/* How many attachments start at or below an address. */
static size_t count_up_to(const rcoll_window *window, uintptr_t address)
{
    size_t low = 0;
    for (size_t high = window->attachment_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (window->attachments[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The last attachment with any bytes that starts at or below an address, or NULL. */
static const struct rcoll_attachment *find_below(const rcoll_window *window, uintptr_t address)
{
    for (size_t count = count_up_to(window, address); count > 0; count--)
        if (window->attachments[count - 1].end > window->attachments[count - 1].start)
            return &window->attachments[count - 1];
    return NULL;
}

int rcoll_window_add_attachment(rcoll_window *window, uintptr_t start, size_t bytes)
{
    if (start + bytes < start)
        return rcoll_fail(RCOLL_ERR_ARGUMENT, "%zu bytes at %p reach past the last address", bytes,
                          (void *)start);
    const struct rcoll_attachment *other = bytes > 0 ? find_below(window, start + bytes - 1) : NULL;
    if (other && other->end > start)
        return rcoll_fail(RCOLL_ERR_ARGUMENT, "%zu bytes at %p overlap the %zu that are attached at %p",
                          bytes, (void *)start, (size_t)(other->end - other->start), (void *)other->start);
    size_t index = count_up_to(window, start);
    if (!RCOLL_GROW(window->attachments, window->attachment_count))
        return rcoll_out_of_memory();
    struct rcoll_attachment *place = &window->attachments[index];
    memmove(place + 1, place, (window->attachment_count++ - index) * sizeof *place);
    *place = (struct rcoll_attachment){start, start + bytes};
    return RCOLL_OK;
}

int rcoll_window_remove_attachment(rcoll_window *window, uintptr_t start)
{
    size_t count = count_up_to(window, start);
    if (count == 0 || window->attachments[count - 1].start != start)
        return rcoll_fail(RCOLL_ERR_ARGUMENT, "no memory is attached at %p", (void *)start);
    struct rcoll_attachment *place = &window->attachments[count - 1];
    memmove(place, place + 1, (window->attachment_count-- - count) * sizeof *place);
    return RCOLL_OK;
}

/* A range may run on from one attachment into another that touches it. */
bool rcoll_window_is_attached(const rcoll_window *window, uintptr_t start, size_t bytes)
{
    for (;;) {
        const struct rcoll_attachment *found = find_below(window, start);
        if (!found || found->end <= start)
            return false;
        if (bytes <= found->end - start)
            return true;
        bytes -= found->end - start;
        start = found->end;
    }
}
