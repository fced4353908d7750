#include "api/mpi/p2p/buffered.h"

#include <pthread.h>
#include <stdlib.h>

struct send_buffer {
    void *address;
    MPI_Count size, used;
    size_t count;
    rcoll_request **sends; /* in flight */
    struct copy {
        MPI_Count bytes;
        uint64_t number;
    } * copies;
};

static struct send_buffer *process_buffer;
/* Not the layer's own lock, which the hooks of a completing send may take. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void lock(void)
{
    if (rcoll_mpi_threaded)
        pthread_mutex_lock(&mutex);
}

static void unlock(void)
{
    if (rcoll_mpi_threaded)
        pthread_mutex_unlock(&mutex);
}

struct send_buffer **rcoll_mpi_process_buffer(void)
{
    return &process_buffer;
}

bool rcoll_mpi_buffer_attach(struct send_buffer **slot, void *address, MPI_Count size)
{
    bool automatic = address == MPI_BUFFER_AUTOMATIC;
    struct send_buffer *buffer;
    if (!rcoll_mpi_is_running() || !(automatic || NOT_NEGATIVE(MPI_ERR_ARG, size)) ||
        !(address || size == 0 || FAIL(MPI_ERR_BUFFER, "buffer is NULL")) ||
        !(!*slot || FAIL(MPI_ERR_BUFFER, "a buffer is attached already")))
        return false;
    buffer = rcoll_mpi_allocate(1, sizeof *buffer);
    if (!buffer)
        return false;
    *buffer = (struct send_buffer){.address = address, .size = automatic ? 0 : size};
    lock();
    *slot = buffer;
    unlock();
    return true;
}

/* Forgets the sends that have finished. */
static bool reap(struct send_buffer *buffer)
{
    bool succeeded = native_ok(rcoll_progress());
    size_t kept = 0;
    for (size_t i = 0; i < buffer->count; i++) {
        bool done = true;
        rcoll_peek(buffer->sends[i], &done, NULL);
        if (done) {
            succeeded &= native_ok(rcoll_wait(&buffer->sends[i], NULL));
            buffer->used -= buffer->copies[i].bytes;
        } else {
            buffer->sends[kept] = buffer->sends[i];
            buffer->copies[kept++] = buffer->copies[i];
        }
    }
    buffer->count = kept;
    return succeeded;
}

static bool make_room(struct send_buffer *buffer, MPI_Count bytes)
{
    if (!buffer)
        return FAIL(MPI_ERR_BUFFER, "no buffer is attached; call MPI_Buffer_attach first");
    bool limited = buffer->address != MPI_BUFFER_AUTOMATIC;
    /* Look for finished sends only when the lists would grow, or a long backlog would take quadratic time. */
    bool full = !(buffer->count & (buffer->count - 1)) || (limited && bytes > buffer->size - buffer->used);
    if (full && !reap(buffer))
        return false;
    if (limited && bytes > buffer->size - buffer->used)
        return FAIL(MPI_ERR_BUFFER,
                    "the message has %lld bytes, but only %lld of the attached buffer's %lld are free",
                    (long long)bytes, (long long)(buffer->size - buffer->used), (long long)buffer->size);
    /* NOLINTNEXTLINE(bugprone-sizeof-expression): it is an array of pointers. */
    return GROW(buffer->sends, buffer->count) && GROW(buffer->copies, buffer->count);
}

bool rcoll_mpi_isend_copy(const struct transfer *transfer, rcoll_request **native)
{
    struct staging_buffer *staging = NULL;
    void *copy = rcoll_mpi_staging_add(&staging, &transfer->data, READ);
    if (!copy)
        return false;
    rcoll_mpi_staging_pack(staging);
    int result = rcoll_isend(copy, transfer->data.bytes, RCOLL_BYTE, transfer->peer, transfer->tag,
                             transfer->comm->native, native);
    return rcoll_mpi_staging_attach(staging, result, native);
}

static struct send_buffer *buffer_for(const struct comm *comm)
{
    if (comm->buffer)
        return comm->buffer;
    return comm->session && comm->session->buffer ? comm->session->buffer : process_buffer;
}

bool rcoll_mpi_send_buffered(const struct transfer *transfer, uint64_t *number)
{
    static uint64_t copies_made;
    MPI_Count bytes = (MPI_Count)transfer->data.bytes;
    lock();
    struct send_buffer *buffer = buffer_for(transfer->comm);
    bool sent = make_room(buffer, bytes);
    if (sent)
        sent = rcoll_mpi_isend_copy(transfer, &buffer->sends[buffer->count]);
    if (sent) {
        *number = ++copies_made;
        buffer->copies[buffer->count++] = (struct copy){bytes, copies_made};
        buffer->used += bytes;
    }
    unlock();
    return sent;
}

void rcoll_mpi_buffer_give_back(struct request *request)
{
    lock();
    struct send_buffer *buffer = buffer_for(request->comm);
    for (size_t i = 0; buffer && i < buffer->count; i++) {
        if (buffer->copies[i].number != request->buffered_number)
            continue;
        add_native(request, buffer->sends[i]);
        buffer->used -= buffer->copies[i].bytes;
        buffer->sends[i] = buffer->sends[--buffer->count];
        buffer->copies[i] = buffer->copies[buffer->count];
    }
    unlock();
}

/* Hands the sends in flight to a new request. */
static bool post_flush(struct send_buffer *const *slot, struct comm *comm, MPI_Request *request)
{
    if (!NOT_NULL(request) || !rcoll_mpi_is_running())
        return false;
    struct request *made = rcoll_mpi_request_new(comm, false, EMPTY_STATUS);
    if (!made)
        return false;
    lock();
    struct send_buffer *buffer = *slot;
    if (buffer && buffer->count) {
        made->natives = buffer->sends;
        made->native_count = buffer->count;
        buffer->sends = NULL;
        buffer->count = 0;
        buffer->used = 0;
    }
    unlock();
    *request = (MPI_Request)made;
    return true;
}

static bool flush(struct send_buffer *const *slot)
{
    MPI_Request request;
    if (!post_flush(slot, &rcoll_mpi_self, &request))
        return false;
    return rcoll_mpi_request_wait((struct request *)request, MPI_STATUS_IGNORE, NULL);
}

bool rcoll_mpi_buffer_detach(struct send_buffer **slot, void **address, MPI_Count *size)
{
    bool flushed = flush(slot);
    lock();
    struct send_buffer *buffer = *slot;
    *slot = NULL;
    unlock();
    *address = buffer ? buffer->address : NULL;
    *size = buffer ? buffer->size : 0;
    if (buffer) {
        free(buffer->sends);
        free(buffer->copies);
        free(buffer);
    }
    return flushed;
}

bool rcoll_mpi_buffer_close(struct send_buffer **slot)
{
    if (!*slot)
        return true;
    return rcoll_mpi_buffer_detach(slot, &(void *){NULL}, &(MPI_Count){0});
}

ENTRY(MPI_Buffer_flush, void)
{
    return CHECKED(NO_COMM, flush(&process_buffer));
}

ENTRY(MPI_Comm_flush_buffer, MPI_Comm comm)
{
    const struct comm *communicator = FIND_COMM(comm);
    if (!communicator)
        return RAISE(comm);
    return CHECKED(comm, flush(&communicator->buffer));
}

ENTRY(MPI_Buffer_iflush, MPI_Request *request)
{
    return CHECKED(NO_COMM, post_flush(&process_buffer, &rcoll_mpi_self, request));
}

ENTRY(MPI_Comm_iflush_buffer, MPI_Comm comm, MPI_Request *request)
{
    struct comm *communicator = FIND_COMM(comm);
    return CHECKED(comm, communicator && post_flush(&communicator->buffer, communicator, request));
}

ENTRY(MPI_Session_flush_buffer, MPI_Session session)
{
    const struct session *found = FIND_SESSION(session);
    if (!found)
        return RAISE(session);
    return CHECKED(session, flush(&found->buffer));
}

ENTRY(MPI_Session_iflush_buffer, MPI_Session session, MPI_Request *request)
{
    const struct session *found = FIND_SESSION(session);
    return CHECKED(session, found && post_flush(&found->buffer, &rcoll_mpi_self, request));
}
