/* How this process was started: as a rank, on its own, or by a launcher that rcoll cannot work with.
 *
 * A PMIx launcher names a rank in the environment. Wrapper scripts inherit that name, and so do the children
 * of the rank's program, so the environment alone does not show who may use it. */
#pragma once

#include <stdbool.h>

struct rcoll_origin {
    bool is_rank; /* otherwise the process is a job of one, and must leave PMIx alone */
    int rank;     /* as the environment gives it, before PMIx has been asked */
    bool wrapped; /* a script or another program stands between the launcher and this rank */
    int launcher; /* the process on this host that started the job's ranks, or 0 if that is not certain */
};

extern struct rcoll_origin rcoll_origin;

/* Fills in rcoll_origin. Fails if the process is one of several tasks that cannot find each other.
 * If it is a rank, the programs that it starts from now on are not. */
int rcoll_origin_find(void);

/* How many of the tasks that Slurm started on this host are still there, or 0 if that is not known. */
int rcoll_slurm_tasks_left(void);
