/* The prototypes of the functions that rcoll does not implement yet. Part of mpi.h, which defines RCOLL_MPI.
 * The library also defines each function from this list, to raise MPI_ERR_UNSUPPORTED_OPERATION. */
/* clang-format off */

/* ---- Files ---- */

RCOLL_MPI(int, MPI_File_open, (MPI_Comm comm, const char *filename, int amode, MPI_Info info, MPI_File *fh))
RCOLL_MPI(int, MPI_File_close, (MPI_File *fh))
RCOLL_MPI(int, MPI_File_delete, (const char *filename, MPI_Info info))
RCOLL_MPI(int, MPI_File_sync, (MPI_File fh))
RCOLL_MPI(int, MPI_File_preallocate, (MPI_File fh, MPI_Offset size))
RCOLL_MPI(int, MPI_File_set_size, (MPI_File fh, MPI_Offset size))
RCOLL_MPI(int, MPI_File_get_size, (MPI_File fh, MPI_Offset *size))
RCOLL_MPI(int, MPI_File_get_amode, (MPI_File fh, int *amode))
RCOLL_MPI(int, MPI_File_get_group, (MPI_File fh, MPI_Group *group))
RCOLL_MPI(int, MPI_File_set_info, (MPI_File fh, MPI_Info info))
RCOLL_MPI(int, MPI_File_get_info, (MPI_File fh, MPI_Info *info))
RCOLL_MPI(int, MPI_File_set_atomicity, (MPI_File fh, int flag))
RCOLL_MPI(int, MPI_File_get_atomicity, (MPI_File fh, int *flag))
RCOLL_MPI(int, MPI_File_set_view, (MPI_File fh, MPI_Offset disp, MPI_Datatype etype, MPI_Datatype filetype,
          const char *datarep, MPI_Info info))
RCOLL_MPI(int, MPI_File_get_view, (MPI_File fh, MPI_Offset *disp, MPI_Datatype *etype, MPI_Datatype *filetype,
          char *datarep))
RCOLL_MPI(int, MPI_File_seek, (MPI_File fh, MPI_Offset offset, int whence))
RCOLL_MPI(int, MPI_File_seek_shared, (MPI_File fh, MPI_Offset offset, int whence))
RCOLL_MPI(int, MPI_File_get_position, (MPI_File fh, MPI_Offset *offset))
RCOLL_MPI(int, MPI_File_get_position_shared, (MPI_File fh, MPI_Offset *offset))
RCOLL_MPI(int, MPI_File_get_byte_offset, (MPI_File fh, MPI_Offset offset, MPI_Offset *disp))
RCOLL_MPI(int, MPI_File_get_type_extent, (MPI_File fh, MPI_Datatype datatype, MPI_Aint *extent))
RCOLL_MPI(int, MPI_File_get_type_extent_c, (MPI_File fh, MPI_Datatype datatype, MPI_Count *extent))
RCOLL_MPI(int, MPI_File_set_errhandler, (MPI_File fh, MPI_Errhandler errhandler))
RCOLL_MPI(int, MPI_File_get_errhandler, (MPI_File fh, MPI_Errhandler *errhandler))
RCOLL_MPI(int, MPI_File_call_errhandler, (MPI_File fh, int errorcode))
RCOLL_MPI(int, MPI_Register_datarep, (const char *datarep, MPI_Datarep_conversion_function *read_fn,
          MPI_Datarep_conversion_function *write_fn, MPI_Datarep_extent_function *extent_fn, void *state))
RCOLL_MPI(int, MPI_Register_datarep_c, (const char *datarep, MPI_Datarep_conversion_function_c *read_fn,
          MPI_Datarep_conversion_function_c *write_fn, MPI_Datarep_extent_function *extent_fn, void *state))
RCOLL_MPI(int, MPI_File_read, (MPI_File fh, void *buf, int count, MPI_Datatype datatype, MPI_Status *status))
RCOLL_MPI(int, MPI_File_read_c, (MPI_File fh, void *buf, MPI_Count count, MPI_Datatype datatype,
          MPI_Status *status))
RCOLL_MPI(int, MPI_File_read_all, (MPI_File fh, void *buf, int count, MPI_Datatype datatype,
          MPI_Status *status))
RCOLL_MPI(int, MPI_File_read_all_c, (MPI_File fh, void *buf, MPI_Count count, MPI_Datatype datatype,
          MPI_Status *status))
RCOLL_MPI(int, MPI_File_read_all_begin, (MPI_File fh, void *buf, int count, MPI_Datatype datatype))
RCOLL_MPI(int, MPI_File_read_all_begin_c, (MPI_File fh, void *buf, MPI_Count count, MPI_Datatype datatype))
RCOLL_MPI(int, MPI_File_read_all_end, (MPI_File fh, void *buf, MPI_Status *status))
RCOLL_MPI(int, MPI_File_iread, (MPI_File fh, void *buf, int count, MPI_Datatype datatype,
          MPI_Request *request))
RCOLL_MPI(int, MPI_File_iread_c, (MPI_File fh, void *buf, MPI_Count count, MPI_Datatype datatype,
          MPI_Request *request))
RCOLL_MPI(int, MPI_File_iread_all, (MPI_File fh, void *buf, int count, MPI_Datatype datatype,
          MPI_Request *request))
RCOLL_MPI(int, MPI_File_iread_all_c, (MPI_File fh, void *buf, MPI_Count count, MPI_Datatype datatype,
          MPI_Request *request))
RCOLL_MPI(int, MPI_File_read_at, (MPI_File fh, MPI_Offset offset, void *buf, int count, MPI_Datatype datatype,
          MPI_Status *status))
RCOLL_MPI(int, MPI_File_read_at_c, (MPI_File fh, MPI_Offset offset, void *buf, MPI_Count count,
          MPI_Datatype datatype, MPI_Status *status))
RCOLL_MPI(int, MPI_File_read_at_all, (MPI_File fh, MPI_Offset offset, void *buf, int count,
          MPI_Datatype datatype, MPI_Status *status))
RCOLL_MPI(int, MPI_File_read_at_all_c, (MPI_File fh, MPI_Offset offset, void *buf, MPI_Count count,
          MPI_Datatype datatype, MPI_Status *status))
RCOLL_MPI(int, MPI_File_read_at_all_begin, (MPI_File fh, MPI_Offset offset, void *buf, int count,
          MPI_Datatype datatype))
RCOLL_MPI(int, MPI_File_read_at_all_begin_c, (MPI_File fh, MPI_Offset offset, void *buf, MPI_Count count,
          MPI_Datatype datatype))
RCOLL_MPI(int, MPI_File_read_at_all_end, (MPI_File fh, void *buf, MPI_Status *status))
RCOLL_MPI(int, MPI_File_iread_at, (MPI_File fh, MPI_Offset offset, void *buf, int count,
          MPI_Datatype datatype, MPI_Request *request))
RCOLL_MPI(int, MPI_File_iread_at_c, (MPI_File fh, MPI_Offset offset, void *buf, MPI_Count count,
          MPI_Datatype datatype, MPI_Request *request))
RCOLL_MPI(int, MPI_File_iread_at_all, (MPI_File fh, MPI_Offset offset, void *buf, int count,
          MPI_Datatype datatype, MPI_Request *request))
RCOLL_MPI(int, MPI_File_iread_at_all_c, (MPI_File fh, MPI_Offset offset, void *buf, MPI_Count count,
          MPI_Datatype datatype, MPI_Request *request))
RCOLL_MPI(int, MPI_File_read_shared, (MPI_File fh, void *buf, int count, MPI_Datatype datatype,
          MPI_Status *status))
RCOLL_MPI(int, MPI_File_read_shared_c, (MPI_File fh, void *buf, MPI_Count count, MPI_Datatype datatype,
          MPI_Status *status))
RCOLL_MPI(int, MPI_File_iread_shared, (MPI_File fh, void *buf, int count, MPI_Datatype datatype,
          MPI_Request *request))
RCOLL_MPI(int, MPI_File_iread_shared_c, (MPI_File fh, void *buf, MPI_Count count, MPI_Datatype datatype,
          MPI_Request *request))
RCOLL_MPI(int, MPI_File_read_ordered, (MPI_File fh, void *buf, int count, MPI_Datatype datatype,
          MPI_Status *status))
RCOLL_MPI(int, MPI_File_read_ordered_c, (MPI_File fh, void *buf, MPI_Count count, MPI_Datatype datatype,
          MPI_Status *status))
RCOLL_MPI(int, MPI_File_read_ordered_begin, (MPI_File fh, void *buf, int count, MPI_Datatype datatype))
RCOLL_MPI(int, MPI_File_read_ordered_begin_c, (MPI_File fh, void *buf, MPI_Count count,
          MPI_Datatype datatype))
RCOLL_MPI(int, MPI_File_read_ordered_end, (MPI_File fh, void *buf, MPI_Status *status))
RCOLL_MPI(int, MPI_File_write, (MPI_File fh, const void *buf, int count, MPI_Datatype datatype,
          MPI_Status *status))
RCOLL_MPI(int, MPI_File_write_c, (MPI_File fh, const void *buf, MPI_Count count, MPI_Datatype datatype,
          MPI_Status *status))
RCOLL_MPI(int, MPI_File_write_all, (MPI_File fh, const void *buf, int count, MPI_Datatype datatype,
          MPI_Status *status))
RCOLL_MPI(int, MPI_File_write_all_c, (MPI_File fh, const void *buf, MPI_Count count, MPI_Datatype datatype,
          MPI_Status *status))
RCOLL_MPI(int, MPI_File_write_all_begin, (MPI_File fh, const void *buf, int count, MPI_Datatype datatype))
RCOLL_MPI(int, MPI_File_write_all_begin_c, (MPI_File fh, const void *buf, MPI_Count count,
          MPI_Datatype datatype))
RCOLL_MPI(int, MPI_File_write_all_end, (MPI_File fh, const void *buf, MPI_Status *status))
RCOLL_MPI(int, MPI_File_iwrite, (MPI_File fh, const void *buf, int count, MPI_Datatype datatype,
          MPI_Request *request))
RCOLL_MPI(int, MPI_File_iwrite_c, (MPI_File fh, const void *buf, MPI_Count count, MPI_Datatype datatype,
          MPI_Request *request))
RCOLL_MPI(int, MPI_File_iwrite_all, (MPI_File fh, const void *buf, int count, MPI_Datatype datatype,
          MPI_Request *request))
RCOLL_MPI(int, MPI_File_iwrite_all_c, (MPI_File fh, const void *buf, MPI_Count count, MPI_Datatype datatype,
          MPI_Request *request))
RCOLL_MPI(int, MPI_File_write_at, (MPI_File fh, MPI_Offset offset, const void *buf, int count,
          MPI_Datatype datatype, MPI_Status *status))
RCOLL_MPI(int, MPI_File_write_at_c, (MPI_File fh, MPI_Offset offset, const void *buf, MPI_Count count,
          MPI_Datatype datatype, MPI_Status *status))
RCOLL_MPI(int, MPI_File_write_at_all, (MPI_File fh, MPI_Offset offset, const void *buf, int count,
          MPI_Datatype datatype, MPI_Status *status))
RCOLL_MPI(int, MPI_File_write_at_all_c, (MPI_File fh, MPI_Offset offset, const void *buf, MPI_Count count,
          MPI_Datatype datatype, MPI_Status *status))
RCOLL_MPI(int, MPI_File_write_at_all_begin, (MPI_File fh, MPI_Offset offset, const void *buf, int count,
          MPI_Datatype datatype))
RCOLL_MPI(int, MPI_File_write_at_all_begin_c, (MPI_File fh, MPI_Offset offset, const void *buf,
          MPI_Count count, MPI_Datatype datatype))
RCOLL_MPI(int, MPI_File_write_at_all_end, (MPI_File fh, const void *buf, MPI_Status *status))
RCOLL_MPI(int, MPI_File_iwrite_at, (MPI_File fh, MPI_Offset offset, const void *buf, int count,
          MPI_Datatype datatype, MPI_Request *request))
RCOLL_MPI(int, MPI_File_iwrite_at_c, (MPI_File fh, MPI_Offset offset, const void *buf, MPI_Count count,
          MPI_Datatype datatype, MPI_Request *request))
RCOLL_MPI(int, MPI_File_iwrite_at_all, (MPI_File fh, MPI_Offset offset, const void *buf, int count,
          MPI_Datatype datatype, MPI_Request *request))
RCOLL_MPI(int, MPI_File_iwrite_at_all_c, (MPI_File fh, MPI_Offset offset, const void *buf, MPI_Count count,
          MPI_Datatype datatype, MPI_Request *request))
RCOLL_MPI(int, MPI_File_write_shared, (MPI_File fh, const void *buf, int count, MPI_Datatype datatype,
          MPI_Status *status))
RCOLL_MPI(int, MPI_File_write_shared_c, (MPI_File fh, const void *buf, MPI_Count count, MPI_Datatype datatype,
          MPI_Status *status))
RCOLL_MPI(int, MPI_File_iwrite_shared, (MPI_File fh, const void *buf, int count, MPI_Datatype datatype,
          MPI_Request *request))
RCOLL_MPI(int, MPI_File_iwrite_shared_c, (MPI_File fh, const void *buf, MPI_Count count,
          MPI_Datatype datatype, MPI_Request *request))
RCOLL_MPI(int, MPI_File_write_ordered, (MPI_File fh, const void *buf, int count, MPI_Datatype datatype,
          MPI_Status *status))
RCOLL_MPI(int, MPI_File_write_ordered_c, (MPI_File fh, const void *buf, MPI_Count count,
          MPI_Datatype datatype, MPI_Status *status))
RCOLL_MPI(int, MPI_File_write_ordered_begin, (MPI_File fh, const void *buf, int count, MPI_Datatype datatype))
RCOLL_MPI(int, MPI_File_write_ordered_begin_c, (MPI_File fh, const void *buf, MPI_Count count,
          MPI_Datatype datatype))
RCOLL_MPI(int, MPI_File_write_ordered_end, (MPI_File fh, const void *buf, MPI_Status *status))

/* ---- One-sided windows ---- */

RCOLL_MPI(int, MPI_Win_create, (void *base, MPI_Aint size, int unit, MPI_Info info, MPI_Comm comm,
          MPI_Win *win))
RCOLL_MPI(int, MPI_Win_create_c, (void *base, MPI_Aint size, MPI_Aint unit, MPI_Info info, MPI_Comm comm,
          MPI_Win *win))
RCOLL_MPI(int, MPI_Win_allocate, (MPI_Aint size, int unit, MPI_Info info, MPI_Comm comm, void *baseptr,
          MPI_Win *win))
RCOLL_MPI(int, MPI_Win_allocate_c, (MPI_Aint size, MPI_Aint unit, MPI_Info info, MPI_Comm comm, void *baseptr,
          MPI_Win *win))
RCOLL_MPI(int, MPI_Win_allocate_shared, (MPI_Aint size, int unit, MPI_Info info, MPI_Comm comm, void *baseptr,
          MPI_Win *win))
RCOLL_MPI(int, MPI_Win_allocate_shared_c, (MPI_Aint size, MPI_Aint unit, MPI_Info info, MPI_Comm comm,
          void *baseptr, MPI_Win *win))
RCOLL_MPI(int, MPI_Win_shared_query, (MPI_Win win, int rank, MPI_Aint *size, int *unit, void *baseptr))
RCOLL_MPI(int, MPI_Win_shared_query_c, (MPI_Win win, int rank, MPI_Aint *size, MPI_Aint *unit, void *baseptr))
RCOLL_MPI(int, MPI_Win_create_dynamic, (MPI_Info info, MPI_Comm comm, MPI_Win *win))
RCOLL_MPI(int, MPI_Win_attach, (MPI_Win win, void *base, MPI_Aint size))
RCOLL_MPI(int, MPI_Win_detach, (MPI_Win win, const void *base))
RCOLL_MPI(int, MPI_Win_free, (MPI_Win *win))
RCOLL_MPI(int, MPI_Win_get_group, (MPI_Win win, MPI_Group *group))
RCOLL_MPI(int, MPI_Win_set_info, (MPI_Win win, MPI_Info info))
RCOLL_MPI(int, MPI_Win_get_info, (MPI_Win win, MPI_Info *info))
RCOLL_MPI(int, MPI_Win_set_name, (MPI_Win win, const char *name))
RCOLL_MPI(int, MPI_Win_get_name, (MPI_Win win, char *name, int *resultlen))
RCOLL_MPI(int, MPI_Win_set_attr, (MPI_Win win, int keyval, void *value))
RCOLL_MPI(int, MPI_Win_get_attr, (MPI_Win win, int keyval, void *value, int *flag))
RCOLL_MPI(int, MPI_Win_delete_attr, (MPI_Win win, int keyval))
RCOLL_MPI(int, MPI_Win_set_errhandler, (MPI_Win win, MPI_Errhandler errhandler))
RCOLL_MPI(int, MPI_Win_get_errhandler, (MPI_Win win, MPI_Errhandler *errhandler))
RCOLL_MPI(int, MPI_Win_call_errhandler, (MPI_Win win, int errorcode))
RCOLL_MPI(int, MPI_Win_fence, (int assertion, MPI_Win win))
RCOLL_MPI(int, MPI_Win_post, (MPI_Group group, int assertion, MPI_Win win))
RCOLL_MPI(int, MPI_Win_start, (MPI_Group group, int assertion, MPI_Win win))
RCOLL_MPI(int, MPI_Win_complete, (MPI_Win win))
RCOLL_MPI(int, MPI_Win_wait, (MPI_Win win))
RCOLL_MPI(int, MPI_Win_test, (MPI_Win win, int *flag))
RCOLL_MPI(int, MPI_Win_lock, (int lock_type, int rank, int assertion, MPI_Win win))
RCOLL_MPI(int, MPI_Win_lock_all, (int assertion, MPI_Win win))
RCOLL_MPI(int, MPI_Win_unlock, (int rank, MPI_Win win))
RCOLL_MPI(int, MPI_Win_unlock_all, (MPI_Win win))
RCOLL_MPI(int, MPI_Win_flush, (int rank, MPI_Win win))
RCOLL_MPI(int, MPI_Win_flush_all, (MPI_Win win))
RCOLL_MPI(int, MPI_Win_flush_local, (int rank, MPI_Win win))
RCOLL_MPI(int, MPI_Win_flush_local_all, (MPI_Win win))
RCOLL_MPI(int, MPI_Win_sync, (MPI_Win win))
RCOLL_MPI(int, MPI_Fetch_and_op, (const void *origin, void *result, MPI_Datatype datatype, int rank,
          MPI_Aint disp, MPI_Op op, MPI_Win win))
RCOLL_MPI(int, MPI_Compare_and_swap, (const void *origin, const void *compare, void *result,
          MPI_Datatype datatype, int rank, MPI_Aint disp, MPI_Win win))
RCOLL_MPI(int, MPI_Put, (const void *origin, int origin_count, MPI_Datatype origin_type, int rank,
          MPI_Aint disp, int target_count, MPI_Datatype target_type, MPI_Win win))
RCOLL_MPI(int, MPI_Put_c, (const void *origin, MPI_Count origin_count, MPI_Datatype origin_type, int rank,
          MPI_Aint disp, MPI_Count target_count, MPI_Datatype target_type, MPI_Win win))
RCOLL_MPI(int, MPI_Rput, (const void *origin, int origin_count, MPI_Datatype origin_type, int rank,
          MPI_Aint disp, int target_count, MPI_Datatype target_type, MPI_Win win, MPI_Request *request))
RCOLL_MPI(int, MPI_Rput_c, (const void *origin, MPI_Count origin_count, MPI_Datatype origin_type, int rank,
          MPI_Aint disp, MPI_Count target_count, MPI_Datatype target_type, MPI_Win win, MPI_Request *request))
RCOLL_MPI(int, MPI_Get, (void *origin, int origin_count, MPI_Datatype origin_type, int rank, MPI_Aint disp,
          int target_count, MPI_Datatype target_type, MPI_Win win))
RCOLL_MPI(int, MPI_Get_c, (void *origin, MPI_Count origin_count, MPI_Datatype origin_type, int rank,
          MPI_Aint disp, MPI_Count target_count, MPI_Datatype target_type, MPI_Win win))
RCOLL_MPI(int, MPI_Rget, (void *origin, int origin_count, MPI_Datatype origin_type, int rank, MPI_Aint disp,
          int target_count, MPI_Datatype target_type, MPI_Win win, MPI_Request *request))
RCOLL_MPI(int, MPI_Rget_c, (void *origin, MPI_Count origin_count, MPI_Datatype origin_type, int rank,
          MPI_Aint disp, MPI_Count target_count, MPI_Datatype target_type, MPI_Win win, MPI_Request *request))
RCOLL_MPI(int, MPI_Accumulate, (const void *origin, int origin_count, MPI_Datatype origin_type, int rank,
          MPI_Aint disp, int target_count, MPI_Datatype target_type, MPI_Op op, MPI_Win win))
RCOLL_MPI(int, MPI_Accumulate_c, (const void *origin, MPI_Count origin_count, MPI_Datatype origin_type,
          int rank, MPI_Aint disp, MPI_Count target_count, MPI_Datatype target_type, MPI_Op op, MPI_Win win))
RCOLL_MPI(int, MPI_Raccumulate, (const void *origin, int origin_count, MPI_Datatype origin_type, int rank,
          MPI_Aint disp, int target_count, MPI_Datatype target_type, MPI_Op op, MPI_Win win,
          MPI_Request *request))
RCOLL_MPI(int, MPI_Raccumulate_c, (const void *origin, MPI_Count origin_count, MPI_Datatype origin_type,
          int rank, MPI_Aint disp, MPI_Count target_count, MPI_Datatype target_type, MPI_Op op, MPI_Win win,
          MPI_Request *request))
RCOLL_MPI(int, MPI_Get_accumulate, (const void *origin, int origin_count, MPI_Datatype origin_type,
          void *result, int result_count, MPI_Datatype result_type, int rank, MPI_Aint disp, int target_count,
          MPI_Datatype target_type, MPI_Op op, MPI_Win win))
RCOLL_MPI(int, MPI_Get_accumulate_c, (const void *origin, MPI_Count origin_count, MPI_Datatype origin_type,
          void *result, MPI_Count result_count, MPI_Datatype result_type, int rank, MPI_Aint disp,
          MPI_Count target_count, MPI_Datatype target_type, MPI_Op op, MPI_Win win))
RCOLL_MPI(int, MPI_Rget_accumulate, (const void *origin, int origin_count, MPI_Datatype origin_type,
          void *result, int result_count, MPI_Datatype result_type, int rank, MPI_Aint disp, int target_count,
          MPI_Datatype target_type, MPI_Op op, MPI_Win win, MPI_Request *request))
RCOLL_MPI(int, MPI_Rget_accumulate_c, (const void *origin, MPI_Count origin_count, MPI_Datatype origin_type,
          void *result, MPI_Count result_count, MPI_Datatype result_type, int rank, MPI_Aint disp,
          MPI_Count target_count, MPI_Datatype target_type, MPI_Op op, MPI_Win win, MPI_Request *request))

/* ---- Spawning and connecting ---- */

RCOLL_MPI(int, MPI_Comm_spawn, (const char *command, char *argv[], int maxprocs, MPI_Info info, int root,
          MPI_Comm comm, MPI_Comm *intercomm, int errcodes[]))
RCOLL_MPI(int, MPI_Comm_spawn_multiple, (int count, char *commands[], char **argvs[], const int maxprocs[],
          const MPI_Info infos[], int root, MPI_Comm comm, MPI_Comm *intercomm, int errcodes[]))
RCOLL_MPI(int, MPI_Comm_accept, (const char *port, MPI_Info info, int root, MPI_Comm comm, MPI_Comm *newcomm))
RCOLL_MPI(int, MPI_Comm_connect, (const char *port, MPI_Info info, int root, MPI_Comm comm,
          MPI_Comm *newcomm))
RCOLL_MPI(int, MPI_Comm_disconnect, (MPI_Comm *connected))
RCOLL_MPI(int, MPI_Comm_join, (int fd, MPI_Comm *intercomm))
RCOLL_MPI(int, MPI_Open_port, (MPI_Info info, char *port))
RCOLL_MPI(int, MPI_Close_port, (const char *port))
RCOLL_MPI(int, MPI_Publish_name, (const char *service, MPI_Info info, const char *port))
RCOLL_MPI(int, MPI_Unpublish_name, (const char *service, MPI_Info info, const char *port))
RCOLL_MPI(int, MPI_Lookup_name, (const char *service, MPI_Info info, char *port))

/* ---- Sessions ---- */

RCOLL_MPI(int, MPI_Session_init, (MPI_Info info, MPI_Errhandler errhandler, MPI_Session *session))
RCOLL_MPI(int, MPI_Session_finalize, (MPI_Session *session))
RCOLL_MPI(int, MPI_Session_get_info, (MPI_Session session, MPI_Info *info))
RCOLL_MPI(int, MPI_Session_get_num_psets, (MPI_Session session, MPI_Info info, int *count))
RCOLL_MPI(int, MPI_Session_get_nth_pset, (MPI_Session session, MPI_Info info, int n, int *length, char *pset))
RCOLL_MPI(int, MPI_Session_get_pset_info, (MPI_Session session, const char *pset, MPI_Info *info))
RCOLL_MPI(int, MPI_Group_from_session_pset, (MPI_Session session, const char *pset, MPI_Group *newgroup))
RCOLL_MPI(int, MPI_Session_set_errhandler, (MPI_Session session, MPI_Errhandler errhandler))
RCOLL_MPI(int, MPI_Session_get_errhandler, (MPI_Session session, MPI_Errhandler *errhandler))
RCOLL_MPI(int, MPI_Session_call_errhandler, (MPI_Session session, int errorcode))
RCOLL_MPI(int, MPI_Session_attach_buffer, (MPI_Session session, void *buffer, int size))
RCOLL_MPI(int, MPI_Session_attach_buffer_c, (MPI_Session session, void *buffer, MPI_Count size))
RCOLL_MPI(int, MPI_Session_detach_buffer, (MPI_Session session, void *buffer_addr, int *size))
RCOLL_MPI(int, MPI_Session_detach_buffer_c, (MPI_Session session, void *buffer_addr, MPI_Count *size))
RCOLL_MPI(int, MPI_Session_flush_buffer, (MPI_Session session))
RCOLL_MPI(int, MPI_Session_iflush_buffer, (MPI_Session session, MPI_Request *request))

/* ---- Partitioned messages ---- */

RCOLL_MPI(int, MPI_Psend_init, (const void *buf, int partitions, int count, MPI_Datatype datatype, int dest,
          int tag, MPI_Comm comm, MPI_Info info, MPI_Request *request))
RCOLL_MPI(int, MPI_Psend_init_c, (const void *buf, int partitions, MPI_Count count, MPI_Datatype datatype,
          int dest, int tag, MPI_Comm comm, MPI_Info info, MPI_Request *request))
RCOLL_MPI(int, MPI_Precv_init, (void *buf, int partitions, int count, MPI_Datatype datatype, int source,
          int tag, MPI_Comm comm, MPI_Info info, MPI_Request *request))
RCOLL_MPI(int, MPI_Precv_init_c, (void *buf, int partitions, MPI_Count count, MPI_Datatype datatype,
          int source, int tag, MPI_Comm comm, MPI_Info info, MPI_Request *request))
RCOLL_MPI(int, MPI_Pready, (int partition, MPI_Request request))
RCOLL_MPI(int, MPI_Pready_range, (int low, int high, MPI_Request request))
RCOLL_MPI(int, MPI_Pready_list, (int length, const int partitions[], MPI_Request request))
RCOLL_MPI(int, MPI_Parrived, (MPI_Request request, int partition, int *flag))

/* ---- The tool interface ---- */

RCOLL_MPI(int, MPI_T_init_thread, (int required, int *provided))
RCOLL_MPI(int, MPI_T_finalize, (void))
RCOLL_MPI(int, MPI_T_enum_get_info, (MPI_T_enum enumtype, int *count, char *name, int *name_length))
RCOLL_MPI(int, MPI_T_enum_get_item, (MPI_T_enum enumtype, int index, int *value, char *name,
          int *name_length))
RCOLL_MPI(int, MPI_T_category_changed, (int *update))
RCOLL_MPI(int, MPI_T_category_get_num, (int *count))
RCOLL_MPI(int, MPI_T_category_get_num_events, (int index, int *count))
RCOLL_MPI(int, MPI_T_category_get_index, (const char *name, int *index))
RCOLL_MPI(int, MPI_T_category_get_info, (int index, char *name, int *name_length, char *description,
          int *description_length, int *cvars, int *pvars, int *categories))
RCOLL_MPI(int, MPI_T_category_get_categories, (int index, int length, int indices[]))
RCOLL_MPI(int, MPI_T_category_get_cvars, (int index, int length, int indices[]))
RCOLL_MPI(int, MPI_T_category_get_pvars, (int index, int length, int indices[]))
RCOLL_MPI(int, MPI_T_category_get_events, (int index, int length, int indices[]))
RCOLL_MPI(int, MPI_T_cvar_get_num, (int *count))
RCOLL_MPI(int, MPI_T_cvar_get_index, (const char *name, int *index))
RCOLL_MPI(int, MPI_T_cvar_get_info, (int index, char *name, int *name_length, int *verbosity,
          MPI_Datatype *datatype, MPI_T_enum *enumtype, char *description, int *description_length, int *bind,
          int *scope))
RCOLL_MPI(int, MPI_T_cvar_handle_alloc, (int index, void *object, MPI_T_cvar_handle *handle, int *count))
RCOLL_MPI(int, MPI_T_cvar_handle_free, (MPI_T_cvar_handle *handle))
RCOLL_MPI(int, MPI_T_cvar_read, (MPI_T_cvar_handle handle, void *buf))
RCOLL_MPI(int, MPI_T_cvar_write, (MPI_T_cvar_handle handle, const void *buf))
RCOLL_MPI(int, MPI_T_pvar_get_num, (int *count))
RCOLL_MPI(int, MPI_T_pvar_get_index, (const char *name, int var_class, int *index))
RCOLL_MPI(int, MPI_T_pvar_get_info, (int index, char *name, int *name_length, int *verbosity, int *var_class,
          MPI_Datatype *datatype, MPI_T_enum *enumtype, char *description, int *description_length, int *bind,
          int *readonly, int *continuous, int *atomic))
RCOLL_MPI(int, MPI_T_pvar_session_create, (MPI_T_pvar_session *session))
RCOLL_MPI(int, MPI_T_pvar_session_free, (MPI_T_pvar_session *session))
RCOLL_MPI(int, MPI_T_pvar_handle_alloc, (MPI_T_pvar_session session, int index, void *object,
          MPI_T_pvar_handle *handle, int *count))
RCOLL_MPI(int, MPI_T_pvar_handle_free, (MPI_T_pvar_session session, MPI_T_pvar_handle *handle))
RCOLL_MPI(int, MPI_T_pvar_start, (MPI_T_pvar_session session, MPI_T_pvar_handle handle))
RCOLL_MPI(int, MPI_T_pvar_stop, (MPI_T_pvar_session session, MPI_T_pvar_handle handle))
RCOLL_MPI(int, MPI_T_pvar_reset, (MPI_T_pvar_session session, MPI_T_pvar_handle handle))
RCOLL_MPI(int, MPI_T_pvar_read, (MPI_T_pvar_session session, MPI_T_pvar_handle handle, void *buf))
RCOLL_MPI(int, MPI_T_pvar_readreset, (MPI_T_pvar_session session, MPI_T_pvar_handle handle, void *buf))
RCOLL_MPI(int, MPI_T_pvar_write, (MPI_T_pvar_session session, MPI_T_pvar_handle handle, const void *buf))
RCOLL_MPI(int, MPI_T_source_get_num, (int *count))
RCOLL_MPI(int, MPI_T_source_get_info, (int index, char *name, int *name_length, char *description,
          int *description_length, MPI_T_source_order *ordering, MPI_Count *ticks_per_second,
          MPI_Count *max_ticks, MPI_Info *info))
RCOLL_MPI(int, MPI_T_source_get_timestamp, (int index, MPI_Count *timestamp))
RCOLL_MPI(int, MPI_T_event_get_num, (int *count))
RCOLL_MPI(int, MPI_T_event_get_index, (const char *name, int *index))
RCOLL_MPI(int, MPI_T_event_get_info, (int index, char *name, int *name_length, int *verbosity,
          MPI_Datatype datatypes[], MPI_Aint displacements[], int *elements, MPI_T_enum *enumtype,
          MPI_Info *info, char *description, int *description_length, int *bind))
RCOLL_MPI(int, MPI_T_event_handle_alloc, (int index, void *object, MPI_Info info,
          MPI_T_event_registration *registration))
RCOLL_MPI(int, MPI_T_event_handle_free, (MPI_T_event_registration registration, void *state,
          MPI_T_event_free_cb_function *callback))
RCOLL_MPI(int, MPI_T_event_handle_set_info, (MPI_T_event_registration registration, MPI_Info info))
RCOLL_MPI(int, MPI_T_event_handle_get_info, (MPI_T_event_registration registration, MPI_Info *info))
RCOLL_MPI(int, MPI_T_event_register_callback, (MPI_T_event_registration registration, MPI_T_cb_safety safety,
          MPI_Info info, void *state, MPI_T_event_cb_function *callback))
RCOLL_MPI(int, MPI_T_event_callback_set_info, (MPI_T_event_registration registration, MPI_T_cb_safety safety,
          MPI_Info info))
RCOLL_MPI(int, MPI_T_event_callback_get_info, (MPI_T_event_registration registration, MPI_T_cb_safety safety,
          MPI_Info *info))
RCOLL_MPI(int, MPI_T_event_set_dropped_handler, (MPI_T_event_registration registration,
          MPI_T_event_dropped_cb_function *callback))
RCOLL_MPI(int, MPI_T_event_read, (MPI_T_event_instance event, int element, void *buffer))
RCOLL_MPI(int, MPI_T_event_copy, (MPI_T_event_instance event, void *buffer))
RCOLL_MPI(int, MPI_T_event_get_source, (MPI_T_event_instance event, int *source))
RCOLL_MPI(int, MPI_T_event_get_timestamp, (MPI_T_event_instance event, MPI_Count *timestamp))
