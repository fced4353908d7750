/* A window's memory: making this rank's part, and mapping those of the ranks on its host. */
#include "runtime/rma/window.h"

#include "runtime/base/numbers.h"
#include "runtime/base/rlimits.h"
#include "runtime/memory/memory.h"
#include "runtime/transport/shm/heap.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MOST_SIGNALS = 1 << 20 };

struct rcoll_list rcoll_windows;

/* ---- Memory: a part's signals come first, and its data starts on the next page. ---- */

static size_t whole_pages(size_t bytes)
{
    return rcoll_round_up(bytes, (size_t)sysconf(_SC_PAGESIZE));
}

static size_t data_offset(const struct rcoll_window_descriptor *descriptor)
{
    return whole_pages(descriptor->signals * sizeof(struct rcoll_signal));
}

static size_t extent(const struct rcoll_window_descriptor *descriptor)
{
    return data_offset(descriptor) + whole_pages(rcoll_max(descriptor->bytes, 1));
}

static int map(struct rcoll_target *target)
{
    const struct rcoll_window_descriptor *descriptor = &target->descriptor;
    char *base = NULL;
    if (descriptor->heap_offset && rcoll_heap_map(descriptor->heap_offset, extent(descriptor), &base) < 0)
        return RCOLL_ERR_MEMORY;
    if (!descriptor->heap_offset)
        base = mmap(NULL, extent(descriptor), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (base == MAP_FAILED) {
        rcoll_fail(RCOLL_ERR_MEMORY, "cannot map %zu bytes: %m", extent(descriptor));
        rcoll_check_private_limit(extent(descriptor), "a window");
        return RCOLL_ERR_MEMORY;
    }
    target->signals = (struct rcoll_signal *)base;
    target->memory = base + data_offset(descriptor);
    return RCOLL_OK;
}

static bool shares_memory(const struct rcoll_target *target)
{
    return rcoll_peer_transport(target->peer)->shares_memory;
}

/* The lowest run of notifications that no other window has, or 0. */
static uint32_t find_notifications(uint64_t count)
{
    uint64_t first = 1;
    for (bool moved = true; moved;) {
        moved = false;
        RCOLL_EACH (other, &rcoll_windows, rcoll_window, link) {
            uint64_t end = other->first_notification + other->mine->descriptor.signals;
            if (other->first_notification && other->first_notification < first + count && first < end) {
                first = end;
                moved = true;
            }
        }
    }
    return first + count - 1 <= RCOLL_LAST_NOTIFICATION ? (uint32_t)first : 0;
}

rcoll_window *rcoll_window_new(const rcoll_comm *comm)
{
    int ranks = comm->context.size;
    rcoll_window *window = calloc(1, sizeof *window + (size_t)ranks * sizeof *window->targets);
    if (!window || rcoll_comm_new(comm->group, RCOLL_NO_CONTEXT, &window->comm) < 0) {
        free(window);
        return NULL;
    }
    for (int rank = 0; rank < ranks; rank++)
        window->targets[rank] = (struct rcoll_target){.window = window, .peer = comm->context.members[rank]};
    window->mine = &window->targets[comm->rank];
    rcoll_list_append(&rcoll_windows, &window->link);
    return window;
}

int rcoll_window_make_own_part(rcoll_window *window, size_t bytes, int signals)
{
    int ranks = window->comm->context.size;
    size_t installed = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    if (signals < 0 || signals > MOST_SIGNALS)
        return rcoll_fail(RCOLL_ERR_ARGUMENT, "it has %d signals, but must have 0 to %d", signals,
                          MOST_SIGNALS);
    if (bytes > installed)
        return rcoll_fail(RCOLL_ERR_MEMORY, "it has %zu bytes, but the host has only %zu", bytes, installed);
    struct rcoll_target *mine = window->mine;
    mine->descriptor = (struct rcoll_window_descriptor){.bytes = bytes, .signals = (uint64_t)signals};

    bool shared = false;
    for (int rank = 0; rank < ranks; rank++)
        shared |= shares_memory(&window->targets[rank]);
    int rc = shared ? rcoll_heap_claim(extent(&mine->descriptor), &mine->descriptor.heap_offset) : RCOLL_OK;
    if (rc == RCOLL_OK)
        rc = map(mine);
    if (rc < 0)
        return rc;
    /* Pages lie near whoever touches them first, which should be their owner. */
    madvise(mine->signals, extent(&mine->descriptor), MADV_POPULATE_WRITE);

    bool written = false;
    for (int rank = 0; rank < ranks; rank++)
        written |= rcoll_peer_transport(window->targets[rank].peer)->write != NULL;
    if (written) {
        window->region = rcoll_pin(mine->memory, rcoll_max(bytes, 1), true);
        window->first_notification = find_notifications(mine->descriptor.signals);
    }
    return RCOLL_OK;
}

void rcoll_window_destroy(rcoll_window *window)
{
    rcoll_list_remove(&window->link);
    rcoll_unpin(window->region);
    for (int rank = 0; rank < window->comm->context.size; rank++)
        if (window->targets[rank].memory)
            munmap(window->targets[rank].signals, extent(&window->targets[rank].descriptor));
    if (window->mine->descriptor.heap_offset)
        rcoll_heap_release(window->mine->descriptor.heap_offset, extent(&window->mine->descriptor));
    rcoll_comm_release(window->comm);
    free(window);
}

struct rcoll_window_descriptor rcoll_window_describe_for(const rcoll_window *window, int peer)
{
    const struct rcoll_transport *transport = rcoll_peer_transport(peer);
    struct rcoll_window_descriptor descriptor = window->mine->descriptor;
    if (window->region && rcoll_peer_is_connected(peer) && transport->expose &&
        transport->expose(peer, window->region, &descriptor.key)) {
        descriptor.address = (uintptr_t)window->mine->memory;
        descriptor.first_notification = descriptor.key.can_notify ? window->first_notification : 0;
    }
    return descriptor;
}

int rcoll_window_attach(struct rcoll_target *target, const struct rcoll_window_descriptor *descriptor)
{
    target->descriptor = *descriptor;
    return shares_memory(target) && descriptor->heap_offset ? map(target) : RCOLL_OK;
}

void rcoll_windows_open(void)
{
    rcoll_list_init(&rcoll_windows);
    rcoll_puts_open();
    rcoll_targets_open();
}

void rcoll_windows_drain(void)
{
    RCOLL_EACH (window, &rcoll_windows, rcoll_window, link)
        rcoll_window_drain(window);
}

void rcoll_windows_close(void)
{
    RCOLL_EACH (window, &rcoll_windows, rcoll_window, link)
        rcoll_window_destroy(window);
    rcoll_puts_close();
}
