/* The reductions and scans. */
#include "api/mpi/coll/buffers.h"

#define ADD_OPERANDS(side, access, buffer, count, blocks)                                             \
    add_buffer(collective, side, access, buffer, count, type, blocks, NAMES(buffer, count, datatype), \
               &collective->call.bytes)

/* Every rank gives `blocks` blocks of `count` operands, and gets one block back. */
ALWAYS_INLINE bool reduce_to_all(struct collective *collective, const void *sendbuf, void *recvbuf,
                                 MPI_Count count, int blocks, MPI_Datatype datatype, MPI_Op op)
{
    struct datatype *type = set_operator(collective, op, datatype);
    if (in_place(collective, INPUT, sendbuf))
        return ADD_OPERANDS(OUTPUT, READ | WRITTEN, recvbuf, count, blocks);
    const rcoll_call *call = &collective->call;
    if (!ADD_OPERANDS(INPUT, READ, sendbuf, count, blocks) ||
        !ADD_OPERANDS(OUTPUT, WRITTEN, recvbuf, count, 1))
        return false;
    return same_or_apart(collective, (size_t)blocks * call->bytes, call->bytes);
}

ALWAYS_INLINE bool describe_allreduce(struct collective *collective, const void *sendbuf, void *recvbuf,
                                      count_type count, MPI_Datatype datatype, MPI_Op op, MPI_Comm comm)
{
    if (!set_comm(collective, RCOLL_ALLREDUCE, comm))
        return false;
    return reduce_to_all(collective, sendbuf, recvbuf, count, 1, datatype, op);
}

/* Not inlined, so that the fast path below needs no stack frame for it. */
__attribute__((noinline)) static bool general_allreduce(const void *sendbuf, void *recvbuf, count_type count,
                                                        MPI_Datatype datatype, MPI_Op op, MPI_Comm comm)
{
    struct collective collective;
    bool valid = describe_allreduce(cleared(&collective), sendbuf, recvbuf, count, datatype, op, comm);
    return run_blocking(&collective, valid);
}

/* Solvers wait on this call more than on any other, so its usual case has a fast path. */
COUNTED_ENTRY(MPI_Allreduce, MPI_Allreduce_c, const void *sendbuf, void *recvbuf, count_type count,
              MPI_Datatype datatype, MPI_Op op, MPI_Comm comm)
{
    const struct comm *communicator = lookup_comm(comm);
    const struct datatype *type = predefined_type(datatype);
    const struct op *by = predefined_op(op);
    size_t bytes = type ? (size_t)count * (size_t)type->extent : 0;
    if (communicator && !communicator->inter && type && by && (by->families & type->family) && count >= 0 &&
        sendbuf && !is_predefined(recvbuf) && !overlap(sendbuf, bytes, recvbuf, bytes))
        return CHECKED(comm, native_ok(rcoll_allreduce(sendbuf, recvbuf, (size_t)count, type->arithmetic,
                                                       by->builtin, communicator->native)));
    return CHECKED(comm, general_allreduce(sendbuf, recvbuf, count, datatype, op, comm));
}

COUNTED_ENTRY(MPI_Iallreduce, MPI_Iallreduce_c, const void *sendbuf, void *recvbuf, count_type count,
              MPI_Datatype datatype, MPI_Op op, MPI_Comm comm, MPI_Request *request)
{
    struct collective collective;
    bool valid = describe_allreduce(cleared(&collective), sendbuf, recvbuf, count, datatype, op, comm);
    return CHECKED(comm, rcoll_mpi_collective_start(&collective, valid, request));
}

COUNTED_ENTRY(MPI_Allreduce_init, MPI_Allreduce_init_c, const void *sendbuf, void *recvbuf, count_type count,
              MPI_Datatype datatype, MPI_Op op, MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
    struct collective collective;
    bool valid = describe_allreduce(cleared(&collective), sendbuf, recvbuf, count, datatype, op, comm);
    return CHECKED(comm, rcoll_mpi_collective_init(&collective, valid, info, request));
}

ALWAYS_INLINE bool describe_reduce(struct collective *collective, const void *sendbuf, void *recvbuf,
                                   count_type count, MPI_Datatype datatype, MPI_Op op, int root,
                                   MPI_Comm comm)
{
    if (!set_comm_and_root(collective, RCOLL_REDUCE, root, comm))
        return false;
    if (has_no_part(collective))
        return true;
    if (at_root(collective) && !collective->comm->inter)
        return reduce_to_all(collective, sendbuf, recvbuf, count, 1, datatype, op);
    struct datatype *type = set_operator(collective, op, datatype);
    if (at_root(collective))
        return ADD_OPERANDS(OUTPUT, WRITTEN, recvbuf, count, 1);
    return ADD_OPERANDS(INPUT, READ, sendbuf, count, 1);
}

COUNTED_ENTRY(MPI_Reduce, MPI_Reduce_c, const void *sendbuf, void *recvbuf, count_type count,
              MPI_Datatype datatype, MPI_Op op, int root, MPI_Comm comm)
{
    struct collective collective;
    bool valid = describe_reduce(cleared(&collective), sendbuf, recvbuf, count, datatype, op, root, comm);
    return CHECKED(comm, run_blocking(&collective, valid));
}

COUNTED_ENTRY(MPI_Ireduce, MPI_Ireduce_c, const void *sendbuf, void *recvbuf, count_type count,
              MPI_Datatype datatype, MPI_Op op, int root, MPI_Comm comm, MPI_Request *request)
{
    struct collective collective;
    bool valid = describe_reduce(cleared(&collective), sendbuf, recvbuf, count, datatype, op, root, comm);
    return CHECKED(comm, rcoll_mpi_collective_start(&collective, valid, request));
}

COUNTED_ENTRY(MPI_Reduce_init, MPI_Reduce_init_c, const void *sendbuf, void *recvbuf, count_type count,
              MPI_Datatype datatype, MPI_Op op, int root, MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
    struct collective collective;
    bool valid = describe_reduce(cleared(&collective), sendbuf, recvbuf, count, datatype, op, root, comm);
    return CHECKED(comm, rcoll_mpi_collective_init(&collective, valid, info, request));
}

ALWAYS_INLINE bool describe_scan(struct collective *collective, const void *sendbuf, void *recvbuf,
                                 count_type count, MPI_Datatype datatype, MPI_Op op, MPI_Comm comm)
{
    if (!set_comm(collective, RCOLL_SCAN, comm))
        return false;
    return reduce_to_all(collective, sendbuf, recvbuf, count, 1, datatype, op);
}

COUNTED_ENTRY(MPI_Scan, MPI_Scan_c, const void *sendbuf, void *recvbuf, count_type count,
              MPI_Datatype datatype, MPI_Op op, MPI_Comm comm)
{
    struct collective collective;
    bool valid = describe_scan(cleared(&collective), sendbuf, recvbuf, count, datatype, op, comm);
    return CHECKED(comm, run_blocking(&collective, valid));
}

COUNTED_ENTRY(MPI_Iscan, MPI_Iscan_c, const void *sendbuf, void *recvbuf, count_type count,
              MPI_Datatype datatype, MPI_Op op, MPI_Comm comm, MPI_Request *request)
{
    struct collective collective;
    bool valid = describe_scan(cleared(&collective), sendbuf, recvbuf, count, datatype, op, comm);
    return CHECKED(comm, rcoll_mpi_collective_start(&collective, valid, request));
}

COUNTED_ENTRY(MPI_Scan_init, MPI_Scan_init_c, const void *sendbuf, void *recvbuf, count_type count,
              MPI_Datatype datatype, MPI_Op op, MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
    struct collective collective;
    bool valid = describe_scan(cleared(&collective), sendbuf, recvbuf, count, datatype, op, comm);
    return CHECKED(comm, rcoll_mpi_collective_init(&collective, valid, info, request));
}

ALWAYS_INLINE bool describe_exscan(struct collective *collective, const void *sendbuf, void *recvbuf,
                                   count_type count, MPI_Datatype datatype, MPI_Op op, MPI_Comm comm)
{
    if (!set_comm(collective, RCOLL_EXSCAN, comm))
        return false;
    if (collective->comm->rank != 0)
        return reduce_to_all(collective, sendbuf, recvbuf, count, 1, datatype, op);
    /* Rank 0 gets no result, and need not pass a buffer for one. The native call is given the
     * operands as an in-place buffer, which on rank 0 it only reads. */
    struct datatype *type = set_operator(collective, op, datatype);
    collective->call.input = RCOLL_IN_PLACE;
    return sendbuf == MPI_IN_PLACE ? ADD_OPERANDS(OUTPUT, READ, recvbuf, count, 1)
                                   : ADD_OPERANDS(OUTPUT, READ, sendbuf, count, 1);
}

COUNTED_ENTRY(MPI_Exscan, MPI_Exscan_c, const void *sendbuf, void *recvbuf, count_type count,
              MPI_Datatype datatype, MPI_Op op, MPI_Comm comm)
{
    struct collective collective;
    bool valid = describe_exscan(cleared(&collective), sendbuf, recvbuf, count, datatype, op, comm);
    return CHECKED(comm, run_blocking(&collective, valid));
}

COUNTED_ENTRY(MPI_Iexscan, MPI_Iexscan_c, const void *sendbuf, void *recvbuf, count_type count,
              MPI_Datatype datatype, MPI_Op op, MPI_Comm comm, MPI_Request *request)
{
    struct collective collective;
    bool valid = describe_exscan(cleared(&collective), sendbuf, recvbuf, count, datatype, op, comm);
    return CHECKED(comm, rcoll_mpi_collective_start(&collective, valid, request));
}

COUNTED_ENTRY(MPI_Exscan_init, MPI_Exscan_init_c, const void *sendbuf, void *recvbuf, count_type count,
              MPI_Datatype datatype, MPI_Op op, MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
    struct collective collective;
    bool valid = describe_exscan(cleared(&collective), sendbuf, recvbuf, count, datatype, op, comm);
    return CHECKED(comm, rcoll_mpi_collective_init(&collective, valid, info, request));
}

ALWAYS_INLINE bool describe_reduce_scatter_block(struct collective *collective, const void *sendbuf,
                                                 void *recvbuf, count_type recvcount, MPI_Datatype datatype,
                                                 MPI_Op op, MPI_Comm comm)
{
    if (!set_comm(collective, RCOLL_REDUCE_SCATTER, comm) || !NOT_NEGATIVE(MPI_ERR_COUNT, recvcount))
        return false;
    return reduce_to_all(collective, sendbuf, recvbuf, recvcount, collective->comm->size, datatype, op);
}

COUNTED_ENTRY(MPI_Reduce_scatter_block, MPI_Reduce_scatter_block_c, const void *sendbuf, void *recvbuf,
              count_type recvcount, MPI_Datatype datatype, MPI_Op op, MPI_Comm comm)
{
    struct collective collective;
    bool valid =
        describe_reduce_scatter_block(cleared(&collective), sendbuf, recvbuf, recvcount, datatype, op, comm);
    return CHECKED(comm, run_blocking(&collective, valid));
}

COUNTED_ENTRY(MPI_Ireduce_scatter_block, MPI_Ireduce_scatter_block_c, const void *sendbuf, void *recvbuf,
              count_type recvcount, MPI_Datatype datatype, MPI_Op op, MPI_Comm comm, MPI_Request *request)
{
    struct collective collective;
    bool valid =
        describe_reduce_scatter_block(cleared(&collective), sendbuf, recvbuf, recvcount, datatype, op, comm);
    return CHECKED(comm, rcoll_mpi_collective_start(&collective, valid, request));
}

COUNTED_ENTRY(MPI_Reduce_scatter_block_init, MPI_Reduce_scatter_block_init_c, const void *sendbuf,
              void *recvbuf, count_type recvcount, MPI_Datatype datatype, MPI_Op op, MPI_Comm comm,
              MPI_Info info, MPI_Request *request)
{
    struct collective collective;
    bool valid =
        describe_reduce_scatter_block(cleared(&collective), sendbuf, recvbuf, recvcount, datatype, op, comm);
    return CHECKED(comm, rcoll_mpi_collective_init(&collective, valid, info, request));
}

ALWAYS_INLINE bool describe_reduce_scatter(struct collective *collective, const void *sendbuf, void *recvbuf,
                                           const count_type recvcounts[], MPI_Datatype datatype, MPI_Op op,
                                           MPI_Comm comm)
{
    if (!set_comm(collective, RCOLL_REDUCE_SCATTERV, comm) || !NOT_NULL(recvcounts))
        return false;
    struct datatype *type = set_operator(collective, op, datatype);
    rcoll_block *blocks = type ? rcoll_mpi_collective_blocks(collective, INPUT) : NULL;
    if (!blocks)
        return false;
    collective->call.input_blocks = blocks;
    MPI_Count total = 0;
    size_t size = (size_t)type->size;
    for (int i = 0; i < collective->comm->size; total += recvcounts[i++]) {
        if (!NOT_NEGATIVE(MPI_ERR_COUNT, recvcounts[i]) ||
            !IN_RANGE(MPI_ERR_COUNT, recvcounts[i], 0, INT64_MAX - total))
            return false;
        blocks[i] = (rcoll_block){(ptrdiff_t)((size_t)total * size), (size_t)recvcounts[i] * size};
    }
    if (in_place(collective, INPUT, sendbuf)) {
        if (!ADD_OPERANDS(OUTPUT, READ | WRITTEN, recvbuf, total, 1))
            return false;
    } else if (!ADD_OPERANDS(INPUT, READ, sendbuf, total, 1) ||
               !ADD_OPERANDS(OUTPUT, WRITTEN, recvbuf, recvcounts[collective->comm->rank], 1) ||
               !same_or_apart(collective, (size_t)total * size, collective->call.bytes)) {
        return false;
    }
    collective->call.bytes = blocks[collective->comm->rank].bytes;
    return true;
}

COUNTED_ENTRY(MPI_Reduce_scatter, MPI_Reduce_scatter_c, const void *sendbuf, void *recvbuf,
              const count_type recvcounts[], MPI_Datatype datatype, MPI_Op op, MPI_Comm comm)
{
    struct collective collective;
    bool valid =
        describe_reduce_scatter(cleared(&collective), sendbuf, recvbuf, recvcounts, datatype, op, comm);
    return CHECKED(comm, run_blocking(&collective, valid));
}

COUNTED_ENTRY(MPI_Ireduce_scatter, MPI_Ireduce_scatter_c, const void *sendbuf, void *recvbuf,
              const count_type recvcounts[], MPI_Datatype datatype, MPI_Op op, MPI_Comm comm,
              MPI_Request *request)
{
    struct collective collective;
    bool valid =
        describe_reduce_scatter(cleared(&collective), sendbuf, recvbuf, recvcounts, datatype, op, comm);
    return CHECKED(comm, rcoll_mpi_collective_start(&collective, valid, request));
}

COUNTED_ENTRY(MPI_Reduce_scatter_init, MPI_Reduce_scatter_init_c, const void *sendbuf, void *recvbuf,
              const count_type recvcounts[], MPI_Datatype datatype, MPI_Op op, MPI_Comm comm, MPI_Info info,
              MPI_Request *request)
{
    struct collective collective;
    bool valid =
        describe_reduce_scatter(cleared(&collective), sendbuf, recvbuf, recvcounts, datatype, op, comm);
    return CHECKED(comm, rcoll_mpi_collective_init(&collective, valid, info, request));
}

static bool reduce_here(struct collective *collective, const void *inbuf, void *inoutbuf, MPI_Count count,
                        struct datatype *type)
{
    if (!ADD_OPERANDS(INPUT, READ, inbuf, count, 1) ||
        !ADD_OPERANDS(OUTPUT, READ | WRITTEN, inoutbuf, count, 1))
        return false;
    const rcoll_call *call = &collective->call;
    /* One buffer as both operands is harmless, since each element then depends only on itself. */
    if (call->input != call->output && overlap(call->input, call->bytes, call->output, call->bytes))
        return FAIL(MPI_ERR_BUFFER, "inbuf and inoutbuf overlap");
    rcoll_mpi_staging_pack(collective->staging);
    int result = rcoll_reduce_local(call->input, call->output, call->bytes / rcoll_type_bytes(call->type),
                                    call->type, call->op);
    rcoll_mpi_staging_unpack(collective->staging, result, NULL);
    return native_ok(result);
}

COUNTED_ENTRY(MPI_Reduce_local, MPI_Reduce_local_c, const void *inbuf, void *inoutbuf, count_type count,
              MPI_Datatype datatype, MPI_Op op)
{
    struct collective collective;
    cleared(&collective);
    bool reduced = reduce_here(&collective, inbuf, inoutbuf, count, set_operator(&collective, op, datatype));
    rcoll_mpi_collective_release(&collective);
    return CHECKED(NO_COMM, reduced);
}
