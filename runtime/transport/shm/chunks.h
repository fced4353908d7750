/* A rank's free chunks: buffers in shared memory for data that is too long for a cell. It always owns the
 * same number, free or in flight, but not always the same ones. */
#pragma once

#include "runtime/transport/shm/segment.h"

enum { RCOLL_CHUNK_BYTES = 16 << 10, RCOLL_NO_CHUNK = 0 };

void rcoll_chunks_reserve(void);
char *rcoll_chunk_data(uint16_t chunk);

unsigned rcoll_chunks_free(void);
/* Of the free ones, the one most likely to be in this core's cache. */
uint16_t rcoll_chunk_take(void);
/* For a chunk that has just been read here. Writing into it next is cheaper than taking another's lines
 * back from whoever read those, so a rank that also sends keeps it. Returns what its sender gets back. */
uint16_t rcoll_chunk_trade(uint16_t chunk);
void rcoll_chunk_return(uint16_t chunk, bool traded);
