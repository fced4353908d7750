#include "runtime/memory/memory.h"

#include "runtime/base/error.h"
#include "runtime/base/numbers.h"
#include "runtime/base/rlimits.h"
#include "runtime/memory/cache.h"

#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

struct allocation {
    uintptr_t start, end;
    struct rcoll_region *region;
};

size_t rcoll_pinned_allocations;
static void *allocations; /* a search tree */

static struct rcoll_registrar registrar;
static size_t pinned_bytes;

/* Queues and other libraries lock memory too, so `room` may promise too much. A total that was refused with
 * nothing left to evict is not tried again for a while, as each try would empty the cache. */
enum { USES_OF_A_REFUSAL = 1024 };
static struct {
    size_t total;
    unsigned uses_left;
} refused;

void rcoll_memory_set_registrar(struct rcoll_registrar functions)
{
    registrar = functions;
    pinned_bytes = 0;
    refused.uses_left = 0;
    rcoll_cache_open(registrar.cacheable);
}

bool rcoll_may_pin(size_t bytes)
{
    size_t total = pinned_bytes - rcoll_cache_idle_bytes() + bytes;
    if (refused.uses_left > 0 && total >= refused.total) {
        refused.uses_left--;
        return false;
    }
    return total <= registrar.room;
}

struct rcoll_region *rcoll_pin(const void *base, size_t bytes, bool writable)
{
    if (!registrar.pin || bytes == 0)
        return NULL;
    struct rcoll_region *region;
    while (!(region = registrar.pin((void *)base, bytes, writable))) {
        if (errno != ENOMEM || !rcoll_may_pin(bytes))
            return NULL;
        if (!rcoll_cache_evict()) {
            refused.total = pinned_bytes + bytes;
            refused.uses_left = USES_OF_A_REFUSAL;
            return NULL;
        }
    }
    *region = (struct rcoll_region){.writable = writable, .bytes = bytes};
    pinned_bytes += bytes;
    return region;
}

void rcoll_unpin(struct rcoll_region *region)
{
    if (!registrar.unpin || !region)
        return;
    pinned_bytes -= region->bytes;
    registrar.unpin(region);
}

/* Ranges that overlap compare as equal, so that a search finds the allocation that holds an address. */
static int compare(const void *first, const void *second)
{
    const struct allocation *a = first;
    const struct allocation *b = second;
    return a->end <= b->start ? -1 : a->start >= b->end;
}

static struct allocation *allocation_at(const void *address)
{
    struct allocation **found =
        tfind(&(struct allocation){.start = (uintptr_t)address, .end = (uintptr_t)address + 1}, &allocations,
              compare);
    return found ? *found : NULL;
}

struct rcoll_region *rcoll_region_search(const void *data, size_t bytes)
{
    const struct allocation *allocation = allocation_at(data);
    return allocation && bytes <= allocation->end - (uintptr_t)data ? allocation->region : NULL;
}

int rcoll_memory_allocate(size_t bytes, void **memory)
{
    const size_t huge_page = 2 * RCOLL_MIB;
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t whole = rcoll_round_up(rcoll_max(bytes, 1), page);
    void *base = NULL;
    struct allocation *allocation = malloc(sizeof *allocation);
    if (allocation && bytes < PTRDIFF_MAX &&
        posix_memalign(&base, bytes >= huge_page ? huge_page : page, whole) == 0)
        *allocation = (struct allocation){.start = (uintptr_t)base, .end = (uintptr_t)base + whole};
    if (!base || !tsearch(allocation, &allocations, compare)) {
        free(base);
        free(allocation);
        rcoll_fail(RCOLL_ERR_MEMORY, "cannot allocate %zu bytes", bytes);
        rcoll_check_private_limit(bytes, "a buffer");
        return RCOLL_ERR_MEMORY;
    }
    /* Fewer pages are quicker to pin, for the network and for a copy between processes alike. */
    if (bytes >= huge_page)
        madvise(base, whole, MADV_HUGEPAGE);
    allocation->region = rcoll_pin(base, whole, true);
    rcoll_pinned_allocations += allocation->region != NULL;
    *memory = base;
    return RCOLL_OK;
}

static void unpin(struct allocation *allocation)
{
    rcoll_pinned_allocations -= allocation->region != NULL;
    rcoll_unpin(allocation->region);
    allocation->region = NULL;
}

bool rcoll_memory_free(void *memory)
{
    struct allocation *allocation = allocation_at(memory);
    if (!allocation || allocation->start != (uintptr_t)memory)
        return false;
    unpin(allocation);
    tdelete(allocation, &allocations, compare);
    free(allocation);
    free(memory);
    return true;
}

static void visit_to_unpin(const void *node, VISIT visit, int depth)
{
    (void)visit;
    (void)depth;
    unpin(*(struct allocation *const *)node);
}

void rcoll_memory_drop_registrations(void)
{
    rcoll_cache_close();
    twalk(allocations, visit_to_unpin);
    registrar = (struct rcoll_registrar){0};
}
