/* Collectives one at a time, over the matrix of their arguments. */
#include "tests/collectives/scenarios.h"
#include "tests/support/model.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

struct sweep {
    size_t min_bytes, max_bytes, every;
    uint64_t seed;
    size_t seen, run;
};

bool algorithm_reorders(rcoll_collective collective, const char *algorithm)
{
    return collective_reduces(collective) && algorithm && strcmp(algorithm, "ring") == 0;
}

/* `step` is -1, 0 or 1 elements from `bytes`. */
static void sweep_length(struct sweep *sweep, struct test_case_spec spec, size_t bytes, int step)
{
    int roots = collective_has_root(spec.collective) ? world_size : 1;
    int places = collective_works_in_place(spec.collective) ? 2 : 1;
    for (int variant = 0; variant < FORMS * roots * places; variant++) {
        uint64_t state = mix(sweep->seed, sweep->seen++);
        if (spec.collective != RCOLL_BARRIER && draw_below(&state, sweep->every) != 0)
            continue;
        spec.form = variant % FORMS;
        spec.root = variant / FORMS % roots;
        spec.in_place = variant / FORMS / roots;
        spec.reduction = reduction_draw(&state, bytes ? bytes : SIZE_MAX,
                                        algorithm_reorders(spec.collective, spec.algorithm));
        spec.count = bytes / spec.reduction.element_bytes + step;
        spec.seed = state;
        test_case_run(&spec);
        sweep->run++;
    }
}

static void sweep_algorithm(struct sweep *sweep, rcoll_collective collective, const char *algorithm)
{
    struct test_case_spec spec = {.comm = RCOLL_WORLD, .collective = collective, .algorithm = algorithm};
    size_t blocks = collective_has_blocks(collective) ? world_size : 1;
    CHECK_OK(rcoll_comm_set_algorithm(RCOLL_WORLD, collective, algorithm));
    if (sweep->min_bytes == 0 || collective == RCOLL_BARRIER)
        sweep_length(sweep, spec, 0, 0);
    for (size_t i = 0, bytes; collective != RCOLL_BARRIER && (bytes = threshold(i)); i++)
        for (int step = -1; step <= 1 && bytes >= sweep->min_bytes && bytes <= sweep->max_bytes; step++) {
            /* A threshold may apply to one block or to all of them together. */
            sweep_length(sweep, spec, bytes, step);
            if (blocks > 1 && bytes >= 64 * blocks && bytes % blocks != 0)
                sweep_length(sweep, spec, bytes / blocks, step);
        }
    CHECK_OK(rcoll_comm_set_algorithm(RCOLL_WORLD, collective, NULL));
}

/* Every collective, algorithm, form, root and length round a threshold, in place and not. Types, operators
 * and alignments are drawn. Options: collectives=A,B; algorithms=A,B, where "table" is the default choice;
 * min=BYTES and max=BYTES for a block; every=N to run one case in N. */
void scenario_sweep(void)
{
    struct sweep sweep = {.min_bytes = option_number("min", 0),
                          .max_bytes = option_number("max", 64 * KIB),
                          .every = option_number("every", 1),
                          .seed = mix(option_number("seed", 0), world_size)};
    const char *collectives = option_text("collectives", NULL);
    const char *algorithms = option_text("algorithms", NULL);
    for (rcoll_collective collective = 0; (int)collective < COLLECTIVES; collective++) {
        if (collectives && !list_has(collectives, collective_name(collective)))
            continue;
        if (!algorithms || list_has(algorithms, "table"))
            sweep_algorithm(&sweep, collective, NULL);
        CHECK(rcoll_algorithm(collective, 0));
        const char *name;
        for (size_t i = 0; (name = rcoll_algorithm(collective, i)); i++)
            if (!algorithms || list_has(algorithms, name))
                sweep_algorithm(&sweep, collective, name);
    }
    CHECK_THAT(sweep.run > 0, "the options leave no case to run");
    if (world_rank == 0)
        printf("ran %zu of %zu cases\n", sweep.run, sweep.seen);
}

/* Every built-in operator on every type, short and long, and as a local reduction. */
void scenario_operators(void)
{
    for (int pair = 0; pair < MODEL_TYPES * MODEL_OPS; pair++) {
        struct reduction reduction = reduction_builtin(pair / MODEL_OPS, model_op(pair % MODEL_OPS));
        enum { COUNT = 5 };
        _Alignas(32) char left[COUNT * 32], right[COUNT * 32], expected[COUNT * 32];
        model_fill(reduction.type, MODEL_HOSTILE, pair, left, COUNT);
        model_fill(reduction.type, MODEL_HOSTILE, ~pair, right, COUNT);
        if (!model_applies(reduction.type, reduction.op)) {
            CHECK_REFUSED(rcoll_allreduce(left, right, COUNT, reduction.type, reduction.op, RCOLL_WORLD),
                          RCOLL_ERR_ARGUMENT, rcoll_type_name(reduction.type));
            continue;
        }
        model_reduce(reduction.type, reduction.op, expected, left, right, COUNT);
        CHECK_OK(rcoll_reduce_local(left, right, COUNT, reduction.type, reduction.op));
        CHECK(memcmp(right, expected, COUNT * reduction.element_bytes) == 0);
        for (size_t bytes = 96; bytes < 100 * KIB; bytes *= 700)
            test_case_run(&(struct test_case_spec){.comm = RCOLL_WORLD,
                                                   .collective = RCOLL_ALLREDUCE,
                                                   .count = bytes / reduction.element_bytes,
                                                   .reduction = reduction,
                                                   .seed = mix(pair, bytes)});
    }
}

/* The late rank goes on only once all the others have seen their barrier stay open. */
static void check_barrier_waits_for(int late)
{
    rcoll_request *request;
    if (world_rank == late) {
        for (int i = 1; i < world_size; i++)
            CHECK_OK(rcoll_recv(NULL, 0, RCOLL_BYTE, RCOLL_ANY_SOURCE, late, RCOLL_WORLD, NULL));
        CHECK_OK(rcoll_ibarrier(RCOLL_WORLD, &request));
    } else {
        CHECK_OK(rcoll_ibarrier(RCOLL_WORLD, &request));
        for (int i = 0; i < 4; i++) {
            bool done;
            CHECK_OK(rcoll_test(&request, &done, NULL));
            CHECK_THAT(!done, "rank %d left a barrier that rank %d had not entered", world_rank, late);
            pause_ms(1);
        }
        CHECK_OK(rcoll_send(NULL, 0, RCOLL_BYTE, late, late, RCOLL_WORLD));
    }
    CHECK_OK(rcoll_wait(&request, NULL));
}

static int64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

/* Nobody leaves a barrier before the last rank enters. The ranks must share a clock. */
void scenario_barrier_holds(void)
{
    const char *name = NULL;
    size_t next = 0;
    do {
        CHECK_OK(rcoll_comm_set_algorithm(RCOLL_WORLD, RCOLL_BARRIER, name));
        for (int late = 0; late < world_size; late++) {
            check_barrier_waits_for(late);
            pause_ms(world_rank == late ? 2 : 0);
            int64_t entered = now();
            CHECK_OK(rcoll_barrier(RCOLL_WORLD));
            int64_t left = now();
            CHECK_OK(rcoll_bcast(&entered, 1, RCOLL_INT64, late, RCOLL_WORLD));
            CHECK(left >= entered);
        }
    } while ((name = rcoll_algorithm(RCOLL_BARRIER, next++)));
    CHECK_OK(rcoll_comm_set_algorithm(RCOLL_WORLD, RCOLL_BARRIER, NULL));
}

static void reduce_or_bcast(int call, int root, bool reduces, size_t count)
{
    int64_t *values = allocate(count, sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = (call + (int64_t)i) * (world_rank + 1);
    if (reduces)
        CHECK_OK(rcoll_reduce(world_rank == root ? RCOLL_IN_PLACE : values, values, count, RCOLL_INT64,
                              RCOLL_SUM, root, RCOLL_WORLD));
    else
        CHECK_OK(rcoll_bcast(values, count, RCOLL_INT64, root, RCOLL_WORLD));
    int factor = reduces ? world_size * (world_size + 1) / 2 : root + 1;
    for (size_t i = 0; i < count && (!reduces || world_rank == root); i++)
        CHECK_EQ(values[i], (call + (int64_t)i) * factor);
    free(values);
}

/* A writer may run ahead of its readers, but never so far as to overwrite what one has yet to read. The calls
 * change who reads whom, and now and then a rank falls behind, before short calls or one of many rounds. */
void scenario_slow_readers(void)
{
    enum { CALLS = 400, RUN = 25, LATE_CALL = RUN - 3 };
    for (int call = 0; call < CALLS; call++) {
        int run = call / RUN;
        uint64_t state = mix(option_number("seed", 0), run);
        int root = (int)draw_below(&state, world_size);
        bool reduces = run % 4 != 0;
        int slow = reduces && draw_below(&state, 2) ? root : (int)draw_below(&state, world_size);
        if (call % RUN == 0)
            CHECK_OK(rcoll_comm_set_algorithm(RCOLL_WORLD, RCOLL_REDUCE, run % 2 ? "grouped" : NULL));
        pause_ms(world_rank == slow && call % RUN == LATE_CALL ? 5 : 0);
        reduce_or_bcast(call, root, reduces, call % RUN == LATE_CALL && run % 3 == 0 ? 160 * KIB : 1);
    }
    CHECK_OK(rcoll_comm_set_algorithm(RCOLL_WORLD, RCOLL_REDUCE, NULL));
}

/* Two ranks and more than 4 GiB. Option: calls=A,B from bcast, allreduce and send; bcast by default. */
void scenario_huge(void)
{
    const size_t bytes = 4096 * MIB + 4099;
    const char *calls = option_text("calls", "bcast");
    CHECK_EQ(world_size, 2);
    char *data = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(data != MAP_FAILED);
    madvise(data, bytes, MADV_HUGEPAGE);
    if (list_has(calls, "bcast")) {
        if (world_rank == 1)
            pattern_fill(data, bytes, 1);
        CHECK_OK(rcoll_bcast(data, bytes, RCOLL_BYTE, 1, RCOLL_WORLD));
        CHECK(world_rank == 1 || pattern_holds(data, bytes, 1));
    }
    if (list_has(calls, "allreduce")) {
        pattern_fill(data, bytes, 2);
        CHECK_OK(rcoll_allreduce(RCOLL_IN_PLACE, data, bytes, RCOLL_BYTE, RCOLL_BXOR, RCOLL_WORLD));
        CHECK(data[0] == 0 && memcmp(data, data + 1, bytes - 1) == 0);
    }
    if (list_has(calls, "send") && world_rank == 0) {
        pattern_fill(data, bytes, 3);
        rcoll_request *request; /* a blocking send would not be copied across */
        CHECK_OK(rcoll_isend(data, bytes, RCOLL_BYTE, 1, 0, RCOLL_WORLD, &request));
        CHECK_OK(rcoll_wait(&request, NULL));
    } else if (list_has(calls, "send")) {
        rcoll_status status;
        CHECK_OK(rcoll_recv(data, bytes, RCOLL_BYTE, 0, 0, RCOLL_WORLD, &status));
        CHECK_EQ(status.bytes, bytes);
        CHECK(pattern_holds(data, bytes, 3));
    }
    munmap(data, bytes);
}
