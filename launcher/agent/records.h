/* The ranks' status records, which the agent can read whatever a rank is doing. */
#pragma once

#include "launcher/agent/agent.h"

/* Makes a rank's record, and tells the rank where it is. Only a traced job fails for lack of one. */
int rcoll_records_add(struct rank *rank, struct strings *environment);
/* For a rank whose script has started another MPI program. The rank is marked as early in its record, and
 * so waits in init. The mark is cleared once all of the host's ranks have connected to PMIx as many times,
 * which means that they have closed their earlier connections. Called on the PMIx thread. */
void rcoll_records_start_next_program(const struct rank *rank);
/* From now on, tells the front end of any wait that outlasts its rank's RCOLL_STALL_AFTER. */
void rcoll_records_watch(void);
/* The process that has called init and not yet finalize, or 0. A wrapper script may have started it. */
pid_t rcoll_records_program(const struct rank *rank);
void rcoll_records_send(void);
/* For a rank that has ended: sends its trace, and returns its ENDED_ flags as its record amends them. */
int rcoll_records_close(const struct rank *rank, int flags);
