/* Handles and statuses as Fortran integers. Part of mpi.h.
 *
 * The standard ABI leaves these names out, because they depend on a Fortran compiler. Many C libraries use
 * them even so. They are built here from the ABI's own calls, so a program that uses them still runs on any
 * library of that ABI. */

typedef int MPI_Fint;

#define MPI_Comm_c2f MPI_Comm_toint
#define MPI_Comm_f2c MPI_Comm_fromint
#define MPI_Errhandler_c2f MPI_Errhandler_toint
#define MPI_Errhandler_f2c MPI_Errhandler_fromint
#define MPI_File_c2f MPI_File_toint
#define MPI_File_f2c MPI_File_fromint
#define MPI_Group_c2f MPI_Group_toint
#define MPI_Group_f2c MPI_Group_fromint
#define MPI_Info_c2f MPI_Info_toint
#define MPI_Info_f2c MPI_Info_fromint
#define MPI_Message_c2f MPI_Message_toint
#define MPI_Message_f2c MPI_Message_fromint
#define MPI_Op_c2f MPI_Op_toint
#define MPI_Op_f2c MPI_Op_fromint
#define MPI_Request_c2f MPI_Request_toint
#define MPI_Request_f2c MPI_Request_fromint
#define MPI_Session_c2f MPI_Session_toint
#define MPI_Session_f2c MPI_Session_fromint
#define MPI_Type_c2f MPI_Type_toint
#define MPI_Type_f2c MPI_Type_fromint
#define MPI_Win_c2f MPI_Win_toint
#define MPI_Win_f2c MPI_Win_fromint

#define PMPI_Comm_c2f PMPI_Comm_toint
#define PMPI_Comm_f2c PMPI_Comm_fromint
#define PMPI_Errhandler_c2f PMPI_Errhandler_toint
#define PMPI_Errhandler_f2c PMPI_Errhandler_fromint
#define PMPI_File_c2f PMPI_File_toint
#define PMPI_File_f2c PMPI_File_fromint
#define PMPI_Group_c2f PMPI_Group_toint
#define PMPI_Group_f2c PMPI_Group_fromint
#define PMPI_Info_c2f PMPI_Info_toint
#define PMPI_Info_f2c PMPI_Info_fromint
#define PMPI_Message_c2f PMPI_Message_toint
#define PMPI_Message_f2c PMPI_Message_fromint
#define PMPI_Op_c2f PMPI_Op_toint
#define PMPI_Op_f2c PMPI_Op_fromint
#define PMPI_Request_c2f PMPI_Request_toint
#define PMPI_Request_f2c PMPI_Request_fromint
#define PMPI_Session_c2f PMPI_Session_toint
#define PMPI_Session_f2c PMPI_Session_fromint
#define PMPI_Type_c2f PMPI_Type_toint
#define PMPI_Type_f2c PMPI_Type_fromint
#define PMPI_Win_c2f PMPI_Win_toint
#define PMPI_Win_f2c PMPI_Win_fromint

typedef MPI_Status MPI_F08_status;

/* Where Fortran's MPI_STATUS_IGNORE and MPI_STATUSES_IGNORE lie, or NULL in a program with no Fortran. */
#ifdef __GNUC__
extern MPI_Fint rcoll_mpi_first_common[] __asm__("mpipriv1_")
    __attribute__((__weak__, __visibility__("default")));
extern MPI_Fint rcoll_mpi_second_common[] __asm__("mpipriv2_")
    __attribute__((__weak__, __visibility__("default")));
extern MPI_F08_status rcoll_mpi_f08_status_ignore __asm__("MPIR_F08_MPI_STATUS_IGNORE_OBJ")
    __attribute__((__weak__, __visibility__("default")));
extern MPI_F08_status rcoll_mpi_f08_statuses_ignore __asm__("MPIR_F08_MPI_STATUSES_IGNORE_OBJ")
    __attribute__((__weak__, __visibility__("default")));
#define MPI_F_STATUS_IGNORE (rcoll_mpi_first_common ? rcoll_mpi_first_common + 2 : RCOLL_MPI_NULL(MPI_Fint *))
#define MPI_F_STATUSES_IGNORE (rcoll_mpi_second_common + 0)
#define MPI_F08_STATUS_IGNORE (&rcoll_mpi_f08_status_ignore)
#define MPI_F08_STATUSES_IGNORE (&rcoll_mpi_f08_statuses_ignore)
#endif

/* C89 has no `inline`. */
#ifdef __GNUC__
#define RCOLL_MPI_INLINE static __inline__ __attribute__((__unused__))
#else
#define RCOLL_MPI_INLINE static inline
#endif

RCOLL_MPI_INLINE int MPI_Status_c2f(const MPI_Status *c_status, MPI_Fint *f_status)
{
    int rcoll_i;
    if (!c_status || !f_status)
        return MPI_ERR_ARG;
    f_status[MPI_F_SOURCE] = c_status->MPI_SOURCE;
    f_status[MPI_F_TAG] = c_status->MPI_TAG;
    f_status[MPI_F_ERROR] = c_status->MPI_ERROR;
    for (rcoll_i = MPI_F_ERROR + 1; rcoll_i < MPI_F_STATUS_SIZE; rcoll_i++)
        f_status[rcoll_i] = c_status->MPI_internal[rcoll_i - MPI_F_ERROR - 1];
    return MPI_SUCCESS;
}

RCOLL_MPI_INLINE int MPI_Status_f2c(const MPI_Fint *f_status, MPI_Status *c_status)
{
    int rcoll_i;
    if (!c_status || !f_status)
        return MPI_ERR_ARG;
    c_status->MPI_SOURCE = f_status[MPI_F_SOURCE];
    c_status->MPI_TAG = f_status[MPI_F_TAG];
    c_status->MPI_ERROR = f_status[MPI_F_ERROR];
    for (rcoll_i = MPI_F_ERROR + 1; rcoll_i < MPI_F_STATUS_SIZE; rcoll_i++)
        c_status->MPI_internal[rcoll_i - MPI_F_ERROR - 1] = f_status[rcoll_i];
    return MPI_SUCCESS;
}

RCOLL_MPI_INLINE int MPI_Status_c2f08(const MPI_Status *from, MPI_F08_status *to)
{
    if (!from || !to)
        return MPI_ERR_ARG;
    *to = *from;
    return MPI_SUCCESS;
}

#define MPI_Status_f082c MPI_Status_c2f08
#define MPI_Status_f082f MPI_Status_c2f
#define MPI_Status_f2f08 MPI_Status_f2c

#define PMPI_Status_c2f08 MPI_Status_c2f08
#define PMPI_Status_f082c MPI_Status_f082c
#define PMPI_Status_f082f MPI_Status_f082f
#define PMPI_Status_f2f08 MPI_Status_f2f08
#define PMPI_Status_c2f MPI_Status_c2f
#define PMPI_Status_f2c MPI_Status_f2c

#undef RCOLL_MPI_INLINE
