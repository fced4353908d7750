/* Gathers a snapshot of every rank's status record, with no help from the launcher.
 *
 *     a rank whose wait has lasted   --STATUS_QUERY-->   one rank of each other host, which tells its host
 *                                    <--STATUS_REPLY--   one for each record on that host
 *
 * A rank reads the records on its own host directly. The rank that it asks may be stopped, so if a host stays
 * silent, a few more of its ranks are asked. Only the first 1,024 hosts are asked, and they pass the query on
 * to the other hosts, which do not reply.
 *
 * A query thus reaches every rank, unless one that should pass it on is stopped, and tells it that the sender
 * will report. So that thousands do not ask at once, the ranks of a large job take turns, and only the first
 * few get to ask. */
#pragma once

#include "runtime/base/clock.h"
#include "runtime/status/snapshot.h"

void rcoll_status_query_open(void);
void rcoll_status_query_close(void);
/* How long after a wait has reached a limit this rank's turn comes. */
int64_t rcoll_status_query_delay(void);
/* In a large job, for how long another rank has been reporting a timeout, or 0. Once that is longer than
 * RCOLL_REPORT_TIME, it has had time to finish. */
int64_t rcoll_status_timeout_elsewhere(int64_t now);
#define RCOLL_REPORT_TIME (4 * RCOLL_SECOND)
/* Call this until it returns a snapshot, which is then no older than `since`. */
const struct rcoll_snapshot *rcoll_status_query(bool for_notice, int64_t since, int64_t now);

/* When this rank or another last undertook to print a stall notice. */
int64_t rcoll_last_stall_notice(void);
void rcoll_set_last_stall_notice(int64_t now);
