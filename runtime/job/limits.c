#include "runtime/job/limits.h"

#include "runtime/base/error.h"
#include "runtime/base/numbers.h"
#include "runtime/base/room.h"
#include "runtime/job/job.h"

#include <dirent.h>
#include <limits.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <unistd.h>

bool rcoll_read_line(const char *path, char *line, size_t capacity)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    bool found = fgets(line, (int)capacity, file) != NULL;
    fclose(file);
    if (found)
        line[strcspn(line, "\n")] = '\0';
    return found;
}

static bool read_control(const char *folder, const char *name, char *line, size_t capacity)
{
    char path[PATH_MAX + 64];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return rcoll_read_line(path, line, capacity);
}

static double quota_of(const char *folder, bool unified)
{
    char line[64];
    char *rest;
    if (!read_control(folder, unified ? "cpu.max" : "cpu.cfs_quota_us", line, sizeof line))
        return INFINITY;
    long quota = strtol(line, &rest, 10); /* "max" and -1 both mean none */
    if (quota <= 0 || (!unified && !read_control(folder, "cpu.cfs_period_us", line, sizeof line)))
        return INFINITY;
    long period = strtol(unified ? rest : line, NULL, 10);
    return period > 0 ? (double)quota / (double)period : INFINITY;
}

double rcoll_cgroup_cpus(const char *membership, const char *mounts)
{
    FILE *groups = fopen(membership, "re");
    if (!groups)
        return INFINITY;
    double least = INFINITY;
    char line[PATH_MAX / 2];
    while (fgets(line, sizeof line, groups)) {
        line[strcspn(line, "\n")] = '\0';
        bool unified = strncmp(line, "0::", 3) == 0;
        if (!unified && !strstr(line, ":cpu:") && !strstr(line, ":cpu,") && !strstr(line, ",cpu:"))
            continue;
        const char *group = strchr(line, '/');
        char folder[PATH_MAX];
        size_t root = (size_t)snprintf(folder, sizeof folder, "%s%s", mounts, unified ? "" : "/cpu");
        snprintf(folder + root, sizeof folder - root, "%s", group ? group : "");
        /* Any ancestor may hold the tightest quota. */
        for (; strlen(folder) >= root; *strrchr(folder, '/') = '\0') {
            double quota = quota_of(folder, unified);
            least = quota < least ? quota : least;
        }
    }
    fclose(groups);
    return least;
}

double rcoll_cpu_quota(void)
{
    return rcoll_cgroup_cpus("/proc/self/cgroup", "/sys/fs/cgroup");
}

static int open_descriptors(void)
{
    int count = 0;
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        return 64;
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

int rcoll_reserve_descriptors(int count)
{
    enum { SPARE = 8, USUAL_LIMIT = 1024 };
    struct rlimit limit;
    rlim_t needed = (rlim_t)open_descriptors() + (rlim_t)count + SPARE;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return RCOLL_OK;
    if (limit.rlim_max < needed) {
        /* Later steps of init need more: up to two for each rank of the host, and one for each of the job. */
        size_t ample = rcoll_max(USUAL_LIMIT, needed + 3 * (size_t)rcoll_job.size + 64);
        char host[HOST_NAME_MAX + 1] = "";
        gethostname(host, sizeof host - 1);
        return rcoll_fail(
            RCOLL_ERR_SYSTEM,
            "a rank on %s needs %lu descriptors, but the limit is %lu; raise it with 'ulimit -n %lu'", host,
            (unsigned long)needed, (unsigned long)limit.rlim_max, (unsigned long)ample);
    }
    /* The program keeps the room that it had, unless ours is lost in that anyway. */
    if (limit.rlim_cur < 2 * needed) {
        rlim_t wanted = limit.rlim_cur + needed;
        limit.rlim_cur = wanted < limit.rlim_max ? wanted : limit.rlim_max;
        if (setrlimit(RLIMIT_NOFILE, &limit) != 0)
            return rcoll_fail(RCOLL_ERR_SYSTEM, "cannot raise the descriptor limit to %lu: %m",
                              (unsigned long)limit.rlim_cur);
    }
    return RCOLL_OK;
}

/* The C library takes this from 'ulimit -s'. */
static size_t thread_stack_bytes(void)
{
    size_t bytes = 0;
    pthread_attr_t defaults;
    if (pthread_getattr_default_np(&defaults) == 0) {
        pthread_attr_getstacksize(&defaults, &bytes);
        pthread_attr_destroy(&defaults);
    }
    return bytes;
}

int rcoll_check_room_for_pmix(void)
{
    enum { LEAST_STACK_BYTES = 32 << 10, HEAP_BYTES = 2 << 20, DESCRIPTORS = 8 };
    struct rlimit stack;
    if (getrlimit(RLIMIT_STACK, &stack) == 0 && stack.rlim_cur < LEAST_STACK_BYTES)
        return rcoll_fail(RCOLL_ERR_SYSTEM,
                          "the limit on stack size is only %lu KiB; raise it with 'ulimit -s 8192'",
                          (unsigned long)stack.rlim_cur / RCOLL_KIB);
    int rc = rcoll_check_private_room(thread_stack_bytes() + HEAP_BYTES, "PMIx and its thread's stack");
    return rc < 0 ? rc : rcoll_reserve_descriptors(DESCRIPTORS);
}

static void *do_nothing(void *unused)
{
    return unused;
}

int rcoll_check_room_for_thread(void)
{
    /* The host's other ranks, their wrappers and their threads have yet to start. */
    enum { MORE_THREADS = 4096 };
    pthread_t thread;
    if (pthread_create(&thread, NULL, do_nothing, NULL) == 0) {
        pthread_join(thread, NULL);
        return RCOLL_OK;
    }
    size_t bytes = thread_stack_bytes();
    void *stack = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (stack == MAP_FAILED)
        return rcoll_fail(RCOLL_ERR_MEMORY,
                          "cannot start a thread with a stack of %zu KiB; lower that with 'ulimit -s 8192'",
                          bytes / RCOLL_KIB);
    munmap(stack, bytes);

    struct rlimit limit = {0};
    struct sysinfo machine = {0};
    getrlimit(RLIMIT_NPROC, &limit);
    sysinfo(&machine);
    if (limit.rlim_cur > (rlim_t)machine.procs + MORE_THREADS)
        return rcoll_fail(RCOLL_ERR_SYSTEM, "cannot start a thread; check the cgroup's limit, pids.max");
    return rcoll_fail(RCOLL_ERR_SYSTEM,
                      "cannot start a thread: the limit on a user's processes and threads is %lu; raise it "
                      "with 'ulimit -u %lu'",
                      (unsigned long)limit.rlim_cur, (unsigned long)machine.procs + 2UL * MORE_THREADS);
}
