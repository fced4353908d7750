/* A board lets one write reach every rank of a communicator on this host.
 *
 * The ranks count turns together. In a turn a rank may fill its own next slot, and may read the
 * others' slots of that turn. Each line has one writer, and nothing is reset between calls. */
#pragma once

#include "runtime/transport/shm/segment.h"
#include "runtime/transport/transport.h"

enum { RCOLL_BOARD_SLOTS = 8 };

struct rcoll_slot {
    _Atomic uint64_t turn;
    struct rcoll_envelope envelope;
    char brief[24]; /* short data travels in the line of its turn */
    char data[];
};

/* One rank's part of a board; its slots follow. */
struct rcoll_desk {
    _Alignas(RCOLL_APART) _Atomic uint64_t passed; /* it will not read this turn or an earlier one again */
};

struct rcoll_board {
    int index;
    int size, members; /* of the communicator, and of them on this host */
    size_t slot_bytes; /* of `data` */
    uint64_t turn;     /* the latest that this rank has begun */
    uint64_t free_until;
    uint64_t *seats; /* a bitmap of the members */
    struct rcoll_desk *mine;
    struct rcoll_desk *desks[]; /* by rank in the communicator; NULL on other hosts */
};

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

/* Call after filling a slot or passing a turn. */
static inline void rcoll_board_wake(const struct rcoll_board *board)
{
    for (int word = 0; word < rcoll_segment.words; word++)
        if (rcoll_segment_sleepers(word) & board->seats[word])
            rcoll_board_wake_members(board, word);
}
