/* Reads a userfaultfd's events, which say that watched memory was unmapped, moved or discarded.
 *
 * The thread that made such a change sleeps in the kernel until its event has been read, and may hold any
 * lock meanwhile: malloc's, or the library's. So a thread of its own reads the events, and never locks or
 * allocates. It puts them in a fixed ring, which is emptied under the library's lock. */
#pragma once

#include "runtime/memory/mappings.h"

enum { RCOLL_EVENT_RING = 1024 };

/* Starts the reader. Returns false with errno set. */
bool rcoll_events_start(int userfaultfd);
/* In a forked child, which has no reader, this only frees what was inherited. */
void rcoll_events_stop(bool forked);

/* False while an event that the reader has taken from the kernel may not be in the ring yet. */
bool rcoll_events_are_recorded(void);
/* Takes the next range that has changed. If the ring has overflowed, that is the whole address space. */
bool rcoll_events_next(struct rcoll_range *changed);
