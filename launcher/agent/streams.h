/* The ranks' standard streams. Output is sent on in whole lines where it can be, and only as fast as
 * the front end takes it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Makes the streams of the host's rank at `index`, and gives the ends that are the rank's. */
int rcoll_streams_make(int index, int ends[3]);

void rcoll_streams_input(const char *data, size_t length);
bool rcoll_streams_taken(int stream, int bytes);

/* Whether any process could still write. */
bool rcoll_streams_open(void);
/* Whether output is waiting for the front end's reader. */
bool rcoll_streams_blocked(void);
/* Sends all that has been written, whatever the window says. */
void rcoll_streams_drain(void);
