/* The calls with which a program packs data itself. */
#include "api/mpi/core/comm.h"
#include "api/mpi/core/counts.h"
#include "api/mpi/datatype/data.h"

#include <string.h>

/* Whether a buffer of `size` bytes has `needed` of them from `position` on. */
static bool holds(const void *buffer, MPI_Count size, MPI_Count position, MPI_Count needed)
{
    return check_not_negative(MPI_ERR_ARG, size, "the packed buffer's size") &&
           IN_RANGE(MPI_ERR_ARG, position, 0, size) &&
           (buffer || !needed || FAIL(MPI_ERR_BUFFER, "the packed buffer is NULL")) &&
           (needed <= size - position ||
            FAIL(MPI_ERR_TRUNCATE,
                 "the data takes %lld bytes, but the packed buffer has %lld after position %lld",
                 (long long)needed, (long long)(size - position), (long long)position));
}

static bool packed_size(MPI_Count incount, MPI_Datatype datatype, bool external, MPI_Count *bytes)
{
    const struct datatype *type = FIND_TYPE(datatype);
    return type && NOT_NEGATIVE(MPI_ERR_COUNT, incount) &&
           (!__builtin_mul_overflow(incount, external ? type->external_size : type->size, bytes) ||
            FAIL(MPI_ERR_COUNT, "incount is %lld, which is more than memory can hold", (long long)incount));
}

static bool is_external32(const char *datarep)
{
    return NOT_NULL(datarep) &&
           (strcmp(datarep, "external32") == 0 ||
            FAIL(MPI_ERR_UNSUPPORTED_DATAREP, "datarep is \"%s\", but must be \"external32\"", datarep));
}

COUNTED_ENTRY(MPI_Pack_size, MPI_Pack_size_c, count_type incount, MPI_Datatype datatype, MPI_Comm comm,
              count_type *size)
{
    MPI_Count bytes;
    if (!FIND_COMM(comm) || !packed_size(incount, datatype, false, &bytes))
        return RAISE(comm);
    return CHECKED(comm, SET_COUNT_OUTPUT(size, bytes));
}

COUNTED_ENTRY(MPI_Pack, MPI_Pack_c, const void *inbuf, count_type incount, MPI_Datatype datatype,
              void *outbuf, count_type outsize, count_type *position, MPI_Comm comm)
{
    struct data data;
    if (!FIND_COMM(comm) || !FIND_DATA(&data, inbuf, incount, datatype) || !NOT_NULL(position) ||
        !holds(outbuf, outsize, *position, (MPI_Count)data.bytes))
        return RAISE(comm);
    pack(&data, add_offset(outbuf, *position));
    *position += (count_type)data.bytes;
    return MPI_SUCCESS;
}

COUNTED_ENTRY(MPI_Unpack, MPI_Unpack_c, const void *inbuf, count_type insize, count_type *position,
              void *outbuf, count_type outcount, MPI_Datatype datatype, MPI_Comm comm)
{
    struct data data;
    if (!FIND_COMM(comm) || !FIND_DATA(&data, outbuf, outcount, datatype) || !NOT_NULL(position) ||
        !holds(inbuf, insize, *position, (MPI_Count)data.bytes))
        return RAISE(comm);
    unpack(&data, add_offset(inbuf, *position));
    *position += (count_type)data.bytes;
    return MPI_SUCCESS;
}

COUNTED_ENTRY(MPI_Pack_external_size, MPI_Pack_external_size_c, const char *datarep, count_type incount,
              MPI_Datatype datatype, bytes_type *size)
{
    MPI_Count bytes;
    if (!is_external32(datarep) || !packed_size(incount, datatype, true, &bytes) || !NOT_NULL(size))
        return RAISE(NO_COMM);
    *size = bytes;
    return MPI_SUCCESS;
}

COUNTED_ENTRY(MPI_Pack_external, MPI_Pack_external_c, const char *datarep, const void *inbuf,
              count_type incount, MPI_Datatype datatype, void *outbuf, bytes_type outsize,
              bytes_type *position)
{
    struct data data;
    MPI_Count bytes;
    if (!is_external32(datarep) || !FIND_DATA(&data, inbuf, incount, datatype) || !NOT_NULL(position) ||
        !packed_size(incount, datatype, true, &bytes) || !holds(outbuf, outsize, *position, bytes))
        return RAISE(NO_COMM);
    if (!rcoll_mpi_pack_external(&data, add_offset(outbuf, *position)))
        return RAISE(NO_COMM);
    *position += bytes;
    return MPI_SUCCESS;
}

COUNTED_ENTRY(MPI_Unpack_external, MPI_Unpack_external_c, const char datarep[], const void *inbuf,
              bytes_type insize, bytes_type *position, void *outbuf, count_type outcount,
              MPI_Datatype datatype)
{
    struct data data;
    MPI_Count bytes;
    if (!is_external32(datarep) || !FIND_DATA(&data, outbuf, outcount, datatype) || !NOT_NULL(position) ||
        !packed_size(outcount, datatype, true, &bytes) || !holds(inbuf, insize, *position, bytes))
        return RAISE(NO_COMM);
    if (!rcoll_mpi_unpack_external(&data, add_offset(inbuf, *position), bytes))
        return RAISE(NO_COMM);
    *position += bytes;
    return MPI_SUCCESS;
}
