/* A context is a communicator as messages see it: an id that keeps its traffic apart, and its members.
 *
 * A context can be revoked. That is for good: it ends every operation that is pending on the context, and
 * spreads to all members. A failed peer is a different state, which belongs to the peer. Usually a member's
 * failure revokes the context at once. In a job that survives deaths it ends only the messages that involve
 * that member, and the collectives; see casualties.c. */
#pragma once

#include "runtime/base/list.h"
#include "runtime/status/record.h"

#include <stdint.h>

/* The id of a context whose members have yet to agree on one. */
#define RCOLL_NO_CONTEXT UINT64_MAX

struct rcoll_context {
    uint64_t id;
    int revoked;           /* the error with which it was revoked, or 0 */
    int collectives_error; /* `revoked`, or else RCOLL_ERR_PEER once a death has ended its collectives */
    int size;
    const int *members; /* world ranks */
    char *reason;
    /* While a revocation is tentative, the peer that may know its true reason. Otherwise RCOLL_NOBODY. */
    int suspect;
    bool reported;   /* the program has been given the error */
    bool is_helper;  /* see rcoll_context_make_helper */
    uint64_t serves; /* the context that it is a helper of, or RCOLL_NO_CONTEXT */
    struct rcoll_casualties {
        int examined; /* how many of the job's deaths have been looked at */
        int count, acknowledged;
        int when_passed_on; /* the count when a revocation was last passed on because of them */
        int latest;         /* a world rank */
        int64_t noted_at;   /* when a tick first saw a dead member */
    } dead;
    struct rcoll_list link;
    struct rcoll_name name;
    int64_t timeout; /* unless it is 0, it takes the place of RCOLL_TIMEOUT */
    /* Unless NULL, ends pending operations that are neither sends nor receives. */
    void (*on_revoked)(struct rcoll_context *context);
};

extern struct rcoll_list rcoll_contexts;

/* The caller has set id, size and members. */
void rcoll_context_open(struct rcoll_context *context);
/* For a context that was opened before its id was known. */
void rcoll_context_id_known(struct rcoll_context *context);
void rcoll_context_close(struct rcoll_context *context);
struct rcoll_context *rcoll_context_find(uint64_t id);
/* The error with which a context that is not open has failed, or RCOLL_OK. */
int rcoll_tombstone_error(uint64_t id);

static inline struct rcoll_call_record rcoll_call_on(const struct rcoll_context *context,
                                                     enum rcoll_call_kind kind, uint64_t detail,
                                                     int32_t number, int32_t rank)
{
    return (struct rcoll_call_record){context->id, detail, number, rank, kind, context->name};
}

/* As rcoll_record_call, but with no copy of a struct, for the reason given at rcoll_envelope_copy. */
static inline void rcoll_record_call_on(const struct rcoll_context *context, enum rcoll_call_kind kind,
                                        uint64_t detail, int32_t number, int32_t rank)
{
    struct rcoll_record *record = rcoll_record;
    record->last.context = context->id;
    record->last.detail = detail;
    record->last.number = number;
    record->last.rank = rank;
    record->last.kind = kind;
    record->last.comm_name = context->name;
    record->calls++;
}

/* Whether every rank that could send to this one is gone. `rank` is a member, or RCOLL_ANY_SOURCE. */
bool rcoll_context_senders_gone(const struct rcoll_context *context, int rank);
/* For a wait that lasts. Where connections are made on demand, only a connected peer can be seen to go. So
 * this connects to `peer`, or if that is RCOLL_NOBODY, to some member. `context` may be NULL. */
void rcoll_context_watch_peer(const struct rcoll_context *context, int peer);

/* ---- Revoking ---- */

/* The reason is the thread's current error message. A context that is revoked already stays as it is. */
void rcoll_context_revoke(struct rcoll_context *context, int error);
/* For an operation that needs a peer which has finalized or failed. With RCOLL_ANY_SOURCE, all have. */
void rcoll_context_peer_gone(struct rcoll_context *context, int peer);
/* Revokes it tentatively, on this rank alone. What looks like a missing message may come from an earlier
 * disagreement, so `peer` is asked first, and rcoll_context_confirm then spreads the final reason. */
void rcoll_context_suspect(struct rcoll_context *context, int error, const char *reason, int peer);
void rcoll_context_confirm(struct rcoll_context *context, int error, const char *reason);
/* For a wait that lasts; the arguments are as for rcoll_context_watch_peer. With connections on demand, a
 * revocation may have reached only ranks that had closed the context, and those pass nothing on. */
void rcoll_context_ask_if_revoked(const struct rcoll_context *context, int peer);
/* Tells a peer of a confirmed revocation, which it may have missed. */
void rcoll_context_remind(const struct rcoll_context *context, int peer);

static inline bool rcoll_context_is_confirmed_revoked(const struct rcoll_context *context)
{
    return context->revoked && context->suspect == RCOLL_NOBODY;
}

/* For a context that the library uses on behalf of another, which may be NULL. The program cannot revoke it,
 * so that happens by itself when a member of either dies, or the other is revoked. */
void rcoll_context_make_helper(struct rcoll_context *helper, struct rcoll_context *served);

/* ---- Dead members, in a job that survives deaths ---- */

/* Brings `context->dead` up to date, and returns the count. */
int rcoll_context_count_dead(struct rcoll_context *context);
/* Writes the ranks of the first `count` of them, in the order of their deaths. */
void rcoll_context_list_dead(const struct rcoll_context *context, int *ranks, int count);
/* Whether a member that is gone ends only the operations that need it, and does not revoke the context. After
 * a death this also holds for members that finalize, as they may have done so because of the death. */
bool rcoll_context_outlives_members(struct rcoll_context *context);
/* Whether a receive or probe from any source must not wait, as the program has yet to acknowledge a death. */
bool rcoll_context_interrupts_wildcards(struct rcoll_context *context);
/* For a send or a receive whose peer is gone. Returns the error for it to end with. */
int rcoll_context_transfer_error(struct rcoll_context *context, int peer);
/* Ends its collectives for good, at this rank. */
void rcoll_context_fail_collectives(struct rcoll_context *context);
/* Sets the thread's error to the loss of `peer` if that is gone, or else of the latest to die. */
int rcoll_context_death_error(const struct rcoll_context *context, int peer, int code);
/* Waits until rcoll_is_dead shows a death that the launcher is known to have announced. */
void rcoll_await_news_of_death(int peer);
/* Unless NULL, it is called after each death, in finalize too. */
extern void (*rcoll_on_death)(void);

/* ---- Errors, as the program gets them ---- */

/* Whether an error is one that a program is meant to recover from, and need not hear of at finalize. */
bool rcoll_is_recoverable(int error);
const char *rcoll_context_reason(const struct rcoll_context *context);
/* Makes the reason for `collectives_error` the thread's error, and returns that code. */
int rcoll_context_error(struct rcoll_context *context);
/* The reason for this rank's first revocation of any context, or NULL. */
const char *rcoll_root_cause(void);
/* Keeps an error that no call is going to return, if it is the first such. */
void rcoll_note_unreported(int error, const char *reason);
/* For the end of finalize, when all contexts are closed. Returns that error, or RCOLL_OK. */
int rcoll_contexts_close(void);
