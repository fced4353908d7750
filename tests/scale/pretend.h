/* Makes a small job believe that it is a large one, and counts what a rank asks of PMIx.
 *
 * Start two or more real ranks under a launcher, with PRETEND_RANKS set to the job's size. They are its first
 * ranks, and use the real PMIx. The rest are pretend ones, 192 to a host, on hosts called "pretend1" and so
 * on. Each has the identity of a real rank, on its own host, and publishes whatever the rank that asks has.
 *
 * A rank program gets this from pretend_dep in meson.build, which also links the library's internals. */
#pragma once

#include "runtime/job/identity.h"

enum { PRETEND_PER_HOST = 192 };

struct pretend {
    int real_ranks; /* known once init has begun */
    /* This rank's calls of PMIx. `gets` counts those for the library's own keys, other than probes. */
    long gets, probes, puts, fences;
    long gets_from_pretend; /* unlike the rest, these never depend on how long a real rank takes */
    long bytes_got, bytes_put;

    /* Optional, and set before init. They change what a pretend rank publishes. */
    void (*edit_identity)(struct rcoll_identity *identity);
    /* `value` is a copy from malloc, and may be replaced by another. */
    void (*edit_value)(int rank, const char *key, struct rcoll_blob *value);
    /* Says which pretend ranks have not called init. While this is set, no fence ends for this rank. */
    bool (*is_late)(int rank);
    void (*on_fence)(void); /* called once the real ranks are all in such a fence */

    const char *lost_keys; /* the server does not find a key that contains this */
    bool server_is_silent; /* PMIx_Get_nb gets no answer */
    bool gets_block;       /* PMIx_Get never returns for a pretend rank's identity */
};

extern struct pretend pretend;

/* Answers the last request that met with silence. */
void pretend_answer_late(void);
