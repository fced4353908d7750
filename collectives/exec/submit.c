#include "collectives/exec/submit.h"

#include "collectives/exec/hooks.h"
#include "collectives/exec/prepare.h"
#include "runtime/base/settings.h"
#include "runtime/p2p/p2p.h"
#include "runtime/transport/shm/board.h"

#include <stdlib.h>

/* ---- Blocking calls ---- */

int rcoll_ask_for_board(rcoll_comm *comm)
{
    const struct rcoll_placement *placement = rcoll_group_placement(comm->group);
    if (!placement) {
        rcoll_context_revoke(&comm->context, rcoll_out_of_memory());
        return RCOLL_ERR_MEMORY;
    }
    comm->collectives->board_requested = true;
    struct rcoll_team host = rcoll_group_team(&placement->hosts, placement->hosts.mine);
    if (host.size == 1 || rcoll_settings.boards == 0)
        return RCOLL_OK;

    /* The first rank of the host claims a board, and tells the others its index, or -1 if none is free. */
    int index = -1;
    int rc = RCOLL_OK;
    if (host.me == 0) {
        index = rcoll_board_claim(comm->context.members, comm->context.size);
        for (int i = 1; rc == RCOLL_OK && i < host.size; i++)
            rc = rcoll_setup_send(comm, RCOLL_FOR_BOARD, rcoll_member(&host, i), 0, &index, sizeof index);
    } else {
        rc = rcoll_setup_recv(comm, RCOLL_FOR_BOARD, rcoll_member(&host, 0), 0, &index, sizeof index);
    }
    if (rc != RCOLL_OK || index < 0)
        return rc;
    comm->collectives->board = rcoll_board_join(index, comm->context.members, comm->context.size);
    if (!comm->collectives->board) {
        rc = rcoll_out_of_memory();
        rcoll_context_revoke(&comm->context, rc);
    }
    return rc;
}

/* The call is already in the history, so a mismatch is found even while ranks wait here for the board. The
 * board changes the call's plan, so the run is prepared again. */
static __attribute__((noinline)) struct rcoll_run *prepare_with_board(const rcoll_call *call, int label,
                                                                      struct rcoll_run *run)
{
    rcoll_comm *comm = run->comm;
    struct rcoll_envelope envelope = run->envelope;
    rcoll_run_release(run);
    int rc = rcoll_ask_for_board(comm);
    if (rc == RCOLL_OK)
        rc = rcoll_run_prepare(call, label, RCOLL_BLOCKING, comm, &run);
    if (rc < 0) {
        rcoll_context_revoke(&comm->context, rc);
        return NULL;
    }
    run->envelope = envelope;
    return run;
}

static inline int run_blocking(const rcoll_call *call, int label, rcoll_comm *comm, struct rcoll_run *run)
{
    comm->references++; /* another thread may free it meanwhile */
    rcoll_history_begin_call(comm, run->signature, &run->envelope);
    struct rcoll_event *event =
        rcoll_call_begin(rcoll_collective_record(comm, &run->envelope), RCOLL_EVENT_CALL);
    if (!comm->collectives->board_requested && label < RCOLL_COLLECTIVE_COUNT)
        run = prepare_with_board(call, label, run);
    if (run) {
        rcoll_run_and_wait(run);
        rcoll_run_release(run);
    }
    rcoll_event_end(event);
    rcoll_history_end_call(comm);
    int rc = rcoll_comm_outcome(comm);
    rcoll_comm_release(comm);
    return rc;
}

/* ---- Requests ---- */

struct collective_request {
    rcoll_request request;
    struct rcoll_run *run;
    rcoll_comm *creates;
};
_Static_assert(sizeof(struct collective_request) <= RCOLL_REQUEST_BYTES, "rcoll_request_new must have room");

static struct collective_request *collective_of(const rcoll_request *request)
{
    return RCOLL_OWNER(request, struct collective_request, request);
}

static void run_ended(struct rcoll_run *run)
{
    struct collective_request *self = run->owner;
    run->done = NULL;
    if (!self->request.persistent)
        rcoll_history_end_call(run->comm);
    if (self->creates)
        rcoll_comm_id_known(self->creates);
    rcoll_request_end(&self->request, run->comm->context.revoked);
}

static void start(rcoll_request *request)
{
    struct collective_request *self = collective_of(request);
    struct rcoll_run *run = self->run;
    request->event =
        rcoll_call_begin(rcoll_collective_record(run->comm, &run->envelope), RCOLL_EVENT_REQUEST);
    rcoll_request_begin(request);
    run->done = run_ended;
    run->owner = self;
    rcoll_request_mark_long(request);
    rcoll_run_start(run);
}

static struct rcoll_wait describe(const rcoll_request *request)
{
    return rcoll_run_describe(collective_of(request)->run);
}

static void destroy(rcoll_request *request)
{
    struct collective_request *self = collective_of(request);
    rcoll_run_release(self->run);
    if (self->creates)
        rcoll_comm_release(self->creates);
}

/* Other ranks depend on it. */
static bool holds_up_finalize(const rcoll_request *request)
{
    (void)request;
    return true;
}

static const struct rcoll_request_ops collective_ops = {
    .start = start, .describe = describe, .destroy = destroy, .holds_up_finalize = holds_up_finalize};

void rcoll_collective_creates(rcoll_request *request, rcoll_comm *comm)
{
    collective_of(request)->creates = comm;
    comm->references++;
    if (request->state != RCOLL_REQUEST_RUNNING)
        rcoll_comm_id_known(comm);
}

int rcoll_collective_submit(const rcoll_call *call, int label, rcoll_comm *comm, rcoll_form form,
                            rcoll_request **request)
{
    if (comm->context.revoked)
        return rcoll_comm_error(comm);
    struct rcoll_run *run;
    int rc = rcoll_run_prepare(call, label, form, comm, &run);
    if (rc < 0)
        return rc;
    if (form == RCOLL_BLOCKING)
        return run_blocking(call, label, comm, run);

    rcoll_request *made = rcoll_request_new(&collective_ops, comm);
    if (!made) {
        rcoll_run_release(run);
        return rcoll_out_of_memory();
    }
    rcoll_history_begin_call(comm, run->signature, &run->envelope);
    collective_of(made)->run = run;
    collective_of(made)->creates = NULL;
    made->persistent = form == RCOLL_PERSISTENT;
    if (made->persistent)
        rcoll_history_end_call(comm);
    else
        start(made);
    *request = made;
    return RCOLL_OK;
}

/* ---- The program's choice of algorithm ---- */

static uint64_t hash_choice(rcoll_collective family, const struct rcoll_algorithm *algorithm)
{
    uint64_t hash = 0;
    for (const char *c = algorithm ? algorithm->name : ""; *c; c++)
        hash = rcoll_mix(hash + family, (unsigned char)*c);
    return hash;
}

int rcoll_choose_algorithm(rcoll_comm *comm, rcoll_collective collective,
                           const struct rcoll_algorithm *algorithm)
{
    struct rcoll_collective_state *state = comm->collectives;
    if (!state->algorithms)
        state->algorithms = calloc(RCOLL_COLLECTIVE_COUNT, sizeof(void *));
    if (!state->algorithms)
        return rcoll_out_of_memory();
    rcoll_collective family = rcoll_algorithm_family(collective);
    /* The choice goes into the history hash, so that ranks that choose differently get a mismatch and not
     * wrong data. */
    state->history.hash ^= hash_choice(family, state->algorithms[family]) ^ hash_choice(family, algorithm);
    state->algorithms[family] = algorithm;
    state->choices++;
    return RCOLL_OK;
}
