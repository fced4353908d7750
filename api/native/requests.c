/* Waiting for, testing, starting, cancelling and freeing requests. */
#include "api/native/api.h"

#include "runtime/request/task.h"

RCOLL_HOT_PATH int rcoll_wait(rcoll_request **request, rcoll_status *status)
{
    int rc = rcoll_check_handle((void *)request, "request");
    if (rc < 0)
        return rc;
    rcoll_enter();
    return rcoll_progress_and_leave(rcoll_request_collect(request, status));
}

int rcoll_test(rcoll_request **request, bool *done, rcoll_status *status)
{
    int rc = rcoll_check_handle((void *)request, "request");
    if (rc == RCOLL_OK)
        rc = rcoll_check_given(done, "done");
    if (rc < 0)
        return rc;
    rcoll_enter();
    if (rcoll_request_is_pending(*request))
        rcoll_poll();
    *done = rcoll_request_is_done(*request);
    rc = *done ? rcoll_request_collect(request, status) : RCOLL_OK;
    *done &= rc != RCOLL_ERR_PENDING;
    return rcoll_progress_and_leave(rc);
}

int rcoll_peek(const rcoll_request *request, bool *done, rcoll_status *status)
{
    int rc = rcoll_check_handle(done, "done");
    if (rc < 0)
        return rc;
    rcoll_enter();
    *done = rcoll_request_is_done((rcoll_request *)request);
    return rcoll_leave(*done ? rcoll_request_outcome(request, status) : RCOLL_OK);
}

RCOLL_HOT_PATH int rcoll_wait_all(rcoll_request **requests, size_t count, rcoll_status *statuses)
{
    if (count == 0)
        return RCOLL_OK;
    int first_error = rcoll_check_handle((void *)requests, "requests");
    if (first_error < 0)
        return first_error;
    char message[RCOLL_MESSAGE_BYTES];
    rcoll_enter();
    for (size_t i = 0; i < count; i++) {
        int rc = rcoll_request_collect(&requests[i], statuses ? &statuses[i] : NULL);
        if (rc < 0 && first_error == RCOLL_OK) {
            first_error = rc;
            snprintf(message, sizeof message, "%s", rcoll_error_message());
        }
    }
    rcoll_progress_and_leave(first_error);
    return first_error < 0 ? rcoll_fail(first_error, "%s", message) : RCOLL_OK;
}

static int check_list(rcoll_request *const *requests, size_t count, const size_t *result, const char *name)
{
    int rc = rcoll_check_handle(result, name);
    return rc == RCOLL_OK && count ? rcoll_check_given((const void *)requests, "requests") : rc;
}

int rcoll_await_all(rcoll_request *const *requests, size_t count, size_t *succeeded)
{
    int rc = check_list(requests, count, succeeded, "succeeded");
    if (rc < 0)
        return rc;
    rcoll_enter();
    *succeeded = count ? rcoll_requests_await_all(requests, count) : 0;
    return rcoll_progress_and_leave(RCOLL_OK);
}

int rcoll_await_any(rcoll_request *const *requests, size_t count, size_t *index)
{
    int rc = check_list(requests, count, index, "index");
    if (rc < 0)
        return rc;
    rcoll_enter();
    *index = rcoll_requests_await_any(requests, count);
    return rcoll_progress_and_leave(RCOLL_OK);
}

int rcoll_peek_any(rcoll_request *const *requests, size_t count, size_t *index)
{
    int rc = check_list(requests, count, index, "index");
    if (rc < 0)
        return rc;
    rcoll_enter();
    *index = rcoll_requests_first_done(requests, count);
    return rcoll_leave(RCOLL_OK);
}

int rcoll_await_freed(rcoll_comm *comm)
{
    int rc = rcoll_check_comm(comm);
    if (rc < 0)
        return rc;
    rcoll_enter();
    rcoll_requests_await_freed(comm);
    return rcoll_leave(rcoll_comm_outcome(comm));
}

int rcoll_await_freed_of(const void *owner)
{
    if (!rcoll_running)
        return rcoll_not_running();
    rcoll_enter();
    rcoll_requests_drain_of(owner);
    return rcoll_leave(RCOLL_OK);
}

int rcoll_progress(void)
{
    if (!rcoll_running)
        return rcoll_not_running();
    rcoll_enter();
    rcoll_poll();
    return rcoll_leave(RCOLL_OK);
}

int rcoll_start(rcoll_request *request)
{
    int rc = rcoll_check_handle(request, "request");
    if (rc < 0)
        return rc;
    rcoll_enter();
    if (!request->persistent || request->state != RCOLL_REQUEST_IDLE)
        return rcoll_leave(rcoll_fail(RCOLL_ERR_STATE, "only an idle persistent request can be started"));
    if (request->hooks) {
        rcoll_unlock();
        if (request->outer_hooks && request->outer_hooks->start)
            request->outer_hooks->start(request->outer_context);
        if (request->hooks->start)
            request->hooks->start(request->hook_context);
        rcoll_lock();
    }
    request->ops->start(request);
    return rcoll_progress_and_leave(RCOLL_OK);
}

int rcoll_request_set_hooks(rcoll_request *request, const rcoll_hooks *hooks, void *context)
{
    int rc = rcoll_check_handle(request, "request");
    if (rc == RCOLL_OK)
        rc = rcoll_check_struct(hooks, sizeof *hooks, "rcoll_hooks");
    if (rc < 0)
        return rc;
    rcoll_enter();
    if (request->hooks && request->outer_hooks)
        return rcoll_leave(rcoll_fail(RCOLL_ERR_STATE, "the request has two sets of hooks already"));
    rcoll_request_attach_hooks(request, hooks, context);
    return rcoll_leave(RCOLL_OK);
}

void *rcoll_request_room(rcoll_request *request)
{
    _Static_assert(RCOLL_REQUEST_BYTES % _Alignof(max_align_t) == 0, "the room must be aligned for any type");
    return (char *)request + RCOLL_REQUEST_BYTES;
}

int rcoll_cancel(rcoll_request *request)
{
    int rc = rcoll_check_handle(request, "request");
    if (rc < 0)
        return rc;
    rcoll_enter();
    if (request->ops->cancel)
        request->ops->cancel(request);
    return rcoll_leave(RCOLL_OK);
}

int rcoll_request_free(rcoll_request *request)
{
    if (!request)
        return RCOLL_OK;
    if (!rcoll_running)
        return rcoll_not_running();
    rcoll_enter();
    rcoll_request_release(request);
    return rcoll_leave(RCOLL_OK);
}

int rcoll_task_create(const char *name, rcoll_request **task)
{
    int rc = rcoll_check_handle(name, "name");
    if (rc == RCOLL_OK)
        rc = rcoll_check_given((void *)task, "task");
    if (rc < 0)
        return rc;
    rcoll_comm *self = rcoll_self();
    rcoll_enter();
    *task = rcoll_task_new(self, name);
    return rcoll_leave(*task ? RCOLL_OK : rcoll_out_of_memory());
}

static int check_open(const rcoll_request *task)
{
    return rcoll_task_is_open(task)
               ? RCOLL_OK
               : rcoll_fail(RCOLL_ERR_STATE, "the request is no task, has ended, or awaits its next step");
}

int rcoll_task_after(rcoll_request *task, rcoll_request *const *requests, size_t count,
                     void (*step)(void *context), void *context)
{
    int rc = rcoll_check_handle(task, "task");
    if (rc == RCOLL_OK && count)
        rc = rcoll_check_given((const void *)requests, "requests");
    if (rc < 0)
        return rc;
    if (!step)
        return rcoll_check_given(NULL, "step");
    rcoll_enter();
    rc = check_open(task);
    if (rc == RCOLL_OK)
        rcoll_task_schedule(task, requests, count, step, context);
    return rcoll_leave(rc);
}

int rcoll_task_end(rcoll_request *task)
{
    int rc = rcoll_check_handle(task, "task");
    if (rc < 0)
        return rc;
    rcoll_enter();
    rc = check_open(task);
    if (rc == RCOLL_OK)
        rcoll_request_end(task, RCOLL_OK);
    return rcoll_leave(rc);
}
