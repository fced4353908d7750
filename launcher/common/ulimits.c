#include "launcher/common/ulimits.h"

#include "runtime/base/error.h"

#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    SERVER_BYTES = 16 << 20,
    /* With less stack, a rank may crash in the dynamic loader, before the library can name the limit. */
    TINY_STACK_BYTES = 64 << 10,
};

static struct rlimit given[RLIM_NLIMITS];
static char advice[160];

/* The limit as the user set it, before we raised it. */
static const struct rlimit *given_limit(int resource)
{
    if (given[resource].rlim_max == 0)
        getrlimit(resource, &given[resource]);
    return &given[resource];
}

int rcoll_limits_raise(int descriptors)
{
    /* The hard limit on CPU time kills with no explanation. A second earlier, the soft one sends SIGXCPU. */
    rlim_t seconds = given_limit(RLIMIT_CPU)->rlim_max;
    setrlimit(RLIMIT_CPU, &(struct rlimit){seconds - (seconds != RLIM_INFINITY && seconds > 1), seconds});

    rlim_t files = given_limit(RLIMIT_NOFILE)->rlim_max;
    if (files < (rlim_t)descriptors)
        return rcoll_fail(RCOLL_ERR_SYSTEM,
                          "this job needs %d open files, but the limit is %lu; raise 'ulimit -n'",
                          descriptors, (unsigned long)files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){files, files});
    /* Once a process has threads, each growth of its table of descriptors waits for milliseconds. */
    int highest = fcntl(STDERR_FILENO, F_DUPFD, descriptors - 1);
    if (highest >= 0)
        close(highest);
    return RCOLL_OK;
}

void rcoll_limits_restore(void)
{
    setrlimit(RLIMIT_CPU, given_limit(RLIMIT_CPU));
    setrlimit(RLIMIT_NOFILE, given_limit(RLIMIT_NOFILE));
}

/* Every mapping counts against the limit on address space, but only a writable one against that on data. */
static int check_room(int protection, int resource, char option)
{
    rlim_t limit = given_limit(resource)->rlim_cur;
    if (limit == RLIM_INFINITY)
        return RCOLL_OK;
    void *room = mmap(NULL, SERVER_BYTES, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED)
        return rcoll_fail(RCOLL_ERR_MEMORY, "'ulimit -%c' is %lu, but the launcher needs %lu", option,
                          (unsigned long)limit >> 10, (unsigned long)(limit + SERVER_BYTES) >> 10);
    munmap(room, SERVER_BYTES);
    return RCOLL_OK;
}

int rcoll_limits_check_memory(void)
{
    int rc = check_room(PROT_NONE, RLIMIT_AS, 'v');
    return rc < 0 ? rc : check_room(PROT_READ | PROT_WRITE, RLIMIT_DATA, 'd');
}

const char *rcoll_limits_blame_tasks(int tasks)
{
    rlim_t limit = given_limit(RLIMIT_NPROC)->rlim_cur;
    if (limit == RLIM_INFINITY)
        return "";
    snprintf(advice, sizeof advice, "; 'ulimit -u' is %lu, and %lu would leave room for this job",
             (unsigned long)limit, (unsigned long)limit + (unsigned long)tasks);
    return advice;
}

static bool has_spent(const struct rusage *usage, rlim_t seconds)
{
    /* The kernel enforces the limit by ticks, and reports more exact times, which may be a little less. */
    double used = (double)(usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) +
                  (double)(usage->ru_utime.tv_usec + usage->ru_stime.tv_usec) / 1e6;
    return used >= 0.8 * (double)seconds;
}

const char *rcoll_limits_blame_signal(int number, const struct rusage *usage)
{
    rlim_t bytes = given_limit(RLIMIT_FSIZE)->rlim_cur;
    rlim_t stack = given_limit(RLIMIT_STACK)->rlim_cur;
    const struct rlimit *cpu = given_limit(RLIMIT_CPU);
    bool out_of_time = number == SIGXCPU || (number == SIGKILL && usage && has_spent(usage, cpu->rlim_max));
    if (number == SIGXFSZ && bytes != RLIM_INFINITY)
        snprintf(advice, sizeof advice,
                 "; 'ulimit -f' limits files to %lu bytes, so raise it or make it unlimited",
                 (unsigned long)bytes);
    else if (out_of_time && cpu->rlim_cur != RLIM_INFINITY)
        snprintf(advice, sizeof advice,
                 "; 'ulimit -t' limits CPU time to %lu s, so raise it or make it unlimited",
                 (unsigned long)cpu->rlim_cur);
    else if (number == SIGSEGV && stack < TINY_STACK_BYTES)
        snprintf(advice, sizeof advice, "; 'ulimit -s' limits the stack to only %lu KiB, so raise it to 8192",
                 (unsigned long)stack >> 10);
    else
        return "";
    return advice;
}
