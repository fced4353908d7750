/* A libFuzzer target: whatever the decoders accept must keep the promises that their callers rely on. */
#include "runtime/transport/rdma/wire.h"

#include "rcoll.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes);

static void require(bool condition)
{
    if (!condition)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    struct rdma_message message;
    struct rdma_contexts contexts = {0};
    if (!rcoll_rdma_decode(&contexts, data, bytes, &message)) {
        const struct rdma_header *header = &message.head.header;
        require(message.bytes < bytes && message.data + message.bytes == (const char *)data + bytes);
        require(header->kind != RDMA_EAGER ||
                (message.bytes <= header->value && header->value <= RDMA_MAX_EAGER));
        require(header->kind != RDMA_RTS || rdma_key_count(rcoll_rdma_rts_in(&message)) <= RDMA_MAX_RAILS);
        if (header->kind == RDMA_RELAY) {
            struct rdma_request request;
            memcpy(&request, message.data, sizeof request);
            require(request.offset + (message.bytes - sizeof request) <= request.bytes);
        }
        for (size_t at = 0; header->kind == RDMA_CTS && at < message.bytes; at += sizeof(struct rdma_cts)) {
            struct rdma_cts cts = rdma_cts_at(&message, at);
            require(cts.rail < RDMA_MAX_RAILS && cts.address + cts.bytes >= cts.address);
        }
    }

    const struct rcoll_job job = {.rank = 0, .size = 4};
    struct rdma_hello hello;
    if (rcoll_rdma_decode_hello(data, bytes, &hello) == RCOLL_OK &&
        rcoll_rdma_check_hello(&hello, &job) == RCOLL_OK)
        require(hello.from > 0 && hello.from < job.size && hello.rail < RDMA_MAX_RAILS &&
                hello.receives > 1 &&
                hello.slot_bytes > sizeof(struct rdma_full_header) + RDMA_WINDOW * sizeof(struct rdma_cts));

    struct rdma_rejection rejection;
    rcoll_rdma_decode_rejection(data, bytes, &rejection);
    require(strlen(rejection.reason) < sizeof rejection.reason && !strpbrk(rejection.reason, "\n\033"));
    return 0;
}
