/* The part of limits.h that concerns the shell's limits on descriptors, stacks and threads. */
#include "runtime/job/limits.h"

#include "runtime/base/error.h"
#include "runtime/base/numbers.h"
#include "runtime/base/rlimits.h"
#include "runtime/job/job.h"

#include <dirent.h>
#include <limits.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <unistd.h>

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
    /* Raise the soft limit by what we need, so that the program can open as many files as before. A limit
     * that is twice our need is left alone. */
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

int rcoll_check_stack_limit(void)
{
    enum { LEAST_STACK_BYTES = 32 << 10 };
    struct rlimit stack;
    if (getrlimit(RLIMIT_STACK, &stack) != 0 || stack.rlim_cur >= LEAST_STACK_BYTES)
        return RCOLL_OK;
    /* Printing an error with fprintf takes some 10 KiB of stack, so the caller may crash before it can. */
    static const char warning[] = "rcoll: the stack is too small; raise its limit with 'ulimit -s 8192'\n";
    (void)!write(STDERR_FILENO, warning, sizeof warning - 1);
    return rcoll_fail(RCOLL_ERR_SYSTEM,
                      "the limit on stack size is only %lu KiB; raise it with 'ulimit -s 8192'",
                      (unsigned long)stack.rlim_cur / RCOLL_KIB);
}

int rcoll_check_limits_for_pmix(void)
{
    enum { HEAP_BYTES = 2 << 20, DESCRIPTORS = 8 };
    int rc = rcoll_check_private_limit(thread_stack_bytes() + HEAP_BYTES, "PMIx and its thread's stack");
    return rc < 0 ? rc : rcoll_reserve_descriptors(DESCRIPTORS);
}

static void *do_nothing(void *unused)
{
    return unused;
}

int rcoll_check_limits_for_thread(void)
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
