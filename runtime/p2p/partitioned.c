/* Partitioned messages. Each of the sender's partitions is a message of its own, which leaves as soon as it
 * is ready. The receiver's partitions are only ranges of bytes to ask about.
 *
 *     sender                                                          receiver
 *     init        --- announcement: channel, partitions, length --->  init has posted a receive for it
 *     ready(i)    --- partition i, on that channel, with tag i  --->  start posts a receive for each
 *
 * Announcements carry the program's tag, so ordinary matching pairs the init calls in order. A channel is a
 * value of the envelope's `ordinal`, which keeps these messages apart from all others. The sender never waits
 * for an answer: a partition that comes early is an unexpected message like any other. */
#include "runtime/p2p/p2p.h"

#include "runtime/base/numbers.h"
#include "runtime/datatype/layout.h"
#include "runtime/request/test_loop.h"

#include <limits.h>
#include <stdlib.h>

enum partition_state { UNREADY, IN_FLIGHT, ARRIVED };

struct partition {
    union {
        struct rcoll_outgoing outgoing;
        struct rcoll_receive receive;
    };
    struct partitioned *owner;
    enum partition_state state;
};

struct division {
    uint64_t partition_bytes;
    uint32_t count, channel;
};

struct partitioned {
    rcoll_request request;
    struct rcoll_transfer transfer;
    int own_count;
    struct division sent;              /* how the sender has divided the data */
    struct partition *partitions;      /* the sender's; NULL at a receiver until it has the announcement */
    struct announcement *announcement; /* NULL once that has ended */
    size_t unfinished;
    uint32_t unready; /* of a running send's partitions */
    int error;        /* that one of its messages has met; later runs fail with it too */
};

/* A request of its own, as it must keep its place in the order even if its owner is freed first. */
struct announcement {
    rcoll_request request;
    struct partitioned *owner;
    struct division division;
    union {
        struct rcoll_outgoing outgoing;
        struct rcoll_receive receive;
    };
};

_Static_assert(sizeof(struct partitioned) <= RCOLL_REQUEST_BYTES &&
                   sizeof(struct announcement) <= RCOLL_REQUEST_BYTES,
               "rcoll_request_new must have room");

static struct partitioned *partitioned_of(const rcoll_request *request)
{
    return RCOLL_OWNER(request, struct partitioned, request);
}

static bool is_receive(const struct partitioned *self)
{
    return self->transfer.mode == RCOLL_RECEIVE;
}

static int peer_of(const struct partitioned *self)
{
    return rcoll_comm_peer(self->request.comm, self->transfer.rank);
}

/* ---- Messages ---- */

static struct rcoll_envelope envelope_for(const struct partitioned *self, int tag, uint32_t ordinal)
{
    struct rcoll_envelope envelope;
    rcoll_p2p_address(&envelope, self->request.comm, tag, RCOLL_FOR_PROGRAM);
    envelope.ordinal = ordinal;
    return envelope;
}

static void post_receive(const struct partitioned *self, struct rcoll_receive *receive)
{
    receive->context = &self->request.comm->context;
    receive->peer = peer_of(self);
    rcoll_receive_post(receive);
}

/* ---- Partitions ---- */

static size_t sent_bytes(const struct partitioned *self)
{
    return self->sent.count * self->sent.partition_bytes;
}

/* It is cut short where a receiver's buffer ends. */
static struct rcoll_buffer buffer_of(const struct partitioned *self, size_t index)
{
    struct rcoll_buffer buffer = self->transfer.buffer;
    size_t offset = rcoll_min(index * self->sent.partition_bytes, buffer.bytes);
    buffer.bytes = rcoll_min(self->sent.partition_bytes, buffer.bytes - offset);
    if (buffer.layout)
        buffer.skipped += offset;
    else if (offset)
        buffer.base = (char *)buffer.base + offset;
    return buffer;
}

static int error_of(const struct partitioned *self)
{
    return self->error ? self->error : self->request.comm->context.revoked;
}

static void finish_one(struct partitioned *self)
{
    if (--self->unfinished > 0)
        return;
    int result = error_of(self);
    if (result == RCOLL_OK && sent_bytes(self) > self->transfer.buffer.bytes)
        result = RCOLL_ERR_TRUNCATED;
    rcoll_request_end(&self->request, result);
}

static void partition_ended(struct partition *partition, int result)
{
    struct partitioned *self = partition->owner;
    if (result < 0)
        self->error = rcoll_context_transfer_error(&self->request.comm->context, peer_of(self));
    else
        partition->state = ARRIVED;
    finish_one(self);
}

static void partition_sent(struct rcoll_outgoing *outgoing, int result)
{
    rcoll_count_long_operations(-1);
    partition_ended(RCOLL_OWNER(outgoing, struct partition, outgoing), result);
}

static void partition_received(struct rcoll_sink *sink, int result)
{
    partition_ended(RCOLL_OWNER(sink, struct partition, receive.sink), result);
}

static void receive_into(struct partitioned *self, struct partition *partition, struct rcoll_buffer buffer,
                         int tag)
{
    self->unfinished++;
    partition->owner = self;
    partition->state = IN_FLIGHT;
    partition->receive.sink = (struct rcoll_sink){.buffer = buffer, .done = partition_received};
    partition->receive.envelope = envelope_for(self, tag, self->sent.channel);
    post_receive(self, &partition->receive);
}

/* A revocation ends only what has been posted. So while a send has partitions that are not ready, they are
 * stood in for by a receive, with a tag that no partition has. */
static struct partition *stand_in(const struct partitioned *self)
{
    return &self->partitions[self->sent.count];
}

/* `start` sets `unfinished` to 1, and these two take that off last, so that a run cannot end inside them. */
static void begin_sending(struct partitioned *self)
{
    self->unready = self->sent.count;
    for (uint32_t i = 0; i < self->sent.count; i++)
        self->partitions[i].state = UNREADY;
    if (self->unready)
        receive_into(self, stand_in(self), (struct rcoll_buffer){0}, INT_MAX);
    finish_one(self);
}

static void begin_receiving(struct partitioned *self)
{
    for (uint32_t i = 0; self->partitions && i < self->sent.count; i++)
        receive_into(self, &self->partitions[i], buffer_of(self, i), (int)i);
    finish_one(self);
}

static int allocate_partitions(struct partitioned *self)
{
    self->partitions = calloc((size_t)self->sent.count + 1, sizeof *self->partitions);
    return self->partitions ? RCOLL_OK
                            : rcoll_fail(RCOLL_ERR_MEMORY, "rank %d has no memory for %u partitions",
                                         rcoll_job.rank, self->sent.count);
}

/* ---- Announcements ---- */

static void announcement_ended(struct announcement *announcement, int result)
{
    struct partitioned *self = announcement->owner;
    struct rcoll_context *context = &announcement->request.comm->context;
    rcoll_request_end(&announcement->request, RCOLL_OK);
    if (!self)
        return;
    self->announcement = NULL;
    if (result < 0)
        self->error = rcoll_context_transfer_error(context, peer_of(self));
    if (!is_receive(self))
        return;
    if (result == RCOLL_OK) {
        self->sent = announcement->division;
        if (allocate_partitions(self) < 0)
            rcoll_context_revoke(context, RCOLL_ERR_MEMORY);
    }
    if (self->request.state == RCOLL_REQUEST_RUNNING)
        begin_receiving(self);
}

static void announcement_sent(struct rcoll_outgoing *outgoing, int result)
{
    announcement_ended(RCOLL_OWNER(outgoing, struct announcement, outgoing), result);
}

static void announcement_received(struct rcoll_sink *sink, int result)
{
    announcement_ended(RCOLL_OWNER(sink, struct announcement, receive.sink), result);
}

static void announce(struct partitioned *self, struct announcement *announcement)
{
    self->announcement = announcement;
    announcement->owner = self;
    announcement->division = self->sent;
    struct rcoll_buffer buffer = {.base = &announcement->division, .bytes = sizeof announcement->division};
    struct rcoll_envelope envelope = envelope_for(self, self->transfer.tag, RCOLL_FOR_PARTITIONS);
    rcoll_request_begin(&announcement->request);
    rcoll_request_release(&announcement->request);
    if (is_receive(self)) {
        announcement->receive.sink = (struct rcoll_sink){.buffer = buffer, .done = announcement_received};
        announcement->receive.envelope = envelope;
        post_receive(self, &announcement->receive);
    } else {
        announcement->outgoing =
            (struct rcoll_outgoing){.envelope = envelope, .buffer = buffer, .done = announcement_sent};
        if (self->request.comm->context.revoked)
            announcement_ended(announcement, self->request.comm->context.revoked);
        else
            rcoll_peer_send(peer_of(self), &announcement->outgoing);
    }
}

/* ---- The request ---- */

static struct rcoll_call_record call_of(const struct partitioned *self)
{
    return rcoll_call_on(&self->request.comm->context, is_receive(self) ? RCOLL_CALL_PRECV : RCOLL_CALL_PSEND,
                         self->transfer.buffer.bytes, self->transfer.tag, peer_of(self));
}

static void start(rcoll_request *request)
{
    struct partitioned *self = partitioned_of(request);
    rcoll_record_call(call_of(self));
    request->event = rcoll_event_begin(RCOLL_EVENT_REQUEST);
    rcoll_request_begin(request);
    self->unfinished = 1;
    /* A sender has work only while a partition is in flight, so its request does not count as long. */
    if (!is_receive(self)) {
        begin_sending(self);
        return;
    }
    if (!self->announcement)
        begin_receiving(self);
    rcoll_request_mark_long(request);
}

static struct rcoll_wait describe(const rcoll_request *request)
{
    const struct partitioned *self = partitioned_of(request);
    struct rcoll_wait wait = {call_of(self), &request->comm->context, peer_of(self)};
    if (is_receive(self) || self->unready == 0 || wait.context->revoked)
        return wait;
    wait.call.kind = RCOLL_CALL_PREADY;
    wait.call.detail = 0;
    while (self->partitions[wait.call.detail].state != UNREADY)
        wait.call.detail++;
    wait.peer = RCOLL_NOBODY;
    return wait;
}

static bool receive_is_hopeless(const rcoll_request *request)
{
    const struct partitioned *self = partitioned_of(request);
    if (request->state != RCOLL_REQUEST_RUNNING ||
        !rcoll_context_senders_gone(&request->comm->context, self->transfer.rank))
        return false;
    if (self->announcement)
        return !rcoll_list_empty(&self->announcement->receive.link);
    for (uint32_t i = 0; i < self->sent.count; i++)
        if (!rcoll_list_empty(&self->partitions[i].receive.link))
            return true;
    return false;
}

static void report_receive(const rcoll_request *request, rcoll_status *status)
{
    const struct partitioned *self = partitioned_of(request);
    const struct rcoll_transfer *transfer = &self->transfer;
    if (status) {
        status->source = transfer->rank;
        status->tag = transfer->tag;
        status->bytes = rcoll_min(sent_bytes(self), transfer->buffer.bytes);
    }
    if (request->result == RCOLL_ERR_TRUNCATED)
        rcoll_fail(request->result,
                   "rank %d sent %zu bytes in partitions with tag %d, but the receive has room for %zu",
                   transfer->rank, sent_bytes(self), transfer->tag, transfer->buffer.bytes);
}

static void destroy(rcoll_request *request)
{
    struct partitioned *self = partitioned_of(request);
    if (self->announcement)
        self->announcement->owner = NULL;
    if (self->transfer.buffer.layout)
        rcoll_layout_release(self->transfer.buffer.layout);
    free(self->partitions);
}

static const struct rcoll_request_ops send_ops = {.start = start, .describe = describe, .destroy = destroy};
static const struct rcoll_request_ops receive_ops = {.start = start,
                                                     .describe = describe,
                                                     .is_hopeless = receive_is_hopeless,
                                                     .report = report_receive,
                                                     .destroy = destroy};
/* Nobody starts it or waits for it. */
static const struct rcoll_request_ops announcement_ops;

/* A channel is used again only after 2^32 other sends have been made. */
static uint32_t new_channel(void)
{
    static uint32_t latest;
    latest++;
    if (latest <= RCOLL_FOR_PARTITIONS)
        latest = RCOLL_FOR_PARTITIONS + 1;
    return latest;
}

int rcoll_partitioned_init(rcoll_comm *comm, const struct rcoll_transfer *transfer, int partitions,
                           rcoll_request **request)
{
    rcoll_request *made = rcoll_request_new(transfer->mode == RCOLL_RECEIVE ? &receive_ops : &send_ops, comm);
    if (!made)
        return rcoll_out_of_memory();
    made->persistent = true;
    struct partitioned *self = partitioned_of(made);
    self->transfer = *transfer;
    self->own_count = partitions;
    self->sent = (struct division){0};
    self->partitions = NULL;
    self->announcement = NULL;
    self->error = RCOLL_OK;
    if (transfer->buffer.layout)
        rcoll_layout_retain(transfer->buffer.layout);
    if (!is_receive(self))
        self->sent = (struct division){partitions ? transfer->buffer.bytes / (size_t)partitions : 0,
                                       (uint32_t)partitions, new_channel()};
    int rc = is_receive(self) ? RCOLL_OK : allocate_partitions(self);
    rcoll_request *announcement = rc < 0 ? NULL : rcoll_request_new(&announcement_ops, comm);
    if (!announcement) {
        rcoll_request_dispose(made);
        return rc < 0 ? rc : rcoll_out_of_memory();
    }
    announce(self, RCOLL_OWNER(announcement, struct announcement, request));
    *request = made;
    return RCOLL_OK;
}

static int check_partition(const rcoll_request *request, const struct rcoll_request_ops *ops, int partition)
{
    if (request->ops != ops)
        return rcoll_fail(RCOLL_ERR_STATE, "the request is no partitioned %s",
                          ops == &send_ops ? "send" : "receive");
    int count = partitioned_of(request)->own_count;
    if (partition < 0 || partition >= count)
        return rcoll_fail(RCOLL_ERR_ARGUMENT, "the partition is %d, but must be 0 to %d", partition,
                          count - 1);
    return RCOLL_OK;
}

static int report_error(const struct partitioned *self)
{
    rcoll_comm *comm = self->request.comm;
    if (comm->context.revoked || !self->error)
        return rcoll_comm_outcome(comm);
    return rcoll_context_death_error(&comm->context, peer_of(self), self->error);
}

int rcoll_partitioned_ready(rcoll_request *request, int partition)
{
    int rc = check_partition(request, &send_ops, partition);
    if (rc < 0)
        return rc;
    if (request->state == RCOLL_REQUEST_IDLE)
        return rcoll_fail(RCOLL_ERR_STATE, "the request has not been started");
    struct partitioned *self = partitioned_of(request);
    if (error_of(self) < 0)
        return report_error(self);
    struct partition *ready = &self->partitions[partition];
    if (ready->state != UNREADY)
        return rcoll_fail(RCOLL_ERR_ARGUMENT, "partition %d is ready already", partition);
    rcoll_record_call(call_of(self));
    /* The last one takes the stand-in's place among the unfinished. */
    if (--self->unready == 0)
        rcoll_receive_withdraw(&stand_in(self)->receive);
    else
        self->unfinished++;
    ready->owner = self;
    ready->state = IN_FLIGHT;
    ready->outgoing = (struct rcoll_outgoing){.envelope = envelope_for(self, partition, self->sent.channel),
                                              .buffer = buffer_of(self, (size_t)partition),
                                              .done = partition_sent};
    rcoll_count_long_operations(1);
    rcoll_peer_send(peer_of(self), &ready->outgoing);
    return RCOLL_OK;
}

/* A partition that has no bytes arrives with the whole message. */
static bool has_arrived(const struct partitioned *self, int partition)
{
    size_t bytes = self->transfer.buffer.bytes / (size_t)self->own_count;
    size_t each = self->sent.partition_bytes, start = (size_t)partition * bytes;
    if (!self->partitions || bytes == 0 || start >= sent_bytes(self))
        return false;
    for (size_t i = start / each; i < self->sent.count && i * each < start + bytes; i++)
        if (self->partitions[i].state != ARRIVED)
            return false;
    return true;
}

int rcoll_partitioned_arrived(rcoll_request *request, int partition, bool *arrived)
{
    int rc = check_partition(request, &receive_ops, partition);
    if (rc < 0)
        return rc;
    if (rcoll_request_is_pending(request) && !has_arrived(partitioned_of(request), partition))
        rcoll_poll();
    *arrived = has_arrived(partitioned_of(request), partition) || rcoll_request_is_done(request);
    if (*arrived)
        rcoll_end_test_loop();
    return request->state == RCOLL_REQUEST_IDLE ? RCOLL_OK : report_error(partitioned_of(request));
}
