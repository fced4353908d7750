/* A channel is a communicator as messages see it: a context that keeps its traffic apart, its members,
 * and whether it has failed. A failure is for good, ends all that is pending, and spreads to every member. */
#pragma once

#include "runtime/base/list.h"
#include "runtime/job/status.h"

#include <stdint.h>

/* The context of a channel that is still being set up. */
#define RCOLL_NO_CONTEXT UINT64_MAX

struct rcoll_channel {
    uint64_t context;
    int failure; /* an error code, or 0 */
    int size;
    const int *members; /* world ranks */
    char *reason;
    int suspect; /* a peer that may know a better reason, before this one spreads; or RCOLL_NOBODY */
    bool seen;   /* the program has been given the failure */
    struct rcoll_link link;
    struct rcoll_name name;
};

static inline struct rcoll_act rcoll_act_on(const struct rcoll_channel *channel, enum rcoll_act_kind kind,
                                            uint64_t detail, int32_t number, int32_t rank)
{
    return (struct rcoll_act){channel->context, detail, number, rank, kind, channel->name};
}

extern struct rcoll_link rcoll_channels;

/* The caller has set context, size and members. */
void rcoll_channel_open(struct rcoll_channel *channel);
void rcoll_channel_close(struct rcoll_channel *channel);
struct rcoll_channel *rcoll_channel_find(uint64_t context);
/* Once its context is known: takes on any failure that was heard of before. */
void rcoll_channel_catch_up(struct rcoll_channel *channel);
/* Whether its traffic is to be dropped. That stays so when the channel has been closed. */
bool rcoll_context_failed(uint64_t context);

/* Fails the channel with the thread's current error message, unless it has failed already. */
void rcoll_channel_fail(struct rcoll_channel *channel, int code);
/* Fails it here alone, until `peer` has been asked and rcoll_channel_conclude gives the verdict. */
void rcoll_channel_suspect(struct rcoll_channel *channel, int code, const char *reason, int peer);
void rcoll_channel_conclude(struct rcoll_channel *channel, int code, const char *reason);
/* Fails it for want of a peer that has left or is lost. */
void rcoll_channel_miss(struct rcoll_channel *channel, int peer);
/* Tells a peer that has just connected of the failures that it has missed. */
void rcoll_channels_brief(int peer);
/* Fails every channel that a lost peer belongs to. */
void rcoll_channels_lose(int peer);

const char *rcoll_channel_reason(const struct rcoll_channel *channel);
/* Makes the channel's failure the thread's current error, for the program, and returns its code. */
int rcoll_channel_error(struct rcoll_channel *channel);
/* The reason for this rank's first failure on any channel, or NULL. */
const char *rcoll_first_cause(void);
/* Finalize returns the first failure that no call has returned. A channel notes its own as it closes. */
void rcoll_unseen_note(int code, const char *reason);
int rcoll_unseen_error(void);

/* Tells one peer that a context has failed. */
void rcoll_channel_tell(int peer, uint64_t context, int code, const char *reason, bool as_suspect);
void rcoll_channels_listen(void);
