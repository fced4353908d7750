/* Programs import these calls without making them, so each exists, and raises an error. */
#include "api/mpi/core/entry.h"

#pragma GCC diagnostic ignored "-Wshadow"
#pragma GCC diagnostic ignored "-Wunused-parameter"

/* The default for calls that have no parameter `comm`. In the others that parameter shadows it, so that the
 * error goes to their communicator's handler. */
static struct MPI_ABI_Comm *const comm = NO_COMM;

#define PARAMETERS(...) __VA_ARGS__
#define RCOLL_MPI(type, name, parameters)              \
    ENTRY_RETURNING(type, name, PARAMETERS parameters) \
    {                                                  \
        return rcoll_mpi_unsupported(comm, #name);     \
    }

#include "rcoll_mpi/unsupported.h" /* NOLINT(readability-duplicate-include) */
