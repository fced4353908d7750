/* Making, starting, cancelling, waiting for and freeing one request. */
#include "api/mpi/p2p/request.h"

#include "api/mpi/p2p/buffered.h"
#include "api/mpi/p2p/task.h"

#include <stdlib.h>

/* These are never written to, but for their numbers, so all threads share them. */
#define COMPLETE_REQUEST(status)                                                                 \
    {                                                                                            \
        .object.kind = KIND_REQUEST, .active = true, .storage = SHARED, .status_kind = (status), \
        .comm = &rcoll_mpi_self                                                                  \
    }
struct request rcoll_mpi_proc_null_send = COMPLETE_REQUEST(EMPTY_STATUS);
struct request rcoll_mpi_proc_null_receive = COMPLETE_REQUEST(PROC_NULL_STATUS);

struct request *rcoll_mpi_request_new(struct comm *comm, bool persistent, enum status_kind status_kind)
{
    struct request *request = rcoll_mpi_allocate(1, sizeof *request);
    if (request)
        init_request(request, ON_HEAP, comm, persistent, status_kind);
    return request;
}

void rcoll_mpi_request_delete(struct request *request)
{
    if (request->storage == SHARED)
        return;
    struct comm *comm = request->comm;
    invalidate_handle(&request->object);
    if (request->storage == EMBEDDED) {
        rcoll_request_free(request->natives[0]);
    } else {
        for (size_t i = 0; i < request->native_count; i++)
            rcoll_request_free(request->natives[i]);
        if (request->natives != request->inline_natives)
            free(request->natives);
        if (request->buffered) {
            rcoll_mpi_type_release(request->buffered->data.type);
            free(request->buffered);
        }
        free(request);
    }
    release_request_comm(comm);
}

/* The native wait frees the memory that such a request is in, so nothing may read the request after it. */
static bool wait_and_free_embedded(struct request *request, MPI_Status *status, struct object **failed)
{
    rcoll_request *native = request->natives[0];
    struct comm *comm = request->comm;
    enum status_kind status_kind = request->status_kind;

    /* Another thread may cancel the request while this one waits, so its handle must stay valid until it is
     * complete. Any error comes from the wait below. */
    if (rcoll_mpi_threaded)
        rcoll_await_any(&native, 1, &(size_t){0});
    invalidate_handle(&request->object);

    rcoll_status native_status = {0};
    bool succeeded = native_ok(rcoll_wait(&native, &native_status));
    set_request_status(status, status_kind, comm, &native_status);
    if (!succeeded)
        note_failure(&comm->object, failed);
    release_request_comm(comm);
    return succeeded;
}

static bool wait_and_free_task(struct task *task, MPI_Status *status, struct object **failed)
{
    if (task->request.native_count && !native_ok(rcoll_wait(&task->request.natives[0], NULL))) {
        note_failure(&task->request.comm->object, failed);
        return false;
    }
    bool succeeded = rcoll_mpi_task_report(task, status, failed);
    if (rcoll_mpi_task_free(task))
        return succeeded;
    note_failure(&rcoll_mpi_self.object, failed);
    return false;
}

/* Only MPI_Sendrecv_replace gets here with a receive that a death interrupts, and cannot leave it pending. */
static bool wait_for_native(rcoll_request **native, rcoll_status *status)
{
    int result = rcoll_wait(native, status);
    if (result != RCOLL_ERR_PENDING)
        return native_ok(result);
    rcoll_mpi_set_native_error(RCOLL_ERR_PEER);
    rcoll_cancel(*native);
    return native_ok(rcoll_wait(native, status)) && !status->cancelled;
}

bool rcoll_mpi_request_wait(struct request *request, MPI_Status *status, struct object **failed)
{
    if (request->storage == EMBEDDED && !request->persistent)
        return wait_and_free_embedded(request, status, failed);
    if (task_of(request))
        return wait_and_free_task(task_of(request), status, failed);

    rcoll_status native_status = {0};
    bool succeeded = true;
    for (size_t i = 0; i < request->native_count; i++)
        if (!wait_for_native(&request->natives[i], &native_status))
            succeeded = false;
    set_request_status(status, request->status_kind, request->comm, &native_status);
    if (!succeeded)
        note_failure(&request->comm->object, failed);
    if (request->persistent)
        request->active = false;
    else
        rcoll_mpi_request_delete(request);
    return succeeded;
}

int rcoll_mpi_raise_failure(struct object *failed, const char *call)
{
    if (!failed)
        return rcoll_mpi_raise(NO_COMM, call);
    int code;
    if (failed->kind == KIND_REQUEST) {
        struct task *task = (struct task *)failed;
        code = task->ops->raise(task, call);
        rcoll_mpi_task_drop(task);
    } else {
        code = rcoll_mpi_raise(comm_handle((struct comm *)failed), call);
        release_comm((struct comm *)failed);
    }
    return code;
}

static bool activate(struct request *request)
{
    if (request->active || !request->persistent)
        return FAIL(MPI_ERR_REQUEST, "request is %s",
                    request->persistent ? "active already" : "not persistent");
    if (request->buffered) {
        request->native_count = 0; /* It has one if the previous send was cancelled. */
        return rcoll_mpi_send_buffered(request->buffered, &request->buffered_number);
    }
    if (request->native_count == 0)
        return true;
    return native_ok(rcoll_start(request->natives[0]));
}

static int start(MPI_Request handle, const char *call)
{
    struct request *request = find_request(handle);
    if (!request)
        return rcoll_mpi_raise(NO_COMM, call);
    if (!activate(request))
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
    struct task *task = task_of(found);
    if (task && task->ops->cancel)
        return CHECKED(NO_COMM, task->ops->cancel(task));
    if (!found->active || (found->status_kind != RECEIVE_STATUS && found->status_kind != SEND_STATUS))
        return MPI_SUCCESS;
    if (found->buffered_number)
        rcoll_mpi_buffer_give_back(found);
    if (found->native_count == 0)
        return MPI_SUCCESS;
    /* Once it is cancelled, another thread that waits for the request may free it. */
    MPI_Comm comm = comm_handle(found->comm);
    return CHECKED(comm, native_ok(rcoll_cancel(found->natives[found->native_count - 1])));
}

ENTRY(MPI_Request_free, MPI_Request *request)
{
    if (!NOT_NULL(request))
        return RAISE(NO_COMM);
    struct request *found = find_request(*request);
    if (!found)
        return RAISE(NO_COMM);
    *request = MPI_REQUEST_NULL;
    if (task_of(found))
        return CHECKED(NO_COMM, rcoll_mpi_task_free(task_of(found)));
    rcoll_mpi_request_delete(found);
    return MPI_SUCCESS;
}
