/* Finds ranks that disagree about their collectives, when no message has shown it.
 *
 * Each rank keeps a ledger of its latest calls on a communicator. One that has waited a while swaps
 * ledgers with the rank that it waits for, and each sends its last one to the next rank of the ring. */
#pragma once

#include "rcoll.h"
#include "runtime/transport/transport.h"

/* More than a board has slots, so that it covers any rank that writes ahead there. */
enum { RCOLL_LEDGER_ENTRIES = 16 };

enum rcoll_ledger_state { RCOLL_LEDGER_OPEN, RCOLL_LEDGER_FREED, RCOLL_LEDGER_FINALIZED, RCOLL_LEDGER_VOID };

struct rcoll_ledger {
    uint32_t calls;    /* so far; a persistent collective counts when it is made */
    uint32_t finished; /* up to this call, none has anything left to send or receive */
    uint32_t running;
    uint32_t state;
    uint64_t trail; /* a hash of all their signatures, so that a disagreement shows in every later message */
    struct rcoll_entry {
        uint64_t signature;
        int32_t root;
        uint32_t trail; /* before the call */
    } entries[RCOLL_LEDGER_ENTRIES];
};

void rcoll_ledgers_open(void);
void rcoll_ledgers_close(void);

/* For a rank that waits in a collective; `peer` may be RCOLL_NOBODY. */
void rcoll_comm_ask(rcoll_comm *comm, int peer);
/* This rank will call no more collectives here. */
void rcoll_comm_close_ledger(rcoll_comm *comm, enum rcoll_ledger_state why);
/* As rcoll_channel_error. A failure that is only suspected is first cleared up, which may take seconds. */
int rcoll_comm_error(rcoll_comm *comm);

/* These say whether a disagreement is certain, and if so make it the thread's error. */
bool rcoll_ledgers_differ(uint64_t context, const struct rcoll_ledger *mine, int peer,
                          const struct rcoll_ledger *theirs);
bool rcoll_holds_stray_data(const rcoll_comm *comm, int peer);
bool rcoll_awaits_unsent_data(const rcoll_comm *comm, int peer, const struct rcoll_ledger *theirs);
