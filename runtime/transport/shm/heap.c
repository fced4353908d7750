#include "runtime/transport/shm/heap.h"

#include "runtime/base/error.h"
#include "runtime/base/list.h"
#include "runtime/base/rlimits.h"
#include "runtime/transport/shm/segment.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* A part of the file that this rank has released. It takes no memory, but counts against 'ulimit -f'. */
struct hole {
    struct rcoll_list link;
    uint64_t offset, bytes;
};

static struct {
    struct rcoll_list holes; /* no two of them touch */
    size_t claimed_offset;   /* in the segment, of the count of bytes that the host has claimed */
} heap = {.holes = {&heap.holes, &heap.holes}};

void rcoll_heap_reserve(void)
{
    heap.claimed_offset = rcoll_segment_reserve(sizeof(uint64_t));
}

static void forget(struct hole *hole)
{
    rcoll_list_remove(&hole->link);
    free(hole);
}

static bool reuse(size_t bytes, uint64_t *offset)
{
    RCOLL_EACH (hole, &heap.holes, struct hole, link) {
        if (hole->bytes < bytes)
            continue;
        *offset = hole->offset;
        hole->offset += bytes;
        hole->bytes -= bytes;
        if (hole->bytes == 0)
            forget(hole);
        return true;
    }
    return false;
}

static int extend(size_t bytes, uint64_t *offset)
{
    _Atomic uint64_t *claimed = (_Atomic uint64_t *)(rcoll_segment.base + heap.claimed_offset);
    uint64_t start;
    /* Relaxed, here and below: the count only keeps claims apart. */
    uint64_t before = atomic_load_explicit(claimed, memory_order_relaxed);
    do {
        start = before + (uint64_t)sysconf(_SC_PAGESIZE); /* no claim has the offset 0 */
        int rc = rcoll_check_file_limit(start + bytes, start + bytes, "the windows of its host");
        if (rc < 0)
            return rc;
    } while (!atomic_compare_exchange_weak_explicit(claimed, &before, before + bytes, memory_order_relaxed,
                                                    memory_order_relaxed));
    /* Unlike ftruncate, this never shortens a file that another rank has made longer. */
    if (TEMP_FAILURE_RETRY(fallocate(rcoll_segment.heap_file, 0, (off_t)(start + bytes - 1), 1)) != 0)
        return rcoll_fail(RCOLL_ERR_MEMORY, "cannot share %zu more bytes: %m", bytes);
    *offset = start;
    return RCOLL_OK;
}

int rcoll_heap_claim(size_t bytes, uint64_t *offset)
{
    return reuse(bytes, offset) ? RCOLL_OK : extend(bytes, offset);
}

int rcoll_heap_map(uint64_t offset, size_t bytes, char **base)
{
    void *mapped =
        mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, rcoll_segment.heap_file, (off_t)offset);
    if (mapped == MAP_FAILED) {
        rcoll_fail(RCOLL_ERR_MEMORY, "cannot map %zu bytes: %m", bytes);
        /* If the limit is the cause, this gives a better message. */
        rcoll_check_address_limit(bytes, "the windows of its host");
        return RCOLL_ERR_MEMORY;
    }
    *base = mapped;
    return RCOLL_OK;
}

bool rcoll_heap_discard(uint64_t offset, size_t bytes)
{
    return rcoll_segment.base &&
           TEMP_FAILURE_RETRY(fallocate(rcoll_segment.heap_file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                                        (off_t)offset, (off_t)bytes)) == 0;
}

void rcoll_heap_release(uint64_t offset, size_t bytes)
{
    /* An offset that could not be zeroed must not be used again. */
    struct hole *freed = rcoll_heap_discard(offset, bytes) ? malloc(sizeof *freed) : NULL;
    if (!freed)
        return;
    *freed = (struct hole){.offset = offset, .bytes = bytes};
    RCOLL_EACH (hole, &heap.holes, struct hole, link)
        if (hole->offset + hole->bytes == offset || hole->offset == offset + bytes) {
            freed->offset = rcoll_min(freed->offset, hole->offset);
            freed->bytes += hole->bytes;
            forget(hole);
        }
    rcoll_list_append(&heap.holes, &freed->link);
}

void rcoll_heap_close(void)
{
    RCOLL_EACH (hole, &heap.holes, struct hole, link)
        forget(hole);
}
