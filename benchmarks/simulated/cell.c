/* Times collectives in SimGrid's SMPI. Each line of the input asks for one cell, and gets one line back:
 *
 *     OPERATION BYTES LINK_SECONDS DEADLINE_SECONDS CPU_SECONDS
 *     the slowest rank's seconds, "slower" than the deadline, "unfinished" in that CPU time, or "failed"
 *
 * Each cell runs in a fork of the whole simulation. So all start from one state, the costly set-up is done
 * once, and an algorithm that crashes or deadlocks spoils nothing else. */
#include "benchmarks/simulated/cell.h"

#include <mpi.h>
#include <signal.h>
#include <simgrid/actor.h>
#include <simgrid/barrier.h>
#include <simgrid/engine.h>
#include <simgrid/host.h>
#include <simgrid/link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xbt/config.h>

enum { LONGEST_BUFFER = 64 << 20, ANSWERED = 77 };

char *input, *output;

static struct {
    enum operation operation;
    size_t bytes;
    double link_seconds, deadline;
} cell;

void charge_reduction(size_t bytes)
{
    sg_actor_sleep_for(10e-9 + (double)bytes / 10e9);
}

static void answer(const char *text)
{
    puts(text);
    fflush(stdout);
}

static void watch_deadline(int argc, char **argv)
{
    (void)argc, (void)argv;
    sg_actor_sleep_for(cell.deadline);
    answer("slower");
    _exit(ANSWERED);
}

static void set_latency(void)
{
    sg_link_t *links = sg_link_list();
    for (int i = 0; i < (int)sg_link_count(); i++)
        if (!strstr(sg_link_get_name(links[i]), "loopback"))
            sg_link_set_latency(links[i], cell.link_seconds);
}

/* Returns in a new process for each cell. */
static void fork_for_each_cell(void)
{
    char line[256];
    while (fgets(line, sizeof line, stdin)) {
        char *rest = line;
        cell.operation = (enum operation)strtol(rest, &rest, 10);
        cell.bytes = strtoul(rest, &rest, 10);
        cell.link_seconds = strtod(rest, &rest);
        cell.deadline = strtod(rest, &rest);
        rlim_t cpu_seconds = strtoul(rest, &rest, 10);
        pid_t child = fork();
        if (child == 0) {
            setrlimit(RLIMIT_CPU, &(struct rlimit){cpu_seconds, cpu_seconds});
            setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
            return;
        }
        int status;
        if (child < 0 || waitpid(child, &status, 0) < 0)
            _exit(1);
        if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL)
            answer("unfinished");
        else if (!WIFEXITED(status) || WEXITSTATUS(status) != ANSWERED)
            answer("failed");
    }
    _exit(0);
}

int main(int argc, char **argv)
{
    static sg_bar_t everyone; /* unlike MPI_Barrier, it takes no simulated time */
    static int finished;
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (!input) {
        input = SMPI_SHARED_MALLOC(LONGEST_BUFFER);
        output = SMPI_SHARED_MALLOC(LONGEST_BUFFER);
        everyone = sg_barrier_init((unsigned)size);
    }
    set_up();
    sg_barrier_wait(everyone);
    if (rank == 0) {
        fork_for_each_cell();
        set_latency();
        /* Eager delivery starts only now, since it makes the set-up much slower to simulate. */
        sg_cfg_set_int("smpi/async-small-thresh", sg_cfg_get_int("smpi/send-is-detached-thresh"));
        if (cell.deadline > 0)
            sg_actor_daemonize(sg_actor_create("deadline", sg_host_self(), watch_deadline, 0, NULL));
    }
    sg_barrier_wait(everyone);

    double start = simgrid_get_clock();
    run_collective(cell.operation, cell.bytes);
    if (++finished < size)
        sg_barrier_wait(everyone);
    char seconds[32];
    snprintf(seconds, sizeof seconds, "%.9f", simgrid_get_clock() - start);
    answer(seconds);
    _exit(ANSWERED);
}
