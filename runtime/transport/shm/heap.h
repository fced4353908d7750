/* Memory of any size that a host's ranks can all map. It lies in a nameless file of its own. */
#pragma once

#include <stddef.h>
#include <stdint.h>

void rcoll_heap_reserve(void);
void rcoll_heap_close(void);

/* Claims zeroed memory, and gives its offset in the file. `bytes` is a number of whole pages. */
int rcoll_heap_claim(size_t bytes, uint64_t *offset);
/* Any rank of the host may map a claim; munmap undoes it. */
int rcoll_heap_map(uint64_t offset, size_t bytes, char **base);
/* Gives a claim's pages back to the system. This rank's later claims may get the same offset, except in a
 * job that survives deaths. There every rank that has mapped a claim releases it, once none uses it. */
void rcoll_heap_release(uint64_t offset, size_t bytes);
