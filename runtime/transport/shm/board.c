#include "runtime/transport/shm/board.h"

#include "runtime/base/error.h"
#include "runtime/base/settings.h"
#include "runtime/transport/shm/departures.h"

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
    atomic_int holder; /* of the lock that guards it and the entries: a local rank plus 1, or 0 */
    uint64_t refusals[2][REFUSAL_BUCKETS]; /* of communicators, and of persistent requests */
};

enum membership { NO_MEMBER, EXPECTED, PRESENT, LEFT };

/* One for each board, after the directory. It lists the members and does not merely count them, so that a
 * member that has died can be told from one that still needs the board. */
struct entry {
    struct rcoll_board_owner owner;
    bool abandoned;                /* the members that are still expected may never come */
    _Atomic uint8_t memberships[]; /* by local rank; a rank leaves without the lock */
};

/* Where the boards lie in the segment. It is the same on all ranks of the host. */
static struct {
    size_t directory_offset, entry_bytes, areas_offset, area_bytes, slot_bytes;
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
    geometry.entry_bytes =
        rcoll_round_up(sizeof(struct entry) + (size_t)rcoll_segment.local_size, _Alignof(struct entry));
    geometry.directory_offset = rcoll_segment_reserve(sizeof(struct directory) +
                                                      (size_t)rcoll_settings.boards * geometry.entry_bytes);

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

static struct entry *entry_at(int index)
{
    return (struct entry *)((char *)(directory() + 1) + (size_t)index * geometry.entry_bytes);
}

static struct rcoll_area *area_at(int index, int local_rank)
{
    return (struct rcoll_area *)(rcoll_segment.base + geometry.areas_offset +
                                 ((size_t)index * (size_t)rcoll_segment.local_size + (size_t)local_rank) *
                                     geometry.area_bytes);
}

/* ---- Joining and leaving ---- */

/* The lock is taken over from a holder that has died. That is safe, because the only entry that it can have
 * left half written is that of a communicator which has lost a member. */
static void lock_directory(void)
{
    atomic_int *holder = &directory()->holder;
    for (unsigned tries = 1;; tries++) {
        /* Relaxed: the exchange below confirms it. */
        int seen = atomic_load_explicit(holder, memory_order_relaxed);
        bool patient = tries % LOCK_SPINS != 0;
        bool is_open = seen == 0 || (!patient && rcoll_segment_pid(seen - 1) < 0);
        /* Acquire: pairs with unlock_directory. */
        if (is_open && atomic_compare_exchange_weak_explicit(holder, &seen, rcoll_segment.local_rank + 1,
                                                             memory_order_acquire, memory_order_relaxed))
            return;
        if (!patient)
            sched_yield();
    }
}

static void unlock_directory(void)
{
    /* Release: pairs with lock_directory. */
    atomic_store_explicit(&directory()->holder, 0, memory_order_release);
}

static enum membership membership_of(const struct entry *entry, int local_rank)
{
    /* Acquire: a rank that has left has done with the board. */
    return atomic_load_explicit(&entry->memberships[local_rank], memory_order_acquire);
}

static void set_membership(struct entry *entry, int local_rank, enum membership membership)
{
    /* Release: pairs with membership_of. */
    atomic_store_explicit(&entry->memberships[local_rank], (uint8_t)membership, memory_order_release);
}

static int find_claimed(struct rcoll_board_owner owner)
{
    for (int index = 0; index < rcoll_boards.count; index++) {
        const struct entry *entry = entry_at(index);
        if (entry->owner.context == owner.context && entry->owner.call == owner.call &&
            entry->owner.persistent == owner.persistent &&
            membership_of(entry, rcoll_segment.local_rank) == EXPECTED)
            return index;
    }
    return -1;
}

static bool is_free(const struct entry *entry)
{
    for (int local_rank = 0; local_rank < rcoll_segment.local_size; local_rank++) {
        enum membership membership = membership_of(entry, local_rank);
        bool needs_it = membership == PRESENT || (membership == EXPECTED && !entry->abandoned);
        if (needs_it && !rcoll_departures_has_ended(local_rank))
            return false;
    }
    return true;
}

/* Clears what the former members have left. If this rank dies meanwhile, the next claim does the rest. */
static void wipe(int index)
{
    const struct rcoll_board shape = {.slot_bytes = geometry.slot_bytes};
    for (int local_rank = 0; local_rank < rcoll_segment.local_size; local_rank++) {
        struct rcoll_area *area = area_at(index, local_rank);
        if (membership_of(entry_at(index), local_rank) >= PRESENT) {
            /* Relaxed: the lock publishes these. */
            atomic_store_explicit(&area->finished, 0, memory_order_relaxed);
            for (uint64_t sequence = 0; sequence < RCOLL_BOARD_SLOTS; sequence++)
                atomic_store_explicit(&rcoll_board_slot(&shape, area, sequence)->sequence, 0,
                                      memory_order_relaxed);
        }
        set_membership(entry_at(index), local_rank, NO_MEMBER);
    }
    /* Even if this rank dies, no former member may be listed under the next owner. */
    atomic_thread_fence(memory_order_release);
}

/* A program may have thousands of persistent requests, so they are kept to the upper half of the boards. */
static int claim_free(struct rcoll_board_owner owner, const int *world_ranks, int size)
{
    for (int index = owner.persistent ? (rcoll_boards.count + 1) / 2 : 0; index < rcoll_boards.count;
         index++) {
        struct entry *entry = entry_at(index);
        if (!is_free(entry))
            continue;
        wipe(index);
        entry->owner = owner;
        entry->abandoned = false;
        for (int rank = 0; rank < size; rank++)
            if (rcoll_segment.local_rank_of[world_ranks[rank]] >= 0)
                set_membership(entry, rcoll_segment.local_rank_of[world_ranks[rank]], EXPECTED);
        return index;
    }
    return -1;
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
    uint64_t hash = rcoll_mix(rcoll_mix(0, owner.context), owner.call);
    uint64_t *refusals = &directory()->refusals[owner.persistent][hash % REFUSAL_BUCKETS];
    uint64_t share = hash | 1; /* odd, so that no small multiple is 0 */
    lock_directory();
    int index = find_claimed(owner);
    if (index < 0 && *refusals == 0)
        index = claim_free(owner, world_ranks, size);
    if (index >= 0)
        set_membership(entry_at(index), rcoll_segment.local_rank, PRESENT);
    else
        *refusals += is_first_member ? share * (uint64_t)(1 - members) : share;
    unlock_directory();
    rcoll_boards.denied += index < 0 && is_first_member && !owner.persistent;
    *joined = index < 0 ? NULL : new_board(index, world_ranks, size);
    return index < 0 || *joined ? RCOLL_OK : rcoll_out_of_memory();
}

void rcoll_board_leave(struct rcoll_board *board)
{
    /* Finalize unmaps the segment before it destroys the communicators. */
    if (rcoll_segment.base)
        set_membership(entry_at(board->index), rcoll_segment.local_rank, LEFT);
    free(board);
}

void rcoll_boards_abandon(uint64_t context)
{
    if (!rcoll_segment.base)
        return;
    lock_directory();
    for (int index = 0; index < rcoll_boards.count; index++)
        entry_at(index)->abandoned |= entry_at(index)->owner.context == context;
    unlock_directory();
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
