/* The one way in for every collective, in every form. */
#include "collectives/api/api.h"

#include "collectives/plan/select.h"
#include "runtime/base/settings.h"
#include "runtime/transport/shm/board.h"

#include <stdlib.h>

/* Done at a communicator's first blocking collective, so that boards go to those that use them. */
int rcoll_ask_for_board(rcoll_comm *comm)
{
    const struct rcoll_layout *layout = rcoll_group_layout(comm->group);
    if (!layout)
        return rcoll_out_of_memory();
    comm->board_asked_for = true;
    struct rcoll_team host = rcoll_group_team(&layout->hosts, layout->hosts.mine);
    if (host.size == 1 || rcoll_settings.boards == 0)
        return RCOLL_OK;

    int index = host.me == 0 ? rcoll_board_claim(comm->channel.members, comm->channel.size) : -1;
    int rc = RCOLL_OK;
    if (host.me != 0)
        rc = rcoll_setup_recv(comm, RCOLL_FOR_BOARD, rcoll_member(&host, 0), 0, &index, sizeof index);
    for (int i = 1; host.me == 0 && rc == RCOLL_OK && i < host.size; i++)
        rc = rcoll_setup_send(comm, RCOLL_FOR_BOARD, rcoll_member(&host, i), 0, &index, sizeof index);
    if (rc == RCOLL_OK && index >= 0 &&
        !(comm->board = rcoll_board_join(index, comm->channel.members, comm->channel.size)))
        rcoll_channel_fail(&comm->channel, rc = rcoll_out_of_memory());
    return rc;
}

/* The call is checked first, so that a bad argument never waits for another rank. */
static __attribute__((noinline)) int prepare_first_blocking(const rcoll_call *call, int label,
                                                            rcoll_comm *comm)
{
    struct rcoll_run *run;
    int rc = rcoll_run_prepare(call, label, RCOLL_BLOCKING, comm, &run);
    if (rc < 0)
        return rc;
    rcoll_run_retire(run);
    return rcoll_ask_for_board(comm);
}

int rcoll_collective_submit(const rcoll_call *call, int label, rcoll_comm *comm, rcoll_form form,
                            rcoll_request **request)
{
    if (comm->channel.failure)
        return rcoll_channel_error(&comm->channel);
    int rc = RCOLL_OK;
    if (form == RCOLL_BLOCKING && !comm->board_asked_for && label < RCOLL_COLLECTIVE_COUNT)
        rc = prepare_first_blocking(call, label, comm);
    struct rcoll_run *run;
    if (rc < 0 || (rc = rcoll_run_prepare(call, label, form, comm, &run)) < 0)
        return rc;

    if (form == RCOLL_BLOCKING) {
        rcoll_comm_begin_call(comm, run->signature, &run->envelope);
        rcoll_run_and_wait(run);
        rcoll_run_retire(run);
        return comm->channel.failure ? rcoll_channel_error(&comm->channel) : RCOLL_OK;
    }
    rcoll_request *made = rcoll_request_new(RCOLL_REQUEST_COLLECTIVE, comm);
    if (!made) {
        rcoll_run_retire(run);
        return rcoll_out_of_memory();
    }
    rcoll_comm_begin_call(comm, run->signature, &run->envelope);
    made->run = run;
    made->persistent = form == RCOLL_PERSISTENT;
    if (!made->persistent)
        rcoll_request_begin(made);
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
    if (rc < 0)
        return rc;
    if (!call || call->struct_bytes < sizeof *call)
        return rcoll_fail(RCOLL_ERR_ARGUMENT,
                          "the call is NULL, or its struct_bytes is not sizeof(rcoll_call)");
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
    return rcoll_leave(rcoll_collective_submit(call, (int)call->collective, comm, form, request));
}

/* ---- Algorithms ---- */

const char *rcoll_algorithm(rcoll_collective collective, size_t index)
{
    const struct rcoll_algorithm *algorithm =
        check_collective(collective) < 0 ? NULL : rcoll_algorithm_at(rcoll_traits[collective].family, index);
    return algorithm ? algorithm->name : NULL;
}

int rcoll_comm_set_algorithm(rcoll_comm *comm, rcoll_collective collective, const char *name)
{
    const struct rcoll_algorithm *algorithm = NULL;
    int rc = rcoll_check_comm(comm);
    if (rc < 0 || (rc = check_collective(collective)) < 0 ||
        (name && (rc = rcoll_algorithm_find(rcoll_traits[collective].family, name, &algorithm)) < 0))
        return rc;
    rcoll_enter();
    if (!comm->algorithms && !(comm->algorithms = calloc(RCOLL_COLLECTIVE_COUNT, sizeof(void *))))
        return rcoll_leave(rcoll_out_of_memory());
    comm->algorithms[rcoll_traits[collective].family] = algorithm;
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
