#include "collectives/exec/hooks.h"

#include "collectives/exec/failure.h"
#include "collectives/exec/prepare.h"
#include "collectives/exec/run_multicast.h"
#include "runtime/transport/paths.h"
#include "runtime/transport/shm/board.h"

#include <stdlib.h>

const struct rcoll_placement *rcoll_group_placement(struct rcoll_group *group)
{
    if (group->placement)
        return group->placement;
    struct rcoll_placement *placement = calloc(1, sizeof *placement);
    struct rcoll_location *locations = malloc((size_t)group->size * sizeof *locations);
    for (int rank = 0; locations && rank < group->size; rank++) {
        const struct rcoll_member *member = &rcoll_job.members[group->members[rank]];
        /* Ranks that are forced onto a network gain nothing from sharing a host. */
        locations[rank] = rcoll_paths.shared_memory
                              ? (struct rcoll_location){{member->host, member->node, member->cache}}
                              : (struct rcoll_location){{rank, rank, rank}};
    }
    if (placement && locations &&
        rcoll_placement_init(placement, group->size, group->rank, locations, rcoll_job.size) == RCOLL_OK)
        group->placement = placement;
    else
        free(placement);
    free(locations);
    return group->placement;
}

static void destroy_group(struct rcoll_group *group)
{
    if (group->placement)
        rcoll_placement_destroy(group->placement);
    free(group->placement);
}

static int create(rcoll_comm *comm)
{
    comm->collectives = calloc(1, sizeof *comm->collectives);
    if (!comm->collectives)
        return RCOLL_ERR_MEMORY;
    rcoll_list_init(&comm->collectives->cached_runs);
    return RCOLL_OK;
}

static void finalize(rcoll_comm *comm)
{
    rcoll_history_close(comm, RCOLL_HISTORY_FINALIZED);
}

static void destroy(rcoll_comm *comm)
{
    struct rcoll_collective_state *state = comm->collectives;
    rcoll_history_close(comm, RCOLL_HISTORY_FREED);
    rcoll_run_cache_clear(comm);
    rcoll_forget_multicast(comm);
    if (comm->context.revoked || rcoll_context_count_dead(&comm->context) > 0)
        rcoll_boards_abandon(comm->context.id);
    if (state->board)
        rcoll_board_leave(state->board);
    free((void *)state->algorithms);
    free(state);
}

static void stalled(rcoll_comm *comm, int peer)
{
    if (!comm->context.collectives_error)
        rcoll_history_query(comm, peer);
    else if (!comm->context.revoked)
        rcoll_collective_release_sends(comm);
}

const struct rcoll_comm_hooks rcoll_collective_hooks = {
    .create = create,
    .finalize = finalize,
    .destroy = destroy,
    .destroy_group = destroy_group,
    .stalled = stalled,
    .explain = rcoll_history_explain,
};

void rcoll_collectives_open(void)
{
    rcoll_histories_open();
    rcoll_collective_failures_open();
}

void rcoll_collectives_close(void)
{
    rcoll_histories_close();
    rcoll_run_cache_close();
}
