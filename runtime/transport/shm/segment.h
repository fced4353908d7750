/* The memory that a host's ranks share, and how they wake each other.
 *
 * It is one nameless file, and only the pages that are touched take up memory. Within it a rank is
 * known by its local rank, which is its position among the host's ranks. */
#pragma once

#include "runtime/base/inlining.h"
#include "runtime/base/numbers.h"
#include "runtime/job/job.h"

#include <stdatomic.h>
#include <sys/types.h>

/* Prefetchers fetch cache lines in pairs, so writers keep two lines apart. */
enum { RCOLL_LINE = 64, RCOLL_APART = 2 * RCOLL_LINE, RCOLL_PAGE = 4096, RCOLL_WORD_BITS = 64 };

/* On a crowded host, longer data has left the cache before its reader runs, and is best copied only once. */
enum { RCOLL_CROWDED_BYTES = 64 << 10 };

struct rcoll_segment {
    int local_size, local_rank;
    int words;          /* in a bitmap of local ranks */
    int *world_rank_of; /* by local rank */
    int *local_rank_of; /* by world rank; -1 on other hosts */
    int file, heap_file;
    int *wakeups; /* an eventfd for each local rank */
    char *base;
    size_t bytes;
    /* Bitmaps of the local ranks in which some thread is asleep, and of those in which one waits for a board
     * or a signal. */
    _Atomic uint64_t *sleepers, *sleeping_callers;
    char *attention; /* RCOLL_APART bytes for each local rank; see rma/attention.c */
};

extern struct rcoll_segment rcoll_segment;

/* Every rank listens before it knows who leads its host, which saves a fence. */
int rcoll_segment_listen(struct rcoll_blob *address);
/* Finds the ranks of this host; after that, rcoll_segment_reserve gives offsets, in the same order on all
 * ranks. */
int rcoll_segment_find_ranks(void);
size_t rcoll_segment_reserve(size_t bytes);
/* The host's lowest rank creates the memory and hands it to the others. */
int rcoll_segment_attach(int addresses);
void rcoll_segment_close(void);

/* A local rank's pid as this process sees it: 0 if it is in another pid namespace, -1 if it has ended. */
pid_t rcoll_segment_pid(int local_rank);

/* Announces a sleep, and returns the descriptor to sleep on. */
int rcoll_segment_arm(bool for_messages_only);
void rcoll_segment_disarm(void);
void rcoll_segment_wake_sleeper(int local_rank);

static inline void rcoll_prefetch_to_write(const void *line)
{
#ifdef __x86_64__
    __asm__("prefetchw %0" : : "m"(*(const char *)line)); /* the builtin gives this only with -mprfchw */
#else
    __builtin_prefetch(line, 1);
#endif
}

static inline uint64_t rcoll_rank_bit(int local_rank)
{
    return UINT64_C(1) << ((unsigned)local_rank % RCOLL_WORD_BITS);
}

static inline uint64_t rcoll_segment_asleep(const _Atomic uint64_t *bitmap, int word)
{
    /* Relaxed, and with no fence after the write that it follows, which would double the cost of a
     * short message. A rank that falls asleep in that instant is missed, so its first sleep is short. */
    return atomic_load_explicit(&bitmap[word], memory_order_relaxed);
}

/* Call after writing something that a local rank may be waiting for. The bitmap says who needs it. */
static inline void rcoll_segment_wake(const _Atomic uint64_t *bitmap, int local_rank)
{
    if (rcoll_segment_asleep(bitmap, (int)((unsigned)local_rank / RCOLL_WORD_BITS)) &
        rcoll_rank_bit(local_rank))
        rcoll_segment_wake_sleeper(local_rank);
}
