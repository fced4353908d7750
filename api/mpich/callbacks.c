/* The functions that take a callback. libmpi_abi gets one of ours, which converts the arguments and calls the
 * program's. Each family uses the function of rcoll_mpi/bindings.h that lets a callback carry state. */
#include "api/mpich/translate.h"

typedef void any_function(void);

/* What the program gave. */
struct callbacks {
    any_function *first, *second, *third;
    MPIX_Destructor_function *destructor;
    void *state;
};

static struct callbacks *keep(struct callbacks given)
{
    struct callbacks *kept = malloc(sizeof *kept);
    if (kept)
        *kept = given;
    return kept;
}

static void destroy(void *callbacks)
{
    struct callbacks *kept = callbacks;
    if (kept->destructor)
        kept->destructor(kept->state);
    free(kept);
}

/* libmpi_abi does not run the destructor if the call fails. */
static int finish(struct callbacks *kept, int code)
{
    if (code != MPI_SUCCESS)
        free(kept);
    return result_to_mpich(code);
}

static int no_memory(void)
{
    return rcoll_mpich_raise(MPI_COMM_SELF, MPI_ERR_NO_MEM);
}

/* ---- Operators ---- */

static void apply_with_int(void *in, void *inout, MPI_Count length, MPI_Datatype datatype, void *callbacks)
{
    const struct callbacks *kept = callbacks;
    ((void (*)(void *, void *, int *, int *))kept->first)(in, inout, &(int){(int)length},
                                                          &(int){datatype_to_mpich(datatype)});
}

static void apply_with_count(void *in, void *inout, MPI_Count length, MPI_Datatype datatype, void *callbacks)
{
    const struct callbacks *kept = callbacks;
    ((void (*)(void *, void *, MPI_Count *, int *))kept->first)(in, inout, &length,
                                                                &(int){datatype_to_mpich(datatype)});
}

static void apply_with_state(void *in, void *inout, MPI_Count length, MPI_Datatype datatype, void *callbacks)
{
    const struct callbacks *kept = callbacks;
    ((void (*)(void *, void *, MPI_Count, int, void *))kept->first)(in, inout, length,
                                                                    datatype_to_mpich(datatype), kept->state);
}

static int create_op(MPIX_User_function_x *apply, struct callbacks given, int commute, int *op)
{
    struct callbacks *kept = keep(given);
    if (!kept)
        return no_memory();
    MPI_Op made;
    int code =
        standard.MPIX_Op_create_x(given.first ? apply : NULL, destroy, commute, kept, op ? &made : NULL);
    if (code == MPI_SUCCESS && op)
        *op = op_to_mpich(made);
    return finish(kept, code);
}

MPICH_ENTRY(MPI_Op_create, any_function *user_fn, int commute, int *op)
{
    return create_op(apply_with_int, (struct callbacks){.first = user_fn}, commute, op);
}

MPICH_ENTRY(MPI_Op_create_c, any_function *user_fn, int commute, int *op)
{
    return create_op(apply_with_count, (struct callbacks){.first = user_fn}, commute, op);
}

MPICH_ENTRY(MPIX_Op_create_x, any_function *user_fn, MPIX_Destructor_function *destructor_fn, int commute,
            void *extra_state, int *op)
{
    struct callbacks given = {user_fn, .destructor = destructor_fn, .state = extra_state};
    return create_op(apply_with_state, given, commute, op);
}

/* ---- Error handlers ---- */

/* The program's function is `first` if it has the standard's form, and `second` if it takes state. */
#define ERROR_HANDLERS(Kind, kind, handle_type)                                                           \
    static void handle_##kind##_error(MPI_##Kind handle, int code, void *callbacks)                       \
    {                                                                                                     \
        const struct callbacks *kept = callbacks;                                                         \
        handle_type theirs = kind##_to_mpich(handle);                                                     \
        code = error_to_mpich(code);                                                                      \
        if (kept->first)                                                                                  \
            ((void (*)(handle_type *, int *, ...))kept->first)(&theirs, &code);                           \
        else                                                                                              \
            ((void (*)(handle_type, int, void *))kept->second)(theirs, code, kept->state);                \
    }                                                                                                     \
    static int create_##kind##_handler(struct callbacks given, int *errhandler)                           \
    {                                                                                                     \
        struct callbacks *kept = keep(given);                                                             \
        if (!kept)                                                                                        \
            return no_memory();                                                                           \
        MPI_Errhandler made;                                                                              \
        int code = standard.MPIX_##Kind##_create_errhandler_x(                                            \
            given.first || given.second ? handle_##kind##_error : NULL, destroy, kept,                    \
            errhandler ? &made : NULL);                                                                   \
        if (code == MPI_SUCCESS && errhandler)                                                            \
            *errhandler = errhandler_to_mpich(made);                                                      \
        return finish(kept, code);                                                                        \
    }                                                                                                     \
    MPICH_ENTRY(MPI_##Kind##_create_errhandler, any_function *function, int *errhandler)                  \
    {                                                                                                     \
        return create_##kind##_handler((struct callbacks){.first = function}, errhandler);                \
    }                                                                                                     \
    MPICH_ENTRY(MPIX_##Kind##_create_errhandler_x, any_function *function,                                \
                MPIX_Destructor_function *destructor_fn, void *extra_state, int *errhandler)              \
    {                                                                                                     \
        struct callbacks given = {.second = function, .destructor = destructor_fn, .state = extra_state}; \
        return create_##kind##_handler(given, errhandler);                                                \
    }

ERROR_HANDLERS(Comm, comm, int)
ERROR_HANDLERS(File, file, MPI_File)
ERROR_HANDLERS(Session, session, int)
ERROR_HANDLERS(Win, win, int)

MPICH_ENTRY(MPI_Errhandler_create, any_function *function, int *errhandler)
{
    return create_comm_handler((struct callbacks){.first = function}, errhandler);
}

/* ---- Attributes ---- */

typedef int copy_function(int handle, int keyval, void *state, void *value, void *copy, int *flag);
typedef int delete_function(int handle, int keyval, void *value, void *state);

/* MPICH's MPI_COMM_DUP_FN and the like. */
EXPORTED copy_function MPIR_Dup_fn;
int MPIR_Dup_fn(int handle, int keyval, void *state, void *value, void *copy, int *flag)
{
    (void)handle, (void)keyval, (void)state;
    *(void **)copy = value;
    *flag = 1;
    return MPICH_SUCCESS;
}

#define ATTRIBUTES(Kind, kind, handle_type)                                                                  \
    static int copy_##kind##_attribute(handle_type handle, int keyval, void *callbacks, void *value,         \
                                       void *copy, int *flag)                                                \
    {                                                                                                        \
        const struct callbacks *kept = callbacks;                                                            \
        return error_from_mpich(((copy_function *)kept->first)(kind##_to_mpich(handle), keyval, kept->state, \
                                                               value, copy, flag));                          \
    }                                                                                                        \
    static int delete_##kind##_attribute(handle_type handle, int keyval, void *value, void *callbacks)       \
    {                                                                                                        \
        const struct callbacks *kept = callbacks;                                                            \
        return error_from_mpich(                                                                             \
            ((delete_function *)kept->second)(kind##_to_mpich(handle), keyval, value, kept->state));         \
    }                                                                                                        \
    MPICH_ENTRY(MPIX_##Kind##_create_keyval_as, any_function *copy_fn, any_function *delete_fn,              \
                MPIX_Destructor_function *destructor_fn, int *keyval, void *extra_state, int form)           \
    {                                                                                                        \
        struct callbacks *kept =                                                                             \
            keep((struct callbacks){copy_fn, delete_fn, NULL, destructor_fn, extra_state});                  \
        if (!kept)                                                                                           \
            return no_memory();                                                                              \
        return finish(kept, standard.MPIX_##Kind##_create_keyval_as(                                         \
                                copy_fn ? copy_##kind##_attribute : NULL,                                    \
                                delete_fn ? delete_##kind##_attribute : NULL, destroy, keyval, kept, form)); \
    }                                                                                                        \
    MPICH_ENTRY(MPI_##Kind##_create_keyval, any_function *copy_fn, any_function *delete_fn, int *keyval,     \
                void *extra_state)                                                                           \
    {                                                                                                        \
        return mpich_MPIX_##Kind##_create_keyval_as(copy_fn, delete_fn, NULL, keyval, extra_state,           \
                                                    MPIX_ATTR_POINTER);                                      \
    }                                                                                                        \
    MPICH_ENTRY(MPIX_##Kind##_set_attr_as, int handle, int keyval, void *value, int form)                    \
    {                                                                                                        \
        return result_to_mpich(standard.MPIX_##Kind##_set_attr_as(kind##_from_mpich(handle),                 \
                                                                  keyval_from_mpich(keyval), value, form));  \
    }                                                                                                        \
    MPICH_ENTRY(MPIX_##Kind##_get_attr_as, int handle, int keyval, void *value, int *flag, int form)         \
    {                                                                                                        \
        keyval = keyval_from_mpich(keyval);                                                                  \
        int code = standard.MPIX_##Kind##_get_attr_as(kind##_from_mpich(handle), keyval, value, flag, form); \
        if (code == MPI_SUCCESS && *flag)                                                                    \
            rcoll_mpich_convert_attribute(keyval, value);                                                    \
        return result_to_mpich(code);                                                                        \
    }

ATTRIBUTES(Comm, comm, MPI_Comm)
ATTRIBUTES(Type, datatype, MPI_Datatype)
ATTRIBUTES(Win, win, MPI_Win)

MPICH_ENTRY(MPI_Keyval_create, any_function *copy_fn, any_function *delete_fn, int *keyval, void *extra_state)
{
    return mpich_MPI_Comm_create_keyval(copy_fn, delete_fn, keyval, extra_state);
}

/* ---- Requests ---- */

static int query_request(void *callbacks, MPI_Status *status)
{
    const struct callbacks *kept = callbacks;
    struct mpich_status theirs = {.MPI_SOURCE = MPICH_ANY_SOURCE, .MPI_TAG = MPICH_ANY_TAG};
    status_to_mpich(status, &theirs);
    const int error = theirs.MPI_ERROR;
    int code = ((int (*)(void *, struct mpich_status *))kept->first)(kept->state, &theirs);
    const int ours = theirs.MPI_ERROR == error ? status->MPI_ERROR : error_from_mpich(theirs.MPI_ERROR);
    status_from_mpich(&theirs, status)->MPI_ERROR = ours;
    return error_from_mpich(code);
}

/* libmpi_abi calls this last. */
static int free_request(void *callbacks)
{
    const struct callbacks *kept = callbacks;
    int code = kept->second ? ((MPI_Grequest_free_function *)kept->second)(kept->state) : MPICH_SUCCESS;
    free(callbacks);
    return error_from_mpich(code);
}

static int cancel_request(void *callbacks, int complete)
{
    const struct callbacks *kept = callbacks;
    return error_from_mpich(((MPI_Grequest_cancel_function *)kept->third)(kept->state, complete));
}

MPICH_ENTRY(MPI_Grequest_start, any_function *query_fn, any_function *free_fn, any_function *cancel_fn,
            void *extra_state, int *request)
{
    struct callbacks *kept = keep((struct callbacks){query_fn, free_fn, cancel_fn, NULL, extra_state});
    if (!kept)
        return no_memory();
    MPI_Request made;
    int code = standard.MPI_Grequest_start(query_fn ? query_request : NULL, free_request,
                                           cancel_fn ? cancel_request : NULL, kept, request ? &made : NULL);
    if (code == MPI_SUCCESS && request)
        *request = request_to_mpich(made);
    return finish(kept, code);
}

MPICH_ENTRY(MPIX_Request_add_hooks, int request, MPIX_Request_hook_function *start_fn,
            MPIX_Request_hook_function *complete_fn, MPIX_Destructor_function *destructor_fn,
            void *extra_state)
{
    return result_to_mpich(standard.MPIX_Request_add_hooks(request_from_mpich(request), start_fn, complete_fn,
                                                           destructor_fn, extra_state));
}

/* ---- Data representations ---- */

static int file_extent(MPI_Datatype datatype, MPI_Aint *extent, void *callbacks)
{
    const struct callbacks *kept = callbacks;
    return error_from_mpich(
        ((int (*)(int, MPI_Aint *, void *))kept->third)(datatype_to_mpich(datatype), extent, kept->state));
}

#define CONVERSION(name, which, count_type)                                                                  \
    static int name(void *data, MPI_Datatype datatype, count_type count, void *file_data,                    \
                    MPI_Offset position, void *callbacks)                                                    \
    {                                                                                                        \
        typedef int theirs(void *, int, count_type, void *, MPI_Offset, void *);                             \
        const struct callbacks *kept = callbacks;                                                            \
        return error_from_mpich(((theirs *)kept->which)(data, datatype_to_mpich(datatype), count, file_data, \
                                                        position, kept->state));                             \
    }

/* A representation is never removed, and so neither are its callbacks. */
#define REGISTER_DATAREP(name, count_type)                                                                  \
    CONVERSION(read_with_##count_type, first, count_type)                                                   \
    CONVERSION(write_with_##count_type, second, count_type)                                                 \
    MPICH_ENTRY(name, const char *datarep, any_function *read_fn, any_function *write_fn,                   \
                any_function *extent_fn, void *extra_state)                                                 \
    {                                                                                                       \
        struct callbacks *kept = keep((struct callbacks){read_fn, write_fn, extent_fn, NULL, extra_state}); \
        if (!kept)                                                                                          \
            return no_memory();                                                                             \
        return finish(kept, standard.name(datarep, read_fn ? read_with_##count_type : NULL,                 \
                                          write_fn ? write_with_##count_type : NULL,                        \
                                          extent_fn ? file_extent : NULL, kept));                           \
    }

REGISTER_DATAREP(MPI_Register_datarep, int)
REGISTER_DATAREP(MPI_Register_datarep_c, MPI_Count)
