#include "launcher/agent/records.h"

#include "launcher/common/deadline.h"
#include "runtime/base/clock.h"
#include "runtime/base/error.h"
#include "runtime/base/numbers.h"
#include "runtime/status/record.h"

#include <stdlib.h>
#include <unistd.h>

enum { WATCH_MS = 500 };
/* A rank that times out by itself gives a better message, so the agent waits this much longer. */
#define INIT_MARGIN (4 * RCOLL_SECOND)

static struct deadline *watch_timer;

int rcoll_records_add(struct rank *rank, struct strings *environment)
{
    rank->record = rcoll_record_create(rank->number, rcoll_agent.job.traced);
    if (rank->record < 0 && rcoll_agent.job.traced)
        return RCOLL_ERR_SYSTEM;
    char *assignment = rcoll_format(RCOLL_RECORD_VARIABLE "=/proc/%d/fd/%d", (int)getpid(), rank->record);
    rcoll_strings_assign(environment, assignment);
    free(assignment);
    return RCOLL_OK;
}

static int init_count(const struct rank *rank)
{
    /* The load is atomic for the sake of the other bits. Only the PMIx thread changes the count. */
    return rank->flags / ENDED_INIT_COUNT;
}

/* Resets a record that the script's previous program left as finalized. Otherwise a program that uses PMIx
 * without rcoll would seem to have finalized too. An rcoll program changes the phase before it connects. */
static bool forget_finalize(const struct rank *rank)
{
    struct rcoll_record record;
    uint32_t phase = RCOLL_BEFORE_INIT;
    return rcoll_record_read(rank->record, rank->number, &record) && record.phase == RCOLL_FINALIZED &&
           pwrite(rank->record, &phase, sizeof phase, offsetof(struct rcoll_record, phase)) == sizeof phase;
}

/* A failure is harmless: the rank then goes ahead without waiting, as it does under other launchers. */
static bool write_program(const struct rank *rank, bool early)
{
    struct rcoll_program program = {(uint32_t)init_count(rank) - 1, early};
    return pwrite(rank->record, &program, sizeof program, offsetof(struct rcoll_record, program)) ==
           sizeof program;
}

void rcoll_records_start_next_program(const struct rank *rank)
{
    forget_finalize(rank);
    const struct rank *end = rcoll_agent.ranks + rcoll_agent.rank_count;
    for (const struct rank *other = rcoll_agent.ranks; other < end; other++)
        if (init_count(other) < init_count(rank)) {
            write_program(rank, true);
            return;
        }
    for (const struct rank *other = rcoll_agent.ranks; other < end; other++)
        if (init_count(other) == init_count(rank))
            write_program(other, false);
}

/* How long the rank has been in its wait, leaving out any time for which the job was suspended. A wait shows
 * in the record within about a second, so if it is older when first seen, the job was suspended meanwhile. */
static int64_t time_waited(struct rank *rank, const struct rcoll_record *record)
{
    int64_t now = rcoll_deadline_clock();
    if (record->wait.since != rank->wait.since) {
        int64_t unseen = rcoll_now() - record->wait.since;
        rank->wait.since = record->wait.since;
        rank->wait.began = now - (unseen < RCOLL_SECOND ? unseen : RCOLL_SECOND);
        rank->wait.reported = false;
    }
    return now - rank->wait.began;
}

static bool is_newly_stalled(struct rank *rank, struct rcoll_record *record, int64_t waited)
{
    if (!record->stall_after || waited < record->stall_after || rank->wait.reported)
        return false;
    rcoll_record_assess(record);
    rank->wait.reported = record->waited != 0;
    return rank->wait.reported;
}

/* A rank that stops in its handshake blocks the PMIx server, and so holds other ranks in PMIx calls
 * that have no timeout. */
static void check_init(const struct rank *rank, struct rcoll_record *record, int64_t waited)
{
    if (!record->timeout || record->phase != RCOLL_IN_INIT || waited < 2 * record->timeout + INIT_MARGIN)
        return;
    rcoll_record_assess(record);
    if (record->condition != RCOLL_STOPPED)
        return;
    char *reason = rcoll_format("rank %d timed out in init (RCOLL_TIMEOUT): it is stopped", rank->number);
    rcoll_agent_report_failure(STATUS_FAILED, reason);
    free(reason);
}

static void on_watch(void *context)
{
    if (rcoll_agent.stopping)
        return;
    size_t longest = 0;
    for (struct rank *rank = rcoll_agent.ranks; rank < rcoll_agent.ranks + rcoll_agent.rank_count; rank++) {
        struct rcoll_record record;
        if (!rank->pid || !rcoll_record_read(rank->record, rank->number, &record) || !record.wait.since)
            continue;
        int64_t waited = time_waited(rank, &record);
        if (is_newly_stalled(rank, &record, waited))
            longest = rcoll_max(longest, (size_t)record.waited);
        check_init(rank, &record, waited);
    }
    int32_t milliseconds = (int32_t)rcoll_min(longest / RCOLL_MILLISECOND, INT32_MAX);
    if (longest)
        rcoll_channel_send(&rcoll_agent.front, (struct message){MESSAGE_STALL, .detail = milliseconds});
    rcoll_deadline_set(watch_timer, WATCH_MS);
}

void rcoll_records_watch(void)
{
    watch_timer = rcoll_deadline_new(rcoll_agent.loop, on_watch, NULL);
    rcoll_deadline_set(watch_timer, WATCH_MS);
}

pid_t rcoll_records_program(const struct rank *rank)
{
    struct rcoll_record record;
    if (!rcoll_record_read(rank->record, rank->number, &record) || record.phase == RCOLL_FINALIZED)
        return 0;
    return record.pid;
}

void rcoll_records_send(void)
{
    for (const struct rank *rank = rcoll_agent.ranks; rank < rcoll_agent.ranks + rcoll_agent.rank_count;
         rank++) {
        struct rcoll_record record;
        if (!rcoll_record_read(rank->record, rank->number, &record))
            record = (struct rcoll_record){0};
        /* The process that called init may be a child of the one that was started. */
        record.pid = record.pid ? record.pid : rank->pid;
        rcoll_record_assess(&record);
        rcoll_channel_send(
            &rcoll_agent.front,
            (struct message){MESSAGE_RECORD, rank->number, .data = (char *)&record, .length = sizeof record});
    }
}

static void send_trace(const struct rank *rank)
{
    struct rcoll_trace head;
    if (pread(rank->record, &head, sizeof head, sizeof(struct rcoll_record)) != sizeof head)
        return;
    size_t length = sizeof head + rcoll_min(head.count, RCOLL_TRACE_EVENTS) * sizeof *head.events;
    char *trace = rcoll_zeroed(length, 1);
    if (pread(rank->record, trace, length, sizeof(struct rcoll_record)) == (ssize_t)length)
        rcoll_channel_send(&rcoll_agent.front,
                           (struct message){MESSAGE_TRACE, rank->number, .data = trace, .length = length});
    free(trace);
}

int rcoll_records_close(const struct rank *rank, int flags)
{
    struct rcoll_record record;
    send_trace(rank);
    if (!rcoll_record_read(rank->record, rank->number, &record))
        return flags;
    /* PMIx_Finalize waits only two seconds for the server, which on a busy host may not have heard yet. */
    if (record.phase == RCOLL_FINALIZED)
        flags &= ~ENDED_UNFINALIZED;
    if (record.phase >= RCOLL_INITIALIZED)
        flags |= ENDED_AFTER_INIT;
    return flags | (record.saw_peer_fail ? ENDED_SAW_PEER_FAIL : 0);
}
