/* A collective call on its way to rcoll_submit.
 *
 * Each collective has a function describe_NAME, which checks the arguments and fills in a struct collective.
 * Its blocking, non-blocking and persistent forms all call that, and differ only in how they submit the
 * result. The common case is inline, and allocates nothing. */
#pragma once

#include "api/mpi/coll/op.h"
#include "api/mpi/p2p/request.h"

enum side { INPUT, OUTPUT };

/* The blocks of a side in which some have gaps. A buffer with no list of blocks counts as one block. */
struct gaps {
    /* For the check of overlap: all of a contiguous block, but only the first byte of one with gaps. */
    rcoll_block *covered;
    const rcoll_layout *layouts[];
};

struct collective {
    rcoll_call call;
    struct comm *comm;
    size_t remote_bytes;  /* on an intercommunicator; see rcoll_submit_between */
    struct gaps *gaps[2]; /* by side; NULL if it is contiguous */
    bool stages;          /* data with gaps is copied whole, and not packed as it moves */
    struct staging_buffer *staging;
    rcoll_op *bound_op;
    rcoll_neighbors neighbors;
    /* The blocks of both sides, which rcoll_submit copies. They lie on the heap only if they are many. */
    rcoll_block *many_blocks;
    rcoll_block few_blocks[64];
};

/* The three forms of a collective. Each submits the call if its description is `valid`, and in any case
 * releases what the description holds. */
bool rcoll_mpi_collective_run(struct collective *collective, bool valid);
bool rcoll_mpi_collective_start(struct collective *collective, bool valid, MPI_Request *request);
bool rcoll_mpi_collective_init(struct collective *collective, bool valid, MPI_Info info,
                               MPI_Request *request);
void rcoll_mpi_collective_release(struct collective *collective);
/* Turns the root that was given for an intercommunicator into a native one. */
bool rcoll_mpi_collective_translate_root(struct collective *collective);
/* Room for the blocks of one side. */
rcoll_block *rcoll_mpi_collective_blocks(struct collective *collective, enum side side);
/* Makes the gaps of a side, with no layouts yet. */
struct gaps *rcoll_mpi_collective_gaps(struct collective *collective, enum side side, int count);
/* As rcoll_mpi_blocks_are_apart. Of two blocks with gaps, it can only tell whether they begin at one byte. */
bool rcoll_mpi_collective_blocks_are_apart(const struct collective *collective, int sent, int received,
                                           int unchanged, bool may_share);

/* Returns its argument. An initialiser would also clear few_blocks, which is long. */
ALWAYS_INLINE struct collective *cleared(struct collective *collective)
{
    collective->call = (rcoll_call){.struct_bytes = sizeof(rcoll_call)};
    collective->gaps[INPUT] = collective->gaps[OUTPUT] = NULL;
    collective->stages = false;
    collective->remote_bytes = 0;
    collective->staging = NULL;
    collective->bound_op = NULL;
    collective->many_blocks = NULL;
    return collective;
}

ALWAYS_INLINE bool has_gaps(const struct collective *collective)
{
    return collective->gaps[INPUT] || collective->gaps[OUTPUT];
}

/* One buffer for both sides may mean MPI_IN_PLACE. For data with gaps there is no telling, so it is staged,
 * which is right either way. */
ALWAYS_INLINE void stage_if_same(struct collective *collective, const void *sendbuf, const void *recvbuf)
{
    collective->stages = sendbuf == recvbuf && sendbuf != MPI_BOTTOM;
}

ALWAYS_INLINE bool run_blocking(struct collective *collective, bool valid)
{
    if (valid && !collective->comm->inter && !collective->staging && !collective->many_blocks &&
        !has_gaps(collective))
        return native_ok(rcoll_submit(&collective->call, collective->comm->native, RCOLL_BLOCKING, NULL));
    return rcoll_mpi_collective_run(collective, valid);
}

ALWAYS_INLINE bool set_comm(struct collective *collective, rcoll_collective which, MPI_Comm comm)
{
    collective->call.collective = which;
    collective->comm = which == RCOLL_SCAN || which == RCOLL_EXSCAN ? FIND_INTRACOMM(comm) : FIND_COMM(comm);
    return collective->comm != NULL;
}

ALWAYS_INLINE bool set_comm_and_root(struct collective *collective, rcoll_collective which, int root,
                                     MPI_Comm comm)
{
    collective->call.root = root;
    if (!set_comm(collective, which, comm))
        return false;
    if (collective->comm->inter)
        return rcoll_mpi_collective_translate_root(collective);
    return IS_INDEX(MPI_ERR_ROOT, root, collective->comm->size);
}

ALWAYS_INLINE bool at_root(const struct collective *collective)
{
    return collective->comm->first_local + collective->comm->rank == collective->call.root;
}

/* This rank has given MPI_PROC_NULL as the root, so its other arguments mean nothing. */
ALWAYS_INLINE bool has_no_part(const struct collective *collective)
{
    return collective->call.root == RCOLL_NO_ROOT;
}

/* Sets the operator, and returns the type by which to lay out its operands. */
ALWAYS_INLINE struct datatype *set_operator(struct collective *collective, MPI_Op op, MPI_Datatype datatype)
{
    struct datatype *type = find_committed(datatype, "datatype");
    if (!type)
        return NULL;
    struct op *found = find_op(op);
    if (!found)
        return NULL;
    collective->stages = true; /* an operator needs its operands contiguous */
    if (type->padded)
        type = type->padded;
    if (found->families & type->family) {
        collective->call.op = found->builtin;
        collective->call.type = type->arithmetic;
        return type;
    }
    collective->call.op = collective->bound_op = rcoll_mpi_op_bind(found, type, &collective->staging);
    return collective->bound_op ? type : NULL;
}

ALWAYS_INLINE void set_buffer(struct collective *collective, enum side side, void *bytes)
{
    if (side == INPUT)
        collective->call.input = bytes;
    else
        collective->call.output = bytes;
}

/* Makes a buffer of `blocks` blocks of `count` elements one side of the call, and gives a block's bytes. */
ALWAYS_INLINE bool add_buffer(struct collective *collective, enum side side, unsigned access,
                              const void *buffer, MPI_Count count, struct datatype *type, int blocks,
                              struct argument_names names, size_t *bytes)
{
    struct data data;
    void *address;
    if (!check_data(&data, buffer, count, type, names))
        return false;
    *bytes = data.bytes;
    if (__builtin_mul_overflow(count, blocks, &count))
        count = INT64_MAX;
    if (blocks != 1 && !check_data(&data, buffer, count, type, names))
        return false;
    if (!is_contiguous(&data) && !collective->stages) {
        struct gaps *gaps = rcoll_mpi_collective_gaps(collective, side, 1);
        if (!gaps)
            return false;
        gaps->layouts[0] = layout_of(type);
        address = data.base;
    } else if (!contiguous_or_staged(&collective->staging, data, access, &address)) {
        return false;
    }
    set_buffer(collective, side, address);
    return true;
}
