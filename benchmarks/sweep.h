/* Times one operation at one size after another. A benchmark only describes its operation. */
#pragma once

#include "command.h"

/* One size's calls. */
struct trial {
    const struct options *options;
    int rank;
    int ranks;
    rcoll_type type;
    size_t count; /* of one rank's block */
    char *input;
    char *output;
    const size_t *counts;   /* `count` for every rank */
    rcoll_request *request; /* kept from call to call, if persistent */
};

enum traffic {
    NO_DATA,
    ONE_TO_ALL, /* from rank 0; in place */
    SCATTERED,  /* from rank 0 */
    GATHERED,
    EXCHANGED,
    SUMMED,
    SUMMED_AND_SCATTERED,
    SUMMED_UP_TO_HERE,
    SUMMED_BEFORE_HERE,
    PING_PONG, /* these two are between ranks 0 and 1, and timed by rank 0 */
    STREAMED,
};

struct benchmark {
    int (*call)(struct trial *trial);
    enum traffic traffic;
    bool only_to_root;
};

/* A command's `run`, for a `detail` that is a benchmark. */
int sweep(const struct command *command, const struct options *options);

/* For benchmarks that do their own timing. */
int64_t now_ns(void);
long iterations_for(const struct options *options, size_t bytes);
long warmups_for(const struct options *options, size_t bytes);
/* Adds each of the library's counters, times `weight`. */
void add_counters(double *totals, double weight);
/* Zeroed, and registered if the options say so. */
void *allocate(const struct options *options, size_t bytes);
void release(const struct options *options, void *memory);

/* The members of a command that is named after the function that it times. */
/* clang-format off */
#define SWEEP(name, ...) #name, sweep, &(const struct benchmark){name, .traffic = __VA_ARGS__}
/* clang-format on */
