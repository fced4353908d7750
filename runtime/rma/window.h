/* A window is memory and signals on each rank of a communicator, which the others put into unasked.
 *
 * A put takes the first of three routes that serves: a copy into the target's memory where that is mapped
 * here, a transport's write where the target has given a key, and otherwise messages. */
#pragma once

#include "api/native/api.h"

#include <stdatomic.h>

/* Each has a cache line, since different ranks add to different signals. */
struct rcoll_signal {
    _Alignas(64) _Atomic uint64_t count;
};

/* What a rank tells another of its part. */
struct rcoll_window_descriptor {
    uint64_t context; /* rank 0's serves */
    uint64_t bytes, signals;
    uint64_t place;      /* in the host's heap, or 0 */
    uint64_t address;    /* for writes, or 0 */
    uint32_t first_bell; /* rings signal 0; or 0, if signals must come as messages */
    struct rcoll_key key;
};

/* A rank's part of a window, as this one sees it. */
struct rcoll_target {
    struct rcoll_window_descriptor card;
    rcoll_window *window;
    int peer;
    char *memory; /* these two are NULL unless it is mapped here */
    struct rcoll_signal *signals;

    size_t parcels;        /* that its transport still has */
    bool written, posted;  /* writes and messages since the last flush began */
    bool rung;             /* ever */
    uint64_t asked, heard; /* flushes of messages, and their answers */

    struct rcoll_sink sink; /* for the message that is arriving from it */
    int32_t arriving_signal;
};

struct rcoll_window {
    rcoll_comm *comm; /* its own */
    struct rcoll_list link;
    struct rcoll_target *mine;
    struct rcoll_region *region;
    uint32_t first_bell;
    size_t parcels;
    struct rcoll_target targets[]; /* by rank */
};

enum { RCOLL_NO_SIGNAL = -1 };

/* window.c */
extern struct rcoll_list rcoll_windows;
/* For finalize: the first before the peers are closed, the second after. */
void rcoll_windows_drain(void);
void rcoll_windows_close(void);

/* put.c. These expect the lock to be held. */
int rcoll_window_flush_ranks(rcoll_window *window, int first, int end);
/* Waits until the transports have done with the data of every put. */
void rcoll_window_drain(rcoll_window *window);
void rcoll_free_spare_parcels(void);

/* arrive.c */
void rcoll_windows_listen(void);
enum rcoll_flush_step { RCOLL_FLUSH_ASK, RCOLL_FLUSH_ANSWER };

static inline void rcoll_signal_add(struct rcoll_signal *signal)
{
    /* Release: whoever sees the count sees the data before it. */
    atomic_fetch_add_explicit(&signal->count, 1, memory_order_release);
}

int rcoll_check_signal(const struct rcoll_target *target, int signal);

static inline int rcoll_window_outcome(rcoll_window *window)
{
    return window->comm->context.revoked ? rcoll_comm_error(window->comm) : RCOLL_OK;
}
