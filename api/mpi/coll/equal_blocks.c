/* The barrier, and the collectives that move blocks of one length. Ranks must agree on the bytes in a block,
 * whatever types they describe them with. */
#include "api/mpi/coll/buffers.h"

#if !LARGE_COUNTS_BUILD
ENTRY(MPI_Barrier, MPI_Comm comm)
{
    struct collective collective;
    bool valid = set_comm(cleared(&collective), RCOLL_BARRIER, comm);
    return CHECKED(comm, run_blocking(&collective, valid));
}

ENTRY(MPI_Ibarrier, MPI_Comm comm, MPI_Request *request)
{
    struct collective collective;
    bool valid = set_comm(cleared(&collective), RCOLL_BARRIER, comm);
    return CHECKED(comm, rcoll_mpi_collective_start(&collective, valid, request));
}

ENTRY(MPI_Barrier_init, MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
    struct collective collective;
    bool valid = set_comm(cleared(&collective), RCOLL_BARRIER, comm);
    return CHECKED(comm, rcoll_mpi_collective_init(&collective, valid, info, request));
}
#endif

ALWAYS_INLINE bool describe_bcast(struct collective *collective, void *buffer, count_type count,
                                  MPI_Datatype datatype, int root, MPI_Comm comm)
{
    if (!set_comm_and_root(collective, RCOLL_BCAST, root, comm))
        return false;
    return has_no_part(collective) || ADD_BUFFER(OUTPUT, at_root(collective) ? READ : WRITTEN, buffer, count,
                                                 datatype, 1, &collective->call.bytes);
}

COUNTED_ENTRY(MPI_Bcast, MPI_Bcast_c, void *buffer, count_type count, MPI_Datatype datatype, int root,
              MPI_Comm comm)
{
    struct collective collective;
    bool valid = describe_bcast(cleared(&collective), buffer, count, datatype, root, comm);
    return CHECKED(comm, run_blocking(&collective, valid));
}

COUNTED_ENTRY(MPI_Ibcast, MPI_Ibcast_c, void *buffer, count_type count, MPI_Datatype datatype, int root,
              MPI_Comm comm, MPI_Request *request)
{
    struct collective collective;
    bool valid = describe_bcast(cleared(&collective), buffer, count, datatype, root, comm);
    return CHECKED(comm, rcoll_mpi_collective_start(&collective, valid, request));
}

COUNTED_ENTRY(MPI_Bcast_init, MPI_Bcast_init_c, void *buffer, count_type count, MPI_Datatype datatype,
              int root, MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
    struct collective collective;
    bool valid = describe_bcast(cleared(&collective), buffer, count, datatype, root, comm);
    return CHECKED(comm, rcoll_mpi_collective_init(&collective, valid, info, request));
}

/* For an allgather or alltoall on an intercommunicator, whose groups may have blocks of different lengths. */
static bool exchange_between(struct collective *collective, const void *sendbuf, count_type sendcount,
                             MPI_Datatype sendtype, int sent_blocks, void *recvbuf, count_type recvcount,
                             MPI_Datatype recvtype)
{
    int peers = collective->comm->peers;
    stage_if_same(collective, sendbuf, recvbuf);
    if (!ADD_SENDBUF(sent_blocks, &collective->call.bytes) ||
        !ADD_RECVBUF(WRITTEN, peers, &collective->remote_bytes))
        return false;
    return has_gaps(collective) || same_or_apart(collective, (size_t)sent_blocks * collective->call.bytes,
                                                 (size_t)peers * collective->remote_bytes);
}

ALWAYS_INLINE bool gather_equal(struct collective *collective, const void *sendbuf, count_type sendcount,
                                MPI_Datatype sendtype, void *recvbuf, count_type recvcount,
                                MPI_Datatype recvtype)
{
    size_t sent;
    stage_if_same(collective, sendbuf, recvbuf);
    if (!ADD_RECVBUF(output_access(sendbuf), collective->comm->size, &collective->call.bytes))
        return false;
    if (in_place(collective, INPUT, sendbuf))
        return true;
    if (!ADD_SENDBUF(1, &sent) || !check_same_length(sent, collective->call.bytes))
        return false;
    return own_block_in_place_or_apart(collective, INPUT);
}

ALWAYS_INLINE bool describe_gather(struct collective *collective, const void *sendbuf, count_type sendcount,
                                   MPI_Datatype sendtype, void *recvbuf, count_type recvcount,
                                   MPI_Datatype recvtype, int root, MPI_Comm comm)
{
    if (!set_comm_and_root(collective, RCOLL_GATHER, root, comm))
        return false;
    if (!at_root(collective))
        return has_no_part(collective) || ADD_SENDBUF(1, &collective->call.bytes);
    if (collective->comm->inter)
        return ADD_RECVBUF(WRITTEN, collective->comm->peers, &collective->call.bytes);
    return gather_equal(collective, sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype);
}

COUNTED_ENTRY(MPI_Gather, MPI_Gather_c, const void *sendbuf, count_type sendcount, MPI_Datatype sendtype,
              void *recvbuf, count_type recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm)
{
    struct collective collective;
    bool valid = describe_gather(cleared(&collective), sendbuf, sendcount, sendtype, recvbuf, recvcount,
                                 recvtype, root, comm);
    return CHECKED(comm, run_blocking(&collective, valid));
}

COUNTED_ENTRY(MPI_Igather, MPI_Igather_c, const void *sendbuf, count_type sendcount, MPI_Datatype sendtype,
              void *recvbuf, count_type recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm,
              MPI_Request *request)
{
    struct collective collective;
    bool valid = describe_gather(cleared(&collective), sendbuf, sendcount, sendtype, recvbuf, recvcount,
                                 recvtype, root, comm);
    return CHECKED(comm, rcoll_mpi_collective_start(&collective, valid, request));
}

COUNTED_ENTRY(MPI_Gather_init, MPI_Gather_init_c, const void *sendbuf, count_type sendcount,
              MPI_Datatype sendtype, void *recvbuf, count_type recvcount, MPI_Datatype recvtype, int root,
              MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
    struct collective collective;
    bool valid = describe_gather(cleared(&collective), sendbuf, sendcount, sendtype, recvbuf, recvcount,
                                 recvtype, root, comm);
    return CHECKED(comm, rcoll_mpi_collective_init(&collective, valid, info, request));
}

ALWAYS_INLINE bool describe_allgather(struct collective *collective, const void *sendbuf,
                                      count_type sendcount, MPI_Datatype sendtype, void *recvbuf,
                                      count_type recvcount, MPI_Datatype recvtype, MPI_Comm comm)
{
    if (!set_comm(collective, RCOLL_ALLGATHER, comm))
        return false;
    if (collective->comm->inter)
        return exchange_between(collective, sendbuf, sendcount, sendtype, 1, recvbuf, recvcount, recvtype);
    return gather_equal(collective, sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype);
}

COUNTED_ENTRY(MPI_Allgather, MPI_Allgather_c, const void *sendbuf, count_type sendcount,
              MPI_Datatype sendtype, void *recvbuf, count_type recvcount, MPI_Datatype recvtype,
              MPI_Comm comm)
{
    struct collective collective;
    bool valid = describe_allgather(cleared(&collective), sendbuf, sendcount, sendtype, recvbuf, recvcount,
                                    recvtype, comm);
    return CHECKED(comm, run_blocking(&collective, valid));
}

COUNTED_ENTRY(MPI_Iallgather, MPI_Iallgather_c, const void *sendbuf, count_type sendcount,
              MPI_Datatype sendtype, void *recvbuf, count_type recvcount, MPI_Datatype recvtype,
              MPI_Comm comm, MPI_Request *request)
{
    struct collective collective;
    bool valid = describe_allgather(cleared(&collective), sendbuf, sendcount, sendtype, recvbuf, recvcount,
                                    recvtype, comm);
    return CHECKED(comm, rcoll_mpi_collective_start(&collective, valid, request));
}

COUNTED_ENTRY(MPI_Allgather_init, MPI_Allgather_init_c, const void *sendbuf, count_type sendcount,
              MPI_Datatype sendtype, void *recvbuf, count_type recvcount, MPI_Datatype recvtype,
              MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
    struct collective collective;
    bool valid = describe_allgather(cleared(&collective), sendbuf, sendcount, sendtype, recvbuf, recvcount,
                                    recvtype, comm);
    return CHECKED(comm, rcoll_mpi_collective_init(&collective, valid, info, request));
}

ALWAYS_INLINE bool describe_alltoall(struct collective *collective, const void *sendbuf, count_type sendcount,
                                     MPI_Datatype sendtype, void *recvbuf, count_type recvcount,
                                     MPI_Datatype recvtype, MPI_Comm comm)
{
    if (!set_comm(collective, RCOLL_ALLTOALL, comm))
        return false;
    int size = collective->comm->peers;
    if (collective->comm->inter)
        return exchange_between(collective, sendbuf, sendcount, sendtype, size, recvbuf, recvcount, recvtype);
    size_t sent;
    stage_if_same(collective, sendbuf, recvbuf);
    if (!ADD_RECVBUF(output_access(sendbuf), size, &collective->call.bytes))
        return false;
    if (in_place(collective, INPUT, sendbuf))
        return true;
    if (!ADD_SENDBUF(size, &sent) || !check_same_length(sent, collective->call.bytes))
        return false;
    if (!has_gaps(collective))
        return same_or_apart(collective, (size_t)size * sent, (size_t)size * sent);
    return true;
}

COUNTED_ENTRY(MPI_Alltoall, MPI_Alltoall_c, const void *sendbuf, count_type sendcount, MPI_Datatype sendtype,
              void *recvbuf, count_type recvcount, MPI_Datatype recvtype, MPI_Comm comm)
{
    struct collective collective;
    bool valid = describe_alltoall(cleared(&collective), sendbuf, sendcount, sendtype, recvbuf, recvcount,
                                   recvtype, comm);
    return CHECKED(comm, run_blocking(&collective, valid));
}

COUNTED_ENTRY(MPI_Ialltoall, MPI_Ialltoall_c, const void *sendbuf, count_type sendcount,
              MPI_Datatype sendtype, void *recvbuf, count_type recvcount, MPI_Datatype recvtype,
              MPI_Comm comm, MPI_Request *request)
{
    struct collective collective;
    bool valid = describe_alltoall(cleared(&collective), sendbuf, sendcount, sendtype, recvbuf, recvcount,
                                   recvtype, comm);
    return CHECKED(comm, rcoll_mpi_collective_start(&collective, valid, request));
}

COUNTED_ENTRY(MPI_Alltoall_init, MPI_Alltoall_init_c, const void *sendbuf, count_type sendcount,
              MPI_Datatype sendtype, void *recvbuf, count_type recvcount, MPI_Datatype recvtype,
              MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
    struct collective collective;
    bool valid = describe_alltoall(cleared(&collective), sendbuf, sendcount, sendtype, recvbuf, recvcount,
                                   recvtype, comm);
    return CHECKED(comm, rcoll_mpi_collective_init(&collective, valid, info, request));
}

ALWAYS_INLINE bool describe_scatter(struct collective *collective, const void *sendbuf, count_type sendcount,
                                    MPI_Datatype sendtype, void *recvbuf, count_type recvcount,
                                    MPI_Datatype recvtype, int root, MPI_Comm comm)
{
    if (!set_comm_and_root(collective, RCOLL_SCATTER, root, comm))
        return false;
    if (!at_root(collective))
        return has_no_part(collective) || ADD_RECVBUF(WRITTEN, 1, &collective->call.bytes);
    if (collective->comm->inter)
        return ADD_SENDBUF(collective->comm->peers, &collective->call.bytes);
    size_t received;
    stage_if_same(collective, sendbuf, recvbuf);
    if (!ADD_SENDBUF(collective->comm->size, &collective->call.bytes))
        return false;
    if (in_place(collective, OUTPUT, recvbuf))
        return true;
    if (!ADD_RECVBUF(WRITTEN, 1, &received) || !check_same_length(collective->call.bytes, received))
        return false;
    return own_block_in_place_or_apart(collective, OUTPUT);
}

COUNTED_ENTRY(MPI_Scatter, MPI_Scatter_c, const void *sendbuf, count_type sendcount, MPI_Datatype sendtype,
              void *recvbuf, count_type recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm)
{
    struct collective collective;
    bool valid = describe_scatter(cleared(&collective), sendbuf, sendcount, sendtype, recvbuf, recvcount,
                                  recvtype, root, comm);
    return CHECKED(comm, run_blocking(&collective, valid));
}

COUNTED_ENTRY(MPI_Iscatter, MPI_Iscatter_c, const void *sendbuf, count_type sendcount, MPI_Datatype sendtype,
              void *recvbuf, count_type recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm,
              MPI_Request *request)
{
    struct collective collective;
    bool valid = describe_scatter(cleared(&collective), sendbuf, sendcount, sendtype, recvbuf, recvcount,
                                  recvtype, root, comm);
    return CHECKED(comm, rcoll_mpi_collective_start(&collective, valid, request));
}

COUNTED_ENTRY(MPI_Scatter_init, MPI_Scatter_init_c, const void *sendbuf, count_type sendcount,
              MPI_Datatype sendtype, void *recvbuf, count_type recvcount, MPI_Datatype recvtype, int root,
              MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
    struct collective collective;
    bool valid = describe_scatter(cleared(&collective), sendbuf, sendcount, sendtype, recvbuf, recvcount,
                                  recvtype, root, comm);
    return CHECKED(comm, rcoll_mpi_collective_init(&collective, valid, info, request));
}
