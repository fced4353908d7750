/* Gathers a snapshot of every rank's status record, with no help from the launcher.
 *
 *     a rank whose wait has lasted   --STATUS_QUERY-->   every rank that it is connected to
 *                                    <--STATUS_REPLY--   one for each record
 *
 * A rank reads the records on its own host directly. Only a rank that is inside the library can reply, so it
 * also replies for the ranks on its host that are not waiting. A query for a stall notice tells its receivers
 * that the sender will print the notice, so that they do not. */
#pragma once

#include "runtime/status/snapshot.h"

void rcoll_status_query_open(void);
void rcoll_status_query_close(void);
/* Call this until it returns a snapshot, which is then no older than `since`. */
const struct rcoll_snapshot *rcoll_status_query(bool for_notice, int64_t since, int64_t now);

/* When this rank or another last undertook to print a stall notice. */
int64_t rcoll_last_stall_notice(void);
void rcoll_set_last_stall_notice(int64_t now);
