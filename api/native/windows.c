/* Windows: making and freeing them together, and their memory. */
#include "api/native/api.h"

#include "collectives/exec/submit.h"
#include "runtime/recovery/agree.h"
#include "runtime/rma/window.h"

#include <stdlib.h>

/* ---- Making and freeing ---- */

/* Gives every rank the error of the lowest rank that has one. It is also a barrier. */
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

static int exchange(rcoll_collective collective, const void *input, void *output, size_t bytes,
                    rcoll_comm *comm)
{
    rcoll_call call = {.collective = collective, .input = input, .output = output, .bytes = bytes};
    return rcoll_collective_submit(&call, RCOLL_LABEL_WINDOW_ALLOC, comm, RCOLL_BLOCKING, NULL);
}

/* What the ranks exchange, by rank. None of it is kept. */
struct exchanged {
    struct rcoll_part_offer *offers;
    uint64_t *places;
    struct rcoll_window_key *keys; /* those that this rank gives, and then those that it gets */
};

/* Where ranks connect on demand, each gets its key in answer to its first message instead. */
static int exchange_keys(rcoll_window *window, rcoll_comm *comm, const struct exchanged *exchanged)
{
    int ranks = comm->context.size;
    bool any = false;
    for (int rank = 0; rank < ranks; rank++)
        any |= exchanged->offers[rank].has_keys;
    if (!any)
        return RCOLL_OK;
    struct rcoll_window_key *keys = exchanged->keys;
    for (int rank = 0; rank < ranks; rank++)
        keys[rank] = rcoll_window_key_for(window, comm->context.members[rank]);
    int rc = exchange(RCOLL_ALLTOALL, keys, keys + ranks, sizeof *keys, comm);
    for (int rank = 0; rc == RCOLL_OK && rank < ranks; rank++)
        rcoll_window_take_key(window, rank, &keys[ranks + rank]);
    return rc;
}

/* A rank whose own step fails still takes part in each exchange, and the last one tells the others. */
static int set_up(rcoll_window *window, const void *memory, struct rcoll_part part, rcoll_comm *comm,
                  const struct exchanged *exchanged)
{
    struct rcoll_part_offer offer;
    int result = rcoll_window_offer(window, memory, part, &offer);
    int rc = exchange(RCOLL_ALLGATHER, &offer, exchanged->offers, sizeof offer, comm);
    if (rc < 0)
        return rc;
    window->comm->context.id = exchanged->offers[0].context;
    rcoll_comm_id_known(window->comm);
    uint64_t place = 0;
    if (result == RCOLL_OK)
        result = rcoll_window_claim(window, exchanged->offers, &place);
    rc = exchange(RCOLL_ALLGATHER, &place, exchanged->places, sizeof place, comm);
    if (rc == RCOLL_OK && result == RCOLL_OK)
        result = rcoll_window_map(window, exchanged->offers, exchanged->places);
    if (rc == RCOLL_OK)
        rc = exchange_keys(window, comm, exchanged);
    return rc < 0 ? rc : agree(comm, result);
}

/* After these errors a window is gone all the same, as rcoll.h promises. */
static bool is_survivable(int error)
{
    return rcoll_is_fault_tolerant() && (error == RCOLL_ERR_PEER || error == RCOLL_ERR_REVOKED);
}

/* Abandoning waits, and an error that comes up meanwhile must not replace the caller's message. */
static void abandon(rcoll_window *window, int error)
{
    char reason[RCOLL_MESSAGE_BYTES];
    snprintf(reason, sizeof reason, "%s", rcoll_error_message());
    rcoll_context_revoke(rcoll_window_context(window), error);
    rcoll_window_context(window)->reported = true;
    rcoll_window_abandon(window);
    rcoll_fail(error, "%s", reason);
}

static int make(rcoll_window_kind kind, void **memory, struct rcoll_part part, rcoll_comm *comm,
                rcoll_window **made)
{
    size_t ranks = (size_t)comm->context.size;
    struct exchanged exchanged = {calloc(ranks, sizeof *exchanged.offers),
                                  calloc(ranks, sizeof *exchanged.places),
                                  calloc(2 * ranks, sizeof *exchanged.keys)};
    rcoll_window *window =
        exchanged.offers && exchanged.places && exchanged.keys ? rcoll_window_new(comm, kind) : NULL;
    int rc = RCOLL_ERR_MEMORY;
    if (window) {
        rcoll_context_make_helper(&window->comm->context, NULL);
        rc = set_up(window, kind == RCOLL_WINDOW_GIVEN ? *memory : NULL, part, comm, &exchanged);
    } else {
        rcoll_context_revoke(&comm->context, rcoll_out_of_memory());
    }
    free(exchanged.offers);
    free(exchanged.places);
    free(exchanged.keys);
    if (rc == RCOLL_OK) {
        rcoll_window_made(window);
        *memory = window->mine->memory;
        *made = window;
        return RCOLL_OK;
    }
    if (!window)
        return rc;
    /* The call may have succeeded at another rank, which may be putting already. */
    bool may_be_in_use =
        comm->context.collectives_error && rcoll_window_context(window)->id != RCOLL_NO_CONTEXT;
    if (!may_be_in_use)
        rcoll_window_destroy(window);
    else if (is_survivable(rc))
        abandon(window, rc);
    return rc;
}

static int check_making(const rcoll_comm *comm, void **memory, rcoll_window **window)
{
    int rc = rcoll_check_comm(comm);
    if (rc == RCOLL_OK)
        rc = rcoll_check_given((void *)memory, "memory");
    return rc < 0 ? rc : rcoll_check_given((void *)window, "window");
}

int rcoll_window_alloc(size_t bytes, int signals, rcoll_comm *comm, void **memory, rcoll_window **window)
{
    int rc = check_making(comm, memory, window);
    if (rc < 0)
        return rc;
    rcoll_enter();
    rc = make(RCOLL_WINDOW_ALLOCATED, memory, (struct rcoll_part){bytes, 1, (uint64_t)signals}, comm, window);
    if (rc == RCOLL_OK)
        (*window)->open_to_all = true;
    return rcoll_leave(rc);
}

int rcoll_window_create(rcoll_window_kind kind, void **memory, size_t bytes, size_t unit, rcoll_comm *comm,
                        rcoll_window **window)
{
    int rc = check_making(comm, memory, window);
    if (rc < 0)
        return rc;
    if ((unsigned)kind > RCOLL_WINDOW_DYNAMIC || unit == 0)
        return rcoll_fail(RCOLL_ERR_ARGUMENT, "a window cannot have the kind %d and the unit %zu", kind,
                          unit);
    struct rcoll_part part = {bytes, unit, 0};
    rcoll_enter();
    return rcoll_leave(make(
        kind, memory, kind == RCOLL_WINDOW_DYNAMIC ? (struct rcoll_part){.unit = 1} : part, comm, window));
}

int rcoll_window_free(rcoll_window *window)
{
    int rc = window ? rcoll_check_handle(window, "window") : RCOLL_OK;
    if (!window || rc < 0)
        return rc;
    rcoll_enter();
    rc = window->comm->context.revoked ? RCOLL_OK : rcoll_epoch_check_closed(window);
    if (rc == RCOLL_OK)
        rc = rcoll_window_settle(window);
    if (rc == RCOLL_OK)
        rc = rcoll_collective_submit(&(rcoll_call){.collective = RCOLL_BARRIER}, RCOLL_LABEL_WINDOW_FREE,
                                     window->comm, RCOLL_BLOCKING, NULL);
    /* A death may have failed that barrier at other ranks, which then wait for all to give the window up. */
    if (rc == RCOLL_OK && rcoll_job.survives)
        rcoll_meet_in_background(window->comm, NULL);
    /* After a failure, puts may still be on their way here, so the memory stays. */
    if (rc == RCOLL_OK)
        rcoll_window_destroy(window);
    else if (is_survivable(rc))
        abandon(window, rc);
    return rcoll_leave(rc);
}

/* ---- Memory ---- */

rcoll_comm *rcoll_window_comm(const rcoll_window *window)
{
    return rcoll_check_handle(window, "window") < 0 ? NULL : window->comm;
}

int rcoll_window_query(rcoll_window *window, int rank, void **memory, size_t *bytes, size_t *unit)
{
    int rc = rcoll_check_handle(window, "window");
    if (rc == RCOLL_OK)
        rc = rcoll_check_rank(window->comm, "rank", rank);
    if (rc < 0)
        return rc;
    if (!memory || !bytes || !unit)
        return rcoll_fail(RCOLL_ERR_ARGUMENT, "one of the arguments 'memory', 'bytes' and 'unit' is NULL");
    rcoll_enter();
    *memory = window->targets[rank].memory;
    *bytes = rcoll_part_of(window, rank)->bytes;
    *unit = rcoll_part_of(window, rank)->unit;
    window->is_shared |= *memory && rank != window->comm->rank;
    return rcoll_leave(RCOLL_OK);
}

static int check_dynamic(const rcoll_window *window)
{
    int rc = rcoll_check_handle(window, "window");
    if (rc < 0 || window->kind == RCOLL_WINDOW_DYNAMIC)
        return rc;
    return rcoll_fail(RCOLL_ERR_ARGUMENT, "%s is not dynamic", rcoll_window_text(window).text);
}

int rcoll_window_attach(rcoll_window *window, void *memory, size_t bytes)
{
    int rc = check_dynamic(window);
    if (rc < 0)
        return rc;
    rcoll_enter();
    return rcoll_leave(rcoll_window_add_attachment(window, (uintptr_t)memory, bytes));
}

int rcoll_window_detach(rcoll_window *window, const void *memory)
{
    int rc = check_dynamic(window);
    if (rc < 0)
        return rc;
    rcoll_enter();
    return rcoll_leave(rcoll_window_remove_attachment(window, (uintptr_t)memory));
}
