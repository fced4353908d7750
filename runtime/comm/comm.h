/* A communicator: a group of ranks, and the context in which they talk. What the collectives keep for it lies
 * behind one pointer, and this layer reaches them only through hooks. */
#pragma once

#include "runtime/message/context.h"
#include "runtime/message/peer.h"

/* Communicators with the same members in the same order share one group, however they were made. So only the
 * first of them takes memory for each member, and has its placement worked out. */
struct rcoll_group {
    int references;
    int size, rank;
    struct rcoll_placement *placement; /* the collectives work it out when they first need it */
    int members[];                     /* world ranks */
};

struct rcoll_comm {
    struct rcoll_context context;
    int rank;
    int references; /* the program's handle, each request, and each call that waits */
    struct rcoll_group *group;
    struct rcoll_call_count *call_count; /* in the rank's status record, if that had room */
    struct rcoll_collective_state *collectives;
    const void *owner;   /* see rcoll_await_freed_of */
    uint64_t counter;    /* at rank 0; see counter.h */
    uint64_t agreements; /* that this rank has begun */
};

struct rcoll_comm_hooks {
    int (*create)(rcoll_comm *comm);
    /* This rank has entered finalize, and can still send. */
    void (*finalize)(rcoll_comm *comm);
    void (*destroy)(rcoll_comm *comm);
    void (*destroy_group)(struct rcoll_group *group);
    /* A collective has been waiting for another second. `peer` is one that it needs, or RCOLL_NOBODY. */
    void (*stalled)(rcoll_comm *comm, int peer);
    /* Finds the true reason for a tentative revocation, and confirms it. This may take seconds. */
    void (*explain)(rcoll_comm *comm);
};

void rcoll_comms_open(const struct rcoll_comm_hooks *hooks);
/* For finalize: the first before the peers are closed, and the second after. That destroys the communicators
 * that are left, and returns any error that no call has returned. */
void rcoll_comms_finalize(void);
int rcoll_comms_close(void);

/* The caller fills in `members` and `rank`. NULL if memory ran out. */
struct rcoll_group *rcoll_group_new(int size);
void rcoll_group_release(struct rcoll_group *group);

/* An id that no other rank will ever make, and this one never again. */
uint64_t rcoll_new_context_id(void);
/* Takes over a new group, even if it fails, and may free it in favour of an equal one. */
int rcoll_comm_new(struct rcoll_group *group, uint64_t context_id, rcoll_comm **comm);
/* For one that was made with RCOLL_NO_CONTEXT, once its id has been filled in. */
void rcoll_comm_id_known(rcoll_comm *comm);
/* For one that has no id so far, nor has been used. It takes over the new group as rcoll_comm_new does. */
int rcoll_comm_regroup(rcoll_comm *comm, struct rcoll_group *group);
void rcoll_comm_release(rcoll_comm *comm);

static inline rcoll_comm *rcoll_comm_of(struct rcoll_context *context)
{
    return context ? RCOLL_OWNER(context, rcoll_comm, context) : NULL;
}

/* The world rank of a member. RCOLL_ANY_SOURCE stays as it is. */
static inline int rcoll_comm_peer(const rcoll_comm *comm, int rank)
{
    return rank == RCOLL_ANY_SOURCE ? rank : comm->context.members[rank];
}

void rcoll_comm_stalled(rcoll_comm *comm, int peer);
/* For a communicator that is revoked, or whose collectives have failed: sets the thread's error to the
 * reason, and returns the code. */
int rcoll_comm_error(rcoll_comm *comm);

static inline int rcoll_comm_outcome(rcoll_comm *comm)
{
    return comm->context.revoked ? rcoll_comm_error(comm) : RCOLL_OK;
}
