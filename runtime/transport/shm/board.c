#include "runtime/transport/shm/board.h"

#include "runtime/base/settings.h"

#include <stdlib.h>

struct rcoll_boards rcoll_boards;

static size_t users_offset, desks_offset, desk_bytes, slot_bytes;

void rcoll_boards_reserve(void)
{
    /* Small enough to stay in cache, yet with a worthwhile share for each of many readers. Crowded
     * ranks lose their cache at every switch, and do better to switch less often. */
    slot_bytes =
        rcoll_max((rcoll_job.crowded ? 128 : 32) * RCOLL_KIB, (size_t)rcoll_segment.seats * RCOLL_KIB);
    desk_bytes = rcoll_round_up(sizeof(struct rcoll_desk) +
                                    (RCOLL_BOARD_SLOTS + RCOLL_BOARD_TRAYS) * (slot_bytes + RCOLL_APART),
                                RCOLL_PAGE);
    users_offset = rcoll_segment_reserve((size_t)rcoll_settings.boards * sizeof(atomic_int));

    /* A job can do without boards, so they yield to the shell's limits. Most of a limited address space is
     * left to the program. */
    size_t board_bytes = (size_t)rcoll_segment.seats * desk_bytes;
    size_t room = rcoll_min(rcoll_job.file_room, rcoll_job.address_room / 4);
    room -= rcoll_min(room, rcoll_segment.bytes);
    rcoll_boards.count = (int)rcoll_min((size_t)rcoll_settings.boards, room / board_bytes);
    desks_offset = rcoll_segment_reserve((size_t)rcoll_boards.count * board_bytes);
}

static atomic_int *users_of(int index)
{
    return (atomic_int *)(rcoll_segment.base + users_offset) + index;
}

static struct rcoll_desk *desk_at(int index, int seat)
{
    return (struct rcoll_desk *)(rcoll_segment.base + desks_offset +
                                 ((size_t)index * (size_t)rcoll_segment.seats + (size_t)seat) * desk_bytes);
}

int rcoll_board_claim(const int *world_ranks, int size)
{
    int members = 0;
    for (int rank = 0; rank < size; rank++)
        members += rcoll_segment.seat_of[world_ranks[rank]] >= 0;
    for (int index = 0; index < rcoll_boards.count; index++) {
        int nobody = 0;
        /* Acquire: the former users have done with it. Relaxed if it is still theirs. */
        if (atomic_compare_exchange_strong_explicit(users_of(index), &nobody, members + 1,
                                                    memory_order_acquire, memory_order_relaxed))
            return index;
    }
    rcoll_boards.denied++;
    return -1;
}

struct rcoll_board *rcoll_board_join(int index, const int *world_ranks, int size)
{
    size_t desks = (size_t)size * sizeof(void *);
    size_t words = (size_t)rcoll_segment.words + (size_t)size;
    struct rcoll_board *board = calloc(1, sizeof *board + desks + words * sizeof(uint64_t) +
                                              (size_t)rcoll_segment.seats * sizeof(int));
    if (!board)
        return NULL;
    board->index = index;
    board->size = size;
    board->slot_bytes = slot_bytes;
    board->free_until = RCOLL_BOARD_SLOTS;
    board->seats = (uint64_t *)((char *)board->desks + desks);
    board->due = board->seats + rcoll_segment.words;
    board->readers = (int *)(board->due + size);
    board->mine = desk_at(index, rcoll_segment.seat);
    for (int rank = 0; rank < size; rank++) {
        int seat = rcoll_segment.seat_of[world_ranks[rank]];
        if (seat < 0)
            continue;
        board->desks[rank] = desk_at(index, seat);
        board->seats[seat / RCOLL_WORD_BITS] |= rcoll_seat_bit(seat);
        board->members++;
    }
    return board;
}

/* Relaxed throughout: nobody else is left, and the store that frees the board publishes these. */
static void wipe(const struct rcoll_board *board, struct rcoll_desk *desk)
{
    atomic_store_explicit(&desk->passed, 0, memory_order_relaxed);
    for (uint64_t turn = 0; turn < RCOLL_BOARD_SLOTS; turn++)
        atomic_store_explicit(&rcoll_board_slot(board, desk, turn)->turn, 0, memory_order_relaxed);
}

void rcoll_board_leave(struct rcoll_board *board)
{
    /* The count stops at one, not zero, while the last to leave wipes the board. Acquire and release:
     * that rank must come after every other's last access. */
    if (atomic_fetch_sub_explicit(users_of(board->index), 1, memory_order_acq_rel) == 2) {
        for (int rank = 0; rank < board->size; rank++)
            if (board->desks[rank])
                wipe(board, board->desks[rank]);
        /* Release: pairs with the next claim. */
        atomic_store_explicit(users_of(board->index), 0, memory_order_release);
    }
    free(board);
}

void rcoll_board_wake_members(const struct rcoll_board *board, int word)
{
    for (uint64_t asleep = rcoll_segment_sleepers(word) & board->seats[word]; asleep; asleep &= asleep - 1)
        rcoll_segment_wake_sleeper(word * RCOLL_WORD_BITS + __builtin_ctzll(asleep));
}
