#include "launcher/agent/environment.h"

#include "launcher/agent/agent.h"
#include "launcher/agent/records.h"
#include "launcher/agent/server.h"
#include "launcher/common/srun.h"

#include <stdio.h>

static void assign_number(struct strings *environment, const char *name, int value)
{
    char assignment[64];
    snprintf(assignment, sizeof assignment, "%s=%d", name, value);
    rcoll_strings_assign(environment, assignment);
}

/* Wrapper scripts that were written for Open MPI or MPICH read these, mostly to pick a GPU. */
static void add_variables_of_other_launchers(int index, struct strings *environment)
{
    int rank = rcoll_agent.ranks[index].number;
    assign_number(environment, "OMPI_COMM_WORLD_RANK", rank);
    assign_number(environment, "OMPI_COMM_WORLD_SIZE", rcoll_agent.job.size);
    assign_number(environment, "OMPI_COMM_WORLD_LOCAL_RANK", index);
    assign_number(environment, "OMPI_COMM_WORLD_LOCAL_SIZE", rcoll_agent.rank_count);
    assign_number(environment, "OMPI_COMM_WORLD_NODE_RANK", index);
    assign_number(environment, "OMPI_UNIVERSE_SIZE", rcoll_agent.job.size);
    assign_number(environment, "PMI_RANK", rank);
    assign_number(environment, "PMI_SIZE", rcoll_agent.job.size);
    assign_number(environment, "MPI_LOCALRANKID", index);
    assign_number(environment, "MPI_LOCALNRANKS", rcoll_agent.rank_count);
}

/* MPICH and the libraries that derive from it find their launcher through PMI_FD or PMI_PORT, which an outer
 * launcher may have set. With neither, many of them silently run each rank as a job of its own. An address
 * that has no colon makes them fail instead, before they use the network. */
static void stop_pmi_clients(struct strings *environment)
{
    rcoll_strings_unset(environment, "PMI_FD");
    rcoll_strings_unset(environment, "PMI_PORT");
    if (rcoll_agent.job.size > 1)
        rcoll_strings_add(environment, "PMI_PORT=none");
}

/* A rank's buffered output is lost when another rank fails. The library makes C's stdout line-buffered, but
 * Python and gfortran have buffers of their own. A pseudo-terminal as every rank's output would also reach
 * them, but it makes bulk output ten times slower, and programs would write colour codes into logs. */
static void turn_off_output_buffers(struct strings *environment)
{
    if (!rcoll_strings_value(environment, "PYTHONUNBUFFERED"))
        rcoll_strings_add(environment, "PYTHONUNBUFFERED=1");
    if (!rcoll_strings_value(environment, "GFORTRAN_UNBUFFERED_PRECONNECTED"))
        rcoll_strings_add(environment, "GFORTRAN_UNBUFFERED_PRECONNECTED=y");
}

int rcoll_environment_build(int index, struct strings *environment)
{
    struct rank *rank = &rcoll_agent.ranks[index];
    const struct strings *given = &rcoll_agent_program_of(rank)->environment;
    for (int i = 0; i < given->count; i++)
        rcoll_strings_add(environment, given->items[i]);
    assign_number(environment, "RDMARUN_RANK", rank->number);
    assign_number(environment, "RDMARUN_SIZE", rcoll_agent.job.size);
    assign_number(environment, "RDMARUN_LOCAL_RANK", index);
    assign_number(environment, "RDMARUN_LOCAL_SIZE", rcoll_agent.rank_count);
    if (rcoll_agent.job.as_mpiexec)
        add_variables_of_other_launchers(index, environment);
    stop_pmi_clients(environment);
    turn_off_output_buffers(environment);
    rcoll_srun_add_node_variables(environment);
    int rc = rcoll_records_add(rank, environment);
    return rc < 0 ? rc : rcoll_server_admit(rank->number, environment);
}
