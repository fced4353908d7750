#pragma once

#include "collectives/exec/run.h"

/* Runs a plan that is marked `multicast` to its end. False means, on every rank, that the communicator
 * has no group, and the plan's steps have yet to run. */
bool rcoll_run_multicast(struct rcoll_run *run);
/* Says, once, that a call which does not block runs without the group. */
void rcoll_run_forgo_multicast(const struct rcoll_run *run);
void rcoll_forget_multicast(rcoll_comm *comm);
