/* Writes the ranks' output. A slow reader holds the ranks back, but never the handling of signals. */
#pragma once

#include "launcher/front/front.h"

/* Notes in the job how its ranks' streams are to be made, which depends on where ours lead. */
void rcoll_output_describe(struct options *options);
void rcoll_output_start(void);
/* Returns false if the message is invalid. */
bool rcoll_output_on_data(struct agent_proxy *agent, const struct message *message);
/* Adds a line of our own to standard error. */
void rcoll_output_say(const char *text);
bool rcoll_output_idle(void);
/* How many bytes the readers have taken so far. */
uint64_t rcoll_output_written(void);
/* Fails the job because writing there has failed with errno. */
void rcoll_output_fail(const char *name);
