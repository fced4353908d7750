/* What MPI_Status keeps in its private integers. */
#pragma once

#include "api/mpi/core/comm.h"

#include <string.h>

enum { STATUS_BYTES = 0 /* and 1 */, STATUS_CANCELLED = 2 };

_Static_assert(sizeof(MPI_Count) == (STATUS_CANCELLED - STATUS_BYTES) * sizeof(int),
               "the length takes two integers");

static inline MPI_Count status_bytes(const MPI_Status *status)
{
    MPI_Count bytes;
    memcpy(&bytes, &status->MPI_internal[STATUS_BYTES], sizeof bytes);
    return bytes;
}

static inline void set_status_bytes(MPI_Status *status, MPI_Count bytes)
{
    memcpy(&status->MPI_internal[STATUS_BYTES], &bytes, sizeof bytes);
}

/* These accept MPI_STATUS_IGNORE. As the standard says, they leave MPI_ERROR alone, except in an empty
 * status. */
static inline void set_status(MPI_Status *status, int source, int tag, size_t bytes, bool cancelled)
{
    if (!status)
        return;
    status->MPI_SOURCE = source;
    status->MPI_TAG = tag;
    set_status_bytes(status, (MPI_Count)bytes);
    status->MPI_internal[STATUS_CANCELLED] = cancelled;
}

static inline void set_no_message(MPI_Status *status, int source)
{
    set_status(status, source, MPI_ANY_TAG, 0, false);
}

static inline void set_empty_status(MPI_Status *status)
{
    set_no_message(status, MPI_ANY_SOURCE);
    if (status)
        status->MPI_ERROR = MPI_SUCCESS;
}

static inline void set_received(MPI_Status *status, const struct comm *comm, const rcoll_status *received)
{
    set_status(status, received->source - comm->first_peer, received->tag, received->bytes,
               received->cancelled);
}
