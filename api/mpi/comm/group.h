/* Groups are lists of ranks of the world. */
#pragma once

#include "api/mpi/core/object.h"

struct group {
    struct object object;
    int size;
    int members[];
};

struct group *rcoll_mpi_group_find(MPI_Group handle, const char *name);
#define FIND_GROUP(handle) rcoll_mpi_group_find(handle, #handle)

/* The ranks `first` to `first + size - 1` of a native communicator. */
struct group *rcoll_mpi_group_of(const rcoll_comm *comm, int first, int size);
/* Gives a new group to the program, unless it is NULL. */
bool rcoll_mpi_group_publish(struct group *group, MPI_Group *newgroup);
void rcoll_mpi_group_delete(struct group *group);

/* This process's rank, or MPI_UNDEFINED. */
int rcoll_mpi_group_rank(const struct group *group);
/* For each rank of the world, its rank in the group or MPI_UNDEFINED. The caller frees it. */
int *rcoll_mpi_group_index(const struct group *group);
bool rcoll_mpi_group_compare(const struct group *a, const struct group *b, int *result);
