#include "runtime/memory/watch.h"

#include "runtime/base/array.h"
#include "runtime/base/clock.h"
#include "runtime/base/numbers.h"
#include "runtime/memory/events.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* An event is outstanding for two context switches. Past this wait, staging is the quicker way. */
#define PATIENCE (2 * RCOLL_MILLISECOND)

enum { REFUSALS_KEPT = 64, USES_OF_A_REFUSAL = 64, WATCHES_PER_COUNT = 256 };

static struct watcher {
    int fd;
    pid_t owner;
    void (*forget)(struct rcoll_range range);
    /* Mappings that cannot be watched. No event says when one goes, so an entry expires with use. */
    struct refusal {
        struct rcoll_range range;
        unsigned uses_left;
    } refusals[REFUSALS_KEPT];
    size_t next_refusal;
    size_t watches;
    bool mappings_are_scarce;
} watcher;

/* ---- Asking the kernel ---- */

/* UFFDIO_CONTINUE is meant for shared memory, and does nothing to anonymous memory. But the way that it fails
 * answers two questions in one call, whatever the length (mfill_atomic, in Linux's mm/userfaultfd.c):
 *   EAGAIN  An event is outstanding. An unmapping is reported after the fact, when another thread may already
 *           have been given the same addresses.
 *   ENOENT  The range does not lie in one watched mapping. shmat(SHM_REMAP) replaces memory with no event.
 *   EINVAL  It does, and that mapping is anonymous. */
static int probe(struct rcoll_range range)
{
    struct uffdio_continue request = {.range = {range.start, range.end - range.start},
                                      .mode = UFFDIO_CONTINUE_MODE_DONTWAKE};
    return ioctl(watcher.fd, UFFDIO_CONTINUE, &request) == 0 ? 0 : errno;
}

static enum rcoll_watch_result ask(struct rcoll_range range)
{
    for (int64_t deadline = 0;; sched_yield()) {
        int answer = probe(range);
        if (answer != EAGAIN && rcoll_events_are_recorded())
            return answer == EINVAL ? RCOLL_WATCHED : RCOLL_UNWATCHED;
        if (deadline == 0)
            deadline = rcoll_now() + PATIENCE;
        else if (rcoll_now() > deadline)
            return RCOLL_CHANGING;
    }
}

/* This changes nothing if we watch the range already, and fails if another userfaultfd does. */
static bool claim(struct rcoll_range range)
{
    struct uffdio_register request = {.range = {range.start, range.end - range.start},
                                      .mode = UFFDIO_REGISTER_MODE_WP};
    return ioctl(watcher.fd, UFFDIO_REGISTER, &request) == 0;
}

static struct rcoll_range intersection(struct rcoll_range a, struct rcoll_range b)
{
    return (struct rcoll_range){rcoll_max(a.start, b.start), rcoll_min(a.end, b.end)};
}

enum rcoll_watch_result rcoll_watch_confirm(const struct rcoll_watched *watched, struct rcoll_range part)
{
    for (size_t i = 0; i < watched->boundary_count && watched->boundaries[i] < part.end; i++) {
        if (watched->boundaries[i] <= part.start)
            continue;
        enum rcoll_watch_result result = ask((struct rcoll_range){part.start, watched->boundaries[i]});
        if (result != RCOLL_WATCHED)
            return result;
        part.start = watched->boundaries[i];
    }
    return ask(part);
}

/* ---- Watching ---- */

static enum rcoll_watch_result refuse(struct rcoll_range range)
{
    watcher.refusals[watcher.next_refusal++ % REFUSALS_KEPT] = (struct refusal){range, USES_OF_A_REFUSAL};
    return RCOLL_UNWATCHED;
}

static bool was_refused(struct rcoll_range range)
{
    for (struct refusal *refusal = watcher.refusals; refusal < watcher.refusals + REFUSALS_KEPT; refusal++)
        if (refusal->uses_left > 0 && rcoll_ranges_overlap(refusal->range, range)) {
            refusal->uses_left--;
            return true;
        }
    return false;
}

/* The kernel does not merge a new mapping with a watched neighbour, so watching adds to their number. The
 * program's own mmap must not fail for that. */
static bool may_watch_another(void)
{
    if (++watcher.watches % WATCHES_PER_COUNT == 0)
        watcher.mappings_are_scarce = rcoll_mappings_are_scarce();
    return !watcher.mappings_are_scarce;
}

/* Other threads may be changing the mapping, except for `part`, which the transfer uses. */
static enum rcoll_watch_result watch_mapping(const struct rcoll_mapping *mapping, struct rcoll_range part)
{
    if (!mapping->private_anonymous)
        return refuse(mapping->range);
    enum rcoll_watch_result result = ask(part);
    if (result == RCOLL_CHANGING)
        return result;
    if (result == RCOLL_WATCHED)
        return claim(part) ? RCOLL_WATCHED : refuse(mapping->range);
    if (!may_watch_another())
        return refuse(part);
    /* Even a claim that fails may have covered some of the range. */
    watcher.forget(mapping->range);
    return claim(mapping->range) ? RCOLL_WATCHED : refuse(part);
}

static enum rcoll_watch_result watch_mappings(FILE *list, struct rcoll_watched *watched)
{
    struct rcoll_range left = watched->range;
    for (struct rcoll_mapping mapping; rcoll_mappings_next(list, &mapping);) {
        if (mapping.range.end <= left.start)
            continue;
        if (mapping.range.start > left.start)
            break;
        enum rcoll_watch_result result = watch_mapping(&mapping, intersection(mapping.range, left));
        if (result != RCOLL_WATCHED || mapping.range.end >= left.end)
            return result;
        if (!RCOLL_GROW(watched->boundaries, watched->boundary_count))
            break;
        watched->boundaries[watched->boundary_count++] = left.start = mapping.range.end;
    }
    return RCOLL_UNWATCHED;
}

enum rcoll_watch_result rcoll_watch(struct rcoll_watched *watched)
{
    enum rcoll_watch_result result = ask(watched->range);
    if (result == RCOLL_WATCHED)
        return claim(watched->range) ? RCOLL_WATCHED : RCOLL_UNWATCHED;
    if (result == RCOLL_CHANGING || was_refused(watched->range))
        return result;
    FILE *list = rcoll_mappings_open();
    if (!list)
        return refuse(watched->range);
    result = watch_mappings(list, watched);
    fclose(list);
    return result;
}

/* ---- Starting and stopping ---- */

/* A mapping can have only one userfaultfd, so ours would make the program's calls fail. */
static bool program_has_userfaultfd(void)
{
    static const char name[] = "anon_inode:[userfaultfd]";
    DIR *descriptors = opendir("/proc/thread-self/fd");
    if (!descriptors)
        return false;
    bool found = false;
    for (const struct dirent *entry; !found && (entry = readdir(descriptors));) {
        char target[sizeof name + 1] = "";
        found = readlinkat(dirfd(descriptors), entry->d_name, target, sizeof name) > 0 &&
                strcmp(target, name) == 0;
    }
    closedir(descriptors);
    return found;
}

/* No manual promises the answers that `probe` relies on, so they are tried on a page of our own. */
static bool probe_works(void)
{
    size_t bytes = (size_t)sysconf(_SC_PAGESIZE);
    void *page = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED)
        return false;
    struct rcoll_range range = {(uintptr_t)page, (uintptr_t)page + bytes};
    bool works = probe(range) == ENOENT && claim(range) && probe(range) == EINVAL;
    /* There is no reader yet, so unmapping a watched page would never return. */
    if (ioctl(watcher.fd, UFFDIO_UNREGISTER, &(struct uffdio_range){range.start, bytes}) == 0)
        munmap(page, bytes);
    return works;
}

static const char *explain(const char *what)
{
    static char text[128];
    snprintf(text, sizeof text, "%s: %m", what);
    return text;
}

const char *rcoll_watch_start(void (*forget)(struct rcoll_range range))
{
    if (program_has_userfaultfd())
        return "the program has a userfaultfd of its own";
    int fd = (int)syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK | UFFD_USER_MODE_ONLY);
    if (fd < 0)
        return explain("the userfaultfd call was refused");
    watcher = (struct watcher){.fd = fd, .owner = getpid(), .forget = forget};

    /* The last feature is asked for only as a mark of Linux 5.19. Before that, a write to a pinned page that
     * had been read-only for a while, as by mprotect, could move the program to a copy, with no event. */
    struct uffdio_api api = {.api = UFFD_API,
                             .features = UFFD_FEATURE_EVENT_UNMAP | UFFD_FEATURE_EVENT_REMOVE |
                                         UFFD_FEATURE_EVENT_REMAP | UFFD_FEATURE_WP_HUGETLBFS_SHMEM};
    const char *refusal = NULL;
    if (ioctl(fd, UFFDIO_API, &api) != 0 || !probe_works())
        refusal = "the kernel lacks the write-protect userfaultfd of Linux 5.19";
    else if (!rcoll_events_start(fd))
        refusal = explain("no thread could be started to watch memory");
    if (refusal)
        close(fd);
    return refusal;
}

/* Closing the descriptor is not enough. A forked child may hold a copy, and the program's next munmap would
 * then wait for a reader that has gone. Returns whether any mapping may still have been ours. */
static bool release_mappings(void)
{
    FILE *list = rcoll_mappings_open();
    if (!list)
        return false;
    bool any = false;
    for (struct rcoll_mapping mapping; rcoll_mappings_next(list, &mapping);) {
        struct uffdio_range range = {mapping.range.start, mapping.range.end - mapping.range.start};
        /* The claim keeps us from ending another userfaultfd's watch, which some kernels would allow. */
        if (mapping.private_anonymous && ask(mapping.range) != RCOLL_UNWATCHED && claim(mapping.range))
            any |= ioctl(watcher.fd, UFFDIO_UNREGISTER, &range) == 0;
    }
    fclose(list);
    return any;
}

void rcoll_watch_stop(void)
{
    enum { MOST_PASSES = 8 };
    /* In a child, the descriptor still acts on the parent's memory. */
    bool forked = getpid() != watcher.owner;
    /* Another thread may move a watched mapping to where the list has been read already. */
    for (int pass = 0; !forked && pass < MOST_PASSES; pass++)
        if (!release_mappings())
            break;
    rcoll_events_stop(forked);
    close(watcher.fd);
}
