/* How the progress thread shares a process with the program: thread_ranks SCENARIO [ARGUMENT] */
#include "tests/progress/ranks.h"

#include <errno.h>
#include <glob.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

static int data[LONG], result[LONG];

static void refuse(unsigned system_call)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, system_call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){LENGTH(filter), filter}) == 0);
}

static void start_exchange(int count, MPI_Request requests[2])
{
    MPI_Irecv(result, count, MPI_INT, !rank, 0, WORLD, &requests[0]);
    MPI_Isend(data, count, MPI_INT, !rank, 0, WORLD, &requests[1]);
}

/* ---- Handing the lock over ---- */

/* The pauses straddle the thread's own, so that calls begin at every stage of its work. */
static void handovers(void)
{
    static int sums[LONG];
    unsigned shared_seed = 1;
    begin();
    unsigned own_seed = 2 + (unsigned)rank;
    for (int round = 0, again = 1; again; round++) {
        MPI_Request requests[3];
        int count = LONG >> (rand_r(&shared_seed) % 12);
        fill(data, count, round);
        start_exchange(count, requests);
        MPI_Iallreduce(data, sums, count, MPI_INT, MPI_MAX, WORLD, &requests[2]);
        for (int done = 0; !done;) {
            usleep((unsigned)rand_r(&own_seed) % 4000);
            MPI_Testall(3, requests, &done, MPI_STATUSES_IGNORE);
        }
        check_filled(result, count, round);
        check_filled(sums, count, round);
        again = round < 60 || counter("progress_thread_moves") == 0;
        MPI_Allreduce(MPI_IN_PLACE, &again, 1, MPI_INT, MPI_LOR, WORLD);
    }
    MPI_Finalize();
}

static void handovers_without_membarrier(void)
{
    refuse(SYS_membarrier);
    handovers();
}

static void forks(void)
{
    begin();
    for (int round = 0; round < 20; round++) {
        MPI_Request requests[2];
        fill(data, LONG, round);
        start_exchange(LONG, requests);
        usleep(400 + 100 * (unsigned)round);
        pid_t child = fork();
        if (child == 0)
            _exit(rcoll_free(NULL)); /* takes the lock */
        int status;
        CHECK_EQ(waitpid(child, &status, 0), child);
        CHECK_EQ(status, 0);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        check_filled(result, LONG, round);
    }
    MPI_Finalize();
}

static _Thread_local size_t copied_by_this_thread;
static atomic_size_t longest_copy;

/* Takes the place of the C library's, to measure rcoll's copies. */
__attribute__((visibility("default"))) ssize_t process_vm_readv(pid_t pid, const struct iovec *lvec,
                                                                unsigned long liovcnt,
                                                                const struct iovec *rvec,
                                                                unsigned long riovcnt, unsigned long flags)
{
    copied_by_this_thread += lvec->iov_len;
    if (lvec->iov_len > longest_copy)
        longest_copy = lvec->iov_len;
    return syscall(SYS_process_vm_readv, pid, lvec, liovcnt, rvec, riovcnt, flags);
}

/* The receive finds its message waiting. The lock is held for a whole copy, so each must be short. */
static void slices(void)
{
    enum { SLICE = 512 << 10 };
    MPI_Request request;
    begin();
    if (rank == 1) {
        fill(data, LONG, 1);
        MPI_Send(data, LONG, MPI_INT, 0, 0, WORLD);
    } else {
        MPI_Probe(1, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Irecv(result, LONG, MPI_INT, 1, 0, WORLD, &request);
        CHECK(copied_by_this_thread <= SLICE);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        check_filled(result, LONG, 1);
        CHECK(longest_copy > 0 && longest_copy <= SLICE);
    }
    MPI_Finalize();
}

/* ---- Wake-ups. A slow machine allows more of them, so these limits cannot fail from load. ---- */

static void check_wakeups(void (*activity)(void), double most_per_second)
{
    double began = MPI_Wtime();
    uint64_t before = counter("progress_thread_wakeups");
    activity();
    double wakeups = (double)(counter("progress_thread_wakeups") - before);
    double seconds = MPI_Wtime() - began;
    CHECK_THAT(wakeups <= 12 + most_per_second * seconds, "%g wake-ups in %g s", wakeups, seconds);
}

static void idle(void)
{
    sleep(2);
}

static void short_calls(void)
{
    for (int round = 0; round < 300; round++) {
        MPI_Request requests[2];
        MPI_Irecv(result, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &requests[0]);
        MPI_Isend(data, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &requests[1]);
        usleep(1000);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
}

static void long_requests_without_pause(void)
{
    for (double began = MPI_Wtime(); MPI_Wtime() - began < 0.5;) {
        MPI_Request requests[2];
        MPI_Irecv(result, 2048, MPI_INT, 0, 0, MPI_COMM_SELF, &requests[0]);
        MPI_Isend(data, 2048, MPI_INT, 0, 0, MPI_COMM_SELF, &requests[1]);
        for (int done = 0; !done;)
            MPI_Testall(2, requests, &done, MPI_STATUSES_IGNORE);
    }
}

/* No message passes between the ranks, as each would be a reason to wake. */
static void wakeups(void)
{
    begin();
    check_wakeups(idle, 2);
    check_wakeups(short_calls, 50);
    check_wakeups(long_requests_without_pause, 1000);
    create_file(rank == 0 ? "0" : "1");
    await_file(rank == 0 ? "1" : "0");
    MPI_Finalize();
}

static void await_signals_unseen(void)
{
    await_file("sent");
}

/* A signal within a host needs nothing of its target, so it must leave that rank's thread asleep. */
static void signals(void)
{
    rcoll_window *window;
    void *memory;
    begin();
    CHECK_OK(rcoll_window_alloc(8, 1, RCOLL_WORLD, &memory, &window));
    if (rank == 0) {
        check_wakeups(await_signals_unseen, 10);
    } else {
        for (int i = 0; i < 1000; i++) {
            CHECK_OK(rcoll_put_signal(NULL, 0, 0, 0, 0, window));
            usleep(1000);
        }
        create_file("sent");
        await_file("counted");
    }
    create_file("counted");
    CHECK_OK(rcoll_window_free(window));
    MPI_Finalize();
}

/* ---- What the kernel shows of the thread ---- */

/* Finds a line of a thread's status file, and gives what follows its label. */
static void read_status(const char *path, const char *label, char value[256])
{
    FILE *file = fopen(path, "r");
    char line[256];
    *value = '\0';
    while (file && fgets(line, sizeof line, file))
        if (strncmp(line, label, strlen(label)) == 0)
            snprintf(value, 256, "%s", line + strlen(label));
    if (file)
        fclose(file);
}

/* Returns whether there is a progress thread. */
static bool check_thread(void)
{
    glob_t tasks;
    bool found = false;
    CHECK(glob("/proc/self/task/*/status", 0, NULL, &tasks) == 0);
    for (size_t i = 0; i < tasks.gl_pathc; i++) {
        char value[256];
        char own[256];
        read_status(tasks.gl_pathv[i], "Name:\t", value);
        if (strcmp(value, "rcoll-progress\n") != 0)
            continue;
        found = true;
        read_status(tasks.gl_pathv[i], "Cpus_allowed_list:", value);
        read_status("/proc/thread-self/status", "Cpus_allowed_list:", own);
        CHECK(*own && strcmp(value, own) == 0);
        read_status(tasks.gl_pathv[i], "SigBlk:", value);
        unsigned long long blocked = strtoull(value, NULL, 16);
        const int signals[] = {SIGHUP,  SIGINT,  SIGUSR1, SIGPIPE, SIGALRM,
                               SIGTERM, SIGCHLD, SIGPROF, SIGRTMAX};
        for (size_t j = 0; j < LENGTH(signals); j++)
            CHECK_THAT(blocked >> (signals[j] - 1) & 1, "signal %d is not blocked", signals[j]);
    }
    globfree(&tasks);
    return found;
}

static void presence(void)
{
    MPI_Request requests[2];
    sigset_t blocked;
    begin();
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    CHECK(!sigismember(&blocked, SIGTERM));
    printf("%s\n", check_thread() ? "thread" : "none");
    fill(data, LONG, rank);
    start_exchange(LONG, requests);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    check_filled(result, LONG, !rank);
    MPI_Finalize();
}

static void check_no_thread(void)
{
    /* The kernel lists a thread for a moment after it has been joined. */
    for (int tries = 0; tries < 1000 && check_thread(); tries++)
        usleep(10000);
    puts(check_thread() ? "thread" : "none");
    MPI_Finalize();
}

/* Exit handlers run in reverse order, so this one comes after the library's. */
static void presence_at_exit(void)
{
    atexit(check_no_thread);
    begin();
    CHECK(check_thread());
}

static void presence_without_timer(void)
{
    refuse(SYS_timerfd_create);
    presence();
}

int main(int argc, char **argv)
{
    (void)argc;
    return run_scenario(
        argv, (const struct scenario[]){{"handovers", handovers},
                                        {"handovers_without_membarrier", handovers_without_membarrier},
                                        {"forks", forks},
                                        {"slices", slices},
                                        {"wakeups", wakeups},
                                        {"signals", signals},
                                        {"presence_at_exit", presence_at_exit},
                                        {"presence", presence},
                                        {"presence_without_timer", presence_without_timer},
                                        {0}});
}
