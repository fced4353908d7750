/* A region covers exactly the pages of the buffer that it was made for, so regions may overlap. None is
 * widened to take in a neighbour: another thread may be discarding those pages, and that event comes before
 * they go.
 *
 * A region is held (by transfers) or idle. It is in the index until its memory changes, or it is evicted. One
 * that leaves the index while it is held is deregistered by its last release. */
#include "runtime/memory/cache.h"

#include "runtime/base/counters.h"
#include "runtime/base/numbers.h"
#include "runtime/base/settings.h"
#include "runtime/memory/events.h"

#include <assert.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum outcome {
    SERVED,
    DISABLED,
    UNWATCHABLE,
    CHANGING,
    CACHE_LIMIT,
    MEMLOCK_LIMIT,
    DEVICE_REFUSED,
    OUTCOMES
};

static struct cache {
    bool open, watching;
    const char *disabled; /* the reason, or NULL */
    size_t page;
    struct rcoll_list idle; /* least recently used first */
    struct rcoll_list held;
    size_t regions, bytes; /* both idle and held */
    size_t idle_regions, idle_bytes;
    uint64_t outcomes[OUTCOMES];

    /* Sorted by start. `reach` is the highest end up to this slot, which tells a search when to stop. */
    struct slot {
        struct rcoll_region *region;
        uintptr_t reach;
    } index[RCOLL_CACHE_REGIONS];
    size_t indexed;
} cache;

/* ---- The index ---- */

static struct rcoll_range range_at(size_t slot)
{
    return cache.index[slot].region->watched.range;
}

static size_t slots_starting_before(uintptr_t address)
{
    size_t low = 0;
    for (size_t high = cache.indexed; low < high;) {
        size_t middle = (low + high) / 2;
        if (range_at(middle).start < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void update_reach(size_t from)
{
    for (size_t slot = from; slot < cache.indexed; slot++)
        cache.index[slot].reach = rcoll_max(range_at(slot).end, slot > 0 ? cache.index[slot - 1].reach : 0);
}

static void add_to_index(struct rcoll_region *region)
{
    assert(cache.indexed < RCOLL_CACHE_REGIONS);
    size_t slot = slots_starting_before(region->watched.range.start);
    memmove(&cache.index[slot + 1], &cache.index[slot], (cache.indexed++ - slot) * sizeof *cache.index);
    cache.index[slot].region = region;
    region->indexed = true;
    update_reach(slot);
}

static void remove_from_index(struct rcoll_region *region)
{
    size_t slot = slots_starting_before(region->watched.range.start);
    while (cache.index[slot].region != region)
        slot++;
    memmove(&cache.index[slot], &cache.index[slot + 1], (--cache.indexed - slot) * sizeof *cache.index);
    region->indexed = false;
    update_reach(slot);
}

static struct rcoll_region *find(struct rcoll_range range, bool writable)
{
    for (size_t slot = slots_starting_before(range.start + 1);
         slot-- > 0 && cache.index[slot].reach >= range.end;)
        if (range_at(slot).end >= range.end && (cache.index[slot].region->writable || !writable))
            return cache.index[slot].region;
    return NULL;
}

/* ---- Dropping regions ---- */

static void leave_idle(struct rcoll_region *region)
{
    rcoll_list_remove(&region->use);
    cache.idle_regions--;
    cache.idle_bytes -= region->bytes;
}

static void destroy(struct rcoll_region *region)
{
    cache.regions--;
    cache.bytes -= region->bytes;
    free(region->watched.boundaries);
    rcoll_unpin(region);
}

static void drop(struct rcoll_region *region)
{
    remove_from_index(region);
    if (region->holds == 0) {
        leave_idle(region);
        destroy(region);
    }
}

static void invalidate(struct rcoll_range changed)
{
    for (size_t slot = slots_starting_before(changed.end);
         slot-- > 0 && cache.index[slot].reach > changed.start;)
        if (range_at(slot).end > changed.start) {
            rcoll_counters.rdma_cache_invalidations++;
            drop(cache.index[slot].region);
        }
}

/* Drops the regions that a new one will make needless. */
static void drop_covered(struct rcoll_range range, bool writable)
{
    for (size_t slot = slots_starting_before(range.end); slot-- > 0 && range_at(slot).start >= range.start;)
        if (range_at(slot).end <= range.end && (writable || !cache.index[slot].region->writable))
            drop(cache.index[slot].region);
}

void rcoll_cache_sweep(void)
{
    for (struct rcoll_range changed; cache.watching && rcoll_events_next(&changed);)
        invalidate(changed);
}

size_t rcoll_cache_idle_bytes(void)
{
    return cache.idle_bytes;
}

bool rcoll_cache_evict(void)
{
    if (cache.idle_regions == 0)
        return false;
    rcoll_counters.rdma_cache_evictions++;
    drop(RCOLL_OWNER(cache.idle.next, struct rcoll_region, use));
    return true;
}

bool rcoll_cache_drop_idle(void)
{
    bool any = cache.idle_regions > 0;
    while (cache.indexed > 0)
        drop(cache.index[cache.indexed - 1].region);
    return any;
}

/* ---- Holding ---- */

static enum outcome add(struct rcoll_range range, bool writable, struct rcoll_region **added)
{
    size_t bytes = range.end - range.start;
    if (cache.bytes - cache.idle_bytes + bytes > rcoll_settings.rdma_cache ||
        cache.regions - cache.idle_regions == RCOLL_CACHE_REGIONS)
        return CACHE_LIMIT;
    if (!rcoll_may_pin(bytes))
        return MEMLOCK_LIMIT;

    /* The memory is watched before it is pinned, so that no change can fall between the two. */
    struct rcoll_watched watched = {.range = range};
    enum rcoll_watch_result result = rcoll_watch(&watched);
    if (result != RCOLL_WATCHED) {
        free(watched.boundaries);
        return result == RCOLL_CHANGING ? CHANGING : UNWATCHABLE;
    }
    /* Events about what used to be at these addresses must not drop the new region. */
    rcoll_cache_sweep();
    drop_covered(range, writable);
    while (cache.bytes + bytes > rcoll_settings.rdma_cache || cache.regions == RCOLL_CACHE_REGIONS)
        rcoll_cache_evict();
    struct rcoll_region *region = rcoll_pin((void *)range.start, bytes, writable);
    if (!region) {
        enum outcome outcome = errno == ENOMEM ? MEMLOCK_LIMIT : DEVICE_REFUSED;
        free(watched.boundaries);
        return outcome;
    }
    region->watched = watched;
    add_to_index(region);
    cache.regions++;
    cache.bytes += bytes;
    rcoll_counters.rdma_cache_misses++;
    *added = region;
    return SERVED;
}

/* Gives a region with no holds that is on no list, or one that is held already. */
static enum outcome find_or_add(struct rcoll_range range, bool writable, struct rcoll_region **found)
{
    struct rcoll_region *region;
    while ((region = find(range, writable))) {
        enum rcoll_watch_result result = rcoll_watch_confirm(&region->watched, range);
        if (result == RCOLL_CHANGING)
            return CHANGING;
        if (result == RCOLL_UNWATCHED)
            invalidate(range);
        rcoll_cache_sweep();
        /* The sweep only removes, so the region is sound if the same search still finds it. */
        if (find(range, writable) == region) {
            if (region->holds == 0)
                leave_idle(region);
            rcoll_counters.rdma_cache_hits++;
            *found = region;
            return SERVED;
        }
    }
    return add(range, writable, found);
}

void rcoll_cache_hold(struct rcoll_buffer *buffer, bool writable)
{
    if (buffer->region || buffer->layout || buffer->bytes == 0 || !cache.open)
        return;
    if (!cache.watching && !cache.disabled) {
        cache.disabled = rcoll_watch_start(invalidate);
        cache.watching = !cache.disabled;
    }
    uintptr_t start = (uintptr_t)buffer->base;
    struct rcoll_range pages = {start - start % cache.page,
                                rcoll_round_up(start + buffer->bytes, cache.page)};
    enum outcome outcome = cache.disabled ? DISABLED : find_or_add(pages, writable, &buffer->region);
    cache.outcomes[outcome]++;
    if (outcome != SERVED)
        rcoll_counters.rdma_cache_refusals++;
    else if (buffer->region->holds++ == 0)
        rcoll_list_append(&cache.held, &buffer->region->use);
}

void rcoll_cache_release(struct rcoll_buffer *buffer)
{
    struct rcoll_region *region = buffer->region;
    if (!cache.open || !region || region->holds == 0)
        return;
    buffer->region = NULL;
    if (--region->holds > 0)
        return;
    rcoll_list_remove(&region->use);
    if (!region->indexed) {
        destroy(region);
        return;
    }
    rcoll_list_append(&cache.idle, &region->use);
    cache.idle_regions++;
    cache.idle_bytes += region->bytes;
}

/* ---- Opening, closing and reporting ---- */

void rcoll_cache_open(bool cacheable)
{
    cache.open = true;
    cache.page = (size_t)sysconf(_SC_PAGESIZE);
    rcoll_list_init(&cache.idle);
    rcoll_list_init(&cache.held);
    if (rcoll_settings.rdma_cache == 0)
        cache.disabled = "RCOLL_RDMA_CACHE=0 turns the cache off";
    else if (!cacheable)
        cache.disabled = "registered memory needs fork protection on this kernel";
}

void rcoll_cache_close(void)
{
    if (!cache.open)
        return;
    rcoll_cache_drop_idle();
    RCOLL_EACH (region, &cache.held, struct rcoll_region, use)
        free(region->watched.boundaries);
    if (cache.watching)
        rcoll_watch_stop();
    memset(&cache, 0, sizeof cache);
}

void rcoll_cache_report(FILE *stream)
{
    const char *const reasons[OUTCOMES] = {
        [DISABLED] = cache.disabled,
        [UNWATCHABLE] = "the mapping cannot be watched; only private anonymous memory can",
        [CHANGING] = "other threads were unmapping memory",
        [CACHE_LIMIT] = "the cache's limit was reached; see RCOLL_RDMA_CACHE",
        [MEMLOCK_LIMIT] = "the limit on locked memory was reached; raise 'ulimit -l'",
        [DEVICE_REFUSED] = "the device refused to register the memory",
    };
    if (cache.outcomes[SERVED])
        fprintf(stream,
                "rcoll:   RDMA buffers from the registration cache: %" PRIu64 " (hits %" PRIu64
                ", evictions %" PRIu64 ", invalidations %" PRIu64 ")\n",
                cache.outcomes[SERVED], rcoll_counters.rdma_cache_hits, rcoll_counters.rdma_cache_evictions,
                rcoll_counters.rdma_cache_invalidations);
    for (int outcome = SERVED + 1; outcome < OUTCOMES; outcome++)
        if (cache.outcomes[outcome])
            fprintf(stream, "rcoll:   RDMA buffers staged: %" PRIu64 " (%s)\n", cache.outcomes[outcome],
                    reasons[outcome]);
}
