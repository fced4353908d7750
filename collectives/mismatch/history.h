/* Finds ranks that disagree about their collectives, when no message has shown it.
 *
 * Each rank keeps a history of its latest calls on a communicator. One that has waited a while swaps
 * histories with the rank that it waits for, and each sends its last one to the next rank of the ring. */
#pragma once

#include "rcoll.h"
#include "runtime/transport/transport.h"

/* More than a board has slots, so that it covers any rank that writes ahead there. */
enum { RCOLL_HISTORY_ENTRIES = 16 };

enum rcoll_history_state {
    RCOLL_HISTORY_OPEN,
    RCOLL_HISTORY_FREED,
    RCOLL_HISTORY_FINALIZED,
    RCOLL_HISTORY_VOID
};

struct rcoll_history {
    uint32_t calls;    /* so far; a persistent collective counts when it is made */
    uint32_t finished; /* up to this call, none has anything left to send or receive */
    uint32_t running;
    uint32_t state;
    uint64_t history_hash; /* a hash of all their signatures, so that a disagreement shows in every later
                              message */
    struct rcoll_history_entry {
        uint64_t signature;
        int32_t root;
        uint32_t history_hash; /* before the call */
    } entries[RCOLL_HISTORY_ENTRIES];
};

void rcoll_histories_open(void);
void rcoll_histories_close(void);

/* For a rank that waits in a collective; `peer` may be RCOLL_NOBODY. */
void rcoll_comm_ask(rcoll_comm *comm, int peer);
/* This rank will call no more collectives here. */
void rcoll_history_close(rcoll_comm *comm, enum rcoll_history_state why);
/* As rcoll_context_error. A failure that is only suspected is first cleared up, which may take seconds. */
int rcoll_comm_error(rcoll_comm *comm);

/* These say whether a disagreement is certain, and if so make it the thread's error. */
bool rcoll_histories_differ(uint64_t context, const struct rcoll_history *mine, int peer,
                            const struct rcoll_history *theirs);
bool rcoll_holds_stray_data(const rcoll_comm *comm, int peer);
bool rcoll_awaits_unsent_data(const rcoll_comm *comm, int peer, const struct rcoll_history *theirs);
