/* A subcommand is a row in one of the tables that main.c lists. */
#pragma once

#include "options.h"

struct command {
    const char *name; /* NULL ends a table */
    /* Every rank calls it. Returns the exit status. */
    int (*run)(const struct command *command, const struct options *options);
    const void *detail;
};

extern const struct command collective_commands[];
extern const struct command message_commands[];
extern const struct command cm_commands[];
extern const struct command tune_commands[];
extern const struct command stream_commands[];

/* Ends the job with the library's message unless `result` is RCOLL_OK. */
void must(int result);
