/* The locks of a part. They are words in its control block, which name their holders. A rank of the same host
 * takes them itself. For any other the owner does so, and queues it while it cannot.
 *
 *     origin                          target
 *       -- LOCK: shared or exclusive ---->
 *       -- LOCK_INSIST ------------------>   now and then, while it waits
 *       <- LOCK_HOLDER --------------------   for stall notices
 *       <- LOCK_GRANTED -------------------
 *       -- UNLOCK ----------------------->
 *                                            <- LOCK_RELEASED, from a neighbour that has seen a queue
 *
 * A reader sets its bit and then looks for a writer, and a writer does the reverse; whoever sees the other
 * steps back. A new reader lets waiting writers go first, or readers that poll would starve them. It does so
 * only for a while, as a present reader may be waiting for the new one.
 *
 * The owner's queue and the ranks of its host take turns. Each side sees its own releases first, and would
 * otherwise keep the lock among itself for ever. */
#include "runtime/rma/private.h"

#include <sched.h>

#define LOCAL_PATIENCE RCOLL_MILLISECOND
#define REMOTE_PATIENCE (20 * RCOLL_MILLISECOND)
#define HOLDER_QUERY_INTERVAL RCOLL_SECOND

/* The lowest rank in a bitmap from `first`, or RCOLL_NOBODY. */
static int next_in(const struct rcoll_target *part, enum rcoll_bitmap bitmap, int first)
{
    const _Atomic uint64_t *words = rma_bitmap(part, bitmap);
    for (int rank = first; rank < part->window->comm->context.size; rank = (rank | 63) + 1) {
        uint64_t bits = atomic_load(&words[rank / 64]) >> rank % 64;
        if (bits)
            return rank + __builtin_ctzll(bits);
    }
    return RCOLL_NOBODY;
}

/* A rank that keeps this lock from being taken, or RCOLL_NOBODY. */
static int holder_against(const struct rcoll_target *part, enum rcoll_lock lock)
{
    int writer = atomic_load(&part->control->exclusive) - 1;
    return writer >= 0 || lock == RCOLL_SHARED_LOCK ? writer : next_in(part, RCOLL_SHARERS, 0);
}

RCOLL_OUT_OF_LINE void rcoll_lock_wake_waiters(const struct rcoll_target *part)
{
    for (int rank = 0; (rank = next_in(part, RCOLL_WAITERS, rank)) >= 0; rank++)
        rcoll_rma_wake(&part->window->targets[rank]);
}

static int peer_of(const struct rcoll_target *target, int rank)
{
    return rank < 0 ? RCOLL_NOBODY : target->window->comm->context.members[rank];
}

/* A rank that has finalized releases nothing more. */
static RCOLL_OUT_OF_LINE void fail_if_holder_is_gone(const struct rcoll_target *target, int holder)
{
    if (holder >= 0 && rcoll_peer_is_gone(peer_of(target, holder)))
        rcoll_context_revoke(rcoll_window_context(target->window), rcoll_peer_error(peer_of(target, holder)));
}

static void grant_queued(rcoll_window *window);

static void release(struct rcoll_target *part, int rank, enum rcoll_lock lock)
{
    bool by_neighbour = part->window->targets[rank].control;
    if (atomic_load(&part->control->neighbours_turn) == by_neighbour)
        atomic_store(&part->control->neighbours_turn, !by_neighbour);
    if (lock == RCOLL_EXCLUSIVE_LOCK)
        atomic_store(&part->control->exclusive, 0);
    else
        rma_clear_bit(part, RCOLL_SHARERS, rank);
    if (atomic_load(&part->control->waiting))
        rcoll_lock_wake_waiters(part);
    if (!atomic_load(&part->control->queued))
        return;
    if (part == part->window->mine)
        grant_queued(part->window);
    else
        rcoll_rma_tell(part, RMA_LOCK_RELEASED, 0);
}

static bool try_lock(struct rcoll_target *part, int rank, enum rcoll_lock lock)
{
    if (holder_against(part, lock) >= 0)
        return false;
    if (lock == RCOLL_SHARED_LOCK)
        rma_set_bit(part, RCOLL_SHARERS, rank);
    else if (!atomic_compare_exchange_strong(&part->control->exclusive, &(int32_t){0}, rank + 1))
        return false;
    if (lock == RCOLL_SHARED_LOCK ? !atomic_load(&part->control->exclusive)
                                  : next_in(part, RCOLL_SHARERS, 0) < 0)
        return true;
    release(part, rank, lock);
    return false;
}

/* ---- The owner, for ranks of other hosts ---- */

static void count_queued(const struct rcoll_target *origin, int change)
{
    struct rcoll_control *control = origin->window->mine->control;
    atomic_fetch_add(&control->queued, change);
    if (origin->wanted_lock == RCOLL_EXCLUSIVE_LOCK)
        atomic_fetch_add(&control->queued_writers, change);
}

/* If a writer is passed over here, or a try steps back, that is for a rank of this host, whose release leads
 * here again. */
static RCOLL_OUT_OF_LINE void grant_queued(rcoll_window *window)
{
    const struct rcoll_control *control = window->mine->control;
    if (window->granting)
        return;
    window->granting = true;
    bool behind_writer = atomic_load(&control->waiting_writers);
    bool behind_neighbour =
        atomic_load(&control->neighbours_turn) && (behind_writer || atomic_load(&control->waiting_readers));
    RCOLL_EACH (origin, &window->lock_queue, struct rcoll_target, queued) {
        bool writes = origin->wanted_lock == RCOLL_EXCLUSIVE_LOCK;
        if (atomic_load(&control->exclusive))
            break;
        if ((writes ? !behind_neighbour : origin->insists || !behind_writer) &&
            try_lock(window->mine, origin->rank, origin->wanted_lock)) {
            rcoll_list_remove(&origin->queued);
            count_queued(origin, -1);
            rcoll_rma_tell(origin, RMA_LOCK_GRANTED, 0);
        }
        behind_writer |= writes;
    }
    window->granting = false;
}

static void release_for(const struct rcoll_target *origin)
{
    struct rcoll_target *mine = origin->window->mine;
    bool writes = atomic_load(&mine->control->exclusive) == origin->rank + 1;
    release(mine, origin->rank, writes ? RCOLL_EXCLUSIVE_LOCK : RCOLL_SHARED_LOCK);
}

static void on_insisting(struct rcoll_target *origin)
{
    rcoll_window *window = origin->window;
    int holder = holder_against(window->mine, origin->wanted_lock);
    fail_if_holder_is_gone(origin, holder);
    rcoll_rma_tell(origin, RMA_LOCK_HOLDER, (uint64_t)holder + 1);
    bool is_news = !origin->insists && origin->wanted_lock == RCOLL_SHARED_LOCK;
    origin->insists = true;
    if (is_news)
        grant_queued(window);
}

void rcoll_lock_on_message(struct rcoll_target *sender, const struct rcoll_envelope *header)
{
    rcoll_window *window = sender->window;
    bool is_queued = !rcoll_list_empty(&sender->queued);
    if (header->tag == RMA_LOCK && !is_queued) {
        sender->wanted_lock = header->offset == RCOLL_SHARED_LOCK ? RCOLL_SHARED_LOCK : RCOLL_EXCLUSIVE_LOCK;
        sender->insists = false;
        rcoll_list_append(&window->lock_queue, &sender->queued);
        count_queued(sender, 1);
        grant_queued(window);
    } else if (header->tag == RMA_LOCK_INSIST && is_queued) {
        on_insisting(sender);
    } else if (header->tag == RMA_LOCK_HOLDER && header->offset <= (uint64_t)window->comm->context.size) {
        sender->holder = (int)header->offset - 1;
    } else if (header->tag == RMA_LOCK_GRANTED && sender->gate == RCOLL_GATE_AWAITS_LOCK) {
        sender->gate = RCOLL_GATE_OPEN;
    } else if (header->tag == RMA_UNLOCK) {
        release_for(sender);
    } else if (header->tag == RMA_LOCK_RELEASED) {
        grant_queued(window);
    }
}

/* ---- The origin ---- */

struct lock_wait {
    struct rcoll_target *target;
    int64_t insist_at;
};

static struct rcoll_wait describe(void *subject)
{
    const struct rcoll_target *target = ((struct lock_wait *)subject)->target;
    struct rcoll_context *context = rcoll_window_context(target->window);
    int holder = peer_of(target, target->holder);
    bool exclusive = target->lock == RCOLL_EXCLUSIVE_LOCK;
    return (struct rcoll_wait){rcoll_call_on(context, RCOLL_CALL_LOCK, exclusive, holder, target->peer),
                               context, holder >= 0 ? holder : target->peer};
}

static bool is_over(const struct rcoll_target *target)
{
    return target->gate != RCOLL_GATE_AWAITS_LOCK || target->window->comm->context.revoked;
}

static bool is_granted(void *subject)
{
    struct lock_wait *wait = subject;
    struct rcoll_target *target = wait->target;
    if (!is_over(target) && rcoll_coarse_now() >= wait->insist_at) {
        wait->insist_at = rcoll_coarse_now() + HOLDER_QUERY_INTERVAL;
        rcoll_rma_tell(target, RMA_LOCK_INSIST, 0);
    }
    if (!is_over(target) && !rcoll_peer_is_connected(target->peer))
        rcoll_context_peer_gone(rcoll_window_context(target->window), target->peer);
    return is_over(target);
}

static bool should_give_way(const struct rcoll_control *control, enum rcoll_lock lock)
{
    if (lock == RCOLL_SHARED_LOCK && atomic_load(&control->waiting_writers))
        return true;
    return atomic_load(lock == RCOLL_SHARED_LOCK ? &control->queued_writers : &control->queued) &&
           !atomic_load(&control->neighbours_turn);
}

static bool is_taken(void *subject)
{
    const struct lock_wait *wait = subject;
    struct rcoll_target *target = wait->target;
    if (is_over(target))
        return true;
    if (should_give_way(target->control, target->lock) && rcoll_now() < wait->insist_at)
        return false;
    if (try_lock(target, target->window->comm->rank, target->lock)) {
        target->gate = RCOLL_GATE_OPEN;
        return true;
    }
    target->holder = holder_against(target, target->lock);
    /* The UNLOCK of a rank on another host may arrive after the news that it has finalized. */
    if (target->holder >= 0 &&
        (target == target->window->mine || target->window->targets[target->holder].control))
        fail_if_holder_is_gone(target, target->holder);
    return is_over(target);
}

/* Several threads of a rank may wait at once, so its bit stays until the last has done. RCOLL_NO_LOCK
 * stands for the accumulate lock. */
static void count_waiter(struct rcoll_target *part, int change, enum rcoll_lock lock)
{
    int rank = part->window->comm->rank;
    part->waiting_threads += change;
    if (part->waiting_threads > 0)
        rma_set_bit(part, RCOLL_WAITERS, rank);
    else
        rma_clear_bit(part, RCOLL_WAITERS, rank);
    atomic_fetch_add(&part->control->waiting, change);
    if (lock == RCOLL_EXCLUSIVE_LOCK)
        atomic_fetch_add(&part->control->waiting_writers, change);
    else if (lock == RCOLL_SHARED_LOCK)
        atomic_fetch_add(&part->control->waiting_readers, change);
}

void rcoll_lock_acquire(struct rcoll_target *target)
{
    const struct rcoll_control *control = target->control;
    bool is_first = target->gate != RCOLL_GATE_AWAITS_LOCK; /* of this rank's threads */
    target->gate = RCOLL_GATE_AWAITS_LOCK;
    target->holder = RCOLL_NOBODY;
    if (!control) {
        if (is_first)
            rcoll_rma_tell(target, RMA_LOCK, target->lock);
        rcoll_wait_until(is_granted, describe,
                         &(struct lock_wait){target, rcoll_coarse_now() + REMOTE_PATIENCE});
        return;
    }
    /* A rank that locks in a loop would otherwise win every time against those that it has just woken. */
    if (atomic_load(&control->waiting) || atomic_load(&control->queued))
        sched_yield();
    else if (is_taken(&(struct lock_wait){target, 0}))
        return;
    enum rcoll_lock lock = target->lock;
    count_waiter(target, 1, lock);
    rcoll_wait_until(is_taken, describe, &(struct lock_wait){target, rcoll_now() + LOCAL_PATIENCE});
    count_waiter(target, -1, lock);
}

void rcoll_lock_give_up(struct rcoll_target *target)
{
    if (target->control)
        release(target, target->window->comm->rank, target->lock);
    else
        rcoll_rma_tell(target, RMA_UNLOCK, 0);
}

/* ---- The accumulate lock, which is held for one piece at a time ---- */

static bool is_worth_a_try(void *subject)
{
    const struct rcoll_target *part = ((struct rcoll_operation *)subject)->target;
    return atomic_load(&part->control->accumulating) <= 0 || part->window->comm->context.revoked;
}

static struct rcoll_wait describe_accumulate(void *subject)
{
    const struct rcoll_target *part = ((struct rcoll_operation *)subject)->target;
    struct rcoll_wait wait = rcoll_operation_describe(subject);
    wait.peer = peer_of(part, atomic_load(&part->control->accumulating) - 1);
    return wait;
}

/* Looking less and less often leaves the lock's cache line with its holder. */
bool rcoll_accumulate_lock_await(const struct rcoll_operation *operation)
{
    enum { FIRST_PAUSES = 8 };
    struct rcoll_target *part = operation->target;
    for (int pauses = FIRST_PAUSES;; pauses = pauses < RMA_MOST_PAUSES ? 2 * pauses : FIRST_PAUSES) {
        rma_pause(pauses);
        /* A holder that copies across takes microseconds, and sends messages instead once it sees a wait. */
        if ((pauses == RMA_MOST_PAUSES || part->window->is_copied_to) && !is_worth_a_try((void *)operation)) {
            count_waiter(part, 1, RCOLL_NO_LOCK);
            rcoll_wait_until(is_worth_a_try, describe_accumulate, (void *)operation);
            count_waiter(part, -1, RCOLL_NO_LOCK);
        }
        int32_t holder = atomic_load(&part->control->accumulating);
        if (holder == RCOLL_HELD_BY_CARD || part->window->comm->context.revoked)
            return false;
        if (holder == 0 && rma_try_accumulate_lock(part, part->window->comm->rank + 1))
            return true;
    }
}
