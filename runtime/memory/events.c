#include "runtime/memory/events.h"

#include "runtime/base/numbers.h"
#include "runtime/base/threads.h"

#include <errno.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

static struct {
    int userfaultfd, stop;
    pthread_t thread;
    sem_t started;
    atomic_bool reading, overflowed;
    atomic_size_t recorded, taken; /* counts of ranges */
    struct rcoll_range ring[RCOLL_EVENT_RING];
} events;

static void record(uintptr_t start, uintptr_t end)
{
    /* Relaxed: only this thread writes it. */
    size_t recorded = atomic_load_explicit(&events.recorded, memory_order_relaxed);
    /* Acquire: a slot is reused only after rcoll_events_next has read it. */
    if (recorded - atomic_load_explicit(&events.taken, memory_order_acquire) == RCOLL_EVENT_RING) {
        /* Relaxed: it guards no data, and the end of `reading` publishes it. */
        atomic_store_explicit(&events.overflowed, true, memory_order_relaxed);
        return;
    }
    events.ring[recorded % RCOLL_EVENT_RING] = (struct rcoll_range){start, end};
    /* Release: publishes the slot. */
    atomic_store_explicit(&events.recorded, recorded + 1, memory_order_release);
}

static void read_event(void)
{
    struct uffd_msg message;
    if (read(events.userfaultfd, &message, sizeof message) != sizeof message)
        return;
    if (message.event == UFFD_EVENT_REMAP) {
        record(message.arg.remap.from, message.arg.remap.from + message.arg.remap.len);
        record(message.arg.remap.to, message.arg.remap.to + message.arg.remap.len);
    } else {
        record(message.arg.remove.start, message.arg.remove.end);
    }
}

static void *run_reader(void *unused)
{
    struct pollfd waits[] = {{events.userfaultfd, POLLIN, 0}, {events.stop, POLLIN, 0}};
    sem_post(&events.started);
    for (;;) {
        if (poll(waits, RCOLL_LENGTH(waits), -1) <= 0)
            continue;
        /* Either it is time to stop, or the program has closed the descriptors. */
        if (!(waits[0].revents & POLLIN))
            return unused;
        /* The read lets the thread that changed the memory go on. Sequentially consistent: whoever learns of
         * that, from the thread or from the kernel, must see this flag. */
        atomic_store(&events.reading, true);
        read_event();
        /* Release: pairs with rcoll_events_are_recorded. */
        atomic_store_explicit(&events.reading, false, memory_order_release);
    }
}

bool rcoll_events_start(int userfaultfd)
{
    events.userfaultfd = userfaultfd;
    events.stop = eventfd(0, EFD_CLOEXEC);
    if (events.stop < 0)
        return false;
    sem_init(&events.started, 0, 0);
    int error = rcoll_create_thread(&events.thread, true, run_reader, NULL);
    if (error != 0) {
        close(events.stop);
        errno = error;
        return false;
    }
    pthread_setname_np(events.thread, "rcoll-memory");
    /* A thread may allocate while it starts, as under a sanitizer. So nothing is watched until it runs. */
    while (sem_wait(&events.started) != 0)
        continue;
    return true;
}

void rcoll_events_stop(bool forked)
{
    if (!forked) {
        eventfd_write(events.stop, 1);
        pthread_join(events.thread, NULL);
    }
    close(events.stop);
}

bool rcoll_events_are_recorded(void)
{
    /* Sequentially consistent: pairs with both of the reader's stores. */
    return !atomic_load(&events.reading);
}

bool rcoll_events_next(struct rcoll_range *changed)
{
    /* Relaxed: it guards no data. This answer also covers an overflow between the load and the store. */
    if (atomic_load_explicit(&events.overflowed, memory_order_relaxed)) {
        atomic_store_explicit(&events.overflowed, false, memory_order_relaxed);
        *changed = (struct rcoll_range){0, UINTPTR_MAX};
        return true;
    }
    /* Relaxed: it is written only here, under the library's lock. */
    size_t taken = atomic_load_explicit(&events.taken, memory_order_relaxed);
    /* Acquire: pairs with the release in record. */
    if (taken == atomic_load_explicit(&events.recorded, memory_order_acquire))
        return false;
    *changed = events.ring[taken % RCOLL_EVENT_RING];
    /* Release: gives the slot back. */
    atomic_store_explicit(&events.taken, taken + 1, memory_order_release);
    return true;
}
