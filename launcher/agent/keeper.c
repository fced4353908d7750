#include "launcher/agent/keeper.h"

#include "launcher/process.h"
#include "launcher/util.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* Fields of /proc/PID/stat, as proc(5) numbers them, and the kernel's PF_EXITING. */
enum { STAT_NAME = 2, STAT_PARENT = 4, STAT_FLAGS = 9, FLAG_EXITING = 4 };

/* Returns 0 if the process is gone. */
static unsigned long read_stat(pid_t pid, int field)
{
    char text[256];
    snprintf(text, sizeof text, "/proc/%d/stat", pid);
    int fd = open(text, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    ssize_t length = read(fd, text, sizeof text - 1);
    close(fd);
    text[length < 0 ? 0 : length] = '\0';

    const char *at = strrchr(text, ')'); /* the name may hold anything */
    for (int passed = STAT_NAME; at && passed < field; passed++)
        at = strchr(at + 1, ' ');
    return at ? strtoul(at, NULL, 10) : 0;
}

bool rcoll_is_exiting(pid_t pid)
{
    return read_stat(pid, STAT_FLAGS) & FLAG_EXITING;
}

/* Only children are signalled: their ids cannot pass to another process before we reap them. */
static int kill_children(void)
{
    DIR *processes = opendir("/proc");
    if (!processes)
        return 0;
    int killed = 0;
    pid_t pid;
    for (const struct dirent *entry; (entry = readdir(processes));)
        if (rcoll_parse_count(entry->d_name, INT_MAX, &pid) && (pid_t)read_stat(pid, STAT_PARENT) == getpid())
            killed += kill(pid, SIGKILL) == 0;
    closedir(processes);
    return killed;
}

void rcoll_kill_descendants(void)
{
    /* Each round's dead leave us their children for the next. */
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

__attribute__((noreturn)) static void keep(pid_t agent, const sigset_t *signals)
{
    /* Under another name, it survives a "killall -9 rdmarun" to do its job. */
    prctl(PR_SET_NAME, "rcoll-keeper");
    int status = 0;
    while (waitpid(agent, &status, WNOHANG) == 0) {
        int number = sigwaitinfo(signals, NULL);
        if (number > 0 && number != SIGCHLD)
            kill(agent, number);
    }
    rcoll_kill_descendants();
    if (WIFSIGNALED(status))
        rcoll_die(STATUS_SIGNAL + WTERMSIG(status), "the agent was killed by %s",
                  rcoll_signal_words(WTERMSIG(status)));
    _exit(WEXITSTATUS(status));
}

void rcoll_fork_under_keeper(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGHUP);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    signal(SIGCHLD, SIG_DFL);

    prctl(PR_SET_CHILD_SUBREAPER, 1);
    pid_t agent = rcoll_fork_detached((int[]){STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO},
                                      RCOLL_LEADS_SESSION, KEEPER_GONE);
    if (agent < 0)
        rcoll_die(STATUS_FAILED, "cannot start the agent: %m");
    if (agent > 0)
        keep(agent, &signals);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}
