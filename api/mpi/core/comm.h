/* Communicators. An intercommunicator is two ranges of ranks in one native communicator. */
#pragma once

#include "api/mpi/core/session.h"
#include "runtime/base/ranks.h"

struct group {
    struct object object;
    struct rcoll_ranks ranks; /* of the world */
    struct group *original;   /* that owns the list of ranks, if this one does not */
    struct session *session;
};

struct comm {
    struct object object;
    int rank, size;        /* in the local group */
    int first_local;       /* the native rank of the local group's rank 0 */
    int first_peer, peers; /* the group that messages name: the remote one, or else the local one */
    bool inter;
    bool errhandler_was_set;
    rcoll_comm *native;
    MPI_Errhandler errhandler;
    unsigned assertions;     /* a bit for each mpi_assert_ hint that is true */
    struct group *groups[2]; /* the local and the remote one, once they have been needed */
    struct attribute *attributes;
    struct topology *topology; /* shared with duplicates; one allocation that starts with a struct object */
    struct send_buffer *buffer;
    struct session *session;
    char name[MPI_MAX_OBJECT_NAME];
};

#pragma GCC visibility push(hidden)
extern struct comm rcoll_mpi_world, rcoll_mpi_self;
extern _Atomic bool rcoll_mpi_has_revoked; /* this process has called MPIX_Comm_revoke */
#pragma GCC visibility pop

/* The world and self exist while the runtime runs. Their handles are valid from MPI_Init to MPI_Finalize. */
void rcoll_mpi_comms_start(void);
void rcoll_mpi_comms_publish(void);
void rcoll_mpi_comms_withdraw(void);

/* Takes over `native`, even if it fails. The result is an intracommunicator with the parent's handler and
 * session. */
struct comm *rcoll_mpi_comm_new(rcoll_comm *native_comm, struct comm *parent);
/* Divides a new intracommunicator into two groups. */
void rcoll_mpi_comm_make_inter(struct comm *comm, int local_size, bool local_first);
/* For a communicator that has none so far. */
void rcoll_mpi_comm_set_session(struct comm *comm, struct session *session);
void rcoll_mpi_comm_destroy(struct comm *comm);
void rcoll_mpi_group_release(struct group *group);

static inline struct comm *lookup_comm(MPI_Comm handle)
{
    struct comm *comm = (struct comm *)handle;
    if (handle == MPI_COMM_WORLD)
        comm = &rcoll_mpi_world;
    else if (handle == MPI_COMM_SELF)
        comm = &rcoll_mpi_self;
    else if (is_predefined(handle))
        return NULL;
    return comm->object.kind == KIND_COMM ? comm : NULL;
}

static inline struct comm *find_comm(MPI_Comm handle, const char *name)
{
    struct comm *comm = lookup_comm(handle);
    if (!comm)
        rcoll_mpi_invalid_handle(KIND_COMM, handle, name);
    return comm;
}

static inline struct comm *find_comm_of_kind(bool inter, MPI_Comm handle, const char *name)
{
    struct comm *comm = find_comm(handle, name);
    if (!comm || comm->inter == inter)
        return comm;
    rcoll_mpi_set_error(MPI_ERR_COMM, "%s must %sbe an intercommunicator", name, inter ? "" : "not ");
    return NULL;
}

#define FIND_COMM(handle) find_comm(handle, #handle)
#define FIND_INTRACOMM(handle) find_comm_of_kind(false, handle, #handle)
#define FIND_INTERCOMM(handle) find_comm_of_kind(true, handle, #handle)

static inline MPI_Comm comm_handle(struct comm *comm)
{
    if (comm == &rcoll_mpi_world)
        return MPI_COMM_WORLD;
    return comm == &rcoll_mpi_self ? MPI_COMM_SELF : (MPI_Comm)comm;
}

static inline void release_comm(struct comm *comm)
{
    if (drop(&comm->object))
        rcoll_mpi_comm_destroy(comm);
}
