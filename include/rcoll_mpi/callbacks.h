/* The types of the functions that a program gives to MPI. Part of mpi.h. */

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
typedef MPI_Comm_errhandler_function MPI_Handler_function; /* MPI-3 removed this name. */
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
