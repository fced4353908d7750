/* The peers' side: plain MPI calls, which SMPI gives to the selector that smpi/coll-selector names. */
#include "benchmarks/simulated/cell.h"

#include <mpi.h>
#include <stdlib.h>

static MPI_Op timed_sum;

/* SMPI's own MPI_SUM takes no simulated time. Its selectors treat any commutative operator alike. */
static void sum(void *left, void *right, int *count, MPI_Datatype *type) // NOLINT: MPI fixes these types
{
    (void)left, (void)right, (void)type;
    charge_reduction((size_t)*count * sizeof(double));
}

static void reduce_scatter(int count)
{
    int size;
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int *counts = malloc((size_t)size * sizeof *counts);
    for (int i = 0; i < size; i++)
        counts[i] = count;
    MPI_Reduce_scatter(input, output, counts, MPI_DOUBLE, timed_sum, MPI_COMM_WORLD);
    free(counts);
}

void run_collective(enum operation operation, size_t bytes)
{
    int count = (int)(bytes / sizeof(double));
    MPI_Comm world = MPI_COMM_WORLD;
    switch (operation) {
    case BARRIER: MPI_Barrier(world); break;
    case ALLREDUCE: MPI_Allreduce(input, output, count, MPI_DOUBLE, timed_sum, world); break;
    case BCAST: MPI_Bcast(output, count, MPI_DOUBLE, 0, world); break;
    case REDUCE: MPI_Reduce(input, output, count, MPI_DOUBLE, timed_sum, 0, world); break;
    case ALLGATHER: MPI_Allgather(input, count, MPI_DOUBLE, output, count, MPI_DOUBLE, world); break;
    case REDUCE_SCATTER: reduce_scatter(count); break;
    default: MPI_Alltoall(input, count, MPI_DOUBLE, output, count, MPI_DOUBLE, world); break;
    }
}

/* The first call that works by hosts finds out which ranks share one. No cell should pay for that. */
void set_up(void)
{
    if (!timed_sum)
        MPI_Op_create(sum, 1, &timed_sum);
    for (enum operation operation = BARRIER; operation <= REDUCE; operation++)
        run_collective(operation, sizeof(double));
}
