/* The MPI 5.0 standard ABI, as rcoll's libmpi_abi provides it. */
#ifndef RCOLL_MPI_H
#define RCOLL_MPI_H

#include <stddef.h> /* Programs that include nothing else still pass NULL to MPI_Init. */
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef intptr_t MPI_Aint;
typedef int64_t MPI_Offset;
typedef int64_t MPI_Count;

typedef struct {
    int MPI_SOURCE;
    int MPI_TAG;
    int MPI_ERROR;
    int MPI_internal[5];
} MPI_Status;

typedef struct MPI_ABI_Comm *MPI_Comm;
typedef struct MPI_ABI_Datatype *MPI_Datatype;
typedef struct MPI_ABI_Errhandler *MPI_Errhandler;
typedef struct MPI_ABI_File *MPI_File;
typedef struct MPI_ABI_Group *MPI_Group;
typedef struct MPI_ABI_Info *MPI_Info;
typedef struct MPI_ABI_Message *MPI_Message;
typedef struct MPI_ABI_Op *MPI_Op;
typedef struct MPI_ABI_Request *MPI_Request;
typedef struct MPI_ABI_Session *MPI_Session;
typedef struct MPI_ABI_Win *MPI_Win;

typedef struct MPI_ABI_T_cvar_handle *MPI_T_cvar_handle;
typedef struct MPI_ABI_T_enum *MPI_T_enum;
typedef struct MPI_ABI_T_event_instance *MPI_T_event_instance;
typedef struct MPI_ABI_T_event_registration *MPI_T_event_registration;
typedef struct MPI_ABI_T_pvar_handle *MPI_T_pvar_handle;
typedef struct MPI_ABI_T_pvar_session *MPI_T_pvar_session;

#include "rcoll_mpi/constants.h"

#include "rcoll_mpi/callbacks.h"

/* The compiler warns of a call to a function that can only raise MPI_ERR_UNSUPPORTED_OPERATION. */
#ifdef __has_attribute
#if __has_attribute(__warning__)
#define RCOLL_MPI_UNSUPPORTED __attribute__((__warning__("rcoll does not support this call")))
#endif
#endif
#ifndef RCOLL_MPI_UNSUPPORTED
#define RCOLL_MPI_UNSUPPORTED
#endif

#ifdef __GNUC__
#pragma GCC visibility push(default)
#endif
#include "rcoll_mpi/calls.h"
#ifdef __GNUC__
#pragma GCC visibility pop
#endif
#undef RCOLL_MPI_UNSUPPORTED

#ifndef RCOLL_MPI_ABI_ONLY
#include "rcoll_mpi/fortran_handles.h"
#endif

#ifdef __cplusplus
}
#endif
#endif
