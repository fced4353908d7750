/* Passes standard input to the agent of rank 0, no faster than the rank reads. */
#pragma once

#include "launcher/channel.h"

void rcoll_input_start(struct channel *channel);
/* Returns false if more was taken than was sent. */
bool rcoll_input_taken(int bytes);
