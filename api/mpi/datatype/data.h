/* A program's data, and how it becomes the plain bytes that the native API moves. */
#pragma once

#include "api/mpi/datatype/datatype.h"

struct data {
    char *base;
    MPI_Count count;
    struct datatype *type;
    size_t bytes; /* when packed */
};

/* Pointer arithmetic that may start from MPI_BOTTOM. */
static inline char *displace(const void *base, MPI_Count offset)
{
    return (char *)((uintptr_t)base + (uintptr_t)offset);
}

/* The arguments' names, for messages. */
struct names {
    const char *buffer, *count, *type;
};

ALWAYS_INLINE struct datatype *find_committed(MPI_Datatype handle, const char *name)
{
    struct datatype *type = find_type(handle, name);
    if (!type || type->committed)
        return type;
    rcoll_mpi_record(MPI_ERR_TYPE, "%s has not been committed", name);
    return NULL;
}

/* Programs leave out the type of no data at all. */
ALWAYS_INLINE struct datatype *find_type_of(MPI_Count count, MPI_Datatype handle, const char *name)
{
    return find_committed(handle == MPI_DATATYPE_NULL && count == 0 ? MPI_BYTE : handle, name);
}

/* `type` is NULL if looking it up has failed. */
ALWAYS_INLINE bool describe(struct data *data, const void *buffer, MPI_Count count, struct datatype *type,
                            struct names names)
{
    MPI_Count bytes;
    if (!type || !is_natural(MPI_ERR_COUNT, count, names.count))
        return false;
    if (__builtin_mul_overflow(count, type->size, &bytes))
        return FAIL(MPI_ERR_COUNT, "%s is %lld, which is more than memory can hold", names.count,
                    (long long)count);
    if (is_predefined(displace(buffer, type->true_lb)) && bytes)
        return FAIL(MPI_ERR_BUFFER, "%s is %s", names.buffer,
                    buffer == MPI_IN_PLACE ? "MPI_IN_PLACE, which is not allowed here" : "NULL");
    *data = (struct data){(char *)buffer, count, type, (size_t)bytes};
    return true;
}

#define NAMES(buffer, count, type) ((struct names){#buffer, #count, #type})
#define FIND_DATA(data, buffer, count, type) \
    describe(data, buffer, count, find_type_of(count, type, #type), NAMES(buffer, count, type))

static inline bool is_one_run(const struct data *data)
{
    return data->type->contiguous || data->count == 0 || (data->count == 1 && data->type->dense);
}

static inline char *first_byte(const struct data *data)
{
    return displace(data->base, data->type->true_lb);
}

/* ---- Packing ---- */

void rcoll_mpi_pack(const struct data *data, void *packed);
/* `bytes` may stop short of the data's end. */
void rcoll_mpi_unpack(const struct data *data, const void *packed, size_t bytes);
/* To and from the portable representation "external32". */
void rcoll_mpi_pack_external(const struct data *data, void *packed);
void rcoll_mpi_unpack_external(const struct data *data, const void *packed);

/* ---- Staging: an operation's list of packed copies, which live as long as it does ---- */

struct stage;

enum use {
    READ = 1 << 0,
    WRITTEN = 1 << 1,
    MESSAGE = 1 << 2, /* only as many bytes are written as the status says */
};

/* Returns room for a packed copy of the data. */
void *rcoll_mpi_stage(struct stage **stages, const struct data *data, unsigned use);
/* Memory, and a reference to `type`, for the length of the operation. */
void *rcoll_mpi_stage_memory(struct stage **stages, struct datatype *type, size_t bytes);
void rcoll_mpi_stages_pack(void *stages);
void rcoll_mpi_stages_unpack(void *stages, int result, const rcoll_status *status);
void rcoll_mpi_stages_free(void *stages);
/* Hands the stages to the request that `result` says was made; if it was not, frees them. */
bool rcoll_mpi_stages_attach(struct stage *stages, int result, rcoll_request *const *request);

/* Gives the data as one run of bytes: where it lies if it is one, and otherwise staged. */
ALWAYS_INLINE bool expose(struct stage **stages, struct data data, unsigned use, void **bytes)
{
    if (is_one_run(&data)) {
        *bytes = first_byte(&data);
        return true;
    }
    struct data copy = data; /* so that the common case stays in registers */
    return (*bytes = rcoll_mpi_stage(stages, &copy, use));
}
