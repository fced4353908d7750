/* Waiting for requests, and testing them. */
#include "runtime/job/deaths.h"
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

static bool is_interrupted(const rcoll_request *request)
{
    return rcoll_peers_gone() > 0 && request->ops->is_interrupted && request->ops->is_interrupted(request);
}

/* Revoking the communicator ends the request. */
static RCOLL_OUT_OF_LINE void give_up(rcoll_request *request)
{
    if (request->ops->give_up && request->ops->give_up(request))
        return;
    struct rcoll_wait wait = describe(request);
    rcoll_context_peer_gone(wait.context, wait.peer);
}

static RCOLL_OUT_OF_LINE struct rcoll_event *open_wait_event(rcoll_request *request)
{
    struct rcoll_wait wait = describe(request);
    return rcoll_event_open(&wait.call, RCOLL_EVENT_WAIT);
}

/* NULL unless the job is traced. */
static struct rcoll_event *trace_wait(rcoll_request *request)
{
    return rcoll_trace && rcoll_request_is_pending(request) ? open_wait_event(request) : NULL;
}

static bool is_over(void *subject)
{
    rcoll_request *request = subject;
    if (!rcoll_request_is_pending(request) || is_interrupted(request))
        return true;
    if (is_hopeless(request))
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
    if (rcoll_request_is_pending(request)) {
        struct rcoll_event *event = trace_wait(request);
        if (is_interrupted(request)) /* or a loop of waits would never poll */
            rcoll_catch_up();
        rcoll_wait_until(is_over, describe, request);
        rcoll_event_end(event);
    }
    int rc = rcoll_request_outcome(request, status);
    if (!request || request->state != RCOLL_REQUEST_COMPLETE)
        return rc;
    rcoll_end_test_loop();
    if (request->persistent) {
        request->state = RCOLL_REQUEST_IDLE;
    } else {
        *handle = NULL;
        rcoll_request_dispose(request);
    }
    return rc;
}

bool rcoll_request_is_done(rcoll_request *request)
{
    if (!rcoll_request_is_pending(request) || is_interrupted(request))
        return true;
    if (rcoll_tested_in_vain(describe, request, is_hopeless(request)))
        give_up(request);
    return !rcoll_request_is_pending(request);
}

/* ---- All of several ---- */

struct series {
    rcoll_request *const *next, *const *end;
    rcoll_request *const *end_of_all;
};

/* For one that is over. If it is still running, it has been interrupted. */
static bool has_failed(const rcoll_request *request)
{
    return request && (request->state == RCOLL_REQUEST_RUNNING ||
                       (request->state == RCOLL_REQUEST_COMPLETE && request->result < 0));
}

/* After a death, a survivor may never send what an earlier request waits for, until this rank has heard of
 * the failure and revoked. */
static RCOLL_OUT_OF_LINE bool later_has_failed(const struct series *series)
{
    for (rcoll_request *const *later = series->next + 1; later < series->end_of_all; later++)
        if (*later &&
            ((*later)->state == RCOLL_REQUEST_RUNNING ? is_interrupted(*later) : has_failed(*later)))
            return true;
    return false;
}

static RCOLL_HOT_PATH bool all_over(void *subject)
{
    struct series *series = subject;
    for (; series->next < series->end; series->next++) {
        if (!is_over(*series->next))
            return rcoll_deaths_count() > 0 && later_has_failed(series);
        if (has_failed(*series->next))
            break;
    }
    return true;
}

/* Stall notices and RCOLL_TIMEOUT concern the wait for one request. So a wait that has lasted long enough to
 * be described ends with that request, and the next has a timer of its own. */
static struct rcoll_wait describe_series(void *subject)
{
    struct series *series = subject;
    series->end = series->next + 1;
    return describe(*series->next);
}

size_t rcoll_requests_await_all(rcoll_request *const *requests, size_t count)
{
    struct series series = {requests, requests + count, requests + count};
    while (!all_over(&series)) {
        /* A trace shows the wait for each request by itself. */
        struct series part = {series.next, rcoll_trace ? series.next + 1 : series.end, series.end};
        struct rcoll_event *event = trace_wait(*part.next);
        rcoll_wait_until(all_over, describe_series, &part);
        rcoll_event_end(event);
        series.next = part.next;
    }
    return (size_t)(series.next - requests);
}

/* ---- Any of several ---- */

struct choice {
    rcoll_request *const *requests;
    size_t count, index;
    rcoll_request *pending;
};

/* If none is complete, this finds one that is pending, and says whether all such are hopeless. */
static bool find_complete(struct choice *choice, bool *all_hopeless)
{
    choice->pending = NULL;
    *all_hopeless = true;
    for (choice->index = 0; choice->index < choice->count; choice->index++) {
        rcoll_request *request = choice->requests[choice->index];
        if (rcoll_request_is_pending(request)) {
            if (is_interrupted(request))
                return true;
            choice->pending = request;
            *all_hopeless = *all_hopeless && is_hopeless(request);
        } else if (request && request->state == RCOLL_REQUEST_COMPLETE) {
            return true;
        }
    }
    return !choice->pending;
}

/* A task of the rank's own has no context, and must not hide a request that RCOLL_TIMEOUT could end. */
static struct rcoll_wait describe_choice(void *subject)
{
    const struct choice *choice = subject;
    struct rcoll_wait wait = describe(choice->pending);
    for (size_t i = choice->count; !wait.context && i-- > 0;)
        if (rcoll_request_is_pending(choice->requests[i]))
            wait = describe(choice->requests[i]);
    return wait;
}

size_t rcoll_requests_first_done(rcoll_request *const *requests, size_t count)
{
    struct choice choice = {.requests = requests, .count = count};
    bool all_hopeless;
    if (!find_complete(&choice, &all_hopeless) &&
        rcoll_tested_in_vain(describe_choice, &choice, all_hopeless))
        give_up(choice.pending);
    return choice.index;
}

static bool any_complete(void *subject)
{
    struct choice *choice = subject;
    bool all_hopeless;
    if (find_complete(choice, &all_hopeless))
        return true;
    if (all_hopeless)
        give_up(choice->pending);
    return false;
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

/* ---- Those that were freed ---- */

static bool none_is_left(void *comm)
{
    rcoll_request *request = rcoll_requests_find_freed(comm);
    if (request && is_hopeless(request))
        give_up(request);
    return !rcoll_requests_find_freed(comm);
}

static struct rcoll_wait describe_freed(void *comm)
{
    return describe(rcoll_requests_find_freed(comm));
}

void rcoll_requests_await_freed(rcoll_comm *comm)
{
    rcoll_wait_until(none_is_left, describe_freed, comm);
}
