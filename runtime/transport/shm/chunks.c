#include "runtime/transport/shm/chunks.h"

enum { CHUNKS = 64, MOST_SWAPS_AHEAD = 16 };

static struct {
    size_t pools_offset, total;   /* these two cover the pools of all local ranks */
    uint16_t free_chunks[CHUNKS]; /* a ring, from the least to the most recently used */
    unsigned coldest, past_warmest;
    int swaps_earned; /* each send earns one, so a rank that only receives swaps none */
} pool;

void rcoll_chunks_reserve(void)
{
    pool.swaps_earned = 0;
    size_t each = rcoll_min(CHUNKS, UINT16_MAX / (size_t)rcoll_segment.local_size);
    pool.total = each * (size_t)rcoll_segment.local_size;
    pool.pools_offset = rcoll_segment_reserve(pool.total * RCOLL_CHUNK_BYTES);
    for (pool.coldest = pool.past_warmest = 0; pool.past_warmest < each; pool.past_warmest++)
        pool.free_chunks[pool.past_warmest] =
            (uint16_t)((size_t)(rcoll_segment.local_rank + 1) * each - pool.past_warmest);
}

char *rcoll_chunk_data(uint16_t chunk)
{
    /* The number may come from another process, so it is forced into range. */
    return rcoll_segment.base + pool.pools_offset + (rcoll_min(chunk, pool.total) - 1) * RCOLL_CHUNK_BYTES;
}

unsigned rcoll_chunks_free(void)
{
    return pool.past_warmest - pool.coldest;
}

uint16_t rcoll_chunk_take(void)
{
    pool.swaps_earned += pool.swaps_earned < MOST_SWAPS_AHEAD;
    return pool.free_chunks[--pool.past_warmest % CHUNKS];
}

uint16_t rcoll_chunk_swap(uint16_t chunk)
{
    if (pool.swaps_earned == 0 || pool.coldest == pool.past_warmest)
        return chunk;
    pool.swaps_earned--;
    uint16_t given = pool.free_chunks[pool.coldest++ % CHUNKS];
    pool.free_chunks[pool.past_warmest++ % CHUNKS] = chunk;
    return given;
}

void rcoll_chunk_return(uint16_t chunk, bool swapped)
{
    pool.free_chunks[(swapped ? --pool.coldest : pool.past_warmest++) % CHUNKS] = chunk;
}
