/* A rank that gives up a collective leaves others waiting for it, who may not need the dead rank themselves.
 * So it sends a notice with the call's number, and each rank passes that on once. A rank acts on it when it
 * has come to that call, so that its earlier calls still succeed.
 *
 * Notices only save time, and may be lost: each rank gives up by itself soon after a death (casualties.c). */
#include "collectives/exec/failure.h"

#include "runtime/message/active.h"
#include "runtime/message/match.h"

static void send_notice(const rcoll_comm *comm, int peer, bool is_stuck)
{
    struct rcoll_envelope notice = {.kind = RCOLL_KIND_COLLECTIVE_FAILED,
                                    .context = comm->context.id,
                                    .ordinal = comm->collectives->failed_call,
                                    .rank = comm->context.dead.latest,
                                    .answer = is_stuck};
    if (peer != rcoll_job.rank && rcoll_peer_is_connected(peer))
        rcoll_active_send(peer, &notice, NULL, 0);
}

static void note_failed_call(rcoll_comm *comm, uint32_t call)
{
    const struct rcoll_context *context = &comm->context;
    if (comm->collectives->has_failed_call)
        return;
    comm->collectives->has_failed_call = true;
    comm->collectives->failed_call = call;
    for (int distance = 1; distance < context->size; distance *= 2) {
        send_notice(comm, context->members[(comm->rank + distance) % context->size], false);
        send_notice(comm, context->members[(comm->rank + context->size - distance) % context->size], false);
    }
}

RCOLL_OUT_OF_LINE void rcoll_collective_peer_gone(rcoll_comm *comm, int peer)
{
    if (comm->context.collectives_error)
        return;
    if (!rcoll_context_outlives_members(&comm->context)) {
        rcoll_context_peer_gone(&comm->context, peer);
        return;
    }
    note_failed_call(comm, comm->collectives->history.calls);
    rcoll_context_fail_collectives(&comm->context);
}

/* Call numbers wrap. */
static void fail_if_reached(rcoll_comm *comm, uint32_t call)
{
    if ((int32_t)(call - comm->collectives->failed_call) >= 0)
        rcoll_context_fail_collectives(&comm->context);
}

RCOLL_OUT_OF_LINE void rcoll_check_next_collective(rcoll_comm *comm)
{
    fail_if_reached(comm, comm->collectives->history.calls + 1);
}

/* Members drop a failed collective's messages by themselves. But the death may have kept a member from making
 * the communicator, and such a member drops them only on a notice that says that their sender is stuck. */
void rcoll_collective_release_sends(const rcoll_comm *comm)
{
    for (int rank = 0; rank < comm->context.size; rank++)
        send_notice(comm, comm->context.members[rank], true);
}

static void on_notice(const struct rcoll_active_message *message)
{
    const struct rcoll_envelope *notice = &message->header;
    rcoll_comm *comm = rcoll_comm_of(rcoll_context_find(notice->context));
    if (!comm && notice->answer)
        rcoll_match_drop(notice->context, true);
    if (!comm || comm->context.collectives_error || notice->rank < 0 || notice->rank >= rcoll_job.size)
        return;
    rcoll_await_news_of_death(notice->rank);
    if (!rcoll_context_outlives_members(&comm->context))
        return;
    const struct rcoll_history *history = &comm->collectives->history;
    note_failed_call(comm, notice->ordinal);
    fail_if_reached(comm, history->calls + (history->running == 0));
}

void rcoll_collective_failures_open(void)
{
    rcoll_active_listen(RCOLL_KIND_COLLECTIVE_FAILED, on_notice);
}
