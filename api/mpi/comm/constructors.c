/* The ways to make a communicator. */
#include "api/mpi/comm/group.h"
#include "api/mpi/comm/management.h"
#include "api/mpi/core/attributes.h"
#include "api/mpi/core/errors.h"
#include "api/mpi/core/info.h"
#include "api/mpi/p2p/request.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* `local_size` is that of this rank's side in an intercommunicator, and otherwise 0. */
static bool publish(rcoll_comm *made, struct comm *parent, int local_size, bool local_first,
                    MPI_Comm *newcomm)
{
    *newcomm = MPI_COMM_NULL;
    if (!made)
        return true;
    struct comm *comm = rcoll_mpi_comm_new(made, parent);
    if (!comm)
        return false;
    if (local_size)
        rcoll_mpi_comm_make_inter(comm, local_size, local_first);
    *newcomm = (MPI_Comm)comm;
    return true;
}

static bool publish_intra(rcoll_comm *made, struct comm *parent, MPI_Comm *newcomm)
{
    return publish(made, parent, 0, true, newcomm);
}

/* ---- Duplicates ---- */

static bool publish_copy(rcoll_comm *made, struct comm *original, MPI_Info info, MPI_Comm *newcomm)
{
    if (!publish(made, original, original->inter ? original->size : 0, original->first_local == 0, newcomm))
        return false;
    struct comm *copy = (struct comm *)*newcomm;
    copy->topology = original->topology;
    if (copy->topology)
        hold((struct object *)copy->topology);
    if (rcoll_mpi_attributes_copy(&original->attributes, comm_handle(original), &copy->attributes)) {
        rcoll_mpi_comm_apply_hints(copy, info);
        return true;
    }
    rcoll_mpi_attributes_discard(&copy->attributes, copy);
    release_comm(copy);
    *newcomm = MPI_COMM_NULL;
    return false;
}

static bool duplicate(MPI_Comm comm, MPI_Info info, MPI_Comm *newcomm)
{
    struct comm *communicator = FIND_COMM(comm);
    rcoll_comm *made;
    if (!communicator || !rcoll_mpi_info_check(info) || !NOT_NULL(newcomm) ||
        !native_ok(rcoll_comm_dup(communicator->native, &made)))
        return false;
    return publish_copy(made, communicator, info, newcomm);
}

static bool start_duplicate(MPI_Comm comm, MPI_Info info, MPI_Comm *newcomm, MPI_Request *request)
{
    struct comm *communicator = FIND_COMM(comm);
    if (!communicator || !rcoll_mpi_info_check(info) || !NOT_NULL(newcomm) || !NOT_NULL(request))
        return false;
    *request = MPI_REQUEST_NULL;
    rcoll_comm *made;
    rcoll_request *native;
    if (!native_ok(rcoll_comm_idup(communicator->native, &made, &native)))
        return false;
    if (!publish_copy(made, communicator, info, newcomm)) {
        rcoll_request_free(native);
        return false;
    }
    *request = embed_request(native, communicator, false, EMPTY_STATUS);
    return true;
}

ENTRY(MPI_Comm_dup, MPI_Comm comm, MPI_Comm *newcomm)
{
    return CHECKED(comm, duplicate(comm, MPI_INFO_NULL, newcomm));
}

ENTRY(MPI_Comm_dup_with_info, MPI_Comm comm, MPI_Info info, MPI_Comm *newcomm)
{
    return CHECKED(comm, duplicate(comm, info, newcomm));
}

ENTRY(MPI_Comm_idup, MPI_Comm comm, MPI_Comm *newcomm, MPI_Request *request)
{
    return CHECKED(comm, start_duplicate(comm, MPI_INFO_NULL, newcomm, request));
}

ENTRY(MPI_Comm_idup_with_info, MPI_Comm comm, MPI_Info info, MPI_Comm *newcomm, MPI_Request *request)
{
    return CHECKED(comm, start_duplicate(comm, info, newcomm, request));
}

/* ---- Splits ---- */

struct color_and_key {
    int color, key;
};

/* What every rank of both groups chose, by native rank. The caller frees it. */
static struct color_and_key *gather_colors_and_keys(const struct comm *comm, struct color_and_key mine)
{
    struct color_and_key *all = rcoll_mpi_allocate((size_t)rcoll_size(comm->native), sizeof *all);
    if (all && native_ok(rcoll_allgather(&mine, all, sizeof mine, RCOLL_BYTE, comm->native)))
        return all;
    free(all);
    return NULL;
}

static bool split_inter(struct comm *comm, int color, int key, MPI_Comm *newcomm)
{
    struct color_and_key *all = gather_colors_and_keys(comm, (struct color_and_key){color, key});
    if (!all)
        return false;
    int locals = 0, remotes = 0, ahead = 0;
    for (int i = 0; i < comm->peers; i++)
        remotes += all[comm->first_peer + i].color == color;
    for (int i = 0; i < comm->size; i++) {
        struct color_and_key other = all[comm->first_local + i];
        locals += other.color == color;
        ahead += other.color == color && (other.key < key || (other.key == key && i < comm->rank));
    }
    free(all);

    bool local_first = comm->first_local == 0;
    rcoll_comm *made;
    if (!native_ok(rcoll_comm_split(comm->native, color == MPI_UNDEFINED || !remotes ? RCOLL_NO_COLOR : color,
                                    local_first ? ahead : remotes + ahead, &made)))
        return false;
    return publish(made, comm, locals, local_first, newcomm);
}

bool rcoll_mpi_comm_split(struct comm *comm, int color, int key, MPI_Comm *newcomm)
{
    if (comm->inter)
        return split_inter(comm, color, key, newcomm);
    rcoll_comm *made;
    if (!native_ok(
            rcoll_comm_split(comm->native, color == MPI_UNDEFINED ? RCOLL_NO_COLOR : color, key, &made)))
        return false;
    return publish_intra(made, comm, newcomm);
}

bool rcoll_mpi_comm_of_first(struct comm *comm, int count, MPI_Comm *newcomm)
{
    if (count < comm->size)
        return rcoll_mpi_comm_split(comm, comm->rank < count ? 0 : MPI_UNDEFINED, 0, newcomm);
    /* A split would gather something from every rank. */
    rcoll_comm *made;
    if (!native_ok(rcoll_comm_dup(comm->native, &made)))
        return false;
    return publish_intra(made, comm, newcomm);
}

ENTRY(MPI_Comm_split, MPI_Comm comm, int color, int key, MPI_Comm *newcomm)
{
    struct comm *communicator = FIND_COMM(comm);
    if (!communicator || !(color == MPI_UNDEFINED || NOT_NEGATIVE(MPI_ERR_ARG, color)) || !NOT_NULL(newcomm))
        return RAISE(comm);
    return CHECKED(comm, rcoll_mpi_comm_split(communicator, color, key, newcomm));
}

/* ---- From groups ---- */

/* The members' ranks in the local group of `comm`, which must hold them all. The caller frees it. */
static int *ranks_within(struct comm *comm, const struct group *group)
{
    /* Sessions use the world as well, and another thread may free its group in MPI_Finalize. */
    bool in_world = comm == &rcoll_mpi_world;
    const struct group *whole = in_world ? NULL : rcoll_mpi_group_of(comm, false);
    int *ranks = in_world || whole ? rcoll_mpi_allocate((size_t)group->ranks.size, sizeof *ranks) : NULL;
    for (int i = 0; ranks && i < group->ranks.size; i++) {
        ranks[i] = in_world ? world_rank_of(group, i) : rank_in_group(whole, world_rank_of(group, i));
        if (ranks[i] == MPI_UNDEFINED) {
            rcoll_mpi_set_error(MPI_ERR_GROUP, "rank %d of group is not in comm", i);
            free(ranks);
            ranks = NULL;
        }
    }
    return ranks;
}

/* *made is NULL for a rank outside the group, which does not take part. */
static bool create_among(struct comm *comm, const struct group *group, int tag, rcoll_comm **made)
{
    *made = NULL;
    int *ranks = ranks_within(comm, group);
    if (!ranks)
        return false;
    bool created = true;
    if (rcoll_mpi_group_rank(group) != MPI_UNDEFINED)
        created = native_ok(rcoll_comm_create(comm->native, ranks, group->ranks.size, tag, made));
    free(ranks);
    return created;
}

ENTRY(MPI_Comm_create, MPI_Comm comm, MPI_Group group, MPI_Comm *newcomm)
{
    struct comm *communicator = FIND_COMM(comm);
    const struct group *members = FIND_GROUP(group);
    if (!communicator || !members || !NOT_NULL(newcomm))
        return RAISE(comm);
    int *ranks = ranks_within(communicator, members);
    if (!ranks)
        return RAISE(comm);
    /* Ranks may pass different, disjoint groups, which their first members tell apart. */
    int rank = rcoll_mpi_group_rank(members), color = communicator->inter ? 0 : ranks[0];
    free(ranks);
    return CHECKED(comm, rcoll_mpi_comm_split(communicator, rank == MPI_UNDEFINED ? MPI_UNDEFINED : color,
                                              rank, newcomm));
}

ENTRY(MPI_Comm_create_group, MPI_Comm comm, MPI_Group group, int tag, MPI_Comm *newcomm)
{
    struct comm *communicator = FIND_INTRACOMM(comm);
    const struct group *members = FIND_GROUP(group);
    rcoll_comm *made;
    if (!communicator || !members || !NOT_NEGATIVE(MPI_ERR_TAG, tag) || !NOT_NULL(newcomm))
        return RAISE(comm);
    if (!create_among(communicator, members, tag, &made))
        return RAISE(comm);
    return CHECKED(comm, publish_intra(made, communicator, newcomm));
}

/* FNV-1a. */
static int tag_from(const char *stringtag)
{
    uint32_t hash = 2166136261U;
    for (; *stringtag; stringtag++)
        hash = (hash ^ (unsigned char)*stringtag) * 16777619U;
    return (int)(hash & INT_MAX);
}

/* Gives a communicator what others inherit from their parent. */
static void finish_from_group(MPI_Comm handle, const struct group *group, MPI_Info info,
                              MPI_Errhandler errhandler)
{
    if (handle == MPI_COMM_NULL)
        return;
    struct comm *comm = (struct comm *)handle;
    rcoll_mpi_comm_set_session(comm, group->session);
    if (errhandler != MPI_ERRHANDLER_NULL)
        rcoll_mpi_errhandler_set(&comm->errhandler, errhandler);
    rcoll_mpi_comm_apply_hints(comm, info);
}

static bool check_from_group_arguments(const char *stringtag, MPI_Info info, MPI_Errhandler errhandler)
{
    if (!rcoll_mpi_is_running() || !NOT_NULL(stringtag) || !rcoll_mpi_info_check(info))
        return false;
    if (errhandler == MPI_ERRHANDLER_NULL)
        return true;
    return rcoll_mpi_errhandler_check(KIND_COMM, errhandler);
}

ENTRY(MPI_Comm_create_from_group, MPI_Group group, const char *stringtag, MPI_Info info,
      MPI_Errhandler errhandler, MPI_Comm *newcomm)
{
    const struct group *members = FIND_GROUP(group);
    rcoll_comm *made;
    if (!members || !check_from_group_arguments(stringtag, info, errhandler) || !NOT_NULL(newcomm))
        return rcoll_mpi_raise_on_handler(KIND_COMM, errhandler, CALL_NAME);
    if (!create_among(&rcoll_mpi_world, members, tag_from(stringtag), &made) ||
        !publish_intra(made, &rcoll_mpi_world, newcomm))
        return rcoll_mpi_raise_on_handler(KIND_COMM, errhandler, CALL_NAME);
    finish_from_group(*newcomm, members, info, errhandler);
    return MPI_SUCCESS;
}

/* ---- Intercommunicators ---- */

static bool join(rcoll_comm *side, int leader, rcoll_comm *bridge, int other_leader, int tag,
                 struct comm *parent, MPI_Comm *newintercomm)
{
    rcoll_comm *made;
    if (!native_ok(rcoll_comm_join(side, leader, bridge, other_leader, tag, &made)))
        return false;
    return publish(made, parent, rcoll_size(side), rcoll_world_rank(made, 0) == rcoll_world_rank(side, 0),
                   newintercomm);
}

ENTRY(MPI_Intercomm_create, MPI_Comm local_comm, int local_leader, MPI_Comm peer_comm, int remote_leader,
      int tag, MPI_Comm *newintercomm)
{
    struct comm *local = FIND_INTRACOMM(local_comm);
    if (!local || !IS_INDEX(MPI_ERR_RANK, local_leader, local->size) || !NOT_NULL(newintercomm))
        return RAISE(local_comm);
    if (local->rank != local_leader)
        return CHECKED(local_comm, join(local->native, local_leader, NULL, 0, 0, local, newintercomm));
    const struct comm *peer = FIND_COMM(peer_comm);
    if (!peer || !IS_INDEX(MPI_ERR_RANK, remote_leader, peer->peers) || !NOT_NEGATIVE(MPI_ERR_TAG, tag))
        return RAISE(local_comm);
    return CHECKED(local_comm, join(local->native, local_leader, peer->native,
                                    peer->first_peer + remote_leader, tag, local, newintercomm));
}

/* The leaders get a communicator to themselves, where no message of the program can interfere. */
static bool bridge_to(MPI_Group remote_group, int remote_leader, int tag, rcoll_comm **bridge)
{
    const struct group *remote = FIND_GROUP(remote_group);
    if (!remote || !IS_INDEX(MPI_ERR_RANK, remote_leader, remote->ranks.size))
        return false;
    int me = rcoll_mpi_world.rank, other = world_rank_of(remote, remote_leader);
    int pair[] = {me < other ? me : other, me < other ? other : me};
    return native_ok(rcoll_comm_create(RCOLL_WORLD, pair, 2, tag, bridge));
}

ENTRY(MPI_Intercomm_create_from_groups, MPI_Group local_group, int local_leader, MPI_Group remote_group,
      int remote_leader, const char *stringtag, MPI_Info info, MPI_Errhandler errhandler,
      MPI_Comm *newintercomm)
{
    const struct group *local = FIND_GROUP(local_group);
    if (!local || !check_from_group_arguments(stringtag, info, errhandler) || !NOT_NULL(newintercomm))
        return rcoll_mpi_raise_on_handler(KIND_COMM, errhandler, CALL_NAME);
    *newintercomm = MPI_COMM_NULL;
    if (rcoll_mpi_group_rank(local) == MPI_UNDEFINED || remote_group == MPI_GROUP_EMPTY)
        return MPI_SUCCESS;
    if (!IS_INDEX(MPI_ERR_RANK, local_leader, local->ranks.size))
        return rcoll_mpi_raise_on_handler(KIND_COMM, errhandler, CALL_NAME);

    int tag = tag_from(stringtag);
    rcoll_comm *side = NULL, *bridge = NULL;
    bool joined = create_among(&rcoll_mpi_world, local, tag, &side);
    /* After a death, the leader must still let the other one know, and its own side. */
    if (rcoll_mpi_group_rank(local) == local_leader && !bridge_to(remote_group, remote_leader, tag, &bridge))
        joined = false;
    if (!joined && (side || bridge))
        rcoll_comm_revoke(side ? side : bridge);
    if (joined)
        joined = join(side, local_leader, bridge, bridge ? 1 - rcoll_rank(bridge) : 0, 0, &rcoll_mpi_world,
                      newintercomm);
    if (side)
        rcoll_comm_free(side);
    if (bridge)
        rcoll_comm_free(bridge);
    if (!joined)
        return rcoll_mpi_raise_on_handler(KIND_COMM, errhandler, CALL_NAME);
    finish_from_group(*newintercomm, local, info, errhandler);
    return MPI_SUCCESS;
}

ENTRY(MPI_Intercomm_merge, MPI_Comm intercomm, int high, MPI_Comm *newintracomm)
{
    struct comm *communicator = FIND_INTERCOMM(intercomm);
    rcoll_comm *made;
    if (!communicator || !NOT_NULL(newintracomm))
        return RAISE(intercomm);
    if (!native_ok(rcoll_comm_split(communicator->native, 0, high != 0, &made)))
        return RAISE(intercomm);
    return CHECKED(intercomm, publish_intra(made, communicator, newintracomm));
}
