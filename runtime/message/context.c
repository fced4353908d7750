#include "runtime/message/context.h"

#include "runtime/base/error.h"
#include "runtime/message/match.h"

#include <stdlib.h>

struct rcoll_list rcoll_contexts = {&rcoll_contexts, &rcoll_contexts};

/* Failed contexts that have no context here, any more or yet. They are few, and kept for good. */
static struct rcoll_list tombstones = {&tombstones, &tombstones};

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

static bool has_member(const struct rcoll_context *context, int peer)
{
    for (int rank = 0; rank < context->size; rank++)
        if (context->members[rank] == peer)
            return true;
    return false;
}

const char *rcoll_context_reason(const struct rcoll_context *context)
{
    return context->reason ? context->reason : "the communicator has failed";
}

/* A verdict is final, and displaces a suspicion. Returns whether anything changed. */
static bool poison(struct rcoll_context *context, int code, const char *reason, int suspect)
{
    bool was_sound = !context->revoked;
    rcoll_record->saw_peer_fail |= code == RCOLL_ERR_PEER;
    if (!was_sound && (context->suspect == RCOLL_NOBODY || suspect != RCOLL_NOBODY))
        return false;
    if (suspect == RCOLL_NOBODY)
        keep_if_first(&first, code, reason);
    char *copy = strdup(reason);
    free(context->reason);
    context->reason = copy;
    context->revoked = code;
    context->suspect = suspect;
    if (was_sound)
        rcoll_match_abandon(context);
    return true;
}

static struct rcoll_context *find_in(struct rcoll_list *list, uint64_t id)
{
    RCOLL_EACH (context, list, struct rcoll_context, link)
        if (context->id == id)
            return context;
    return NULL;
}

static void add_ghost(uint64_t id, int code, const char *reason)
{
    struct rcoll_context *tombstone = find_in(&tombstones, id) ? NULL : malloc(sizeof *tombstone);
    if (!tombstone)
        return;
    *tombstone = (struct rcoll_context){.id = id, .revoked = code, .reason = strdup(reason)};
    rcoll_list_append(&tombstones, &tombstone->link);
    rcoll_match_abandon(tombstone);
}

bool rcoll_context_is_revoked(uint64_t id)
{
    const struct rcoll_context *context = rcoll_context_find(id);
    return context ? context->revoked != 0 : find_in(&tombstones, id) != NULL;
}

void rcoll_context_catch_up(struct rcoll_context *context)
{
    const struct rcoll_context *tombstone = find_in(&tombstones, context->id);
    if (tombstone)
        poison(context, tombstone->revoked, rcoll_context_reason(tombstone), RCOLL_NOBODY);
}

void rcoll_context_open(struct rcoll_context *context)
{
    context->suspect = RCOLL_NOBODY;
    rcoll_list_append(&rcoll_contexts, &context->link);
    rcoll_context_catch_up(context);
    for (int rank = 0; rcoll_absent_peers > 0 && rank < context->size; rank++)
        if (rcoll_peers[context->members[rank]].state == RCOLL_PEER_LOST) {
            int code = rcoll_peer_error(context->members[rank]);
            poison(context, code, rcoll_error_message(), RCOLL_NOBODY);
        }
}

void rcoll_context_close(struct rcoll_context *context)
{
    /* A failure that struck several contexts is news only once. */
    if (context->revoked && !context->seen &&
        !(first.seen && strcmp(rcoll_context_reason(context), first.reason) == 0))
        rcoll_unseen_note(context->revoked, rcoll_context_reason(context));
    rcoll_list_remove(&context->link);
    if (context->revoked && context->id != RCOLL_NO_CONTEXT && rcoll_peers)
        add_ghost(context->id, context->revoked, rcoll_context_reason(context));
    free(context->reason);
}

struct rcoll_context *rcoll_context_find(uint64_t id)
{
    return find_in(&rcoll_contexts, id);
}

void rcoll_context_tell(int peer, uint64_t id, int code, const char *reason, bool as_suspect)
{
    struct rcoll_envelope envelope = {
        .kind = RCOLL_KIND_FAILURE, .context = id, .tag = code, .rank = as_suspect};
    rcoll_control_send(peer, &envelope, reason, strlen(reason));
}

void rcoll_context_confirm(struct rcoll_context *context, int code, const char *reason)
{
    if (!poison(context, code, reason, RCOLL_NOBODY) || context->id == RCOLL_NO_CONTEXT)
        return;
    for (int rank = 0; rank < context->size; rank++)
        if (context->members[rank] != rcoll_job.rank && !rcoll_peers[context->members[rank]].unconnected)
            rcoll_context_tell(context->members[rank], context->id, code, rcoll_context_reason(context),
                               false);
}

void rcoll_context_revoke(struct rcoll_context *context, int code)
{
    if (!context->revoked)
        rcoll_context_confirm(context, code, rcoll_error_message());
}

void rcoll_context_suspect(struct rcoll_context *context, int code, const char *reason, int peer)
{
    poison(context, code, reason, peer);
}

void rcoll_context_peer_gone(struct rcoll_context *context, int peer)
{
    int code = rcoll_peer_error(peer);
    if (rcoll_peers[peer].state == RCOLL_PEER_LEFT)
        rcoll_context_suspect(context, code, rcoll_error_message(), peer);
    else
        rcoll_context_revoke(context, code);
}

void rcoll_contexts_brief(int peer)
{
    RCOLL_EACH (context, &rcoll_contexts, struct rcoll_context, link)
        if (context->revoked && context->suspect == RCOLL_NOBODY && context->id != RCOLL_NO_CONTEXT &&
            has_member(context, peer))
            rcoll_context_tell(peer, context->id, context->revoked, rcoll_context_reason(context), false);
}

void rcoll_contexts_lose(int peer)
{
    /* The others are told, as it may be only the path from here that broke. */
    RCOLL_EACH (context, &rcoll_contexts, struct rcoll_context, link)
        if (has_member(context, peer))
            rcoll_context_revoke(context, rcoll_peer_error(peer));
}

int rcoll_context_error(struct rcoll_context *context)
{
    context->seen = true;
    first.seen |= strcmp(rcoll_context_reason(context), first.reason) == 0;
    return rcoll_fail(context->revoked, "%s", rcoll_context_reason(context));
}

static void hear_failure(int peer, const struct rcoll_envelope *envelope, const void *reason, size_t bytes)
{
    (void)bytes;
    struct rcoll_context *context = rcoll_context_find(envelope->context);
    if (envelope->tag >= 0)
        return;
    if (!context)
        add_ghost(envelope->context, envelope->tag, reason);
    else if (rcoll_paths.on_demand && !envelope->rank) /* its sender may have told only some members */
        rcoll_context_confirm(context, envelope->tag, reason);
    else
        poison(context, envelope->tag, reason, envelope->rank ? peer : RCOLL_NOBODY);
}

void rcoll_contexts_listen(void)
{
    rcoll_control_listen(RCOLL_KIND_FAILURE, hear_failure);
}
