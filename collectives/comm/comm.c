#include "collectives/comm/comm.h"

#include "collectives/plan/prepare.h"
#include "collectives/plan/run_multicast.h"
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

const struct rcoll_layout *rcoll_group_layout(struct rcoll_group *group)
{
    if (group->layout.size)
        return &group->layout;
    struct rcoll_site *sites = malloc((size_t)group->size * sizeof *sites);
    if (!sites)
        return NULL;
    /* Ranks that are forced onto a network gain nothing from sharing a host. */
    bool apart =
        rcoll_settings.transport == RCOLL_TRANSPORT_RDMA || rcoll_settings.transport == RCOLL_TRANSPORT_TCP;
    for (int rank = 0; rank < group->size; rank++) {
        const struct rcoll_member *member = &rcoll_job.members[group->members[rank]];
        sites[rank] = apart ? (struct rcoll_site){{rank, rank, rank}}
                            : (struct rcoll_site){{member->host, member->node, member->cache}};
    }
    int rc = rcoll_layout_init(&group->layout, group->size, group->rank, sites, rcoll_job.size);
    free(sites);
    return rc < 0 ? NULL : &group->layout;
}

static void release_group(struct rcoll_group *group)
{
    if (--group->references > 0)
        return;
    rcoll_layout_destroy(&group->layout);
    free(group);
}

uint64_t rcoll_new_context(void)
{
    static uint64_t made;
    return (uint64_t)(rcoll_job.rank + 1) << RCOLL_CONTEXT_COUNTER_BITS | ++made;
}

static struct rcoll_tally *take_tally(void)
{
    static struct rcoll_tally unlisted;
    for (int i = 0; i < RCOLL_RECORD_COMMS; i++)
        if (!rcoll_record->comms[i].used)
            return &rcoll_record->comms[i];
    return &unlisted;
}

void rcoll_comm_context_known(rcoll_comm *comm)
{
    comm->tally->context = comm->channel.context;
    rcoll_channel_catch_up(&comm->channel);
}

struct rcoll_act rcoll_comm_latest_call(const rcoll_comm *comm)
{
    uint32_t number = comm->ledger.calls;
    const struct rcoll_entry *entry = &comm->ledger.entries[number % RCOLL_LEDGER_ENTRIES];
    return rcoll_act_on(&comm->channel, RCOLL_ACT_COLLECTIVE, entry->signature, (int32_t)(number & INT32_MAX),
                        entry->root);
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
        .channel = {.context = context, .size = group->size, .members = group->members},
        .rank = group->rank,
        .references = 1,
        .group = group,
        .tally = take_tally(),
    };
    *made->tally = (struct rcoll_tally){.context = context, .used = true};
    rcoll_list_init(&made->prepared);
    rcoll_channel_open(&made->channel);
    *comm = made;
    return RCOLL_OK;
}

void rcoll_comm_destroy(rcoll_comm *comm)
{
    rcoll_comm_close_ledger(comm, RCOLL_LEDGER_FREED);
    comm->tally->used = false;
    rcoll_forget_prepared(comm);
    rcoll_forget_multicast(comm);
    if (comm->board)
        rcoll_board_leave(comm->board);
    rcoll_channel_close(&comm->channel);
    release_group(comm->group);
    free((void *)comm->algorithms);
    free(comm);
}

void rcoll_comm_release(rcoll_comm *comm)
{
    if (--comm->references == 0)
        rcoll_comm_destroy(comm);
}
