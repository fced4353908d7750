#include "runtime/message/channel.h"

#include "runtime/base/error.h"
#include "runtime/message/match.h"

#include <stdlib.h>

struct rcoll_link rcoll_channels = {&rcoll_channels, &rcoll_channels};

static bool has_member(const struct rcoll_channel *channel, int peer)
{
    for (int rank = 0; rank < channel->size; rank++)
        if (channel->members[rank] == peer)
            return true;
    return false;
}

static void poison(struct rcoll_channel *channel, int code, const char *reason)
{
    if (channel->failure)
        return;
    channel->failure = code;
    channel->reason = strdup(reason);
    rcoll_match_abandon(channel);
}

void rcoll_channel_open(struct rcoll_channel *channel)
{
    rcoll_list_append(&rcoll_channels, &channel->link);
    for (int rank = 0; rcoll_absent_peers > 0 && rank < channel->size; rank++) {
        const struct rcoll_peer *peer = &rcoll_peers[channel->members[rank]];
        if (peer->state == RCOLL_PEER_LOST)
            poison(channel, RCOLL_ERR_PEER, peer->fate);
    }
}

void rcoll_channel_close(struct rcoll_channel *channel)
{
    rcoll_list_remove(&channel->link);
    free(channel->reason);
}

struct rcoll_channel *rcoll_channel_find(uint64_t context)
{
    RCOLL_EACH (channel, &rcoll_channels, struct rcoll_channel, link)
        if (channel->context == context)
            return channel;
    return NULL;
}

void rcoll_channel_tell(int peer, uint64_t context, int code)
{
    const char *reason = rcoll_error_message();
    struct rcoll_envelope envelope = {.kind = RCOLL_KIND_FAILURE, .context = context, .tag = code};
    rcoll_control_send(peer, &envelope, reason, strlen(reason));
}

void rcoll_channel_fail(struct rcoll_channel *channel, int code)
{
    if (channel->failure)
        return;
    for (int rank = 0; rank < channel->size; rank++)
        if (channel->members[rank] != rcoll_job.rank)
            rcoll_channel_tell(channel->members[rank], channel->context, code);
    poison(channel, code, rcoll_error_message());
}

void rcoll_channels_lose(int peer)
{
    /* The others are told, as it may be only the path from here that broke. */
    RCOLL_EACH (channel, &rcoll_channels, struct rcoll_channel, link)
        if (has_member(channel, peer))
            rcoll_channel_fail(channel, rcoll_peer_error(peer));
}

int rcoll_channel_error(const struct rcoll_channel *channel)
{
    return rcoll_fail(channel->failure, "%s",
                      channel->reason ? channel->reason : "the communicator has failed");
}

static void hear_failure(int peer, const struct rcoll_envelope *envelope, const void *reason, size_t bytes)
{
    (void)peer;
    (void)bytes;
    struct rcoll_channel *channel = rcoll_channel_find(envelope->context);
    if (channel && envelope->tag < 0)
        poison(channel, envelope->tag, reason);
}

void rcoll_channels_listen(void)
{
    rcoll_control_listen(RCOLL_KIND_FAILURE, hear_failure);
}
