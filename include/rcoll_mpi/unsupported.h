/* The calls that rcoll does not implement yet. Read by declarations.h, which defines the macros. The library
 * defines each from this table, to raise MPI_ERR_UNSUPPORTED_OPERATION. */
/* clang-format off */

/* ---- Files ---- */

RCOLL_MPI(File_open, MPI_Comm comm, const char *filename, int amode, MPI_Info info, MPI_File *fh)
RCOLL_MPI(File_close, MPI_File *fh)
RCOLL_MPI(File_delete, const char *filename, MPI_Info info)
RCOLL_MPI(File_sync, MPI_File fh)
RCOLL_MPI(File_preallocate, MPI_File fh, MPI_Offset size)
RCOLL_MPI(File_set_size, MPI_File fh, MPI_Offset size)
RCOLL_MPI(File_get_size, MPI_File fh, MPI_Offset *size)
RCOLL_MPI(File_get_amode, MPI_File fh, int *amode)
RCOLL_MPI(File_get_group, MPI_File fh, MPI_Group *group)
RCOLL_MPI(File_set_info, MPI_File fh, MPI_Info info)
RCOLL_MPI(File_get_info, MPI_File fh, MPI_Info *info)
RCOLL_MPI(File_set_atomicity, MPI_File fh, int flag)
RCOLL_MPI(File_get_atomicity, MPI_File fh, int *flag)
RCOLL_MPI(File_set_view, MPI_File fh, MPI_Offset disp, MPI_Datatype etype, MPI_Datatype filetype,
          const char *datarep, MPI_Info info)
RCOLL_MPI(File_get_view, MPI_File fh, MPI_Offset *disp, MPI_Datatype *etype, MPI_Datatype *filetype,
          char *datarep)
RCOLL_MPI(File_seek, MPI_File fh, MPI_Offset offset, int whence)
RCOLL_MPI(File_seek_shared, MPI_File fh, MPI_Offset offset, int whence)
RCOLL_MPI(File_get_position, MPI_File fh, MPI_Offset *offset)
RCOLL_MPI(File_get_position_shared, MPI_File fh, MPI_Offset *offset)
RCOLL_MPI(File_get_byte_offset, MPI_File fh, MPI_Offset offset, MPI_Offset *disp)
RCOLL_MPI_COUNTED(File_get_type_extent, MPI_File fh, MPI_Datatype datatype, RCOLL_BYTES *extent)
RCOLL_MPI(File_set_errhandler, MPI_File fh, MPI_Errhandler errhandler)
RCOLL_MPI(File_get_errhandler, MPI_File fh, MPI_Errhandler *errhandler)
RCOLL_MPI(File_call_errhandler, MPI_File fh, int errorcode)
RCOLL_MPI_COUNTED(Register_datarep, const char *datarep, RCOLL_CONVERSION *read_fn,
                  RCOLL_CONVERSION *write_fn, MPI_Datarep_extent_function *extent_fn, void *state)

#define RCOLL_MPI_ACCESS(verb, Buffer, ...)                                                               \
    RCOLL_MPI_COUNTED(File_##verb, MPI_File fh, __VA_ARGS__, MPI_Status *status)                          \
    RCOLL_MPI_COUNTED(File_##verb##_all, MPI_File fh, __VA_ARGS__, MPI_Status *status)                    \
    RCOLL_MPI_COUNTED(File_##verb##_all_begin, MPI_File fh, __VA_ARGS__)                                  \
    RCOLL_MPI(File_##verb##_all_end, MPI_File fh, Buffer buf, MPI_Status *status)                         \
    RCOLL_MPI_COUNTED(File_i##verb, MPI_File fh, __VA_ARGS__, MPI_Request *request)                       \
    RCOLL_MPI_COUNTED(File_i##verb##_all, MPI_File fh, __VA_ARGS__, MPI_Request *request)
#define RCOLL_MPI_ACCESSES(verb, Buffer, ...)                                                             \
    RCOLL_MPI_ACCESS(verb, Buffer, Buffer buf, __VA_ARGS__)                                               \
    RCOLL_MPI_ACCESS(verb##_at, Buffer, MPI_Offset offset, Buffer buf, __VA_ARGS__)                       \
    RCOLL_MPI_COUNTED(File_##verb##_shared, MPI_File fh, Buffer buf, __VA_ARGS__, MPI_Status *status)     \
    RCOLL_MPI_COUNTED(File_i##verb##_shared, MPI_File fh, Buffer buf, __VA_ARGS__, MPI_Request *request)  \
    RCOLL_MPI_COUNTED(File_##verb##_ordered, MPI_File fh, Buffer buf, __VA_ARGS__, MPI_Status *status)    \
    RCOLL_MPI_COUNTED(File_##verb##_ordered_begin, MPI_File fh, Buffer buf, __VA_ARGS__)                  \
    RCOLL_MPI(File_##verb##_ordered_end, MPI_File fh, Buffer buf, MPI_Status *status)
RCOLL_MPI_ACCESSES(read, void *, RCOLL_COUNT count, MPI_Datatype datatype)
RCOLL_MPI_ACCESSES(write, const void *, RCOLL_COUNT count, MPI_Datatype datatype)
#undef RCOLL_MPI_ACCESS
#undef RCOLL_MPI_ACCESSES

/* ---- One-sided windows ---- */

RCOLL_MPI_COUNTED(Win_create, void *base, MPI_Aint size, RCOLL_DISPL unit, MPI_Info info, MPI_Comm comm,
                  MPI_Win *win)
RCOLL_MPI_COUNTED(Win_allocate, MPI_Aint size, RCOLL_DISPL unit, MPI_Info info, MPI_Comm comm, void *baseptr,
                  MPI_Win *win)
RCOLL_MPI_COUNTED(Win_allocate_shared, MPI_Aint size, RCOLL_DISPL unit, MPI_Info info, MPI_Comm comm,
                  void *baseptr, MPI_Win *win)
RCOLL_MPI_COUNTED(Win_shared_query, MPI_Win win, int rank, MPI_Aint *size, RCOLL_DISPL *unit, void *baseptr)
RCOLL_MPI(Win_create_dynamic, MPI_Info info, MPI_Comm comm, MPI_Win *win)
RCOLL_MPI(Win_attach, MPI_Win win, void *base, MPI_Aint size)
RCOLL_MPI(Win_detach, MPI_Win win, const void *base)
RCOLL_MPI(Win_free, MPI_Win *win)
RCOLL_MPI(Win_get_group, MPI_Win win, MPI_Group *group)
RCOLL_MPI(Win_set_info, MPI_Win win, MPI_Info info)
RCOLL_MPI(Win_get_info, MPI_Win win, MPI_Info *info)
RCOLL_MPI(Win_set_name, MPI_Win win, const char *name)
RCOLL_MPI(Win_get_name, MPI_Win win, char *name, int *resultlen)
RCOLL_MPI(Win_set_attr, MPI_Win win, int keyval, void *value)
RCOLL_MPI(Win_get_attr, MPI_Win win, int keyval, void *value, int *flag)
RCOLL_MPI(Win_delete_attr, MPI_Win win, int keyval)
RCOLL_MPI(Win_set_errhandler, MPI_Win win, MPI_Errhandler errhandler)
RCOLL_MPI(Win_get_errhandler, MPI_Win win, MPI_Errhandler *errhandler)
RCOLL_MPI(Win_call_errhandler, MPI_Win win, int errorcode)
RCOLL_MPI(Win_fence, int assertion, MPI_Win win)
RCOLL_MPI(Win_post, MPI_Group group, int assertion, MPI_Win win)
RCOLL_MPI(Win_start, MPI_Group group, int assertion, MPI_Win win)
RCOLL_MPI(Win_complete, MPI_Win win)
RCOLL_MPI(Win_wait, MPI_Win win)
RCOLL_MPI(Win_test, MPI_Win win, int *flag)
RCOLL_MPI(Win_lock, int lock_type, int rank, int assertion, MPI_Win win)
RCOLL_MPI(Win_lock_all, int assertion, MPI_Win win)
RCOLL_MPI(Win_unlock, int rank, MPI_Win win)
RCOLL_MPI(Win_unlock_all, MPI_Win win)
RCOLL_MPI(Win_flush, int rank, MPI_Win win)
RCOLL_MPI(Win_flush_all, MPI_Win win)
RCOLL_MPI(Win_flush_local, int rank, MPI_Win win)
RCOLL_MPI(Win_flush_local_all, MPI_Win win)
RCOLL_MPI(Win_sync, MPI_Win win)
RCOLL_MPI(Fetch_and_op, const void *origin, void *result, MPI_Datatype datatype, int rank, MPI_Aint disp,
          MPI_Op op, MPI_Win win)
RCOLL_MPI(Compare_and_swap, const void *origin, const void *compare, void *result, MPI_Datatype datatype,
          int rank, MPI_Aint disp, MPI_Win win)

#define RCOLL_MPI_REMOTE(Blocking, Requested, ...)        \
    RCOLL_MPI_COUNTED(Blocking, __VA_ARGS__, MPI_Win win) \
    RCOLL_MPI_COUNTED(Requested, __VA_ARGS__, MPI_Win win, MPI_Request *request)
#define RCOLL_MPI_DATA(name) void *name, RCOLL_COUNT name##_count, MPI_Datatype name##_type
#define RCOLL_MPI_TARGET int rank, MPI_Aint disp, RCOLL_COUNT target_count, MPI_Datatype target_type
RCOLL_MPI_REMOTE(Put, Rput, const RCOLL_MPI_DATA(origin), RCOLL_MPI_TARGET)
RCOLL_MPI_REMOTE(Get, Rget, RCOLL_MPI_DATA(origin), RCOLL_MPI_TARGET)
RCOLL_MPI_REMOTE(Accumulate, Raccumulate, const RCOLL_MPI_DATA(origin), RCOLL_MPI_TARGET, MPI_Op op)
RCOLL_MPI_REMOTE(Get_accumulate, Rget_accumulate, const RCOLL_MPI_DATA(origin), RCOLL_MPI_DATA(result),
                 RCOLL_MPI_TARGET, MPI_Op op)
#undef RCOLL_MPI_REMOTE
#undef RCOLL_MPI_DATA
#undef RCOLL_MPI_TARGET

/* ---- Spawning and connecting ---- */

RCOLL_MPI(Comm_spawn, const char *command, char *argv[], int maxprocs, MPI_Info info, int root, MPI_Comm comm,
          MPI_Comm *intercomm, int errcodes[])
RCOLL_MPI(Comm_spawn_multiple, int count, char *commands[], char **argvs[], const int maxprocs[],
          const MPI_Info infos[], int root, MPI_Comm comm, MPI_Comm *intercomm, int errcodes[])
RCOLL_MPI(Comm_accept, const char *port, MPI_Info info, int root, MPI_Comm comm, MPI_Comm *newcomm)
RCOLL_MPI(Comm_connect, const char *port, MPI_Info info, int root, MPI_Comm comm, MPI_Comm *newcomm)
RCOLL_MPI(Comm_disconnect, MPI_Comm *connected)
RCOLL_MPI(Comm_join, int fd, MPI_Comm *intercomm)
RCOLL_MPI(Open_port, MPI_Info info, char *port)
RCOLL_MPI(Close_port, const char *port)
RCOLL_MPI(Publish_name, const char *service, MPI_Info info, const char *port)
RCOLL_MPI(Unpublish_name, const char *service, MPI_Info info, const char *port)
RCOLL_MPI(Lookup_name, const char *service, MPI_Info info, char *port)

/* ---- Sessions ---- */

RCOLL_MPI(Session_init, MPI_Info info, MPI_Errhandler errhandler, MPI_Session *session)
RCOLL_MPI(Session_finalize, MPI_Session *session)
RCOLL_MPI(Session_get_info, MPI_Session session, MPI_Info *info)
RCOLL_MPI(Session_get_num_psets, MPI_Session session, MPI_Info info, int *count)
RCOLL_MPI(Session_get_nth_pset, MPI_Session session, MPI_Info info, int n, int *length, char *pset)
RCOLL_MPI(Session_get_pset_info, MPI_Session session, const char *pset, MPI_Info *info)
RCOLL_MPI(Group_from_session_pset, MPI_Session session, const char *pset, MPI_Group *newgroup)
RCOLL_MPI(Session_set_errhandler, MPI_Session session, MPI_Errhandler errhandler)
RCOLL_MPI(Session_get_errhandler, MPI_Session session, MPI_Errhandler *errhandler)
RCOLL_MPI(Session_call_errhandler, MPI_Session session, int errorcode)
RCOLL_MPI_COUNTED(Session_attach_buffer, MPI_Session session, void *buffer, RCOLL_COUNT size)
RCOLL_MPI_COUNTED(Session_detach_buffer, MPI_Session session, void *buffer_addr, RCOLL_COUNT *size)
RCOLL_MPI(Session_flush_buffer, MPI_Session session)
RCOLL_MPI(Session_iflush_buffer, MPI_Session session, MPI_Request *request)

/* ---- Partitioned messages ---- */

RCOLL_MPI_COUNTED(Psend_init, const void *buf, int partitions, RCOLL_COUNT count, MPI_Datatype datatype,
                  int dest, int tag, MPI_Comm comm, MPI_Info info, MPI_Request *request)
RCOLL_MPI_COUNTED(Precv_init, void *buf, int partitions, RCOLL_COUNT count, MPI_Datatype datatype, int source,
                  int tag, MPI_Comm comm, MPI_Info info, MPI_Request *request)
RCOLL_MPI(Pready, int partition, MPI_Request request)
RCOLL_MPI(Pready_range, int low, int high, MPI_Request request)
RCOLL_MPI(Pready_list, int length, const int partitions[], MPI_Request request)
RCOLL_MPI(Parrived, MPI_Request request, int partition, int *flag)

/* ---- Generalised requests ---- */

RCOLL_MPI(Grequest_start, MPI_Grequest_query_function *query_fn, MPI_Grequest_free_function *free_fn,
          MPI_Grequest_cancel_function *cancel_fn, void *state, MPI_Request *request)
RCOLL_MPI(Grequest_complete, MPI_Request request)

/* ---- The tool interface ---- */

RCOLL_MPI(T_init_thread, int required, int *provided)
RCOLL_MPI(T_finalize, void)
RCOLL_MPI(T_enum_get_info, MPI_T_enum enumtype, int *count, char *name, int *name_length)
RCOLL_MPI(T_enum_get_item, MPI_T_enum enumtype, int index, int *value, char *name, int *name_length)
RCOLL_MPI(T_category_changed, int *update)
RCOLL_MPI(T_category_get_num, int *count)
RCOLL_MPI(T_category_get_num_events, int index, int *count)
RCOLL_MPI(T_category_get_index, const char *name, int *index)
RCOLL_MPI(T_category_get_info, int index, char *name, int *name_length, char *description,
          int *description_length, int *cvars, int *pvars, int *categories)
RCOLL_MPI(T_category_get_categories, int index, int length, int indices[])
RCOLL_MPI(T_category_get_cvars, int index, int length, int indices[])
RCOLL_MPI(T_category_get_pvars, int index, int length, int indices[])
RCOLL_MPI(T_category_get_events, int index, int length, int indices[])
RCOLL_MPI(T_cvar_get_num, int *count)
RCOLL_MPI(T_cvar_get_index, const char *name, int *index)
RCOLL_MPI(T_cvar_get_info, int index, char *name, int *name_length, int *verbosity, MPI_Datatype *datatype,
          MPI_T_enum *enumtype, char *description, int *description_length, int *bind, int *scope)
RCOLL_MPI(T_cvar_handle_alloc, int index, void *object, MPI_T_cvar_handle *handle, int *count)
RCOLL_MPI(T_cvar_handle_free, MPI_T_cvar_handle *handle)
RCOLL_MPI(T_cvar_read, MPI_T_cvar_handle handle, void *buf)
RCOLL_MPI(T_cvar_write, MPI_T_cvar_handle handle, const void *buf)
RCOLL_MPI(T_pvar_get_num, int *count)
RCOLL_MPI(T_pvar_get_index, const char *name, int var_class, int *index)
RCOLL_MPI(T_pvar_get_info, int index, char *name, int *name_length, int *verbosity, int *var_class,
          MPI_Datatype *datatype, MPI_T_enum *enumtype, char *description, int *description_length, int *bind,
          int *readonly, int *continuous, int *atomic)
RCOLL_MPI(T_pvar_session_create, MPI_T_pvar_session *session)
RCOLL_MPI(T_pvar_session_free, MPI_T_pvar_session *session)
RCOLL_MPI(T_pvar_handle_alloc, MPI_T_pvar_session session, int index, void *object, MPI_T_pvar_handle *handle,
          int *count)
RCOLL_MPI(T_pvar_handle_free, MPI_T_pvar_session session, MPI_T_pvar_handle *handle)
RCOLL_MPI(T_pvar_start, MPI_T_pvar_session session, MPI_T_pvar_handle handle)
RCOLL_MPI(T_pvar_stop, MPI_T_pvar_session session, MPI_T_pvar_handle handle)
RCOLL_MPI(T_pvar_reset, MPI_T_pvar_session session, MPI_T_pvar_handle handle)
RCOLL_MPI(T_pvar_read, MPI_T_pvar_session session, MPI_T_pvar_handle handle, void *buf)
RCOLL_MPI(T_pvar_readreset, MPI_T_pvar_session session, MPI_T_pvar_handle handle, void *buf)
RCOLL_MPI(T_pvar_write, MPI_T_pvar_session session, MPI_T_pvar_handle handle, const void *buf)
RCOLL_MPI(T_source_get_num, int *count)
RCOLL_MPI(T_source_get_info, int index, char *name, int *name_length, char *description,
          int *description_length, MPI_T_source_order *ordering, MPI_Count *ticks_per_second,
          MPI_Count *max_ticks, MPI_Info *info)
RCOLL_MPI(T_source_get_timestamp, int index, MPI_Count *timestamp)
RCOLL_MPI(T_event_get_num, int *count)
RCOLL_MPI(T_event_get_index, const char *name, int *index)
RCOLL_MPI(T_event_get_info, int index, char *name, int *name_length, int *verbosity, MPI_Datatype datatypes[],
          MPI_Aint displacements[], int *elements, MPI_T_enum *enumtype, MPI_Info *info, char *description,
          int *description_length, int *bind)
RCOLL_MPI(T_event_handle_alloc, int index, void *object, MPI_Info info,
          MPI_T_event_registration *registration)
RCOLL_MPI(T_event_handle_free, MPI_T_event_registration registration, void *state,
          MPI_T_event_free_cb_function *callback)
RCOLL_MPI(T_event_handle_set_info, MPI_T_event_registration registration, MPI_Info info)
RCOLL_MPI(T_event_handle_get_info, MPI_T_event_registration registration, MPI_Info *info)
RCOLL_MPI(T_event_register_callback, MPI_T_event_registration registration, MPI_T_cb_safety safety,
          MPI_Info info, void *state, MPI_T_event_cb_function *callback)
RCOLL_MPI(T_event_callback_set_info, MPI_T_event_registration registration, MPI_T_cb_safety safety,
          MPI_Info info)
RCOLL_MPI(T_event_callback_get_info, MPI_T_event_registration registration, MPI_T_cb_safety safety,
          MPI_Info *info)
RCOLL_MPI(T_event_set_dropped_handler, MPI_T_event_registration registration,
          MPI_T_event_dropped_cb_function *callback)
RCOLL_MPI(T_event_read, MPI_T_event_instance event, int element, void *buffer)
RCOLL_MPI(T_event_copy, MPI_T_event_instance event, void *buffer)
RCOLL_MPI(T_event_get_source, MPI_T_event_instance event, int *source)
RCOLL_MPI(T_event_get_timestamp, MPI_T_event_instance event, MPI_Count *timestamp)
