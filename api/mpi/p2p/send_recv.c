/* Sends and receives.
 *
 * Each function checks its arguments into a struct transfer, and passes that to the native API. MPI_Send, for
 * one, calls send(), which calls native_send(), which calls rcoll_send. These helpers are inlined, and the
 * mode and form are constants, so each function compiles to just its own case. */
#include "api/mpi/core/counts.h"
#include "api/mpi/p2p/buffered.h"

/* A ready send is a standard one here. */
enum send_mode { STANDARD, SYNCHRONOUS, BUFFERED };

#define FIND_SEND(transfer, buf, count, datatype, dest, tag) \
    (FIND_ENVELOPE(transfer, dest, tag, comm, false) && FIND_DATA(&(transfer)->data, buf, count, datatype))
#define FIND_RECEIVE(transfer, buf, count, datatype, source, tag) \
    (FIND_ENVELOPE(transfer, source, tag, comm, true) && FIND_DATA(&(transfer)->data, buf, count, datatype))

/* Functions that are not inlined get the address of a copy, so that the original can stay in registers. */
#define COPY_OF(original) (&((struct transfer[]){original})[0])

/* For a blocking call with MPI_PROC_NULL. As in Open MPI, a revocation ends even a loop of those. */
static inline bool check_not_revoked(const struct comm *comm)
{
    /* Relaxed: the flag only lets programs that never revoke skip the native call and its lock. */
    if (!rcoll_mpi_fault_tolerant && !atomic_load_explicit(&rcoll_mpi_has_revoked, memory_order_relaxed))
        return true;
    return rcoll_comm_is_revoked(comm->native) <= 0 ||
           FAIL(MPIX_ERR_REVOKED, "the communicator has been revoked");
}

/* ---- Sends ---- */

ALWAYS_INLINE int native_send(struct transfer out, enum send_mode mode, rcoll_form form,
                              rcoll_request **native)
{
    struct native_buffer buffer = native_buffer_of(&out.data);
    rcoll_comm *comm = out.comm->native;
    if (mode == SYNCHRONOUS)
        return rcoll_ssend_layout(buffer.base, buffer.count, buffer.layout, out.peer, out.tag, comm, form,
                                  native);
    if (!is_contiguous(&out.data) || form == RCOLL_PERSISTENT)
        return rcoll_send_layout(buffer.base, buffer.count, buffer.layout, out.peer, out.tag, comm, form,
                                 native);
    if (form == RCOLL_NONBLOCKING)
        return rcoll_isend(buffer.base, buffer.count, RCOLL_BYTE, out.peer, out.tag, comm, native);
    return rcoll_send(buffer.base, buffer.count, RCOLL_BYTE, out.peer, out.tag, comm);
}

ALWAYS_INLINE bool send(struct transfer out, enum send_mode mode)
{
    if (out.peer == MPI_PROC_NULL)
        return check_not_revoked(out.comm);
    if (mode == BUFFERED)
        return rcoll_mpi_send_buffered(COPY_OF(out), &(uint64_t){0});
    return native_ok(native_send(out, mode, RCOLL_BLOCKING, NULL));
}

static bool post_buffered(const struct transfer *out, rcoll_form form, MPI_Request *request)
{
    struct request *made = rcoll_mpi_request_new(out->comm, form == RCOLL_PERSISTENT, SEND_STATUS);
    if (!made)
        return false;
    if (form == RCOLL_NONBLOCKING)
        return publish_request(made, rcoll_mpi_send_buffered(out, &made->buffered_number), request);
    made->buffered = rcoll_mpi_allocate(1, sizeof *out);
    if (made->buffered) {
        *made->buffered = *out;
        hold_type(out->data.type);
    }
    return publish_request(made, made->buffered != NULL, request);
}

ALWAYS_INLINE bool post_send(struct transfer out, enum send_mode mode, rcoll_form form, MPI_Request *request)
{
    if (!NOT_NULL(request))
        return false;
    *request = MPI_REQUEST_NULL;
    if (out.peer == MPI_PROC_NULL)
        return post_to_proc_null(&rcoll_mpi_proc_null_send, out.comm, form, request);
    if (mode == BUFFERED)
        return post_buffered(COPY_OF(out), form, request);
    rcoll_request *native;
    if (!native_ok(native_send(out, mode, form, &native)))
        return false;
    *request = embed_request(native, out.comm, form == RCOLL_PERSISTENT, SEND_STATUS);
    return true;
}

COUNTED_ENTRY(MPI_Send, MPI_Send_c, const void *buf, count_type count, MPI_Datatype datatype, int dest,
              int tag, MPI_Comm comm)
{
    struct transfer out;
    if (!FIND_SEND(&out, buf, count, datatype, dest, tag))
        return RAISE(comm);
    return CHECKED(comm, send(out, STANDARD));
}

COUNTED_ENTRY(MPI_Isend, MPI_Isend_c, const void *buf, count_type count, MPI_Datatype datatype, int dest,
              int tag, MPI_Comm comm, MPI_Request *request)
{
    struct transfer out;
    if (!FIND_SEND(&out, buf, count, datatype, dest, tag))
        return RAISE(comm);
    return CHECKED(comm, post_send(out, STANDARD, RCOLL_NONBLOCKING, request));
}

COUNTED_ENTRY(MPI_Send_init, MPI_Send_init_c, const void *buf, count_type count, MPI_Datatype datatype,
              int dest, int tag, MPI_Comm comm, MPI_Request *request)
{
    struct transfer out;
    if (!FIND_SEND(&out, buf, count, datatype, dest, tag))
        return RAISE(comm);
    return CHECKED(comm, post_send(out, STANDARD, RCOLL_PERSISTENT, request));
}

COUNTED_ENTRY(MPI_Rsend, MPI_Rsend_c, const void *buf, count_type count, MPI_Datatype datatype, int dest,
              int tag, MPI_Comm comm)
{
    struct transfer out;
    if (!FIND_SEND(&out, buf, count, datatype, dest, tag))
        return RAISE(comm);
    return CHECKED(comm, send(out, STANDARD));
}

COUNTED_ENTRY(MPI_Irsend, MPI_Irsend_c, const void *buf, count_type count, MPI_Datatype datatype, int dest,
              int tag, MPI_Comm comm, MPI_Request *request)
{
    struct transfer out;
    if (!FIND_SEND(&out, buf, count, datatype, dest, tag))
        return RAISE(comm);
    return CHECKED(comm, post_send(out, STANDARD, RCOLL_NONBLOCKING, request));
}

COUNTED_ENTRY(MPI_Rsend_init, MPI_Rsend_init_c, const void *buf, count_type count, MPI_Datatype datatype,
              int dest, int tag, MPI_Comm comm, MPI_Request *request)
{
    struct transfer out;
    if (!FIND_SEND(&out, buf, count, datatype, dest, tag))
        return RAISE(comm);
    return CHECKED(comm, post_send(out, STANDARD, RCOLL_PERSISTENT, request));
}

COUNTED_ENTRY(MPI_Ssend, MPI_Ssend_c, const void *buf, count_type count, MPI_Datatype datatype, int dest,
              int tag, MPI_Comm comm)
{
    struct transfer out;
    if (!FIND_SEND(&out, buf, count, datatype, dest, tag))
        return RAISE(comm);
    return CHECKED(comm, send(out, SYNCHRONOUS));
}

COUNTED_ENTRY(MPI_Issend, MPI_Issend_c, const void *buf, count_type count, MPI_Datatype datatype, int dest,
              int tag, MPI_Comm comm, MPI_Request *request)
{
    struct transfer out;
    if (!FIND_SEND(&out, buf, count, datatype, dest, tag))
        return RAISE(comm);
    return CHECKED(comm, post_send(out, SYNCHRONOUS, RCOLL_NONBLOCKING, request));
}

COUNTED_ENTRY(MPI_Ssend_init, MPI_Ssend_init_c, const void *buf, count_type count, MPI_Datatype datatype,
              int dest, int tag, MPI_Comm comm, MPI_Request *request)
{
    struct transfer out;
    if (!FIND_SEND(&out, buf, count, datatype, dest, tag))
        return RAISE(comm);
    return CHECKED(comm, post_send(out, SYNCHRONOUS, RCOLL_PERSISTENT, request));
}

COUNTED_ENTRY(MPI_Bsend, MPI_Bsend_c, const void *buf, count_type count, MPI_Datatype datatype, int dest,
              int tag, MPI_Comm comm)
{
    struct transfer out;
    if (!FIND_SEND(&out, buf, count, datatype, dest, tag))
        return RAISE(comm);
    return CHECKED(comm, send(out, BUFFERED));
}

COUNTED_ENTRY(MPI_Ibsend, MPI_Ibsend_c, const void *buf, count_type count, MPI_Datatype datatype, int dest,
              int tag, MPI_Comm comm, MPI_Request *request)
{
    struct transfer out;
    if (!FIND_SEND(&out, buf, count, datatype, dest, tag))
        return RAISE(comm);
    return CHECKED(comm, post_send(out, BUFFERED, RCOLL_NONBLOCKING, request));
}

COUNTED_ENTRY(MPI_Bsend_init, MPI_Bsend_init_c, const void *buf, count_type count, MPI_Datatype datatype,
              int dest, int tag, MPI_Comm comm, MPI_Request *request)
{
    struct transfer out;
    if (!FIND_SEND(&out, buf, count, datatype, dest, tag))
        return RAISE(comm);
    return CHECKED(comm, post_send(out, BUFFERED, RCOLL_PERSISTENT, request));
}

/* ---- Receives ---- */

ALWAYS_INLINE int native_receive(struct transfer in, rcoll_form form, rcoll_status *status,
                                 rcoll_request **native)
{
    struct native_buffer buffer = native_buffer_of(&in.data);
    rcoll_comm *comm = in.comm->native;
    if (!is_contiguous(&in.data) || form == RCOLL_PERSISTENT)
        return rcoll_recv_layout(buffer.base, buffer.count, buffer.layout, in.peer, in.tag, comm, form,
                                 status, native);
    if (form == RCOLL_NONBLOCKING)
        return rcoll_irecv(buffer.base, buffer.count, RCOLL_BYTE, in.peer, in.tag, comm, native);
    return rcoll_recv(buffer.base, buffer.count, RCOLL_BYTE, in.peer, in.tag, comm, status);
}

/* A truncated message is an error, but has a status too. */
static inline bool finish_receive(int result, const struct comm *comm, const rcoll_status *received,
                                  MPI_Status *status)
{
    if (result == RCOLL_OK || result == RCOLL_ERR_TRUNCATED)
        set_received(status, comm, received);
    return native_ok(result);
}

ALWAYS_INLINE bool receive(struct transfer in, MPI_Status *status)
{
    if (in.peer == MPI_PROC_NULL) {
        set_no_message(status, MPI_PROC_NULL);
        return check_not_revoked(in.comm);
    }
    rcoll_status received;
    int result = native_receive(in, RCOLL_BLOCKING, &received, NULL);
    return finish_receive(result, in.comm, &received, status);
}

ALWAYS_INLINE bool post_receive(struct transfer in, rcoll_form form, MPI_Request *request)
{
    if (!NOT_NULL(request))
        return false;
    *request = MPI_REQUEST_NULL;
    if (in.peer == MPI_PROC_NULL)
        return post_to_proc_null(&rcoll_mpi_proc_null_receive, in.comm, form, request);
    rcoll_request *native;
    if (!native_ok(native_receive(in, form, NULL, &native)))
        return false;
    *request = embed_request(native, in.comm, form == RCOLL_PERSISTENT, RECEIVE_STATUS);
    return true;
}

COUNTED_ENTRY(MPI_Recv, MPI_Recv_c, void *buf, count_type count, MPI_Datatype datatype, int source, int tag,
              MPI_Comm comm, MPI_Status *status)
{
    struct transfer in;
    if (!FIND_RECEIVE(&in, buf, count, datatype, source, tag))
        return RAISE(comm);
    return CHECKED(comm, receive(in, status));
}

COUNTED_ENTRY(MPI_Irecv, MPI_Irecv_c, void *buf, count_type count, MPI_Datatype datatype, int source, int tag,
              MPI_Comm comm, MPI_Request *request)
{
    struct transfer in;
    if (!FIND_RECEIVE(&in, buf, count, datatype, source, tag))
        return RAISE(comm);
    return CHECKED(comm, post_receive(in, RCOLL_NONBLOCKING, request));
}

COUNTED_ENTRY(MPI_Recv_init, MPI_Recv_init_c, void *buf, count_type count, MPI_Datatype datatype, int source,
              int tag, MPI_Comm comm, MPI_Request *request)
{
    struct transfer in;
    if (!FIND_RECEIVE(&in, buf, count, datatype, source, tag))
        return RAISE(comm);
    return CHECKED(comm, post_receive(in, RCOLL_PERSISTENT, request));
}

COUNTED_ENTRY(MPI_Mrecv, MPI_Mrecv_c, void *buf, count_type count, MPI_Datatype datatype,
              MPI_Message *message, MPI_Status *status)
{
    struct data data;
    MPI_Request request;
    if (!FIND_DATA(&data, buf, count, datatype) || !rcoll_mpi_receive_matched(&data, message, &request))
        return RAISE(rcoll_mpi_message_comm(message));
    struct object *failed = NULL;
    if (rcoll_mpi_request_wait((struct request *)request, status, &failed))
        return MPI_SUCCESS;
    return rcoll_mpi_raise_failure(failed, CALL_NAME);
}

COUNTED_ENTRY(MPI_Imrecv, MPI_Imrecv_c, void *buf, count_type count, MPI_Datatype datatype,
              MPI_Message *message, MPI_Request *request)
{
    struct data data;
    if (!FIND_DATA(&data, buf, count, datatype) || !NOT_NULL(request))
        return RAISE(rcoll_mpi_message_comm(message));
    return CHECKED(rcoll_mpi_message_comm(message), rcoll_mpi_receive_matched(&data, message, request));
}

/* ---- Both at once ---- */

ALWAYS_INLINE bool sendrecv(struct transfer out, struct transfer in, MPI_Status *status)
{
    if (out.peer == MPI_PROC_NULL)
        return receive(in, status);
    if (in.peer == MPI_PROC_NULL) {
        set_no_message(status, MPI_PROC_NULL);
        return send(out, STANDARD);
    }
    rcoll_status received;
    int result;
    if (is_contiguous(&out.data) && is_contiguous(&in.data)) {
        result =
            rcoll_sendrecv(first_byte(&out.data), out.data.bytes, out.peer, out.tag, first_byte(&in.data),
                           in.data.bytes, in.peer, in.tag, RCOLL_BYTE, in.comm->native, &received);
    } else {
        struct native_buffer from = native_buffer_of(&out.data), to = native_buffer_of(&in.data);
        result = rcoll_sendrecv_layout(from.base, from.count, from.layout, out.peer, out.tag, to.base,
                                       to.count, to.layout, in.peer, in.tag, in.comm->native, &received);
    }
    return finish_receive(result, in.comm, &received, status);
}

/* With `replace` both have the same buffer, so a copy of it is sent. */
static bool start_both(struct request *request, const struct transfer *out, const struct transfer *in,
                       bool replace)
{
    rcoll_request *native;
    if (out->peer != MPI_PROC_NULL) {
        bool started;
        if (replace)
            started = rcoll_mpi_isend_copy(out, &native);
        else
            started = native_ok(native_send(*out, STANDARD, RCOLL_NONBLOCKING, &native));
        if (!started)
            return false;
        add_native(request, native);
    }
    if (in->peer != MPI_PROC_NULL) {
        if (!native_ok(native_receive(*in, RCOLL_NONBLOCKING, NULL, &native)))
            return false;
        add_native(request, native);
    }
    return true;
}

static bool post_sendrecv(const struct transfer *out, const struct transfer *in, bool replace,
                          MPI_Request *request)
{
    if (!NOT_NULL(request))
        return false;
    struct request *made =
        rcoll_mpi_request_new(in->comm, false, in->peer == MPI_PROC_NULL ? PROC_NULL_STATUS : RECEIVE_STATUS);
    if (!made)
        return false;
    return publish_request(made, start_both(made, out, in, replace), request);
}

COUNTED_ENTRY(MPI_Sendrecv, MPI_Sendrecv_c, const void *sendbuf, count_type sendcount, MPI_Datatype sendtype,
              int dest, int sendtag, void *recvbuf, count_type recvcount, MPI_Datatype recvtype, int source,
              int recvtag, MPI_Comm comm, MPI_Status *status)
{
    struct transfer out, in;
    if (!FIND_SEND(&out, sendbuf, sendcount, sendtype, dest, sendtag) ||
        !FIND_RECEIVE(&in, recvbuf, recvcount, recvtype, source, recvtag))
        return RAISE(comm);
    return CHECKED(comm, sendrecv(out, in, status));
}

COUNTED_ENTRY(MPI_Isendrecv, MPI_Isendrecv_c, const void *sendbuf, count_type sendcount,
              MPI_Datatype sendtype, int dest, int sendtag, void *recvbuf, count_type recvcount,
              MPI_Datatype recvtype, int source, int recvtag, MPI_Comm comm, MPI_Request *request)
{
    struct transfer out, in;
    if (!FIND_SEND(&out, sendbuf, sendcount, sendtype, dest, sendtag) ||
        !FIND_RECEIVE(&in, recvbuf, recvcount, recvtype, source, recvtag))
        return RAISE(comm);
    return CHECKED(comm, post_sendrecv(&out, &in, false, request));
}

COUNTED_ENTRY(MPI_Sendrecv_replace, MPI_Sendrecv_replace_c, void *buf, count_type count,
              MPI_Datatype datatype, int dest, int sendtag, int source, int recvtag, MPI_Comm comm,
              MPI_Status *status)
{
    struct transfer out, in;
    if (!FIND_SEND(&out, buf, count, datatype, dest, sendtag) ||
        !FIND_RECEIVE(&in, buf, count, datatype, source, recvtag))
        return RAISE(comm);
    MPI_Request request;
    if (!post_sendrecv(&out, &in, true, &request))
        return RAISE(comm);
    return CHECKED(comm, rcoll_mpi_request_wait((struct request *)request, status, NULL));
}

COUNTED_ENTRY(MPI_Isendrecv_replace, MPI_Isendrecv_replace_c, void *buf, count_type count,
              MPI_Datatype datatype, int dest, int sendtag, int source, int recvtag, MPI_Comm comm,
              MPI_Request *request)
{
    struct transfer out, in;
    if (!FIND_SEND(&out, buf, count, datatype, dest, sendtag) ||
        !FIND_RECEIVE(&in, buf, count, datatype, source, recvtag))
        return RAISE(comm);
    return CHECKED(comm, post_sendrecv(&out, &in, true, request));
}

/* ---- Buffers for buffered sends ---- */

static bool detach(struct send_buffer **slot, void *buffer_addr, count_type *size)
{
    MPI_Count bytes;
    if (!NOT_NULL(buffer_addr) || !NOT_NULL(size))
        return false;
    if (!rcoll_mpi_buffer_detach(slot, buffer_addr, &bytes))
        return false;
    return SET_COUNT_OUTPUT(size, bytes);
}

COUNTED_ENTRY(MPI_Buffer_attach, MPI_Buffer_attach_c, void *buffer, count_type size)
{
    return CHECKED(NO_COMM, rcoll_mpi_buffer_attach(rcoll_mpi_process_buffer(), buffer, size));
}

COUNTED_ENTRY(MPI_Buffer_detach, MPI_Buffer_detach_c, void *buffer_addr, count_type *size)
{
    return CHECKED(NO_COMM, detach(rcoll_mpi_process_buffer(), buffer_addr, size));
}

COUNTED_ENTRY(MPI_Comm_attach_buffer, MPI_Comm_attach_buffer_c, MPI_Comm comm, void *buffer, count_type size)
{
    struct comm *communicator = FIND_COMM(comm);
    if (!communicator)
        return RAISE(comm);
    return CHECKED(comm, rcoll_mpi_buffer_attach(&communicator->buffer, buffer, size));
}

COUNTED_ENTRY(MPI_Comm_detach_buffer, MPI_Comm_detach_buffer_c, MPI_Comm comm, void *buffer_addr,
              count_type *size)
{
    struct comm *communicator = FIND_COMM(comm);
    if (!communicator)
        return RAISE(comm);
    return CHECKED(comm, detach(&communicator->buffer, buffer_addr, size));
}

COUNTED_ENTRY(MPI_Session_attach_buffer, MPI_Session_attach_buffer_c, MPI_Session session, void *buffer,
              count_type size)
{
    struct session *found = FIND_SESSION(session);
    if (!found)
        return RAISE(session);
    return CHECKED(session, rcoll_mpi_buffer_attach(&found->buffer, buffer, size));
}

COUNTED_ENTRY(MPI_Session_detach_buffer, MPI_Session_detach_buffer_c, MPI_Session session, void *buffer_addr,
              count_type *size)
{
    struct session *found = FIND_SESSION(session);
    if (!found)
        return RAISE(session);
    return CHECKED(session, detach(&found->buffer, buffer_addr, size));
}
