/* Polls a port's completion queues, and acts on each completion. */
#include "runtime/base/counters.h"
#include "runtime/transport/rdma/private.h"

#include <endian.h>

static struct rdma_endpoint *find_endpoint(const struct rdma_port *port, uint32_t queue_pair)
{
    struct rdma_endpoint *ep = *rdma_bucket_of(port, queue_pair);
    while (ep && ep->id->qp->qp_num != queue_pair)
        ep = ep->next_in_bucket;
    return ep;
}

/* Releases the send descriptors up to a completed work request, with the unsignalled ones before it.
 * Soft-iWARP completes a send before the reads that were posted earlier, so only its own completion ends a
 * read. */
void rcoll_rdma_retire(struct rdma_endpoint *ep, uint32_t through)
{
    rdma_send_desc_at(ep, through - 1)->reading = false;
    if (!rdma_has_reached(ep->completed, through))
        ep->completed = through;
    while (ep->retired != ep->completed && !rdma_send_desc_at(ep, ep->retired)->reading) {
        struct rdma_send_desc desc = rdma_retire_oldest(ep);
        if (desc.fetched_bytes && rcoll_rdma.phase != RDMA_CLOSING) {
            rcoll_buffer_write(&desc.outgoing->buffer, desc.offset, desc.buffer, desc.fetched_bytes);
            rcoll_counters.rdma_bytes_copied += desc.fetched_bytes;
        }
        if (desc.outgoing)
            rcoll_rdma_release_outgoing(desc.outgoing);
        if (desc.target && rdma_may_deliver(ep))
            rcoll_rdma_target_filled(ep->peer, desc.target);
    }
}

static const char *handle_message(struct rdma_endpoint *ep, const struct ibv_wc *completion, const char *slot,
                                  struct rdma_message *message)
{
    struct rdma_header *header = &message->head.header;
    const char *fault = NULL;
    if (completion->opcode == IBV_WC_RECV_RDMA_WITH_IMM)
        *header = (struct rdma_header){.kind = RDMA_WRITE_DONE,
                                       .credits = (uint8_t)be32toh(completion->imm_data),
                                       .value = be32toh(completion->imm_data) >> RDMA_NOTIFICATION_SHIFT};
    else
        fault = rcoll_rdma_decode(&ep->contexts_received, slot, completion->byte_len, message);
    if (fault)
        return fault;
    ep->credits += header->credits;
    if (ep->credits >= RDMA_MAX_RECEIVES)
        return "more credits than it can have receives";
    rcoll_counters.rdma_connections += !ep->confirmed;
    ep->confirmed = true;
    return rcoll_rdma_deliver(ep, message);
}

static void receive(struct rdma_endpoint *ep, const struct ibv_wc *completion)
{
    size_t slot = (uint32_t)completion->wr_id;
    struct rdma_message message = {0};
    ep->received++;
    const char *fault =
        handle_message(ep, completion, (const char *)(uintptr_t)ep->slots[slot].addr, &message);
    if (fault)
        rcoll_rdma_fail_endpoint(ep, RDMA_ABORTED, "broke the protocol on %s: it sent %s", ep->port->name,
                                 fault);
    int error = rcoll_rdma_post_receive(ep, slot);
    if (error != 0)
        rcoll_rdma_path_failed(ep, strerror(error));
    ep->credits_owed += message.head.header.kind != RDMA_CREDIT;
}

/* These come of a wrong key, length or credit, and not of the path. */
static bool is_refusal(enum ibv_wc_status status)
{
    return status == IBV_WC_LOC_LEN_ERR || status == IBV_WC_LOC_PROT_ERR ||
           status == IBV_WC_REM_INV_REQ_ERR || status == IBV_WC_REM_ACCESS_ERR ||
           status == IBV_WC_RNR_RETRY_EXC_ERR;
}

static void complete(struct rdma_port *port, const struct ibv_wc *completion)
{
    struct rdma_endpoint *ep = find_endpoint(port, completion->qp_num);
    if (!ep || completion->wr_id / RDMA_SERIAL_UNIT != ep->serial / RDMA_SERIAL_UNIT)
        return;
    if (completion->status == IBV_WC_WR_FLUSH_ERR) {
        ep->flushed |= (completion->wr_id & RDMA_RECEIVE_BIT) != 0;
        /* An attempt to connect that fails has its receives flushed. That is no failure of the peer, and the
         * connection manager's event deals with it. */
        if (ep->confirmed)
            rcoll_rdma_fail_endpoint(ep, RDMA_FLUSHED, "cannot be reached: its queue pair on %s has failed",
                                     port->name);
        return;
    }
    if (completion->status != IBV_WC_SUCCESS) {
        ep->faulty |= is_refusal(completion->status);
        rcoll_rdma_path_failed(ep, ibv_wc_status_str(completion->status));
        return;
    }
    ep->heard = true;
    if (completion->wr_id & RDMA_RECEIVE_BIT)
        receive(ep, completion);
    else
        rcoll_rdma_retire(ep, (uint32_t)completion->wr_id);
    rcoll_rdma_post_queued(ep->peer);
}

bool rcoll_rdma_poll_port(struct rdma_port *port)
{
    bool any = false;
    EACH_CQ (queue, port) {
        struct ibv_wc completions[RDMA_POLL_BATCH];
        int count = ibv_poll_cq(queue->cq, RDMA_POLL_BATCH, completions);
        for (int i = 0; i < count; i++) {
            rcoll_counters.rdma_completions++;
            complete(port, &completions[i]);
        }
        any |= count > 0;
        if (count >= 0)
            continue;
        EACH_ENDPOINT_OF_PORT (ep, port)
            if (ep->completions == queue)
                rcoll_rdma_path_failed(ep, "the completion queue has failed");
    }
    if (any)
        rcoll_rdma_resume_buffer_waiters();
    return any;
}
