/* Makes the TCP connections of a job. The client tries the server's addresses until one answers as that rank
 * of this job:
 *
 *     client to server   hello: both ranks, the number of the attempt, and a proof (see proof.h)
 *     server to client   the same, with the server's proof
 *
 * In init the higher rank of a pair is the client, and the server keeps only a client's latest attempt. The
 * listener then closes, unless pairs connect on demand.
 *
 * On demand either rank may call. A server sends as soon as it has answered, so a client never abandons a
 * hello: it waits for as long as the server computes. If both ranks have sent one, the higher rank's wins. */
#pragma once

#include "runtime/job/job.h"

int rcoll_tcp_listen(struct rcoll_blob *published);
int rcoll_tcp_connect(int published, bool *reach);
void rcoll_tcp_serve(void);
/* The connected socket, which the caller then owns, or -1. No other is made for that peer afterwards. */
int rcoll_tcp_take_socket(int peer);
/* Closes the listener and every socket that was not taken. */
void rcoll_tcp_end_setup(void);

/* Gets each connection that is made after init. If `socket` is -1, `reason` follows "rank 3 on HOST ". */
typedef void rcoll_tcp_outcome(int peer, int socket, const char *reason);
/* On demand, it returns a descriptor that is readable when rcoll_tcp_advance has work. Otherwise it ends the
 * setup, and returns -1. */
int rcoll_tcp_end_init(rcoll_tcp_outcome *outcome);
/* Starts to connect. It waits for the launcher to give the peer's addresses, and reports no outcome. */
void rcoll_tcp_call(int peer);
/* After a failed outcome, lets either rank call again. */
void rcoll_tcp_forget_call(int peer);
/* These two report outcomes. The first returns whether anything moved, and the second is for every tick. */
bool rcoll_tcp_advance(void);
void rcoll_tcp_check_calls(void);
