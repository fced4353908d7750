/* The calls that set and show a file's view, size and modes. */
#include "api/mpi/comm/group.h"
#include "api/mpi/io/hints.h"
#include "runtime/base/numbers.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* ---- Views ---- */

static bool check_displacement(const struct file *file, MPI_Offset disp)
{
    if (disp == MPI_DISPLACEMENT_CURRENT)
        return file->amode & MPI_MODE_SEQUENTIAL ||
               FAIL(MPI_ERR_ARG,
                    "the displacement is MPI_DISPLACEMENT_CURRENT, which needs MPI_MODE_SEQUENTIAL");
    return check_not_negative(MPI_ERR_ARG, disp, "the displacement");
}

/* Puts the shared pointer back to 0, and gives all ranks its former value before any can move it again. */
static bool rewind_shared(struct file *file, MPI_Offset *former)
{
    if (file->comm->rank == 0 &&
        !(move_shared_pointer(file, 0, former) && move_shared_pointer(file, -*former, former)))
        return false;
    atomic_store_explicit(&file->shared_moved, false, memory_order_relaxed);
    return native_ok(rcoll_bcast(former, 1, RCOLL_INT64, 0, file->comm->native));
}

/* Unless all ranks are `ok`, none changes its view. */
static bool agree_on_view(struct file *file, const char *call, struct view *view, MPI_Info info, bool ok)
{
    bool at_current = view->displacement == MPI_DISPLACEMENT_CURRENT;
    uint64_t arguments = at_current;
    for (const char *letter = ok ? rcoll_mpi_datarep_name(view->datarep) : ""; *letter; letter++)
        arguments = rcoll_mix(arguments, (unsigned char)*letter);
    struct operation operation;
    rcoll_mpi_operation_init(&operation, file, call, CALL_SET_VIEW, (int64_t)arguments, ok);
    operation.opening.shared_moved = atomic_load_explicit(&file->shared_moved, memory_order_relaxed);
    MPI_Offset shared = 0;
    return rcoll_mpi_hints_agree(&operation, info) &&
           (!operation.opening.shared_moved || rewind_shared(file, &shared)) &&
           (!at_current || rcoll_mpi_view_position(&file->view, shared, &view->displacement));
}

ENTRY(MPI_File_set_view, MPI_File fh, MPI_Offset disp, MPI_Datatype etype, MPI_Datatype filetype,
      const char *datarep, MPI_Info info)
{
    struct file *file = FIND_FILE(fh);
    if (!file)
        return RAISE(fh);
    struct view view = {0};
    bool ok = check_displacement(file, disp) &&
              rcoll_mpi_view_make(&view, disp, etype, filetype, datarep, !(file->amode & MPI_MODE_RDONLY));
    if (!agree_on_view(file, CALL_NAME, &view, info, ok)) {
        rcoll_mpi_view_free(&view);
        return rcoll_mpi_file_raise(fh, CALL_NAME);
    }
    rcoll_mpi_view_free(&file->view);
    file->view = view;
    atomic_store_explicit(&file->pointer, 0, memory_order_relaxed);
    return MPI_SUCCESS;
}

ENTRY(MPI_File_get_view, MPI_File fh, MPI_Offset *disp, MPI_Datatype *etype, MPI_Datatype *filetype,
      char *datarep)
{
    const struct file *file = FIND_FILE(fh);
    if (!file || !NOT_NULL(disp) || !NOT_NULL(etype) || !NOT_NULL(filetype) || !NOT_NULL(datarep))
        return rcoll_mpi_file_raise(fh, CALL_NAME);
    *disp = file->view.displacement;
    *etype = share_type(file->view.etype);
    *filetype = share_type(file->view.filetype);
    rcoll_mpi_copy_text(datarep, rcoll_mpi_datarep_name(file->view.datarep), MPI_MAX_DATAREP_STRING);
    return MPI_SUCCESS;
}

static bool get_type_extent(MPI_File fh, MPI_Datatype datatype, MPI_Count *extent)
{
    const struct file *file = FIND_FILE(fh);
    struct datatype *type = file && NOT_NULL(extent) ? FIND_TYPE(datatype) : NULL;
    struct datatype *stored = type ? rcoll_mpi_datarep_type(file->view.datarep, type) : NULL;
    if (!stored)
        return false;
    *extent = stored->extent;
    rcoll_mpi_type_release(stored);
    return true;
}

ENTRY(MPI_File_get_type_extent, MPI_File fh, MPI_Datatype datatype, MPI_Aint *extent)
{
    return FILE_CHECKED(fh, get_type_extent(fh, datatype, extent));
}

ENTRY(MPI_File_get_type_extent_c, MPI_File fh, MPI_Datatype datatype, MPI_Count *extent)
{
    return FILE_CHECKED(fh, get_type_extent(fh, datatype, extent));
}

/* ---- Sizes ---- */

/* For rank 0, while the others wait. */
static bool resize(struct file *file, enum call_kind kind, MPI_Offset size)
{
    atomic_store_explicit(&file->written, true, memory_order_relaxed);
    if (kind == CALL_SET_SIZE)
        return TEMP_FAILURE_RETRY(ftruncate(file->descriptor, size)) == 0 ||
               rcoll_mpi_file_cannot("set its size to %lld bytes", (long long)size);
    do
        errno = size > 0 ? posix_fallocate(file->descriptor, 0, size) : 0;
    while (errno == EINTR);
    return errno == 0 || rcoll_mpi_file_cannot("allocate %lld bytes", (long long)size);
}

static bool resize_on_all(MPI_File fh, const char *call, enum call_kind kind, MPI_Offset size)
{
    struct file *file = FIND_FILE(fh);
    if (!file)
        return false;
    bool ok = check_not_sequential(file) && check_writable(file) && NOT_NEGATIVE(MPI_ERR_ARG, size);
    return rcoll_mpi_file_agree(file, call, kind, size, ok) &&
           rcoll_mpi_file_conclude(file, file->comm->rank != 0 || resize(file, kind, size));
}

ENTRY(MPI_File_set_size, MPI_File fh, MPI_Offset size)
{
    return FILE_CHECKED(fh, resize_on_all(fh, CALL_NAME, CALL_SET_SIZE, size));
}

ENTRY(MPI_File_preallocate, MPI_File fh, MPI_Offset size)
{
    return FILE_CHECKED(fh, resize_on_all(fh, CALL_NAME, CALL_PREALLOCATE, size));
}

ENTRY(MPI_File_get_size, MPI_File fh, MPI_Offset *size)
{
    const struct file *file = FIND_FILE(fh);
    return FILE_CHECKED(fh, file && NOT_NULL(size) && rcoll_mpi_file_size(file, size));
}

/* ---- Modes ---- */

ENTRY(MPI_File_set_atomicity, MPI_File fh, int flag)
{
    struct file *file = FIND_FILE(fh);
    if (!file || !rcoll_mpi_file_agree(file, CALL_NAME, CALL_SET_ATOMICITY, flag != 0, true))
        return rcoll_mpi_file_raise(fh, CALL_NAME);
    file->atomic = flag;
    return MPI_SUCCESS;
}

ENTRY(MPI_File_get_atomicity, MPI_File fh, int *flag)
{
    const struct file *file = FIND_FILE(fh);
    return FILE_CHECKED(fh, file && SET_OUTPUT(flag, file->atomic));
}

ENTRY(MPI_File_get_amode, MPI_File fh, int *amode)
{
    const struct file *file = FIND_FILE(fh);
    return FILE_CHECKED(fh, file && SET_OUTPUT(amode, file->amode));
}

ENTRY(MPI_File_get_group, MPI_File fh, MPI_Group *group)
{
    const struct file *file = FIND_FILE(fh);
    return FILE_CHECKED(fh, file && NOT_NULL(group) &&
                                rcoll_mpi_group_share(rcoll_mpi_group_of(file->comm, false), group));
}
