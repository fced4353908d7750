/* Nothing of a job outlives it. The agent runs as the child of a keeper, and both adopt orphans, so
 * whichever is killed, the other inherits every rank and descendant and kills them. */
#pragma once

#include <signal.h>

enum { KEEPER_GONE = SIGHUP };

/* Returns in a child, which gets KEEPER_GONE if the caller dies. The caller becomes the keeper.
 * `tasks` is how many processes and threads the job needs here, for the message if there is no room. */
void rcoll_fork_under_keeper(int tasks);

/* Returns once this process has no descendant left that it may kill. */
void rcoll_kill_descendants(void);
