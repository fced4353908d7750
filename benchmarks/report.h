/* Results, as a table with the OSU Micro-Benchmarks' columns or as JSON. Every rank calls; one prints. */
#pragma once

#include "options.h"

enum { MOST_COUNTERS = 128 };

struct row {
    size_t bytes;
    long iterations;
    double avg_us; /* over ranks, of each rank's mean */
    double min_us;
    double max_us;
    double megabytes_per_second;
    double wrong_results;
    double counters[MOST_COUNTERS];
};

struct report {
    const struct options *options;
    bool pairwise;
    bool failed; /* a row has had wrong results */
};

void report_begin(const struct report *report, rcoll_type type);
void report_row(struct report *report, const struct row *row);
/* Returns the exit status. */
int report_end(const struct report *report);
