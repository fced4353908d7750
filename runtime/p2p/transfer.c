/* Sends and receives, as requests. A blocking call keeps its request on the stack. */
#include "runtime/p2p/p2p.h"

#include "runtime/datatype/layout.h"

/* A message of up to this length is almost always eager, so its sender does not wait for the receiver. */
enum { SHORT_RECEIVE_BYTES = 4 << 10 };

struct transfer_request {
    rcoll_request request;
    struct rcoll_transfer transfer;
    const struct rcoll_call_record *part_of; /* for a message of the library's own, the call that it serves */
    union {
        struct rcoll_outgoing outgoing;
        struct rcoll_receive receive;
    };
};
_Static_assert(sizeof(struct transfer_request) <= RCOLL_REQUEST_BYTES, "rcoll_request_new must have room");

/* Never reset, since it only has to differ from message to message. */
static uint64_t sends_started;

static struct transfer_request *transfer_of(const rcoll_request *request)
{
    return RCOLL_OWNER(request, struct transfer_request, request);
}

/* Structs are copied field by field in this file, for the reason given at rcoll_envelope_copy. */
static inline void copy_buffer(struct rcoll_buffer *to, const struct rcoll_buffer *from)
{
    to->base = from->base;
    to->bytes = from->bytes;
    to->layout = from->layout;
    to->skipped = from->skipped;
    to->region = from->region;
}

static inline enum rcoll_call_kind kind_of(const struct rcoll_transfer *transfer)
{
    if (transfer->purpose != RCOLL_FOR_PROGRAM)
        return RCOLL_CALL_SETUP;
    return transfer->mode == RCOLL_RECEIVE ? RCOLL_CALL_RECEIVE : RCOLL_CALL_SEND;
}

static inline void record_call(const rcoll_comm *comm, const struct rcoll_transfer *transfer)
{
    rcoll_record_call_on(&comm->context, kind_of(transfer), transfer->buffer.bytes, transfer->tag,
                         rcoll_comm_peer(comm, transfer->rank));
}

static struct rcoll_call_record call_of(const rcoll_comm *comm, const struct rcoll_transfer *transfer)
{
    return rcoll_call_on(&comm->context, kind_of(transfer), transfer->buffer.bytes, transfer->tag,
                         rcoll_comm_peer(comm, transfer->rank));
}

static struct rcoll_wait describe(const rcoll_request *request)
{
    const struct transfer_request *self = transfer_of(request);
    /* A receive from any source learns its peer when it matches. */
    int peer = self->transfer.mode == RCOLL_RECEIVE ? self->receive.peer
                                                    : rcoll_comm_peer(request->comm, self->transfer.rank);
    struct rcoll_call_record call = self->part_of ? *self->part_of : call_of(request->comm, &self->transfer);
    return (struct rcoll_wait){call, &request->comm->context, peer};
}

/* ---- Sends ---- */

/* On a revoked context the receiver discards the data, so the send fails even if its transport succeeded. */
static void sent(struct rcoll_outgoing *outgoing, int result)
{
    struct transfer_request *self = RCOLL_OWNER(outgoing, struct transfer_request, outgoing);
    rcoll_comm *comm = self->request.comm;
    if (result < 0)
        result = rcoll_context_transfer_error(&comm->context, rcoll_comm_peer(comm, self->transfer.rank));
    else
        result = comm->context.revoked;
    rcoll_request_end(&self->request, result);
}

/* Most short sends end here. They are recorded afterwards, when the message is already on its way. A trace
 * wants the time before, so a traced job takes the long way. */
static inline bool send_now(rcoll_comm *comm, const struct rcoll_transfer *transfer)
{
    if (transfer->mode != RCOLL_SEND || transfer->purpose != RCOLL_FOR_PROGRAM || transfer->buffer.layout ||
        comm->context.revoked || rcoll_trace)
        return false;
    struct rcoll_envelope envelope;
    rcoll_p2p_address(&envelope, comm, transfer->tag, RCOLL_FOR_PROGRAM);
    envelope.serial = ++sends_started;
    if (!rcoll_peer_send_now(rcoll_comm_peer(comm, transfer->rank), &envelope, transfer->buffer.base,
                             transfer->buffer.bytes))
        return false;
    record_call(comm, transfer);
    return true;
}

static inline void post_send(struct transfer_request *self, const struct rcoll_transfer *transfer,
                             bool blocking, bool in_background)
{
    rcoll_comm *comm = self->request.comm;
    struct rcoll_outgoing *outgoing = &self->outgoing;
    rcoll_p2p_address(&outgoing->envelope, comm, transfer->tag, transfer->purpose);
    outgoing->envelope.serial = ++sends_started;
    copy_buffer(&outgoing->buffer, &transfer->buffer);
    outgoing->rendezvous = transfer->mode == RCOLL_SYNCHRONOUS_SEND;
    outgoing->blocking = blocking;
    outgoing->done = sent;
    if (comm->context.revoked)
        rcoll_request_end(&self->request, comm->context.revoked);
    else if (in_background)
        rcoll_peer_send_soon(rcoll_comm_peer(comm, transfer->rank), outgoing);
    else
        rcoll_peer_send(rcoll_comm_peer(comm, transfer->rank), outgoing);
}

/* An eager send is complete as soon as it has left, and yet it can be cancelled until it matches. */
static void cancel_send(rcoll_request *request)
{
    const struct transfer_request *self = transfer_of(request);
    struct rcoll_cancellation *cancellation = &request->cancellation;
    if (request->state == RCOLL_REQUEST_IDLE || request->cancelled || !rcoll_list_empty(&cancellation->link))
        return;
    cancellation->context = &request->comm->context;
    cancellation->peer = rcoll_comm_peer(request->comm, self->transfer.rank);
    cancellation->serial = self->outgoing.envelope.serial;
    cancellation->cancelled = &request->cancelled;
    rcoll_cancel_send(cancellation);
}

/* ---- Receives ---- */

static RCOLL_HOT_PATH void received(struct rcoll_sink *sink, int result)
{
    struct transfer_request *self = RCOLL_OWNER(sink, struct transfer_request, receive.sink);
    struct rcoll_context *context = &self->request.comm->context;
    if (result < 0)
        result = rcoll_context_transfer_error(context, self->receive.peer);
    if (result == RCOLL_OK && self->receive.length > sink->buffer.bytes)
        result = RCOLL_ERR_TRUNCATED;
    rcoll_request_end(&self->request, result);
}

static inline struct rcoll_receive *prepare_receive(struct transfer_request *self,
                                                    const struct rcoll_transfer *transfer, bool blocking)
{
    rcoll_comm *comm = self->request.comm;
    struct rcoll_receive *receive = &self->receive;
    copy_buffer(&receive->sink.buffer, &transfer->buffer);
    receive->sink.blocking = blocking;
    receive->sink.consume = NULL;
    receive->sink.done = received;
    rcoll_p2p_address(&receive->envelope, comm, transfer->tag, transfer->purpose);
    receive->context = &comm->context;
    receive->peer = rcoll_comm_peer(comm, transfer->rank);
    rcoll_list_init(&receive->link);
    return receive;
}

static bool has_matched(const rcoll_request *request)
{
    return rcoll_list_empty(&transfer_of(request)->receive.link);
}

static bool receive_is_hopeless(const rcoll_request *request)
{
    const struct transfer_request *self = transfer_of(request);
    return request->state == RCOLL_REQUEST_RUNNING && !has_matched(request) &&
           rcoll_context_senders_gone(&request->comm->context, self->transfer.rank);
}

static bool give_up_receive(rcoll_request *request)
{
    if (!rcoll_context_outlives_members(&request->comm->context))
        return false;
    rcoll_receive_withdraw(&transfer_of(request)->receive);
    rcoll_request_end(request, RCOLL_ERR_PEER);
    return true;
}

static bool receive_is_interrupted(const rcoll_request *request)
{
    return request->state == RCOLL_REQUEST_RUNNING && !has_matched(request) &&
           transfer_of(request)->transfer.rank == RCOLL_ANY_SOURCE &&
           rcoll_context_interrupts_wildcards(&request->comm->context);
}

static void cancel_receive(rcoll_request *request)
{
    if (request->state == RCOLL_REQUEST_RUNNING && rcoll_receive_withdraw(&transfer_of(request)->receive)) {
        request->cancelled = true;
        rcoll_request_end(request, RCOLL_OK);
    }
}

static void report_receive(const rcoll_request *request, rcoll_status *status)
{
    const struct rcoll_receive *receive = &transfer_of(request)->receive;
    if (status) {
        status->source = receive->envelope.rank;
        status->tag = receive->envelope.tag;
        status->bytes = receive->sink.buffer.bytes;
    }
    if (request->result == RCOLL_ERR_TRUNCATED)
        rcoll_fail(request->result, "rank %d sent %zu bytes with tag %d, but the receive has room for %zu",
                   receive->envelope.rank, receive->length, receive->envelope.tag,
                   receive->sink.buffer.bytes);
}

/* ---- Starting either ---- */

/* `transfer` equals the request's own. The caller's copy has constants that the compiler can use.
 * `awaited` is how many of the running requests the caller is about to wait for, this one included. */
static inline void begin(struct transfer_request *self, const struct rcoll_transfer *transfer,
                         enum rcoll_event_type type, size_t awaited)
{
    /* The library's own messages belong to a call that has been noted already. */
    if (transfer->purpose == RCOLL_FOR_PROGRAM) {
        record_call(self->request.comm, transfer);
        self->request.event = rcoll_event_begin(type);
    }
    rcoll_request_begin(&self->request);
    bool has_no_other_work = rcoll_progress_state.running <= awaited;
    bool in_background = awaited == 0;
    if (transfer->mode == RCOLL_RECEIVE)
        rcoll_receive_post(prepare_receive(self, transfer, has_no_other_work));
    else
        post_send(self, transfer, has_no_other_work, in_background);
}

static inline void begin_in_background(struct transfer_request *self, const struct rcoll_transfer *transfer)
{
    rcoll_request *request = &self->request;
    if (send_now(request->comm, transfer)) {
        self->outgoing.envelope.serial = sends_started;
        rcoll_request_begin(request);
        rcoll_request_end(request, RCOLL_OK);
        return;
    }
    begin(self, transfer, RCOLL_EVENT_REQUEST, 0);
    if (transfer->mode != RCOLL_RECEIVE || transfer->buffer.bytes > SHORT_RECEIVE_BYTES)
        rcoll_request_mark_long(request);
}

static RCOLL_HOT_PATH void start(rcoll_request *request)
{
    begin_in_background(transfer_of(request), &transfer_of(request)->transfer);
}

static void destroy(rcoll_request *request)
{
    const rcoll_layout *layout = transfer_of(request)->transfer.buffer.layout;
    if (layout)
        rcoll_layout_release(layout);
}

static const struct rcoll_request_ops send_ops = {
    .start = start, .describe = describe, .cancel = cancel_send, .destroy = destroy};
static const struct rcoll_request_ops receive_ops = {
    .start = start,
    .describe = describe,
    .is_hopeless = receive_is_hopeless,
    .give_up = give_up_receive,
    .is_interrupted = receive_is_interrupted,
    .cancel = cancel_receive,
    .report = report_receive,
    .destroy = destroy,
    .holds_up_finalize = has_matched, /* or its buffer would be left half filled */
};

static const struct rcoll_request_ops *ops_for(const struct rcoll_transfer *transfer)
{
    return transfer->mode == RCOLL_RECEIVE ? &receive_ops : &send_ops;
}

/* The program may free a layout while it is in use, from another thread even during a blocking call. */
static inline void set_transfer(struct transfer_request *self, const struct rcoll_transfer *transfer)
{
    copy_buffer(&self->transfer.buffer, &transfer->buffer);
    self->transfer.rank = transfer->rank;
    self->transfer.tag = transfer->tag;
    self->transfer.mode = transfer->mode;
    self->transfer.purpose = transfer->purpose;
    self->part_of = NULL;
    if (transfer->buffer.layout)
        rcoll_layout_retain(transfer->buffer.layout);
}

static struct transfer_request *new_request(rcoll_comm *comm, const struct rcoll_transfer *transfer)
{
    rcoll_request *request = rcoll_request_new(ops_for(transfer), comm);
    if (!request)
        return NULL;
    struct transfer_request *self = transfer_of(request);
    set_transfer(self, transfer);
    return self;
}

int rcoll_p2p_request(rcoll_comm *comm, const struct rcoll_transfer *transfer, bool persistent,
                      rcoll_request **request)
{
    struct transfer_request *self = new_request(comm, transfer);
    if (!self)
        return rcoll_out_of_memory();
    self->request.persistent = persistent;
    if (!persistent)
        begin_in_background(self, transfer);
    *request = &self->request;
    return RCOLL_OK;
}

int rcoll_p2p_receive_matched(rcoll_message *message, const struct rcoll_transfer *transfer,
                              rcoll_request **request)
{
    rcoll_comm *comm = rcoll_comm_of(message->context);
    struct transfer_request *self = new_request(comm, transfer);
    if (!self)
        return rcoll_out_of_memory();
    rcoll_comm_release(comm); /* the probe's reference */
    rcoll_request_begin(&self->request);
    rcoll_message_receive(message, prepare_receive(self, transfer, false));
    rcoll_request_mark_long(&self->request);
    *request = &self->request;
    return RCOLL_OK;
}

/* ---- Blocking calls ---- */

static inline void begin_on_stack(struct transfer_request *self, rcoll_comm *comm,
                                  const struct rcoll_transfer *transfer, enum rcoll_event_type type,
                                  size_t awaited)
{
    rcoll_request_init(&self->request, ops_for(transfer), comm);
    set_transfer(self, transfer);
    begin(self, transfer, type, awaited);
}

/* A blocking receive cannot stay pending. A call that fails at once must still poll, as a program may repeat
 * it until it hears of a revocation. */
static RCOLL_OUT_OF_LINE int fail_on_stack(struct transfer_request *self, int error)
{
    if (error == RCOLL_ERR_PENDING)
        give_up_receive(&self->request);
    if (self->request.comm->context.revoked || self->request.result != RCOLL_ERR_PEER)
        return error;
    rcoll_catch_up();
    return rcoll_request_outcome(&self->request, NULL);
}

static inline int end_on_stack(struct transfer_request *self, rcoll_status *status)
{
    int rc = rcoll_request_await(&self->request, status);
    if (rc < 0)
        rc = fail_on_stack(self, rc);
    destroy(&self->request);
    rcoll_comm_release(self->request.comm);
    return rc;
}

int rcoll_p2p_blocking(rcoll_comm *comm, const struct rcoll_transfer *transfer, rcoll_status *status)
{
    if (send_now(comm, transfer))
        return RCOLL_OK;
    struct transfer_request self;
    begin_on_stack(&self, comm, transfer, RCOLL_EVENT_CALL, 1);
    return end_on_stack(&self, status);
}

int rcoll_p2p_sendrecv(rcoll_comm *comm, const struct rcoll_transfer *send,
                       const struct rcoll_transfer *receive, rcoll_status *status)
{
    if (send_now(comm, send))
        return rcoll_p2p_blocking(comm, receive, status);
    struct transfer_request sending;
    struct transfer_request receiving;
    if (send->rank == comm->rank && send->buffer.bytes > SHORT_RECEIVE_BYTES) {
        /* A message to this rank itself arrives at once. With no receive posted, it would be copied whole. */
        begin_on_stack(&receiving, comm, receive, RCOLL_EVENT_CALL, 1);
        begin_on_stack(&sending, comm, send, RCOLL_EVENT_REQUEST, 1);
    } else {
        /* Nothing is polled in between, so the peer's message still finds its receive posted. */
        begin_on_stack(&sending, comm, send, RCOLL_EVENT_REQUEST, 1);
        begin_on_stack(&receiving, comm, receive, RCOLL_EVENT_CALL,
                       1 + rcoll_request_is_pending(&sending.request));
    }
    int send_result = end_on_stack(&sending, NULL);
    int rc = end_on_stack(&receiving, status);
    return rc < 0 ? rc : send_result;
}

static int setup_transfer(rcoll_comm *comm, struct rcoll_transfer transfer)
{
    struct rcoll_call_record current = rcoll_record->last;
    struct transfer_request self;
    begin_on_stack(&self, comm, &transfer, RCOLL_EVENT_CALL, 1);
    /* Making a communicator from a list or from two others is not noted as a call, so it shows as itself. */
    if (transfer.purpose != RCOLL_FOR_CREATE && transfer.purpose != RCOLL_FOR_JOIN)
        self.part_of = &current;
    return end_on_stack(&self, NULL);
}

int rcoll_setup_send(rcoll_comm *comm, enum rcoll_purpose purpose, int to, int tag, const void *data,
                     size_t bytes)
{
    return setup_transfer(
        comm, (struct rcoll_transfer){{.base = (void *)data, .bytes = bytes}, to, tag, RCOLL_SEND, purpose});
}

int rcoll_setup_recv(rcoll_comm *comm, enum rcoll_purpose purpose, int from, int tag, void *data,
                     size_t bytes)
{
    return setup_transfer(
        comm, (struct rcoll_transfer){{.base = data, .bytes = bytes}, from, tag, RCOLL_RECEIVE, purpose});
}
