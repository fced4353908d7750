#include "collectives/exec/run.h"

#include "collectives/exec/failure.h"
#include "collectives/exec/run_board.h"
#include "collectives/exec/run_multicast.h"
#include "runtime/base/numbers.h"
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
    int next_queued;
};

static bool is_message(const struct rcoll_step *step)
{
    return step->kind <= RCOLL_STEP_RECV_REDUCE;
}

static void run_next_slice(struct rcoll_sliced_work *work);
static void run_next_operator(struct rcoll_deferred *deferred);
static bool poll_board(struct rcoll_board_poller *poller);

int rcoll_run_init(struct rcoll_run *run, struct rcoll_board *board)
{
    const struct rcoll_plan *plan = &run->plan;
    run->board = plan->exchange_count > 0 ? board : NULL;
    run->poller.poll = poll_board;
    run->position.awaited = RCOLL_NOBODY;
    rcoll_list_init(&run->queued);
    bool in_order = !run->board || run->signature.form == RCOLL_BLOCKING;
    for (int i = 0; i < plan->step_count; i++)
        in_order &= !is_message(&plan->steps[i]);
    int rc = rcoll_run_prepare_board(run);
    if (rc < 0 || in_order)
        return rc;
    if (plan->multicast && run->signature.form != RCOLL_BLOCKING)
        rcoll_run_forgo_multicast(run);
    run->next_slice.run = run_next_slice;
    run->next_operator.run = run_next_operator;
    rcoll_list_init(&run->next_slice.link);
    rcoll_list_init(&run->next_operator.link);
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

/* ---- Copies and reductions ---- */

/* The program may call the library from its operator. A single caller therefore drops the lock, and
 * `calls_under_way` keeps the progress thread out meanwhile. */
static void call_operator(const struct rcoll_run *run, const void *left, void *right, size_t count)
{
    bool drops_lock = !rcoll_lock_state.many_callers;
    rcoll_progress_state.calls_under_way++;
    if (drops_lock)
        rcoll_unlock();
    run->user_op.function(left, right, count, run->user_op.context);
    if (drops_lock)
        rcoll_lock();
    rcoll_progress_state.calls_under_way--;
}

/* The program's operator takes `to` as its right operand. */
static RCOLL_OUT_OF_LINE void reduce(const struct rcoll_run *run, char *to, const char *left,
                                     const char *right, size_t bytes)
{
    size_t count = bytes / run->plan.parameters.element_bytes;
    femode_t own_mode;
    bool switches = rcoll_run_switch_mode(run, &own_mode);
    if (run->kernel)
        run->kernel(to, left, right, count);
    else
        call_operator(run, left, to, count);
    if (switches)
        fesetmode(&own_mode);
}

void rcoll_run_copy(const struct rcoll_run *run, struct rcoll_span to, struct rcoll_span from)
{
    struct rcoll_buffer target = rcoll_span_buffer(run, to), source = rcoll_span_buffer(run, from);
    if (target.base != source.base || target.layout != source.layout || target.skipped != source.skipped)
        rcoll_buffer_copy(&target, &source);
}

/* Does part of a step that picks blocks, where a buffer may have gaps. */
static void pick_through_views(const struct rcoll_run *run, const struct rcoll_step *step, size_t offset,
                               size_t end)
{
    size_t each = step->picks->block_bytes;
    for (size_t bytes; offset < end; offset += bytes) {
        bytes = rcoll_min(end - offset, each - offset % each);
        size_t source = step->picks->from[offset / each] * each + offset % each;
        rcoll_run_copy(run, rcoll_part(step->to, offset, bytes), rcoll_part(step->left, source, bytes));
    }
}

static inline __attribute__((always_inline)) void
compute(const struct rcoll_run *run, const struct rcoll_step *step, size_t offset, size_t bytes)
{
    if (run->has_views && step->kind == RCOLL_STEP_COPY) {
        rcoll_run_copy(run, rcoll_part(step->to, offset, bytes), rcoll_part(step->left, offset, bytes));
        return;
    }
    if (run->has_views && step->kind == RCOLL_STEP_PICK) {
        pick_through_views(run, step, offset, offset + bytes);
        return;
    }
    char *to = rcoll_span_address(run, step->to) + offset;
    const char *left = rcoll_span_address(run, step->left) + offset;
    if (step->kind == RCOLL_STEP_COPY)
        memmove(to, left, bytes);
    if (step->kind == RCOLL_STEP_PICK)
        rcoll_pick(to, rcoll_span_address(run, step->left), step->picks, offset, bytes);
    if (step->kind == RCOLL_STEP_REDUCE)
        reduce(run, to, left, run->kernel ? rcoll_span_address(run, step->right) + offset : NULL, bytes);
}

static bool calls_operator(const struct rcoll_run *run, const struct rcoll_step *step)
{
    return step->kind == RCOLL_STEP_REDUCE && !run->kernel;
}

/* ---- Steps ---- */

static void push(struct rcoll_run *run, struct rcoll_step_queue *queue, int index)
{
    run->states[index].next_queued = RCOLL_NONE;
    *(queue->first == RCOLL_NONE ? &queue->first : &run->states[queue->last].next_queued) = index;
    queue->last = index;
}

static int pop(const struct rcoll_run *run, struct rcoll_step_queue *queue)
{
    int index = queue->first;
    queue->first = run->states[index].next_queued;
    return index;
}

static void make_ready(struct rcoll_run *run, int index)
{
    /* A step on a board is left to the caller that waits, or to poll_board. */
    if (run->plan.steps[index].kind != RCOLL_STEP_BOARD)
        push(run, &run->ready, index);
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
    if (result < 0)
        rcoll_collective_peer_gone(run->comm, run->comm->context.members[state->step->peer]);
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
    if (result == RCOLL_ERR_MISMATCH && !state->run->comm->context.collectives_error)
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
    reduce(run, (char *)sink->buffer.base + offset, peer_first ? fragment : mine,
           peer_first ? mine : fragment, bytes);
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
        outgoing->buffer = rcoll_span_buffer(run, step->left);
        outgoing->rendezvous = false;
        outgoing->done = sent;
        rcoll_peer_send(peer, outgoing);
        return;
    }
    struct rcoll_receive *receive = &state->receive;
    receive->sink.buffer = rcoll_span_buffer(run, step->to);
    receive->sink.consume = step->kind == RCOLL_STEP_RECV_REDUCE ? reduce_fragment : NULL;
    receive->sink.done = received;
    receive->envelope = envelope;
    receive->context = &run->comm->context;
    receive->peer = peer;
    rcoll_receive_post(receive);
}

/* A failed run ends only when the transports have given its buffers back, and it has left the board. */
static bool has_ended(void *subject)
{
    const struct rcoll_run *run = subject;
    return run->unfinished == 0 ||
           (run->comm->context.collectives_error && run->in_flight == 0 && rcoll_list_empty(&run->queued));
}

/* The progress thread never runs the program's code, and nobody runs a long step in one go. */
static bool must_postpone(const struct rcoll_run *run, const struct rcoll_step *step)
{
    return calls_operator(run, step) ? rcoll_progress_state.on_progress_thread
                                     : step->to.bytes > RCOLL_SLICE_BYTES;
}

/* A run that has ended may be freed, so it must then be in neither list. */
static void withdraw_postponed(struct rcoll_run *run)
{
    rcoll_list_remove(&run->next_slice.link);
    rcoll_list_remove(&run->next_operator.link);
    run->postponed.first = RCOLL_NONE;
}

static void schedule_postponed(struct rcoll_run *run)
{
    if (run->comm->context.collectives_error)
        withdraw_postponed(run);
    else if (!calls_operator(run, &run->plan.steps[run->postponed.first]))
        rcoll_slices_queue(&run->next_slice);
    else if (rcoll_list_empty(&run->next_operator.link))
        rcoll_defer(&run->next_operator);
}

/* Transfers may end while they are being started, so this is a loop over a queue, and not recursion. */
static void advance(struct rcoll_run *run)
{
    if (run->advancing)
        return;
    run->advancing = true;
    while (run->ready.first != RCOLL_NONE && !run->comm->context.collectives_error) {
        int index = pop(run, &run->ready);
        const struct rcoll_step *step = &run->plan.steps[index];
        if (is_message(step)) {
            start_transfer(run, &run->states[index]);
        } else if (must_postpone(run, step)) {
            push(run, &run->postponed, index);
        } else {
            compute(run, step, 0, step->to.bytes);
            finish(run, step);
        }
    }
    run->advancing = false;
    if (run->postponed.first != RCOLL_NONE)
        schedule_postponed(run);
    if (run->done && has_ended(run))
        run->done(run);
}

/* Slices go upwards, which is wrong for a copy to a higher address within its own source. */
static bool may_slice(const struct rcoll_run *run, const struct rcoll_step *step)
{
    uintptr_t shift =
        (uintptr_t)rcoll_span_address(run, step->to) - (uintptr_t)rcoll_span_address(run, step->left);
    return !calls_operator(run, step) && (run->has_views || shift == 0 || shift >= step->to.bytes);
}

static void continue_postponed(struct rcoll_run *run)
{
    const struct rcoll_step *step = &run->plan.steps[run->postponed.first];
    size_t bytes = step->to.bytes - run->computed;
    if (may_slice(run, step))
        bytes = rcoll_min(bytes, RCOLL_SLICE_BYTES);
    run->advancing = true; /* an operator that calls the library must not advance this run */
    compute(run, step, run->computed, bytes);
    run->advancing = false;
    run->computed += bytes;
    if (run->computed == step->to.bytes) {
        run->computed = 0;
        pop(run, &run->postponed);
        finish(run, step);
    }
    advance(run);
}

static void run_next_slice(struct rcoll_sliced_work *work)
{
    continue_postponed(RCOLL_OWNER(work, struct rcoll_run, next_slice));
}

static void run_next_operator(struct rcoll_deferred *deferred)
{
    continue_postponed(RCOLL_OWNER(deferred, struct rcoll_run, next_operator));
}

/* ---- The queue of a board ---- */

static struct rcoll_run *first_in_queue(const struct rcoll_board *board)
{
    return RCOLL_OWNER(board->queue.next, struct rcoll_run, queued);
}

static bool is_first_in_queue(const struct rcoll_run *run)
{
    return run->board->queue.next == &run->queued;
}

static bool is_request(const struct rcoll_run *run)
{
    return run->signature.form != RCOLL_BLOCKING;
}

static inline void leave_queue(struct rcoll_run *run)
{
    struct rcoll_board *board = run->board;
    bool was_first = is_first_in_queue(run);
    rcoll_list_remove(&run->queued);
    if (was_first && !rcoll_list_empty(&board->queue) && is_request(first_in_queue(board)))
        rcoll_board_add_poller(&first_in_queue(board)->poller);
}

static bool has_turn(void *subject)
{
    const struct rcoll_run *run = subject;
    return is_first_in_queue(run) || run->comm->context.collectives_error;
}

/* A blocking call comes after the requests that were issued before it. It may thus wait for ranks that it
 * would not need by itself, which the standard allows: any collective may synchronize. */
static inline void await_turn(struct rcoll_run *run)
{
    rcoll_list_append(&run->board->queue, &run->queued);
    if (!is_first_in_queue(run))
        rcoll_wait_until(has_turn, rcoll_run_describe, run);
}

/* Returns false if there is no further step on the board. */
static bool find_board_step(struct rcoll_run *run, int from)
{
    while (from < run->plan.step_count && run->plan.steps[from].kind != RCOLL_STEP_BOARD)
        from++;
    run->position = (struct rcoll_board_position){.step = from, .awaited = RCOLL_NOBODY};
    return from < run->plan.step_count;
}

static bool poll_board(struct rcoll_board_poller *poller)
{
    struct rcoll_run *run = RCOLL_OWNER(poller, struct rcoll_run, poller);
    int index = run->position.step;
    const struct rcoll_step *step = &run->plan.steps[index];
    bool stays = false;
    if (!run->comm->context.collectives_error) {
        bool moved = false;
        if (run->states[index].waits > 0 || !rcoll_run_try_board(run, step->ordinal, &moved))
            return moved || run->comm->context.collectives_error;
        finish(run, step);
        stays = find_board_step(run, index + 1);
    }
    if (!stays) {
        rcoll_board_remove_poller(poller);
        leave_queue(run);
    }
    advance(run);
    return true;
}

/* ---- Whole runs ---- */

static void run_in_order(struct rcoll_run *run)
{
    const struct rcoll_plan *plan = &run->plan;
    for (int i = 0; i < plan->step_count && !run->comm->context.collectives_error; i++) {
        if (plan->steps[i].kind == RCOLL_STEP_BOARD)
            rcoll_run_on_board(run, plan->steps[i].ordinal);
        else
            compute(run, &plan->steps[i], 0, plan->steps[i].to.bytes);
    }
}

static void launch(struct rcoll_run *run)
{
    run->unfinished = run->plan.step_count;
    run->ready.first = run->postponed.first = RCOLL_NONE;
    run->computed = 0;
    /* Any thread that polls may reduce for this run, unless it is the blocking call of the only caller. */
    run->keeps_mode = (run->done || rcoll_lock_state.many_callers) && (run->kernel || run->user_op.function);
    if (run->keeps_mode)
        fegetmode(&run->mode);
    for (int i = 0; i < run->plan.step_count; i++)
        if ((run->states[i].waits = run->plan.steps[i].waits) == 0)
            make_ready(run, i);
    advance(run);
}

void rcoll_run_start(struct rcoll_run *run)
{
    struct rcoll_board *board = run->board;
    if (!run->states) {
        run_in_order(run);
        run->done(run);
        return;
    }
    if (board) {
        find_board_step(run, 0);
        rcoll_list_append(&board->queue, &run->queued);
        if (is_first_in_queue(run))
            rcoll_board_add_poller(&run->poller);
    }
    launch(run);
    if (board && !rcoll_list_empty(&run->queued) && is_request(first_in_queue(board)))
        poll_board(&first_in_queue(board)->poller);
}

static bool may_begin(void *subject)
{
    const struct rcoll_step_state *state = subject;
    return state->waits == 0 || state->run->comm->context.collectives_error;
}

/* A rank of the communicator, or RCOLL_NOBODY. */
static int awaited_rank(const struct rcoll_run *run)
{
    for (int i = 0; run->states && i < run->plan.step_count; i++)
        if (run->states[i].waits == IN_FLIGHT)
            return run->plan.steps[i].peer;
    if (rcoll_list_empty(&run->queued))
        return RCOLL_NOBODY;
    return is_first_in_queue(run) ? run->position.awaited : awaited_rank(first_in_queue(run->board));
}

struct rcoll_wait rcoll_run_describe(void *subject)
{
    const struct rcoll_run *run = subject;
    struct rcoll_context *context = &run->comm->context;
    int rank = awaited_rank(run);
    return (struct rcoll_wait){rcoll_collective_record(run->comm, &run->envelope), context,
                               rank == RCOLL_NOBODY ? rank : context->members[rank]};
}

static struct rcoll_wait describe_step(void *state)
{
    return rcoll_run_describe(((struct rcoll_step_state *)state)->run);
}

/* Messages and copies go on by themselves, while this thread does the steps on the board. */
static void run_board_steps(struct rcoll_run *run)
{
    const struct rcoll_plan *plan = &run->plan;
    for (int i = 0; i < plan->step_count; i++) {
        if (plan->steps[i].kind != RCOLL_STEP_BOARD)
            continue;
        rcoll_wait_until(may_begin, describe_step, &run->states[i]);
        if (run->comm->context.collectives_error)
            break;
        rcoll_run_on_board(run, plan->steps[i].ordinal);
        finish(run, &plan->steps[i]);
        advance(run);
    }
}

void rcoll_run_and_wait(struct rcoll_run *run)
{
    if (run->board)
        await_turn(run);
    if (!run->states) {
        run_in_order(run);
        if (run->board)
            leave_queue(run);
        return;
    }
    if (run->plan.multicast && rcoll_run_multicast(run))
        return;
    run->done = NULL;
    launch(run);
    if (run->board) {
        run_board_steps(run);
        leave_queue(run);
    }
    rcoll_wait_until(has_ended, rcoll_run_describe, run);
    if (run->postponed.first != RCOLL_NONE)
        withdraw_postponed(run);
}
