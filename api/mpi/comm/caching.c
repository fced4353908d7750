/* The attribute calls, which the standard names caching. The lists themselves are in core/attributes.c. */
#include "api/mpi/core/attributes.h"
#include "api/mpi/core/comm.h"
#include "api/mpi/core/window_header.h"
#include "api/mpi/datatype/datatype.h"

#include <limits.h>

static struct attribute **list_of(enum kind kind, void *owner)
{
    if (kind == KIND_COMM) {
        struct comm *comm = find_comm(owner, "comm");
        return comm ? &comm->attributes : NULL;
    }
    if (kind == KIND_WIN) {
        struct window_header *window = find_object(KIND_WIN, owner, "win");
        return window ? &window->attributes : NULL;
    }
    struct datatype *type = find_type(owner, "datatype");
    return type ? &type->attributes : NULL;
}

/* The predefined attributes, which every communicator has. */
static int *job_attribute(int keyval)
{
    static int tag_limit = INT_MAX, io = MPI_ANY_SOURCE, host = MPI_PROC_NULL, clock_is_global;
    static int app, universe, fault_tolerant;
    switch (keyval) {
    case MPI_TAG_UB: return &tag_limit;
    case MPI_IO: return &io;
    case MPI_HOST: return &host;
    case MPI_WTIME_IS_GLOBAL: return &clock_is_global;
    case MPI_APPNUM: app = rcoll_app_index(); return &app;
    case MPI_UNIVERSE_SIZE: universe = rcoll_mpi_world.size; return &universe;
    case MPIX_FT: fault_tolerant = rcoll_mpi_fault_tolerant; return &fault_tolerant;
    case MPI_LASTUSEDCODE: return rcoll_mpi_last_used_code();
    default: return NULL;
    }
}

/* The predefined attributes of a window. Only its base is given as a value, and not by address. */
static void *window_attribute(struct window_header *window, int keyval)
{
    switch (keyval) {
    case MPI_WIN_BASE: return window->base;
    case MPI_WIN_SIZE: return &window->size;
    case MPI_WIN_DISP_UNIT: return &window->disp_unit;
    case MPI_WIN_CREATE_FLAVOR: return &window->flavor;
    default: return &window->model;
    }
}

static bool set_attribute(enum kind kind, void *owner, int keyval, void *value, int form)
{
    struct attribute **list = list_of(kind, owner);
    return list && rcoll_mpi_attribute_set(list, kind, owner, keyval, value, form);
}

static bool delete_attribute(enum kind kind, void *owner, int keyval)
{
    struct attribute **list = list_of(kind, owner);
    return list && rcoll_mpi_attribute_delete(list, kind, owner, keyval);
}

static bool get_attribute(enum kind kind, void *owner, int keyval, void **attribute_val, int *flag, int form)
{
    struct attribute **list = list_of(kind, owner);
    if (!list || !NOT_NULL(attribute_val) || !NOT_NULL(flag))
        return false;
    if (kind == KIND_WIN && keyval >= MPI_WIN_BASE && keyval <= MPI_WIN_MODEL) {
        *attribute_val = window_attribute(owner, keyval);
    } else if (kind == KIND_COMM && keyval >= MPI_TAG_UB && keyval <= MPIX_FT) {
        rcoll_mpi_lock();
        *attribute_val = job_attribute(keyval);
        rcoll_mpi_unlock();
    } else {
        return rcoll_mpi_attribute_get(list, kind, keyval, attribute_val, flag, form);
    }
    *flag = true;
    return true;
}

/* ---- Communicators ---- */

ENTRY(MPI_Comm_create_keyval, MPI_Comm_copy_attr_function *comm_copy_attr_fn,
      MPI_Comm_delete_attr_function *comm_delete_attr_fn, int *comm_keyval, void *extra_state)
{
    return CHECKED(NO_COMM, rcoll_mpi_keyval_create(KIND_COMM, (copy_function *)comm_copy_attr_fn,
                                                    (delete_function *)comm_delete_attr_fn, NULL, comm_keyval,
                                                    extra_state, MPIX_ATTR_POINTER));
}

ENTRY(MPI_Comm_free_keyval, int *keyval)
{
    return CHECKED(NO_COMM, rcoll_mpi_keyval_free(KIND_COMM, keyval));
}

ENTRY(MPI_Comm_set_attr, MPI_Comm comm, int keyval, void *attribute_val)
{
    return CHECKED(comm, set_attribute(KIND_COMM, comm, keyval, attribute_val, MPIX_ATTR_POINTER));
}

ENTRY(MPI_Comm_get_attr, MPI_Comm comm, int keyval, void *attribute_val, int *flag)
{
    return CHECKED(comm, get_attribute(KIND_COMM, comm, keyval, attribute_val, flag, MPIX_ATTR_POINTER));
}

ENTRY(MPI_Comm_delete_attr, MPI_Comm comm, int keyval)
{
    return CHECKED(comm, delete_attribute(KIND_COMM, comm, keyval));
}

/* ---- The deprecated names of the same calls ---- */

ENTRY(MPI_Keyval_create, MPI_Copy_function *copy_fn, MPI_Delete_function *delete_fn, int *keyval,
      void *extra_state)
{
    return CHECKED(NO_COMM,
                   rcoll_mpi_keyval_create(KIND_COMM, (copy_function *)copy_fn, (delete_function *)delete_fn,
                                           NULL, keyval, extra_state, MPIX_ATTR_POINTER));
}

ENTRY(MPI_Keyval_free, int *keyval)
{
    return CHECKED(NO_COMM, rcoll_mpi_keyval_free(KIND_COMM, keyval));
}

ENTRY(MPI_Attr_put, MPI_Comm comm, int keyval, void *attribute_val)
{
    return CHECKED(comm, set_attribute(KIND_COMM, comm, keyval, attribute_val, MPIX_ATTR_POINTER));
}

ENTRY(MPI_Attr_get, MPI_Comm comm, int keyval, void *attribute_val, int *flag)
{
    return CHECKED(comm, get_attribute(KIND_COMM, comm, keyval, attribute_val, flag, MPIX_ATTR_POINTER));
}

ENTRY(MPI_Attr_delete, MPI_Comm comm, int keyval)
{
    return CHECKED(comm, delete_attribute(KIND_COMM, comm, keyval));
}

/* ---- Datatypes ---- */

ENTRY(MPI_Type_create_keyval, MPI_Type_copy_attr_function *type_copy_attr_fn,
      MPI_Type_delete_attr_function *type_delete_attr_fn, int *type_keyval, void *extra_state)
{
    return CHECKED(NO_COMM, rcoll_mpi_keyval_create(KIND_DATATYPE, (copy_function *)type_copy_attr_fn,
                                                    (delete_function *)type_delete_attr_fn, NULL, type_keyval,
                                                    extra_state, MPIX_ATTR_POINTER));
}

ENTRY(MPI_Type_free_keyval, int *keyval)
{
    return CHECKED(NO_COMM, rcoll_mpi_keyval_free(KIND_DATATYPE, keyval));
}

ENTRY(MPI_Type_set_attr, MPI_Datatype datatype, int keyval, void *attribute_val)
{
    return CHECKED(NO_COMM, set_attribute(KIND_DATATYPE, datatype, keyval, attribute_val, MPIX_ATTR_POINTER));
}

ENTRY(MPI_Type_get_attr, MPI_Datatype datatype, int keyval, void *attribute_val, int *flag)
{
    return CHECKED(NO_COMM,
                   get_attribute(KIND_DATATYPE, datatype, keyval, attribute_val, flag, MPIX_ATTR_POINTER));
}

ENTRY(MPI_Type_delete_attr, MPI_Datatype datatype, int keyval)
{
    return CHECKED(NO_COMM, delete_attribute(KIND_DATATYPE, datatype, keyval));
}

/* ---- Windows ---- */

ENTRY(MPI_Win_create_keyval, MPI_Win_copy_attr_function *win_copy_attr_fn,
      MPI_Win_delete_attr_function *win_delete_attr_fn, int *win_keyval, void *extra_state)
{
    return CHECKED(NO_COMM, rcoll_mpi_keyval_create(KIND_WIN, (copy_function *)win_copy_attr_fn,
                                                    (delete_function *)win_delete_attr_fn, NULL, win_keyval,
                                                    extra_state, MPIX_ATTR_POINTER));
}

ENTRY(MPI_Win_free_keyval, int *keyval)
{
    return CHECKED(NO_COMM, rcoll_mpi_keyval_free(KIND_WIN, keyval));
}

ENTRY(MPI_Win_set_attr, MPI_Win win, int keyval, void *attribute_val)
{
    return CHECKED(win, set_attribute(KIND_WIN, win, keyval, attribute_val, MPIX_ATTR_POINTER));
}

ENTRY(MPI_Win_get_attr, MPI_Win win, int keyval, void *attribute_val, int *flag)
{
    return CHECKED(win, get_attribute(KIND_WIN, win, keyval, attribute_val, flag, MPIX_ATTR_POINTER));
}

ENTRY(MPI_Win_delete_attr, MPI_Win win, int keyval)
{
    return CHECKED(win, delete_attribute(KIND_WIN, win, keyval));
}

/* ---- For other languages ---- */

ENTRY(MPIX_Comm_create_keyval_as, MPI_Comm_copy_attr_function *copy_fn,
      MPI_Comm_delete_attr_function *delete_fn, MPIX_Destructor_function *destructor_fn, int *keyval,
      void *extra_state, int form)
{
    return CHECKED(NO_COMM,
                   rcoll_mpi_keyval_create(KIND_COMM, (copy_function *)copy_fn, (delete_function *)delete_fn,
                                           destructor_fn, keyval, extra_state, form));
}

ENTRY(MPIX_Comm_set_attr_as, MPI_Comm comm, int keyval, void *attribute_val, int form)
{
    return CHECKED(comm, set_attribute(KIND_COMM, comm, keyval, attribute_val, form));
}

ENTRY(MPIX_Comm_get_attr_as, MPI_Comm comm, int keyval, void *attribute_val, int *flag, int form)
{
    return CHECKED(comm, get_attribute(KIND_COMM, comm, keyval, attribute_val, flag, form));
}

ENTRY(MPIX_Type_create_keyval_as, MPI_Type_copy_attr_function *copy_fn,
      MPI_Type_delete_attr_function *delete_fn, MPIX_Destructor_function *destructor_fn, int *keyval,
      void *extra_state, int form)
{
    return CHECKED(NO_COMM, rcoll_mpi_keyval_create(KIND_DATATYPE, (copy_function *)copy_fn,
                                                    (delete_function *)delete_fn, destructor_fn, keyval,
                                                    extra_state, form));
}

ENTRY(MPIX_Type_set_attr_as, MPI_Datatype datatype, int keyval, void *attribute_val, int form)
{
    return CHECKED(NO_COMM, set_attribute(KIND_DATATYPE, datatype, keyval, attribute_val, form));
}

ENTRY(MPIX_Type_get_attr_as, MPI_Datatype datatype, int keyval, void *attribute_val, int *flag, int form)
{
    return CHECKED(NO_COMM, get_attribute(KIND_DATATYPE, datatype, keyval, attribute_val, flag, form));
}

ENTRY(MPIX_Win_create_keyval_as, MPI_Win_copy_attr_function *copy_fn, MPI_Win_delete_attr_function *delete_fn,
      MPIX_Destructor_function *destructor_fn, int *keyval, void *extra_state, int form)
{
    return CHECKED(NO_COMM,
                   rcoll_mpi_keyval_create(KIND_WIN, (copy_function *)copy_fn, (delete_function *)delete_fn,
                                           destructor_fn, keyval, extra_state, form));
}

ENTRY(MPIX_Win_set_attr_as, MPI_Win win, int keyval, void *attribute_val, int form)
{
    return CHECKED(win, set_attribute(KIND_WIN, win, keyval, attribute_val, form));
}

ENTRY(MPIX_Win_get_attr_as, MPI_Win win, int keyval, void *attribute_val, int *flag, int form)
{
    return CHECKED(win, get_attribute(KIND_WIN, win, keyval, attribute_val, flag, form));
}
