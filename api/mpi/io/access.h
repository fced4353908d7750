/* What all the calls that read or write share. */
#pragma once

#include "api/mpi/io/file.h"

/* Without AT_OFFSET or AT_SHARED, a call uses the individual pointer. */
enum access_flags {
    READS = 1 << 0,
    WRITES = 1 << 1,
    AT_OFFSET = 1 << 2,
    AT_SHARED = 1 << 3,
    COLLECTIVE = 1 << 4,
    NONBLOCKING = 1 << 5,
    SPLIT = 1 << 6,
};

/* A call's arguments, in the standard's order. */
struct access_call {
    MPI_File fh;
    MPI_Offset offset;
    const void *buf;
    MPI_Count count;
    MPI_Datatype datatype;
    MPI_Status *status;
    MPI_Request *request;
};

/* These return what the MPI function does. */
int rcoll_mpi_file_access(const char *name, int flags, const struct access_call *call);
int rcoll_mpi_file_end_split(const char *name, int flags, MPI_File fh, MPI_Status *status);
