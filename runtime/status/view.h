/* Works out from every rank's record who holds the others up, and says so. */
#pragma once

#include "runtime/status/record.h"

#include <stdio.h>

struct rcoll_view {
    int size;
    const struct rcoll_record *records; /* assessed, by rank; RCOLL_UNHEARD where there is none */
    const char *(*host_of)(int rank);
};

/* The rank that has waited longest, or RCOLL_NOBODY. */
int rcoll_view_oldest(const struct rcoll_view *view);
/* Lines for the longest wait, the ranks to blame, the waiters, and with `everyone` the other ranks too. */
void rcoll_view_print(const struct rcoll_view *view, bool everyone, FILE *stream);
/* Part of one line, which names a rank that is to blame for this one's wait. */
void rcoll_view_print_culprit(const struct rcoll_view *view, int waiter, FILE *stream);
