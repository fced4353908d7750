/* Passes descriptors from a host's leader (its lowest rank) to the other ranks, its followers, over an
 * abstract socket. A follower must be the same user and know the job's secret. Nobody returns until every
 * follower is ready.
 *
 *   follower to leader   the secret, and its rank
 *   leader to follower   the descriptors
 *   follower to leader   a byte, once it is ready
 *   leader to follower   a byte, once all are
 *
 * No network lies between them, so RCOLL_CONNECT_TIMEOUT does not apply. A rank that is slow or stopped is
 * waited for, as in any other call. One that has ended shows by its closed socket. */
#pragma once

#include "runtime/job/job.h"

/* Returns the listening socket. */
int rcoll_handover_listen(struct rcoll_blob *published);
/* `addresses` is the exchange in which the ranks have published their sockets. */
int rcoll_handover_give(int listener, int addresses, const int *descriptors, int count);
/* `get_ready` runs once the descriptors are there. */
int rcoll_handover_take(int addresses, int *descriptors, int count, int (*get_ready)(void));
