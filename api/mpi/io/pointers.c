/* The calls that move and show the two file pointers. The shared one is the counter of the file's
 * communicator. */
#include "api/mpi/io/agreement.h"

#include "runtime/base/numbers.h"

static bool check_seek(const struct file *file, int whence)
{
    return check_not_sequential(file) &&
           (whence == MPI_SEEK_SET || whence == MPI_SEEK_CUR || whence == MPI_SEEK_END ||
            FAIL(MPI_ERR_ARG, "whence is %d, but must be MPI_SEEK_SET, MPI_SEEK_CUR or MPI_SEEK_END",
                 whence));
}

static bool find_target(const struct file *file, MPI_Offset current, MPI_Offset offset, int whence,
                        MPI_Offset *target)
{
    MPI_Offset origin = whence == MPI_SEEK_CUR ? current : 0, size;
    if (whence == MPI_SEEK_END) {
        if (!rcoll_mpi_file_size(file, &size))
            return false;
        origin = rcoll_mpi_view_end(&file->view, size);
    }
    return (!__builtin_add_overflow(origin, offset, target) && *target >= 0) ||
           FAIL(MPI_ERR_ARG, "offset is %lld, which from %lld leads outside the view", (long long)offset,
                (long long)origin);
}

ENTRY(MPI_File_seek, MPI_File fh, MPI_Offset offset, int whence)
{
    struct file *file = FIND_FILE(fh);
    MPI_Offset target;
    if (!file || !check_seek(file, whence) ||
        !find_target(file, atomic_load_explicit(&file->pointer, memory_order_relaxed), offset, whence,
                     &target))
        return rcoll_mpi_file_raise(fh, CALL_NAME);
    atomic_store_explicit(&file->pointer, target, memory_order_relaxed);
    return MPI_SUCCESS;
}

ENTRY(MPI_File_get_position, MPI_File fh, MPI_Offset *offset)
{
    struct file *file = FIND_FILE(fh);
    if (!file || !check_not_sequential(file) || !NOT_NULL(offset))
        return rcoll_mpi_file_raise(fh, CALL_NAME);
    *offset = atomic_load_explicit(&file->pointer, memory_order_relaxed);
    return MPI_SUCCESS;
}

/* For rank 0, while the others wait. */
static bool seek_shared(struct file *file, MPI_Offset offset, int whence)
{
    MPI_Offset current, target;
    return move_shared_pointer(file, 0, &current) && find_target(file, current, offset, whence, &target) &&
           move_shared_pointer(file, target - current, &current);
}

ENTRY(MPI_File_seek_shared, MPI_File fh, MPI_Offset offset, int whence)
{
    struct file *file = FIND_FILE(fh);
    int64_t arguments = (int64_t)rcoll_mix(rcoll_mix(0, (uint64_t)whence), (uint64_t)offset);
    if (!file ||
        !rcoll_mpi_file_agree(file, CALL_NAME, CALL_SEEK_SHARED, arguments, check_seek(file, whence)))
        return rcoll_mpi_file_raise(fh, CALL_NAME);
    bool ok = file->comm->rank != 0 || seek_shared(file, offset, whence);
    return FILE_CHECKED(fh, rcoll_mpi_file_conclude(file, ok));
}

ENTRY(MPI_File_get_position_shared, MPI_File fh, MPI_Offset *offset)
{
    struct file *file = FIND_FILE(fh);
    if (!file || !NOT_NULL(offset))
        return rcoll_mpi_file_raise(fh, CALL_NAME);
    rcoll_mpi_file_show_call(file, CALL_NAME);
    return FILE_CHECKED(fh, move_shared_pointer(file, 0, offset));
}

ENTRY(MPI_File_get_byte_offset, MPI_File fh, MPI_Offset offset, MPI_Offset *disp)
{
    struct file *file = FIND_FILE(fh);
    return FILE_CHECKED(fh, file && NOT_NULL(disp) && rcoll_mpi_view_position(&file->view, offset, disp));
}
