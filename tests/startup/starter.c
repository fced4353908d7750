/* The rank program of these tests. It runs the scenario that its first argument names. It leaves the
 * buffering of its output alone, since that is under test. */
#include "rcoll_ext.h"
#include "tests/support/check.h"
#include "tests/support/scenario.h"

#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum { MIB = 1 << 20 };

static int rank, size;
static char **words; /* the arguments after the scenario's name */

static int launched_as(void)
{
    const char *text = getenv("PMIX_RANK");
    return text ? (int)strtol(text, NULL, 10) : 0;
}

static void must(int rc)
{
    if (rc < 0) {
        fprintf(stderr, "%s\n", rcoll_error_message());
        exit(3);
    }
}

static void start(void)
{
    must(rcoll_init());
    rank = rcoll_rank(RCOLL_WORLD);
    size = rcoll_size(RCOLL_WORLD);
}

static void finish(void)
{
    int sum = 1;
    CHECK_OK(rcoll_allreduce(RCOLL_IN_PLACE, &sum, 1, RCOLL_INT32, RCOLL_SUM, RCOLL_WORLD));
    if (rank == 0)
        printf("a job of %d\n", sum);
    CHECK_OK(rcoll_finalize());
}

static void plain(void)
{
    start();
    finish();
}

static void no_environment(void)
{
    CHECK_EQ(clearenv(), 0);
    plain();
}

/* ---- Output ---- */

/* Rank 0 prints in several ways, and is still busy when rank 1 dies. */
static void crash(void)
{
    if (launched_as() == 0)
        puts("before init");
    start();
    if (rank == 0) {
        printf("by %s\n", "printf");
        fflush(stdout);
        puts("by puts");
        fputs("by putchar", stdout);
        putchar('\n');
    }
    CHECK_OK(rcoll_barrier(RCOLL_WORLD));
    if (rank == 1)
        raise(SIGKILL);
    pause();
}

static void own_buffer(void)
{
    static char buffer[MIB];
    setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
    start();
    puts("held back");
    CHECK_OK(rcoll_finalize());
    _exit(0);
}

/* Copies the input to the output in pieces of many sizes. */
static void copy(void)
{
    static char data[MIB];
    start();
    for (size_t piece = 1, got; (got = fread(data, 1, piece, stdin)) > 0; piece = piece * 7 % 300007)
        CHECK_EQ(fwrite(data, 1, got, stdout), got);
    CHECK_OK(rcoll_finalize());
}

/* ---- Children ---- */

static void run_shell(char *command, char **environment)
{
    pid_t child;
    int status;
    CHECK_EQ(posix_spawn(&child, "/bin/sh", NULL, NULL, (char *[]){"sh", "-c", command, NULL}, environment),
             0);
    CHECK_EQ(waitpid(child, &status, 0), child);
    CHECK_EQ(status, 0);
}

/* Rank 0 runs a command during the job and after it. It does so with its environment, and with a copy from
 * before init, which is what Python's os.environ holds. */
static void parent(void)
{
    static char *saved[4096];
    for (size_t i = 0; environ[i] && i < LENGTH(saved) - 1; i++)
        saved[i] = environ[i];
    start();
    for (int round = 0; round < 2; round++) {
        if (rank == 0) {
            run_shell(words[0], environ);
            run_shell(words[0], saved);
        }
        if (round == 0)
            finish();
    }
}

/* ---- Stopping in init ---- */

static int signal_before_handover;

/* Takes the C library's place. The host's leader has the only abstract socket that a rank calls. */
int connect(int fd, __CONST_SOCKADDR_ARG addr, socklen_t len)
{
    const struct sockaddr *address = addr.__sockaddr__;
    if (signal_before_handover && address->sa_family == AF_UNIX && !address->sa_data[0]) {
        fprintf(stderr, "pausing %d\n", (int)getpid());
        raise(signal_before_handover);
    }
    return (int)syscall(SYS_connect, fd, address, len);
}

static void signal_rank_1(int number)
{
    signal_before_handover = launched_as() == 1 ? number : 0;
    plain();
}

static void stops_before_handover(void)
{
    signal_rank_1(SIGSTOP);
}

static void dies_before_handover(void)
{
    signal_rank_1(SIGKILL);
}

/* ---- Limits ---- */

/* Allocates and frees windows, of up to words[0] MiB a rank. */
static void windows(void)
{
    size_t most = strtoul(words[0], NULL, 10) * MIB;
    start();
    for (size_t round = 0; round < 12; round++) {
        size_t bytes = most >> round % 3;
        char *memory;
        rcoll_window *window;
        must(rcoll_window_alloc(bytes, 1, RCOLL_WORLD, (void **)&memory, &window));
        CHECK(memory[0] == 0 && memcmp(memory, memory + 1, bytes - 1) == 0);
        memset(memory, 1, bytes);
        CHECK_OK(rcoll_window_free(window));
    }
    finish();
}

static void communicators(void)
{
    start();
    for (int i = 0; i < 3; i++) {
        rcoll_comm *comm;
        CHECK_OK(rcoll_comm_dup(RCOLL_WORLD, &comm));
        CHECK_OK(rcoll_barrier(comm));
    }
    finish();
}

static long yields;

int sched_yield(void)
{
    yields++;
    return (int)syscall(SYS_sched_yield);
}

/* A rank that only spins for 50 microseconds has no time for more yields than this. */
static void waits(void)
{
    enum { WAITS = 20, MOST_YIELDS = 1000 };
    start();
    yields = 0;
    for (int i = 0; i < WAITS; i++)
        if (rank == 0) {
            CHECK_OK(rcoll_recv(NULL, 0, RCOLL_BYTE, 1, 0, RCOLL_WORLD, NULL));
        } else {
            usleep(10000);
            CHECK_OK(rcoll_send(NULL, 0, RCOLL_BYTE, 0, 0, RCOLL_WORLD));
        }
    CHECK_THAT(yields < (long)WAITS * MOST_YIELDS, "%ld yields", yields);
    finish();
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"plain", plain},
        {"no_environment", no_environment},
        {"crash", crash},
        {"own_buffer", own_buffer},
        {"copy", copy},
        {"parent", parent},
        {"stops_before_handover", stops_before_handover},
        {"dies_before_handover", dies_before_handover},
        {"windows", windows},
        {"communicators", communicators},
        {"waits", waits},
        {0},
    };
    CHECK(argc > 1);
    words = argv + 2;
    find_scenario(scenarios, argv[1])->run();
    return 0;
}
