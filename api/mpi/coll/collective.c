#include "api/mpi/coll/collective.h"

#include "api/mpi/coll/overlap.h"
#include "api/mpi/core/info.h"
#include "api/mpi/topo/topology.h"

#include <stdlib.h>

static int submit_natively(const struct collective *collective, rcoll_form form, rcoll_request **request)
{
    const struct gaps *input = collective->gaps[INPUT], *output = collective->gaps[OUTPUT];
    const struct comm *comm = collective->comm;
    if (comm->inter)
        return rcoll_submit_between(&collective->call, comm->first_local + comm->first_peer,
                                    collective->remote_bytes, input ? input->layouts : NULL,
                                    output ? output->layouts : NULL, comm->native, form, request);
    if (!has_gaps(collective))
        return rcoll_submit(&collective->call, comm->native, form, request);
    return rcoll_submit_layout(&collective->call, input ? input->layouts : NULL,
                               output ? output->layouts : NULL, comm->native, form, request);
}

static bool submit(struct collective *collective, rcoll_form form, MPI_Request *request)
{
    struct staging_buffer *staging = collective->staging;
    if (form != RCOLL_PERSISTENT)
        rcoll_mpi_staging_pack(staging);
    if (form == RCOLL_BLOCKING) {
        int result = submit_natively(collective, form, NULL);
        rcoll_mpi_staging_unpack(staging, result, NULL);
        return native_ok(result);
    }

    if (!NOT_NULL(request))
        return false;
    *request = MPI_REQUEST_NULL;
    rcoll_request *native;
    int result = submit_natively(collective, form, &native);
    collective->staging = NULL;
    if (!rcoll_mpi_staging_attach(staging, result, &native))
        return false;
    *request = embed_request(native, collective->comm, form == RCOLL_PERSISTENT, EMPTY_STATUS);
    return true;
}

void rcoll_mpi_collective_release(struct collective *collective)
{
    rcoll_mpi_staging_free(collective->staging);
    if (collective->bound_op)
        rcoll_op_free(collective->bound_op);
    free(collective->many_blocks);
    free(collective->gaps[INPUT]);
    free(collective->gaps[OUTPUT]);
}

static bool submit_and_release(struct collective *collective, bool valid, rcoll_form form,
                               MPI_Request *request)
{
    bool submitted = valid && submit(collective, form, request);
    rcoll_mpi_collective_release(collective);
    return submitted;
}

bool rcoll_mpi_collective_run(struct collective *collective, bool valid)
{
    return submit_and_release(collective, valid, RCOLL_BLOCKING, NULL);
}

bool rcoll_mpi_collective_start(struct collective *collective, bool valid, MPI_Request *request)
{
    return submit_and_release(collective, valid, RCOLL_NONBLOCKING, request);
}

bool rcoll_mpi_collective_init(struct collective *collective, bool valid, MPI_Info info, MPI_Request *request)
{
    return submit_and_release(collective, valid && rcoll_mpi_info_check(info), RCOLL_PERSISTENT, request);
}

bool rcoll_mpi_collective_translate_root(struct collective *collective)
{
    const struct comm *comm = collective->comm;
    int *root = &collective->call.root;
    if (*root == MPI_ROOT)
        *root = comm->first_local + comm->rank;
    else if (*root == MPI_PROC_NULL)
        *root = RCOLL_NO_ROOT;
    else if (*root >= 0 && *root < comm->peers)
        *root += comm->first_peer;
    else
        return FAIL(MPI_ERR_ROOT, "root is %d, but must be from 0 to %d, MPI_ROOT or MPI_PROC_NULL", *root,
                    comm->peers - 1);
    return true;
}

rcoll_block *rcoll_mpi_collective_blocks(struct collective *collective, enum side side)
{
    const struct comm *comm = collective->comm;
    int inputs = collective->call.collective == RCOLL_REDUCE_SCATTERV ? comm->size : comm->peers;
    int outputs = comm->peers;
    if (collective->call.collective == RCOLL_NEIGHBORS) {
        inputs = comm->topology->destinations.live_count;
        outputs = comm->topology->sources.live_count;
    }

    rcoll_block *blocks = collective->few_blocks;
    size_t count = (size_t)inputs + (size_t)outputs;
    if (count > LENGTH(collective->few_blocks)) {
        if (!collective->many_blocks)
            collective->many_blocks = rcoll_mpi_allocate(count, sizeof *blocks);
        blocks = collective->many_blocks;
        if (!blocks)
            return NULL;
    }
    return side == INPUT ? blocks : blocks + inputs;
}

struct gaps *rcoll_mpi_collective_gaps(struct collective *collective, enum side side, int count)
{
    struct gaps *gaps =
        rcoll_mpi_allocate(1, sizeof *gaps + (size_t)count * (sizeof(void *) + sizeof(rcoll_block)));
    if (gaps)
        gaps->covered = (rcoll_block *)(gaps->layouts + count);
    return collective->gaps[side] = gaps;
}

bool rcoll_mpi_collective_blocks_are_apart(const struct collective *collective, int sent, int received,
                                           int unchanged, bool may_share)
{
    rcoll_call call = collective->call;
    if (collective->gaps[INPUT])
        call.input_blocks = collective->gaps[INPUT]->covered;
    if (collective->gaps[OUTPUT])
        call.output_blocks = collective->gaps[OUTPUT]->covered;
    return rcoll_mpi_blocks_are_apart(&call, sent, received, unchanged, may_share);
}
