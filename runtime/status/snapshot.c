#include "runtime/status/snapshot.h"

#include "runtime/base/clock.h"
#include "runtime/status/text.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_LINES = 16 }; /* of each kind in a notice */
enum mark { UNINVOLVED, INVOLVED, PRINTED };

static const struct rcoll_call_count *tally_of(const struct rcoll_record *record, uint64_t context)
{
    for (const struct rcoll_call_count *call_count = record->comms;
         call_count < record->comms + RCOLL_RECORD_COMMS; call_count++)
        if (call_count->used && call_count->context == context)
            return call_count;
    return NULL;
}

/* Whether a call cannot end before this rank does something. */
static bool needs(const struct rcoll_call_record *call, const struct rcoll_record *other)
{
    if (other->condition == RCOLL_NOT_QUERIED)
        return false;
    if (call->kind == RCOLL_CALL_INIT)
        return other->phase == RCOLL_BEFORE_INIT || other->phase == RCOLL_FINALIZED ||
               other->condition != RCOLL_ALIVE;
    if (call->kind == RCOLL_CALL_FINALIZE)
        return other->phase < RCOLL_IN_FINALIZE ||
               (other->phase == RCOLL_IN_FINALIZE && other->condition == RCOLL_STOPPED);
    const struct rcoll_call_count *call_count = tally_of(other, call->context);
    bool member = call_count || call->context == RCOLL_WORLD_CONTEXT;
    if (call->kind != RCOLL_CALL_COLLECTIVE)
        return member && call->rank < 0;
    /* Numbers have 31 bits, and wrap. */
    return member && (!call_count || (int32_t)((call_count->calls - (uint32_t)call->number) << 1) < 0);
}

/* Ranks may give one communicator different names. */
static bool same_act(const struct rcoll_call_record *a, const struct rcoll_call_record *b)
{
    return memcmp(a, b, offsetof(struct rcoll_call_record, comm_name)) == 0;
}

/* Marks the ranks that one waits for, and those that they wait for in turn. */
static void follow(const struct rcoll_snapshot *view, int waiter, char *marks, int *queue)
{
    const struct rcoll_call_record *previous = NULL;
    int count = 0;
    marks[queue[count++] = waiter] = INVOLVED;
    for (int next = 0; next < count; next++) {
        const struct rcoll_record *record = &view->records[queue[next]];
        int peer = record->wait.peer;
        if (!record->waited)
            continue;
        if (peer >= 0 && peer < view->size && !marks[peer])
            marks[queue[count++] = peer] = INVOLVED;
        if (previous && same_act(previous, &record->wait.call))
            continue;
        previous = &record->wait.call;
        for (int rank = 0; rank < view->size; rank++)
            if (!marks[rank] && needs(previous, &view->records[rank]))
                marks[queue[count++] = rank] = INVOLVED;
    }
}

/* Follows one waiter, and any other that has waited `at_least`. NULL if memory ran out. */
static char *find_involved(const struct rcoll_snapshot *view, int waiter, int64_t at_least)
{
    char *marks = calloc((size_t)view->size, 1);
    int *queue = calloc((size_t)view->size, sizeof *queue);
    for (int rank = 0; marks && queue && rank < view->size; rank++)
        if (!marks[rank] && (rank == waiter || view->records[rank].waited >= at_least))
            follow(view, rank, marks, queue);
    free(queue);
    return marks;
}

int rcoll_snapshot_oldest(const struct rcoll_snapshot *view)
{
    int oldest = 0;
    for (int rank = 1; rank < view->size; rank++)
        if (view->records[rank].waited > view->records[oldest].waited)
            oldest = rank;
    return view->records[oldest].waited > 0 ? oldest : RCOLL_NOBODY;
}

static void print_rank(const struct rcoll_snapshot *view, int rank, FILE *stream)
{
    fprintf(stream, "rank %d on %s", rank, view->host_of(rank));
    if (view->records[rank].pid)
        fprintf(stream, " (pid %d)", view->records[rank].pid);
}

static void print_doings(const struct rcoll_record *record, FILE *stream)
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

static void print_absentee(const struct rcoll_snapshot *view, int rank, FILE *stream)
{
    print_rank(view, rank, stream);
    fputs(" has not arrived: it ", stream);
    print_doings(&view->records[rank], stream);
}

static const char *nobody_to_blame(const struct rcoll_snapshot *view)
{
    for (int rank = 0; rank < view->size; rank++)
        if (view->records[rank].condition == RCOLL_NOT_QUERIED)
            return "every rank involved is waiting too, of those that are connected and could be asked";
    return "every rank involved is waiting too, which suggests a deadlock";
}

static bool waits_in(const struct rcoll_snapshot *view, int rank, const struct rcoll_call_record *call)
{
    return rank < view->size && view->records[rank].waited && same_act(&view->records[rank].wait.call, call);
}

/* One line for all that wait in the same call as `first`, which is the lowest of them. */
static void print_waiters(const struct rcoll_snapshot *view, int first, char *marks, FILE *stream)
{
    const struct rcoll_call_record *call = &view->records[first].wait.call;
    int count = 0;
    for (int rank = first; rank < view->size; rank++)
        if (waits_in(view, rank, call)) {
            marks[rank] = PRINTED;
            count++;
        }
    fputs("  ", stream);
    if (count == 1)
        print_rank(view, first, stream);
    for (int rank = first; count > 1 && rank < view->size; rank++) {
        if (!waits_in(view, rank, call))
            continue;
        if (rank == first || !waits_in(view, rank - 1, call))
            fprintf(stream, rank == first ? "ranks %d" : ",%d", rank);
        else if (!waits_in(view, rank + 1, call))
            fprintf(stream, "-%d", rank);
    }
    fprintf(stream, " %s in %s\n", count == 1 ? "waits" : "wait", rcoll_call_text(call).text);
}

static void print_stall(const struct rcoll_snapshot *view, int oldest, int most_lines, char *marks,
                        FILE *stream)
{
    const struct rcoll_record *records = view->records;
    fprintf(stream, "rank %d has waited %.1f s in %s\n", oldest,
            (double)records[oldest].waited / RCOLL_SECOND, rcoll_call_text(&records[oldest].wait.call).text);
    int absent = 0;
    for (int rank = 0; rank < view->size; rank++)
        if (marks[rank] == INVOLVED && !records[rank].waited && absent++ < most_lines) {
            fputs("  ", stream);
            print_absentee(view, rank, stream);
            fputc('\n', stream);
        }
    if (absent > most_lines)
        fprintf(stream, "  %d more ranks have not arrived\n", absent - most_lines);
    if (absent == 0)
        fprintf(stream, "  %s\n", nobody_to_blame(view));

    int lines = 0;
    for (int rank = 0; rank < view->size; rank++)
        if (marks[rank] != PRINTED && records[rank].waited && lines++ < most_lines)
            print_waiters(view, rank, marks, stream);
    if (lines > most_lines)
        fprintf(stream, "  %d more ranks wait in other calls\n", lines - most_lines);
}

void rcoll_snapshot_print(const struct rcoll_snapshot *view, bool everyone, FILE *stream)
{
    /* Those that have only just begun to wait may be getting on well enough, and accuse nobody. */
    int oldest = rcoll_snapshot_oldest(view);
    char *marks = find_involved(view, oldest, oldest < 0 ? INT64_MAX : view->records[oldest].waited / 2 + 1);
    if (!marks)
        return;
    if (oldest < 0)
        fputs("no rank is waiting\n", stream);
    else
        print_stall(view, oldest, everyone ? view->size : MOST_LINES, marks, stream);
    for (int rank = 0; everyone && rank < view->size; rank++)
        if (marks[rank] == UNINVOLVED) {
            fputs("  ", stream);
            print_rank(view, rank, stream);
            fputc(' ', stream);
            print_doings(&view->records[rank], stream);
            fputc('\n', stream);
        }
    free(marks);
}

void rcoll_snapshot_print_culprit(const struct rcoll_snapshot *view, int waiter, FILE *stream)
{
    char *marks = find_involved(view, waiter, INT64_MAX);
    int rank = 0;
    while (marks && rank < view->size && (!marks[rank] || view->records[rank].waited))
        rank++;
    if (marks && rank < view->size)
        print_absentee(view, rank, stream);
    else
        fputs(nobody_to_blame(view), stream);
    free(marks);
}
