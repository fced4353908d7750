/* A context is a communicator as messages see it: a context that keeps its traffic apart, its members,
 * and whether it has failed. A failure is for good, ends all that is pending, and spreads to every member. */
#pragma once

#include "runtime/base/list.h"
#include "runtime/status/record.h"

#include <stdint.h>

/* The context of a context that is still being set up. */
#define RCOLL_NO_CONTEXT UINT64_MAX

struct rcoll_context {
    uint64_t id;
    int revoked; /* an error code, or 0 */
    int size;
    const int *members; /* world ranks */
    char *reason;
    int suspect; /* a peer that may know a better reason, before this one spreads; or RCOLL_NOBODY */
    bool seen;   /* the program has been given the failure */
    struct rcoll_list link;
    struct rcoll_name name;
};

static inline struct rcoll_call_record rcoll_call_on(const struct rcoll_context *context,
                                                     enum rcoll_call_kind kind, uint64_t detail,
                                                     int32_t number, int32_t rank)
{
    return (struct rcoll_call_record){context->id, detail, number, rank, kind, context->name};
}

extern struct rcoll_list rcoll_contexts;

/* The caller has set context, size and members. */
void rcoll_context_open(struct rcoll_context *context);
void rcoll_context_close(struct rcoll_context *context);
struct rcoll_context *rcoll_context_find(uint64_t id);
/* Once its context is known: takes on any failure that was heard of before. */
void rcoll_context_catch_up(struct rcoll_context *context);
/* Whether its traffic is to be dropped. That stays so when the context has been closed. */
bool rcoll_context_is_revoked(uint64_t id);

/* Fails the context with the thread's current error message, unless it has failed already. */
void rcoll_context_revoke(struct rcoll_context *context, int code);
/* Fails it here alone, until `peer` has been asked and rcoll_context_confirm gives the verdict. */
void rcoll_context_suspect(struct rcoll_context *context, int code, const char *reason, int peer);
void rcoll_context_confirm(struct rcoll_context *context, int code, const char *reason);
/* Fails it for want of a peer that has left or is lost. */
void rcoll_context_peer_gone(struct rcoll_context *context, int peer);
/* Tells a peer that has just connected of the failures that it has missed. */
void rcoll_contexts_brief(int peer);
/* Fails every context that a lost peer belongs to. */
void rcoll_contexts_lose(int peer);

const char *rcoll_context_reason(const struct rcoll_context *context);
/* Makes the context's failure the thread's current error, for the program, and returns its code. */
int rcoll_context_error(struct rcoll_context *context);
/* The reason for this rank's first failure on any context, or NULL. */
const char *rcoll_first_cause(void);
/* Finalize returns the first failure that no call has returned. A context notes its own as it closes. */
void rcoll_unseen_note(int code, const char *reason);
int rcoll_unseen_error(void);

/* Tells one peer that a context has failed. */
void rcoll_context_tell(int peer, uint64_t id, int code, const char *reason, bool as_suspect);
void rcoll_contexts_listen(void);
