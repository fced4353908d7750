/* Takes back a message that has not matched. Only its receiver can know that, so the sender asks. */
#pragma once

#include "runtime/message/context.h"

/* The caller fills in all but `link`, and may take it out of its list to lose interest in the answer. */
struct rcoll_retraction {
    const struct rcoll_context *context;
    int peer;
    uint64_t serial;        /* the message's signature, which its sender never repeats */
    bool *retracted;        /* set if it succeeds */
    struct rcoll_list link; /* empty unless the answer is awaited */
};

void rcoll_retract(struct rcoll_retraction *retraction);

/* For the rest of the message layer. No answer is awaited once a context has failed, or a peer has left. */
void rcoll_retractions_listen(void);
void rcoll_retractions_abandon(const struct rcoll_context *context, int peer);
