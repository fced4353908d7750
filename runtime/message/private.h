/* What the files of the message layer share, and no other folder sees. */
#pragma once

#include "runtime/message/context.h"
#include "runtime/message/match.h"
#include "runtime/message/peer.h"
#include "runtime/message/progress.h"

#include <poll.h>

/* ---- progress.c, for the progress thread ---- */

#define RCOLL_TICK_TIME (100 * RCOLL_MILLISECOND)
/* A wake-up can be missed in the instant of falling asleep (see segment.h), so the first sleep is short. */
#define RCOLL_FIRST_SLEEP RCOLL_MILLISECOND

/* These two return whether anything moved. */
bool rcoll_poll_transports(void);
bool rcoll_run_slice(void);
/* Runs the transports' ticks, unless they ran within RCOLL_TICK_TIME. Returns the time. */
int64_t rcoll_tick(void);
int64_t rcoll_last_tick(void);
/* One for each transport, and one for deaths. */
#define RCOLL_MOST_DESCRIPTORS (RCOLL_MAX_TRANSPORTS + 1)
/* Fills in the descriptors to sleep on, and returns their number. */
nfds_t rcoll_arm_transports(struct pollfd *descriptors);
/* Does nothing unless they are armed. */
void rcoll_disarm_transports(void);

/* ---- peer.c ---- */

enum rcoll_peer_state { RCOLL_PEER_RUNNING, RCOLL_PEER_FINALIZING, RCOLL_PEER_FAILED };
enum rcoll_connection { RCOLL_UNUSED, RCOLL_CONNECTED, RCOLL_DISCONNECTED };

struct rcoll_peer {
    const struct rcoll_transport *transport; /* NULL until the first use, and the rest is then zero */
    enum rcoll_peer_state state;
    enum rcoll_connection connection;
    bool subtree_done; /* see demand.c */
    size_t eager_limit;
    size_t credits;           /* how much more eager data it has agreed to hold */
    size_t credits_owed;      /* its credits that are free again here, and not yet returned */
    size_t share;             /* all its credits here, wherever they are */
    size_t overflow;          /* what its messages that lacked credits take here, or are waiting to */
    struct rcoll_list capped; /* those for which its cap has no room yet, oldest first */
    struct rcoll_list posted, unexpected; /* receives that name it, and its messages that have none yet */
    struct rcoll_traffic traffic;
    char *failure; /* once it has failed: who it was and what happened */
};

extern struct rcoll_peers {
    /* By rank. The pages are zero until written, so a peer that is never used takes no memory. */
    struct rcoll_peer *table;
    int gone, unused;
    int deaths_taken_in; /* of those that the launcher has announced */
    int deaths_noted;    /* likewise, by the contexts */
    bool has_expelled;   /* it has had a peer killed over a lost connection */
    bool finalizing;     /* this rank has announced it */
} rcoll_peers;

void rcoll_peer_first_use(int peer);

static inline struct rcoll_peer *rcoll_peer(int peer)
{
    if (__builtin_expect(!rcoll_peers.table[peer].transport, 0))
        rcoll_peer_first_use(peer);
    return &rcoll_peers.table[peer];
}

/* ---- failures.c ---- */

/* How long a rank in finalize waits to hear whether a peer that has left is dead. */
#define RCOLL_TIME_TO_ANNOUNCE (3 * RCOLL_SECOND)

/* Marks a peer as failed, once its connection is lost. */
void rcoll_peer_fail(int peer);
/* For a lost connection, in a job that survives deaths. Returns whether the peer counts as failed. */
bool rcoll_peer_confirm_death(int peer);
/* Gives up on the next peer whose death the launcher has announced. */
void rcoll_take_in_death(void);

/* ---- credits.c ---- */

/* In a point-to-point message's serial number: it is an RTS only because its sender lacked credits. */
#define RCOLL_LACKED_CREDITS (UINT64_C(1) << 63)

/* Holding a message costs its receiver more than the data. */
static inline size_t rcoll_credits_for(size_t bytes)
{
    return bytes + 256;
}

/* Whether the send of an RTS may complete before it has a receive. */
static inline bool rcoll_may_be_fetched(const struct rcoll_envelope *envelope)
{
    return !rcoll_kind_is_collective(envelope->kind) && (envelope->serial & RCOLL_LACKED_CREDITS);
}

void rcoll_credits_open(void);
size_t rcoll_first_share(void);
/* Gives a sender back the credits that an eager message of this length took. */
void rcoll_peer_return_credits(int peer, size_t bytes);
/* Gives a sender more credits, if its RTS shows that it has too few. */
void rcoll_credits_note_rts(int peer, const struct rcoll_envelope *envelope, size_t bytes);
/* Takes any unexpected RTS, and sets `overflow` in one that is to be fetched. */
void rcoll_overflow_add(struct rcoll_message *message);
void rcoll_overflow_remove(struct rcoll_message *message);
/* Whether no transport is still fetching a message. */
bool rcoll_overflow_idle(void);

/* ---- queues.c ---- */

void rcoll_queues_open(void);
void rcoll_queues_close(void);
void rcoll_queue_receive(struct rcoll_receive *receive);
/* Takes the oldest receive that selects a message out of its queue. NULL if there is none. */
struct rcoll_receive *rcoll_take_receive(int peer, const struct rcoll_envelope *sent);
void rcoll_queue_message(struct rcoll_message *message);
void rcoll_message_detach(struct rcoll_message *message);
/* The unexpected point-to-point message with that serial number, or NULL. */
struct rcoll_message *rcoll_message_numbered(int peer, uint64_t serial);

/* ---- match.c ---- */

void rcoll_match_open(void);
struct rcoll_sink *rcoll_match_eager(int peer, const struct rcoll_envelope *envelope, size_t bytes);
void rcoll_match_rts(int peer, const struct rcoll_envelope *envelope, size_t bytes, struct rcoll_rts rts);
/* Returns the sink that takes an unexpected message's data into `data`. Its `done` is rcoll_message_filled.
 */
struct rcoll_sink *rcoll_message_hold(struct rcoll_message *message, void *data);
void rcoll_message_filled(struct rcoll_sink *sink, int result);
void rcoll_message_drop(struct rcoll_message *message);
/* Asks for the data of a rendezvous. With no sink, it only lets the sender go on. */
void rcoll_clear_to_send(int peer, struct rcoll_rts rts, struct rcoll_sink *sink);
/* Ends the receives that are posted on a context, and drops its unexpected messages. Unless it is revoked,
 * that concerns only those of collectives. */
void rcoll_match_fail(struct rcoll_context *context);
void rcoll_match_peer_gone(int peer);
/* For finalize. From now on, a sender that waits for a receive is told that none will come. */
void rcoll_match_refuse_the_rest(void);

/* ---- active.c ---- */

void rcoll_active_open(void);
/* Call this after the transports have closed. */
void rcoll_active_close(void);
struct rcoll_sink *rcoll_active_arrived(int peer, const struct rcoll_envelope *header, size_t bytes);
/* A sink that takes no data and frees itself. NULL only if even the reserve is used up. */
struct rcoll_sink *rcoll_empty_sink(void);
/* Whether the transports have finished with every copy of an active message, and every empty sink. */
bool rcoll_active_idle(void);

/* ---- context.c ---- */

void rcoll_contexts_open(void);
/* Whether a message is to be dropped, as its context has failed. That may have been closed since. */
bool rcoll_context_refuses(const struct rcoll_envelope *envelope);
/* As rcoll_context_remind, for a context that may not be open. */
void rcoll_context_remind_by_id(uint64_t id, int peer);
/* The peer's rank in the context, or RCOLL_NOBODY. */
int rcoll_context_rank_of(const struct rcoll_context *context, int peer);
/* Revokes the helpers of a context. The reason is as for rcoll_context_confirm. */
void rcoll_context_revoke_helpers(const struct rcoll_context *context, int error, const char *reason);
/* Tells of a revocation so that it reaches all members, even if some die on the way. */
void rcoll_context_pass_on(const struct rcoll_context *context);
/* Tells one peer that a context is revoked. `tentative` is as for rcoll_context_suspect. */
void rcoll_context_tell(int peer, uint64_t id, int error, const char *reason, bool tentative);
/* Tells a peer that has just connected of the revocations that it has missed. */
void rcoll_contexts_brief(int peer);
void rcoll_contexts_peer_failed(int peer);

/* ---- casualties.c ---- */

/* These act on the deaths that have been announced: for one context, for all, and on every tick. */
void rcoll_context_note_deaths(struct rcoll_context *context);
void rcoll_contexts_note_deaths(void);
void rcoll_contexts_tick(int64_t now);

/* ---- tombstones.c ---- */

void rcoll_tombstones_open(void);
void rcoll_tombstones_close(void);
void rcoll_tombstones_note_closed(uint64_t id);
/* Drops the context's messages, now and later. */
void rcoll_tombstone_add(uint64_t id, int error, const char *reason);
/* As rcoll_tombstone_error, for a context that is being opened. The caller frees *reason, which may be NULL.
 */
int rcoll_tombstone_take(uint64_t id, char **reason);

/* ---- cancel.c ---- */

void rcoll_cancel_open(void);
/* No reply is awaited any more on a context that is revoked, or from a peer that is gone. */
void rcoll_cancel_abandon(const struct rcoll_context *context, int peer);

/* ---- demand.c ---- */

void rcoll_demand_open(void);
/* Tells every peer that is connected, now or later, that this rank is finalizing. */
void rcoll_announce_finalize(void);
/* Stays to accept new connections until no rank can start one any more. */
void rcoll_demand_linger(rcoll_describer *describe);
