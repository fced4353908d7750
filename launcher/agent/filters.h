/* A filter is a process of a rank whose standard input is a pipe from another one, as in `./solver | sed ...`
 * or `exec > >(gzip >log.gz)`. It holds output that a signal would destroy, and it ends by itself once its
 * writers have. So when the job is stopped, a filter gets the signal late or never.
 *
 * Nothing tells a filter from the program in `echo input | ./program`, which must not run on. Therefore a
 * filter that outlives its writers by a third of the grace period is signalled after all. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

bool rcoll_is_filter(pid_t pid);
/* Waits for a filter to end, and sends it the signal if it does not. With 0, it has all the grace period. */
void rcoll_filters_await(pid_t pid, int number);
/* Whether an awaited filter still runs. */
bool rcoll_filters_running(void);
