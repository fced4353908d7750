/* The portable representation "external32": big-endian, with fixed sizes and IEEE formats. */
#include "api/mpi/datatype/data.h"

#include <float.h>
#include <string.h>

#if LDBL_MANT_DIG == 113
typedef long double quadruple;
#else
typedef __float128 quadruple;
#endif

struct cursor {
    unsigned char *packed;
    bool unpacking;
};

/* Where a native number keeps its byte of the given significance. */
static size_t place(size_t significance, size_t bytes)
{
    return __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? significance : bytes - 1 - significance;
}

/* A native number may be the wider one: it is cut, and later extended again. */
static void convert_bytes(struct cursor *cursor, unsigned char *number, size_t bytes, size_t external,
                          bool is_signed)
{
    unsigned char *packed = cursor->packed;
    if (cursor->unpacking)
        memset(number, is_signed && packed[0] & 0x80 ? 0xff : 0, bytes);
    for (size_t i = 0; i < external && i < bytes; i++) {
        if (cursor->unpacking)
            number[place(i, bytes)] = packed[external - 1 - i];
        else
            packed[external - 1 - i] = number[place(i, bytes)];
    }
    cursor->packed += external;
}

static void convert_long_double(struct cursor *cursor, void *number)
{
    long double value = 0;
    if (!cursor->unpacking)
        memcpy(&value, number, sizeof value);
    quadruple wide = value;
    convert_bytes(cursor, (unsigned char *)&wide, sizeof wide, sizeof wide, false);
    value = (long double)wide;
    if (cursor->unpacking)
        memcpy(number, &value, sizeof value);
}

static void convert_leaf(struct cursor *cursor, const struct datatype *type, char *at)
{
    bool complex =
        type->family == FAMILY_COMPLEX || type->handle == MPI_COMPLEX4 || type->handle == MPI_COMPLEX32;
    size_t numbers = complex ? 2 : 1, bytes = (size_t)type->size / numbers;
    for (size_t i = 0; i < numbers; i++, at += bytes) {
        if (type->arithmetic == RCOLL_LONG_DOUBLE || type->arithmetic == RCOLL_LONG_DOUBLE_COMPLEX)
            convert_long_double(cursor, at);
        else
            convert_bytes(cursor, (unsigned char *)at, bytes, (size_t)type->external_size / numbers,
                          type->arithmetic == RCOLL_INT64);
    }
}

static void walk(struct cursor *cursor, const struct datatype *type, char *base, MPI_Count count)
{
    for (; count && type->size; count--, base = add_offset(base, type->extent)) {
        if (!type->block_count)
            convert_leaf(cursor, type, base);
        for (MPI_Count repeat = 0; repeat < type->repeats; repeat++)
            for (size_t i = 0; i < type->block_count; i++)
                walk(cursor, type->blocks[i].type,
                     add_offset(base, repeat * type->stride + type->blocks[i].offset), type->blocks[i].count);
    }
}

void rcoll_mpi_pack_external(const struct data *data, void *packed)
{
    walk(&(struct cursor){packed, false}, data->type, data->base, data->count);
}

void rcoll_mpi_unpack_external(const struct data *data, const void *packed)
{
    walk(&(struct cursor){(unsigned char *)packed, true}, data->type, data->base, data->count);
}
