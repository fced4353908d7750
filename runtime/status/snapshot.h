/* Works out from every rank's record who holds the others up, and says so. */
#pragma once

#include "runtime/status/record.h"

#include <stdio.h>

struct rcoll_snapshot {
    int size;
    const struct rcoll_record *records; /* assessed, by rank; RCOLL_NO_REPLY where there is none */
    const char *(*host_of)(int rank);
};

/* The rank that has waited longest, or RCOLL_NOBODY. */
int rcoll_snapshot_oldest(const struct rcoll_snapshot *view);
/* Lines for the longest wait, the ranks to blame, the waiters, and with `everyone` the other ranks too. */
void rcoll_snapshot_print(const struct rcoll_snapshot *view, bool everyone, FILE *stream);
/* Part of one line, which names a rank that is to blame for this one's wait. */
void rcoll_snapshot_print_culprit(const struct rcoll_snapshot *view, int waiter, FILE *stream);
