/* Decides whether two ranks disagree about a collective, and describes how. */
#include "collectives/mismatch/history.h"

#include "runtime/message/match.h"
#include "runtime/status/text.h"

static struct rcoll_text call_text(uint64_t bits, int32_t root)
{
    struct rcoll_text words;
    char text[RCOLL_SIGNATURE_TEXT];
    snprintf(words.text, sizeof words.text, "%s",
             rcoll_signature_text((struct rcoll_signature){.bits = bits, .root = root}, text));
    return words;
}

static struct rcoll_history_entry entry_of(const struct rcoll_envelope *envelope)
{
    return (struct rcoll_history_entry){envelope->signature, envelope->rank, envelope->history_hash};
}

static struct rcoll_history_entry entry_at(const struct rcoll_history *history, uint32_t number)
{
    return history->entries[number % RCOLL_HISTORY_ENTRIES];
}

/* How many calls `number` lies after `other`. Numbers travel in 31 bits, and wrap. */
static int32_t distance(uint32_t number, uint32_t other)
{
    return (int32_t)((number - other) << 1) / 2;
}

/* Appends the call's number and communicator to the thread's error message. Returns true, for the caller to
 * return. */
static bool append_call_number(uint32_t number, uint64_t id)
{
    const struct rcoll_context *context = rcoll_context_find(id);
    rcoll_fail(0, "%s: call %u on %s", rcoll_error_message(), number & INT32_MAX,
               rcoll_context_text(id, context ? &context->name : NULL).text);
    return true;
}

/* In a rooted call between two groups, the other ranks of the root's group know only part of the signature
 * (rcoll_common_signature). Such an entry agrees with any that has the same part. */
static bool agrees_with(struct rcoll_history_entry entry, struct rcoll_history_entry other)
{
    struct rcoll_signature common =
        rcoll_common_signature((struct rcoll_signature){.bits = other.signature, .root = other.root});
    return (entry.signature == other.signature && entry.root == other.root) ||
           (entry.signature == common.bits && entry.root == common.root);
}

static bool calls_differ(struct rcoll_history_entry mine, int peer, struct rcoll_history_entry theirs)
{
    if (agrees_with(mine, theirs) || agrees_with(theirs, mine))
        return false;
    struct rcoll_text my_call = call_text(mine.signature, mine.root);
    struct rcoll_text their_call = call_text(theirs.signature, theirs.root);
    if (strcmp(their_call.text, my_call.text) != 0)
        rcoll_fail(0, "rank %d called %s but rank %d called %s", peer, their_call.text, rcoll_job.rank,
                   my_call.text);
    else
        rcoll_fail(0, "ranks %d and %d both called %s, but with different counts", peer, rcoll_job.rank,
                   my_call.text);
    return true;
}

static void report_earlier_mismatch(struct rcoll_history_entry mine, int peer)
{
    rcoll_fail(0, "ranks %d and %d differ in their choice of algorithms, or in some collective before %s",
               peer, rcoll_job.rank, call_text(mine.signature, mine.root).text);
}

bool rcoll_histories_differ(uint64_t context, const struct rcoll_history *mine, int peer,
                            const struct rcoll_history *theirs)
{
    if (mine->state == RCOLL_HISTORY_REVOKED || theirs->state == RCOLL_HISTORY_REVOKED)
        return false;
    bool ahead = distance(mine->calls, theirs->calls) > 0;
    const struct rcoll_history *longer = ahead ? mine : theirs;
    const struct rcoll_history *shorter = ahead ? theirs : mine;
    uint32_t common = shorter->calls;
    int32_t lead = distance(longer->calls, common);
    bool overlap = lead >= 0 && lead < RCOLL_HISTORY_ENTRIES;

    for (uint32_t number = longer->calls - RCOLL_HISTORY_ENTRIES + 1; overlap && number != common + 1;
         number++)
        if (calls_differ(entry_at(mine, number), peer, entry_at(theirs, number)))
            return append_call_number(number, context);
    if (overlap && entry_at(mine, common).history_hash != entry_at(theirs, common).history_hash) {
        report_earlier_mismatch(entry_at(mine, common), peer);
        return append_call_number(common, context);
    }

    /* The rank with fewer calls may yet make more, unless it has closed its history. If it has finalized
     * while the other still waits, the message layer reports that instead. */
    bool too_late = shorter->state == RCOLL_HISTORY_FREED ||
                    (shorter->state != RCOLL_HISTORY_OPEN && longer->state != RCOLL_HISTORY_OPEN);
    if (lead == 0 || !too_late)
        return false;
    uint32_t number = overlap ? common + 1 : longer->calls;
    struct rcoll_history_entry extra = entry_at(longer, number);
    rcoll_fail(0, "rank %d called %s but rank %d %s", ahead ? rcoll_job.rank : peer,
               call_text(extra.signature, extra.root).text, ahead ? peer : rcoll_job.rank,
               shorter->state == RCOLL_HISTORY_FREED ? "freed the communicator" : "finalized");
    return append_call_number(number, context);
}

static bool is_call_of(const rcoll_comm *comm, const struct rcoll_envelope *envelope)
{
    return envelope->kind == RCOLL_KIND_COLLECTIVE && envelope->context == comm->context.id;
}

bool rcoll_has_unmatched_message(const rcoll_comm *comm, int peer)
{
    const struct rcoll_history *mine = rcoll_history_of(comm);
    RCOLL_EACH (message, rcoll_unexpected_from(peer), struct rcoll_message, of_peer) {
        const struct rcoll_envelope *sent = &message->envelope;
        uint32_t number = (uint32_t)sent->tag;
        int32_t age = distance(mine->calls, number);
        if (!is_call_of(comm, sent) || age < 0)
            continue;
        if (age < RCOLL_HISTORY_ENTRIES && calls_differ(entry_at(mine, number), peer, entry_of(sent)))
            return append_call_number(number, sent->context);
        if (distance(mine->finished, number) >= 0) {
            rcoll_fail(0, "in %s, rank %d sent %zu bytes but rank %d expected none",
                       call_text(sent->signature, sent->rank).text, peer, message->length, rcoll_job.rank);
            return append_call_number(number, sent->context);
        }
    }
    return false;
}

/* A message that nothing will receive becomes the oldest in time, so there is no need to search. */
void rcoll_look_for_stray_message(rcoll_comm *comm)
{
    struct rcoll_list *all = rcoll_unexpected_from(RCOLL_ANY_SOURCE);
    if (rcoll_list_empty(all))
        return;
    const struct rcoll_message *oldest = RCOLL_OWNER(all->next, struct rcoll_message, of_all);
    struct rcoll_signature signature = {.bits = oldest->envelope.signature};
    if (is_call_of(comm, &oldest->envelope) && rcoll_traits[signature.label].counts_are_local &&
        distance(rcoll_history_of(comm)->finished, (uint32_t)oldest->envelope.tag) >= 0 &&
        rcoll_has_unmatched_message(comm, oldest->peer))
        rcoll_context_revoke(&comm->context, RCOLL_ERR_MISMATCH);
}

/* Messages arrive in order, so the peer's history came after all messages of the calls that it had finished.
 */
bool rcoll_has_unmatched_receive(const rcoll_comm *comm, int peer, const struct rcoll_history *theirs)
{
    RCOLL_EACH (receive, rcoll_posted_for(peer), struct rcoll_receive, link) {
        const struct rcoll_envelope *wanted = &receive->envelope;
        if (is_call_of(comm, wanted) && distance(theirs->finished, (uint32_t)wanted->tag) >= 0) {
            rcoll_fail(0, "in %s, rank %d sent nothing but rank %d expected %zu bytes",
                       call_text(wanted->signature, wanted->rank).text, peer, rcoll_job.rank,
                       receive->sink.buffer.bytes);
            return append_call_number((uint32_t)wanted->tag, wanted->context);
        }
    }
    return false;
}

bool rcoll_counts_may_differ(const rcoll_comm *comm, int peer, const struct rcoll_history *theirs)
{
    const struct rcoll_history *mine = rcoll_history_of(comm);
    struct rcoll_history_entry latest = entry_at(mine, mine->calls);
    struct rcoll_signature signature = {.bits = latest.signature};
    if (mine->finished == mine->calls || distance(theirs->finished, mine->calls) < 0 ||
        !rcoll_traits[signature.label].counts_are_local)
        return false;
    rcoll_fail(0, "%s; rank %d had finished %s, so its count for rank %d may be 0 by mistake",
               rcoll_context_reason(&comm->context), peer, call_text(latest.signature, latest.root).text,
               rcoll_job.rank);
    return append_call_number(mine->calls, comm->context.id);
}

void rcoll_comm_disagree(rcoll_comm *comm, int rank, const struct rcoll_envelope *theirs, size_t their_bytes,
                         const struct rcoll_envelope *mine, size_t my_bytes)
{
    int peer = comm->context.members[rank];
    bool same_call = theirs->tag == mine->tag;
    bool same_history = same_call && theirs->history_hash == mine->history_hash;
    if (!same_history && rcoll_has_unmatched_message(comm, peer)) {
        rcoll_context_revoke(&comm->context, RCOLL_ERR_MISMATCH);
        return;
    }
    if (!same_call || !calls_differ(entry_of(mine), peer, entry_of(theirs))) {
        if (same_history)
            rcoll_fail(0, "in %s, rank %d sent %zu bytes but rank %d expected %zu",
                       call_text(mine->signature, mine->rank).text, peer, their_bytes, rcoll_job.rank,
                       my_bytes);
        else
            report_earlier_mismatch(entry_of(mine), peer);
    }
    append_call_number((uint32_t)mine->tag, mine->context);
    /* If the histories differ, only the peer's history can show the first call that differed. So the
     * revocation stays tentative until that arrives. */
    if (same_history)
        rcoll_context_revoke(&comm->context, RCOLL_ERR_MISMATCH);
    else
        rcoll_context_suspect(&comm->context, RCOLL_ERR_MISMATCH, rcoll_error_message(), peer);
}
