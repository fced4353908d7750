/* The memory that is attached to a dynamic window. Attaching and detaching send nothing. The owner checks the
 * accesses that come as messages, and a rank of its host that copies across first reads the owner's list. */
#include "runtime/base/array.h"
#include "runtime/rma/window.h"
#include "runtime/transport/shm/cross_memory.h"

/* How many attachments start at or below an address. */
static size_t count_up_to(const struct rcoll_target *owner, uintptr_t address)
{
    size_t low = 0;
    for (size_t high = owner->attachment_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (owner->attachments[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The last attachment with any bytes that starts at or below an address, or NULL. */
static const struct rcoll_attachment *find_below(const struct rcoll_target *owner, uintptr_t address)
{
    for (size_t count = count_up_to(owner, address); count > 0; count--)
        if (owner->attachments[count - 1].end > owner->attachments[count - 1].start)
            return &owner->attachments[count - 1];
    return NULL;
}

/* These surround a change. They are sequentially consistent, as is the reader's look at the version. */
static void begin_change(const struct rcoll_target *owner)
{
    atomic_fetch_add(&owner->control->attachments_version, 1);
}

static int end_change(const struct rcoll_target *owner, int result)
{
    atomic_store(&owner->control->attachments_address, (uintptr_t)owner->attachments);
    atomic_store(&owner->control->attachment_count, owner->attachment_count);
    atomic_fetch_add(&owner->control->attachments_version, 1);
    return result;
}

bool rcoll_copy_attachments(struct rcoll_target *owner)
{
    const struct rcoll_control *control = owner->control;
    uint64_t version = atomic_load(&control->attachments_version);
    if (version == owner->attachments_version)
        return true;
    size_t count = atomic_load(&control->attachment_count);
    struct rcoll_buffer copy = {.bytes = count * sizeof *owner->attachments};
    copy.base = version % 2 == 0 ? malloc(copy.bytes + 1) : NULL;
    bool copied = copy.base && rcoll_cross_memory_read(owner->pid, atomic_load(&control->attachments_address),
                                                       &copy, 0, copy.bytes);
    atomic_thread_fence(memory_order_acquire); /* the copy comes before the second look */
    if (!copied || atomic_load(&control->attachments_version) != version) {
        free(copy.base);
        return false;
    }
    free(owner->attachments);
    owner->attachments = copy.base;
    owner->attachment_count = count;
    owner->attachments_version = version;
    return true;
}

int rcoll_window_add_attachment(rcoll_window *window, uintptr_t start, size_t bytes)
{
    struct rcoll_target *owner = window->mine;
    if (start + bytes < start)
        return rcoll_fail(RCOLL_ERR_ARGUMENT, "%zu bytes at %p reach past the last address", bytes,
                          (void *)start);
    const struct rcoll_attachment *other = bytes > 0 ? find_below(owner, start + bytes - 1) : NULL;
    if (other && other->end > start)
        return rcoll_fail(RCOLL_ERR_ARGUMENT, "%zu bytes at %p overlap the %zu that are attached at %p",
                          bytes, (void *)start, (size_t)(other->end - other->start), (void *)other->start);
    size_t index = count_up_to(owner, start);
    begin_change(owner);
    if (!RCOLL_GROW(owner->attachments, owner->attachment_count))
        return end_change(owner, rcoll_out_of_memory());
    struct rcoll_attachment *place = &owner->attachments[index];
    memmove(place + 1, place, (owner->attachment_count++ - index) * sizeof *place);
    *place = (struct rcoll_attachment){start, start + bytes};
    return end_change(owner, RCOLL_OK);
}

int rcoll_window_remove_attachment(rcoll_window *window, uintptr_t start)
{
    struct rcoll_target *owner = window->mine;
    size_t count = count_up_to(owner, start);
    if (count == 0 || owner->attachments[count - 1].start != start)
        return rcoll_fail(RCOLL_ERR_ARGUMENT, "no memory is attached at %p", (void *)start);
    struct rcoll_attachment *place = &owner->attachments[count - 1];
    begin_change(owner);
    memmove(place, place + 1, (owner->attachment_count-- - count) * sizeof *place);
    return end_change(owner, RCOLL_OK);
}

/* A range may run on from one attachment into another that touches it. */
bool rcoll_is_attached(const struct rcoll_target *owner, uintptr_t start, size_t bytes)
{
    for (;;) {
        const struct rcoll_attachment *found = find_below(owner, start);
        if (!found || found->end <= start)
            return false;
        if (bytes <= found->end - start)
            return true;
        bytes -= found->end - start;
        start = found->end;
    }
}
