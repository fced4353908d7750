#include "api/mpi/io/file.h"

#include "runtime/base/numbers.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* A longer name loses its start in messages, so that the cause still fits. */
enum { LONGEST_NAME_SHOWN = 200, COMM_NAME_BYTES = 48 };

/* ---- Errors ---- */

void rcoll_mpi_file_name_in_error(const char *name)
{
    char message[MPI_MAX_ERROR_STRING];
    rcoll_mpi_copy_text(message, rcoll_mpi_error_message(), sizeof message);
    size_t cut = rcoll_max(strlen(name), LONGEST_NAME_SHOWN) - LONGEST_NAME_SHOWN;
    rcoll_mpi_set_error(rcoll_mpi_error_class(), "%s%s: %s", cut ? "..." : "", name + cut, message);
}

int rcoll_mpi_file_raise(MPI_File fh, const char *call)
{
    if (is_object(KIND_FILE, fh))
        rcoll_mpi_file_name_in_error(((struct file *)fh)->name);
    return rcoll_mpi_raise_on_file(fh, call);
}

static int class_of_errno(int number)
{
    switch (number) {
    case ENOENT: return MPI_ERR_NO_SUCH_FILE;
    case EEXIST: return MPI_ERR_FILE_EXISTS;
    case EACCES:
    case EPERM: return MPI_ERR_ACCESS;
    case EROFS: return MPI_ERR_READ_ONLY;
    case ENOSPC: return MPI_ERR_NO_SPACE;
    case EDQUOT: return MPI_ERR_QUOTA;
    case EBUSY:
    case ETXTBSY: return MPI_ERR_FILE_IN_USE;
    case EISDIR:
    case ELOOP:
    case ENAMETOOLONG:
    case ENOTDIR: return MPI_ERR_BAD_FILE;
    default: return MPI_ERR_IO;
    }
}

bool rcoll_mpi_file_cannot(const char *what, ...)
{
    int number = errno;
    char text[128];
    va_list arguments;
    va_start(arguments, what);
    vsnprintf(text, sizeof text, what, arguments);
    va_end(arguments);
    errno = number;
    return FAIL(class_of_errno(number), "cannot %s: %m", text);
}

/* ---- The object ---- */

void rcoll_mpi_file_release(struct file *file)
{
    if (!drop(&file->holder.object))
        return;
    if (file->descriptor >= 0)
        close(file->descriptor);
    rcoll_mpi_view_free(&file->view);
    if (file->comm)
        release_comm(file->comm);
    pthread_mutex_destroy(&file->mutex);
    rcoll_op_free(file->combine_openings);
    rcoll_op_free(file->combine_demands);
    free(file->aggregation);
    free(file->path_to_delete);
    free(file->name);
    rcoll_mpi_holder_delete(&file->holder);
}

void rcoll_mpi_file_show_call(struct file *file, const char *call)
{
    if (atomic_load_explicit(&file->shown_call, memory_order_relaxed) == call)
        return;
    atomic_store_explicit(&file->shown_call, call, memory_order_relaxed);
    const char *slash = strrchr(file->name, '/');
    char name[COMM_NAME_BYTES];
    size_t room = sizeof name - strlen(" in ") - strlen(call);
    char *end = name + rcoll_mpi_copy_text(name, slash ? slash + 1 : file->name, room);
    stpcpy(stpcpy(end, " in "), call);
    rcoll_comm_set_name(file->comm->native, name);
}

/* ---- System calls ---- */

bool rcoll_mpi_file_size(const struct file *file, MPI_Offset *size)
{
    struct stat status;
    if (fstat(file->descriptor, &status) < 0)
        return rcoll_mpi_file_cannot("get its size");
    *size = status.st_size;
    return true;
}

bool rcoll_mpi_file_read(const struct file *file, void *to, size_t *bytes, MPI_Offset position)
{
    size_t wanted = *bytes;
    for (*bytes = 0; *bytes < wanted;) {
        MPI_Offset at = position + (MPI_Offset)*bytes;
        ssize_t got = pread(file->descriptor, (char *)to + *bytes, wanted - *bytes, at);
        if (got == 0)
            break;
        if (got > 0)
            *bytes += (size_t)got;
        else if (errno != EINTR)
            return rcoll_mpi_file_cannot("read %zu bytes at byte %lld", wanted - *bytes, (long long)at);
    }
    return true;
}

bool rcoll_mpi_file_write(struct file *file, const void *from, size_t bytes, MPI_Offset position)
{
    for (size_t done = 0; done < bytes;) {
        MPI_Offset at = position + (MPI_Offset)done;
        ssize_t put = pwrite(file->descriptor, (const char *)from + done, bytes - done, at);
        /* Not before the call, or another thread's sync could clear this and still miss the bytes. */
        atomic_store_explicit(&file->written, true, memory_order_relaxed);
        if (put == 0)
            errno = ENOSPC;
        if (put > 0)
            done += (size_t)put;
        else if (errno != EINTR)
            return rcoll_mpi_file_cannot("write %zu bytes at byte %lld", bytes - done, (long long)at);
    }
    return true;
}

/* The lock belongs to the open file, not the process, so closing another descriptor does not drop it. */
static bool set_lock(const struct file *file, short type, MPI_Offset low, MPI_Offset high)
{
    struct flock range = {.l_type = type, .l_whence = SEEK_SET, .l_start = low, .l_len = high - low};
    while (fcntl(file->descriptor, F_OFD_SETLKW, &range) < 0)
        if (errno != EINTR)
            return false;
    return true;
}

bool rcoll_mpi_file_lock(struct file *file, MPI_Offset low, MPI_Offset high, bool writing)
{
    if (!file->atomic && !file->always_locks)
        return true;
    pthread_mutex_lock(&file->mutex);
    if (set_lock(file, writing ? F_WRLCK : F_RDLCK, low, high))
        return true;
    rcoll_mpi_file_cannot("lock it with fcntl, as %s needs", file->atomic ? "atomic mode" : "NFS");
    pthread_mutex_unlock(&file->mutex);
    return false;
}

bool rcoll_mpi_file_unlock(struct file *file, MPI_Offset low, MPI_Offset high, bool succeeded)
{
    if (!file->atomic && !file->always_locks)
        return succeeded;
    if (!set_lock(file, F_UNLCK, low, high) && succeeded)
        succeeded = rcoll_mpi_file_cannot("unlock it");
    pthread_mutex_unlock(&file->mutex);
    return succeeded;
}
