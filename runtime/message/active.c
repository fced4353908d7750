#include "runtime/message/active.h"

#include "runtime/base/counters.h"
#include "runtime/base/numbers.h"
#include "runtime/job/deaths.h"
#include "runtime/message/private.h"

#include <stdlib.h>

/* The reserve holds the longest message that the library itself sends, which is a status record. */
enum { RESERVE_COPIES = 16, RESERVE_DATA_BYTES = 640 };
_Static_assert(sizeof(struct rcoll_record) < RESERVE_DATA_BYTES &&
                   (int)RCOLL_MESSAGE_BYTES < RESERVE_DATA_BYTES,
               "the reserve must hold a record or an error message, and a zero byte");

/* A message that is on its way out, or in to a listener. */
struct copy {
    union {
        struct rcoll_outgoing outgoing;
        struct rcoll_sink sink;
    };
    struct rcoll_active_message message;
    struct rcoll_list link;                              /* in `status_sends`, if it is one */
    bool *reserve_in_use;                                /* NULL if it came from malloc */
    _Alignas(max_align_t) char data[RESERVE_DATA_BYTES]; /* from malloc, it is as long as is needed */
};

static struct {
    rcoll_active_handler *handlers[RCOLL_KINDS];
    rcoll_active_listener *listeners[RCOLL_KINDS];
    int in_flight; /* copies that a transport has, which finalize waits for */
    /* Finalize does not wait for these. They may be for a rank that the program never uses, and that accepts
     * no connection. */
    struct rcoll_list status_sends;
    bool reserve_in_use[RESERVE_COPIES];
    struct rcoll_deferred giving_up;
} active;

static struct copy reserve[RESERVE_COPIES];

static void give_up(struct rcoll_deferred *deferred)
{
    (void)deferred;
    /* Giving up on its peers would have them all killed. */
    if (rcoll_job.survives)
        rcoll_deaths_end_self(1, "it has run out of memory");
    RCOLL_EACH (context, &rcoll_contexts, struct rcoll_context, link) {
        rcoll_fail(RCOLL_ERR_MEMORY, "rank %d on %s has run out of memory", rcoll_job.rank,
                   rcoll_hostname(rcoll_job.rank));
        rcoll_context_revoke(context, RCOLL_ERR_MEMORY);
    }
    for (int peer = 0; peer < rcoll_job.size; peer++)
        rcoll_peer_disconnect(peer, "was disconnected for lack of memory");
}

static struct copy *new_copy(size_t bytes)
{
    struct copy *copy = malloc(rcoll_max(sizeof *copy, offsetof(struct copy, data) + bytes + 1));
    if (copy) {
        copy->reserve_in_use = NULL;
        return copy;
    }
    for (int i = 0; i < RESERVE_COPIES && bytes < RESERVE_DATA_BYTES; i++)
        if (!active.reserve_in_use[i]) {
            active.reserve_in_use[i] = true;
            reserve[i].reserve_in_use = &active.reserve_in_use[i];
            return &reserve[i];
        }
    /* This may be inside a transport, which is no place to disconnect. */
    if (rcoll_list_empty(&active.giving_up.link))
        rcoll_defer(&active.giving_up);
    return NULL;
}

static void free_copy(struct copy *copy)
{
    if (copy->reserve_in_use)
        *copy->reserve_in_use = false;
    else
        free(copy);
}

/* ---- Sending ---- */

static bool is_status(const struct rcoll_envelope *header)
{
    return header->kind == RCOLL_KIND_STATUS_QUERY || header->kind == RCOLL_KIND_STATUS_REPLY;
}

/* A status query or its reply leaves an unused peer unused; see demand.c. */
static bool may_send(int peer, const struct rcoll_envelope *header)
{
    return is_status(header) && rcoll_peer_is_unused(peer) ? !rcoll_peer(peer)->failure
                                                           : rcoll_peer_connect(peer);
}

void rcoll_active_start(int peer, struct rcoll_outgoing *outgoing)
{
    if (!may_send(peer, &outgoing->envelope)) {
        outgoing->done(outgoing, RCOLL_ERR_PEER);
        return;
    }
    const struct rcoll_peer *to = rcoll_peer(peer);
    outgoing->rendezvous = outgoing->buffer.bytes > to->eager_limit;
    to->transport->send(peer, outgoing);
}

static void sent(struct rcoll_outgoing *outgoing, int result)
{
    (void)result;
    active.in_flight--;
    free_copy(RCOLL_OWNER(outgoing, struct copy, outgoing));
}

static void status_sent(struct rcoll_outgoing *outgoing, int result)
{
    (void)result;
    struct copy *copy = RCOLL_OWNER(outgoing, struct copy, outgoing);
    rcoll_list_remove(&copy->link);
    free_copy(copy);
}

RCOLL_OUT_OF_LINE void rcoll_active_send(int peer, const struct rcoll_envelope *header, const void *data,
                                         size_t bytes)
{
    struct copy *copy = may_send(peer, header) ? new_copy(bytes) : NULL;
    if (!copy)
        return;
    char *payload = (char *)copy + offsetof(struct copy, data);
    if (bytes)
        memcpy(payload, data, bytes);
    copy->outgoing = (struct rcoll_outgoing){.envelope = *header,
                                             .buffer = {.base = payload, .bytes = bytes},
                                             .done = is_status(header) ? status_sent : sent};
    if (is_status(header))
        rcoll_list_append(&active.status_sends, &copy->link);
    else
        active.in_flight++;
    rcoll_counters.control_messages++;
    rcoll_active_start(peer, &copy->outgoing);
}

/* ---- Receiving ---- */

void rcoll_active_handle(enum rcoll_kind kind, rcoll_active_handler *handler)
{
    active.handlers[kind] = handler;
}

void rcoll_active_listen(enum rcoll_kind kind, rcoll_active_listener *listener)
{
    active.listeners[kind] = listener;
}

static void received(struct rcoll_sink *sink, int result)
{
    struct copy *copy = RCOLL_OWNER(sink, struct copy, sink);
    if (result == RCOLL_OK)
        active.listeners[copy->message.header.kind](&copy->message);
    active.in_flight--;
    free_copy(copy);
}

RCOLL_OUT_OF_LINE struct rcoll_sink *rcoll_active_arrived(int peer, const struct rcoll_envelope *header,
                                                          size_t bytes)
{
    if (header->kind >= RCOLL_KINDS)
        return NULL;
    if (active.handlers[header->kind])
        return active.handlers[header->kind](peer, header, bytes);
    struct copy *copy = active.listeners[header->kind] && bytes < PTRDIFF_MAX ? new_copy(bytes) : NULL;
    if (!copy)
        return NULL;
    char *payload = (char *)copy + offsetof(struct copy, data);
    payload[bytes] = '\0';
    copy->message = (struct rcoll_active_message){peer, *header, payload, bytes};
    copy->sink = (struct rcoll_sink){.buffer = {.base = payload, .bytes = bytes}, .done = received};
    active.in_flight++;
    return &copy->sink;
}

static void emptied(struct rcoll_sink *sink, int result)
{
    sent(&RCOLL_OWNER(sink, struct copy, sink)->outgoing, result);
}

struct rcoll_sink *rcoll_empty_sink(void)
{
    struct copy *copy = new_copy(0);
    if (!copy)
        return NULL;
    copy->sink = (struct rcoll_sink){.done = emptied};
    active.in_flight++;
    return &copy->sink;
}

bool rcoll_active_idle(void)
{
    return active.in_flight == 0;
}

void rcoll_active_open(void)
{
    memset(&active, 0, sizeof active);
    active.giving_up.run = give_up;
    rcoll_list_init(&active.giving_up.link);
    rcoll_list_init(&active.status_sends);
}

void rcoll_active_close(void)
{
    RCOLL_EACH (copy, &active.status_sends, struct copy, link)
        status_sent(&copy->outgoing, RCOLL_ERR_PEER);
}
