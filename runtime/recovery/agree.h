/* Agreeing and shrinking, which work whoever dies, and on a revoked communicator too. Arguments have been
 * checked, and the library's lock is held. */
#pragma once

#include "runtime/request/request.h"

void rcoll_agreements_open(void);
/* Call this after the peers have closed, and before the communicators do. */
void rcoll_agreements_close(void);

/* These start a request. They are as rcoll_comm_agree and rcoll_comm_shrink. */
int rcoll_start_agreeing(rcoll_comm *comm, uint64_t *flags, rcoll_request **request);
int rcoll_start_shrinking(rcoll_comm *comm, rcoll_comm **shrunk, rcoll_request **request);
/* Defers `then`, unless that is NULL, once every living member has called this. Nothing waits for that, and
 * it may never happen. */
void rcoll_meet_in_background(rcoll_comm *comm, struct rcoll_deferred *then);
