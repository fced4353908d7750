/* The calls that rcoll implements. Read by declarations.h, which defines the macros. */
/* clang-format off */

/* A collective's blocking, non-blocking and persistent forms. */
#define RCOLL_MPI_COLLECTIVE(Blocking, Nonblocking, ...)              \
    RCOLL_MPI_COUNTED(Blocking, __VA_ARGS__)                          \
    RCOLL_MPI_COUNTED(Nonblocking, __VA_ARGS__, MPI_Request *request) \
    RCOLL_MPI_COUNTED(Blocking##_init, __VA_ARGS__, MPI_Info info, MPI_Request *request)

/* ---- Starting, ending and the surroundings ---- */

RCOLL_MPI(Init, int *argc, char ***argv)
RCOLL_MPI(Init_thread, int *argc, char ***argv, int required, int *provided)
RCOLL_MPI(Finalize, void)
RCOLL_MPI(Abort, MPI_Comm comm, int errorcode)
RCOLL_MPI(Initialized, int *flag)
RCOLL_MPI(Finalized, int *flag)
RCOLL_MPI(Query_thread, int *provided)
RCOLL_MPI(Is_thread_main, int *flag)
RCOLL_MPI(Get_version, int *version, int *subversion)
RCOLL_MPI(Get_library_version, char *version, int *resultlen)
RCOLL_MPI(Get_processor_name, char *name, int *resultlen)
RCOLL_MPI(Get_hw_resource_info, MPI_Info *hw_info)
RCOLL_MPI_OF(double, Wtime, void)
RCOLL_MPI_OF(double, Wtick, void)
RCOLL_MPI(Alloc_mem, MPI_Aint size, MPI_Info info, void *baseptr)
RCOLL_MPI(Free_mem, void *base)
RCOLL_MPI(Pcontrol, const int level, ...)
RCOLL_MPI(Abi_get_version, int *abi_major, int *abi_minor)
RCOLL_MPI(Abi_get_info, MPI_Info *info)
RCOLL_MPI(Abi_get_fortran_info, MPI_Info *info)
RCOLL_MPI(Abi_get_fortran_booleans, int logical_size, void *logical_true, void *logical_false, int *is_set)
RCOLL_MPI(Abi_set_fortran_info, MPI_Info info)
RCOLL_MPI(Abi_set_fortran_booleans, int logical_size, void *logical_true, void *logical_false)

/* ---- Messages ---- */

RCOLL_MPI_COUNTED(Send, const void *buf, RCOLL_COUNT count, MPI_Datatype datatype, int dest, int tag,
                  MPI_Comm comm)
RCOLL_MPI_COUNTED(Isend, const void *buf, RCOLL_COUNT count, MPI_Datatype datatype, int dest, int tag,
                  MPI_Comm comm, MPI_Request *request)
RCOLL_MPI_COUNTED(Send_init, const void *buf, RCOLL_COUNT count, MPI_Datatype datatype, int dest, int tag,
                  MPI_Comm comm, MPI_Request *request)
RCOLL_MPI_COUNTED(Rsend, const void *buf, RCOLL_COUNT count, MPI_Datatype datatype, int dest, int tag,
                  MPI_Comm comm)
RCOLL_MPI_COUNTED(Irsend, const void *buf, RCOLL_COUNT count, MPI_Datatype datatype, int dest, int tag,
                  MPI_Comm comm, MPI_Request *request)
RCOLL_MPI_COUNTED(Rsend_init, const void *buf, RCOLL_COUNT count, MPI_Datatype datatype, int dest, int tag,
                  MPI_Comm comm, MPI_Request *request)
RCOLL_MPI_COUNTED(Ssend, const void *buf, RCOLL_COUNT count, MPI_Datatype datatype, int dest, int tag,
                  MPI_Comm comm)
RCOLL_MPI_COUNTED(Issend, const void *buf, RCOLL_COUNT count, MPI_Datatype datatype, int dest, int tag,
                  MPI_Comm comm, MPI_Request *request)
RCOLL_MPI_COUNTED(Ssend_init, const void *buf, RCOLL_COUNT count, MPI_Datatype datatype, int dest, int tag,
                  MPI_Comm comm, MPI_Request *request)
RCOLL_MPI_COUNTED(Bsend, const void *buf, RCOLL_COUNT count, MPI_Datatype datatype, int dest, int tag,
                  MPI_Comm comm)
RCOLL_MPI_COUNTED(Ibsend, const void *buf, RCOLL_COUNT count, MPI_Datatype datatype, int dest, int tag,
                  MPI_Comm comm, MPI_Request *request)
RCOLL_MPI_COUNTED(Bsend_init, const void *buf, RCOLL_COUNT count, MPI_Datatype datatype, int dest, int tag,
                  MPI_Comm comm, MPI_Request *request)
RCOLL_MPI_COUNTED(Recv, void *buf, RCOLL_COUNT count, MPI_Datatype datatype, int source, int tag,
                  MPI_Comm comm, MPI_Status *status)
RCOLL_MPI_COUNTED(Irecv, void *buf, RCOLL_COUNT count, MPI_Datatype datatype, int source, int tag,
                  MPI_Comm comm, MPI_Request *request)
RCOLL_MPI_COUNTED(Recv_init, void *buf, RCOLL_COUNT count, MPI_Datatype datatype, int source, int tag,
                  MPI_Comm comm, MPI_Request *request)
RCOLL_MPI_COUNTED(Sendrecv, const void *sendbuf, RCOLL_COUNT sendcount, MPI_Datatype sendtype, int dest,
                  int sendtag, void *recvbuf, RCOLL_COUNT recvcount, MPI_Datatype recvtype, int source,
                  int recvtag, MPI_Comm comm, MPI_Status *status)
RCOLL_MPI_COUNTED(Isendrecv, const void *sendbuf, RCOLL_COUNT sendcount, MPI_Datatype sendtype, int dest,
                  int sendtag, void *recvbuf, RCOLL_COUNT recvcount, MPI_Datatype recvtype, int source,
                  int recvtag, MPI_Comm comm, MPI_Request *request)
RCOLL_MPI_COUNTED(Sendrecv_replace, void *buf, RCOLL_COUNT count, MPI_Datatype datatype, int dest,
                  int sendtag, int source, int recvtag, MPI_Comm comm, MPI_Status *status)
RCOLL_MPI_COUNTED(Isendrecv_replace, void *buf, RCOLL_COUNT count, MPI_Datatype datatype, int dest,
                  int sendtag, int source, int recvtag, MPI_Comm comm, MPI_Request *request)
RCOLL_MPI_COUNTED(Mrecv, void *buf, RCOLL_COUNT count, MPI_Datatype datatype, MPI_Message *message,
                  MPI_Status *status)
RCOLL_MPI_COUNTED(Imrecv, void *buf, RCOLL_COUNT count, MPI_Datatype datatype, MPI_Message *message,
                  MPI_Request *request)
RCOLL_MPI_COUNTED(Buffer_attach, void *buffer, RCOLL_COUNT size)
RCOLL_MPI_COUNTED(Buffer_detach, void *buffer_addr, RCOLL_COUNT *size)
RCOLL_MPI_COUNTED(Comm_attach_buffer, MPI_Comm comm, void *buffer, RCOLL_COUNT size)
RCOLL_MPI_COUNTED(Comm_detach_buffer, MPI_Comm comm, void *buffer_addr, RCOLL_COUNT *size)
RCOLL_MPI(Probe, int source, int tag, MPI_Comm comm, MPI_Status *status)
RCOLL_MPI(Iprobe, int source, int tag, MPI_Comm comm, int *flag, MPI_Status *status)
RCOLL_MPI(Mprobe, int source, int tag, MPI_Comm comm, MPI_Message *message, MPI_Status *status)
RCOLL_MPI(Improbe, int source, int tag, MPI_Comm comm, int *flag, MPI_Message *message, MPI_Status *status)
RCOLL_MPI(Buffer_flush, void)
RCOLL_MPI(Comm_flush_buffer, MPI_Comm comm)
RCOLL_MPI(Buffer_iflush, MPI_Request *request)
RCOLL_MPI(Comm_iflush_buffer, MPI_Comm comm, MPI_Request *request)

/* ---- Requests and statuses ---- */

RCOLL_MPI(Start, MPI_Request *request)
RCOLL_MPI(Startall, int count, MPI_Request array_of_requests[])
RCOLL_MPI(Cancel, MPI_Request *request)
RCOLL_MPI(Request_free, MPI_Request *request)
RCOLL_MPI(Wait, MPI_Request *request, MPI_Status *status)
RCOLL_MPI(Test, MPI_Request *request, int *flag, MPI_Status *status)
RCOLL_MPI(Request_get_status, MPI_Request request, int *flag, MPI_Status *status)
RCOLL_MPI(Waitany, int count, MPI_Request requests[], int *index, MPI_Status *status)
RCOLL_MPI(Testany, int count, MPI_Request requests[], int *index, int *flag, MPI_Status *status)
RCOLL_MPI(Request_get_status_any, int count, const MPI_Request requests[], int *index, int *flag,
          MPI_Status *status)
RCOLL_MPI(Waitsome, int incount, MPI_Request requests[], int *outcount, int indices[], MPI_Status *statuses)
RCOLL_MPI(Testsome, int incount, MPI_Request requests[], int *outcount, int indices[], MPI_Status *statuses)
RCOLL_MPI(Request_get_status_some, int incount, const MPI_Request requests[], int *outcount, int indices[],
          MPI_Status *statuses)
RCOLL_MPI(Waitall, int count, MPI_Request requests[], MPI_Status *statuses)
RCOLL_MPI(Testall, int count, MPI_Request requests[], int *flag, MPI_Status *statuses)
RCOLL_MPI(Request_get_status_all, int count, const MPI_Request requests[], int *flag, MPI_Status *statuses)
RCOLL_MPI(Status_get_source, const MPI_Status *status, int *value)
RCOLL_MPI(Status_set_source, MPI_Status *status, int value)
RCOLL_MPI(Status_get_tag, const MPI_Status *status, int *value)
RCOLL_MPI(Status_set_tag, MPI_Status *status, int value)
RCOLL_MPI(Status_get_error, const MPI_Status *status, int *value)
RCOLL_MPI(Status_set_error, MPI_Status *status, int value)
RCOLL_MPI(Test_cancelled, const MPI_Status *status, int *flag)
RCOLL_MPI(Status_set_cancelled, MPI_Status *status, int flag)

/* ---- Collectives ---- */

RCOLL_MPI(Barrier, MPI_Comm comm)
RCOLL_MPI(Ibarrier, MPI_Comm comm, MPI_Request *request)
RCOLL_MPI(Barrier_init, MPI_Comm comm, MPI_Info info, MPI_Request *request)
RCOLL_MPI_COLLECTIVE(Bcast, Ibcast, void *buffer, RCOLL_COUNT count, MPI_Datatype datatype, int root,
                     MPI_Comm comm)
RCOLL_MPI_COLLECTIVE(Gather, Igather, const void *sendbuf, RCOLL_COUNT sendcount, MPI_Datatype sendtype,
                     void *recvbuf, RCOLL_COUNT recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm)
RCOLL_MPI_COLLECTIVE(Allgather, Iallgather, const void *sendbuf, RCOLL_COUNT sendcount, MPI_Datatype sendtype,
                     void *recvbuf, RCOLL_COUNT recvcount, MPI_Datatype recvtype, MPI_Comm comm)
RCOLL_MPI_COLLECTIVE(Alltoall, Ialltoall, const void *sendbuf, RCOLL_COUNT sendcount, MPI_Datatype sendtype,
                     void *recvbuf, RCOLL_COUNT recvcount, MPI_Datatype recvtype, MPI_Comm comm)
RCOLL_MPI_COLLECTIVE(Scatter, Iscatter, const void *sendbuf, RCOLL_COUNT sendcount, MPI_Datatype sendtype,
                     void *recvbuf, RCOLL_COUNT recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm)
RCOLL_MPI_COLLECTIVE(Gatherv, Igatherv, const void *sendbuf, RCOLL_COUNT sendcount, MPI_Datatype sendtype,
                     void *recvbuf, const RCOLL_COUNT recvcounts[], const RCOLL_DISPL displs[],
                     MPI_Datatype recvtype, int root, MPI_Comm comm)
RCOLL_MPI_COLLECTIVE(Allgatherv, Iallgatherv, const void *sendbuf, RCOLL_COUNT sendcount,
                     MPI_Datatype sendtype, void *recvbuf, const RCOLL_COUNT recvcounts[],
                     const RCOLL_DISPL displs[], MPI_Datatype recvtype, MPI_Comm comm)
RCOLL_MPI_COLLECTIVE(Scatterv, Iscatterv, const void *sendbuf, const RCOLL_COUNT sendcounts[],
                     const RCOLL_DISPL displs[], MPI_Datatype sendtype, void *recvbuf, RCOLL_COUNT recvcount,
                     MPI_Datatype recvtype, int root, MPI_Comm comm)
RCOLL_MPI_COLLECTIVE(Alltoallv, Ialltoallv, const void *sendbuf, const RCOLL_COUNT sendcounts[],
                     const RCOLL_DISPL sdispls[], MPI_Datatype sendtype, void *recvbuf,
                     const RCOLL_COUNT recvcounts[], const RCOLL_DISPL rdispls[], MPI_Datatype recvtype,
                     MPI_Comm comm)
RCOLL_MPI_COLLECTIVE(Alltoallw, Ialltoallw, const void *sendbuf, const RCOLL_COUNT sendcounts[],
                     const RCOLL_DISPL sdispls[], const MPI_Datatype sendtypes[], void *recvbuf,
                     const RCOLL_COUNT recvcounts[], const RCOLL_DISPL rdispls[],
                     const MPI_Datatype recvtypes[], MPI_Comm comm)
RCOLL_MPI_COLLECTIVE(Neighbor_allgather, Ineighbor_allgather, const void *sendbuf, RCOLL_COUNT sendcount,
                     MPI_Datatype sendtype, void *recvbuf, RCOLL_COUNT recvcount, MPI_Datatype recvtype,
                     MPI_Comm comm)
RCOLL_MPI_COLLECTIVE(Neighbor_allgatherv, Ineighbor_allgatherv, const void *sendbuf, RCOLL_COUNT sendcount,
                     MPI_Datatype sendtype, void *recvbuf, const RCOLL_COUNT recvcounts[],
                     const RCOLL_DISPL displs[], MPI_Datatype recvtype, MPI_Comm comm)
RCOLL_MPI_COLLECTIVE(Neighbor_alltoall, Ineighbor_alltoall, const void *sendbuf, RCOLL_COUNT sendcount,
                     MPI_Datatype sendtype, void *recvbuf, RCOLL_COUNT recvcount, MPI_Datatype recvtype,
                     MPI_Comm comm)
RCOLL_MPI_COLLECTIVE(Neighbor_alltoallv, Ineighbor_alltoallv, const void *sendbuf,
                     const RCOLL_COUNT sendcounts[], const RCOLL_DISPL sdispls[], MPI_Datatype sendtype,
                     void *recvbuf, const RCOLL_COUNT recvcounts[], const RCOLL_DISPL rdispls[],
                     MPI_Datatype recvtype, MPI_Comm comm)
RCOLL_MPI_COLLECTIVE(Neighbor_alltoallw, Ineighbor_alltoallw, const void *sendbuf,
                     const RCOLL_COUNT sendcounts[], const MPI_Aint sdispls[], const MPI_Datatype sendtypes[],
                     void *recvbuf, const RCOLL_COUNT recvcounts[], const MPI_Aint rdispls[],
                     const MPI_Datatype recvtypes[], MPI_Comm comm)
RCOLL_MPI_COLLECTIVE(Allreduce, Iallreduce, const void *sendbuf, void *recvbuf, RCOLL_COUNT count,
                     MPI_Datatype datatype, MPI_Op op, MPI_Comm comm)
RCOLL_MPI_COLLECTIVE(Reduce, Ireduce, const void *sendbuf, void *recvbuf, RCOLL_COUNT count,
                     MPI_Datatype datatype, MPI_Op op, int root, MPI_Comm comm)
RCOLL_MPI_COLLECTIVE(Scan, Iscan, const void *sendbuf, void *recvbuf, RCOLL_COUNT count,
                     MPI_Datatype datatype, MPI_Op op, MPI_Comm comm)
RCOLL_MPI_COLLECTIVE(Exscan, Iexscan, const void *sendbuf, void *recvbuf, RCOLL_COUNT count,
                     MPI_Datatype datatype, MPI_Op op, MPI_Comm comm)
RCOLL_MPI_COLLECTIVE(Reduce_scatter_block, Ireduce_scatter_block, const void *sendbuf, void *recvbuf,
                     RCOLL_COUNT recvcount, MPI_Datatype datatype, MPI_Op op, MPI_Comm comm)
RCOLL_MPI_COLLECTIVE(Reduce_scatter, Ireduce_scatter, const void *sendbuf, void *recvbuf,
                     const RCOLL_COUNT recvcounts[], MPI_Datatype datatype, MPI_Op op, MPI_Comm comm)
RCOLL_MPI_COUNTED(Reduce_local, const void *inbuf, void *inoutbuf, RCOLL_COUNT count, MPI_Datatype datatype,
                  MPI_Op op)
RCOLL_MPI(Op_create, MPI_User_function *user_fn, int commute, MPI_Op *op)
RCOLL_MPI(Op_create_c, MPI_User_function_c *user_fn, int commute, MPI_Op *op)
RCOLL_MPI(Op_commutative, MPI_Op op, int *commute)
RCOLL_MPI(Op_free, MPI_Op *op)

/* ---- Datatypes ---- */

RCOLL_MPI_COUNTED(Type_contiguous, RCOLL_COUNT count, MPI_Datatype oldtype, MPI_Datatype *newtype)
RCOLL_MPI_COUNTED(Type_create_resized, MPI_Datatype oldtype, RCOLL_BYTES lb, RCOLL_BYTES extent,
                  MPI_Datatype *newtype)
RCOLL_MPI_COUNTED(Type_vector, RCOLL_COUNT count, RCOLL_COUNT blocklength, RCOLL_COUNT stride,
                  MPI_Datatype oldtype, MPI_Datatype *newtype)
RCOLL_MPI_COUNTED(Type_create_hvector, RCOLL_COUNT count, RCOLL_COUNT blocklength, RCOLL_BYTES stride,
                  MPI_Datatype oldtype, MPI_Datatype *newtype)
RCOLL_MPI_COUNTED(Type_indexed, RCOLL_COUNT count, const RCOLL_COUNT blocklengths[],
                  const RCOLL_COUNT displacements[], MPI_Datatype oldtype, MPI_Datatype *newtype)
RCOLL_MPI_COUNTED(Type_create_hindexed, RCOLL_COUNT count, const RCOLL_COUNT blocklengths[],
                  const RCOLL_BYTES displacements[], MPI_Datatype oldtype, MPI_Datatype *newtype)
RCOLL_MPI_COUNTED(Type_create_indexed_block, RCOLL_COUNT count, RCOLL_COUNT blocklength,
                  const RCOLL_COUNT displacements[], MPI_Datatype oldtype, MPI_Datatype *newtype)
RCOLL_MPI_COUNTED(Type_create_hindexed_block, RCOLL_COUNT count, RCOLL_COUNT blocklength,
                  const RCOLL_BYTES displacements[], MPI_Datatype oldtype, MPI_Datatype *newtype)
RCOLL_MPI_COUNTED(Type_create_struct, RCOLL_COUNT count, const RCOLL_COUNT blocklengths[],
                  const RCOLL_BYTES displacements[], const MPI_Datatype types[], MPI_Datatype *newtype)
RCOLL_MPI_COUNTED(Type_create_subarray, int ndims, const RCOLL_COUNT sizes[], const RCOLL_COUNT subsizes[],
                  const RCOLL_COUNT starts[], int order, MPI_Datatype oldtype, MPI_Datatype *newtype)
RCOLL_MPI_COUNTED(Type_create_darray, int size, int rank, int ndims, const RCOLL_COUNT gsizes[],
                  const int distribs[], const int dargs[], const int psizes[], int order,
                  MPI_Datatype oldtype, MPI_Datatype *newtype)
RCOLL_MPI(Type_commit, MPI_Datatype *datatype)
RCOLL_MPI(Type_free, MPI_Datatype *datatype)
RCOLL_MPI(Type_dup, MPI_Datatype oldtype, MPI_Datatype *newtype)
RCOLL_MPI(Type_set_name, MPI_Datatype datatype, const char *type_name)
RCOLL_MPI(Type_get_name, MPI_Datatype datatype, char *type_name, int *resultlen)
RCOLL_MPI(Get_address, const void *location, MPI_Aint *address)
RCOLL_MPI_OF(MPI_Aint, Aint_add, MPI_Aint base, MPI_Aint disp)
RCOLL_MPI_OF(MPI_Aint, Aint_diff, MPI_Aint addr1, MPI_Aint addr2)
RCOLL_MPI(Type_get_value_index, MPI_Datatype value_type, MPI_Datatype index_type, MPI_Datatype *pair_type)
RCOLL_MPI(Type_match_size, int typeclass, int size, MPI_Datatype *datatype)
RCOLL_MPI(Type_create_f90_integer, int r, MPI_Datatype *newtype)
RCOLL_MPI(Type_create_f90_real, int p, int r, MPI_Datatype *newtype)
RCOLL_MPI(Type_create_f90_complex, int p, int r, MPI_Datatype *newtype)
RCOLL_MPI_COUNTED(Type_size, MPI_Datatype datatype, RCOLL_COUNT *size)
RCOLL_MPI(Type_size_x, MPI_Datatype datatype, MPI_Count *size)
RCOLL_MPI_COUNTED(Type_get_extent, MPI_Datatype datatype, RCOLL_BYTES *lb, RCOLL_BYTES *extent)
RCOLL_MPI(Type_get_extent_x, MPI_Datatype datatype, MPI_Count *lb, MPI_Count *extent)
RCOLL_MPI_COUNTED(Type_get_true_extent, MPI_Datatype datatype, RCOLL_BYTES *lb, RCOLL_BYTES *extent)
RCOLL_MPI(Type_get_true_extent_x, MPI_Datatype datatype, MPI_Count *lb, MPI_Count *extent)
RCOLL_MPI_COUNTED(Get_elements, const MPI_Status *status, MPI_Datatype datatype, RCOLL_COUNT *count)
RCOLL_MPI(Get_elements_x, const MPI_Status *status, MPI_Datatype datatype, MPI_Count *count)
RCOLL_MPI_COUNTED(Status_set_elements, MPI_Status *status, MPI_Datatype datatype, RCOLL_COUNT count)
RCOLL_MPI(Status_set_elements_x, MPI_Status *status, MPI_Datatype datatype, MPI_Count count)
RCOLL_MPI_COUNTED(Get_count, const MPI_Status *status, MPI_Datatype datatype, RCOLL_COUNT *count)
RCOLL_MPI(Type_get_envelope, MPI_Datatype datatype, int *num_integers, int *num_addresses, int *num_datatypes,
          int *combiner)
RCOLL_MPI(Type_get_envelope_c, MPI_Datatype datatype, MPI_Count *num_integers, MPI_Count *num_addresses,
          MPI_Count *num_large_counts, MPI_Count *num_datatypes, int *combiner)
RCOLL_MPI(Type_get_contents, MPI_Datatype datatype, int max_integers, int max_addresses, int max_datatypes,
          int integers[], MPI_Aint addresses[], MPI_Datatype datatypes[])
RCOLL_MPI(Type_get_contents_c, MPI_Datatype datatype, MPI_Count max_integers, MPI_Count max_addresses,
          MPI_Count max_large_counts, MPI_Count max_datatypes, int integers[], MPI_Aint addresses[],
          MPI_Count large_counts[], MPI_Datatype datatypes[])
RCOLL_MPI_COUNTED(Pack_size, RCOLL_COUNT incount, MPI_Datatype datatype, MPI_Comm comm, RCOLL_COUNT *size)
RCOLL_MPI_COUNTED(Pack, const void *inbuf, RCOLL_COUNT incount, MPI_Datatype datatype, void *outbuf,
                  RCOLL_COUNT outsize, RCOLL_COUNT *position, MPI_Comm comm)
RCOLL_MPI_COUNTED(Unpack, const void *inbuf, RCOLL_COUNT insize, RCOLL_COUNT *position, void *outbuf,
                  RCOLL_COUNT outcount, MPI_Datatype datatype, MPI_Comm comm)
RCOLL_MPI_COUNTED(Pack_external_size, const char *datarep, RCOLL_COUNT incount, MPI_Datatype datatype,
                  RCOLL_BYTES *size)
RCOLL_MPI_COUNTED(Pack_external, const char *datarep, const void *inbuf, RCOLL_COUNT incount,
                  MPI_Datatype datatype, void *outbuf, RCOLL_BYTES outsize, RCOLL_BYTES *position)
RCOLL_MPI_COUNTED(Unpack_external, const char datarep[], const void *inbuf, RCOLL_BYTES insize,
                  RCOLL_BYTES *position, void *outbuf, RCOLL_COUNT outcount, MPI_Datatype datatype)

/* ---- Groups ---- */

RCOLL_MPI(Group_size, MPI_Group group, int *size)
RCOLL_MPI(Group_rank, MPI_Group group, int *rank)
RCOLL_MPI(Group_compare, MPI_Group group1, MPI_Group group2, int *result)
RCOLL_MPI(Group_translate_ranks, MPI_Group group1, int n, const int ranks1[], MPI_Group group2, int ranks2[])
RCOLL_MPI(Group_free, MPI_Group *group)
RCOLL_MPI(Group_union, MPI_Group group1, MPI_Group group2, MPI_Group *newgroup)
RCOLL_MPI(Group_intersection, MPI_Group group1, MPI_Group group2, MPI_Group *newgroup)
RCOLL_MPI(Group_difference, MPI_Group group1, MPI_Group group2, MPI_Group *newgroup)
RCOLL_MPI(Group_incl, MPI_Group group, int n, const int ranks[], MPI_Group *newgroup)
RCOLL_MPI(Group_excl, MPI_Group group, int n, const int ranks[], MPI_Group *newgroup)
RCOLL_MPI(Group_range_incl, MPI_Group group, int n, int ranges[][3], MPI_Group *newgroup)
RCOLL_MPI(Group_range_excl, MPI_Group group, int n, int ranges[][3], MPI_Group *newgroup)

/* ---- Communicators ---- */

RCOLL_MPI(Comm_free, MPI_Comm *comm)
RCOLL_MPI(Comm_rank, MPI_Comm comm, int *rank)
RCOLL_MPI(Comm_size, MPI_Comm comm, int *size)
RCOLL_MPI(Comm_remote_size, MPI_Comm comm, int *size)
RCOLL_MPI(Comm_test_inter, MPI_Comm comm, int *flag)
RCOLL_MPI(Comm_group, MPI_Comm comm, MPI_Group *group)
RCOLL_MPI(Comm_remote_group, MPI_Comm comm, MPI_Group *group)
RCOLL_MPI(Comm_compare, MPI_Comm comm1, MPI_Comm comm2, int *result)
RCOLL_MPI(Comm_set_name, MPI_Comm comm, const char *comm_name)
RCOLL_MPI(Comm_get_name, MPI_Comm comm, char *comm_name, int *resultlen)
RCOLL_MPI(Comm_set_info, MPI_Comm comm, MPI_Info info)
RCOLL_MPI(Comm_get_info, MPI_Comm comm, MPI_Info *info_used)
RCOLL_MPI(Comm_get_parent, MPI_Comm *parent)
RCOLL_MPI(Comm_dup, MPI_Comm comm, MPI_Comm *newcomm)
RCOLL_MPI(Comm_dup_with_info, MPI_Comm comm, MPI_Info info, MPI_Comm *newcomm)
RCOLL_MPI(Comm_idup, MPI_Comm comm, MPI_Comm *newcomm, MPI_Request *request)
RCOLL_MPI(Comm_idup_with_info, MPI_Comm comm, MPI_Info info, MPI_Comm *newcomm, MPI_Request *request)
RCOLL_MPI(Comm_split, MPI_Comm comm, int color, int key, MPI_Comm *newcomm)
RCOLL_MPI(Comm_split_type, MPI_Comm comm, int split_type, int key, MPI_Info info, MPI_Comm *newcomm)
RCOLL_MPI(Comm_create, MPI_Comm comm, MPI_Group group, MPI_Comm *newcomm)
RCOLL_MPI(Comm_create_group, MPI_Comm comm, MPI_Group group, int tag, MPI_Comm *newcomm)
RCOLL_MPI(Comm_create_from_group, MPI_Group group, const char *stringtag, MPI_Info info,
          MPI_Errhandler errhandler, MPI_Comm *newcomm)
RCOLL_MPI(Intercomm_create, MPI_Comm local_comm, int local_leader, MPI_Comm peer_comm, int remote_leader,
          int tag, MPI_Comm *newintercomm)
RCOLL_MPI(Intercomm_create_from_groups, MPI_Group local_group, int local_leader, MPI_Group remote_group,
          int remote_leader, const char *stringtag, MPI_Info info, MPI_Errhandler errhandler,
          MPI_Comm *newintercomm)
RCOLL_MPI(Intercomm_merge, MPI_Comm intercomm, int high, MPI_Comm *newintracomm)

/* ---- Topologies ---- */

RCOLL_MPI(Cart_map, MPI_Comm comm, int ndims, const int dims[], const int periods[], int *newrank)
RCOLL_MPI(Cart_create, MPI_Comm comm_old, int ndims, const int dims[], const int periods[], int reorder,
          MPI_Comm *comm_cart)
RCOLL_MPI(Cart_sub, MPI_Comm comm, const int remain_dims[], MPI_Comm *newcomm)
RCOLL_MPI(Cartdim_get, MPI_Comm comm, int *ndims)
RCOLL_MPI(Cart_coords, MPI_Comm comm, int rank, int maxdims, int coords[])
RCOLL_MPI(Cart_get, MPI_Comm comm, int maxdims, int dims[], int periods[], int coords[])
RCOLL_MPI(Cart_rank, MPI_Comm comm, const int coords[], int *rank)
RCOLL_MPI(Cart_shift, MPI_Comm comm, int direction, int disp, int *rank_source, int *rank_dest)
RCOLL_MPI(Dims_create, int nnodes, int ndims, int dims[])
RCOLL_MPI(Topo_test, MPI_Comm comm, int *status)
RCOLL_MPI(Graph_create, MPI_Comm comm_old, int nnodes, const int index[], const int edges[], int reorder,
          MPI_Comm *comm_graph)
RCOLL_MPI(Graph_map, MPI_Comm comm, int nnodes, const int index[], const int edges[], int *newrank)
RCOLL_MPI(Graphdims_get, MPI_Comm comm, int *nnodes, int *nedges)
RCOLL_MPI(Graph_get, MPI_Comm comm, int maxindex, int maxedges, int index[], int edges[])
RCOLL_MPI(Graph_neighbors_count, MPI_Comm comm, int rank, int *nneighbors)
RCOLL_MPI(Graph_neighbors, MPI_Comm comm, int rank, int maxneighbors, int neighbors[])
RCOLL_MPI(Dist_graph_create_adjacent, MPI_Comm comm_old, int indegree, const int sources[],
          const int *sourceweights, int outdegree, const int destinations[], const int *destweights,
          MPI_Info info, int reorder, MPI_Comm *comm_dist_graph)
RCOLL_MPI(Dist_graph_create, MPI_Comm comm_old, int n, const int sources[], const int degrees[],
          const int destinations[], const int *weights, MPI_Info info, int reorder, MPI_Comm *comm_dist_graph)
RCOLL_MPI(Dist_graph_neighbors_count, MPI_Comm comm, int *indegree, int *outdegree, int *weighted)
RCOLL_MPI(Dist_graph_neighbors, MPI_Comm comm, int maxindegree, int sources[], int *sourceweights,
          int maxoutdegree, int destinations[], int *destweights)

/* ---- Attributes ---- */

RCOLL_MPI(Comm_create_keyval, MPI_Comm_copy_attr_function *copy_fn, MPI_Comm_delete_attr_function *delete_fn,
          int *keyval, void *extra_state)
RCOLL_MPI(Comm_free_keyval, int *keyval)
RCOLL_MPI(Keyval_create, MPI_Copy_function *copy_fn, MPI_Delete_function *delete_fn, int *keyval,
          void *extra_state)
RCOLL_MPI(Keyval_free, int *keyval)
RCOLL_MPI(Type_create_keyval, MPI_Type_copy_attr_function *copy_fn, MPI_Type_delete_attr_function *delete_fn,
          int *keyval, void *extra_state)
RCOLL_MPI(Type_free_keyval, int *keyval)
RCOLL_MPI(Win_create_keyval, MPI_Win_copy_attr_function *copy_fn, MPI_Win_delete_attr_function *delete_fn,
          int *keyval, void *extra_state)
RCOLL_MPI(Win_free_keyval, int *keyval)
RCOLL_MPI(Comm_set_attr, MPI_Comm owner, int keyval, void *attribute_val)
RCOLL_MPI(Comm_get_attr, MPI_Comm owner, int keyval, void *attribute_val, int *flag)
RCOLL_MPI(Comm_delete_attr, MPI_Comm owner, int keyval)
RCOLL_MPI(Attr_put, MPI_Comm owner, int keyval, void *attribute_val)
RCOLL_MPI(Attr_get, MPI_Comm owner, int keyval, void *attribute_val, int *flag)
RCOLL_MPI(Attr_delete, MPI_Comm owner, int keyval)
RCOLL_MPI(Type_set_attr, MPI_Datatype owner, int keyval, void *attribute_val)
RCOLL_MPI(Type_get_attr, MPI_Datatype owner, int keyval, void *attribute_val, int *flag)
RCOLL_MPI(Type_delete_attr, MPI_Datatype owner, int keyval)

/* ---- Info objects ---- */

RCOLL_MPI(Info_create, MPI_Info *info)
RCOLL_MPI(Info_create_env, int argc, char *argv[], MPI_Info *info)
RCOLL_MPI(Info_dup, MPI_Info info, MPI_Info *newinfo)
RCOLL_MPI(Info_free, MPI_Info *info)
RCOLL_MPI(Info_set, MPI_Info info, const char *key, const char *value)
RCOLL_MPI(Info_delete, MPI_Info info, const char *key)
RCOLL_MPI(Info_get_string, MPI_Info info, const char *key, int *buflen, char *value, int *flag)
RCOLL_MPI(Info_get, MPI_Info info, const char *key, int valuelen, char *value, int *flag)
RCOLL_MPI(Info_get_valuelen, MPI_Info info, const char *key, int *valuelen, int *flag)
RCOLL_MPI(Info_get_nkeys, MPI_Info info, int *nkeys)
RCOLL_MPI(Info_get_nthkey, MPI_Info info, int n, char *key)

/* ---- Errors ---- */

RCOLL_MPI(Comm_create_errhandler, MPI_Comm_errhandler_function *function, MPI_Errhandler *errhandler)
RCOLL_MPI(File_create_errhandler, MPI_File_errhandler_function *function, MPI_Errhandler *errhandler)
RCOLL_MPI(Win_create_errhandler, MPI_Win_errhandler_function *function, MPI_Errhandler *errhandler)
RCOLL_MPI(Session_create_errhandler, MPI_Session_errhandler_function *function, MPI_Errhandler *errhandler)
RCOLL_MPI(Errhandler_free, MPI_Errhandler *errhandler)
RCOLL_MPI(Comm_set_errhandler, MPI_Comm comm, MPI_Errhandler errhandler)
RCOLL_MPI(Comm_get_errhandler, MPI_Comm comm, MPI_Errhandler *errhandler)
RCOLL_MPI(Comm_call_errhandler, MPI_Comm comm, int errorcode)
RCOLL_MPI(Error_class, int errorcode, int *errorclass)
RCOLL_MPI(Error_string, int errorcode, char *string, int *resultlen)
RCOLL_MPI(Add_error_class, int *errorclass)
RCOLL_MPI(Add_error_code, int errorclass, int *errorcode)
RCOLL_MPI(Add_error_string, int errorcode, const char *string)
RCOLL_MPI(Remove_error_class, int errorclass)
RCOLL_MPI(Remove_error_code, int errorcode)
RCOLL_MPI(Remove_error_string, int errorcode)

/* ---- Handles as integers ---- */

RCOLL_MPI(Comm_toint, MPI_Comm handle)
RCOLL_MPI_OF(MPI_Comm, Comm_fromint, int number)
RCOLL_MPI(Errhandler_toint, MPI_Errhandler handle)
RCOLL_MPI_OF(MPI_Errhandler, Errhandler_fromint, int number)
RCOLL_MPI(File_toint, MPI_File handle)
RCOLL_MPI_OF(MPI_File, File_fromint, int number)
RCOLL_MPI(Group_toint, MPI_Group handle)
RCOLL_MPI_OF(MPI_Group, Group_fromint, int number)
RCOLL_MPI(Info_toint, MPI_Info handle)
RCOLL_MPI_OF(MPI_Info, Info_fromint, int number)
RCOLL_MPI(Message_toint, MPI_Message handle)
RCOLL_MPI_OF(MPI_Message, Message_fromint, int number)
RCOLL_MPI(Op_toint, MPI_Op handle)
RCOLL_MPI_OF(MPI_Op, Op_fromint, int number)
RCOLL_MPI(Request_toint, MPI_Request handle)
RCOLL_MPI_OF(MPI_Request, Request_fromint, int number)
RCOLL_MPI(Session_toint, MPI_Session handle)
RCOLL_MPI_OF(MPI_Session, Session_fromint, int number)
RCOLL_MPI(Type_toint, MPI_Datatype handle)
RCOLL_MPI_OF(MPI_Datatype, Type_fromint, int number)
RCOLL_MPI(Win_toint, MPI_Win handle)
RCOLL_MPI_OF(MPI_Win, Win_fromint, int number)

#undef RCOLL_MPI_COLLECTIVE
