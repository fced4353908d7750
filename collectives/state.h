/* What the collectives keep for each communicator. */
#pragma once

#include "runtime/comm/comm.h"

/* More than a board has slots, so the history covers every call by which a rank can be ahead there. */
enum { RCOLL_HISTORY_ENTRIES = 16 };

enum rcoll_history_state {
    RCOLL_HISTORY_OPEN,
    RCOLL_HISTORY_FREED,
    RCOLL_HISTORY_FINALIZED,
    RCOLL_HISTORY_REVOKED, /* a revoked communicator's history is never compared */
};

/* A rank's latest collective calls on a communicator. The struct is sent to other ranks as it is. */
struct rcoll_history {
    uint32_t calls;    /* how many have begun; a persistent collective counts when it is created */
    uint32_t finished; /* up to this call, none has anything left to send or receive */
    uint32_t running;  /* calls that have begun and not ended */
    uint32_t state;    /* an rcoll_history_state */
    uint64_t hash;     /* of all the calls' signatures, so that a disagreement shows in every later message */
    struct rcoll_history_entry {
        uint64_t signature;
        int32_t root;
        uint32_t history_hash; /* the hash before this call, as envelopes carry it */
    } entries[RCOLL_HISTORY_ENTRIES];
};

struct rcoll_collective_state {
    bool board_requested;
    bool has_failed_call; /* a death has ended call `failed_call` at some rank (exec/failure.c) */
    uint32_t failed_call;
    struct rcoll_board *board;
    struct rcoll_list cached_runs; /* the cached runs, newest first (exec/prepare.c) */
    int cached_run_count;
    const struct rcoll_algorithm **algorithms; /* chosen by the program, by family; or NULL */
    uint32_t choices;                          /* counts those choices; it is part of the cache key */
    struct rcoll_multicast_state *multicast;   /* NULL until the first multicast broadcast */
    struct rcoll_history history;
};
