/* The calls that read and write. They differ only in their flags. */
#include "api/mpi/core/counts.h"
#include "api/mpi/io/access.h"

#define ACCESS(flags, ...) \
    rcoll_mpi_file_access( \
        CALL_NAME, flags,  \
        &(struct access_call){.fh = fh, .buf = buf, .count = count, .datatype = datatype, __VA_ARGS__})

/* ---- Explicit offsets ---- */

COUNTED_ENTRY(MPI_File_read_at, MPI_File_read_at_c, MPI_File fh, MPI_Offset offset, void *buf,
              count_type count, MPI_Datatype datatype, MPI_Status *status)
{
    return ACCESS(READS | AT_OFFSET, .offset = offset, .status = status);
}

COUNTED_ENTRY(MPI_File_write_at, MPI_File_write_at_c, MPI_File fh, MPI_Offset offset, const void *buf,
              count_type count, MPI_Datatype datatype, MPI_Status *status)
{
    return ACCESS(WRITES | AT_OFFSET, .offset = offset, .status = status);
}

COUNTED_ENTRY(MPI_File_read_at_all, MPI_File_read_at_all_c, MPI_File fh, MPI_Offset offset, void *buf,
              count_type count, MPI_Datatype datatype, MPI_Status *status)
{
    return ACCESS(READS | AT_OFFSET | COLLECTIVE, .offset = offset, .status = status);
}

COUNTED_ENTRY(MPI_File_write_at_all, MPI_File_write_at_all_c, MPI_File fh, MPI_Offset offset, const void *buf,
              count_type count, MPI_Datatype datatype, MPI_Status *status)
{
    return ACCESS(WRITES | AT_OFFSET | COLLECTIVE, .offset = offset, .status = status);
}

COUNTED_ENTRY(MPI_File_iread_at, MPI_File_iread_at_c, MPI_File fh, MPI_Offset offset, void *buf,
              count_type count, MPI_Datatype datatype, MPI_Request *request)
{
    return ACCESS(READS | AT_OFFSET | NONBLOCKING, .offset = offset, .request = request);
}

COUNTED_ENTRY(MPI_File_iwrite_at, MPI_File_iwrite_at_c, MPI_File fh, MPI_Offset offset, const void *buf,
              count_type count, MPI_Datatype datatype, MPI_Request *request)
{
    return ACCESS(WRITES | AT_OFFSET | NONBLOCKING, .offset = offset, .request = request);
}

COUNTED_ENTRY(MPI_File_iread_at_all, MPI_File_iread_at_all_c, MPI_File fh, MPI_Offset offset, void *buf,
              count_type count, MPI_Datatype datatype, MPI_Request *request)
{
    return ACCESS(READS | AT_OFFSET | COLLECTIVE | NONBLOCKING, .offset = offset, .request = request);
}

COUNTED_ENTRY(MPI_File_iwrite_at_all, MPI_File_iwrite_at_all_c, MPI_File fh, MPI_Offset offset,
              const void *buf, count_type count, MPI_Datatype datatype, MPI_Request *request)
{
    return ACCESS(WRITES | AT_OFFSET | COLLECTIVE | NONBLOCKING, .offset = offset, .request = request);
}

COUNTED_ENTRY(MPI_File_read_at_all_begin, MPI_File_read_at_all_begin_c, MPI_File fh, MPI_Offset offset,
              void *buf, count_type count, MPI_Datatype datatype)
{
    return ACCESS(READS | AT_OFFSET | COLLECTIVE | SPLIT, .offset = offset);
}

COUNTED_ENTRY(MPI_File_write_at_all_begin, MPI_File_write_at_all_begin_c, MPI_File fh, MPI_Offset offset,
              const void *buf, count_type count, MPI_Datatype datatype)
{
    return ACCESS(WRITES | AT_OFFSET | COLLECTIVE | SPLIT, .offset = offset);
}

/* ---- The individual pointer ---- */

COUNTED_ENTRY(MPI_File_read, MPI_File_read_c, MPI_File fh, void *buf, count_type count, MPI_Datatype datatype,
              MPI_Status *status)
{
    return ACCESS(READS, .status = status);
}

COUNTED_ENTRY(MPI_File_write, MPI_File_write_c, MPI_File fh, const void *buf, count_type count,
              MPI_Datatype datatype, MPI_Status *status)
{
    return ACCESS(WRITES, .status = status);
}

COUNTED_ENTRY(MPI_File_read_all, MPI_File_read_all_c, MPI_File fh, void *buf, count_type count,
              MPI_Datatype datatype, MPI_Status *status)
{
    return ACCESS(READS | COLLECTIVE, .status = status);
}

COUNTED_ENTRY(MPI_File_write_all, MPI_File_write_all_c, MPI_File fh, const void *buf, count_type count,
              MPI_Datatype datatype, MPI_Status *status)
{
    return ACCESS(WRITES | COLLECTIVE, .status = status);
}

COUNTED_ENTRY(MPI_File_iread, MPI_File_iread_c, MPI_File fh, void *buf, count_type count,
              MPI_Datatype datatype, MPI_Request *request)
{
    return ACCESS(READS | NONBLOCKING, .request = request);
}

COUNTED_ENTRY(MPI_File_iwrite, MPI_File_iwrite_c, MPI_File fh, const void *buf, count_type count,
              MPI_Datatype datatype, MPI_Request *request)
{
    return ACCESS(WRITES | NONBLOCKING, .request = request);
}

COUNTED_ENTRY(MPI_File_iread_all, MPI_File_iread_all_c, MPI_File fh, void *buf, count_type count,
              MPI_Datatype datatype, MPI_Request *request)
{
    return ACCESS(READS | COLLECTIVE | NONBLOCKING, .request = request);
}

COUNTED_ENTRY(MPI_File_iwrite_all, MPI_File_iwrite_all_c, MPI_File fh, const void *buf, count_type count,
              MPI_Datatype datatype, MPI_Request *request)
{
    return ACCESS(WRITES | COLLECTIVE | NONBLOCKING, .request = request);
}

COUNTED_ENTRY(MPI_File_read_all_begin, MPI_File_read_all_begin_c, MPI_File fh, void *buf, count_type count,
              MPI_Datatype datatype)
{
    return ACCESS(READS | COLLECTIVE | SPLIT);
}

COUNTED_ENTRY(MPI_File_write_all_begin, MPI_File_write_all_begin_c, MPI_File fh, const void *buf,
              count_type count, MPI_Datatype datatype)
{
    return ACCESS(WRITES | COLLECTIVE | SPLIT);
}

/* ---- The shared pointer ---- */

COUNTED_ENTRY(MPI_File_read_shared, MPI_File_read_shared_c, MPI_File fh, void *buf, count_type count,
              MPI_Datatype datatype, MPI_Status *status)
{
    return ACCESS(READS | AT_SHARED, .status = status);
}

COUNTED_ENTRY(MPI_File_write_shared, MPI_File_write_shared_c, MPI_File fh, const void *buf, count_type count,
              MPI_Datatype datatype, MPI_Status *status)
{
    return ACCESS(WRITES | AT_SHARED, .status = status);
}

COUNTED_ENTRY(MPI_File_read_ordered, MPI_File_read_ordered_c, MPI_File fh, void *buf, count_type count,
              MPI_Datatype datatype, MPI_Status *status)
{
    return ACCESS(READS | AT_SHARED | COLLECTIVE, .status = status);
}

COUNTED_ENTRY(MPI_File_write_ordered, MPI_File_write_ordered_c, MPI_File fh, const void *buf,
              count_type count, MPI_Datatype datatype, MPI_Status *status)
{
    return ACCESS(WRITES | AT_SHARED | COLLECTIVE, .status = status);
}

COUNTED_ENTRY(MPI_File_iread_shared, MPI_File_iread_shared_c, MPI_File fh, void *buf, count_type count,
              MPI_Datatype datatype, MPI_Request *request)
{
    return ACCESS(READS | AT_SHARED | NONBLOCKING, .request = request);
}

COUNTED_ENTRY(MPI_File_iwrite_shared, MPI_File_iwrite_shared_c, MPI_File fh, const void *buf,
              count_type count, MPI_Datatype datatype, MPI_Request *request)
{
    return ACCESS(WRITES | AT_SHARED | NONBLOCKING, .request = request);
}

COUNTED_ENTRY(MPI_File_read_ordered_begin, MPI_File_read_ordered_begin_c, MPI_File fh, void *buf,
              count_type count, MPI_Datatype datatype)
{
    return ACCESS(READS | AT_SHARED | COLLECTIVE | SPLIT);
}

COUNTED_ENTRY(MPI_File_write_ordered_begin, MPI_File_write_ordered_begin_c, MPI_File fh, const void *buf,
              count_type count, MPI_Datatype datatype)
{
    return ACCESS(WRITES | AT_SHARED | COLLECTIVE | SPLIT);
}

/* ---- The ends of split collectives, which have no count ---- */

#if !LARGE_COUNTS_BUILD
ENTRY(MPI_File_read_at_all_end, MPI_File fh, void *buf, MPI_Status *status)
{
    (void)buf;
    return rcoll_mpi_file_end_split(CALL_NAME, READS | AT_OFFSET | COLLECTIVE | SPLIT, fh, status);
}

ENTRY(MPI_File_write_at_all_end, MPI_File fh, const void *buf, MPI_Status *status)
{
    (void)buf;
    return rcoll_mpi_file_end_split(CALL_NAME, WRITES | AT_OFFSET | COLLECTIVE | SPLIT, fh, status);
}

ENTRY(MPI_File_read_all_end, MPI_File fh, void *buf, MPI_Status *status)
{
    (void)buf;
    return rcoll_mpi_file_end_split(CALL_NAME, READS | COLLECTIVE | SPLIT, fh, status);
}

ENTRY(MPI_File_write_all_end, MPI_File fh, const void *buf, MPI_Status *status)
{
    (void)buf;
    return rcoll_mpi_file_end_split(CALL_NAME, WRITES | COLLECTIVE | SPLIT, fh, status);
}

ENTRY(MPI_File_read_ordered_end, MPI_File fh, void *buf, MPI_Status *status)
{
    (void)buf;
    return rcoll_mpi_file_end_split(CALL_NAME, READS | AT_SHARED | COLLECTIVE | SPLIT, fh, status);
}

ENTRY(MPI_File_write_ordered_end, MPI_File fh, const void *buf, MPI_Status *status)
{
    (void)buf;
    return rcoll_mpi_file_end_split(CALL_NAME, WRITES | AT_SHARED | COLLECTIVE | SPLIT, fh, status);
}
#endif
