/* The object behind an MPI_Win. The native window keeps the epochs, and checks accesses against them. */
#pragma once

#include "api/mpi/core/comm.h"
#include "api/mpi/core/window_header.h"

struct window {
    struct window_header header;
    rcoll_window *native;
    int ranks;
    bool apart; /* alloc_shared_noncontig was given */
    struct group *group;
};

/* `argument_class` is for the arguments that only the native call can check. */
__attribute__((cold)) void rcoll_mpi_set_window_error(int code, int argument_class);

static inline bool window_ok(int code, int argument_class)
{
    if (code >= 0)
        return true;
    rcoll_mpi_set_window_error(code, argument_class);
    return false;
}

/* For accesses, and for the calls that complete them. */
static inline bool access_ok(int code)
{
    return window_ok(code, MPI_ERR_RMA_RANGE);
}

static inline struct window *find_window(MPI_Win win)
{
    return find_object(KIND_WIN, win, "win");
}

static inline bool check_target(const struct window *window, int rank, const char *name)
{
    return rank == MPI_PROC_NULL || check_in_range(MPI_ERR_RANK, rank, 0, window->ranks - 1, name);
}

#define IS_TARGET(window, rank) check_target(window, rank, #rank)

/* `base` is the program's memory, or where to store that which is allocated. */
bool rcoll_mpi_window_make(int flavor, void *base, MPI_Aint size, MPI_Aint disp_unit, MPI_Info info,
                           MPI_Comm comm, MPI_Win *win);
/* Makes the request for a native one, which is NULL if there was nothing to do. */
bool rcoll_mpi_window_request(struct window *window, rcoll_request *native, MPI_Request *request);
