/* Puts a disagreement between two ranks into words. */
#include "collectives/comm/comm.h"

void rcoll_comm_disagree(rcoll_comm *comm, int rank, const struct rcoll_envelope *theirs, size_t their_bytes,
                         const struct rcoll_envelope *mine, size_t my_bytes)
{
    char texts[2][RCOLL_CALL_TEXT];
    char name[RCOLL_COMM_TEXT];
    const char *their_call = rcoll_signature_text(
        (struct rcoll_signature){.bits = theirs->signature, .root = theirs->rank}, texts[0]);
    const char *my_call =
        rcoll_signature_text((struct rcoll_signature){.bits = mine->signature, .root = mine->rank}, texts[1]);
    int peer = comm->channel.members[rank];
    int me = rcoll_job.rank;

    if (strcmp(their_call, my_call) != 0)
        rcoll_fail(0, "rank %d called %s but rank %d called %s", peer, their_call, me, my_call);
    else if (theirs->tag != mine->tag || theirs->trail != mine->trail)
        rcoll_fail(0, "ranks %d and %d both called %s, but differ in an earlier call", peer, me, my_call);
    else if (their_bytes != my_bytes)
        rcoll_fail(0, "in %s, rank %d sent %zu bytes but rank %d expected %zu", my_call, peer, their_bytes,
                   me, my_bytes);
    else
        rcoll_fail(0, "ranks %d and %d both called %s, but with different counts", peer, me, my_call);
    rcoll_fail(0, "%s: call %d on %s", rcoll_error_message(), mine->tag, rcoll_comm_text(comm, name));
    rcoll_channel_fail(&comm->channel, RCOLL_ERR_MISMATCH);
}
