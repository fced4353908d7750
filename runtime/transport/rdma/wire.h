/* What crosses an RDMA connection, and the checks on it that need no state. Fields are in the sender's
 * byte order; the handshake's magic number turns away a host with the other one. */
#pragma once

#include "runtime/transport/proof.h"
#include "runtime/transport/transport.h"

enum {
    RDMA_MAX_RAILS = 4,
    RDMA_WINDOW = 8, /* grants that one peer may hold */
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

/* Sent with reject. It fills the 148 bytes that InfiniBand allows. */
struct rdma_refusal {
    uint32_t magic;
    char words[144];
};

/* The words that turn away the loser of two requests that have crossed. */
#define RDMA_CROSSED "its own request is on the way"

/* These check that a hello is of this version, and then that it suits this rank. Its proof is checked in
 * between. The errors' messages are fit for a stranger. */
int rcoll_rdma_decode_hello(const void *data, size_t bytes, struct rdma_hello *hello);
int rcoll_rdma_check_hello(const struct rdma_hello *hello, const struct rcoll_job *job);
/* False if it is not one of ours. The words come out terminated and printable. */
bool rcoll_rdma_decode_refusal(const void *data, size_t bytes, struct rdma_refusal *refusal);

/* ---- Messages ---- */

enum rdma_kind {
    RDMA_EAGER = 1, /* an envelope, and the start of its data */
    RDMA_MORE,      /* the next data of the latest eager message */
    RDMA_OFFER,     /* an envelope, and the length of data that stays with the sender */
    RDMA_GRANTS,    /* room for the next parts of offers */
    RDMA_PIECE,     /* the next data of the oldest grant, if that is `by_send` */
    RDMA_WRITTEN,   /* the oldest grant on this rail has been written; stands in for immediate data */
    RDMA_CREDIT,    /* credits and the sender's top rail; it takes the receive that is kept for it */
};

struct rdma_header {
    uint16_t kind;
    uint16_t credits; /* receives posted again since the last message */
    uint32_t value;   /* an eager message's whole length, an offer's id, a write's bell, or a top rail */
};

/* What precedes the data. An offer has all of it, the start of an eager message has all but the last
 * field, and the rest have only the header. */
struct rdma_head {
    struct rdma_header header;
    struct rcoll_envelope envelope;
    uint64_t offered_bytes;
};

struct rdma_grant {
    uint64_t address;
    uint32_t key;
    uint32_t offer;
    uint32_t bytes;
    uint8_t rail;
    uint8_t last;    /* the receiver wants no more of this offer */
    uint8_t by_send; /* there is no room to write into, so the data is to come as pieces */
    uint8_t unused;
};

static inline size_t rdma_head_bytes(enum rdma_kind kind)
{
    if (kind == RDMA_OFFER)
        return sizeof(struct rdma_head);
    return kind == RDMA_EAGER ? offsetof(struct rdma_head, offered_bytes) : sizeof(struct rdma_header);
}

struct rdma_message {
    struct rdma_head head;
    const char *data; /* points into what was decoded */
    size_t bytes;
};

/* Returns NULL, or what is wrong with it. */
const char *rcoll_rdma_decode(const void *data, size_t bytes, struct rdma_message *message);

static inline struct rdma_grant rdma_grant_at(const struct rdma_message *message, size_t offset)
{
    struct rdma_grant grant;
    memcpy(&grant, message->data + offset, sizeof grant);
    return grant;
}
