/* The prototypes of the functions that rcoll implements. Part of mpi.h, which defines RCOLL_MPI. */
/* clang-format off */

/* ---- Starting, ending and the surroundings ---- */

RCOLL_MPI(int, MPI_Init, (int *argc, char ***argv))
RCOLL_MPI(int, MPI_Init_thread, (int *argc, char ***argv, int required, int *provided))
RCOLL_MPI(int, MPI_Finalize, (void))
RCOLL_MPI(int, MPI_Abort, (MPI_Comm comm, int errorcode))
RCOLL_MPI(int, MPI_Initialized, (int *flag))
RCOLL_MPI(int, MPI_Finalized, (int *flag))
RCOLL_MPI(int, MPI_Query_thread, (int *provided))
RCOLL_MPI(int, MPI_Is_thread_main, (int *flag))
RCOLL_MPI(int, MPI_Get_version, (int *version, int *subversion))
RCOLL_MPI(int, MPI_Get_library_version, (char *version, int *resultlen))
RCOLL_MPI(int, MPI_Get_processor_name, (char *name, int *resultlen))
RCOLL_MPI(int, MPI_Get_hw_resource_info, (MPI_Info *hw_info))
RCOLL_MPI(double, MPI_Wtime, (void))
RCOLL_MPI(double, MPI_Wtick, (void))
RCOLL_MPI(int, MPI_Alloc_mem, (MPI_Aint size, MPI_Info info, void *baseptr))
RCOLL_MPI(int, MPI_Free_mem, (void *base))
RCOLL_MPI(int, MPI_Pcontrol, (const int level, ...))
RCOLL_MPI(int, MPI_Abi_get_version, (int *abi_major, int *abi_minor))
RCOLL_MPI(int, MPI_Abi_get_info, (MPI_Info *info))
RCOLL_MPI(int, MPI_Abi_get_fortran_info, (MPI_Info *info))
RCOLL_MPI(int, MPI_Abi_get_fortran_booleans, (int logical_size, void *logical_true, void *logical_false,
          int *is_set))
RCOLL_MPI(int, MPI_Abi_set_fortran_info, (MPI_Info info))
RCOLL_MPI(int, MPI_Abi_set_fortran_booleans, (int logical_size, void *logical_true, void *logical_false))

/* ---- Messages ---- */

RCOLL_MPI(int, MPI_Send, (const void *buf, int count, MPI_Datatype datatype, int dest, int tag,
          MPI_Comm comm))
RCOLL_MPI(int, MPI_Send_c, (const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
          MPI_Comm comm))
RCOLL_MPI(int, MPI_Isend, (const void *buf, int count, MPI_Datatype datatype, int dest, int tag,
          MPI_Comm comm, MPI_Request *request))
RCOLL_MPI(int, MPI_Isend_c, (const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
          MPI_Comm comm, MPI_Request *request))
RCOLL_MPI(int, MPI_Send_init, (const void *buf, int count, MPI_Datatype datatype, int dest, int tag,
          MPI_Comm comm, MPI_Request *request))
RCOLL_MPI(int, MPI_Send_init_c, (const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
          MPI_Comm comm, MPI_Request *request))
RCOLL_MPI(int, MPI_Rsend, (const void *buf, int count, MPI_Datatype datatype, int dest, int tag,
          MPI_Comm comm))
RCOLL_MPI(int, MPI_Rsend_c, (const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
          MPI_Comm comm))
RCOLL_MPI(int, MPI_Irsend, (const void *buf, int count, MPI_Datatype datatype, int dest, int tag,
          MPI_Comm comm, MPI_Request *request))
RCOLL_MPI(int, MPI_Irsend_c, (const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
          MPI_Comm comm, MPI_Request *request))
RCOLL_MPI(int, MPI_Rsend_init, (const void *buf, int count, MPI_Datatype datatype, int dest, int tag,
          MPI_Comm comm, MPI_Request *request))
RCOLL_MPI(int, MPI_Rsend_init_c, (const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
          MPI_Comm comm, MPI_Request *request))
RCOLL_MPI(int, MPI_Ssend, (const void *buf, int count, MPI_Datatype datatype, int dest, int tag,
          MPI_Comm comm))
RCOLL_MPI(int, MPI_Ssend_c, (const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
          MPI_Comm comm))
RCOLL_MPI(int, MPI_Issend, (const void *buf, int count, MPI_Datatype datatype, int dest, int tag,
          MPI_Comm comm, MPI_Request *request))
RCOLL_MPI(int, MPI_Issend_c, (const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
          MPI_Comm comm, MPI_Request *request))
RCOLL_MPI(int, MPI_Ssend_init, (const void *buf, int count, MPI_Datatype datatype, int dest, int tag,
          MPI_Comm comm, MPI_Request *request))
RCOLL_MPI(int, MPI_Ssend_init_c, (const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
          MPI_Comm comm, MPI_Request *request))
RCOLL_MPI(int, MPI_Bsend, (const void *buf, int count, MPI_Datatype datatype, int dest, int tag,
          MPI_Comm comm))
RCOLL_MPI(int, MPI_Bsend_c, (const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
          MPI_Comm comm))
RCOLL_MPI(int, MPI_Ibsend, (const void *buf, int count, MPI_Datatype datatype, int dest, int tag,
          MPI_Comm comm, MPI_Request *request))
RCOLL_MPI(int, MPI_Ibsend_c, (const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
          MPI_Comm comm, MPI_Request *request))
RCOLL_MPI(int, MPI_Bsend_init, (const void *buf, int count, MPI_Datatype datatype, int dest, int tag,
          MPI_Comm comm, MPI_Request *request))
RCOLL_MPI(int, MPI_Bsend_init_c, (const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
          MPI_Comm comm, MPI_Request *request))
RCOLL_MPI(int, MPI_Recv, (void *buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
          MPI_Status *status))
RCOLL_MPI(int, MPI_Recv_c, (void *buf, MPI_Count count, MPI_Datatype datatype, int source, int tag,
          MPI_Comm comm, MPI_Status *status))
RCOLL_MPI(int, MPI_Irecv, (void *buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
          MPI_Request *request))
RCOLL_MPI(int, MPI_Irecv_c, (void *buf, MPI_Count count, MPI_Datatype datatype, int source, int tag,
          MPI_Comm comm, MPI_Request *request))
RCOLL_MPI(int, MPI_Recv_init, (void *buf, int count, MPI_Datatype datatype, int source, int tag,
          MPI_Comm comm, MPI_Request *request))
RCOLL_MPI(int, MPI_Recv_init_c, (void *buf, MPI_Count count, MPI_Datatype datatype, int source, int tag,
          MPI_Comm comm, MPI_Request *request))
RCOLL_MPI(int, MPI_Sendrecv, (const void *sendbuf, int sendcount, MPI_Datatype sendtype, int dest,
          int sendtag, void *recvbuf, int recvcount, MPI_Datatype recvtype, int source, int recvtag,
          MPI_Comm comm, MPI_Status *status))
RCOLL_MPI(int, MPI_Sendrecv_c, (const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, int dest,
          int sendtag, void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, int source, int recvtag,
          MPI_Comm comm, MPI_Status *status))
RCOLL_MPI(int, MPI_Isendrecv, (const void *sendbuf, int sendcount, MPI_Datatype sendtype, int dest,
          int sendtag, void *recvbuf, int recvcount, MPI_Datatype recvtype, int source, int recvtag,
          MPI_Comm comm, MPI_Request *request))
RCOLL_MPI(int, MPI_Isendrecv_c, (const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, int dest,
          int sendtag, void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, int source, int recvtag,
          MPI_Comm comm, MPI_Request *request))
RCOLL_MPI(int, MPI_Sendrecv_replace, (void *buf, int count, MPI_Datatype datatype, int dest, int sendtag,
          int source, int recvtag, MPI_Comm comm, MPI_Status *status))
RCOLL_MPI(int, MPI_Sendrecv_replace_c, (void *buf, MPI_Count count, MPI_Datatype datatype, int dest,
          int sendtag, int source, int recvtag, MPI_Comm comm, MPI_Status *status))
RCOLL_MPI(int, MPI_Isendrecv_replace, (void *buf, int count, MPI_Datatype datatype, int dest, int sendtag,
          int source, int recvtag, MPI_Comm comm, MPI_Request *request))
RCOLL_MPI(int, MPI_Isendrecv_replace_c, (void *buf, MPI_Count count, MPI_Datatype datatype, int dest,
          int sendtag, int source, int recvtag, MPI_Comm comm, MPI_Request *request))
RCOLL_MPI(int, MPI_Mrecv, (void *buf, int count, MPI_Datatype datatype, MPI_Message *message,
          MPI_Status *status))
RCOLL_MPI(int, MPI_Mrecv_c, (void *buf, MPI_Count count, MPI_Datatype datatype, MPI_Message *message,
          MPI_Status *status))
RCOLL_MPI(int, MPI_Imrecv, (void *buf, int count, MPI_Datatype datatype, MPI_Message *message,
          MPI_Request *request))
RCOLL_MPI(int, MPI_Imrecv_c, (void *buf, MPI_Count count, MPI_Datatype datatype, MPI_Message *message,
          MPI_Request *request))
RCOLL_MPI(int, MPI_Buffer_attach, (void *buffer, int size))
RCOLL_MPI(int, MPI_Buffer_attach_c, (void *buffer, MPI_Count size))
RCOLL_MPI(int, MPI_Buffer_detach, (void *buffer_addr, int *size))
RCOLL_MPI(int, MPI_Buffer_detach_c, (void *buffer_addr, MPI_Count *size))
RCOLL_MPI(int, MPI_Comm_attach_buffer, (MPI_Comm comm, void *buffer, int size))
RCOLL_MPI(int, MPI_Comm_attach_buffer_c, (MPI_Comm comm, void *buffer, MPI_Count size))
RCOLL_MPI(int, MPI_Comm_detach_buffer, (MPI_Comm comm, void *buffer_addr, int *size))
RCOLL_MPI(int, MPI_Comm_detach_buffer_c, (MPI_Comm comm, void *buffer_addr, MPI_Count *size))
RCOLL_MPI(int, MPI_Probe, (int source, int tag, MPI_Comm comm, MPI_Status *status))
RCOLL_MPI(int, MPI_Iprobe, (int source, int tag, MPI_Comm comm, int *flag, MPI_Status *status))
RCOLL_MPI(int, MPI_Mprobe, (int source, int tag, MPI_Comm comm, MPI_Message *message, MPI_Status *status))
RCOLL_MPI(int, MPI_Improbe, (int source, int tag, MPI_Comm comm, int *flag, MPI_Message *message,
          MPI_Status *status))
RCOLL_MPI(int, MPI_Buffer_flush, (void))
RCOLL_MPI(int, MPI_Comm_flush_buffer, (MPI_Comm comm))
RCOLL_MPI(int, MPI_Buffer_iflush, (MPI_Request *request))
RCOLL_MPI(int, MPI_Comm_iflush_buffer, (MPI_Comm comm, MPI_Request *request))

/* ---- Requests and statuses ---- */

RCOLL_MPI(int, MPI_Start, (MPI_Request *request))
RCOLL_MPI(int, MPI_Startall, (int count, MPI_Request array_of_requests[]))
RCOLL_MPI(int, MPI_Cancel, (MPI_Request *request))
RCOLL_MPI(int, MPI_Request_free, (MPI_Request *request))
RCOLL_MPI(int, MPI_Grequest_start, (MPI_Grequest_query_function *query_fn,
          MPI_Grequest_free_function *free_fn, MPI_Grequest_cancel_function *cancel_fn, void *state,
          MPI_Request *request))
RCOLL_MPI(int, MPI_Grequest_complete, (MPI_Request request))
RCOLL_MPI(int, MPI_Wait, (MPI_Request *request, MPI_Status *status))
RCOLL_MPI(int, MPI_Test, (MPI_Request *request, int *flag, MPI_Status *status))
RCOLL_MPI(int, MPI_Request_get_status, (MPI_Request request, int *flag, MPI_Status *status))
RCOLL_MPI(int, MPI_Waitany, (int count, MPI_Request requests[], int *index, MPI_Status *status))
RCOLL_MPI(int, MPI_Testany, (int count, MPI_Request requests[], int *index, int *flag, MPI_Status *status))
RCOLL_MPI(int, MPI_Request_get_status_any, (int count, const MPI_Request requests[], int *index, int *flag,
          MPI_Status *status))
RCOLL_MPI(int, MPI_Waitsome, (int incount, MPI_Request requests[], int *outcount, int indices[],
          MPI_Status *statuses))
RCOLL_MPI(int, MPI_Testsome, (int incount, MPI_Request requests[], int *outcount, int indices[],
          MPI_Status *statuses))
RCOLL_MPI(int, MPI_Request_get_status_some, (int incount, const MPI_Request requests[], int *outcount,
          int indices[], MPI_Status *statuses))
RCOLL_MPI(int, MPI_Waitall, (int count, MPI_Request requests[], MPI_Status *statuses))
RCOLL_MPI(int, MPI_Testall, (int count, MPI_Request requests[], int *flag, MPI_Status *statuses))
RCOLL_MPI(int, MPI_Request_get_status_all, (int count, const MPI_Request requests[], int *flag,
          MPI_Status *statuses))
RCOLL_MPI(int, MPI_Status_get_source, (const MPI_Status *status, int *value))
RCOLL_MPI(int, MPI_Status_set_source, (MPI_Status *status, int value))
RCOLL_MPI(int, MPI_Status_get_tag, (const MPI_Status *status, int *value))
RCOLL_MPI(int, MPI_Status_set_tag, (MPI_Status *status, int value))
RCOLL_MPI(int, MPI_Status_get_error, (const MPI_Status *status, int *value))
RCOLL_MPI(int, MPI_Status_set_error, (MPI_Status *status, int value))
RCOLL_MPI(int, MPI_Test_cancelled, (const MPI_Status *status, int *flag))
RCOLL_MPI(int, MPI_Status_set_cancelled, (MPI_Status *status, int flag))

/* ---- Collectives ---- */

RCOLL_MPI(int, MPI_Barrier, (MPI_Comm comm))
RCOLL_MPI(int, MPI_Ibarrier, (MPI_Comm comm, MPI_Request *request))
RCOLL_MPI(int, MPI_Barrier_init, (MPI_Comm comm, MPI_Info info, MPI_Request *request))
RCOLL_MPI(int, MPI_Bcast, (void *buffer, int count, MPI_Datatype datatype, int root, MPI_Comm comm))
RCOLL_MPI(int, MPI_Bcast_c, (void *buffer, MPI_Count count, MPI_Datatype datatype, int root, MPI_Comm comm))
RCOLL_MPI(int, MPI_Ibcast, (void *buffer, int count, MPI_Datatype datatype, int root, MPI_Comm comm,
          MPI_Request *request))
RCOLL_MPI(int, MPI_Ibcast_c, (void *buffer, MPI_Count count, MPI_Datatype datatype, int root, MPI_Comm comm,
          MPI_Request *request))
RCOLL_MPI(int, MPI_Bcast_init, (void *buffer, int count, MPI_Datatype datatype, int root, MPI_Comm comm,
          MPI_Info info, MPI_Request *request))
RCOLL_MPI(int, MPI_Bcast_init_c, (void *buffer, MPI_Count count, MPI_Datatype datatype, int root,
          MPI_Comm comm, MPI_Info info, MPI_Request *request))
RCOLL_MPI(int, MPI_Gather, (const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
          int recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm))
RCOLL_MPI(int, MPI_Gather_c, (const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
          MPI_Count recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm))
RCOLL_MPI(int, MPI_Igather, (const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
          int recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm, MPI_Request *request))
RCOLL_MPI(int, MPI_Igather_c, (const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
          MPI_Count recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm, MPI_Request *request))
RCOLL_MPI(int, MPI_Gather_init, (const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
          int recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm, MPI_Info info, MPI_Request *request))
RCOLL_MPI(int, MPI_Gather_init_c, (const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
          void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm, MPI_Info info,
          MPI_Request *request))
RCOLL_MPI(int, MPI_Allgather, (const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
          int recvcount, MPI_Datatype recvtype, MPI_Comm comm))
RCOLL_MPI(int, MPI_Allgather_c, (const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
          void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm))
RCOLL_MPI(int, MPI_Iallgather, (const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
          int recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request))
RCOLL_MPI(int, MPI_Iallgather_c, (const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
          void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request))
RCOLL_MPI(int, MPI_Allgather_init, (const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
          int recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Info info, MPI_Request *request))
RCOLL_MPI(int, MPI_Allgather_init_c, (const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
          void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Info info,
          MPI_Request *request))
RCOLL_MPI(int, MPI_Alltoall, (const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
          int recvcount, MPI_Datatype recvtype, MPI_Comm comm))
RCOLL_MPI(int, MPI_Alltoall_c, (const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
          void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm))
RCOLL_MPI(int, MPI_Ialltoall, (const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
          int recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request))
RCOLL_MPI(int, MPI_Ialltoall_c, (const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
          void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request))
RCOLL_MPI(int, MPI_Alltoall_init, (const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
          int recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Info info, MPI_Request *request))
RCOLL_MPI(int, MPI_Alltoall_init_c, (const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
          void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Info info,
          MPI_Request *request))
RCOLL_MPI(int, MPI_Scatter, (const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
          int recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm))
RCOLL_MPI(int, MPI_Scatter_c, (const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
          MPI_Count recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm))
RCOLL_MPI(int, MPI_Iscatter, (const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
          int recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm, MPI_Request *request))
RCOLL_MPI(int, MPI_Iscatter_c, (const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
          void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm,
          MPI_Request *request))
RCOLL_MPI(int, MPI_Scatter_init, (const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
          int recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm, MPI_Info info, MPI_Request *request))
RCOLL_MPI(int, MPI_Scatter_init_c, (const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
          void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm, MPI_Info info,
          MPI_Request *request))
RCOLL_MPI(int, MPI_Gatherv, (const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
          const int recvcounts[], const int displs[], MPI_Datatype recvtype, int root, MPI_Comm comm))
RCOLL_MPI(int, MPI_Gatherv_c, (const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
          const MPI_Count recvcounts[], const MPI_Aint displs[], MPI_Datatype recvtype, int root,
          MPI_Comm comm))
RCOLL_MPI(int, MPI_Igatherv, (const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
          const int recvcounts[], const int displs[], MPI_Datatype recvtype, int root, MPI_Comm comm,
          MPI_Request *request))
RCOLL_MPI(int, MPI_Igatherv_c, (const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
          void *recvbuf, const MPI_Count recvcounts[], const MPI_Aint displs[], MPI_Datatype recvtype,
          int root, MPI_Comm comm, MPI_Request *request))
RCOLL_MPI(int, MPI_Gatherv_init, (const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
          const int recvcounts[], const int displs[], MPI_Datatype recvtype, int root, MPI_Comm comm,
          MPI_Info info, MPI_Request *request))
RCOLL_MPI(int, MPI_Gatherv_init_c, (const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
          void *recvbuf, const MPI_Count recvcounts[], const MPI_Aint displs[], MPI_Datatype recvtype,
          int root, MPI_Comm comm, MPI_Info info, MPI_Request *request))
RCOLL_MPI(int, MPI_Allgatherv, (const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
          const int recvcounts[], const int displs[], MPI_Datatype recvtype, MPI_Comm comm))
RCOLL_MPI(int, MPI_Allgatherv_c, (const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
          void *recvbuf, const MPI_Count recvcounts[], const MPI_Aint displs[], MPI_Datatype recvtype,
          MPI_Comm comm))
RCOLL_MPI(int, MPI_Iallgatherv, (const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
          const int recvcounts[], const int displs[], MPI_Datatype recvtype, MPI_Comm comm,
          MPI_Request *request))
RCOLL_MPI(int, MPI_Iallgatherv_c, (const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
          void *recvbuf, const MPI_Count recvcounts[], const MPI_Aint displs[], MPI_Datatype recvtype,
          MPI_Comm comm, MPI_Request *request))
RCOLL_MPI(int, MPI_Allgatherv_init, (const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
          const int recvcounts[], const int displs[], MPI_Datatype recvtype, MPI_Comm comm, MPI_Info info,
          MPI_Request *request))
RCOLL_MPI(int, MPI_Allgatherv_init_c, (const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
          void *recvbuf, const MPI_Count recvcounts[], const MPI_Aint displs[], MPI_Datatype recvtype,
          MPI_Comm comm, MPI_Info info, MPI_Request *request))
RCOLL_MPI(int, MPI_Scatterv, (const void *sendbuf, const int sendcounts[], const int displs[],
          MPI_Datatype sendtype, void *recvbuf, int recvcount, MPI_Datatype recvtype, int root,
          MPI_Comm comm))
RCOLL_MPI(int, MPI_Scatterv_c, (const void *sendbuf, const MPI_Count sendcounts[], const MPI_Aint displs[],
          MPI_Datatype sendtype, void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, int root,
          MPI_Comm comm))
RCOLL_MPI(int, MPI_Iscatterv, (const void *sendbuf, const int sendcounts[], const int displs[],
          MPI_Datatype sendtype, void *recvbuf, int recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm,
          MPI_Request *request))
RCOLL_MPI(int, MPI_Iscatterv_c, (const void *sendbuf, const MPI_Count sendcounts[], const MPI_Aint displs[],
          MPI_Datatype sendtype, void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, int root,
          MPI_Comm comm, MPI_Request *request))
RCOLL_MPI(int, MPI_Scatterv_init, (const void *sendbuf, const int sendcounts[], const int displs[],
          MPI_Datatype sendtype, void *recvbuf, int recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm,
          MPI_Info info, MPI_Request *request))
RCOLL_MPI(int, MPI_Scatterv_init_c, (const void *sendbuf, const MPI_Count sendcounts[],
          const MPI_Aint displs[], MPI_Datatype sendtype, void *recvbuf, MPI_Count recvcount,
          MPI_Datatype recvtype, int root, MPI_Comm comm, MPI_Info info, MPI_Request *request))
RCOLL_MPI(int, MPI_Alltoallv, (const void *sendbuf, const int sendcounts[], const int sdispls[],
          MPI_Datatype sendtype, void *recvbuf, const int recvcounts[], const int rdispls[],
          MPI_Datatype recvtype, MPI_Comm comm))
RCOLL_MPI(int, MPI_Alltoallv_c, (const void *sendbuf, const MPI_Count sendcounts[], const MPI_Aint sdispls[],
          MPI_Datatype sendtype, void *recvbuf, const MPI_Count recvcounts[], const MPI_Aint rdispls[],
          MPI_Datatype recvtype, MPI_Comm comm))
RCOLL_MPI(int, MPI_Ialltoallv, (const void *sendbuf, const int sendcounts[], const int sdispls[],
          MPI_Datatype sendtype, void *recvbuf, const int recvcounts[], const int rdispls[],
          MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request))
RCOLL_MPI(int, MPI_Ialltoallv_c, (const void *sendbuf, const MPI_Count sendcounts[], const MPI_Aint sdispls[],
          MPI_Datatype sendtype, void *recvbuf, const MPI_Count recvcounts[], const MPI_Aint rdispls[],
          MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request))
RCOLL_MPI(int, MPI_Alltoallv_init, (const void *sendbuf, const int sendcounts[], const int sdispls[],
          MPI_Datatype sendtype, void *recvbuf, const int recvcounts[], const int rdispls[],
          MPI_Datatype recvtype, MPI_Comm comm, MPI_Info info, MPI_Request *request))
RCOLL_MPI(int, MPI_Alltoallv_init_c, (const void *sendbuf, const MPI_Count sendcounts[],
          const MPI_Aint sdispls[], MPI_Datatype sendtype, void *recvbuf, const MPI_Count recvcounts[],
          const MPI_Aint rdispls[], MPI_Datatype recvtype, MPI_Comm comm, MPI_Info info,
          MPI_Request *request))
RCOLL_MPI(int, MPI_Alltoallw, (const void *sendbuf, const int sendcounts[], const int sdispls[],
          const MPI_Datatype sendtypes[], void *recvbuf, const int recvcounts[], const int rdispls[],
          const MPI_Datatype recvtypes[], MPI_Comm comm))
RCOLL_MPI(int, MPI_Alltoallw_c, (const void *sendbuf, const MPI_Count sendcounts[], const MPI_Aint sdispls[],
          const MPI_Datatype sendtypes[], void *recvbuf, const MPI_Count recvcounts[],
          const MPI_Aint rdispls[], const MPI_Datatype recvtypes[], MPI_Comm comm))
RCOLL_MPI(int, MPI_Ialltoallw, (const void *sendbuf, const int sendcounts[], const int sdispls[],
          const MPI_Datatype sendtypes[], void *recvbuf, const int recvcounts[], const int rdispls[],
          const MPI_Datatype recvtypes[], MPI_Comm comm, MPI_Request *request))
RCOLL_MPI(int, MPI_Ialltoallw_c, (const void *sendbuf, const MPI_Count sendcounts[], const MPI_Aint sdispls[],
          const MPI_Datatype sendtypes[], void *recvbuf, const MPI_Count recvcounts[],
          const MPI_Aint rdispls[], const MPI_Datatype recvtypes[], MPI_Comm comm, MPI_Request *request))
RCOLL_MPI(int, MPI_Alltoallw_init, (const void *sendbuf, const int sendcounts[], const int sdispls[],
          const MPI_Datatype sendtypes[], void *recvbuf, const int recvcounts[], const int rdispls[],
          const MPI_Datatype recvtypes[], MPI_Comm comm, MPI_Info info, MPI_Request *request))
RCOLL_MPI(int, MPI_Alltoallw_init_c, (const void *sendbuf, const MPI_Count sendcounts[],
          const MPI_Aint sdispls[], const MPI_Datatype sendtypes[], void *recvbuf,
          const MPI_Count recvcounts[], const MPI_Aint rdispls[], const MPI_Datatype recvtypes[],
          MPI_Comm comm, MPI_Info info, MPI_Request *request))
RCOLL_MPI(int, MPI_Neighbor_allgather, (const void *sendbuf, int sendcount, MPI_Datatype sendtype,
          void *recvbuf, int recvcount, MPI_Datatype recvtype, MPI_Comm comm))
RCOLL_MPI(int, MPI_Neighbor_allgather_c, (const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
          void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm))
RCOLL_MPI(int, MPI_Ineighbor_allgather, (const void *sendbuf, int sendcount, MPI_Datatype sendtype,
          void *recvbuf, int recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request))
RCOLL_MPI(int, MPI_Ineighbor_allgather_c, (const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
          void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request))
RCOLL_MPI(int, MPI_Neighbor_allgather_init, (const void *sendbuf, int sendcount, MPI_Datatype sendtype,
          void *recvbuf, int recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Info info,
          MPI_Request *request))
RCOLL_MPI(int, MPI_Neighbor_allgather_init_c, (const void *sendbuf, MPI_Count sendcount,
          MPI_Datatype sendtype, void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm,
          MPI_Info info, MPI_Request *request))
RCOLL_MPI(int, MPI_Neighbor_allgatherv, (const void *sendbuf, int sendcount, MPI_Datatype sendtype,
          void *recvbuf, const int recvcounts[], const int displs[], MPI_Datatype recvtype, MPI_Comm comm))
RCOLL_MPI(int, MPI_Neighbor_allgatherv_c, (const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
          void *recvbuf, const MPI_Count recvcounts[], const MPI_Aint displs[], MPI_Datatype recvtype,
          MPI_Comm comm))
RCOLL_MPI(int, MPI_Ineighbor_allgatherv, (const void *sendbuf, int sendcount, MPI_Datatype sendtype,
          void *recvbuf, const int recvcounts[], const int displs[], MPI_Datatype recvtype, MPI_Comm comm,
          MPI_Request *request))
RCOLL_MPI(int, MPI_Ineighbor_allgatherv_c, (const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
          void *recvbuf, const MPI_Count recvcounts[], const MPI_Aint displs[], MPI_Datatype recvtype,
          MPI_Comm comm, MPI_Request *request))
RCOLL_MPI(int, MPI_Neighbor_allgatherv_init, (const void *sendbuf, int sendcount, MPI_Datatype sendtype,
          void *recvbuf, const int recvcounts[], const int displs[], MPI_Datatype recvtype, MPI_Comm comm,
          MPI_Info info, MPI_Request *request))
RCOLL_MPI(int, MPI_Neighbor_allgatherv_init_c, (const void *sendbuf, MPI_Count sendcount,
          MPI_Datatype sendtype, void *recvbuf, const MPI_Count recvcounts[], const MPI_Aint displs[],
          MPI_Datatype recvtype, MPI_Comm comm, MPI_Info info, MPI_Request *request))
RCOLL_MPI(int, MPI_Neighbor_alltoall, (const void *sendbuf, int sendcount, MPI_Datatype sendtype,
          void *recvbuf, int recvcount, MPI_Datatype recvtype, MPI_Comm comm))
RCOLL_MPI(int, MPI_Neighbor_alltoall_c, (const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
          void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm))
RCOLL_MPI(int, MPI_Ineighbor_alltoall, (const void *sendbuf, int sendcount, MPI_Datatype sendtype,
          void *recvbuf, int recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request))
RCOLL_MPI(int, MPI_Ineighbor_alltoall_c, (const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
          void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request))
RCOLL_MPI(int, MPI_Neighbor_alltoall_init, (const void *sendbuf, int sendcount, MPI_Datatype sendtype,
          void *recvbuf, int recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Info info,
          MPI_Request *request))
RCOLL_MPI(int, MPI_Neighbor_alltoall_init_c, (const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
          void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Info info,
          MPI_Request *request))
RCOLL_MPI(int, MPI_Neighbor_alltoallv, (const void *sendbuf, const int sendcounts[], const int sdispls[],
          MPI_Datatype sendtype, void *recvbuf, const int recvcounts[], const int rdispls[],
          MPI_Datatype recvtype, MPI_Comm comm))
RCOLL_MPI(int, MPI_Neighbor_alltoallv_c, (const void *sendbuf, const MPI_Count sendcounts[],
          const MPI_Aint sdispls[], MPI_Datatype sendtype, void *recvbuf, const MPI_Count recvcounts[],
          const MPI_Aint rdispls[], MPI_Datatype recvtype, MPI_Comm comm))
RCOLL_MPI(int, MPI_Ineighbor_alltoallv, (const void *sendbuf, const int sendcounts[], const int sdispls[],
          MPI_Datatype sendtype, void *recvbuf, const int recvcounts[], const int rdispls[],
          MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request))
RCOLL_MPI(int, MPI_Ineighbor_alltoallv_c, (const void *sendbuf, const MPI_Count sendcounts[],
          const MPI_Aint sdispls[], MPI_Datatype sendtype, void *recvbuf, const MPI_Count recvcounts[],
          const MPI_Aint rdispls[], MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request))
RCOLL_MPI(int, MPI_Neighbor_alltoallv_init, (const void *sendbuf, const int sendcounts[], const int sdispls[],
          MPI_Datatype sendtype, void *recvbuf, const int recvcounts[], const int rdispls[],
          MPI_Datatype recvtype, MPI_Comm comm, MPI_Info info, MPI_Request *request))
RCOLL_MPI(int, MPI_Neighbor_alltoallv_init_c, (const void *sendbuf, const MPI_Count sendcounts[],
          const MPI_Aint sdispls[], MPI_Datatype sendtype, void *recvbuf, const MPI_Count recvcounts[],
          const MPI_Aint rdispls[], MPI_Datatype recvtype, MPI_Comm comm, MPI_Info info,
          MPI_Request *request))
RCOLL_MPI(int, MPI_Neighbor_alltoallw, (const void *sendbuf, const int sendcounts[], const MPI_Aint sdispls[],
          const MPI_Datatype sendtypes[], void *recvbuf, const int recvcounts[], const MPI_Aint rdispls[],
          const MPI_Datatype recvtypes[], MPI_Comm comm))
RCOLL_MPI(int, MPI_Neighbor_alltoallw_c, (const void *sendbuf, const MPI_Count sendcounts[],
          const MPI_Aint sdispls[], const MPI_Datatype sendtypes[], void *recvbuf,
          const MPI_Count recvcounts[], const MPI_Aint rdispls[], const MPI_Datatype recvtypes[],
          MPI_Comm comm))
RCOLL_MPI(int, MPI_Ineighbor_alltoallw, (const void *sendbuf, const int sendcounts[],
          const MPI_Aint sdispls[], const MPI_Datatype sendtypes[], void *recvbuf, const int recvcounts[],
          const MPI_Aint rdispls[], const MPI_Datatype recvtypes[], MPI_Comm comm, MPI_Request *request))
RCOLL_MPI(int, MPI_Ineighbor_alltoallw_c, (const void *sendbuf, const MPI_Count sendcounts[],
          const MPI_Aint sdispls[], const MPI_Datatype sendtypes[], void *recvbuf,
          const MPI_Count recvcounts[], const MPI_Aint rdispls[], const MPI_Datatype recvtypes[],
          MPI_Comm comm, MPI_Request *request))
RCOLL_MPI(int, MPI_Neighbor_alltoallw_init, (const void *sendbuf, const int sendcounts[],
          const MPI_Aint sdispls[], const MPI_Datatype sendtypes[], void *recvbuf, const int recvcounts[],
          const MPI_Aint rdispls[], const MPI_Datatype recvtypes[], MPI_Comm comm, MPI_Info info,
          MPI_Request *request))
RCOLL_MPI(int, MPI_Neighbor_alltoallw_init_c, (const void *sendbuf, const MPI_Count sendcounts[],
          const MPI_Aint sdispls[], const MPI_Datatype sendtypes[], void *recvbuf,
          const MPI_Count recvcounts[], const MPI_Aint rdispls[], const MPI_Datatype recvtypes[],
          MPI_Comm comm, MPI_Info info, MPI_Request *request))
RCOLL_MPI(int, MPI_Allreduce, (const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype,
          MPI_Op op, MPI_Comm comm))
RCOLL_MPI(int, MPI_Allreduce_c, (const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype datatype,
          MPI_Op op, MPI_Comm comm))
RCOLL_MPI(int, MPI_Iallreduce, (const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype,
          MPI_Op op, MPI_Comm comm, MPI_Request *request))
RCOLL_MPI(int, MPI_Iallreduce_c, (const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype datatype,
          MPI_Op op, MPI_Comm comm, MPI_Request *request))
RCOLL_MPI(int, MPI_Allreduce_init, (const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype,
          MPI_Op op, MPI_Comm comm, MPI_Info info, MPI_Request *request))
RCOLL_MPI(int, MPI_Allreduce_init_c, (const void *sendbuf, void *recvbuf, MPI_Count count,
          MPI_Datatype datatype, MPI_Op op, MPI_Comm comm, MPI_Info info, MPI_Request *request))
RCOLL_MPI(int, MPI_Reduce, (const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
          int root, MPI_Comm comm))
RCOLL_MPI(int, MPI_Reduce_c, (const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype datatype,
          MPI_Op op, int root, MPI_Comm comm))
RCOLL_MPI(int, MPI_Ireduce, (const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
          int root, MPI_Comm comm, MPI_Request *request))
RCOLL_MPI(int, MPI_Ireduce_c, (const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype datatype,
          MPI_Op op, int root, MPI_Comm comm, MPI_Request *request))
RCOLL_MPI(int, MPI_Reduce_init, (const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype,
          MPI_Op op, int root, MPI_Comm comm, MPI_Info info, MPI_Request *request))
RCOLL_MPI(int, MPI_Reduce_init_c, (const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype datatype,
          MPI_Op op, int root, MPI_Comm comm, MPI_Info info, MPI_Request *request))
RCOLL_MPI(int, MPI_Scan, (const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
          MPI_Comm comm))
RCOLL_MPI(int, MPI_Scan_c, (const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype datatype,
          MPI_Op op, MPI_Comm comm))
RCOLL_MPI(int, MPI_Iscan, (const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
          MPI_Comm comm, MPI_Request *request))
RCOLL_MPI(int, MPI_Iscan_c, (const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype datatype,
          MPI_Op op, MPI_Comm comm, MPI_Request *request))
RCOLL_MPI(int, MPI_Scan_init, (const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype,
          MPI_Op op, MPI_Comm comm, MPI_Info info, MPI_Request *request))
RCOLL_MPI(int, MPI_Scan_init_c, (const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype datatype,
          MPI_Op op, MPI_Comm comm, MPI_Info info, MPI_Request *request))
RCOLL_MPI(int, MPI_Exscan, (const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
          MPI_Comm comm))
RCOLL_MPI(int, MPI_Exscan_c, (const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype datatype,
          MPI_Op op, MPI_Comm comm))
RCOLL_MPI(int, MPI_Iexscan, (const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
          MPI_Comm comm, MPI_Request *request))
RCOLL_MPI(int, MPI_Iexscan_c, (const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype datatype,
          MPI_Op op, MPI_Comm comm, MPI_Request *request))
RCOLL_MPI(int, MPI_Exscan_init, (const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype,
          MPI_Op op, MPI_Comm comm, MPI_Info info, MPI_Request *request))
RCOLL_MPI(int, MPI_Exscan_init_c, (const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype datatype,
          MPI_Op op, MPI_Comm comm, MPI_Info info, MPI_Request *request))
RCOLL_MPI(int, MPI_Reduce_scatter_block, (const void *sendbuf, void *recvbuf, int recvcount,
          MPI_Datatype datatype, MPI_Op op, MPI_Comm comm))
RCOLL_MPI(int, MPI_Reduce_scatter_block_c, (const void *sendbuf, void *recvbuf, MPI_Count recvcount,
          MPI_Datatype datatype, MPI_Op op, MPI_Comm comm))
RCOLL_MPI(int, MPI_Ireduce_scatter_block, (const void *sendbuf, void *recvbuf, int recvcount,
          MPI_Datatype datatype, MPI_Op op, MPI_Comm comm, MPI_Request *request))
RCOLL_MPI(int, MPI_Ireduce_scatter_block_c, (const void *sendbuf, void *recvbuf, MPI_Count recvcount,
          MPI_Datatype datatype, MPI_Op op, MPI_Comm comm, MPI_Request *request))
RCOLL_MPI(int, MPI_Reduce_scatter_block_init, (const void *sendbuf, void *recvbuf, int recvcount,
          MPI_Datatype datatype, MPI_Op op, MPI_Comm comm, MPI_Info info, MPI_Request *request))
RCOLL_MPI(int, MPI_Reduce_scatter_block_init_c, (const void *sendbuf, void *recvbuf, MPI_Count recvcount,
          MPI_Datatype datatype, MPI_Op op, MPI_Comm comm, MPI_Info info, MPI_Request *request))
RCOLL_MPI(int, MPI_Reduce_scatter, (const void *sendbuf, void *recvbuf, const int recvcounts[],
          MPI_Datatype datatype, MPI_Op op, MPI_Comm comm))
RCOLL_MPI(int, MPI_Reduce_scatter_c, (const void *sendbuf, void *recvbuf, const MPI_Count recvcounts[],
          MPI_Datatype datatype, MPI_Op op, MPI_Comm comm))
RCOLL_MPI(int, MPI_Ireduce_scatter, (const void *sendbuf, void *recvbuf, const int recvcounts[],
          MPI_Datatype datatype, MPI_Op op, MPI_Comm comm, MPI_Request *request))
RCOLL_MPI(int, MPI_Ireduce_scatter_c, (const void *sendbuf, void *recvbuf, const MPI_Count recvcounts[],
          MPI_Datatype datatype, MPI_Op op, MPI_Comm comm, MPI_Request *request))
RCOLL_MPI(int, MPI_Reduce_scatter_init, (const void *sendbuf, void *recvbuf, const int recvcounts[],
          MPI_Datatype datatype, MPI_Op op, MPI_Comm comm, MPI_Info info, MPI_Request *request))
RCOLL_MPI(int, MPI_Reduce_scatter_init_c, (const void *sendbuf, void *recvbuf, const MPI_Count recvcounts[],
          MPI_Datatype datatype, MPI_Op op, MPI_Comm comm, MPI_Info info, MPI_Request *request))
RCOLL_MPI(int, MPI_Reduce_local, (const void *inbuf, void *inoutbuf, int count, MPI_Datatype datatype,
          MPI_Op op))
RCOLL_MPI(int, MPI_Reduce_local_c, (const void *inbuf, void *inoutbuf, MPI_Count count, MPI_Datatype datatype,
          MPI_Op op))
RCOLL_MPI(int, MPI_Op_create, (MPI_User_function *user_fn, int commute, MPI_Op *op))
RCOLL_MPI(int, MPI_Op_create_c, (MPI_User_function_c *user_fn, int commute, MPI_Op *op))
RCOLL_MPI(int, MPI_Op_commutative, (MPI_Op op, int *commute))
RCOLL_MPI(int, MPI_Op_free, (MPI_Op *op))

/* ---- Datatypes ---- */

RCOLL_MPI(int, MPI_Type_contiguous, (int count, MPI_Datatype oldtype, MPI_Datatype *newtype))
RCOLL_MPI(int, MPI_Type_contiguous_c, (MPI_Count count, MPI_Datatype oldtype, MPI_Datatype *newtype))
RCOLL_MPI(int, MPI_Type_create_resized, (MPI_Datatype oldtype, MPI_Aint lb, MPI_Aint extent,
          MPI_Datatype *newtype))
RCOLL_MPI(int, MPI_Type_create_resized_c, (MPI_Datatype oldtype, MPI_Count lb, MPI_Count extent,
          MPI_Datatype *newtype))
RCOLL_MPI(int, MPI_Type_vector, (int count, int blocklength, int stride, MPI_Datatype oldtype,
          MPI_Datatype *newtype))
RCOLL_MPI(int, MPI_Type_vector_c, (MPI_Count count, MPI_Count blocklength, MPI_Count stride,
          MPI_Datatype oldtype, MPI_Datatype *newtype))
RCOLL_MPI(int, MPI_Type_create_hvector, (int count, int blocklength, MPI_Aint stride, MPI_Datatype oldtype,
          MPI_Datatype *newtype))
RCOLL_MPI(int, MPI_Type_create_hvector_c, (MPI_Count count, MPI_Count blocklength, MPI_Count stride,
          MPI_Datatype oldtype, MPI_Datatype *newtype))
RCOLL_MPI(int, MPI_Type_indexed, (int count, const int blocklengths[], const int displacements[],
          MPI_Datatype oldtype, MPI_Datatype *newtype))
RCOLL_MPI(int, MPI_Type_indexed_c, (MPI_Count count, const MPI_Count blocklengths[],
          const MPI_Count displacements[], MPI_Datatype oldtype, MPI_Datatype *newtype))
RCOLL_MPI(int, MPI_Type_create_hindexed, (int count, const int blocklengths[], const MPI_Aint displacements[],
          MPI_Datatype oldtype, MPI_Datatype *newtype))
RCOLL_MPI(int, MPI_Type_create_hindexed_c, (MPI_Count count, const MPI_Count blocklengths[],
          const MPI_Count displacements[], MPI_Datatype oldtype, MPI_Datatype *newtype))
RCOLL_MPI(int, MPI_Type_create_indexed_block, (int count, int blocklength, const int displacements[],
          MPI_Datatype oldtype, MPI_Datatype *newtype))
RCOLL_MPI(int, MPI_Type_create_indexed_block_c, (MPI_Count count, MPI_Count blocklength,
          const MPI_Count displacements[], MPI_Datatype oldtype, MPI_Datatype *newtype))
RCOLL_MPI(int, MPI_Type_create_hindexed_block, (int count, int blocklength, const MPI_Aint displacements[],
          MPI_Datatype oldtype, MPI_Datatype *newtype))
RCOLL_MPI(int, MPI_Type_create_hindexed_block_c, (MPI_Count count, MPI_Count blocklength,
          const MPI_Count displacements[], MPI_Datatype oldtype, MPI_Datatype *newtype))
RCOLL_MPI(int, MPI_Type_create_struct, (int count, const int blocklengths[], const MPI_Aint displacements[],
          const MPI_Datatype types[], MPI_Datatype *newtype))
RCOLL_MPI(int, MPI_Type_create_struct_c, (MPI_Count count, const MPI_Count blocklengths[],
          const MPI_Count displacements[], const MPI_Datatype types[], MPI_Datatype *newtype))
RCOLL_MPI(int, MPI_Type_create_subarray, (int ndims, const int sizes[], const int subsizes[],
          const int starts[], int order, MPI_Datatype oldtype, MPI_Datatype *newtype))
RCOLL_MPI(int, MPI_Type_create_subarray_c, (int ndims, const MPI_Count sizes[], const MPI_Count subsizes[],
          const MPI_Count starts[], int order, MPI_Datatype oldtype, MPI_Datatype *newtype))
RCOLL_MPI(int, MPI_Type_create_darray, (int size, int rank, int ndims, const int gsizes[],
          const int distribs[], const int dargs[], const int psizes[], int order, MPI_Datatype oldtype,
          MPI_Datatype *newtype))
RCOLL_MPI(int, MPI_Type_create_darray_c, (int size, int rank, int ndims, const MPI_Count gsizes[],
          const int distribs[], const int dargs[], const int psizes[], int order, MPI_Datatype oldtype,
          MPI_Datatype *newtype))
RCOLL_MPI(int, MPI_Type_commit, (MPI_Datatype *datatype))
RCOLL_MPI(int, MPI_Type_free, (MPI_Datatype *datatype))
RCOLL_MPI(int, MPI_Type_dup, (MPI_Datatype oldtype, MPI_Datatype *newtype))
RCOLL_MPI(int, MPI_Type_set_name, (MPI_Datatype datatype, const char *type_name))
RCOLL_MPI(int, MPI_Type_get_name, (MPI_Datatype datatype, char *type_name, int *resultlen))
RCOLL_MPI(int, MPI_Get_address, (const void *location, MPI_Aint *address))
RCOLL_MPI(MPI_Aint, MPI_Aint_add, (MPI_Aint base, MPI_Aint disp))
RCOLL_MPI(MPI_Aint, MPI_Aint_diff, (MPI_Aint addr1, MPI_Aint addr2))
RCOLL_MPI(int, MPI_Type_get_value_index, (MPI_Datatype value_type, MPI_Datatype index_type,
          MPI_Datatype *pair_type))
RCOLL_MPI(int, MPI_Type_match_size, (int typeclass, int size, MPI_Datatype *datatype))
RCOLL_MPI(int, MPI_Type_create_f90_integer, (int r, MPI_Datatype *newtype))
RCOLL_MPI(int, MPI_Type_create_f90_real, (int p, int r, MPI_Datatype *newtype))
RCOLL_MPI(int, MPI_Type_create_f90_complex, (int p, int r, MPI_Datatype *newtype))
RCOLL_MPI(int, MPI_Type_size, (MPI_Datatype datatype, int *size))
RCOLL_MPI(int, MPI_Type_size_c, (MPI_Datatype datatype, MPI_Count *size))
RCOLL_MPI(int, MPI_Type_size_x, (MPI_Datatype datatype, MPI_Count *size))
RCOLL_MPI(int, MPI_Type_get_extent, (MPI_Datatype datatype, MPI_Aint *lb, MPI_Aint *extent))
RCOLL_MPI(int, MPI_Type_get_extent_c, (MPI_Datatype datatype, MPI_Count *lb, MPI_Count *extent))
RCOLL_MPI(int, MPI_Type_get_extent_x, (MPI_Datatype datatype, MPI_Count *lb, MPI_Count *extent))
RCOLL_MPI(int, MPI_Type_get_true_extent, (MPI_Datatype datatype, MPI_Aint *lb, MPI_Aint *extent))
RCOLL_MPI(int, MPI_Type_get_true_extent_c, (MPI_Datatype datatype, MPI_Count *lb, MPI_Count *extent))
RCOLL_MPI(int, MPI_Type_get_true_extent_x, (MPI_Datatype datatype, MPI_Count *lb, MPI_Count *extent))
RCOLL_MPI(int, MPI_Get_elements, (const MPI_Status *status, MPI_Datatype datatype, int *count))
RCOLL_MPI(int, MPI_Get_elements_c, (const MPI_Status *status, MPI_Datatype datatype, MPI_Count *count))
RCOLL_MPI(int, MPI_Get_elements_x, (const MPI_Status *status, MPI_Datatype datatype, MPI_Count *count))
RCOLL_MPI(int, MPI_Status_set_elements, (MPI_Status *status, MPI_Datatype datatype, int count))
RCOLL_MPI(int, MPI_Status_set_elements_c, (MPI_Status *status, MPI_Datatype datatype, MPI_Count count))
RCOLL_MPI(int, MPI_Status_set_elements_x, (MPI_Status *status, MPI_Datatype datatype, MPI_Count count))
RCOLL_MPI(int, MPI_Get_count, (const MPI_Status *status, MPI_Datatype datatype, int *count))
RCOLL_MPI(int, MPI_Get_count_c, (const MPI_Status *status, MPI_Datatype datatype, MPI_Count *count))
RCOLL_MPI(int, MPI_Type_get_envelope, (MPI_Datatype datatype, int *num_integers, int *num_addresses,
          int *num_datatypes, int *combiner))
RCOLL_MPI(int, MPI_Type_get_envelope_c, (MPI_Datatype datatype, MPI_Count *num_integers,
          MPI_Count *num_addresses, MPI_Count *num_large_counts, MPI_Count *num_datatypes, int *combiner))
RCOLL_MPI(int, MPI_Type_get_contents, (MPI_Datatype datatype, int max_integers, int max_addresses,
          int max_datatypes, int integers[], MPI_Aint addresses[], MPI_Datatype datatypes[]))
RCOLL_MPI(int, MPI_Type_get_contents_c, (MPI_Datatype datatype, MPI_Count max_integers,
          MPI_Count max_addresses, MPI_Count max_large_counts, MPI_Count max_datatypes, int integers[],
          MPI_Aint addresses[], MPI_Count large_counts[], MPI_Datatype datatypes[]))
RCOLL_MPI(int, MPI_Pack_size, (int incount, MPI_Datatype datatype, MPI_Comm comm, int *size))
RCOLL_MPI(int, MPI_Pack_size_c, (MPI_Count incount, MPI_Datatype datatype, MPI_Comm comm, MPI_Count *size))
RCOLL_MPI(int, MPI_Pack, (const void *inbuf, int incount, MPI_Datatype datatype, void *outbuf, int outsize,
          int *position, MPI_Comm comm))
RCOLL_MPI(int, MPI_Pack_c, (const void *inbuf, MPI_Count incount, MPI_Datatype datatype, void *outbuf,
          MPI_Count outsize, MPI_Count *position, MPI_Comm comm))
RCOLL_MPI(int, MPI_Unpack, (const void *inbuf, int insize, int *position, void *outbuf, int outcount,
          MPI_Datatype datatype, MPI_Comm comm))
RCOLL_MPI(int, MPI_Unpack_c, (const void *inbuf, MPI_Count insize, MPI_Count *position, void *outbuf,
          MPI_Count outcount, MPI_Datatype datatype, MPI_Comm comm))
RCOLL_MPI(int, MPI_Pack_external_size, (const char *datarep, int incount, MPI_Datatype datatype,
          MPI_Aint *size))
RCOLL_MPI(int, MPI_Pack_external_size_c, (const char *datarep, MPI_Count incount, MPI_Datatype datatype,
          MPI_Count *size))
RCOLL_MPI(int, MPI_Pack_external, (const char *datarep, const void *inbuf, int incount, MPI_Datatype datatype,
          void *outbuf, MPI_Aint outsize, MPI_Aint *position))
RCOLL_MPI(int, MPI_Pack_external_c, (const char *datarep, const void *inbuf, MPI_Count incount,
          MPI_Datatype datatype, void *outbuf, MPI_Count outsize, MPI_Count *position))
RCOLL_MPI(int, MPI_Unpack_external, (const char datarep[], const void *inbuf, MPI_Aint insize,
          MPI_Aint *position, void *outbuf, int outcount, MPI_Datatype datatype))
RCOLL_MPI(int, MPI_Unpack_external_c, (const char datarep[], const void *inbuf, MPI_Count insize,
          MPI_Count *position, void *outbuf, MPI_Count outcount, MPI_Datatype datatype))

/* ---- Groups ---- */

RCOLL_MPI(int, MPI_Group_size, (MPI_Group group, int *size))
RCOLL_MPI(int, MPI_Group_rank, (MPI_Group group, int *rank))
RCOLL_MPI(int, MPI_Group_compare, (MPI_Group group1, MPI_Group group2, int *result))
RCOLL_MPI(int, MPI_Group_translate_ranks, (MPI_Group group1, int n, const int ranks1[], MPI_Group group2,
          int ranks2[]))
RCOLL_MPI(int, MPI_Group_free, (MPI_Group *group))
RCOLL_MPI(int, MPI_Group_union, (MPI_Group group1, MPI_Group group2, MPI_Group *newgroup))
RCOLL_MPI(int, MPI_Group_intersection, (MPI_Group group1, MPI_Group group2, MPI_Group *newgroup))
RCOLL_MPI(int, MPI_Group_difference, (MPI_Group group1, MPI_Group group2, MPI_Group *newgroup))
RCOLL_MPI(int, MPI_Group_incl, (MPI_Group group, int n, const int ranks[], MPI_Group *newgroup))
RCOLL_MPI(int, MPI_Group_excl, (MPI_Group group, int n, const int ranks[], MPI_Group *newgroup))
RCOLL_MPI(int, MPI_Group_range_incl, (MPI_Group group, int n, int ranges[][3], MPI_Group *newgroup))
RCOLL_MPI(int, MPI_Group_range_excl, (MPI_Group group, int n, int ranges[][3], MPI_Group *newgroup))

/* ---- Communicators ---- */

RCOLL_MPI(int, MPI_Comm_free, (MPI_Comm *comm))
RCOLL_MPI(int, MPI_Comm_rank, (MPI_Comm comm, int *rank))
RCOLL_MPI(int, MPI_Comm_size, (MPI_Comm comm, int *size))
RCOLL_MPI(int, MPI_Comm_remote_size, (MPI_Comm comm, int *size))
RCOLL_MPI(int, MPI_Comm_test_inter, (MPI_Comm comm, int *flag))
RCOLL_MPI(int, MPI_Comm_group, (MPI_Comm comm, MPI_Group *group))
RCOLL_MPI(int, MPI_Comm_remote_group, (MPI_Comm comm, MPI_Group *group))
RCOLL_MPI(int, MPI_Comm_compare, (MPI_Comm comm1, MPI_Comm comm2, int *result))
RCOLL_MPI(int, MPI_Comm_set_name, (MPI_Comm comm, const char *comm_name))
RCOLL_MPI(int, MPI_Comm_get_name, (MPI_Comm comm, char *comm_name, int *resultlen))
RCOLL_MPI(int, MPI_Comm_set_info, (MPI_Comm comm, MPI_Info info))
RCOLL_MPI(int, MPI_Comm_get_info, (MPI_Comm comm, MPI_Info *info_used))
RCOLL_MPI(int, MPI_Comm_get_parent, (MPI_Comm *parent))
RCOLL_MPI(int, MPI_Comm_dup, (MPI_Comm comm, MPI_Comm *newcomm))
RCOLL_MPI(int, MPI_Comm_dup_with_info, (MPI_Comm comm, MPI_Info info, MPI_Comm *newcomm))
RCOLL_MPI(int, MPI_Comm_idup, (MPI_Comm comm, MPI_Comm *newcomm, MPI_Request *request))
RCOLL_MPI(int, MPI_Comm_idup_with_info, (MPI_Comm comm, MPI_Info info, MPI_Comm *newcomm,
          MPI_Request *request))
RCOLL_MPI(int, MPI_Comm_split, (MPI_Comm comm, int color, int key, MPI_Comm *newcomm))
RCOLL_MPI(int, MPI_Comm_split_type, (MPI_Comm comm, int split_type, int key, MPI_Info info,
          MPI_Comm *newcomm))
RCOLL_MPI(int, MPI_Comm_create, (MPI_Comm comm, MPI_Group group, MPI_Comm *newcomm))
RCOLL_MPI(int, MPI_Comm_create_group, (MPI_Comm comm, MPI_Group group, int tag, MPI_Comm *newcomm))
RCOLL_MPI(int, MPI_Comm_create_from_group, (MPI_Group group, const char *stringtag, MPI_Info info,
          MPI_Errhandler errhandler, MPI_Comm *newcomm))
RCOLL_MPI(int, MPI_Intercomm_create, (MPI_Comm local_comm, int local_leader, MPI_Comm peer_comm,
          int remote_leader, int tag, MPI_Comm *newintercomm))
RCOLL_MPI(int, MPI_Intercomm_create_from_groups, (MPI_Group local_group, int local_leader,
          MPI_Group remote_group, int remote_leader, const char *stringtag, MPI_Info info,
          MPI_Errhandler errhandler, MPI_Comm *newintercomm))
RCOLL_MPI(int, MPI_Intercomm_merge, (MPI_Comm intercomm, int high, MPI_Comm *newintracomm))

/* ---- Topologies ---- */

RCOLL_MPI(int, MPI_Cart_map, (MPI_Comm comm, int ndims, const int dims[], const int periods[], int *newrank))
RCOLL_MPI(int, MPI_Cart_create, (MPI_Comm comm_old, int ndims, const int dims[], const int periods[],
          int reorder, MPI_Comm *comm_cart))
RCOLL_MPI(int, MPI_Cart_sub, (MPI_Comm comm, const int remain_dims[], MPI_Comm *newcomm))
RCOLL_MPI(int, MPI_Cartdim_get, (MPI_Comm comm, int *ndims))
RCOLL_MPI(int, MPI_Cart_coords, (MPI_Comm comm, int rank, int maxdims, int coords[]))
RCOLL_MPI(int, MPI_Cart_get, (MPI_Comm comm, int maxdims, int dims[], int periods[], int coords[]))
RCOLL_MPI(int, MPI_Cart_rank, (MPI_Comm comm, const int coords[], int *rank))
RCOLL_MPI(int, MPI_Cart_shift, (MPI_Comm comm, int direction, int disp, int *rank_source, int *rank_dest))
RCOLL_MPI(int, MPI_Dims_create, (int nnodes, int ndims, int dims[]))
RCOLL_MPI(int, MPI_Topo_test, (MPI_Comm comm, int *status))
RCOLL_MPI(int, MPI_Graph_create, (MPI_Comm comm_old, int nnodes, const int index[], const int edges[],
          int reorder, MPI_Comm *comm_graph))
RCOLL_MPI(int, MPI_Graph_map, (MPI_Comm comm, int nnodes, const int index[], const int edges[], int *newrank))
RCOLL_MPI(int, MPI_Graphdims_get, (MPI_Comm comm, int *nnodes, int *nedges))
RCOLL_MPI(int, MPI_Graph_get, (MPI_Comm comm, int maxindex, int maxedges, int index[], int edges[]))
RCOLL_MPI(int, MPI_Graph_neighbors_count, (MPI_Comm comm, int rank, int *nneighbors))
RCOLL_MPI(int, MPI_Graph_neighbors, (MPI_Comm comm, int rank, int maxneighbors, int neighbors[]))
RCOLL_MPI(int, MPI_Dist_graph_create_adjacent, (MPI_Comm comm_old, int indegree, const int sources[],
          const int *sourceweights, int outdegree, const int destinations[], const int *destweights,
          MPI_Info info, int reorder, MPI_Comm *comm_dist_graph))
RCOLL_MPI(int, MPI_Dist_graph_create, (MPI_Comm comm_old, int n, const int sources[], const int degrees[],
          const int destinations[], const int *weights, MPI_Info info, int reorder,
          MPI_Comm *comm_dist_graph))
RCOLL_MPI(int, MPI_Dist_graph_neighbors_count, (MPI_Comm comm, int *indegree, int *outdegree, int *weighted))
RCOLL_MPI(int, MPI_Dist_graph_neighbors, (MPI_Comm comm, int maxindegree, int sources[], int *sourceweights,
          int maxoutdegree, int destinations[], int *destweights))

/* ---- Attributes ---- */

RCOLL_MPI(int, MPI_Comm_create_keyval, (MPI_Comm_copy_attr_function *copy_fn,
          MPI_Comm_delete_attr_function *delete_fn, int *keyval, void *extra_state))
RCOLL_MPI(int, MPI_Comm_free_keyval, (int *keyval))
RCOLL_MPI(int, MPI_Keyval_create, (MPI_Copy_function *copy_fn, MPI_Delete_function *delete_fn, int *keyval,
          void *extra_state))
RCOLL_MPI(int, MPI_Keyval_free, (int *keyval))
RCOLL_MPI(int, MPI_Type_create_keyval, (MPI_Type_copy_attr_function *copy_fn,
          MPI_Type_delete_attr_function *delete_fn, int *keyval, void *extra_state))
RCOLL_MPI(int, MPI_Type_free_keyval, (int *keyval))
RCOLL_MPI(int, MPI_Win_create_keyval, (MPI_Win_copy_attr_function *copy_fn,
          MPI_Win_delete_attr_function *delete_fn, int *keyval, void *extra_state))
RCOLL_MPI(int, MPI_Win_free_keyval, (int *keyval))
RCOLL_MPI(int, MPI_Comm_set_attr, (MPI_Comm comm, int keyval, void *attribute_val))
RCOLL_MPI(int, MPI_Comm_get_attr, (MPI_Comm comm, int keyval, void *attribute_val, int *flag))
RCOLL_MPI(int, MPI_Comm_delete_attr, (MPI_Comm comm, int keyval))
RCOLL_MPI(int, MPI_Attr_put, (MPI_Comm comm, int keyval, void *attribute_val))
RCOLL_MPI(int, MPI_Attr_get, (MPI_Comm comm, int keyval, void *attribute_val, int *flag))
RCOLL_MPI(int, MPI_Attr_delete, (MPI_Comm comm, int keyval))
RCOLL_MPI(int, MPI_Type_set_attr, (MPI_Datatype datatype, int keyval, void *attribute_val))
RCOLL_MPI(int, MPI_Type_get_attr, (MPI_Datatype datatype, int keyval, void *attribute_val, int *flag))
RCOLL_MPI(int, MPI_Type_delete_attr, (MPI_Datatype datatype, int keyval))

/* ---- Info objects ---- */

RCOLL_MPI(int, MPI_Info_create, (MPI_Info *info))
RCOLL_MPI(int, MPI_Info_create_env, (int argc, char *argv[], MPI_Info *info))
RCOLL_MPI(int, MPI_Info_dup, (MPI_Info info, MPI_Info *newinfo))
RCOLL_MPI(int, MPI_Info_free, (MPI_Info *info))
RCOLL_MPI(int, MPI_Info_set, (MPI_Info info, const char *key, const char *value))
RCOLL_MPI(int, MPI_Info_delete, (MPI_Info info, const char *key))
RCOLL_MPI(int, MPI_Info_get_string, (MPI_Info info, const char *key, int *buflen, char *value, int *flag))
RCOLL_MPI(int, MPI_Info_get, (MPI_Info info, const char *key, int valuelen, char *value, int *flag))
RCOLL_MPI(int, MPI_Info_get_valuelen, (MPI_Info info, const char *key, int *valuelen, int *flag))
RCOLL_MPI(int, MPI_Info_get_nkeys, (MPI_Info info, int *nkeys))
RCOLL_MPI(int, MPI_Info_get_nthkey, (MPI_Info info, int n, char *key))

/* ---- Errors ---- */

RCOLL_MPI(int, MPI_Comm_create_errhandler, (MPI_Comm_errhandler_function *function,
          MPI_Errhandler *errhandler))
RCOLL_MPI(int, MPI_File_create_errhandler, (MPI_File_errhandler_function *function,
          MPI_Errhandler *errhandler))
RCOLL_MPI(int, MPI_Win_create_errhandler, (MPI_Win_errhandler_function *function, MPI_Errhandler *errhandler))
RCOLL_MPI(int, MPI_Session_create_errhandler, (MPI_Session_errhandler_function *function,
          MPI_Errhandler *errhandler))
RCOLL_MPI(int, MPI_Errhandler_free, (MPI_Errhandler *errhandler))
RCOLL_MPI(int, MPI_Comm_set_errhandler, (MPI_Comm comm, MPI_Errhandler errhandler))
RCOLL_MPI(int, MPI_Comm_get_errhandler, (MPI_Comm comm, MPI_Errhandler *errhandler))
RCOLL_MPI(int, MPI_Comm_call_errhandler, (MPI_Comm comm, int errorcode))
RCOLL_MPI(int, MPI_Error_class, (int errorcode, int *errorclass))
RCOLL_MPI(int, MPI_Error_string, (int errorcode, char *string, int *resultlen))
RCOLL_MPI(int, MPI_Add_error_class, (int *errorclass))
RCOLL_MPI(int, MPI_Add_error_code, (int errorclass, int *errorcode))
RCOLL_MPI(int, MPI_Add_error_string, (int errorcode, const char *string))
RCOLL_MPI(int, MPI_Remove_error_class, (int errorclass))
RCOLL_MPI(int, MPI_Remove_error_code, (int errorcode))
RCOLL_MPI(int, MPI_Remove_error_string, (int errorcode))

/* ---- Handles as integers ---- */

RCOLL_MPI(int, MPI_Comm_toint, (MPI_Comm handle))
RCOLL_MPI(MPI_Comm, MPI_Comm_fromint, (int number))
RCOLL_MPI(int, MPI_Errhandler_toint, (MPI_Errhandler handle))
RCOLL_MPI(MPI_Errhandler, MPI_Errhandler_fromint, (int number))
RCOLL_MPI(int, MPI_File_toint, (MPI_File handle))
RCOLL_MPI(MPI_File, MPI_File_fromint, (int number))
RCOLL_MPI(int, MPI_Group_toint, (MPI_Group handle))
RCOLL_MPI(MPI_Group, MPI_Group_fromint, (int number))
RCOLL_MPI(int, MPI_Info_toint, (MPI_Info handle))
RCOLL_MPI(MPI_Info, MPI_Info_fromint, (int number))
RCOLL_MPI(int, MPI_Message_toint, (MPI_Message handle))
RCOLL_MPI(MPI_Message, MPI_Message_fromint, (int number))
RCOLL_MPI(int, MPI_Op_toint, (MPI_Op handle))
RCOLL_MPI(MPI_Op, MPI_Op_fromint, (int number))
RCOLL_MPI(int, MPI_Request_toint, (MPI_Request handle))
RCOLL_MPI(MPI_Request, MPI_Request_fromint, (int number))
RCOLL_MPI(int, MPI_Session_toint, (MPI_Session handle))
RCOLL_MPI(MPI_Session, MPI_Session_fromint, (int number))
RCOLL_MPI(int, MPI_Type_toint, (MPI_Datatype handle))
RCOLL_MPI(MPI_Datatype, MPI_Type_fromint, (int number))
RCOLL_MPI(int, MPI_Win_toint, (MPI_Win handle))
RCOLL_MPI(MPI_Win, MPI_Win_fromint, (int number))
