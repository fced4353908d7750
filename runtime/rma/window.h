/* A window is memory and signals on each rank of a communicator, which the other ranks put into with no
 * receive.
 *
 * A put takes the first of three routes that serves: a copy, where the target's memory is mapped here; an
 * RDMA write, where the target has given a key; and otherwise active messages. A rank that connects only
 * after the window was made gets its key in answer to its first put. Making and freeing a window are
 * collective, so they are in api/native/windows.c. Everything here expects the library's lock to be held.
 */
#pragma once

#include "runtime/comm/comm.h"
#include "runtime/message/progress.h"
#include "runtime/status/trace.h"

#include <stdatomic.h>

/* Each has a cache line, since different ranks add to different signals. */
struct rcoll_signal {
    _Alignas(64) _Atomic uint64_t count;
};

enum { RCOLL_NO_SIGNAL = -1 };

/* What a rank tells another about its part of a window. */
struct rcoll_window_descriptor {
    uint64_t context; /* an id for the window's own context; rank 0's is used */
    uint64_t bytes, signals;
    uint64_t heap_offset;        /* in the host's shared heap, or 0 */
    uint64_t address;            /* for RDMA writes, or 0 */
    uint32_t first_notification; /* the immediate data for signal 0; or 0, if signals must come as messages */
    struct rcoll_key key;
};

/* A rank's part of a window, as this rank sees it. */
struct rcoll_target {
    struct rcoll_window_descriptor descriptor;
    rcoll_window *window;
    int peer;
    char *memory; /* these two are NULL unless it is mapped here */
    struct rcoll_signal *signals;

    size_t fragments;     /* of puts and flushes, that its transport still has */
    bool written, posted; /* there have been writes, or messages, since the last flush began */
    bool notified;        /* some write has carried a notification */
    uint64_t flushes_sent, flushes_answered;

    struct rcoll_sink sink; /* for the put that is arriving from it as a message */
    int32_t arriving_signal;
    bool key_offered; /* since the window was made */
};

struct rcoll_window {
    rcoll_comm *comm; /* its own */
    struct rcoll_list link;
    struct rcoll_target *mine;
    struct rcoll_region *region;
    uint32_t first_notification;
    size_t fragments;
    struct rcoll_target targets[]; /* by rank */
};

/* ---- window.c: a window's memory ---- */

extern struct rcoll_list rcoll_windows;

void rcoll_windows_open(void);
/* For finalize: the first before the peers are closed, and the second after. */
void rcoll_windows_drain(void);
void rcoll_windows_close(void);

/* The steps of making one, in order. NULL if memory ran out. */
rcoll_window *rcoll_window_new(const rcoll_comm *comm);
int rcoll_window_make_own_part(rcoll_window *window, size_t bytes, int signals);
struct rcoll_window_descriptor rcoll_window_describe_for(const rcoll_window *window, int peer);
int rcoll_window_attach(struct rcoll_target *target, const struct rcoll_window_descriptor *descriptor);
void rcoll_window_destroy(rcoll_window *window);

/* ---- put.c: the origin's side ---- */

int rcoll_window_put(rcoll_window *window, const void *data, size_t bytes, int to, size_t offset, int signal,
                     bool blocking);
/* Flushes the ranks from `first` up to, but not including, `end`. */
int rcoll_window_flush(rcoll_window *window, int first, int end);
/* Waits until the transports have done with the data of every put. */
void rcoll_window_drain(rcoll_window *window);
void rcoll_puts_open(void);
void rcoll_puts_close(void);

/* ---- target.c: the target's side ---- */

void rcoll_targets_open(void);
/* These give the signal's count, and return an error only if that is below `at_least`. */
int rcoll_window_await_signal(rcoll_window *window, int signal, uint64_t at_least, uint64_t *count);
int rcoll_window_test_signal(rcoll_window *window, int signal, uint64_t at_least, uint64_t *count);

static inline void rcoll_signal_add(struct rcoll_signal *signal)
{
    /* Release: whoever sees the count sees the data before it. */
    atomic_fetch_add_explicit(&signal->count, 1, memory_order_release);
}
