/* The hosts and slots that a batch system has given to the job that this process runs in. */
#include "launcher/front/hosts.h"

#include "launcher/common/job.h"
#include "runtime/base/error.h"
#include "runtime/base/lines.h"
#include "runtime/base/numbers.h"

#include <stdlib.h>
#include <string.h>

/* A node file can have a line for each rank of the largest job. */
enum { NODE_FILE_MOST_BYTES = 256 * (JOB_MOST_RANKS + 1) };

static int add_pair(struct hosts *hosts, char *name, const char *slots)
{
    struct host host = {.name = name};
    if (!slots || !rcoll_parse_count(slots, JOB_MOST_RANKS, &host.slots))
        return rcoll_fail(RCOLL_ERR_ARGUMENT, "'%.80s' must be followed by its slots, from 1 to %d", name,
                          JOB_MOST_RANKS);
    return rcoll_hosts_add(hosts, &host);
}

/* Grid Engine writes "HOST SLOTS QUEUE PROCESSORS", with a line for each of a host's queues. */
static int parse_grid_engine_line(void *hosts, char *line)
{
    char *rest;
    char *name = strtok_r(line, RCOLL_BLANKS, &rest);
    return name ? add_pair(hosts, name, strtok_r(NULL, RCOLL_BLANKS, &rest)) : RCOLL_OK;
}

/* LSF writes "HOST SLOTS HOST SLOTS ...". */
static int parse_lsf_list(void *hosts, char *list)
{
    char *rest;
    int rc = RCOLL_OK;
    for (char *name = strtok_r(list, RCOLL_BLANKS, &rest); name && rc == RCOLL_OK;
         name = strtok_r(NULL, RCOLL_BLANKS, &rest))
        rc = add_pair(hosts, name, strtok_r(NULL, RCOLL_BLANKS, &rest));
    return rc;
}

/* LSF also writes "HOST HOST ...", with a name for each slot. */
static int parse_lsf_slots(void *hosts, char *list)
{
    char *rest;
    int rc = RCOLL_OK;
    for (char *name = strtok_r(list, RCOLL_BLANKS, &rest); name && rc == RCOLL_OK;
         name = strtok_r(NULL, RCOLL_BLANKS, &rest))
        rc = add_pair(hosts, name, "1");
    return rc;
}

/* The first variable that is set counts. Most node files name a host once for each of its slots. */
static const struct source {
    const char *variable;
    bool names_file;
    rcoll_line_parser parse;
} sources[] = {
    {"PBS_NODEFILE", true, rcoll_hosts_parse_line}, /* PBS Professional, OpenPBS and Torque */
    {"LSB_MCPU_HOSTS", false, parse_lsf_list},
    {"LSB_DJOB_HOSTFILE", true, rcoll_hosts_parse_line},
    {"LSB_HOSTS", false, parse_lsf_slots},
    {"PE_HOSTFILE", true, parse_grid_engine_line},
    {"LOADL_HOSTFILE", true, rcoll_hosts_parse_line},
    {"COBALT_NODEFILE", true, rcoll_hosts_parse_line},
    {"OAR_NODEFILE", true, rcoll_hosts_parse_line},
};

static int read_source(struct hosts *hosts, const struct source *source, const char *value)
{
    int rc = source->names_file
                 ? rcoll_lines_read("node file", value, NODE_FILE_MOST_BYTES, source->parse, hosts)
                 : rcoll_lines_parse(source->variable, value, strlen(value), source->parse, hosts);
    if (rc == RCOLL_OK && hosts->count == 0)
        rc = rcoll_fail(RCOLL_ERR_ARGUMENT, "it names no host");
    if (rc < 0)
        return rcoll_fail(rc, "cannot take the hosts from %s (%s); name them with --hosts", source->variable,
                          rcoll_error_message());
    hosts->counted = true;
    return RCOLL_OK;
}

bool rcoll_in_slurm_job(void)
{
    return getenv("SLURM_JOB_NODELIST") && getenv("SLURM_JOB_ID");
}

int rcoll_hosts_from_batch_system(struct hosts *hosts)
{
    /* Slurm comes first, because it can imitate the variables of PBS. Its slots are tasks, not CPUs. */
    if (rcoll_in_slurm_job())
        return rcoll_hosts_parse_slurm(hosts, getenv("SLURM_JOB_NODELIST"), getenv("SLURM_TASKS_PER_NODE"));
    for (const struct source *source = sources; source < sources + RCOLL_LENGTH(sources); source++) {
        const char *value = getenv(source->variable);
        if (value && *value)
            return read_source(hosts, source, value);
    }
    return RCOLL_OK;
}
