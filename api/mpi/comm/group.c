#include "api/mpi/comm/group.h"

#include <stdlib.h>

struct group *rcoll_mpi_group_find(MPI_Group handle, const char *name)
{
    static struct group empty = {.ranks.stride = 1};
    return handle == MPI_GROUP_EMPTY ? &empty : find_object(KIND_GROUP, handle, name);
}

/* The members of a group that is being made. */
struct members {
    int *world_ranks;
    int count;
    bool failed;
};

static void add_member(struct members *members, int world_rank)
{
    if (!members->failed && GROW(members->world_ranks, members->count))
        members->world_ranks[members->count++] = world_rank;
    else
        members->failed = true;
}

/* Frees the members. NULL on failure. */
static struct group *new_group(struct members *members, struct session *session)
{
    struct group *group = members->failed ? NULL : rcoll_mpi_object_new(KIND_GROUP, sizeof *group);
    if (group)
        group->session = hold_session(session);
    if (group && !rcoll_ranks_init(&group->ranks, members->world_ranks, members->count)) {
        rcoll_mpi_set_error(MPI_ERR_NO_MEM, "cannot allocate a group of %d ranks", members->count);
        rcoll_mpi_group_release(group);
        group = NULL;
    }
    free(members->world_ranks);
    return group;
}

struct group *rcoll_mpi_group_of(struct comm *comm, bool remote)
{
    remote &= comm->inter;
    rcoll_mpi_lock();
    if (!comm->groups[remote]) {
        struct members members = {0};
        int first = remote ? comm->first_peer : comm->first_local;
        for (int i = 0; i < (remote ? comm->peers : comm->size); i++)
            add_member(&members, rcoll_world_rank(comm->native, first + i));
        comm->groups[remote] = new_group(&members, comm->session);
    }
    struct group *group = comm->groups[remote];
    rcoll_mpi_unlock();
    return group;
}

bool rcoll_mpi_group_share(struct group *group, MPI_Group *newgroup)
{
    struct group *copy = group ? rcoll_mpi_object_new(KIND_GROUP, sizeof *copy) : NULL;
    if (!copy)
        return false;
    hold(&group->object);
    copy->ranks = group->ranks;
    copy->original = group;
    copy->session = hold_session(group->session);
    *newgroup = (MPI_Group)copy;
    return true;
}

/* Gives a new group to the program, unless it is NULL. */
static bool publish(struct group *group, MPI_Group *newgroup)
{
    if (!group)
        return false;
    *newgroup = group->ranks.size ? (MPI_Group)group : MPI_GROUP_EMPTY;
    if (!group->ranks.size)
        rcoll_mpi_group_release(group);
    return true;
}

bool rcoll_mpi_group_of_list(int *world_ranks, int count, struct session *session, MPI_Group *newgroup)
{
    return publish(new_group(&(struct members){world_ranks, count, false}, session), newgroup);
}

bool rcoll_mpi_group_of_set(struct process_set set, struct session *session, MPI_Group *newgroup)
{
    struct members members = {0};
    for (int i = 0; i < set.size; i++)
        add_member(&members, set.first + i);
    return publish(new_group(&members, session), newgroup);
}

int rcoll_mpi_group_rank(const struct group *group)
{
    return rank_in_group(group, rcoll_mpi_world.rank);
}

int rcoll_mpi_group_compare(const struct group *a, const struct group *b)
{
    int result = a->ranks.size == b->ranks.size ? MPI_IDENT : MPI_UNEQUAL;
    for (int i = 0; i < a->ranks.size && result != MPI_UNEQUAL; i++)
        if (world_rank_of(a, i) != world_rank_of(b, i))
            result = rank_in_group(b, world_rank_of(a, i)) == MPI_UNDEFINED ? MPI_UNEQUAL : MPI_SIMILAR;
    return result;
}

ENTRY(MPI_Group_size, MPI_Group group, int *size)
{
    const struct group *found = FIND_GROUP(group);
    if (!found)
        return RAISE(NO_COMM);
    return CHECKED(NO_COMM, SET_OUTPUT(size, found->ranks.size));
}

ENTRY(MPI_Group_rank, MPI_Group group, int *rank)
{
    const struct group *found = FIND_GROUP(group);
    if (!found)
        return RAISE(NO_COMM);
    return CHECKED(NO_COMM, SET_OUTPUT(rank, rcoll_mpi_group_rank(found)));
}

ENTRY(MPI_Group_compare, MPI_Group group1, MPI_Group group2, int *result)
{
    const struct group *a = FIND_GROUP(group1), *b = FIND_GROUP(group2);
    if (!a || !b)
        return RAISE(NO_COMM);
    return CHECKED(NO_COMM, SET_OUTPUT(result, rcoll_mpi_group_compare(a, b)));
}

ENTRY(MPI_Group_translate_ranks, MPI_Group group1, int n, const int ranks1[], MPI_Group group2, int ranks2[])
{
    const struct group *a = FIND_GROUP(group1), *b = FIND_GROUP(group2);
    if (!a || !b || !NOT_NEGATIVE(MPI_ERR_ARG, n) || !ARRAY_NOT_NULL(ranks1, n) || !ARRAY_NOT_NULL(ranks2, n))
        return RAISE(NO_COMM);
    int i = 0;
    for (; i < n && (ranks1[i] == MPI_PROC_NULL || IS_INDEX(MPI_ERR_RANK, ranks1[i], a->ranks.size)); i++)
        ranks2[i] =
            ranks1[i] == MPI_PROC_NULL ? MPI_PROC_NULL : rank_in_group(b, world_rank_of(a, ranks1[i]));
    return CHECKED(NO_COMM, i == n);
}

ENTRY(MPI_Group_free, MPI_Group *group)
{
    if (!NOT_NULL(group))
        return RAISE(NO_COMM);
    struct group *found = rcoll_mpi_group_find(*group, "group");
    if (!found)
        return RAISE(NO_COMM);
    if (*group != MPI_GROUP_EMPTY)
        rcoll_mpi_group_release(found);
    *group = MPI_GROUP_NULL;
    return MPI_SUCCESS;
}

/* ---- Sets ---- */

enum set_operation { UNION, INTERSECTION, DIFFERENCE };

static struct group *combine(const struct group *a, enum set_operation operation, const struct group *b)
{
    /* A union is all of one group, and then the other's difference from it. */
    const struct group *filtered = operation == UNION ? b : a;
    const struct group *other = operation == UNION ? a : b;
    struct members members = {0};
    for (int i = 0; operation == UNION && i < a->ranks.size; i++)
        add_member(&members, world_rank_of(a, i));
    for (int i = 0; i < filtered->ranks.size; i++) {
        int member = world_rank_of(filtered, i);
        if ((rank_in_group(other, member) != MPI_UNDEFINED) == (operation == INTERSECTION))
            add_member(&members, member);
    }
    return new_group(&members, a->session ? a->session : b->session);
}

ENTRY(MPI_Group_union, MPI_Group group1, MPI_Group group2, MPI_Group *newgroup)
{
    const struct group *a = FIND_GROUP(group1), *b = FIND_GROUP(group2);
    if (!a || !b || !NOT_NULL(newgroup))
        return RAISE(NO_COMM);
    return CHECKED(NO_COMM, publish(combine(a, UNION, b), newgroup));
}

ENTRY(MPI_Group_intersection, MPI_Group group1, MPI_Group group2, MPI_Group *newgroup)
{
    const struct group *a = FIND_GROUP(group1), *b = FIND_GROUP(group2);
    if (!a || !b || !NOT_NULL(newgroup))
        return RAISE(NO_COMM);
    return CHECKED(NO_COMM, publish(combine(a, INTERSECTION, b), newgroup));
}

ENTRY(MPI_Group_difference, MPI_Group group1, MPI_Group group2, MPI_Group *newgroup)
{
    const struct group *a = FIND_GROUP(group1), *b = FIND_GROUP(group2);
    if (!a || !b || !NOT_NULL(newgroup))
        return RAISE(NO_COMM);
    return CHECKED(NO_COMM, publish(combine(a, DIFFERENCE, b), newgroup));
}

/* ---- Selections by rank ---- */

static bool select_rank(struct members *chosen, const struct group *from, int rank)
{
    if (!check_in_range(MPI_ERR_RANK, rank, 0, from->ranks.size - 1, "a listed rank"))
        return false;
    add_member(chosen, world_rank_of(from, rank));
    return !chosen->failed;
}

static bool select_range(struct members *chosen, const struct group *from, int first, int last, int stride)
{
    if (stride == 0 || (stride > 0 ? last < first : last > first))
        return FAIL(MPI_ERR_ARG, "a stride of %d does not lead from rank %d to %d", stride, first, last);
    for (int64_t rank = first; stride > 0 ? rank <= last : rank >= last; rank += stride)
        if (!select_rank(chosen, from, (int)rank))
            return false;
    return true;
}

/* Takes `n` ranks, or else `n` ranges. */
static bool subset(MPI_Group group, int n, const int *ranks, int (*ranges)[3], bool include,
                   MPI_Group *newgroup)
{
    const struct group *from = FIND_GROUP(group);
    if (!from || !NOT_NEGATIVE(MPI_ERR_ARG, n) || !NOT_NULL(newgroup))
        return false;
    struct members members = {0};
    /* Once there are more than the group has, one of them is there twice. */
    for (int i = 0; i < n && !members.failed && members.count <= from->ranks.size; i++)
        members.failed = !(ranks ? select_rank(&members, from, ranks[i])
                                 : select_range(&members, from, ranges[i][0], ranges[i][1], ranges[i][2]));
    struct group *chosen = new_group(&members, from->session);
    if (!chosen)
        return false;
    int repeated = rcoll_ranks_repeated(&chosen->ranks);
    bool valid = repeated == RCOLL_NOT_AMONG ||
                 FAIL(MPI_ERR_RANK, "rank %d is listed twice", rank_in_group(from, repeated));
    if (valid && include)
        return publish(chosen, newgroup);
    if (valid)
        valid = publish(combine(from, DIFFERENCE, chosen), newgroup);
    rcoll_mpi_group_release(chosen);
    return valid;
}

ENTRY(MPI_Group_incl, MPI_Group group, int n, const int ranks[], MPI_Group *newgroup)
{
    if (!ARRAY_NOT_NULL(ranks, n))
        return RAISE(NO_COMM);
    return CHECKED(NO_COMM, subset(group, n, ranks, NULL, true, newgroup));
}

ENTRY(MPI_Group_excl, MPI_Group group, int n, const int ranks[], MPI_Group *newgroup)
{
    if (!ARRAY_NOT_NULL(ranks, n))
        return RAISE(NO_COMM);
    return CHECKED(NO_COMM, subset(group, n, ranks, NULL, false, newgroup));
}

ENTRY(MPI_Group_range_incl, MPI_Group group, int n, int ranges[][3], MPI_Group *newgroup)
{
    if (!ARRAY_NOT_NULL(ranges, n))
        return RAISE(NO_COMM);
    return CHECKED(NO_COMM, subset(group, n, NULL, ranges, true, newgroup));
}

ENTRY(MPI_Group_range_excl, MPI_Group group, int n, int ranges[][3], MPI_Group *newgroup)
{
    if (!ARRAY_NOT_NULL(ranges, n))
        return RAISE(NO_COMM);
    return CHECKED(NO_COMM, subset(group, n, NULL, ranges, false, newgroup));
}
