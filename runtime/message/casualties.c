/* What a member's death does to a context, in a job that survives it.
 *
 * Messages between the survivors go on. Collectives end for good, as a rank that leaves one unfinished is out
 * of step with the others. They do not end at once, though: the dead rank may have finished a call that
 * others are still in, or have yet to begin, and programs expect that call to succeed. So they end when one
 * needs the dead rank (see collectives/exec/failure.c), and at the latest after GRACE_TIME. */
#include "runtime/job/deaths.h"
#include "runtime/message/private.h"

#define GRACE_TIME RCOLL_TICK_TIME
/* The launcher tells all ranks at once, so this runs out only if the launcher is gone. */
#define NEWS_TIME (10 * RCOLL_SECOND)

void (*rcoll_on_death)(void);

int rcoll_context_count_dead(struct rcoll_context *context)
{
    struct rcoll_casualties *dead = &context->dead;
    /* One pass over the members saves one for each of the job's earlier deaths. */
    if (dead->examined == 0 && rcoll_deaths_count() > 1) {
        int deaths = rcoll_deaths_count(), rank = 0;
        while (rank < context->size && !rcoll_is_dead(context->members[rank]))
            rank++;
        /* The latest may be counted before it is flagged. */
        dead->examined = rank == context->size ? deaths - 1 : 0;
    }
    for (; dead->examined < rcoll_deaths_count(); dead->examined++)
        if (rcoll_context_rank_of(context, rcoll_deaths.ranks[dead->examined]) != RCOLL_NOBODY) {
            dead->latest = rcoll_deaths.ranks[dead->examined];
            dead->count++;
        }
    return dead->count;
}

void rcoll_context_list_dead(const struct rcoll_context *context, int *ranks, int count)
{
    for (int i = 0, listed = 0; listed < count; i++) {
        int rank = rcoll_context_rank_of(context, rcoll_deaths.ranks[i]);
        if (rank != RCOLL_NOBODY)
            ranks[listed++] = rank;
    }
}

RCOLL_OUT_OF_LINE bool rcoll_context_outlives_members(struct rcoll_context *context)
{
    return !context->is_helper && rcoll_context_count_dead(context) > 0;
}

/* What the dead rank had sent has arrived by the time that it counts as failed. */
RCOLL_OUT_OF_LINE bool rcoll_context_interrupts_wildcards(struct rcoll_context *context)
{
    return rcoll_context_outlives_members(context) && context->dead.count > context->dead.acknowledged &&
           rcoll_peer_has_failed(context->dead.latest);
}

RCOLL_OUT_OF_LINE int rcoll_context_transfer_error(struct rcoll_context *context, int peer)
{
    if (!context->revoked && !rcoll_context_outlives_members(context))
        rcoll_context_peer_gone(context, peer);
    return context->revoked ? context->revoked : RCOLL_ERR_PEER;
}

void rcoll_context_fail_collectives(struct rcoll_context *context)
{
    if (context->collectives_error)
        return;
    context->collectives_error = RCOLL_ERR_PEER;
    rcoll_match_fail(context);
}

RCOLL_OUT_OF_LINE int rcoll_context_death_error(const struct rcoll_context *context, int peer, int code)
{
    if (peer < 0 || !rcoll_peer_is_gone(peer))
        peer = context->dead.latest;
    if (rcoll_is_dead(peer))
        rcoll_fail(code, "rank %d on %s has died", peer, rcoll_hostname(peer));
    else
        rcoll_peer_error(peer);
    return code;
}

void rcoll_await_news_of_death(int peer)
{
    rcoll_deaths_await(peer, NEWS_TIME);
}

void rcoll_context_note_deaths(struct rcoll_context *context)
{
    if (rcoll_context_count_dead(context) == 0)
        return;
    if (context->revoked) {
        rcoll_await_news_of_death(context->dead.latest); /* or it could be taken for a living rank to tell */
        if (context->dead.when_passed_on < context->dead.count)
            rcoll_context_pass_on(context);
        context->dead.when_passed_on = context->dead.count;
        return;
    }
    rcoll_context_death_error(context, RCOLL_NOBODY, RCOLL_ERR_PEER);
    if (context->is_helper)
        rcoll_context_revoke(context, RCOLL_ERR_PEER);
    else
        rcoll_context_revoke_helpers(context, RCOLL_ERR_PEER, rcoll_error_message());
}

/* Both the launcher's announcement and the loss of the connection lead here, in either order. */
void rcoll_contexts_note_deaths(void)
{
    int deaths = rcoll_deaths_count();
    if (rcoll_peers.deaths_noted == deaths)
        return;
    rcoll_peers.deaths_noted = deaths;
    rcoll_await_news_of_death(rcoll_deaths.ranks[deaths - 1]); /* the latest may not be flagged yet */
    RCOLL_EACH (context, &rcoll_contexts, struct rcoll_context, link)
        rcoll_context_note_deaths(context);
    if (rcoll_on_death)
        rcoll_on_death();
}

void rcoll_contexts_tick(int64_t now)
{
    if (rcoll_deaths_count() == 0)
        return;
    RCOLL_EACH (context, &rcoll_contexts, struct rcoll_context, link) {
        if (context->collectives_error || rcoll_context_count_dead(context) == 0)
            continue;
        if (!context->dead.noted_at)
            context->dead.noted_at = now;
        else if (now - context->dead.noted_at >= GRACE_TIME)
            rcoll_context_fail_collectives(context);
    }
}
