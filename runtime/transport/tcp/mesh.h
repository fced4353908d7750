/* Makes the TCP connections of a job. The higher rank of a pair calls the lower, trying its addresses
 * until one answers as that rank of this job. The listener closes once the mesh stands. */
#pragma once

#include "runtime/job/job.h"

int rcoll_tcp_listen(struct rcoll_blob *card);
int rcoll_tcp_call(const struct rcoll_blob *cards, bool *reach);
void rcoll_tcp_serve(void);
/* The connected socket, which the caller then owns, or -1. */
int rcoll_tcp_claim(int peer);
/* Closes the listener and every socket that was not claimed. */
void rcoll_tcp_hang_up(void);
