#include "collectives/exec/run.h"

#include "collectives/exec/run_board.h"
#include "collectives/exec/run_multicast.h"
#include "runtime/message/match.h"
#include "runtime/message/progress.h"

#include <stdlib.h>

enum { IN_FLIGHT = -1 };

struct rcoll_step_state {
    union {
        struct rcoll_outgoing outgoing;
        struct rcoll_receive receive;
    };
    struct rcoll_run *run;
    const struct rcoll_step *step;
    int waits; /* for how many steps, or IN_FLIGHT */
    int next_ready;
};

static bool is_message(const struct rcoll_step *step)
{
    return step->kind <= RCOLL_STEP_RECV_REDUCE;
}

int rcoll_run_init(struct rcoll_run *run)
{
    const struct rcoll_plan *plan = &run->plan;
    bool has_messages = false;
    for (int i = 0; i < plan->step_count; i++)
        has_messages |= is_message(&plan->steps[i]);
    int rc = rcoll_run_prepare_board(run);
    if (rc < 0 || !has_messages)
        return rc;
    if (plan->multicast && run->signature.form != RCOLL_BLOCKING)
        rcoll_run_forgo_multicast(run);
    run->states = calloc((size_t)plan->step_count, sizeof *run->states);
    if (!run->states)
        return rcoll_out_of_memory();
    for (int i = 0; i < plan->step_count; i++) {
        run->states[i].run = run;
        run->states[i].step = &plan->steps[i];
    }
    return RCOLL_OK;
}

void rcoll_run_destroy(struct rcoll_run *run)
{
    rcoll_plan_destroy(&run->plan);
    free(run->states);
}

size_t rcoll_run_bytes(const struct rcoll_run *run)
{
    const struct rcoll_plan *plan = &run->plan;
    size_t step_bytes = sizeof *plan->steps + (run->states ? sizeof *run->states : 0);
    return (size_t)plan->step_count * step_bytes + (size_t)plan->edge_count * sizeof *plan->edges +
           (size_t)plan->exchange_count * sizeof *plan->exchanges + plan->memory_bytes;
}

static void compute(const struct rcoll_run *run, const struct rcoll_step *step)
{
    char *to = rcoll_span_address(run, step->to);
    const char *left = rcoll_span_address(run, step->left);
    if (step->kind == RCOLL_STEP_COPY)
        memmove(to, left, step->to.bytes);
    if (step->kind != RCOLL_STEP_REDUCE)
        return;
    size_t count = step->to.bytes / run->plan.parameters.element_bytes;
    if (run->kernel)
        run->kernel(to, left, rcoll_span_address(run, step->right), count);
    else
        run->user_op.function(left, to, count, run->user_op.context);
}

static void make_ready(struct rcoll_run *run, int index)
{
    /* A step on a board blocks, so it is left to the caller that waits. */
    if (run->plan.steps[index].kind == RCOLL_STEP_BOARD)
        return;
    run->states[index].next_ready = RCOLL_NONE;
    *(run->first_ready == RCOLL_NONE ? &run->first_ready : &run->states[run->last_ready].next_ready) = index;
    run->last_ready = index;
}

static void finish(struct rcoll_run *run, const struct rcoll_step *step)
{
    const struct rcoll_edge *edges = run->plan.edges;
    run->unfinished--;
    for (int edge = step->first_edge; edge != RCOLL_NONE; edge = edges[edge].next)
        if (--run->states[edges[edge].step].waits == 0)
            make_ready(run, edges[edge].step);
}

static void advance(struct rcoll_run *run);

static void transfer_ended(struct rcoll_step_state *state, int result)
{
    struct rcoll_run *run = state->run;
    struct rcoll_context *context = &run->comm->context;
    if (result < 0 && !context->revoked)
        rcoll_context_peer_gone(context, context->members[state->step->peer]);
    run->in_flight--;
    state->waits = 0;
    finish(run, state->step);
    advance(run);
}

static void sent(struct rcoll_outgoing *outgoing, int result)
{
    transfer_ended(RCOLL_OWNER(outgoing, struct rcoll_step_state, outgoing), result);
}

static void received(struct rcoll_sink *sink, int result)
{
    struct rcoll_step_state *state = RCOLL_OWNER(sink, struct rcoll_step_state, receive.sink);
    if (result == RCOLL_ERR_MISMATCH && !state->run->comm->context.revoked)
        rcoll_comm_disagree(state->run->comm, state->step->peer, &state->receive.envelope,
                            state->receive.length, &state->run->envelope, state->step->to.bytes);
    transfer_ended(state, result);
}

static void reduce_fragment(struct rcoll_sink *sink, size_t offset, const void *fragment, size_t bytes)
{
    const struct rcoll_step_state *state = RCOLL_OWNER(sink, struct rcoll_step_state, receive.sink);
    const struct rcoll_run *run = state->run;
    const char *mine = rcoll_span_address(run, state->step->left) + offset;
    bool peer_first = state->step->peer_first;
    run->kernel((char *)sink->buffer.base + offset, peer_first ? fragment : mine,
                peer_first ? mine : fragment, bytes / run->plan.parameters.element_bytes);
}

static struct rcoll_buffer buffer_of(const struct rcoll_run *run, struct rcoll_span span)
{
    return (struct rcoll_buffer){.base = rcoll_span_address(run, span), .bytes = span.bytes};
}

static void start_transfer(struct rcoll_run *run, struct rcoll_step_state *state)
{
    const struct rcoll_step *step = state->step;
    int peer = run->comm->context.members[step->peer];
    struct rcoll_envelope envelope = run->envelope;
    envelope.ordinal = step->ordinal;
    run->in_flight++;
    state->waits = IN_FLIGHT;
    if (step->kind == RCOLL_STEP_SEND) {
        struct rcoll_outgoing *outgoing = &state->outgoing;
        outgoing->envelope = envelope;
        outgoing->buffer = buffer_of(run, step->left);
        outgoing->rendezvous = false;
        outgoing->done = sent;
        rcoll_peer_send(peer, outgoing);
        return;
    }
    struct rcoll_receive *receive = &state->receive;
    receive->sink.buffer = buffer_of(run, step->to);
    receive->sink.consume = step->kind == RCOLL_STEP_RECV_REDUCE ? reduce_fragment : NULL;
    receive->sink.done = received;
    receive->envelope = envelope;
    receive->context = &run->comm->context;
    receive->peer = peer;
    rcoll_receive_post(receive);
}

/* A failed run ends only when the transports have given its buffers back. */
static bool has_ended(void *subject)
{
    const struct rcoll_run *run = subject;
    return run->unfinished == 0 || (run->comm->context.revoked && run->in_flight == 0);
}

/* Transfers may end while they are being started, so this is a loop over a queue, and not recursion. */
static void advance(struct rcoll_run *run)
{
    if (run->advancing)
        return;
    run->advancing = true;
    while (run->first_ready != RCOLL_NONE && !run->comm->context.revoked) {
        struct rcoll_step_state *state = &run->states[run->first_ready];
        run->first_ready = state->next_ready;
        if (is_message(state->step)) {
            start_transfer(run, state);
        } else {
            compute(run, state->step);
            finish(run, state->step);
        }
    }
    run->advancing = false;
    if (run->done && has_ended(run))
        run->done(run);
}

static void run_in_order(struct rcoll_run *run)
{
    const struct rcoll_plan *plan = &run->plan;
    for (int i = 0; i < plan->step_count && !run->comm->context.revoked; i++) {
        if (plan->steps[i].kind == RCOLL_STEP_BOARD)
            rcoll_run_on_board(run, plan->steps[i].ordinal);
        else
            compute(run, &plan->steps[i]);
    }
}

static void launch(struct rcoll_run *run)
{
    run->unfinished = run->plan.step_count;
    run->first_ready = RCOLL_NONE;
    for (int i = 0; i < run->plan.step_count; i++)
        if ((run->states[i].waits = run->plan.steps[i].waits) == 0)
            make_ready(run, i);
    advance(run);
}

void rcoll_run_start(struct rcoll_run *run)
{
    if (run->states) {
        launch(run);
        return;
    }
    run_in_order(run);
    run->done(run);
}

static bool may_begin(void *subject)
{
    const struct rcoll_step_state *state = subject;
    return state->waits == 0 || state->run->comm->context.revoked;
}

struct rcoll_wait rcoll_run_describe(void *subject)
{
    const struct rcoll_run *run = subject;
    struct rcoll_wait wait = {rcoll_collective_record(run->comm, &run->envelope), &run->comm->context,
                              RCOLL_NOBODY};
    for (int i = 0; run->states && i < run->plan.step_count && wait.peer == RCOLL_NOBODY; i++)
        if (run->states[i].waits == IN_FLIGHT)
            wait.peer = wait.context->members[run->plan.steps[i].peer];
    return wait;
}

static struct rcoll_wait describe_step(void *state)
{
    return rcoll_run_describe(((struct rcoll_step_state *)state)->run);
}

void rcoll_run_and_wait(struct rcoll_run *run)
{
    if (!run->states) {
        run_in_order(run);
        return;
    }
    const struct rcoll_plan *plan = &run->plan;
    if (plan->multicast && rcoll_run_multicast(run))
        return;
    run->done = NULL;
    launch(run);
    for (int i = 0; plan->exchange_count > 0 && i < plan->step_count; i++) {
        if (plan->steps[i].kind != RCOLL_STEP_BOARD)
            continue;
        rcoll_wait_until(may_begin, describe_step, &run->states[i]);
        if (run->comm->context.revoked)
            break;
        rcoll_run_on_board(run, plan->steps[i].ordinal);
        finish(run, &plan->steps[i]);
        advance(run);
    }
    rcoll_wait_until(has_ended, rcoll_run_describe, run);
}
