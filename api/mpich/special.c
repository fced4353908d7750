/* The variables and functions of MPICH that the standard ABI lacks, or defines differently. */
#include "api/mpich/translate.h"

/* These are variables in MPICH. They hold the standard's values, and so need no conversion. */
EXPORTED int *const mpich_unweighted __asm__("MPI_UNWEIGHTED") = MPI_UNWEIGHTED;
EXPORTED int *const mpich_weights_empty __asm__("MPI_WEIGHTS_EMPTY") = MPI_WEIGHTS_EMPTY;
EXPORTED void *const mpich_all_handles __asm__("MPI_T_PVAR_ALL_HANDLES") = MPI_T_PVAR_ALL_HANDLES;

EXPORTED int *mpich_f_status_ignore __asm__("MPI_F_STATUS_IGNORE");
EXPORTED int *mpich_f_statuses_ignore __asm__("MPI_F_STATUSES_IGNORE");
EXPORTED struct mpich_status MPIR_F08_MPI_STATUS_IGNORE_OBJ, MPIR_F08_MPI_STATUSES_IGNORE_OBJ;
EXPORTED void *mpich_f08_status_ignore __asm__("MPI_F08_STATUS_IGNORE") = &MPIR_F08_MPI_STATUS_IGNORE_OBJ;
EXPORTED void *
    mpich_f08_statuses_ignore __asm__("MPI_F08_STATUSES_IGNORE") = &MPIR_F08_MPI_STATUSES_IGNORE_OBJ;

/* Programs that can load either interface ask this, to learn which one they have. */
MPICH_ENTRY(MPI_Abi_get_version, int *abi_major, int *abi_minor)
{
    int code = standard.MPI_Abi_get_version(abi_major, abi_minor);
    if (code == MPI_SUCCESS)
        *abi_major = *abi_minor = -1;
    return result_to_mpich(code);
}

MPICH_ENTRY(MPI_Status_get_error, const struct mpich_status *status, int *err)
{
    if (!status || IS_IGNORED(status) || !err)
        return rcoll_mpich_raise(MPI_COMM_SELF, MPI_ERR_ARG);
    *err = status->MPI_ERROR;
    return MPICH_SUCCESS;
}

/* ---- Handles and statuses are the same in C and in Fortran, but for files ---- */

#define FILE_NUMBERS(to_number, from_number)                                      \
    MPICH_ENTRY(to_number, MPI_File file)                                         \
    {                                                                             \
        return file ? standard.MPI_File_toint(file) : 0;                          \
    }                                                                             \
    MPICH_ENTRY_RETURNING(MPI_File, from_number, int number)                      \
    {                                                                             \
        return number >= FIRST_OBJECT ? standard.MPI_File_fromint(number) : NULL; \
    }

FILE_NUMBERS(MPI_File_toint, MPI_File_fromint)
FILE_NUMBERS(MPI_File_c2f, MPI_File_f2c)

#define COPY_STATUS(name)                                                       \
    MPICH_ENTRY(name, const struct mpich_status *from, struct mpich_status *to) \
    {                                                                           \
        if (!from || !to || IS_IGNORED(from) || IS_IGNORED(to))                 \
            return rcoll_mpich_raise(MPI_COMM_SELF, MPI_ERR_ARG);               \
        *to = *from;                                                            \
        return MPICH_SUCCESS;                                                   \
    }

COPY_STATUS(MPI_Status_c2f)
COPY_STATUS(MPI_Status_f2c)
COPY_STATUS(MPI_Status_c2f08)
COPY_STATUS(MPI_Status_f082c)
COPY_STATUS(MPI_Status_f2f08)
COPY_STATUS(MPI_Status_f082f)

/* ---- GPU streams ---- */

/* PETSc imports these, and calls them only if it is told to. They need a communicator that has a stream, and
 * none can be made. Each leaves out the arguments that it does not use. */
#define NEEDS_STREAM(name)                                                      \
    MPICH_ENTRY(name, void)                                                     \
    {                                                                           \
        return rcoll_mpich_raise(MPI_COMM_SELF, MPI_ERR_UNSUPPORTED_OPERATION); \
    }

NEEDS_STREAM(MPIX_Irecv_enqueue)
NEEDS_STREAM(MPIX_Isend_enqueue)
NEEDS_STREAM(MPIX_Waitall_enqueue)
