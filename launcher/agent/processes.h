/* What /proc shows of the processes that the ranks have started. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Whether the process has made its own arrangements for the signal, so that it would not die of it.
 * `is_program` says that it is known to be a rank's MPI program, and so no shell. */
bool rcoll_process_expects(pid_t pid, int number, bool is_program);
/* The name that ps shows, which lasts until the next call. */
const char *rcoll_process_name(pid_t pid);
