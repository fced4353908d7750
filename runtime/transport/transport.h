/* What a transport must do: deliver envelopes between two ranks reliably and in order, each with its data.
 *
 *     eager                               rendezvous
 *     send ---- envelope, data ---->      send ---- envelope (RTS) ---->  rts_arrived
 *                          arrived             <--- CTS ----------------  clear_to_send
 *                                              ---- data -------------->
 *
 * Eager data follows its envelope at once. In a rendezvous the sender makes a request to send (RTS), and
 * keeps the data until the receiver says that it is clear to send (CTS). Requests may be answered in any
 * order, and one that waits holds nothing else up. A transport may fetch the data itself in place of sending
 * a CTS.
 *
 * Calls never overlap, but may come from any thread. Only connect, serve, settle and close may block. An
 * upcall, `consume` or `done` may call `send` and `clear_to_send` on any transport, but never `poll`. Peers
 * are named by their world ranks. */
#pragma once

#include "runtime/base/inlining.h"
#include "runtime/base/list.h"
#include "runtime/datatype/buffer.h"
#include "runtime/job/job.h"
#include "runtime/memory/memory.h"

#include <assert.h>
#include <stdint.h>
#include <string.h>

/* Fragments start at multiples of this, so that no element of a reduction is ever split. */
enum { RCOLL_FRAGMENT_UNIT = 32 };

/* The header of every message. Transports carry it unread; what its fields mean depends on `kind`. */
struct rcoll_envelope {
    uint64_t context;
    union {
        uint64_t signature; /* of a collective call */
        uint64_t serial;    /* tells a sender's point-to-point messages apart, for cancelling one */
        uint64_t credits;   /* eager credits that are returned */
        uint64_t offset;    /* of a put, in its window */
    };
    union {
        int32_t tag;    /* of a point-to-point message; for a collective, the call's number */
        int32_t error;  /* with which a context is revoked */
        int32_t signal; /* that a put or a notification adds to */
        int32_t answer; /* yes or no */
    };
    int32_t rank;     /* the sender's, in its communicator; for a collective, the root */
    uint32_t ordinal; /* tells apart the messages that one collective call sends to one peer */
    uint32_t kind : 8;
    uint32_t history_hash : 24; /* of the collective calls before this one */
};
static_assert(sizeof(struct rcoll_envelope) == 32, "a board's slot and a ring's cell count on this size");

/* For an envelope that has just been written. A wide load cannot take its value from narrow stores that are
 * still on their way to the cache, and must wait for them. Behind a store to shared memory, that wait is a
 * cache miss. `volatile` keeps the compiler from merging these loads. */
static inline void rcoll_envelope_copy(struct rcoll_envelope *to, const struct rcoll_envelope *from)
{
    typedef uint32_t __attribute__((may_alias)) word;
#pragma GCC unroll 8
    for (size_t i = 0; i < sizeof *to / sizeof(word); i++)
        ((word *)to)[i] = ((const volatile word *)from)[i];
}

/* A message that is being sent. The transport owns it from `send` until it calls `done`, which may be before
 * `send` returns. Done means that the buffer is no longer needed, and that the data will arrive with no
 * further call at the sender. For a rendezvous it also means that the receiver has asked for the data: a
 * receive has matched, unless the sender only lacked credits (see message/credits.c). */
struct rcoll_outgoing {
    struct rcoll_envelope envelope;
    struct rcoll_buffer buffer; /* only read */
    bool rendezvous;            /* if not, it is no longer than the eager limit; a rendezvous may be empty */
    bool blocking;              /* a hint that the sender is waiting for this message and nothing else */
    void (*done)(struct rcoll_outgoing *outgoing, int result);
    struct rcoll_list link; /* this and `state` are the transport's to use */
    uint64_t state[4];
};

/* Where arriving data goes. The transport owns it until it calls `done`, which it does once, even on failure.
 * The buffer is no longer than the message, and whatever does not fit is dropped. */
struct rcoll_sink {
    struct rcoll_buffer buffer;
    bool blocking; /* as in struct rcoll_outgoing */
    /* If set, it gets each fragment in place of a copy, and the transport must not touch `buffer`. */
    void (*consume)(struct rcoll_sink *sink, size_t offset, const void *fragment, size_t bytes);
    void (*done)(struct rcoll_sink *sink, int result);
    struct rcoll_list link; /* this and `state` are the transport's to use */
    uint64_t state[4];
};

/* Identifies a request to send, in the transport's own terms. */
struct rcoll_rts {
    uint64_t id;
    uint64_t address; /* of contiguous data that the receiver may fetch, or 0 */
    uint32_t keys[4]; /* with which RDMA reads it, by rail */
};

/* What lets one peer read and write a region. */
struct rcoll_key {
    uint32_t value;
    uint8_t rail;    /* on which the value is good */
    bool can_notify; /* its writes may carry a notification */
    /* 0 if the key allows no atomics. Atomics through keys with the same card are atomic with each other. */
    uint8_t card;
};

enum { RCOLL_LAST_NOTIFICATION = UINT16_MAX };

enum rcoll_rma_kind {
    RCOLL_RMA_WRITE,
    RCOLL_RMA_READ,
    RCOLL_RMA_FETCH_ADD, /* these two work on an aligned 64-bit integer, and fetch what it was */
    RCOLL_RMA_COMPARE_SWAP,
    RCOLL_RMA_FLUSH, /* has no data, and is done when all writes before it have landed */
};

/* An operation on memory that a peer has exposed. Of `outgoing`, neither `envelope` nor `rendezvous` is used,
 * and its buffer is written by the kinds that fetch. */
struct rcoll_rma {
    struct rcoll_outgoing outgoing;
    enum rcoll_rma_kind kind;
    struct rcoll_key *key; /* the transport replaces it, if its rail has been lost */
    uint64_t address;
    uint64_t operand, compared;
    uint16_t notification; /* unless 0, the peer hears it once this write and all before it have landed */
};

struct rcoll_upcalls {
    /* Eager data is arriving. Returns its sink, or NULL to drop it. */
    struct rcoll_sink *(*arrived)(int peer, const struct rcoll_envelope *envelope, size_t bytes);
    void (*rts_arrived)(int peer, const struct rcoll_envelope *envelope, size_t bytes, struct rcoll_rts rts);
    /* The connection has ended. `reason` is worded to follow "rank 3 on HOST ". This comes once, from poll,
     * tick or sever, after everything that did arrive. The transport then revokes the peer's access to
     * memory, ends each of its outgoings and sinks with RCOLL_ERR_PEER, and is given no new ones. */
    void (*lost)(int peer, const char *reason);
    void (*notified)(int peer, uint16_t notification);
    /* Whether a posted receive names this peer. It is a hint of how eagerly to read. */
    bool (*expects)(int peer);
    /* Whether only status queries have been sent to the peer. If connecting to such a peer fails, it is not
     * lost: the transport ends its outgoings with RCOLL_ERR_PEER, and tries afresh at the next send. */
    bool (*is_unused)(int peer);
};

/* Operations marked optional may be NULL. */
struct rcoll_transport {
    const char *name;
    bool shares_memory;      /* its peers can map this rank's windows and boards */
    bool connects_on_demand; /* in a large job it connects a pair at their first message; see paths.h */

    /* Starts listening, and says how to reach this rank. A failure's message says why the path cannot
     * be used here, and nothing is left to close. Only shared memory opens before the job's secret and
     * members are known. */
    int (*open)(const struct rcoll_upcalls *upcalls, struct rcoll_blob *address);
    /* `reach` marks the peers that need this transport, and `addresses` is the exchange from which
     * rcoll_job_fetch gets a peer's address. Makes the connections that are this rank's to start, while
     * accepting others. It clears the mark of a peer whose address turns out to be empty. If a connection
     * fails, it clears that mark too, and in the end returns an error that explains one such failure. */
    int (*connect)(int addresses, bool *reach);
    /* Optional, with settle. Accepts connections for up to 1 ms, while the ranks exchange results. */
    void (*serve)(void);
    /* Now `reach` is what both ends agree on. Finishes those connections and drops the rest. */
    int (*settle)(const bool *reach);
    /* Optional. From now on, a peer may close its end as soon as it has read a message. */
    void (*begin_finalize)(void);
    /* Flushes what was sent, within a deadline, and frees everything. Makes no upcall. */
    void (*close)(void);

    size_t (*eager_limit)(void);
    void (*send)(int peer, struct rcoll_outgoing *outgoing);
    /* Optional. As send, but the message may wait for the next poll. The caller ensures that one comes. */
    void (*send_soon)(int peer, struct rcoll_outgoing *outgoing);
    /* Optional. Sends an eager message whole, if it can without waiting, and returns whether it did. The
     * sender then needs no outgoing, and has nothing to complete. */
    bool (*send_now)(int peer, const struct rcoll_envelope *envelope, const void *data, size_t bytes);
    /* Asks for as much of a rendezvous's data as the sink has room for, which may be none. */
    void (*clear_to_send)(int peer, struct rcoll_rts rts, struct rcoll_sink *sink);
    /* Returns whether anything happened. When idle, its cost must not grow with the number of peers. */
    bool (*poll)(void);
    /* Optional. Checks deadlines and silent peers; called about ten times a second while a call waits, and
     * at most once a second while the program computes. */
    void (*tick)(void);
    /* Optional. Gives up on a peer, which is then lost for that reason, by the next tick at the latest. A
     * peer that is not connected yet never will be. */
    void (*sever)(int peer, const char *reason);

    /* Optional. Returns a descriptor that becomes readable when poll has work. The caller polls once
     * more, sleeps if that found nothing, and always calls `disarm`, itself optional, afterwards.
     * Other threads may use the transport in between, for any length of time. The progress thread
     * sleeps `for_messages_only`, as signals and blocking collectives concern only a caller. */
    int (*arm)(bool for_messages_only);
    void (*disarm)(void);

    /* Optional. Says how to register memory with this transport, once it is connected. */
    struct rcoll_registrar (*registrar)(void);
    /* Optional, with the next two. Says whether a peer can reach a writable region directly, and how. */
    bool (*expose)(int peer, struct rcoll_region *region, struct rcoll_key *key);
    /* Needs no call at the peer, unless it notifies. A write lands before any later envelope arrives. */
    void (*rma)(int peer, struct rcoll_rma *rma);
    /* Whether this end of a connection can make atomics. */
    bool (*has_atomics)(int peer);
    /* Optional. The local device or address that carries data to a peer, for reports. The next call
     * overwrites the text. */
    const char *(*device)(int peer);
    /* Optional. Writes the numeric address at this end of a connection. False if it has none that fits. */
    bool (*address)(int peer, char *text, size_t capacity);
};

extern const struct rcoll_transport rcoll_transport_self, rcoll_transport_shm, rcoll_transport_rdma,
    rcoll_transport_tcp;

/* Whether a device or the kernel may write straight into the sink's buffer. */
static inline bool rcoll_sink_is_contiguous(const struct rcoll_sink *sink)
{
    return !sink->consume && !sink->buffer.layout;
}

/* Hands a fragment to its sink, less whatever the sink does not want. */
static inline void rcoll_sink_put(struct rcoll_sink *sink, size_t offset, const void *fragment, size_t bytes)
{
    if (offset >= sink->buffer.bytes || bytes == 0)
        return;
    if (bytes > sink->buffer.bytes - offset)
        bytes = sink->buffer.bytes - offset;
    if (sink->consume)
        sink->consume(sink, offset, fragment, bytes);
    else
        rcoll_buffer_write(&sink->buffer, offset, fragment, bytes);
}
