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

/* ---- Callbacks ---- */

typedef void MPI_User_function(void *in, void *inout, int *length, MPI_Datatype *datatype);
typedef void MPI_User_function_c(void *in, void *inout, MPI_Count *length, MPI_Datatype *datatype);

typedef int MPI_Comm_copy_attr_function(MPI_Comm, int keyval, void *state, void *value, void *copy,
                                        int *flag);
typedef int MPI_Type_copy_attr_function(MPI_Datatype, int keyval, void *state, void *value, void *copy,
                                        int *flag);
typedef int MPI_Win_copy_attr_function(MPI_Win, int keyval, void *state, void *value, void *copy, int *flag);
typedef int MPI_Comm_delete_attr_function(MPI_Comm, int keyval, void *value, void *state);
typedef int MPI_Type_delete_attr_function(MPI_Datatype, int keyval, void *value, void *state);
typedef int MPI_Win_delete_attr_function(MPI_Win, int keyval, void *value, void *state);
typedef MPI_Comm_copy_attr_function MPI_Copy_function;
typedef MPI_Comm_delete_attr_function MPI_Delete_function;

typedef void MPI_Comm_errhandler_function(MPI_Comm *, int *code, ...);
typedef void MPI_File_errhandler_function(MPI_File *, int *code, ...);
typedef void MPI_Session_errhandler_function(MPI_Session *, int *code, ...);
typedef void MPI_Win_errhandler_function(MPI_Win *, int *code, ...);
typedef MPI_Comm_errhandler_function MPI_Comm_errhandler_fn;
typedef MPI_File_errhandler_function MPI_File_errhandler_fn;
typedef MPI_Session_errhandler_function MPI_Session_errhandler_fn;
typedef MPI_Win_errhandler_function MPI_Win_errhandler_fn;

typedef int MPI_Grequest_query_function(void *state, MPI_Status *status);
typedef int MPI_Grequest_free_function(void *state);
typedef int MPI_Grequest_cancel_function(void *state, int complete);

typedef int MPI_Datarep_extent_function(MPI_Datatype, MPI_Aint *extent, void *state);
typedef int MPI_Datarep_conversion_function(void *data, MPI_Datatype, int count, void *file_data,
                                            MPI_Offset position, void *state);
typedef int MPI_Datarep_conversion_function_c(void *data, MPI_Datatype, MPI_Count count, void *file_data,
                                              MPI_Offset position, void *state);

typedef void MPI_T_event_cb_function(MPI_T_event_instance, MPI_T_event_registration, MPI_T_cb_safety,
                                     void *state);
typedef void MPI_T_event_free_cb_function(MPI_T_event_registration, MPI_T_cb_safety, void *state);
typedef void MPI_T_event_dropped_cb_function(MPI_Count count, MPI_T_event_registration, int source,
                                             MPI_T_cb_safety, void *state);

/* ---- Calls ---- */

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

#include "rcoll_mpi/fortran_handles.h"

#ifdef __cplusplus
}
#endif
#endif
