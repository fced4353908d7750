/* The ranks' output and errors. They are sent on in whole lines where they can be, and only as fast as
 * the front end takes them. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Makes a rank's two streams, and gives the ends that are the rank's. Sets errno if it fails. */
bool rcoll_streams_make(int rank, int ends[2]);

/* Passes on a change in the size of the user's window. */
void rcoll_streams_resize(void);
/* Takes a MESSAGE_OUTPUT_ACK. Returns false if it acknowledges more than was sent. */
bool rcoll_streams_on_ack(int stream, int bytes);

/* Whether any process could still write. */
bool rcoll_streams_open(void);
/* Returns a rank whose stream the process has open, or -1. */
int rcoll_streams_held_by(pid_t pid);
/* Whether output is waiting for the front end's reader. */
bool rcoll_streams_blocked(void);
/* Sends all that has been written, even beyond the flow-control window. */
void rcoll_streams_drain(void);
