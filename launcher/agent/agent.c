#include "launcher/agent/agent.h"

#include "launcher/agent/checkpoint.h"
#include "launcher/agent/filters.h"
#include "launcher/agent/heartbeat.h"
#include "launcher/agent/input.h"
#include "launcher/agent/keeper.h"
#include "launcher/agent/processes.h"
#include "launcher/agent/ranks.h"
#include "launcher/agent/records.h"
#include "launcher/agent/server.h"
#include "launcher/agent/streams.h"
#include "launcher/agent/terminal.h"
#include "launcher/common/binding.h"
#include "launcher/common/deadline.h"
#include "launcher/common/process.h"
#include "launcher/common/ulimits.h"
#include "runtime/base/error.h"

#include <errno.h>
#include <event2/thread.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    /* After the last rank has ended, how often we check for children that still hold a stream. A daemon
     * that holds one is killed at the first check. */
    LINGER_MS = 1000,
    CHECKS_BEFORE_NOTICE = 3,
    MOST_NAMED_CHILDREN = 4,
};

struct agent rcoll_agent;
static struct deadline *grace_timer, *linger_timer;

struct rank *rcoll_agent_rank(int number)
{
    for (int i = 0; i < rcoll_agent.rank_count; i++)
        if (rcoll_agent.ranks[i].number == number)
            return &rcoll_agent.ranks[i];
    return NULL;
}

const struct program *rcoll_agent_program_of(const struct rank *rank)
{
    return &rcoll_agent.job.programs[rcoll_job_program_of(&rcoll_agent.job, rank->number)];
}

/* The PMIx server is not finalized: it holds no file, and the user is waiting. */
__attribute__((noreturn)) static void finish(void)
{
    rcoll_kill_descendants();
    rcoll_streams_drain();
    rcoll_terminal_drain();
    rcoll_channel_send(&rcoll_agent.front,
                       (struct message){MESSAGE_DONE, .detail = rcoll_rank_input_unread()});
    rcoll_channel_flush(&rcoll_agent.front);
    /* srun can drop what a task wrote just before its end, so let the front end hang up first. */
    rcoll_channel_await_close(&rcoll_agent.front);
    _exit(0);
}

void rcoll_agent_notice(const char *text)
{
    rcoll_channel_send(&rcoll_agent.front,
                       (struct message){MESSAGE_NOTICE, .data = text, .length = strlen(text)});
}

void rcoll_agent_report_failure(int status, const char *reason)
{
    rcoll_channel_send(&rcoll_agent.front, (struct message){MESSAGE_FAILED, .code = status, .data = reason,
                                                            .length = strlen(reason)});
}

static bool waits_for_filters(void)
{
    return rcoll_deadline_pending(grace_timer) && rcoll_filters_running();
}

void rcoll_agent_check_done(void)
{
    if (rcoll_agent.running > 0)
        return;
    if (!rcoll_streams_open() && !waits_for_filters())
        finish();
    if (!rcoll_deadline_pending(linger_timer))
        rcoll_deadline_set(linger_timer, LINGER_MS);
}

/* Counts the children of ranks that may still write, such as a compressor. */
static int count_writing_children(bool name_them)
{
    int count = 0;
    DIR *processes = opendir("/proc");
    for (pid_t pid; (pid = rcoll_process_next_in_job(processes)) >= 0;) {
        int rank = rcoll_streams_held_by(pid);
        if (rank < 0)
            continue;
        if (name_them && count < MOST_NAMED_CHILDREN) {
            char *text =
                rcoll_format("rank %d has ended; waiting for its child '%s' (pid %d), which still has "
                             "its output open",
                             rank, rcoll_process_name(pid), (int)pid);
            rcoll_agent_notice(text);
            free(text);
        }
        count++;
    }
    return count;
}

static void on_linger_over(void *context)
{
    static int checks;
    bool wait_longer;
    if (rcoll_agent.stopping) {
        wait_longer = rcoll_deadline_pending(grace_timer) && count_writing_children(false) > 0;
    } else if (rcoll_streams_blocked()) {
        /* Time for which a slow reader holds the writers back does not count against them. */
        wait_longer = true;
    } else {
        checks++;
        wait_longer = count_writing_children(checks == CHECKS_BEFORE_NOTICE) > 0;
    }
    if (!wait_longer && !waits_for_filters())
        finish();
    rcoll_deadline_set(linger_timer, LINGER_MS);
}

static void on_grace_over(void *context)
{
    rcoll_ranks_stop(SIGKILL);
}

static void stop(int number)
{
    rcoll_checkpoint_flush();
    rcoll_deadline_pause(false);
    if (number == SIGKILL)
        rcoll_deadline_cancel(grace_timer);
    else if (!rcoll_agent.stopping)
        rcoll_deadline_set(grace_timer, rcoll_agent.job.grace_ms);
    rcoll_agent.stopping = true;
    rcoll_ranks_stop(number);
    rcoll_server_release_aborts();
    rcoll_agent_check_done();
}

static void pass_on_signal(int number)
{
    if (number == SIGSTOP || number == SIGCONT)
        rcoll_deadline_pause(number == SIGSTOP);
    rcoll_checkpoint_flush();
    if (number == SIGUSR1)
        rcoll_checkpoint_request();
    else
        rcoll_ranks_signal(number);
}

/* The ranks get their grace period. The agent then stays until the kernel closes the connection, so that the
 * front end learns the reason if the network comes back first. */
static void on_cut_off(void)
{
    rcoll_agent_report_failure(STATUS_FAILED, "the host was cut off from rdmarun, and ended its ranks");
    stop(SIGTERM);
}

static int start_job(void)
{
    struct agent *agent = &rcoll_agent;
    agent->ranks = rcoll_zeroed((size_t)rcoll_job_ranks_on(&agent->job, agent->host), sizeof *agent->ranks);
    for (int number = 0; number < agent->job.size; number++)
        if (agent->job.host_of[number] == agent->host)
            agent->ranks[agent->rank_count++].number = number;

    int rc =
        rcoll_limits_raise(rcoll_agent_descriptors(agent->rank_count) + rcoll_inherited_descriptor_count());
    if (rc < 0)
        return rc;
    hwloc_topology_t topology = rcoll_topology_load();
    hwloc_cpuset_t *cpus;
    rc = rcoll_binding_plan(topology, &agent->job, agent->host, &cpus);
    if (rc < 0)
        return rc;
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
    if (message->detail > 0)
        rcoll_heartbeat_start(message->detail, on_cut_off);
    return true;
}

static void on_terminal(const struct message *message)
{
    rcoll_terminal_describe(message);
    rcoll_streams_resize();
    rcoll_ranks_signal(SIGWINCH);
}

static bool on_message(void *owner, const struct message *message)
{
    switch (message->type) {
    case MESSAGE_JOB: return on_job(message);
    case MESSAGE_INPUT: rcoll_rank_input_feed(message); return true;
    case MESSAGE_OUTPUT_ACK: return rcoll_streams_on_ack(message->code, message->detail);
    case MESSAGE_SIGNAL: pass_on_signal(message->code); return true;
    case MESSAGE_STOP: stop(message->code); return true;
    case MESSAGE_KILL: return rcoll_ranks_kill(message->rank);
    case MESSAGE_DEATH: return rcoll_server_announce_deaths(message);
    case MESSAGE_TERMINAL: on_terminal(message); return true;
    case MESSAGE_GET_RECORDS: rcoll_records_send(); return true;
    case MESSAGE_LOOKUP: return rcoll_server_lookup(message);
    case MESSAGE_FENCE_DONE:
    case MESSAGE_LOOKUP_REPLY: return rcoll_server_answer(message);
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
    char *reason = rcoll_format("the agent got %s%s", rcoll_signal_words(number),
                                rcoll_limits_blame_signal(number, NULL));
    rcoll_agent_report_failure(STATUS_SIGNAL + number, reason);
    free(reason);
    stop(number);
}

static void on_child(int number, short what, void *context)
{
    rcoll_ranks_reap();
    rcoll_agent_check_done();
}

static void *serve(void *context)
{
    evthread_use_pthreads();

    struct agent *agent = &rcoll_agent;
    agent->loop = rcoll_loop_new();
    grace_timer = rcoll_deadline_new(agent->loop, on_grace_over, NULL);
    linger_timer = rcoll_deadline_new(agent->loop, on_linger_over, NULL);
    rcoll_watch_signal(agent->loop, SIGCHLD, on_child, NULL);
    rcoll_watch_signal(agent->loop, KEEPER_GONE, on_keeper_gone, NULL);
    rcoll_watch_signal(agent->loop, SIGTERM, on_stop_signal, NULL);
    rcoll_watch_signal(agent->loop, SIGINT, on_stop_signal, NULL);
    rcoll_watch_signal(agent->loop, SIGXCPU, on_stop_signal, NULL);

    /* Whatever a library prints must not land among the messages. */
    int write_fd = dup(STDOUT_FILENO);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    agent->front = (struct channel){.on_message = on_message, .on_close = on_front_gone};
    rcoll_channel_open(&agent->front, agent->loop, STDIN_FILENO, write_fd);
    rcoll_channel_greet(&agent->front);
    event_base_dispatch(agent->loop);
    rcoll_die(STATUS_FAILED, "the agent's event loop failed: %m");
}

/* By default each thread would get a stack as large as 'ulimit -s', and reserve 64 MiB for a heap. */
static void size_threads(void)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 2 << 20);
    pthread_setattr_default_np(&attributes);
    pthread_attr_destroy(&attributes);
    mallopt(M_ARENA_MAX, 1);
}

void rcoll_agent_main(int input, int ranks)
{
    rcoll_fork_under_keeper(rcoll_agent_tasks(ranks));
    rcoll_rank_input_share(input);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    /* A batch system sends these to every process of a job, to warn the ranks. */
    signal(SIGUSR1, SIG_IGN);
    signal(SIGUSR2, SIG_IGN);
    if (rcoll_limits_check_memory() < 0)
        rcoll_die(STATUS_FAILED, "%s", rcoll_error_message());

    /* PMIx needs more stack than a low 'ulimit -s' leaves to the main thread. */
    size_threads();
    pthread_t thread;
    errno = pthread_create(&thread, NULL, serve, NULL);
    if (errno != 0)
        rcoll_die(STATUS_FAILED, "cannot start a thread: %m%s",
                  rcoll_limits_blame_tasks(rcoll_agent_tasks(ranks)));
    for (;;)
        pause();
}
