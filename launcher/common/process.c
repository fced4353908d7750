#include "launcher/common/process.h"

#include "launcher/common/ulimits.h"
#include "launcher/common/util.h"

#include <ctype.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

DIR *rcoll_proc_list(pid_t pid, const char *folder)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", (int)pid, folder);
    return opendir(path);
}

int rcoll_proc_next(DIR *list)
{
    if (!list)
        return -1;
    for (const struct dirent *entry; (entry = readdir(list));)
        if (isdigit((unsigned char)entry->d_name[0]))
            return (int)strtol(entry->d_name, NULL, 10);
    closedir(list);
    return -1;
}

static struct {
    int *descriptors;
    int count, highest;
    sigset_t ignored;
} inherited = {.highest = STDERR_FILENO};

void rcoll_inheritance_add(int fd)
{
    inherited.descriptors =
        rcoll_need(reallocarray(inherited.descriptors, (size_t)inherited.count + 1, sizeof fd));
    inherited.descriptors[inherited.count++] = fd;
    if (fd > inherited.highest)
        inherited.highest = fd;
}

void rcoll_inheritance_note(void)
{
    /* What came through exec is not marked close-on-exec, whereas the list's own descriptor is. */
    DIR *descriptors = opendir("/proc/self/fd");
    for (int fd; (fd = rcoll_proc_next(descriptors)) >= 0;)
        if (fd > STDERR_FILENO && fcntl(fd, F_GETFD) == 0)
            rcoll_inheritance_add(fd);

    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
            sigaddset(&inherited.ignored, number);
    }
}

int rcoll_inherited_descriptor_count(void)
{
    int count = 0;
    for (int i = 0; i < inherited.count; i++)
        count += fcntl(inherited.descriptors[i], F_GETFD) == 0;
    return count;
}

void rcoll_inheritance_restore(void)
{
    for (int number = 1; number < NSIG; number++)
        if (sigismember(&inherited.ignored, number) == 1)
            signal(number, SIG_IGN);
    rcoll_limits_restore();
}

static bool is_inherited(int fd)
{
    for (int i = 0; i < inherited.count; i++)
        if (inherited.descriptors[i] == fd)
            return true;
    return false;
}

static void close_other_descriptors(void)
{
    for (int fd = STDERR_FILENO + 1; fd < inherited.highest; fd++)
        if (!is_inherited(fd))
            close(fd);
    if (syscall(SYS_close_range, (unsigned)inherited.highest + 1, ~0U, 0U) == 0)
        return;
    /* Linux before 5.9. Descriptors are handed out lowest first, so a long gap is the end. */
    for (int fd = inherited.highest + 1, gap = 0; gap < 1024; fd++)
        gap = close(fd) == 0 ? 0 : gap + 1;
}

static void detach(const int streams[3], enum rcoll_leads leads, int death_signal, pid_t parent)
{
    if (leads == RCOLL_LEADS_SESSION)
        setsid();
    else
        setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, death_signal);
    if (getppid() != parent)
        _exit(STATUS_FAILED);
    for (int fd = 0; fd < 3; fd++)
        dup2(streams[fd], fd);
    close_other_descriptors();
    for (int number = 1; number < SIGRTMIN; number++)
        signal(number, SIG_DFL);
}

pid_t rcoll_fork_detached(const int streams[3], enum rcoll_leads leads, int death_signal)
{
    /* A signal that is sent to the child at once must not run the parent's handler there. */
    sigset_t mask;
    sigset_t before;
    sigfillset(&mask);
    pthread_sigmask(SIG_SETMASK, &mask, &before);

    pid_t parent = getpid();
    pid_t child = fork();
    if (child == 0) {
        detach(streams, leads, death_signal, parent);
        sigemptyset(&before);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return child;
}

void rcoll_watch_signal(struct event_base *loop, int number, event_callback_fn handler, void *context)
{
    event_add(rcoll_need(evsignal_new(loop, number, handler, context)), NULL);
}

char *rcoll_own_path(void)
{
    char *path = realpath("/proc/self/exe", NULL);
    if (!path)
        rcoll_die(STATUS_FAILED, "cannot find the path of rdmarun: %m");
    return path;
}

const char *rcoll_signal_words(int number)
{
    static char words[64];
    snprintf(words, sizeof words, "signal %d (%s)", number, strsignal(number));
    return words;
}
