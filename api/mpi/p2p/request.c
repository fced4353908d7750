/* One request's life. */
#include "api/mpi/p2p/request.h"

#include "api/mpi/p2p/buffered.h"

#include <stdlib.h>

/* Threaded programs leave recycling to malloc, which has a cache for each thread. */
enum { MOST_SPARES = 4096 };
static struct request *spares;
static int spare_count;

struct request *rcoll_mpi_request_new(struct comm *comm, bool persistent)
{
    struct request *request = spares;
    if (request) {
        spares = request->next_spare;
        spare_count--;
    } else if (!(request = rcoll_mpi_allocate(1, sizeof *request))) {
        return NULL;
    }
    *request = (struct request){.object.kind = KIND_REQUEST,
                                .persistent = persistent,
                                .active = !persistent,
                                .comm = comm,
                                .parts = request->few_parts};
    hold(&comm->object);
    return request;
}

void rcoll_mpi_request_delete(struct request *request)
{
    for (size_t i = 0; i < request->part_count; i++)
        if (request->parts[i])
            rcoll_request_free(request->parts[i]);
    if (request->parts != request->few_parts)
        free(request->parts);
    if (request->buffered) {
        rcoll_mpi_type_release(request->buffered->data.type);
        free(request->buffered);
    }
    release_comm(request->comm);

    if (rcoll_mpi_threaded || request->object.number || spare_count == MOST_SPARES) {
        rcoll_mpi_object_delete(&request->object);
    } else {
        request->object.kind = 0;
        request->next_spare = spares;
        spares = request;
        spare_count++;
    }
}

void rcoll_mpi_requests_stop(void)
{
    while (spares) {
        struct request *request = spares;
        spares = request->next_spare;
        free(request);
    }
}

bool rcoll_mpi_request_wait(struct request *request, MPI_Status *status)
{
    rcoll_status received = {0};
    bool succeeded = true;
    for (size_t i = 0; i < request->part_count; i++)
        if (!native_ok(rcoll_wait(&request->parts[i], &received)))
            succeeded = false;
    request->active = false;
    set_reply(status, request, &received);
    return succeeded;
}

bool rcoll_mpi_request_finish(struct request *request, MPI_Status *status)
{
    bool succeeded = rcoll_mpi_request_wait(request, status);
    rcoll_mpi_request_delete(request);
    return succeeded;
}

static int start(MPI_Request handle, const char *call)
{
    struct request *request = find_request(handle);
    if (!request)
        return rcoll_mpi_raise(NO_COMM, call);
    bool started = !request->active || FAIL(MPI_ERR_REQUEST, "request is %s",
                                            request->persistent ? "active already" : "not persistent");
    if (started && request->buffered)
        started = rcoll_mpi_send_buffered(request, request->buffered);
    else if (started && request->part_count)
        started = native_ok(rcoll_start(request->parts[0]));
    if (!started)
        return rcoll_mpi_raise(comm_handle(request->comm), call);
    request->active = true;
    return MPI_SUCCESS;
}

ENTRY(MPI_Start, MPI_Request *request)
{
    return NOT_NULL(request) ? start(*request, CALL_NAME) : RAISE(NO_COMM);
}

ENTRY(MPI_Startall, int count, MPI_Request array_of_requests[])
{
    if (!NOT_NEGATIVE(MPI_ERR_COUNT, count) || !ARRAY_NOT_NULL(array_of_requests, count))
        return RAISE(NO_COMM);
    int code = MPI_SUCCESS;
    for (int i = 0; i < count && code == MPI_SUCCESS; i++)
        code = start(array_of_requests[i], CALL_NAME);
    return code;
}

ENTRY(MPI_Cancel, MPI_Request *request)
{
    if (!NOT_NULL(request))
        return RAISE(NO_COMM);
    struct request *found = find_request(*request);
    if (!found)
        return RAISE(NO_COMM);
    if (!found->active || (found->reply != REPLY_MESSAGE && found->reply != REPLY_SENT))
        return MPI_SUCCESS;
    if (found->buffered_number)
        rcoll_mpi_buffer_give_back(found);
    return CHECKED(comm_handle(found->comm),
                   found->part_count == 0 || native_ok(rcoll_cancel(found->parts[found->part_count - 1])));
}

ENTRY(MPI_Request_free, MPI_Request *request)
{
    if (!NOT_NULL(request))
        return RAISE(NO_COMM);
    struct request *found = find_request(*request);
    if (!found)
        return RAISE(NO_COMM);
    rcoll_mpi_request_delete(found);
    *request = MPI_REQUEST_NULL;
    return MPI_SUCCESS;
}
