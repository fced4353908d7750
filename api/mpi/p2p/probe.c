/* Probes, and receiving the message that a matched probe took. */
#include "api/mpi/p2p/transfer.h"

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
    if (!message || !is_object(KIND_MESSAGE, *message))
        return NO_COMM;
    return comm_handle(((struct message *)*message)->comm);
}

bool rcoll_mpi_receive_matched(const struct data *data, MPI_Message *message, MPI_Request *request)
{
    if (!NOT_NULL(message))
        return false;
    if (*message == MPI_MESSAGE_NO_PROC) {
        *request = (MPI_Request)&rcoll_mpi_proc_null_receive;
    } else {
        struct message *taken = find_object(KIND_MESSAGE, *message, "message");
        if (!taken)
            return false;
        struct native_buffer buffer = native_buffer_of(data);
        rcoll_request *native;
        if (!native_ok(rcoll_imrecv_layout(buffer.base, buffer.count, buffer.layout, taken->native, &native)))
            return false;
        *request = embed_request(native, taken->comm, false, RECEIVE_STATUS);
        release_comm(taken->comm);
        rcoll_mpi_object_delete(&taken->object);
    }
    *message = MPI_MESSAGE_NULL;
    return true;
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
