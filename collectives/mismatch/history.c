#include "collectives/mismatch/history.h"

#include "runtime/base/clock.h"
#include "runtime/message/active.h"
#include "runtime/message/progress.h"

#include <search.h>
#include <stdlib.h>
#include <unistd.h>

/* How long a tentative revocation waits for the suspected peer's history, before it is confirmed as is. */
#define REPLY_TIME (2 * RCOLL_SECOND)

/* Each rank compares its own final history with that of the rank before it. This holds whichever of the two
 * came first, until the other comes. */
struct final_history {
    uint64_t context;
    int peer;
    struct rcoll_history history;
};

static struct {
    void *finals;  /* a search tree, by context */
    bool *queried; /* by peer: it has yet to reply. NULL until the first query. */
} state;

static int by_context(const void *first, const void *second)
{
    uint64_t a = *(const uint64_t *)first;
    uint64_t b = *(const uint64_t *)second;
    return (a > b) - (a < b);
}

static struct final_history *find_final(uint64_t context)
{
    struct final_history **found = (struct final_history **)tfind(&context, &state.finals, by_context);
    return found ? *found : NULL;
}

static void send_history(int peer, enum rcoll_kind kind, uint64_t context,
                         const struct rcoll_history *history)
{
    rcoll_active_send(peer, &(struct rcoll_envelope){.kind = kind, .context = context}, history,
                      history ? sizeof *history : 0);
}

/* NULL if the sender had none for that communicator. */
static const struct rcoll_history *history_in(const struct rcoll_active_message *message)
{
    return message->bytes == sizeof(struct rcoll_history) ? message->data : NULL;
}

static int next_in_ring(const rcoll_comm *comm)
{
    return comm->context.members[(comm->rank + 1) % comm->context.size];
}

struct rcoll_call_record rcoll_latest_collective(const rcoll_comm *comm)
{
    const struct rcoll_history *history = rcoll_history_of(comm);
    const struct rcoll_history_entry *entry = &history->entries[history->calls % RCOLL_HISTORY_ENTRIES];
    return rcoll_call_on(&comm->context, RCOLL_CALL_COLLECTIVE, entry->signature,
                         (int32_t)(history->calls & INT32_MAX), entry->root);
}

/* ---- Queries and replies ---- */

/* Queries must not pile up at a rank that computes for hours. */
static void query_once(const rcoll_comm *comm, int peer)
{
    if (!state.queried)
        state.queried = calloc((size_t)rcoll_job.size, sizeof *state.queried);
    if (!state.queried || peer < 0 || peer == rcoll_job.rank || state.queried[peer])
        return;
    state.queried[peer] = true;
    send_history(peer, RCOLL_KIND_HISTORY_QUERY, comm->context.id, rcoll_history_of(comm));
}

void rcoll_history_query(rcoll_comm *comm, int peer)
{
    const struct final_history *final = find_final(comm->context.id);
    if (final && rcoll_histories_differ(final->context, rcoll_history_of(comm), final->peer, &final->history))
        rcoll_context_revoke(&comm->context, RCOLL_ERR_MISMATCH);
    query_once(comm, peer);
    /* The peer may only be late, while the ranks that have arrived disagree with each other. */
    query_once(comm, next_in_ring(comm));
}

static void compare(rcoll_comm *comm, int peer, const struct rcoll_history *theirs)
{
    if (!theirs || rcoll_context_is_confirmed_revoked(&comm->context) ||
        rcoll_context_count_dead(&comm->context) > 0)
        return;
    if (rcoll_histories_differ(comm->context.id, rcoll_history_of(comm), peer, theirs) ||
        rcoll_has_unmatched_message(comm, peer) || rcoll_has_unmatched_receive(comm, peer, theirs))
        rcoll_context_confirm(&comm->context, RCOLL_ERR_MISMATCH, rcoll_error_message());
}

static void on_query(const struct rcoll_active_message *query)
{
    uint64_t context = query->header.context;
    rcoll_comm *comm = rcoll_comm_of(rcoll_context_find(context));
    if (comm) {
        rcoll_context_remind(&comm->context, query->peer);
        compare(comm, query->peer, history_in(query));
        send_history(query->peer, RCOLL_KIND_HISTORY_REPLY, context, rcoll_history_of(comm));
        return;
    }
    const struct final_history *final = find_final(context);
    send_history(query->peer, RCOLL_KIND_HISTORY_REPLY, context,
                 final && final->peer == rcoll_job.rank ? &final->history : NULL);
}

static void confirm_unchanged(rcoll_comm *comm)
{
    rcoll_context_confirm(&comm->context, comm->context.revoked, rcoll_context_reason(&comm->context));
}

static void on_reply(const struct rcoll_active_message *reply)
{
    if (state.queried)
        state.queried[reply->peer] = false;
    rcoll_comm *comm = rcoll_comm_of(rcoll_context_find(reply->header.context));
    if (!comm)
        return;
    compare(comm, reply->peer, history_in(reply));
    if (comm->context.suspect != reply->peer)
        return;
    if (history_in(reply) && rcoll_counts_may_differ(comm, reply->peer, history_in(reply)))
        rcoll_context_confirm(&comm->context, comm->context.revoked, rcoll_error_message());
    else
        confirm_unchanged(comm);
}

/* This may run inside a wait, by way of a request's hook, and so it cannot use rcoll_wait_until. */
void rcoll_history_explain(rcoll_comm *comm)
{
    int suspect = comm->context.suspect;
    int64_t deadline = rcoll_running_time() + REPLY_TIME;
    send_history(suspect, RCOLL_KIND_HISTORY_QUERY, comm->context.id, rcoll_history_of(comm));
    for (;;) {
        rcoll_poll();
        if (rcoll_context_is_confirmed_revoked(&comm->context) || !rcoll_peer_is_connected(suspect) ||
            rcoll_running_time() >= deadline)
            break;
        /* Other threads must not wait for the lock while this one sleeps. */
        rcoll_unlock();
        usleep(1000);
        rcoll_lock();
    }
    confirm_unchanged(comm);
}

/* ---- Final histories ---- */

/* Keeps the first of the two to come, and compares it with the second. */
static void add_final(uint64_t context, int peer, const struct rcoll_history *history)
{
    struct final_history *first = find_final(context);
    if (!first) {
        first = malloc(sizeof *first);
        if (!first)
            return;
        *first = (struct final_history){context, peer, *history};
        if (!tsearch(first, &state.finals, by_context))
            free(first);
        return;
    }
    bool differ;
    if (peer == rcoll_job.rank)
        differ = rcoll_histories_differ(context, history, first->peer, &first->history);
    else
        differ = rcoll_histories_differ(context, &first->history, peer, history);
    tdelete(first, &state.finals, by_context);
    free(first);
    if (!differ)
        return;
    struct rcoll_context *open = rcoll_context_find(context);
    if (open)
        rcoll_context_revoke(open, RCOLL_ERR_MISMATCH);
    else
        rcoll_note_unreported(RCOLL_ERR_MISMATCH, rcoll_error_message());
}

/* After a failure the other history may never come, so the first is not kept for it. */
static void on_final(const struct rcoll_active_message *message)
{
    uint64_t context = message->header.context;
    const struct rcoll_history *theirs = history_in(message);
    if (!theirs)
        return;
    bool has_failed = !rcoll_context_find(context) &&
                      (theirs->state == RCOLL_HISTORY_REVOKED || rcoll_tombstone_error(context) < 0);
    if (!has_failed || find_final(context))
        add_final(context, message->peer, theirs);
}

void rcoll_history_close(rcoll_comm *comm, enum rcoll_history_state why)
{
    const struct rcoll_context *context = &comm->context;
    struct rcoll_history *history = rcoll_history_of(comm);
    if (history->state != RCOLL_HISTORY_OPEN || context->size == 1 || context->id == RCOLL_NO_CONTEXT)
        return;
    if (context->revoked)
        confirm_unchanged(comm);
    /* After a death, ranks rightly leave off at different calls. */
    bool has_failed = context->revoked || rcoll_context_count_dead(&comm->context) > 0;
    history->state = has_failed ? RCOLL_HISTORY_REVOKED : why;
    send_history(next_in_ring(comm), RCOLL_KIND_FINAL_HISTORY, context->id, history);
    if (!has_failed || find_final(context->id))
        add_final(context->id, rcoll_job.rank, history);
}

void rcoll_histories_open(void)
{
    rcoll_active_listen(RCOLL_KIND_HISTORY_QUERY, on_query);
    rcoll_active_listen(RCOLL_KIND_HISTORY_REPLY, on_reply);
    rcoll_active_listen(RCOLL_KIND_FINAL_HISTORY, on_final);
}

void rcoll_histories_close(void)
{
    tdestroy(state.finals, free);
    free(state.queried);
    memset(&state, 0, sizeof state);
}
