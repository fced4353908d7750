/* The command line. Flags that the OSU Micro-Benchmarks have mean the same here. */
#pragma once

#include <rcoll_ext.h>

enum { EXIT_USAGE = 2, MOST_IN_FLIGHT = 4096 };

struct options {
    size_t min_bytes;
    size_t max_bytes;
    long iterations; /* these two are negative if the size is to decide */
    long warmups;
    long window;
    rcoll_type type;
    bool type_given;
    rcoll_form form;
    bool full;
    bool check;
    bool json;
    bool counters;
    bool registered;
    bool help;
    bool version;
    const char *command;
};

extern const char options_help[];

/* Returns 0, or EXIT_USAGE once it has said what is wrong. */
int options_parse(int argc, char **argv, struct options *options);
/* Every rank sees the same mistake, so only rank 0 prints it. Returns EXIT_USAGE. */
__attribute__((format(printf, 1, 2))) int usage_error(const char *format, ...);
/* Returns 0 in a job of two ranks, and otherwise reports a usage error. */
int require_two_ranks(const char *benchmark);
