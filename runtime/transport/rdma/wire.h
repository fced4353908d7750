/* The RDMA transport's wire protocol, and the checks on it that need no state.
 *
 * Two ranks have a reliable connection on each of their rails, which are pairs of ports. Rail 0 carries the
 * messages, and every rail carries RDMA writes. Fields are in the sender's byte order; the handshake's magic
 * number rejects a host with the other one.
 *
 *     Connecting    connector                                  acceptor
 *                     -- rdma_connect, with a hello ----------->
 *                     <- rdma_accept, with a hello -------------    or rdma_reject, with a reason
 *                     -- CREDIT, or any other message --------->    the acceptor's first credits
 *
 *     Eager         sender                                     receiver
 *                     -- EAGER: envelope, length, first data -->
 *                     -- EAGER_MORE: more data ---------------->    until the length is reached
 *
 *     Rendezvous    sender                                     receiver
 *                     -- RTS: envelope, length, id ------------>    request to send
 *                     <- CTS: id, address, key, bytes, rail ----    clear to send, one for each part
 *                     == RDMA write with immediate data =======>    one of these three for each CTS
 *                     == RDMA write, and then WRITE_DONE ======>    if there is no immediate data
 *                     -- DATA, in sends ----------------------->    if the CTS says `by_send`
 *
 *     Put           origin                                     target
 *                     == RDMA write ===========================>    with immediate data, if it notifies
 *
 * The invariants:
 *
 *  1. A send or a write with immediate data consumes one of the receives that the peer has posted, so it
 *     needs a credit. Credits return in every header, and in immediate data.
 *  2. CREDIT alone needs none. At most one is in flight on a connection, and one receive is reserved for it.
 *  3. The acceptor starts with no credits, so the connector sends first, as iWARP requires.
 *  4. No envelope comes between the fragments of an eager message. Every fragment but the last is a multiple
 *     of RCOLL_FRAGMENT_UNIT long.
 *  5. A rank has at most RDMA_WINDOW unanswered CTSs to one peer. The peer answers them in order, so a write
 *     that ends on a rail belongs to the oldest unanswered CTS for that rail.
 *  6. Nothing orders one rail with another. The receiver delivers parts in the order of their CTSs.
 *  7. The CTSs for one RTS cover its data from the start, with no gaps, and the final one is marked `last`.
 *     No message ends a rendezvous: the sender is done when it has answered that CTS, and no work request
 *     still reads its buffer.
 *  8. The receiver reads data only after the completion that announces it.
 *
 * A peer that sends a malformed or unexpected message is disconnected. */
#pragma once

#include "runtime/transport/proof.h"
#include "runtime/transport/transport.h"

enum {
    RDMA_MAX_RAILS = 4,
    RDMA_WINDOW = 8, /* the most unanswered CTSs between two ranks, in each direction */
    RDMA_MAX_EAGER = 64 << 10,
    RDMA_MIN_SLOT = 1 << 10,
    RDMA_MIN_RECEIVES = 4,
    RDMA_MAGIC = 0x72636f6c,
};

/* ---- The connection manager's private data ---- */

/* Sent with connect and with accept. The first two fields stay where they are in every version. */
struct rdma_hello {
    uint32_t magic;
    uint32_t protocol;
    struct rcoll_proof proof; /* of the whole hello, with zeros in this field */
    int32_t from, to;
    uint32_t attempt;    /* a later one replaces an earlier one */
    uint32_t slot_bytes; /* the longest message that the sender can receive */
    uint16_t receives;   /* how many it keeps posted */
    uint8_t rail;
    uint8_t immediate; /* whether its device has writes with immediate data */
    uint32_t unused;
};

/* Sent with rdma_reject. It fills the 148 bytes that InfiniBand allows. */
struct rdma_rejection {
    uint32_t magic;
    char reason[144];
};

/* The reason given to the loser, when two ranks have asked to connect to each other at once. */
#define RDMA_CROSSED "its own request is on the way"

/* The first checks that a hello is of this version, and the second that it suits this rank. The caller checks
 * its proof in between. Their error messages reveal nothing secret, so they can be sent to whoever connected.
 */
int rcoll_rdma_decode_hello(const void *data, size_t bytes, struct rdma_hello *hello);
int rcoll_rdma_check_hello(const struct rdma_hello *hello, const struct rcoll_job *job);
/* Returns false if the rejection is not rcoll's. The reason comes out terminated and printable. */
bool rcoll_rdma_decode_rejection(const void *data, size_t bytes, struct rdma_rejection *rejection);

/* ---- Messages ---- */

enum rdma_kind {
    RDMA_EAGER = 1,  /* an envelope, and the start of its data */
    RDMA_EAGER_MORE, /* the next data of the latest eager message */
    RDMA_RTS,        /* request to send: an envelope, and the length of its data */
    RDMA_CTS,        /* clear to send: a list of struct rdma_cts */
    RDMA_DATA,       /* the next data for the oldest CTS, if that is `by_send` */
    RDMA_WRITE_DONE, /* the oldest CTS on this rail has been written; replaces immediate data */
    RDMA_CREDIT,     /* credits, and the sender's highest rail */
};

struct rdma_header {
    uint16_t kind;
    uint16_t credits; /* receives reposted since the last message */
    uint32_t value;   /* EAGER: the whole length; RTS: its id; WRITE_DONE: a notification; CREDIT: a rail */
};

/* All that can precede a message's data. An RTS has every field, EAGER has the first two, and the other kinds
 * have only the header. */
struct rdma_full_header {
    struct rdma_header header;
    struct rcoll_envelope envelope;
    uint64_t rendezvous_bytes;
};

/* Clear to send: tells the sender where to put the next `bytes` of a rendezvous. */
struct rdma_cts {
    uint64_t address;
    uint32_t key;
    uint32_t rts_id; /* from the RTS */
    uint32_t bytes;
    uint8_t rail;
    uint8_t last;    /* the receiver wants no more of this message */
    uint8_t by_send; /* the receiver has no buffer to write into, so send DATA messages */
    uint8_t unused;
};

static inline size_t rdma_head_bytes(enum rdma_kind kind)
{
    if (kind == RDMA_RTS)
        return sizeof(struct rdma_full_header);
    return kind == RDMA_EAGER ? offsetof(struct rdma_full_header, rendezvous_bytes)
                              : sizeof(struct rdma_header);
}

struct rdma_message {
    struct rdma_full_header head;
    const char *data; /* points into what was decoded */
    size_t bytes;
};

/* Returns NULL, or what is wrong with the message. */
const char *rcoll_rdma_decode(const void *data, size_t bytes, struct rdma_message *message);

static inline struct rdma_cts rdma_cts_at(const struct rdma_message *message, size_t offset)
{
    struct rdma_cts cts;
    memcpy(&cts, message->data + offset, sizeof cts);
    return cts;
}
