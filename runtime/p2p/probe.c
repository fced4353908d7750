/* Looking for a message without receiving it. */
#include "runtime/p2p/p2p.h"

#include "runtime/request/test_loop.h"

struct search {
    rcoll_comm *comm;
    int from;
    struct rcoll_envelope wanted;
    struct rcoll_message *found;
    bool meets_death; /* it has ended because a member has died */
};

static RCOLL_OUT_OF_LINE bool lacks_sender(const struct search *search)
{
    struct rcoll_context *context = &search->comm->context;
    if (search->from == RCOLL_ANY_SOURCE)
        return rcoll_context_interrupts_wildcards(context);
    return rcoll_peer_has_failed(context->members[search->from]) && rcoll_context_outlives_members(context);
}

/* Returns whether there is an answer, which may be an error. */
static inline bool look(struct search *search)
{
    search->found = rcoll_message_find(rcoll_comm_peer(search->comm, search->from), &search->wanted);
    search->meets_death = !search->found && rcoll_peers_gone() > 0 && lacks_sender(search);
    return search->found || search->meets_death || search->comm->context.revoked;
}

static bool is_over(void *subject)
{
    struct search *search = subject;
    struct rcoll_context *context = &search->comm->context;
    if (look(search))
        return true;
    if (!rcoll_context_senders_gone(context, search->from))
        return false;
    rcoll_context_transfer_error(context, rcoll_comm_peer(search->comm, search->from));
    search->meets_death = !context->revoked;
    return true;
}

static struct rcoll_wait describe(void *subject)
{
    const struct search *search = subject;
    int peer = rcoll_comm_peer(search->comm, search->from);
    return rcoll_wait_on(&search->comm->context, RCOLL_CALL_PROBE, 0, search->wanted.tag, peer);
}

int rcoll_p2p_probe(rcoll_comm *comm, int from, int tag, int flags, rcoll_message **message,
                    rcoll_status *status)
{
    struct search search = {.comm = comm, .from = from};
    rcoll_p2p_address(&search.wanted, comm, tag, RCOLL_FOR_PROGRAM);
    comm->references++;
    if (flags & RCOLL_PROBE_WAITS) {
        struct rcoll_event *event = rcoll_call_begin(describe(&search).call, RCOLL_EVENT_CALL);
        rcoll_wait_until(is_over, describe, &search);
        if (search.meets_death) { /* It may not have polled at all. */
            rcoll_catch_up();
            rcoll_wait_until(is_over, describe, &search);
        }
        rcoll_event_end(event);
    } else if (!look(&search) || search.meets_death) {
        rcoll_poll();
        /* Nothing obliges a program to receive what it probes for, so this is never hopeless. */
        if (!look(&search))
            rcoll_tested_in_vain(describe, &search, false);
    }
    rcoll_message *found = *message = search.found;
    int rc = found ? RCOLL_OK : rcoll_comm_outcome(comm);
    if (rc == RCOLL_OK && search.meets_death)
        rc = rcoll_context_death_error(&comm->context, rcoll_comm_peer(comm, from), RCOLL_ERR_PEER);
    if (found && status)
        *status = (rcoll_status){
            .source = found->envelope.rank, .tag = found->envelope.tag, .bytes = found->length};
    if (found && (flags & RCOLL_PROBE_MATCHES))
        rcoll_message_reserve(found, &comm->context); /* which keeps the reference */
    else
        rcoll_comm_release(comm);
    return rc;
}
