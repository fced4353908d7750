/* Long copies and reductions are done a slice at a time, by whichever thread makes progress. So a call that
 * starts an operation returns at once, and the progress thread can soon hand the lock back to a caller. */
#pragma once

#include "runtime/base/list.h"

/* A slice takes about 100 microseconds, so a system call or a poll between two slices adds little. */
enum { RCOLL_SLICE_BYTES = 512 << 10 };

struct rcoll_sliced_work {
    struct rcoll_list link; /* its owner initializes this, and may unlink it to withdraw the work */
    /* Does one slice, and queues the work again if more is left. It may do what a transport's upcall may. */
    void (*run)(struct rcoll_sliced_work *work);
};

extern struct rcoll_list rcoll_slices;

/* Work that is queued already keeps its place. */
static inline void rcoll_slices_queue(struct rcoll_sliced_work *work)
{
    if (rcoll_list_empty(&work->link))
        rcoll_list_append(&rcoll_slices, &work->link);
}

static inline bool rcoll_slices_pending(void)
{
    return !rcoll_list_empty(&rcoll_slices);
}

/* Some work must be pending. */
void rcoll_slices_run_one(void);
