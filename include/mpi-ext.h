/* Open MPI's programs include this for its extensions. rcoll has one of them, User Level Failure Mitigation
 * (ULFM), whose calls and constants mpi.h declares, as MPICH's does. These macros say so. */
#ifndef RCOLL_MPI_EXT_H
#define RCOLL_MPI_EXT_H

#include "mpi.h"

#define OMPI_HAVE_MPI_EXT 1
#define OMPI_HAVE_MPI_EXT_FTMPI 1
#define OMPI_HAVE_MPIX_COMM_GET_FAILED 1
#define OMPI_HAVE_MPIX_COMM_ACK_FAILED 1
#define OMPI_HAVE_MPIX_COMM_ISHRINK 1

#endif
