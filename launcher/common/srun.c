#include "launcher/common/srun.h"

#include "launcher/common/wire.h"
#include "runtime/base/numbers.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* One task that has all of the job's share of the node, and whose streams are passed on as they come. */
#define SRUN                                                                                      \
    "srun --nodes=1 --ntasks=1 --ntasks-per-node=1 --whole --overlap --cpu-bind=none --mpi=none " \
    "--unbuffered --input=all --output=all --error=all --job-name=rdmarun --nodelist"

/* sbatch exports these to describe the job's own tasks, and srun reads them as options. They would cut the
 * step down to what one rank should have, in spite of --whole, or ask one node for what all have. */
static const char *const task_requests[] = {
    "SLURM_CPUS_PER_TASK",   "SRUN_CPUS_PER_TASK",      "SLURM_TRES_PER_TASK", "SLURM_GPUS_PER_TASK",
    "SLURM_NTASKS_PER_GPU",  "SLURM_CPUS_PER_GPU",      "SLURM_GPUS",          "SLURM_GPU_BIND",
    "SLURM_NTASKS_PER_CORE", "SLURM_NTASKS_PER_SOCKET", "SLURM_TRES_BIND",     "SLURM_EXACT",
};

static const char *const node_variables[] = {
    "CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL",
    "ZE_AFFINITY_MASK",     "SLURM_GPUS_ON_NODE",   "SLURM_STEP_GPUS",
    "SLURM_CPUS_ON_NODE",   "SLURMD_NODENAME",      "SLURM_TOPOLOGY_ADDR",
};

void rcoll_srun_exec(const char *node, const char *self)
{
    for (size_t i = 0; i < RCOLL_LENGTH(task_requests); i++)
        unsetenv(task_requests[i]);
    execl("/bin/sh", "sh", "-c", "exec " SRUN " \"$@\"", "sh", node, self, AGENT_OPTION, NULL);
}

void rcoll_srun_drop_node_variables(struct job *job)
{
    for (struct program *program = job->programs; program < job->programs + job->program_count; program++)
        for (size_t i = 0; i < RCOLL_LENGTH(node_variables); i++) {
            /* Any other value than our own was given on the command line, and holds on every node. */
            const char *own = getenv(node_variables[i]);
            const char *value = rcoll_strings_value(&program->environment, node_variables[i]);
            if (own && value && strcmp(own, value) == 0)
                rcoll_strings_unset(&program->environment, node_variables[i]);
        }
}

void rcoll_srun_add_node_variables(struct strings *environment)
{
    for (size_t i = 0; i < RCOLL_LENGTH(node_variables); i++) {
        const char *own = getenv(node_variables[i]);
        if (!own || rcoll_strings_value(environment, node_variables[i]))
            continue;
        char *assignment = rcoll_format("%s=%s", node_variables[i], own);
        rcoll_strings_add(environment, assignment);
        free(assignment);
    }
}
