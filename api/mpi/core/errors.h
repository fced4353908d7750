/* Error handlers, and the communicators, files, windows and sessions that hold one.
 *
 * The struct of a file or a session starts with a `struct holder`, and that of a window with a
 * `struct window_header` (window_header.h). Its address is the handle:
 *
 *     struct file { struct holder holder; ... };
 *     struct file *file = rcoll_mpi_holder_new(KIND_FILE, sizeof *file);
 *     struct file *file = find_object(KIND_FILE, fh, "fh");
 *     if (drop(&file->holder.object))
 *         rcoll_mpi_holder_delete(&file->holder);
 *
 * RAISE(fh) and CHECKED(fh, succeeded) go by the type of the handle, so they serve MPI_File, MPI_Win and
 * MPI_Session as they do MPI_Comm. MPI_File_open and MPI_File_delete use RAISE(MPI_FILE_NULL). An error on a
 * bad handle goes to MPI_FILE_NULL if that was to be a file, and otherwise to NO_COMM. errors.c has the calls
 * that create, set, get and call the handlers of all four kinds. */
#pragma once

#include "api/mpi/core/object.h"

struct holder {
    struct object object;
    MPI_Errhandler errhandler;
};

/* A zeroed object with one reference. A file gets the handler of MPI_FILE_NULL, the others a fatal one. */
void *rcoll_mpi_holder_new(enum kind kind, size_t bytes);
void rcoll_mpi_holder_delete(struct holder *holder);
/* `slot` is the field `errhandler` of a holder or a communicator. Getting gives the caller a reference. */
MPI_Errhandler rcoll_mpi_errhandler_get(const MPI_Errhandler *slot);
void rcoll_mpi_errhandler_set(MPI_Errhandler *slot, MPI_Errhandler errhandler);
void rcoll_mpi_errhandler_release(MPI_Errhandler errhandler);
/* The predefined handler that the job was started with. Unless `name` is NULL, it gets its name as a hint. */
MPI_Errhandler rcoll_mpi_initial_errhandler(const char **name);
/* Checks that `errhandler` suits an object of this kind. */
bool rcoll_mpi_errhandler_check(enum kind kind, MPI_Errhandler errhandler);

/* For calls that make a communicator or a session from no other, and are given its handler. That may be a
 * bad one. */
__attribute__((cold)) int rcoll_mpi_raise_on_handler(enum kind kind, MPI_Errhandler errhandler,
                                                     const char *call);

/* For messages about a kind of object that has a handler or attributes, such as "windows". */
const char *rcoll_mpi_plural_of(enum kind kind);
/* The value of the attribute MPI_LASTUSEDCODE. */
int *rcoll_mpi_last_used_code(void);
/* What a code means in general, or NULL if it is none. */
const char *rcoll_mpi_error_text(int code);
/* The message of this thread's latest raised error if that had this code, or else NULL. */
const char *rcoll_mpi_error_detail(int code);
