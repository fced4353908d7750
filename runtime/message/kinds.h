/* What an envelope announces. */
#pragma once

#include <assert.h>
#include <stdbool.h>

enum rcoll_kind {
    /* These are matched with receives; see match.h. */
    RCOLL_KIND_MESSAGE,
    RCOLL_KIND_SETUP, /* the library's own, as while it makes a communicator */
    RCOLL_KIND_COLLECTIVE,
    RCOLL_KIND_PERSISTENT,

    /* These are active messages, which go to a handler as they arrive; see active.h. */
    RCOLL_KIND_CREDITS,
    RCOLL_KIND_REVOKE,
    RCOLL_KIND_AGREEMENT,
    RCOLL_KIND_COLLECTIVE_FAILED, /* because of a death; see collectives/exec/failure.c */
    RCOLL_KIND_FINALIZING,        /* the sender has entered finalize, and will start nothing more */
    RCOLL_KIND_HELLO,             /* this and the next serve connections on demand; see demand.c */
    RCOLL_KIND_SUBTREE_DONE,
    RCOLL_KIND_CANCEL,
    RCOLL_KIND_CANCEL_REPLY,
    RCOLL_KIND_FETCH_ADD, /* these two serve a communicator's counter */
    RCOLL_KIND_FETCH_ADD_REPLY,
    RCOLL_KIND_HISTORY_QUERY, /* these three find ranks that disagree about their collectives */
    RCOLL_KIND_HISTORY_REPLY,
    RCOLL_KIND_FINAL_HISTORY,
    RCOLL_KIND_STATUS_QUERY, /* these two find who holds a job up */
    RCOLL_KIND_STATUS_REPLY,
    RCOLL_KIND_PUT, /* the rest serve windows */
    RCOLL_KIND_ACCUMULATE,
    RCOLL_KIND_NOTIFICATION,
    RCOLL_KIND_WINDOW,
    RCOLL_KIND_WINDOW_REPLY,
    RCOLL_KINDS,
};
static_assert(RCOLL_KINDS <= 256, "an envelope has 8 bits for the kind");

static inline bool rcoll_kind_is_active(unsigned kind)
{
    return kind > RCOLL_KIND_PERSISTENT;
}

static inline bool rcoll_kind_is_collective(unsigned kind)
{
    return kind == RCOLL_KIND_COLLECTIVE || kind == RCOLL_KIND_PERSISTENT;
}
