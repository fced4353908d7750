/* What the rank programs of the progress thread's tests share. They run in a scratch folder. */
#pragma once

#include "tests/failures/scenario.h"
#include "tests/support/reports.h"

#include <mpi.h>

#define WORLD MPI_COMM_WORLD

/* Long enough for a rendezvous on every path, and for several slices. */
enum { LONG = 3 << 18 };

/* The argument "multiple" asks for MPI_THREAD_MULTIPLE. */
static inline void begin(void)
{
    bool multiple = arguments[0] && strcmp(arguments[0], "multiple") == 0;
    MPI_Init_thread(NULL, NULL, multiple ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &(int){0});
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
}

static inline void create_file(const char *path)
{
    FILE *file = fopen(path, "w");
    CHECK(file);
    fclose(file);
}

static inline void fill(int *data, int count, int first)
{
    for (int i = 0; i < count; i++)
        data[i] = first + i;
}

static inline void check_filled(const int *data, int count, int first)
{
    for (int i = 0; i < count; i++)
        CHECK_EQ(data[i], first + i);
}
