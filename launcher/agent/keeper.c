#include "launcher/agent/keeper.h"

#include "launcher/common/process.h"
#include "launcher/common/ulimits.h"
#include "launcher/common/util.h"
#include "runtime/base/proc.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* Only children are signalled: their ids cannot pass to another process before we reap them. */
static int kill_children(void)
{
    int killed = 0;
    DIR *processes = opendir("/proc");
    for (pid_t pid; (pid = rcoll_proc_next(processes)) >= 0;)
        if (rcoll_read_proc_stat(pid).parent == getpid())
            killed += kill(pid, SIGKILL) == 0;
    return killed;
}

void rcoll_kill_descendants(void)
{
    /* We adopt the children of those that we kill, and kill them in the next round. */
    pid_t reaped;
    while ((reaped = waitpid(-1, NULL, WNOHANG)) >= 0) {
        if (reaped > 0)
            continue;
        int killed = kill_children();
        if (killed == 0)
            return;
        while (killed-- > 0)
            wait(NULL);
    }
}

/* Under another name and command line, the keeper survives a "killall -9 rdmarun" or a "pkill -9 -f solver",
 * which would take the agent too, and leave nobody to end the ranks' children. */
static void change_name(void)
{
    static const char name[] = "rcoll-keeper";
    prctl(PR_SET_NAME, name);

    FILE *command_line = fopen("/proc/self/cmdline", "re");
    if (!command_line)
        return;
    size_t length = 0;
    while (getc(command_line) != EOF)
        length++;
    fclose(command_line);
    /* The arguments lie in one block, which begins with this one. The keeper needs none of them. */
    memset(program_invocation_name, 0, length);
    snprintf(program_invocation_name, length, "%s", name);
}

__attribute__((noreturn)) static void keep(pid_t agent, const sigset_t *signals)
{
    change_name();
    int status = 0;
    struct rusage usage = {0};
    while (wait4(agent, &status, WNOHANG, &usage) == 0) {
        int number = sigwaitinfo(signals, NULL);
        if (number > 0 && number != SIGCHLD)
            kill(agent, number);
    }
    rcoll_kill_descendants();
    if (WIFSIGNALED(status))
        rcoll_die(STATUS_SIGNAL + WTERMSIG(status), "the agent was killed by %s%s",
                  rcoll_signal_words(WTERMSIG(status)), rcoll_limits_blame_signal(WTERMSIG(status), &usage));
    _exit(WEXITSTATUS(status));
}

void rcoll_fork_under_keeper(int tasks)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGHUP);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGUSR1);
    sigaddset(&signals, SIGUSR2);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    signal(SIGCHLD, SIG_DFL);

    prctl(PR_SET_CHILD_SUBREAPER, 1);
    pid_t agent = rcoll_fork_detached((int[]){STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO},
                                      RCOLL_LEADS_SESSION, KEEPER_GONE);
    if (agent < 0)
        rcoll_die(STATUS_FAILED, "cannot fork: %m%s", rcoll_limits_blame_tasks(tasks));
    if (agent > 0)
        keep(agent, &signals);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}
