/* The portable representation "external32": big-endian, with fixed sizes and IEEE formats. */
#include "api/mpi/datatype/data.h"

#include <float.h>
#include <stdlib.h>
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

/* The elements of a type that remain to be converted, and the place within the first of them. */
struct frame {
    const struct datatype *type;
    char *base;
    MPI_Count count, repeat;
    size_t block;
};

/* A layout does not know the basic types, so this walks the datatype itself. */
static bool convert(struct cursor *cursor, const struct data *data)
{
    if (data->bytes == 0)
        return true;
    struct frame *stack = rcoll_mpi_allocate(data->type->depth + 1, sizeof *stack);
    if (!stack)
        return false;
    size_t height = 0;
    stack[height++] = (struct frame){.type = data->type, .base = data->base, .count = data->count};
    while (height > 0) {
        struct frame *top = &stack[height - 1];
        const struct datatype *type = top->type;
        if (top->block < type->block_count) {
            const struct block *block = &type->blocks[top->block++];
            char *base = add_offset(top->base, top->repeat * type->stride + block->offset);
            if (block->type->size > 0)
                stack[height++] = (struct frame){.type = block->type, .base = base, .count = block->count};
            continue;
        }
        if (type->block_count == 0)
            convert_leaf(cursor, type, top->base);
        top->block = 0;
        if (++top->repeat < type->repeats)
            continue;
        top->repeat = 0;
        top->base = add_offset(top->base, type->extent);
        if (--top->count == 0)
            height--;
    }
    free(stack);
    return true;
}

bool rcoll_mpi_pack_external(const struct data *data, void *packed)
{
    return convert(&(struct cursor){packed, false}, data);
}

bool rcoll_mpi_unpack_external(const struct data *data, const void *packed)
{
    return convert(&(struct cursor){(unsigned char *)packed, true}, data);
}
