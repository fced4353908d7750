#include "runtime/status/snapshot.h"

#include "runtime/base/clock.h"
#include "runtime/status/text.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_LINES = 16, /* of each kind in a notice */
    FEW_LINES = 4,   /* of each kind in any report on a large job */
    MOST_RANGES = 8, /* in a large job's list of ranks */
    MOST_SCANS = 64, /* of the whole job, for the ranks that a call depends on */
};
enum mark { UNINVOLVED, INVOLVED, PRINTED };

static const struct rcoll_call_count *find_call_count(const struct rcoll_record *record, uint64_t context)
{
    for (const struct rcoll_call_count *call_count = record->comms;
         call_count < record->comms + RCOLL_RECORD_COMMS; call_count++)
        if (call_count->used && call_count->context == context)
            return call_count;
    return NULL;
}

static_assert(RCOLL_BEFORE_INIT < RCOLL_IN_INIT && RCOLL_INITIALIZED < RCOLL_IN_FINALIZE &&
                  RCOLL_IN_FINALIZE < RCOLL_FINALIZED,
              "phases are compared by their order");

/* Whether a call cannot end until the other rank does something. */
static bool depends_on(const struct rcoll_call_record *call, const struct rcoll_record *other)
{
    if (other->condition == RCOLL_NOT_QUERIED || other->condition == RCOLL_DEAD)
        return false;
    if (call->kind == RCOLL_CALL_INIT)
        return other->phase == RCOLL_BEFORE_INIT || other->phase == RCOLL_FINALIZED ||
               other->condition != RCOLL_ALIVE;
    if (call->kind == RCOLL_CALL_FINALIZE)
        return other->phase < RCOLL_IN_FINALIZE ||
               (other->phase == RCOLL_IN_FINALIZE && other->condition == RCOLL_STOPPED);
    const struct rcoll_call_count *call_count = find_call_count(other, call->context);
    bool member = call_count || call->context == RCOLL_WORLD_CONTEXT;
    if (call->kind != RCOLL_CALL_COLLECTIVE)
        return member && call->rank < 0;
    /* Numbers have 31 bits, and wrap. */
    return member && (!call_count || (int32_t)((call_count->calls - (uint32_t)call->number) << 1) < 0);
}

/* Ranks may give one communicator different names. */
static bool same_call(const struct rcoll_call_record *a, const struct rcoll_call_record *b)
{
    return memcmp(a, b, offsetof(struct rcoll_call_record, comm_name)) == 0;
}

/* A search for the ranks that some ranks wait for, and those that they wait for in turn. */
struct search {
    const struct rcoll_snapshot *snapshot;
    char *marks; /* by rank */
    int *queue;
    int count;
    const struct rcoll_call_record *scanned[MOST_SCANS];
    int scans;
    bool incomplete;
};

static void involve(struct search *search, int rank)
{
    if (rank < 0 || rank >= search->snapshot->size || search->marks[rank])
        return;
    search->marks[rank] = INVOLVED;
    search->queue[search->count++] = rank;
}

/* Many ranks usually wait in calls that depend on the same ranks, and one scan of the job serves them all. */
static bool needs_scan(struct search *search, const struct rcoll_call_record *call)
{
    bool collective = call->kind == RCOLL_CALL_COLLECTIVE;
    if (call->rank >= 0 && !collective && call->kind != RCOLL_CALL_INIT && call->kind != RCOLL_CALL_FINALIZE)
        return false;
    for (int i = 0; i < search->scans; i++) {
        const struct rcoll_call_record *earlier = search->scanned[i];
        if (earlier->kind == call->kind && earlier->context == call->context &&
            (!collective || earlier->number == call->number))
            return false;
    }
    if (search->scans == MOST_SCANS) {
        search->incomplete = true;
        return false;
    }
    search->scanned[search->scans++] = call;
    return true;
}

/* Marks as INVOLVED `waiter`, any rank that has waited `at_least`, and all that those depend on. The caller
 * frees the marks, which are NULL if memory ran out. */
static struct search find_involved(const struct rcoll_snapshot *snapshot, int waiter, int64_t at_least)
{
    struct search search = {.snapshot = snapshot, .queue = calloc((size_t)snapshot->size, sizeof(int))};
    search.marks = search.queue ? calloc((size_t)snapshot->size, 1) : NULL;
    for (int rank = 0; search.marks && rank < snapshot->size; rank++)
        if (rank == waiter || snapshot->records[rank].waited >= at_least)
            involve(&search, rank);
    for (int next = 0; next < search.count; next++) {
        const struct rcoll_record *record = &snapshot->records[search.queue[next]];
        if (!record->waited)
            continue;
        involve(&search, record->wait.peer);
        if (!needs_scan(&search, &record->wait.call))
            continue;
        for (int rank = 0; rank < snapshot->size; rank++)
            if (!search.marks[rank] && depends_on(&record->wait.call, &snapshot->records[rank]))
                involve(&search, rank);
    }
    free(search.queue);
    search.queue = NULL;
    return search;
}

int rcoll_snapshot_oldest(const struct rcoll_snapshot *snapshot)
{
    int oldest = 0;
    for (int rank = 1; rank < snapshot->size; rank++)
        if (snapshot->records[rank].waited > snapshot->records[oldest].waited)
            oldest = rank;
    return snapshot->records[oldest].waited > 0 ? oldest : RCOLL_NOBODY;
}

static void print_rank(const struct rcoll_snapshot *snapshot, int rank, FILE *stream)
{
    fprintf(stream, "rank %d on %s", rank, snapshot->host_of(rank));
    if (snapshot->records[rank].pid)
        fprintf(stream, " (pid %d)", snapshot->records[rank].pid);
}

static void print_activity(const struct rcoll_record *record, FILE *stream)
{
    if (record->condition == RCOLL_NO_REPLY || record->condition == RCOLL_NOT_QUERIED) {
        fputs(record->condition == RCOLL_NO_REPLY ? "does not answer, so it is outside rcoll or stopped"
                                                  : "may be waiting too, but was not asked",
              stream);
        return;
    }
    if (record->condition == RCOLL_DEAD) {
        fputs("has died", stream);
        return;
    }
    if (record->condition != RCOLL_ALIVE)
        fputs(record->condition == RCOLL_STOPPED ? "is stopped, and " : "has ended, and ", stream);
    if (record->phase == RCOLL_BEFORE_INIT)
        fputs("has not called init", stream);
    else
        fprintf(stream, "last called %s", rcoll_call_text(&record->last).text);
}

static void print_missing_rank(const struct rcoll_snapshot *snapshot, int rank, FILE *stream)
{
    print_rank(snapshot, rank, stream);
    fputs(" has not arrived: it ", stream);
    print_activity(&snapshot->records[rank], stream);
}

static const char *all_are_waiting(const struct search *search, const struct rcoll_call_record *call)
{
    bool incomplete = search->incomplete;
    bool all_finalize = call->kind == RCOLL_CALL_FINALIZE;
    for (int rank = 0; rank < search->snapshot->size; rank++) {
        const struct rcoll_record *record = &search->snapshot->records[rank];
        incomplete |= record->condition == RCOLL_NOT_QUERIED;
        if (search->marks && search->marks[rank])
            all_finalize &= record->wait.call.kind == RCOLL_CALL_FINALIZE;
    }
    if (call->kind == RCOLL_CALL_TASK || call->kind == RCOLL_CALL_PREADY)
        return "it needs no other rank for that";
    if (incomplete)
        return "every rank involved is waiting too, of those that were looked at";
    /* The program has no part in these waits. */
    if (call->kind == RCOLL_CALL_INIT)
        return "every rank has called init, so the launcher or the network is slow";
    if (all_finalize)
        return "every rank has called finalize, so the network or a host is slow";
    return "every rank involved is waiting too, which suggests a deadlock";
}

static bool waits_in(const struct rcoll_snapshot *snapshot, int rank, const struct rcoll_call_record *call)
{
    return rank < snapshot->size && snapshot->records[rank].waited &&
           same_call(&snapshot->records[rank].wait.call, call);
}

/* Prints a list such as "ranks 0-1,3". */
static void print_ranges(const struct rcoll_snapshot *snapshot, int first, int count, FILE *stream)
{
    const struct rcoll_call_record *call = &snapshot->records[first].wait.call;
    int most = snapshot->size > RCOLL_SMALL_JOB ? MOST_RANGES : count;
    for (int rank = first, ranges = 0; count > 0 && ranges < most; rank++) {
        if (!waits_in(snapshot, rank, call))
            continue;
        int start = rank;
        while (waits_in(snapshot, rank + 1, call))
            rank++;
        fprintf(stream, start == first ? "ranks %d" : ",%d", start);
        if (rank > start)
            fprintf(stream, "-%d", rank);
        count -= rank - start + 1;
        ranges++;
    }
    if (count > 0)
        fprintf(stream, " and %d more", count);
}

/* One line for all that wait in the same call as `first`, which is the lowest of them. */
static void print_waiters(const struct rcoll_snapshot *snapshot, int first, char *marks, FILE *stream)
{
    const struct rcoll_call_record *call = &snapshot->records[first].wait.call;
    int count = 0;
    for (int rank = first; rank < snapshot->size; rank++)
        if (waits_in(snapshot, rank, call)) {
            marks[rank] = PRINTED;
            count++;
        }
    fputs("  ", stream);
    if (count == 1)
        print_rank(snapshot, first, stream);
    else
        print_ranges(snapshot, first, count, stream);
    fprintf(stream, " %s in %s\n", count == 1 ? "waits" : "wait", rcoll_call_text(call).text);
}

static void print_stall(const struct rcoll_snapshot *snapshot, int oldest, int most_lines,
                        const struct search *search, FILE *stream)
{
    char *marks = search->marks;
    const struct rcoll_record *records = snapshot->records;
    fprintf(stream, "rank %d has waited %.1f s in %s\n", oldest,
            (double)records[oldest].waited / RCOLL_SECOND, rcoll_call_text(&records[oldest].wait.call).text);
    int missing = 0;
    for (int rank = 0; rank < snapshot->size; rank++) {
        if (marks[rank] != INVOLVED || records[rank].waited)
            continue;
        if (missing < most_lines) {
            fputs("  ", stream);
            print_missing_rank(snapshot, rank, stream);
            fputc('\n', stream);
        }
        missing++;
    }
    if (missing > most_lines)
        fprintf(stream, "  %d more ranks have not arrived\n", missing - most_lines);
    if (missing == 0)
        fprintf(stream, "  %s\n", all_are_waiting(search, &records[oldest].wait.call));

    int lines = 0;
    for (int rank = 0; rank < snapshot->size; rank++) {
        if (marks[rank] == PRINTED || !records[rank].waited)
            continue;
        if (lines < most_lines)
            print_waiters(snapshot, rank, marks, stream);
        lines++;
    }
    if (lines > most_lines)
        fprintf(stream, "  %d more ranks wait in other calls\n", lines - most_lines);
}

static void print_the_rest(const struct rcoll_snapshot *snapshot, int most_lines, const char *marks,
                           FILE *stream)
{
    int count = 0;
    for (int rank = 0; rank < snapshot->size; rank++) {
        if (marks[rank] != UNINVOLVED || snapshot->records[rank].waited || count++ >= most_lines)
            continue;
        fputs("  ", stream);
        print_rank(snapshot, rank, stream);
        fputc(' ', stream);
        print_activity(&snapshot->records[rank], stream);
        fputc('\n', stream);
    }
    if (count > most_lines)
        fprintf(stream, "  %d more ranks are not waiting\n", count - most_lines);
}

void rcoll_snapshot_print(const struct rcoll_snapshot *snapshot, bool everyone, FILE *stream)
{
    /* A rank that has only just begun to wait may be making progress, so only long waits are followed. */
    int oldest = rcoll_snapshot_oldest(snapshot);
    struct search search =
        find_involved(snapshot, oldest, oldest < 0 ? INT64_MAX : snapshot->records[oldest].waited / 2 + 1);
    if (!search.marks)
        return;
    int most_lines = everyone ? snapshot->size : MOST_LINES;
    if (snapshot->size > RCOLL_SMALL_JOB)
        most_lines = FEW_LINES;
    if (oldest < 0)
        fputs("no rank is waiting\n", stream);
    else
        print_stall(snapshot, oldest, most_lines, &search, stream);
    if (everyone)
        print_the_rest(snapshot, most_lines, search.marks, stream);
    free(search.marks);
}

void rcoll_snapshot_print_culprit(const struct rcoll_snapshot *snapshot, int waiter, FILE *stream)
{
    struct search search = find_involved(snapshot, waiter, INT64_MAX);
    int rank = 0;
    while (search.marks && rank < snapshot->size && (!search.marks[rank] || snapshot->records[rank].waited))
        rank++;
    if (search.marks && rank < snapshot->size)
        print_missing_rank(snapshot, rank, stream);
    else
        fputs(all_are_waiting(&search, &snapshot->records[waiter].wait.call), stream);
    free(search.marks);
}
