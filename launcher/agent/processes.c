#include "launcher/agent/processes.h"

#include "launcher/common/process.h"
#include "runtime/base/proc.h"

#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

bool rcoll_process_is_in_job(pid_t pid)
{
    return pid > 0 && pid != getpid() && getsid(pid) == getpid();
}

pid_t rcoll_process_next_in_job(DIR *processes)
{
    pid_t pid = rcoll_proc_next(processes);
    while (pid >= 0 && !rcoll_process_is_in_job(pid))
        pid = rcoll_proc_next(processes);
    return pid;
}

/* The text lasts until the next call, and is empty if the file cannot be read. */
static char *read_proc_file(pid_t pid, const char *name)
{
    static char text[16 << 10];
    snprintf(text, sizeof text, "/proc/%d/%s", (int)pid, name);
    int file = open(text, O_RDONLY | O_CLOEXEC);
    ssize_t length = 0;
    if (file >= 0) {
        length = read(file, text, sizeof text - 1);
        close(file);
    }
    text[length < 0 ? 0 : length] = '\0';
    return text;
}

const char *rcoll_process_name(pid_t pid)
{
    char *name = read_proc_file(pid, "comm");
    name[strcspn(name, "\n")] = '\0';
    return name;
}

/* ---- Signals. A set has bit N - 1 for signal N. ---- */

static bool has(uint64_t set, int number)
{
    return set >> (number - 1) & 1;
}

/* Nobody picks both of these on purpose, so a set that has them was made by taking every signal. */
static bool has_everything(uint64_t set)
{
    return has(set, SIGVTALRM) && has(set, SIGSYS);
}

static uint64_t status_set(pid_t thread, const char *label)
{
    const char *row = strstr(read_proc_file(thread, "status"), label);
    return row ? strtoull(row + strlen(label), NULL, 16) : 0;
}

/* While a thread sits in sigwait, the kernel shows the signals that it waits for as not blocked. */
static uint64_t awaited_set(pid_t thread)
{
    char *arguments;
    if (strtol(read_proc_file(thread, "syscall"), &arguments, 10) != SYS_rt_sigtimedwait)
        return 0;
    uint64_t set = 0;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): it is an address in the other process. */
    struct iovec first_argument = {(void *)strtoul(arguments, NULL, 16), sizeof set};
    process_vm_readv(thread, &(struct iovec){&set, sizeof set}, 1, &first_argument, 1, 0);
    return set;
}

bool rcoll_process_has_pending(pid_t pid, int number)
{
    return has(status_set(pid, "\nShdPnd:"), number);
}

bool rcoll_process_expects(pid_t pid, int number, bool is_program)
{
    uint64_t caught = status_set(pid, "\nSigCgt:");
    /* Bash catches every fatal signal if a script has an EXIT trap, only to run the trap and die. Valgrind
     * does so too, which hides whether the program under it has a handler. */
    if (has(caught, number) && has_everything(caught))
        return is_program && !rcoll_proc_mentions(pid, "maps", "/vgpreload_core");
    if (has(caught, number))
        return true;

    /* The signal would go to any thread that lets it in. A thread that blocks everything shows no interest:
     * shells and libraries do that for a moment while they start a process or a thread. */
    bool wanted = false;
    bool fatal = false;
    DIR *threads = rcoll_proc_list(pid, "task");
    for (pid_t thread; (thread = rcoll_proc_next(threads)) >= 0;) {
        uint64_t blocked = status_set(thread, "\nSigBlk:");
        if (has(blocked, number))
            wanted |= !has_everything(blocked);
        else if (has(awaited_set(thread), number))
            wanted = true;
        else
            fatal = true;
    }
    return wanted && !fatal;
}
