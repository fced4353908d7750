/* Finds ranks that disagree about their collectives.
 *
 * Every message of a collective carries the call's number, its signature and a hash of the calls before it,
 * and its receiver compares them before it takes any data. That misses ranks that exchange no message, so
 * each rank also keeps a history of its latest calls on a communicator:
 *
 *     a rank that has waited a second   --HISTORY_QUERY-->   the rank that it waits for, and the next rank
 *                                       <--HISTORY_REPLY--
 *     a rank that frees or finalizes    --FINAL_HISTORY-->   the next rank
 *
 * Whoever gets a history compares it with its own, and revokes the communicator if they differ. */
#pragma once

#include "collectives/state.h"
#include "runtime/base/numbers.h"
#include "runtime/status/signature.h"

static inline struct rcoll_history *rcoll_history_of(const rcoll_comm *comm)
{
    return &comm->collectives->history;
}

/* Counts a collective, and fills in the envelope for its messages. */
static inline void rcoll_history_begin_call(rcoll_comm *comm, struct rcoll_signature signature,
                                            struct rcoll_envelope *envelope)
{
    struct rcoll_history *history = rcoll_history_of(comm);
    uint32_t number = comm->call_count->calls = ++history->calls;
    uint32_t hash = (uint32_t)(history->hash >> 40); /* an envelope has room for 24 bits */
    *envelope = (struct rcoll_envelope){
        .context = comm->context.id,
        .signature = signature.bits,
        .tag = (int32_t)(number & INT32_MAX),
        .rank = signature.root,
        .kind = signature.form == RCOLL_PERSISTENT ? RCOLL_KIND_PERSISTENT : RCOLL_KIND_COLLECTIVE,
        .history_hash = hash,
    };
    history->entries[number % RCOLL_HISTORY_ENTRIES] =
        (struct rcoll_history_entry){signature.bits, signature.root, hash};
    if (__builtin_expect(rcoll_is_between(signature), 0))
        signature = rcoll_common_signature(signature);
    history->hash = rcoll_mix(history->hash + (uint32_t)signature.root, signature.bits);
    history->running++;
}

/* Revokes the communicator if the oldest unexpected message belongs to a call that has finished here. That
 * is needed only where each rank has its own counts, as the histories show every other mismatch. */
void rcoll_look_for_stray_message(rcoll_comm *comm);

/* A persistent collective's call ends as soon as its request has been created. */
static inline void rcoll_history_end_call(rcoll_comm *comm)
{
    struct rcoll_history *history = rcoll_history_of(comm);
    if (--history->running > 0 || comm->context.collectives_error)
        return;
    history->finished = history->calls;
    if (history->finished % RCOLL_HISTORY_ENTRIES == 0)
        rcoll_look_for_stray_message(comm);
}

/* A collective call, as the rank's status record has it. */
static inline struct rcoll_call_record rcoll_collective_record(const rcoll_comm *comm,
                                                               const struct rcoll_envelope *call)
{
    return rcoll_call_on(&comm->context, RCOLL_CALL_COLLECTIVE, call->signature, call->tag, call->rank);
}

/* ---- history.c ---- */

void rcoll_histories_open(void);
void rcoll_histories_close(void);

struct rcoll_call_record rcoll_latest_collective(const rcoll_comm *comm);
/* These two are the hooks `stalled` and `explain` of struct rcoll_comm_hooks. */
void rcoll_history_query(rcoll_comm *comm, int peer);
void rcoll_history_explain(rcoll_comm *comm);
/* Declares that this rank will call no more collectives on the communicator, and sends its final history. */
void rcoll_history_close(rcoll_comm *comm, enum rcoll_history_state why);

/* ---- mismatch.c ---- */

/* Each of these returns true if a mismatch is certain, and then makes its description the thread's error. */
bool rcoll_histories_differ(uint64_t context, const struct rcoll_history *mine, int peer,
                            const struct rcoll_history *theirs);
/* The peer has sent a message that this rank will never receive. */
bool rcoll_has_unmatched_message(const rcoll_comm *comm, int peer);
/* This rank waits for a message that the peer will never send. */
bool rcoll_has_unmatched_receive(const rcoll_comm *comm, int peer, const struct rcoll_history *theirs);

/* For a tentative revocation. If the peer has finished the call that this rank waits in, and each rank has
 * its own counts there, this makes the reason, with a hint at those, the thread's error. */
bool rcoll_counts_may_differ(const rcoll_comm *comm, int peer, const struct rcoll_history *theirs);

/* Revokes the communicator, showing what a rank of it sent and what this one expected. */
void rcoll_comm_disagree(rcoll_comm *comm, int rank, const struct rcoll_envelope *theirs, size_t their_bytes,
                         const struct rcoll_envelope *mine, size_t my_bytes);
