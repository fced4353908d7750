/* `rdmabench tune`: times every algorithm on this job's hosts, and prints a table for RCOLL_TUNING. */
#include "sweep.h"

#include "runtime/base/numbers.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BATCHES = 5, STEP = 4, MOST_BYTES = 256 << 20 /* in all blocks together */ };
#define BATCH_SECONDS 0.002
#define WORTHWHILE 0.95 /* of the current choice's time; a smaller gain is probably noise */

static const struct {
    const char *name;
    rcoll_collective collective;
} families[] = {
    {"barrier", RCOLL_BARRIER},   {"bcast", RCOLL_BCAST},         {"allreduce", RCOLL_ALLREDUCE},
    {"reduce", RCOLL_REDUCE},     {"scan", RCOLL_SCAN},           {"reduce_scatter", RCOLL_REDUCE_SCATTER},
    {"gather", RCOLL_GATHER},     {"allgather", RCOLL_ALLGATHER}, {"scatter", RCOLL_SCATTER},
    {"alltoall", RCOLL_ALLTOALL},
};

struct candidate {
    rcoll_call call;
    size_t buffer_bytes;
    long iterations; /* negative if the time of a call is to decide */
};

/* The slowest rank's mean, so every rank comes to the same decisions. */
static double time_batch(const struct candidate *candidate, long calls)
{
    double spent = 0;
    for (long i = 0; i < calls; i++) {
        memset((void *)candidate->call.input, 0, candidate->buffer_bytes);
        must(rcoll_barrier(RCOLL_WORLD));
        int64_t start = now_ns();
        must(rcoll_submit(&candidate->call, RCOLL_WORLD, RCOLL_BLOCKING, NULL));
        spent += (double)(now_ns() - start) / 1e9;
    }
    must(rcoll_allreduce(RCOLL_IN_PLACE, &spent, 1, RCOLL_DOUBLE, RCOLL_MAX, RCOLL_WORLD));
    return spent / (double)calls;
}

static double time_calls(const struct candidate *candidate)
{
    time_batch(candidate, 1); /* builds the plan */
    double best = time_batch(candidate, 1);
    long calls =
        candidate->iterations > 0 ? candidate->iterations : 1 + (long)(BATCH_SECONDS / (best + 1e-6));
    for (int batch = 0; batch < BATCHES; batch++) {
        double time = time_batch(candidate, calls);
        best = batch == 0 || time < best ? time : best;
    }
    return best;
}

static const char *find_fastest(const struct candidate *candidate)
{
    const rcoll_call *call = &candidate->call;
    const char *fastest;
    must(rcoll_explain(call, RCOLL_WORLD, RCOLL_BLOCKING, &fastest, NULL));
    const char *in_force = fastest;
    double to_beat = time_calls(candidate) * WORTHWHILE;
    const char *name;
    for (size_t i = 0; (name = rcoll_algorithm(call->collective, i)); i++) {
        const char *used;
        if (strcmp(name, "multicast") == 0) /* it loads the switches, so it is for users to choose */
            continue;
        must(rcoll_comm_set_algorithm(RCOLL_WORLD, call->collective, name));
        /* One may not fit these hosts, or may be refused because it changes the bits of a sum. */
        if (rcoll_explain(call, RCOLL_WORLD, RCOLL_BLOCKING, &used, NULL) != RCOLL_OK ||
            strcmp(used, name) != 0 || strcmp(name, in_force) == 0)
            continue;
        double time = time_calls(candidate);
        if (time < to_beat) {
            to_beat = time;
            fastest = name;
        }
    }
    must(rcoll_comm_set_algorithm(RCOLL_WORLD, call->collective, NULL));
    return fastest;
}

static const char *place_of(const struct candidate *candidate)
{
    const char *place;
    must(rcoll_explain(&candidate->call, RCOLL_WORLD, RCOLL_BLOCKING, NULL, &place));
    return place;
}

/* A rule reaches halfway to the next size, and covers communicators down to half of this one. */
static void print_rule(const char *family, const struct candidate *candidate, size_t measured,
                       const char *algorithm)
{
    int ranks = rcoll_size(RCOLL_WORLD);
    const char *place = place_of(candidate);
    if (rcoll_rank(RCOLL_WORLD) == 0)
        printf("%-15s %-8s %5d-%-5d %10zu  %s\n", family, place, ranks / 2 + 1, ranks, 2 * measured,
               algorithm);
}

static void tune_family(const char *family, struct candidate candidate, size_t first, size_t last)
{
    rcoll_collective collective = candidate.call.collective;
    bool has_blocks =
        collective == RCOLL_REDUCE_SCATTER || collective == RCOLL_SCATTER || collective == RCOLL_ALLTOALL;
    const char *previous = NULL;
    size_t measured = 0;
    for (size_t bytes = first; bytes <= last && (!previous || collective != RCOLL_BARRIER); bytes *= STEP) {
        candidate.call.bytes = bytes;
        candidate.buffer_bytes = has_blocks ? bytes * (size_t)rcoll_size(RCOLL_WORLD) : bytes;
        const char *fastest = find_fastest(&candidate);
        if (previous && strcmp(fastest, previous) != 0)
            print_rule(family, &candidate, measured, previous);
        previous = fastest;
        measured = bytes;
    }
    print_rule(family, &candidate, measured, previous);
}

static int tune(const struct command *command, const struct options *options)
{
    (void)command;
    size_t ranks = (size_t)rcoll_size(RCOLL_WORLD);
    size_t first = rcoll_max(options->min_bytes / sizeof(float), 1) * sizeof(float);
    size_t last = rcoll_min(options->max_bytes, MOST_BYTES / ranks);
    if (ranks < 2)
        return usage_error("tune needs at least 2 ranks; give it the ranks and hosts of the job to be tuned");
    if (options->json || options->check || options->type_given || options->form != RCOLL_BLOCKING)
        return usage_error("tune takes -m and -i, but not --json, -c, -T or --form");
    if (first > last)
        return usage_error("-m %zu:%zu leaves tune no size between 4 and %zu bytes", options->min_bytes,
                           options->max_bytes, MOST_BYTES / ranks);
    char *buffers = calloc(2 * ranks, last);
    if (!buffers)
        rcoll_abort_because(EXIT_FAILURE, "no memory for the buffers");

    if (rcoll_rank(RCOLL_WORLD) == 0)
        printf("rcoll-tuning 1\n# Measured by rdmabench tune %s on %zu ranks, the first on %s.\n"
               "# collective    place       ranks         bytes  algorithm\n",
               rcoll_version(), ranks, rcoll_host(RCOLL_WORLD, 0));
    for (size_t i = 0; i < sizeof families / sizeof *families; i++) {
        struct candidate candidate = {.call = {.struct_bytes = sizeof(rcoll_call),
                                               .collective = families[i].collective,
                                               .input = buffers,
                                               .output = buffers + ranks * last,
                                               .op = RCOLL_SUM,
                                               .type = RCOLL_FLOAT},
                                      .iterations = options->iterations};
        tune_family(families[i].name, candidate, first, last);
    }
    free(buffers);
    return 0;
}

const struct command tune_commands[] = {{"tune", tune, NULL}, {0}};
