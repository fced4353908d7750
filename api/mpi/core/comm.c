/* Making and destroying the object behind a communicator handle. */
#include "api/mpi/core/comm.h"

#include "api/mpi/core/errors.h"

struct comm rcoll_mpi_world = {.name = "MPI_COMM_WORLD"}, rcoll_mpi_self = {.name = "MPI_COMM_SELF"};
_Atomic bool rcoll_mpi_has_revoked;

static void set_up(struct comm *comm, rcoll_comm *native_comm, MPI_Errhandler errhandler)
{
    comm->object.references = 1;
    comm->native = native_comm;
    comm->rank = rcoll_rank(native_comm);
    comm->size = comm->peers = rcoll_size(native_comm);
    comm->errhandler = errhandler;
}

void rcoll_mpi_group_release(struct group *group)
{
    while (group && drop(&group->object)) {
        struct group *original = group->original;
        if (!original)
            rcoll_ranks_destroy(&group->ranks);
        release_session(group->session);
        rcoll_mpi_object_delete(&group->object);
        group = original;
    }
}

static void tear_down(struct comm *comm)
{
    comm->object.kind = 0;
    release_session(comm->session);
    for (int i = 0; i < 2; i++) {
        rcoll_mpi_group_release(comm->groups[i]);
        comm->groups[i] = NULL;
    }
    struct object *topology = (struct object *)comm->topology;
    if (topology && drop(topology))
        rcoll_mpi_object_delete(topology);
}

void rcoll_mpi_comms_start(void)
{
    set_up(&rcoll_mpi_world, RCOLL_WORLD, rcoll_mpi_initial_errhandler(NULL));
    set_up(&rcoll_mpi_self, rcoll_self(), rcoll_mpi_world.errhandler);
}

void rcoll_mpi_comms_publish(void)
{
    rcoll_mpi_world.object.kind = rcoll_mpi_self.object.kind = KIND_COMM;
}

void rcoll_mpi_comms_withdraw(void)
{
    rcoll_mpi_errhandler_set(&rcoll_mpi_world.errhandler, rcoll_mpi_initial_errhandler(NULL));
    rcoll_mpi_errhandler_set(&rcoll_mpi_self.errhandler, rcoll_mpi_initial_errhandler(NULL));
    tear_down(&rcoll_mpi_world);
    tear_down(&rcoll_mpi_self);
}

void rcoll_mpi_comm_set_session(struct comm *comm, struct session *session)
{
    comm->session = hold_session(session);
    if (session)
        rcoll_comm_set_owner(comm->native, session);
}

struct comm *rcoll_mpi_comm_new(rcoll_comm *native_comm, struct comm *parent)
{
    struct comm *comm = rcoll_mpi_object_new(KIND_COMM, sizeof *comm);
    if (!comm) {
        rcoll_comm_free(native_comm);
        return NULL;
    }
    set_up(comm, native_comm, rcoll_mpi_errhandler_get(&parent->errhandler));
    rcoll_mpi_comm_set_session(comm, parent->session);
    return comm;
}

void rcoll_mpi_comm_make_inter(struct comm *comm, int local_size, bool local_first)
{
    comm->inter = true;
    comm->peers = comm->size - local_size;
    comm->size = local_size;
    comm->first_local = local_first ? 0 : comm->peers;
    comm->first_peer = local_first ? local_size : 0;
    comm->rank -= comm->first_local;
}

void rcoll_mpi_comm_destroy(struct comm *comm)
{
    rcoll_comm_free(comm->native);
    rcoll_mpi_errhandler_release(comm->errhandler);
    tear_down(comm);
    rcoll_mpi_object_delete(&comm->object);
}
