/* Makes the TCP connections of a job. The higher rank of a pair is the client. It tries the lower rank's
 * addresses until one answers as that rank of this job:
 *
 *     client to server   hello: both ranks, the number of the attempt, and a proof (see proof.h)
 *     server to client   the same, with the server's proof
 *
 * The server keeps only a client's latest attempt. The listener closes once all connections are made. */
#pragma once

#include "runtime/job/job.h"

int rcoll_tcp_listen(struct rcoll_blob *published);
int rcoll_tcp_connect(int published, bool *reach);
void rcoll_tcp_serve(void);
/* The connected socket, which the caller then owns, or -1. */
int rcoll_tcp_take_socket(int peer);
/* Closes the listener and every socket that was not taken. */
void rcoll_tcp_end_setup(void);
