/* Messages between two ranks, once their arguments are checked. */
#pragma once

#include "api/mpi/datatype/data.h"
#include "api/mpi/p2p/request.h"

struct transfer {
    struct comm *comm;
    struct data data;
    int peer; /* a native rank, MPI_ANY_SOURCE or MPI_PROC_NULL */
    int tag;
};

/* NOLINTNEXTLINE(misc-redundant-expression): that they are equal is the point. */
_Static_assert(MPI_ANY_SOURCE == RCOLL_ANY_SOURCE && MPI_ANY_TAG == RCOLL_ANY_TAG,
               "wildcards pass straight through");

/* Starts to receive what a matched probe took. */
bool rcoll_mpi_receive_matched(const struct data *data, MPI_Message *message, MPI_Request *request);
/* The communicator whose handler takes a message's errors. */
MPI_Comm rcoll_mpi_message_comm(const MPI_Message *message);

ALWAYS_INLINE bool check_envelope(struct transfer *transfer, int rank, const char *rank_name, int tag,
                                  const char *tag_name, bool receiving)
{
    const struct comm *comm = transfer->comm;
    if ((unsigned)rank < (unsigned)comm->peers)
        transfer->peer = comm->first_peer + rank;
    else if (rank == MPI_PROC_NULL || (receiving && rank == MPI_ANY_SOURCE))
        transfer->peer = rank;
    else
        return FAIL(MPI_ERR_RANK, "%s is %d, but must be from 0 to %d%s or MPI_PROC_NULL", rank_name, rank,
                    comm->peers - 1, receiving ? ", MPI_ANY_SOURCE" : "");
    transfer->tag = tag;
    return (receiving && tag == MPI_ANY_TAG) || check_not_negative(MPI_ERR_TAG, tag, tag_name);
}

#define FIND_ENVELOPE(transfer, rank, tag, handle, receiving) \
    (((transfer)->comm = FIND_COMM(handle)) && check_envelope(transfer, rank, #rank, tag, #tag, receiving))
