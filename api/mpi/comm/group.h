/* Groups are ordered sets of ranks of the world. core/comm.h has the struct. */
#pragma once

#include "api/mpi/core/comm.h"

struct group *rcoll_mpi_group_find(MPI_Group handle, const char *name);
#define FIND_GROUP(handle) rcoll_mpi_group_find(handle, #handle)

/* The local group, or the one that messages name. It stays the communicator's. NULL if memory ran out. */
struct group *rcoll_mpi_group_of(struct comm *comm, bool remote);
/* Gives the program a handle of its own to the same ranks, unless `group` is NULL. */
bool rcoll_mpi_group_share(struct group *group, MPI_Group *newgroup);

/* A process set is a run of ranks of the world. */
struct process_set {
    int first, size;
};

bool rcoll_mpi_process_set_find(const char *pset_name, struct process_set *set);
/* Frees the list. */
bool rcoll_mpi_group_of_list(int *world_ranks, int count, struct session *session, MPI_Group *newgroup);
bool rcoll_mpi_group_of_set(struct process_set set, struct session *session, MPI_Group *newgroup);

static inline int world_rank_of(const struct group *group, int rank)
{
    return rcoll_ranks_at(&group->ranks, rank);
}

/* Or MPI_UNDEFINED. */
static inline int rank_in_group(const struct group *group, int world_rank)
{
    int rank = rcoll_ranks_find(&group->ranks, world_rank);
    return rank == RCOLL_NOT_AMONG ? MPI_UNDEFINED : rank;
}

/* This process's rank, or MPI_UNDEFINED. */
int rcoll_mpi_group_rank(const struct group *group);
int rcoll_mpi_group_compare(const struct group *a, const struct group *b);
