#include "runtime/transport/shm/segment.h"

#include "runtime/base/error.h"
#include "runtime/base/room.h"
#include "runtime/job/limits.h"
#include "runtime/transport/shm/handover.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

struct rcoll_segment rcoll_segment;

static struct rcoll_segment *const segment = &rcoll_segment;
static int listener = -1;

/* What the host's lowest rank hands to the others: two files, and then an alarm for each seat. */
enum { SEGMENT_FILE, HEAP_FILE, FIRST_ALARM };
static int *descriptors;

int rcoll_segment_listen(struct rcoll_blob *card)
{
    listener = rcoll_handover_listen(card);
    return listener < 0 ? listener : RCOLL_OK;
}

size_t rcoll_segment_reserve(size_t bytes)
{
    size_t offset = segment->bytes;
    segment->bytes += rcoll_round_up(bytes, RCOLL_PAGE);
    return offset;
}

int rcoll_segment_survey(void)
{
    segment->rank_at = calloc((size_t)rcoll_job.size, sizeof(int));
    segment->seat_of = calloc((size_t)rcoll_job.size, sizeof(int));
    if (!segment->rank_at || !segment->seat_of)
        return rcoll_out_of_memory();
    for (int rank = 0; rank < rcoll_job.size; rank++) {
        bool here = rcoll_job.members[rank].host == rcoll_job.members[rcoll_job.rank].host;
        segment->seat_of[rank] = here ? segment->seats : -1;
        if (here)
            segment->rank_at[segment->seats++] = rank;
    }
    segment->seat = segment->seat_of[rcoll_job.rank];
    segment->words = (int)rcoll_divide_up((size_t)segment->seats, RCOLL_WORD_BITS);
    rcoll_segment_reserve((size_t)segment->words * sizeof *segment->sleepers);
    return RCOLL_OK;
}

static int create(void)
{
    descriptors[SEGMENT_FILE] = memfd_create("rcoll", MFD_CLOEXEC);
    descriptors[HEAP_FILE] = memfd_create("rcoll-heap", MFD_CLOEXEC);
    if (descriptors[SEGMENT_FILE] < 0 || descriptors[HEAP_FILE] < 0 ||
        ftruncate(descriptors[SEGMENT_FILE], (off_t)segment->bytes) != 0)
        return rcoll_fail(RCOLL_ERR_SYSTEM, "cannot create %zu bytes of shared memory: %m", segment->bytes);
    for (int seat = 0; seat < segment->seats; seat++)
        if ((segment->alarms[seat] = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0)
            return rcoll_fail(RCOLL_ERR_SYSTEM, "cannot create an eventfd: %m");
    return RCOLL_OK;
}

/* A rank locks its seat's byte of the file. The kernel drops the lock when the rank ends, a forked
 * child does not inherit it, and asking about it gives the holder's pid in the asker's namespace. */
static struct flock seat_lock(int seat)
{
    return (struct flock){.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = seat, .l_len = 1};
}

pid_t rcoll_segment_occupant(int seat)
{
    struct flock lock = seat_lock(seat);
    if (fcntl(segment->file, F_GETLK, &lock) != 0)
        return 0;
    return lock.l_type == F_UNLCK ? -1 : lock.l_pid;
}

static int take_seat(void)
{
    segment->file = descriptors[SEGMENT_FILE];
    segment->heap_file = descriptors[HEAP_FILE];
    struct flock lock = seat_lock(segment->seat);
    if (fcntl(segment->file, F_SETLK, &lock) != 0)
        return rcoll_fail(RCOLL_ERR_SYSTEM, "cannot lock shared memory: %m");
    void *base = mmap(NULL, segment->bytes, PROT_READ | PROT_WRITE, MAP_SHARED, segment->file, 0);
    if (base == MAP_FAILED)
        return rcoll_fail(RCOLL_ERR_SYSTEM, "cannot map %zu bytes of shared memory: %m", segment->bytes);
    /* A core dump would otherwise bring every untouched page into being. */
    madvise(base, segment->bytes, MADV_DONTDUMP);
    segment->base = base;
    segment->sleepers = base;
    return RCOLL_OK;
}

/* Every rank checks for what the leader needs. Under one limit they then all give the same reason, and none
 * reports only that the leader has failed. */
static int check_limits(int descriptor_count)
{
    static const char purpose[] = "the shared memory of its host";
    int rc = rcoll_check_file_room(segment->bytes, segment->bytes, purpose);
    if (rc == RCOLL_OK)
        rc = rcoll_check_address_room(segment->bytes, purpose);
    return rc < 0 ? rc : rcoll_reserve_descriptors(descriptor_count + segment->seats);
}

int rcoll_segment_attach(const struct rcoll_blob *cards)
{
    int count = FIRST_ALARM + segment->seats;
    bool leading = segment->seat == 0;
    int rc = check_limits(count);
    if (rc < 0)
        return rc;
    descriptors = malloc((size_t)count * sizeof *descriptors);
    if (!descriptors)
        return rcoll_out_of_memory();
    for (int i = 0; i < count; i++)
        descriptors[i] = -1;
    segment->alarms = descriptors + FIRST_ALARM;

    if (!leading)
        rc = rcoll_handover_take(cards[segment->rank_at[0]], descriptors, count, take_seat);
    else if ((rc = create()) == RCOLL_OK && (rc = take_seat()) == RCOLL_OK)
        rc = rcoll_handover_give(listener, cards, descriptors, count);
    close(listener);
    listener = -1;
    return rc;
}

void rcoll_segment_close(void)
{
    if (listener >= 0)
        close(listener);
    if (segment->base)
        munmap(segment->base, segment->bytes);
    for (int i = 0; descriptors && i < FIRST_ALARM + segment->seats; i++)
        if (descriptors[i] >= 0)
            close(descriptors[i]);
    free(descriptors);
    free(segment->rank_at);
    free(segment->seat_of);
    *segment = (struct rcoll_segment){0};
    descriptors = NULL;
    listener = -1;
}

/* Returns whether the seat was asleep. */
static bool clear_sleeper(int seat)
{
    /* Relaxed: it only elects one waker. The eventfd orders the data before the sleeper's next poll. */
    return atomic_fetch_and_explicit(&segment->sleepers[seat / RCOLL_WORD_BITS], ~rcoll_seat_bit(seat),
                                     memory_order_relaxed) &
           rcoll_seat_bit(seat);
}

void rcoll_segment_wake_sleeper(int seat)
{
    if (clear_sleeper(seat))
        eventfd_write(segment->alarms[seat], 1);
}

int rcoll_segment_arm(void)
{
    /* Sequentially consistent: the announcement must be out before the last look for work. */
    atomic_fetch_or(&segment->sleepers[segment->seat / RCOLL_WORD_BITS], rcoll_seat_bit(segment->seat));
    return segment->alarms[segment->seat];
}

void rcoll_segment_disarm(void)
{
    eventfd_t rings;
    clear_sleeper(segment->seat);
    eventfd_read(segment->alarms[segment->seat], &rings);
}
