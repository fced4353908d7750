/* The neighbourhood collectives, on a communicator that has a topology. */
#include "api/mpi/coll/block_lists.h"
#include "api/mpi/topo/topology.h"

static bool set_neighbors(struct collective *collective, MPI_Comm comm)
{
    if (!set_comm(collective, RCOLL_NEIGHBORS, comm))
        return false;
    const struct topology *topology = collective->comm->topology;
    if (!topology)
        return FAIL(MPI_ERR_TOPOLOGY, "comm has no topology");
    collective->neighbors =
        (rcoll_neighbors){topology->destinations.live_ranks, topology->sources.live_ranks,
                          topology->destinations.live_count, topology->sources.live_count};
    collective->call.neighbors = &collective->neighbors;
    return true;
}

/* A rank without neighbours on one side need not pass that side's arrays. */
static bool add_neighbor_blocks(struct collective *collective, enum side side, const struct block_list *list)
{
    const struct topology *topology = collective->comm->topology;
    const struct neighbors *neighbors = side == INPUT ? &topology->destinations : &topology->sources;
    return add_blocks(collective, side, side == INPUT ? READ : WRITTEN,
                      neighbors->count ? list : &(struct block_list){0}, neighbors->live_slots,
                      neighbors->live_count);
}

static bool neighbor_blocks_are_apart(const struct collective *collective)
{
    const struct topology *topology = collective->comm->topology;
    return rcoll_mpi_collective_blocks_are_apart(collective, topology->destinations.live_count,
                                                 topology->sources.live_count, -1, false);
}

#define EQUAL(buffer_, count_, type_, step_)   \
    (&(struct block_list){.buffer = (buffer_), \
                          .count = (count_),   \
                          .type = (type_),     \
                          .step = (step_),     \
                          .names = NAMES(buffer_, count_, type_)})

static bool describe_neighbor_allgather(struct collective *collective, const void *sendbuf,
                                        count_type sendcount, MPI_Datatype sendtype, void *recvbuf,
                                        count_type recvcount, MPI_Datatype recvtype, MPI_Comm comm)
{
    if (!set_neighbors(collective, comm))
        return false;
    if (!add_neighbor_blocks(collective, INPUT, EQUAL(sendbuf, sendcount, sendtype, 0)))
        return false;
    if (!add_neighbor_blocks(collective, OUTPUT, EQUAL(recvbuf, recvcount, recvtype, recvcount)))
        return false;
    return neighbor_blocks_are_apart(collective);
}

COUNTED_ENTRY(MPI_Neighbor_allgather, MPI_Neighbor_allgather_c, const void *sendbuf, count_type sendcount,
              MPI_Datatype sendtype, void *recvbuf, count_type recvcount, MPI_Datatype recvtype,
              MPI_Comm comm)
{
    struct collective collective;
    bool valid = describe_neighbor_allgather(cleared(&collective), sendbuf, sendcount, sendtype, recvbuf,
                                             recvcount, recvtype, comm);
    return CHECKED(comm, run_blocking(&collective, valid));
}

COUNTED_ENTRY(MPI_Ineighbor_allgather, MPI_Ineighbor_allgather_c, const void *sendbuf, count_type sendcount,
              MPI_Datatype sendtype, void *recvbuf, count_type recvcount, MPI_Datatype recvtype,
              MPI_Comm comm, MPI_Request *request)
{
    struct collective collective;
    bool valid = describe_neighbor_allgather(cleared(&collective), sendbuf, sendcount, sendtype, recvbuf,
                                             recvcount, recvtype, comm);
    return CHECKED(comm, rcoll_mpi_collective_start(&collective, valid, request));
}

COUNTED_ENTRY(MPI_Neighbor_allgather_init, MPI_Neighbor_allgather_init_c, const void *sendbuf,
              count_type sendcount, MPI_Datatype sendtype, void *recvbuf, count_type recvcount,
              MPI_Datatype recvtype, MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
    struct collective collective;
    bool valid = describe_neighbor_allgather(cleared(&collective), sendbuf, sendcount, sendtype, recvbuf,
                                             recvcount, recvtype, comm);
    return CHECKED(comm, rcoll_mpi_collective_init(&collective, valid, info, request));
}

static bool describe_neighbor_allgatherv(struct collective *collective, const void *sendbuf,
                                         count_type sendcount, MPI_Datatype sendtype, void *recvbuf,
                                         const count_type recvcounts[], const displacement_type displs[],
                                         MPI_Datatype recvtype, MPI_Comm comm)
{
    if (!set_neighbors(collective, comm))
        return false;
    if (!add_neighbor_blocks(collective, INPUT, EQUAL(sendbuf, sendcount, sendtype, 0)))
        return false;
    if (!add_neighbor_blocks(collective, OUTPUT, VARYING(recvbuf, recvcounts, displs, recvtype)))
        return false;
    return neighbor_blocks_are_apart(collective);
}

COUNTED_ENTRY(MPI_Neighbor_allgatherv, MPI_Neighbor_allgatherv_c, const void *sendbuf, count_type sendcount,
              MPI_Datatype sendtype, void *recvbuf, const count_type recvcounts[],
              const displacement_type displs[], MPI_Datatype recvtype, MPI_Comm comm)
{
    struct collective collective;
    bool valid = describe_neighbor_allgatherv(cleared(&collective), sendbuf, sendcount, sendtype, recvbuf,
                                              recvcounts, displs, recvtype, comm);
    return CHECKED(comm, run_blocking(&collective, valid));
}

COUNTED_ENTRY(MPI_Ineighbor_allgatherv, MPI_Ineighbor_allgatherv_c, const void *sendbuf, count_type sendcount,
              MPI_Datatype sendtype, void *recvbuf, const count_type recvcounts[],
              const displacement_type displs[], MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request)
{
    struct collective collective;
    bool valid = describe_neighbor_allgatherv(cleared(&collective), sendbuf, sendcount, sendtype, recvbuf,
                                              recvcounts, displs, recvtype, comm);
    return CHECKED(comm, rcoll_mpi_collective_start(&collective, valid, request));
}

COUNTED_ENTRY(MPI_Neighbor_allgatherv_init, MPI_Neighbor_allgatherv_init_c, const void *sendbuf,
              count_type sendcount, MPI_Datatype sendtype, void *recvbuf, const count_type recvcounts[],
              const displacement_type displs[], MPI_Datatype recvtype, MPI_Comm comm, MPI_Info info,
              MPI_Request *request)
{
    struct collective collective;
    bool valid = describe_neighbor_allgatherv(cleared(&collective), sendbuf, sendcount, sendtype, recvbuf,
                                              recvcounts, displs, recvtype, comm);
    return CHECKED(comm, rcoll_mpi_collective_init(&collective, valid, info, request));
}

static bool describe_neighbor_alltoall(struct collective *collective, const void *sendbuf,
                                       count_type sendcount, MPI_Datatype sendtype, void *recvbuf,
                                       count_type recvcount, MPI_Datatype recvtype, MPI_Comm comm)
{
    if (!set_neighbors(collective, comm))
        return false;
    if (!add_neighbor_blocks(collective, INPUT, EQUAL(sendbuf, sendcount, sendtype, sendcount)))
        return false;
    if (!add_neighbor_blocks(collective, OUTPUT, EQUAL(recvbuf, recvcount, recvtype, recvcount)))
        return false;
    return neighbor_blocks_are_apart(collective);
}

COUNTED_ENTRY(MPI_Neighbor_alltoall, MPI_Neighbor_alltoall_c, const void *sendbuf, count_type sendcount,
              MPI_Datatype sendtype, void *recvbuf, count_type recvcount, MPI_Datatype recvtype,
              MPI_Comm comm)
{
    struct collective collective;
    bool valid = describe_neighbor_alltoall(cleared(&collective), sendbuf, sendcount, sendtype, recvbuf,
                                            recvcount, recvtype, comm);
    return CHECKED(comm, run_blocking(&collective, valid));
}

COUNTED_ENTRY(MPI_Ineighbor_alltoall, MPI_Ineighbor_alltoall_c, const void *sendbuf, count_type sendcount,
              MPI_Datatype sendtype, void *recvbuf, count_type recvcount, MPI_Datatype recvtype,
              MPI_Comm comm, MPI_Request *request)
{
    struct collective collective;
    bool valid = describe_neighbor_alltoall(cleared(&collective), sendbuf, sendcount, sendtype, recvbuf,
                                            recvcount, recvtype, comm);
    return CHECKED(comm, rcoll_mpi_collective_start(&collective, valid, request));
}

COUNTED_ENTRY(MPI_Neighbor_alltoall_init, MPI_Neighbor_alltoall_init_c, const void *sendbuf,
              count_type sendcount, MPI_Datatype sendtype, void *recvbuf, count_type recvcount,
              MPI_Datatype recvtype, MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
    struct collective collective;
    bool valid = describe_neighbor_alltoall(cleared(&collective), sendbuf, sendcount, sendtype, recvbuf,
                                            recvcount, recvtype, comm);
    return CHECKED(comm, rcoll_mpi_collective_init(&collective, valid, info, request));
}

static bool describe_neighbor_alltoallv(struct collective *collective, const void *sendbuf,
                                        const count_type sendcounts[], const displacement_type sdispls[],
                                        MPI_Datatype sendtype, void *recvbuf, const count_type recvcounts[],
                                        const displacement_type rdispls[], MPI_Datatype recvtype,
                                        MPI_Comm comm)
{
    if (!set_neighbors(collective, comm))
        return false;
    if (!add_neighbor_blocks(collective, INPUT, VARYING(sendbuf, sendcounts, sdispls, sendtype)))
        return false;
    if (!add_neighbor_blocks(collective, OUTPUT, VARYING(recvbuf, recvcounts, rdispls, recvtype)))
        return false;
    return neighbor_blocks_are_apart(collective);
}

COUNTED_ENTRY(MPI_Neighbor_alltoallv, MPI_Neighbor_alltoallv_c, const void *sendbuf,
              const count_type sendcounts[], const displacement_type sdispls[], MPI_Datatype sendtype,
              void *recvbuf, const count_type recvcounts[], const displacement_type rdispls[],
              MPI_Datatype recvtype, MPI_Comm comm)
{
    struct collective collective;
    bool valid = describe_neighbor_alltoallv(cleared(&collective), sendbuf, sendcounts, sdispls, sendtype,
                                             recvbuf, recvcounts, rdispls, recvtype, comm);
    return CHECKED(comm, run_blocking(&collective, valid));
}

COUNTED_ENTRY(MPI_Ineighbor_alltoallv, MPI_Ineighbor_alltoallv_c, const void *sendbuf,
              const count_type sendcounts[], const displacement_type sdispls[], MPI_Datatype sendtype,
              void *recvbuf, const count_type recvcounts[], const displacement_type rdispls[],
              MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request)
{
    struct collective collective;
    bool valid = describe_neighbor_alltoallv(cleared(&collective), sendbuf, sendcounts, sdispls, sendtype,
                                             recvbuf, recvcounts, rdispls, recvtype, comm);
    return CHECKED(comm, rcoll_mpi_collective_start(&collective, valid, request));
}

COUNTED_ENTRY(MPI_Neighbor_alltoallv_init, MPI_Neighbor_alltoallv_init_c, const void *sendbuf,
              const count_type sendcounts[], const displacement_type sdispls[], MPI_Datatype sendtype,
              void *recvbuf, const count_type recvcounts[], const displacement_type rdispls[],
              MPI_Datatype recvtype, MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
    struct collective collective;
    bool valid = describe_neighbor_alltoallv(cleared(&collective), sendbuf, sendcounts, sdispls, sendtype,
                                             recvbuf, recvcounts, rdispls, recvtype, comm);
    return CHECKED(comm, rcoll_mpi_collective_init(&collective, valid, info, request));
}

static bool describe_neighbor_alltoallw(struct collective *collective, const void *sendbuf,
                                        const count_type sendcounts[], const MPI_Aint sdispls[],
                                        const MPI_Datatype sendtypes[], void *recvbuf,
                                        const count_type recvcounts[], const MPI_Aint rdispls[],
                                        const MPI_Datatype recvtypes[], MPI_Comm comm)
{
    if (!set_neighbors(collective, comm))
        return false;
    if (!add_neighbor_blocks(collective, INPUT, TYPED(sendbuf, sendcounts, addresses, sdispls, sendtypes)))
        return false;
    if (!add_neighbor_blocks(collective, OUTPUT, TYPED(recvbuf, recvcounts, addresses, rdispls, recvtypes)))
        return false;
    return neighbor_blocks_are_apart(collective);
}

COUNTED_ENTRY(MPI_Neighbor_alltoallw, MPI_Neighbor_alltoallw_c, const void *sendbuf,
              const count_type sendcounts[], const MPI_Aint sdispls[], const MPI_Datatype sendtypes[],
              void *recvbuf, const count_type recvcounts[], const MPI_Aint rdispls[],
              const MPI_Datatype recvtypes[], MPI_Comm comm)
{
    struct collective collective;
    bool valid = describe_neighbor_alltoallw(cleared(&collective), sendbuf, sendcounts, sdispls, sendtypes,
                                             recvbuf, recvcounts, rdispls, recvtypes, comm);
    return CHECKED(comm, run_blocking(&collective, valid));
}

COUNTED_ENTRY(MPI_Ineighbor_alltoallw, MPI_Ineighbor_alltoallw_c, const void *sendbuf,
              const count_type sendcounts[], const MPI_Aint sdispls[], const MPI_Datatype sendtypes[],
              void *recvbuf, const count_type recvcounts[], const MPI_Aint rdispls[],
              const MPI_Datatype recvtypes[], MPI_Comm comm, MPI_Request *request)
{
    struct collective collective;
    bool valid = describe_neighbor_alltoallw(cleared(&collective), sendbuf, sendcounts, sdispls, sendtypes,
                                             recvbuf, recvcounts, rdispls, recvtypes, comm);
    return CHECKED(comm, rcoll_mpi_collective_start(&collective, valid, request));
}

COUNTED_ENTRY(MPI_Neighbor_alltoallw_init, MPI_Neighbor_alltoallw_init_c, const void *sendbuf,
              const count_type sendcounts[], const MPI_Aint sdispls[], const MPI_Datatype sendtypes[],
              void *recvbuf, const count_type recvcounts[], const MPI_Aint rdispls[],
              const MPI_Datatype recvtypes[], MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
    struct collective collective;
    bool valid = describe_neighbor_alltoallw(cleared(&collective), sendbuf, sendcounts, sdispls, sendtypes,
                                             recvbuf, recvcounts, rdispls, recvtypes, comm);
    return CHECKED(comm, rcoll_mpi_collective_init(&collective, valid, info, request));
}
