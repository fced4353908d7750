#include "runtime/transport/shm/board.h"

#include "runtime/base/settings.h"

#include <stdlib.h>

struct rcoll_boards rcoll_boards;

/* Where the boards lie in the segment. It is the same on all ranks of the host. */
static struct {
    size_t users_offset, areas_offset, area_bytes, slot_bytes;
} geometry;

void rcoll_boards_reserve(void)
{
    /* Small enough to stay in cache, yet with a worthwhile share for each of many readers. Crowded
     * ranks lose their cache at every switch, and do better to switch less often. */
    geometry.slot_bytes =
        rcoll_max((rcoll_job.crowded ? 128 : 32) * RCOLL_KIB, (size_t)rcoll_segment.local_size * RCOLL_KIB);
    geometry.area_bytes =
        rcoll_round_up(sizeof(struct rcoll_area) +
                           (RCOLL_BOARD_SLOTS + RCOLL_PAIRWISE_SETS) * (geometry.slot_bytes + RCOLL_APART),
                       RCOLL_PAGE);
    geometry.users_offset = rcoll_segment_reserve((size_t)rcoll_settings.boards * sizeof(atomic_int));

    /* A job can do without boards, so they yield to the shell's limits. Most of a limited address space is
     * left to the program. */
    size_t board_bytes = (size_t)rcoll_segment.local_size * geometry.area_bytes;
    size_t room = rcoll_min(rcoll_job.file_size_limit, rcoll_job.address_space_left / 4);
    room -= rcoll_min(room, rcoll_segment.bytes);
    rcoll_boards.count = (int)rcoll_min((size_t)rcoll_settings.boards, room / board_bytes);
    geometry.areas_offset = rcoll_segment_reserve((size_t)rcoll_boards.count * board_bytes);
}

static atomic_int *users_of(int index)
{
    return (atomic_int *)(rcoll_segment.base + geometry.users_offset) + index;
}

static struct rcoll_area *area_at(int index, int local_rank)
{
    return (struct rcoll_area *)(rcoll_segment.base + geometry.areas_offset +
                                 ((size_t)index * (size_t)rcoll_segment.local_size + (size_t)local_rank) *
                                     geometry.area_bytes);
}

int rcoll_board_claim(const int *world_ranks, int size)
{
    int members = 0;
    for (int rank = 0; rank < size; rank++)
        members += rcoll_segment.local_rank_of[world_ranks[rank]] >= 0;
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
    size_t pointer_bytes = (size_t)size * sizeof(void *);
    size_t words = (size_t)rcoll_segment.words + (size_t)size;
    struct rcoll_board *board = calloc(1, sizeof *board + pointer_bytes + words * sizeof(uint64_t) +
                                              (size_t)rcoll_segment.local_size * sizeof(int));
    if (!board)
        return NULL;
    board->index = index;
    board->size = size;
    board->slot_bytes = geometry.slot_bytes;
    board->free_until = RCOLL_BOARD_SLOTS;
    board->member_bits = (uint64_t *)((char *)board->areas + pointer_bytes);
    board->last_to_read = board->member_bits + rcoll_segment.words;
    board->readers = (int *)(board->last_to_read + size);
    board->mine = area_at(index, rcoll_segment.local_rank);
    for (int rank = 0; rank < size; rank++) {
        int local_rank = rcoll_segment.local_rank_of[world_ranks[rank]];
        if (local_rank < 0)
            continue;
        board->areas[rank] = area_at(index, local_rank);
        board->member_bits[local_rank / RCOLL_WORD_BITS] |= rcoll_rank_bit(local_rank);
        board->members++;
    }
    return board;
}

/* Relaxed throughout: nobody else is left, and the store that frees the board publishes these. */
static void wipe(const struct rcoll_board *board, struct rcoll_area *area)
{
    atomic_store_explicit(&area->finished, 0, memory_order_relaxed);
    for (uint64_t sequence = 0; sequence < RCOLL_BOARD_SLOTS; sequence++)
        atomic_store_explicit(&rcoll_board_slot(board, area, sequence)->sequence, 0, memory_order_relaxed);
}

void rcoll_board_leave(struct rcoll_board *board)
{
    /* The count stops at one, not zero, while the last to leave wipes the board. Acquire and release:
     * that rank must come after every other's last access. */
    if (atomic_fetch_sub_explicit(users_of(board->index), 1, memory_order_acq_rel) == 2) {
        for (int rank = 0; rank < board->size; rank++)
            if (board->areas[rank])
                wipe(board, board->areas[rank]);
        /* Release: pairs with the next claim. */
        atomic_store_explicit(users_of(board->index), 0, memory_order_release);
    }
    free(board);
}

void rcoll_board_wake_members(const struct rcoll_board *board, int word)
{
    for (uint64_t asleep =
             rcoll_segment_asleep(rcoll_segment.sleeping_callers, word) & board->member_bits[word];
         asleep; asleep &= asleep - 1)
        rcoll_segment_wake_sleeper(word * RCOLL_WORD_BITS + __builtin_ctzll(asleep));
}
