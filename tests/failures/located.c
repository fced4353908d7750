/* Failures and waits that must be traced to their place in the program: located SCENARIO [ARGUMENT...] */
#include "tests/failures/scenario.h"

#include <mpi.h>
#include <signal.h>

static MPI_Comm halo;

static void begin(const char *name)
{
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_dup(MPI_COMM_WORLD, &halo);
    MPI_Comm_set_name(halo, name);
}

static __attribute__((noinline)) int recurse(const volatile char *outer)
{
    volatile char frame[1024] = {*outer};
    return size < 0 ? 0 : recurse(frame) + frame[1];
}

static __attribute__((noinline)) void exchange_halo(const char *how)
{
    if (strcmp(how, "overflow") == 0)
        recurse("");
    else if (strcmp(how, "crash") == 0)
        *(volatile char *)(uintptr_t)rank = 1;
    else
        MPI_Send(NULL, 0, MPI_INT, 7, 0, halo);
    puts("still here");
}

static void fail(void)
{
    begin("halo");
    struct sigaction action;
    sigaction(SIGSEGV, NULL, &action);
    puts(action.sa_handler == SIG_DFL ? "no handler" : "a handler");
    exchange_halo(arguments[0]);
}

static void disagree(void)
{
    begin(arguments[0]);
    MPI_Allreduce(MPI_IN_PLACE, (int[2]){0}, 1 + rank, MPI_INT, MPI_SUM, halo);
    MPI_Finalize();
}

/* Rank 0 waits for a message that rank 1 sends once a file has appeared. */
static void await(void)
{
    const char *how = arguments[0];
    begin(arguments[1]);
    MPI_Barrier(halo);
    if (rank == 1) {
        await_file(arguments[2]);
        MPI_Send(NULL, 0, MPI_INT, 0, 0, halo);
        MPI_Finalize();
        return;
    }
    MPI_Request requests[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    int done = 0;
    int index;
    while (strcmp(how, "iprobe") == 0 && !done)
        MPI_Iprobe(1, 0, halo, &done, MPI_STATUS_IGNORE);
    MPI_Irecv(NULL, 0, MPI_INT, 1, 0, halo, &requests[1]);
    if (strcmp(how, "waitany") == 0)
        MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
    if (strcmp(how, "waitsome") == 0)
        MPI_Waitsome(2, requests, &done, &index, MPI_STATUSES_IGNORE);
    for (; strcmp(how, "testall") == 0 && !done; usleep(1000))
        MPI_Testall(2, requests, &done, MPI_STATUSES_IGNORE);
    for (; strcmp(how, "seldom") == 0 && !done; usleep(700000))
        MPI_Test(&requests[1], &done, MPI_STATUS_IGNORE);
    MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
    MPI_Finalize();
}

int main(int argc, char **argv)
{
    (void)argc;
    return run_scenario(argv,
                        (struct scenario[]){{"fail", fail}, {"disagree", disagree}, {"await", await}, {0}});
}
