/* The RDMA transport's wire protocol, and the checks on it that need no state.
 *
 * Two ranks have a reliable connection on each of their rails, which are pairs of ports. The main rail
 * carries the messages and the operations of windows, and every rail carries the data of a rendezvous. The
 * main rail is rail 0 until that is lost. Fields are in the sender's byte order; the handshake's magic number
 * rejects a host with the other one.
 *
 *     Connecting    connector                                  acceptor
 *                     -- rdma_connect, with a hello ----------->
 *                     <- rdma_accept, with a hello -------------    or rdma_reject, with a reason
 *                     -- CREDIT, or any other message --------->    the acceptor's first credits
 *
 *     Eager         sender                                     receiver
 *                     -- EAGER: envelope, length, first data -->    or SHORT, with a shorter header
 *                     -- EAGER_MORE: more data ---------------->    until the length is reached
 *
 *     Rendezvous    sender                                     receiver
 *      by read        -- RTS: envelope, length, id, keys ------>    request to send, from registered memory
 *                     <= RDMA read =============================    one for each part
 *                     <- FIN: id -------------------------------    finished
 *
 *     Rendezvous    sender                                     receiver
 *      by write       -- RTS: envelope, length, id ------------>    the sender must stage the data
 *                     <- CTS: id, offset, address, key, rail ---    clear to send, one for each part
 *                     == RDMA write with immediate data =======>    one of these three for each CTS
 *                     == RDMA write, and then WRITE_DONE ======>    if there is no immediate data
 *                     -- DATA, in sends ----------------------->    if the CTS says `by_send`
 *
 *     Window        origin                                     target
 *                     == RDMA read, or an atomic ==============>
 *                     == RDMA write ===========================>    with immediate data, if it notifies
 *                     == RDMA read of the port's flush page ===>    to learn that the writes have landed
 *
 *     A lost rail   either end                                 the other, over the lowest rail that is left
 *                     -- RAIL_LOST: how many messages came ---->    once its queue pair is gone
 *                     <- RAIL_LOST -----------------------------
 *                     -- RELAY: a piece of a work request ----->    of each that may not have taken effect
 *                     <- RELAYED: any data that was read -------    the CPU has stood in for the device
 *
 * The invariants:
 *
 *  1. A send or a write with immediate data consumes one of the receives that the peer has posted, so it
 *     needs a credit. Credits return in every header, and in immediate data. A rank that posts further
 *     receives gives their credits in the same way.
 *  2. CREDIT alone needs none. At most one is in flight on a connection, and one receive is reserved for it.
 *  3. The acceptor starts with no credits, so the connector sends first, as iWARP requires.
 *  4. No envelope comes between the fragments of an eager message. Every fragment but the last is a multiple
 *     of RCOLL_FRAGMENT_UNIT long.
 *  5. A rank has at most RDMA_WINDOW parts from one peer under way. The peer answers CTSs in order, so a
 *     write that ends on a rail belongs to the oldest unanswered CTS for that rail.
 *  6. Nothing orders one rail with another. The receiver delivers parts in the order that it asked for them.
 *  7. The receiver may answer any RTS with CTSs, for all of its data or for some parts. It ends the
 *     rendezvous with a FIN, or with a CTS that is marked `last`, and no read of it is then under way. The
 *     sender is done when it has had either, and no work request of its own still reads its buffer.
 *  8. The receiver looks at data only after the completion that announces it.
 *  9. A rank relays nothing before the peer's RAIL_LOST has come, so the original can no longer arrive.
 * 10. A lost rail's work requests are relayed in order, one piece at a time. If it was the main rail, the
 *     next main rail gets no message or access before all of them have been answered.
 *
 * A peer that sends a malformed or unexpected message is disconnected. */
#pragma once

#include "runtime/base/numbers.h"
#include "runtime/transport/proof.h"
#include "runtime/transport/transport.h"

enum {
    RDMA_MAX_RAILS = 4,
    RDMA_WINDOW = 8, /* the most parts under way between two ranks, in each direction */
    RDMA_MAX_EAGER = 64 << 10,
    RDMA_MIN_SLOT = 1 << 10,
    RDMA_SLOT_OVERHEAD = 64, /* the part of a slot that is for the header and for alignment */
    RDMA_MIN_RECEIVES = 4,
    RDMA_MAX_RECEIVES = 32,
    RDMA_RELAY_PIECE = 960, /* the most data in a RELAY or a RELAYED */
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
    uint32_t slot_bytes; /* of its receive buffers */
    uint16_t receives;   /* how many it has posted */
    uint8_t rail;
    uint8_t immediate; /* whether its device has writes with immediate data */
    uint32_t flush_key;
    uint64_t flush_address;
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
    RDMA_SHORT,      /* on the wire alone: a whole EAGER, with a struct rdma_short_header */
    RDMA_EAGER_MORE, /* the next data of the latest eager message */
    RDMA_RTS,  /* request to send: an envelope and a length; its data is a struct rdma_source, or none */
    RDMA_FIN,  /* the receiver wants no more of a rendezvous */
    RDMA_CTS,  /* clear to send: a list of struct rdma_cts */
    RDMA_DATA, /* the next data for the oldest CTS, if that is `by_send` */
    RDMA_WRITE_DONE, /* the oldest CTS on this rail has been written; replaces immediate data */
    RDMA_CREDIT,     /* credits, and the sender's highest rail */
    RDMA_RAIL_LOST,  /* a struct rdma_loss */
    RDMA_RELAY,      /* a struct rdma_request, and the piece's data if it is of a send or a write */
    RDMA_RELAYED,    /* the answer to a RELAY, with the piece's data if that fetches */
};

static inline bool rdma_is_for_lost_rail(enum rdma_kind kind)
{
    return kind >= RDMA_RAIL_LOST;
}

struct rdma_header {
    uint8_t kind;
    uint8_t credits; /* receives posted since the last message */
    uint16_t unused;
    uint32_t value; /* EAGER: the whole length; RTS, FIN: an id; WRITE_DONE: a notification; others: a rail */
};

/* All that can precede a message's data. An RTS has every field, EAGER has the first two, and the other kinds
 * have only the header. */
struct rdma_full_header {
    struct rdma_header header;
    struct rcoll_envelope envelope;
    uint64_t rendezvous_bytes;
};

/* mlx5 delivers a message of up to 32 bytes inside its completion, which saves a write across PCIe. This
 * header leaves eight of those for data. */
struct rdma_short_header {
    uint8_t kind, credits;
    uint8_t context; /* an index into struct rdma_contexts */
    uint8_t ordinal;
    int32_t tag;
    uint64_t signature;
    int32_t rank;
    uint32_t envelope_kind : 8;
    uint32_t history_hash : 24;
};

/* The contexts that were last used in one direction of a connection. An EAGER with another context replaces
 * the oldest, at the sender and again at the receiver, so the two ends' tables stay equal. */
struct rdma_contexts {
    uint64_t ids[8];
    unsigned oldest;
};

/* Where the data of a rendezvous can be read. It ends after the key of the last rail that may be used. */
struct rdma_source {
    uint64_t address;
    uint32_t keys[RDMA_MAX_RAILS];
};

/* Clear to send: tells the sender where to put a part of a rendezvous. */
struct rdma_cts {
    uint64_t offset; /* of the part, in the message */
    uint64_t address;
    uint32_t key;
    uint32_t rts_id; /* from the RTS */
    uint32_t bytes;
    uint8_t rail;
    uint8_t last;    /* the receiver wants no more of this message */
    uint8_t by_send; /* the receiver has no buffer to write into, so send DATA messages */
    uint8_t unused;
};

/* What one end knows of a lost rail. */
struct rdma_loss {
    uint32_t received; /* sends and writes with immediate data that came on it; this wraps */
    uint8_t port_is_down;
    char port[35]; /* its name, which may be cut short and unterminated */
};

enum rdma_verb {
    RDMA_DO_SEND,
    RDMA_DO_WRITE,
    RDMA_DO_WRITE_AND_NOTIFY,
    RDMA_DO_READ,
    RDMA_DO_RENEW_KEY, /* fetches a struct rcoll_key for the same region, on the rail that `address` names */
};

/* A work request, as it is relayed. */
struct rdma_request {
    uint64_t address;
    uint32_t key;
    uint32_t bytes;
    uint32_t offset; /* of the piece */
    uint16_t notification;
    uint8_t verb;
    uint8_t unused;
};

static inline bool rdma_fetches(const struct rdma_request *request)
{
    return request->verb >= RDMA_DO_READ;
}

static inline size_t rdma_piece_bytes(const struct rdma_request *request)
{
    return rcoll_min(request->bytes - request->offset, RDMA_RELAY_PIECE);
}

/* At most; an EAGER may go as a SHORT. */
static inline size_t rdma_head_bytes(enum rdma_kind kind)
{
    if (kind == RDMA_RTS)
        return sizeof(struct rdma_full_header);
    return kind == RDMA_EAGER ? offsetof(struct rdma_full_header, rendezvous_bytes)
                              : sizeof(struct rdma_header);
}

static inline size_t rdma_longest_message(size_t slot_bytes)
{
    return slot_bytes - RDMA_SLOT_OVERHEAD + rdma_head_bytes(RDMA_EAGER);
}

static inline bool rdma_is_next_fragment(size_t bytes, size_t left)
{
    return bytes == left || (bytes < left && bytes % RCOLL_FRAGMENT_UNIT == 0);
}

struct rdma_message {
    struct rdma_full_header head;
    const char *data; /* points into what was decoded */
    size_t bytes;
};

/* Writes the head of a message that has `bytes` of data, and returns how long that head is. */
size_t rcoll_rdma_encode(struct rdma_contexts *sent, const struct rdma_full_header *head, size_t bytes,
                         void *to);
/* Returns NULL, or what is wrong with the message. A SHORT comes out as an EAGER. */
const char *rcoll_rdma_decode(struct rdma_contexts *received, const void *data, size_t bytes,
                              struct rdma_message *message);
/* The message must be an RTS that has been decoded. */
struct rcoll_rts rcoll_rdma_rts_in(const struct rdma_message *message);

/* The low half of an RTS's id is the sender's. The high half counts its keys: 0 if it cannot be read. */
static inline int rdma_key_count(struct rcoll_rts rts)
{
    return (int)(rts.id >> 32);
}

static inline struct rdma_cts rdma_cts_at(const struct rdma_message *message, size_t offset)
{
    struct rdma_cts cts;
    memcpy(&cts, message->data + offset, sizeof cts);
    return cts;
}
