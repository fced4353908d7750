/* How the collectives attach their state to communicators and groups. */
#pragma once

#include "collectives/plan/placement.h"
#include "runtime/comm/comm.h"

extern const struct rcoll_comm_hooks rcoll_collective_hooks;

/* Open these after the peers are open, and close them after the communicators are closed. */
void rcoll_collectives_open(void);
void rcoll_collectives_close(void);

/* Computes a group's placement at the first call, and keeps it. Returns NULL if memory ran out. */
const struct rcoll_placement *rcoll_group_placement(struct rcoll_group *group);
