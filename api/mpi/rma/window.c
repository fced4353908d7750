/* Making and freeing windows, attaching memory, and the requests of accesses. */
#include "api/mpi/rma/window.h"

#include "api/mpi/comm/group.h"
#include "api/mpi/core/attributes.h"
#include "api/mpi/core/info.h"
#include "api/mpi/p2p/task.h"

#include <limits.h>

void rcoll_mpi_set_window_error(int code, int argument_class)
{
    rcoll_mpi_set_native_error(code);
    if (code == RCOLL_ERR_ARGUMENT)
        rcoll_mpi_set_error_class(argument_class);
    else if (code == RCOLL_ERR_STATE)
        rcoll_mpi_set_error_class(MPI_ERR_RMA_SYNC);
}

static void release_window(struct window *window)
{
    if (!drop(&window->header.holder.object))
        return;
    rcoll_mpi_group_release(window->group);
    rcoll_mpi_holder_delete(&window->header.holder);
}

static rcoll_window_kind kind_of(const struct window *window)
{
    switch (window->header.flavor) {
    case MPI_WIN_FLAVOR_CREATE: return RCOLL_WINDOW_GIVEN;
    case MPI_WIN_FLAVOR_DYNAMIC: return RCOLL_WINDOW_DYNAMIC;
    case MPI_WIN_FLAVOR_SHARED: return window->apart ? RCOLL_WINDOW_SHARED_APART : RCOLL_WINDOW_SHARED;
    default: return RCOLL_WINDOW_ALLOCATED;
    }
}

bool rcoll_mpi_window_make(int flavor, void *base, MPI_Aint size, MPI_Aint disp_unit, MPI_Info info,
                           MPI_Comm comm, MPI_Win *win)
{
    bool allocates = flavor == MPI_WIN_FLAVOR_ALLOCATE || flavor == MPI_WIN_FLAVOR_SHARED;
    struct comm *communicator = FIND_INTRACOMM(comm);
    if (!communicator || !NOT_NEGATIVE(MPI_ERR_SIZE, size) ||
        !IN_RANGE(MPI_ERR_DISP, disp_unit, 1, INTPTR_MAX) || !rcoll_mpi_info_check(info) || !NOT_NULL(win) ||
        (allocates && !check_not_null(base, "baseptr")))
        return false;
    if (!base && size > 0)
        return FAIL(MPI_ERR_BASE, "base is NULL, but size is %lld", (long long)size);
    struct group *group = rcoll_mpi_group_of(communicator, false);
    struct window *window = group ? rcoll_mpi_holder_new(KIND_WIN, sizeof *window) : NULL;
    if (!window)
        return false;
    hold(&group->object);
    window->group = group;
    window->ranks = communicator->size;
    window->apart =
        flavor == MPI_WIN_FLAVOR_SHARED && rcoll_mpi_info_hint_is(info, "alloc_shared_noncontig", "true");
    struct window_header *header = &window->header;
    header->base = base;
    header->size = size;
    header->disp_unit = disp_unit <= INT_MAX ? (int)disp_unit : MPI_UNDEFINED;
    header->flavor = flavor;
    header->model = MPI_WIN_UNIFIED;
    if (!window_ok(rcoll_window_create(kind_of(window), &header->base, (size_t)size, (size_t)disp_unit,
                                       communicator->native, &window->native),
                   MPI_ERR_RMA_SHARED)) {
        release_window(window);
        return false;
    }
    header->native_comm = rcoll_window_comm(window->native);
    if (window->apart && size == 0) /* as in MPICH, whose programs test for it */
        header->base = NULL;
    if (allocates)
        *(void **)base = header->base;
    *win = (MPI_Win)window;
    return true;
}

ENTRY(MPI_Win_create_dynamic, MPI_Info info, MPI_Comm comm, MPI_Win *win)
{
    return CHECKED(comm, rcoll_mpi_window_make(MPI_WIN_FLAVOR_DYNAMIC, MPI_BOTTOM, 0, 1, info, comm, win));
}

ENTRY(MPI_Win_free, MPI_Win *win)
{
    if (!NOT_NULL(win))
        return RAISE(NO_COMM);
    struct window *window = find_window(*win);
    if (!window || !rcoll_mpi_attributes_clear(&window->header.attributes, *win))
        return RAISE(*win);
    if (!window->native) /* RAISE below has called the error handler, which frees the window again */
        return MPI_SUCCESS;
    int rc = rcoll_window_free(window->native);
    /* rcoll.h says after which errors the native window is gone too. */
    bool is_freed =
        rc == RCOLL_OK || (rcoll_mpi_fault_tolerant && (rc == RCOLL_ERR_PEER || rc == RCOLL_ERR_REVOKED));
    if (is_freed) {
        window->native = NULL;
        window->header.native_comm = NULL;
    }
    int result = access_ok(rc) ? MPI_SUCCESS : RAISE(*win);
    if (is_freed) {
        release_window(window);
        *win = MPI_WIN_NULL;
    }
    return result;
}

static struct window *find_dynamic(MPI_Win win)
{
    struct window *window = find_window(win);
    if (!window || window->header.flavor == MPI_WIN_FLAVOR_DYNAMIC)
        return window;
    rcoll_mpi_set_error(MPI_ERR_RMA_FLAVOR, "win is not from MPI_Win_create_dynamic");
    return NULL;
}

ENTRY(MPI_Win_attach, MPI_Win win, void *base, MPI_Aint size)
{
    struct window *window = find_dynamic(win);
    if (!window || !NOT_NEGATIVE(MPI_ERR_SIZE, size) || (size > 0 && !NOT_NULL(base)))
        return RAISE(win);
    return CHECKED(win,
                   window_ok(rcoll_window_attach(window->native, base, (size_t)size), MPI_ERR_RMA_ATTACH));
}

ENTRY(MPI_Win_detach, MPI_Win win, const void *base)
{
    struct window *window = find_dynamic(win);
    return CHECKED(win, window && window_ok(rcoll_window_detach(window->native, base), MPI_ERR_BASE));
}

ENTRY(MPI_Win_get_group, MPI_Win win, MPI_Group *group)
{
    struct window *window = find_window(win);
    return CHECKED(win, window && NOT_NULL(group) && rcoll_mpi_group_share(window->group, group));
}

/* ---- Hints ---- */

/* Only alloc_shared_noncontig is used. The others merely relax what a window must do, so they keep their
 * defaults. */

ENTRY(MPI_Win_set_info, MPI_Win win, MPI_Info info)
{
    return CHECKED(win, find_window(win) && rcoll_mpi_info_check(info));
}

ENTRY(MPI_Win_get_info, MPI_Win win, MPI_Info *info_used)
{
    const struct window *window = find_window(win);
    if (!window || !NOT_NULL(info_used))
        return RAISE(win);
    /* clang-format off */
    const char *pairs[] = {
        "no_locks", "false",
        "accumulate_ordering", "rar,raw,war,waw",
        "accumulate_ops", "same_op_no_op",
        "mpi_accumulate_granularity", "0",
        "same_size", "false",
        "same_disp_unit", "false",
        "alloc_shared_noncontig", window->apart ? "true" : "false",
        "mpi_memory_alloc_kinds", "mpi,system",
        NULL,
    };
    /* clang-format on */
    return CHECKED(win, rcoll_mpi_info_from(pairs, info_used));
}

/* ---- Requests ---- */

/* An access that is still under way can fail, and its error is the window's. */
struct access_task {
    struct task task;
    struct window *window;
    rcoll_request *native;
};

static bool release_task(struct task *task)
{
    release_window(((struct access_task *)task)->window);
    return true;
}

static int raise_on_window(struct task *task, const char *call)
{
    return rcoll_mpi_raise_on_win((MPI_Win)((struct access_task *)task)->window, call);
}

static void end_task(void *subject)
{
    struct access_task *access = subject;
    rcoll_mpi_task_end(&access->task, access_ok(rcoll_wait(&access->native, NULL)));
}

bool rcoll_mpi_window_request(struct window *window, rcoll_request *native, MPI_Request *request)
{
    static const struct task_ops ops = {.release = release_task, .raise = raise_on_window};
    bool done = false;
    if (!native || (rcoll_peek(native, &done, NULL) == RCOLL_OK && done)) {
        *request = native ? embed_request(native, &rcoll_mpi_self, false, EMPTY_STATUS)
                          : (MPI_Request)&rcoll_mpi_proc_null_send;
        return true;
    }
    struct access_task *access = rcoll_mpi_task_new(&ops, sizeof *access, &rcoll_mpi_self);
    if (access) {
        hold(&window->header.holder.object);
        access->window = window;
        access->native = native;
    }
    if (!access || !rcoll_mpi_task_begin(&access->task, "an access to a window")) {
        rcoll_request_free(native);
        if (access)
            rcoll_mpi_task_free(&access->task);
        return false;
    }
    *request = task_handle(&access->task);
    rcoll_mpi_task_after(&access->task, &access->native, 1, end_task);
    return true;
}
