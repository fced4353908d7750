/* The registration cache. It keeps the program's ordinary buffers registered between transfers, for as long
 * as their memory stays in place. docs/registration.md has the rules. Every call is made under the library's
 * lock. */
#pragma once

#include "runtime/memory/memory.h"

/* A device serves all the ranks of its host, and some have only 256 Ki regions. */
enum { RCOLL_CACHE_REGIONS = 1024 };

/* If the buffer has no region and no layout, gives it one that stays registered until it is released. Where
 * that is not safe the buffer gets none, and the transport stages its data. */
void rcoll_cache_hold(struct rcoll_buffer *buffer, bool writable);
/* Does nothing unless the buffer's region came from rcoll_cache_hold. */
void rcoll_cache_release(struct rcoll_buffer *buffer);

/* For when queues need the memory, or a port has opened. Regions that are held go once they are released.
 * Returns whether it freed anything. */
bool rcoll_cache_drop_idle(void);
/* Deregisters the regions whose memory has gone. It makes no system call if there are none. */
void rcoll_cache_sweep(void);

/* The lines of RCOLL_REPORT: how many buffers the cache served, and why it did not serve the others. */
void rcoll_cache_report(FILE *stream);

/* ---- For memory.c ---- */

void rcoll_cache_open(bool cacheable);
/* Regions that are still held are left for the transport to free. */
void rcoll_cache_close(void);
size_t rcoll_cache_idle_bytes(void);
/* Deregisters the idle region that was used least recently. Returns false if there is none. */
bool rcoll_cache_evict(void);
