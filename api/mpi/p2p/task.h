/* Requests of a kind of their own: generalised requests, and those of files and windows.
 *
 * A kind's struct starts with a struct task. A request that is complete at once takes three lines:
 *
 *     struct task *task = rcoll_mpi_task_new(&ops, sizeof(struct mine), comm);
 *     set_status_bytes(&task->status, bytes);
 *     *request = task_handle(task);
 *
 * Any other is begun as well, and runs through steps until one of them ends it:
 *
 *     rcoll_mpi_task_begin(task, "MPI_File_iread_all");    and call the first step
 *     first:   start native requests;   rcoll_mpi_task_after(task, natives, count, second);
 *     second:  rcoll_wait_all(natives, count, NULL), which returns at once;   rcoll_mpi_task_end(task, ok);
 *
 * A step runs inside any later call of the program, on any of its threads, and must not wait. So no lock that
 * a step takes may be held across a native call. `after` or `end` is the last thing that a step does, as the
 * next step may run at once, and the task may be freed. */
#pragma once

#include "api/mpi/p2p/request.h"

struct task;

/* All are optional. Those that return false have set the error. */
struct task_ops {
    /* Updates task->status whenever the program asks for that of the complete request. */
    bool (*query)(struct task *task);
    bool (*cancel)(struct task *task);
    /* The task has ended, and the program has given up its handle. The struct is freed after this. */
    bool (*release)(struct task *task);
    /* Raises the thread's error on another handler than the communicator's, such as a file's. */
    int (*raise)(struct task *task, const char *call);
};

struct task {
    struct request request; /* counts a reference for the program's handle, and one while it runs */
    const struct task_ops *ops;
    MPI_Status status; /* starts as an empty one */
    int error_class;
    char *error_message;
};

/* Returns `bytes` of zeroed memory that start with a task, or NULL. It keeps a reference to `comm`. */
void *rcoll_mpi_task_new(const struct task_ops *ops, size_t bytes, struct comm *comm);
/* Makes it incomplete. A stall notice says "waits in NAME" while it waits for no native request. */
bool rcoll_mpi_task_begin(struct task *task, const char *name);
/* Calls step(task) once the requests are complete. The array lasts until then, and may hold NULLs. */
void rcoll_mpi_task_after(struct task *task, rcoll_request *const *natives, size_t count,
                          void (*step)(void *task));
/* Unless it `succeeded`, the thread's error is kept for the call that completes the request. A task that was
 * not begun may be given an error in this way too. Returns false if `release` ran, and failed. */
bool rcoll_mpi_task_end(struct task *task, bool succeeded);
/* Gives up the program's handle, as for a task that cannot be begun. Returns as rcoll_mpi_task_end does. */
bool rcoll_mpi_task_free(struct task *task);

/* A blocking call can pass &task->request to rcoll_mpi_request_wait instead. */
static inline MPI_Request task_handle(struct task *task)
{
    return (MPI_Request)task;
}

/* ---- For the calls that complete requests ---- */

static inline struct task *task_of(struct request *request)
{
    return request->status_kind == TASK_STATUS ? (struct task *)request : NULL;
}

/* The task is complete. */
bool rcoll_mpi_task_report(struct task *task, MPI_Status *status, struct object **failed);
bool rcoll_mpi_task_drop(struct task *task);
