/* The rank program of the MPI tests runs one named case, between MPI_Init_thread and MPI_Finalize. */
#pragma once

#include "tests/support/check.h"

#include <mpi.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD

extern int rank, ranks, left, right; /* in the world, which is a ring */

void add_case(const char *name, void (*run)(void));
void run_case(const char *name);

/* Errors are fatal unless a case says otherwise, so calls need no checks of their own. */
#define CASE(name)                                            \
    static void name(void);                                   \
    __attribute__((constructor)) static void add_##name(void) \
    {                                                         \
        add_case(#name, name);                                \
    }                                                         \
    static void name(void)

/* The call must fail with this class, and with a message that holds `words`. */
#define CHECK_ERROR(call, error_class, words) check_error(__FILE__, __LINE__, #call, call, error_class, words)
void check_error(const char *file, int line, const char *call, int code, int error_class, const char *words);

/* From `low` to `high`, both included. Every rank draws the same sequence. */
int draw(int low, int high);
MPI_Datatype committed(MPI_Datatype type);
/* An int that is followed by a gap of the same size. */
MPI_Datatype spaced_int(void);
