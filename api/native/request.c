#include "api/native/api.h"

#include <stdlib.h>

/* More requests than this go back to malloc when they are freed. */
enum { MOST_SPARES = 4096 };

static struct rcoll_list spares = {&spares, &spares};
static struct rcoll_list orphans = {&orphans, &orphans};
static int spare_count;

rcoll_request *rcoll_request_new(enum rcoll_request_kind kind, rcoll_comm *comm)
{
    rcoll_request *request;
    if (rcoll_list_empty(&spares)) {
        request = malloc(sizeof *request);
    } else {
        request = RCOLL_OWNER(spares.next, rcoll_request, deferred.link);
        rcoll_list_remove(&request->deferred.link);
        spare_count--;
    }
    if (request) {
        rcoll_request_init(request, kind, comm);
        comm->references++;
    }
    return request;
}

static void dispose(rcoll_request *request)
{
    void (*release)(void *) = request->hooks ? request->hooks->release : NULL;
    void *context = request->context;
    if (request->kind == RCOLL_REQUEST_COLLECTIVE) {
        rcoll_run_retire(request->run);
        if (request->orphan)
            rcoll_list_remove(&request->orphanage);
    }
    if (request->creates)
        rcoll_comm_release(request->creates);
    rcoll_comm_release(request->comm);
    if (spare_count < MOST_SPARES) {
        rcoll_list_prepend(&spares, &request->deferred.link);
        spare_count++;
    } else {
        free(request);
    }
    if (release) {
        rcoll_unlock();
        release(context);
        rcoll_lock();
    }
}

/* Also sets the thread's error message. */
static int outcome(const rcoll_request *request, rcoll_status *status)
{
    bool ran = request && request->state != RCOLL_REQUEST_IDLE;
    const struct rcoll_receive *receive =
        ran && request->kind == RCOLL_REQUEST_RECEIVE ? &request->receive : NULL;
    int result = ran ? request->result : RCOLL_OK;
    if (status) {
        *status = (rcoll_status){
            .source = RCOLL_ANY_SOURCE, .tag = RCOLL_ANY_TAG, .cancelled = ran && request->cancelled};
        if (receive && !request->cancelled && (result == RCOLL_OK || result == RCOLL_ERR_TRUNCATED)) {
            status->source = receive->envelope.rank;
            status->tag = receive->envelope.tag;
            status->bytes = receive->sink.bytes;
        }
    }
    if (receive && result == RCOLL_ERR_TRUNCATED)
        return rcoll_fail(result, "rank %d sent %zu bytes with tag %d, but the receive has room for %zu",
                          receive->envelope.rank, receive->length, receive->envelope.tag,
                          receive->sink.bytes);
    return result < 0 ? rcoll_comm_error(request->comm) : RCOLL_OK;
}

static void call_complete_hook(const rcoll_request *request)
{
    if (!request->hooks || !request->hooks->complete)
        return;
    rcoll_status status;
    int result = outcome(request, &status);
    rcoll_unlock();
    request->hooks->complete(request->context, result, &status);
    rcoll_lock();
}

static void finish(struct rcoll_deferred *deferred)
{
    rcoll_request *request = RCOLL_OWNER(deferred, rcoll_request, deferred);
    call_complete_hook(request);
    request->state = RCOLL_REQUEST_COMPLETE;
    if (request->orphan)
        dispose(request);
}

static void finish_later(rcoll_request *request)
{
    request->state = RCOLL_REQUEST_FINISHING;
    request->deferred.run = finish;
    rcoll_defer(&request->deferred);
}

void rcoll_request_set_running(rcoll_request *request)
{
    request->state = RCOLL_REQUEST_RUNNING;
    request->cancelled = false;
    rcoll_progress_state.running++;
}

void rcoll_request_end(rcoll_request *request, int result)
{
    rcoll_progress_state.running--;
    rcoll_event_end(request->event);
    request->result = request->comm->context.revoked ? request->comm->context.revoked : result;
    if (request->hooks || request->orphan)
        finish_later(request);
    else
        request->state = RCOLL_REQUEST_COMPLETE;
}

static void run_ended(struct rcoll_run *run)
{
    rcoll_request *request = run->owner;
    run->done = NULL;
    if (!request->persistent)
        rcoll_comm_end_call(request->comm);
    if (request->creates)
        rcoll_comm_context_known(request->creates);
    rcoll_request_end(request, RCOLL_OK);
}

static inline struct rcoll_call_record act_of(const rcoll_request *request)
{
    return request->kind == RCOLL_REQUEST_COLLECTIVE
               ? rcoll_collective_record(request->comm, &request->run->envelope)
               : rcoll_transfer_act(request);
}

void rcoll_request_begin(rcoll_request *request, enum rcoll_event_type type)
{
    /* The library's own messages belong to a call that has been noted already. */
    if (request->kind == RCOLL_REQUEST_COLLECTIVE || !request->transfer.purpose)
        request->event = rcoll_call_begin(act_of(request), type);
    rcoll_request_set_running(request);
    if (request->comm->context.revoked) {
        rcoll_request_end(request, RCOLL_OK);
    } else if (request->kind == RCOLL_REQUEST_COLLECTIVE) {
        request->run->done = run_ended;
        request->run->owner = request;
        rcoll_run_start(request->run);
    } else {
        rcoll_transfer_begin(request, type == RCOLL_EVENT_CALL && rcoll_progress_state.running == 1);
    }
}

/* ---- Waiting ---- */

static bool is_pending(const rcoll_request *request)
{
    return request && (request->state == RCOLL_REQUEST_RUNNING || request->state == RCOLL_REQUEST_FINISHING ||
                       !rcoll_list_empty(&request->retraction.link));
}

static bool is_hopeless(const rcoll_request *request)
{
    return rcoll_absent_peers > 0 && request->kind == RCOLL_REQUEST_RECEIVE &&
           request->state == RCOLL_REQUEST_RUNNING && !rcoll_list_empty(&request->receive.link) &&
           rcoll_senders_gone(request->comm, request->transfer.rank);
}

static bool is_over(void *subject)
{
    rcoll_request *request = subject;
    if (is_pending(request) && is_hopeless(request))
        rcoll_give_up_on(request->comm, request->transfer.rank);
    return !is_pending(request);
}

static struct rcoll_wait describe(void *subject)
{
    const rcoll_request *request = subject;
    if (request->kind == RCOLL_REQUEST_COLLECTIVE)
        return rcoll_run_describe(request->run);
    struct rcoll_wait wait = {rcoll_transfer_act(request), &request->comm->context, RCOLL_NOBODY};
    wait.peer = request->kind == RCOLL_REQUEST_RECEIVE ? request->receive.peer
                                                       : wait.context->members[request->transfer.rank];
    return wait;
}

int rcoll_request_await(rcoll_request *request, rcoll_status *status)
{
    if (is_pending(request))
        rcoll_wait_until(is_over, describe, request);
    return outcome(request, status);
}

/* NULL unless the job is traced. */
static struct rcoll_event *trace_wait(const rcoll_request *request)
{
    if (!rcoll_trace || !is_pending(request))
        return NULL;
    struct rcoll_call_record act = act_of(request);
    return rcoll_event_open(&act, RCOLL_EVENT_WAIT);
}

/* For a call that does not wait. */
static bool is_done(rcoll_request *request)
{
    if (is_pending(request) && rcoll_tested_in_vain(describe, request, is_hopeless(request)))
        rcoll_give_up_on(request->comm, request->transfer.rank);
    return !is_pending(request);
}

static int collect(rcoll_request **handle, rcoll_status *status)
{
    rcoll_request *request = *handle;
    struct rcoll_event *event = trace_wait(request);
    int rc = rcoll_request_await(request, status);
    rcoll_event_end(event);
    if (request && request->state != RCOLL_REQUEST_IDLE)
        rcoll_end_test_loop();
    if (request && request->persistent) {
        request->state = RCOLL_REQUEST_IDLE;
    } else if (request) {
        *handle = NULL;
        dispose(request);
    }
    return rc;
}

int rcoll_wait(rcoll_request **request, rcoll_status *status)
{
    int rc = rcoll_check_handle((void *)request, "request");
    if (rc < 0)
        return rc;
    rcoll_enter();
    return rcoll_progress_and_leave(collect(request, status));
}

int rcoll_test(rcoll_request **request, bool *done, rcoll_status *status)
{
    int rc = rcoll_check_handle((void *)request, "request");
    if (rc < 0 || (rc = rcoll_check_given(done, "done")) < 0)
        return rc;
    rcoll_enter();
    if (is_pending(*request))
        rcoll_poll();
    *done = is_done(*request);
    return rcoll_progress_and_leave(*done ? collect(request, status) : RCOLL_OK);
}

int rcoll_peek(const rcoll_request *request, bool *done, rcoll_status *status)
{
    int rc = rcoll_check_handle(done, "done");
    if (rc < 0)
        return rc;
    rcoll_enter();
    *done = is_done((rcoll_request *)request);
    return rcoll_leave(*done ? outcome(request, status) : RCOLL_OK);
}

int rcoll_wait_all(rcoll_request **requests, size_t count, rcoll_status *statuses)
{
    int first_error = count ? rcoll_check_handle((void *)requests, "requests") : RCOLL_OK;
    if (first_error < 0)
        return first_error;
    char message[RCOLL_MESSAGE_BYTES];
    rcoll_enter();
    for (size_t i = 0; i < count; i++) {
        int rc = collect(&requests[i], statuses ? &statuses[i] : NULL);
        if (rc < 0 && first_error == RCOLL_OK) {
            first_error = rc;
            snprintf(message, sizeof message, "%s", rcoll_error_message());
        }
    }
    rcoll_progress_and_leave(first_error);
    return first_error < 0 ? rcoll_fail(first_error, "%s", message) : RCOLL_OK;
}

struct choice {
    rcoll_request *const *requests;
    size_t count, index;
    rcoll_request *pending;
};

static bool any_complete(void *subject)
{
    struct choice *choice = subject;
    rcoll_request *pending = NULL;
    bool hope = false;
    for (choice->index = 0; choice->index < choice->count; choice->index++) {
        rcoll_request *request = choice->requests[choice->index];
        if (request && request->state == RCOLL_REQUEST_COMPLETE && !is_pending(request))
            return true;
        if (is_pending(request)) {
            pending = request;
            hope = hope || !is_hopeless(request);
        }
    }
    if (pending && !hope)
        rcoll_give_up_on(pending->comm, pending->transfer.rank);
    choice->pending = pending;
    return !pending;
}

static struct rcoll_wait describe_choice(void *choice)
{
    return describe(((struct choice *)choice)->pending);
}

int rcoll_await_any(rcoll_request *const *requests, size_t count, size_t *index)
{
    int rc = rcoll_check_handle(index, "index");
    if (rc < 0 || (count && (rc = rcoll_check_given((const void *)requests, "requests")) < 0))
        return rc;
    struct choice choice = {.requests = requests, .count = count};
    rcoll_enter();
    if (!any_complete(&choice)) {
        struct rcoll_event *event = trace_wait(choice.pending);
        rcoll_wait_until(any_complete, describe_choice, &choice);
        /* The time is put down to the request that ended the wait. */
        if (event && choice.index < count)
            event->call = act_of(requests[choice.index]);
        rcoll_event_end(event);
        rcoll_end_test_loop();
    }
    *index = choice.index;
    return rcoll_progress_and_leave(RCOLL_OK);
}

int rcoll_progress(void)
{
    if (!rcoll_running)
        return rcoll_not_running();
    rcoll_enter();
    rcoll_poll();
    return rcoll_leave(RCOLL_OK);
}

/* ---- The rest of a request's life ---- */

int rcoll_start(rcoll_request *request)
{
    int rc = rcoll_check_handle(request, "request");
    if (rc < 0)
        return rc;
    rcoll_enter();
    if (!request->persistent || request->state != RCOLL_REQUEST_IDLE)
        return rcoll_leave(rcoll_fail(RCOLL_ERR_STATE, "only an idle persistent request can be started"));
    if (request->hooks && request->hooks->start) {
        rcoll_unlock();
        request->hooks->start(request->context);
        rcoll_lock();
    }
    rcoll_request_begin(request, RCOLL_EVENT_REQUEST);
    return rcoll_progress_and_leave(RCOLL_OK);
}

int rcoll_request_set_hooks(rcoll_request *request, const rcoll_hooks *hooks, void *context)
{
    int rc = rcoll_check_handle(request, "request");
    if (rc < 0 || (rc = rcoll_check_struct(hooks, sizeof *hooks, "rcoll_hooks")) < 0)
        return rc;
    rcoll_enter();
    request->hooks = hooks;
    request->context = context;
    if (request->state == RCOLL_REQUEST_COMPLETE)
        call_complete_hook(request);
    return rcoll_leave(RCOLL_OK);
}

int rcoll_cancel(rcoll_request *request)
{
    int rc = rcoll_check_handle(request, "request");
    if (rc < 0)
        return rc;
    rcoll_enter();
    if (request->kind != RCOLL_REQUEST_COLLECTIVE)
        rcoll_transfer_cancel(request);
    return rcoll_leave(RCOLL_OK);
}

int rcoll_request_free(rcoll_request *request)
{
    if (!request)
        return RCOLL_OK;
    if (!rcoll_running)
        return rcoll_not_running();
    rcoll_enter();
    rcoll_list_remove(&request->retraction.link);
    if (is_pending(request)) {
        request->orphan = true;
        if (request->kind == RCOLL_REQUEST_COLLECTIVE)
            rcoll_list_append(&orphans, &request->orphanage);
    } else {
        dispose(request);
    }
    return rcoll_leave(RCOLL_OK);
}

static bool no_orphaned_collectives(void *unused)
{
    (void)unused;
    return rcoll_list_empty(&orphans);
}

static struct rcoll_wait describe_orphan(void *unused)
{
    (void)unused;
    return describe(RCOLL_OWNER(orphans.next, rcoll_request, orphanage));
}

void rcoll_requests_drain(void)
{
    rcoll_wait_until(no_orphaned_collectives, describe_orphan, NULL);
}

void rcoll_requests_close(void)
{
    RCOLL_EACH (request, &spares, rcoll_request, deferred.link)
        free(request);
    rcoll_list_init(&spares);
    spare_count = 0;
}
