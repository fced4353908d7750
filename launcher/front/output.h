/* Writes the ranks' output. A slow reader holds the ranks back, but never the handling of signals. */
#pragma once

#include "launcher/front/front.h"

/* Whether standard output and standard error lead to the same place. */
bool rcoll_output_is_one(void);
void rcoll_output_start(void);
/* Returns false if the message makes no sense. */
bool rcoll_output_take(struct link *link, const struct message *message);
/* Adds a line of our own to standard error. */
void rcoll_output_say(const char *text);
bool rcoll_output_idle(void);
