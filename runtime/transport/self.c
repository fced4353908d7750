/* A rank's path to itself: every send is delivered on the spot. */
#include "runtime/transport/transport.h"

static const struct rcoll_upcalls *upcalls;

static int self_open(const struct rcoll_upcalls *calls, struct rcoll_blob *card)
{
    (void)card;
    upcalls = calls;
    return 0;
}

static size_t self_eager_limit(void)
{
    return UINT32_MAX;
}

static void deliver(struct rcoll_outgoing *outgoing, struct rcoll_sink *sink)
{
    if (sink) {
        rcoll_sink_put(sink, 0, outgoing->data, outgoing->bytes);
        sink->done(sink, 0);
    }
    outgoing->done(outgoing, 0);
}

static void self_send(int peer, struct rcoll_outgoing *outgoing)
{
    if (outgoing->rendezvous)
        upcalls->rts_arrived(peer, &outgoing->envelope, outgoing->bytes,
                             (struct rcoll_rts){.id = (uintptr_t)outgoing});
    else
        deliver(outgoing, upcalls->arrived(peer, &outgoing->envelope, outgoing->bytes));
}

static void self_fetch(int peer, struct rcoll_rts offer, struct rcoll_sink *sink)
{
    (void)peer;
    deliver((struct rcoll_outgoing *)(uintptr_t)offer.id, sink);
}

const struct rcoll_transport rcoll_transport_self = {
    .name = "self",
    .open = self_open,
    .eager_limit = self_eager_limit,
    .send = self_send,
    .clear_to_send = self_fetch,
};
