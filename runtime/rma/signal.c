/* Waiting for the signals that puts add to. */
#include "runtime/request/test_loop.h"
#include "runtime/rma/private.h"
#include "runtime/transport/shm/segment.h"

RCOLL_OUT_OF_LINE void rcoll_rma_wake(const struct rcoll_target *part)
{
    if (part != part->window->mine)
        rcoll_segment_wake(rcoll_segment.sleeping_callers, rcoll_segment.local_rank_of[part->peer]);
}

struct awaited_signal {
    rcoll_window *window;
    int signal;
    uint64_t wanted, count;
};

static bool is_reached(struct awaited_signal *awaited)
{
    /* Acquire: pairs with rma_signal_add. */
    awaited->count =
        atomic_load_explicit(&awaited->window->mine->signals[awaited->signal].count, memory_order_acquire);
    return awaited->count >= awaited->wanted;
}

static bool is_over(void *subject)
{
    struct awaited_signal *awaited = subject;
    rcoll_comm *comm = awaited->window->comm;
    if (is_reached(awaited))
        return true;
    if (!comm->context.revoked && rcoll_context_senders_gone(&comm->context, RCOLL_ANY_SOURCE))
        rcoll_context_peer_gone(&comm->context, RCOLL_ANY_SOURCE);
    return comm->context.revoked;
}

static struct rcoll_wait describe(void *subject)
{
    const struct awaited_signal *awaited = subject;
    rcoll_comm *comm = awaited->window->comm;
    int peer = comm->context.size == 2 ? comm->context.members[1 - comm->rank] : RCOLL_NOBODY;
    return rcoll_wait_on(&comm->context, RCOLL_CALL_SIGNAL, awaited->wanted, awaited->signal, peer);
}

int rcoll_window_await_signal(rcoll_window *window, int signal, uint64_t at_least, uint64_t *count)
{
    struct awaited_signal awaited = {window, signal, at_least, 0};
    struct rcoll_event *event = rcoll_call_begin(describe(&awaited).call, RCOLL_EVENT_CALL);
    if (!is_over(&awaited))
        rcoll_wait_until(is_over, describe, &awaited);
    rcoll_event_end(event);
    *count = awaited.count;
    return awaited.count >= at_least ? RCOLL_OK : rcoll_comm_outcome(window->comm);
}

int rcoll_window_test_signal(rcoll_window *window, int signal, uint64_t at_least, uint64_t *count)
{
    struct awaited_signal awaited = {window, signal, at_least, 0};
    struct rcoll_context *context = &window->comm->context;
    rcoll_poll();
    bool reached = is_reached(&awaited);
    *count = awaited.count;
    if (reached) {
        rcoll_end_test_loop();
        return RCOLL_OK;
    }
    if (rcoll_tested_in_vain(describe, &awaited, rcoll_context_senders_gone(context, RCOLL_ANY_SOURCE)))
        rcoll_context_peer_gone(context, RCOLL_ANY_SOURCE);
    return rcoll_comm_outcome(window->comm);
}
