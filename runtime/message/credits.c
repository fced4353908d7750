/* Shares RCOLL_UNEXPECTED_BYTES among the senders, so that short sends complete without their receives in a
 * job of any size, and a rank still never holds more than that.
 *
 *     |<------------------------ RCOLL_UNEXPECTED_BYTES ------------------------>|
 *     | equal shares: 1/4 | growth: up to 1/4 |        overflow: the rest        |
 *
 * A sender's share is the eager credits that it has when none are in use. All start equal, which is little in
 * a large job, and the receiver adds to the shares of those that turn out to need more.
 *
 * A short message that finds too few credits goes as a request to send (RTS). If it has no receive yet, the
 * receiver fetches it into the overflow, at once or when there is room, and so its send completes too:
 *
 *     sender   -- RTS, marked as short of credits -->   receiver
 *              <- CREDITS, if the share may grow ----
 *              <- CTS -------------------------------
 *              -- data ----------------------------->   held like an eager message */
#include "runtime/base/numbers.h"
#include "runtime/base/settings.h"
#include "runtime/message/active.h"
#include "runtime/message/private.h"

#include <stdlib.h>

/* With this share, credits for the shortest messages go back only once in 64 messages. */
enum { AMPLE_SHARE = 64 << 10 };

static struct {
    size_t room;               /* what is neither in a share nor holds a fetched message */
    size_t growth_left;        /* what may yet be added to shares */
    struct rcoll_list waiting; /* messages to fetch, oldest first, linked by their idle sinks */
    int fetching;
} budget;

static size_t quarter(void)
{
    return rcoll_settings.unexpected_bytes / 4;
}

/* A rank that is alone has nobody to leave room for, and one message to itself may take it all. */
static size_t all_first_shares(void)
{
    return rcoll_job.size == 1 ? rcoll_settings.unexpected_bytes : quarter();
}

size_t rcoll_first_share(void)
{
    return all_first_shares() / (size_t)rcoll_job.size;
}

/* ---- Shares ---- */

/* A share never shrinks, so each may have only an eighth of what is left for growth. */
static bool grow_share(struct rcoll_peer *from, size_t bytes)
{
    if (from->share + bytes > budget.growth_left / 8 || bytes > budget.room)
        return false;
    budget.growth_left -= bytes;
    budget.room -= bytes;
    from->share += bytes;
    from->credits_owed += bytes;
    return true;
}

static void send_credits(int peer, struct rcoll_peer *from)
{
    struct rcoll_envelope header = {.kind = RCOLL_KIND_CREDITS, .credits = from->credits_owed};
    from->credits_owed = 0;
    rcoll_active_send(peer, &header, NULL, 0);
}

/* Longer batches are only a gain in speed, so they get at most half of the growth. */
static RCOLL_OUT_OF_LINE void return_batch(int peer, struct rcoll_peer *from)
{
    if (from->share < AMPLE_SHARE && budget.growth_left > quarter() / 2)
        grow_share(from, from->share);
    send_credits(peer, from);
}

/* Credits go back in batches, so that few messages need an answer. */
void rcoll_peer_return_credits(int peer, size_t bytes)
{
    struct rcoll_peer *from = rcoll_peer(peer);
    from->credits_owed += rcoll_credits_for(bytes);
    if (from->credits_owed > from->share / 4)
        return_batch(peer, from);
}

static void on_credits(const struct rcoll_active_message *message)
{
    rcoll_peer(message->peer)->credits += message->header.credits;
}

/* A collective's envelope has no room for RCOLL_LACKED_CREDITS. But collectives make no synchronous sends, so
 * a short RTS of theirs can have no other cause. */
static bool lacked_credits(int peer, const struct rcoll_envelope *envelope, size_t bytes)
{
    return bytes <= rcoll_peer(peer)->eager_limit &&
           (rcoll_kind_is_collective(envelope->kind) || rcoll_may_be_fetched(envelope));
}

/* The share gets room for two such messages, so that one can go while the other's credits return. */
void rcoll_credits_note_rts(int peer, const struct rcoll_envelope *envelope, size_t bytes)
{
    struct rcoll_peer *from = rcoll_peer(peer);
    if (lacked_credits(peer, envelope, bytes) && grow_share(from, 2 * rcoll_credits_for(bytes)))
        send_credits(peer, from);
}

/* ---- The overflow ---- */

static void fetched(struct rcoll_sink *sink, int result)
{
    budget.fetching--;
    rcoll_message_filled(sink, result);
}

/* A transport may call back at once, and so come here again. */
static void fetch_what_fits(void)
{
    while (!rcoll_list_empty(&budget.waiting)) {
        struct rcoll_message *message = RCOLL_OWNER(budget.waiting.next, struct rcoll_message, sink.link);
        size_t cost = rcoll_credits_for(message->length);
        void *data = cost <= budget.room ? malloc(rcoll_max(message->length, 1)) : NULL;
        if (!data)
            return;
        rcoll_list_remove(&message->sink.link);
        budget.room -= cost;
        budget.fetching++;
        struct rcoll_sink *sink = rcoll_message_hold(message, data);
        sink->done = fetched;
        rcoll_clear_to_send(message->peer, message->rts, sink);
    }
}

/* A sender that floods must leave room for the others, but may always have an equal part of the whole. */
static size_t sender_cap(void)
{
    size_t equal_part = rcoll_settings.unexpected_bytes / (size_t)rcoll_job.size;
    return rcoll_max(rcoll_max(quarter(), RCOLL_MIB), equal_part);
}

/* Lets a sender's messages wait for room, oldest first, as far as its cap allows. */
static void admit(struct rcoll_peer *from)
{
    while (!rcoll_list_empty(&from->capped)) {
        struct rcoll_message *message = RCOLL_OWNER(from->capped.next, struct rcoll_message, sink.link);
        size_t cost = rcoll_credits_for(message->length);
        if (from->overflow + cost > sender_cap())
            break;
        from->overflow += cost;
        message->capped = false;
        rcoll_list_remove(&message->sink.link);
        rcoll_list_append(&budget.waiting, &message->sink.link);
    }
    fetch_what_fits();
}

/* A message that might never fit waits for its receive, so that it holds up no other. */
RCOLL_OUT_OF_LINE void rcoll_overflow_add(struct rcoll_message *message)
{
    struct rcoll_peer *from = rcoll_peer(message->peer);
    if (!rcoll_may_be_fetched(&message->envelope) ||
        rcoll_credits_for(message->length) > rcoll_min(2 * quarter(), sender_cap()))
        return;
    message->overflow = message->capped = true;
    rcoll_list_append(&from->capped, &message->sink.link);
    admit(from);
}

RCOLL_OUT_OF_LINE void rcoll_overflow_remove(struct rcoll_message *message)
{
    struct rcoll_peer *from = rcoll_peer(message->peer);
    size_t cost = rcoll_credits_for(message->length);
    if (!message->capped)
        from->overflow -= cost;
    if (message->rendezvous) {
        rcoll_list_remove(&message->sink.link);
    } else {
        free(message->sink.buffer.base);
        budget.room += cost;
    }
    message->overflow = false;
    admit(from);
}

bool rcoll_overflow_idle(void)
{
    return budget.fetching == 0;
}

void rcoll_credits_open(void)
{
    budget.room = rcoll_settings.unexpected_bytes - all_first_shares();
    budget.growth_left = quarter();
    budget.fetching = 0;
    rcoll_list_init(&budget.waiting);
    rcoll_active_listen(RCOLL_KIND_CREDITS, on_credits);
}
