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
    return rcoll_mpi_attributes_clear(&comm->attributes, comm_handle(comm)) &&
           rcoll_mpi_buffer_close(&comm->buffer);
}

void rcoll_mpi_comm_take_hints(struct comm *comm, MPI_Info info)
{
    for (size_t i = 0; i < LENGTH(assertion_keys); i++) {
        if (rcoll_mpi_info_says(info, assertion_keys[i], "true"))
            comm->assertions |= 1U << i;
        else if (rcoll_mpi_info_says(info, assertion_keys[i], "false"))
            comm->assertions &= ~(1U << i);
    }
}

ENTRY(MPI_Comm_free, MPI_Comm *comm)
{
    struct comm *on;
    if (!GIVEN(comm) || !(on = find_comm(*comm, "comm")))
        return RAISE(NO_COMM);
    if (is_predefined(*comm))
        return OUTCOME(*comm, FAIL(MPI_ERR_COMM, "comm is %s, which cannot be freed",
                                   *comm == MPI_COMM_WORLD ? "MPI_COMM_WORLD" : "MPI_COMM_SELF"));
    if (!rcoll_mpi_comm_clear(on))
        return RAISE(*comm);
    release_comm(on);
    *comm = MPI_COMM_NULL;
    return MPI_SUCCESS;
}

ENTRY(MPI_Comm_rank, MPI_Comm comm, int *rank)
{
    const struct comm *on = FIND_COMM(comm);
    return OUTCOME(comm, on && ANSWER(rank, on->rank));
}

ENTRY(MPI_Comm_size, MPI_Comm comm, int *size)
{
    const struct comm *on = FIND_COMM(comm);
    return OUTCOME(comm, on && ANSWER(size, on->size));
}

ENTRY(MPI_Comm_remote_size, MPI_Comm comm, int *size)
{
    const struct comm *on = FIND_INTERCOMM(comm);
    return OUTCOME(comm, on && ANSWER(size, on->peers));
}

ENTRY(MPI_Comm_test_inter, MPI_Comm comm, int *flag)
{
    const struct comm *on = FIND_COMM(comm);
    return OUTCOME(comm, on && ANSWER(flag, on->inter));
}

static struct group *group_of(const struct comm *comm, bool remote)
{
    return remote ? rcoll_mpi_group_of(comm->native, comm->first_peer, comm->peers)
                  : rcoll_mpi_group_of(comm->native, comm->first_local, comm->size);
}

ENTRY(MPI_Comm_group, MPI_Comm comm, MPI_Group *group)
{
    const struct comm *on = FIND_COMM(comm);
    return OUTCOME(comm, on && GIVEN(group) && rcoll_mpi_group_publish(group_of(on, false), group));
}

ENTRY(MPI_Comm_remote_group, MPI_Comm comm, MPI_Group *group)
{
    const struct comm *on = FIND_INTERCOMM(comm);
    return OUTCOME(comm, on && GIVEN(group) && rcoll_mpi_group_publish(group_of(on, true), group));
}

/* Raises *result to how unlike the groups are; the four answers rise in that order. */
static bool compare_groups(const struct comm *a, const struct comm *b, bool remote, int *result)
{
    struct group *of_a = group_of(a, remote), *of_b = group_of(b, remote);
    int likeness;
    bool compared = of_a && of_b && rcoll_mpi_group_compare(of_a, of_b, &likeness);
    if (compared && likeness > *result)
        *result = likeness;
    rcoll_mpi_group_delete(of_a);
    rcoll_mpi_group_delete(of_b);
    return compared;
}

ENTRY(MPI_Comm_compare, MPI_Comm comm1, MPI_Comm comm2, int *result)
{
    const struct comm *a = FIND_COMM(comm1), *b = FIND_COMM(comm2);
    return OUTCOME(comm1, a && b && ANSWER(result, a == b ? MPI_IDENT : MPI_CONGRUENT) &&
                              compare_groups(a, b, false, result) && compare_groups(a, b, true, result));
}

ENTRY(MPI_Comm_set_info, MPI_Comm comm, MPI_Info info)
{
    struct comm *on = FIND_COMM(comm);
    if (!on || !rcoll_mpi_info_check(info))
        return RAISE(comm);
    rcoll_mpi_comm_take_hints(on, info);
    return MPI_SUCCESS;
}

ENTRY(MPI_Comm_get_info, MPI_Comm comm, MPI_Info *info_used)
{
    const struct comm *on = FIND_COMM(comm);
    if (!on || !GIVEN(info_used))
        return RAISE(comm);
    const char *pairs[2 * LENGTH(assertion_keys) + 3] = {"mpi_memory_alloc_kinds", "mpi,system"};
    for (size_t i = 0; i < LENGTH(assertion_keys); i++) {
        pairs[2 * i + 2] = assertion_keys[i];
        pairs[2 * i + 3] = on->assertions >> i & 1 ? "true" : "false";
    }
    return OUTCOME(comm, rcoll_mpi_info_from(pairs, info_used));
}

/* No job is ever spawned, so none has a parent. */
ENTRY(MPI_Comm_get_parent, MPI_Comm *parent)
{
    if (!GIVEN(parent))
        return RAISE(NO_COMM);
    *parent = MPI_COMM_NULL;
    return MPI_SUCCESS;
}
