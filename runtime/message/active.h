/* Active messages: a header and data of any length, which a handler takes as they arrive, with no receive.
 *
 * Handlers run inside a poll, in the order in which one peer sent its messages, and may send but not wait.
 * Data up to the peer's eager limit arrives with its header. Longer data waits at the sender until the
 * handler has said where it goes, so it needs no buffer on the way, and it may land after a later message.
 *
 * A message is dropped only if its peer has failed. When malloc fails, a reserve takes its place, and a rank
 * that exhausts even that disconnects from its peers, so that nobody waits for what was lost. */
#pragma once

#include "runtime/message/kinds.h"
#include "runtime/transport/transport.h"

/* A handler returns where the data goes, or NULL to drop it. */
typedef struct rcoll_sink *rcoll_active_handler(int peer, const struct rcoll_envelope *header, size_t bytes);
void rcoll_active_handle(enum rcoll_kind kind, rcoll_active_handler *handler);

/* A listener is simpler: it is lent each message once that is whole. */
struct rcoll_active_message {
    int peer;
    struct rcoll_envelope header;
    const void *data; /* aligned for any type, and followed by a zero byte so that it can be read as text */
    size_t bytes;
};
typedef void rcoll_active_listener(const struct rcoll_active_message *message);
void rcoll_active_listen(enum rcoll_kind kind, rcoll_active_listener *listener);

/* Sends a copy, so the caller's data is free again at once. */
void rcoll_active_send(int peer, const struct rcoll_envelope *header, const void *data, size_t bytes);
/* Sends from where the data lies. The caller fills in `envelope`, `buffer` and `done`. */
void rcoll_active_start(int peer, struct rcoll_outgoing *outgoing);
