#include "runtime/transport/rdma/wire.h"

#include "runtime/base/error.h"
#include "runtime/base/numbers.h"

_Static_assert(sizeof(struct rdma_hello) <= 56, "rdma_connect carries no more");
_Static_assert(sizeof(struct rdma_hello) <= RCOLL_MOST_PROVEN_BYTES, "the proof must cover all of it");
_Static_assert(sizeof(struct rdma_rejection) <= 148, "rdma_reject carries no more");
_Static_assert(sizeof(struct rdma_header) == 8 && sizeof(struct rdma_full_header) == 48 &&
                   sizeof(struct rdma_short_header) == 24 && sizeof(struct rdma_cts) == 32 &&
                   sizeof(struct rdma_loss) == 40 && sizeof(struct rdma_request) == 24,
               "a change to the wire format needs a new RCOLL_PROTOCOL");
_Static_assert(sizeof(struct rdma_header) + RDMA_WINDOW * sizeof(struct rdma_cts) <=
                   RDMA_MIN_SLOT - RDMA_SLOT_OVERHEAD,
               "a whole window of CTSs must fit in one message");
_Static_assert(sizeof(struct rdma_header) + sizeof(struct rdma_request) + RDMA_RELAY_PIECE <=
                   RDMA_MIN_SLOT - RDMA_SLOT_OVERHEAD + offsetof(struct rdma_full_header, rendezvous_bytes),
               "a RELAY must fit in the shortest slot");
_Static_assert(RDMA_MAX_RECEIVES <= UINT8_MAX, "a header has 8 bits for credits");
_Static_assert(RCOLL_LENGTH((struct rcoll_rts){0}.keys) == RDMA_MAX_RAILS, "an RTS has a key for each rail");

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
        hello->receives < RDMA_MIN_RECEIVES || hello->receives > RDMA_MAX_RECEIVES)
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
        if (cts.address > UINT64_MAX - cts.bytes || cts.bytes == 0)
            return "a CTS for an impossible range";
    }
    return NULL;
}

/* Returns the index of a context, and says whether it was there already. */
static size_t remember(struct rdma_contexts *contexts, uint64_t id, bool *known)
{
    size_t index = 0;
    while (index < RCOLL_LENGTH(contexts->ids) && contexts->ids[index] != id)
        index++;
    *known = index < RCOLL_LENGTH(contexts->ids);
    if (!*known) {
        index = contexts->oldest++ % RCOLL_LENGTH(contexts->ids);
        contexts->ids[index] = id;
    }
    return index;
}

size_t rcoll_rdma_encode(struct rdma_contexts *sent, const struct rdma_full_header *head, size_t bytes,
                         void *to)
{
    const struct rcoll_envelope *envelope = &head->envelope;
    bool known = false;
    size_t context = head->header.kind == RDMA_EAGER ? remember(sent, envelope->context, &known) : 0;
    if (!known || bytes != head->header.value || envelope->ordinal > UINT8_MAX) {
        memcpy(to, head, rdma_head_bytes(head->header.kind));
        return rdma_head_bytes(head->header.kind);
    }
    struct rdma_short_header header = {
        .kind = RDMA_SHORT,
        .credits = head->header.credits,
        .context = (uint8_t)context,
        .ordinal = (uint8_t)envelope->ordinal,
        .tag = envelope->tag,
        .signature = envelope->signature,
        .rank = envelope->rank,
        .envelope_kind = envelope->kind,
        .history_hash = envelope->history_hash,
    };
    memcpy(to, &header, sizeof header);
    return sizeof header;
}

static void expand_short(const struct rdma_contexts *received, const void *data, struct rdma_message *message)
{
    struct rdma_short_header header;
    memcpy(&header, data, sizeof header);
    message->head.header.kind = RDMA_EAGER;
    message->head.header.value = (uint32_t)message->bytes;
    message->head.envelope = (struct rcoll_envelope){
        .context = received->ids[header.context % RCOLL_LENGTH(received->ids)],
        .signature = header.signature,
        .tag = header.tag,
        .rank = header.rank,
        .ordinal = header.ordinal,
        .kind = header.envelope_kind,
        .history_hash = header.history_hash,
    };
}

static const char *check_source(size_t bytes)
{
    bool has_keys = bytes > offsetof(struct rdma_source, keys) && bytes <= sizeof(struct rdma_source) &&
                    bytes % sizeof(uint32_t) == 0;
    return bytes == 0 || has_keys ? NULL : "an RTS of the wrong length";
}

static const char *check_relay(const struct rdma_message *message)
{
    struct rdma_request request;
    if (message->bytes < sizeof request)
        return "half a relayed request";
    memcpy(&request, message->data, sizeof request);
    if (request.verb > RDMA_DO_RENEW_KEY || request.offset > request.bytes ||
        message->bytes - sizeof request != (rdma_fetches(&request) ? 0 : rdma_piece_bytes(&request)))
        return "a malformed relayed request";
    return NULL;
}

struct rcoll_rts rcoll_rdma_rts_in(const struct rdma_message *message)
{
    struct rcoll_rts rts = {.id = message->head.header.value};
    if (message->bytes == 0)
        return rts;
    size_t key_bytes = message->bytes - offsetof(struct rdma_source, keys);
    memcpy(&rts.address, message->data, sizeof rts.address);
    memcpy(rts.keys, message->data + offsetof(struct rdma_source, keys), key_bytes);
    rts.id |= (uint64_t)(key_bytes / sizeof *rts.keys) << 32;
    return rts;
}

const char *rcoll_rdma_decode(struct rdma_contexts *received, const void *data, size_t bytes,
                              struct rdma_message *message)
{
    struct rdma_header *header = &message->head.header;
    if (bytes < sizeof *header)
        return "a message with no header";
    memcpy(header, data, sizeof *header);
    bool is_short = header->kind == RDMA_SHORT;
    size_t head_bytes = is_short ? sizeof(struct rdma_short_header) : rdma_head_bytes(header->kind);
    if (bytes < head_bytes)
        return "a message with half an envelope";
    message->data = (const char *)data + head_bytes;
    message->bytes = bytes - head_bytes;
    if (is_short)
        expand_short(received, data, message);
    else
        memcpy(&message->head, data, head_bytes);
    bool known;
    if (header->kind == RDMA_EAGER && !is_short)
        remember(received, message->head.envelope.context, &known);

    switch (header->kind) {
    case RDMA_EAGER:
        return header->value > RDMA_MAX_EAGER || message->bytes > header->value
                   ? "an eager message of the wrong length"
                   : NULL;
    case RDMA_EAGER_MORE:
    case RDMA_DATA: return message->bytes == 0 ? "an empty fragment" : NULL;
    case RDMA_CTS: return check_cts_list(message);
    case RDMA_RTS: return check_source(message->bytes);
    case RDMA_FIN:
    case RDMA_WRITE_DONE:
    case RDMA_CREDIT: return message->bytes != 0 ? "data where none belongs" : NULL;
    case RDMA_RAIL_LOST:
        return message->bytes != sizeof(struct rdma_loss) ? "a report of a lost rail of the wrong length"
                                                          : NULL;
    case RDMA_RELAY: return check_relay(message);
    case RDMA_RELAYED: return NULL;
    default: return "a message of an unknown kind";
    }
}
