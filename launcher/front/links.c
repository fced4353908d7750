#include "launcher/front/links.h"

#include "launcher/agent/agent.h"
#include "launcher/common/process.h"
#include "launcher/common/srun.h"
#include "launcher/common/ulimits.h"
#include "launcher/front/front.h"
#include "launcher/front/input.h"
#include "launcher/front/placement.h"
#include "runtime/base/error.h"

#include <ctype.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* A terminal would mangle the stream, and nobody could answer a prompt. The keep-alives detect a dead host.
 */
#define SSH "ssh -T -x -o BatchMode=yes -o ServerAliveInterval=10 -o ServerAliveCountMax=3"

enum {
    KEPT_ERROR_BYTES = 1024,
    /* How long a remote shell may outlast its stream, or the stream the shell. */
    HALF_CLOSED_MS = 3000,
};

static const char *name_of(const struct link *link)
{
    return rcoll_front.job->hosts.items[link->host];
}

static bool is_local(const struct link *link)
{
    return !rcoll_front.options->use_srun && !rcoll_front.options->hosts.items[link->host].user &&
           rcoll_is_this_host(name_of(link));
}

static bool read_errors(struct link *link)
{
    ssize_t length = rcoll_read_into(link->error_text, event_get_fd(link->errors));
    if (length == 0 || (length < 0 && errno != EAGAIN))
        event_del(link->errors);
    if (evbuffer_get_length(link->error_text) > KEPT_ERROR_BYTES)
        evbuffer_drain(link->error_text, evbuffer_get_length(link->error_text) - KEPT_ERROR_BYTES);
    return length > 0;
}

static void on_errors(int fd, short what, void *context)
{
    read_errors(context);
}

/* Fails the job, quoting on the same line what the remote shell or the agent said. */
static void fail_job(struct link *link, const char *problem)
{
    for (int reads = 0; reads < 16; reads++)
        if (!read_errors(link))
            break;
    char text[KEPT_ERROR_BYTES + 1];
    int length = evbuffer_remove(link->error_text, text, KEPT_ERROR_BYTES);
    int kept = 0;
    for (int i = 0; i < length; i++)
        if (!iscntrl((unsigned char)text[i]))
            text[kept++] = text[i];
        else if (kept > 0 && text[kept - 1] != ' ')
            text[kept++] = ' ';
    kept -= kept > 0 && text[kept - 1] == ' ';
    text[kept] = '\0';
    const char *quote = text + (rcoll_starts_with(text, "rdmarun: ") ? strlen("rdmarun: ") : 0);
    rcoll_front_fail(CAUSE_OUTSIDE, STATUS_FAILED, "%s: %s%s%s", name_of(link), problem, kept ? ": " : "",
                     quote);
}

static void disconnect(struct link *link)
{
    rcoll_channel_close(&link->channel);
    /* The keeper of a local agent must live to clean up. */
    if (link->pid != 0 && link->local)
        kill(link->pid, SIGHUP);
    else if (link->pid != 0 && kill(-link->pid, SIGKILL) != 0)
        kill(link->pid, SIGKILL);
    link->pid = 0;
}

static void finish(struct link *link)
{
    if (link->finished)
        return;
    link->finished = true;
    if (link->garbled)
        fail_job(link, "the agent's messages are garbled; the remote shell must pass all bytes unchanged");
    else if (!link->channel.greeted)
        fail_job(link, "cannot start an agent");
    else if (!link->done)
        fail_job(link, "lost the agent");
    disconnect(link);
    rcoll_front_advance();
}

static void on_half_closed_too_long(void *context)
{
    finish(context);
}

static void check_end(struct link *link)
{
    if (link->garbled || (link->pid == 0 && !link->channel.open))
        finish(link);
    else
        rcoll_deadline_set(link->half_closed, HALF_CLOSED_MS);
}

static void on_close(void *owner, bool garbled)
{
    struct link *link = owner;
    link->garbled = garbled;
    check_end(link);
}

static bool on_message(void *owner, const struct message *message)
{
    struct link *link = owner;
    if (message->type != MESSAGE_DONE)
        return rcoll_front_on_message(link, message);
    link->done = true;
    rcoll_input_rewind(link->host, message->detail);
    rcoll_channel_close(&link->channel);
    check_end(link);
    return true;
}

static void on_child(int number, short what, void *context)
{
    for (pid_t pid; (pid = waitpid(-1, NULL, WNOHANG)) > 0;)
        for (struct link *link = rcoll_front.links; link < rcoll_front.links + rcoll_front.job->hosts.count;
             link++)
            if (link->pid == pid) {
                link->pid = 0;
                check_end(link);
            }
}

static void on_greeting(void *owner, const char *version)
{
    struct link *link = owner;
    /* What came before is a banner, which would explain no later failure. */
    read_errors(link);
    evbuffer_drain(link->error_text, KEPT_ERROR_BYTES);
    if (strcmp(version, WIRE_VERSION) != 0) {
        rcoll_front_fail(CAUSE_OUTSIDE, STATUS_FAILED,
                         "%s has rdmarun %s, but this is " WIRE_VERSION
                         "; install the same version on every host",
                         name_of(link), version);
        finish(link);
    }
    rcoll_front_advance();
}

static void on_start_timeout(void *context)
{
    char *problem = rcoll_format("no agent answered within %g seconds (--start-timeout)",
                                 rcoll_front.options->start_timeout_ms / 1000.0);
    for (int host = 0; host < rcoll_front.job->hosts.count; host++)
        if (!rcoll_front.links[host].channel.greeted)
            fail_job(&rcoll_front.links[host], problem);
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
__attribute__((noreturn)) static void run_remote_shell(const struct link *link)
{
    const struct options *options = rcoll_front.options;
    const struct host *host = &options->hosts.items[link->host];
    char *self = rcoll_own_path();
    const char *command = options->rsh ? options->rsh : SSH;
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

static void start(struct link *link)
{
    /* One socket for both ways would share its blocking mode between a wrapper's processes. */
    int down[2];
    int up[2];
    int errors[2];
    if (pipe(down) != 0 || pipe(up) != 0 || pipe(errors) != 0)
        rcoll_die(STATUS_FAILED, "cannot make a stream for %s: %m", name_of(link));

    int input = link->local ? rcoll_input_share(link->host) : -1;
    int ranks = link->local ? rcoll_job_ranks_on(rcoll_front.job, link->host) : 0;
    /* A remote shell that is still connecting would not notice that we died. */
    link->pid = rcoll_fork_detached((int[]){down[0], up[1], errors[1]}, RCOLL_LEADS_SESSION,
                                    link->local ? 0 : SIGKILL);
    if (link->pid < 0)
        rcoll_die(STATUS_FAILED, "cannot start a process for %s: %m%s", name_of(link),
                  rcoll_limits_blame_tasks(rcoll_agent_tasks(ranks) + rcoll_front.job->hosts.count));
    if (link->pid == 0 && link->local)
        rcoll_agent_main(input, ranks);
    if (link->pid == 0)
        run_remote_shell(link);
    close(down[0]);
    close(up[1]);
    close(errors[1]);

    evutil_make_socket_nonblocking(errors[0]);
    link->error_text = rcoll_need(evbuffer_new());
    link->errors = rcoll_need(event_new(rcoll_front.loop, errors[0], EV_READ | EV_PERSIST, on_errors, link));
    event_add(link->errors, NULL);
    link->channel = (struct channel){
        .on_greeting = on_greeting, .on_message = on_message, .on_close = on_close, .owner = link};
    rcoll_channel_open(&link->channel, rcoll_front.loop, up[0], down[1]);
}

/* A local agent has the same limit as we do, so a refusal names a number that is enough for both. */
static void raise_limits(void)
{
    const struct job *job = rcoll_front.job;
    int needed = 16 + 3 * job->hosts.count;
    for (int host = 0; host < job->hosts.count; host++) {
        if (!rcoll_front.links[host].local)
            continue;
        int for_agent = rcoll_agent_descriptors(rcoll_job_ranks_on(job, host));
        needed = for_agent > needed ? for_agent : needed;
    }
    if (rcoll_limits_raise(needed + rcoll_inherited_descriptor_count()) < 0)
        rcoll_die(STATUS_FAILED, "%s", rcoll_error_message());
}

void rcoll_links_start(void)
{
    const struct job *job = rcoll_front.job;
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGCHLD, SIG_DFL);

    rcoll_front.links = rcoll_zeroed((size_t)job->hosts.count, sizeof *rcoll_front.links);
    for (int host = 0; host < job->hosts.count; host++) {
        struct link *link = &rcoll_front.links[host];
        link->host = host;
        link->local = is_local(link);
        link->half_closed = rcoll_deadline_new(rcoll_front.loop, on_half_closed_too_long, link);
    }
    raise_limits();
    for (int host = 0; host < job->hosts.count; host++)
        start(&rcoll_front.links[host]);
    /* libevent's signal state is global, so it is set up only once the local agent has been forked. */
    rcoll_watch_signal(rcoll_front.loop, SIGCHLD, on_child, NULL);
    raise(SIGCHLD);
    rcoll_deadline_set(rcoll_deadline_new(rcoll_front.loop, on_start_timeout, NULL),
                       rcoll_front.options->start_timeout_ms);
}

void rcoll_links_cut(void)
{
    for (int host = 0; host < rcoll_front.job->hosts.count; host++)
        finish(&rcoll_front.links[host]);
}
