/* Passes descriptors from a host's leader to its other ranks, over an abstract socket. A guest must
 * be the same user and know the job's secret. Nobody returns until every guest is ready. */
#pragma once

#include "runtime/job/job.h"

/* Returns the listening socket. */
int rcoll_handover_listen(struct rcoll_card *card);
int rcoll_handover_give(int listener, int guests, const int *descriptors, int count);
/* `get_ready` runs once the descriptors are there. */
int rcoll_handover_take(struct rcoll_card leader, int *descriptors, int count, int (*get_ready)(void));
