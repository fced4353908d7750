/* A request is complete when all of its native requests are. Most have one; a message to
 * MPI_PROC_NULL has none, MPI_Isendrecv two, and a flush as many as it waits for. */
#pragma once

#include "api/mpi/core/status.h"

enum reply {
    REPLY_EMPTY,
    REPLY_SENT,
    REPLY_NO_PROCESS,
    REPLY_MESSAGE, /* the status is that of the last part */
};

struct request {
    struct object object;
    bool persistent, active;
    enum reply reply;
    struct comm *comm;
    size_t part_count;
    rcoll_request **parts, *few_parts[2];
    struct transfer *buffered; /* what a persistent buffered send copies at each start */
    uint64_t buffered_number;  /* of its latest copy, or 0 */
    struct request *next_spare;
};

struct request *rcoll_mpi_request_new(struct comm *comm, bool persistent);
/* Parts that are still running finish in the background. */
void rcoll_mpi_request_delete(struct request *request);
/* Waits for a request that the program never sees, and deletes it. */
bool rcoll_mpi_request_finish(struct request *request, MPI_Status *status);
/* Waits for an active request, and leaves it inactive. */
bool rcoll_mpi_request_wait(struct request *request, MPI_Status *status);
void rcoll_mpi_requests_stop(void);

static inline struct request *find_request(MPI_Request handle)
{
    return find_object(KIND_REQUEST, handle, "request");
}

static inline rcoll_request **next_part(struct request *request)
{
    return &request->parts[request->part_count++];
}

/* Gives the request to the program if it was `made` in full, and otherwise deletes it. */
static inline bool publish_request(struct request *request, bool made, MPI_Request *handle)
{
    if (!made)
        rcoll_mpi_request_delete(request);
    *handle = made ? (MPI_Request)request : MPI_REQUEST_NULL;
    return made;
}

/* `arrived` is the native status of the last part. */
static inline void set_reply(MPI_Status *status, const struct request *request, const rcoll_status *received)
{
    if (request->reply == REPLY_MESSAGE)
        set_received(status, request->comm, received);
    else if (request->reply == REPLY_SENT)
        set_status(status, MPI_ANY_SOURCE, MPI_ANY_TAG, 0, received->cancelled);
    else
        set_no_message(status, request->reply == REPLY_NO_PROCESS ? MPI_PROC_NULL : MPI_ANY_SOURCE);
}
