/* Programs import these calls without making them, so each exists, and raises an error. */
#include "api/mpi/counted/counted.h"

#pragma GCC diagnostic ignored "-Wshadow"
#pragma GCC diagnostic ignored "-Wunused-parameter"

/* A parameter of this name hides it, so that the error goes to that communicator's handler. */
static struct MPI_ABI_Comm *const comm = NO_COMM;

#define REFUSAL                                        \
    {                                                  \
        return rcoll_mpi_unsupported(comm, CALL_NAME); \
    }

#if LARGE_COUNTS_BUILD
#define RCOLL_MPI(name, ...)
#else
#define RCOLL_MPI(name, ...) ENTRY(name, __VA_ARGS__) REFUSAL
#endif
#define RCOLL_MPI_COUNTED(name, ...) COUNTED(name, __VA_ARGS__) REFUSAL
#define RCOLL_COUNT count_type
#define RCOLL_DISPL displacement_type
#define RCOLL_BYTES bytes_type
#if LARGE_COUNTS_BUILD
#define RCOLL_CONVERSION MPI_Datarep_conversion_function_c
#else
#define RCOLL_CONVERSION MPI_Datarep_conversion_function
#endif

#include "rcoll_mpi/unsupported.h" /* NOLINT(readability-duplicate-include) */
