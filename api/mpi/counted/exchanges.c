/* Collectives that only move data. Ranks agree on bytes, whatever types they describe them with. */
#include "api/mpi/counted/collective_forms.h"
#include "api/mpi/topology.h"

#define SENT(blocks, bytes) USE(INPUT, READ, sendbuf, sendcount, sendtype, blocks, bytes)
#define RECEIVED(use, blocks, bytes) USE(OUTPUT, use, recvbuf, recvcount, recvtype, blocks, bytes)

/* A rank's block to itself must fit exactly. */
static inline bool agree(size_t sent, size_t received)
{
    return sent == received ||
           FAIL(
               sent > received ? MPI_ERR_TRUNCATE : MPI_ERR_COUNT,
               "the send count and type make a block of %zu bytes, but the receive count and type one of %zu",
               sent, received);
}

/* One side of a gather or scatter is this rank's own block, and the other has a block for every rank. */
ALWAYS_INLINE bool own_block_in_place_or_apart(struct collective *collective, enum side side)
{
    const rcoll_call *call = &collective->call;
    const char *own = side == INPUT ? call->input : call->output;
    const char *all = side == INPUT ? call->output : call->input;
    const rcoll_block *blocks = side == INPUT ? call->output_blocks : call->input_blocks;
    int rank = collective->comm->rank, size = collective->comm->size;
    if (call->bytes && own == displace(all, blocks ? blocks[rank].offset : rank * (MPI_Count)call->bytes)) {
        set_buffer(collective, side, RCOLL_IN_PLACE);
        return true;
    }
    if (!blocks)
        return !overlap(own, call->bytes, all, (size_t)size * call->bytes) || refuse_overlap();
    for (int i = 0; i < size; i++)
        if (overlap(own, call->bytes, displace(all, blocks[i].offset), blocks[i].bytes))
            return refuse_overlap();
    return true;
}

/* ---- Equal blocks ---- */

#if !LARGE_COUNTS_BUILD
ALL_FORMS(ENTRY, Barrier, Ibarrier, (comm), MPI_Comm comm)
{
    return among(collective, RCOLL_BARRIER, comm);
}
#endif

COLLECTIVE(Bcast, Ibcast, (buffer, count, datatype, root, comm), void *buffer, count_type count,
           MPI_Datatype datatype, int root, MPI_Comm comm)
{
    return rooted(collective, RCOLL_BCAST, root, comm) &&
           USE(OUTPUT, at_root(collective) ? READ : WRITTEN, buffer, count, datatype, 1,
               &collective->call.bytes);
}

#define EQUAL_ARGUMENTS sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype
#define EQUAL_PARAMETERS                                                                                   \
    const void *sendbuf, count_type sendcount, MPI_Datatype sendtype, void *recvbuf, count_type recvcount, \
        MPI_Datatype recvtype

ALWAYS_INLINE bool gather_equal(struct collective *collective, EQUAL_PARAMETERS)
{
    size_t sent;
    return RECEIVED(output_use(sendbuf), collective->comm->size, &collective->call.bytes) &&
           (in_place(collective, INPUT, sendbuf) || (SENT(1, &sent) && agree(sent, collective->call.bytes) &&
                                                     own_block_in_place_or_apart(collective, INPUT)));
}

COLLECTIVE(Gather, Igather, (EQUAL_ARGUMENTS, root, comm), EQUAL_PARAMETERS, int root, MPI_Comm comm)
{
    return rooted(collective, RCOLL_GATHER, root, comm) &&
           (at_root(collective) ? gather_equal(collective, EQUAL_ARGUMENTS)
                                : SENT(1, &collective->call.bytes));
}

COLLECTIVE(Allgather, Iallgather, (EQUAL_ARGUMENTS, comm), EQUAL_PARAMETERS, MPI_Comm comm)
{
    return among(collective, RCOLL_ALLGATHER, comm) && gather_equal(collective, EQUAL_ARGUMENTS);
}

COLLECTIVE(Alltoall, Ialltoall, (EQUAL_ARGUMENTS, comm), EQUAL_PARAMETERS, MPI_Comm comm)
{
    if (!among(collective, RCOLL_ALLTOALL, comm))
        return false;
    int size = collective->comm->size;
    size_t sent;
    return RECEIVED(output_use(sendbuf), size, &collective->call.bytes) &&
           (in_place(collective, INPUT, sendbuf) ||
            (SENT(size, &sent) && agree(sent, collective->call.bytes) &&
             same_or_apart(&collective->call, (size_t)size * sent, (size_t)size * sent)));
}

COLLECTIVE(Scatter, Iscatter, (EQUAL_ARGUMENTS, root, comm), EQUAL_PARAMETERS, int root, MPI_Comm comm)
{
    if (!rooted(collective, RCOLL_SCATTER, root, comm))
        return false;
    if (!at_root(collective))
        return RECEIVED(WRITTEN, 1, &collective->call.bytes);
    size_t received;
    return SENT(collective->comm->size, &collective->call.bytes) &&
           (in_place(collective, OUTPUT, recvbuf) ||
            (RECEIVED(WRITTEN, 1, &received) && agree(collective->call.bytes, received) &&
             own_block_in_place_or_apart(collective, OUTPUT)));
}

/* ---- Blocks that differ ---- */

/* Where an array is NULL, the single value beside it serves all blocks. */
struct layout {
    const void *buffer;
    const count_type *counts;
    MPI_Count count;
    const MPI_Datatype *types;
    MPI_Datatype type;
    const displacement_type *displacements; /* in bytes if `types` is given, and otherwise in elements */
    const MPI_Aint *addresses;
    MPI_Count step; /* in elements, from one block to the next */
    struct names names;
};

#define VARYING(buffer_, counts_, displacements_, type_)                          \
    (GIVEN(counts_) && GIVEN(displacements_)                                      \
         ? &(struct layout){.buffer = (buffer_),                                  \
                            .counts = (counts_),                                  \
                            .type = (type_),                                      \
                            .displacements = (displacements_),                    \
                            .names = {#buffer_, "an entry of " #counts_, #type_}} \
         : NULL)

static bool find_block(const struct layout *layout, int slot, struct data *data)
{
    MPI_Count count = layout->counts ? layout->counts[slot] : layout->count;
    /* Programs leave the types of empty blocks unset. */
    MPI_Datatype handle = !layout->types ? layout->type : count ? layout->types[slot] : MPI_BYTE;
    struct datatype *type = find_type_of(count, handle, layout->names.type);
    if (!type)
        return false;
    MPI_Count offset = layout->addresses       ? layout->addresses[slot]
                       : layout->displacements ? layout->displacements[slot]
                                               : slot * layout->step;
    if (!layout->types)
        offset = (MPI_Count)((uint64_t)offset * (uint64_t)type->extent);
    return describe(data, displace(layout->buffer, offset), count, type, layout->names);
}

/* Makes `count` blocks one side of the call: those at `slots`, or else the first ones. */
static bool use_blocks(struct collective *collective, enum side side, unsigned use,
                       const struct layout *layout, const int *slots, int count)
{
    rcoll_block *blocks = layout ? rcoll_mpi_collective_blocks(collective, side) : NULL;
    if (!blocks)
        return false;
    if (layout->buffer == MPI_IN_PLACE)
        return FAIL(MPI_ERR_BUFFER, "%s is MPI_IN_PLACE, which is not allowed here", layout->names.buffer);
    /* Offsets count from the first block, since the buffer may be MPI_BOTTOM and blocks may be staged. */
    void *base = NULL, *bytes;
    for (int i = 0; i < count; i++) {
        struct data data;
        if (!find_block(layout, slots ? slots[i] : i, &data) ||
            !expose(&collective->stages, data, use, &bytes))
            return false;
        if (!base && data.bytes)
            base = bytes;
        blocks[i] =
            (rcoll_block){data.bytes ? (ptrdiff_t)((uintptr_t)bytes - (uintptr_t)base) : 0, data.bytes};
    }
    set_buffer(collective, side, base);
    *(side == INPUT ? &collective->call.input_blocks : &collective->call.output_blocks) = blocks;
    return true;
}

static bool use_rank_blocks(struct collective *collective, enum side side, unsigned use,
                            const struct layout *layout)
{
    return use_blocks(collective, side, use, layout, NULL, collective->comm->size);
}

#define GATHERV_ARGUMENTS sendbuf, sendcount, sendtype, recvbuf, recvcounts, displs, recvtype
#define GATHERV_PARAMETERS                                                           \
    const void *sendbuf, count_type sendcount, MPI_Datatype sendtype, void *recvbuf, \
        const count_type recvcounts[], const displacement_type displs[], MPI_Datatype recvtype

static bool gather_varying(struct collective *collective, GATHERV_PARAMETERS)
{
    if (!use_rank_blocks(collective, OUTPUT, output_use(sendbuf),
                         VARYING(recvbuf, recvcounts, displs, recvtype)))
        return false;
    size_t sent, mine = collective->call.bytes = collective->call.output_blocks[collective->comm->rank].bytes;
    return in_place(collective, INPUT, sendbuf) ||
           (SENT(1, &sent) && agree(sent, mine) && own_block_in_place_or_apart(collective, INPUT));
}

COLLECTIVE(Gatherv, Igatherv, (GATHERV_ARGUMENTS, root, comm), GATHERV_PARAMETERS, int root, MPI_Comm comm)
{
    return rooted(collective, RCOLL_GATHERV, root, comm) &&
           (at_root(collective) ? gather_varying(collective, GATHERV_ARGUMENTS)
                                : SENT(1, &collective->call.bytes));
}

COLLECTIVE(Allgatherv, Iallgatherv, (GATHERV_ARGUMENTS, comm), GATHERV_PARAMETERS, MPI_Comm comm)
{
    return among(collective, RCOLL_ALLGATHERV, comm) && gather_varying(collective, GATHERV_ARGUMENTS);
}

COLLECTIVE(Scatterv, Iscatterv,
           (sendbuf, sendcounts, displs, sendtype, recvbuf, recvcount, recvtype, root, comm),
           const void *sendbuf, const count_type sendcounts[], const displacement_type displs[],
           MPI_Datatype sendtype, void *recvbuf, count_type recvcount, MPI_Datatype recvtype, int root,
           MPI_Comm comm)
{
    if (!rooted(collective, RCOLL_SCATTERV, root, comm))
        return false;
    if (!at_root(collective))
        return RECEIVED(WRITTEN, 1, &collective->call.bytes);
    if (!use_rank_blocks(collective, INPUT, READ, VARYING(sendbuf, sendcounts, displs, sendtype)))
        return false;
    size_t received, mine = collective->call.bytes = collective->call.input_blocks[root].bytes;
    return in_place(collective, OUTPUT, recvbuf) ||
           (RECEIVED(WRITTEN, 1, &received) && agree(mine, received) &&
            own_block_in_place_or_apart(collective, OUTPUT));
}

static bool is_block_in_place(const rcoll_call *call, int rank)
{
    rcoll_block sent = call->input_blocks[rank], received = call->output_blocks[rank];
    if (sent.bytes != received.bytes)
        return false;
    return sent.bytes == 0 || displace(call->input, sent.offset) == displace(call->output, received.offset);
}

static bool all_to_all(struct collective *collective, const struct layout *sent,
                       const struct layout *received, bool is_in_place)
{
    const rcoll_call *call = &collective->call;
    int rank = collective->comm->rank, size = collective->comm->size;
    if (!use_rank_blocks(collective, OUTPUT, is_in_place ? READ | WRITTEN : WRITTEN, received))
        return false;
    if (!is_in_place) {
        if (!use_rank_blocks(collective, INPUT, READ, sent))
            return false;
        /* A program that passes the same blocks for both sides means MPI_IN_PLACE. */
        is_in_place = true;
        for (int i = 0; i < size && is_in_place; i++)
            is_in_place = is_block_in_place(call, i);
    }
    if (is_in_place) {
        set_buffer(collective, INPUT, RCOLL_IN_PLACE);
        return rcoll_mpi_blocks_are_apart(call, 0, size, -1);
    }
    return rcoll_mpi_blocks_are_apart(call, size, size, is_block_in_place(call, rank) ? rank : -1);
}

/* In place, the send arguments mean nothing and must not be checked. */
#define ALL_TO_ALL(sent, received)               \
    (among(collective, RCOLL_ALLTOALLV, comm) && \
     all_to_all(collective, sendbuf == MPI_IN_PLACE ? NULL : sent, received, sendbuf == MPI_IN_PLACE))

#define ALLTOALLV_ARGUMENTS \
    sendbuf, sendcounts, sdispls, sendtype, recvbuf, recvcounts, rdispls, recvtype, comm
#define ALLTOALLV_PARAMETERS                                                               \
    const void *sendbuf, const count_type sendcounts[], const displacement_type sdispls[], \
        MPI_Datatype sendtype, void *recvbuf, const count_type recvcounts[],               \
        const displacement_type rdispls[], MPI_Datatype recvtype, MPI_Comm comm

COLLECTIVE(Alltoallv, Ialltoallv, (ALLTOALLV_ARGUMENTS), ALLTOALLV_PARAMETERS)
{
    return ALL_TO_ALL(VARYING(sendbuf, sendcounts, sdispls, sendtype),
                      VARYING(recvbuf, recvcounts, rdispls, recvtype));
}

#define ALLTOALLW_ARGUMENTS \
    sendbuf, sendcounts, sdispls, sendtypes, recvbuf, recvcounts, rdispls, recvtypes, comm
#define ALLTOALLW_PARAMETERS(Displacement)                                            \
    const void *sendbuf, const count_type sendcounts[], const Displacement sdispls[], \
        const MPI_Datatype sendtypes[], void *recvbuf, const count_type recvcounts[], \
        const Displacement rdispls[], const MPI_Datatype recvtypes[], MPI_Comm comm
#define TYPED(buffer_, counts_, field, offsets, types_)                                           \
    (GIVEN(counts_) && GIVEN(offsets) && GIVEN(types_)                                            \
         ? &(struct layout){.buffer = (buffer_),                                                  \
                            .counts = (counts_),                                                  \
                            .types = (types_),                                                    \
                            .field = (offsets),                                                   \
                            .names = {#buffer_, "an entry of " #counts_, "an entry of " #types_}} \
         : NULL)

COLLECTIVE(Alltoallw, Ialltoallw, (ALLTOALLW_ARGUMENTS), ALLTOALLW_PARAMETERS(displacement_type))
{
    return ALL_TO_ALL(TYPED(sendbuf, sendcounts, displacements, sdispls, sendtypes),
                      TYPED(recvbuf, recvcounts, displacements, rdispls, recvtypes));
}

/* ---- Among neighbours ---- */

static bool among_neighbors(struct collective *collective, MPI_Comm comm)
{
    if (!among(collective, RCOLL_NEIGHBORS, comm))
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
static bool use_neighbor_blocks(struct collective *collective, enum side side, const struct layout *layout)
{
    const struct topology *topology = collective->comm->topology;
    const struct neighbors *neighbors = side == INPUT ? &topology->destinations : &topology->sources;
    return use_blocks(collective, side, side == INPUT ? READ : WRITTEN,
                      neighbors->count ? layout : &(struct layout){0}, neighbors->live_slots,
                      neighbors->live_count);
}

static bool neighbor_blocks_are_apart(const struct collective *collective)
{
    const struct topology *topology = collective->comm->topology;
    return rcoll_mpi_blocks_are_apart(&collective->call, topology->destinations.live_count,
                                      topology->sources.live_count, -1);
}

#define EQUAL(buffer_, count_, type_, step_) \
    (&(struct layout){.buffer = (buffer_),   \
                      .count = (count_),     \
                      .type = (type_),       \
                      .step = (step_),       \
                      .names = NAMES(buffer_, count_, type_)})
#define NEIGHBORS(sent, received)                                                         \
    (among_neighbors(collective, comm) && use_neighbor_blocks(collective, INPUT, sent) && \
     use_neighbor_blocks(collective, OUTPUT, received) && neighbor_blocks_are_apart(collective))

COLLECTIVE(Neighbor_allgather, Ineighbor_allgather, (EQUAL_ARGUMENTS, comm), EQUAL_PARAMETERS, MPI_Comm comm)
{
    return NEIGHBORS(EQUAL(sendbuf, sendcount, sendtype, 0), EQUAL(recvbuf, recvcount, recvtype, recvcount));
}

COLLECTIVE(Neighbor_allgatherv, Ineighbor_allgatherv, (GATHERV_ARGUMENTS, comm), GATHERV_PARAMETERS,
           MPI_Comm comm)
{
    return NEIGHBORS(EQUAL(sendbuf, sendcount, sendtype, 0), VARYING(recvbuf, recvcounts, displs, recvtype));
}

COLLECTIVE(Neighbor_alltoall, Ineighbor_alltoall, (EQUAL_ARGUMENTS, comm), EQUAL_PARAMETERS, MPI_Comm comm)
{
    return NEIGHBORS(EQUAL(sendbuf, sendcount, sendtype, sendcount),
                     EQUAL(recvbuf, recvcount, recvtype, recvcount));
}

COLLECTIVE(Neighbor_alltoallv, Ineighbor_alltoallv, (ALLTOALLV_ARGUMENTS), ALLTOALLV_PARAMETERS)
{
    return NEIGHBORS(VARYING(sendbuf, sendcounts, sdispls, sendtype),
                     VARYING(recvbuf, recvcounts, rdispls, recvtype));
}

COLLECTIVE(Neighbor_alltoallw, Ineighbor_alltoallw, (ALLTOALLW_ARGUMENTS), ALLTOALLW_PARAMETERS(MPI_Aint))
{
    return NEIGHBORS(TYPED(sendbuf, sendcounts, addresses, sdispls, sendtypes),
                     TYPED(recvbuf, recvcounts, addresses, rdispls, recvtypes));
}
