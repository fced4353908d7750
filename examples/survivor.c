/* Finds the temperature along a rod by Jacobi iteration, and goes on when ranks die.
 *
 *     rdmarun -n 5 --with-ft ulfm ./survivor 3 0
 *
 * The ranks that the arguments name kill themselves, one after another. Each rank works on a part of the rod,
 * and keeps the last checkpoint of all of it. A larger problem would keep only its own part and a
 * neighbour's. */
#include <math.h>
#include <mpi-ext.h>
#include <mpi.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

enum { POINTS = 32, STEPS = 4000, STEPS_PER_CHECKPOINT = 200, STEPS_PER_DEATH = 330 };

/* The first and last temperatures are fixed. */
struct rod {
    int step;
    double u[POINTS + 2];
};

static int last_step = -1; /* at which this rank kills itself */

/* Takes one step on the points from `first` up to `end`. */
static int relax(double *u, int first, int end, int rank, int ranks, MPI_Comm comm)
{
    int left = rank > 0 ? rank - 1 : MPI_PROC_NULL, right = rank < ranks - 1 ? rank + 1 : MPI_PROC_NULL;
    int code = MPI_Sendrecv(&u[first], 1, MPI_DOUBLE, left, 0, &u[end], 1, MPI_DOUBLE, right, 0, comm,
                            MPI_STATUS_IGNORE);
    if (code == MPI_SUCCESS)
        code = MPI_Sendrecv(&u[end - 1], 1, MPI_DOUBLE, right, 0, &u[first - 1], 1, MPI_DOUBLE, left, 0, comm,
                            MPI_STATUS_IGNORE);
    double before = u[first - 1];
    for (int i = first; i < end; i++) {
        double mean = (before + u[i + 1]) / 2;
        before = u[i];
        u[i] = mean;
    }
    return code;
}

/* Works up to the next checkpoint, and gathers that at every rank. */
static int advance(struct rod *rod, MPI_Comm comm)
{
    int rank, ranks, starts[POINTS], counts[POINTS];
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &ranks);
    for (int i = 0; i < ranks; i++) {
        starts[i] = 1 + i * POINTS / ranks;
        counts[i] = 1 + (i + 1) * POINTS / ranks - starts[i];
    }
    for (int i = 0; i < STEPS_PER_CHECKPOINT; i++) {
        if (++rod->step == last_step)
            raise(SIGKILL);
        int code = relax(rod->u, starts[rank], starts[rank] + counts[rank], rank, ranks, comm);
        if (code != MPI_SUCCESS)
            return code;
    }
    return MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_DOUBLE, rod->u, counts, starts, MPI_DOUBLE, comm);
}

/* Perhaps only some ranks have seen a failure. They revoke the communicator, so that the others stop waiting
 * for them. Then all agree on what has happened. */
static bool succeeded_everywhere(int code, MPI_Comm comm)
{
    int succeeded = code == MPI_SUCCESS;
    if (!succeeded && code != MPIX_ERR_PROC_FAILED && code != MPIX_ERR_REVOKED)
        MPI_Abort(MPI_COMM_WORLD, code);
    if (!succeeded)
        MPIX_Comm_revoke(comm);
    return MPIX_Comm_agree(comm, &succeeded) == MPI_SUCCESS && succeeded;
}

int main(int argc, char **argv)
{
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (ranks > POINTS) {
        fprintf(stderr, "there are only %d points to share\n", POINTS);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    for (int i = 1; i < argc; i++)
        if (strtol(argv[i], NULL, 10) == rank)
            last_step = i * STEPS_PER_DEATH;

    /* Unlike a duplicate, this cannot fail at only some ranks. It inherits the handler. */
    MPI_Comm comm;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPIX_Comm_shrink(MPI_COMM_WORLD, &comm);

    struct rod checkpoint = {.u[POINTS + 1] = POINTS + 1};
    while (checkpoint.step < STEPS) {
        struct rod rod = checkpoint;
        if (succeeded_everywhere(advance(&rod, comm), comm)) {
            checkpoint = rod;
            continue;
        }
        MPI_Comm survivors;
        MPIX_Comm_shrink(comm, &survivors);
        MPI_Comm_free(&comm);
        comm = survivors;
        MPI_Comm_rank(comm, &rank);
        MPI_Comm_size(comm, &ranks);
        if (rank == 0)
            printf("%d ranks go back to step %d\n", ranks, checkpoint.step);
    }

    /* The exact solution is a straight line. */
    double error = 0;
    for (int i = 1; i <= POINTS; i++)
        if (fabs(checkpoint.u[i] - i) > error)
            error = fabs(checkpoint.u[i] - i);
    if (rank == 0)
        printf("after %d steps, the largest error is %.17g\n", checkpoint.step, error);
    MPI_Comm_free(&comm);
    return MPI_Finalize();
}
