#include "launcher/front/fences.h"

#include "launcher/front/front.h"
#include "runtime/base/list.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

struct participant {
    int members; /* that have not been excused */
    bool arrived;
    int32_t request;
};

struct fence {
    struct rcoll_list link;
    bool *members; /* by rank */
    struct participant *hosts;
    int missing; /* hosts that have members and have not arrived */
    struct evbuffer *contributions;
};

static struct rcoll_list fences = {&fences, &fences};
static bool ended[JOB_MOST_RANKS], excused[JOB_MOST_RANKS];
static bool any_ended;

static void check_member(const struct fence *fence, int rank)
{
    int host = rcoll_front.job->host_of[rank];
    if (ended[rank] && !excused[rank] && fence->members[rank] && !fence->hosts[host].arrived)
        rcoll_front_fail(CAUSE_EXIT, STATUS_FAILED, "rank %d on %s exited while others wait for it", rank,
                         rcoll_front.job->hosts.items[host]);
}

void rcoll_fences_leave(int rank)
{
    ended[rank] = any_ended = true;
    RCOLL_EACH (fence, &fences, struct fence, link)
        check_member(fence, rank);
}

/* Fences with the same members are entered in the same order everywhere. Takes ownership of `members`. */
static struct fence *find_or_open(int host, bool *members)
{
    const struct job *job = rcoll_front.job;
    RCOLL_EACH (fence, &fences, struct fence, link)
        if (!fence->hosts[host].arrived && memcmp(fence->members, members, (size_t)job->size) == 0) {
            free(members);
            return fence;
        }
    struct fence *fence = rcoll_zeroed(1, sizeof *fence);
    fence->members = members;
    fence->hosts = rcoll_zeroed((size_t)job->hosts.count, sizeof *fence->hosts);
    fence->contributions = rcoll_need(evbuffer_new());
    for (int rank = 0; rank < job->size; rank++)
        if (members[rank] && !excused[rank])
            fence->missing += fence->hosts[job->host_of[rank]].members++ == 0;
    rcoll_list_append(&fences, &fence->link);
    return fence;
}

static void complete(struct fence *fence)
{
    /* In one piece, since each channel keeps a reference to each piece. */
    evbuffer_pullup(fence->contributions, -1);
    for (int host = 0; host < rcoll_front.job->hosts.count; host++) {
        struct message done = {MESSAGE_FENCE_DONE, .code = fence->hosts[host].request};
        if (fence->hosts[host].arrived)
            rcoll_channel_send_shared(&rcoll_front.agents[host].channel, done, fence->contributions);
    }
    rcoll_list_remove(&fence->link);
    evbuffer_free(fence->contributions);
    free(fence->hosts);
    free(fence->members);
    free(fence);
}

/* A host's PMIx server stops waiting for a dead rank, but never enters a fence whose members there are all
 * dead. So the fence stops waiting for that host. */
void rcoll_fences_excuse(int rank)
{
    excused[rank] = true;
    RCOLL_EACH (fence, &fences, struct fence, link) {
        struct participant *participant = &fence->hosts[rcoll_front.job->host_of[rank]];
        if (!fence->members[rank] || participant->arrived || --participant->members > 0)
            continue;
        if (--fence->missing == 0)
            complete(fence);
    }
}

bool rcoll_fences_enter(int host, const struct message *message)
{
    int size = rcoll_front.job->size;
    struct reader reader = {message->data, message->length, false};
    bool *members = rcoll_zeroed((size_t)size, sizeof *members);
    memset(members, message->detail == 0, (size_t)size);
    for (int i = 0; i < message->detail && !reader.bad; i++)
        members[rcoll_take_number(&reader, 0, size - 1)] = true;

    bool takes_part = false;
    for (int rank = 0; rank < size; rank++)
        takes_part |= members[rank] && rcoll_front.job->host_of[rank] == host;
    struct fence *fence = find_or_open(host, members);
    struct participant *participant = &fence->hosts[host];
    if (reader.bad || !takes_part)
        return false;
    participant->arrived = true;
    participant->request = message->code;
    evbuffer_add(fence->contributions, reader.at, reader.left);
    fence->missing -= participant->members > 0;
    assert(fence->missing >= 0);
    if (fence->missing == 0) {
        complete(fence);
        return true;
    }
    for (int rank = 0; any_ended && rank < size; rank++)
        check_member(fence, rank);
    return true;
}
