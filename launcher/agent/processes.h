/* What /proc shows of the processes that the ranks have started. */
#pragma once

#include <dirent.h>
#include <stdbool.h>
#include <sys/types.h>

/* The job's processes are those in the agent's session, other than the agent. A daemon has left it. */
bool rcoll_process_is_in_job(pid_t pid);
/* As rcoll_proc_next on /proc, but gives only the job's processes. */
pid_t rcoll_process_next_in_job(DIR *processes);

/* Whether the process has made its own arrangements for the signal, so that it would not die of it.
 * `is_program` says that it is known to be a rank's MPI program, and so no shell. */
bool rcoll_process_expects(pid_t pid, int number, bool is_program);
bool rcoll_process_has_pending(pid_t pid, int number);
/* The name that ps shows, which lasts until the next call. */
const char *rcoll_process_name(pid_t pid);
