#include "runtime/transport/shm/chunks.h"

enum { CHUNKS = 64, MOST_TRADES_AHEAD = 16 };

static size_t pools_offset, total;
static uint16_t free_chunks[CHUNKS]; /* a ring, from the coldest to the warmest */
static unsigned coldest, past_warmest;
static int trades_earned; /* by sending, so that a one-way flow keeps to a few chunks */

void rcoll_chunks_reserve(void)
{
    size_t each = rcoll_min(CHUNKS, UINT16_MAX / (size_t)rcoll_segment.seats);
    total = each * (size_t)rcoll_segment.seats;
    pools_offset = rcoll_segment_reserve(total * RCOLL_CHUNK_BYTES);
    for (coldest = past_warmest = 0; past_warmest < each; past_warmest++)
        free_chunks[past_warmest] = (uint16_t)((size_t)(rcoll_segment.seat + 1) * each - past_warmest);
}

char *rcoll_chunk_data(uint16_t chunk)
{
    /* The number may come from another process, so it is forced into range. */
    return rcoll_segment.base + pools_offset + (rcoll_min(chunk, total) - 1) * RCOLL_CHUNK_BYTES;
}

unsigned rcoll_chunks_free(void)
{
    return past_warmest - coldest;
}

uint16_t rcoll_chunk_take(void)
{
    trades_earned += trades_earned < MOST_TRADES_AHEAD;
    return free_chunks[--past_warmest % CHUNKS];
}

uint16_t rcoll_chunk_trade(uint16_t chunk)
{
    if (trades_earned == 0 || coldest == past_warmest)
        return chunk;
    trades_earned--;
    uint16_t given = free_chunks[coldest++ % CHUNKS];
    free_chunks[past_warmest++ % CHUNKS] = chunk;
    return given;
}

void rcoll_chunk_return(uint16_t chunk, bool traded)
{
    free_chunks[(traded ? --coldest : past_warmest++) % CHUNKS] = chunk;
}
