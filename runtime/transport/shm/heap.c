#include "runtime/transport/shm/heap.h"

#include "runtime/base/error.h"
#include "runtime/transport/shm/segment.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

static size_t claimed_offset;

void rcoll_heap_reserve(void)
{
    claimed_offset = rcoll_segment_reserve(sizeof(uint64_t));
}

/* Places are never used again: a hole in the file costs nothing. */
int rcoll_heap_claim(size_t bytes, uint64_t *place)
{
    _Atomic uint64_t *claimed = (_Atomic uint64_t *)(rcoll_segment.base + claimed_offset);
    /* Relaxed: the count only keeps claims apart. */
    uint64_t start = rcoll_round_up(rcoll_segment.bytes, (size_t)sysconf(_SC_PAGESIZE)) +
                     atomic_fetch_add_explicit(claimed, bytes, memory_order_relaxed);
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && start + bytes > limit.rlim_cur) /* which would be a signal */
        return rcoll_fail(RCOLL_ERR_MEMORY, "cannot share %zu more bytes; raise 'ulimit -f'", bytes);
    /* Unlike ftruncate, this never shortens a file that another rank has made longer. */
    if (TEMP_FAILURE_RETRY(fallocate(rcoll_segment.file, 0, (off_t)(start + bytes - 1), 1)) != 0)
        return rcoll_fail(RCOLL_ERR_MEMORY, "cannot share %zu more bytes: %m", bytes);
    *place = start;
    return RCOLL_OK;
}

int rcoll_heap_map(uint64_t place, size_t bytes, char **base)
{
    void *mapped = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, rcoll_segment.file, (off_t)place);
    if (mapped == MAP_FAILED)
        return rcoll_fail(RCOLL_ERR_MEMORY, "cannot map %zu bytes (check 'ulimit -v'): %m", bytes);
    *base = mapped;
    return RCOLL_OK;
}

void rcoll_heap_release(uint64_t place, size_t bytes)
{
    if (rcoll_segment.base)
        fallocate(rcoll_segment.file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)place, (off_t)bytes);
}
