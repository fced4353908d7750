#include "api/mpi/p2p/transfer.h"

#include "api/mpi/p2p/buffered.h"

/* Remembers what to send at each start. */
static bool defer_buffered(struct request *request, const struct transfer *transfer)
{
    if (!(request->buffered = rcoll_mpi_allocate(1, sizeof *transfer)))
        return false;
    *request->buffered = *transfer;
    hold_type(transfer->data.type);
    return true;
}

bool rcoll_mpi_add_send(struct request *request, const struct transfer *transfer, enum send_mode mode)
{
    if (transfer->peer == MPI_PROC_NULL)
        return true;
    request->reply = REPLY_SENT;
    if (mode == BUFFERED)
        return request->persistent ? defer_buffered(request, transfer)
                                   : rcoll_mpi_send_buffered(request, transfer);

    struct staging_buffer *staging = NULL;
    void *bytes = first_byte(&transfer->data);
    if (mode == COPIED || !is_contiguous(&transfer->data)) {
        if (!(bytes = rcoll_mpi_staging_add(&staging, &transfer->data, READ)))
            return false;
        if (!request->persistent)
            rcoll_mpi_staging_pack(staging);
    }
    __auto_type post = mode == SYNCHRONOUS ? rcoll_issend : rcoll_isend;
    if (request->persistent)
        post = mode == SYNCHRONOUS ? rcoll_ssend_init : rcoll_send_init;
    rcoll_request **part = next_part(request);
    int result = post(bytes, transfer->data.bytes, RCOLL_BYTE, transfer->peer, transfer->tag,
                      transfer->comm->native, part);
    return rcoll_mpi_staging_attach(staging, result, part);
}

bool rcoll_mpi_add_receive(struct request *request, const struct transfer *transfer)
{
    request->reply = transfer->peer == MPI_PROC_NULL ? REPLY_NO_PROCESS : REPLY_MESSAGE;
    if (transfer->peer == MPI_PROC_NULL)
        return true;
    struct staging_buffer *staging = NULL;
    void *bytes;
    if (!contiguous_or_staged(&staging, transfer->data, WRITTEN | MESSAGE, &bytes))
        return false;
    __auto_type post = request->persistent ? rcoll_recv_init : rcoll_irecv;
    rcoll_request **part = next_part(request);
    int result = post(bytes, transfer->data.bytes, RCOLL_BYTE, transfer->peer, transfer->tag,
                      transfer->comm->native, part);
    return rcoll_mpi_staging_attach(staging, result, part);
}

/* ---- Probes ---- */

struct message {
    struct object object;
    struct comm *comm;
    rcoll_message *native;
};

static bool probe(int source, int tag, MPI_Comm comm, bool wait, int *flag, MPI_Status *status)
{
    struct transfer from;
    if (!FIND_ENVELOPE(&from, source, tag, comm, true) || !SET_OUTPUT(flag, true))
        return false;
    if (from.peer == MPI_PROC_NULL) {
        set_no_message(status, MPI_PROC_NULL);
        return true;
    }
    rcoll_status received;
    bool found = true;
    if (!native_ok(wait ? rcoll_probe(from.peer, tag, from.comm->native, &received)
                        : rcoll_iprobe(from.peer, tag, from.comm->native, &found, &received)))
        return false;
    *flag = found;
    if (found)
        set_received(status, from.comm, &received);
    return true;
}

static bool match(int source, int tag, MPI_Comm comm, bool wait, int *flag, MPI_Message *message,
                  MPI_Status *status)
{
    struct transfer from;
    if (!FIND_ENVELOPE(&from, source, tag, comm, true) || !SET_OUTPUT(flag, true) || !NOT_NULL(message))
        return false;
    if (from.peer == MPI_PROC_NULL) {
        *message = MPI_MESSAGE_NO_PROC;
        set_no_message(status, MPI_PROC_NULL);
        return true;
    }
    /* Made first, since a message once taken cannot be put back. */
    struct message *taken = rcoll_mpi_object_new(KIND_MESSAGE, sizeof *taken);
    if (!taken)
        return false;
    rcoll_status received;
    bool probed = native_ok(
        (wait ? rcoll_mprobe : rcoll_improbe)(from.peer, tag, from.comm->native, &taken->native, &received));
    *flag = probed && taken->native;
    *message = *flag ? (MPI_Message)taken : MPI_MESSAGE_NULL;
    if (*flag) {
        taken->comm = from.comm;
        hold(&from.comm->object);
        set_received(status, from.comm, &received);
    } else {
        rcoll_mpi_object_delete(&taken->object);
    }
    return probed;
}

MPI_Comm rcoll_mpi_message_comm(const MPI_Message *message)
{
    const struct message *taken = message && !is_predefined(*message) ? (struct message *)*message : NULL;
    return taken && taken->object.kind == KIND_MESSAGE ? comm_handle(taken->comm) : NO_COMM;
}

static bool add_matched(struct request *request, const struct data *data, struct message *taken)
{
    struct staging_buffer *staging = NULL;
    void *bytes;
    rcoll_request **part = next_part(request);
    if (!contiguous_or_staged(&staging, *data, WRITTEN | MESSAGE, &bytes) ||
        !rcoll_mpi_staging_attach(staging, rcoll_imrecv(bytes, data->bytes, RCOLL_BYTE, taken->native, part),
                                  part))
        return false;
    release_comm(taken->comm);
    rcoll_mpi_object_delete(&taken->object);
    return true;
}

struct request *rcoll_mpi_receive_matched(const struct data *data, MPI_Message *message)
{
    struct message *taken = NULL;
    if (!NOT_NULL(message) ||
        (*message != MPI_MESSAGE_NO_PROC && !(taken = find_object(KIND_MESSAGE, *message, "message"))))
        return NULL;
    struct request *request = rcoll_mpi_request_new(taken ? taken->comm : &rcoll_mpi_self, false);
    if (!request)
        return NULL;
    request->reply = taken ? REPLY_MESSAGE : REPLY_NO_PROCESS;
    if (taken && !add_matched(request, data, taken)) {
        rcoll_mpi_request_delete(request);
        return NULL;
    }
    *message = MPI_MESSAGE_NULL;
    return request;
}

ENTRY(MPI_Probe, int source, int tag, MPI_Comm comm, MPI_Status *status)
{
    return CHECKED(comm, probe(source, tag, comm, true, &(int){0}, status));
}

ENTRY(MPI_Iprobe, int source, int tag, MPI_Comm comm, int *flag, MPI_Status *status)
{
    return CHECKED(comm, probe(source, tag, comm, false, flag, status));
}

ENTRY(MPI_Mprobe, int source, int tag, MPI_Comm comm, MPI_Message *message, MPI_Status *status)
{
    return CHECKED(comm, match(source, tag, comm, true, &(int){0}, message, status));
}

ENTRY(MPI_Improbe, int source, int tag, MPI_Comm comm, int *flag, MPI_Message *message, MPI_Status *status)
{
    return CHECKED(comm, match(source, tag, comm, false, flag, message, status));
}
