/* Runs a plan. Blocking, non-blocking and persistent calls differ only in who waits. */
#pragma once

#include "collectives/exec/view.h"
#include "collectives/mismatch/history.h"
#include "collectives/plan/plan.h"
#include "runtime/message/progress.h"
#include "runtime/transport/shm/board.h"
#include "runtime/transport/slices.h"

#include <fenv.h>

struct rcoll_op {
    rcoll_op_fn *function;
    size_t element_bytes;
    void *context;
};

struct rcoll_run {
    struct rcoll_plan plan;
    rcoll_comm *comm;
    struct rcoll_signature signature;
    rcoll_kernel *kernel;
    struct rcoll_op user_op;
    char *base[RCOLL_BUFFERS];
    bool has_views;                          /* if not, `views` means nothing */
    struct rcoll_view *views[RCOLL_BUFFERS]; /* each replaces its buffer's base, unless it is NULL */
    struct rcoll_envelope envelope;          /* of all its messages, but for the ordinal */

    /* Called when a run that rcoll_run_start began has ended. It has failed if its context has. */
    void (*done)(struct rcoll_run *run);
    void *owner;

    struct rcoll_board *board;            /* NULL if the plan has no step on one */
    struct rcoll_board_step *board_steps; /* by exchange */
    struct rcoll_list queued;             /* in the board's queue, until its last step there is over */
    struct rcoll_board_poller poller;     /* in use while a request is first in that queue */
    struct rcoll_board_position {
        int step;                   /* a request's current step on the board */
        size_t published, consumed; /* rounds of that step */
        int arrived;                /* writers whose data for the next round is known to be there */
        int awaited;                /* the rank that the step needs next, or RCOLL_NOBODY */
    } position;

    struct rcoll_step_state *states; /* by step; NULL if the steps simply run in order */
    int unfinished, in_flight;
    struct rcoll_step_queue {
        int first, last;
    } ready, postponed; /* the second has the copies and reductions that could not be done on the spot */
    size_t computed;    /* bytes of the first postponed step */
    struct rcoll_sliced_work next_slice;
    struct rcoll_deferred next_operator; /* for a step that calls the program's operator */
    bool advancing;

    /* The floating-point mode in which the run began, if it could be reducing in another one later. */
    bool keeps_mode;
    femode_t mode;
};

/* The caller has sealed the plan. `board` is the one that it was built for, or NULL. */
int rcoll_run_init(struct rcoll_run *run, struct rcoll_board *board);
void rcoll_run_destroy(struct rcoll_run *run);
/* About how much heap it holds, besides scratch. */
size_t rcoll_run_bytes(const struct rcoll_run *run);

void rcoll_run_start(struct rcoll_run *run);
void rcoll_run_and_wait(struct rcoll_run *run);
/* What a run that has begun waits for. A blocking call's step on a board describes itself. */
rcoll_describer rcoll_run_describe;

/* Takes on the floating-point mode in which the run began. If this returns true, the caller must go back to
 * *own_mode. Reading the mode costs far less than setting it. The comparison may take equal modes for
 * different ones, which costs only time. */
static inline bool rcoll_run_switch_mode(const struct rcoll_run *run, femode_t *own_mode)
{
    if (!run->keeps_mode)
        return false;
    *own_mode = run->mode;
    fegetmode(own_mode);
    if (memcmp(own_mode, &run->mode, sizeof *own_mode) == 0)
        return false;
    fesetmode(&run->mode);
    return true;
}

/* Not for a buffer that has a view. */
static inline char *rcoll_span_address(const struct rcoll_run *run, struct rcoll_span span)
{
    /* Integers, because an unused base is NULL, and MPI gives absolute addresses as offsets from it. */
    return (char *)((uintptr_t)run->base[span.buffer] + (uintptr_t)span.offset);
}

static inline struct rcoll_buffer rcoll_span_buffer(const struct rcoll_run *run, struct rcoll_span span)
{
    if (run->has_views && run->views[span.buffer])
        return rcoll_view_buffer(run->views[span.buffer], span);
    return (struct rcoll_buffer){.base = rcoll_span_address(run, span), .bytes = span.bytes};
}

/* Copies between spans of buffers that may have views. */
void rcoll_run_copy(const struct rcoll_run *run, struct rcoll_span to, struct rcoll_span from);
