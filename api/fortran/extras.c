/* The procedures that have no counterpart in C. */
#include "api/fortran/sections.h"

#define EXPORT_BOTH(name, function) \
    EXPORT_AS(name, function);      \
    EXPORT_AS(p##name, function)

static void size_of(const struct descriptor *x, MPI_Fint *size, MPI_Fint *ierror)
{
    *size = (MPI_Fint)x->element_bytes;
    if (ierror)
        *ierror = MPI_SUCCESS;
}

EXPORT_BOTH(mpi_sizeof_f08ts_, size_of);

/* The call itself makes the compiler assume that the buffer has changed. */
static void sync_reg(void *buffer)
{
    (void)buffer;
}

EXPORT_BOTH(mpi_f_sync_reg_, sync_reg);
EXPORT_BOTH(mpi_f_sync_reg_f08ts_, sync_reg);

static void copy_status(const MPI_Status *from, MPI_Status *to, MPI_Fint *ierror)
{
    *to = *from;
    if (ierror)
        *ierror = MPI_SUCCESS;
}

EXPORT_BOTH(mpi_status_f2f08_, copy_status);
EXPORT_BOTH(mpi_status_f082f_, copy_status);
EXPORT_BOTH(mpi_status_f2f08_f08_, copy_status);
EXPORT_BOTH(mpi_status_f082f_f08_, copy_status);

#ifdef RCOLL_MPICH_ABI

/* ---- The procedures inside MPICH's modules, under the names that gfortran gives them ---- */

EXPORT_AS(__mpi_f08_types_MOD_mpi_status_f2f08, copy_status);
EXPORT_AS(__mpi_f08_types_MOD_mpi_status_f082f, copy_status);
EXPORT_AS(__mpi_f08_types_MOD_pmpi_status_f2f08, copy_status);
EXPORT_AS(__mpi_f08_types_MOD_pmpi_status_f082f, copy_status);

static MPI_Fint equal(const MPI_Fint *a, const MPI_Fint *b)
{
    return *a == *b;
}

static MPI_Fint unequal(const MPI_Fint *a, const MPI_Fint *b)
{
    return *a != *b;
}

/* A handle of mpi_f08 can be compared with an integer too. */
#define COMPARISON(kind, relation, function)                                  \
    EXPORT_AS(__mpi_constants_MOD_##kind##relation, function);                \
    EXPORT_AS(__mpi_f08_types_MOD_mpi_##kind##_##relation, function);         \
    EXPORT_AS(__mpi_f08_types_MOD_mpi_##kind##_f08_##relation##_f, function); \
    EXPORT_AS(__mpi_f08_types_MOD_mpi_##kind##_f_##relation##_f08, function)
#define COMPARISONS(kind)        \
    COMPARISON(kind, eq, equal); \
    COMPARISON(kind, neq, unequal)

COMPARISONS(comm);
COMPARISONS(datatype);
COMPARISONS(errhandler);
COMPARISONS(file);
COMPARISONS(group);
COMPARISONS(info);
COMPARISONS(message);
COMPARISONS(op);
COMPARISONS(request);
COMPARISONS(session);
COMPARISONS(win);

/* mpi_f08 has an MPI_SIZEOF for each type, and each takes any rank. */
#define SIZEOF_F08(type) EXPORT_AS(__mpi_f08_types_MOD_mpi_sizeof_##type, size_of)
SIZEOF_F08(character);
SIZEOF_F08(logical);
SIZEOF_F08(xint8);
SIZEOF_F08(xint16);
SIZEOF_F08(xint32);
SIZEOF_F08(xint64);
SIZEOF_F08(xreal32);
SIZEOF_F08(xreal64);
SIZEOF_F08(xreal128);
SIZEOF_F08(xcomplex32);
SIZEOF_F08(xcomplex64);
SIZEOF_F08(xcomplex128);

/* Those of the mpi module take a scalar or a vector, with no descriptor. */
#define SIZEOF(type, bytes)                                                     \
    static void size_of_##type(const void *x, MPI_Fint *size, MPI_Fint *ierror) \
    {                                                                           \
        (void)x;                                                                \
        *size = bytes;                                                          \
        *ierror = MPI_SUCCESS;                                                  \
    }                                                                           \
    EXPORT_AS(__mpi_sizeofs_MOD_mpi_sizeof_##type, size_of_##type);             \
    EXPORT_AS(__mpi_sizeofs_MOD_mpi_sizeof_##type##v, size_of_##type)

SIZEOF(ch1, 1);
SIZEOF(l4, 4);
SIZEOF(i1, 1);
SIZEOF(i2, 2);
SIZEOF(i4, 4);
SIZEOF(i8, 8);
SIZEOF(r4, 4);
SIZEOF(r8, 8);
SIZEOF(cx8, 8);
SIZEOF(cx16, 16);

/* C code compares a Fortran status with these. */
__attribute__((constructor)) static void tell_c_of_the_ignored_statuses(void)
{
    MPI_F_STATUS_IGNORE = (MPI_Fint *)&mpipriv1_.status_ignore;
    MPI_F_STATUSES_IGNORE = (MPI_Fint *)&mpipriv2_.statuses_ignore;
}

#endif
