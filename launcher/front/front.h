/* The front end stands in for the whole job: it has the user's streams, takes their signals, and exits
 * as the first rank to fail did. */
#pragma once

#include "launcher/common/channel.h"
#include "launcher/common/deadline.h"
#include "launcher/front/options.h"

#include <sys/types.h>

/* What the front end knows of one host's agent, and its connection to that agent. */
struct agent_proxy {
    int host;
    pid_t pid; /* the local agent's keeper, or the remote shell; 0 once reaped */
    struct channel channel;
    struct event *errors;        /* on its standard error */
    struct evbuffer *error_text; /* the end of what came there */
    int unacknowledged[STREAMS]; /* bytes of output */
    struct deadline *overdue;    /* runs once either the process or the stream has ended, or on silence */
    bool local;                  /* its agent is a fork of the front end */
    bool done;                   /* it has sent MESSAGE_DONE */
    bool garbled;                /* it has sent an invalid message */
    bool finished;               /* it is done or lost, and nothing more will come */
};

/* Ranks that see a peer die may be reported before that peer is. So a cause replaces any that comes earlier
 * in this list as the job's root cause. CAUSE_OUTSIDE, which is no rank's fault, only counts if it came
 * first. */
enum cause { CAUSE_NONE, CAUSE_SAW_PEER_FAIL, CAUSE_ABORT, CAUSE_EXIT, CAUSE_DEATH, CAUSE_OUTSIDE };

struct front {
    const struct options *options;
    const struct job *job;
    struct event_base *loop;
    struct agent_proxy *agents; /* by host */
    bool started;               /* the agents have the job */
};

extern struct front rcoll_front;

__attribute__((noreturn)) void rcoll_front_run(struct options *options);
const char *rcoll_front_host_of(int rank);
/* Whether the job would go on after a death: it was started with --with-ft, and has not failed. */
bool rcoll_front_survives(void);
/* Records a failure, and stops the job if it is the first. An empty text prints nothing. */
__attribute__((format(printf, 3, 4))) void rcoll_front_fail(enum cause cause, int status, const char *format,
                                                            ...);
/* Sends every agent a message that has only a code. */
void rcoll_front_tell_agents(enum message_type type, int code);
bool rcoll_front_on_message(struct agent_proxy *agent, const struct message *message);
/* Starts the job when every agent has greeted, and exits when all have finished and the output is written. */
void rcoll_front_advance(void);
