/* Any collective, described in bytes, and the choice of its algorithm. */
#include "api/native/api.h"

#include "collectives/exec/prepare.h"
#include "collectives/exec/submit.h"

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
    if (rc == RCOLL_OK)
        rc = rcoll_check_given(call, "call");
    if (rc < 0)
        return rc;
    if (call->struct_bytes != sizeof *call)
        return rcoll_check_struct(call, sizeof *call, "rcoll_call");
    if ((unsigned)form > RCOLL_PERSISTENT)
        return rcoll_fail(RCOLL_ERR_ARGUMENT, "the form is %d, which is no rcoll_form", (int)form);
    return check_collective(call->collective);
}

static inline int check_submission(const rcoll_call *call, const rcoll_comm *comm, rcoll_form form,
                                   rcoll_request **request)
{
    int rc = check_call(call, comm, form);
    return rc == RCOLL_OK && form != RCOLL_BLOCKING ? rcoll_check_given((void *)request, "request") : rc;
}

int rcoll_submit(const rcoll_call *call, rcoll_comm *comm, rcoll_form form, rcoll_request **request)
{
    int rc = check_submission(call, comm, form, request);
    if (rc < 0)
        return rc;
    rcoll_enter();
    return rcoll_progress_and_leave(
        rcoll_collective_submit(call, (int)call->collective, comm, form, request));
}

int rcoll_submit_layout(const rcoll_call *call, const rcoll_layout *const *input_layouts,
                        const rcoll_layout *const *output_layouts, rcoll_comm *comm, rcoll_form form,
                        rcoll_request **request)
{
    int rc = check_submission(call, comm, form, request);
    if (rc < 0)
        return rc;
    rcoll_enter();
    return rcoll_progress_and_leave(
        rcoll_collective_submit_layout(call, input_layouts, output_layouts, comm, form, request));
}

int rcoll_submit_between(const rcoll_call *call, int boundary, size_t remote_bytes,
                         const rcoll_layout *const *input_layouts, const rcoll_layout *const *output_layouts,
                         rcoll_comm *comm, rcoll_form form, rcoll_request **request)
{
    int rc = check_submission(call, comm, form, request);
    if (rc < 0)
        return rc;
    rcoll_enter();
    return rcoll_progress_and_leave(rcoll_collective_submit_between(
        call, boundary, remote_bytes, input_layouts, output_layouts, comm, form, request));
}

/* ---- Algorithms ---- */

const char *rcoll_algorithm(rcoll_collective collective, size_t index)
{
    const struct rcoll_algorithm *algorithm =
        check_collective(collective) < 0 ? NULL : rcoll_algorithm_at(collective, index);
    return algorithm ? algorithm->name : NULL;
}

int rcoll_comm_set_algorithm(rcoll_comm *comm, rcoll_collective collective, const char *name)
{
    const struct rcoll_algorithm *algorithm = NULL;
    int rc = rcoll_check_comm(comm);
    if (rc == RCOLL_OK)
        rc = check_collective(collective);
    if (rc == RCOLL_OK && name)
        rc = rcoll_algorithm_find(collective, name, &algorithm);
    if (rc < 0)
        return rc;
    rcoll_enter();
    return rcoll_leave(rcoll_choose_algorithm(comm, collective, algorithm));
}

int rcoll_explain(const rcoll_call *call, rcoll_comm *comm, rcoll_form form, const char **algorithm,
                  const char **place)
{
    int rc = check_call(call, comm, form);
    if (rc < 0)
        return rc;
    struct rcoll_run *run;
    rcoll_enter();
    rc = rcoll_run_prepare(call, (int)call->collective, form, comm, comm->collectives->board, &run);
    if (rc < 0)
        return rcoll_leave(rc);
    if (algorithm)
        *algorithm = run->plan.algorithm;
    if (place)
        *place = run->plan.place;
    rcoll_run_release(run);
    return rcoll_leave(RCOLL_OK);
}
