/* Opening, syncing, closing and deleting files. */
#include "api/mpi/core/info.h"
#include "api/mpi/io/aggregation.h"
#include "api/mpi/io/hints.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
    DIRECTIONS = MPI_MODE_RDONLY | MPI_MODE_WRONLY | MPI_MODE_RDWR,
    OTHER_MODES = MPI_MODE_APPEND | MPI_MODE_CREATE | MPI_MODE_DELETE_ON_CLOSE | MPI_MODE_EXCL |
                  MPI_MODE_SEQUENTIAL | MPI_MODE_UNIQUE_OPEN,
};

static bool check_amode(int amode)
{
    const char *fault = NULL;
    if (amode & ~(DIRECTIONS | OTHER_MODES))
        fault = "has a bit that is no mode of files";
    else if (__builtin_popcount((unsigned)amode & DIRECTIONS) != 1)
        fault = "must have exactly one of MPI_MODE_RDONLY, MPI_MODE_WRONLY and MPI_MODE_RDWR";
    else if (amode & MPI_MODE_RDONLY && amode & (MPI_MODE_CREATE | MPI_MODE_EXCL))
        fault = "must not have MPI_MODE_RDONLY with MPI_MODE_CREATE or MPI_MODE_EXCL";
    else if (amode & MPI_MODE_RDWR && amode & MPI_MODE_SEQUENTIAL)
        fault = "must not have MPI_MODE_RDWR with MPI_MODE_SEQUENTIAL";
    return !fault || FAIL(MPI_ERR_AMODE, "amode is %d, and %s", amode, fault);
}

/* Has only what the ranks need in order to agree. NULL on failure. */
static struct file *new_file(struct comm *parent, const char *name)
{
    rcoll_comm *native;
    if (!native_ok(rcoll_comm_dup(parent->native, &native)))
        return NULL;
    rcoll_comm_set_helper(native, parent->native);
    struct comm *comm = rcoll_mpi_comm_new(native, parent);
    struct file *file = comm ? rcoll_mpi_holder_new(KIND_FILE, sizeof *file) : NULL;
    if (!file) {
        if (comm)
            release_comm(comm);
        return NULL;
    }
    file->comm = comm;
    file->descriptor = -1;
    pthread_mutex_init(&file->mutex, NULL);
    file->name = rcoll_mpi_allocate(strlen(name) + 1, 1);
    if (!file->name || !rcoll_mpi_agreement_prepare(file)) {
        rcoll_mpi_file_release(file);
        return NULL;
    }
    memcpy(file->name, name, strlen(name));
    return file;
}

static bool open_descriptor(struct file *file, int flags, mode_t permissions)
{
    if (file->amode & MPI_MODE_RDWR)
        flags |= O_RDWR;
    else
        flags |= file->amode & MPI_MODE_WRONLY ? O_WRONLY : O_RDONLY;
    file->descriptor = TEMP_FAILURE_RETRY(open(file->name, flags | O_CLOEXEC, permissions));
    struct stat status;
    if (file->descriptor < 0 || fstat(file->descriptor, &status) < 0)
        return rcoll_mpi_file_cannot("open it");
    if (S_ISDIR(status.st_mode))
        return FAIL(MPI_ERR_BAD_FILE, "it is a directory");

    /* An NFS client caches whole pages, and may write back stale bytes that another host has changed. Taking
     * a lock drops its cache, and giving one up flushes it. */
    struct statfs system;
    file->always_locks = file->hosts > 1 && !(file->amode & MPI_MODE_RDONLY) &&
                         fstatfs(file->descriptor, &system) == 0 && system.f_type == NFS_SUPER_MAGIC;

    if (!(file->amode & MPI_MODE_APPEND))
        return true;
    atomic_store_explicit(&file->pointer, status.st_size, memory_order_relaxed);
    return file->comm->rank != 0 || move_shared_pointer(file, status.st_size, &(MPI_Offset){0});
}

/* The name itself is deleted, so a symbolic link in its last part must not be followed. */
static bool remember_path(struct file *file)
{
    if (file->comm->rank != 0 || !(file->amode & MPI_MODE_DELETE_ON_CLOSE) || file->name[0] == '/')
        return true;
    char *folder = getcwd(NULL, 0);
    if (!folder)
        return rcoll_mpi_file_cannot("find the current directory");
    file->path_to_delete = rcoll_mpi_allocate(strlen(folder) + strlen(file->name) + 2, 1);
    if (file->path_to_delete)
        stpcpy(stpcpy(stpcpy(file->path_to_delete, folder), "/"), file->name);
    free(folder);
    return file->path_to_delete;
}

static bool open_on_all(struct file *file, const char *call, MPI_Info info, bool ok)
{
    ok = ok && check_amode(file->amode) && remember_path(file) && rcoll_mpi_aggregation_prepare(file) &&
         rcoll_mpi_view_make(&file->view, 0, MPI_BYTE, MPI_BYTE, "native", true);
    struct operation operation;
    rcoll_mpi_operation_init(&operation, file, call, CALL_OPEN, file->amode, ok);
    if (!rcoll_mpi_hints_agree(&operation, info))
        return false;
    if (file->amode & MPI_MODE_CREATE) {
        int flags = O_CREAT | (file->amode & MPI_MODE_EXCL ? O_EXCL : 0);
        ok = file->comm->rank != 0 || open_descriptor(file, flags, rcoll_mpi_hints_permissions(info));
        if (!rcoll_mpi_file_conclude(file, ok))
            return false;
    }
    return rcoll_mpi_file_conclude(file, file->descriptor >= 0 || open_descriptor(file, 0, 0));
}

ENTRY(MPI_File_open, MPI_Comm comm, const char *filename, int amode, MPI_Info info, MPI_File *fh)
{
    if (fh)
        *fh = MPI_FILE_NULL;
    struct comm *parent = FIND_INTRACOMM(comm);
    struct file *file = parent ? new_file(parent, filename ? filename : "") : NULL;
    if (file) {
        file->amode = amode;
        if (open_on_all(file, CALL_NAME, info, NOT_NULL(filename) && NOT_NULL(fh)) && fh) {
            rcoll_comm_set_helper(file->comm->native, NULL);
            *fh = (MPI_File)file;
            return MPI_SUCCESS;
        }
        rcoll_mpi_file_release(file);
    }
    if (filename)
        rcoll_mpi_file_name_in_error(filename);
    return RAISE(MPI_FILE_NULL);
}

/* A write may fail only when it leaves the cache, and nothing but a sync tells of that. */
static bool sync_writes(struct file *file)
{
    if (!atomic_exchange_explicit(&file->written, false, memory_order_relaxed))
        return true;
    /* EINVAL is for a device such as /dev/null, which has nothing to sync. */
    return TEMP_FAILURE_RETRY(fdatasync(file->descriptor)) == 0 || errno == EINVAL ||
           rcoll_mpi_file_cannot("sync what was written");
}

ENTRY(MPI_File_sync, MPI_File fh)
{
    struct file *file = FIND_FILE(fh);
    return FILE_CHECKED(fh, file && rcoll_mpi_file_agree(file, CALL_NAME, CALL_SYNC, 0, true) &&
                                rcoll_mpi_file_conclude(file, sync_writes(file)));
}

static bool close_descriptor(struct file *file)
{
    bool ok = file->amode & MPI_MODE_DELETE_ON_CLOSE || sync_writes(file);
    /* Linux closes the descriptor even if the call is interrupted. */
    if (close(file->descriptor) < 0 && errno != EINTR && ok)
        ok = rcoll_mpi_file_cannot("close it");
    file->descriptor = -1;
    return ok;
}

static bool delete_path(const char *path)
{
    return unlink(path) == 0 || rcoll_mpi_file_cannot("delete it");
}

static bool close_on_all(struct file *file)
{
    if (!rcoll_mpi_file_conclude(file, close_descriptor(file)))
        return false;
    if (!(file->amode & MPI_MODE_DELETE_ON_CLOSE))
        return true;
    const char *path = file->path_to_delete ? file->path_to_delete : file->name;
    return rcoll_mpi_file_conclude(file, file->comm->rank != 0 || delete_path(path));
}

ENTRY(MPI_File_close, MPI_File *fh)
{
    struct file *file = NOT_NULL(fh) ? find_object(KIND_FILE, *fh, "fh") : NULL;
    if (!file)
        return RAISE(MPI_FILE_NULL);
    struct operation operation;
    rcoll_mpi_operation_init(&operation, file, CALL_NAME, CALL_CLOSE, 0, true);
    bool agreed = rcoll_mpi_operation_run(&operation);
    /* If other ranks made another call, all keep the file. If one has died, no later close could work. */
    if (!agreed && !operation.broken)
        return rcoll_mpi_file_raise(*fh, CALL_NAME);
    if (!agreed) {
        close_descriptor(file);
        rcoll_mpi_operation_outcome(&operation);
    }
    int code = FILE_CHECKED(*fh, agreed && close_on_all(file));
    rcoll_mpi_file_release(file);
    *fh = MPI_FILE_NULL;
    return code;
}

ENTRY(MPI_File_delete, const char *filename, MPI_Info info)
{
    if (!rcoll_mpi_is_running() || !NOT_NULL(filename))
        return RAISE(MPI_FILE_NULL);
    if (rcoll_mpi_info_check(info) && delete_path(filename))
        return MPI_SUCCESS;
    rcoll_mpi_file_name_in_error(filename);
    return RAISE(MPI_FILE_NULL);
}
