/* Passes descriptors from a host's leader to its other ranks, over an abstract socket. A guest must
 * be the same user and know the job's secret. Nobody returns until every guest is ready.
 *
 *   guest to leader   the secret, and its rank
 *   leader to guest   the descriptors
 *   guest to leader   a byte, once it is ready
 *   leader to guest   a byte, once all are
 *
 * No network lies between them, so RCOLL_CONNECT_TIMEOUT does not apply. A rank that is slow or stopped is
 * waited for, as in any other call. One that has ended shows by its closed socket. */
#pragma once

#include "runtime/job/job.h"

/* Returns the listening socket. */
int rcoll_handover_listen(struct rcoll_blob *card);
int rcoll_handover_give(int listener, const struct rcoll_blob *cards, const int *descriptors, int count);
/* `get_ready` runs once the descriptors are there. */
int rcoll_handover_take(struct rcoll_blob leader, int *descriptors, int count, int (*get_ready)(void));
