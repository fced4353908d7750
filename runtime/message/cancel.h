/* Cancels a send that has not matched. Only the receiver can know whether it has, so the sender asks. */
#pragma once

#include "runtime/message/context.h"

/* The caller fills in all but `link`. To lose interest in the reply, it takes `link` out of its list. */
struct rcoll_cancellation {
    const struct rcoll_context *context;
    int peer;
    uint64_t serial;        /* from the message's envelope */
    bool *cancelled;        /* set if the message had not matched */
    struct rcoll_list link; /* empty unless the reply is awaited */
};

void rcoll_cancel_send(struct rcoll_cancellation *cancellation);
