/* The calls that open and close the epochs of a window, and flushes. */
#include "api/native/api.h"

#include "collectives/exec/submit.h"
#include "runtime/rma/window.h"

/* A poll costs more than an access to a mapped part, so not every synchronisation makes one. */
enum { SYNCS_PER_POLL = 32 };

static int check_window(const rcoll_window *window)
{
    return rcoll_check_handle(window, "window");
}

static inline int check_target(const rcoll_window *window, int target)
{
    int rc = check_window(window);
    return rc < 0 || target == RCOLL_ALL_RANKS ? rc : rcoll_check_rank(window->comm, "target", target);
}

static struct rcoll_target *target_or_all(rcoll_window *window, int target)
{
    return target == RCOLL_ALL_RANKS ? NULL : rcoll_target_of(window, target);
}

/* Takes the lock, and records the call. */
static inline struct rcoll_event *begin(const rcoll_window *window, enum rcoll_call_kind call, int target,
                                        bool detail)
{
    const struct rcoll_context *context = rcoll_window_context(window);
    rcoll_enter();
    rcoll_record_call_on(context, call, detail, call == RCOLL_CALL_LOCK ? RCOLL_NOBODY : 0,
                         target == RCOLL_ALL_RANKS ? RCOLL_NOBODY : context->members[target]);
    return rcoll_event_begin(RCOLL_EVENT_CALL);
}

static RCOLL_OUT_OF_LINE void serve_others(void)
{
    rcoll_poll();
}

/* A program may poll a window in a loop of calls that never wait. It must still serve the other ranks, and on
 * a crowded host let them run. */
static inline int end(rcoll_window *window, struct rcoll_event *event, int result)
{
    if (++window->syncs % SYNCS_PER_POLL == 0 && result == RCOLL_OK)
        serve_others();
    rcoll_event_end(event);
    return rcoll_leave(result);
}

/* Sequentially consistent: stores to mapped parts must be out before whatever the program does next. */
static inline void memory_barrier(void)
{
    atomic_thread_fence(memory_order_seq_cst);
}

/* ---- Flushes ---- */

static int flush(rcoll_window *window, int target)
{
    struct rcoll_event *event = begin(window, RCOLL_CALL_FLUSH, target, false);
    /* With nothing to wait for, this is the only chance to notice that a target on this host has died. */
    if (rcoll_list_empty(&window->fragments))
        rcoll_poll();
    int rc = rcoll_window_flush(window, target_or_all(window, target), false);
    memory_barrier();
    rcoll_event_end(event);
    return rcoll_leave(rc);
}

int rcoll_flush(int to, rcoll_window *window)
{
    int rc = check_window(window);
    if (rc == RCOLL_OK)
        rc = rcoll_check_rank(window->comm, "target", to);
    return rc < 0 ? rc : flush(window, to);
}

int rcoll_flush_all(rcoll_window *window)
{
    int rc = check_window(window);
    return rc < 0 ? rc : flush(window, RCOLL_ALL_RANKS);
}

RCOLL_HOT_PATH int rcoll_window_complete_accesses(int target, bool locally, rcoll_window *window)
{
    int rc = check_target(window, target);
    if (rc != RCOLL_OK)
        return rc;
    /* Recording the call would cost as much as the rest of a flush that has nothing to wait for. */
    struct rcoll_event *event = NULL;
    if (rcoll_trace)
        event = begin(window, RCOLL_CALL_FLUSH, target, false);
    else
        rcoll_enter();
    struct rcoll_target *flushed = target_or_all(window, target);
    rc = rcoll_epoch_check_passive(window, flushed);
    if (rc == RCOLL_OK)
        rc = rcoll_window_flush(window, flushed, locally);
    if (!locally && window->stored) {
        window->stored = false;
        memory_barrier();
    }
    return end(window, event, rc);
}

int rcoll_window_sync(rcoll_window *window)
{
    int rc = check_window(window);
    if (rc < 0)
        return rc;
    rcoll_enter();
    memory_barrier();
    return end(window, NULL, rcoll_comm_outcome(window->comm));
}

/* ---- Fences ---- */

/* Each rank completes its own accesses, so the barrier is all that involves ranks it did not access. */
int rcoll_window_fence(bool opens_epoch, rcoll_window *window)
{
    int rc = check_window(window);
    if (rc < 0)
        return rc;
    rcoll_enter();
    rc = rcoll_epoch_check_closed(window);
    if (rc < 0)
        return rcoll_leave(rc);
    /* The others must not be left waiting because a target has refused an access of this rank. */
    int flushed = rcoll_window_flush(window, NULL, false);
    rc = rcoll_collective_submit(&(rcoll_call){.collective = RCOLL_BARRIER}, RCOLL_LABEL_WINDOW_FENCE,
                                 window->comm, RCOLL_BLOCKING, NULL);
    rcoll_epoch_fenced(window, opens_epoch);
    return rcoll_leave(rc < 0 ? rc : flushed);
}

/* ---- Locks ---- */

RCOLL_HOT_PATH int rcoll_window_lock(int target, bool exclusive, bool unchecked, rcoll_window *window)
{
    int rc = check_target(window, target);
    if (rc == RCOLL_OK && exclusive && target == RCOLL_ALL_RANKS)
        rc = rcoll_fail(RCOLL_ERR_ARGUMENT, "a lock of all ranks cannot be exclusive");
    if (rc < 0)
        return rc;
    struct rcoll_event *event = begin(window, RCOLL_CALL_LOCK, target, exclusive);
    if (target == RCOLL_ALL_RANKS)
        rc = rcoll_epoch_lock_all(window, unchecked);
    else
        rc = rcoll_epoch_lock(rcoll_target_of(window, target),
                              exclusive ? RCOLL_EXCLUSIVE_LOCK : RCOLL_SHARED_LOCK, unchecked);
    rcoll_event_end(event);
    return rcoll_leave(rc);
}

RCOLL_HOT_PATH int rcoll_window_unlock(int target, rcoll_window *window)
{
    int rc = check_target(window, target);
    if (rc < 0)
        return rc;
    struct rcoll_event *event = begin(window, RCOLL_CALL_UNLOCK, target, false);
    return end(window, event,
               target == RCOLL_ALL_RANKS ? rcoll_epoch_unlock_all(window)
                                         : rcoll_epoch_unlock(rcoll_target_of(window, target)));
}

/* ---- Post, start, complete and wait ---- */

static int check_ranks(const rcoll_window *window, const int *ranks, int count)
{
    int rc = check_window(window);
    if (rc == RCOLL_OK && count < 0)
        rc = rcoll_fail(RCOLL_ERR_ARGUMENT, "the count is %d, but must not be negative", count);
    if (rc == RCOLL_OK && count > 0)
        rc = rcoll_check_given(ranks, "ranks");
    for (int i = 0; rc == RCOLL_OK && i < count; i++)
        rc = rcoll_check_rank(window->comm, "rank", ranks[i]);
    return rc;
}

int rcoll_window_post(const int *ranks, int count, bool unchecked, rcoll_window *window)
{
    int rc = check_ranks(window, ranks, count);
    if (rc < 0)
        return rc;
    struct rcoll_event *event = begin(window, RCOLL_CALL_POST, RCOLL_ALL_RANKS, false);
    return end(window, event, rcoll_epoch_post(window, ranks, count, unchecked));
}

int rcoll_window_start(const int *ranks, int count, bool unchecked, rcoll_window *window)
{
    int rc = check_ranks(window, ranks, count);
    if (rc < 0)
        return rc;
    struct rcoll_event *event = begin(window, RCOLL_CALL_START, RCOLL_ALL_RANKS, false);
    return end(window, event, rcoll_epoch_start(window, ranks, count, unchecked));
}

int rcoll_window_complete(rcoll_window *window)
{
    int rc = check_window(window);
    if (rc < 0)
        return rc;
    struct rcoll_event *event = begin(window, RCOLL_CALL_COMPLETE, RCOLL_ALL_RANKS, false);
    return end(window, event, rcoll_epoch_complete(window));
}

int rcoll_window_wait(rcoll_window *window, bool *done)
{
    int rc = check_window(window);
    if (rc < 0)
        return rc;
    /* A test is not recorded, or a loop of them would not count as a wait. */
    struct rcoll_event *event = NULL;
    if (done)
        rcoll_enter();
    else
        event = begin(window, RCOLL_CALL_EXPOSURE, RCOLL_ALL_RANKS, false);
    return end(window, event, rcoll_epoch_wait(window, done));
}
