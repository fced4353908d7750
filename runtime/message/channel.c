#include "runtime/message/channel.h"

#include "runtime/base/error.h"
#include "runtime/message/match.h"

#include <stdlib.h>

struct rcoll_link rcoll_channels = {&rcoll_channels, &rcoll_channels};

/* Failed contexts that have no channel here, any more or yet. They are few, and kept for good. */
static struct rcoll_link ghosts = {&ghosts, &ghosts};

static struct failure {
    int code;
    bool seen;
    char reason[RCOLL_MESSAGE_BYTES];
} first, unseen;

static void keep_if_first(struct failure *failure, int code, const char *reason)
{
    if (failure->code)
        return;
    failure->code = code;
    snprintf(failure->reason, sizeof failure->reason, "%s", reason);
}

const char *rcoll_first_cause(void)
{
    return first.code ? first.reason : NULL;
}

void rcoll_unseen_note(int code, const char *reason)
{
    keep_if_first(&unseen, code, reason);
}

int rcoll_unseen_error(void)
{
    return unseen.code ? rcoll_fail(unseen.code, "%s", unseen.reason) : RCOLL_OK;
}

static bool has_member(const struct rcoll_channel *channel, int peer)
{
    for (int rank = 0; rank < channel->size; rank++)
        if (channel->members[rank] == peer)
            return true;
    return false;
}

const char *rcoll_channel_reason(const struct rcoll_channel *channel)
{
    return channel->reason ? channel->reason : "the communicator has failed";
}

/* A verdict is final, and displaces a suspicion. Returns whether anything changed. */
static bool poison(struct rcoll_channel *channel, int code, const char *reason, int suspect)
{
    bool was_sound = !channel->failure;
    rcoll_record->bereaved |= code == RCOLL_ERR_PEER;
    if (!was_sound && (channel->suspect == RCOLL_NOBODY || suspect != RCOLL_NOBODY))
        return false;
    if (suspect == RCOLL_NOBODY)
        keep_if_first(&first, code, reason);
    char *copy = strdup(reason);
    free(channel->reason);
    channel->reason = copy;
    channel->failure = code;
    channel->suspect = suspect;
    if (was_sound)
        rcoll_match_abandon(channel);
    return true;
}

static struct rcoll_channel *find_in(struct rcoll_link *list, uint64_t context)
{
    RCOLL_EACH (channel, list, struct rcoll_channel, link)
        if (channel->context == context)
            return channel;
    return NULL;
}

static void add_ghost(uint64_t context, int code, const char *reason)
{
    struct rcoll_channel *ghost = find_in(&ghosts, context) ? NULL : malloc(sizeof *ghost);
    if (!ghost)
        return;
    *ghost = (struct rcoll_channel){.context = context, .failure = code, .reason = strdup(reason)};
    rcoll_list_append(&ghosts, &ghost->link);
    rcoll_match_abandon(ghost);
}

bool rcoll_context_failed(uint64_t context)
{
    const struct rcoll_channel *channel = rcoll_channel_find(context);
    return channel ? channel->failure != 0 : find_in(&ghosts, context) != NULL;
}

void rcoll_channel_catch_up(struct rcoll_channel *channel)
{
    const struct rcoll_channel *ghost = find_in(&ghosts, channel->context);
    if (ghost)
        poison(channel, ghost->failure, rcoll_channel_reason(ghost), RCOLL_NOBODY);
}

void rcoll_channel_open(struct rcoll_channel *channel)
{
    channel->suspect = RCOLL_NOBODY;
    rcoll_list_append(&rcoll_channels, &channel->link);
    rcoll_channel_catch_up(channel);
    for (int rank = 0; rcoll_absent_peers > 0 && rank < channel->size; rank++)
        if (rcoll_peers[channel->members[rank]].state == RCOLL_PEER_LOST) {
            int code = rcoll_peer_error(channel->members[rank]);
            poison(channel, code, rcoll_error_message(), RCOLL_NOBODY);
        }
}

void rcoll_channel_close(struct rcoll_channel *channel)
{
    /* A failure that struck several channels is news only once. */
    if (channel->failure && !channel->seen &&
        !(first.seen && strcmp(rcoll_channel_reason(channel), first.reason) == 0))
        rcoll_unseen_note(channel->failure, rcoll_channel_reason(channel));
    rcoll_list_remove(&channel->link);
    if (channel->failure && channel->context != RCOLL_NO_CONTEXT && rcoll_peers)
        add_ghost(channel->context, channel->failure, rcoll_channel_reason(channel));
    free(channel->reason);
}

struct rcoll_channel *rcoll_channel_find(uint64_t context)
{
    return find_in(&rcoll_channels, context);
}

void rcoll_channel_tell(int peer, uint64_t context, int code, const char *reason, bool as_suspect)
{
    struct rcoll_envelope envelope = {
        .kind = RCOLL_KIND_FAILURE, .context = context, .tag = code, .rank = as_suspect};
    rcoll_control_send(peer, &envelope, reason, strlen(reason));
}

void rcoll_channel_conclude(struct rcoll_channel *channel, int code, const char *reason)
{
    if (!poison(channel, code, reason, RCOLL_NOBODY) || channel->context == RCOLL_NO_CONTEXT)
        return;
    for (int rank = 0; rank < channel->size; rank++)
        if (channel->members[rank] != rcoll_job.rank && !rcoll_peers[channel->members[rank]].distant)
            rcoll_channel_tell(channel->members[rank], channel->context, code, rcoll_channel_reason(channel),
                               false);
}

void rcoll_channel_fail(struct rcoll_channel *channel, int code)
{
    if (!channel->failure)
        rcoll_channel_conclude(channel, code, rcoll_error_message());
}

void rcoll_channel_suspect(struct rcoll_channel *channel, int code, const char *reason, int peer)
{
    poison(channel, code, reason, peer);
}

void rcoll_channel_miss(struct rcoll_channel *channel, int peer)
{
    int code = rcoll_peer_error(peer);
    if (rcoll_peers[peer].state == RCOLL_PEER_LEFT)
        rcoll_channel_suspect(channel, code, rcoll_error_message(), peer);
    else
        rcoll_channel_fail(channel, code);
}

void rcoll_channels_brief(int peer)
{
    RCOLL_EACH (channel, &rcoll_channels, struct rcoll_channel, link)
        if (channel->failure && channel->suspect == RCOLL_NOBODY && channel->context != RCOLL_NO_CONTEXT &&
            has_member(channel, peer))
            rcoll_channel_tell(peer, channel->context, channel->failure, rcoll_channel_reason(channel),
                               false);
}

void rcoll_channels_lose(int peer)
{
    /* The others are told, as it may be only the path from here that broke. */
    RCOLL_EACH (channel, &rcoll_channels, struct rcoll_channel, link)
        if (has_member(channel, peer))
            rcoll_channel_fail(channel, rcoll_peer_error(peer));
}

int rcoll_channel_error(struct rcoll_channel *channel)
{
    channel->seen = true;
    first.seen |= strcmp(rcoll_channel_reason(channel), first.reason) == 0;
    return rcoll_fail(channel->failure, "%s", rcoll_channel_reason(channel));
}

static void hear_failure(int peer, const struct rcoll_envelope *envelope, const void *reason, size_t bytes)
{
    (void)bytes;
    struct rcoll_channel *channel = rcoll_channel_find(envelope->context);
    if (envelope->tag >= 0)
        return;
    if (!channel)
        add_ghost(envelope->context, envelope->tag, reason);
    else if (rcoll_paths.on_demand && !envelope->rank) /* its sender may have told only some members */
        rcoll_channel_conclude(channel, envelope->tag, reason);
    else
        poison(channel, envelope->tag, reason, envelope->rank ? peer : RCOLL_NOBODY);
}

void rcoll_channels_listen(void)
{
    rcoll_control_listen(RCOLL_KIND_FAILURE, hear_failure);
}
