/* Freeing communicators, and asking about their groups and hints. */
#include "api/mpi/comm/management.h"

#include "api/mpi/comm/group.h"
#include "api/mpi/core/attributes.h"
#include "api/mpi/core/info.h"
#include "api/mpi/p2p/buffered.h"

static const char *const assertion_keys[] = {
    "mpi_assert_no_any_tag",
    "mpi_assert_no_any_source",
    "mpi_assert_exact_length",
    "mpi_assert_allow_overtaking",
    "mpi_assert_strict_persistent_collective_ordering",
};

bool rcoll_mpi_comm_clear(struct comm *comm)
{
    if (!rcoll_mpi_attributes_clear(&comm->attributes, comm_handle(comm)))
        return false;
    return rcoll_mpi_buffer_close(&comm->buffer);
}

void rcoll_mpi_comm_apply_hints(struct comm *comm, MPI_Info info)
{
    for (size_t i = 0; i < LENGTH(assertion_keys); i++) {
        if (rcoll_mpi_info_hint_is(info, assertion_keys[i], "true"))
            comm->assertions |= 1U << i;
        else if (rcoll_mpi_info_hint_is(info, assertion_keys[i], "false"))
            comm->assertions &= ~(1U << i);
    }
}

/* A disconnection also waits until no rank has traffic left on the communicator. */
static int give_up(MPI_Comm *comm, bool disconnects, const char *call)
{
    struct comm *communicator = NOT_NULL(comm) ? find_comm(*comm, "comm") : NULL;
    if (!communicator)
        return rcoll_mpi_raise(NO_COMM, call);
    if (is_predefined(*comm)) {
        rcoll_mpi_set_error(MPI_ERR_COMM, "comm is %s, which cannot be freed",
                            *comm == MPI_COMM_WORLD ? "MPI_COMM_WORLD" : "MPI_COMM_SELF");
        return rcoll_mpi_raise(*comm, call);
    }
    if (!rcoll_mpi_comm_clear(communicator))
        return rcoll_mpi_raise(*comm, call);
    if (disconnects && !(native_ok(rcoll_await_freed(communicator->native)) &&
                         native_ok(rcoll_barrier(communicator->native))))
        return rcoll_mpi_raise(*comm, call);
    release_comm(communicator);
    *comm = MPI_COMM_NULL;
    return MPI_SUCCESS;
}

ENTRY(MPI_Comm_free, MPI_Comm *comm)
{
    return give_up(comm, false, CALL_NAME);
}

ENTRY(MPI_Comm_disconnect, MPI_Comm *comm)
{
    return give_up(comm, true, CALL_NAME);
}

ENTRY(MPI_Comm_rank, MPI_Comm comm, int *rank)
{
    const struct comm *communicator = FIND_COMM(comm);
    if (!communicator)
        return RAISE(comm);
    return CHECKED(comm, SET_OUTPUT(rank, communicator->rank));
}

ENTRY(MPI_Comm_size, MPI_Comm comm, int *size)
{
    const struct comm *communicator = FIND_COMM(comm);
    if (!communicator)
        return RAISE(comm);
    return CHECKED(comm, SET_OUTPUT(size, communicator->size));
}

ENTRY(MPI_Comm_remote_size, MPI_Comm comm, int *size)
{
    const struct comm *communicator = FIND_INTERCOMM(comm);
    if (!communicator)
        return RAISE(comm);
    return CHECKED(comm, SET_OUTPUT(size, communicator->peers));
}

ENTRY(MPI_Comm_test_inter, MPI_Comm comm, int *flag)
{
    const struct comm *communicator = FIND_COMM(comm);
    if (!communicator)
        return RAISE(comm);
    return CHECKED(comm, SET_OUTPUT(flag, communicator->inter));
}

ENTRY(MPI_Comm_group, MPI_Comm comm, MPI_Group *group)
{
    struct comm *communicator = FIND_COMM(comm);
    if (!communicator || !NOT_NULL(group))
        return RAISE(comm);
    return CHECKED(comm, rcoll_mpi_group_share(rcoll_mpi_group_of(communicator, false), group));
}

ENTRY(MPI_Comm_remote_group, MPI_Comm comm, MPI_Group *group)
{
    struct comm *communicator = FIND_INTERCOMM(comm);
    if (!communicator || !NOT_NULL(group))
        return RAISE(comm);
    return CHECKED(comm, rcoll_mpi_group_share(rcoll_mpi_group_of(communicator, true), group));
}

_Static_assert(MPI_IDENT < MPI_CONGRUENT && MPI_CONGRUENT < MPI_SIMILAR && MPI_SIMILAR < MPI_UNEQUAL,
               "compare_groups relies on this order");

/* Keeps the larger of *result and the comparison of the groups, since a larger value means less alike. */
static bool compare_groups(struct comm *a, struct comm *b, bool remote, int *result)
{
    const struct group *of_a = rcoll_mpi_group_of(a, remote), *of_b = rcoll_mpi_group_of(b, remote);
    if (!of_a || !of_b)
        return false;
    int likeness = rcoll_mpi_group_compare(of_a, of_b);
    if (likeness > *result)
        *result = likeness;
    return true;
}

ENTRY(MPI_Comm_compare, MPI_Comm comm1, MPI_Comm comm2, int *result)
{
    struct comm *a = FIND_COMM(comm1), *b = FIND_COMM(comm2);
    if (!a || !b || !SET_OUTPUT(result, a == b ? MPI_IDENT : MPI_CONGRUENT))
        return RAISE(comm1);
    if (!compare_groups(a, b, false, result))
        return RAISE(comm1);
    return CHECKED(comm1, compare_groups(a, b, true, result));
}

ENTRY(MPI_Comm_set_info, MPI_Comm comm, MPI_Info info)
{
    struct comm *communicator = FIND_COMM(comm);
    if (!communicator || !rcoll_mpi_info_check(info))
        return RAISE(comm);
    rcoll_mpi_comm_apply_hints(communicator, info);
    return MPI_SUCCESS;
}

ENTRY(MPI_Comm_get_info, MPI_Comm comm, MPI_Info *info_used)
{
    const struct comm *communicator = FIND_COMM(comm);
    if (!communicator || !NOT_NULL(info_used))
        return RAISE(comm);
    const char *pairs[2 * LENGTH(assertion_keys) + 3] = {"mpi_memory_alloc_kinds", "mpi,system"};
    for (size_t i = 0; i < LENGTH(assertion_keys); i++) {
        pairs[2 * i + 2] = assertion_keys[i];
        pairs[2 * i + 3] = communicator->assertions >> i & 1 ? "true" : "false";
    }
    return CHECKED(comm, rcoll_mpi_info_from(pairs, info_used));
}

/* No job is ever spawned, so none has a parent. */
ENTRY(MPI_Comm_get_parent, MPI_Comm *parent)
{
    if (!NOT_NULL(parent))
        return RAISE(NO_COMM);
    *parent = MPI_COMM_NULL;
    return MPI_SUCCESS;
}
