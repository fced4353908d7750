/* What a Fortran binding would ask for: kinds of number, sizes and logical values, all as in gfortran. */
#include "api/mpi/core/info.h"
#include "api/mpi/datatype/datatype.h"

#include <float.h>
#include <limits.h>
#include <string.h>

static const struct kind_of_number {
    int typeclass, precision, range;
    MPI_Datatype handle;
} kinds[] = {
    /* Half precision matches by size, but is no kind that a precision selects. */
    {MPI_TYPECLASS_REAL, INT_MIN, INT_MIN, MPI_REAL2},
    {MPI_TYPECLASS_COMPLEX, INT_MIN, INT_MIN, MPI_COMPLEX4},
    {MPI_TYPECLASS_INTEGER, 0, 2, MPI_INTEGER1},
    {MPI_TYPECLASS_INTEGER, 0, 4, MPI_INTEGER2},
    {MPI_TYPECLASS_INTEGER, 0, 9, MPI_INTEGER4},
    {MPI_TYPECLASS_INTEGER, 0, 18, MPI_INTEGER8},
    {MPI_TYPECLASS_INTEGER, 0, 38, MPI_INTEGER16},
    {MPI_TYPECLASS_REAL, 6, 37, MPI_REAL4},
    {MPI_TYPECLASS_REAL, 15, 307, MPI_REAL8},
    {MPI_TYPECLASS_REAL, LDBL_DIG, -LDBL_MIN_10_EXP, MPI_LONG_DOUBLE},
    {MPI_TYPECLASS_REAL, 33, 4931, MPI_REAL16},
    {MPI_TYPECLASS_COMPLEX, 6, 37, MPI_COMPLEX8},
    {MPI_TYPECLASS_COMPLEX, 15, 307, MPI_COMPLEX16},
    {MPI_TYPECLASS_COMPLEX, LDBL_DIG, -LDBL_MIN_10_EXP, MPI_C_LONG_DOUBLE_COMPLEX},
    {MPI_TYPECLASS_COMPLEX, 33, 4931, MPI_COMPLEX32},
    {MPIX_TYPECLASS_LOGICAL, 0, 0, MPI_LOGICAL1},
    {MPIX_TYPECLASS_LOGICAL, 0, 0, MPI_LOGICAL2},
    {MPIX_TYPECLASS_LOGICAL, 0, 0, MPI_LOGICAL4},
    {MPIX_TYPECLASS_LOGICAL, 0, 0, MPI_LOGICAL8},
    {MPIX_TYPECLASS_LOGICAL, 0, 0, MPI_LOGICAL16},
};

ENTRY(MPI_Type_match_size, int typeclass, int size, MPI_Datatype *datatype)
{
    if (!rcoll_mpi_is_running() || !NOT_NULL(datatype))
        return RAISE(NO_COMM);
    /* The last match wins, because long double has the size of MPI_REAL16, which is the one to name. */
    *datatype = MPI_DATATYPE_NULL;
    for (size_t i = 0; i < LENGTH(kinds); i++)
        if (kinds[i].typeclass == typeclass && predefined_type(kinds[i].handle)->size == size)
            *datatype = kinds[i].handle;
    return CHECKED(NO_COMM, *datatype != MPI_DATATYPE_NULL ||
                                FAIL(MPI_ERR_ARG, "typeclass %d has no type of size %d", typeclass, size));
}

/* The same arguments always give the same handle, which is never freed. */
static bool remember_kind(int combiner, int p, int r, struct datatype *storage, MPI_Datatype *newtype)
{
    static struct known {
        int combiner, p, r;
        MPI_Datatype handle;
    } * known;
    static size_t count;

    for (size_t i = 0; i < count; i++) {
        if (known[i].combiner == combiner && known[i].p == p && known[i].r == r) {
            *newtype = known[i].handle;
            return true;
        }
    }
    if (!GROW(known, count))
        return false;
    struct datatype *type = rcoll_mpi_type_new(combiner);
    if (!type)
        return false;
    if (combiner != MPI_COMBINER_F90_INTEGER)
        rcoll_mpi_type_save_argument(type, INTEGERS, p);
    rcoll_mpi_type_save_argument(type, INTEGERS, r);
    rcoll_mpi_type_add_block(type, 0, 1, storage);
    rcoll_mpi_type_measure(type);
    if (!rcoll_mpi_type_publish(type, newtype))
        return false;
    type->committed = type->permanent = true;
    known[count++] = (struct known){combiner, p, r, *newtype};
    return true;
}

static bool select_kind(int combiner, int typeclass, int p, int r, MPI_Datatype *newtype)
{
    if (!rcoll_mpi_is_running() || !NOT_NULL(newtype))
        return false;
    for (size_t i = 0; i < LENGTH(kinds); i++) {
        if (kinds[i].typeclass == typeclass && kinds[i].precision >= p && kinds[i].range >= r) {
            rcoll_mpi_lock();
            bool made = remember_kind(combiner, p, r, predefined_type(kinds[i].handle), newtype);
            rcoll_mpi_unlock();
            return made;
        }
    }
    return FAIL(MPI_ERR_ARG, "no kind has %d digits and a range of %d", p, r);
}

ENTRY(MPI_Type_create_f90_integer, int r, MPI_Datatype *newtype)
{
    return CHECKED(NO_COMM, select_kind(MPI_COMBINER_F90_INTEGER, MPI_TYPECLASS_INTEGER, 0, r, newtype));
}

ENTRY(MPI_Type_create_f90_real, int p, int r, MPI_Datatype *newtype)
{
    return CHECKED(NO_COMM, select_kind(MPI_COMBINER_F90_REAL, MPI_TYPECLASS_REAL, p, r, newtype));
}

ENTRY(MPI_Type_create_f90_complex, int p, int r, MPI_Datatype *newtype)
{
    return CHECKED(NO_COMM, select_kind(MPI_COMBINER_F90_COMPLEX, MPI_TYPECLASS_COMPLEX, p, r, newtype));
}

/* ---- The binary interface ---- */

/* Fortran's types are fixed at gfortran's defaults, so these count as set already. */
ENTRY(MPI_Abi_get_fortran_info, MPI_Info *info)
{
    /* clang-format off */
    static const char *const properties[] = {
        "mpi_logical_size", "4", "mpi_integer_size", "4", "mpi_real_size", "4", "mpi_double_precision_size", "8",
        "mpi_logical1_supported", "true", "mpi_logical2_supported", "true", "mpi_logical4_supported", "true",
        "mpi_logical8_supported", "true", "mpi_logical16_supported", "true",
        "mpi_integer1_supported", "true", "mpi_integer2_supported", "true", "mpi_integer4_supported", "true",
        "mpi_integer8_supported", "true", "mpi_integer16_supported", "true",
        "mpi_real2_supported", "true", "mpi_real4_supported", "true", "mpi_real8_supported", "true",
        "mpi_real16_supported", "true",
        "mpi_complex4_supported", "true", "mpi_complex8_supported", "true", "mpi_complex16_supported", "true",
        "mpi_complex32_supported", "true", "mpi_double_complex_supported", "true", NULL};
    /* clang-format on */
    if (!NOT_NULL(info))
        return RAISE(NO_COMM);
    return CHECKED(NO_COMM, rcoll_mpi_info_from(properties, info));
}

ENTRY(MPI_Abi_get_fortran_booleans, int logical_size, void *logical_true, void *logical_false, int *is_set)
{
    if (!IN_RANGE(MPI_ERR_ARG, logical_size, 1, 16) || !NOT_NULL(logical_true) || !NOT_NULL(logical_false) ||
        !SET_OUTPUT(is_set, true))
        return RAISE(NO_COMM);
    memset(logical_false, 0, (size_t)logical_size);
    memset(logical_true, 0, (size_t)logical_size);
    ((char *)logical_true)[__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? 0 : logical_size - 1] = 1;
    return MPI_SUCCESS;
}

ENTRY(MPI_Abi_set_fortran_info, MPI_Info info)
{
    (void)info;
    return CHECKED(NO_COMM, FAIL(MPI_ERR_ABI, "the sizes of Fortran's types are set already"));
}

ENTRY(MPI_Abi_set_fortran_booleans, int logical_size, void *logical_true, void *logical_false)
{
    (void)logical_size, (void)logical_true, (void)logical_false;
    return CHECKED(NO_COMM, FAIL(MPI_ERR_ABI, "Fortran's logical values are set already, to 1 and 0"));
}
