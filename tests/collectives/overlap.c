/* Many collectives at once. */
#include "tests/collectives/scenarios.h"

#include <pthread.h>
#include <stdlib.h>

enum { COMMS = 5, SLOTS = 12 };

static size_t draw_length(uint64_t *state, size_t max_bytes)
{
    size_t bound = (size_t)1 << draw_below(state, 65 - __builtin_clzll(max_bytes));
    return draw_below(state, bound + 1);
}

struct test_case_spec draw_spec(uint64_t *state, rcoll_comm *comm, size_t max_bytes)
{
    struct test_case_spec spec = {.comm = comm, .collective = draw_below(state, COLLECTIVES)};
    spec.form = draw_below(state, FORMS);
    spec.root = collective_has_root(spec.collective) ? (int)draw_below(state, rcoll_size(comm)) : 0;
    spec.in_place = collective_works_in_place(spec.collective) && draw_below(state, 2);
    size_t bytes = draw_length(state, max_bytes);
    bytes /= collective_has_blocks(spec.collective) ? rcoll_size(comm) : 1;
    spec.reduction = reduction_draw(state, bytes + 8, false);
    spec.count = bytes / spec.reduction.element_bytes;
    spec.seed = *state;
    return spec;
}

/* All ranks draw one sequence of events, and each acts on those of its own communicators. So blocking
 * calls and waits have one order that all agree on, and cannot deadlock. */
struct history {
    rcoll_comm *parent;
    uint64_t state;
    size_t events, max_bytes;
    rcoll_comm *comms[COMMS]; /* NULL where this rank is no member */
    struct slot {
        struct test_case test;
        bool open, running;
    } slots[SLOTS];
};

static void replace_comm(struct history *history, uint64_t state)
{
    rcoll_comm **comm = &history->comms[draw_below(&state, COMMS)];
    rcoll_comm *source = history->comms[draw_below(&state, COMMS)];
    rcoll_comm *made = NULL;
    size_t way = draw_below(&state, 5);
    size_t colors = 1 + draw_below(&state, 3);
    uint64_t own = mix(state, world_rank);
    int color = draw_below(&own, 6) ? (int)draw_below(&own, colors) : RCOLL_NO_COLOR;
    int key = (int)draw_below(&own, 4) - 2;
    if (way == 0)
        CHECK_OK(rcoll_comm_dup(history->parent, &made));
    else if (way == 1)
        CHECK_OK(rcoll_comm_split_host(history->parent, key, &made));
    else if (way == 2 && source)
        CHECK_OK(rcoll_comm_dup(source, &made));
    else if (way > 2)
        CHECK_OK(rcoll_comm_split(history->parent, color, key, &made));
    if (*comm)
        CHECK_OK(rcoll_comm_free(*comm));
    *comm = made;
}

static void finish(struct slot *slot)
{
    if (slot->running)
        test_case_finish(&slot->test);
    slot->running = false;
}

static void vacate(struct slot *slot)
{
    finish(slot);
    if (slot->open)
        test_case_close(&slot->test);
    slot->open = false;
}

static void start_call(struct history *history, struct slot *slot, uint64_t state)
{
    rcoll_comm *comm = history->comms[draw_below(&state, COMMS)];
    vacate(slot);
    if (!comm)
        return;
    struct test_case_spec spec = draw_spec(&state, comm, history->max_bytes);
    size_t algorithms = 0;
    while (rcoll_algorithm(spec.collective, algorithms))
        algorithms++;
    /* The number after the last gives NULL, which leaves the choice to the tables. */
    spec.algorithm = rcoll_algorithm(spec.collective, draw_below(&state, algorithms + 1));
    if (algorithm_reorders(spec.collective, spec.algorithm))
        spec.algorithm = NULL;
    CHECK_OK(rcoll_comm_set_algorithm(comm, spec.collective, spec.algorithm));
    test_case_open(&slot->test, &spec);
    test_case_start(&slot->test);
    slot->open = slot->running = true;
}

/* Persistent collectives may start in any order, so each rank picks its own. */
static void restart_persistent(struct history *history, uint64_t state)
{
    for (int i = 0; i < SLOTS; i++)
        if (history->slots[i].test.spec.form == RCOLL_PERSISTENT)
            finish(&history->slots[i]);
    for (size_t i = 0, first = mix(state, world_rank) % SLOTS; i < SLOTS; i++) {
        struct slot *slot = &history->slots[(first + i) % SLOTS];
        if (slot->open && slot->test.spec.form == RCOLL_PERSISTENT) {
            test_case_start(&slot->test);
            slot->running = true;
        }
    }
}

static void *play(void *argument)
{
    struct history *history = argument;
    for (int i = 0; i < COMMS; i++)
        CHECK_OK(rcoll_comm_dup(history->parent, &history->comms[i]));
    for (size_t event = 0; event < history->events; event++) {
        struct slot *slot = &history->slots[draw_below(&history->state, SLOTS)];
        size_t kind = draw_below(&history->state, 20);
        if (kind == 0)
            replace_comm(history, history->state);
        else if (kind == 1)
            restart_persistent(history, history->state);
        else if (kind < 5)
            finish(slot);
        else
            start_call(history, slot, history->state);
        /* A rank that lags makes data arrive before its call. */
        if (mix(history->state, world_rank) % 200 == 0)
            pause_ms(1);
    }
    for (int i = 0; i < SLOTS; i++)
        vacate(&history->slots[i]);
    for (int i = 0; i < COMMS; i++)
        if (history->comms[i])
            CHECK_OK(rcoll_comm_free(history->comms[i]));
    return NULL;
}

static struct history history_from_options(int index)
{
    return (struct history){.parent = RCOLL_WORLD,
                            .state = mix(option_number("seed", 0), index),
                            .events = option_number("events", 500),
                            .max_bytes = option_number("max", 256 * KIB)};
}

/* A random sequence of overlapping calls on random communicators. Options: events=N, max=BYTES. */
void scenario_overlap(void)
{
    struct history history = history_from_options(0);
    play(&history);
}

/* As overlap, in three threads at once. Needs threads=1. */
void scenario_threads(void)
{
    enum { THREADS = 3 };
    pthread_t threads[THREADS];
    struct history histories[THREADS];
    for (int i = 0; i < THREADS; i++) {
        histories[i] = history_from_options(i);
        CHECK_OK(rcoll_comm_dup(RCOLL_WORLD, &histories[i].parent));
    }
    for (int i = 0; i < THREADS; i++)
        CHECK_EQ(pthread_create(&threads[i], NULL, play, &histories[i]), 0);
    for (int i = 0; i < THREADS; i++) {
        CHECK_EQ(pthread_join(threads[i], NULL), 0);
        CHECK_OK(rcoll_comm_free(histories[i].parent));
    }
}

/* requests=N collectives are outstanding on one communicator, and each rank waits in its own order. */
void scenario_outstanding(void)
{
    size_t count = option_number("requests", 1000);
    uint64_t state = option_number("seed", 0);
    struct test_case *tests = allocate(count, sizeof *tests);
    for (size_t i = 0; i < count; i++) {
        struct test_case_spec spec = draw_spec(&state, RCOLL_WORLD, i % 50 ? KIB : 256 * KIB);
        spec.form = RCOLL_NONBLOCKING;
        test_case_open(&tests[i], &spec);
        test_case_start(&tests[i]);
    }
    for (size_t i = 0; i < count; i++) {
        struct test_case *test = &tests[world_rank % 2 ? i : count - 1 - i];
        test_case_finish(test);
        test_case_close(test);
    }
    free(tests);
}
