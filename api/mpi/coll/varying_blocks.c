/* The v and w collectives, whose blocks may differ in length and place. */
#include "api/mpi/coll/block_lists.h"

static bool add_rank_blocks(struct collective *collective, enum side side, unsigned access,
                            const struct block_list *list)
{
    return add_blocks(collective, side, access, list, NULL, collective->comm->peers);
}

static bool gather_varying(struct collective *collective, const void *sendbuf, count_type sendcount,
                           MPI_Datatype sendtype, void *recvbuf, const count_type recvcounts[],
                           const displacement_type displs[], MPI_Datatype recvtype)
{
    stage_if_same(collective, sendbuf, recvbuf);
    if (!add_rank_blocks(collective, OUTPUT, output_access(sendbuf),
                         VARYING(recvbuf, recvcounts, displs, recvtype)))
        return false;
    if (collective->comm->inter)
        return true;
    size_t sent, mine = collective->call.bytes = collective->call.output_blocks[collective->comm->rank].bytes;
    if (in_place(collective, INPUT, sendbuf))
        return true;
    if (!ADD_SENDBUF(1, &sent) || !check_same_length(sent, mine))
        return false;
    return own_block_in_place_or_apart(collective, INPUT);
}

static bool describe_gatherv(struct collective *collective, const void *sendbuf, count_type sendcount,
                             MPI_Datatype sendtype, void *recvbuf, const count_type recvcounts[],
                             const displacement_type displs[], MPI_Datatype recvtype, int root, MPI_Comm comm)
{
    if (!set_comm_and_root(collective, RCOLL_GATHERV, root, comm))
        return false;
    if (at_root(collective))
        return gather_varying(collective, sendbuf, sendcount, sendtype, recvbuf, recvcounts, displs,
                              recvtype);
    return has_no_part(collective) || ADD_SENDBUF(1, &collective->call.bytes);
}

COUNTED_ENTRY(MPI_Gatherv, MPI_Gatherv_c, const void *sendbuf, count_type sendcount, MPI_Datatype sendtype,
              void *recvbuf, const count_type recvcounts[], const displacement_type displs[],
              MPI_Datatype recvtype, int root, MPI_Comm comm)
{
    struct collective collective;
    bool valid = describe_gatherv(cleared(&collective), sendbuf, sendcount, sendtype, recvbuf, recvcounts,
                                  displs, recvtype, root, comm);
    return CHECKED(comm, run_blocking(&collective, valid));
}

COUNTED_ENTRY(MPI_Igatherv, MPI_Igatherv_c, const void *sendbuf, count_type sendcount, MPI_Datatype sendtype,
              void *recvbuf, const count_type recvcounts[], const displacement_type displs[],
              MPI_Datatype recvtype, int root, MPI_Comm comm, MPI_Request *request)
{
    struct collective collective;
    bool valid = describe_gatherv(cleared(&collective), sendbuf, sendcount, sendtype, recvbuf, recvcounts,
                                  displs, recvtype, root, comm);
    return CHECKED(comm, rcoll_mpi_collective_start(&collective, valid, request));
}

COUNTED_ENTRY(MPI_Gatherv_init, MPI_Gatherv_init_c, const void *sendbuf, count_type sendcount,
              MPI_Datatype sendtype, void *recvbuf, const count_type recvcounts[],
              const displacement_type displs[], MPI_Datatype recvtype, int root, MPI_Comm comm, MPI_Info info,
              MPI_Request *request)
{
    struct collective collective;
    bool valid = describe_gatherv(cleared(&collective), sendbuf, sendcount, sendtype, recvbuf, recvcounts,
                                  displs, recvtype, root, comm);
    return CHECKED(comm, rcoll_mpi_collective_init(&collective, valid, info, request));
}

static bool describe_allgatherv(struct collective *collective, const void *sendbuf, count_type sendcount,
                                MPI_Datatype sendtype, void *recvbuf, const count_type recvcounts[],
                                const displacement_type displs[], MPI_Datatype recvtype, MPI_Comm comm)
{
    if (!set_comm(collective, RCOLL_ALLGATHERV, comm))
        return false;
    if (!gather_varying(collective, sendbuf, sendcount, sendtype, recvbuf, recvcounts, displs, recvtype))
        return false;
    return !collective->comm->inter ||
           (ADD_SENDBUF(1, &collective->call.bytes) && own_block_in_place_or_apart(collective, INPUT));
}

COUNTED_ENTRY(MPI_Allgatherv, MPI_Allgatherv_c, const void *sendbuf, count_type sendcount,
              MPI_Datatype sendtype, void *recvbuf, const count_type recvcounts[],
              const displacement_type displs[], MPI_Datatype recvtype, MPI_Comm comm)
{
    struct collective collective;
    bool valid = describe_allgatherv(cleared(&collective), sendbuf, sendcount, sendtype, recvbuf, recvcounts,
                                     displs, recvtype, comm);
    return CHECKED(comm, run_blocking(&collective, valid));
}

COUNTED_ENTRY(MPI_Iallgatherv, MPI_Iallgatherv_c, const void *sendbuf, count_type sendcount,
              MPI_Datatype sendtype, void *recvbuf, const count_type recvcounts[],
              const displacement_type displs[], MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request)
{
    struct collective collective;
    bool valid = describe_allgatherv(cleared(&collective), sendbuf, sendcount, sendtype, recvbuf, recvcounts,
                                     displs, recvtype, comm);
    return CHECKED(comm, rcoll_mpi_collective_start(&collective, valid, request));
}

COUNTED_ENTRY(MPI_Allgatherv_init, MPI_Allgatherv_init_c, const void *sendbuf, count_type sendcount,
              MPI_Datatype sendtype, void *recvbuf, const count_type recvcounts[],
              const displacement_type displs[], MPI_Datatype recvtype, MPI_Comm comm, MPI_Info info,
              MPI_Request *request)
{
    struct collective collective;
    bool valid = describe_allgatherv(cleared(&collective), sendbuf, sendcount, sendtype, recvbuf, recvcounts,
                                     displs, recvtype, comm);
    return CHECKED(comm, rcoll_mpi_collective_init(&collective, valid, info, request));
}

static bool describe_scatterv(struct collective *collective, const void *sendbuf,
                              const count_type sendcounts[], const displacement_type displs[],
                              MPI_Datatype sendtype, void *recvbuf, count_type recvcount,
                              MPI_Datatype recvtype, int root, MPI_Comm comm)
{
    if (!set_comm_and_root(collective, RCOLL_SCATTERV, root, comm))
        return false;
    if (!at_root(collective))
        return has_no_part(collective) || ADD_RECVBUF(WRITTEN, 1, &collective->call.bytes);
    stage_if_same(collective, sendbuf, recvbuf);
    if (!add_rank_blocks(collective, INPUT, READ, VARYING(sendbuf, sendcounts, displs, sendtype)))
        return false;
    if (collective->comm->inter)
        return true;
    size_t received, mine = collective->call.bytes = collective->call.input_blocks[root].bytes;
    if (in_place(collective, OUTPUT, recvbuf))
        return true;
    if (!ADD_RECVBUF(WRITTEN, 1, &received) || !check_same_length(mine, received))
        return false;
    return own_block_in_place_or_apart(collective, OUTPUT);
}

COUNTED_ENTRY(MPI_Scatterv, MPI_Scatterv_c, const void *sendbuf, const count_type sendcounts[],
              const displacement_type displs[], MPI_Datatype sendtype, void *recvbuf, count_type recvcount,
              MPI_Datatype recvtype, int root, MPI_Comm comm)
{
    struct collective collective;
    bool valid = describe_scatterv(cleared(&collective), sendbuf, sendcounts, displs, sendtype, recvbuf,
                                   recvcount, recvtype, root, comm);
    return CHECKED(comm, run_blocking(&collective, valid));
}

COUNTED_ENTRY(MPI_Iscatterv, MPI_Iscatterv_c, const void *sendbuf, const count_type sendcounts[],
              const displacement_type displs[], MPI_Datatype sendtype, void *recvbuf, count_type recvcount,
              MPI_Datatype recvtype, int root, MPI_Comm comm, MPI_Request *request)
{
    struct collective collective;
    bool valid = describe_scatterv(cleared(&collective), sendbuf, sendcounts, displs, sendtype, recvbuf,
                                   recvcount, recvtype, root, comm);
    return CHECKED(comm, rcoll_mpi_collective_start(&collective, valid, request));
}

COUNTED_ENTRY(MPI_Scatterv_init, MPI_Scatterv_init_c, const void *sendbuf, const count_type sendcounts[],
              const displacement_type displs[], MPI_Datatype sendtype, void *recvbuf, count_type recvcount,
              MPI_Datatype recvtype, int root, MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
    struct collective collective;
    bool valid = describe_scatterv(cleared(&collective), sendbuf, sendcounts, displs, sendtype, recvbuf,
                                   recvcount, recvtype, root, comm);
    return CHECKED(comm, rcoll_mpi_collective_init(&collective, valid, info, request));
}

static const rcoll_layout *layout_at(const struct gaps *gaps, int rank)
{
    return gaps ? gaps->layouts[rank] : NULL;
}

static bool is_block_in_place(const struct collective *collective, int rank)
{
    const rcoll_call *call = &collective->call;
    rcoll_block sent = call->input_blocks[rank], received = call->output_blocks[rank];
    if (sent.bytes != received.bytes ||
        layout_at(collective->gaps[INPUT], rank) != layout_at(collective->gaps[OUTPUT], rank))
        return false;
    return sent.bytes == 0 ||
           add_offset(call->input, sent.offset) == add_offset(call->output, received.offset);
}

static bool all_to_all(struct collective *collective, const struct block_list *sent,
                       const struct block_list *received, bool is_in_place)
{
    int rank = collective->comm->rank, size = collective->comm->peers;
    bool inter = collective->comm->inter;
    if (is_in_place && inter)
        return FAIL(MPI_ERR_BUFFER, "sendbuf is MPI_IN_PLACE, which is not allowed here");
    if (!add_rank_blocks(collective, OUTPUT, is_in_place ? READ | WRITTEN : WRITTEN, received))
        return false;
    /* Programs such as MPICH's tests give MPI_Alltoallw displacements in elements, and ignore the result. */
    bool may_share = received->types != NULL;
    if (!is_in_place) {
        if (!add_rank_blocks(collective, INPUT, READ, sent))
            return false;
        if (inter)
            return rcoll_mpi_collective_blocks_are_apart(collective, size, size, -1, may_share);
        /* A program that passes the same blocks for both sides means MPI_IN_PLACE. */
        is_in_place = true;
        for (int i = 0; i < size && is_in_place; i++)
            is_in_place = is_block_in_place(collective, i);
    }
    if (is_in_place) {
        set_buffer(collective, INPUT, RCOLL_IN_PLACE);
        return rcoll_mpi_collective_blocks_are_apart(collective, 0, size, -1, false);
    }
    return rcoll_mpi_collective_blocks_are_apart(collective, size, size,
                                                 is_block_in_place(collective, rank) ? rank : -1, may_share);
}

static bool describe_alltoallv(struct collective *collective, const void *sendbuf,
                               const count_type sendcounts[], const displacement_type sdispls[],
                               MPI_Datatype sendtype, void *recvbuf, const count_type recvcounts[],
                               const displacement_type rdispls[], MPI_Datatype recvtype, MPI_Comm comm)
{
    if (!set_comm(collective, RCOLL_ALLTOALLV, comm))
        return false;
    /* In place, the send arguments mean nothing and must not be checked. */
    const struct block_list *sent =
        sendbuf == MPI_IN_PLACE ? NULL : VARYING(sendbuf, sendcounts, sdispls, sendtype);
    const struct block_list *received = VARYING(recvbuf, recvcounts, rdispls, recvtype);
    stage_if_same(collective, sendbuf, recvbuf);
    return all_to_all(collective, sent, received, sendbuf == MPI_IN_PLACE);
}

COUNTED_ENTRY(MPI_Alltoallv, MPI_Alltoallv_c, const void *sendbuf, const count_type sendcounts[],
              const displacement_type sdispls[], MPI_Datatype sendtype, void *recvbuf,
              const count_type recvcounts[], const displacement_type rdispls[], MPI_Datatype recvtype,
              MPI_Comm comm)
{
    struct collective collective;
    bool valid = describe_alltoallv(cleared(&collective), sendbuf, sendcounts, sdispls, sendtype, recvbuf,
                                    recvcounts, rdispls, recvtype, comm);
    return CHECKED(comm, run_blocking(&collective, valid));
}

COUNTED_ENTRY(MPI_Ialltoallv, MPI_Ialltoallv_c, const void *sendbuf, const count_type sendcounts[],
              const displacement_type sdispls[], MPI_Datatype sendtype, void *recvbuf,
              const count_type recvcounts[], const displacement_type rdispls[], MPI_Datatype recvtype,
              MPI_Comm comm, MPI_Request *request)
{
    struct collective collective;
    bool valid = describe_alltoallv(cleared(&collective), sendbuf, sendcounts, sdispls, sendtype, recvbuf,
                                    recvcounts, rdispls, recvtype, comm);
    return CHECKED(comm, rcoll_mpi_collective_start(&collective, valid, request));
}

COUNTED_ENTRY(MPI_Alltoallv_init, MPI_Alltoallv_init_c, const void *sendbuf, const count_type sendcounts[],
              const displacement_type sdispls[], MPI_Datatype sendtype, void *recvbuf,
              const count_type recvcounts[], const displacement_type rdispls[], MPI_Datatype recvtype,
              MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
    struct collective collective;
    bool valid = describe_alltoallv(cleared(&collective), sendbuf, sendcounts, sdispls, sendtype, recvbuf,
                                    recvcounts, rdispls, recvtype, comm);
    return CHECKED(comm, rcoll_mpi_collective_init(&collective, valid, info, request));
}

static bool describe_alltoallw(struct collective *collective, const void *sendbuf,
                               const count_type sendcounts[], const displacement_type sdispls[],
                               const MPI_Datatype sendtypes[], void *recvbuf, const count_type recvcounts[],
                               const displacement_type rdispls[], const MPI_Datatype recvtypes[],
                               MPI_Comm comm)
{
    if (!set_comm(collective, RCOLL_ALLTOALLV, comm))
        return false;
    /* In place, the send arguments mean nothing and must not be checked. */
    const struct block_list *sent =
        sendbuf == MPI_IN_PLACE ? NULL : TYPED(sendbuf, sendcounts, displacements, sdispls, sendtypes);
    const struct block_list *received = TYPED(recvbuf, recvcounts, displacements, rdispls, recvtypes);
    stage_if_same(collective, sendbuf, recvbuf);
    return all_to_all(collective, sent, received, sendbuf == MPI_IN_PLACE);
}

COUNTED_ENTRY(MPI_Alltoallw, MPI_Alltoallw_c, const void *sendbuf, const count_type sendcounts[],
              const displacement_type sdispls[], const MPI_Datatype sendtypes[], void *recvbuf,
              const count_type recvcounts[], const displacement_type rdispls[],
              const MPI_Datatype recvtypes[], MPI_Comm comm)
{
    struct collective collective;
    bool valid = describe_alltoallw(cleared(&collective), sendbuf, sendcounts, sdispls, sendtypes, recvbuf,
                                    recvcounts, rdispls, recvtypes, comm);
    return CHECKED(comm, run_blocking(&collective, valid));
}

COUNTED_ENTRY(MPI_Ialltoallw, MPI_Ialltoallw_c, const void *sendbuf, const count_type sendcounts[],
              const displacement_type sdispls[], const MPI_Datatype sendtypes[], void *recvbuf,
              const count_type recvcounts[], const displacement_type rdispls[],
              const MPI_Datatype recvtypes[], MPI_Comm comm, MPI_Request *request)
{
    struct collective collective;
    bool valid = describe_alltoallw(cleared(&collective), sendbuf, sendcounts, sdispls, sendtypes, recvbuf,
                                    recvcounts, rdispls, recvtypes, comm);
    return CHECKED(comm, rcoll_mpi_collective_start(&collective, valid, request));
}

COUNTED_ENTRY(MPI_Alltoallw_init, MPI_Alltoallw_init_c, const void *sendbuf, const count_type sendcounts[],
              const displacement_type sdispls[], const MPI_Datatype sendtypes[], void *recvbuf,
              const count_type recvcounts[], const displacement_type rdispls[],
              const MPI_Datatype recvtypes[], MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
    struct collective collective;
    bool valid = describe_alltoallw(cleared(&collective), sendbuf, sendcounts, sdispls, sendtypes, recvbuf,
                                    recvcounts, rdispls, recvtypes, comm);
    return CHECKED(comm, rcoll_mpi_collective_init(&collective, valid, info, request));
}
