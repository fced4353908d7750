#include "runtime/comm/comm.h"

#include "collectives/exec/prepare.h"
#include "collectives/exec/run_multicast.h"
#include "runtime/base/settings.h"
#include "runtime/transport/shm/board.h"

#include <stdlib.h>

struct rcoll_group *rcoll_group_new(int size)
{
    struct rcoll_group *group = calloc(1, sizeof *group + (size_t)size * sizeof *group->members);
    if (group)
        group->size = size;
    return group;
}

const struct rcoll_placement *rcoll_group_placement(struct rcoll_group *group)
{
    if (group->placement.size)
        return &group->placement;
    struct rcoll_location *locations = malloc((size_t)group->size * sizeof *locations);
    if (!locations)
        return NULL;
    /* Ranks that are forced onto a network gain nothing from sharing a host. */
    bool apart =
        rcoll_settings.transport == RCOLL_TRANSPORT_RDMA || rcoll_settings.transport == RCOLL_TRANSPORT_TCP;
    for (int rank = 0; rank < group->size; rank++) {
        const struct rcoll_member *member = &rcoll_job.members[group->members[rank]];
        locations[rank] = apart ? (struct rcoll_location){{rank, rank, rank}}
                                : (struct rcoll_location){{member->host, member->node, member->cache}};
    }
    int rc = rcoll_placement_init(&group->placement, group->size, group->rank, locations, rcoll_job.size);
    free(locations);
    return rc < 0 ? NULL : &group->placement;
}

static void release_group(struct rcoll_group *group)
{
    if (--group->references > 0)
        return;
    rcoll_placement_destroy(&group->placement);
    free(group);
}

uint64_t rcoll_new_context(void)
{
    static uint64_t made;
    return (uint64_t)(rcoll_job.rank + 1) << RCOLL_CONTEXT_COUNTER_BITS | ++made;
}

static struct rcoll_call_count *take_tally(void)
{
    static struct rcoll_call_count unlisted;
    for (int i = 0; i < RCOLL_RECORD_COMMS; i++)
        if (!rcoll_record->comms[i].used)
            return &rcoll_record->comms[i];
    return &unlisted;
}

void rcoll_comm_context_known(rcoll_comm *comm)
{
    comm->call_count->context = comm->context.id;
    rcoll_context_catch_up(&comm->context);
}

struct rcoll_call_record rcoll_latest_collective(const rcoll_comm *comm)
{
    uint32_t number = comm->history.calls;
    const struct rcoll_history_entry *entry = &comm->history.entries[number % RCOLL_HISTORY_ENTRIES];
    return rcoll_call_on(&comm->context, RCOLL_CALL_COLLECTIVE, entry->signature,
                         (int32_t)(number & INT32_MAX), entry->root);
}

int rcoll_comm_new(struct rcoll_group *group, uint64_t context, rcoll_comm **comm)
{
    rcoll_comm *made = malloc(sizeof *made);
    group->references++;
    if (!made) {
        release_group(group);
        return rcoll_out_of_memory();
    }
    *made = (rcoll_comm){
        .context = {.id = context, .size = group->size, .members = group->members},
        .rank = group->rank,
        .references = 1,
        .group = group,
        .call_count = take_tally(),
    };
    *made->call_count = (struct rcoll_call_count){.context = context, .used = true};
    rcoll_list_init(&made->prepared);
    rcoll_context_open(&made->context);
    *comm = made;
    return RCOLL_OK;
}

void rcoll_comm_destroy(rcoll_comm *comm)
{
    rcoll_history_close(comm, RCOLL_HISTORY_FREED);
    comm->call_count->used = false;
    rcoll_forget_prepared(comm);
    rcoll_forget_multicast(comm);
    if (comm->board)
        rcoll_board_leave(comm->board);
    rcoll_context_close(&comm->context);
    release_group(comm->group);
    free((void *)comm->algorithms);
    free(comm);
}

void rcoll_comm_release(rcoll_comm *comm)
{
    if (--comm->references == 0)
        rcoll_comm_destroy(comm);
}
