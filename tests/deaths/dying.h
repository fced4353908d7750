/* What the rank programs of this folder share. */
#pragma once

#include "tests/support/check.h"

#include <mpi.h>

#include <mpi-ext.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* The kernel delivers the signal wherever the process then is. */
static inline timer_t signal_after(int number, long nanoseconds)
{
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = number};
    struct itimerspec when = {.it_value = {nanoseconds / 1000000000, nanoseconds % 1000000000}};
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0 && timer_settime(timer, 0, &when, NULL) == 0);
    return timer;
}

static inline int class_of(int code)
{
    int class = code;
    MPI_Error_class(code, &class);
    return class;
}

static inline bool check_success_or_death(const char *file, int line, int code)
{
    int class = class_of(code);
    if (class == MPI_SUCCESS || class == MPIX_ERR_PROC_FAILED || class == MPIX_ERR_PROC_FAILED_PENDING ||
        class == MPIX_ERR_REVOKED)
        return class == MPI_SUCCESS;
    char text[MPI_MAX_ERROR_STRING];
    MPI_Error_string(code, text, &(int){0});
    check_failed(file, line, "no death explains the error of class %d: %s", class, text);
}

/* Whether a call has succeeded. It may fail only because of a death. */
#define WORKS(call) check_success_or_death(__FILE__, __LINE__, call)

static inline int rank_in(MPI_Comm comm)
{
    int rank;
    CHECK_EQ(MPI_Comm_rank(comm, &rank), MPI_SUCCESS);
    return rank;
}

static inline int size_of(MPI_Comm comm)
{
    int size;
    CHECK_EQ(MPI_Comm_size(comm, &size), MPI_SUCCESS);
    return size;
}

static inline void start(void)
{
    MPI_Init(NULL, NULL);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
}
