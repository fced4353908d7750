/* A pseudo-terminal that stands in for the user's: it is the ranks' /dev/tty, and can be the input rank's
 * standard input. The ranks cannot use the user's own, since they are in another session.
 *
 * The user's terminal still edits and echoes lines, and turns Ctrl-C into a signal to the front end. When a
 * program switches echo or line editing off here, the front end does the same there. */
#pragma once

#include "launcher/common/wire.h"

#include <sys/types.h>

/* Takes a MESSAGE_TERMINAL. The first comes before the job, and later ones when the window changes. */
void rcoll_terminal_describe(const struct message *message);
/* Whether the user's terminal has this TERMINAL_ role. */
bool rcoll_terminal_is(int role);
/* Gives another pseudo-terminal the size of the user's window. */
void rcoll_terminal_copy_size(int fd);

/* Returns a descriptor for the input rank to read, or -1 if its input is no terminal. */
int rcoll_terminal_input(void);
/* Takes the data of a MESSAGE_INPUT, and returns false if input is no terminal. */
bool rcoll_terminal_feed(const char *data, size_t length);
/* Makes a rank's process group the one that may read. */
void rcoll_terminal_give(pid_t group);
/* Sends on all that has been written to /dev/tty. */
void rcoll_terminal_drain(void);
