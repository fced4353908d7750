#include "runtime/job/deaths.h"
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
    struct kept_error root_cause, unreported;
} state;

struct rcoll_context *rcoll_context_find(uint64_t id)
{
    RCOLL_EACH (context, &rcoll_contexts, struct rcoll_context, link)
        if (context->id == id)
            return context;
    return NULL;
}

int rcoll_context_rank_of(const struct rcoll_context *context, int peer)
{
    if (peer < context->size && context->members[peer] == peer)
        return peer;
    for (int rank = 0; rank < context->size; rank++)
        if (context->members[rank] == peer)
            return rank;
    return RCOLL_NOBODY;
}

static bool has_member(const struct rcoll_context *context, int peer)
{
    return rcoll_context_rank_of(context, peer) != RCOLL_NOBODY;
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

bool rcoll_is_recoverable(int error)
{
    return error == RCOLL_ERR_REVOKED || (error == RCOLL_ERR_PEER && rcoll_deaths_count() > 0);
}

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
    assert(context->collectives_error < 0);
    if (!context->revoked)
        return rcoll_context_death_error(context, RCOLL_NOBODY, context->collectives_error);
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
    if (suspect == RCOLL_NOBODY && !rcoll_is_recoverable(error))
        keep_if_first(&state.root_cause, error, reason);
    char *copy = strdup(reason);
    free(context->reason);
    context->reason = copy;
    context->revoked = context->collectives_error = error;
    context->suspect = suspect;
    if (was_usable)
        rcoll_match_fail(context);
    if (was_usable && context->on_revoked)
        context->on_revoked(context);
    if (suspect == RCOLL_NOBODY)
        rcoll_context_revoke_helpers(context, error, rcoll_context_reason(context));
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

void rcoll_context_ask_if_revoked(const struct rcoll_context *context, int peer)
{
    if (rcoll_job.survives && rcoll_paths.on_demand && context && !context->revoked && peer >= 0)
        rcoll_context_tell(peer, context->id, RCOLL_OK, "", false);
}

void rcoll_context_remind_by_id(uint64_t id, int peer)
{
    const struct rcoll_context *context = rcoll_context_find(id);
    if (context)
        rcoll_context_remind(context, peer);
    else if (rcoll_tombstone_error(id) == RCOLL_ERR_REVOKED)
        rcoll_context_tell(peer, id, RCOLL_ERR_REVOKED, "the communicator has been revoked", false);
}

/* Every rank tells the members 1, 2, 4 and so on places to either side of it, or the next that is alive. It
 * does so again after each death, as the dead rank may not have passed the news on. */
void rcoll_context_pass_on(const struct rcoll_context *context)
{
    int size = context->size;
    int me = rcoll_context_rank_of(context, rcoll_job.rank);
    for (int direction = -1; direction <= 1; direction += 2)
        for (int distance = 1; distance < size; distance *= 2) {
            int peer = context->members[(me + size + direction * distance) % size];
            while (rcoll_is_dead(peer))
                peer = context->members[(me + size + direction * ++distance) % size];
            /* In finalize, a rank that is not connected may have stopped listening. */
            if (distance < size && !(rcoll_peers.finalizing && rcoll_peer_is_unused(peer)))
                rcoll_context_remind(context, peer);
        }
}

void rcoll_context_confirm(struct rcoll_context *context, int error, const char *reason)
{
    if (!revoke_here(context, error, reason, RCOLL_NOBODY))
        return;
    for (int rank = 0; rank < context->size; rank++)
        if (context->members[rank] != rcoll_job.rank && !rcoll_peer_is_unused(context->members[rank]))
            rcoll_context_remind(context, context->members[rank]);
    if (rcoll_is_recoverable(error) && rcoll_paths.on_demand)
        rcoll_context_pass_on(context);
}

void rcoll_context_revoke_helpers(const struct rcoll_context *context, int error, const char *reason)
{
    RCOLL_EACH (helper, &rcoll_contexts, struct rcoll_context, link)
        if (helper->serves == context->id && context->id != RCOLL_NO_CONTEXT)
            rcoll_context_confirm(helper, error, reason);
}

void rcoll_context_make_helper(struct rcoll_context *helper, struct rcoll_context *served)
{
    helper->is_helper = true;
    helper->serves = served ? served->id : RCOLL_NO_CONTEXT;
    rcoll_context_note_deaths(helper);
    if (served && served->revoked)
        rcoll_context_confirm(helper, served->revoked, rcoll_context_reason(served));
    else if (served)
        rcoll_context_note_deaths(served);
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
    if (rcoll_is_dead(peer)) {
        rcoll_contexts_note_deaths();
        rcoll_match_peer_gone(peer);
        return;
    }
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

bool rcoll_context_refuses(const struct rcoll_envelope *envelope)
{
    const struct rcoll_context *context = rcoll_context_find(envelope->context);
    if (!context)
        return rcoll_tombstone_error(envelope->context) < 0;
    return context->revoked || (context->collectives_error && rcoll_kind_is_collective(envelope->kind));
}

/* For a confirmed revocation that another rank has told of. */
static void take_revocation(struct rcoll_context *context, int error, const char *reason)
{
    if (rcoll_is_recoverable(error)) {
        if (revoke_here(context, error, reason, RCOLL_NOBODY))
            rcoll_context_pass_on(context);
    } else if (rcoll_paths.on_demand) { /* its sender told only its own connections */
        rcoll_context_confirm(context, error, reason);
    } else {
        revoke_here(context, error, reason, RCOLL_NOBODY);
    }
}

static void on_revoke(const struct rcoll_active_message *message)
{
    const struct rcoll_envelope *header = &message->header;
    struct rcoll_context *context = rcoll_context_find(header->context);
    bool tentative = header->ordinal;
    if (header->error >= 0) {
        rcoll_context_remind_by_id(header->context, message->peer);
        return;
    }
    if (!context)
        rcoll_tombstone_add(header->context, header->error, message->data);
    else if (tentative)
        revoke_here(context, header->error, message->data, message->peer);
    else
        take_revocation(context, header->error, message->data);
}

/* ---- Opening and closing ---- */

void rcoll_context_id_known(struct rcoll_context *context)
{
    char *reason = NULL;
    int error = rcoll_tombstone_take(context->id, &reason);
    if (error < 0)
        take_revocation(context, error, reason ? reason : "the communicator has failed");
    free(reason);
}

void rcoll_context_open(struct rcoll_context *context)
{
    context->suspect = RCOLL_NOBODY;
    context->serves = RCOLL_NO_CONTEXT;
    rcoll_list_append(&rcoll_contexts, &context->link);
    if (context->id != RCOLL_NO_CONTEXT)
        rcoll_context_id_known(context);
    for (int rank = 0; !rcoll_job.survives && rcoll_peers.gone > 0 && rank < context->size; rank++)
        if (rcoll_peer_has_failed(context->members[rank]))
            rcoll_context_peer_gone(context, context->members[rank]);
}

void rcoll_context_close(struct rcoll_context *context)
{
    /* A failure that revoked several contexts is reported only once. */
    if (context->revoked && !context->reported && !rcoll_is_recoverable(context->revoked) &&
        !(state.root_cause.reported && has_root_cause_as_reason(context)))
        rcoll_note_unreported(context->revoked, rcoll_context_reason(context));
    rcoll_list_remove(&context->link);
    if (context->id != RCOLL_NO_CONTEXT && rcoll_peers.table) {
        rcoll_tombstones_note_closed(context->id);
        if (context->revoked || rcoll_context_count_dead(context) > 0)
            rcoll_tombstone_add(context->id, context->revoked ? context->revoked : RCOLL_ERR_PEER,
                                rcoll_context_reason(context));
    }
    free(context->reason);
}

void rcoll_contexts_open(void)
{
    memset(&state, 0, sizeof state);
    rcoll_tombstones_open();
    rcoll_list_init(&rcoll_contexts);
    rcoll_active_listen(RCOLL_KIND_REVOKE, on_revoke);
}

int rcoll_contexts_close(void)
{
    assert(rcoll_list_empty(&rcoll_contexts));
    rcoll_tombstones_close();
    int rc = RCOLL_OK;
    if (state.unreported.code)
        rc = rcoll_fail(state.unreported.code, "%s", state.unreported.reason);
    memset(&state, 0, sizeof state);
    return rc;
}
