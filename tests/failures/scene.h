/* What the rank programs of these tests share. Each plays the scene that its first argument names. */
#pragma once

#include "rcoll_ext.h"
#include "tests/support/check.h"

#include <stdlib.h>
#include <string.h>

struct scene {
    const char *name;
    void (*play)(void);
};

static int rank, size;
static char **words; /* the arguments after the scene's name */

static inline void start(void)
{
    CHECK_OK(rcoll_init());
    rank = rcoll_rank(RCOLL_WORLD);
    size = rcoll_size(RCOLL_WORLD);
}

/* Before init. */
static inline int launched_as(void)
{
    const char *text = getenv("PMIX_RANK");
    return text ? (int)strtol(text, NULL, 10) : 0;
}

/* Shows an error to the test, which judges it. */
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

static inline int play(char **argv, const struct scene *scenes)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    CHECK(argv[1]);
    words = argv + 2;
    while (scenes->name && strcmp(scenes->name, argv[1]) != 0)
        scenes++;
    CHECK_THAT(scenes->name, "there is no scene called %s", argv[1]);
    scenes->play();
    return 0;
}
