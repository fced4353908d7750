#include "api/mpi/comm/group.h"

#include "api/mpi/core/comm.h"

#include <stdlib.h>

struct group *rcoll_mpi_group_find(MPI_Group handle, const char *name)
{
    static struct group empty;
    return handle == MPI_GROUP_EMPTY ? &empty : find_object(KIND_GROUP, handle, name);
}

static struct group *new_group(int room)
{
    return rcoll_mpi_object_new(KIND_GROUP, sizeof(struct group) + (size_t)room * sizeof(int));
}

struct group *rcoll_mpi_group_of(const rcoll_comm *comm, int first, int size)
{
    struct group *group = new_group(size);
    for (int i = 0; group && i < size; i++)
        group->members[group->size++] = rcoll_world_rank(comm, first + i);
    return group;
}

void rcoll_mpi_group_delete(struct group *group)
{
    if (group)
        rcoll_mpi_object_delete(&group->object);
}

bool rcoll_mpi_group_publish(struct group *group, MPI_Group *newgroup)
{
    if (!group)
        return false;
    *newgroup = group->size ? (MPI_Group)group : MPI_GROUP_EMPTY;
    if (!group->size)
        rcoll_mpi_group_delete(group);
    return true;
}

int rcoll_mpi_group_rank(const struct group *group)
{
    for (int i = 0; i < group->size; i++)
        if (group->members[i] == rcoll_mpi_world.rank)
            return i;
    return MPI_UNDEFINED;
}

int *rcoll_mpi_group_index(const struct group *group)
{
    int *index = rcoll_mpi_allocate((size_t)rcoll_mpi_world.size, sizeof *index);
    if (!index)
        return NULL;
    for (int i = 0; i < rcoll_mpi_world.size; i++)
        index[i] = MPI_UNDEFINED;
    for (int i = 0; i < group->size; i++)
        index[group->members[i]] = i;
    return index;
}

bool rcoll_mpi_group_compare(const struct group *a, const struct group *b, int *result)
{
    int *in_b = rcoll_mpi_group_index(b);
    if (!in_b)
        return false;
    *result = a->size == b->size ? MPI_IDENT : MPI_UNEQUAL;
    for (int i = 0; i < a->size && *result != MPI_UNEQUAL; i++)
        if (in_b[a->members[i]] != i)
            *result = in_b[a->members[i]] == MPI_UNDEFINED ? MPI_UNEQUAL : MPI_SIMILAR;
    free(in_b);
    return true;
}

ENTRY(MPI_Group_size, MPI_Group group, int *size)
{
    const struct group *found = FIND_GROUP(group);
    if (!found)
        return RAISE(NO_COMM);
    return CHECKED(NO_COMM, SET_OUTPUT(size, found->size));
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
    if (!a || !b || !NOT_NULL(result))
        return RAISE(NO_COMM);
    return CHECKED(NO_COMM, rcoll_mpi_group_compare(a, b, result));
}

ENTRY(MPI_Group_translate_ranks, MPI_Group group1, int n, const int ranks1[], MPI_Group group2, int ranks2[])
{
    const struct group *a = FIND_GROUP(group1), *b = FIND_GROUP(group2);
    if (!a || !b || !NOT_NEGATIVE(MPI_ERR_ARG, n) || !ARRAY_NOT_NULL(ranks1, n) || !ARRAY_NOT_NULL(ranks2, n))
        return RAISE(NO_COMM);
    int *in_b = rcoll_mpi_group_index(b);
    if (!in_b)
        return RAISE(NO_COMM);
    int i = 0;
    for (; i < n && (ranks1[i] == MPI_PROC_NULL || IS_INDEX(MPI_ERR_RANK, ranks1[i], a->size)); i++)
        ranks2[i] = ranks1[i] == MPI_PROC_NULL ? MPI_PROC_NULL : in_b[a->members[ranks1[i]]];
    free(in_b);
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
        rcoll_mpi_group_delete(found);
    *group = MPI_GROUP_NULL;
    return MPI_SUCCESS;
}

/* ---- Sets ---- */

enum set_operation { UNION, INTERSECTION, DIFFERENCE };

static struct group *combine(const struct group *a, enum set_operation operation, const struct group *b)
{
    /* A union is all of one group, and then the other's difference from it. */
    const struct group *filtered = operation == UNION ? b : a;
    int *in_other = rcoll_mpi_group_index(operation == UNION ? a : b);
    struct group *made = in_other ? new_group(a->size + b->size) : NULL;
    for (int i = 0; made && operation == UNION && i < a->size; i++)
        made->members[made->size++] = a->members[i];
    for (int i = 0; made && i < filtered->size; i++)
        if ((in_other[filtered->members[i]] != MPI_UNDEFINED) == (operation == INTERSECTION))
            made->members[made->size++] = filtered->members[i];
    free(in_other);
    return made;
}

ENTRY(MPI_Group_union, MPI_Group group1, MPI_Group group2, MPI_Group *newgroup)
{
    const struct group *a = FIND_GROUP(group1), *b = FIND_GROUP(group2);
    if (!a || !b || !NOT_NULL(newgroup))
        return RAISE(NO_COMM);
    return CHECKED(NO_COMM, rcoll_mpi_group_publish(combine(a, UNION, b), newgroup));
}

ENTRY(MPI_Group_intersection, MPI_Group group1, MPI_Group group2, MPI_Group *newgroup)
{
    const struct group *a = FIND_GROUP(group1), *b = FIND_GROUP(group2);
    if (!a || !b || !NOT_NULL(newgroup))
        return RAISE(NO_COMM);
    return CHECKED(NO_COMM, rcoll_mpi_group_publish(combine(a, INTERSECTION, b), newgroup));
}

ENTRY(MPI_Group_difference, MPI_Group group1, MPI_Group group2, MPI_Group *newgroup)
{
    const struct group *a = FIND_GROUP(group1), *b = FIND_GROUP(group2);
    if (!a || !b || !NOT_NULL(newgroup))
        return RAISE(NO_COMM);
    return CHECKED(NO_COMM, rcoll_mpi_group_publish(combine(a, DIFFERENCE, b), newgroup));
}

/* ---- Selections by rank ---- */

struct selection {
    const struct group *from;
    struct group *chosen;
    bool *taken; /* by rank in `from` */
};

static bool select_rank(struct selection *selection, int rank)
{
    if (!check_in_range(MPI_ERR_RANK, rank, 0, selection->from->size - 1, "a listed rank"))
        return false;
    if (selection->taken[rank])
        return FAIL(MPI_ERR_RANK, "rank %d is listed twice", rank);
    selection->taken[rank] = true;
    selection->chosen->members[selection->chosen->size++] = selection->from->members[rank];
    return true;
}

static bool select_range(struct selection *selection, int first, int last, int stride)
{
    if (stride == 0 || (stride > 0 ? last < first : last > first))
        return FAIL(MPI_ERR_ARG, "a stride of %d does not lead from rank %d to %d", stride, first, last);
    for (int64_t rank = first; stride > 0 ? rank <= last : rank >= last; rank += stride)
        if (!select_rank(selection, (int)rank))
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
    struct selection selection = {from, new_group(from->size),
                                  rcoll_mpi_allocate((size_t)from->size, sizeof(bool))};
    bool valid = selection.chosen && selection.taken;
    for (int i = 0; valid && i < n; i++)
        valid = ranks ? select_rank(&selection, ranks[i])
                      : select_range(&selection, ranges[i][0], ranges[i][1], ranges[i][2]);
    free(selection.taken);
    if (valid && include)
        return rcoll_mpi_group_publish(selection.chosen, newgroup);
    if (valid)
        valid = rcoll_mpi_group_publish(combine(from, DIFFERENCE, selection.chosen), newgroup);
    rcoll_mpi_group_delete(selection.chosen);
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
