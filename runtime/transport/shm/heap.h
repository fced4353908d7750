/* Memory of any size that a host's ranks can all map. It lies in a nameless file of its own. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

void rcoll_heap_reserve(void);
void rcoll_heap_close(void);

/* Claims zeroed memory, and gives its offset in the file. `bytes` is a number of whole pages. */
int rcoll_heap_claim(size_t bytes, uint64_t *offset);
/* Any rank of the host may map a claim; munmap undoes it. */
int rcoll_heap_map(uint64_t offset, size_t bytes, char **base);
/* Gives any rank's claim's pages back to the system. Returns whether it could. */
bool rcoll_heap_discard(uint64_t offset, size_t bytes);
/* Discards a claim of this rank, whose later claims may get the same offset. */
void rcoll_heap_release(uint64_t offset, size_t bytes);
