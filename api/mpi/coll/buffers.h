/* Turning a collective's buffer arguments into the input and output of an rcoll_call. */
#pragma once

#include "api/mpi/coll/collective.h"
#include "api/mpi/coll/overlap.h"
#include "api/mpi/core/counts.h"

/* One side of the call is `blocks` blocks of `count` elements; *bytes gets the length of one. */
#define ADD_BUFFER(side, access, buffer, count, type, blocks, bytes)                              \
    add_buffer(collective, side, access, buffer, count, find_type_of(count, type, #type), blocks, \
               NAMES(buffer, count, type), bytes)

/* An intercommunicator does not take MPI_IN_PLACE. The check of the buffer, which follows, refuses it. */
ALWAYS_INLINE bool in_place(struct collective *collective, enum side side, const void *buffer)
{
    if (buffer != MPI_IN_PLACE || collective->comm->inter)
        return false;
    set_buffer(collective, side, RCOLL_IN_PLACE);
    return true;
}

/* The native reductions and alltoall take equal buffers to mean in place, except between two groups. */
ALWAYS_INLINE bool same_or_apart(const struct collective *collective, size_t input_bytes, size_t output_bytes)
{
    const rcoll_call *call = &collective->call;
    return !overlap(call->input, input_bytes, call->output, output_bytes) ||
           (call->input == call->output && !collective->comm->inter) || refuse_overlap();
}

/* In place, the output holds the operands too. */
static inline unsigned output_access(const void *sendbuf)
{
    return sendbuf == MPI_IN_PLACE ? READ | WRITTEN : WRITTEN;
}

#define ADD_SENDBUF(blocks, bytes) ADD_BUFFER(INPUT, READ, sendbuf, sendcount, sendtype, blocks, bytes)
#define ADD_RECVBUF(access, blocks, bytes) \
    ADD_BUFFER(OUTPUT, access, recvbuf, recvcount, recvtype, blocks, bytes)

/* A rank's block to itself must fit exactly. */
static inline bool check_same_length(size_t sent, size_t received)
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
    int rank = collective->comm->rank, size = collective->comm->peers;
    if (has_gaps(collective))
        return true;
    if (call->bytes && !collective->comm->inter &&
        own == add_offset(all, blocks ? blocks[rank].offset : rank * (MPI_Count)call->bytes)) {
        set_buffer(collective, side, RCOLL_IN_PLACE);
        return true;
    }
    if (!blocks)
        return !overlap(own, call->bytes, all, (size_t)size * call->bytes) || refuse_overlap();
    for (int i = 0; i < size; i++)
        if (overlap(own, call->bytes, add_offset(all, blocks[i].offset), blocks[i].bytes))
            return refuse_overlap();
    return true;
}
