/* The calls that give a window its memory, and that find another rank's. */
#include "api/mpi/core/counts.h"
#include "api/mpi/rma/window.h"

COUNTED_ENTRY(MPI_Win_create, MPI_Win_create_c, void *base, MPI_Aint size, displacement_type disp_unit,
              MPI_Info info, MPI_Comm comm, MPI_Win *win)
{
    return CHECKED(comm,
                   rcoll_mpi_window_make(MPI_WIN_FLAVOR_CREATE, base, size, disp_unit, info, comm, win));
}

COUNTED_ENTRY(MPI_Win_allocate, MPI_Win_allocate_c, MPI_Aint size, displacement_type disp_unit, MPI_Info info,
              MPI_Comm comm, void *baseptr, MPI_Win *win)
{
    return CHECKED(comm,
                   rcoll_mpi_window_make(MPI_WIN_FLAVOR_ALLOCATE, baseptr, size, disp_unit, info, comm, win));
}

COUNTED_ENTRY(MPI_Win_allocate_shared, MPI_Win_allocate_shared_c, MPI_Aint size, displacement_type disp_unit,
              MPI_Info info, MPI_Comm comm, void *baseptr, MPI_Win *win)
{
    return CHECKED(comm,
                   rcoll_mpi_window_make(MPI_WIN_FLAVOR_SHARED, baseptr, size, disp_unit, info, comm, win));
}

/* A part that cannot be used with loads and stores has the size 0. MPI_PROC_NULL means the first part that is
 * not empty, and in memory that the library has allocated, the first such part that this rank has mapped. */
COUNTED_ENTRY(MPI_Win_shared_query, MPI_Win_shared_query_c, MPI_Win win, int rank, MPI_Aint *size,
              displacement_type *disp_unit, void *baseptr)
{
    const struct window *window = find_window(win);
    if (!window || !IS_TARGET(window, rank) || !NOT_NULL(size) || !NOT_NULL(disp_unit) || !NOT_NULL(baseptr))
        return RAISE(win);
    if (window->header.flavor == MPI_WIN_FLAVOR_DYNAMIC)
        return CHECKED(win, FAIL(MPI_ERR_RMA_FLAVOR, "win is from MPI_Win_create_dynamic"));
    void *memory = NULL;
    size_t bytes = 0, unit = 0;
    bool given = window->header.flavor == MPI_WIN_FLAVOR_CREATE;
    int last = rank == MPI_PROC_NULL ? window->ranks - 1 : rank;
    for (int next = rank == MPI_PROC_NULL ? 0 : rank; next <= last && (bytes == 0 || !(memory || given));
         next++)
        if (!native_ok(rcoll_window_query(window->native, next, &memory, &bytes, &unit)))
            return RAISE(win);
    *size = memory ? (MPI_Aint)bytes : 0;
    *disp_unit = (size_t)(displacement_type)unit == unit ? (displacement_type)unit : MPI_UNDEFINED;
    *(void **)baseptr = window->apart && bytes == 0 ? NULL : memory;
    return MPI_SUCCESS;
}
