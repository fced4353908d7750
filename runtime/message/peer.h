/* The other ranks of the job, and the sending side of messages. A peer is named by its rank in the world.
 *
 * A short message is eager: its data goes at once, and the receiver holds it if no receive is posted yet.
 * That costs the sender eager credits; credits.c says what happens when they run out. A long message uses a
 * rendezvous: only a request to send (RTS) goes, and the data stays with the sender until a receive has
 * matched. */
#pragma once

#include "runtime/base/error.h"
#include "runtime/message/kinds.h"
#include "runtime/transport/transport.h"

/* These two are collective over the job. Closing waits until every peer has finalized or failed. */
int rcoll_peers_open(void);
int rcoll_peers_close(void);
/* Closes at once, and without a word to the peers, whatever a failed rcoll_peers_open has left open. */
void rcoll_peers_forget(void);

/* The caller fills in `envelope`, `buffer` and `done`, and sets `rendezvous` for a synchronous send. */
void rcoll_peer_send(int peer, struct rcoll_outgoing *outgoing);
/* The same for a send that counts as a long operation until it is done, so that a poll is sure to follow. */
void rcoll_peer_send_soon(int peer, struct rcoll_outgoing *outgoing);
/* Tries to send an eager message that needs no completion, as the transport has taken all of it at once. */
bool rcoll_peer_send_now(int peer, const struct rcoll_envelope *envelope, const void *data, size_t bytes);

/* A peer is gone once it has entered finalize, or has failed. */
bool rcoll_peer_is_gone(int peer);
int rcoll_peers_gone(void);
/* In a job that survives deaths, a failed peer's process has ended, and every rank learns of it by polling.
 * Nothing arrives from a peer after it has failed. */
bool rcoll_peer_has_failed(int peer);
/* Sets the thread's error to why a peer that is gone cannot take part, and returns its code. */
int rcoll_peer_error(int peer);

/* A peer that is finalizing is still connected. One that has failed is not. */
bool rcoll_peer_is_connected(int peer);
/* Whether the connection is one that is made on demand, and nothing has needed it so far. */
bool rcoll_peer_is_unused(int peer);
/* Begins to connect if that is needed. Returns whether messages can be sent to the peer. */
bool rcoll_peer_connect(int peer);
/* Gives up on a live peer, which then counts as failed. `reason` follows "rank 3 on HOST ". */
void rcoll_peer_disconnect(int peer, const char *reason);

const struct rcoll_transport *rcoll_peer_transport(int peer);
size_t rcoll_peer_eager_limit(int peer);

struct rcoll_traffic {
    uint64_t bytes_sent, bytes_received;
};
struct rcoll_traffic *rcoll_peer_traffic(int peer);
