#include "runtime/transport/shm/board.h"

#include "runtime/base/error.h"
#include "runtime/base/settings.h"

#include <sched.h>
#include <stdlib.h>

struct rcoll_boards rcoll_boards = {.pollers = {&rcoll_boards.pollers, &rcoll_boards.pollers}};

enum { REFUSAL_BUCKETS = 128, LOCK_SPINS = 256 };

/* Says who has each board of a host. The first member of an owner to come claims a free board, and the others
 * find it here. So a non-blocking call can get a board with no message and no wait.
 *
 * If the first member is refused, the others must be too, even if a board has come free meanwhile. There is
 * no room to list refused owners, as any number may have members yet to come. Instead each refused member
 * adds a share to a sum, and the shares of one owner add up to 0. While a sum is not 0, no owner that hashes
 * to it gets a board. */
struct directory {
    atomic_int holder; /* of the lock that guards all but `users`: a local rank plus 1, or 0 */
    uint64_t refusals[2][REFUSAL_BUCKETS]; /* of communicators, and of persistent requests */
    struct entry {
        struct rcoll_board_owner owner;
        int absent;       /* members that have yet to join */
        atomic_int users; /* members that have yet to leave, plus 1; or 0 if the board is free */
    } entries[];
};

/* Where the boards lie in the segment. It is the same on all ranks of the host. */
static struct {
    size_t directory_offset, areas_offset, area_bytes, slot_bytes;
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
    geometry.directory_offset = rcoll_segment_reserve(sizeof(struct directory) +
                                                      (size_t)rcoll_settings.boards * sizeof(struct entry));

    /* A job can do without boards, so they yield to the shell's limits. Most of a limited address space is
     * left to the program. */
    size_t board_bytes = (size_t)rcoll_segment.local_size * geometry.area_bytes;
    size_t room = rcoll_min(rcoll_job.file_size_limit, rcoll_job.address_space_left / 4);
    room -= rcoll_min(room, rcoll_segment.bytes);
    rcoll_boards.count = (int)rcoll_min((size_t)rcoll_settings.boards, room / board_bytes);
    geometry.areas_offset = rcoll_segment_reserve((size_t)rcoll_boards.count * board_bytes);
}

static struct directory *directory(void)
{
    return (struct directory *)(rcoll_segment.base + geometry.directory_offset);
}

static struct rcoll_area *area_at(int index, int local_rank)
{
    return (struct rcoll_area *)(rcoll_segment.base + geometry.areas_offset +
                                 ((size_t)index * (size_t)rcoll_segment.local_size + (size_t)local_rank) *
                                     geometry.area_bytes);
}

/* ---- Joining and leaving ---- */

/* A holder that has died can have spoilt only the entry of a communicator that its death revokes. */
static void lock_directory(void)
{
    atomic_int *holder = &directory()->holder;
    for (unsigned tries = 1;; tries++) {
        /* Relaxed: the exchange below confirms it. */
        int seen = atomic_load_explicit(holder, memory_order_relaxed);
        bool patient = tries % LOCK_SPINS != 0;
        bool is_free = seen == 0 || (!patient && rcoll_segment_pid(seen - 1) < 0);
        /* Acquire: pairs with the store that ends `claim`. */
        if (is_free && atomic_compare_exchange_weak_explicit(holder, &seen, rcoll_segment.local_rank + 1,
                                                             memory_order_acquire, memory_order_relaxed))
            return;
        if (!patient)
            sched_yield();
    }
}

static int find_claimed(struct rcoll_board_owner owner)
{
    for (int index = 0; index < rcoll_boards.count; index++) {
        const struct entry *entry = &directory()->entries[index];
        if (entry->absent > 0 && entry->owner.context == owner.context && entry->owner.call == owner.call &&
            entry->owner.persistent == owner.persistent)
            return index;
    }
    return -1;
}

/* A program may have thousands of persistent requests, so they are kept to the upper half of the boards. */
static int claim_free(struct rcoll_board_owner owner, int members)
{
    for (int index = owner.persistent ? (rcoll_boards.count + 1) / 2 : 0; index < rcoll_boards.count;
         index++) {
        struct entry *entry = &directory()->entries[index];
        /* Acquire: the former users have done with it. */
        if (atomic_load_explicit(&entry->users, memory_order_acquire) != 0)
            continue;
        entry->owner = owner;
        entry->absent = members;
        /* Relaxed: the lock publishes it. */
        atomic_store_explicit(&entry->users, members + 1, memory_order_relaxed);
        return index;
    }
    return -1;
}

/* Returns the index of the owner's board, or -1. */
static int claim(struct rcoll_board_owner owner, int members, bool is_first_member)
{
    uint64_t hash = rcoll_mix(rcoll_mix(0, owner.context), owner.call);
    uint64_t *refusals = &directory()->refusals[owner.persistent][hash % REFUSAL_BUCKETS];
    uint64_t share = hash | 1; /* odd, so that no small multiple is 0 */
    lock_directory();
    int index = find_claimed(owner);
    if (index < 0 && *refusals == 0)
        index = claim_free(owner, members);
    if (index >= 0)
        directory()->entries[index].absent--;
    else
        *refusals += is_first_member ? share * (uint64_t)(1 - members) : share;
    /* Release: pairs with lock_directory. */
    atomic_store_explicit(&directory()->holder, 0, memory_order_release);
    return index;
}

static struct rcoll_board *new_board(int index, const int *world_ranks, int size)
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
    rcoll_list_init(&board->queue);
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

int rcoll_board_join(struct rcoll_board_owner owner, const int *world_ranks, int size,
                     struct rcoll_board **joined)
{
    int members = 0;
    bool is_first_member = false;
    for (int rank = 0; rank < size; rank++) {
        is_first_member |= members == 0 && world_ranks[rank] == rcoll_job.rank;
        members += rcoll_segment.local_rank_of[world_ranks[rank]] >= 0;
    }
    int index = claim(owner, members, is_first_member);
    rcoll_boards.denied += index < 0 && is_first_member && !owner.persistent;
    *joined = index < 0 ? NULL : new_board(index, world_ranks, size);
    return index < 0 || *joined ? RCOLL_OK : rcoll_out_of_memory();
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
    /* Finalize unmaps the segment before it destroys the communicators. */
    atomic_int *users = rcoll_segment.base ? &directory()->entries[board->index].users : NULL;
    /* The count stops at one, not zero, while the last to leave wipes the board. Acquire and release:
     * that rank must come after every other's last access. */
    if (users && atomic_fetch_sub_explicit(users, 1, memory_order_acq_rel) == 2) {
        for (int rank = 0; rank < board->size; rank++)
            if (board->areas[rank])
                wipe(board, board->areas[rank]);
        /* Release: pairs with the next claim. */
        atomic_store_explicit(users, 0, memory_order_release);
    }
    free(board);
}

/* ---- Polling and waking ---- */

/* The list is rotated and not walked, since a poller may add and remove others. */
RCOLL_OUT_OF_LINE bool rcoll_boards_poll(void)
{
    bool moved = false;
    for (int left = rcoll_boards.poller_count; left > 0 && rcoll_boards.poller_count > 0; left--) {
        struct rcoll_board_poller *poller =
            RCOLL_OWNER(rcoll_boards.pollers.next, struct rcoll_board_poller, link);
        rcoll_list_remove(&poller->link);
        rcoll_list_append(&rcoll_boards.pollers, &poller->link);
        moved |= poller->poll(poller);
    }
    return moved;
}

void rcoll_board_wake_members(const struct rcoll_board *board, int word)
{
    for (uint64_t asleep =
             rcoll_segment_asleep(rcoll_segment.sleeping_callers, word) & board->member_bits[word];
         asleep; asleep &= asleep - 1)
        rcoll_segment_wake_sleeper(word * RCOLL_WORD_BITS + __builtin_ctzll(asleep));
}
