/* A communicator: a group of ranks, the context that they talk on, and the count of their collectives. */
#pragma once

#include "collectives/mismatch/history.h"
#include "collectives/plan/placement.h"
#include "runtime/message/context.h"
#include "runtime/message/peer.h"
#include "runtime/status/signature.h"
#include "runtime/status/text.h"

/* Duplicates share their group, which is what makes them cheap. */
struct rcoll_group {
    int references;
    int size, rank;
    struct rcoll_placement placement; /* worked out when first needed */
    int members[];                    /* world ranks */
};

struct rcoll_comm {
    struct rcoll_context context;
    int rank;
    int references; /* the program's handle, each request, and each call that waits */
    struct rcoll_group *group;

    bool board_asked_for;
    struct rcoll_board *board;
    struct rcoll_list prepared; /* idle runs, the latest first */
    int prepared_count;
    const struct rcoll_algorithm **algorithms; /* chosen by the program, by family; or NULL */
    uint32_t choices; /* how often it has chosen, which outdates the runs prepared before */

    struct rcoll_multicast_state *cast;  /* from its first multicast broadcast on */
    struct rcoll_call_count *call_count; /* in the rank's record, if that had room */
    struct rcoll_history history;
};

/* The caller fills in `members` and `rank`. */
struct rcoll_group *rcoll_group_new(int size);
const struct rcoll_placement *rcoll_group_placement(struct rcoll_group *group);

/* A context that no other rank will ever make, and this one never again. */
uint64_t rcoll_new_context(void);
/* A group that nothing else refers to is freed if this fails. */
int rcoll_comm_new(struct rcoll_group *group, uint64_t context, rcoll_comm **comm);
/* For one that was made before its context was known. */
void rcoll_comm_context_known(rcoll_comm *comm);
void rcoll_comm_release(rcoll_comm *comm);
void rcoll_comm_destroy(rcoll_comm *comm);

/* Counts a collective, and fills in the envelope for its messages. */
static inline void rcoll_comm_begin_call(rcoll_comm *comm, struct rcoll_signature signature,
                                         struct rcoll_envelope *envelope)
{
    struct rcoll_history *history = &comm->history;
    uint32_t number = comm->call_count->calls = ++history->calls;
    uint32_t history_hash = (uint32_t)(history->history_hash >> 40);
    *envelope = (struct rcoll_envelope){
        .context = comm->context.id,
        .signature = signature.bits,
        .tag = (int32_t)(number & INT32_MAX),
        .rank = signature.root,
        .kind = signature.form == RCOLL_PERSISTENT ? RCOLL_KIND_PERSISTENT : RCOLL_KIND_COLLECTIVE,
        .history_hash = history_hash,
    };
    history->entries[number % RCOLL_HISTORY_ENTRIES] =
        (struct rcoll_history_entry){signature.bits, signature.root, history_hash};
    history->history_hash = rcoll_mix(history->history_hash + (uint32_t)signature.root, signature.bits);
    history->running++;
}

/* For a persistent collective, this is when it has been made. */
static inline void rcoll_comm_end_call(rcoll_comm *comm)
{
    if (--comm->history.running == 0 && !comm->context.revoked)
        comm->history.finished = comm->history.calls;
}

/* A collective call, as the rank's record has it. */
static inline struct rcoll_call_record rcoll_collective_record(const rcoll_comm *comm,
                                                               const struct rcoll_envelope *call)
{
    return rcoll_call_on(&comm->context, RCOLL_CALL_COLLECTIVE, call->signature, call->tag, call->rank);
}

struct rcoll_call_record rcoll_latest_collective(const rcoll_comm *comm);

/* Fails the communicator, showing what a rank of it sent and what this one expected. */
void rcoll_comm_disagree(rcoll_comm *comm, int rank, const struct rcoll_envelope *theirs, size_t their_bytes,
                         const struct rcoll_envelope *mine, size_t my_bytes);
