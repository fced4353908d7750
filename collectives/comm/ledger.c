#include "collectives/comm/comm.h"

#include "runtime/base/clock.h"
#include "runtime/message/progress.h"

#include <search.h>
#include <stdlib.h>
#include <unistd.h>

#define INQUEST_TIME (2 * RCOLL_SECOND)

/* The last ledger of this rank or of the one before it, whichever came first, until the other comes. */
struct closing {
    uint64_t context;
    int peer;
    struct rcoll_ledger ledger;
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

static rcoll_comm *find_comm(uint64_t context)
{
    struct rcoll_channel *channel = rcoll_channel_find(context);
    return channel ? RCOLL_OWNER(channel, rcoll_comm, channel) : NULL;
}

static void send_ledger(int peer, enum rcoll_kind kind, uint64_t context, const struct rcoll_ledger *ledger)
{
    rcoll_control_send(peer, &(struct rcoll_envelope){.kind = kind, .context = context}, ledger,
                       ledger ? sizeof *ledger : 0);
}

static int next_in_ring(const rcoll_comm *comm)
{
    return comm->channel.members[(comm->rank + 1) % comm->channel.size];
}

/* ---- Questions and answers ---- */

static void ask_once(const rcoll_comm *comm, int peer)
{
    /* Questions must not pile up at a rank that computes for hours. */
    if (peer < 0 || peer == rcoll_job.rank || rcoll_peers[peer].asked)
        return;
    rcoll_peers[peer].asked = true;
    send_ledger(peer, RCOLL_KIND_QUESTION, comm->channel.context, &comm->ledger);
}

void rcoll_comm_ask(rcoll_comm *comm, int peer)
{
    if (comm->channel.failure)
        return;
    const struct closing *closing = find_closing(comm->channel.context);
    if (closing && rcoll_ledgers_differ(closing->context, &comm->ledger, closing->peer, &closing->ledger))
        rcoll_channel_fail(&comm->channel, RCOLL_ERR_MISMATCH);
    ask_once(comm, peer);
    /* The peer may only be late, while those that have come disagree. */
    ask_once(comm, next_in_ring(comm));
}

static bool has_verdict(const rcoll_comm *comm)
{
    return comm->channel.failure && comm->channel.suspect == RCOLL_NOBODY;
}

static void compare(rcoll_comm *comm, int peer, const struct rcoll_ledger *theirs)
{
    if (!has_verdict(comm) &&
        (rcoll_ledgers_differ(comm->channel.context, &comm->ledger, peer, theirs) ||
         rcoll_holds_stray_data(comm, peer) || rcoll_awaits_unsent_data(comm, peer, theirs)))
        rcoll_channel_conclude(&comm->channel, RCOLL_ERR_MISMATCH, rcoll_error_message());
}

static void hear_question(int peer, const struct rcoll_envelope *envelope, const void *theirs, size_t bytes)
{
    uint64_t context = envelope->context;
    rcoll_comm *comm = find_comm(context);
    const struct closing *closing = find_closing(context);
    const struct rcoll_ledger *mine = closing && closing->peer == rcoll_job.rank ? &closing->ledger : NULL;
    /* Not every failure has been spread to all. */
    if (comm && has_verdict(comm))
        rcoll_channel_tell(peer, context, comm->channel.failure, rcoll_channel_reason(&comm->channel), false);
    if (comm && bytes == sizeof *mine)
        compare(comm, peer, theirs);
    send_ledger(peer, RCOLL_KIND_ANSWER, context, comm ? &comm->ledger : mine);
}

static void confirm_suspicion(rcoll_comm *comm)
{
    rcoll_channel_conclude(&comm->channel, comm->channel.failure, rcoll_channel_reason(&comm->channel));
}

static void hear_answer(int peer, const struct rcoll_envelope *envelope, const void *theirs, size_t bytes)
{
    rcoll_comm *comm = find_comm(envelope->context);
    rcoll_peers[peer].asked = false;
    if (comm && bytes == sizeof comm->ledger)
        compare(comm, peer, theirs);
    if (comm && comm->channel.suspect == peer)
        confirm_suspicion(comm);
}

/* This may run inside a wait, by way of a request's hook, and so cannot be a wait itself. */
static void hold_inquest(rcoll_comm *comm)
{
    int suspect = comm->channel.suspect;
    int64_t deadline = rcoll_running_time() + INQUEST_TIME;
    send_ledger(suspect, RCOLL_KIND_QUESTION, comm->channel.context, &comm->ledger);
    for (rcoll_poll();
         !has_verdict(comm) && rcoll_peers[suspect].connected && rcoll_running_time() < deadline;
         rcoll_poll())
        usleep(1000);
    confirm_suspicion(comm);
}

int rcoll_comm_error(rcoll_comm *comm)
{
    if (comm->channel.suspect != RCOLL_NOBODY)
        hold_inquest(comm);
    return rcoll_channel_error(&comm->channel);
}

/* ---- Last ledgers ---- */

static void settle(uint64_t context, int peer, const struct rcoll_ledger *ledger)
{
    struct closing *first = find_closing(context);
    if (!first) {
        first = malloc(sizeof *first);
        if (first)
            *first = (struct closing){context, peer, *ledger};
        if (first && !tsearch(first, &closings, by_context))
            free(first);
        return;
    }
    bool differ = peer == rcoll_job.rank ? rcoll_ledgers_differ(context, ledger, first->peer, &first->ledger)
                                         : rcoll_ledgers_differ(context, &first->ledger, peer, ledger);
    tdelete(first, &closings, by_context);
    free(first);
    rcoll_comm *comm = differ ? find_comm(context) : NULL;
    if (comm)
        rcoll_channel_fail(&comm->channel, RCOLL_ERR_MISMATCH);
    else if (differ)
        rcoll_unseen_note(RCOLL_ERR_MISMATCH, rcoll_error_message());
}

static void hear_closing(int peer, const struct rcoll_envelope *envelope, const void *theirs, size_t bytes)
{
    if (bytes == sizeof(struct rcoll_ledger))
        settle(envelope->context, peer, theirs);
}

void rcoll_comm_close_ledger(rcoll_comm *comm, enum rcoll_ledger_state why)
{
    const struct rcoll_channel *channel = &comm->channel;
    if (comm->ledger.state != RCOLL_LEDGER_OPEN || channel->size == 1 || channel->context == RCOLL_NO_CONTEXT)
        return;
    if (channel->failure)
        confirm_suspicion(comm);
    comm->ledger.state = channel->failure ? RCOLL_LEDGER_VOID : why;
    send_ledger(next_in_ring(comm), RCOLL_KIND_CLOSING, channel->context, &comm->ledger);
    settle(channel->context, rcoll_job.rank, &comm->ledger);
}

void rcoll_ledgers_open(void)
{
    rcoll_control_listen(RCOLL_KIND_QUESTION, hear_question);
    rcoll_control_listen(RCOLL_KIND_ANSWER, hear_answer);
    rcoll_control_listen(RCOLL_KIND_CLOSING, hear_closing);
}

void rcoll_ledgers_close(void)
{
    tdestroy(closings, free);
    closings = NULL;
}
