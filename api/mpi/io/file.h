/* The object behind an MPI_File. The files of this folder, each of which uses only those before it:
 *
 *     datarep.c      data representations
 *     view.c         views, and the regions of a file that calls touch
 *     file.c         errors that name the file, and system calls
 *     independent.c  one rank's own reads and writes
 *     agreement.c    how each collective call begins and ends
 *     aggregation.c  collective reads and writes through aggregators
 *     access.c       what all reads and writes share: checks, pointers, conversion and requests
 *     hints.c        the hints of info objects
 *     open.c, management.c, pointers.c, read_write.c   the MPI functions
 */
#pragma once

#include "api/mpi/core/comm.h"
#include "api/mpi/core/errors.h"
#include "api/mpi/io/view.h"

#include <pthread.h>

enum buffering { BUFFERING_AUTOMATIC, BUFFERING_ALWAYS, BUFFERING_NEVER };

/* All ranks use those of rank 0. */
struct hints {
    int32_t buffer_bytes; /* cb_buffer_size */
    int16_t aggregators;  /* cb_nodes */
    int16_t buffering;    /* collective_buffering */
};

struct file {
    struct holder holder;
    struct comm *comm; /* a duplicate of the program's */
    char *name;
    char *path_to_delete; /* at rank 0, with MPI_MODE_DELETE_ON_CLOSE; the program may change its folder */
    int descriptor, amode;
    int hosts;
    struct view view;
    struct hints hints;
    struct aggregation *aggregation; /* NULL if there is one rank */
    rcoll_op *combine_openings, *combine_demands;

    bool atomic;
    bool always_locks; /* the file system loses bytes otherwise */
    /* Held with a lock on the file, since that does not exclude this rank's other threads. */
    pthread_mutex_t mutex;

    /* Any thread may use these, and none publishes other data, so all their accesses are relaxed. */
    _Atomic MPI_Offset pointer;
    atomic_bool written;              /* since the latest sync */
    atomic_bool shared_moved;         /* by this rank, since the view was set */
    _Atomic(const char *) shown_call; /* see rcoll_mpi_file_show_call */

    /* The program makes its collective calls one at a time, so these need no lock. */
    rcoll_request *latest; /* ends with the latest non-blocking collective call, or is NULL */
    int split_flags;       /* of the split collective that has begun, or 0 */
    size_t split_bytes;
};

#define FIND_FILE(handle) ((struct file *)find_object(KIND_FILE, handle, #handle))

/* As CHECKED, and the message starts with the file's name. */
#define FILE_CHECKED(fh, succeeded) ((succeeded) ? MPI_SUCCESS : rcoll_mpi_file_raise(fh, CALL_NAME))
__attribute__((cold)) int rcoll_mpi_file_raise(MPI_File fh, const char *call);
__attribute__((cold)) void rcoll_mpi_file_name_in_error(const char *name);
/* Records errno as "cannot WHAT: REASON", and returns false. */
__attribute__((cold, format(printf, 1, 2))) bool rcoll_mpi_file_cannot(const char *what, ...);

void rcoll_mpi_file_release(struct file *file);
/* Names the file's communicator after the file and the call, which stall notices then show. */
void rcoll_mpi_file_show_call(struct file *file, const char *call);
bool rcoll_mpi_file_size(const struct file *file, MPI_Offset *size);
/* These continue until all is moved, or a read meets the end of the file. *bytes becomes what was read. */
bool rcoll_mpi_file_read(const struct file *file, void *to, size_t *bytes, MPI_Offset position);
bool rcoll_mpi_file_write(struct file *file, const void *from, size_t bytes, MPI_Offset position);
/* These do nothing unless the file is in atomic mode, or always locks. */
bool rcoll_mpi_file_lock(struct file *file, MPI_Offset low, MPI_Offset high, bool writing);
bool rcoll_mpi_file_unlock(struct file *file, MPI_Offset low, MPI_Offset high, bool succeeded);

static inline bool check_not_sequential(const struct file *file)
{
    return !(file->amode & MPI_MODE_SEQUENTIAL) ||
           FAIL(MPI_ERR_UNSUPPORTED_OPERATION, "this call is not allowed with MPI_MODE_SEQUENTIAL");
}

static inline bool check_writable(const struct file *file)
{
    return !(file->amode & MPI_MODE_RDONLY) || FAIL(MPI_ERR_READ_ONLY, "it was opened with MPI_MODE_RDONLY");
}

/* Adds to the shared pointer. */
static inline bool move_shared_pointer(struct file *file, MPI_Offset etypes, MPI_Offset *before)
{
    if (etypes != 0)
        atomic_store_explicit(&file->shared_moved, true, memory_order_relaxed);
    return native_ok(rcoll_comm_fetch_add(file->comm->native, etypes, before));
}

/* One read or write, with its data as the file has it. */
struct file_transfer {
    struct file *file;
    bool writing;
    struct native_buffer memory;
    struct region region;
    size_t moved; /* set on success; less than the region has if a read has met the end of the file */
};

/* In independent.c. */
bool rcoll_mpi_file_transfer(struct file_transfer *transfer);
