/* What bindings to other languages and other ABIs need beyond the standard. Include mpi.h first.
 *
 * A binding puts a function of its own between MPI and a program's callback, and so needs room to remember
 * that callback. So these functions make objects whose callbacks all get `extra_state`.
 * Once the object is freed and no longer in use, `destructor_fn` gets that state, unless it is NULL. A call
 * that fails does not run the destructor. Where MPICH has a function of the same name, it is the same. */
#ifndef RCOLL_MPI_BINDINGS_H
#define RCOLL_MPI_BINDINGS_H

#ifdef __cplusplus
extern "C" {
#endif

typedef void MPIX_Destructor_function(void *extra_state);
/* `length` always fits in an int. */
typedef void MPIX_User_function_x(void *in, void *inout, MPI_Count length, MPI_Datatype, void *extra_state);
typedef void MPIX_Comm_errhandler_function_x(MPI_Comm, int code, void *extra_state);
typedef void MPIX_File_errhandler_function_x(MPI_File, int code, void *extra_state);
typedef void MPIX_Session_errhandler_function_x(MPI_Session, int code, void *extra_state);
typedef void MPIX_Win_errhandler_function_x(MPI_Win, int code, void *extra_state);
typedef void MPIX_Request_hook_function(void *extra_state);

/* The `form` of an attribute's value. Fortran's values are integers, which these calls and the callbacks of
 * Fortran's keys carry in the `void *` itself. C reads such a value as the address of that integer, and
 * Fortran reads C's pointer as an integer. */
#define MPIX_ATTR_POINTER 0 /* C */
#define MPIX_ATTR_AINT 1    /* Fortran's MPI_COMM_SET_ATTR */
#define MPIX_ATTR_INT 2     /* Fortran's MPI_ATTR_PUT */

/* MPICH's types for floats of 16 bits, as mpi4py uses them. The standard ABI leaves these handles unused. */
#ifndef RCOLL_MPICH_ABI
#define MPIX_C_FLOAT16 RCOLL_MPI_POINTER(MPI_Datatype, 0x24a)
#define MPIX_BFLOAT16 RCOLL_MPI_POINTER(MPI_Datatype, 0x24e)
#endif

/* A block of 19 elements in MPI_Type_create_darray, as 19 itself is the standard ABI's
 * MPI_DISTRIBUTE_DFLT_DARG. This is MPICH's value for that, so the translation only swaps the two. */
#define MPIX_DISTRIBUTE_DARG_19 (-49767)

#define RCOLL_MPIX(name, parameters)                            \
    __attribute__((visibility("default"))) int name parameters; \
    __attribute__((visibility("default"))) int P##name parameters;

/* clang-format off */
RCOLL_MPIX(MPIX_Op_create_x, (MPIX_User_function_x *user_fn, MPIX_Destructor_function *destructor_fn,
           int commute, void *extra_state, MPI_Op *op))

RCOLL_MPIX(MPIX_Comm_create_errhandler_x, (MPIX_Comm_errhandler_function_x *function,
           MPIX_Destructor_function *destructor_fn, void *extra_state, MPI_Errhandler *errhandler))
RCOLL_MPIX(MPIX_File_create_errhandler_x, (MPIX_File_errhandler_function_x *function,
           MPIX_Destructor_function *destructor_fn, void *extra_state, MPI_Errhandler *errhandler))
RCOLL_MPIX(MPIX_Session_create_errhandler_x, (MPIX_Session_errhandler_function_x *function,
           MPIX_Destructor_function *destructor_fn, void *extra_state, MPI_Errhandler *errhandler))
RCOLL_MPIX(MPIX_Win_create_errhandler_x, (MPIX_Win_errhandler_function_x *function,
           MPIX_Destructor_function *destructor_fn, void *extra_state, MPI_Errhandler *errhandler))

/* The callbacks take and give values in this `form`. */
RCOLL_MPIX(MPIX_Comm_create_keyval_as, (MPI_Comm_copy_attr_function *copy_fn,
           MPI_Comm_delete_attr_function *delete_fn, MPIX_Destructor_function *destructor_fn, int *keyval,
           void *extra_state, int form))
RCOLL_MPIX(MPIX_Type_create_keyval_as, (MPI_Type_copy_attr_function *copy_fn,
           MPI_Type_delete_attr_function *delete_fn, MPIX_Destructor_function *destructor_fn, int *keyval,
           void *extra_state, int form))
RCOLL_MPIX(MPIX_Win_create_keyval_as, (MPI_Win_copy_attr_function *copy_fn,
           MPI_Win_delete_attr_function *delete_fn, MPIX_Destructor_function *destructor_fn, int *keyval,
           void *extra_state, int form))

RCOLL_MPIX(MPIX_Comm_set_attr_as, (MPI_Comm comm, int keyval, void *attribute_val, int form))
RCOLL_MPIX(MPIX_Type_set_attr_as, (MPI_Datatype datatype, int keyval, void *attribute_val, int form))
RCOLL_MPIX(MPIX_Win_set_attr_as, (MPI_Win win, int keyval, void *attribute_val, int form))
/* A predefined attribute is read as C reads it, in every form. */
RCOLL_MPIX(MPIX_Comm_get_attr_as, (MPI_Comm comm, int keyval, void *attribute_val, int *flag, int form))
RCOLL_MPIX(MPIX_Type_get_attr_as, (MPI_Datatype datatype, int keyval, void *attribute_val, int *flag, int form))
RCOLL_MPIX(MPIX_Win_get_attr_as, (MPI_Win win, int keyval, void *attribute_val, int *flag, int form))

/* For a request that works on a copy of the program's data. `start_fn` runs in MPI_Start before the data is
 * read, and `complete_fn` after a successful run, before the request counts as complete. Either may run twice. */
RCOLL_MPIX(MPIX_Request_add_hooks, (MPI_Request request, MPIX_Request_hook_function *start_fn,
           MPIX_Request_hook_function *complete_fn, MPIX_Destructor_function *destructor_fn, void *extra_state))
/* clang-format on */

#undef RCOLL_MPIX

#ifdef __cplusplus
}
#endif
#endif
