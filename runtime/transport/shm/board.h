/* A board is shared memory in which one write reaches every rank of a communicator on this host.
 *
 * Each rank has an area, which holds a ring of slots. The ranks go through numbered rounds together:
 *
 *     writer: waits until its slot for round n is free, fills it, and stores n in the slot's `sequence`
 *     reader: waits for n in the writer's slot, reads the data, and stores n in its own `finished`
 *
 * A slot is free once its readers have finished the round that last used it. Each cache line has one writer
 * at a time, and the sequence numbers only grow, so nothing is reset between calls. */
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
    int size, members; /* of the communicator, and of them on this host */
    size_t slot_bytes; /* of `data` */
    uint64_t sequence; /* the latest round that this rank has finished */
    uint64_t free_until;
    uint64_t pairwise_rounds; /* rounds so far that used the pairwise buffers */

    /* The ranks that may still have to read a slot of this rank's, and for each rank the last such round, or
     * 0. */
    int *readers, reader_count;
    uint64_t *last_to_read;

    uint64_t *member_bits; /* a bitmap of the members */
    struct rcoll_area *mine;
    struct rcoll_area *areas[]; /* by rank in the communicator; NULL on other hosts */
};

struct rcoll_boards {
    int count;       /* on this host: RCOLL_BOARDS, or fewer under a limit on file size or address space */
    uint64_t denied; /* claims by this rank that found none free */
};

extern struct rcoll_boards rcoll_boards;

/* Must be the segment's last reservation, because it takes the room that is left. */
void rcoll_boards_reserve(void);

/* One member claims a board for all, and tells them its index. Returns -1 if all are taken. */
int rcoll_board_claim(const int *world_ranks, int size);
struct rcoll_board *rcoll_board_join(int index, const int *world_ranks, int size);
void rcoll_board_leave(struct rcoll_board *board);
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

/* Call after filling a slot or finishing a round. */
static inline void rcoll_board_wake(const struct rcoll_board *board)
{
    for (int word = 0; word < rcoll_segment.words; word++)
        if (rcoll_segment_asleep(rcoll_segment.sleeping_callers, word) & board->member_bits[word])
            rcoll_board_wake_members(board, word);
}
