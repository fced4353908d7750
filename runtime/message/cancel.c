#include "runtime/message/cancel.h"

#include "runtime/message/active.h"
#include "runtime/message/match.h"
#include "runtime/message/private.h"

static struct rcoll_list awaited;

/* The question follows the message down the same path, so the receiver has seen the message by then. */
void rcoll_cancel_send(struct rcoll_cancellation *cancellation)
{
    if (cancellation->context->revoked || rcoll_peer_is_gone(cancellation->peer))
        return;
    rcoll_list_append(&awaited, &cancellation->link);
    struct rcoll_envelope question = {.kind = RCOLL_KIND_CANCEL, .serial = cancellation->serial};
    rcoll_active_send(cancellation->peer, &question, NULL, 0);
}

static void on_cancel(const struct rcoll_active_message *question)
{
    struct rcoll_message *message = rcoll_message_numbered(question->peer, question->header.serial);
    struct rcoll_envelope reply = {
        .kind = RCOLL_KIND_CANCEL_REPLY, .serial = question->header.serial, .answer = message != NULL};
    if (message)
        rcoll_message_drop(message);
    rcoll_active_send(question->peer, &reply, NULL, 0);
}

static void on_reply(const struct rcoll_active_message *reply)
{
    RCOLL_EACH (cancellation, &awaited, struct rcoll_cancellation, link)
        if (cancellation->peer == reply->peer && cancellation->serial == reply->header.serial) {
            *cancellation->cancelled = reply->header.answer;
            rcoll_list_remove(&cancellation->link);
            return;
        }
}

void rcoll_cancel_abandon(const struct rcoll_context *context, int peer)
{
    RCOLL_EACH (cancellation, &awaited, struct rcoll_cancellation, link)
        if (cancellation->context == context || cancellation->peer == peer)
            rcoll_list_remove(&cancellation->link);
}

void rcoll_cancel_open(void)
{
    rcoll_list_init(&awaited);
    rcoll_active_listen(RCOLL_KIND_CANCEL, on_cancel);
    rcoll_active_listen(RCOLL_KIND_CANCEL_REPLY, on_reply);
}
