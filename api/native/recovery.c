/* Going on after ranks have died. */
#include "api/native/api.h"

#include "runtime/base/settings.h"
#include "runtime/job/deaths.h"
#include "runtime/recovery/agree.h"
#include "runtime/status/text.h"

bool rcoll_is_fault_tolerant(void)
{
    return rcoll_running && rcoll_settings.fault_tolerance;
}

int rcoll_comm_revoke(rcoll_comm *comm)
{
    int rc = rcoll_check_comm(comm);
    if (rc < 0)
        return rc;
    rcoll_enter();
    char reason[RCOLL_MESSAGE_BYTES];
    snprintf(reason, sizeof reason, "rank %d has revoked %s", rcoll_job.rank,
             rcoll_context_text(comm->context.id, &comm->context.name).text);
    rcoll_context_confirm(&comm->context, RCOLL_ERR_REVOKED, reason);
    return rcoll_progress_and_leave(RCOLL_OK);
}

int rcoll_comm_is_revoked(rcoll_comm *comm)
{
    int rc = rcoll_check_comm(comm);
    if (rc < 0)
        return rc;
    rcoll_enter();
    return rcoll_progress_and_leave(comm->context.revoked != 0);
}

int rcoll_comm_set_helper(rcoll_comm *helper, rcoll_comm *served)
{
    int rc = rcoll_check_comm(helper);
    if (rc < 0)
        return rc;
    rcoll_enter();
    rcoll_context_make_helper(&helper->context, served ? &served->context : NULL);
    return rcoll_leave(RCOLL_OK);
}

/* ---- The dead ---- */

int rcoll_comm_failed(rcoll_comm *comm, int *ranks, int capacity)
{
    int rc = rcoll_check_comm(comm);
    if (rc == RCOLL_OK && capacity > 0)
        rc = rcoll_check_given(ranks, "ranks");
    if (rc < 0)
        return rc;
    rcoll_enter();
    int count = rcoll_context_count_dead(&comm->context);
    rcoll_context_list_dead(&comm->context, ranks, count < capacity ? count : capacity);
    /* This has the transports cut the dead ranks off, so that those can reach no memory here any more. */
    if (count > 0)
        rcoll_catch_up();
    return rcoll_progress_and_leave(count);
}

int rcoll_comm_acknowledge(rcoll_comm *comm, int count)
{
    int rc = rcoll_check_comm(comm);
    if (rc < 0)
        return rc;
    if (count < 0)
        return rcoll_fail(RCOLL_ERR_ARGUMENT, "the count is %d, but must not be negative", count);
    rcoll_enter();
    struct rcoll_casualties *dead = &comm->context.dead;
    if (count > rcoll_context_count_dead(&comm->context))
        count = dead->count;
    if (count > dead->acknowledged)
        dead->acknowledged = count;
    return rcoll_leave(dead->acknowledged);
}

/* ---- Agreeing and shrinking ---- */

int rcoll_comm_agree(rcoll_comm *comm, uint64_t *flags, rcoll_request **request)
{
    int rc = rcoll_check_comm(comm);
    if (rc == RCOLL_OK)
        rc = rcoll_check_given(flags, "flags");
    if (rc < 0)
        return rc;
    rcoll_request *own;
    rcoll_enter();
    rc = rcoll_start_agreeing(comm, flags, request ? request : &own);
    if (rc == RCOLL_OK && !request)
        rc = rcoll_request_collect(&own, NULL);
    return rcoll_progress_and_leave(rc);
}

int rcoll_comm_shrink(rcoll_comm *comm, rcoll_comm **shrunk, rcoll_request **request)
{
    int rc = rcoll_check_comm(comm);
    if (rc == RCOLL_OK)
        rc = rcoll_check_given((void *)shrunk, "new communicator");
    if (rc < 0)
        return rc;
    rcoll_request *own;
    rcoll_comm *made;
    rcoll_enter();
    rc = rcoll_start_shrinking(comm, &made, request ? request : &own);
    if (rc == RCOLL_OK && !request) {
        rc = rcoll_request_collect(&own, NULL);
        if (rc < 0)
            rcoll_comm_release(made);
    }
    if (rc == RCOLL_OK)
        *shrunk = made;
    return rcoll_progress_and_leave(rc);
}

static bool has_all_survivors(const rcoll_comm *comm)
{
    int outside = rcoll_job.size - comm->context.size;
    for (int rank = 0; rank < comm->context.size; rank++)
        outside += rcoll_is_dead(comm->context.members[rank]);
    return outside <= rcoll_deaths_count();
}

void rcoll_comm_abort(rcoll_comm *comm, int status, const char *reason)
{
    if (rcoll_check_comm(comm) < 0 || !rcoll_job.survives || has_all_survivors(comm))
        rcoll_abort_because(status, reason);
    const int *members = comm->context.members;
    rcoll_enter();
    rcoll_deaths_expel(members, comm->rank);
    rcoll_deaths_expel(members + comm->rank + 1, comm->context.size - comm->rank - 1);
    rcoll_deaths_end_self(status, reason ? reason : "it has aborted");
}
