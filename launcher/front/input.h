/* Standard input. An input rank on this host reads a file or a pipe itself, so it can seek, and what it does
 * not read is left for the next command. Otherwise input goes to its agent, no faster than the rank reads. */
#pragma once

#include <stdbool.h>

/* For a local agent that is about to be forked: returns a descriptor to give the input rank, or -1. */
int rcoll_input_share(int host);
void rcoll_input_start(void);
/* Takes a MESSAGE_INPUT_ACK. Returns false if it acknowledges more than was sent. */
bool rcoll_input_on_ack(int bytes);
/* For a host that is done: moves back in an input file over what was sent there, but never read. */
void rcoll_input_rewind(int host, int unread);
