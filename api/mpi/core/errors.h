/* Error handlers, as communicators hold them. */
#pragma once

#include "api/mpi/core/entry.h"

/* Checks that `errhandler` suits a communicator. */
bool rcoll_mpi_errhandler_check(MPI_Errhandler errhandler);
void rcoll_mpi_errhandler_hold(MPI_Errhandler errhandler);
void rcoll_mpi_errhandler_release(MPI_Errhandler errhandler);
/* For calls that make a communicator from no other, and are given its handler. That may be a bad one. */
__attribute__((cold)) int rcoll_mpi_raise_on_handler(MPI_Errhandler errhandler, const char *call);

/* The value of the attribute MPI_LASTUSEDCODE. */
int *rcoll_mpi_last_used_code(void);
/* What a code means in general, or NULL if it is none. */
const char *rcoll_mpi_error_text(int code);
/* The message of this thread's latest raised error if that had this code, or else NULL. */
const char *rcoll_mpi_error_detail(int code);
