/* Runs a plan. Blocking, non-blocking and persistent calls differ only in who waits. */
#pragma once

#include "collectives/mismatch/history.h"
#include "collectives/plan/plan.h"
#include "runtime/message/progress.h"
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
    struct rcoll_envelope envelope; /* of all its messages, but for the ordinal */

    /* Called when a run that rcoll_run_start began has ended. It has failed if its context has. */
    void (*done)(struct rcoll_run *run);
    void *owner;

    struct rcoll_board_step *board_steps; /* by exchange */
    struct rcoll_step_state *states;      /* by step; NULL if the steps simply run in order */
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

/* The caller has sealed the plan. */
int rcoll_run_init(struct rcoll_run *run);
void rcoll_run_destroy(struct rcoll_run *run);
/* About how much heap it holds, besides scratch. */
size_t rcoll_run_bytes(const struct rcoll_run *run);

/* For a plan with no steps on a board. */
void rcoll_run_start(struct rcoll_run *run);
void rcoll_run_and_wait(struct rcoll_run *run);
/* What a run that has begun waits for, a board aside. */
rcoll_describer rcoll_run_describe;

static inline char *rcoll_span_address(const struct rcoll_run *run, struct rcoll_span span)
{
    /* Integers, because an unused base is NULL, and MPI gives absolute addresses as offsets from it. */
    return (char *)((uintptr_t)run->base[span.buffer] + (uintptr_t)span.offset);
}
