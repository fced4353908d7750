#include "launcher/front/agents.h"

#include "launcher/agent/agent.h"
#include "launcher/common/process.h"
#include "launcher/common/srun.h"
#include "launcher/common/ulimits.h"
#include "launcher/front/deaths.h"
#include "launcher/front/front.h"
#include "launcher/front/input.h"
#include "launcher/front/placement.h"
#include "runtime/base/clock.h"
#include "runtime/base/error.h"
#include "runtime/base/settings.h"

#include <ctype.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* A terminal would mangle the stream, and nobody could answer a prompt. The keep-alives detect a dead host.
 * The user's arguments go in the middle, because ssh takes the last of its flags but the first of each -o. */
#define SSH "ssh -T -x %s -o BatchMode=yes -o ServerAliveInterval=10 -o ServerAliveCountMax=3"

enum {
    KEPT_ERROR_BYTES = 1024,
    /* How long a remote shell may outlast its stream, or the stream the shell. */
    HALF_CLOSED_MS = 3000,
};

static const char *name_of(const struct agent_proxy *agent)
{
    return rcoll_front.job->hosts.items[agent->host];
}

static bool read_errors(struct agent_proxy *agent)
{
    ssize_t length = rcoll_read_into(agent->error_text, event_get_fd(agent->errors));
    if (length == 0 || (length < 0 && errno != EAGAIN))
        event_del(agent->errors);
    if (evbuffer_get_length(agent->error_text) > KEPT_ERROR_BYTES)
        evbuffer_drain(agent->error_text, evbuffer_get_length(agent->error_text) - KEPT_ERROR_BYTES);
    return length > 0;
}

static void on_errors(int fd, short what, void *context)
{
    read_errors(context);
}

/* Fails the job, unless that survives the loss of a host. The line quotes what the remote shell or the agent
 * said. */
static void lose_host(struct agent_proxy *agent, const char *problem)
{
    for (int reads = 0; reads < 16; reads++)
        if (!read_errors(agent))
            break;
    char text[KEPT_ERROR_BYTES + 1];
    int length = evbuffer_remove(agent->error_text, text, KEPT_ERROR_BYTES);
    int kept = 0;
    for (int i = 0; i < length; i++)
        if (!iscntrl((unsigned char)text[i]))
            text[kept++] = text[i];
        else if (kept > 0 && text[kept - 1] != ' ')
            text[kept++] = ' ';
    kept -= kept > 0 && text[kept - 1] == ' ';
    text[kept] = '\0';
    const char *quote = text + (rcoll_starts_with(text, "rdmarun: ") ? strlen("rdmarun: ") : 0);
    char *line = rcoll_format("%s: %s%s%s", name_of(agent), problem, kept ? ": " : "", quote);
    if (rcoll_front_survives())
        rcoll_deaths_on_host(agent->host, line);
    else
        rcoll_front_fail(CAUSE_OUTSIDE, STATUS_FAILED, "%s", line);
    free(line);
}

static void disconnect(struct agent_proxy *agent)
{
    rcoll_channel_close(&agent->channel);
    /* The keeper of a local agent must live to clean up. */
    if (agent->pid != 0 && agent->local)
        kill(agent->pid, SIGHUP);
    else if (agent->pid != 0 && kill(-agent->pid, SIGKILL) != 0)
        kill(agent->pid, SIGKILL);
    agent->pid = 0;
}

static void finish(struct agent_proxy *agent)
{
    if (agent->finished)
        return;
    agent->finished = true;
    if (agent->garbled)
        lose_host(agent, "the agent's messages are garbled; the remote shell must pass all bytes unchanged");
    else if (!agent->channel.greeted)
        lose_host(agent, "cannot start an agent");
    else if (!agent->done && agent->pid != 0 && agent->channel.open)
        lose_host(agent, "the agent has been silent for RCOLL_SILENCE_TIMEOUT");
    else if (!agent->done)
        lose_host(agent, "lost the agent");
    disconnect(agent);
    rcoll_front_advance();
}

static void on_overdue(void *context)
{
    finish(context);
}

static void check_end(struct agent_proxy *agent)
{
    if (agent->garbled || (agent->pid == 0 && !agent->channel.open))
        finish(agent);
    else
        rcoll_deadline_set(agent->overdue, HALF_CLOSED_MS);
}

static void on_close(void *owner, bool garbled)
{
    struct agent_proxy *agent = owner;
    agent->garbled = garbled;
    check_end(agent);
}

static bool on_message(void *owner, const struct message *message)
{
    struct agent_proxy *agent = owner;
    /* Survivors go on only once we announce a host's loss. A live agent sends heartbeats, so silence counts.
     */
    if (!agent->local && agent->pid != 0 && rcoll_settings.fault_tolerance && rcoll_front.started)
        rcoll_deadline_set(agent->overdue, rcoll_settings.silence_timeout / RCOLL_MILLISECOND);
    if (message->type != MESSAGE_DONE)
        return rcoll_front_on_message(agent, message);
    agent->done = true;
    rcoll_input_rewind(agent->host, message->detail);
    rcoll_channel_close(&agent->channel);
    check_end(agent);
    return true;
}

static void on_child(int number, short what, void *context)
{
    for (pid_t pid; (pid = waitpid(-1, NULL, WNOHANG)) > 0;)
        for (struct agent_proxy *agent = rcoll_front.agents;
             agent < rcoll_front.agents + rcoll_front.job->hosts.count; agent++)
            if (agent->pid == pid) {
                agent->pid = 0;
                check_end(agent);
            }
}

static void on_greeting(void *owner, const char *version)
{
    struct agent_proxy *agent = owner;
    /* What came before is a banner, which would explain no later failure. */
    read_errors(agent);
    evbuffer_drain(agent->error_text, KEPT_ERROR_BYTES);
    if (strcmp(version, WIRE_VERSION) != 0) {
        rcoll_front_fail(CAUSE_OUTSIDE, STATUS_FAILED,
                         "%s has rdmarun %s, but this is " WIRE_VERSION
                         "; install the same version on every host",
                         name_of(agent), version);
        finish(agent);
    }
    rcoll_front_advance();
}

static void on_start_timeout(void *context)
{
    char *problem = rcoll_format("no agent answered within %g seconds (--start-timeout)",
                                 rcoll_front.options->start_timeout_ms / 1000.0);
    for (int host = 0; host < rcoll_front.job->hosts.count; host++)
        if (!rcoll_front.agents[host].channel.greeted)
            lose_host(&rcoll_front.agents[host], problem);
    free(problem);
}

/* Quotes only where it must, so that a command that runs no shell, such as "docker exec -i", works too. */
static char *quote_for_shell(const char *text)
{
    char *quoted = rcoll_zeroed(strlen(text) + 1, 2);
    for (char *to = quoted; *text; *to++ = *text++)
        if (isascii(*text) && !isalnum((unsigned char)*text) && !strchr("/._-+", *text))
            *to++ = '\\';
    return quoted;
}

/* Other hosts must have rdmarun where this one has. All else travels in the stream, safe from any shell. */
__attribute__((noreturn)) static void run_remote_shell(const struct agent_proxy *agent)
{
    const struct options *options = rcoll_front.options;
    const struct host *host = &options->hosts.items[agent->host];
    char *self = rcoll_own_path();
    const char *arguments = options->rsh_arguments ? options->rsh_arguments : "";
    char *command =
        options->rsh ? rcoll_format("%s %s", options->rsh, arguments) : rcoll_format(SSH, arguments);
    char *target = host->user ? rcoll_format("%s@%s", host->user, host->name) : host->name;
    rcoll_limits_restore();
    /* It describes the user's own login, which an agent must not take for its connection to us. */
    unsetenv("SSH_CONNECTION");
    if (options->use_srun)
        rcoll_srun_exec(host->name, self);
    else
        execl("/bin/sh", "sh", "-c", rcoll_format("exec %s \"$@\"", command), "sh", target,
              quote_for_shell(self), AGENT_OPTION, NULL);
    rcoll_die(STATUS_FAILED, "cannot run /bin/sh: %m");
}

static void start(struct agent_proxy *agent)
{
    /* Each direction has a pipe. With one socket, a process of the remote shell that made its input
     * non-blocking would do the same to another's output. */
    int down[2];
    int up[2];
    int errors[2];
    if (pipe(down) != 0 || pipe(up) != 0 || pipe(errors) != 0)
        rcoll_die(STATUS_FAILED, "cannot make a stream for %s: %m", name_of(agent));

    int input = agent->local ? rcoll_input_share(agent->host) : -1;
    int ranks = agent->local ? rcoll_job_ranks_on(rcoll_front.job, agent->host) : 0;
    /* A remote shell that is still connecting would not notice that we died. */
    agent->pid = rcoll_fork_detached((int[]){down[0], up[1], errors[1]}, RCOLL_LEADS_SESSION,
                                     agent->local ? 0 : SIGKILL);
    if (agent->pid < 0)
        rcoll_die(STATUS_FAILED, "cannot start a process for %s: %m%s", name_of(agent),
                  rcoll_limits_blame_tasks(rcoll_agent_tasks(ranks) + rcoll_front.job->hosts.count));
    if (agent->pid == 0 && agent->local)
        rcoll_agent_main(input, ranks);
    if (agent->pid == 0)
        run_remote_shell(agent);
    close(down[0]);
    close(up[1]);
    close(errors[1]);

    evutil_make_socket_nonblocking(errors[0]);
    agent->error_text = rcoll_need(evbuffer_new());
    agent->errors =
        rcoll_need(event_new(rcoll_front.loop, errors[0], EV_READ | EV_PERSIST, on_errors, agent));
    event_add(agent->errors, NULL);
    agent->channel = (struct channel){
        .on_greeting = on_greeting, .on_message = on_message, .on_close = on_close, .owner = agent};
    rcoll_channel_open(&agent->channel, rcoll_front.loop, up[0], down[1]);
}

/* A local agent has the same limit as we do, so a refusal names a number that is enough for both. */
static void raise_limits(void)
{
    const struct job *job = rcoll_front.job;
    int needed = 16 + 3 * job->hosts.count;
    for (int host = 0; host < job->hosts.count; host++) {
        if (!rcoll_front.agents[host].local)
            continue;
        int for_agent = rcoll_agent_descriptors(rcoll_job_ranks_on(job, host));
        needed = for_agent > needed ? for_agent : needed;
    }
    if (rcoll_limits_raise(needed + rcoll_inherited_descriptor_count()) < 0)
        rcoll_die(STATUS_FAILED, "%s", rcoll_error_message());
}

void rcoll_agents_start(void)
{
    const struct job *job = rcoll_front.job;
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGCHLD, SIG_DFL);

    rcoll_front.agents = rcoll_zeroed((size_t)job->hosts.count, sizeof *rcoll_front.agents);
    for (int host = 0; host < job->hosts.count; host++) {
        struct agent_proxy *agent = &rcoll_front.agents[host];
        agent->host = host;
        agent->local = rcoll_host_is_local(rcoll_front.options, host);
        agent->overdue = rcoll_deadline_new(rcoll_front.loop, on_overdue, agent);
    }
    raise_limits();
    for (int host = 0; host < job->hosts.count; host++)
        start(&rcoll_front.agents[host]);
    /* libevent's signal state is global, so it is set up only once the local agent has been forked. */
    rcoll_watch_signal(rcoll_front.loop, SIGCHLD, on_child, NULL);
    raise(SIGCHLD);
    rcoll_deadline_set(rcoll_deadline_new(rcoll_front.loop, on_start_timeout, NULL),
                       rcoll_front.options->start_timeout_ms);
}

void rcoll_agents_disconnect(void)
{
    for (int host = 0; host < rcoll_front.job->hosts.count; host++)
        finish(&rcoll_front.agents[host]);
}
