#include "sweep.h"

#include "pattern.h"
#include "report.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { LONG_MESSAGE = 8192 };

static bool sums(enum traffic traffic)
{
    return traffic >= SUMMED && traffic <= SUMMED_BEFORE_HERE;
}

static bool is_pairwise(enum traffic traffic)
{
    return traffic == PING_PONG || traffic == STREAMED;
}

static size_t input_blocks(enum traffic traffic, const struct trial *trial)
{
    bool each = traffic == SCATTERED || traffic == EXCHANGED || traffic == SUMMED_AND_SCATTERED;
    return each ? trial->ranks : 1;
}

static size_t output_blocks(enum traffic traffic, const struct trial *trial)
{
    return traffic == GATHERED || traffic == EXCHANGED ? trial->ranks : 1;
}

/* How many blocks must cross the busiest link. Over the time, that is the bus bandwidth. */
static double blocks_on_bus(const struct benchmark *benchmark, const struct trial *trial)
{
    double others = trial->ranks - 1;
    if (benchmark->traffic == SUMMED && !benchmark->only_to_root)
        return 2 * others / trial->ranks;
    if (input_blocks(benchmark->traffic, trial) > 1 || output_blocks(benchmark->traffic, trial) > 1)
        return others;
    return others > 0;
}

/* Data that stayed the same would stay in the readers' caches, and could hide a call that did nothing. */
static void rewrite_input(enum traffic traffic, const struct trial *trial, size_t round)
{
    if (trial->rank != 0 && (traffic == ONE_TO_ALL || traffic == SCATTERED || traffic == STREAMED))
        return;
    struct pattern own = {trial->type, sums(traffic), trial->rank, trial->rank + 1, round};
    pattern_write(&own, traffic == ONE_TO_ALL ? trial->output : trial->input,
                  trial->count * input_blocks(traffic, trial));
}

static bool output_is_right(const struct benchmark *benchmark, const struct trial *trial, size_t round)
{
    enum traffic traffic = benchmark->traffic;
    if (trial->rank == 0 ? traffic == SUMMED_BEFORE_HERE || traffic == STREAMED : benchmark->only_to_root)
        return true;

    size_t offset = input_blocks(traffic, trial) > 1 ? trial->rank * trial->count : 0;
    struct pattern expected = {trial->type, sums(traffic), 0, 1, round + offset};
    for (int block = 0; block < (int)output_blocks(traffic, trial); block++) {
        switch (traffic) {
        case SUMMED:
        case SUMMED_AND_SCATTERED: expected.end = trial->ranks; break;
        case SUMMED_UP_TO_HERE: expected.end = trial->rank + 1; break;
        case SUMMED_BEFORE_HERE: expected.end = trial->rank; break;
        default:
            expected.first = traffic == PING_PONG ? 1 - trial->rank : block;
            expected.end = expected.first + 1;
        }
        const char *data = trial->output + block * trial->count * rcoll_type_bytes(trial->type);
        if (!pattern_matches(&expected, data, trial->count))
            return false;
    }
    return true;
}

int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

void add_counters(double *totals, double weight)
{
    uint64_t value;
    for (size_t i = 0; i < MOST_COUNTERS && rcoll_counter(i, &value); i++)
        totals[i] += weight * (double)value;
}

static void combine(double *values, size_t count, const rcoll_op *op)
{
    must(rcoll_allreduce(RCOLL_IN_PLACE, values, count, RCOLL_DOUBLE, op, RCOLL_WORLD));
}

/* Turns each rank's totals in `row` into the job's figures for one call. */
static void summarise(const struct benchmark *benchmark, const struct trial *trial, double own_us,
                      struct row *row)
{
    if (is_pairwise(benchmark->traffic)) {
        own_us /= benchmark->traffic == PING_PONG ? 2 : (double)trial->options->window;
        must(rcoll_bcast(&own_us, 1, RCOLL_DOUBLE, 0, RCOLL_WORLD));
    }
    row->min_us = row->max_us = own_us;
    row->avg_us = own_us / trial->ranks;
    combine(&row->min_us, 1, RCOLL_MIN);
    combine(&row->max_us, 1, RCOLL_MAX);
    combine(&row->avg_us, 1, RCOLL_SUM);
    combine(&row->wrong_results, 1, RCOLL_SUM);
    row->megabytes_per_second = blocks_on_bus(benchmark, trial) * (double)row->bytes / row->avg_us;

    if (trial->options->counters) {
        combine(row->counters, MOST_COUNTERS, RCOLL_SUM);
        for (size_t i = 0; i < MOST_COUNTERS; i++)
            row->counters[i] /= (double)row->iterations * trial->ranks;
    }
}

long iterations_for(const struct options *options, size_t bytes)
{
    return options->iterations >= 0 ? options->iterations : bytes > LONG_MESSAGE ? 100 : 1000;
}

long warmups_for(const struct options *options, size_t bytes)
{
    return options->warmups >= 0 ? options->warmups : bytes > LONG_MESSAGE ? 10 : 100;
}

static struct row measure(const struct benchmark *benchmark, struct trial *trial)
{
    const struct options *options = trial->options;
    struct row row = {.bytes = trial->count * rcoll_type_bytes(trial->type)};
    long warmups = warmups_for(options, row.bytes);
    row.iterations = iterations_for(options, row.bytes);

    int64_t total_ns = 0;
    for (long round = 0; round < warmups + row.iterations; round++) {
        bool timed = round >= warmups;
        rewrite_input(benchmark->traffic, trial, round);
        if (benchmark->traffic != NO_DATA)
            must(rcoll_barrier(RCOLL_WORLD));
        if (timed && options->counters)
            add_counters(row.counters, -1);

        int64_t start = now_ns();
        must(benchmark->call(trial));
        total_ns += timed ? now_ns() - start : 0;

        if (timed && options->counters)
            add_counters(row.counters, 1);
        if (options->check && !output_is_right(benchmark, trial, round))
            row.wrong_results++;
    }
    if (trial->request)
        must(rcoll_request_free(trial->request));
    trial->request = NULL;

    summarise(benchmark, trial, (double)total_ns / 1e3 / (double)row.iterations, &row);
    return row;
}

void *allocate(const struct options *options, size_t bytes)
{
    void *memory = NULL;
    if (options->registered)
        must(rcoll_alloc(bytes + 1, &memory));
    else if (posix_memalign(&memory, sysconf(_SC_PAGESIZE), bytes + 1) != 0)
        rcoll_abort_because(EXIT_FAILURE, "cannot allocate the buffers; lower the size given to -m");
    return memset(memory, 0, bytes);
}

void release(const struct options *options, void *memory)
{
    if (options->registered)
        must(rcoll_free(memory));
    else
        free(memory);
}

static int run_sizes(const struct command *command, struct trial *trial, size_t first_count,
                     size_t last_count)
{
    const struct benchmark *benchmark = command->detail;
    const struct options *options = trial->options;
    size_t block_bytes = last_count * rcoll_type_bytes(trial->type);
    size_t *counts = allocate(options, trial->ranks * sizeof *counts);
    trial->counts = counts;
    trial->input = allocate(options, block_bytes * input_blocks(benchmark->traffic, trial));
    trial->output = allocate(options, block_bytes * output_blocks(benchmark->traffic, trial));

    struct report report = {options, .pairwise = is_pairwise(benchmark->traffic)};
    report_begin(&report, trial->type);
    for (trial->count = first_count; trial->count <= last_count;
         trial->count += trial->count ? trial->count : 1) {
        for (int rank = 0; rank < trial->ranks; rank++)
            counts[rank] = trial->count;
        struct row row = measure(benchmark, trial);
        report_row(&report, &row);
    }
    int status = report_end(&report);

    release(options, trial->output);
    release(options, trial->input);
    release(options, counts);
    return status;
}

int sweep(const struct command *command, const struct options *options)
{
    enum traffic traffic = ((const struct benchmark *)command->detail)->traffic;
    struct trial trial = {options, rcoll_rank(RCOLL_WORLD), rcoll_size(RCOLL_WORLD),
                          .type = options->type_given ? options->type
                                  : sums(traffic)     ? RCOLL_FLOAT
                                                      : RCOLL_BYTE};
    if (is_pairwise(traffic) && require_two_ranks(command->name) != 0)
        return EXIT_USAGE;
    if (is_pairwise(traffic) && options->form != RCOLL_BLOCKING)
        return usage_error("--form applies to collectives, not to %s", command->name);
    if (sums(traffic) && trial.type == RCOLL_BYTE)
        return usage_error("%s cannot add the type 'byte'; give -T a numeric one", command->name);
    if (traffic == NO_DATA)
        return run_sizes(command, &trial, 0, 0);

    size_t element = rcoll_type_bytes(trial.type);
    size_t first_count = (options->min_bytes + element - 1) / element;
    if (first_count > options->max_bytes / element)
        return usage_error("-m %zu:%zu holds no multiple of %zu, the size of %s", options->min_bytes,
                           options->max_bytes, element, rcoll_type_name(trial.type));
    return run_sizes(command, &trial, first_count, options->max_bytes / element);
}
