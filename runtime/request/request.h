/* A request is an operation that has been started, or can be. Each kind of operation embeds the request at
 * the start of a struct of its own, and says how it behaves in a table.
 *
 *     IDLE --start--> RUNNING --end--> (FINISHING --hook-->) COMPLETE --collect--> IDLE, or freed
 *
 * Everything here expects the library's lock to be held. */
#pragma once

#include "rcoll_ext.h"
#include "runtime/comm/comm.h"
#include "runtime/message/cancel.h"
#include "runtime/message/progress.h"
#include "runtime/status/trace.h"

#include <assert.h>

/* Those marked optional may be NULL. */
struct rcoll_request_ops {
    /* Calls rcoll_request_begin, and sees to it that rcoll_request_end follows, at once or from a poll. */
    void (*start)(rcoll_request *request);
    /* What a running request is, and whom it needs next. NULL if nothing ever waits for it. */
    struct rcoll_wait (*describe)(const rcoll_request *request);
    /* Optional. Whether it is running, but only peers that are gone could end it. */
    bool (*is_hopeless)(const rcoll_request *request);
    /* Optional. Ends a hopeless request, or returns false to have that done by revoking its communicator. */
    bool (*give_up)(rcoll_request *request);
    /* Optional. Whether it is running, but a wait for it must end with RCOLL_ERR_PENDING. */
    bool (*is_interrupted)(const rcoll_request *request);
    /* Optional. */
    void (*cancel)(rcoll_request *request);
    /* Optional. Fills in what the status says of a request that succeeded, or words an error that is its own
     * and not its communicator's. */
    void (*report)(const rcoll_request *request, rcoll_status *status);
    /* Optional. */
    void (*destroy)(rcoll_request *request);
    /* Optional. Whether finalize must wait for it, although the program has freed it while it was active. */
    bool (*holds_up_finalize)(const rcoll_request *request);
};

enum rcoll_request_state {
    RCOLL_REQUEST_IDLE,
    RCOLL_REQUEST_RUNNING,
    RCOLL_REQUEST_FINISHING, /* its completion hook has yet to run */
    RCOLL_REQUEST_COMPLETE,
};

struct rcoll_request {
    const struct rcoll_request_ops *ops;
    enum rcoll_request_state state;
    int result;
    bool persistent, freed_while_active;
    bool is_long; /* see rcoll_request_mark_long */
    bool cancelled;
    rcoll_comm *comm;
    const rcoll_hooks *hooks;
    const rcoll_hooks *outer_hooks; /* of a layer further out; valid only with hooks */
    void *hook_context, *outer_context;
    struct rcoll_deferred *successor; /* valid only with hooks; see rcoll_request_set_successor */
    struct rcoll_event *event;        /* in the trace */
    struct rcoll_deferred finishing;
    struct rcoll_list link; /* among those that were freed while active */
    struct rcoll_cancellation cancellation;
};

/* The most that a kind's struct may take. The room for an outer layer, RCOLL_REQUEST_ROOM, follows that. */
enum { RCOLL_REQUEST_BYTES = 464 };

void rcoll_requests_open(void);
/* Waits for the freed requests that hold up finalize. */
void rcoll_requests_drain(void);
/* The same for the communicators of one owner. Unlike finalize, it also waits for sends. */
void rcoll_requests_drain_of(const void *owner);
/* Frees the freed requests that never ended. Call this after the peers close, and before the communicators.
 */
void rcoll_requests_discard_freed(void);
void rcoll_requests_close(void);
/* The oldest request of a communicator that was freed while active, and is still running; or NULL. */
rcoll_request *rcoll_requests_find_freed(const rcoll_comm *comm);

/* A blocking call keeps its request on the stack, and needs only this. */
static inline void rcoll_request_init(rcoll_request *request, const struct rcoll_request_ops *ops,
                                      rcoll_comm *comm)
{
    request->ops = ops;
    request->state = RCOLL_REQUEST_IDLE;
    request->persistent = request->freed_while_active = false;
    request->comm = comm;
    request->hooks = NULL;
    request->event = NULL;
    rcoll_list_init(&request->cancellation.link);
    comm->references++;
}

/* NULL if memory ran out. */
rcoll_request *rcoll_request_new(const struct rcoll_request_ops *ops, rcoll_comm *comm);
/* One that is still pending finishes first, in the background. */
void rcoll_request_release(rcoll_request *request);
/* Frees one that is not pending. */
void rcoll_request_dispose(rcoll_request *request);
void rcoll_request_attach_hooks(rcoll_request *request, const rcoll_hooks *hooks, void *context);
/* Has `successor` deferred once a request that has yet to end is complete. */
void rcoll_request_set_successor(rcoll_request *request, struct rcoll_deferred *successor);

/* ---- For the kinds of operation ---- */

static inline void rcoll_request_begin(rcoll_request *request)
{
    assert(request->state == RCOLL_REQUEST_IDLE);
    request->state = RCOLL_REQUEST_RUNNING;
    request->cancelled = request->is_long = false;
    rcoll_progress_state.running++;
}

/* Asks the progress thread to take up a request that has just begun, unless it has ended already. */
static inline void rcoll_request_mark_long(rcoll_request *request)
{
    if (request->state != RCOLL_REQUEST_RUNNING)
        return;
    request->is_long = true;
    rcoll_count_long_operations(1);
}

/* Any error but RCOLL_ERR_TRUNCATED must have revoked the communicator, which then has the reason, or else be
 * RCOLL_ERR_PEER after the death of a member. */
void rcoll_request_end(rcoll_request *request, int result);

/* ---- Completing requests. In these, a NULL request counts as complete. ---- */

static inline bool rcoll_request_is_pending(const rcoll_request *request)
{
    return request && (request->state == RCOLL_REQUEST_RUNNING || request->state == RCOLL_REQUEST_FINISHING ||
                       !rcoll_list_empty(&request->cancellation.link));
}

/* Fills `status` unless it is NULL, and returns the result with the thread's error message set. In these, a
 * request that is interrupted counts as done, but stays as it is. */
int rcoll_request_outcome(const rcoll_request *request, rcoll_status *status);
/* Waits, and returns the outcome. */
int rcoll_request_await(rcoll_request *request, rcoll_status *status);
/* The same for the program's wait: it is traced, and frees the request unless that is persistent. */
int rcoll_request_collect(rcoll_request **handle, rcoll_status *status);
/* For the program's test. It does not poll. */
bool rcoll_request_is_done(rcoll_request *request);
/* The same for several: the index of the first that is complete, or `count`. */
size_t rcoll_requests_first_done(rcoll_request *const *requests, size_t count);
/* Waits for them in turn, up to one that fails. Returns how many have succeeded before that. After a death it
 * also stops if a later one has failed. */
size_t rcoll_requests_await_all(rcoll_request *const *requests, size_t count);
/* Waits until one is complete and returns its index, or `count` if none is active. */
size_t rcoll_requests_await_any(rcoll_request *const *requests, size_t count);
/* Waits for the requests of a communicator that were freed while active. */
void rcoll_requests_await_freed(rcoll_comm *comm);
