/* The way from libmpi.so.12 into libmpi_abi. Part of the generated conversions.h. */
#pragma once

#define RCOLL_MPI_ABI_ONLY /* MPI_Comm_c2f and the like are functions here, and so must not be macros. */
#include "api/mpi/core/status.h"
#include "rcoll_mpi/bindings.h"

#include <limits.h>

/* clang-format off */
#define EXTENSIONS(X) \
    X(MPIX_Op_create_x) X(MPIX_Request_add_hooks) \
    X(MPIX_Comm_create_errhandler_x) X(MPIX_File_create_errhandler_x) \
    X(MPIX_Session_create_errhandler_x) X(MPIX_Win_create_errhandler_x) \
    X(MPIX_Comm_create_keyval_as) X(MPIX_Comm_set_attr_as) X(MPIX_Comm_get_attr_as) \
    X(MPIX_Type_create_keyval_as) X(MPIX_Type_set_attr_as) X(MPIX_Type_get_attr_as) \
    X(MPIX_Win_create_keyval_as) X(MPIX_Win_set_attr_as) X(MPIX_Win_get_attr_as)
/* clang-format on */

/* Both libraries define the same names, so the dynamic linker cannot bind a call from one to the other. */
#define POINTER_TO(name) __typeof__(P##name) *name;
extern __attribute__((visibility("hidden"))) struct standard_functions {
    STANDARD_FUNCTIONS(POINTER_TO)
    EXTENSIONS(POINTER_TO)
} standard;

/* The codes that a program adds come after MPI_ERR_LASTCODE, which is far higher in MPICH. Callbacks may
 * return any number, so those from the lower limit upwards are rotated, and none is lost. */
static inline int rotate_error(int code, int64_t by)
{
    const int64_t count = (int64_t)INT_MAX - MPI_ERR_LASTCODE + 1;
    if (code < MPI_ERR_LASTCODE)
        return code;
    return MPI_ERR_LASTCODE + (int)((code - MPI_ERR_LASTCODE + count + by) % count);
}

static inline int added_error_to_mpich(int code)
{
    return rotate_error(code, MPICH_ERR_LASTCODE - MPI_ERR_LASTCODE);
}

static inline int added_error_from_mpich(int code)
{
    return rotate_error(code, MPI_ERR_LASTCODE - MPICH_ERR_LASTCODE);
}
