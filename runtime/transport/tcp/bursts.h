/* Decides when short non-blocking sends are held back, so that several share a packet.
 *
 * A packet costs the kernel several microseconds, however short it is. So when a program starts several
 * sends to one peer, only the first goes at once, and the others go together at the next poll. That pays if
 * the program waits for them next. If it computes instead, they are late until the progress thread takes them
 * up. So each time that this happens, many more sends go at once before holding is tried again. */
#pragma once

#include "runtime/base/clock.h"
#include "runtime/base/numbers.h"

#include <stdbool.h>

#define RCOLL_LONGEST_HOLD (50 * RCOLL_MICROSECOND)
enum { RCOLL_PAUSE_GROWTH = 16, RCOLL_PAUSE_DECAY = 64, RCOLL_LONGEST_PAUSE = 1 << 16 };

struct rcoll_bursts {
    int64_t first_held_at, last_held_at; /* 0 while nothing is held */
    size_t pause, pause_left;            /* in sends that could have been held */
};

/* For a send that follows another to the same peer, with no poll in between. */
static inline bool rcoll_burst_holds(struct rcoll_bursts *bursts, int64_t now)
{
    if (bursts->pause_left > 0) {
        bursts->pause_left--;
        return false;
    }
    if (!bursts->first_held_at)
        bursts->first_held_at = now;
    else if (now - bursts->first_held_at > RCOLL_LONGEST_HOLD)
        return false;
    bursts->last_held_at = now;
    return true;
}

/* Call when the sends that were held are written. */
static inline void rcoll_burst_ends(struct rcoll_bursts *bursts, int64_t now)
{
    if (now - bursts->last_held_at > RCOLL_LONGEST_HOLD)
        bursts->pause_left = bursts->pause =
            rcoll_min(RCOLL_PAUSE_GROWTH * (bursts->pause + 1), RCOLL_LONGEST_PAUSE);
    else
        bursts->pause -= rcoll_divide_up(bursts->pause, RCOLL_PAUSE_DECAY);
    bursts->first_held_at = bursts->last_held_at = 0;
}
