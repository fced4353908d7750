#include "runtime/transport/shm/segment.h"

#include "runtime/base/error.h"
#include "runtime/base/rlimits.h"
#include "runtime/job/limits.h"
#include "runtime/transport/shm/handover.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

struct rcoll_segment rcoll_segment;

static struct rcoll_segment *const segment = &rcoll_segment;

/* What the host's lowest rank hands to the others: two files, and then an eventfd for each local rank. */
enum { SEGMENT_FILE, HEAP_FILE, FIRST_WAKEUP };
static struct {
    int listener;
    int *descriptors;
} handover = {.listener = -1};

int rcoll_segment_listen(struct rcoll_blob *address)
{
    handover.listener = rcoll_handover_listen(address);
    return handover.listener < 0 ? handover.listener : RCOLL_OK;
}

static size_t sleepers_bytes(void)
{
    return rcoll_round_up(2 * (size_t)segment->words * sizeof *segment->sleepers, RCOLL_APART);
}

size_t rcoll_segment_reserve(size_t bytes)
{
    size_t offset = segment->bytes;
    segment->bytes += rcoll_round_up(bytes, RCOLL_PAGE);
    return offset;
}

int rcoll_segment_find_ranks(void)
{
    segment->world_rank_of = calloc((size_t)rcoll_job.local_size, sizeof(int));
    segment->local_rank_of = calloc((size_t)rcoll_job.size, sizeof(int));
    if (!segment->world_rank_of || !segment->local_rank_of)
        return rcoll_out_of_memory();
    for (int rank = 0; rank < rcoll_job.size; rank++) {
        bool here = rcoll_job.members[rank].host == rcoll_job.members[rcoll_job.rank].host;
        segment->local_rank_of[rank] = here ? segment->local_size : -1;
        if (here)
            segment->world_rank_of[segment->local_size++] = rank;
    }
    segment->local_rank = segment->local_rank_of[rcoll_job.rank];
    segment->words = (int)rcoll_divide_up((size_t)segment->local_size, RCOLL_WORD_BITS);
    rcoll_segment_reserve(sleepers_bytes() + (size_t)segment->local_size * RCOLL_APART);
    return RCOLL_OK;
}

static int create(void)
{
    handover.descriptors[SEGMENT_FILE] = memfd_create("rcoll", MFD_CLOEXEC);
    handover.descriptors[HEAP_FILE] = memfd_create("rcoll-heap", MFD_CLOEXEC);
    if (handover.descriptors[SEGMENT_FILE] < 0 || handover.descriptors[HEAP_FILE] < 0 ||
        ftruncate(handover.descriptors[SEGMENT_FILE], (off_t)segment->bytes) != 0)
        return rcoll_fail(RCOLL_ERR_SYSTEM, "cannot create %zu bytes of shared memory: %m", segment->bytes);
    for (int local_rank = 0; local_rank < segment->local_size; local_rank++)
        if ((segment->wakeups[local_rank] = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0)
            return rcoll_fail(RCOLL_ERR_SYSTEM, "cannot create an eventfd: %m");
    return RCOLL_OK;
}

/* A rank locks its own byte of the file. The kernel drops the lock when the rank ends, a forked
 * child does not inherit it, and asking about it gives the holder's pid in the asker's namespace. */
static struct flock presence_lock(int local_rank)
{
    return (struct flock){.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = local_rank, .l_len = 1};
}

pid_t rcoll_segment_pid(int local_rank)
{
    struct flock lock = presence_lock(local_rank);
    if (fcntl(segment->file, F_GETLK, &lock) != 0)
        return 0;
    return lock.l_type == F_UNLCK ? -1 : lock.l_pid;
}

static int map_segment(void)
{
    segment->file = handover.descriptors[SEGMENT_FILE];
    segment->heap_file = handover.descriptors[HEAP_FILE];
    struct flock lock = presence_lock(segment->local_rank);
    if (fcntl(segment->file, F_SETLK, &lock) != 0)
        return rcoll_fail(RCOLL_ERR_SYSTEM, "cannot lock shared memory: %m");
    void *base = mmap(NULL, segment->bytes, PROT_READ | PROT_WRITE, MAP_SHARED, segment->file, 0);
    if (base == MAP_FAILED)
        return rcoll_fail(RCOLL_ERR_SYSTEM, "cannot map %zu bytes of shared memory: %m", segment->bytes);
    /* A core dump would otherwise bring every untouched page into being. */
    madvise(base, segment->bytes, MADV_DONTDUMP);
    segment->base = base;
    segment->sleepers = base;
    segment->sleeping_callers = segment->sleepers + segment->words;
    segment->attention = segment->base + sleepers_bytes();
    return RCOLL_OK;
}

/* Every rank checks for what the leader needs. Under one limit they then all give the same reason, and none
 * reports only that the leader has failed. */
static int check_limits(int descriptor_count)
{
    static const char purpose[] = "the shared memory of its host";
    int rc = rcoll_check_file_limit(segment->bytes, segment->bytes, purpose);
    if (rc == RCOLL_OK)
        rc = rcoll_check_address_limit(segment->bytes, purpose);
    return rc < 0 ? rc : rcoll_reserve_descriptors(descriptor_count + segment->local_size);
}

static int create_and_give(int addresses, int count)
{
    int rc = create();
    if (rc == RCOLL_OK)
        rc = map_segment();
    if (rc == RCOLL_OK)
        rc = rcoll_handover_give(handover.listener, addresses, handover.descriptors, count);
    return rc;
}

int rcoll_segment_attach(int addresses)
{
    int count = FIRST_WAKEUP + segment->local_size;
    int rc = check_limits(count);
    if (rc < 0)
        return rc;
    handover.descriptors = malloc((size_t)count * sizeof *handover.descriptors);
    if (!handover.descriptors)
        return rcoll_out_of_memory();
    for (int i = 0; i < count; i++)
        handover.descriptors[i] = -1;
    segment->wakeups = handover.descriptors + FIRST_WAKEUP;

    if (segment->local_rank == 0)
        rc = create_and_give(addresses, count);
    else
        rc = rcoll_handover_take(addresses, handover.descriptors, count, map_segment);
    close(handover.listener);
    handover.listener = -1;
    return rc;
}

void rcoll_segment_close(void)
{
    if (handover.listener >= 0)
        close(handover.listener);
    if (segment->base)
        munmap(segment->base, segment->bytes);
    for (int i = 0; handover.descriptors && i < FIRST_WAKEUP + segment->local_size; i++)
        if (handover.descriptors[i] >= 0)
            close(handover.descriptors[i]);
    free(handover.descriptors);
    free(segment->world_rank_of);
    free(segment->local_rank_of);
    *segment = (struct rcoll_segment){0};
    handover.descriptors = NULL;
    handover.listener = -1;
}

/* Returns whether the local rank was asleep. */
static bool clear_sleeper(int local_rank)
{
    /* Relaxed: they only elect one waker. The eventfd orders the data before the sleeper's next poll. */
    atomic_fetch_and_explicit(&segment->sleeping_callers[local_rank / RCOLL_WORD_BITS],
                              ~rcoll_rank_bit(local_rank), memory_order_relaxed);
    return atomic_fetch_and_explicit(&segment->sleepers[local_rank / RCOLL_WORD_BITS],
                                     ~rcoll_rank_bit(local_rank), memory_order_relaxed) &
           rcoll_rank_bit(local_rank);
}

RCOLL_OUT_OF_LINE void rcoll_segment_wake_sleeper(int local_rank)
{
    if (clear_sleeper(local_rank))
        eventfd_write(segment->wakeups[local_rank], 1);
}

int rcoll_segment_arm(bool for_messages_only)
{
    int word = segment->local_rank / RCOLL_WORD_BITS;
    /* Sequentially consistent: the announcement must be out before the last look for work. */
    atomic_fetch_or(&segment->sleepers[word], rcoll_rank_bit(segment->local_rank));
    if (!for_messages_only)
        atomic_fetch_or(&segment->sleeping_callers[word], rcoll_rank_bit(segment->local_rank));
    return segment->wakeups[segment->local_rank];
}

void rcoll_segment_disarm(void)
{
    eventfd_t ignored;
    clear_sleeper(segment->local_rank);
    eventfd_read(segment->wakeups[segment->local_rank], &ignored);
}
