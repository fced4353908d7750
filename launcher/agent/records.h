/* The ranks' status records, which the agent can read whatever a rank is doing. */
#pragma once

#include "launcher/agent/agent.h"

/* Makes a rank's record, and tells the rank where it is. A job runs well enough without. */
void rcoll_records_add(struct rank *rank, struct strings *environment);
/* From now on, tells the front end of any wait that outlasts its rank's RCOLL_STALL_AFTER. */
void rcoll_records_watch(void);
void rcoll_records_send(void);
/* For a rank that has ended: sends its trace, and returns whether it had lost a peer. */
bool rcoll_records_close(const struct rank *rank);
