#include "runtime/message/match.h"

#include "runtime/base/counters.h"
#include "runtime/base/numbers.h"
#include "runtime/job/deaths.h"
#include "runtime/memory/memory.h"
#include "runtime/message/private.h"
#include "runtime/status/signature.h"
#include "runtime/status/text.h"

#include <stdlib.h>

static struct {
    size_t bytes_held;
    bool any_failed, finalizing;
    struct rcoll_list reserved; /* the messages of matched probes, linked by `of_all` */
} match;

void rcoll_match_open(void)
{
    memset(&match, 0, sizeof match);
    rcoll_list_init(&match.reserved);
    rcoll_queues_open();
}

/* Matches a receive with a message. Returns false, having ended the receive, if the two ranks disagree. */
static bool bind(struct rcoll_receive *receive, int peer, const struct rcoll_envelope *sent, size_t length)
{
    const struct rcoll_envelope *wanted = &receive->envelope;
    bool agreed = !rcoll_kind_is_collective(sent->kind) ||
                  (wanted->signature == sent->signature && wanted->rank == sent->rank &&
                   wanted->history_hash == sent->history_hash && receive->sink.buffer.bytes == length);
    receive->envelope = *sent;
    receive->peer = peer;
    receive->length = length;
    if (!agreed) {
        receive->sink.done(&receive->sink, RCOLL_ERR_MISMATCH);
        return false;
    }
    receive->sink.buffer.bytes = rcoll_min(receive->sink.buffer.bytes, length);
    rcoll_peer(peer)->traffic.bytes_received += receive->sink.buffer.bytes;
    return true;
}

RCOLL_OUT_OF_LINE void rcoll_clear_to_send(int peer, struct rcoll_rts rts, struct rcoll_sink *sink)
{
    if (!sink)
        sink = rcoll_empty_sink();
    if (!sink)
        return;
    rcoll_buffer_find_region(&sink->buffer);
    const struct rcoll_peer *from = rcoll_peer(peer);
    if (from->connection == RCOLL_DISCONNECTED)
        sink->done(sink, RCOLL_ERR_PEER);
    else
        from->transport->clear_to_send(peer, rts, sink);
}

/* ---- Messages that wait for their receive ---- */

static void release(struct rcoll_message *message)
{
    match.bytes_held -= message->length;
    if (message->overflow)
        rcoll_overflow_remove(message);
    else
        rcoll_peer_return_credits(message->peer, message->length);
    free(message);
}

static void deliver(struct rcoll_message *message, int result)
{
    struct rcoll_receive *receive = message->claimant;
    if (receive && result == RCOLL_OK)
        rcoll_sink_put(&receive->sink, 0, message->sink.buffer.base, message->length);
    release(message);
    if (receive)
        receive->sink.done(&receive->sink, result);
}

void rcoll_message_filled(struct rcoll_sink *sink, int result)
{
    struct rcoll_message *message = RCOLL_OWNER(sink, struct rcoll_message, sink);
    message->filling = false;
    message->result = result;
    if (message->claimed)
        deliver(message, result);
}

struct rcoll_sink *rcoll_message_hold(struct rcoll_message *message, void *data)
{
    match.bytes_held += message->length;
    rcoll_counters.bytes_held_peak = rcoll_max(rcoll_counters.bytes_held_peak, match.bytes_held);
    message->rendezvous = false;
    message->filling = true;
    message->sink =
        (struct rcoll_sink){.buffer = {.base = data, .bytes = message->length}, .done = rcoll_message_filled};
    return &message->sink;
}

static void answer_rts(struct rcoll_message *message, struct rcoll_sink *sink)
{
    if (message->overflow)
        rcoll_overflow_remove(message);
    rcoll_clear_to_send(message->peer, message->rts, sink);
}

/* With no receive, the message is dropped. */
static void claim(struct rcoll_message *message, struct rcoll_receive *receive)
{
    if (message->rendezvous) {
        if (message->result == RCOLL_OK)
            answer_rts(message, receive ? &receive->sink : NULL);
        else if (receive)
            receive->sink.done(&receive->sink, message->result);
        free(message);
        return;
    }
    message->claimed = true;
    message->claimant = receive;
    if (!message->filling)
        deliver(message, message->result);
}

static RCOLL_OUT_OF_LINE void receive_detached(struct rcoll_message *message, struct rcoll_receive *receive)
{
    bool agreed = bind(receive, message->peer, &message->envelope, message->length);
    claim(message, agreed ? receive : NULL);
}

void rcoll_message_reserve(struct rcoll_message *message, struct rcoll_context *context)
{
    rcoll_message_detach(message);
    message->context = context;
    rcoll_list_append(&match.reserved, &message->of_all);
}

void rcoll_message_receive(struct rcoll_message *message, struct rcoll_receive *receive)
{
    rcoll_list_remove(&message->of_all);
    receive_detached(message, receive);
}

void rcoll_message_drop(struct rcoll_message *message)
{
    rcoll_message_detach(message);
    claim(message, NULL);
}

/* For an RTS that finalize drops. A short send succeeds, as it would have if it had had credits. */
static void refuse(int peer, const struct rcoll_envelope *envelope)
{
    struct rcoll_context *context = rcoll_context_find(envelope->context);
    bool skipped_after_death =
        context && rcoll_kind_is_collective(envelope->kind) && rcoll_context_outlives_members(context);
    if (rcoll_may_be_fetched(envelope) || skipped_after_death)
        return;
    rcoll_fail(RCOLL_ERR_PEER, "rank %d on %s finalized while rank %d on %s still waits for it to receive",
               rcoll_job.rank, rcoll_hostname(rcoll_job.rank), peer, rcoll_hostname(peer));
    rcoll_context_tell(peer, envelope->context, RCOLL_ERR_PEER, rcoll_error_message(), true);
}

/* For a message that finalize drops. Where each rank has its own counts, the ranks' histories agree even if
 * one sent a block that the other took to be empty, so nothing else would show that. */
static void note_if_stray(int peer, const struct rcoll_envelope *sent, size_t length)
{
    struct rcoll_signature signature = {.bits = sent->signature, .root = sent->rank};
    if (!rcoll_kind_is_collective(sent->kind) || signature.label >= RCOLL_COLLECTIVE_COUNT ||
        !rcoll_traits[signature.label].counts_are_local || rcoll_context_refuses(sent) ||
        rcoll_deaths_count() > 0)
        return;
    char call[RCOLL_SIGNATURE_TEXT];
    const struct rcoll_context *context = rcoll_context_find(sent->context);
    rcoll_fail(RCOLL_ERR_MISMATCH, "in %s, rank %d sent %zu bytes but rank %d expected none: call %d on %s",
               rcoll_signature_text(signature, call), peer, length, rcoll_job.rank, sent->tag,
               rcoll_context_text(sent->context, context ? &context->name : NULL).text);
    rcoll_note_unreported(RCOLL_ERR_MISMATCH, rcoll_error_message());
}

/* Returns NULL if nobody can ever receive it. */
static RCOLL_OUT_OF_LINE struct rcoll_message *
queue_unexpected(int peer, const struct rcoll_envelope *envelope, size_t length, bool rendezvous)
{
    if (match.any_failed && rcoll_context_refuses(envelope)) {
        if (rendezvous) /* or its sender would take the answer for a match */
            rcoll_context_remind_by_id(envelope->context, peer);
        return NULL;
    }
    if (match.finalizing) {
        if (rendezvous)
            refuse(peer, envelope);
        note_if_stray(peer, envelope, length);
        return NULL;
    }
    struct rcoll_message *message = malloc(sizeof *message + (rendezvous ? 0 : length));
    if (!message) {
        struct rcoll_context *context = rcoll_context_find(envelope->context);
        rcoll_fail(RCOLL_ERR_MEMORY, "rank %d has no memory to hold a message from rank %d", rcoll_job.rank,
                   peer);
        if (context)
            rcoll_context_revoke(context, RCOLL_ERR_MEMORY);
        else
            rcoll_context_tell(peer, envelope->context, RCOLL_ERR_MEMORY, rcoll_error_message(), false);
        return NULL;
    }
    /* The other members are set when they come into use. Zeroing them all would slow every message. */
    message->envelope = *envelope;
    message->peer = peer;
    message->length = length;
    message->rendezvous = rendezvous;
    message->filling = message->claimed = message->overflow = false;
    rcoll_queue_message(message);
    return message;
}

/* ---- Arrivals and receives ---- */

struct rcoll_sink *rcoll_match_eager(int peer, const struct rcoll_envelope *envelope, size_t bytes)
{
    struct rcoll_receive *receive = rcoll_take_receive(peer, envelope);
    struct rcoll_message *message = receive ? NULL : queue_unexpected(peer, envelope, bytes, false);
    if (!message) {
        rcoll_peer_return_credits(peer, bytes);
        if (!receive || !bind(receive, peer, envelope, bytes))
            return NULL;
        return &receive->sink;
    }
    return rcoll_message_hold(message, message->data);
}

void rcoll_match_rts(int peer, const struct rcoll_envelope *envelope, size_t bytes, struct rcoll_rts rts)
{
    struct rcoll_receive *receive = rcoll_take_receive(peer, envelope);
    struct rcoll_message *message = receive ? NULL : queue_unexpected(peer, envelope, bytes, true);
    if (message) {
        message->rts = rts;
        message->result = RCOLL_OK;
        rcoll_overflow_add(message);
    } else if (receive && bind(receive, peer, envelope, bytes)) {
        rcoll_clear_to_send(peer, rts, &receive->sink);
    } else {
        rcoll_clear_to_send(peer, rts, NULL);
    }
}

void rcoll_receive_post(struct rcoll_receive *receive)
{
    int peer = receive->peer;
    rcoll_list_init(&receive->link);
    if (receive->context->revoked) {
        receive->sink.done(&receive->sink, receive->context->revoked);
        return;
    }
    struct rcoll_message *message = rcoll_message_find(peer, &receive->envelope);
    if (message) {
        rcoll_message_detach(message);
        receive_detached(message, receive);
        return;
    }
    rcoll_queue_receive(receive);
    if (peer != RCOLL_ANY_SOURCE && rcoll_peer_is_gone(peer))
        rcoll_match_peer_gone(peer);
}

/* ---- Revoking and finalizing ---- */

static void set_aside(struct rcoll_list *list, const struct rcoll_context *context, struct rcoll_list *aside)
{
    RCOLL_EACH (receive, list, struct rcoll_receive, link)
        if (receive->context == context &&
            (context->revoked || rcoll_kind_is_collective(receive->envelope.kind))) {
            rcoll_receive_withdraw(receive);
            rcoll_list_append(aside, &receive->link);
        }
}

void rcoll_match_drop(uint64_t context, bool collectives_only)
{
    struct rcoll_list aside;
    rcoll_list_init(&aside);
    match.any_failed = true;
    RCOLL_EACH (message, rcoll_unexpected_from(RCOLL_ANY_SOURCE), struct rcoll_message, of_all)
        if (message->envelope.context == context &&
            (!collectives_only || rcoll_kind_is_collective(message->envelope.kind))) {
            rcoll_message_detach(message);
            rcoll_list_append(&aside, &message->of_all);
        }
    RCOLL_EACH (message, &aside, struct rcoll_message, of_all) {
        if (message->rendezvous) /* or its sender would take the answer for a match */
            rcoll_context_remind_by_id(context, message->peer);
        claim(message, NULL);
    }
}

/* The program may never receive what it has probed on a revoked context, so the senders must not wait. */
static void release_reserved_senders(const struct rcoll_context *context)
{
    RCOLL_EACH (message, &match.reserved, struct rcoll_message, of_all)
        if (message->context == context && message->rendezvous && message->result == RCOLL_OK) {
            message->result = context->revoked;
            rcoll_context_remind(context, message->peer); /* or it would take the answer for a match */
            answer_rts(message, NULL);
        }
}

void rcoll_match_fail(struct rcoll_context *context)
{
    /* Set aside first, as `done` may change the lists. */
    struct rcoll_list aside;
    rcoll_list_init(&aside);
    if (context->revoked) {
        rcoll_cancel_abandon(context, RCOLL_ANY_SOURCE);
        release_reserved_senders(context);
    }
    set_aside(rcoll_posted_for(RCOLL_ANY_SOURCE), context, &aside);
    for (int rank = 0; rank < context->size; rank++)
        if (rcoll_peers.table[context->members[rank]].transport)
            set_aside(rcoll_posted_for(context->members[rank]), context, &aside);
    rcoll_match_drop(context->id, !context->revoked);
    RCOLL_EACH (receive, &aside, struct rcoll_receive, link) {
        rcoll_list_remove(&receive->link);
        receive->sink.done(&receive->sink, context->collectives_error);
    }
}

/* A program's receive from a rank that has finalized may yet be cancelled, so it fails only once it is waited
 * for. */
static struct rcoll_receive *first_to_fail(int peer)
{
    RCOLL_EACH (receive, rcoll_posted_for(peer), struct rcoll_receive, link)
        if (receive->envelope.kind != RCOLL_KIND_MESSAGE || rcoll_peer_has_failed(peer))
            return receive;
    return NULL;
}

RCOLL_OUT_OF_LINE void rcoll_match_peer_gone(int peer)
{
    rcoll_cancel_abandon(NULL, peer);
    /* Ending one may end others, so the search starts again each time. */
    for (struct rcoll_receive *receive; (receive = first_to_fail(peer));) {
        if (rcoll_context_outlives_members(receive->context)) {
            rcoll_receive_withdraw(receive);
            receive->sink.done(&receive->sink, RCOLL_ERR_PEER);
        } else {
            rcoll_context_peer_gone(receive->context, peer);
        }
    }
}

void rcoll_match_refuse_the_rest(void)
{
    match.finalizing = true;
    RCOLL_EACH (message, &match.reserved, struct rcoll_message, of_all) {
        rcoll_list_remove(&message->of_all);
        rcoll_queue_message(message);
    }
    for (struct rcoll_message *message;
         (message = RCOLL_FIRST(rcoll_unexpected_from(RCOLL_ANY_SOURCE), struct rcoll_message, of_all));) {
        rcoll_message_detach(message);
        if (message->rendezvous && message->result == RCOLL_OK)
            refuse(message->peer, &message->envelope);
        note_if_stray(message->peer, &message->envelope, message->length);
        claim(message, NULL);
    }
}
