/* A program's data, as a buffer, a count and a datatype, and how the native API is given it. */
#pragma once

#include "api/mpi/datatype/datatype.h"

#include <string.h>

struct data {
    char *base;
    MPI_Count count;
    struct datatype *type;
    size_t bytes; /* when packed */
};

/* Pointer arithmetic that may start from MPI_BOTTOM. */
static inline char *add_offset(const void *base, MPI_Count offset)
{
    return (char *)((uintptr_t)base + (uintptr_t)offset);
}

/* The arguments' names, for messages. */
struct argument_names {
    const char *buffer, *count, *type;
};

ALWAYS_INLINE struct datatype *find_committed(MPI_Datatype handle, const char *name)
{
    struct datatype *type = find_type(handle, name);
    if (!type || type->committed)
        return type;
    return rcoll_mpi_type_finish_commit(type, name) ? type : NULL;
}

/* With a count of 0, programs often pass MPI_DATATYPE_NULL. */
ALWAYS_INLINE struct datatype *find_type_of(MPI_Count count, MPI_Datatype handle, const char *name)
{
    return find_committed(handle == MPI_DATATYPE_NULL && count == 0 ? MPI_BYTE : handle, name);
}

/* `type` is NULL if looking it up has failed. */
ALWAYS_INLINE bool check_data(struct data *data, const void *buffer, MPI_Count count, struct datatype *type,
                              struct argument_names names)
{
    MPI_Count bytes;
    if (!type || !check_not_negative(MPI_ERR_COUNT, count, names.count))
        return false;
    if (__builtin_mul_overflow(count, type->size, &bytes))
        return FAIL(MPI_ERR_COUNT, "%s is %lld, which is more than memory can hold", names.count,
                    (long long)count);
    if (is_predefined(add_offset(buffer, type->true_lb)) && bytes)
        return FAIL(MPI_ERR_BUFFER, "%s is %s", names.buffer,
                    buffer == MPI_IN_PLACE ? "MPI_IN_PLACE, which is not allowed here" : "NULL");
    *data = (struct data){(char *)buffer, count, type, (size_t)bytes};
    return true;
}

#define NAMES(buffer, count, type) ((struct argument_names){#buffer, #count, #type})
#define FIND_DATA(data, buffer, count, type) \
    check_data(data, buffer, count, find_type_of(count, type, #type), NAMES(buffer, count, type))

static inline bool is_contiguous(const struct data *data)
{
    return data->type->contiguous || data->count == 0 || (data->count == 1 && data->type->dense);
}

static inline char *first_byte(const struct data *data)
{
    return add_offset(data->base, data->type->true_lb);
}

/* Data as the native API takes it: `count` elements of a layout, or that many bytes if the layout is NULL. */
struct native_buffer {
    char *base;
    size_t count;
    const rcoll_layout *layout;
};

ALWAYS_INLINE struct native_buffer native_buffer_of(const struct data *data)
{
    if (is_contiguous(data))
        return (struct native_buffer){first_byte(data), data->bytes, NULL};
    return (struct native_buffer){data->base, (size_t)data->count, layout_of(data->type)};
}

/* ---- Packing. The data has been checked, so the native calls cannot fail. ---- */

static inline void pack(const struct data *data, void *packed)
{
    if (!is_contiguous(data))
        rcoll_pack(data->base, layout_of(data->type), 0, packed, data->bytes);
    else if (data->bytes > 0)
        memcpy(packed, first_byte(data), data->bytes);
}

static inline void unpack(const struct data *data, const void *packed)
{
    if (!is_contiguous(data))
        rcoll_unpack(data->base, layout_of(data->type), 0, packed, data->bytes);
    else if (data->bytes > 0)
        memcpy(first_byte(data), packed, data->bytes);
}

/* To and from the portable representation "external32". */
bool rcoll_mpi_pack_external(const struct data *data, void *packed);
/* There may be fewer `bytes` than the data takes, but they must end with a basic element. */
bool rcoll_mpi_unpack_external(const struct data *data, const void *packed, MPI_Count bytes);

/* ---- Staging buffers ----
 *
 * The native reductions take contiguous buffers only, so other data is packed into a temporary copy. So is
 * a message whose buffer the program may reuse at once. An operation keeps its copies in a list, which lives
 * as long as the operation does. */

struct staging_buffer;

enum access {
    READ = 1 << 0,
    WRITTEN = 1 << 1,
};

/* Returns room for a packed copy of the data. */
void *rcoll_mpi_staging_add(struct staging_buffer **staging, const struct data *data, unsigned access);
/* Memory, and a reference to `type`, for the length of the operation. `release` is called at its end. */
void *rcoll_mpi_staging_scratch(struct staging_buffer **staging, struct datatype *type, size_t bytes,
                                void (*release)(void *scratch));
void rcoll_mpi_staging_pack(void *staging);
void rcoll_mpi_staging_unpack(void *staging, int result, const rcoll_status *status);
void rcoll_mpi_staging_free(void *staging);
/* Hands the list to a native request. `result` is that of the call that made the request: after an error,
 * the list is freed. */
bool rcoll_mpi_staging_attach(struct staging_buffer *staging, int result, rcoll_request *const *request);

/* Gives the data as one run of bytes: where it lies if it is one, and otherwise staged. */
ALWAYS_INLINE bool contiguous_or_staged(struct staging_buffer **staging, struct data data, unsigned access,
                                        void **bytes)
{
    if (is_contiguous(&data)) {
        *bytes = first_byte(&data);
        return true;
    }
    struct data copy = data; /* so that the common case stays in registers */
    *bytes = rcoll_mpi_staging_add(staging, &copy, access);
    return *bytes != NULL;
}
