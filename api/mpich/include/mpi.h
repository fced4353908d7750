/* MPICH's binary interface, as libmpi.so.12 provides it. The Fortran library of that interface and the tests
 * are compiled against this header. It is not installed. */
#ifndef RCOLL_MPICH_MPI_H
#define RCOLL_MPICH_MPI_H

#include <stddef.h>
#include <stdint.h>

#define RCOLL_MPICH_ABI 1

typedef intptr_t MPI_Aint;
typedef int64_t MPI_Offset, MPI_Count;
typedef int MPI_Fint;

#include "api/mpich/status.h"
typedef struct mpich_status MPI_Status, MPI_F08_status;

typedef int MPI_Comm, MPI_Datatype, MPI_Errhandler, MPI_Group, MPI_Info, MPI_Message, MPI_Op, MPI_Request,
    MPI_Session, MPI_Win;
typedef struct mpich_file *MPI_File;

typedef int MPI_T_cb_safety, MPI_T_source_order;
typedef void *MPI_T_cvar_handle, *MPI_T_enum, *MPI_T_event_instance, *MPI_T_event_registration,
    *MPI_T_pvar_handle, *MPI_T_pvar_session;

#include "api/mpich/mpich_constants.h"

#define MPI_BOTTOM ((void *)0)
#define MPI_IN_PLACE ((void *)-1)
#define MPI_BUFFER_AUTOMATIC ((void *)-2)
#define MPI_ARGV_NULL ((char **)0)
#define MPI_ARGVS_NULL ((char ***)0)
#define MPI_ERRCODES_IGNORE ((int *)0)
#define MPI_STATUS_IGNORE ((MPI_Status *)1)
#define MPI_STATUSES_IGNORE ((MPI_Status *)1)

#define MPI_NULL_COPY_FN NULL
#define MPI_COMM_NULL_COPY_FN NULL
#define MPI_TYPE_NULL_COPY_FN NULL
#define MPI_WIN_NULL_COPY_FN NULL
#define MPI_DUP_FN MPIR_Dup_fn
#define MPI_COMM_DUP_FN MPIR_Dup_fn
#define MPI_TYPE_DUP_FN MPIR_Dup_fn
#define MPI_WIN_DUP_FN MPIR_Dup_fn
#define MPI_NULL_DELETE_FN NULL
#define MPI_COMM_NULL_DELETE_FN NULL
#define MPI_TYPE_NULL_DELETE_FN NULL
#define MPI_WIN_NULL_DELETE_FN NULL
#define MPI_CONVERSION_FN_NULL NULL
#define MPI_CONVERSION_FN_NULL_C NULL

#define MPI_T_ENUM_NULL NULL
#define MPI_T_CVAR_HANDLE_NULL NULL
#define MPI_T_PVAR_SESSION_NULL NULL
#define MPI_T_PVAR_HANDLE_NULL NULL

#include "rcoll_mpi/callbacks.h"

#pragma GCC visibility push(default)
extern int *const MPI_UNWEIGHTED, *const MPI_WEIGHTS_EMPTY;
extern void *const MPI_T_PVAR_ALL_HANDLES;
/* NULL until the Fortran library sets them. */
extern MPI_Fint *MPI_F_STATUS_IGNORE, *MPI_F_STATUSES_IGNORE;
extern MPI_F08_status *MPI_F08_STATUS_IGNORE, *MPI_F08_STATUSES_IGNORE;
extern MPI_F08_status MPIR_F08_MPI_STATUS_IGNORE_OBJ, MPIR_F08_MPI_STATUSES_IGNORE_OBJ;
MPI_Copy_function MPIR_Dup_fn;

#define RCOLL_MPI_UNSUPPORTED
#include "rcoll_mpi/calls.h"

MPI_Fint MPI_File_c2f(MPI_File file), PMPI_File_c2f(MPI_File file);
MPI_File MPI_File_f2c(MPI_Fint file), PMPI_File_f2c(MPI_Fint file);
#define RCOLL_SAME_INTEGER(Kind) \
    int MPI_##Kind##_c2f(int), PMPI_##Kind##_c2f(int), MPI_##Kind##_f2c(int), PMPI_##Kind##_f2c(int)
RCOLL_SAME_INTEGER(Comm);
RCOLL_SAME_INTEGER(Errhandler);
RCOLL_SAME_INTEGER(Group);
RCOLL_SAME_INTEGER(Info);
RCOLL_SAME_INTEGER(Message);
RCOLL_SAME_INTEGER(Op);
RCOLL_SAME_INTEGER(Request);
RCOLL_SAME_INTEGER(Session);
RCOLL_SAME_INTEGER(Type);
RCOLL_SAME_INTEGER(Win);
int MPI_Status_c2f(const MPI_Status *, MPI_Fint *), PMPI_Status_c2f(const MPI_Status *, MPI_Fint *);
int MPI_Status_f2c(const MPI_Fint *, MPI_Status *), PMPI_Status_f2c(const MPI_Fint *, MPI_Status *);
#pragma GCC visibility pop

/* Here these take an MPI_Count, and so their prototypes above do not hold. */
#define MPI_Psend_init MPI_Psend_init_c
#define MPI_Precv_init MPI_Precv_init_c
#define PMPI_Psend_init PMPI_Psend_init_c
#define PMPI_Precv_init PMPI_Precv_init_c

#endif
