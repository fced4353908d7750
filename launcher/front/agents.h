/* Starts an agent for every host, and explains the loss of one. */
#pragma once

void rcoll_agents_start(void);
/* Gives up on every agent that has not finished. They see their stream end, and clean up. */
void rcoll_agents_disconnect(void);
