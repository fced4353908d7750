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
    if (!rcoll_rdma_decode(data, bytes, &message)) {
        const struct rdma_header *header = &message.head.header;
        require(message.bytes < bytes && message.data + message.bytes == (const char *)data + bytes);
        require(header->kind != RDMA_EAGER ||
                (message.bytes <= header->value && header->value <= RDMA_MAX_EAGER));
        for (size_t at = 0; header->kind == RDMA_GRANTS && at < message.bytes;
             at += sizeof(struct rdma_grant)) {
            struct rdma_grant grant = rdma_grant_at(&message, at);
            require(grant.rail < RDMA_MAX_RAILS && grant.address + grant.bytes >= grant.address);
        }
    }

    const struct rcoll_job job = {.rank = 0, .size = 4};
    struct rdma_hello hello;
    if (rcoll_rdma_decode_hello(data, bytes, &hello) == RCOLL_OK &&
        rcoll_rdma_check_hello(&hello, &job) == RCOLL_OK)
        require(hello.from > 0 && hello.from < job.size && hello.rail < RDMA_MAX_RAILS &&
                hello.receives > 1 &&
                hello.slot_bytes > sizeof(struct rdma_head) + RDMA_WINDOW * sizeof(struct rdma_grant));

    struct rdma_refusal refusal;
    rcoll_rdma_decode_refusal(data, bytes, &refusal);
    require(strlen(refusal.words) < sizeof refusal.words && !strpbrk(refusal.words, "\n\033"));
    return 0;
}
