/* Making and freeing communicators. The ranks need to agree only on the members, and on a context id. */
#include "api/native/api.h"

#include "collectives/exec/submit.h"
#include "runtime/base/ranks.h"
#include "runtime/p2p/p2p.h"

#include <stdlib.h>

static int check_creation(const rcoll_comm *comm, rcoll_comm **made)
{
    int rc = rcoll_check_comm(comm);
    return rc < 0 ? rc : rcoll_check_given((void *)made, "new communicator");
}

static int broadcast(rcoll_comm *comm, enum rcoll_label label, void *data, size_t bytes, int root,
                     rcoll_request **request)
{
    rcoll_call call = {.collective = RCOLL_BCAST, .output = data, .bytes = bytes, .root = root};
    return rcoll_collective_submit(&call, (int)label, comm, request ? RCOLL_NONBLOCKING : RCOLL_BLOCKING,
                                   request);
}

static int duplicate(rcoll_comm *comm, rcoll_comm **copy, rcoll_request **request)
{
    rcoll_comm *made;
    int rc = rcoll_comm_new(comm->group, comm->rank == 0 ? rcoll_new_context_id() : RCOLL_NO_CONTEXT, &made);
    if (rc < 0)
        return rc;
    rc = broadcast(comm, RCOLL_LABEL_DUP, &made->context.id, sizeof made->context.id, 0, request);
    if (rc < 0) {
        rcoll_comm_release(made);
        return rc;
    }
    if (request)
        rcoll_collective_creates(*request, made);
    else
        rcoll_comm_id_known(made);
    *copy = made;
    return RCOLL_OK;
}

int rcoll_comm_dup(rcoll_comm *comm, rcoll_comm **copy)
{
    int rc = check_creation(comm, copy);
    if (rc < 0)
        return rc;
    rcoll_enter();
    return rcoll_leave(duplicate(comm, copy, NULL));
}

int rcoll_comm_idup(rcoll_comm *comm, rcoll_comm **copy, rcoll_request **request)
{
    int rc = check_creation(comm, copy);
    if (rc == RCOLL_OK)
        rc = rcoll_check_given((void *)request, "request");
    if (rc < 0)
        return rc;
    rcoll_enter();
    return rcoll_leave(duplicate(comm, copy, request));
}

/* The caller has filled in the members. The group is freed if `rc` says that it could not. */
static int finish_creation(int rc, struct rcoll_group *group, uint64_t context, rcoll_comm **comm)
{
    if (rc < 0) {
        free(group);
        return rc;
    }
    while (group->members[group->rank] != rcoll_job.rank)
        group->rank++;
    return rcoll_comm_new(group, context, comm);
}

/* ---- Splitting ---- */

/* Every rank gets an entry from every other, so entries are kept small. */
struct split_entry {
    uint64_t context;
    union {
        int color;
        int rank; /* once those of one colour have been picked out */
    };
    int key;
};

static int by_key_and_rank(const void *first, const void *second)
{
    const struct split_entry *a = first;
    const struct split_entry *b = second;
    return a->key != b->key ? (a->key > b->key) - (a->key < b->key) : a->rank - b->rank;
}

static int create_part(const rcoll_comm *comm, struct split_entry *entries, int color, rcoll_comm **part)
{
    int count = 0;
    bool sorted = true;
    for (int rank = 0; rank < comm->context.size; rank++) {
        if (entries[rank].color != color)
            continue;
        sorted &= count == 0 || entries[count - 1].key <= entries[rank].key;
        entries[count] = entries[rank];
        entries[count++].rank = rank;
    }
    if (!sorted)
        qsort(entries, (size_t)count, sizeof *entries, by_key_and_rank);
    struct rcoll_group *group = rcoll_group_new(count);
    if (!group)
        return rcoll_out_of_memory();
    for (int i = 0; i < count; i++)
        group->members[i] = comm->context.members[entries[i].rank];
    return finish_creation(RCOLL_OK, group, entries[0].context, part);
}

int rcoll_comm_split(rcoll_comm *comm, int color, int key, rcoll_comm **part)
{
    int rc = check_creation(comm, part);
    if (rc < 0)
        return rc;
    if (color < 0 && color != RCOLL_NO_COLOR)
        return rcoll_fail(RCOLL_ERR_ARGUMENT, "the colour is %d, but must be RCOLL_NO_COLOR or not negative",
                          color);
    struct split_entry *entries = calloc((size_t)comm->context.size, sizeof *entries);
    if (!entries)
        return rcoll_out_of_memory();
    rcoll_enter();
    entries[comm->rank] = (struct split_entry){.context = rcoll_new_context_id(), .color = color, .key = key};
    rcoll_call call = {
        .collective = RCOLL_ALLGATHER, .input = RCOLL_IN_PLACE, .output = entries, .bytes = sizeof *entries};
    rc = rcoll_collective_submit(&call, RCOLL_LABEL_SPLIT, comm, RCOLL_BLOCKING, NULL);
    if (rc == RCOLL_OK && color == RCOLL_NO_COLOR)
        *part = NULL;
    else if (rc == RCOLL_OK)
        rc = create_part(comm, entries, color, part);
    free(entries);
    return rcoll_leave(rc);
}

int rcoll_comm_split_host(rcoll_comm *comm, int key, rcoll_comm **part)
{
    int rc = rcoll_check_comm(comm);
    return rc < 0 ? rc : rcoll_comm_split(comm, rcoll_job.members[rcoll_job.rank].host, key, part);
}

/* ---- From a list ---- */

/* *repeated is a rank that the list has twice, or RCOLL_NOT_AMONG. */
static int find_repeated(const int *ranks, int count, int *repeated)
{
    struct rcoll_ranks set;
    if (!rcoll_ranks_init(&set, ranks, count))
        return rcoll_out_of_memory();
    *repeated = rcoll_ranks_repeated(&set);
    rcoll_ranks_destroy(&set);
    return RCOLL_OK;
}

/* *me is this rank's index in the list. */
static int check_list(const rcoll_comm *comm, const int *ranks, int count, int *me)
{
    int rc = rcoll_check_given(ranks, "ranks");
    int repeated = RCOLL_NOT_AMONG;
    *me = RCOLL_NOT_AMONG;
    for (int i = 0; rc == RCOLL_OK && i < count; i++) {
        rc = rcoll_check_rank(comm, "rank", ranks[i]);
        if (ranks[i] == comm->rank)
            *me = i;
    }
    if (rc == RCOLL_OK)
        rc = find_repeated(ranks, count, &repeated);
    if (repeated != RCOLL_NOT_AMONG)
        return rcoll_fail(RCOLL_ERR_ARGUMENT, "rank %d is listed twice", repeated);
    if (rc == RCOLL_OK && *me == RCOLL_NOT_AMONG)
        return rcoll_fail(RCOLL_ERR_ARGUMENT, "rank %d is not in the list, and so must not call", comm->rank);
    return rc;
}

/* The first rank's context goes down a binomial tree, so that no rank connects to all the others. Clearing
 * the lowest set bit of an index gives its parent. A rank whose parent has died passes on that there is no
 * context, and one whose child has died goes on, so that no subtree is left waiting. */
static int spread_context(rcoll_comm *comm, const int *ranks, int count, int me, int tag, uint64_t *context)
{
    int parent = ranks[me & (me - 1)];
    if (me > 0 && rcoll_setup_recv(comm, RCOLL_FOR_CREATE, parent, tag, context, sizeof *context) < 0)
        *context = RCOLL_NO_CONTEXT;
    for (int gap = me > 0 ? (me & -me) / 2 : rcoll_floor_pow2(count); gap > 0; gap /= 2)
        if (me + gap < count)
            rcoll_setup_send(comm, RCOLL_FOR_CREATE, ranks[me + gap], tag, context, sizeof *context);
    if (comm->context.revoked || *context != RCOLL_NO_CONTEXT)
        return rcoll_comm_outcome(comm);
    return rcoll_fail(RCOLL_ERR_PEER, "a rank of the new communicator has died or finalized");
}

int rcoll_comm_create(rcoll_comm *comm, const int *ranks, int count, int tag, rcoll_comm **part)
{
    int me = 0;
    int rc = check_creation(comm, part);
    if (rc == RCOLL_OK)
        rc = rcoll_check_tag(tag);
    if (rc == RCOLL_OK)
        rc = check_list(comm, ranks, count, &me);
    if (rc < 0)
        return rc;
    struct rcoll_group *group = rcoll_group_new(count);
    if (!group)
        return rcoll_out_of_memory();
    for (int i = 0; i < count; i++)
        group->members[i] = comm->context.members[ranks[i]];

    rcoll_enter();
    uint64_t context = rcoll_new_context_id();
    rc = spread_context(comm, ranks, count, me, tag, &context);
    return rcoll_leave(finish_creation(rc, group, context, part));
}

/* ---- Joining ---- */

struct side {
    uint64_t context;
    int size;
    int members[]; /* where they are received, with room for the whole world */
};

static size_t side_bytes(int size)
{
    return sizeof(struct side) + (size_t)size * sizeof(int);
}

/* Leaves the other side in `theirs`, with the context that both will use. The lower leader speaks first. */
static int exchange_sides(const rcoll_comm *side, rcoll_comm *bridge, int other, int tag, struct side *theirs)
{
    int rc = rcoll_check_comm(bridge);
    if (rc == RCOLL_OK)
        rc = rcoll_check_rank(bridge, "other leader", other);
    if (rc == RCOLL_OK)
        rc = rcoll_check_tag(tag);
    if (rc < 0)
        return rc;
    if (other == bridge->rank)
        return rcoll_fail(RCOLL_ERR_ARGUMENT, "the other leader is %d, which is this one", other);
    size_t bytes = side_bytes(side->context.size);
    struct side *ours = calloc(1, bytes);
    if (!ours)
        return rcoll_out_of_memory();
    ours->context = rcoll_new_context_id();
    ours->size = side->context.size;
    memcpy(ours->members, side->context.members, (size_t)ours->size * sizeof(int));

    bool first = bridge->rank < other;
    if (first)
        rc = rcoll_setup_send(bridge, RCOLL_FOR_JOIN, other, tag, ours, bytes);
    if (rc == RCOLL_OK)
        rc = rcoll_setup_recv(bridge, RCOLL_FOR_JOIN, other, tag, theirs, side_bytes(rcoll_job.size));
    if (rc == RCOLL_OK && !first)
        rc = rcoll_setup_send(bridge, RCOLL_FOR_JOIN, other, tag, ours, bytes);
    if (first)
        theirs->context = ours->context;
    free(ours);
    return rc;
}

static int create_joined(const rcoll_comm *side, const struct side *theirs, rcoll_comm **joined)
{
    const struct rcoll_context *ours = &side->context;
    struct rcoll_group *group = rcoll_group_new(ours->size + theirs->size);
    if (!group)
        return rcoll_out_of_memory();
    bool first = ours->members[0] < theirs->members[0];
    memcpy(group->members + (first ? 0 : theirs->size), ours->members, (size_t)ours->size * sizeof(int));
    memcpy(group->members + (first ? ours->size : 0), theirs->members, (size_t)theirs->size * sizeof(int));
    int repeated = RCOLL_NOT_AMONG;
    int rc = find_repeated(group->members, group->size, &repeated);
    if (repeated != RCOLL_NOT_AMONG)
        rc = rcoll_fail(RCOLL_ERR_ARGUMENT, "world rank %d is on both sides", repeated);
    return finish_creation(rc, group, theirs->context, joined);
}

int rcoll_comm_join(rcoll_comm *side, int leader, rcoll_comm *bridge, int other_leader, int tag,
                    rcoll_comm **joined)
{
    int rc = check_creation(side, joined);
    if (rc == RCOLL_OK)
        rc = rcoll_check_rank(side, "leader", leader);
    if (rc < 0)
        return rc;
    struct side *theirs = malloc(side_bytes(rcoll_job.size));
    if (!theirs)
        return rcoll_out_of_memory();
    memset(theirs, 0, sizeof *theirs);
    rcoll_enter();
    /* A leader that fails still broadcasts, so that its side does not wait for ever. */
    if (side->rank == leader)
        rc = exchange_sides(side, bridge, other_leader, tag, theirs);
    if (rc < 0)
        theirs->size = rc;
    rc = broadcast(side, RCOLL_LABEL_JOIN, theirs, sizeof *theirs, leader, NULL);
    if (rc == RCOLL_OK && theirs->size < 0)
        rc = side->rank == leader ? theirs->size
                                  : rcoll_fail(theirs->size, "the leader could not meet the other side");
    if (rc == RCOLL_OK)
        rc = broadcast(side, RCOLL_LABEL_JOIN, theirs->members, (size_t)theirs->size * sizeof(int), leader,
                       NULL);
    if (rc == RCOLL_OK)
        rc = create_joined(side, theirs, joined);
    free(theirs);
    return rcoll_leave(rc);
}

/* ---- Freeing ---- */

int rcoll_comm_free(rcoll_comm *comm)
{
    if (!comm)
        return RCOLL_OK;
    int rc = rcoll_check_comm(comm);
    if (rc < 0)
        return rc;
    if (comm == rcoll_world() || comm == rcoll_self())
        return rcoll_fail(RCOLL_ERR_ARGUMENT, "the world and self communicators cannot be freed");
    rcoll_enter();
    rcoll_comm_release(comm);
    return rcoll_leave(RCOLL_OK);
}
