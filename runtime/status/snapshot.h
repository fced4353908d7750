/* A snapshot is a copy of every rank's status record. These functions find in it the ranks that hold the
 * others up, and print the report. */
#pragma once

#include "runtime/status/record.h"

#include <stdio.h>

/* In a job up to this size, a report may name every rank, and every rank may ask about every other. */
enum { RCOLL_SMALL_JOB = 64 };

struct rcoll_snapshot {
    int size;
    const struct rcoll_record *records; /* by rank, after rcoll_record_assess; or RCOLL_NO_REPLY */
    const char *(*host_of)(int rank);
};

/* The rank that has waited longest, or RCOLL_NOBODY. */
int rcoll_snapshot_oldest(const struct rcoll_snapshot *snapshot);
/* Prints the longest wait, the ranks that it is waiting for, and the other waiting ranks. With `everyone`, it
 * prints the remaining ranks too. In a large job it prints the first few of each kind, and counts the rest.
 */
void rcoll_snapshot_print(const struct rcoll_snapshot *snapshot, bool everyone, FILE *stream);
/* Prints part of a line, which names one rank that `waiter` is waiting for, directly or through others. */
void rcoll_snapshot_print_culprit(const struct rcoll_snapshot *snapshot, int waiter, FILE *stream);
