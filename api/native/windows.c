/* Windows: making and freeing them together, puts, flushes and signals. */
#include "api/native/api.h"

#include "collectives/exec/submit.h"
#include "runtime/rma/window.h"

#include <inttypes.h>
#include <stdlib.h>

/* ---- Making and freeing ---- */

/* Gives every rank the error of the lowest that has one. Nobody passes before all have come. */
static int agree(rcoll_comm *comm, int result)
{
    char reason[RCOLL_MESSAGE_BYTES] = "";
    if (result < 0)
        snprintf(reason, sizeof reason, "%s", rcoll_error_message());
    struct {
        int32_t rank, code;
    } first = {result < 0 ? comm->rank : INT32_MAX, result};
    rcoll_call call = {.collective = RCOLL_ALLREDUCE,
                       .input = RCOLL_IN_PLACE,
                       .output = &first,
                       .bytes = sizeof first,
                       .op = RCOLL_MINLOC,
                       .type = RCOLL_INT32_LOC};
    int rc = rcoll_collective_submit(&call, RCOLL_LABEL_WINDOW_ALLOC, comm, RCOLL_BLOCKING, NULL);
    if (rc < 0 || first.code == RCOLL_OK)
        return rc;
    call =
        (rcoll_call){.collective = RCOLL_BCAST, .output = reason, .bytes = sizeof reason, .root = first.rank};
    rc = rcoll_collective_submit(&call, RCOLL_LABEL_WINDOW_ALLOC, comm, RCOLL_BLOCKING, NULL);
    return rc < 0 ? rc
                  : rcoll_fail(first.code, "cannot allocate the window of rank %d on %s: %s", first.rank,
                               rcoll_hostname(comm->context.members[first.rank]), reason);
}

/* `descriptors` has room for two for each rank. `result` is that of making this rank's own part. */
static int exchange_descriptors(rcoll_window *window, rcoll_comm *comm,
                                struct rcoll_window_descriptor *descriptors, int result)
{
    int ranks = comm->context.size;
    struct rcoll_window_descriptor *theirs = descriptors + ranks;
    window->mine->descriptor.context = rcoll_new_context_id();
    for (int rank = 0; rank < ranks; rank++)
        descriptors[rank] = rcoll_window_describe_for(window, window->targets[rank].peer);
    rcoll_call call = {
        .collective = RCOLL_ALLTOALL, .input = descriptors, .output = theirs, .bytes = sizeof *descriptors};
    int rc = rcoll_collective_submit(&call, RCOLL_LABEL_WINDOW_ALLOC, comm, RCOLL_BLOCKING, NULL);
    if (rc < 0)
        return rc;
    window->comm->context.id = theirs[0].context;
    rcoll_comm_id_known(window->comm);
    for (int rank = 0; rank < ranks && result == RCOLL_OK; rank++)
        result = rcoll_window_attach(&window->targets[rank], &theirs[rank]);
    return agree(comm, result);
}

static int allocate(size_t bytes, int signals, rcoll_comm *comm, rcoll_window **made)
{
    struct rcoll_window_descriptor *descriptors = calloc(2 * (size_t)comm->context.size, sizeof *descriptors);
    rcoll_window *window = descriptors ? rcoll_window_new(comm) : NULL;
    if (!window) {
        free(descriptors);
        rcoll_context_revoke(&comm->context, rcoll_out_of_memory());
        return RCOLL_ERR_MEMORY;
    }
    int rc =
        exchange_descriptors(window, comm, descriptors, rcoll_window_make_own_part(window, bytes, signals));
    free(descriptors);
    if (rc == RCOLL_OK)
        *made = window;
    else if (!comm->context.revoked) /* otherwise some rank may have passed, and be putting already */
        rcoll_window_destroy(window);
    return rc;
}

int rcoll_window_alloc(size_t bytes, int signals, rcoll_comm *comm, void **memory, rcoll_window **window)
{
    int rc = rcoll_check_comm(comm);
    if (rc == RCOLL_OK)
        rc = rcoll_check_given((void *)memory, "memory");
    if (rc == RCOLL_OK)
        rc = rcoll_check_given((void *)window, "window");
    if (rc < 0)
        return rc;
    rcoll_enter();
    rc = allocate(bytes, signals, comm, window);
    if (rc == RCOLL_OK)
        *memory = (*window)->mine->memory;
    return rcoll_leave(rc);
}

int rcoll_window_free(rcoll_window *window)
{
    int rc = window ? rcoll_check_handle(window, "window") : RCOLL_OK;
    if (!window || rc < 0)
        return rc;
    rcoll_enter();
    /* A notification must have been handled before another window gets its number. Only the reply to a flush
     * by message proves that. */
    int ranks = window->comm->context.size;
    for (int rank = 0; rank < ranks; rank++)
        window->targets[rank].posted |= window->targets[rank].notified;
    rc = rcoll_window_flush(window, 0, ranks);
    if (rc == RCOLL_OK)
        rc = rcoll_collective_submit(&(rcoll_call){.collective = RCOLL_BARRIER}, RCOLL_LABEL_WINDOW_FREE,
                                     window->comm, RCOLL_BLOCKING, NULL);
    /* After a failure, puts may still be on their way here, so the memory stays until finalize. */
    if (rc == RCOLL_OK)
        rcoll_window_destroy(window);
    return rcoll_leave(rc);
}

/* ---- Puts ---- */

static int check_signal(const struct rcoll_target *target, int signal)
{
    if (signal >= 0 && (uint64_t)signal < target->descriptor.signals)
        return RCOLL_OK;
    return rcoll_fail(RCOLL_ERR_ARGUMENT,
                      "the signal is %d, but rank %td's window has %" PRIu64 ", numbered from 0", signal,
                      target - target->window->targets, target->descriptor.signals);
}

static int check_put(const void *data, size_t bytes, int to, size_t offset, const rcoll_window *window)
{
    int rc = rcoll_check_handle(window, "window");
    if (rc == RCOLL_OK)
        rc = rcoll_check_rank(window->comm, "target", to);
    if (rc == RCOLL_OK && bytes > 0)
        rc = rcoll_check_given(data, "data");
    if (rc < 0)
        return rc;
    uint64_t room = window->targets[to].descriptor.bytes;
    if (offset > room || bytes > room - offset)
        return rcoll_fail(RCOLL_ERR_ARGUMENT,
                          "a put of %zu bytes at offset %zu does not fit the %" PRIu64
                          " bytes of rank %d's window",
                          bytes, offset, room, to);
    return RCOLL_OK;
}

/* `signal` is NULL for a put that has none. */
static int put(const void *data, size_t bytes, int to, size_t offset, const int *signal, bool blocking,
               rcoll_window *window)
{
    int rc = check_put(data, bytes, to, offset, window);
    if (rc == RCOLL_OK && signal)
        rc = check_signal(&window->targets[to], *signal);
    if (rc < 0)
        return rc;
    rcoll_enter();
    rc = rcoll_window_put(window, data, bytes, to, offset, signal ? *signal : RCOLL_NO_SIGNAL, blocking);
    return rcoll_progress_and_leave(rc);
}

int rcoll_put(const void *data, size_t bytes, int to, size_t offset, rcoll_window *window)
{
    return put(data, bytes, to, offset, NULL, true, window);
}

int rcoll_put_async(const void *data, size_t bytes, int to, size_t offset, rcoll_window *window)
{
    return put(data, bytes, to, offset, NULL, false, window);
}

int rcoll_put_signal(const void *data, size_t bytes, int to, size_t offset, int signal, rcoll_window *window)
{
    return put(data, bytes, to, offset, &signal, true, window);
}

int rcoll_put_signal_async(const void *data, size_t bytes, int to, size_t offset, int signal,
                           rcoll_window *window)
{
    return put(data, bytes, to, offset, &signal, false, window);
}

/* ---- Flushes ---- */

static int flush(rcoll_window *window, int first, int end, int peer)
{
    rcoll_enter();
    struct rcoll_event *event = rcoll_call_begin(
        rcoll_call_on(&window->comm->context, RCOLL_CALL_FLUSH, 0, 0, peer), RCOLL_EVENT_CALL);
    /* With nothing to wait for, this is the only chance to notice that a target on this host has died. */
    if (window->fragments == 0)
        rcoll_poll();
    int rc = rcoll_window_flush(window, first, end);
    rcoll_event_end(event);
    return rcoll_leave(rc);
}

int rcoll_flush(int to, rcoll_window *window)
{
    int rc = rcoll_check_handle(window, "window");
    if (rc == RCOLL_OK)
        rc = rcoll_check_rank(window->comm, "target", to);
    if (rc < 0)
        return rc;
    return flush(window, to, to + 1, window->targets[to].peer);
}

int rcoll_flush_all(rcoll_window *window)
{
    int rc = rcoll_check_handle(window, "window");
    return rc < 0 ? rc : flush(window, 0, window->comm->context.size, RCOLL_NOBODY);
}

/* ---- Signals ---- */

static int check_own_signal(const rcoll_window *window, int signal)
{
    int rc = rcoll_check_handle(window, "window");
    return rc < 0 ? rc : check_signal(window->mine, signal);
}

int rcoll_signal_wait(int signal, uint64_t at_least, rcoll_window *window, uint64_t *count)
{
    int rc = check_own_signal(window, signal);
    if (rc < 0)
        return rc;
    rcoll_enter();
    return rcoll_progress_and_leave(
        rcoll_window_await_signal(window, signal, at_least, count ? count : &(uint64_t){0}));
}

int rcoll_signal_test(int signal, uint64_t at_least, rcoll_window *window, bool *reached, uint64_t *count)
{
    int rc = check_own_signal(window, signal);
    if (rc == RCOLL_OK)
        rc = rcoll_check_given(reached, "reached");
    if (rc < 0)
        return rc;
    uint64_t value;
    rcoll_enter();
    rc = rcoll_window_test_signal(window, signal, at_least, &value);
    *reached = value >= at_least;
    if (count)
        *count = value;
    return rcoll_leave(rc);
}
