/* The names that a program gives to communicators, datatypes and windows. */
#include "api/mpi/core/comm.h"
#include "api/mpi/core/window_header.h"
#include "api/mpi/datatype/datatype.h"

/* The standard says that leading spaces are part of a name, and trailing ones are not. */
static void store_name(char stored[MPI_MAX_OBJECT_NAME], const char *name)
{
    int length = rcoll_mpi_copy_text(stored, name, MPI_MAX_OBJECT_NAME);
    while (length > 0 && stored[length - 1] == ' ')
        stored[--length] = '\0';
}

/* `stored` is NULL if the object was not found. The name is then left empty, so that it is safe to print. */
static bool fetch_name(const char *stored, char *name, int *resultlen)
{
    if (!NOT_NULL(name))
        return false;
    int length = rcoll_mpi_copy_text(name, stored ? stored : "", MPI_MAX_OBJECT_NAME);
    return SET_OUTPUT(resultlen, length) && stored;
}

ENTRY(MPI_Comm_set_name, MPI_Comm comm, const char *comm_name)
{
    struct comm *communicator = FIND_COMM(comm);
    if (!communicator || !NOT_NULL(comm_name))
        return RAISE(comm);
    store_name(communicator->name, comm_name);
    return CHECKED(comm, native_ok(rcoll_comm_set_name(communicator->native, communicator->name)));
}

ENTRY(MPI_Comm_get_name, MPI_Comm comm, char *comm_name, int *resultlen)
{
    const char *stored = "MPI_COMM_NULL";
    if (comm != MPI_COMM_NULL) {
        const struct comm *communicator = FIND_COMM(comm);
        stored = communicator ? communicator->name : NULL;
    }
    return CHECKED(comm, fetch_name(stored, comm_name, resultlen));
}

ENTRY(MPI_Type_set_name, MPI_Datatype datatype, const char *type_name)
{
    struct datatype *type = FIND_TYPE(datatype);
    if (!type || !NOT_NULL(type_name))
        return RAISE(NO_COMM);
    store_name(type->name, type_name);
    return MPI_SUCCESS;
}

ENTRY(MPI_Type_get_name, MPI_Datatype datatype, char *type_name, int *resultlen)
{
    const char *stored = "MPI_DATATYPE_NULL";
    if (datatype != MPI_DATATYPE_NULL) {
        const struct datatype *type = FIND_TYPE(datatype);
        stored = type ? type->name : NULL;
    }
    return CHECKED(NO_COMM, fetch_name(stored, type_name, resultlen));
}

ENTRY(MPI_Win_set_name, MPI_Win win, const char *win_name)
{
    struct window_header *window = find_object(KIND_WIN, win, "win");
    if (!window || !NOT_NULL(win_name))
        return RAISE(win);
    store_name(window->name, win_name);
    return CHECKED(win, native_ok(rcoll_comm_set_name(window->native_comm, window->name)));
}

ENTRY(MPI_Win_get_name, MPI_Win win, char *win_name, int *resultlen)
{
    const char *stored = "MPI_WIN_NULL";
    if (win != MPI_WIN_NULL) {
        const struct window_header *window = find_object(KIND_WIN, win, "win");
        stored = window ? window->name : NULL;
    }
    return CHECKED(win, fetch_name(stored, win_name, resultlen));
}
