/* Attributes, which are integers in Fortran. rcoll_mpi/bindings.h says how C and Fortran share them. */
#include "api/fortran/callbacks.h"

#include <stdlib.h>

/* ---- Keys ---- */

/* MPI-1's calls use a default INTEGER where the others use an address. */
union integer {
    MPI_Aint wide;
    MPI_Fint narrow;
};

typedef void copy_function(MPI_Fint *owner, MPI_Fint *keyval, union integer *state, union integer *value,
                           union integer *copy, MPI_Fint *flag, MPI_Fint *code);
typedef void delete_function(MPI_Fint *owner, MPI_Fint *keyval, union integer *value, union integer *state,
                             MPI_Fint *code);

struct key {
    procedure *copy, *delete;
    union integer state;
    int form;
};

static union integer integer_of(MPI_Aint value, int form)
{
    return form == MPIX_ATTR_INT ? (union integer){.narrow = (MPI_Fint)value} : (union integer){value};
}

static int call_copy(MPI_Fint owner, MPI_Fint keyval, struct key *key, void *value, void **copy, int *flag)
{
    union integer in = integer_of((MPI_Aint)value, key->form), out = in;
    MPI_Fint code = MPI_SUCCESS;
    *flag = false;
    ((copy_function *)key->copy)(&owner, &keyval, &key->state, &in, &out, flag, &code);
    *copy = (void *)(key->form == MPIX_ATTR_INT ? out.narrow : out.wide);
    return code;
}

static int call_delete(MPI_Fint owner, MPI_Fint keyval, void *value, struct key *key)
{
    union integer in = integer_of((MPI_Aint)value, key->form);
    MPI_Fint code = MPI_SUCCESS;
    ((delete_function *)key->delete)(&owner, &keyval, &in, &key->state, &code);
    return code;
}

#define KEYS(Kind, Handle)                                                                                  \
    static int copy_of_##Kind(Handle owner, int keyval, void *key, void *value, void *copy, int *flag)      \
    {                                                                                                       \
        return call_copy(PMPI_##Kind##_c2f(owner), keyval, key, value, (void **)copy, flag);                \
    }                                                                                                       \
    static int delete_of_##Kind(Handle owner, int keyval, void *value, void *key)                           \
    {                                                                                                       \
        return call_delete(PMPI_##Kind##_c2f(owner), keyval, value, key);                                   \
    }                                                                                                       \
    static int create_for_##Kind(procedure *copy, procedure *delete, int *keyval, MPI_Aint state, int form) \
    {                                                                                                       \
        struct key *key = malloc(sizeof *key);                                                              \
        if (!key)                                                                                           \
            return rcoll_fortran_no_memory();                                                               \
        *key = (struct key){copy, delete, integer_of(state, form), form};                                   \
        int code =                                                                                          \
            PMPIX_##Kind##_create_keyval_as(copy_of_##Kind, delete_of_##Kind, free, keyval, key, form);     \
        if (code != MPI_SUCCESS)                                                                            \
            free(key);                                                                                      \
        return code;                                                                                        \
    }

KEYS(Comm, MPI_Comm)
KEYS(Type, MPI_Datatype)
KEYS(Win, MPI_Win)

int rcoll_fortran_keyval_create(procedure *copy, procedure *delete, int *keyval, const MPI_Fint *state)
{
    return create_for_Comm(copy, delete, keyval, *state, MPIX_ATTR_INT);
}

int rcoll_fortran_comm_create_keyval(procedure *copy, procedure *delete, int *keyval, const MPI_Aint *state)
{
    return create_for_Comm(copy, delete, keyval, *state, MPIX_ATTR_AINT);
}

int rcoll_fortran_type_create_keyval(procedure *copy, procedure *delete, int *keyval, const MPI_Aint *state)
{
    return create_for_Type(copy, delete, keyval, *state, MPIX_ATTR_AINT);
}

int rcoll_fortran_win_create_keyval(procedure *copy, procedure *delete, int *keyval, const MPI_Aint *state)
{
    return create_for_Win(copy, delete, keyval, *state, MPIX_ATTR_AINT);
}

/* ---- The predefined callbacks ---- */

static void copy_nothing(void *owner, void *keyval, void *state, void *value, void *copy, MPI_Fint *flag,
                         MPI_Fint *code)
{
    (void)owner, (void)keyval, (void)state, (void)value, (void)copy;
    *flag = false;
    *code = MPI_SUCCESS;
}

#define DUPLICATOR(name, Integer)                                                                 \
    static void name(void *owner, void *keyval, void *state, const Integer *value, Integer *copy, \
                     MPI_Fint *flag, MPI_Fint *code)                                              \
    {                                                                                             \
        (void)owner, (void)keyval, (void)state;                                                   \
        *copy = *value;                                                                           \
        *flag = true;                                                                             \
        *code = MPI_SUCCESS;                                                                      \
    }

DUPLICATOR(copy_wide, MPI_Aint)
DUPLICATOR(copy_narrow, MPI_Fint)

static void delete_nothing(void *owner, void *keyval, void *value, void *state, MPI_Fint *code)
{
    (void)owner, (void)keyval, (void)value, (void)state;
    *code = MPI_SUCCESS;
}

EXPORT_AS(mpi_null_copy_fn_, copy_nothing);
EXPORT_AS(mpi_dup_fn_, copy_narrow);
EXPORT_AS(mpi_null_delete_fn_, delete_nothing);
EXPORT_CALLBACK(mpi_comm_null_copy_fn, copy_nothing);
EXPORT_CALLBACK(mpi_comm_dup_fn, copy_wide);
EXPORT_CALLBACK(mpi_comm_null_delete_fn, delete_nothing);
EXPORT_CALLBACK(mpi_type_null_copy_fn, copy_nothing);
EXPORT_CALLBACK(mpi_type_dup_fn, copy_wide);
EXPORT_CALLBACK(mpi_type_null_delete_fn, delete_nothing);
EXPORT_CALLBACK(mpi_win_null_copy_fn, copy_nothing);
EXPORT_CALLBACK(mpi_win_dup_fn, copy_wide);
EXPORT_CALLBACK(mpi_win_null_delete_fn, delete_nothing);

/* ---- Setting ---- */

int rcoll_fortran_attr_put(MPI_Comm comm, int keyval, MPI_Fint value)
{
    return PMPIX_Comm_set_attr_as(comm, keyval, (void *)(MPI_Aint)value, MPIX_ATTR_INT);
}

int rcoll_fortran_comm_set_attr(MPI_Comm comm, int keyval, MPI_Aint value)
{
    return PMPIX_Comm_set_attr_as(comm, keyval, (void *)value, MPIX_ATTR_AINT);
}

int rcoll_fortran_type_set_attr(MPI_Datatype datatype, int keyval, MPI_Aint value)
{
    return PMPIX_Type_set_attr_as(datatype, keyval, (void *)value, MPIX_ATTR_AINT);
}

int rcoll_fortran_win_set_attr(MPI_Win win, int keyval, MPI_Aint value)
{
    return PMPIX_Win_set_attr_as(win, keyval, (void *)value, MPIX_ATTR_AINT);
}

/* ---- Getting ---- */

/* In MPICH's ABI, Fortran's number for a predefined key is one more than C's. */
#ifdef RCOLL_MPICH_ABI
enum { KEY_OFFSET = 1 };
#else
enum { KEY_OFFSET = 0 };
#endif

int rcoll_fortran_comm_get_attr(MPI_Comm comm, int keyval, MPI_Aint *value, int *flag)
{
    void *found;
    int code;
    switch (keyval) {
    case MPI_TAG_UB + KEY_OFFSET:
    case MPI_HOST + KEY_OFFSET:
    case MPI_IO + KEY_OFFSET:
    case MPI_WTIME_IS_GLOBAL + KEY_OFFSET:
    case MPI_APPNUM + KEY_OFFSET:
    case MPI_LASTUSEDCODE + KEY_OFFSET:
    case MPI_UNIVERSE_SIZE + KEY_OFFSET:
#ifdef MPIX_FT
    case MPIX_FT:
#endif
        code = PMPI_Comm_get_attr(comm, keyval - KEY_OFFSET, (void *)&found, flag);
        if (code == MPI_SUCCESS && *flag)
            *value = *(int *)found;
        return code;
    default: return PMPIX_Comm_get_attr_as(comm, keyval, value, flag, MPIX_ATTR_AINT);
    }
}

int rcoll_fortran_attr_get(MPI_Comm comm, int keyval, MPI_Fint *value, int *flag)
{
    MPI_Aint wide;
    int code = rcoll_fortran_comm_get_attr(comm, keyval, &wide, flag);
    if (code == MPI_SUCCESS && *flag)
        *value = (MPI_Fint)wide;
    return code;
}

int rcoll_fortran_type_get_attr(MPI_Datatype datatype, int keyval, MPI_Aint *value, int *flag)
{
    return PMPIX_Type_get_attr_as(datatype, keyval, value, flag, MPIX_ATTR_AINT);
}

int rcoll_fortran_win_get_attr(MPI_Win win, int keyval, MPI_Aint *value, int *flag)
{
    void *found;
    int code;
    switch (keyval) {
    case MPI_WIN_BASE + KEY_OFFSET: return PMPI_Win_get_attr(win, MPI_WIN_BASE, value, flag);
    case MPI_WIN_SIZE + KEY_OFFSET:
    case MPI_WIN_DISP_UNIT + KEY_OFFSET:
    case MPI_WIN_CREATE_FLAVOR + KEY_OFFSET:
    case MPI_WIN_MODEL + KEY_OFFSET:
        code = PMPI_Win_get_attr(win, keyval - KEY_OFFSET, (void *)&found, flag);
        if (code == MPI_SUCCESS && *flag)
            *value = keyval == MPI_WIN_SIZE + KEY_OFFSET ? *(MPI_Aint *)found : *(int *)found;
        return code;
    default: return PMPIX_Win_get_attr_as(win, keyval, value, flag, MPIX_ATTR_AINT);
    }
}
