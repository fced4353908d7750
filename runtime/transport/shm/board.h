/* A board is shared memory in which one write reaches every rank of a communicator on this host.
 *
 * Each rank has an area, which holds a ring of slots. The ranks go through numbered rounds together:
 *
 *     writer: waits until its slot for round n is free, fills it, and stores n in the slot's `sequence`
 *     reader: waits for n in the writer's slot, reads the data, and stores n in its own `finished`
 *
 * A slot is free once its readers have finished the round that last used it. Each cache line has one writer
 * at a time, and the sequence numbers only grow, so nothing is reset between calls.
 *
 * The rounds are one ordered stream, so the calls that use a board take it in the order of their issue. */
#pragma once

#include "runtime/transport/shm/segment.h"
#include "runtime/transport/transport.h"

enum { RCOLL_BOARD_SLOTS = 8, RCOLL_PAIRWISE_SETS = 2, RCOLL_SLOT_INLINE_BYTES = 24 };

struct rcoll_slot {
    _Atomic uint64_t sequence;
    struct rcoll_envelope envelope;
    char inline_data[RCOLL_SLOT_INLINE_BYTES]; /* short data shares a cache line with the sequence number */
    char data[];
};

static_assert(sizeof(struct rcoll_slot) == RCOLL_LINE, "a short message must take one cache line");

/* One rank's part of a board; its slots follow, and then its pairwise buffers. */
struct rcoll_area {
    _Alignas(RCOLL_APART) _Atomic uint64_t finished; /* it will not read this round or an earlier one again */
};

struct rcoll_board {
    int index;
    int size, members;        /* of the communicator, and of them on this host */
    size_t slot_bytes;        /* of `data` */
    uint64_t sequence;        /* the latest round that this rank has finished */
    uint64_t free_until;      /* the latest round whose slot is known to be free */
    uint64_t pairwise_rounds; /* rounds so far that used the pairwise buffers */
    struct rcoll_list queue;  /* of the calls that have rounds to do; only the first does them */

    /* The ranks that may still have to read a slot of this rank's, and each one's last such round, or 0. */
    int *readers, reader_count;
    uint64_t *last_to_read;

    uint64_t *member_bits; /* a bitmap of the members */
    struct rcoll_area *mine;
    struct rcoll_area *areas[]; /* by rank in the communicator; NULL on other hosts */
};

/* Work on a board for a request, which no blocking call drives. The transport's `poll` calls it. */
struct rcoll_board_poller {
    struct rcoll_list link;
    bool (*poll)(struct rcoll_board_poller *poller); /* returns whether anything moved */
};

struct rcoll_boards {
    int count;       /* on this host: RCOLL_BOARDS, or fewer under a limit on file size or address space */
    uint64_t denied; /* communicators that got none; only a host's first member counts each */
    struct rcoll_list pollers; /* at most one for each board */
    int poller_count;
};

extern struct rcoll_boards rcoll_boards;

/* Must be the segment's last reservation, because it takes the room that is left. */
void rcoll_boards_reserve(void);

/* Whom a board is for: a communicator, or one of its persistent requests. */
struct rcoll_board_owner {
    uint64_t context;
    uint32_t call; /* the number of the call that made the request */
    bool persistent;
};

/* Every member on this host joins once, and none waits for another. They all get the same board, or all get
 * NULL because none was free. This fails only if memory runs out. */
int rcoll_board_join(struct rcoll_board_owner owner, const int *world_ranks, int size,
                     struct rcoll_board **joined);
void rcoll_board_leave(struct rcoll_board *board);
/* For a communicator that is revoked or has lost a member. Its boards, and those of its persistent requests,
 * are no longer kept for members that have yet to join. */
void rcoll_boards_abandon(uint64_t context);

static inline void rcoll_board_add_poller(struct rcoll_board_poller *poller)
{
    rcoll_list_append(&rcoll_boards.pollers, &poller->link);
    rcoll_boards.poller_count++;
}

static inline void rcoll_board_remove_poller(struct rcoll_board_poller *poller)
{
    rcoll_list_remove(&poller->link);
    rcoll_boards.poller_count--;
}

/* Calls each poller once. */
bool rcoll_boards_poll(void);
void rcoll_board_wake_members(const struct rcoll_board *board, int word);

static inline struct rcoll_slot *rcoll_board_slot(const struct rcoll_board *board, struct rcoll_area *area,
                                                  uint64_t sequence)
{
    return (struct rcoll_slot *)((char *)(area + 1) +
                                 sequence % RCOLL_BOARD_SLOTS * (board->slot_bytes + RCOLL_APART));
}

/* Where every member has data for every other, each pair uses two buffers of its own in place of the slots.
 * A rank writes into the buffer that it last read from, whose lines are already in its cache. That saves
 * taking them back from the other's cache, which is a fifth of the time of a long exchange. */
static inline size_t rcoll_board_pairwise_bytes(const struct rcoll_board *board)
{
    return board->slot_bytes / (size_t)(board->members - 1) / RCOLL_LINE * RCOLL_LINE;
}

static inline char *rcoll_board_pairwise_set(const struct rcoll_board *board, struct rcoll_area *area,
                                             uint64_t pairwise_round)
{
    return (char *)(area + 1) +
           (RCOLL_BOARD_SLOTS + pairwise_round % RCOLL_PAIRWISE_SETS) * (board->slot_bytes + RCOLL_APART);
}

/* Whether each rank writes into the buffer in the other's area in this round, and not the one in its own. */
static inline bool rcoll_board_writes_remotely(uint64_t pairwise_round)
{
    return pairwise_round / RCOLL_PAIRWISE_SETS % 2;
}

/* Takes the start of a coming slot back from its last readers now, and not when they are waiting for it. */
static inline void rcoll_board_prepare_slot(const struct rcoll_board *board, uint64_t sequence, size_t bytes)
{
    const char *slot = (const char *)rcoll_board_slot(board, board->mine, sequence);
    for (size_t offset = 0; offset < bytes; offset += RCOLL_LINE)
        rcoll_prefetch_to_write(slot + offset);
}

/* For a rank that has filled its slot and is about to read the others'. This only affects speed.
 *
 * A rank that polls a slot before it is filled takes the line from the writer, who must fetch it back. A late
 * rank that read on meanwhile would leave one transfer of a line before the others see its data. It would
 * then be the early one in the next exchange, and so on: each exchange would cost up to three transfers.
 * Waiting here lets the ranks leave together, and the next exchange costs one. */
static inline void rcoll_board_drain_stores(void)
{
#ifdef __x86_64__
    __asm__ volatile("mfence" ::: "memory"); /* later loads overtake the locked instruction that C11 gives */
#else
    atomic_thread_fence(memory_order_seq_cst);
#endif
}

/* Call after filling a slot or finishing a round. */
static inline void rcoll_board_wake(const struct rcoll_board *board)
{
    for (int word = 0; word < rcoll_segment.words; word++)
        if (rcoll_segment_asleep(rcoll_segment.sleeping_callers, word) & board->member_bits[word])
            rcoll_board_wake_members(board, word);
}
