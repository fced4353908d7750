#include "api/native/api.h"

static uint64_t sends_begun;

static void sent(struct rcoll_outgoing *outgoing, int result)
{
    rcoll_request *request = RCOLL_OWNER(outgoing, rcoll_request, outgoing);
    if (result < 0)
        rcoll_give_up_on(request->comm, request->transfer.rank);
    rcoll_request_end(request, result);
}

static void received(struct rcoll_sink *sink, int result)
{
    rcoll_request *request = RCOLL_OWNER(sink, rcoll_request, receive.sink);
    if (result < 0 && !request->comm->context.revoked)
        rcoll_context_revoke(&request->comm->context, rcoll_peer_error(request->receive.peer));
    rcoll_request_end(
        request, result == RCOLL_OK && request->receive.length > sink->bytes ? RCOLL_ERR_TRUNCATED : result);
}

static struct rcoll_envelope envelope_for(const rcoll_comm *comm, int tag, uint32_t purpose)
{
    return (struct rcoll_envelope){.context = comm->context.id,
                                   .tag = tag,
                                   .rank = comm->rank,
                                   .ordinal = purpose,
                                   .kind = purpose ? RCOLL_KIND_SETUP : RCOLL_KIND_MESSAGE};
}

static int peer_of(const rcoll_comm *comm, int rank)
{
    return rank == RCOLL_ANY_SOURCE ? rank : comm->context.members[rank];
}

/* The library's own messages are shown as the call that they serve. */
static struct rcoll_call_record setup_act(const rcoll_comm *comm, uint32_t purpose,
                                          struct rcoll_call_record act)
{
    if (purpose == RCOLL_FOR_BOARD && comm->history.calls > 0)
        return rcoll_latest_collective(comm);
    act.kind = RCOLL_CALL_SETUP;
    return purpose == RCOLL_FOR_CREATE || purpose == RCOLL_FOR_JOIN ? act : rcoll_record->last;
}

struct rcoll_call_record rcoll_transfer_act(const rcoll_request *request)
{
    const struct rcoll_transfer *transfer = &request->transfer;
    enum rcoll_call_kind kind = request->kind == RCOLL_REQUEST_SEND ? RCOLL_CALL_SEND : RCOLL_CALL_RECEIVE;
    struct rcoll_call_record act = rcoll_call_on(&request->comm->context, kind, transfer->bytes,
                                                 transfer->tag, peer_of(request->comm, transfer->rank));
    return transfer->purpose ? setup_act(request->comm, transfer->purpose, act) : act;
}

static struct rcoll_receive *prepare_receive(rcoll_request *request, bool blocking)
{
    const struct rcoll_transfer *transfer = &request->transfer;
    struct rcoll_receive *receive = &request->receive;
    receive->sink.buffer = transfer->data;
    receive->sink.bytes = transfer->bytes;
    receive->sink.blocking = blocking;
    receive->sink.consume = NULL;
    receive->sink.region = NULL;
    receive->sink.done = received;
    receive->envelope = envelope_for(request->comm, transfer->tag, transfer->purpose);
    receive->context = &request->comm->context;
    receive->peer = peer_of(request->comm, transfer->rank);
    rcoll_list_init(&receive->link);
    return receive;
}

void rcoll_transfer_begin(rcoll_request *request, bool blocking)
{
    if (request->kind == RCOLL_REQUEST_RECEIVE) {
        rcoll_receive_post(prepare_receive(request, blocking));
        return;
    }
    const struct rcoll_transfer *transfer = &request->transfer;
    struct rcoll_outgoing *outgoing = &request->outgoing;
    outgoing->envelope = envelope_for(request->comm, transfer->tag, transfer->purpose);
    outgoing->envelope.signature = ++sends_begun;
    outgoing->data = transfer->data;
    outgoing->bytes = transfer->bytes;
    outgoing->rendezvous = transfer->synchronous;
    outgoing->blocking = blocking;
    outgoing->region = NULL;
    outgoing->done = sent;
    rcoll_peer_send(peer_of(request->comm, transfer->rank), outgoing);
}

/* A short send is complete as soon as it has left, and yet can be taken back until it matches. */
void rcoll_transfer_cancel(rcoll_request *request)
{
    struct rcoll_retraction *retraction = &request->retraction;
    if (request->kind == RCOLL_REQUEST_RECEIVE) {
        if (request->state == RCOLL_REQUEST_RUNNING && rcoll_receive_withdraw(&request->receive)) {
            request->cancelled = true;
            rcoll_request_end(request, RCOLL_OK);
        }
    } else if (request->state != RCOLL_REQUEST_IDLE && !request->cancelled &&
               rcoll_list_empty(&retraction->link)) {
        retraction->context = &request->comm->context;
        retraction->peer = peer_of(request->comm, request->transfer.rank);
        retraction->serial = request->outgoing.envelope.signature;
        retraction->retracted = &request->cancelled;
        rcoll_retract(retraction);
    }
}

bool rcoll_senders_gone(const rcoll_comm *comm, int from)
{
    if (from != RCOLL_ANY_SOURCE)
        return rcoll_peers[peer_of(comm, from)].state != RCOLL_PEER_PRESENT;
    /* Another thread of this rank may yet send. */
    if (rcoll_progress_state.threaded || comm->context.size == 1 ||
        rcoll_absent_peers < comm->context.size - 1)
        return false;
    for (int rank = 0; rank < comm->context.size; rank++)
        if (rank != comm->rank && rcoll_peers[peer_of(comm, rank)].state == RCOLL_PEER_PRESENT)
            return false;
    return true;
}

void rcoll_give_up_on(rcoll_comm *comm, int from)
{
    int rank = from == RCOLL_ANY_SOURCE ? comm->rank == 0 : from;
    rcoll_context_peer_gone(&comm->context, peer_of(comm, rank));
}

static void begin_on_stack(rcoll_request *request, enum rcoll_request_kind kind, rcoll_comm *comm,
                           struct rcoll_transfer transfer, enum rcoll_event_type type)
{
    rcoll_request_init(request, kind, comm);
    comm->references++; /* another thread may free it meanwhile */
    request->transfer = transfer;
    rcoll_request_begin(request, type);
}

static int end_on_stack(rcoll_request *request, rcoll_status *status)
{
    int rc = rcoll_request_await(request, status);
    rcoll_comm_release(request->comm);
    return rc;
}

static int transfer_and_wait(enum rcoll_request_kind kind, rcoll_comm *comm, struct rcoll_transfer transfer,
                             rcoll_status *status)
{
    rcoll_request request;
    begin_on_stack(&request, kind, comm, transfer, RCOLL_EVENT_CALL);
    return end_on_stack(&request, status);
}

int rcoll_setup_send(rcoll_comm *comm, enum rcoll_purpose purpose, int to, int tag, const void *data,
                     size_t bytes)
{
    return transfer_and_wait(RCOLL_REQUEST_SEND, comm,
                             (struct rcoll_transfer){(void *)data, bytes, to, tag, purpose, false}, NULL);
}

int rcoll_setup_recv(rcoll_comm *comm, enum rcoll_purpose purpose, int from, int tag, void *data,
                     size_t bytes)
{
    return transfer_and_wait(RCOLL_REQUEST_RECEIVE, comm,
                             (struct rcoll_transfer){data, bytes, from, tag, purpose, false}, NULL);
}

/* ---- Sends and receives ---- */

static inline int check_address(enum rcoll_request_kind kind, const rcoll_comm *comm, int rank, int tag)
{
    bool receiving = kind == RCOLL_REQUEST_RECEIVE;
    int rc = rcoll_check_comm(comm);
    if (rc == RCOLL_OK && !(receiving && rank == RCOLL_ANY_SOURCE))
        rc = rcoll_check_rank(comm, receiving ? "source" : "destination", rank);
    if (rc == RCOLL_OK && !(receiving && tag == RCOLL_ANY_TAG))
        rc = rcoll_check_tag(tag);
    return rc;
}

static inline int describe(enum rcoll_request_kind kind, const void *data, size_t count, rcoll_type type,
                           int rank, int tag, const rcoll_comm *comm, struct rcoll_transfer *transfer)
{
    *transfer = (struct rcoll_transfer){.data = (void *)data, .rank = rank, .tag = tag};
    int rc = check_address(kind, comm, rank, tag);
    if (rc == RCOLL_OK)
        rc = rcoll_count_bytes(count, type, &transfer->bytes);
    return rc == RCOLL_OK && count ? rcoll_check_given(data, "data") : rc;
}

enum mode { SEND, SYNCHRONOUS_SEND, RECEIVE };

static inline int submit(enum mode mode, rcoll_form form, const void *data, size_t count, rcoll_type type,
                         int rank, int tag, rcoll_comm *comm, rcoll_status *status, rcoll_request **handle)
{
    enum rcoll_request_kind kind = mode == RECEIVE ? RCOLL_REQUEST_RECEIVE : RCOLL_REQUEST_SEND;
    struct rcoll_transfer transfer;
    int rc = describe(kind, data, count, type, rank, tag, comm, &transfer);
    if (rc < 0 || (form != RCOLL_BLOCKING && (rc = rcoll_check_given((void *)handle, "request")) < 0))
        return rc;
    transfer.synchronous = mode == SYNCHRONOUS_SEND;
    rcoll_enter();
    if (form == RCOLL_BLOCKING)
        return rcoll_progress_and_leave(transfer_and_wait(kind, comm, transfer, status));

    rcoll_request *request = rcoll_request_new(kind, comm);
    if (!request)
        return rcoll_leave(rcoll_out_of_memory());
    request->transfer = transfer;
    request->persistent = form == RCOLL_PERSISTENT;
    if (!request->persistent)
        rcoll_request_begin(request, RCOLL_EVENT_REQUEST);
    *handle = request;
    return rcoll_progress_and_leave(RCOLL_OK);
}

#define SEND_FORMS(name, mode)                                                                            \
    int rcoll_##name(const void *data, size_t count, rcoll_type type, int to, int tag, rcoll_comm *comm)  \
    {                                                                                                     \
        return submit(mode, RCOLL_BLOCKING, data, count, type, to, tag, comm, NULL, NULL);                \
    }                                                                                                     \
    int rcoll_i##name(const void *data, size_t count, rcoll_type type, int to, int tag, rcoll_comm *comm, \
                      rcoll_request **request)                                                            \
    {                                                                                                     \
        return submit(mode, RCOLL_NONBLOCKING, data, count, type, to, tag, comm, NULL, request);          \
    }                                                                                                     \
    int rcoll_##name##_init(const void *data, size_t count, rcoll_type type, int to, int tag,             \
                            rcoll_comm *comm, rcoll_request **request)                                    \
    {                                                                                                     \
        return submit(mode, RCOLL_PERSISTENT, data, count, type, to, tag, comm, NULL, request);           \
    }

SEND_FORMS(send, SEND)
SEND_FORMS(ssend, SYNCHRONOUS_SEND)

int rcoll_recv(void *data, size_t count, rcoll_type type, int from, int tag, rcoll_comm *comm,
               rcoll_status *status)
{
    return submit(RECEIVE, RCOLL_BLOCKING, data, count, type, from, tag, comm, status, NULL);
}

int rcoll_irecv(void *data, size_t count, rcoll_type type, int from, int tag, rcoll_comm *comm,
                rcoll_request **request)
{
    return submit(RECEIVE, RCOLL_NONBLOCKING, data, count, type, from, tag, comm, NULL, request);
}

int rcoll_recv_init(void *data, size_t count, rcoll_type type, int from, int tag, rcoll_comm *comm,
                    rcoll_request **request)
{
    return submit(RECEIVE, RCOLL_PERSISTENT, data, count, type, from, tag, comm, NULL, request);
}

int rcoll_sendrecv(const void *input, size_t input_count, int to, int send_tag, void *output,
                   size_t output_count, int from, int recv_tag, rcoll_type type, rcoll_comm *comm,
                   rcoll_status *status)
{
    struct rcoll_transfer out;
    struct rcoll_transfer in;
    int rc = describe(RCOLL_REQUEST_SEND, input, input_count, type, to, send_tag, comm, &out);
    if (rc < 0 ||
        (rc = describe(RCOLL_REQUEST_RECEIVE, output, output_count, type, from, recv_tag, comm, &in)) < 0)
        return rc;
    rcoll_request send;
    rcoll_request receive;
    rcoll_enter();
    /* Nothing is polled in between, so the answer still finds its receive posted. */
    begin_on_stack(&send, RCOLL_REQUEST_SEND, comm, out, RCOLL_EVENT_REQUEST);
    begin_on_stack(&receive, RCOLL_REQUEST_RECEIVE, comm, in, RCOLL_EVENT_CALL);
    int send_result = end_on_stack(&send, NULL);
    rc = end_on_stack(&receive, status);
    return rcoll_progress_and_leave(rc < 0 ? rc : send_result);
}

/* ---- Probes ---- */

struct search {
    rcoll_comm *comm;
    int from;
    struct rcoll_envelope wanted;
    struct rcoll_message *found;
};

static bool look(struct search *search)
{
    search->found = rcoll_message_find(peer_of(search->comm, search->from), &search->wanted);
    return search->found || search->comm->context.revoked;
}

static bool search_is_over(void *subject)
{
    struct search *search = subject;
    if (!look(search) && rcoll_senders_gone(search->comm, search->from))
        rcoll_give_up_on(search->comm, search->from);
    return search->found || search->comm->context.revoked;
}

static struct rcoll_wait describe_search(void *subject)
{
    const struct search *search = subject;
    struct rcoll_context *context = &search->comm->context;
    int peer = peer_of(search->comm, search->from);
    return (struct rcoll_wait){rcoll_call_on(context, RCOLL_CALL_PROBE, 0, search->wanted.tag, peer), context,
                               peer};
}

static int probe(int from, int tag, rcoll_comm *comm, bool waits, bool takes, rcoll_message **message,
                 rcoll_status *status)
{
    int rc = check_address(RCOLL_REQUEST_RECEIVE, comm, from, tag);
    if (rc < 0 || (rc = rcoll_check_given((void *)message, "message")) < 0)
        return rc;
    struct search search = {.comm = comm, .from = from, .wanted = envelope_for(comm, tag, 0)};
    rcoll_enter();
    comm->references++;
    if (waits) {
        struct rcoll_event *event = rcoll_call_begin(describe_search(&search).call, RCOLL_EVENT_CALL);
        rcoll_wait_until(search_is_over, describe_search, &search);
        rcoll_event_end(event);
    } else if (!look(&search)) {
        rcoll_poll();
        /* Nothing obliges a program to receive what it probes for, so this is never hopeless. */
        if (!look(&search))
            rcoll_tested_in_vain(describe_search, &search, false);
    }
    rcoll_message *found = *message = search.found;
    if (!found && comm->context.revoked)
        rc = rcoll_comm_error(comm);
    if (found && status)
        *status = (rcoll_status){
            .source = found->envelope.rank, .tag = found->envelope.tag, .bytes = found->length};
    if (found && takes) {
        rcoll_message_detach(found);
        found->context = &comm->context; /* which keeps the reference */
    } else {
        rcoll_comm_release(comm);
    }
    return rcoll_progress_and_leave(rc);
}

int rcoll_probe(int from, int tag, rcoll_comm *comm, rcoll_status *status)
{
    rcoll_message *message;
    return probe(from, tag, comm, true, false, &message, status);
}

int rcoll_iprobe(int from, int tag, rcoll_comm *comm, bool *found, rcoll_status *status)
{
    rcoll_message *message = NULL;
    int rc = rcoll_check_given(found, "found");
    if (rc == RCOLL_OK) {
        rc = probe(from, tag, comm, false, false, &message, status);
        *found = message != NULL;
    }
    return rc;
}

int rcoll_mprobe(int from, int tag, rcoll_comm *comm, rcoll_message **message, rcoll_status *status)
{
    return probe(from, tag, comm, true, true, message, status);
}

int rcoll_improbe(int from, int tag, rcoll_comm *comm, rcoll_message **message, rcoll_status *status)
{
    return probe(from, tag, comm, false, true, message, status);
}

int rcoll_imrecv(void *data, size_t count, rcoll_type type, rcoll_message *message, rcoll_request **request)
{
    int rc = rcoll_check_handle(message, "message");
    if (rc < 0 || (rc = rcoll_check_given((void *)request, "request")) < 0)
        return rc;
    rcoll_comm *comm = RCOLL_OWNER(message->context, rcoll_comm, context);
    struct rcoll_transfer transfer;
    if ((rc = describe(RCOLL_REQUEST_RECEIVE, data, count, type, RCOLL_ANY_SOURCE, RCOLL_ANY_TAG, comm,
                       &transfer)) < 0)
        return rc;
    rcoll_enter();
    rcoll_request *made = rcoll_request_new(RCOLL_REQUEST_RECEIVE, comm);
    if (!made)
        return rcoll_leave(rcoll_out_of_memory());
    rcoll_comm_release(comm); /* the probe's reference */
    made->transfer = transfer;
    rcoll_request_set_running(made);
    rcoll_message_receive(message, prepare_receive(made, false));
    *request = made;
    return rcoll_progress_and_leave(RCOLL_OK);
}
