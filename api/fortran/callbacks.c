/* C callbacks that convert their arguments, and call a Fortran procedure. */
#include "api/fortran/callbacks.h"

#include <stdlib.h>

/* ---- Operators ---- */

typedef void user_function(void *in, void *inout, void *length, MPI_Fint *datatype);

static void reduce(void *in, void *inout, MPI_Count length, MPI_Datatype datatype, void *function)
{
    ((user_function *)function)(in, inout, &(MPI_Fint){(MPI_Fint)length},
                                &(MPI_Fint){PMPI_Type_c2f(datatype)});
}

static void reduce_c(void *in, void *inout, MPI_Count length, MPI_Datatype datatype, void *function)
{
    ((user_function *)function)(in, inout, &length, &(MPI_Fint){PMPI_Type_c2f(datatype)});
}

int rcoll_fortran_op_create(procedure *function, int commute, MPI_Op *op)
{
    return PMPIX_Op_create_x(reduce, NULL, commute, (void *)function, op);
}

int rcoll_fortran_op_create_c(procedure *function, int commute, MPI_Op *op)
{
    return PMPIX_Op_create_x(reduce_c, NULL, commute, (void *)function, op);
}

/* ---- Error handlers ---- */

typedef void errhandler_function(MPI_Fint *handle, MPI_Fint *code);

#define ERRHANDLERS(name, Kind)                                                                       \
    static void name##_called(MPI_##Kind handle, int code, void *function)                            \
    {                                                                                                 \
        ((errhandler_function *)function)(&(MPI_Fint){PMPI_##Kind##_c2f(handle)}, &code);             \
    }                                                                                                 \
    int name(procedure *function, MPI_Errhandler *errhandler)                                         \
    {                                                                                                 \
        return PMPIX_##Kind##_create_errhandler_x(name##_called, NULL, (void *)function, errhandler); \
    }

ERRHANDLERS(rcoll_fortran_comm_create_errhandler, Comm)
ERRHANDLERS(rcoll_fortran_file_create_errhandler, File)
ERRHANDLERS(rcoll_fortran_session_create_errhandler, Session)
ERRHANDLERS(rcoll_fortran_win_create_errhandler, Win)

/* ---- Generalised requests ---- */

struct generalised {
    procedure *query, *release, *cancel;
    MPI_Aint *state; /* the program's own variable, as in MPICH and Open MPI: programs update it from these */
};

static int query_request(void *context, MPI_Status *status)
{
    const struct generalised *request = context;
    MPI_Fint code = MPI_SUCCESS;
    ((void (*)(MPI_Aint *, MPI_Status *, MPI_Fint *))request->query)(request->state, status, &code);
    return code;
}

static int free_request(void *context)
{
    struct generalised *request = context;
    MPI_Fint code = MPI_SUCCESS;
    ((void (*)(MPI_Aint *, MPI_Fint *))request->release)(request->state, &code);
    free(request);
    return code;
}

static int cancel_request(void *context, int complete)
{
    const struct generalised *request = context;
    MPI_Fint code = MPI_SUCCESS, logical = complete != 0;
    ((void (*)(MPI_Aint *, MPI_Fint *, MPI_Fint *))request->cancel)(request->state, &logical, &code);
    return code;
}

int rcoll_fortran_grequest_start(procedure *query, procedure *release, procedure *cancel, MPI_Aint *state,
                                 MPI_Request *request)
{
    struct generalised *made = malloc(sizeof *made);
    if (!made)
        return rcoll_fortran_no_memory();
    *made = (struct generalised){query, release, cancel, state};
    int code = PMPI_Grequest_start(query_request, free_request, cancel_request, made, request);
    if (code != MPI_SUCCESS)
        free(made);
    return code;
}

/* ---- Data representations, which last as long as the process ---- */

struct representation {
    procedure *read, *write, *extent;
    MPI_Aint state;
    bool large;
};

typedef void conversion_function(void *data, MPI_Fint *datatype, void *count, void *file_data,
                                 MPI_Offset *position, MPI_Aint *state, MPI_Fint *code);

/* It is known by its address, and never called. */
static void no_conversion(void)
{
    abort();
}

EXPORT_CALLBACK(mpi_conversion_fn_null, no_conversion);
EXPORT_CALLBACK(mpi_conversion_fn_null_c, no_conversion);

/* A program that is not position-independent has an address of its own for each name. */
static bool converts(procedure *function)
{
    return function != mpi_conversion_fn_null_ && function != mpi_conversion_fn_null_c_ &&
           function != __mpi_f08_callbacks_MOD_mpi_conversion_fn_null &&
           function != __mpi_f08_callbacks_MOD_mpi_conversion_fn_null_c;
}

static int convert(struct representation *representation, procedure *function, void *data,
                   MPI_Datatype datatype, MPI_Count count, void *file_data, MPI_Offset position)
{
    MPI_Fint code = MPI_SUCCESS, type = PMPI_Type_c2f(datatype), small = (MPI_Fint)count;
    if (!representation->large && small != count)
        return MPI_ERR_VALUE_TOO_LARGE;
    ((conversion_function *)function)(data, &type, representation->large ? (void *)&count : &small, file_data,
                                      &position, &representation->state, &code);
    return code;
}

static int convert_read(void *data, MPI_Datatype datatype, MPI_Count count, void *file_data,
                        MPI_Offset position, void *context)
{
    struct representation *representation = context;
    return convert(representation, representation->read, data, datatype, count, file_data, position);
}

static int convert_written(void *data, MPI_Datatype datatype, MPI_Count count, void *file_data,
                           MPI_Offset position, void *context)
{
    struct representation *representation = context;
    return convert(representation, representation->write, data, datatype, count, file_data, position);
}

static int extent_in_file(MPI_Datatype datatype, MPI_Aint *extent, void *context)
{
    typedef void extent_function(MPI_Fint *, MPI_Aint *, MPI_Aint *, MPI_Fint *);
    struct representation *representation = context;
    MPI_Fint code = MPI_SUCCESS, type = PMPI_Type_c2f(datatype);
    ((extent_function *)representation->extent)(&type, extent, &representation->state, &code);
    return code;
}

static int register_datarep(const char *name, struct representation fields)
{
    struct representation *made = malloc(sizeof *made);
    if (!made)
        return rcoll_fortran_no_memory();
    *made = fields;
    int code = PMPI_Register_datarep_c(name, converts(made->read) ? convert_read : MPI_CONVERSION_FN_NULL_C,
                                       converts(made->write) ? convert_written : MPI_CONVERSION_FN_NULL_C,
                                       extent_in_file, made);
    if (code != MPI_SUCCESS)
        free(made);
    return code;
}

int rcoll_fortran_register_datarep(const char *name, procedure *read, procedure *write, procedure *extent,
                                   const MPI_Aint *state)
{
    return register_datarep(name, (struct representation){read, write, extent, *state, false});
}

int rcoll_fortran_register_datarep_c(const char *name, procedure *read, procedure *write, procedure *extent,
                                     const MPI_Aint *state)
{
    return register_datarep(name, (struct representation){read, write, extent, *state, true});
}
