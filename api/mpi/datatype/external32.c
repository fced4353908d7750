/* The portable representation "external32": big-endian, with fixed sizes and IEEE formats. */
#include "api/mpi/datatype/data.h"

#include "runtime/base/numbers.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>

#if LDBL_MANT_DIG == 113
typedef long double quadruple;
#else
typedef __float128 quadruple;
#endif

struct cursor {
    unsigned char *packed, *end;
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

static size_t numbers_in(const struct datatype *type)
{
    return type->family == FAMILY_COMPLEX || type->handle == MPI_COMPLEX4 ? 2 : 1;
}

static void convert_leaf(struct cursor *cursor, const struct datatype *type, char *at)
{
    size_t numbers = numbers_in(type), bytes = (size_t)type->size / numbers;
    for (size_t i = 0; i < numbers; i++, at += bytes) {
        if (type->arithmetic == RCOLL_LONG_DOUBLE || type->arithmetic == RCOLL_LONG_DOUBLE_COMPLEX)
            convert_long_double(cursor, at);
        else
            convert_bytes(cursor, (unsigned char *)at, bytes, (size_t)type->external_size / numbers,
                          type->arithmetic == RCOLL_INT64);
    }
}

/* For numbers that only change their byte order. Where `bytes` is a constant, a number takes one swap. */
ALWAYS_INLINE void reorder(unsigned char *to, const unsigned char *from, size_t count, size_t bytes)
{
    for (size_t i = 0; i < count; i++, to += bytes, from += bytes) {
        uint64_t number = 0;
        memcpy(&number, from, bytes);
        if (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__)
            number = __builtin_bswap64(number) >> (64 - 8 * bytes);
        memcpy(to, &number, bytes);
    }
}

/* Converts as many of `count` elements of a basic type as the packed data has. */
static void convert_leaves(struct cursor *cursor, const struct datatype *type, char *at, MPI_Count count)
{
    size_t external = (size_t)type->external_size;
    size_t elements = rcoll_min((size_t)count, (size_t)(cursor->end - cursor->packed) / external);
    size_t numbers = elements * numbers_in(type), bytes = (size_t)type->size / numbers_in(type);
    if (type->size != type->external_size || (bytes != 4 && bytes != 8)) {
        for (size_t i = 0; i < elements; i++)
            convert_leaf(cursor, type, at + i * (size_t)type->size);
        return;
    }
    unsigned char *to = cursor->unpacking ? (unsigned char *)at : cursor->packed;
    const unsigned char *from = cursor->unpacking ? cursor->packed : (unsigned char *)at;
    if (bytes == 4)
        reorder(to, from, numbers, 4);
    else
        reorder(to, from, numbers, 8);
    cursor->packed += elements * external;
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
    while (height > 0 && cursor->packed < cursor->end) {
        struct frame *top = &stack[height - 1];
        const struct datatype *type = top->type;
        if (top->block < type->block_count) {
            const struct block *block = &type->blocks[top->block++];
            char *base = add_offset(top->base, top->repeat * type->stride + block->offset);
            if (block->type->size > 0)
                stack[height++] = (struct frame){.type = block->type, .base = base, .count = block->count};
            continue;
        }
        if (type->block_count == 0) {
            convert_leaves(cursor, type, top->base, top->count);
            height--;
            continue;
        }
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
    unsigned char *end = (unsigned char *)add_offset(packed, data->count * data->type->external_size);
    return convert(&(struct cursor){packed, end, false}, data);
}

bool rcoll_mpi_unpack_external(const struct data *data, const void *packed, MPI_Count bytes)
{
    unsigned char *end = (unsigned char *)add_offset(packed, bytes);
    return convert(&(struct cursor){(unsigned char *)packed, end, true}, data);
}
