#include "runtime/status/record.h"

#include "runtime/base/clock.h"
#include "runtime/base/error.h"
#include "runtime/base/proc.h"
#include "runtime/base/rlimits.h"
#include "runtime/base/settings.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define TRACE_BYTES (sizeof(struct rcoll_trace) + RCOLL_TRACE_EVENTS * sizeof(struct rcoll_event))
#define POLLING_EXPIRES_AFTER (2 * RCOLL_SECOND)

static struct own_record {
    int file;
    size_t mapped_bytes;
} own = {.file = -1};

/* Stands in for the mapped record before init, after finalize, and if there is no file. */
static struct rcoll_record private_record;

struct rcoll_record *rcoll_record = &private_record;
struct rcoll_trace *rcoll_trace;
bool rcoll_launcher_watches;

int rcoll_record_create(int rank, bool with_trace)
{
    struct rcoll_record blank = {.version = RCOLL_RECORD_VERSION, .rank = rank};
    size_t bytes = sizeof blank + (with_trace ? TRACE_BYTES : 0);
    if (rcoll_check_file_limit(bytes, bytes, with_trace ? "its trace" : "its status record") < 0)
        return -1;
    int file = memfd_create("rcoll-record", MFD_CLOEXEC);
    if (file >= 0 && ftruncate(file, (off_t)bytes) == 0 && write(file, &blank, sizeof blank) == sizeof blank)
        return file;
    rcoll_fail(RCOLL_ERR_SYSTEM, "cannot create a rank's status record: %m");
    if (file >= 0)
        close(file);
    return -1;
}

bool rcoll_record_read(int file, int rank, struct rcoll_record *copy)
{
    return pread(file, copy, sizeof *copy, 0) == sizeof *copy && copy->version == RCOLL_RECORD_VERSION &&
           copy->rank == rank;
}

/* In another pid namespace the path may lead anywhere, so only a record's file is ever opened. */
static int open_record(const char *path, int access, int rank, struct rcoll_record *copy)
{
    static const char name[] = "/memfd:rcoll-record";
    char target[sizeof name - 1];
    if (readlink(path, target, sizeof target) != sizeof target || memcmp(target, name, sizeof target) != 0)
        return -1;
    int file = open(path, access | O_CLOEXEC);
    if (file < 0 || rcoll_record_read(file, rank, copy))
        return file;
    close(file);
    return -1;
}

bool rcoll_record_read_from(int pid, int file, int rank, struct rcoll_record *copy)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", pid, file);
    int opened = open_record(path, O_RDONLY, rank, copy);
    if (opened >= 0)
        close(opened);
    return opened >= 0;
}

int rcoll_record_open(int rank, bool launched)
{
    /* A program that a rank has started inherits the variable, but must not write to the rank's record. */
    const char *path = launched ? getenv(RCOLL_RECORD_VARIABLE) : NULL;
    if (path)
        own.file = open_record(path, O_RDWR, rank, &private_record);
    bool from_launcher = own.file >= 0;
    if (!from_launcher)
        own.file = rcoll_record_create(rank, false);

    own.mapped_bytes = own.file < 0 ? 0 : (size_t)lseek(own.file, 0, SEEK_END);
    if (own.mapped_bytes > sizeof *rcoll_record &&
        rcoll_check_address_limit(own.mapped_bytes, "its trace") < 0) {
        rcoll_notice("rank %d keeps no trace: %s", rank, rcoll_error_message());
        own.mapped_bytes = sizeof *rcoll_record;
    }
    void *mapping = mmap(NULL, own.mapped_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, own.file, 0);
    if (mapping != MAP_FAILED) {
        rcoll_record = mapping;
        rcoll_launcher_watches = from_launcher;
        if (own.mapped_bytes == sizeof *rcoll_record + TRACE_BYTES)
            rcoll_trace = (struct rcoll_trace *)(rcoll_record + 1);
    }
    struct rcoll_call_record init = {.kind = RCOLL_CALL_INIT};
    *rcoll_record =
        (struct rcoll_record){.version = RCOLL_RECORD_VERSION,
                              .rank = rank,
                              .pid = getpid(),
                              .phase = RCOLL_IN_INIT,
                              .timeout = rcoll_settings.timeout,
                              .stall_after = rcoll_settings.quiet ? 0 : rcoll_settings.stall_after,
                              .last = init,
                              .wait = {.call = init, .since = rcoll_now(), .peer = RCOLL_NOBODY}};
    return own.file;
}

void rcoll_record_close(void)
{
    rcoll_record->phase = RCOLL_FINALIZED;
    rcoll_record->wait.since = 0;
    if (rcoll_record != &private_record)
        munmap(rcoll_record, own.mapped_bytes);
    if (own.file >= 0)
        close(own.file);
    rcoll_record = &private_record;
    rcoll_trace = NULL;
    rcoll_launcher_watches = false;
    own = (struct own_record){.file = -1};
}

static enum rcoll_condition condition_of(int pid)
{
    char state = rcoll_read_proc_stat(pid).state;
    if (!state || state == 'Z')
        return RCOLL_ENDED;
    return state == 'T' || state == 't' ? RCOLL_STOPPED : RCOLL_ALIVE;
}

void rcoll_record_assess(struct rcoll_record *copy)
{
    int64_t now = rcoll_now();
    bool expired = copy->wait.polling && (copy->wait.polled_calls != copy->calls ||
                                          now - copy->wait.polled_at > POLLING_EXPIRES_AFTER);
    copy->condition = condition_of(copy->pid);
    copy->waited =
        copy->wait.since && !expired && copy->condition == RCOLL_ALIVE ? now - copy->wait.since : 0;
}
