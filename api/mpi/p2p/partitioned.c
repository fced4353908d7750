/* Partitioned messages. */
#include "api/mpi/core/counts.h"
#include "api/mpi/core/info.h"
#include "api/mpi/p2p/transfer.h"

/* transfer->data is one partition so far. */
static bool init(struct transfer *transfer, int partitions, bool receiving, MPI_Info info,
                 MPI_Request *request)
{
    struct data *data = &transfer->data;
    MPI_Count count;
    if (!NOT_NEGATIVE(MPI_ERR_ARG, partitions) || !rcoll_mpi_info_check(info) || !NOT_NULL(request))
        return false;
    if (__builtin_mul_overflow(data->count, partitions, &count))
        count = INT64_MAX;
    if (!check_data(data, data->base, count, data->type, NAMES(buf, partitions x count, datatype)))
        return false;
    *request = MPI_REQUEST_NULL;
    struct comm *comm = transfer->comm;
    if (transfer->peer == MPI_PROC_NULL)
        return post_to_proc_null(receiving ? &rcoll_mpi_proc_null_receive : &rcoll_mpi_proc_null_send, comm,
                                 RCOLL_PERSISTENT, request);
    struct native_buffer buffer = native_buffer_of(data);
    size_t each = partitions ? buffer.count / (size_t)partitions : 0;
    rcoll_request *native;
    int result = receiving ? rcoll_precv_init(buffer.base, partitions, each, buffer.layout, transfer->peer,
                                              transfer->tag, comm->native, &native)
                           : rcoll_psend_init(buffer.base, partitions, each, buffer.layout, transfer->peer,
                                              transfer->tag, comm->native, &native);
    if (!native_ok(result))
        return false;
    *request = embed_request(native, comm, true, receiving ? RECEIVE_STATUS : SEND_STATUS);
    return true;
}

COUNTED_ENTRY(MPI_Psend_init, MPI_Psend_init_c, const void *buf, int partitions, count_type count,
              MPI_Datatype datatype, int dest, int tag, MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
    struct transfer out;
    if (!FIND_ENVELOPE(&out, dest, tag, comm, false) ||
        !FIND_DATA(&out.data, buf, partitions ? count : 0, datatype))
        return RAISE(comm);
    return CHECKED(comm, init(&out, partitions, false, info, request));
}

/* The standard allows no wildcards here, so the envelope is checked as a sender's. */
COUNTED_ENTRY(MPI_Precv_init, MPI_Precv_init_c, void *buf, int partitions, count_type count,
              MPI_Datatype datatype, int source, int tag, MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
    struct transfer in;
    if (!FIND_ENVELOPE(&in, source, tag, comm, false) ||
        !FIND_DATA(&in.data, buf, partitions ? count : 0, datatype))
        return RAISE(comm);
    return CHECKED(comm, init(&in, partitions, true, info, request));
}

#if !LARGE_COUNTS_BUILD
/* *native is NULL if the peer is MPI_PROC_NULL. */
static bool find_native(const struct request *request, rcoll_request **native)
{
    *native = request->storage == EMBEDDED ? request->natives[0] : NULL;
    return *native || (request->persistent && !request->buffered) ||
           FAIL(MPI_ERR_REQUEST, "request is not partitioned");
}

static bool accepted(int result)
{
    if (!native_ok(result) && result == RCOLL_ERR_STATE)
        rcoll_mpi_set_error_class(MPI_ERR_REQUEST);
    return result >= 0;
}

/* Marks the partitions from `low` to `high` as ready, or those at these places in `list`. Unless those
 * arguments are `valid`, their error goes to the request's communicator. */
static int make_ready(MPI_Request handle, bool valid, int low, int high, const int *list, const char *call)
{
    const struct request *request = find_request(handle);
    if (!request)
        return rcoll_mpi_raise(NO_COMM, call);
    /* After the last partition, another thread may complete the request and free it. */
    MPI_Comm comm = comm_handle(request->comm);
    rcoll_request *native;
    bool succeeded = valid && find_native(request, &native);
    for (int64_t i = low; succeeded && native && i <= high; i++)
        succeeded = accepted(rcoll_pready(native, list ? list[i] : (int)i));
    return succeeded ? MPI_SUCCESS : rcoll_mpi_raise(comm, call);
}

ENTRY(MPI_Pready, int partition, MPI_Request request)
{
    return make_ready(request, true, partition, partition, NULL, CALL_NAME);
}

ENTRY(MPI_Pready_range, int low, int high, MPI_Request request)
{
    return make_ready(request, IN_RANGE(MPI_ERR_ARG, high, low, INT_MAX), low, high, NULL, CALL_NAME);
}

ENTRY(MPI_Pready_list, int length, const int partitions[], MPI_Request request)
{
    bool valid = NOT_NEGATIVE(MPI_ERR_ARG, length) && ARRAY_NOT_NULL(partitions, length);
    return make_ready(request, valid, 0, valid ? length - 1 : 0, partitions, CALL_NAME);
}

ENTRY(MPI_Parrived, MPI_Request request, int partition, int *flag)
{
    if (request == MPI_REQUEST_NULL)
        return CHECKED(NO_COMM, SET_OUTPUT(flag, true));
    const struct request *found = find_request(request);
    if (!found)
        return RAISE(NO_COMM);
    rcoll_request *native;
    bool arrived = true;
    bool asked =
        find_native(found, &native) && (!native || accepted(rcoll_parrived(native, partition, &arrived)));
    return CHECKED(comm_handle(found->comm), asked && SET_OUTPUT(flag, arrived));
}
#endif
