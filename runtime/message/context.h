/* A context is a communicator as messages see it: an id that keeps its traffic apart, and its members.
 *
 * A context can be revoked. That is for good: it ends every operation that is pending on the context, and
 * spreads to all members. A failed peer is a different state, which belongs to the peer. The policy that
 * links the two is in rcoll_context_peer_gone: a member's failure revokes the context at once. */
#pragma once

#include "runtime/base/list.h"
#include "runtime/status/record.h"

#include <stdint.h>

/* The id of a context whose members have yet to agree on one. */
#define RCOLL_NO_CONTEXT UINT64_MAX

struct rcoll_context {
    uint64_t id;
    int revoked; /* the error with which it was revoked, or 0 */
    int size;
    const int *members; /* world ranks */
    char *reason;
    int suspect;   /* while a revocation is tentative, the peer that may know its true reason; or RCOLL_NOBODY
                    */
    bool reported; /* the program has been given the error */
    struct rcoll_list link;
    struct rcoll_name name;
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
/* Tells a peer of a confirmed revocation, which it may have missed. */
void rcoll_context_remind(const struct rcoll_context *context, int peer);

static inline bool rcoll_context_is_confirmed_revoked(const struct rcoll_context *context)
{
    return context->revoked && context->suspect == RCOLL_NOBODY;
}

/* ---- Errors, as the program gets them ---- */

const char *rcoll_context_reason(const struct rcoll_context *context);
/* Makes a revoked context's reason the thread's error, and returns its code. */
int rcoll_context_error(struct rcoll_context *context);
/* The reason for this rank's first revocation of any context, or NULL. */
const char *rcoll_root_cause(void);
/* Keeps an error that no call is going to return, if it is the first such. */
void rcoll_note_unreported(int error, const char *reason);
/* For the end of finalize, when all contexts are closed. Returns that error, or RCOLL_OK. */
int rcoll_contexts_close(void);
