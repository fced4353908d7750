/* Times the recovery from one death, on one host. It builds with any MPI that has ULFM.
 *
 *   mpiexec --with-ft ulfm -n 6 recovery [VICTIM]
 *
 * The ranks repeat an allreduce until SIGKILL hits the victim, at a moment that all know. They then revoke
 * and shrink their communicator, and make one allreduce on the new one. Each time is that of the slowest
 * survivor, in milliseconds since the kill. */
#include <mpi.h>

#include <mpi-ext.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static void die_at(double moment)
{
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    struct itimerspec when = {.it_value = {(time_t)moment, (long)(1e9 * (moment - (double)(time_t)moment))}};
    if (timer_create(CLOCK_MONOTONIC, &event, &timer) != 0 ||
        timer_settime(timer, TIMER_ABSTIME, &when, NULL) != 0)
        MPI_Abort(MPI_COMM_WORLD, 1);
}

static int count_ranks(MPI_Comm comm, int *count)
{
    return MPI_Allreduce(&(int){1}, count, 1, MPI_INT, MPI_SUM, comm);
}

int main(int argc, char **argv)
{
    int rank, size, count;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm comm, shrunk;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);

    double killed_at = now() + 0.1;
    MPI_Allreduce(MPI_IN_PLACE, &killed_at, 1, MPI_DOUBLE, MPI_MAX, comm);
    if (rank == (argc > 1 ? strtol(argv[1], NULL, 10) : 0) % size)
        die_at(killed_at);
    while (count_ranks(comm, &count) == MPI_SUCCESS)
        continue;

    double times[3] = {now()};
    MPIX_Comm_revoke(comm);
    if (MPIX_Comm_shrink(comm, &shrunk) != MPI_SUCCESS)
        MPI_Abort(MPI_COMM_WORLD, 1);
    times[1] = now();
    if (count_ranks(shrunk, &count) != MPI_SUCCESS || count != size - 1)
        MPI_Abort(MPI_COMM_WORLD, 1);
    times[2] = now();

    MPI_Allreduce(MPI_IN_PLACE, times, 3, MPI_DOUBLE, MPI_MAX, shrunk);
    MPI_Comm_rank(shrunk, &rank);
    if (rank == 0)
        printf("noticed %.2f shrunk %.2f recovered %.2f\n", 1e3 * (times[0] - killed_at),
               1e3 * (times[1] - killed_at), 1e3 * (times[2] - killed_at));
    MPI_Comm_free(&shrunk);
    MPI_Comm_free(&comm);
    return MPI_Finalize();
}
