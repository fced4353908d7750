#include "launcher/agent/agent.h"

#include "launcher/agent/keeper.h"
#include "launcher/agent/ranks.h"
#include "launcher/agent/records.h"
#include "launcher/agent/server.h"
#include "launcher/agent/streams.h"
#include "launcher/binding.h"
#include "launcher/process.h"
#include "runtime/base/error.h"

#include <event2/thread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    /* How long a rank's children, such as a tee, may go on writing after the last rank has ended. */
    LINGER_MS = 1000,
    DESCRIPTORS_PER_RANK = 4,
    DESCRIPTORS_BESIDES = 32,
};

struct agent rcoll_agent;
static struct event *grace_timer, *linger_timer;

struct rank *rcoll_agent_rank(int number)
{
    for (int i = 0; i < rcoll_agent.rank_count; i++)
        if (rcoll_agent.ranks[i].number == number)
            return &rcoll_agent.ranks[i];
    return NULL;
}

/* The PMIx server is not finalized: it holds no file, and the user is waiting. */
__attribute__((noreturn)) static void finish(void)
{
    rcoll_kill_descendants();
    rcoll_streams_drain();
    rcoll_channel_send(&rcoll_agent.front, (struct message){.type = MESSAGE_DONE});
    rcoll_channel_flush(&rcoll_agent.front);
    /* srun can drop what a task wrote just before its end, so let the front end hang up first. */
    rcoll_channel_await_close(&rcoll_agent.front);
    _exit(0);
}

void rcoll_agent_report_failure(int status, const char *reason)
{
    rcoll_channel_send(&rcoll_agent.front, (struct message){MESSAGE_FAILED, .code = status, .data = reason,
                                                            .length = strlen(reason)});
}

void rcoll_agent_check_done(void)
{
    if (rcoll_agent.running > 0)
        return;
    if (!rcoll_streams_open())
        finish();
    if (!evtimer_pending(linger_timer, NULL))
        rcoll_timer_set(linger_timer, LINGER_MS);
}

static void on_linger_over(int fd, short what, void *context)
{
    /* Writers that are only waiting for a slow reader have not had their time yet. */
    if (rcoll_streams_blocked() && !rcoll_agent.stopping)
        rcoll_timer_set(linger_timer, LINGER_MS);
    else
        finish();
}

static void on_grace_over(int fd, short what, void *context)
{
    rcoll_ranks_stop(SIGKILL);
}

static void stop(int number)
{
    if (!rcoll_agent.stopping)
        rcoll_timer_set(grace_timer, rcoll_agent.job.grace_ms);
    rcoll_agent.stopping = true;
    rcoll_ranks_stop(number);
    rcoll_server_release_aborts();
    rcoll_agent_check_done();
}

static int start_job(void)
{
    struct agent *agent = &rcoll_agent;
    agent->ranks = rcoll_zeroed((size_t)rcoll_job_ranks_on(&agent->job, agent->host), sizeof *agent->ranks);
    for (int number = 0; number < agent->job.size; number++)
        if (agent->job.host_of[number] == agent->host)
            agent->ranks[agent->rank_count++].number = number;

    int rc = rcoll_raise_descriptor_limit(DESCRIPTORS_PER_RANK * agent->rank_count + DESCRIPTORS_BESIDES);
    if (rc < 0)
        return rc;
    hwloc_topology_t topology = rcoll_topology_load();
    hwloc_cpuset_t *cpus = rcoll_binding_divide(topology, &agent->job, agent->host);
    rc = rcoll_server_start(topology);
    if (rc == RCOLL_OK)
        rc = rcoll_ranks_start(cpus);
    rcoll_records_watch();
    rcoll_binding_free(cpus, agent->rank_count);
    return rc;
}

static bool on_job(const struct message *message)
{
    struct agent *agent = &rcoll_agent;
    if (agent->ranks || rcoll_job_decode(message->data, message->length, &agent->job) < 0)
        return false;
    agent->host = message->code;
    if (agent->host < 0 || agent->host >= agent->job.hosts.count)
        return false;
    if (start_job() < 0) {
        rcoll_agent_report_failure(STATUS_FAILED, rcoll_error_message());
        finish();
    }
    return true;
}

static bool on_message(void *owner, const struct message *message)
{
    switch (message->type) {
    case MESSAGE_JOB: return on_job(message);
    case MESSAGE_INPUT: rcoll_streams_input(message->data, message->length); return true;
    case MESSAGE_OUTPUT_TAKEN: return rcoll_streams_taken(message->code, message->detail);
    case MESSAGE_SIGNAL: rcoll_ranks_signal(message->code); return true;
    case MESSAGE_STOP: stop(message->code); return true;
    case MESSAGE_SURVEY: rcoll_records_send(); return true;
    case MESSAGE_LOOKUP: return rcoll_server_lookup(message);
    case MESSAGE_FENCE_DONE:
    case MESSAGE_FOUND: return rcoll_server_answer(message);
    default: return false;
    }
}

static void on_front_gone(void *owner, bool garbled)
{
    rcoll_kill_descendants();
    if (garbled)
        rcoll_die(STATUS_FAILED, "the agent got a malformed message");
    _exit(STATUS_FAILED);
}

static void on_keeper_gone(int number, short what, void *context)
{
    on_front_gone(NULL, false);
}

static void on_stop_signal(int number, short what, void *context)
{
    char *reason = rcoll_format("the agent got %s", rcoll_signal_words(number));
    rcoll_agent_report_failure(STATUS_SIGNAL + number, reason);
    free(reason);
    stop(number);
}

static void on_child(int number, short what, void *context)
{
    rcoll_ranks_reap();
    rcoll_agent_check_done();
}

void rcoll_agent_main(void)
{
    rcoll_fork_under_keeper();
    signal(SIGPIPE, SIG_IGN);
    evthread_use_pthreads();

    struct agent *agent = &rcoll_agent;
    agent->loop = rcoll_loop_new();
    grace_timer = rcoll_need(evtimer_new(agent->loop, on_grace_over, NULL));
    linger_timer = rcoll_need(evtimer_new(agent->loop, on_linger_over, NULL));
    rcoll_watch_signal(agent->loop, SIGCHLD, on_child, NULL);
    rcoll_watch_signal(agent->loop, KEEPER_GONE, on_keeper_gone, NULL);
    rcoll_watch_signal(agent->loop, SIGTERM, on_stop_signal, NULL);
    rcoll_watch_signal(agent->loop, SIGINT, on_stop_signal, NULL);

    /* Whatever a library prints must not land among the messages. */
    int write_fd = dup(STDOUT_FILENO);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    agent->front = (struct channel){.on_message = on_message, .on_close = on_front_gone};
    rcoll_channel_open(&agent->front, agent->loop, STDIN_FILENO, write_fd);
    rcoll_channel_greet(&agent->front);
    event_base_dispatch(agent->loop);
    rcoll_die(STATUS_FAILED, "the agent's event loop failed: %m");
}
