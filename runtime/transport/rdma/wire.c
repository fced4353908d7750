#include "runtime/transport/rdma/wire.h"

#include "runtime/base/error.h"
#include "runtime/base/numbers.h"

_Static_assert(sizeof(struct rdma_hello) <= 56, "rdma_connect carries no more");
_Static_assert(sizeof(struct rdma_hello) <= RCOLL_MOST_PROVEN_BYTES, "the proof must cover all of it");
_Static_assert(sizeof(struct rdma_rejection) <= 148, "rdma_reject carries no more");
_Static_assert(sizeof(struct rdma_header) == 8 && sizeof(struct rdma_full_header) == 48 &&
                   sizeof(struct rdma_cts) == 24,
               "a change to the wire format needs a new RCOLL_PROTOCOL");
_Static_assert(sizeof(struct rdma_header) + RDMA_WINDOW * sizeof(struct rdma_cts) <= RDMA_MIN_SLOT,
               "a whole window of CTSs must fit in one message");

int rcoll_rdma_decode_hello(const void *data, size_t bytes, struct rdma_hello *hello)
{
    /* InfiniBand and RoCE pad private data, and iWARP does not. */
    *hello = (struct rdma_hello){0};
    if (data)
        memcpy(hello, data, rcoll_min(bytes, sizeof *hello));
    if (hello->magic != RDMA_MAGIC)
        return rcoll_fail(RCOLL_ERR_PEER, "the handshake is not rcoll's");
    if (hello->protocol != RCOLL_PROTOCOL)
        return rcoll_fail(RCOLL_ERR_PEER,
                          "rcoll protocol %u cannot talk to protocol %d: install one version on every host",
                          hello->protocol, RCOLL_PROTOCOL);
    if (bytes < sizeof *hello)
        return rcoll_fail(RCOLL_ERR_PEER, "the handshake is malformed");
    return RCOLL_OK;
}

int rcoll_rdma_check_hello(const struct rdma_hello *hello, const struct rcoll_job *job)
{
    if (hello->to != job->rank)
        return rcoll_fail(RCOLL_ERR_PEER, "the address leads to rank %d, not rank %d", job->rank, hello->to);
    if (hello->from < 0 || hello->from >= job->size || hello->from == job->rank ||
        hello->rail >= RDMA_MAX_RAILS || hello->slot_bytes < RDMA_MIN_SLOT ||
        hello->receives < RDMA_MIN_RECEIVES)
        return rcoll_fail(RCOLL_ERR_PEER, "the handshake is malformed");
    return RCOLL_OK;
}

bool rcoll_rdma_decode_rejection(const void *data, size_t bytes, struct rdma_rejection *rejection)
{
    *rejection = (struct rdma_rejection){0};
    if (data)
        memcpy(rejection, data, rcoll_min(bytes, sizeof *rejection - 1));
    for (char *c = rejection->reason; *c; c++)
        if (*c < ' ' || *c > '~')
            *c = '?';
    return rejection->magic == RDMA_MAGIC;
}

static const char *check_cts_list(const struct rdma_message *message)
{
    if (message->bytes == 0 || message->bytes % sizeof(struct rdma_cts) != 0 ||
        message->bytes > RDMA_WINDOW * sizeof(struct rdma_cts))
        return "a CTS message of the wrong length";
    for (size_t at = 0; at < message->bytes; at += sizeof(struct rdma_cts)) {
        struct rdma_cts cts = rdma_cts_at(message, at);
        if (cts.rail >= RDMA_MAX_RAILS || (cts.by_send && cts.rail != 0))
            return "a CTS on an impossible rail";
        if (cts.address > UINT64_MAX - cts.bytes || (cts.bytes == 0 && !cts.last))
            return "a CTS for an impossible range";
    }
    return NULL;
}

const char *rcoll_rdma_decode(const void *data, size_t bytes, struct rdma_message *message)
{
    struct rdma_header *header = &message->head.header;
    if (bytes < sizeof *header)
        return "a message with no header";
    memcpy(header, data, sizeof *header);
    size_t head_bytes = rdma_head_bytes(header->kind);
    if (bytes < head_bytes)
        return "a message with half an envelope";
    memcpy(&message->head, data, head_bytes);
    message->data = (const char *)data + head_bytes;
    message->bytes = bytes - head_bytes;

    switch (header->kind) {
    case RDMA_EAGER:
        return header->value > RDMA_MAX_EAGER || message->bytes > header->value
                   ? "an eager message of the wrong length"
                   : NULL;
    case RDMA_EAGER_MORE:
    case RDMA_DATA: return message->bytes == 0 ? "an empty fragment" : NULL;
    case RDMA_CTS: return check_cts_list(message);
    case RDMA_RTS:
    case RDMA_WRITE_DONE:
    case RDMA_CREDIT: return message->bytes != 0 ? "data where none belongs" : NULL;
    default: return "a message of an unknown kind";
    }
}
