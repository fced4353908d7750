/* User Level Failure Mitigation (ULFM): going on after ranks have died. */
#include "api/mpi/comm/group.h"
#include "api/mpi/p2p/request.h"

#include <limits.h>
#include <stdlib.h>

/* ---- Revoking ---- */

ENTRY(MPIX_Comm_revoke, MPI_Comm comm)
{
    const struct comm *communicator = FIND_COMM(comm);
    rcoll_mpi_has_revoked = true;
    return CHECKED(comm, communicator && native_ok(rcoll_comm_revoke(communicator->native)));
}

ENTRY(MPIX_Comm_is_revoked, MPI_Comm comm, int *flag)
{
    const struct comm *communicator = FIND_COMM(comm);
    if (!communicator || !native_ok(rcoll_progress()))
        return RAISE(comm);
    return CHECKED(comm, SET_OUTPUT(flag, rcoll_comm_is_revoked(communicator->native) > 0));
}

/* ---- Listing and acknowledging deaths. An intercommunicator has those of both its groups. ---- */

static bool group_of_dead(const struct comm *comm, int count, MPI_Group *failedgrp)
{
    int *ranks = rcoll_mpi_allocate((size_t)count + 1, sizeof *ranks);
    if (!ranks)
        return false;
    rcoll_comm_failed(comm->native, ranks, count);
    for (int i = 0; i < count; i++)
        ranks[i] = rcoll_world_rank(comm->native, ranks[i]);
    return rcoll_mpi_group_of_list(ranks, count, comm->session, failedgrp);
}

ENTRY(MPIX_Comm_get_failed, MPI_Comm comm, MPI_Group *failedgrp)
{
    const struct comm *communicator = FIND_COMM(comm);
    if (!communicator || !NOT_NULL(failedgrp))
        return RAISE(comm);
    int count = rcoll_comm_failed(communicator->native, NULL, 0);
    return CHECKED(comm, native_ok(count) && group_of_dead(communicator, count, failedgrp));
}

ENTRY(MPIX_Comm_ack_failed, MPI_Comm comm, int num_to_ack, int *num_acked)
{
    const struct comm *communicator = FIND_COMM(comm);
    if (!communicator || !NOT_NEGATIVE(MPI_ERR_ARG, num_to_ack) || !NOT_NULL(num_acked))
        return RAISE(comm);
    *num_acked = rcoll_comm_acknowledge(communicator->native, num_to_ack);
    return CHECKED(comm, native_ok(*num_acked));
}

ENTRY(MPIX_Comm_failure_ack, MPI_Comm comm)
{
    const struct comm *communicator = FIND_COMM(comm);
    return CHECKED(comm, communicator && native_ok(rcoll_comm_acknowledge(communicator->native, INT_MAX)));
}

ENTRY(MPIX_Comm_failure_get_acked, MPI_Comm comm, MPI_Group *failedgrp)
{
    const struct comm *communicator = FIND_COMM(comm);
    if (!communicator || !NOT_NULL(failedgrp))
        return RAISE(comm);
    int count = rcoll_comm_acknowledge(communicator->native, 0);
    return CHECKED(comm, native_ok(count) && group_of_dead(communicator, count, failedgrp));
}

/* ---- Agreeing ---- */

/* Each group of an intercommunicator votes in its own half of the native flags, and reads the other. */
struct agreeing {
    uint64_t flags;
    int shift_of_result;
    int *flag;
};

static void deliver_flag(void *context, int result, const rcoll_status *status)
{
    (void)result, (void)status;
    const struct agreeing *agreeing = context;
    *agreeing->flag = (int)(uint32_t)(agreeing->flags >> agreeing->shift_of_result);
}

static bool start_agreeing(MPI_Comm handle, int *flag, MPI_Request *request)
{
    static const rcoll_hooks hooks = {sizeof hooks, .complete = deliver_flag, .release = free};
    struct comm *comm = find_comm(handle, "comm");
    if (!comm || !NOT_NULL(flag) || !NOT_NULL(request))
        return false;
    *request = MPI_REQUEST_NULL;
    struct agreeing *agreeing = rcoll_mpi_allocate(1, sizeof *agreeing);
    if (!agreeing)
        return false;
    uint64_t cleared = (uint32_t) ~*flag;
    *agreeing =
        (struct agreeing){~(cleared << (comm->first_local ? 32 : 0)), comm->first_peer ? 32 : 0, flag};
    rcoll_request *native;
    if (!native_ok(rcoll_comm_agree(comm->native, &agreeing->flags, &native))) {
        free(agreeing);
        return false;
    }
    rcoll_request_set_hooks(native, &hooks, agreeing);
    *request = embed_request(native, comm, false, EMPTY_STATUS);
    return true;
}

static bool finish(MPI_Request request)
{
    return rcoll_mpi_request_wait((struct request *)request, NULL, NULL);
}

ENTRY(MPIX_Comm_agree, MPI_Comm comm, int *flag)
{
    MPI_Request request;
    return CHECKED(comm, start_agreeing(comm, flag, &request) && finish(request));
}

ENTRY(MPIX_Comm_iagree, MPI_Comm comm, int *flag, MPI_Request *request)
{
    return CHECKED(comm, start_agreeing(comm, flag, request));
}

/* ---- Shrinking ---- */

struct shrinking {
    struct comm *old, *made; /* it holds both */
};

/* The survivors keep their order, so those of an intercommunicator's first group still come first. */
static void describe_survivors(void *context, int result, const rcoll_status *status)
{
    (void)result, (void)status;
    const struct comm *old = ((struct shrinking *)context)->old;
    struct comm *made = ((struct shrinking *)context)->made;
    int size = rcoll_size(made->native);
    made->rank = rcoll_rank(made->native);
    made->size = made->peers = size;
    if (!old->inter)
        return;
    int in_first = 0;
    for (int rank = 0; rank < old->first_local + old->first_peer && in_first < size; rank++)
        in_first += rcoll_world_rank(old->native, rank) == rcoll_world_rank(made->native, in_first);
    bool local_first = old->first_local == 0 && made->rank < in_first;
    rcoll_mpi_comm_make_inter(made, local_first ? in_first : size - in_first, local_first);
}

static void release_shrinking(void *context)
{
    struct shrinking *shrinking = context;
    release_request_comm(shrinking->old);
    release_comm(shrinking->made);
    free(shrinking);
}

static bool start_shrinking(MPI_Comm handle, MPI_Comm *newcomm, MPI_Request *request)
{
    static const rcoll_hooks hooks = {sizeof hooks, .complete = describe_survivors,
                                      .release = release_shrinking};
    struct comm *comm = find_comm(handle, "comm");
    if (!comm || !NOT_NULL(newcomm) || !NOT_NULL(request))
        return false;
    *newcomm = MPI_COMM_NULL;
    *request = MPI_REQUEST_NULL;
    rcoll_comm *shrunk;
    rcoll_request *native;
    if (!native_ok(rcoll_comm_shrink(comm->native, &shrunk, &native)))
        return false;
    struct comm *made = rcoll_mpi_comm_new(shrunk, comm);
    struct shrinking *shrinking = made ? rcoll_mpi_allocate(1, sizeof *shrinking) : NULL;
    if (!shrinking) {
        if (made)
            release_comm(made);
        rcoll_request_free(native);
        return false;
    }
    *shrinking = (struct shrinking){comm, made};
    made->inter = comm->inter;
    hold(&made->object);
    if (is_counted(comm))
        hold(&comm->object);
    rcoll_request_set_hooks(native, &hooks, shrinking);
    *newcomm = (MPI_Comm)made;
    *request = embed_request(native, comm, false, EMPTY_STATUS);
    return true;
}

ENTRY(MPIX_Comm_shrink, MPI_Comm comm, MPI_Comm *newcomm)
{
    MPI_Request request;
    if (!start_shrinking(comm, newcomm, &request))
        return RAISE(comm);
    if (finish(request))
        return MPI_SUCCESS;
    release_comm((struct comm *)*newcomm);
    *newcomm = MPI_COMM_NULL;
    return RAISE(comm);
}

ENTRY(MPIX_Comm_ishrink, MPI_Comm comm, MPI_Comm *newcomm, MPI_Request *request)
{
    return CHECKED(comm, start_shrinking(comm, newcomm, request));
}
