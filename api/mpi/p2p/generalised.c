/* Generalised requests, whose work the program does itself. */
#include "api/mpi/p2p/task.h"

#include <stdatomic.h>

struct generalised {
    struct task task;
    MPI_Grequest_query_function *query;
    MPI_Grequest_free_function *free;
    MPI_Grequest_cancel_function *cancel;
    void *state;
    atomic_bool complete;
};

static bool returned(int code, const char *callback)
{
    return code == MPI_SUCCESS || FAIL(code, "the request's %s returned the error %d", callback, code);
}

static bool query(struct task *task)
{
    struct generalised *self = (struct generalised *)task;
    return !self->query || returned(self->query(self->state, &task->status), "query_fn");
}

static bool cancel(struct task *task)
{
    struct generalised *self = (struct generalised *)task;
    /* Acquire: told that the request is complete, the callback may read what the completing thread wrote. */
    bool complete = atomic_load_explicit(&self->complete, memory_order_acquire);
    return !self->cancel || returned(self->cancel(self->state, complete), "cancel_fn");
}

static bool release(struct task *task)
{
    struct generalised *self = (struct generalised *)task;
    return !self->free || returned(self->free(self->state), "free_fn");
}

static const struct task_ops ops = {.query = query, .cancel = cancel, .release = release};

ENTRY(MPI_Grequest_start, MPI_Grequest_query_function *query_fn, MPI_Grequest_free_function *free_fn,
      MPI_Grequest_cancel_function *cancel_fn, void *extra_state, MPI_Request *request)
{
    if (!rcoll_mpi_is_running() || !NOT_NULL(request))
        return RAISE(NO_COMM);
    struct generalised *self = rcoll_mpi_task_new(&ops, sizeof *self, &rcoll_mpi_self);
    if (!self)
        return RAISE(NO_COMM);
    if (!rcoll_mpi_task_begin(&self->task, "a generalised request (MPI_Grequest_complete)")) {
        rcoll_mpi_task_free(&self->task);
        return RAISE(NO_COMM);
    }
    self->query = query_fn;
    self->free = free_fn;
    self->cancel = cancel_fn;
    self->state = extra_state;
    *request = task_handle(&self->task);
    return MPI_SUCCESS;
}

ENTRY(MPI_Grequest_complete, MPI_Request request)
{
    struct request *found = find_request(request);
    if (!found)
        return RAISE(NO_COMM);
    struct generalised *self = (struct generalised *)task_of(found);
    if (!self || self->task.ops != &ops)
        return CHECKED(NO_COMM, FAIL(MPI_ERR_REQUEST, "request is not a generalised request"));
    /* Release: pairs with the load in `cancel`. */
    if (atomic_exchange_explicit(&self->complete, true, memory_order_release))
        return CHECKED(NO_COMM, FAIL(MPI_ERR_REQUEST, "request is complete already"));
    return CHECKED(NO_COMM, rcoll_mpi_task_end(&self->task, true));
}
