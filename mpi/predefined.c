/* The predefined datatypes. Fortran's have the sizes that gfortran gives them by default. */
#include "mpi/datatype.h"

#include <limits.h>
#include <stddef.h>

struct datatype *rcoll_mpi_predefined_types[PREDEFINED_TYPE_SLOTS];

#define BY_SIZE(type, prefix, suffix) \
    (sizeof(type) == 8 ? prefix##64##suffix : sizeof(type) == 4 ? prefix##32##suffix : prefix##16##suffix)

/* `external` is the size in the representation "external32". */
#define LEAF(handle, type, external, family, arithmetic)                            \
    {                                                                               \
        handle, #handle, sizeof(type), _Alignof(type), external, family, arithmetic \
    }
#define SIGNED(handle, type, external)                                                                      \
    {                                                                                                       \
        handle, #handle, sizeof(type), _Alignof(type), external, FAMILY_INTEGER, BY_SIZE(type, RCOLL_INT, ) \
    }
#define UNSIGNED(handle, type, external)                                                                     \
    {                                                                                                        \
        handle, #handle, sizeof(type), _Alignof(type), external, FAMILY_INTEGER, BY_SIZE(type, RCOLL_UINT, ) \
    }
/* These can be moved, but there is no arithmetic for them. */
#define OPAQUE(handle, bytes, alignment)                        \
    {                                                           \
        handle, #handle, bytes, alignment, bytes, 0, RCOLL_BYTE \
    }

static const struct leaf {
    MPI_Datatype handle;
    const char *name;
    int size, alignment, external_size;
    unsigned family;
    rcoll_type arithmetic;
} leaves[] = {
    LEAF(MPI_BYTE, char, 1, FAMILY_BYTE, RCOLL_BYTE),
    LEAF(MPI_CHAR, char, 1, FAMILY_INTEGER, CHAR_MIN < 0 ? RCOLL_INT8 : RCOLL_UINT8),
    LEAF(MPI_SIGNED_CHAR, char, 1, FAMILY_INTEGER, RCOLL_INT8),
    LEAF(MPI_UNSIGNED_CHAR, char, 1, FAMILY_INTEGER, RCOLL_UINT8),
    LEAF(MPI_INT8_T, char, 1, FAMILY_INTEGER, RCOLL_INT8),
    LEAF(MPI_UINT8_T, char, 1, FAMILY_INTEGER, RCOLL_UINT8),
    LEAF(MPI_INTEGER1, char, 1, FAMILY_INTEGER, RCOLL_INT8),
    SIGNED(MPI_SHORT, short, 2),
    SIGNED(MPI_INT, int, 4),
    SIGNED(MPI_LONG, long, 4),
    SIGNED(MPI_LONG_LONG, long long, 8),
    SIGNED(MPI_INT16_T, int16_t, 2),
    SIGNED(MPI_INT32_T, int32_t, 4),
    SIGNED(MPI_INT64_T, int64_t, 8),
    SIGNED(MPI_AINT, MPI_Aint, 8),
    SIGNED(MPI_COUNT, MPI_Count, 8),
    SIGNED(MPI_OFFSET, MPI_Offset, 8),
    SIGNED(MPI_INTEGER, int32_t, 4),
    SIGNED(MPI_INTEGER2, int16_t, 2),
    SIGNED(MPI_INTEGER4, int32_t, 4),
    SIGNED(MPI_INTEGER8, int64_t, 8),
    UNSIGNED(MPI_UNSIGNED_SHORT, short, 2),
    UNSIGNED(MPI_UNSIGNED, int, 4),
    UNSIGNED(MPI_UNSIGNED_LONG, long, 4),
    UNSIGNED(MPI_UNSIGNED_LONG_LONG, long long, 8),
    UNSIGNED(MPI_UINT16_T, int16_t, 2),
    UNSIGNED(MPI_UINT32_T, int32_t, 4),
    UNSIGNED(MPI_UINT64_T, int64_t, 8),
    LEAF(MPI_FLOAT, float, 4, FAMILY_REAL, RCOLL_FLOAT),
    LEAF(MPI_DOUBLE, double, 8, FAMILY_REAL, RCOLL_DOUBLE),
    LEAF(MPI_LONG_DOUBLE, long double, 16, FAMILY_REAL, RCOLL_LONG_DOUBLE),
    LEAF(MPI_REAL, float, 4, FAMILY_REAL, RCOLL_FLOAT),
    LEAF(MPI_DOUBLE_PRECISION, double, 8, FAMILY_REAL, RCOLL_DOUBLE),
    LEAF(MPI_REAL2, int16_t, 2, FAMILY_REAL, RCOLL_FP16),
    LEAF(MPI_REAL4, float, 4, FAMILY_REAL, RCOLL_FLOAT),
    LEAF(MPI_REAL8, double, 8, FAMILY_REAL, RCOLL_DOUBLE),
    LEAF(MPI_C_COMPLEX, float[2], 8, FAMILY_COMPLEX, RCOLL_FLOAT_COMPLEX),
    LEAF(MPI_C_DOUBLE_COMPLEX, double[2], 16, FAMILY_COMPLEX, RCOLL_DOUBLE_COMPLEX),
    LEAF(MPI_C_LONG_DOUBLE_COMPLEX, long double[2], 32, FAMILY_COMPLEX, RCOLL_LONG_DOUBLE_COMPLEX),
    LEAF(MPI_CXX_FLOAT_COMPLEX, float[2], 8, FAMILY_COMPLEX, RCOLL_FLOAT_COMPLEX),
    LEAF(MPI_CXX_DOUBLE_COMPLEX, double[2], 16, FAMILY_COMPLEX, RCOLL_DOUBLE_COMPLEX),
    LEAF(MPI_CXX_LONG_DOUBLE_COMPLEX, long double[2], 32, FAMILY_COMPLEX, RCOLL_LONG_DOUBLE_COMPLEX),
    LEAF(MPI_COMPLEX, float[2], 8, FAMILY_COMPLEX, RCOLL_FLOAT_COMPLEX),
    LEAF(MPI_DOUBLE_COMPLEX, double[2], 16, FAMILY_COMPLEX, RCOLL_DOUBLE_COMPLEX),
    LEAF(MPI_COMPLEX8, float[2], 8, FAMILY_COMPLEX, RCOLL_FLOAT_COMPLEX),
    LEAF(MPI_COMPLEX16, double[2], 16, FAMILY_COMPLEX, RCOLL_DOUBLE_COMPLEX),
    LEAF(MPI_C_BOOL, bool, 1, FAMILY_LOGICAL, RCOLL_UINT8),
    LEAF(MPI_CXX_BOOL, bool, 1, FAMILY_LOGICAL, RCOLL_UINT8),
    LEAF(MPI_LOGICAL, int32_t, 4, FAMILY_LOGICAL, RCOLL_INT32),
    LEAF(MPI_LOGICAL1, int8_t, 1, FAMILY_LOGICAL, RCOLL_INT8),
    LEAF(MPI_LOGICAL2, int16_t, 2, FAMILY_LOGICAL, RCOLL_INT16),
    LEAF(MPI_LOGICAL4, int32_t, 4, FAMILY_LOGICAL, RCOLL_INT32),
    LEAF(MPI_LOGICAL8, int64_t, 8, FAMILY_LOGICAL, RCOLL_INT64),
    LEAF(MPI_WCHAR, wchar_t, 2, 0, RCOLL_UINT32),
    OPAQUE(MPI_PACKED, 1, 1),
    OPAQUE(MPI_CHARACTER, 1, 1),
    OPAQUE(MPI_LOGICAL16, 16, 16),
    OPAQUE(MPI_INTEGER16, 16, 16),
    OPAQUE(MPI_REAL16, 16, 16),
    OPAQUE(MPI_COMPLEX4, 4, 2),
    OPAQUE(MPI_COMPLEX32, 32, 16),
};

#define PAIR(handle, value, location, family, arithmetic)    \
    {                                                        \
        handle, #handle, value, location, family, arithmetic \
    }

static const struct pair {
    MPI_Datatype handle;
    const char *name;
    MPI_Datatype value, location;
    unsigned family;
    rcoll_type arithmetic;
} pairs[] = {
    PAIR(MPI_SHORT_INT, MPI_SHORT, MPI_INT, FAMILY_PAIR, RCOLL_INT16_LOC),
    PAIR(MPI_2INT, MPI_INT, MPI_INT, FAMILY_PAIR, RCOLL_INT32_LOC),
    PAIR(MPI_LONG_INT, MPI_LONG, MPI_INT, FAMILY_PAIR, BY_SIZE(long, RCOLL_INT, _LOC)),
    PAIR(MPI_FLOAT_INT, MPI_FLOAT, MPI_INT, FAMILY_PAIR, RCOLL_FLOAT_LOC),
    PAIR(MPI_DOUBLE_INT, MPI_DOUBLE, MPI_INT, FAMILY_PAIR, RCOLL_DOUBLE_LOC),
    PAIR(MPI_LONG_DOUBLE_INT, MPI_LONG_DOUBLE, MPI_INT, FAMILY_PAIR, RCOLL_LONG_DOUBLE_LOC),
    PAIR(MPI_2INTEGER, MPI_INTEGER, MPI_INTEGER, FAMILY_PAIR, RCOLL_INT32_LOC),
    PAIR(MPI_2REAL, MPI_REAL, MPI_REAL, FAMILY_REAL_PAIR, RCOLL_FLOAT),
    PAIR(MPI_2DOUBLE_PRECISION, MPI_DOUBLE_PRECISION, MPI_DOUBLE_PRECISION, FAMILY_REAL_PAIR, RCOLL_DOUBLE),
};

static struct datatype **slot_of(MPI_Datatype handle)
{
    return &rcoll_mpi_predefined_types[(uintptr_t)handle - (uintptr_t)MPI_DATATYPE_NULL];
}

static void install(struct datatype *type, MPI_Datatype handle, const char *name, unsigned family,
                    rcoll_type arithmetic)
{
    type->object.kind = KIND_DATATYPE;
    type->committed = type->permanent = true;
    type->handle = handle;
    type->recipe.combiner = MPI_COMBINER_NAMED;
    type->basic = type;
    type->family = family;
    type->arithmetic = arithmetic;
    rcoll_mpi_copy_text(type->name, name, sizeof type->name);
    *slot_of(handle) = type;
}

static void make_leaf(struct datatype *type, MPI_Count size, MPI_Count alignment)
{
    type->dense = type->contiguous = true;
    type->size = type->extent = type->true_ub = size;
    type->alignment = alignment;
    type->elements = type->repeats = 1;
}

static void make_pair(const struct pair *pair)
{
    static struct datatype types[LENGTH(pairs)], padded[LENGTH(pairs)];
    static struct part parts[LENGTH(pairs)][2];
    ptrdiff_t i = pair - pairs;
    struct datatype *value = *slot_of(pair->value), *location = *slot_of(pair->location), *type = &types[i];

    parts[i][0] = (struct part){0, 1, value};
    parts[i][1] =
        (struct part){value->size > location->alignment ? value->size : location->alignment, 1, location};
    *type = (struct datatype){
        .parts = parts[i], .part_count = 2, .repeats = 1, .recipe.combiner = MPI_COMBINER_STRUCT};
    rcoll_mpi_type_seal(type);
    if (!type->contiguous) {
        type->padded = &padded[i];
        make_leaf(type->padded, type->extent, type->alignment);
        install(type->padded, pair->handle, pair->name, pair->family, pair->arithmetic);
    }
    install(type, pair->handle, pair->name, pair->family, pair->arithmetic);
}

void rcoll_mpi_types_start(void)
{
    static struct datatype types[LENGTH(leaves)];
    for (size_t i = 0; i < LENGTH(leaves); i++) {
        const struct leaf *leaf = &leaves[i];
        make_leaf(&types[i], leaf->size, leaf->alignment);
        types[i].external_size = leaf->external_size;
        install(&types[i], leaf->handle, leaf->name, leaf->family, leaf->arithmetic);
    }
    for (size_t i = 0; i < LENGTH(pairs); i++)
        make_pair(&pairs[i]);
}

ENTRY(Type_get_value_index, MPI_Datatype value_type, MPI_Datatype index_type, MPI_Datatype *pair_type)
{
    if (!FIND_TYPE(value_type) || !FIND_TYPE(index_type) || !GIVEN(pair_type))
        return RAISE(NO_COMM);
    *pair_type = MPI_DATATYPE_NULL;
    for (size_t i = 0; i < LENGTH(pairs); i++)
        if (pairs[i].value == value_type && pairs[i].location == index_type)
            *pair_type = pairs[i].handle;
    return MPI_SUCCESS;
}

/* ---- Fortran's kinds ---- */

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
    {MPI_TYPECLASS_REAL, 33, 4931, MPI_REAL16},
    {MPI_TYPECLASS_COMPLEX, 6, 37, MPI_COMPLEX8},
    {MPI_TYPECLASS_COMPLEX, 15, 307, MPI_COMPLEX16},
    {MPI_TYPECLASS_COMPLEX, 33, 4931, MPI_COMPLEX32},
    {MPIX_TYPECLASS_LOGICAL, 0, 0, MPI_LOGICAL1},
    {MPIX_TYPECLASS_LOGICAL, 0, 0, MPI_LOGICAL2},
    {MPIX_TYPECLASS_LOGICAL, 0, 0, MPI_LOGICAL4},
    {MPIX_TYPECLASS_LOGICAL, 0, 0, MPI_LOGICAL8},
    {MPIX_TYPECLASS_LOGICAL, 0, 0, MPI_LOGICAL16},
};

ENTRY(Type_match_size, int typeclass, int size, MPI_Datatype *datatype)
{
    if (!rcoll_mpi_is_running() || !GIVEN(datatype))
        return RAISE(NO_COMM);
    for (size_t i = 0; i < LENGTH(kinds); i++) {
        if (kinds[i].typeclass == typeclass && (*slot_of(kinds[i].handle))->size == size) {
            *datatype = kinds[i].handle;
            return MPI_SUCCESS;
        }
    }
    return OUTCOME(NO_COMM, FAIL(MPI_ERR_ARG, "typeclass %d has no type of size %d", typeclass, size));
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
    struct datatype *type;
    if (!rcoll_mpi_grow(&known, count, sizeof *known) || !(type = rcoll_mpi_type_new(combiner)))
        return false;
    if (combiner != MPI_COMBINER_F90_INTEGER)
        rcoll_mpi_type_note(type, INTEGERS, p);
    rcoll_mpi_type_note(type, INTEGERS, r);
    rcoll_mpi_type_add(type, 0, 1, storage);
    rcoll_mpi_type_seal(type);
    if (!rcoll_mpi_type_publish(type, newtype))
        return false;
    type->committed = type->permanent = true;
    known[count++] = (struct known){combiner, p, r, *newtype};
    return true;
}

static bool select_kind(int combiner, int typeclass, int p, int r, MPI_Datatype *newtype)
{
    if (!rcoll_mpi_is_running() || !GIVEN(newtype))
        return false;
    for (size_t i = 0; i < LENGTH(kinds); i++) {
        if (kinds[i].typeclass == typeclass && kinds[i].precision >= p && kinds[i].range >= r) {
            rcoll_mpi_lock();
            bool made = remember_kind(combiner, p, r, *slot_of(kinds[i].handle), newtype);
            rcoll_mpi_unlock();
            return made;
        }
    }
    return FAIL(MPI_ERR_ARG, "no kind has %d digits and a range of %d", p, r);
}

ENTRY(Type_create_f90_integer, int r, MPI_Datatype *newtype)
{
    return OUTCOME(NO_COMM, select_kind(MPI_COMBINER_F90_INTEGER, MPI_TYPECLASS_INTEGER, 0, r, newtype));
}

ENTRY(Type_create_f90_real, int p, int r, MPI_Datatype *newtype)
{
    return OUTCOME(NO_COMM, select_kind(MPI_COMBINER_F90_REAL, MPI_TYPECLASS_REAL, p, r, newtype));
}

ENTRY(Type_create_f90_complex, int p, int r, MPI_Datatype *newtype)
{
    return OUTCOME(NO_COMM, select_kind(MPI_COMBINER_F90_COMPLEX, MPI_TYPECLASS_COMPLEX, p, r, newtype));
}
