/* A rank's path to itself: every send is delivered on the spot. */
#include "runtime/base/numbers.h"
#include "runtime/transport/transport.h"

static const struct rcoll_upcalls *upcalls;

static int self_open(const struct rcoll_upcalls *calls, struct rcoll_blob *address)
{
    (void)address;
    upcalls = calls;
    return 0;
}

static size_t self_eager_limit(void)
{
    return UINT32_MAX;
}

static void copy(const struct rcoll_buffer *source, struct rcoll_sink *sink)
{
    size_t bytes = rcoll_min(source->bytes, sink->buffer.bytes);
    if (!source->layout) {
        rcoll_sink_put(sink, 0, source->base, bytes);
    } else if (rcoll_sink_is_contiguous(sink)) {
        rcoll_buffer_read(source, 0, sink->buffer.base, bytes);
    } else {
        char fragment[256 * RCOLL_FRAGMENT_UNIT];
        for (size_t offset = 0; offset < bytes; offset += sizeof fragment) {
            size_t part = rcoll_min(bytes - offset, sizeof fragment);
            rcoll_buffer_read(source, offset, fragment, part);
            rcoll_sink_put(sink, offset, fragment, part);
        }
    }
}

static void deliver(struct rcoll_outgoing *outgoing, struct rcoll_sink *sink)
{
    if (sink) {
        copy(&outgoing->buffer, sink);
        sink->done(sink, 0);
    }
    outgoing->done(outgoing, 0);
}

static void self_send(int peer, struct rcoll_outgoing *outgoing)
{
    if (outgoing->rendezvous)
        upcalls->rts_arrived(peer, &outgoing->envelope, outgoing->buffer.bytes,
                             (struct rcoll_rts){.id = (uintptr_t)outgoing});
    else
        deliver(outgoing, upcalls->arrived(peer, &outgoing->envelope, outgoing->buffer.bytes));
}

static void self_clear_to_send(int peer, struct rcoll_rts rts, struct rcoll_sink *sink)
{
    (void)peer;
    deliver((struct rcoll_outgoing *)(uintptr_t)rts.id, sink);
}

const struct rcoll_transport rcoll_transport_self = {
    .name = "self",
    .open = self_open,
    .eager_limit = self_eager_limit,
    .send = self_send,
    .clear_to_send = self_clear_to_send,
};
