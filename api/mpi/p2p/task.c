#include "api/mpi/p2p/task.h"

#include <stdlib.h>

void *rcoll_mpi_task_new(const struct task_ops *ops, size_t bytes, struct comm *comm)
{
    struct task *task = rcoll_mpi_allocate(1, bytes);
    if (!task)
        return NULL;
    init_request(&task->request, ON_HEAP, comm, false, TASK_STATUS);
    task->request.object.references = 1;
    task->ops = ops;
    set_empty_status(&task->status);
    return task;
}

bool rcoll_mpi_task_begin(struct task *task, const char *name)
{
    rcoll_request *native;
    if (!native_ok(rcoll_task_create(name, &native)))
        return false;
    add_native(&task->request, native);
    hold(&task->request.object);
    return true;
}

void rcoll_mpi_task_after(struct task *task, rcoll_request *const *natives, size_t count,
                          void (*step)(void *task))
{
    rcoll_task_after(task->request.natives[0], natives, count, step, task);
}

bool rcoll_mpi_task_drop(struct task *task)
{
    if (!drop(&task->request.object))
        return true;
    invalidate_handle(&task->request.object);
    bool released = !task->ops->release || task->ops->release(task);
    release_request_comm(task->request.comm);
    free(task->error_message);
    free(task);
    return released;
}

bool rcoll_mpi_task_end(struct task *task, bool succeeded)
{
    if (!succeeded) {
        task->error_class = rcoll_mpi_error_class();
        task->error_message = strdup(rcoll_mpi_error_message());
    }
    if (!task->request.native_count)
        return true;
    /* In this order, a wait on another thread holds the last reference, and so it calls `release` itself. A
     * native request lasts until it ends, even if it has been freed. */
    rcoll_request *native = task->request.natives[0];
    bool released = rcoll_mpi_task_drop(task);
    rcoll_task_end(native);
    return released;
}

bool rcoll_mpi_task_free(struct task *task)
{
    if (!task->request.active)
        return FAIL(MPI_ERR_REQUEST, "request has been freed already");
    task->request.active = false;
    if (task->request.native_count)
        rcoll_request_free(task->request.natives[0]);
    return rcoll_mpi_task_drop(task);
}

bool rcoll_mpi_task_report(struct task *task, MPI_Status *status, struct object **failed)
{
    bool succeeded = !task->ops->query || task->ops->query(task);
    if (task->error_class != MPI_SUCCESS)
        succeeded = FAIL(task->error_class, "%s", task->error_message ? task->error_message : "it failed");
    if (status) {
        int error = status->MPI_ERROR; /* which only the calls for several requests may set */
        *status = task->status;
        status->MPI_ERROR = error;
    }
    if (!succeeded)
        note_failure(task->ops->raise ? &task->request.object : &task->request.comm->object, failed);
    return succeeded;
}
