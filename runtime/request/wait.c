/* Waiting for requests, and testing them. */
#include "runtime/request/request.h"
#include "runtime/request/test_loop.h"

static struct rcoll_wait describe(void *subject)
{
    const rcoll_request *request = subject;
    return request->ops->describe(request);
}

static bool is_hopeless(const rcoll_request *request)
{
    return rcoll_peers_gone() > 0 && request->ops->is_hopeless && request->ops->is_hopeless(request);
}

/* Revoking the communicator ends the request. */
static void give_up(rcoll_request *request)
{
    rcoll_context_peer_gone(&request->comm->context, describe(request).peer);
}

/* NULL unless the job is traced. */
static struct rcoll_event *trace_wait(rcoll_request *request)
{
    if (!rcoll_trace || !rcoll_request_is_pending(request))
        return NULL;
    struct rcoll_wait wait = describe(request);
    return rcoll_event_open(&wait.call, RCOLL_EVENT_WAIT);
}

static bool is_over(void *subject)
{
    rcoll_request *request = subject;
    if (rcoll_request_is_pending(request) && is_hopeless(request))
        give_up(request);
    return !rcoll_request_is_pending(request);
}

int rcoll_request_await(rcoll_request *request, rcoll_status *status)
{
    if (rcoll_request_is_pending(request))
        rcoll_wait_until(is_over, describe, request);
    return rcoll_request_outcome(request, status);
}

int rcoll_request_collect(rcoll_request **handle, rcoll_status *status)
{
    rcoll_request *request = *handle;
    struct rcoll_event *event = trace_wait(request);
    int rc = rcoll_request_await(request, status);
    rcoll_event_end(event);
    if (!request || request->state == RCOLL_REQUEST_IDLE)
        return rc;
    rcoll_end_test_loop();
    if (request->persistent) {
        request->state = RCOLL_REQUEST_IDLE;
    } else {
        *handle = NULL;
        rcoll_request_release(request);
    }
    return rc;
}

bool rcoll_request_is_done(rcoll_request *request)
{
    if (rcoll_request_is_pending(request) && rcoll_tested_in_vain(describe, request, is_hopeless(request)))
        give_up(request);
    return !rcoll_request_is_pending(request);
}

/* ---- Any of several ---- */

struct choice {
    rcoll_request *const *requests;
    size_t count, index;
    rcoll_request *pending;
};

static bool any_complete(void *subject)
{
    struct choice *choice = subject;
    rcoll_request *pending = NULL;
    bool all_hopeless = true;
    for (choice->index = 0; choice->index < choice->count; choice->index++) {
        rcoll_request *request = choice->requests[choice->index];
        if (rcoll_request_is_pending(request)) {
            pending = request;
            all_hopeless = all_hopeless && is_hopeless(request);
        } else if (request && request->state == RCOLL_REQUEST_COMPLETE) {
            return true;
        }
    }
    if (pending && all_hopeless)
        give_up(pending);
    choice->pending = pending;
    return !pending;
}

static struct rcoll_wait describe_choice(void *choice)
{
    return describe(((struct choice *)choice)->pending);
}

size_t rcoll_requests_await_any(rcoll_request *const *requests, size_t count)
{
    struct choice choice = {.requests = requests, .count = count};
    if (any_complete(&choice))
        return choice.index;
    struct rcoll_event *event = trace_wait(choice.pending);
    rcoll_wait_until(any_complete, describe_choice, &choice);
    /* The time is put down to the request that ended the wait. */
    if (event && choice.index < count)
        event->call = describe(requests[choice.index]).call;
    rcoll_event_end(event);
    rcoll_end_test_loop();
    return choice.index;
}
