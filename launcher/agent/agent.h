/* The agent serves one host: it is the ranks' parent and their PMIx server. It talks to the front end
 * over its standard input and output (see common/wire.h). It only reports how ranks end, and the front end
 * decides whether the job has failed. */
#pragma once

#include "launcher/common/channel.h"
#include "launcher/common/job.h"

#include <stdatomic.h>
#include <sys/types.h>

struct rank {
    int number;
    pid_t pid;        /* 0 unless it is running */
    atomic_int flags; /* ENDED_ bits; atomic because the PMIx thread sets some of them */
    pid_t group;      /* its process group, in which children may outlive it */
    bool failed;      /* it has aborted, or has ended with a status other than 0 */
    int record;       /* the file of its status record, or -1 */
    /* The latest wait in its record. */
    struct {
        int64_t since; /* copied from the record; a new value means a new wait */
        int64_t began; /* on the deadlines' clock */
        bool reported; /* as a stall */
    } wait;
};

struct agent {
    struct event_base *loop;
    struct channel front;
    struct job job;
    int host;
    struct rank *ranks; /* those of this host */
    int rank_count, running;
    bool stopping;
};

/* PMIx passes no context to its upcalls, so there is one agent to a process. */
extern struct agent rcoll_agent;

/* `input` is a descriptor for the input rank to read directly, or -1 if input comes in messages. `ranks` is
 * how many the host will have, as far as the caller knows. */
__attribute__((noreturn)) void rcoll_agent_main(int input, int ranks);
/* How many processes and threads a host with that many ranks needs: the launcher's, and for each rank its
 * own, the PMIx client's and one for a wrapper script. */
static inline int rcoll_agent_tasks(int ranks)
{
    return 8 + 3 * ranks;
}

/* How many descriptors an agent needs. Each rank takes two for its streams, one for its record and one for
 * its connection to PMIx. */
static inline int rcoll_agent_descriptors(int ranks)
{
    return 32 + 4 * ranks;
}

/* Returns NULL for a rank of another host. */
struct rank *rcoll_agent_rank(int number);
const struct program *rcoll_agent_program_of(const struct rank *rank);
/* Shows the user a line, which the front end begins with the host's name. */
void rcoll_agent_notice(const char *text);
/* Has the front end stop the job. */
void rcoll_agent_report_failure(int status, const char *reason);
/* Ends the agent if no rank runs and their output is over. */
void rcoll_agent_check_done(void);
