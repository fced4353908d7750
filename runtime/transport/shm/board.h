/* A board lets one write reach every rank of a communicator on this host.
 *
 * The ranks count turns together. In a turn a rank may fill its own next slot, and may read the
 * others' slots of that turn. Each line has one writer, and nothing is reset between calls. */
#pragma once

#include "runtime/transport/shm/segment.h"
#include "runtime/transport/transport.h"

enum { RCOLL_BOARD_SLOTS = 8, RCOLL_BOARD_TRAYS = 2, RCOLL_BRIEF_BYTES = 24 };

struct rcoll_slot {
    _Atomic uint64_t turn;
    struct rcoll_envelope envelope;
    char brief[RCOLL_BRIEF_BYTES]; /* short data travels in the line of its turn */
    char data[];
};

/* One rank's part of a board; its slots follow, and then its trays. */
struct rcoll_desk {
    _Alignas(RCOLL_APART) _Atomic uint64_t passed; /* it will not read this turn or an earlier one again */
};

struct rcoll_board {
    int index;
    int size, members; /* of the communicator, and of them on this host */
    size_t slot_bytes; /* of `data` */
    uint64_t turn;     /* the latest that this rank has finished */
    uint64_t free_until;
    uint64_t trades; /* turns so far that used the trays */

    /* The ranks that may have yet to read a slot of this one's, and by rank the last such turn, or 0. */
    int *readers, reader_count;
    uint64_t *due;

    uint64_t *seats; /* a bitmap of the members */
    struct rcoll_desk *mine;
    struct rcoll_desk *desks[]; /* by rank in the communicator; NULL on other hosts */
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

static inline struct rcoll_slot *rcoll_board_slot(const struct rcoll_board *board, struct rcoll_desk *desk,
                                                  uint64_t turn)
{
    return (struct rcoll_slot *)((char *)(desk + 1) +
                                 turn % RCOLL_BOARD_SLOTS * (board->slot_bytes + RCOLL_APART));
}

/* Where every member has something for each other one, a pair trades through trays instead: each writes
 * into the tray that it last read from, whose lines are already in its cache. That saves taking them back
 * from the other's cache, a fifth of the time of a long exchange. */
static inline size_t rcoll_board_tray_bytes(const struct rcoll_board *board)
{
    return board->slot_bytes / (size_t)(board->members - 1) / RCOLL_LINE * RCOLL_LINE;
}

static inline char *rcoll_board_trays(const struct rcoll_board *board, struct rcoll_desk *desk,
                                      uint64_t trade)
{
    return (char *)(desk + 1) +
           (RCOLL_BOARD_SLOTS + trade % RCOLL_BOARD_TRAYS) * (board->slot_bytes + RCOLL_APART);
}

/* Whether ranks write into the other's tray this time, and not their own. */
static inline bool rcoll_board_trades_away(uint64_t trade)
{
    return trade / RCOLL_BOARD_TRAYS % 2;
}

/* Takes the start of a coming slot back from its last readers now, and not when they are waiting for it. */
static inline void rcoll_board_prepare_slot(const struct rcoll_board *board, uint64_t turn, size_t bytes)
{
    const char *slot = (const char *)rcoll_board_slot(board, board->mine, turn);
    for (size_t offset = 0; offset < bytes; offset += RCOLL_LINE)
        rcoll_prefetch_to_write(slot + offset);
}

/* Call after filling a slot or passing a turn. */
static inline void rcoll_board_wake(const struct rcoll_board *board)
{
    for (int word = 0; word < rcoll_segment.words; word++)
        if (rcoll_segment_sleepers(word) & board->seats[word])
            rcoll_board_wake_members(board, word);
}
