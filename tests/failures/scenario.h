/* What the rank programs of these tests share. Each runs the scenario that its first argument names. */
#pragma once

#include "rcoll_ext.h"
#include "tests/support/check.h"
#include "tests/support/scenario.h"

#include <stdlib.h>
#include <string.h>

static int rank, size;
static char **arguments; /* the arguments after the scenario's name */

static inline void start(void)
{
    CHECK_OK(rcoll_init());
    rank = rcoll_rank(RCOLL_WORLD);
    size = rcoll_size(RCOLL_WORLD);
}

/* The rank, for use before init too. */
static inline int launched_as(void)
{
    const char *text = getenv("PMIX_RANK");
    return text ? (int)strtol(text, NULL, 10) : 0;
}

/* Prints an error for the test to check, and returns `rc`. */
static inline int show(int rc)
{
    static const char *const names[] = {"OK",     "ARGUMENT",  "STATE",    "SETTING", "MEMORY",
                                        "SYSTEM", "TRUNCATED", "MISMATCH", "PEER",    "TIMEOUT"};
    if (rc < 0)
        printf("%d %s: %s\n", launched_as(), names[-rc], rcoll_error_message());
    return rc;
}

static inline void await_file(const char *path)
{
    while (access(path, F_OK) != 0)
        usleep(20000);
}

static inline int run_scenario(char **argv, const struct scenario *scenarios)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    arguments = argv + 2;
    find_scenario(scenarios, argv[1])->run();
    return 0;
}
