/* The hints that a file takes. As the standard says, other keys and bad values are ignored. */
#pragma once

#include "api/mpi/io/agreement.h"

#include <sys/types.h>

/* Opens a call that takes hints. If that succeeds, the file has those of rank 0. */
bool rcoll_mpi_hints_agree(struct operation *operation, MPI_Info info);
/* The permissions of a new file, before the umask. */
mode_t rcoll_mpi_hints_permissions(MPI_Info info);
