/* Sends, receives and probes. */
#include "api/native/api.h"

#include "runtime/p2p/p2p.h"

static inline int check_address(enum rcoll_transfer_mode mode, const rcoll_comm *comm, int rank, int tag)
{
    bool receiving = mode == RCOLL_RECEIVE;
    int rc = rcoll_check_comm(comm);
    if (rc == RCOLL_OK && !(receiving && rank == RCOLL_ANY_SOURCE))
        rc = rcoll_check_rank(comm, receiving ? "source" : "destination", rank);
    if (rc == RCOLL_OK && !(receiving && tag == RCOLL_ANY_TAG))
        rc = rcoll_check_tag(tag);
    return rc;
}

/* Checks the arguments, and fills in `transfer`. */
static inline int describe(enum rcoll_transfer_mode mode, const void *data, size_t count, rcoll_type type,
                           int rank, int tag, const rcoll_comm *comm, struct rcoll_transfer *transfer)
{
    *transfer = (struct rcoll_transfer){.buffer.base = (void *)data, .rank = rank, .tag = tag, .mode = mode};
    int rc = check_address(mode, comm, rank, tag);
    if (rc == RCOLL_OK)
        rc = rcoll_count_bytes(count, type, &transfer->buffer.bytes);
    return rc == RCOLL_OK && count ? rcoll_check_given(data, "data") : rc;
}

static inline int start(const struct rcoll_transfer *transfer, rcoll_form form, rcoll_comm *comm,
                        rcoll_status *status, rcoll_request **request)
{
    int rc = form == RCOLL_BLOCKING ? RCOLL_OK : rcoll_check_given((void *)request, "request");
    if (rc < 0)
        return rc;
    rcoll_enter();
    if (form == RCOLL_BLOCKING)
        rc = rcoll_p2p_blocking(comm, transfer, status);
    else
        rc = rcoll_p2p_request(comm, transfer, form == RCOLL_PERSISTENT, request);
    return rcoll_progress_and_leave(rc);
}

static inline int submit(enum rcoll_transfer_mode mode, rcoll_form form, const void *data, size_t count,
                         rcoll_type type, int rank, int tag, rcoll_comm *comm, rcoll_status *status,
                         rcoll_request **request)
{
    struct rcoll_transfer transfer;
    int rc = describe(mode, data, count, type, rank, tag, comm, &transfer);
    if (rc < 0)
        return rc;
    return start(&transfer, form, comm, status, request);
}

RCOLL_HOT_PATH int rcoll_send(const void *data, size_t count, rcoll_type type, int to, int tag,
                              rcoll_comm *comm)
{
    return submit(RCOLL_SEND, RCOLL_BLOCKING, data, count, type, to, tag, comm, NULL, NULL);
}

RCOLL_HOT_PATH int rcoll_isend(const void *data, size_t count, rcoll_type type, int to, int tag,
                               rcoll_comm *comm, rcoll_request **request)
{
    return submit(RCOLL_SEND, RCOLL_NONBLOCKING, data, count, type, to, tag, comm, NULL, request);
}

int rcoll_send_init(const void *data, size_t count, rcoll_type type, int to, int tag, rcoll_comm *comm,
                    rcoll_request **request)
{
    return submit(RCOLL_SEND, RCOLL_PERSISTENT, data, count, type, to, tag, comm, NULL, request);
}

int rcoll_ssend(const void *data, size_t count, rcoll_type type, int to, int tag, rcoll_comm *comm)
{
    return submit(RCOLL_SYNCHRONOUS_SEND, RCOLL_BLOCKING, data, count, type, to, tag, comm, NULL, NULL);
}

int rcoll_issend(const void *data, size_t count, rcoll_type type, int to, int tag, rcoll_comm *comm,
                 rcoll_request **request)
{
    return submit(RCOLL_SYNCHRONOUS_SEND, RCOLL_NONBLOCKING, data, count, type, to, tag, comm, NULL, request);
}

int rcoll_ssend_init(const void *data, size_t count, rcoll_type type, int to, int tag, rcoll_comm *comm,
                     rcoll_request **request)
{
    return submit(RCOLL_SYNCHRONOUS_SEND, RCOLL_PERSISTENT, data, count, type, to, tag, comm, NULL, request);
}

RCOLL_HOT_PATH int rcoll_recv(void *data, size_t count, rcoll_type type, int from, int tag, rcoll_comm *comm,
                              rcoll_status *status)
{
    return submit(RCOLL_RECEIVE, RCOLL_BLOCKING, data, count, type, from, tag, comm, status, NULL);
}

RCOLL_HOT_PATH int rcoll_irecv(void *data, size_t count, rcoll_type type, int from, int tag, rcoll_comm *comm,
                               rcoll_request **request)
{
    return submit(RCOLL_RECEIVE, RCOLL_NONBLOCKING, data, count, type, from, tag, comm, NULL, request);
}

int rcoll_recv_init(void *data, size_t count, rcoll_type type, int from, int tag, rcoll_comm *comm,
                    rcoll_request **request)
{
    return submit(RCOLL_RECEIVE, RCOLL_PERSISTENT, data, count, type, from, tag, comm, NULL, request);
}

RCOLL_HOT_PATH int rcoll_sendrecv(const void *input, size_t input_count, int to, int send_tag, void *output,
                                  size_t output_count, int from, int recv_tag, rcoll_type type,
                                  rcoll_comm *comm, rcoll_status *status)
{
    struct rcoll_transfer send;
    struct rcoll_transfer receive;
    int rc = describe(RCOLL_SEND, input, input_count, type, to, send_tag, comm, &send);
    if (rc == RCOLL_OK)
        rc = describe(RCOLL_RECEIVE, output, output_count, type, from, recv_tag, comm, &receive);
    if (rc < 0)
        return rc;
    rcoll_enter();
    return rcoll_progress_and_leave(rcoll_p2p_sendrecv(comm, &send, &receive, status));
}

/* ---- With layouts ---- */

static int describe_layout(enum rcoll_transfer_mode mode, const void *data, size_t count,
                           const rcoll_layout *layout, int rank, int tag, const rcoll_comm *comm,
                           struct rcoll_transfer *transfer)
{
    *transfer = (struct rcoll_transfer){.rank = rank, .tag = tag, .mode = mode};
    int rc = check_address(mode, comm, rank, tag);
    if (rc < 0)
        return rc;
    return rcoll_check_elements(data, count, layout, &transfer->buffer);
}

static int submit_layout(enum rcoll_transfer_mode mode, rcoll_form form, const void *data, size_t count,
                         const rcoll_layout *layout, int rank, int tag, rcoll_comm *comm,
                         rcoll_status *status, rcoll_request **request)
{
    if ((unsigned)form > RCOLL_PERSISTENT)
        return rcoll_fail(RCOLL_ERR_ARGUMENT, "the form is %d, which is no rcoll_form", (int)form);
    struct rcoll_transfer transfer;
    int rc = describe_layout(mode, data, count, layout, rank, tag, comm, &transfer);
    if (rc < 0)
        return rc;
    return start(&transfer, form, comm, status, request);
}

int rcoll_send_layout(const void *data, size_t count, const rcoll_layout *layout, int to, int tag,
                      rcoll_comm *comm, rcoll_form form, rcoll_request **request)
{
    return submit_layout(RCOLL_SEND, form, data, count, layout, to, tag, comm, NULL, request);
}

int rcoll_ssend_layout(const void *data, size_t count, const rcoll_layout *layout, int to, int tag,
                       rcoll_comm *comm, rcoll_form form, rcoll_request **request)
{
    return submit_layout(RCOLL_SYNCHRONOUS_SEND, form, data, count, layout, to, tag, comm, NULL, request);
}

int rcoll_recv_layout(void *data, size_t count, const rcoll_layout *layout, int from, int tag,
                      rcoll_comm *comm, rcoll_form form, rcoll_status *status, rcoll_request **request)
{
    return submit_layout(RCOLL_RECEIVE, form, data, count, layout, from, tag, comm, status, request);
}

int rcoll_sendrecv_layout(const void *input, size_t input_count, const rcoll_layout *input_layout, int to,
                          int send_tag, void *output, size_t output_count, const rcoll_layout *output_layout,
                          int from, int recv_tag, rcoll_comm *comm, rcoll_status *status)
{
    struct rcoll_transfer send;
    struct rcoll_transfer receive;
    int rc = describe_layout(RCOLL_SEND, input, input_count, input_layout, to, send_tag, comm, &send);
    if (rc == RCOLL_OK)
        rc = describe_layout(RCOLL_RECEIVE, output, output_count, output_layout, from, recv_tag, comm,
                             &receive);
    if (rc < 0)
        return rc;
    rcoll_enter();
    return rcoll_progress_and_leave(rcoll_p2p_sendrecv(comm, &send, &receive, status));
}

/* ---- In partitions ---- */

static int init_partitioned(enum rcoll_transfer_mode mode, const void *data, int partitions, size_t count,
                            const rcoll_layout *layout, int rank, int tag, rcoll_comm *comm,
                            rcoll_request **request)
{
    if (partitions < 0 || __builtin_mul_overflow(count, (size_t)partitions, &count))
        return rcoll_fail(RCOLL_ERR_ARGUMENT,
                          "the number of partitions is %d, which is negative or too large for their count",
                          partitions);
    if (rank == RCOLL_ANY_SOURCE || tag == RCOLL_ANY_TAG)
        return rcoll_fail(RCOLL_ERR_ARGUMENT,
                          "a partitioned message needs a rank and a tag, and no wildcard");
    struct rcoll_transfer transfer;
    int rc = describe_layout(mode, data, count, layout, rank, tag, comm, &transfer);
    if (rc == RCOLL_OK)
        rc = rcoll_check_given((void *)request, "request");
    if (rc < 0)
        return rc;
    rcoll_enter();
    return rcoll_leave(rcoll_partitioned_init(comm, &transfer, partitions, request));
}

int rcoll_psend_init(const void *data, int partitions, size_t count, const rcoll_layout *layout, int to,
                     int tag, rcoll_comm *comm, rcoll_request **request)
{
    return init_partitioned(RCOLL_SEND, data, partitions, count, layout, to, tag, comm, request);
}

int rcoll_precv_init(void *data, int partitions, size_t count, const rcoll_layout *layout, int from, int tag,
                     rcoll_comm *comm, rcoll_request **request)
{
    return init_partitioned(RCOLL_RECEIVE, data, partitions, count, layout, from, tag, comm, request);
}

int rcoll_pready(rcoll_request *request, int partition)
{
    int rc = rcoll_check_handle(request, "request");
    if (rc < 0)
        return rc;
    rcoll_enter();
    return rcoll_progress_and_leave(rcoll_partitioned_ready(request, partition));
}

int rcoll_parrived(rcoll_request *request, int partition, bool *arrived)
{
    int rc = rcoll_check_handle(request, "request");
    if (rc == RCOLL_OK)
        rc = rcoll_check_given(arrived, "arrived");
    if (rc < 0)
        return rc;
    rcoll_enter();
    return rcoll_progress_and_leave(rcoll_partitioned_arrived(request, partition, arrived));
}

/* ---- Probes ---- */

static int probe(int from, int tag, rcoll_comm *comm, int flags, rcoll_message **message,
                 rcoll_status *status)
{
    int rc = check_address(RCOLL_RECEIVE, comm, from, tag);
    if (rc == RCOLL_OK)
        rc = rcoll_check_given((void *)message, "message");
    if (rc < 0)
        return rc;
    rcoll_enter();
    return rcoll_progress_and_leave(rcoll_p2p_probe(comm, from, tag, flags, message, status));
}

int rcoll_probe(int from, int tag, rcoll_comm *comm, rcoll_status *status)
{
    rcoll_message *message;
    return probe(from, tag, comm, RCOLL_PROBE_WAITS, &message, status);
}

int rcoll_iprobe(int from, int tag, rcoll_comm *comm, bool *found, rcoll_status *status)
{
    rcoll_message *message = NULL;
    int rc = rcoll_check_given(found, "found");
    if (rc == RCOLL_OK) {
        rc = probe(from, tag, comm, 0, &message, status);
        *found = message != NULL;
    }
    return rc;
}

int rcoll_mprobe(int from, int tag, rcoll_comm *comm, rcoll_message **message, rcoll_status *status)
{
    return probe(from, tag, comm, RCOLL_PROBE_WAITS | RCOLL_PROBE_MATCHES, message, status);
}

int rcoll_improbe(int from, int tag, rcoll_comm *comm, rcoll_message **message, rcoll_status *status)
{
    return probe(from, tag, comm, RCOLL_PROBE_MATCHES, message, status);
}

static int receive_matched(rcoll_message *message, struct rcoll_buffer buffer, rcoll_request **request)
{
    int rc = rcoll_check_handle(message, "message");
    if (rc == RCOLL_OK)
        rc = rcoll_check_given((void *)request, "request");
    if (rc < 0)
        return rc;
    struct rcoll_transfer transfer = {
        .buffer = buffer, .rank = RCOLL_ANY_SOURCE, .tag = RCOLL_ANY_TAG, .mode = RCOLL_RECEIVE};
    rcoll_enter();
    return rcoll_progress_and_leave(rcoll_p2p_receive_matched(message, &transfer, request));
}

int rcoll_imrecv(void *data, size_t count, rcoll_type type, rcoll_message *message, rcoll_request **request)
{
    struct rcoll_buffer buffer = {.base = data};
    int rc = rcoll_count_bytes(count, type, &buffer.bytes);
    if (rc == RCOLL_OK && count > 0)
        rc = rcoll_check_given(data, "data");
    if (rc < 0)
        return rc;
    return receive_matched(message, buffer, request);
}

int rcoll_imrecv_layout(void *data, size_t count, const rcoll_layout *layout, rcoll_message *message,
                        rcoll_request **request)
{
    struct rcoll_buffer buffer;
    int rc = rcoll_check_elements(data, count, layout, &buffer);
    if (rc < 0)
        return rc;
    return receive_matched(message, buffer, request);
}
