/* Gathers every rank's record with no help from the launcher. Ranks that are in the library answer, for
 * themselves and for those on their host that cannot. */
#pragma once

#include "runtime/status/snapshot.h"

/* When some rank last took it upon itself to give notice of a stall. */
extern int64_t rcoll_stall_noticed_at;

void rcoll_status_query_open(void);
void rcoll_status_query_close(void);
/* Call until it returns a view, which is then no older than `since`. */
const struct rcoll_snapshot *rcoll_status_query(bool for_notice, int64_t since, int64_t now);
