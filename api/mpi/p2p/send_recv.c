/* Sends and receives. A blocking call on one run of bytes goes straight to the native one. */
#include "api/mpi/core/counts.h"
#include "api/mpi/p2p/buffered.h"

#define FIND_SEND(transfer, buf, count, datatype, dest, tag) \
    (FIND_ENVELOPE(transfer, dest, tag, comm, false) && FIND_DATA(&(transfer)->data, buf, count, datatype))
#define FIND_RECEIVE(transfer, buf, count, datatype, source, tag) \
    (FIND_ENVELOPE(transfer, source, tag, comm, true) && FIND_DATA(&(transfer)->data, buf, count, datatype))

static inline bool is_plain(const struct transfer *transfer)
{
    return transfer->peer != MPI_PROC_NULL && is_contiguous(&transfer->data);
}

/* Makes a request of a send, a receive or both. */
ALWAYS_INLINE bool post(const struct transfer *out, enum send_mode mode, const struct transfer *in,
                        bool persistent, MPI_Request *request)
{
    struct request *made;
    return NOT_NULL(request) && (made = rcoll_mpi_request_new((out ? out : in)->comm, persistent)) &&
           publish_request(made,
                           (!out || rcoll_mpi_add_send(made, out, mode)) &&
                               (!in || rcoll_mpi_add_receive(made, in)),
                           request);
}

static bool post_and_wait(const struct transfer *out, enum send_mode mode, const struct transfer *in,
                          MPI_Status *status)
{
    MPI_Request request;
    return post(out, mode, in, false, &request) &&
           rcoll_mpi_request_finish((struct request *)request, status);
}

/* The slow paths get copies, so that the fast ones can keep everything in registers. */
#define COPY_OF(original) (&((struct transfer[]){original})[0])

ALWAYS_INLINE bool send(struct transfer out, enum send_mode mode)
{
    if (mode == BUFFERED || !is_plain(&out))
        return post_and_wait(COPY_OF(out), mode, NULL, NULL);
    return native_ok((mode == SYNCHRONOUS ? rcoll_ssend : rcoll_send)(
        first_byte(&out.data), out.data.bytes, RCOLL_BYTE, out.peer, out.tag, out.comm->native));
}

COUNTED_ENTRY(MPI_Send, MPI_Send_c, const void *buf, count_type count, MPI_Datatype datatype, int dest,
              int tag, MPI_Comm comm)
{
    struct transfer out;
    return CHECKED(comm, FIND_SEND(&out, buf, count, datatype, dest, tag) && send(out, STANDARD));
}

COUNTED_ENTRY(MPI_Isend, MPI_Isend_c, const void *buf, count_type count, MPI_Datatype datatype, int dest,
              int tag, MPI_Comm comm, MPI_Request *request)
{
    struct transfer out;
    return CHECKED(comm, FIND_SEND(&out, buf, count, datatype, dest, tag) &&
                             post(&out, STANDARD, NULL, false, request));
}

COUNTED_ENTRY(MPI_Send_init, MPI_Send_init_c, const void *buf, count_type count, MPI_Datatype datatype,
              int dest, int tag, MPI_Comm comm, MPI_Request *request)
{
    struct transfer out;
    return CHECKED(comm, FIND_SEND(&out, buf, count, datatype, dest, tag) &&
                             post(&out, STANDARD, NULL, true, request));
}

COUNTED_ENTRY(MPI_Rsend, MPI_Rsend_c, const void *buf, count_type count, MPI_Datatype datatype, int dest,
              int tag, MPI_Comm comm)
{
    struct transfer out;
    return CHECKED(comm, FIND_SEND(&out, buf, count, datatype, dest, tag) && send(out, STANDARD));
}

COUNTED_ENTRY(MPI_Irsend, MPI_Irsend_c, const void *buf, count_type count, MPI_Datatype datatype, int dest,
              int tag, MPI_Comm comm, MPI_Request *request)
{
    struct transfer out;
    return CHECKED(comm, FIND_SEND(&out, buf, count, datatype, dest, tag) &&
                             post(&out, STANDARD, NULL, false, request));
}

COUNTED_ENTRY(MPI_Rsend_init, MPI_Rsend_init_c, const void *buf, count_type count, MPI_Datatype datatype,
              int dest, int tag, MPI_Comm comm, MPI_Request *request)
{
    struct transfer out;
    return CHECKED(comm, FIND_SEND(&out, buf, count, datatype, dest, tag) &&
                             post(&out, STANDARD, NULL, true, request));
}

COUNTED_ENTRY(MPI_Ssend, MPI_Ssend_c, const void *buf, count_type count, MPI_Datatype datatype, int dest,
              int tag, MPI_Comm comm)
{
    struct transfer out;
    return CHECKED(comm, FIND_SEND(&out, buf, count, datatype, dest, tag) && send(out, SYNCHRONOUS));
}

COUNTED_ENTRY(MPI_Issend, MPI_Issend_c, const void *buf, count_type count, MPI_Datatype datatype, int dest,
              int tag, MPI_Comm comm, MPI_Request *request)
{
    struct transfer out;
    return CHECKED(comm, FIND_SEND(&out, buf, count, datatype, dest, tag) &&
                             post(&out, SYNCHRONOUS, NULL, false, request));
}

COUNTED_ENTRY(MPI_Ssend_init, MPI_Ssend_init_c, const void *buf, count_type count, MPI_Datatype datatype,
              int dest, int tag, MPI_Comm comm, MPI_Request *request)
{
    struct transfer out;
    return CHECKED(comm, FIND_SEND(&out, buf, count, datatype, dest, tag) &&
                             post(&out, SYNCHRONOUS, NULL, true, request));
}

COUNTED_ENTRY(MPI_Bsend, MPI_Bsend_c, const void *buf, count_type count, MPI_Datatype datatype, int dest,
              int tag, MPI_Comm comm)
{
    struct transfer out;
    return CHECKED(comm, FIND_SEND(&out, buf, count, datatype, dest, tag) && send(out, BUFFERED));
}

COUNTED_ENTRY(MPI_Ibsend, MPI_Ibsend_c, const void *buf, count_type count, MPI_Datatype datatype, int dest,
              int tag, MPI_Comm comm, MPI_Request *request)
{
    struct transfer out;
    return CHECKED(comm, FIND_SEND(&out, buf, count, datatype, dest, tag) &&
                             post(&out, BUFFERED, NULL, false, request));
}

COUNTED_ENTRY(MPI_Bsend_init, MPI_Bsend_init_c, const void *buf, count_type count, MPI_Datatype datatype,
              int dest, int tag, MPI_Comm comm, MPI_Request *request)
{
    struct transfer out;
    return CHECKED(comm, FIND_SEND(&out, buf, count, datatype, dest, tag) &&
                             post(&out, BUFFERED, NULL, true, request));
}

/* A truncated message fails, but has a status too. */
static inline bool report(int result, const struct comm *comm, const rcoll_status *received,
                          MPI_Status *status)
{
    if (result == RCOLL_OK || result == RCOLL_ERR_TRUNCATED)
        set_received(status, comm, received);
    return native_ok(result);
}

COUNTED_ENTRY(MPI_Recv, MPI_Recv_c, void *buf, count_type count, MPI_Datatype datatype, int source, int tag,
              MPI_Comm comm, MPI_Status *status)
{
    struct transfer in;
    if (!FIND_RECEIVE(&in, buf, count, datatype, source, tag))
        return RAISE(comm);
    if (!is_plain(&in))
        return CHECKED(comm, post_and_wait(NULL, STANDARD, COPY_OF(in), status));
    rcoll_status received;
    int result =
        rcoll_recv(first_byte(&in.data), in.data.bytes, RCOLL_BYTE, in.peer, tag, in.comm->native, &received);
    return CHECKED(comm, report(result, in.comm, &received, status));
}

COUNTED_ENTRY(MPI_Irecv, MPI_Irecv_c, void *buf, count_type count, MPI_Datatype datatype, int source, int tag,
              MPI_Comm comm, MPI_Request *request)
{
    struct transfer in;
    return CHECKED(comm, FIND_RECEIVE(&in, buf, count, datatype, source, tag) &&
                             post(NULL, STANDARD, &in, false, request));
}

COUNTED_ENTRY(MPI_Recv_init, MPI_Recv_init_c, void *buf, count_type count, MPI_Datatype datatype, int source,
              int tag, MPI_Comm comm, MPI_Request *request)
{
    struct transfer in;
    return CHECKED(comm, FIND_RECEIVE(&in, buf, count, datatype, source, tag) &&
                             post(NULL, STANDARD, &in, true, request));
}

COUNTED_ENTRY(MPI_Sendrecv, MPI_Sendrecv_c, const void *sendbuf, count_type sendcount, MPI_Datatype sendtype,
              int dest, int sendtag, void *recvbuf, count_type recvcount, MPI_Datatype recvtype, int source,
              int recvtag, MPI_Comm comm, MPI_Status *status)
{
    struct transfer out, in;
    if (!FIND_SEND(&out, sendbuf, sendcount, sendtype, dest, sendtag) ||
        !FIND_RECEIVE(&in, recvbuf, recvcount, recvtype, source, recvtag))
        return RAISE(comm);
    if (!is_plain(&out) || !is_plain(&in))
        return CHECKED(comm, post_and_wait(COPY_OF(out), STANDARD, COPY_OF(in), status));
    rcoll_status received;
    int result =
        rcoll_sendrecv(first_byte(&out.data), out.data.bytes, out.peer, sendtag, first_byte(&in.data),
                       in.data.bytes, in.peer, recvtag, RCOLL_BYTE, in.comm->native, &received);
    return CHECKED(comm, report(result, in.comm, &received, status));
}

COUNTED_ENTRY(MPI_Isendrecv, MPI_Isendrecv_c, const void *sendbuf, count_type sendcount,
              MPI_Datatype sendtype, int dest, int sendtag, void *recvbuf, count_type recvcount,
              MPI_Datatype recvtype, int source, int recvtag, MPI_Comm comm, MPI_Request *request)
{
    struct transfer out, in;
    return CHECKED(comm, FIND_SEND(&out, sendbuf, sendcount, sendtype, dest, sendtag) &&
                             FIND_RECEIVE(&in, recvbuf, recvcount, recvtype, source, recvtag) &&
                             post(&out, STANDARD, &in, false, request));
}

COUNTED_ENTRY(MPI_Sendrecv_replace, MPI_Sendrecv_replace_c, void *buf, count_type count,
              MPI_Datatype datatype, int dest, int sendtag, int source, int recvtag, MPI_Comm comm,
              MPI_Status *status)
{
    struct transfer out, in;
    return CHECKED(comm, FIND_SEND(&out, buf, count, datatype, dest, sendtag) &&
                             FIND_RECEIVE(&in, buf, count, datatype, source, recvtag) &&
                             post_and_wait(&out, COPIED, &in, status));
}

COUNTED_ENTRY(MPI_Isendrecv_replace, MPI_Isendrecv_replace_c, void *buf, count_type count,
              MPI_Datatype datatype, int dest, int sendtag, int source, int recvtag, MPI_Comm comm,
              MPI_Request *request)
{
    struct transfer out, in;
    return CHECKED(comm, FIND_SEND(&out, buf, count, datatype, dest, sendtag) &&
                             FIND_RECEIVE(&in, buf, count, datatype, source, recvtag) &&
                             post(&out, COPIED, &in, false, request));
}

COUNTED_ENTRY(MPI_Mrecv, MPI_Mrecv_c, void *buf, count_type count, MPI_Datatype datatype,
              MPI_Message *message, MPI_Status *status)
{
    struct data data;
    struct request *made;
    if (!FIND_DATA(&data, buf, count, datatype) || !(made = rcoll_mpi_receive_matched(&data, message)))
        return RAISE(rcoll_mpi_message_comm(message));
    int code = CHECKED(comm_handle(made->comm), rcoll_mpi_request_wait(made, status));
    rcoll_mpi_request_delete(made);
    return code;
}

COUNTED_ENTRY(MPI_Imrecv, MPI_Imrecv_c, void *buf, count_type count, MPI_Datatype datatype,
              MPI_Message *message, MPI_Request *request)
{
    struct data data;
    struct request *made;
    return CHECKED(rcoll_mpi_message_comm(message), FIND_DATA(&data, buf, count, datatype) &&
                                                        NOT_NULL(request) &&
                                                        (made = rcoll_mpi_receive_matched(&data, message)) &&
                                                        publish_request(made, true, request));
}

/* ---- Buffers for buffered sends ---- */

static bool detach(struct send_buffer **slot, void *buffer_addr, count_type *size)
{
    MPI_Count bytes;
    return NOT_NULL(buffer_addr) && NOT_NULL(size) && rcoll_mpi_buffer_detach(slot, buffer_addr, &bytes) &&
           SET_COUNT_OUTPUT(size, bytes);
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
    return CHECKED(comm, communicator && rcoll_mpi_buffer_attach(&communicator->buffer, buffer, size));
}

COUNTED_ENTRY(MPI_Comm_detach_buffer, MPI_Comm_detach_buffer_c, MPI_Comm comm, void *buffer_addr,
              count_type *size)
{
    struct comm *communicator = FIND_COMM(comm);
    return CHECKED(comm, communicator && detach(&communicator->buffer, buffer_addr, size));
}
