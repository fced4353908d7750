/* The predefined datatypes. Fortran's have the sizes that gfortran gives them by default. */
#include "api/mpi/datatype/datatype.h"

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
    LEAF(MPI_INTEGER16, __int128, 16, FAMILY_INTEGER, RCOLL_INT128),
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
    LEAF(MPIX_C_FLOAT16, int16_t, 2, FAMILY_REAL, RCOLL_FP16),
    LEAF(MPIX_BFLOAT16, int16_t, 2, FAMILY_REAL, RCOLL_BF16),
    LEAF(MPI_REAL2, int16_t, 2, FAMILY_REAL, RCOLL_FP16),
    LEAF(MPI_REAL4, float, 4, FAMILY_REAL, RCOLL_FLOAT),
    LEAF(MPI_REAL8, double, 8, FAMILY_REAL, RCOLL_DOUBLE),
    LEAF(MPI_REAL16, __int128, 16, FAMILY_REAL, RCOLL_FLOAT128),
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
    LEAF(MPI_COMPLEX32, __int128[2], 32, FAMILY_COMPLEX, RCOLL_FLOAT128_COMPLEX),
    LEAF(MPI_C_BOOL, bool, 1, FAMILY_LOGICAL, RCOLL_UINT8),
    LEAF(MPI_CXX_BOOL, bool, 1, FAMILY_LOGICAL, RCOLL_UINT8),
    LEAF(MPI_LOGICAL, int32_t, 4, FAMILY_LOGICAL, RCOLL_INT32),
    LEAF(MPI_LOGICAL1, int8_t, 1, FAMILY_LOGICAL, RCOLL_INT8),
    LEAF(MPI_LOGICAL2, int16_t, 2, FAMILY_LOGICAL, RCOLL_INT16),
    LEAF(MPI_LOGICAL4, int32_t, 4, FAMILY_LOGICAL, RCOLL_INT32),
    LEAF(MPI_LOGICAL8, int64_t, 8, FAMILY_LOGICAL, RCOLL_INT64),
    LEAF(MPI_LOGICAL16, __int128, 16, FAMILY_LOGICAL, RCOLL_INT128),
    LEAF(MPI_WCHAR, wchar_t, 2, 0, RCOLL_UINT32),
    OPAQUE(MPI_PACKED, 1, 1),
    OPAQUE(MPI_CHARACTER, 1, 1),
    OPAQUE(MPI_COMPLEX4, 4, 2),
    OPAQUE(MPI_LB, 0, 1),
    OPAQUE(MPI_UB, 0, 1),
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
    PAIR(MPI_2REAL, MPI_REAL, MPI_REAL, FAMILY_PAIR, RCOLL_FLOAT_PAIR),
    PAIR(MPI_2DOUBLE_PRECISION, MPI_DOUBLE_PRECISION, MPI_DOUBLE_PRECISION, FAMILY_PAIR, RCOLL_DOUBLE_PAIR),
};

static void install(struct datatype *type, MPI_Datatype handle, const char *name, unsigned family,
                    rcoll_type arithmetic)
{
    type->object.kind = KIND_DATATYPE;
    type->committed = type->permanent = true;
    type->handle = handle;
    type->contents.combiner = MPI_COMBINER_NAMED;
    type->basic = type;
    type->family = family;
    type->arithmetic = arithmetic;
    rcoll_mpi_copy_text(type->name, name, sizeof type->name);
    rcoll_mpi_predefined_types[(uintptr_t)handle - (uintptr_t)MPI_DATATYPE_NULL] = type;
}

static void make_leaf(struct datatype *type, MPI_Count size, MPI_Count alignment)
{
    type->dense = type->contiguous = true;
    type->size = type->extent = type->true_ub = size;
    type->alignment = alignment;
    type->elements = size > 0;
    type->repeats = 1;
}

static bool make_pair(const struct pair *pair)
{
    static struct datatype types[LENGTH(pairs)], padded[LENGTH(pairs)];
    static struct block blocks[LENGTH(pairs)][2];
    ptrdiff_t i = pair - pairs;
    struct datatype *value = predefined_type(pair->value), *location = predefined_type(pair->location),
                    *type = &types[i];

    blocks[i][0] = (struct block){0, 1, value};
    blocks[i][1] =
        (struct block){value->size > location->alignment ? value->size : location->alignment, 1, location};
    *type = (struct datatype){
        .blocks = blocks[i], .block_count = 2, .repeats = 1, .contents.combiner = MPI_COMBINER_STRUCT};
    rcoll_mpi_type_measure(type);
    if (!type->contiguous) {
        type->padded = &padded[i];
        make_leaf(type->padded, type->extent, type->alignment);
        install(type->padded, pair->handle, pair->name, pair->family, pair->arithmetic);
    }
    install(type, pair->handle, pair->name, pair->family, pair->arithmetic);
    return rcoll_mpi_type_flatten(type);
}

bool rcoll_mpi_types_start(void)
{
    static struct datatype types[LENGTH(leaves)];
    for (size_t i = 0; i < LENGTH(leaves); i++) {
        const struct leaf *leaf = &leaves[i];
        make_leaf(&types[i], leaf->size, leaf->alignment);
        types[i].external_size = leaf->external_size;
        install(&types[i], leaf->handle, leaf->name, leaf->family, leaf->arithmetic);
    }
    predefined_type(MPI_LB)->explicit_bounds = LOWER_BOUND;
    predefined_type(MPI_UB)->explicit_bounds = UPPER_BOUND;
    for (size_t i = 0; i < LENGTH(pairs); i++)
        if (!make_pair(&pairs[i]))
            return false;
    return true;
}

ENTRY(MPI_Type_get_value_index, MPI_Datatype value_type, MPI_Datatype index_type, MPI_Datatype *pair_type)
{
    if (!FIND_TYPE(value_type) || !FIND_TYPE(index_type) || !NOT_NULL(pair_type))
        return RAISE(NO_COMM);
    *pair_type = MPI_DATATYPE_NULL;
    for (size_t i = 0; i < LENGTH(pairs); i++)
        if (pairs[i].value == value_type && pairs[i].location == index_type)
            *pair_type = pairs[i].handle;
    return MPI_SUCCESS;
}
