/* The one way in for every collective, in every form. */
#include "api/native/api.h"

#include "collectives/select/select.h"
#include "runtime/base/settings.h"
#include "runtime/transport/shm/board.h"

#include <stdlib.h>

/* Done at a communicator's first blocking collective, so that boards go to those that use them. */
int rcoll_ask_for_board(rcoll_comm *comm)
{
    const struct rcoll_placement *placement = rcoll_group_placement(comm->group);
    if (!placement)
        return rcoll_out_of_memory();
    comm->board_asked_for = true;
    struct rcoll_team host = rcoll_group_team(&placement->hosts, placement->hosts.mine);
    if (host.size == 1 || rcoll_settings.boards == 0)
        return RCOLL_OK;

    int index = host.me == 0 ? rcoll_board_claim(comm->context.members, comm->context.size) : -1;
    int rc = RCOLL_OK;
    if (host.me != 0)
        rc = rcoll_setup_recv(comm, RCOLL_FOR_BOARD, rcoll_member(&host, 0), 0, &index, sizeof index);
    for (int i = 1; host.me == 0 && rc == RCOLL_OK && i < host.size; i++)
        rc = rcoll_setup_send(comm, RCOLL_FOR_BOARD, rcoll_member(&host, i), 0, &index, sizeof index);
    if (rc == RCOLL_OK && index >= 0 &&
        !(comm->board = rcoll_board_join(index, comm->context.members, comm->context.size)))
        rcoll_context_revoke(&comm->context, rc = rcoll_out_of_memory());
    return rc;
}

/* The call is counted first, so that ranks that wait for the board can be asked what they are in.
 * It is then prepared again, as the board changes its plan. */
static __attribute__((noinline)) struct rcoll_run *prepare_with_board(const rcoll_call *call, int label,
                                                                      struct rcoll_run *run)
{
    rcoll_comm *comm = run->comm;
    struct rcoll_envelope envelope = run->envelope;
    rcoll_run_retire(run);
    int rc = rcoll_ask_for_board(comm);
    if (rc < 0 || (rc = rcoll_run_prepare(call, label, RCOLL_BLOCKING, comm, &run)) < 0) {
        rcoll_context_revoke(&comm->context, rc);
        return NULL;
    }
    run->envelope = envelope;
    return run;
}

static inline int run_blocking(const rcoll_call *call, int label, rcoll_comm *comm, struct rcoll_run *run)
{
    comm->references++;
    rcoll_comm_begin_call(comm, run->signature, &run->envelope);
    struct rcoll_event *event =
        rcoll_call_begin(rcoll_collective_record(comm, &run->envelope), RCOLL_EVENT_CALL);
    if (!comm->board_asked_for && label < RCOLL_COLLECTIVE_COUNT)
        run = prepare_with_board(call, label, run);
    if (run) {
        rcoll_run_and_wait(run);
        rcoll_run_retire(run);
    }
    rcoll_event_end(event);
    rcoll_comm_end_call(comm);
    int rc = comm->context.revoked ? rcoll_comm_error(comm) : RCOLL_OK;
    rcoll_comm_release(comm);
    return rc;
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

    rcoll_request *made = rcoll_request_new(RCOLL_REQUEST_COLLECTIVE, comm);
    if (!made) {
        rcoll_run_retire(run);
        return rcoll_out_of_memory();
    }
    rcoll_comm_begin_call(comm, run->signature, &run->envelope);
    made->run = run;
    made->persistent = form == RCOLL_PERSISTENT;
    if (made->persistent)
        rcoll_comm_end_call(comm);
    else
        rcoll_request_begin(made, RCOLL_EVENT_REQUEST);
    *request = made;
    return RCOLL_OK;
}

static int check_collective(rcoll_collective collective)
{
    if ((unsigned)collective < RCOLL_COLLECTIVE_COUNT)
        return RCOLL_OK;
    return rcoll_fail(RCOLL_ERR_ARGUMENT, "the collective is %d, which is no rcoll_collective",
                      (int)collective);
}

static inline int check_call(const rcoll_call *call, const rcoll_comm *comm, rcoll_form form)
{
    int rc = rcoll_check_comm(comm);
    if (rc < 0 || (rc = rcoll_check_given(call, "call")) < 0)
        return rc;
    if (call->struct_bytes != sizeof *call && (rc = rcoll_check_struct(call, sizeof *call, "rcoll_call")) < 0)
        return rc;
    if ((unsigned)form > RCOLL_PERSISTENT)
        return rcoll_fail(RCOLL_ERR_ARGUMENT, "the form is %d, which is no rcoll_form", (int)form);
    return check_collective(call->collective);
}

int rcoll_submit(const rcoll_call *call, rcoll_comm *comm, rcoll_form form, rcoll_request **request)
{
    int rc = check_call(call, comm, form);
    if (rc < 0 || (form != RCOLL_BLOCKING && (rc = rcoll_check_given((void *)request, "request")) < 0))
        return rc;
    rcoll_enter();
    return rcoll_progress_and_leave(
        rcoll_collective_submit(call, (int)call->collective, comm, form, request));
}

/* ---- Algorithms ---- */

const char *rcoll_algorithm(rcoll_collective collective, size_t index)
{
    const struct rcoll_algorithm *algorithm =
        check_collective(collective) < 0 ? NULL : rcoll_algorithm_at(collective, index);
    return algorithm ? algorithm->name : NULL;
}

static uint64_t hash_choice(rcoll_collective family, const struct rcoll_algorithm *algorithm)
{
    uint64_t hash = 0;
    for (const char *c = algorithm ? algorithm->name : ""; *c; c++)
        hash = rcoll_mix(hash + family, (unsigned char)*c);
    return hash;
}

int rcoll_comm_set_algorithm(rcoll_comm *comm, rcoll_collective collective, const char *name)
{
    const struct rcoll_algorithm *algorithm = NULL;
    int rc = rcoll_check_comm(comm);
    if (rc < 0 || (rc = check_collective(collective)) < 0 ||
        (name && (rc = rcoll_algorithm_find(collective, name, &algorithm)) < 0))
        return rc;
    rcoll_enter();
    if (!comm->algorithms && !(comm->algorithms = calloc(RCOLL_COLLECTIVE_COUNT, sizeof(void *))))
        return rcoll_leave(rcoll_out_of_memory());
    rcoll_collective family = rcoll_algorithm_family(collective);
    /* Ranks that choose differently must not take each other's data. */
    comm->history.history_hash ^=
        hash_choice(family, comm->algorithms[family]) ^ hash_choice(family, algorithm);
    comm->algorithms[family] = algorithm;
    comm->choices++;
    return rcoll_leave(RCOLL_OK);
}

int rcoll_explain(const rcoll_call *call, rcoll_comm *comm, rcoll_form form, const char **algorithm,
                  const char **place)
{
    int rc = check_call(call, comm, form);
    if (rc < 0)
        return rc;
    struct rcoll_run *run;
    rcoll_enter();
    if ((rc = rcoll_run_prepare(call, (int)call->collective, form, comm, &run)) < 0)
        return rcoll_leave(rc);
    if (algorithm)
        *algorithm = run->plan.algorithm;
    if (place)
        *place = run->plan.place;
    rcoll_run_retire(run);
    return rcoll_leave(RCOLL_OK);
}
