#include "api/mpi/core/status.h"

ENTRY(MPI_Status_get_source, const MPI_Status *status, int *source)
{
    if (!NOT_NULL(status))
        return RAISE(NO_COMM);
    return CHECKED(NO_COMM, SET_OUTPUT(source, status->MPI_SOURCE));
}

ENTRY(MPI_Status_set_source, MPI_Status *status, int source)
{
    if (!NOT_NULL(status))
        return RAISE(NO_COMM);
    status->MPI_SOURCE = source;
    return MPI_SUCCESS;
}

ENTRY(MPI_Status_get_tag, const MPI_Status *status, int *tag)
{
    if (!NOT_NULL(status))
        return RAISE(NO_COMM);
    return CHECKED(NO_COMM, SET_OUTPUT(tag, status->MPI_TAG));
}

ENTRY(MPI_Status_set_tag, MPI_Status *status, int tag)
{
    if (!NOT_NULL(status))
        return RAISE(NO_COMM);
    status->MPI_TAG = tag;
    return MPI_SUCCESS;
}

ENTRY(MPI_Status_get_error, const MPI_Status *status, int *err)
{
    if (!NOT_NULL(status))
        return RAISE(NO_COMM);
    return CHECKED(NO_COMM, SET_OUTPUT(err, status->MPI_ERROR));
}

ENTRY(MPI_Status_set_error, MPI_Status *status, int err)
{
    if (!NOT_NULL(status))
        return RAISE(NO_COMM);
    status->MPI_ERROR = err;
    return MPI_SUCCESS;
}

ENTRY(MPI_Test_cancelled, const MPI_Status *status, int *flag)
{
    if (!NOT_NULL(status))
        return RAISE(NO_COMM);
    return CHECKED(NO_COMM, SET_OUTPUT(flag, status->MPI_internal[STATUS_CANCELLED] != 0));
}

ENTRY(MPI_Status_set_cancelled, MPI_Status *status, int flag)
{
    if (!NOT_NULL(status))
        return RAISE(NO_COMM);
    status->MPI_internal[STATUS_CANCELLED] = flag;
    return MPI_SUCCESS;
}
