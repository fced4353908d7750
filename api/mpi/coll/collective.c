#include "api/mpi/coll/collective.h"

#include "api/mpi/core/info.h"
#include "api/mpi/topo/topology.h"

#include <stdlib.h>

static bool submit(struct collective *collective, rcoll_form form, MPI_Request *request)
{
    struct staging_buffer *staging = collective->staging;
    rcoll_comm *comm = collective->comm->native;
    if (form != RCOLL_PERSISTENT)
        rcoll_mpi_staging_pack(staging);
    if (form == RCOLL_BLOCKING) {
        int result = rcoll_submit(&collective->call, comm, form, NULL);
        rcoll_mpi_staging_unpack(staging, result, NULL);
        return native_ok(result);
    }

    if (!NOT_NULL(request))
        return false;
    *request = MPI_REQUEST_NULL;
    rcoll_request *native;
    int result = rcoll_submit(&collective->call, comm, form, &native);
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
}

static bool submit_and_release(struct collective *collective, bool valid, rcoll_form form,
                               MPI_Request *request)
{
    bool submitted = false;
    if (valid)
        submitted = submit(collective, form, request);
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

rcoll_block *rcoll_mpi_collective_blocks(struct collective *collective, enum side side)
{
    const struct comm *comm = collective->comm;
    int inputs = comm->size, outputs = comm->size;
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
