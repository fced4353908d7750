#include "runtime/message/cancel.h"

#include "runtime/message/match.h"

static struct rcoll_list awaited = {&awaited, &awaited};

/* The question follows the message down the same path, so the receiver has seen that by then. */
void rcoll_retract(struct rcoll_retraction *retraction)
{
    if (retraction->context->revoked || rcoll_peers[retraction->peer].state != RCOLL_PEER_PRESENT)
        return;
    rcoll_list_append(&awaited, &retraction->link);
    struct rcoll_envelope question = {.kind = RCOLL_KIND_RETRACT, .signature = retraction->serial};
    rcoll_control_send(retraction->peer, &question, NULL, 0);
}

static struct rcoll_message *find_unmatched(int peer, uint64_t serial)
{
    RCOLL_EACH (message, &rcoll_peers[peer].unexpected, struct rcoll_message, of_peer)
        if (message->envelope.kind == RCOLL_KIND_MESSAGE && message->envelope.signature == serial)
            return message;
    return NULL;
}

static void hear_question(int peer, const struct rcoll_envelope *envelope, const void *data, size_t bytes)
{
    (void)data;
    (void)bytes;
    struct rcoll_message *message = find_unmatched(peer, envelope->signature);
    struct rcoll_envelope answer = {
        .kind = RCOLL_KIND_RETRACTED, .signature = envelope->signature, .tag = message != NULL};
    if (message)
        rcoll_message_drop(message);
    rcoll_control_send(peer, &answer, NULL, 0);
}

static void hear_answer(int peer, const struct rcoll_envelope *envelope, const void *data, size_t bytes)
{
    (void)data;
    (void)bytes;
    RCOLL_EACH (retraction, &awaited, struct rcoll_retraction, link)
        if (retraction->peer == peer && retraction->serial == envelope->signature) {
            *retraction->retracted = envelope->tag;
            rcoll_list_remove(&retraction->link);
            return;
        }
}

void rcoll_retractions_listen(void)
{
    rcoll_control_listen(RCOLL_KIND_RETRACT, hear_question);
    rcoll_control_listen(RCOLL_KIND_RETRACTED, hear_answer);
}

void rcoll_retractions_abandon(const struct rcoll_context *context, int peer)
{
    RCOLL_EACH (retraction, &awaited, struct rcoll_retraction, link)
        if (retraction->context == context || retraction->peer == peer)
            rcoll_list_remove(&retraction->link);
}
