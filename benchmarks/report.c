#include "report.h"

#include "command.h"
#include "json.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PATHS = 3 };
static const char *const path_names[PATHS] = {"shm", "rdma", "tcp"};

static bool is_printer(void)
{
    return rcoll_rank(RCOLL_WORLD) == 0;
}

static void count_pairs(int64_t pairs[PATHS])
{
    for (int peer = 0; peer < rcoll_rank(RCOLL_WORLD); peer++)
        for (int path = 0; path < PATHS; path++)
            pairs[path] += strcmp(rcoll_path(RCOLL_WORLD, peer), path_names[path]) == 0;
    must(rcoll_allreduce(RCOLL_IN_PLACE, pairs, PATHS, RCOLL_INT64, RCOLL_SUM, RCOLL_WORLD));
}

static void begin_json(const struct report *report, rcoll_type type, const int64_t pairs[PATHS])
{
    json_t *by_path = json_object();
    for (int path = 0; path < PATHS; path++)
        json_object_set_new(by_path, path_names[path], json_integer(pairs[path]));
    results_begin(json_pack("{ss si ss so}", "benchmark", report->options->command, "ranks",
                            rcoll_size(RCOLL_WORLD), "type", rcoll_type_name(type), "pairs_by_path",
                            by_path));
}

static void begin_table(const struct report *report, rcoll_type type, const int64_t pairs[PATHS])
{
    int ranks = rcoll_size(RCOLL_WORLD);
    printf("# rdmabench %s: %d rank%s, %s\n", report->options->command, ranks, ranks == 1 ? "" : "s",
           rcoll_type_name(type));
    for (int path = 0; path < PATHS; path++)
        if (pairs[path] > 0)
            printf("# Path: %s, for %lld pair%s of ranks\n", path_names[path], (long long)pairs[path],
                   pairs[path] == 1 ? "" : "s");

    printf("%-10s%18s", "# Size", "Avg Latency(us)");
    if (report->options->full)
        printf("%18s%18s%12s", "Min Latency(us)", "Max Latency(us)", "Iterations");
    printf("%18s", report->pairwise ? "Bandwidth(MB/s)" : "Bus BW(MB/s)");
    puts(report->options->check ? "  Validation" : "");
}

void report_begin(const struct report *report, rcoll_type type)
{
    int64_t pairs[PATHS] = {0};
    count_pairs(pairs);
    if (is_printer())
        (report->options->json ? begin_json : begin_table)(report, type, pairs);
}

static void print_json(const struct report *report, const struct row *row)
{
    /* clang-format off */
    json_t *result = json_pack("{sI sI so so so so}",
        "bytes", (json_int_t)row->bytes,
        "iterations", (json_int_t)row->iterations,
        "avg_us", figure(row->avg_us),
        "min_us", figure(row->min_us),
        "max_us", figure(row->max_us),
        "megabytes_per_second", figure(row->megabytes_per_second));
    /* clang-format on */
    if (report->options->check)
        json_object_set_new(result, "valid", json_boolean(row->wrong_results == 0));
    if (report->options->counters) {
        json_t *counters = json_object();
        for (size_t i = 0; i < MOST_COUNTERS && rcoll_counter(i, NULL); i++)
            json_object_set_new(counters, rcoll_counter(i, NULL), figure(row->counters[i]));
        json_object_set_new(result, "counters", counters);
    }
    results_add(result);
}

static void print_line(const struct report *report, const struct row *row)
{
    printf("%-10zu%18.2f", row->bytes, row->avg_us);
    if (report->options->full)
        printf("%18.2f%18.2f%12ld", row->min_us, row->max_us, row->iterations);
    printf("%18.2f", row->megabytes_per_second);
    if (report->options->check)
        printf("%12s", row->wrong_results > 0 ? "Fail" : "Pass");
    printf("\n");

    const char *name;
    for (size_t i = 0; i < MOST_COUNTERS && (name = rcoll_counter(i, NULL)); i++)
        if (row->counters[i] != 0)
            printf("#   %-28s%14.2f\n", name, row->counters[i]);
}

void report_row(struct report *report, const struct row *row)
{
    report->failed |= row->wrong_results > 0;
    if (is_printer()) {
        (report->options->json ? print_json : print_line)(report, row);
        fflush(stdout);
    }
}

int report_end(const struct report *report)
{
    if (is_printer() && report->options->json)
        results_end();
    return report->failed ? EXIT_FAILURE : 0;
}
