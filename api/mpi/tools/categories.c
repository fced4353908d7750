/* Categories of variables. They go by the variables' names, so a new setting or counter always has one. */
#include "api/mpi/tools/tools.h"

#include <fnmatch.h>

/* A variable belongs to the first category whose pattern fits its name, in either case. */
static const struct category {
    const char *name, *description, *pattern;
} categories[] = {
    {"rdma", "The RDMA transport and its cache of registered memory.", "*@(rdma|devices|rails|_tos)*"},
    {"tcp", "The TCP transport.", "*tcp*"},
    {"collectives", "Algorithms, reduction kernels, boards and multicast.",
     "*@(algorithm|tuning|kernels|plans|board|multicast)*"},
    {"progress", "The progress thread, and how a rank waits.", "*@(progress|sleeps|crowded)*"},
    {"diagnostics", "Notices, reports and timeouts.", "*@(report|quiet|backtrace|stall|timeout)*"},
    {"general", "Messages, connections, and all that has no other category.", "*"},
};

static const char *category_name(int index)
{
    return (size_t)index < LENGTH(categories) ? categories[index].name : NULL;
}

static int category_of(const char *variable)
{
    int index = 0;
    while (fnmatch(categories[index].pattern, variable, FNM_CASEFOLD | FNM_EXTMATCH) != 0)
        index++;
    return index;
}

/* Stores up to `room` indices, and returns how many there are in all. */
static int members(int category, name_function *name_of, int room, int *indices)
{
    int count = 0;
    for (int i = 0; name_of(i); i++) {
        if (category_of(name_of(i)) != category)
            continue;
        if (count < room)
            indices[count] = i;
        count++;
    }
    return count;
}

static int list_members(int category, name_function *name_of, int room, int *indices)
{
    if (!rcoll_mpi_tools_are_open() || !category_name(category))
        return rcoll_mpi_tools_refuse(MPI_T_ERR_INVALID_INDEX);
    if (room < 0 || (room > 0 && !indices))
        return MPI_T_ERR_INVALID;
    members(category, name_of, room, indices);
    return MPI_SUCCESS;
}

ENTRY(MPI_T_category_get_num, int *num_cat)
{
    return rcoll_mpi_tools_count(category_name, num_cat);
}

ENTRY(MPI_T_category_get_index, const char *name, int *cat_index)
{
    return rcoll_mpi_tools_find(category_name, name, cat_index);
}

ENTRY(MPI_T_category_get_info, int cat_index, char *name, int *name_len, char *desc, int *desc_len,
      int *num_cvars, int *num_pvars, int *num_categories)
{
    if (!rcoll_mpi_tools_are_open() || !category_name(cat_index))
        return rcoll_mpi_tools_refuse(MPI_T_ERR_INVALID_INDEX);
    rcoll_mpi_tools_give_text(categories[cat_index].name, name, name_len);
    rcoll_mpi_tools_give_text(categories[cat_index].description, desc, desc_len);
    GIVE(num_cvars, members(cat_index, rcoll_mpi_cvar_name, 0, NULL));
    GIVE(num_pvars, members(cat_index, rcoll_mpi_pvar_name, 0, NULL));
    GIVE(num_categories, 0);
    return MPI_SUCCESS;
}

ENTRY(MPI_T_category_get_num_events, int cat_index, int *num_events)
{
    if (!category_name(cat_index))
        return rcoll_mpi_tools_refuse(MPI_T_ERR_INVALID_INDEX);
    return rcoll_mpi_tools_count(rcoll_mpi_no_name, num_events);
}

ENTRY(MPI_T_category_get_cvars, int cat_index, int len, int indices[])
{
    return list_members(cat_index, rcoll_mpi_cvar_name, len, indices);
}

ENTRY(MPI_T_category_get_pvars, int cat_index, int len, int indices[])
{
    return list_members(cat_index, rcoll_mpi_pvar_name, len, indices);
}

ENTRY(MPI_T_category_get_events, int cat_index, int len, int indices[])
{
    return list_members(cat_index, rcoll_mpi_no_name, len, indices);
}

ENTRY(MPI_T_category_get_categories, int cat_index, int len, int indices[])
{
    return list_members(cat_index, rcoll_mpi_no_name, len, indices);
}

/* The categories never change. */
ENTRY(MPI_T_category_changed, int *update_number)
{
    if (!rcoll_mpi_tools_are_open() || !update_number)
        return rcoll_mpi_tools_refuse(MPI_T_ERR_INVALID);
    *update_number = 0;
    return MPI_SUCCESS;
}
