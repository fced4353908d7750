#include "runtime/status/snapshot.h"

#include "runtime/base/clock.h"
#include "runtime/status/text.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_LINES = 16 }; /* of each kind in a notice */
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
    if (other->condition == RCOLL_NOT_QUERIED)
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

/* Marks the ranks that one waits for, and those that they wait for in turn. */
static void mark_dependencies(const struct rcoll_snapshot *snapshot, int waiter, char *marks, int *queue)
{
    const struct rcoll_call_record *previous = NULL;
    int count = 0;
    marks[waiter] = INVOLVED;
    queue[count++] = waiter;
    for (int next = 0; next < count; next++) {
        const struct rcoll_record *record = &snapshot->records[queue[next]];
        int peer = record->wait.peer;
        if (!record->waited)
            continue;
        if (peer >= 0 && peer < snapshot->size && !marks[peer]) {
            marks[peer] = INVOLVED;
            queue[count++] = peer;
        }
        /* Many ranks usually wait in the same call, and one scan of the job serves them all. */
        if (previous && same_call(previous, &record->wait.call))
            continue;
        previous = &record->wait.call;
        for (int rank = 0; rank < snapshot->size; rank++)
            if (!marks[rank] && depends_on(previous, &snapshot->records[rank])) {
                marks[rank] = INVOLVED;
                queue[count++] = rank;
            }
    }
}

/* Returns a mark for each rank: INVOLVED for `waiter`, for any rank that has waited `at_least`, and for all
 * that those depend on. Returns NULL if memory ran out. */
static char *find_involved(const struct rcoll_snapshot *snapshot, int waiter, int64_t at_least)
{
    char *marks = calloc((size_t)snapshot->size, 1);
    int *queue = calloc((size_t)snapshot->size, sizeof *queue);
    for (int rank = 0; marks && queue && rank < snapshot->size; rank++)
        if (!marks[rank] && (rank == waiter || snapshot->records[rank].waited >= at_least))
            mark_dependencies(snapshot, rank, marks, queue);
    free(queue);
    return marks;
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
                                                  : "may be waiting too, but is not connected to be asked",
              stream);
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

static const char *all_are_waiting(const struct rcoll_snapshot *snapshot)
{
    for (int rank = 0; rank < snapshot->size; rank++)
        if (snapshot->records[rank].condition == RCOLL_NOT_QUERIED)
            return "every rank involved is waiting too, of those that are connected and could be asked";
    return "every rank involved is waiting too, which suggests a deadlock";
}

static bool waits_in(const struct rcoll_snapshot *snapshot, int rank, const struct rcoll_call_record *call)
{
    return rank < snapshot->size && snapshot->records[rank].waited &&
           same_call(&snapshot->records[rank].wait.call, call);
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
    for (int rank = first; count > 1 && rank < snapshot->size; rank++) {
        if (!waits_in(snapshot, rank, call))
            continue;
        if (rank == first || !waits_in(snapshot, rank - 1, call))
            fprintf(stream, rank == first ? "ranks %d" : ",%d", rank);
        else if (!waits_in(snapshot, rank + 1, call))
            fprintf(stream, "-%d", rank);
    }
    fprintf(stream, " %s in %s\n", count == 1 ? "waits" : "wait", rcoll_call_text(call).text);
}

static void print_stall(const struct rcoll_snapshot *snapshot, int oldest, int most_lines, char *marks,
                        FILE *stream)
{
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
        fprintf(stream, "  %s\n", all_are_waiting(snapshot));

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

void rcoll_snapshot_print(const struct rcoll_snapshot *snapshot, bool everyone, FILE *stream)
{
    /* A rank that has only just begun to wait may be making progress, so only long waits are followed. */
    int oldest = rcoll_snapshot_oldest(snapshot);
    char *marks =
        find_involved(snapshot, oldest, oldest < 0 ? INT64_MAX : snapshot->records[oldest].waited / 2 + 1);
    if (!marks)
        return;
    if (oldest < 0)
        fputs("no rank is waiting\n", stream);
    else
        print_stall(snapshot, oldest, everyone ? snapshot->size : MOST_LINES, marks, stream);
    for (int rank = 0; everyone && rank < snapshot->size; rank++)
        if (marks[rank] == UNINVOLVED) {
            fputs("  ", stream);
            print_rank(snapshot, rank, stream);
            fputc(' ', stream);
            print_activity(&snapshot->records[rank], stream);
            fputc('\n', stream);
        }
    free(marks);
}

void rcoll_snapshot_print_culprit(const struct rcoll_snapshot *snapshot, int waiter, FILE *stream)
{
    char *marks = find_involved(snapshot, waiter, INT64_MAX);
    int rank = 0;
    while (marks && rank < snapshot->size && (!marks[rank] || snapshot->records[rank].waited))
        rank++;
    if (marks && rank < snapshot->size)
        print_missing_rank(snapshot, rank, stream);
    else
        fputs(all_are_waiting(snapshot), stream);
    free(marks);
}
