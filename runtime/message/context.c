#include "runtime/message/active.h"
#include "runtime/message/private.h"
#include "runtime/transport/paths.h"

#include <assert.h>
#include <stdlib.h>

struct rcoll_list rcoll_contexts;

struct kept_error {
    int code;
    bool reported;
    char reason[RCOLL_MESSAGE_BYTES];
};

static struct {
    /* Revoked contexts that are not open here, any more or yet. Their late messages must still be dropped. */
    struct rcoll_list tombstones;
    struct kept_error root_cause, unreported;
} state;

static struct rcoll_context *find_in(struct rcoll_list *list, uint64_t id)
{
    RCOLL_EACH (context, list, struct rcoll_context, link)
        if (context->id == id)
            return context;
    return NULL;
}

struct rcoll_context *rcoll_context_find(uint64_t id)
{
    return find_in(&rcoll_contexts, id);
}

static bool has_member(const struct rcoll_context *context, int peer)
{
    for (int rank = 0; rank < context->size; rank++)
        if (context->members[rank] == peer)
            return true;
    return false;
}

RCOLL_OUT_OF_LINE bool rcoll_context_senders_gone(const struct rcoll_context *context, int rank)
{
    if (rank != RCOLL_ANY_SOURCE)
        return rcoll_peer_is_gone(context->members[rank]);
    /* With several threads, another of this rank's own may yet send. */
    if (rcoll_lock_state.many_callers || context->size == 1 || rcoll_peers.gone < context->size - 1)
        return false;
    for (int i = 0; i < context->size; i++)
        if (context->members[i] != rcoll_job.rank && !rcoll_peer_is_gone(context->members[i]))
            return false;
    return true;
}

/* ---- Errors ---- */

static void keep_if_first(struct kept_error *kept, int code, const char *reason)
{
    if (kept->code)
        return;
    kept->code = code;
    snprintf(kept->reason, sizeof kept->reason, "%s", reason);
}

const char *rcoll_root_cause(void)
{
    return state.root_cause.code ? state.root_cause.reason : NULL;
}

void rcoll_note_unreported(int error, const char *reason)
{
    keep_if_first(&state.unreported, error, reason);
}

const char *rcoll_context_reason(const struct rcoll_context *context)
{
    if (context->reason)
        return context->reason;
    /* There was no memory for a copy of its own reason. */
    return state.root_cause.code ? state.root_cause.reason : "the communicator has failed";
}

static bool has_root_cause_as_reason(const struct rcoll_context *context)
{
    return strcmp(rcoll_context_reason(context), state.root_cause.reason) == 0;
}

int rcoll_context_error(struct rcoll_context *context)
{
    assert(context->revoked < 0);
    context->reported = true;
    state.root_cause.reported |= has_root_cause_as_reason(context);
    return rcoll_fail(context->revoked, "%s", rcoll_context_reason(context));
}

/* ---- Revoking ---- */

/* A confirmed revocation is final, and replaces a tentative one. Returns whether anything changed. */
static bool revoke_here(struct rcoll_context *context, int error, const char *reason, int suspect)
{
    assert(error < 0);
    bool was_usable = !context->revoked;
    rcoll_record->saw_peer_fail |= error == RCOLL_ERR_PEER;
    if (!was_usable && (context->suspect == RCOLL_NOBODY || suspect != RCOLL_NOBODY))
        return false;
    if (suspect == RCOLL_NOBODY)
        keep_if_first(&state.root_cause, error, reason);
    char *copy = strdup(reason);
    free(context->reason);
    context->reason = copy;
    context->revoked = error;
    context->suspect = suspect;
    if (was_usable)
        rcoll_match_revoke(context);
    if (was_usable && context->on_revoked)
        context->on_revoked(context);
    return true;
}

void rcoll_context_tell(int peer, uint64_t id, int error, const char *reason, bool tentative)
{
    struct rcoll_envelope header = {
        .kind = RCOLL_KIND_REVOKE, .context = id, .error = error, .ordinal = tentative};
    rcoll_active_send(peer, &header, reason, strlen(reason));
}

void rcoll_context_remind(const struct rcoll_context *context, int peer)
{
    if (rcoll_context_is_confirmed_revoked(context) && context->id != RCOLL_NO_CONTEXT)
        rcoll_context_tell(peer, context->id, context->revoked, rcoll_context_reason(context), false);
}

void rcoll_context_confirm(struct rcoll_context *context, int error, const char *reason)
{
    if (!revoke_here(context, error, reason, RCOLL_NOBODY))
        return;
    for (int rank = 0; rank < context->size; rank++)
        if (context->members[rank] != rcoll_job.rank && !rcoll_peer_is_unused(context->members[rank]))
            rcoll_context_remind(context, context->members[rank]);
}

void rcoll_context_revoke(struct rcoll_context *context, int error)
{
    if (!context->revoked)
        rcoll_context_confirm(context, error, rcoll_error_message());
}

void rcoll_context_suspect(struct rcoll_context *context, int error, const char *reason, int peer)
{
    revoke_here(context, error, reason, peer);
}

RCOLL_OUT_OF_LINE void rcoll_context_peer_gone(struct rcoll_context *context, int peer)
{
    if (peer == RCOLL_ANY_SOURCE) /* any other member will do for the message */
        peer = context->members[context->members[0] == rcoll_job.rank];
    int error = rcoll_peer_error(peer);
    if (rcoll_peer(peer)->state == RCOLL_PEER_FINALIZING)
        rcoll_context_suspect(context, error, rcoll_error_message(), peer);
    else /* The other members are told, as it may be only the path from here that broke. */
        rcoll_context_revoke(context, error);
}

void rcoll_contexts_peer_failed(int peer)
{
    RCOLL_EACH (context, &rcoll_contexts, struct rcoll_context, link)
        if (has_member(context, peer))
            rcoll_context_peer_gone(context, peer);
}

void rcoll_contexts_brief(int peer)
{
    RCOLL_EACH (context, &rcoll_contexts, struct rcoll_context, link)
        if (context->revoked && has_member(context, peer))
            rcoll_context_remind(context, peer);
}

static void add_tombstone(uint64_t id, int error, const char *reason)
{
    struct rcoll_context *tombstone = find_in(&state.tombstones, id) ? NULL : malloc(sizeof *tombstone);
    if (!tombstone)
        return;
    *tombstone = (struct rcoll_context){.id = id, .revoked = error, .reason = strdup(reason)};
    rcoll_list_append(&state.tombstones, &tombstone->link);
    rcoll_match_revoke(tombstone);
}

bool rcoll_context_is_revoked(uint64_t id)
{
    const struct rcoll_context *context = rcoll_context_find(id);
    return context ? context->revoked != 0 : find_in(&state.tombstones, id) != NULL;
}

static void on_revoke(const struct rcoll_active_message *message)
{
    const struct rcoll_envelope *header = &message->header;
    struct rcoll_context *context = rcoll_context_find(header->context);
    bool tentative = header->ordinal;
    if (header->error >= 0)
        return;
    if (!context)
        add_tombstone(header->context, header->error, message->data);
    else if (rcoll_paths.on_demand && !tentative) /* its sender told only its own connections */
        rcoll_context_confirm(context, header->error, message->data);
    else
        revoke_here(context, header->error, message->data, tentative ? message->peer : RCOLL_NOBODY);
}

/* ---- Opening and closing ---- */

void rcoll_context_id_known(struct rcoll_context *context)
{
    const struct rcoll_context *tombstone = find_in(&state.tombstones, context->id);
    if (tombstone)
        revoke_here(context, tombstone->revoked, rcoll_context_reason(tombstone), RCOLL_NOBODY);
}

void rcoll_context_open(struct rcoll_context *context)
{
    context->suspect = RCOLL_NOBODY;
    rcoll_list_append(&rcoll_contexts, &context->link);
    if (context->id != RCOLL_NO_CONTEXT)
        rcoll_context_id_known(context);
    for (int rank = 0; rcoll_peers.gone > 0 && rank < context->size; rank++)
        if (rcoll_peers.table[context->members[rank]].state == RCOLL_PEER_FAILED)
            rcoll_context_peer_gone(context, context->members[rank]);
}

void rcoll_context_close(struct rcoll_context *context)
{
    /* A failure that revoked several contexts is reported only once. */
    if (context->revoked && !context->reported &&
        !(state.root_cause.reported && has_root_cause_as_reason(context)))
        rcoll_note_unreported(context->revoked, rcoll_context_reason(context));
    rcoll_list_remove(&context->link);
    if (context->revoked && context->id != RCOLL_NO_CONTEXT && rcoll_peers.table)
        add_tombstone(context->id, context->revoked, rcoll_context_reason(context));
    free(context->reason);
}

void rcoll_contexts_open(void)
{
    memset(&state, 0, sizeof state);
    rcoll_list_init(&state.tombstones);
    rcoll_list_init(&rcoll_contexts);
    rcoll_active_listen(RCOLL_KIND_REVOKE, on_revoke);
}

int rcoll_contexts_close(void)
{
    assert(rcoll_list_empty(&rcoll_contexts));
    RCOLL_EACH (tombstone, &state.tombstones, struct rcoll_context, link) {
        free(tombstone->reason);
        free(tombstone);
    }
    int rc = RCOLL_OK;
    if (state.unreported.code)
        rc = rcoll_fail(state.unreported.code, "%s", state.unreported.reason);
    memset(&state, 0, sizeof state);
    return rc;
}
