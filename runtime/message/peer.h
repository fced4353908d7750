/* What this rank knows of each other one, and the sending side of messages. */
#pragma once

#include "runtime/base/counters.h"
#include "runtime/base/error.h"
#include "runtime/transport/paths.h"

enum rcoll_kind {
    /* These are matched with receives. */
    RCOLL_KIND_MESSAGE,
    RCOLL_KIND_SETUP, /* the library's own, while it makes a communicator */
    RCOLL_KIND_COLLECTIVE,
    RCOLL_KIND_PERSISTENT,
    /* These go to a listener as they arrive. */
    RCOLL_FIRST_CONTROL,
    RCOLL_KIND_CREDIT = RCOLL_FIRST_CONTROL,
    RCOLL_KIND_FAILURE,
    RCOLL_KIND_GOODBYE,
    RCOLL_KIND_GREETING, /* these two serve connections on demand */
    RCOLL_KIND_PARTING,
    RCOLL_KIND_QUESTION, /* these three carry histories */
    RCOLL_KIND_ANSWER,
    RCOLL_KIND_CLOSING,
    RCOLL_KIND_SURVEY,
    RCOLL_KIND_RECORD,
    RCOLL_KIND_PUT, /* these three serve windows */
    RCOLL_KIND_FLUSH,
    RCOLL_KIND_NOTIFICATION,
    RCOLL_KIND_RETRACT, /* a question and its answer; see retract.h */
    RCOLL_KIND_RETRACTED,
    RCOLL_KINDS,
};

enum rcoll_peer_state { RCOLL_PEER_PRESENT, RCOLL_PEER_LEFT, RCOLL_PEER_LOST };

struct rcoll_peer {
    const struct rcoll_transport *path;
    enum rcoll_peer_state state;
    bool connected;
    bool unconnected; /* not connected yet; see demand.h */
    bool parted;
    bool asked; /* a question to it is still unanswered */
    size_t eager_limit;
    size_t credits;      /* how much more eager data it has agreed to hold */
    size_t credits_owed; /* of its credits here, free again and not yet returned */
    struct rcoll_list posted, unexpected;
    uint64_t bytes_sent, bytes_received;
    char *fate; /* once lost: who it was and what happened */
};

extern struct rcoll_peer *rcoll_peers;
extern int rcoll_absent_peers; /* those that have left or are lost */

/* These two are collective over the job. Closing waits for every peer to leave or be lost. */
int rcoll_peers_open(void);
int rcoll_peers_close(void);

/* Sets the thread's error to why a peer that left or was lost cannot take part, and returns its code. */
int rcoll_peer_error(int peer);

/* What holding a message costs its receiver besides the data. */
enum { RCOLL_HELD_OVERHEAD = 256 };

/* The caller fills in envelope, data, bytes, region and done, and sets `offered` for a synchronous send. */
void rcoll_peer_send(int peer, struct rcoll_outgoing *outgoing);
/* Gives a sender back the credits that an eager message took. */
void rcoll_peer_return_credits(int peer, size_t bytes);

/* Control messages are short, copied, outside the credits, and dropped if the peer is gone. A listener
 * runs inside poll, and the data that it gets ends with an extra NUL. */
enum { RCOLL_CONTROL_BYTES = 640 };
typedef void rcoll_listener(int peer, const struct rcoll_envelope *envelope, const void *data, size_t bytes);
void rcoll_control_listen(enum rcoll_kind kind, rcoll_listener *listener);
void rcoll_control_send(int peer, const struct rcoll_envelope *envelope, const void *data, size_t bytes);
struct rcoll_sink *rcoll_control_arrived(int peer, const struct rcoll_envelope *envelope, size_t bytes);
/* A put is not copied, and may be as long as any eager message: a placer gives its sink, or NULL. */
typedef struct rcoll_sink *rcoll_placer(int peer, const struct rcoll_envelope *envelope, size_t bytes);
void rcoll_control_place_puts(rcoll_placer *placer);
/* A write's bell is heard as a message of RCOLL_KIND_NOTIFICATION, with the bell as its tag. */
void rcoll_control_notified(int peer, uint16_t bell);
/* How many have not left yet. */
int rcoll_controls_pending(void);
