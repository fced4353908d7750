/* A request's life, from being made to being freed. */
#include "runtime/request/request.h"

#include "runtime/request/test_loop.h"

#include <stdlib.h>

/* More requests than this go back to malloc when they are freed. */
enum { MOST_SPARES = 4096 };

static struct {
    struct rcoll_list freed;
    size_t spare_count;
    rcoll_request *spares[MOST_SPARES];
} requests;

rcoll_request *rcoll_request_new(const struct rcoll_request_ops *ops, rcoll_comm *comm)
{
    rcoll_request *request = requests.spare_count > 0 ? requests.spares[--requests.spare_count]
                                                      : malloc(RCOLL_REQUEST_BYTES + RCOLL_REQUEST_ROOM);
    if (request)
        rcoll_request_init(request, ops, comm);
    return request;
}

static RCOLL_OUT_OF_LINE void call_release_hooks(const rcoll_request *request)
{
    if (!request->hooks->release && !request->outer_hooks)
        return;
    rcoll_unlock();
    if (request->hooks->release)
        request->hooks->release(request->hook_context);
    if (request->outer_hooks && request->outer_hooks->release)
        request->outer_hooks->release(request->outer_context);
    rcoll_lock();
}

/* The release hook may still read the outer layer's room, so the memory is given up last. */
void rcoll_request_dispose(rcoll_request *request)
{
    if (request->ops->destroy)
        request->ops->destroy(request);
    if (request->freed_while_active)
        rcoll_list_remove(&request->link);
    rcoll_comm_release(request->comm);
    if (request->hooks)
        call_release_hooks(request);
    if (requests.spare_count < MOST_SPARES)
        requests.spares[requests.spare_count++] = request;
    else
        free(request);
}

void rcoll_request_release(rcoll_request *request)
{
    if (!rcoll_list_empty(&request->cancellation.link))
        rcoll_list_remove(&request->cancellation.link);
    if (!rcoll_request_is_pending(request)) {
        rcoll_request_dispose(request);
        return;
    }
    request->freed_while_active = true;
    rcoll_list_append(&requests.freed, &request->link);
}

static RCOLL_OUT_OF_LINE int failure_of(const rcoll_request *request)
{
    struct rcoll_context *context = &request->comm->context;
    if (request->state == RCOLL_REQUEST_RUNNING)
        return rcoll_context_death_error(context, RCOLL_NOBODY, RCOLL_ERR_PENDING);
    if (request->result == RCOLL_ERR_PEER && context->revoked != RCOLL_ERR_PEER &&
        rcoll_context_count_dead(context) > 0)
        return rcoll_context_death_error(context, request->ops->describe(request).peer, RCOLL_ERR_PEER);
    return rcoll_comm_error(request->comm);
}

int rcoll_request_outcome(const rcoll_request *request, rcoll_status *status)
{
    bool ran = request && request->state != RCOLL_REQUEST_IDLE;
    if (status)
        *status = (rcoll_status){
            .source = RCOLL_ANY_SOURCE, .tag = RCOLL_ANY_TAG, .cancelled = ran && request->cancelled};
    if (!ran)
        return RCOLL_OK;
    if (request->state == RCOLL_REQUEST_RUNNING ||
        (request->result < 0 && request->result != RCOLL_ERR_TRUNCATED))
        return failure_of(request);
    if (request->ops->report && !request->cancelled && (status || request->result < 0))
        request->ops->report(request, status);
    return request->result;
}

/* ---- Ending ---- */

static void call_complete_hook(const rcoll_request *request, const rcoll_hooks *hooks, void *context)
{
    if (!hooks || !hooks->complete)
        return;
    rcoll_status status;
    int result = rcoll_request_outcome(request, &status);
    rcoll_unlock();
    hooks->complete(context, result, &status);
    rcoll_lock();
}

static void finish(struct rcoll_deferred *deferred)
{
    rcoll_request *request = RCOLL_OWNER(deferred, rcoll_request, finishing);
    if (request->hooks) {
        call_complete_hook(request, request->hooks, request->hook_context);
        call_complete_hook(request, request->outer_hooks, request->outer_context);
    }
    request->state = RCOLL_REQUEST_COMPLETE;
    if (request->hooks && request->successor)
        rcoll_defer(request->successor);
    request->successor = NULL;
    if (request->freed_while_active)
        rcoll_request_dispose(request);
}

/* This runs inside a transport, where neither the program's code may run nor a communicator be destroyed. */
static RCOLL_OUT_OF_LINE void end_with_more_to_do(rcoll_request *request)
{
    if (request->is_long)
        rcoll_count_long_operations(-1);
    if (request->hooks || request->freed_while_active) {
        request->state = RCOLL_REQUEST_FINISHING;
        request->finishing.run = finish;
        rcoll_defer(&request->finishing);
    }
}

void rcoll_request_end(rcoll_request *request, int result)
{
    assert(request->state == RCOLL_REQUEST_RUNNING);
    rcoll_progress_state.running--;
    rcoll_event_end(request->event);
    request->result = result;
    request->state = RCOLL_REQUEST_COMPLETE;
    if (request->is_long || request->hooks || request->freed_while_active)
        end_with_more_to_do(request);
}

void rcoll_request_attach_hooks(rcoll_request *request, const rcoll_hooks *hooks, void *context)
{
    if (request->hooks) {
        request->outer_hooks = hooks;
        request->outer_context = context;
    } else {
        request->hooks = hooks;
        request->hook_context = context;
        request->outer_hooks = NULL;
        request->successor = NULL;
    }
    if (request->state == RCOLL_REQUEST_COMPLETE)
        call_complete_hook(request, hooks, context);
}

/* Only a request with hooks goes through `finish`, so this one gets empty hooks, and others pay nothing. */
void rcoll_request_set_successor(rcoll_request *request, struct rcoll_deferred *successor)
{
    static const rcoll_hooks none = {.struct_bytes = sizeof none};
    if (!request->hooks)
        rcoll_request_attach_hooks(request, &none, NULL);
    request->successor = successor;
}

/* ---- Opening and closing ---- */

void rcoll_requests_open(void)
{
    rcoll_list_init(&requests.freed);
    requests.spare_count = 0;
}

/* `owner` is the address of an owner, or NULL for finalize. */
static const rcoll_request *oldest_to_wait_for(const void *const *owner)
{
    RCOLL_EACH (request, &requests.freed, rcoll_request, link) {
        const struct rcoll_request_ops *ops = request->ops;
        if (owner && (request->comm->owner != *owner || request->state != RCOLL_REQUEST_RUNNING))
            continue;
        if (ops->holds_up_finalize ? ops->holds_up_finalize(request) : owner && ops->describe)
            return request;
    }
    return NULL;
}

rcoll_request *rcoll_requests_find_freed(const rcoll_comm *comm)
{
    RCOLL_EACH (request, &requests.freed, rcoll_request, link)
        if (request->comm == comm && request->state == RCOLL_REQUEST_RUNNING && request->ops->describe)
            return request;
    return NULL;
}

static bool are_drained(void *owner)
{
    return !oldest_to_wait_for((const void **)owner);
}

static struct rcoll_wait describe_oldest(void *owner)
{
    const rcoll_request *request = oldest_to_wait_for((const void **)owner);
    return request->ops->describe(request);
}

void rcoll_requests_drain_of(const void *owner)
{
    rcoll_wait_until(are_drained, describe_oldest, (void *)&owner);
}

void rcoll_requests_drain(void)
{
    rcoll_wait_until(are_drained, describe_oldest, NULL);
}

/* The newest goes first, as a partitioned request refers to its announcement, which was freed before it. */
void rcoll_requests_discard_freed(void)
{
    while (!rcoll_list_empty(&requests.freed))
        rcoll_request_dispose(RCOLL_OWNER(requests.freed.previous, rcoll_request, link));
}

void rcoll_requests_close(void)
{
    while (requests.spare_count > 0)
        free(requests.spares[--requests.spare_count]);
    rcoll_test_loop_reset();
}
