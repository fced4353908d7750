/* Puts private anonymous memory under a userfaultfd, so that events.h hears of changes to it.
 *
 * Memory is watched in write-protect mode, but never protected, so the program takes no fault. A mapping is
 * watched whole: watching a part would split it, and mremap refuses a range that spans two mappings. */
#pragma once

#include "runtime/memory/mappings.h"

/* A range of whole pages, with the addresses inside it at which one mapping ends and the next begins. */
struct rcoll_watched {
    struct rcoll_range range;
    uintptr_t *boundaries; /* ascending; its owner frees it */
    size_t boundary_count;
};

enum rcoll_watch_result {
    RCOLL_WATCHED,
    RCOLL_UNWATCHED,
    RCOLL_CHANGING, /* other threads kept changing watched memory, so the kernel gave no answer in time */
};

/* Returns NULL, or why nothing can be watched. `forget` is called for a mapping as it comes to be watched,
 * since whatever was known of those addresses is out of date. */
const char *rcoll_watch_start(void (*forget)(struct rcoll_range range));
void rcoll_watch_stop(void);

/* Watches the mappings that hold watched->range, and fills in the boundaries. */
enum rcoll_watch_result rcoll_watch(struct rcoll_watched *watched);
/* Asks the kernel whether `part` is still watched. If so, every change that has been made to it is among the
 * events that rcoll_events_next will give. */
enum rcoll_watch_result rcoll_watch_confirm(const struct rcoll_watched *watched, struct rcoll_range part);
