#include "runtime/comm/comm.h"

#include "runtime/base/clock.h"
#include "runtime/message/progress.h"

#include <search.h>
#include <stdlib.h>
#include <unistd.h>

#define INQUEST_TIME (2 * RCOLL_SECOND)

/* The last history of this rank or of the one before it, whichever came first, until the other comes. */
struct closing {
    uint64_t context;
    int peer;
    struct rcoll_history history;
};

static void *closings;

static int by_context(const void *first, const void *second)
{
    uint64_t a = *(const uint64_t *)first;
    uint64_t b = *(const uint64_t *)second;
    return (a > b) - (a < b);
}

static struct closing *find_closing(uint64_t context)
{
    struct closing **found = (struct closing **)tfind(&context, &closings, by_context);
    return found ? *found : NULL;
}

static rcoll_comm *find_comm(uint64_t id)
{
    struct rcoll_context *context = rcoll_context_find(id);
    return context ? RCOLL_OWNER(context, rcoll_comm, context) : NULL;
}

static void send_ledger(int peer, enum rcoll_kind kind, uint64_t context, const struct rcoll_history *history)
{
    rcoll_control_send(peer, &(struct rcoll_envelope){.kind = kind, .context = context}, history,
                       history ? sizeof *history : 0);
}

static int next_in_ring(const rcoll_comm *comm)
{
    return comm->context.members[(comm->rank + 1) % comm->context.size];
}

/* ---- Questions and answers ---- */

static void ask_once(const rcoll_comm *comm, int peer)
{
    /* Questions must not pile up at a rank that computes for hours. */
    if (peer < 0 || peer == rcoll_job.rank || rcoll_peers[peer].asked)
        return;
    rcoll_peers[peer].asked = true;
    send_ledger(peer, RCOLL_KIND_QUESTION, comm->context.id, &comm->history);
}

void rcoll_comm_ask(rcoll_comm *comm, int peer)
{
    if (comm->context.revoked)
        return;
    const struct closing *closing = find_closing(comm->context.id);
    if (closing && rcoll_histories_differ(closing->context, &comm->history, closing->peer, &closing->history))
        rcoll_context_revoke(&comm->context, RCOLL_ERR_MISMATCH);
    ask_once(comm, peer);
    /* The peer may only be late, while those that have come disagree. */
    ask_once(comm, next_in_ring(comm));
}

static bool has_verdict(const rcoll_comm *comm)
{
    return comm->context.revoked && comm->context.suspect == RCOLL_NOBODY;
}

static void compare(rcoll_comm *comm, int peer, const struct rcoll_history *theirs)
{
    if (!has_verdict(comm) &&
        (rcoll_histories_differ(comm->context.id, &comm->history, peer, theirs) ||
         rcoll_holds_stray_data(comm, peer) || rcoll_awaits_unsent_data(comm, peer, theirs)))
        rcoll_context_confirm(&comm->context, RCOLL_ERR_MISMATCH, rcoll_error_message());
}

static void hear_question(int peer, const struct rcoll_envelope *envelope, const void *theirs, size_t bytes)
{
    uint64_t context = envelope->context;
    rcoll_comm *comm = find_comm(context);
    const struct closing *closing = find_closing(context);
    const struct rcoll_history *mine = closing && closing->peer == rcoll_job.rank ? &closing->history : NULL;
    /* Not every failure has been spread to all. */
    if (comm && has_verdict(comm))
        rcoll_context_tell(peer, context, comm->context.revoked, rcoll_context_reason(&comm->context), false);
    if (comm && bytes == sizeof *mine)
        compare(comm, peer, theirs);
    send_ledger(peer, RCOLL_KIND_ANSWER, context, comm ? &comm->history : mine);
}

static void confirm_suspicion(rcoll_comm *comm)
{
    rcoll_context_confirm(&comm->context, comm->context.revoked, rcoll_context_reason(&comm->context));
}

static void hear_answer(int peer, const struct rcoll_envelope *envelope, const void *theirs, size_t bytes)
{
    rcoll_comm *comm = find_comm(envelope->context);
    rcoll_peers[peer].asked = false;
    if (comm && bytes == sizeof comm->history)
        compare(comm, peer, theirs);
    if (comm && comm->context.suspect == peer)
        confirm_suspicion(comm);
}

/* This may run inside a wait, by way of a request's hook, and so cannot be a wait itself. */
static void hold_inquest(rcoll_comm *comm)
{
    int suspect = comm->context.suspect;
    int64_t deadline = rcoll_running_time() + INQUEST_TIME;
    send_ledger(suspect, RCOLL_KIND_QUESTION, comm->context.id, &comm->history);
    for (rcoll_poll();
         !has_verdict(comm) && rcoll_peers[suspect].connected && rcoll_running_time() < deadline;
         rcoll_poll())
        usleep(1000);
    confirm_suspicion(comm);
}

int rcoll_comm_error(rcoll_comm *comm)
{
    if (comm->context.suspect != RCOLL_NOBODY)
        hold_inquest(comm);
    return rcoll_context_error(&comm->context);
}

/* ---- Last histories ---- */

static void settle(uint64_t context, int peer, const struct rcoll_history *history)
{
    struct closing *first = find_closing(context);
    if (!first) {
        first = malloc(sizeof *first);
        if (first)
            *first = (struct closing){context, peer, *history};
        if (first && !tsearch(first, &closings, by_context))
            free(first);
        return;
    }
    bool differ = peer == rcoll_job.rank
                      ? rcoll_histories_differ(context, history, first->peer, &first->history)
                      : rcoll_histories_differ(context, &first->history, peer, history);
    tdelete(first, &closings, by_context);
    free(first);
    rcoll_comm *comm = differ ? find_comm(context) : NULL;
    if (comm)
        rcoll_context_revoke(&comm->context, RCOLL_ERR_MISMATCH);
    else if (differ)
        rcoll_unseen_note(RCOLL_ERR_MISMATCH, rcoll_error_message());
}

static void hear_closing(int peer, const struct rcoll_envelope *envelope, const void *theirs, size_t bytes)
{
    if (bytes == sizeof(struct rcoll_history))
        settle(envelope->context, peer, theirs);
}

void rcoll_history_close(rcoll_comm *comm, enum rcoll_history_state why)
{
    const struct rcoll_context *context = &comm->context;
    if (comm->history.state != RCOLL_HISTORY_OPEN || context->size == 1 || context->id == RCOLL_NO_CONTEXT)
        return;
    if (context->revoked)
        confirm_suspicion(comm);
    comm->history.state = context->revoked ? RCOLL_HISTORY_VOID : why;
    send_ledger(next_in_ring(comm), RCOLL_KIND_CLOSING, context->id, &comm->history);
    settle(context->id, rcoll_job.rank, &comm->history);
}

void rcoll_histories_open(void)
{
    rcoll_control_listen(RCOLL_KIND_QUESTION, hear_question);
    rcoll_control_listen(RCOLL_KIND_ANSWER, hear_answer);
    rcoll_control_listen(RCOLL_KIND_CLOSING, hear_closing);
}

void rcoll_histories_close(void)
{
    tdestroy(closings, free);
    closings = NULL;
}
