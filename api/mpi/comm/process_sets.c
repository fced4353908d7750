/* What a program may ask of a session: its hints, its process sets, and the group of each set. */
#include "api/mpi/comm/group.h"
#include "api/mpi/core/info.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

static const char *const names[] = {"mpi://WORLD", "mpi://SELF"};

/* Programs that were written for MPICH also spell the names in lower case. */
bool rcoll_mpi_process_set_find(const char *pset_name, struct process_set *set)
{
    if (!NOT_NULL(pset_name))
        return false;
    if (strcasecmp(pset_name, names[0]) == 0)
        *set = (struct process_set){0, rcoll_mpi_world.size};
    else if (strcasecmp(pset_name, names[1]) == 0)
        *set = (struct process_set){rcoll_mpi_world.rank, 1};
    else
        return FAIL(MPI_ERR_ARG, "pset_name is \"%s\", but the process sets are %s and %s", pset_name,
                    names[0], names[1]);
    return true;
}

ENTRY(MPI_Session_get_info, MPI_Session session, MPI_Info *info_used)
{
    const struct session *found = FIND_SESSION(session);
    if (!found || !NOT_NULL(info_used))
        return RAISE(session);
    const char *const pairs[] = {"thread_level", found->thread_level, "mpi_memory_alloc_kinds", "mpi,system",
                                 NULL};
    return CHECKED(session, rcoll_mpi_info_from(pairs, info_used));
}

ENTRY(MPI_Session_get_num_psets, MPI_Session session, MPI_Info info, int *npset_names)
{
    if (!FIND_SESSION(session) || !rcoll_mpi_info_check(info))
        return RAISE(session);
    return CHECKED(session, SET_OUTPUT(npset_names, LENGTH(names)));
}

ENTRY(MPI_Session_get_nth_pset, MPI_Session session, MPI_Info info, int n, int *pset_len, char *pset_name)
{
    if (!FIND_SESSION(session) || !rcoll_mpi_info_check(info) || !IS_INDEX(MPI_ERR_ARG, n, LENGTH(names)) ||
        !NOT_NULL(pset_len) || !NOT_NEGATIVE(MPI_ERR_ARG, *pset_len) || !ARRAY_NOT_NULL(pset_name, *pset_len))
        return RAISE(session);
    if (*pset_len > 0)
        rcoll_mpi_copy_text(pset_name, names[n], (size_t)*pset_len);
    *pset_len = (int)strlen(names[n]) + 1;
    return MPI_SUCCESS;
}

ENTRY(MPI_Session_get_pset_info, MPI_Session session, const char *pset_name, MPI_Info *info)
{
    struct process_set set;
    if (!FIND_SESSION(session) || !rcoll_mpi_process_set_find(pset_name, &set) || !NOT_NULL(info))
        return RAISE(session);
    char size[16];
    snprintf(size, sizeof size, "%d", set.size);
    return CHECKED(session, rcoll_mpi_info_from((const char *[]){"mpi_size", size, NULL}, info));
}

ENTRY(MPI_Group_from_session_pset, MPI_Session session, const char *pset_name, MPI_Group *newgroup)
{
    struct session *found = FIND_SESSION(session);
    struct process_set set;
    if (!found || !rcoll_mpi_process_set_find(pset_name, &set) || !NOT_NULL(newgroup))
        return RAISE(session);
    return CHECKED(session, rcoll_mpi_group_of_set(set, found, newgroup));
}
