/* Puts work on a link's send queue, within its room and its credits. */
#include "runtime/base/counters.h"
#include "runtime/base/numbers.h"
#include "runtime/transport/rdma/private.h"

#include <endian.h>

/* Messages queue behind writes. With a whole window of them posted, the grants for data coming the
 * other way would arrive only once the wire had run dry. */
enum { MAX_WRITES = RDMA_WINDOW / 2 };

/* Hardware frees a place in the queue only when its completion, or a later one, has been polled. */
static bool has_room(const struct rdma_link *link)
{
    return link->posted - link->retired < link->port->queues.sizes.send_depth && !link->peer->evidence;
}

static bool has_buffer(struct rdma_link *link, const struct rdma_pool *pool)
{
    if (!pool->free && rcoll_list_empty(&link->peer->starving))
        rcoll_list_append(&rcoll_rdma.starved, &link->peer->starving);
    return pool->free != 0;
}

/* Only a request that holds something asks for a completion, and one in each half of the queue. */
static void post(struct rdma_link *link, struct ibv_send_wr *request, struct rdma_loan loan)
{
    *rdma_loan_of(link, link->posted) = loan;
    request->wr_id = ++link->posted;
    if (loan.pool || loan.outgoing ||
        link->posted - link->signalled >= link->port->queues.sizes.send_depth / 2)
        request->send_flags |= IBV_SEND_SIGNALED;
    if (request->send_flags & IBV_SEND_SIGNALED)
        link->signalled = link->posted;
    rcoll_counters.rdma_work_requests++;

    struct ibv_send_wr *refused;
    int error = ibv_post_send(link->id->qp, request, &refused);
    if (error != 0)
        rcoll_rdma_path_failed(link, strerror(error));
}

static uint16_t take_owed(struct rdma_link *link)
{
    uint16_t owed = (uint16_t)link->owed;
    link->owed = 0;
    return owed;
}

bool rcoll_rdma_can_send(struct rdma_link *link, enum rdma_kind kind, size_t bytes)
{
    const struct rdma_queues *queues = &link->port->queues;
    return has_room(link) && (link->credits > 0 || kind == RDMA_CREDIT) &&
           (rdma_head_bytes(kind) + bytes <= queues->inline_bytes || has_buffer(link, &queues->send_slots));
}

/* Follows rcoll_rdma_can_send. The data is not needed afterwards. */
void rcoll_rdma_post_send(struct rdma_link *link, struct rdma_head *head, const struct rcoll_buffer *data,
                          size_t offset, size_t bytes)
{
    struct rdma_queues *queues = &link->port->queues;
    size_t head_bytes = rdma_head_bytes(head->header.kind);
    head->header.credits = take_owed(link);
    link->credits -= head->header.kind != RDMA_CREDIT;

    char on_stack[RDMA_MAX_INLINE];
    struct rdma_loan loan = {0};
    bool is_inline = head_bytes + bytes <= queues->inline_bytes;
    if (!is_inline)
        loan = (struct rdma_loan){&queues->send_slots, rdma_pool_take(&queues->send_slots), NULL, false};
    char *message = is_inline ? on_stack : loan.buffer;
    memcpy(message, head, head_bytes);
    rcoll_buffer_read(data, offset, message + head_bytes, bytes);
    rcoll_counters.rdma_inline_sends += is_inline;
    if (!is_inline && head->header.kind != RDMA_GRANTS)
        rcoll_counters.rdma_bytes_copied += bytes;

    struct ibv_sge part = {(uintptr_t)message, (uint32_t)(head_bytes + bytes), queues->local->lkey};
    struct ibv_send_wr request = {
        .sg_list = &part, .num_sge = 1, .opcode = IBV_WR_SEND, .send_flags = is_inline ? IBV_SEND_INLINE : 0};
    post(link, &request, loan);
}

/* Follows has_buffer. */
static struct ibv_sge stage(struct rdma_link *link, struct rdma_loan *loan, const struct rcoll_buffer *data,
                            size_t offset, size_t bytes)
{
    loan->buffer = rdma_pool_take(loan->pool);
    rcoll_buffer_read(data, offset, loan->buffer, bytes);
    rcoll_counters.rdma_bytes_copied += bytes;
    return (struct ibv_sge){(uintptr_t)loan->buffer, (uint32_t)bytes, link->port->queues.local->lkey};
}

/* The peer hears of a write that `announces` itself, which therefore spends a credit. */
static void post_write(struct rdma_link *link, struct ibv_send_wr *request, struct rdma_loan loan,
                       bool announces, uint16_t bell)
{
    request->opcode = announces ? IBV_WR_RDMA_WRITE_WITH_IMM : IBV_WR_RDMA_WRITE;
    if (announces) {
        request->imm_data = htobe32((uint32_t)bell << RDMA_BELL_SHIFT | take_owed(link));
        link->credits--;
    }
    if (loan.outgoing)
        rcoll_rdma_hold_offer(loan.outgoing);
    rcoll_counters.rdma_writes++;
    post(link, request, loan);
}

/* Writes the next part of an order, if it can. *announced says that the peer will see the order end. */
bool rcoll_rdma_post_write(struct rdma_link *link, struct rdma_order *order, bool *announced)
{
    struct rdma_queues *queues = &link->port->queues;
    const struct ibv_mr *key = rdma_region_key(order->outgoing->buffer.region, link->port);
    size_t left = order->grant.bytes - order->sent;
    size_t bytes =
        rcoll_min(rcoll_min(left, link->port->longest_write), key ? left : queues->sizes.chunk_bytes);
    bool ends = bytes == left && link->immediate;
    if (!link->confirmed || link->writes == MAX_WRITES || !has_room(link) || (ends && link->credits == 0) ||
        (!key && !has_buffer(link, &queues->send_chunks)))
        return false;

    const struct rcoll_buffer *data = &order->outgoing->buffer;
    size_t offset = order->offset + order->sent;
    struct rdma_loan loan = {.pool = key ? NULL : &queues->send_chunks,
                             .outgoing = key ? order->outgoing : NULL,
                             .fills_order = true};
    struct ibv_sge part = key ? (struct ibv_sge){(uintptr_t)data->base + offset, (uint32_t)bytes, key->lkey}
                              : stage(link, &loan, data, offset, bytes);
    struct ibv_send_wr request = {
        .sg_list = &part, .num_sge = 1, .wr.rdma = {order->grant.address + order->sent, order->grant.key}};
    link->writes++;
    post_write(link, &request, loan, ends, 0);
    order->sent += bytes;
    *announced = ends;
    return true;
}

/* Posts the next part of a write that nobody has granted, if it can, and adds its length to *sent. */
bool rcoll_rdma_post_put(struct rdma_link *link, struct rcoll_write *write, size_t *sent)
{
    struct rdma_queues *queues = &link->port->queues;
    struct rcoll_outgoing *outgoing = &write->outgoing;
    const struct ibv_mr *key = rdma_region_key(outgoing->buffer.region, link->port);
    size_t left = outgoing->buffer.bytes - *sent;
    bool is_inline = left <= queues->inline_bytes && !outgoing->buffer.layout;
    size_t bytes = rcoll_min(left, link->port->longest_write);
    struct rdma_loan loan = {.outgoing = (key && !is_inline) || write->until_landed ? outgoing : NULL};
    if (!is_inline && !key) {
        loan.pool = left <= queues->sizes.slot_bytes ? &queues->send_slots : &queues->send_chunks;
        bytes = rcoll_min(bytes, loan.pool->stride);
    }
    bool rings = write->notification && bytes == left;
    if (!has_room(link) || (rings && link->credits == 0) || (loan.pool && !has_buffer(link, loan.pool)))
        return false;

    struct ibv_sge part = {(uintptr_t)outgoing->buffer.base + *sent, (uint32_t)bytes, key ? key->lkey : 0};
    if (loan.pool)
        part = stage(link, &loan, &outgoing->buffer, *sent, bytes);
    struct ibv_send_wr request = {
        .sg_list = &part,
        .num_sge = bytes > 0,
        .send_flags = is_inline && bytes > 0 ? IBV_SEND_INLINE : 0,
        .wr.rdma = {write->address + *sent, write->key.value},
    };
    post_write(link, &request, loan, rings, write->notification);
    *sent += bytes;
    return true;
}

/* An empty write needs no key, no receive and no call at the peer: its device alone answers. */
void rcoll_rdma_post_probe(struct rdma_link *link)
{
    struct ibv_send_wr request = {.opcode = IBV_WR_RDMA_WRITE, .send_flags = IBV_SEND_SIGNALED};
    if (has_room(link))
        post(link, &request, (struct rdma_loan){0});
}
