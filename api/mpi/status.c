#include "api/mpi/status.h"

#define FIELD_CALLS(name, field)                                                 \
    ENTRY(Status_get_##name, const MPI_Status *status, int *value)               \
    {                                                                            \
        return OUTCOME(NO_COMM, GIVEN(status) && ANSWER(value, status->field));  \
    }                                                                            \
    ENTRY(Status_set_##name, MPI_Status *status, int value)                      \
    {                                                                            \
        return OUTCOME(NO_COMM, GIVEN(status) && ANSWER(&status->field, value)); \
    }

FIELD_CALLS(source, MPI_SOURCE)
FIELD_CALLS(tag, MPI_TAG)
FIELD_CALLS(error, MPI_ERROR)

ENTRY(Test_cancelled, const MPI_Status *status, int *flag)
{
    return OUTCOME(NO_COMM, GIVEN(status) && ANSWER(flag, status->MPI_internal[STATUS_CANCELLED] != 0));
}

ENTRY(Status_set_cancelled, MPI_Status *status, int flag)
{
    return OUTCOME(NO_COMM, GIVEN(status) && ANSWER(&status->MPI_internal[STATUS_CANCELLED], flag));
}
