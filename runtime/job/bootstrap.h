/* A bootstrap is what lets ranks find each other before they can send messages: a key-value store that the
 * whole job shares, and a way to end the job. Only this folder uses it.
 *
 *   every rank:   open, put(RCOLL_FIRST_KEY)
 *   any times:    put(key) ... fence ... get(rank, key)
 *   at the end:   close, or abort
 *
 * A rank puts each key once. It can get its own values at once, and another rank's after the next fence. */
#pragma once

#include "runtime/job/job.h"

/* Every rank puts this key as it joins, so a bootstrap can tell by it who is missing from the first fence.
 * The name must never change, or two versions of rcoll could not refuse each other. */
#define RCOLL_FIRST_KEY "identity"

/* Follows the words that name another rank, and takes the number of this one. */
#define RCOLL_OTHER_VERSION \
    " runs another version of rcoll than rank %d (" RCOLL_VERSION "); install the same one on every host"

/* This process's place in the job. */
struct rcoll_bootstrap_info {
    int rank, size;
    int app;            /* the index of its program, where the launcher started several */
    char hostname[256]; /* as the launcher knows it */
};

struct rcoll_bootstrap {
    /* `info` comes filled in for a job of one rank, and this changes what it knows better. */
    int (*open)(struct rcoll_bootstrap_info *info);
    /* Copies the value, which may be empty. */
    int (*put)(const char *key, struct rcoll_blob value);
    /* Waits for all ranks, and calls `serve` again and again meanwhile, unless it is NULL. */
    int (*fence)(void (*serve)(void));
    /* The caller frees the data, which is NULL if the value is empty. It is an error if there is no value,
     * except that RCOLL_FIRST_KEY is empty for a rank that ended without putting it. */
    int (*get)(int rank, const char *key, struct rcoll_blob *value);
    /* The same for any later key, but it gives up on a launcher that does not answer. */
    int (*fetch)(int rank, const char *key, struct rcoll_blob *value);
    /* Optional. Asks for the other ranks to be ended, and sees that the reason is shown. It works even if
     * open failed. Without it, the other ranks only see this one's connections end. */
    void (*abort)(int status, const char *reason);
    void (*close)(void);

    /* Optional, with kill. Until close, it has another thread call `on_death` for each rank that dies. */
    int (*watch)(void (*on_death)(int rank));
    /* Asks for a rank to be ended, and does not wait for that. */
    void (*kill)(int rank);
};

extern const struct rcoll_bootstrap rcoll_bootstrap_pmix, rcoll_bootstrap_singleton;
