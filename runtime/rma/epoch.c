/* Epochs: which accesses are allowed now, and the calls that open and close them.
 *
 * A start does not wait for its targets' posts, and a lock of all ranks locks only the caller's own part. The
 * first access to each target does the rest, so neither involves a rank that is never accessed. That is not
 * enough for parts that the program may use with loads and stores, which are waited for at once. */
#include "runtime/request/test_loop.h"
#include "runtime/rma/private.h"

#include <stdlib.h>

static const char *const epoch_texts[] = {
    [RCOLL_NO_EPOCH] = "no access epoch is open",        [RCOLL_FENCE_EPOCH] = "a fence has opened an epoch",
    [RCOLL_START_EPOCH] = "a start has opened an epoch", [RCOLL_LOCK_EPOCH] = "a lock is held",
    [RCOLL_LOCK_ALL_EPOCH] = "all ranks are locked",
};

static __attribute__((cold, noinline)) int refuse(const rcoll_window *window, const char *why)
{
    return rcoll_fail(RCOLL_ERR_STATE, "%s on %s", why, rcoll_window_text(window).text);
}

static __attribute__((cold, noinline)) int refuse_target(const struct rcoll_target *target, const char *why)
{
    return rcoll_fail(RCOLL_ERR_STATE, "rank %d %s on %s", target->rank, why,
                      rcoll_window_text(target->window).text);
}

static void set_epoch(rcoll_window *window, enum rcoll_epoch epoch, bool open_to_all)
{
    window->epoch = epoch;
    window->open_to_all = open_to_all;
    window->accessed = false;
}

/* A fence opens an epoch only if an access follows it. */
static int check_no_access_epoch(const rcoll_window *window)
{
    if (window->epoch == RCOLL_NO_EPOCH || (window->epoch == RCOLL_FENCE_EPOCH && !window->accessed))
        return rcoll_comm_outcome(window->comm);
    return refuse(window, epoch_texts[window->epoch]);
}

static void join_epoch(struct rcoll_target *target)
{
    if (rcoll_list_empty(&target->in_epoch))
        rcoll_list_append(&target->window->in_epoch, &target->in_epoch);
}

static void leave_epoch(struct rcoll_target *target)
{
    if (target->lock != RCOLL_NO_LOCK && target->gate == RCOLL_GATE_OPEN)
        rcoll_lock_give_up(target);
    target->lock = RCOLL_NO_LOCK;
    target->gate = RCOLL_GATE_CLOSED;
    rcoll_list_remove(&target->in_epoch);
}

static bool may_be_used_directly(const struct rcoll_target *target)
{
    return target == target->window->mine || (target->window->is_shared && target->memory);
}

/* ---- Fences ---- */

int rcoll_epoch_check_closed(const rcoll_window *window)
{
    if (window->epoch != RCOLL_NO_EPOCH && window->epoch != RCOLL_FENCE_EPOCH)
        return refuse(window, epoch_texts[window->epoch]);
    return window->exposed ? refuse(window, "a post has opened an epoch") : RCOLL_OK;
}

void rcoll_epoch_fenced(rcoll_window *window, bool opens)
{
    set_epoch(window, opens ? RCOLL_FENCE_EPOCH : RCOLL_NO_EPOCH, opens);
}

/* ---- Locks ---- */

static int take_lock(struct rcoll_target *target, enum rcoll_lock lock)
{
    join_epoch(target);
    target->lock = lock;
    rcoll_lock_acquire(target);
    return rcoll_comm_outcome(target->window->comm);
}

int rcoll_epoch_lock(struct rcoll_target *target, enum rcoll_lock lock, bool unchecked)
{
    rcoll_window *window = target->window;
    int rc = window->epoch == RCOLL_LOCK_EPOCH ? RCOLL_OK : check_no_access_epoch(window);
    if (rc < 0)
        return rc;
    if (target->gate != RCOLL_GATE_CLOSED)
        return refuse_target(target, "is locked already");
    set_epoch(window, RCOLL_LOCK_EPOCH, false);
    if (!unchecked)
        return take_lock(target, lock);
    join_epoch(target);
    target->gate = RCOLL_GATE_OPEN;
    return RCOLL_OK;
}

int rcoll_epoch_unlock(struct rcoll_target *target)
{
    rcoll_window *window = target->window;
    if (window->epoch != RCOLL_LOCK_EPOCH || target->gate == RCOLL_GATE_CLOSED)
        return refuse_target(target, "has no lock of its own to release");
    int rc = rcoll_window_flush(window, target, false);
    /* Sequentially consistent: stores must be out before whatever the program does next. Releasing a lock on
     * this host sees to that by itself. */
    if (target->lock == RCOLL_NO_LOCK || !target->control)
        atomic_thread_fence(memory_order_seq_cst);
    leave_epoch(target);
    if (rcoll_list_empty(&window->in_epoch))
        set_epoch(window, RCOLL_NO_EPOCH, false);
    return rc;
}

int rcoll_epoch_lock_all(rcoll_window *window, bool unchecked)
{
    int rc = check_no_access_epoch(window);
    if (rc < 0)
        return rc;
    set_epoch(window, RCOLL_LOCK_ALL_EPOCH, unchecked);
    if (unchecked || !window->is_shared)
        return unchecked ? RCOLL_OK : take_lock(window->mine, RCOLL_SHARED_LOCK);
    for (int rank = 0; rc == RCOLL_OK && rank < window->comm->context.size; rank++)
        if (window->targets[rank].window && may_be_used_directly(&window->targets[rank]))
            rc = take_lock(&window->targets[rank], RCOLL_SHARED_LOCK);
    return rc;
}

int rcoll_epoch_unlock_all(rcoll_window *window)
{
    if (window->epoch != RCOLL_LOCK_ALL_EPOCH)
        return refuse(window, "there is no lock of all ranks to release");
    int rc = rcoll_window_flush(window, NULL, false);
    atomic_thread_fence(memory_order_seq_cst); /* as above */
    RCOLL_EACH (target, &window->in_epoch, struct rcoll_target, in_epoch)
        leave_epoch(target);
    set_epoch(window, RCOLL_NO_EPOCH, false);
    return rc;
}

int rcoll_epoch_check_passive(const rcoll_window *window, const struct rcoll_target *target)
{
    if (window->epoch == RCOLL_LOCK_ALL_EPOCH ||
        (window->epoch == RCOLL_LOCK_EPOCH && (!target || target->gate != RCOLL_GATE_CLOSED)))
        return RCOLL_OK;
    return target ? refuse_target(target, "is not locked") : refuse(window, "no rank is locked");
}

/* ---- Post, start, complete and wait ---- */

/* Sets this rank's bit at another, after all that it has sent there. */
static void notify(struct rcoll_target *other, enum rcoll_bitmap bitmap, enum rma_verb verb)
{
    if (!other->control || (bitmap == RCOLL_COMPLETED && rma_has_messages(other))) {
        rcoll_rma_tell(other, verb, 0);
        return;
    }
    rma_set_bit(other, bitmap, other->window->comm->rank);
    rcoll_rma_wake(other);
}

/* A rank is notified once more only after it has answered, so one bit for each is enough. */
static bool take_notice(rcoll_window *window, enum rcoll_bitmap bitmap, int rank)
{
    int peer = window->comm->context.members[rank];
    /* Asked first, as a rank gives its notice before it goes. */
    bool gone = rcoll_peer_is_gone(peer);
    if (rma_has_bit(window->mine, bitmap, rank)) {
        rma_clear_bit(window->mine, bitmap, rank);
        return true;
    }
    if (gone && rcoll_list_empty(&window->backlog))
        rcoll_context_peer_gone(rcoll_window_context(window), peer);
    return false;
}

static struct rcoll_wait wait_for(const rcoll_window *window, enum rcoll_call_kind call, int rank)
{
    struct rcoll_context *context = rcoll_window_context(window);
    return rcoll_wait_on(context, call, 0, 0, context->members[rank]);
}

static bool has_posted(void *subject)
{
    struct rcoll_target *target = subject;
    if (target->gate == RCOLL_GATE_AWAITS_POST && take_notice(target->window, RCOLL_POSTED, target->rank))
        target->gate = RCOLL_GATE_OPEN;
    return target->gate != RCOLL_GATE_AWAITS_POST || target->window->comm->context.revoked;
}

static struct rcoll_wait describe_start(void *subject)
{
    const struct rcoll_target *target = subject;
    return wait_for(target->window, RCOLL_CALL_START, target->rank);
}

static void await_post(struct rcoll_target *target)
{
    if (!has_posted(target))
        rcoll_wait_until(has_posted, describe_start, target);
}

int rcoll_epoch_post(rcoll_window *window, const int *ranks, int count, bool unchecked)
{
    if (window->exposed)
        return refuse(window, "a post has opened an epoch already");
    if (window->epoch == RCOLL_FENCE_EPOCH && window->accessed)
        return refuse(window, epoch_texts[RCOLL_FENCE_EPOCH]);
    if (count > window->origin_room) {
        int *origins = reallocarray(window->origins, (size_t)count, sizeof *origins);
        if (!origins)
            return rcoll_out_of_memory();
        window->origins = origins;
        window->origin_room = count;
    }
    if (window->epoch == RCOLL_FENCE_EPOCH)
        set_epoch(window, RCOLL_NO_EPOCH, false);
    window->exposed = true;
    window->awaited = count;
    for (int i = 0; i < count; i++) {
        window->origins[i] = ranks[i];
        if (!unchecked)
            notify(rcoll_target_of(window, ranks[i]), RCOLL_POSTED, RMA_POSTED);
    }
    return rcoll_comm_outcome(window->comm);
}

int rcoll_epoch_start(rcoll_window *window, const int *ranks, int count, bool unchecked)
{
    int rc = check_no_access_epoch(window);
    if (rc < 0)
        return rc;
    set_epoch(window, RCOLL_START_EPOCH, false);
    for (int i = 0; i < count; i++) {
        struct rcoll_target *target = rcoll_target_of(window, ranks[i]);
        join_epoch(target);
        target->gate = unchecked ? RCOLL_GATE_OPEN : RCOLL_GATE_AWAITS_POST;
        if (target != window->mine && may_be_used_directly(target))
            await_post(target);
    }
    return rcoll_comm_outcome(window->comm);
}

int rcoll_epoch_complete(rcoll_window *window)
{
    if (window->epoch != RCOLL_START_EPOCH)
        return refuse(window, "no start has opened an epoch");
    /* The notice follows the accesses, so they need no flush, except to hear whether any was refused. */
    int rc = rcoll_window_flush(window, NULL, window->kind != RCOLL_WINDOW_DYNAMIC);
    /* Those that have posted are told first, as they may be what the others are waiting for. */
    for (int waits = 0; waits <= 1; waits++)
        RCOLL_EACH (target, &window->in_epoch, struct rcoll_target, in_epoch) {
            if (waits)
                await_post(target);
            if (!has_posted(target))
                continue;
            notify(target, RCOLL_COMPLETED, RMA_COMPLETED);
            leave_epoch(target);
        }
    set_epoch(window, RCOLL_NO_EPOCH, false);
    return rc < 0 ? rc : rcoll_comm_outcome(window->comm);
}

static bool have_completed(void *subject)
{
    rcoll_window *window = subject;
    while (window->awaited > 0 && take_notice(window, RCOLL_COMPLETED, window->origins[window->awaited - 1]))
        window->awaited--;
    return window->awaited == 0 || window->comm->context.revoked;
}

static struct rcoll_wait describe_exposure(void *subject)
{
    const rcoll_window *window = subject;
    return wait_for(window, RCOLL_CALL_EXPOSURE, window->origins[window->awaited - 1]);
}

int rcoll_epoch_wait(rcoll_window *window, bool *done)
{
    if (!window->exposed)
        return refuse(window, "no post has opened an epoch");
    if (done && !have_completed(window))
        rcoll_poll();
    else if (!have_completed(window))
        rcoll_wait_until(have_completed, describe_exposure, window);
    window->exposed = !have_completed(window);
    if (window->exposed)
        rcoll_tested_in_vain(describe_exposure, window, false);
    else
        rcoll_end_test_loop();
    if (done)
        *done = !window->exposed;
    return rcoll_comm_outcome(window->comm);
}

/* ---- The first access to a target ---- */

int rcoll_epoch_open_gate(struct rcoll_target *target)
{
    rcoll_window *window = target->window;
    if (window->epoch == RCOLL_LOCK_ALL_EPOCH)
        return take_lock(target, RCOLL_SHARED_LOCK);
    if (target->gate == RCOLL_GATE_AWAITS_POST) {
        await_post(target);
        return rcoll_comm_outcome(window->comm);
    }
    if (window->epoch == RCOLL_NO_EPOCH)
        return refuse_target(target, "cannot be accessed, as no fence, start or lock has opened an epoch");
    return refuse_target(target, window->epoch == RCOLL_START_EPOCH
                                     ? "cannot be accessed, as it is not in the group that was started"
                                     : "cannot be accessed, as it is not among the ranks that are locked");
}
