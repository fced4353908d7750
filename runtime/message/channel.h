/* A channel is a communicator as messages see it: a context that keeps its traffic apart, its members,
 * and whether it has failed. A failure is for good, ends all that is pending, and spreads to every member. */
#pragma once

#include "runtime/base/list.h"

#include <stdint.h>

/* The context of a channel that is still being set up. */
#define RCOLL_NO_CONTEXT UINT64_MAX

struct rcoll_channel {
    uint64_t context;
    int failure; /* an error code, or 0 */
    int size;
    const int *members; /* world ranks */
    char *reason;
    struct rcoll_link link;
};

extern struct rcoll_link rcoll_channels;

/* The caller has set context, size and members. */
void rcoll_channel_open(struct rcoll_channel *channel);
void rcoll_channel_close(struct rcoll_channel *channel);
struct rcoll_channel *rcoll_channel_find(uint64_t context);

/* Fails the channel with the thread's current error message, unless it has failed already. */
void rcoll_channel_fail(struct rcoll_channel *channel, int code);
/* Fails every channel that a lost peer belongs to. */
void rcoll_channels_lose(int peer);
/* Makes the channel's failure the thread's current error, and returns its code. */
int rcoll_channel_error(const struct rcoll_channel *channel);

/* Tells one peer that a context has failed, with the thread's current error message. */
void rcoll_channel_tell(int peer, uint64_t context, int code);
void rcoll_channels_listen(void);
