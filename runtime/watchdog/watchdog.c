#include "runtime/watchdog/watchdog.h"

#include "runtime/base/clock.h"
#include "runtime/base/numbers.h"
#include "runtime/base/settings.h"
#include "runtime/comm/comm.h"
#include "runtime/message/progress.h"
#include "runtime/status/text.h"
#include "runtime/watchdog/query.h"
#include "runtime/watchdog/stack.h"

#include <stdlib.h>

/* A failed call ends only when its peers have answered its requests to send (RTS). A peer that has not
 * answered after this long is disconnected. */
#define DISCONNECT_AFTER RCOLL_SECOND

/* The record has room for one wait. With several threads, it holds the oldest. */
static void publish(const struct rcoll_wait_timer *timer, const struct rcoll_wait *wait, int64_t now)
{
    struct rcoll_record *record = rcoll_record;
    bool another_is_older = record->wait.since && record->wait.since < timer->since && !record->wait.polling;
    if (another_is_older || timer->since == now || record->phase == RCOLL_IN_INIT)
        return;
    record->wait.call = wait->call;
    record->wait.since = timer->since;
    record->wait.peer = wait->peer;
    record->wait.polling = timer->polling;
    record->wait.polled_at = now;
    record->wait.polled_calls = record->calls;
}

static void print_stall_notice(struct rcoll_wait_timer *timer, int64_t now)
{
    if (rcoll_last_stall_notice() >= timer->since)
        return;
    const struct rcoll_snapshot *snapshot =
        rcoll_status_query(true, timer->since + rcoll_settings.stall_after, now);
    timer->querying = !snapshot;
    if (!snapshot)
        return;
    /* A rank that joins a stall late does not announce it again. */
    int oldest = rcoll_snapshot_oldest(snapshot);
    bool is_new = oldest >= 0 && now - snapshot->records[oldest].waited > rcoll_last_stall_notice();
    rcoll_set_last_stall_notice(now);
    if (!is_new)
        return;
    char *text = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&text, &length);
    if (stream) {
        rcoll_snapshot_print(snapshot, false, stream);
        fclose(stream);
        fprintf(stderr, "rcoll: stall: %s", text);
    }
    free(text);
}

static void disconnect(int peer)
{
    rcoll_peer_disconnect(peer, "was cut off for outlasting RCOLL_TIMEOUT");
}

/* The timeout that the program has set for the wait's communicator, or 0. */
static int64_t own_timeout(const struct rcoll_wait *wait)
{
    const struct rcoll_context *context =
        wait->context ? wait->context : rcoll_context_find(RCOLL_WORLD_CONTEXT);
    return context ? context->timeout : 0;
}

static int64_t timeout_of(const struct rcoll_wait *wait)
{
    return own_timeout(wait) ? own_timeout(wait) : rcoll_settings.timeout;
}

/* Says which rank holds up a wait that has timed out. Returns false if that is not known yet. */
static bool name_culprit(struct rcoll_wait_timer *timer, const struct rcoll_wait *wait, int64_t now,
                         char culprit[RCOLL_MESSAGE_BYTES])
{
    /* Only one rank of a large job looks for the culprit. That rank's failure usually ends this wait too. */
    int64_t elsewhere = rcoll_status_timeout_elsewhere(now);
    if (elsewhere) {
        snprintf(culprit, RCOLL_MESSAGE_BYTES, "the first rank to time out says who is holding the job up");
        if (wait->peer >= 0)
            snprintf(culprit, RCOLL_MESSAGE_BYTES, "it waits for rank %d on %s", wait->peer,
                     rcoll_hostname(wait->peer));
        return elsewhere > RCOLL_REPORT_TIME;
    }
    const struct rcoll_snapshot *snapshot = rcoll_status_query(false, timer->since + timeout_of(wait), now);
    timer->querying |= !snapshot;
    FILE *stream = snapshot ? fmemopen(culprit, RCOLL_MESSAGE_BYTES - 1, "w") : NULL;
    if (stream) {
        rcoll_snapshot_print_culprit(snapshot, rcoll_job.rank, stream);
        fclose(stream);
    }
    return snapshot != NULL;
}

static void time_out(struct rcoll_wait_timer *timer, const struct rcoll_wait *wait, int64_t now)
{
    /* No revocation ends an agreement, and the rank that would be killed may itself be waiting. */
    if (rcoll_job.survives && (wait->call.kind == RCOLL_CALL_AGREE || wait->call.kind == RCOLL_CALL_SHRINK))
        return;
    if (timer->failed_at || (wait->context && wait->context->revoked)) {
        if (!timer->failed_at)
            timer->failed_at = now;
        if (now - timer->failed_at > DISCONNECT_AFTER && wait->peer >= 0)
            disconnect(wait->peer);
        return;
    }
    char culprit[RCOLL_MESSAGE_BYTES] = "";
    if (!name_culprit(timer, wait, now, culprit))
        return;
    rcoll_fail(0, "rank %d timed out after %g s%s in %s; %s", rcoll_job.rank,
               (double)timeout_of(wait) / RCOLL_SECOND, own_timeout(wait) ? "" : rcoll_timeout_origin,
               rcoll_call_text(&wait->call).text, culprit);
    timer->failed_at = now;
    if (wait->context) {
        rcoll_context_revoke(wait->context, RCOLL_ERR_TIMEOUT);
        return;
    }
    /* This is finalize, which has no more use for any peer. */
    rcoll_note_unreported(RCOLL_ERR_TIMEOUT, rcoll_error_message());
    RCOLL_EACH (context, &rcoll_contexts, struct rcoll_context, link)
        rcoll_context_revoke(context, RCOLL_ERR_TIMEOUT);
    for (int peer = 0; peer < rcoll_job.size; peer++)
        disconnect(peer);
}

static bool has_lasted(const struct rcoll_wait_timer *timer, int64_t limit, int64_t now)
{
    return limit > 0 && now - timer->since >= limit + rcoll_status_query_delay();
}

/* Every rank that waits for a straggler asks it, and each query wakes its progress thread. So the queries of
 * a long wait come further and further apart. */
static int64_t history_query_interval(const struct rcoll_wait_timer *timer)
{
    size_t interval = (size_t)(timer->asked_at > timer->since ? timer->asked_at - timer->since : 0) * 4;
    return (int64_t)rcoll_min(rcoll_max(interval, RCOLL_SECOND), 60 * RCOLL_SECOND);
}

static void check_wait(struct rcoll_wait_timer *timer, const struct rcoll_wait *wait, int64_t now)
{
    timer->querying = false;
    publish(timer, wait, now);
    rcoll_context_watch_peer(wait->context, wait->peer);
    if (now - timer->asked_at >= history_query_interval(timer)) {
        timer->asked_at = now;
        rcoll_context_ask_if_revoked(wait->context, wait->peer);
        if (wait->call.kind == RCOLL_CALL_COLLECTIVE)
            rcoll_comm_stalled(rcoll_comm_of(wait->context), wait->peer);
    }
    if (has_lasted(timer, rcoll_record->stall_after, now) && !rcoll_launcher_watches)
        print_stall_notice(timer, now);
    /* A program may legitimately poll with a probe for ever, so that never times out. Nor does a task,
     * which no peer holds up and only its owner can end. */
    if (has_lasted(timer, timeout_of(wait), now) && wait->call.kind != RCOLL_CALL_TASK &&
        !(timer->polling && wait->call.kind == RCOLL_CALL_PROBE))
        time_out(timer, wait, now);
}

void rcoll_watchdog_open(void)
{
    if (rcoll_settings.backtrace)
        rcoll_print_stack_on_crash();
    rcoll_status_query_open();
    rcoll_progress_state.look = check_wait;
}

void rcoll_watchdog_close(void)
{
    rcoll_status_query_close();
}
