/* The object behind an MPI_Request. It is complete when all of its native requests are. */
#pragma once

#include "api/mpi/core/status.h"

/* What the status says when the request completes. */
enum status_kind {
    EMPTY_STATUS,
    SEND_STATUS, /* only whether it was cancelled */
    PROC_NULL_STATUS,
    RECEIVE_STATUS, /* that of the last native request */
    TASK_STATUS,    /* the request is the start of a struct task */
};

enum storage {
    /* Nearly every request has exactly one native request, and lives in that one's rcoll_request_room. */
    EMBEDDED,
    /* A buffered send has no native request, MPI_Isendrecv up to two, and a flush as many as it waits for. */
    ON_HEAP,
    /* Messages to and from MPI_PROC_NULL are complete at once, so they share a request unless persistent. */
    SHARED,
};

struct request {
    struct object object;
    bool persistent, active;
    enum storage storage;
    enum status_kind status_kind;
    struct comm *comm; /* holds a reference */
    size_t native_count;
    rcoll_request **natives; /* inline_natives, except in a flush */
    rcoll_request *inline_natives[2];
    struct transfer *buffered; /* what a persistent buffered send copies at each start */
    uint64_t buffered_number;  /* identifies a buffered send's latest copy, or is 0 */
};

_Static_assert(sizeof(struct request) <= RCOLL_REQUEST_ROOM, "a request must fit in a native one");

#pragma GCC visibility push(hidden)
extern struct request rcoll_mpi_proc_null_send, rcoll_mpi_proc_null_receive;
#pragma GCC visibility pop

/* A request on the heap, with no native request so far. */
struct request *rcoll_mpi_request_new(struct comm *comm, bool persistent, enum status_kind status_kind);
/* Native requests that are still running finish in the background. */
void rcoll_mpi_request_delete(struct request *request);
/* Waits for an active request, and then deletes it unless it is persistent. If it fails, note_failure
 * applies. */
bool rcoll_mpi_request_wait(struct request *request, MPI_Status *status, struct object **failed);
/* Raises the thread's error on what note_failure has kept, or else on NO_COMM, and gives up the reference. */
int rcoll_mpi_raise_failure(struct object *failed, const char *call);

/* Keeps a reference to the communicator or task of the first request that fails, as its handler gets the
 * error. `failed` may be NULL. */
static inline void note_failure(struct object *owner, struct object **failed)
{
    if (!failed || *failed)
        return;
    hold(owner);
    *failed = owner;
}

/* With threads, counting costs a locked instruction. The predefined communicators outlive every request. */
static inline bool is_counted(const struct comm *comm)
{
    return comm != &rcoll_mpi_world && comm != &rcoll_mpi_self;
}

static inline void release_request_comm(struct comm *comm)
{
    if (is_counted(comm))
        release_comm(comm);
}

static inline void init_request(struct request *request, enum storage storage, struct comm *comm,
                                bool persistent, enum status_kind status_kind)
{
    request->object = (struct object){.kind = KIND_REQUEST};
    request->persistent = persistent;
    request->active = !persistent;
    request->storage = storage;
    request->status_kind = status_kind;
    request->comm = comm;
    request->native_count = 0;
    request->natives = request->inline_natives;
    request->buffered = NULL;
    request->buffered_number = 0;
    if (is_counted(comm))
        hold(&comm->object);
}

static inline void add_native(struct request *request, rcoll_request *native)
{
    request->natives[request->native_count++] = native;
}

/* Makes the MPI request inside its one native request, which it then owns. */
ALWAYS_INLINE MPI_Request embed_request(rcoll_request *native, struct comm *comm, bool persistent,
                                        enum status_kind status_kind)
{
    struct request *request = rcoll_request_room(native);
    init_request(request, EMBEDDED, comm, persistent, status_kind);
    add_native(request, native);
    return (MPI_Request)request;
}

/* Gives a request on the heap to the program if it `started`, and otherwise deletes it. */
static inline bool publish_request(struct request *request, bool started, MPI_Request *handle)
{
    if (!started)
        rcoll_mpi_request_delete(request);
    *handle = started ? (MPI_Request)request : MPI_REQUEST_NULL;
    return started;
}

/* `shared` is rcoll_mpi_proc_null_send or _receive. */
static inline bool post_to_proc_null(struct request *shared, struct comm *comm, rcoll_form form,
                                     MPI_Request *handle)
{
    struct request *request = shared;
    if (form == RCOLL_PERSISTENT)
        request = rcoll_mpi_request_new(comm, true, shared->status_kind);
    if (request)
        *handle = (MPI_Request)request;
    return request != NULL;
}

static inline struct request *find_request(MPI_Request handle)
{
    return find_object(KIND_REQUEST, handle, "request");
}

static inline void set_request_status(MPI_Status *status, enum status_kind kind, const struct comm *comm,
                                      const rcoll_status *native)
{
    if (kind == RECEIVE_STATUS)
        set_received(status, comm, native);
    else if (kind == SEND_STATUS)
        set_status(status, MPI_ANY_SOURCE, MPI_ANY_TAG, 0, native->cancelled);
    else
        set_no_message(status, kind == PROC_NULL_STATUS ? MPI_PROC_NULL : MPI_ANY_SOURCE);
}
