/* What other chapters need of communicator management. */
#pragma once

#include "api/mpi/core/comm.h"

/* Gives the program a communicator, or MPI_COMM_NULL, from MPI_Comm_split's arguments. */
bool rcoll_mpi_comm_split(struct comm *comm, int color, int key, MPI_Comm *newcomm);
/* The same for the first `count` ranks of an intracommunicator, in their order. */
bool rcoll_mpi_comm_of_first(struct comm *comm, int count, MPI_Comm *newcomm);
/* Runs the attributes' delete callbacks, and waits for buffered sends. */
bool rcoll_mpi_comm_clear(struct comm *comm);
/* Keeps the mpi_assert_ hints in `info`, for MPI_Comm_get_info. */
void rcoll_mpi_comm_apply_hints(struct comm *comm, MPI_Info info);
