#include "collectives/exec/submit.h"

#include "collectives/exec/failure.h"
#include "collectives/exec/hooks.h"
#include "collectives/exec/prepare.h"
#include "runtime/base/settings.h"
#include "runtime/request/request.h"

#include <stdlib.h>

static inline struct rcoll_event *begin_call(const rcoll_comm *comm, const struct rcoll_envelope *call,
                                             enum rcoll_event_type type)
{
    rcoll_record_call_on(&comm->context, RCOLL_CALL_COLLECTIVE, call->signature, call->tag, call->rank);
    return rcoll_event_begin(type);
}

/* ---- Boards ---- */

/* A rank that failed here alone would leave the others waiting, so a failure revokes the communicator. */
static int join_board(rcoll_comm *comm, struct rcoll_board_owner owner, struct rcoll_board **board)
{
    const struct rcoll_placement *placement = rcoll_group_placement(comm->group);
    int rc = placement ? RCOLL_OK : rcoll_out_of_memory();
    if (placement && rcoll_group_team(&placement->hosts, placement->hosts.mine).size > 1 &&
        rcoll_settings.boards > 0)
        rc = rcoll_board_join(owner, comm->context.members, comm->context.size, board);
    if (rc < 0)
        rcoll_context_revoke(&comm->context, rc);
    return rc;
}

int rcoll_ask_for_board(rcoll_comm *comm)
{
    comm->collectives->board_requested = true;
    return join_board(comm, (struct rcoll_board_owner){.context = comm->context.id},
                      &comm->collectives->board);
}

/* ---- Blocking calls ---- */

static inline int run_blocking(rcoll_comm *comm, struct rcoll_run *run)
{
    comm->references++; /* another thread may free it meanwhile */
    rcoll_history_begin_call(comm, run->signature, &run->envelope);
    struct rcoll_event *event = begin_call(comm, &run->envelope, RCOLL_EVENT_CALL);
    rcoll_run_and_wait(run);
    rcoll_run_release(run);
    rcoll_event_end(event);
    rcoll_history_end_call(comm);
    int rc = comm->context.collectives_error ? rcoll_comm_error(comm) : RCOLL_OK;
    rcoll_comm_release(comm);
    return rc;
}

/* ---- Requests ---- */

struct collective_request {
    rcoll_request request;
    struct rcoll_run *run;
    rcoll_comm *creates;
    struct rcoll_board *own_board; /* of a persistent request, or NULL */
};
_Static_assert(sizeof(struct collective_request) <= RCOLL_REQUEST_BYTES, "rcoll_request_new must have room");

static struct collective_request *collective_of(const rcoll_request *request)
{
    return RCOLL_OWNER(request, struct collective_request, request);
}

static void end_creation(rcoll_comm *made, rcoll_comm *parent)
{
    if (made->context.id == RCOLL_NO_CONTEXT)
        rcoll_context_revoke(&made->context, rcoll_context_error(&parent->context));
    else
        rcoll_comm_id_known(made);
}

static void run_ended(struct rcoll_run *run)
{
    struct collective_request *self = run->owner;
    run->done = NULL;
    if (!self->request.persistent)
        rcoll_history_end_call(run->comm);
    if (self->creates)
        end_creation(self->creates, run->comm);
    rcoll_request_end(&self->request, run->comm->context.collectives_error);
}

static void start(rcoll_request *request)
{
    struct collective_request *self = collective_of(request);
    struct rcoll_run *run = self->run;
    request->event = begin_call(run->comm, &run->envelope, RCOLL_EVENT_REQUEST);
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
    if (self->own_board)
        rcoll_board_leave(self->own_board);
    if (self->creates)
        rcoll_comm_release(self->creates);
}

/* Other ranks wait for this rank's part in the collective. */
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
        end_creation(comm, request->comm);
}

/* Ranks may start their persistent requests in different orders, so those cannot share a board. Only a valid
 * call may claim one. So the call was checked by preparing a run with no board, which this replaces. */
static int give_own_board(struct collective_request *self, const rcoll_call *call, int label)
{
    rcoll_comm *comm = self->request.comm;
    if (!rcoll_suits_board(call) || rcoll_traits[call->collective].counts_are_local ||
        rcoll_is_between(self->run->signature))
        return RCOLL_OK;
    struct rcoll_board_owner owner = {comm->context.id, rcoll_history_of(comm)->calls, .persistent = true};
    int rc = join_board(comm, owner, &self->own_board);
    if (!self->own_board)
        return rc;
    struct rcoll_run *run;
    rc = rcoll_run_prepare(call, label, RCOLL_PERSISTENT, comm, self->own_board, &run);
    if (rc < 0) {
        rcoll_context_revoke(&comm->context, rc);
        return rc;
    }
    run->envelope = self->run->envelope;
    memcpy((void *)run->views, (void *)self->run->views, sizeof run->views);
    run->has_views = self->run->has_views;
    self->run->has_views = false;
    rcoll_run_release(self->run);
    self->run = run;
    if (!run->board) {
        rcoll_board_leave(self->own_board);
        self->own_board = NULL;
    }
    return RCOLL_OK;
}

static RCOLL_OUT_OF_LINE int submit_request(const rcoll_call *call, int label, rcoll_comm *comm,
                                            struct rcoll_run *run, rcoll_request **request)
{
    rcoll_request *made = rcoll_request_new(&collective_ops, comm);
    if (!made) {
        rcoll_run_release(run);
        return rcoll_out_of_memory();
    }
    rcoll_history_begin_call(comm, run->signature, &run->envelope);
    struct collective_request *self = collective_of(made);
    self->run = run;
    self->creates = NULL;
    self->own_board = NULL;
    made->persistent = run->signature.form == RCOLL_PERSISTENT;
    int rc = RCOLL_OK;
    if (made->persistent) {
        rc = give_own_board(self, call, label);
        rcoll_history_end_call(comm);
    } else {
        start(made);
    }
    if (rc < 0)
        rcoll_request_release(made);
    else
        *request = made;
    return rc;
}

/* ---- Submitting ---- */

/* A program that recovers gets a request's error from the wait, and not from the call that starts it. A call
 * that fails at once must still poll, as a program may repeat it until it hears of a revocation. */
static RCOLL_OUT_OF_LINE int error_at_start(rcoll_comm *comm, rcoll_form form)
{
    struct rcoll_context *context = &comm->context;
    if (comm->collectives->has_failed_call)
        rcoll_check_next_collective(comm);
    if (!context->collectives_error)
        return RCOLL_OK;
    if (!context->revoked)
        rcoll_catch_up();
    if (form != RCOLL_BLOCKING && rcoll_is_recoverable(context->collectives_error))
        return RCOLL_OK;
    return rcoll_comm_error(comm);
}

static inline int check_usable(rcoll_comm *comm, rcoll_form form)
{
    bool in_trouble = comm->context.collectives_error || comm->collectives->has_failed_call;
    return in_trouble ? error_at_start(comm, form) : RCOLL_OK;
}

static inline int prepare(const rcoll_call *call, int label, rcoll_comm *comm, rcoll_form form,
                          struct rcoll_run **run)
{
    struct rcoll_collective_state *state = comm->collectives;
    if (!state->board_requested && label < RCOLL_COLLECTIVE_COUNT && form != RCOLL_PERSISTENT &&
        !rcoll_traits[call->collective].counts_are_local)
        rcoll_ask_for_board(comm);
    int rc = check_usable(comm, form);
    if (rc < 0)
        return rc;
    return rcoll_run_prepare(call, label, form, comm, form == RCOLL_PERSISTENT ? NULL : state->board, run);
}

int rcoll_collective_submit(const rcoll_call *call, int label, rcoll_comm *comm, rcoll_form form,
                            rcoll_request **request)
{
    struct rcoll_run *run = NULL;
    int rc = prepare(call, label, comm, form, &run);
    if (!run)
        return rc;
    return form == RCOLL_BLOCKING ? run_blocking(comm, run) : submit_request(call, label, comm, run, request);
}

/* `run` is NULL after the error `rc`. */
static int submit_with_views(const rcoll_call *call, struct rcoll_run *run, int rc, struct rcoll_view *input,
                             struct rcoll_view *output, rcoll_request **request)
{
    if (!run) {
        rcoll_view_destroy(input);
        rcoll_view_destroy(output);
        return rc;
    }
    run->views[RCOLL_INPUT] = input;
    run->views[RCOLL_OUTPUT] = output;
    run->has_views = input || output;
    if (run->signature.form == RCOLL_BLOCKING)
        return run_blocking(run->comm, run);
    return submit_request(call, (int)call->collective, run->comm, run, request);
}

int rcoll_collective_submit_layout(const rcoll_call *call, const rcoll_layout *const *input_layouts,
                                   const rcoll_layout *const *output_layouts, rcoll_comm *comm,
                                   rcoll_form form, rcoll_request **request)
{
    int label = (int)call->collective;
    rcoll_call packed = *call;
    struct rcoll_view *input, *output = NULL;
    struct rcoll_run *run = NULL;
    int rc = rcoll_view_create(&packed, RCOLL_INPUT, input_layouts, comm, &input);
    if (rc == RCOLL_OK)
        rc = rcoll_view_create(&packed, RCOLL_OUTPUT, output_layouts, comm, &output);
    if (rc == RCOLL_OK)
        rc = prepare(&packed, label, comm, form, &run);
    else
        rcoll_fail(rc, "%s: %s", rcoll_traits[label].name, rcoll_error_message());
    return submit_with_views(&packed, run, rc, input, output, request);
}

int rcoll_collective_submit_between(const rcoll_call *call, int boundary, size_t remote_bytes,
                                    const rcoll_layout *const *input_layouts,
                                    const rcoll_layout *const *output_layouts, rcoll_comm *comm,
                                    rcoll_form form, rcoll_request **request)
{
    if (call->collective == RCOLL_BARRIER)
        return rcoll_collective_submit(call, RCOLL_BARRIER, comm, form, request);
    int rc = check_usable(comm, form);
    if (rc < 0)
        return rc;
    rcoll_call packed = *call;
    struct rcoll_between between;
    struct rcoll_view *input = NULL, *output = NULL;
    struct rcoll_run *run = NULL;
    rc = rcoll_between_describe(&packed, boundary, remote_bytes, comm, &between);
    if (rc == RCOLL_OK)
        rc = rcoll_between_view(&packed, &between, RCOLL_INPUT, input_layouts, comm, &input);
    if (rc == RCOLL_OK)
        rc = rcoll_between_view(&packed, &between, RCOLL_OUTPUT, output_layouts, comm, &output);
    if (rc == RCOLL_OK)
        rc = rcoll_run_prepare_between(&packed, &between, form, comm, &run);
    else
        rcoll_fail(rc, "%s: %s", rcoll_traits[call->collective].name, rcoll_error_message());
    return submit_with_views(&packed, run, rc, input, output, request);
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
