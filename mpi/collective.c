#include "mpi/collective.h"

#include "mpi/topology.h"

static bool submit(struct collective *collective, rcoll_form form, MPI_Request *request)
{
    struct stage *stages = collective->stages;
    rcoll_comm *comm = collective->comm->native;
    if (form != RCOLL_PERSISTENT)
        rcoll_mpi_stages_pack(stages);
    if (form == RCOLL_BLOCKING) {
        int result = rcoll_submit(&collective->call, comm, form, NULL);
        rcoll_mpi_stages_unpack(stages, result, NULL);
        return native(result);
    }

    struct request *made;
    if (!GIVEN(request) || !(made = rcoll_mpi_request_new(collective->comm, form == RCOLL_PERSISTENT)))
        return false;
    rcoll_request **part = next_part(made);
    int result = rcoll_submit(&collective->call, comm, form, part);
    collective->stages = NULL;
    return publish_request(made, rcoll_mpi_stages_attach(stages, result, part), request);
}

bool rcoll_mpi_collective_launch(struct collective *collective, bool ready, rcoll_form form,
                                 MPI_Request *request)
{
    bool launched = ready && submit(collective, form, request);
    rcoll_mpi_stages_free(collective->stages);
    if (collective->bound_op)
        rcoll_op_free(collective->bound_op);
    return launched;
}

/* A communicator runs one collective call at a time, and rcoll_submit copies the blocks. */
rcoll_block *rcoll_mpi_collective_blocks(struct comm *comm, enum side side)
{
    int most = comm->size;
    if (comm->topology && comm->topology->sources.count > most)
        most = comm->topology->sources.count;
    if (comm->topology && comm->topology->destinations.count > most)
        most = comm->topology->destinations.count;
    if (!comm->blocks && !(comm->blocks = rcoll_mpi_allocate(2 * (size_t)most, sizeof *comm->blocks)))
        return NULL;
    return side == INPUT ? comm->blocks : comm->blocks + most;
}
