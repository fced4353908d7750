/* rcoll's side: the library's own selection and builders make a plan, and this runs its steps as
 * collectives/exec/run.c does. There is no board, since the peers' copies have nothing like one. */
#include "benchmarks/simulated/cell.h"
#include "collectives/select/tuning.h"
#include "runtime/base/error.h"
#include "runtime/base/settings.h"

#include <mpi.h>
#include <simgrid/actor.h>
#include <simgrid/engine.h>
#include <simgrid/host.h>
#include <stdio.h>
#include <stdlib.h>

static struct rcoll_location *locations;
static bool charges_copies;

struct replay {
    struct rcoll_plan plan;
    int *waits;                /* by step */
    int *ready, started, made; /* a queue of steps */
    MPI_Request *requests;     /* of the messages in flight */
    int *request_steps, in_flight;
    double last_copy; /* when it ended */
};

static void require(bool holds)
{
    if (holds)
        return;
    fprintf(stderr, "replay: %s\n", rcoll_error_message());
    abort();
}

static void *allocate(int count, size_t item_bytes)
{
    void *items = calloc((size_t)count + 1, item_bytes);
    require(items != NULL);
    return items;
}

/* A rank learns what a real one does: which ranks share a host. */
void set_up(void)
{
    int rank, size;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (!locations) {
        uint64_t hash;
        charges_copies = getenv("REPLAY_CHARGES_COPIES") != NULL;
        locations = allocate(size, sizeof *locations);
        require(rcoll_settings_load() == RCOLL_OK && rcoll_tuning_load(&hash) == RCOLL_OK);
    }
    int host = (int)strtol(sg_host_self_get_name(), NULL, 10);
    locations[rank] = (struct rcoll_location){{host, host, host}};
}

/* The model gives copies for free, and lets a rank receive from many neighbours at full speed at once. This
 * takes both away, from rcoll alone: a rank copies one thing at a time, as fast as a message within a host.
 */
static void charge_copy(struct replay *replay, const struct rcoll_step *step)
{
    double seconds = (double)step->to.bytes / 10e9;
    int rank = replay->plan.parameters.placement->rank;
    if (step->kind == RCOLL_STEP_RECV &&
        locations[step->peer].in[RCOLL_SCOPE_HOST] == locations[rank].in[RCOLL_SCOPE_HOST])
        seconds -= simgrid_get_clock() - replay->last_copy;
    else if (step->kind != RCOLL_STEP_COPY && step->kind != RCOLL_STEP_PICK)
        return;
    if (seconds >= 1e-9)
        sg_actor_sleep_for(seconds);
    replay->last_copy = simgrid_get_clock();
}

static void finish(struct replay *replay, int index)
{
    const struct rcoll_plan *plan = &replay->plan;
    const struct rcoll_step *step = &plan->steps[index];
    if (step->kind == RCOLL_STEP_REDUCE || step->kind == RCOLL_STEP_RECV_REDUCE)
        charge_reduction(step->to.bytes);
    else if (charges_copies)
        charge_copy(replay, step);
    for (int edge = step->first_edge; edge != RCOLL_NONE; edge = plan->edges[edge].next)
        if (--replay->waits[plan->edges[edge].step] == 0)
            replay->ready[replay->made++] = plan->edges[edge].step;
}

static void start(struct replay *replay, int index)
{
    const struct rcoll_step *step = &replay->plan.steps[index];
    MPI_Request *request = &replay->requests[replay->in_flight];
    int tag = (int)step->ordinal;
    if (step->kind > RCOLL_STEP_RECV_REDUCE) {
        finish(replay, index);
        return;
    }
    if (step->kind == RCOLL_STEP_SEND)
        MPI_Isend(input, (int)step->left.bytes, MPI_BYTE, step->peer, tag, MPI_COMM_WORLD, request);
    else
        MPI_Irecv(output, (int)step->to.bytes, MPI_BYTE, step->peer, tag, MPI_COMM_WORLD, request);
    replay->request_steps[replay->in_flight++] = index;
}

static void run_steps(struct replay *replay)
{
    int count = replay->plan.step_count;
    replay->waits = allocate(count, sizeof(int));
    replay->ready = allocate(count, sizeof(int));
    replay->requests = allocate(count, sizeof(MPI_Request));
    replay->request_steps = allocate(count, sizeof(int));
    for (int i = 0; i < count; i++)
        if ((replay->waits[i] = replay->plan.steps[i].waits) == 0)
            replay->ready[replay->made++] = i;
    for (;;) {
        while (replay->started < replay->made)
            start(replay, replay->ready[replay->started++]);
        int ended;
        MPI_Waitany(replay->in_flight, replay->requests, &ended, MPI_STATUS_IGNORE);
        if (ended == MPI_UNDEFINED)
            break;
        finish(replay, replay->request_steps[ended]);
    }
    require(replay->started == count);
}

void run_collective(enum operation operation, size_t bytes)
{
    static const rcoll_collective collectives[OPERATIONS] = {
        RCOLL_BARRIER,   RCOLL_ALLREDUCE,      RCOLL_BCAST,   RCOLL_REDUCE,
        RCOLL_ALLGATHER, RCOLL_REDUCE_SCATTER, RCOLL_ALLTOALL};
    rcoll_call call = {.collective = collectives[operation], .bytes = bytes};
    bool reduces = rcoll_traits[call.collective].reduces;
    struct rcoll_placement placement;
    struct replay replay = {0};
    int rank, size;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    require(rcoll_placement_init(&placement, size, rank, locations, size) == RCOLL_OK);
    /* A sum of doubles is not exact, so it keeps the fixed order, which the peers do not. */
    rcoll_plan_begin(&replay.plan, (struct rcoll_plan_parameters){.placement = &placement,
                                                                  .element_bytes = reduces ? 8 : 1,
                                                                  .exact = !reduces});
    rcoll_plan_call(&replay.plan, &call, rcoll_selection_override(call.collective));
    require(rcoll_plan_seal(&replay.plan) == RCOLL_OK);
    run_steps(&replay); /* The process ends with the cell, so nothing is freed. */
}
