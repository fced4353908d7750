/* How the race's MPI programs start. */
#pragma once

#include "cells.h"

#include <mpi.h>

#define WORLD MPI_COMM_WORLD

static int rank, ranks, left, right; /* in the world, which is a ring */

/* If BENCH_THREADS is set, it asks for MPI_THREAD_MULTIPLE, as mpi4py does. */
static inline void start_mpi(int *argc, char ***argv)
{
    int granted;
    MPI_Init_thread(argc, argv, getenv("BENCH_THREADS") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &granted);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    left = (rank + ranks - 1) % ranks;
    right = (rank + 1) % ranks;
}
