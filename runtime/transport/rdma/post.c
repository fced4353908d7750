/* Posts work requests to an endpoint's send queue, as far as the queue's depth and the credits allow. */
#include "runtime/base/counters.h"
#include "runtime/base/numbers.h"
#include "runtime/transport/rdma/private.h"

#include <endian.h>

/* Messages queue behind writes. If a whole window of writes were posted, the CTSs for data coming the other
 * way would be delayed until that direction had gone idle. */
enum { MAX_RENDEZVOUS_WRITES = RDMA_WINDOW / 2 };

/* Hardware frees a place in the queue only when its completion, or a later one, has been polled. */
static bool has_room(const struct rdma_endpoint *ep)
{
    return ep->posted - ep->retired < ep->sizes.send_depth && !ep->peer->failure;
}

/* What is relayed uses the credits of the rail that carries it. */
static bool has_credit(const struct rdma_endpoint *ep)
{
    return ep->credits > 0 || ep->lost;
}

/* If the pool is empty, this also queues the peer to be resumed when a buffer is returned. */
static bool has_buffer(struct rdma_endpoint *ep, const struct rdma_pool *pool)
{
    if (!pool->free && rcoll_list_empty(&ep->peer->buffer_wait))
        rcoll_list_append(&rcoll_rdma.buffer_waiters, &ep->peer->buffer_wait);
    return pool->free != 0;
}

/* A work request is signalled if it holds a buffer, and otherwise once in each half of the queue. In finalize
 * all are, since the peer may be gone by the time that a later request could ask for their completion. */
static void post(struct rdma_endpoint *ep, struct ibv_send_wr *request, struct rdma_send_desc desc)
{
    *rdma_send_desc_at(ep, ep->posted) = desc;
    if (ep->log)
        rcoll_rdma_log_request(ep, request);
    request->wr_id = ep->serial | ++ep->posted;
    if (desc.pool || desc.outgoing || rcoll_rdma.finalizing ||
        ep->posted - ep->signalled >= ep->sizes.send_depth / 2)
        request->send_flags |= IBV_SEND_SIGNALED;
    if (request->send_flags & IBV_SEND_SIGNALED)
        ep->signalled = ep->posted;
    rcoll_counters.rdma_work_requests++;

    struct ibv_send_wr *bad_request;
    int error = ep->lost ? 0 : ibv_post_send(ep->id->qp, request, &bad_request);
    if (error != 0)
        rcoll_rdma_path_failed(ep, strerror(error));
}

static uint8_t take_credits_owed(struct rdma_endpoint *ep)
{
    uint8_t credits_owed = (uint8_t)ep->credits_owed;
    ep->credits_owed = 0;
    return credits_owed;
}

static bool fits_inline(const struct rdma_endpoint *ep, enum rdma_kind kind, size_t bytes)
{
    return rdma_head_bytes(kind) + bytes <= ep->sizes.inline_bytes;
}

static struct rdma_pool *slots_for(const struct rdma_endpoint *ep, enum rdma_kind kind)
{
    return rdma_is_for_lost_rail(kind) ? &ep->port->queues.relay_slots : &ep->port->queues.send_slots;
}

/* A lost rail still takes the answers to CTSs that name it. Other messages wait for the next main rail. */
bool rcoll_rdma_can_send(struct rdma_endpoint *ep, enum rdma_kind kind, size_t bytes)
{
    return has_room(ep) && (!ep->lost || kind == RDMA_WRITE_DONE) &&
           (has_credit(ep) || kind == RDMA_CREDIT) &&
           (fits_inline(ep, kind, bytes) || has_buffer(ep, slots_for(ep, kind)));
}

/* rcoll_rdma_can_send must have returned true. The data is copied, so the caller may reuse it at once. */
void rcoll_rdma_post_send(struct rdma_endpoint *ep, struct rdma_full_header *head,
                          const struct rcoll_buffer *data, size_t offset, size_t bytes)
{
    enum rdma_kind kind = head->header.kind;
    struct rdma_pool *slots = slots_for(ep, kind);
    head->header.credits = take_credits_owed(ep);
    ep->credits -= kind != RDMA_CREDIT && !ep->lost;

    char on_stack[RDMA_MAX_INLINE];
    struct rdma_send_desc desc = {0};
    bool is_inline = fits_inline(ep, kind, bytes);
    char *message = ep->log ? rdma_log_at(ep, ep->posted)->inline_data : on_stack;
    if (!is_inline) {
        message = rdma_pool_get(slots);
        desc = (struct rdma_send_desc){.pool = slots, .buffer = message};
    }
    size_t head_bytes = rcoll_rdma_encode(&ep->contexts_sent, head, bytes, message);
    rcoll_buffer_read(data, offset, message + head_bytes, bytes);
    rcoll_counters.rdma_inline_sends += is_inline;
    rcoll_counters.rdma_header_bytes += head_bytes;
    if (!is_inline && kind != RDMA_CTS && kind != RDMA_RTS)
        rcoll_counters.rdma_bytes_copied += bytes;

    struct ibv_sge part = {(uintptr_t)message, (uint32_t)(head_bytes + bytes), slots->local_key};
    struct ibv_send_wr request = {
        .sg_list = &part, .num_sge = 1, .opcode = IBV_WR_SEND, .send_flags = is_inline ? IBV_SEND_INLINE : 0};
    post(ep, &request, desc);
    if (kind != RDMA_CREDIT && !rdma_is_for_lost_rail(kind))
        ep->needed = ep->posted;
}

/* Posts a message that has no envelope. */
bool rcoll_rdma_post_data(struct rdma_endpoint *ep, enum rdma_kind kind, uint32_t value, void *data,
                          size_t bytes)
{
    if (!rcoll_rdma_can_send(ep, kind, bytes))
        return false;
    struct rdma_full_header head = {.header = {.kind = (uint8_t)kind, .value = value}};
    rcoll_rdma_post_send(ep, &head, &(struct rcoll_buffer){.base = data, .bytes = bytes}, 0, bytes);
    return true;
}

/* Posts a message that is only a header. */
bool rcoll_rdma_post_plain(struct rdma_endpoint *ep, enum rdma_kind kind, uint32_t value)
{
    return rcoll_rdma_post_data(ep, kind, value, NULL, 0);
}

/* ---- Reads ---- */

bool rcoll_rdma_can_read(const struct rdma_endpoint *ep)
{
    return ep->confirmed && !ep->lost && has_room(ep);
}

static void post_read(struct rdma_endpoint *ep, struct ibv_sge into, uint64_t address, uint32_t key,
                      struct rdma_send_desc desc)
{
    struct ibv_send_wr request = {.sg_list = &into,
                                  .num_sge = 1,
                                  .opcode = IBV_WR_RDMA_READ,
                                  .send_flags = IBV_SEND_SIGNALED,
                                  .wr.rdma = {address, key}};
    desc.reading = true;
    post(ep, &request, desc);
}

/* rcoll_rdma_can_read must have returned true. */
void rcoll_rdma_post_read(struct rdma_target_buffer *target, uint64_t address, uint32_t key)
{
    struct ibv_sge into = {(uintptr_t)target->address, (uint32_t)target->bytes, target->mr->lkey};
    target->ep->port->queues.staged_reads += target->staged;
    rcoll_counters.rdma_reads++;
    post_read(target->ep, into, address, key, (struct rdma_send_desc){.target = target});
}

/* A write's completion shows only that the peer's device has the data, and on iWARP not even that. The device
 * answers a read once the writes before it are in memory. It could answer an empty one without looking. */
static void read_flush_page(struct rdma_endpoint *ep, struct rdma_send_desc desc)
{
    const struct ibv_mr *page = ep->port->queues.flush_mr;
    post_read(ep, (struct ibv_sge){(uintptr_t)page->addr, 1, page->lkey}, ep->flush_address, ep->flush_key,
              desc);
}

static bool post_flush(struct rdma_endpoint *ep, struct rcoll_outgoing *outgoing)
{
    if (!rcoll_rdma_can_read(ep))
        return false;
    rcoll_rdma_hold_outgoing(outgoing);
    rcoll_counters.rdma_reads++;
    read_flush_page(ep, (struct rdma_send_desc){.outgoing = outgoing});
    return true;
}

/* ---- Writes ---- */

/* Copies data into a buffer from the descriptor's pool. has_buffer must have returned true. */
static struct ibv_sge stage(struct rdma_send_desc *desc, const struct rcoll_buffer *data, size_t offset,
                            size_t bytes)
{
    desc->buffer = rdma_pool_get(desc->pool);
    rcoll_buffer_read(data, offset, desc->buffer, bytes);
    rcoll_counters.rdma_bytes_copied += bytes;
    return (struct ibv_sge){(uintptr_t)desc->buffer, (uint32_t)bytes, desc->pool->local_key};
}

/* A write with immediate data consumes a receive at the peer, so it spends a credit. */
static void post_write(struct rdma_endpoint *ep, struct ibv_send_wr *request, struct rdma_send_desc desc,
                       bool with_immediate, uint16_t notification)
{
    request->opcode = with_immediate ? IBV_WR_RDMA_WRITE_WITH_IMM : IBV_WR_RDMA_WRITE;
    if (with_immediate) {
        request->imm_data =
            htobe32((uint32_t)notification << RDMA_NOTIFICATION_SHIFT | take_credits_owed(ep));
        ep->credits -= !ep->lost;
    }
    if (desc.outgoing)
        rcoll_rdma_hold_outgoing(desc.outgoing);
    rcoll_counters.rdma_writes++;
    post(ep, request, desc);
    ep->needed = ep->posted;
}

/* Posts the next work request of a pending write, if it can. Sets *announced if that carried the immediate
 * data which tells the peer that the write is complete. */
bool rcoll_rdma_post_write(struct rdma_endpoint *ep, struct rdma_pending_write *pending, bool *announced)
{
    struct rdma_queues *queues = &ep->port->queues;
    const struct ibv_mr *mr = rdma_region_mr(pending->outgoing->buffer.region, ep->port);
    size_t left = pending->cts.bytes - pending->sent;
    size_t bytes = rcoll_min(left, mr ? ep->port->longest_write
                                      : rdma_staged_bytes(ep->port, pending->outgoing->buffer.bytes));
    bool with_immediate = bytes == left && ep->immediate;
    if (!ep->confirmed || ep->rendezvous_writes == MAX_RENDEZVOUS_WRITES || !has_room(ep) ||
        (with_immediate && !has_credit(ep)) || (!mr && !has_buffer(ep, &queues->send_chunks)))
        return false;

    const struct rcoll_buffer *data = &pending->outgoing->buffer;
    size_t offset = pending->cts.offset + pending->sent;
    struct rdma_send_desc desc = {.pool = mr ? NULL : &queues->send_chunks,
                                  .outgoing = mr ? pending->outgoing : NULL,
                                  .answers_cts = true};
    struct ibv_sge part;
    if (mr)
        part = (struct ibv_sge){(uintptr_t)data->base + offset, (uint32_t)bytes, mr->lkey};
    else
        part = stage(&desc, data, offset, bytes);
    struct ibv_send_wr request = {
        .sg_list = &part, .num_sge = 1, .wr.rdma = {pending->cts.address + pending->sent, pending->cts.key}};
    ep->rendezvous_writes++;
    post_write(ep, &request, desc, with_immediate, 0);
    pending->sent += bytes;
    *announced = with_immediate;
    return true;
}

/* ---- The operations of windows ---- */

/* Gives the descriptor a pool for the next of `left` bytes that must be staged, and returns how many fit. */
static size_t choose_pool(struct rdma_endpoint *ep, struct rdma_send_desc *desc, size_t left, size_t whole)
{
    struct rdma_queues *queues = &ep->port->queues;
    desc->pool = left <= queues->sizes.slot_bytes ? &queues->send_slots : &queues->send_chunks;
    return desc->pool == &queues->send_slots ? left : rcoll_min(left, rdma_staged_bytes(ep->port, whole));
}

static bool post_put(struct rdma_endpoint *ep, struct rcoll_rma *rma, size_t *sent)
{
    struct rcoll_outgoing *outgoing = &rma->outgoing;
    const struct ibv_mr *mr = rdma_region_mr(outgoing->buffer.region, ep->port);
    size_t left = outgoing->buffer.bytes - *sent;
    bool is_inline = left <= ep->sizes.inline_bytes && !outgoing->buffer.layout;
    size_t bytes = rcoll_min(left, ep->port->longest_write);
    struct rdma_send_desc desc = {.outgoing = mr && !is_inline ? outgoing : NULL};
    if (!is_inline && !mr)
        bytes = choose_pool(ep, &desc, left, outgoing->buffer.bytes);
    bool notifies = rma->notification && bytes == left;
    if (!has_room(ep) || (notifies && !has_credit(ep)) || (desc.pool && !has_buffer(ep, desc.pool)))
        return false;

    struct ibv_sge part = {(uintptr_t)outgoing->buffer.base + *sent, (uint32_t)bytes, mr ? mr->lkey : 0};
    if (desc.pool)
        part = stage(&desc, &outgoing->buffer, *sent, bytes);
    struct ibv_send_wr request = {
        .sg_list = &part,
        .num_sge = bytes > 0,
        .send_flags = is_inline && bytes > 0 ? IBV_SEND_INLINE : 0,
        .wr.rdma = {rma->address + *sent, rma->key->value},
    };
    post_write(ep, &request, desc, notifies, rma->notification);
    *sent += bytes;
    return true;
}

static void post_atomic(struct rdma_endpoint *ep, const struct rcoll_rma *rma, struct ibv_sge into,
                        struct rdma_send_desc desc)
{
    bool swaps = rma->kind == RCOLL_RMA_COMPARE_SWAP;
    struct ibv_send_wr request = {.sg_list = &into,
                                  .num_sge = 1,
                                  .opcode = swaps ? IBV_WR_ATOMIC_CMP_AND_SWP : IBV_WR_ATOMIC_FETCH_AND_ADD,
                                  .wr.atomic = {.remote_addr = rma->address,
                                                .compare_add = swaps ? rma->compared : rma->operand,
                                                .swap = rma->operand,
                                                .rkey = rma->key->value}};
    desc.reading = true;
    rcoll_counters.rdma_atomics++;
    post(ep, &request, desc);
}

/* A read or an atomic. What cannot go straight into its buffer is copied there when it has completed. */
static bool post_fetch(struct rdma_endpoint *ep, struct rcoll_rma *rma, size_t *sent)
{
    const struct rcoll_buffer *buffer = &rma->outgoing.buffer;
    const struct ibv_mr *mr = rma->kind == RCOLL_RMA_READ ? rdma_region_mr(buffer->region, ep->port) : NULL;
    struct rdma_send_desc desc = {.outgoing = &rma->outgoing, .offset = *sent};
    size_t left = buffer->bytes - *sent;
    size_t bytes =
        mr ? rcoll_min(left, ep->port->longest_write) : choose_pool(ep, &desc, left, buffer->bytes);
    if (!rcoll_rdma_can_read(ep) || (desc.pool && !has_buffer(ep, desc.pool)))
        return false;

    struct ibv_sge into = {(uintptr_t)buffer->base + *sent, (uint32_t)bytes, mr ? mr->lkey : 0};
    if (desc.pool) {
        desc.buffer = rdma_pool_get(desc.pool);
        desc.fetched_bytes = (uint32_t)bytes;
        into = (struct ibv_sge){(uintptr_t)desc.buffer, (uint32_t)bytes, desc.pool->local_key};
    }
    rcoll_rdma_hold_outgoing(&rma->outgoing);
    rcoll_counters.rdma_reads += rma->kind == RCOLL_RMA_READ;
    if (rma->kind == RCOLL_RMA_READ)
        post_read(ep, into, rma->address + *sent, rma->key->value, desc);
    else
        post_atomic(ep, rma, into, desc);
    *sent += bytes;
    return true;
}

/* Posts the next work request of an operation, if it can, and adds its length to *sent. */
bool rcoll_rdma_post_rma(struct rdma_endpoint *ep, struct rcoll_rma *rma, size_t *sent)
{
    if (ep->lost)
        return false;
    if (rma->key->rail != ep->rail) {
        rcoll_rdma_renew_key(ep->peer, rma->key);
        return false;
    }
    if (rma->kind == RCOLL_RMA_FLUSH)
        return post_flush(ep, &rma->outgoing);
    return rma->kind == RCOLL_RMA_WRITE ? post_put(ep, rma, sent) : post_fetch(ep, rma, sent);
}

/* Tests whether the peer is reachable. An empty write needs no key and no receive, and the peer's device
 * acknowledges it even while the peer computes. On iWARP only a read waits for an answer. */
void rcoll_rdma_post_probe(struct rdma_endpoint *ep)
{
    struct ibv_send_wr request = {.opcode = IBV_WR_RDMA_WRITE, .send_flags = IBV_SEND_SIGNALED};
    if (!has_room(ep))
        return;
    if (ep->port->fabric == RDMA_IWARP)
        read_flush_page(ep, (struct rdma_send_desc){0});
    else
        post(ep, &request, (struct rdma_send_desc){0});
}
