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
/* Call with a chunk that this rank has just read. Its lines are now in this core's cache, which makes it the
 * cheapest one to write next. So a rank that also sends keeps it, and gives the sender a cold chunk in its
 * place. Returns the chunk that the sender gets back. */
uint16_t rcoll_chunk_swap(uint16_t chunk);
void rcoll_chunk_return(uint16_t chunk, bool swapped);
