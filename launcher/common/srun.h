/* Under Slurm each agent is the one task of a job step, and all of a node's ranks are its children. */
#pragma once

#include "launcher/common/job.h"

/* For a child of the front end: becomes the srun that starts `self --agent` on the node. Returns if it
 * cannot. */
void rcoll_srun_exec(const char *node, const char *self);

/* Some of Slurm's variables describe one node, such as the GPUs that the job has there. The front end drops
 * its own node's from the job, and each agent adds those that Slurm gave to it. */
void rcoll_srun_drop_node_variables(struct job *job);
void rcoll_srun_add_node_variables(struct strings *environment);
