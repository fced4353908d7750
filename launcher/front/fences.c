#include "launcher/front/fences.h"

#include "launcher/front/front.h"
#include "runtime/base/list.h"

#include <stdlib.h>
#include <string.h>

struct fence {
    struct rcoll_list link;
    bool *members; /* by rank */
    struct seat {
        bool expected, taken;
        int32_t request;
    } * seats; /* by host */
    int missing;
    struct evbuffer *shares;
};

static struct rcoll_list fences = {&fences, &fences};
static bool ended[JOB_MOST_RANKS];

static void check_member(const struct fence *fence, int rank)
{
    int host = rcoll_front.job->host_of[rank];
    if (ended[rank] && fence->members[rank] && !fence->seats[host].taken)
        rcoll_front_fail(CAUSE_EXIT, STATUS_FAILED, "rank %d on %s exited while others wait for it", rank,
                         rcoll_front.job->hosts.items[host]);
}

void rcoll_fences_leave(int rank)
{
    ended[rank] = true;
    RCOLL_EACH (fence, &fences, struct fence, link)
        check_member(fence, rank);
}

/* Fences with the same members are entered in the same order everywhere. Takes `members`. */
static struct fence *find_or_open(int host, bool *members)
{
    const struct job *job = rcoll_front.job;
    RCOLL_EACH (fence, &fences, struct fence, link)
        if (!fence->seats[host].taken && memcmp(fence->members, members, (size_t)job->size) == 0) {
            free(members);
            return fence;
        }
    struct fence *fence = rcoll_zeroed(1, sizeof *fence);
    fence->members = members;
    fence->seats = rcoll_zeroed((size_t)job->hosts.count, sizeof *fence->seats);
    fence->shares = rcoll_need(evbuffer_new());
    for (int rank = 0; rank < job->size; rank++) {
        struct seat *seat = &fence->seats[job->host_of[rank]];
        fence->missing += members[rank] && !seat->expected;
        seat->expected |= members[rank];
    }
    rcoll_list_append(&fences, &fence->link);
    return fence;
}

static void complete(struct fence *fence)
{
    struct message done = {MESSAGE_FENCE_DONE, .data = (const char *)evbuffer_pullup(fence->shares, -1),
                           .length = evbuffer_get_length(fence->shares)};
    for (int host = 0; host < rcoll_front.job->hosts.count; host++) {
        done.code = fence->seats[host].request;
        if (fence->seats[host].taken)
            rcoll_channel_send(&rcoll_front.links[host].channel, done);
    }
    rcoll_list_remove(&fence->link);
    evbuffer_free(fence->shares);
    free(fence->seats);
    free(fence->members);
    free(fence);
}

bool rcoll_fences_enter(int host, const struct message *message)
{
    int size = rcoll_front.job->size;
    struct reader reader = {message->data, message->length, false};
    bool *members = rcoll_zeroed((size_t)size, sizeof *members);
    memset(members, message->detail == 0, (size_t)size);
    for (int i = 0; i < message->detail && !reader.bad; i++)
        members[rcoll_take_number(&reader, 0, size - 1)] = true;

    struct fence *fence = find_or_open(host, members);
    struct seat *seat = &fence->seats[host];
    if (reader.bad || !seat->expected)
        return false;
    seat->taken = true;
    seat->request = message->code;
    evbuffer_add(fence->shares, reader.at, reader.left);
    if (--fence->missing == 0) {
        complete(fence);
        return true;
    }
    for (int rank = 0; rank < size; rank++)
        check_member(fence, rank);
    return true;
}
