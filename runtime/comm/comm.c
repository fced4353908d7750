#include "runtime/comm/comm.h"

#include "runtime/status/text.h"

#include <assert.h>
#include <search.h>
#include <stdlib.h>

static struct {
    const struct rcoll_comm_hooks *hooks;
    uint64_t ids_made;
    void *groups; /* a search tree, by their members */
    /* A reference is kept to this, for a program that makes and frees the same communicator in a loop. */
    struct rcoll_group *latest;
    struct rcoll_call_count unlisted; /* shared by the communicators for which the record has no room */
} comms;

struct rcoll_group *rcoll_group_new(int size)
{
    struct rcoll_group *group = calloc(1, sizeof *group + (size_t)size * sizeof *group->members);
    if (group)
        group->size = size;
    return group;
}

static int by_members(const void *first, const void *second)
{
    const struct rcoll_group *a = first;
    const struct rcoll_group *b = second;
    if (a->size != b->size)
        return a->size - b->size;
    return a == b ? 0 : memcmp(a->members, b->members, (size_t)a->size * sizeof *a->members);
}

void rcoll_group_release(struct rcoll_group *group)
{
    if (!group || --group->references > 0)
        return;
    tdelete(group, &comms.groups, by_members);
    comms.hooks->destroy_group(group);
    free(group);
}

/* Returns the group to use in place of a new one, or NULL if memory ran out. */
static struct rcoll_group *share_group(struct rcoll_group *made)
{
    struct rcoll_group **entry = (struct rcoll_group **)tsearch(made, &comms.groups, by_members);
    struct rcoll_group *group = entry ? *entry : NULL;
    if (group != made)
        free(made);
    if (!group)
        return NULL;
    group->references++;
    rcoll_group_release(comms.latest);
    comms.latest = group;
    return group;
}

uint64_t rcoll_new_context_id(void)
{
    return (uint64_t)(rcoll_job.rank + 1) << RCOLL_CONTEXT_COUNTER_BITS | ++comms.ids_made;
}

static struct rcoll_call_count *take_call_count(void)
{
    for (int i = 0; i < RCOLL_RECORD_COMMS; i++)
        if (!rcoll_record->comms[i].used)
            return &rcoll_record->comms[i];
    return &comms.unlisted;
}

int rcoll_comm_new(struct rcoll_group *group, uint64_t context_id, rcoll_comm **comm)
{
    if (group->references == 0)
        group = share_group(group);
    if (!group)
        return rcoll_out_of_memory();
    group->references++;
    rcoll_comm *made = malloc(sizeof *made);
    if (made)
        *made = (rcoll_comm){
            .context = {.id = context_id, .size = group->size, .members = group->members},
            .rank = group->rank,
            .references = 1,
            .group = group,
            .call_count = take_call_count(),
        };
    if (!made || comms.hooks->create(made) < 0) {
        free(made);
        rcoll_group_release(group);
        return rcoll_out_of_memory();
    }
    *made->call_count = (struct rcoll_call_count){.context = context_id, .used = true};
    rcoll_context_open(&made->context);
    *comm = made;
    return RCOLL_OK;
}

int rcoll_comm_regroup(rcoll_comm *comm, struct rcoll_group *group)
{
    group = share_group(group);
    if (!group)
        return rcoll_out_of_memory();
    group->references++;
    rcoll_group_release(comm->group);
    comm->group = group;
    comm->rank = group->rank;
    comm->context.size = group->size;
    comm->context.members = group->members;
    comm->context.dead = (struct rcoll_casualties){0};
    comm->context.collectives_error = comm->context.revoked;
    return RCOLL_OK;
}

void rcoll_comm_id_known(rcoll_comm *comm)
{
    comm->call_count->context = comm->context.id;
    rcoll_context_id_known(&comm->context);
}

static RCOLL_OUT_OF_LINE void destroy(rcoll_comm *comm)
{
    comms.hooks->destroy(comm);
    comm->call_count->used = false;
    rcoll_context_close(&comm->context);
    rcoll_group_release(comm->group);
    free(comm);
}

void rcoll_comm_release(rcoll_comm *comm)
{
    assert(comm->references > 0);
    if (--comm->references == 0)
        destroy(comm);
}

void rcoll_comm_stalled(rcoll_comm *comm, int peer)
{
    comms.hooks->stalled(comm, peer);
}

RCOLL_OUT_OF_LINE int rcoll_comm_error(rcoll_comm *comm)
{
    if (comm->context.suspect != RCOLL_NOBODY)
        comms.hooks->explain(comm);
    return rcoll_context_error(&comm->context);
}

void rcoll_comms_open(const struct rcoll_comm_hooks *hooks)
{
    memset(&comms, 0, sizeof comms);
    comms.hooks = hooks;
}

void rcoll_comms_finalize(void)
{
    RCOLL_EACH (comm, &rcoll_contexts, rcoll_comm, context.link)
        comms.hooks->finalize(comm);
}

int rcoll_comms_close(void)
{
    RCOLL_EACH (comm, &rcoll_contexts, rcoll_comm, context.link)
        destroy(comm);
    rcoll_group_release(comms.latest);
    memset(&comms, 0, sizeof comms);
    return rcoll_contexts_close();
}
