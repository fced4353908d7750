/* What the collectives keep for each communicator. */
#pragma once

#include "runtime/comm/comm.h"

/* More than a board has slots, so that it covers any rank that writes ahead there. */
enum { RCOLL_HISTORY_ENTRIES = 16 };

enum rcoll_history_state {
    RCOLL_HISTORY_OPEN,
    RCOLL_HISTORY_FREED,
    RCOLL_HISTORY_FINALIZED,
    RCOLL_HISTORY_REVOKED, /* so it is compared with no other */
};

/* A rank's latest collective calls on a communicator. It travels between ranks as it is. */
struct rcoll_history {
    uint32_t calls;    /* so far; a persistent collective counts when it is made */
    uint32_t finished; /* up to this call, none has anything left to send or receive */
    uint32_t running;
    uint32_t state;
    uint64_t hash; /* of all the calls' signatures, so that a disagreement shows in every later message */
    struct rcoll_history_entry {
        uint64_t signature;
        int32_t root;
        uint32_t history_hash; /* before the call */
    } entries[RCOLL_HISTORY_ENTRIES];
};

struct rcoll_collective_state {
    bool board_asked_for;
    struct rcoll_board *board;
    struct rcoll_list prepared; /* the cache of runs, the latest first */
    int prepared_count;
    const struct rcoll_algorithm **algorithms; /* chosen by the program, by family; or NULL */
    uint32_t choices; /* how often it has chosen, which outdates the runs in the cache */
    struct rcoll_multicast_state *multicast; /* from its first multicast broadcast on */
    struct rcoll_history history;
};
